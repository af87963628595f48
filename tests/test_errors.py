import pytest

from td0lib.errors import make_unknown_name_error

KEYS = [
    "P",
    "R",
    "gamma",
    "Phi",
    "theta0",
    "terminal",
    "start",
    "weights",
    "name",
    "policy",
    "action_axis",
    "s_indices",
]


@pytest.mark.parametrize(
    "name", ["beta", "discount", "states", "state", "epsilon", "pi", "actions", "lambda", "T", 3]
)
def test_unknown_name_error_lists_the_choices_without_an_unrelated_suggestion(name):
    message = str(make_unknown_name_error("key", name, KEYS))
    assert "Did you mean" not in message
    assert ", ".join(KEYS) in message


@pytest.mark.parametrize(
    ("name", "expected"),
    [("gama", "gamma"), ("STRAT", "start"), ("theta_0", "theta0"), ("action_axes", "action_axis")],
)
def test_unknown_name_error_corrects_a_misspelling(name, expected):
    assert f"Did you mean {expected!r}?" in str(make_unknown_name_error("key", name, KEYS))
