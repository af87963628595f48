import json

import mpmath as mp
import pytest

import td0lib as td
from td0lib.theory.paper.concentration import compute_concentration_constants
from td0lib.theory.paper.evaluation.constants_table import build_constants_table
from td0lib.theory.paper.evaluation.curve import BoundOptions
from td0lib.theory.paper.evaluation.results import PAPER_RESULTS
from td0lib.theory.paper.expectation import compute_expectation_constants


def assert_table_matches(table, constants, problem):
    """Assert that each entry is the constant that its key names, or log10 of that constant."""
    assert table.pop("theta_star") == problem.theta_star.tolist()
    for key, value in table.items():
        expected = constants[key.removeprefix("log10_")]
        if key.startswith("log10_"):
            expected = mp.log10(expected)
        assert value == pytest.approx(float(expected))


@pytest.mark.parametrize(
    ("theorem", "keys"),
    [
        ("3.1", "sigma lambda theta_star K_s mu m i0 log10_K_p log10_K_b log10_K_1 log10_K_2"),
        (
            "3.5",
            "epsilon delta lambda theta_star K_m K_lambda C_star R_0 C_m2 "
            "log10_N_0 log10_R_wc log10_N_c log10_N_1",
        ),
    ],
)
def test_constants_table_has_the_documented_keys(theorem, keys):
    assert build_constants_table(td.load("coin"), theorem, BoundOptions()).keys() == set(
        keys.split()
    )


def test_constants_table_gives_no_logarithm_for_zero():
    table = build_constants_table(
        td.Problem.from_chain([[1]], [1], [1], 0.5), "3.1", BoundOptions()
    )
    assert table["K_s"] == 0
    assert table["log10_K_2"] is None


@pytest.mark.parametrize(
    ("theorem", "options", "message"),
    [
        ("3.6", {}, "one of theorem-3.1, theorem-3.5, lemma-4.1"),
        ("3.1", {"epsilon": 0.1}, "no epsilon"),
        ("3.1", {"delta": 0.1}, "^Theorem 3.1 takes .* no delta"),
        ("3.5", {"sigma": 0.5}, "no sigma"),
        ("3.5", {"lam": 1e-200}, "log10 of N_1 overflows"),
    ],
)
def test_constants_table_rejects_invalid_arguments(theorem, options, message):
    with pytest.raises(td.ProblemError, match=message):
        build_constants_table(td.load("coin"), theorem, BoundOptions(**options))


@pytest.mark.parametrize(
    ("options", "sigma"), [({"lam": 0.05}, 0.5), ({"lam": 0.05, "sigma": 0.7}, 0.7)]
)
def test_constants_table_reports_theorem_3_1_at_the_given_arguments(options, sigma):
    problem = td.load("two-state")
    constants = compute_expectation_constants(problem, sigma, 0.05)
    table = build_constants_table(problem, "3.1", BoundOptions(**options))
    assert_table_matches(table, vars(constants) | {"lambda": 0.05}, problem)


@pytest.mark.parametrize(
    ("options", "epsilon", "delta"), [({}, 0.1, 0.05), ({"epsilon": 2, "delta": 0.3}, 2, 0.3)]
)
def test_constants_table_reports_theorem_3_5_at_the_given_arguments(options, epsilon, delta):
    problem = td.load("two-state")
    constants = compute_concentration_constants(problem, 0.05, epsilon, delta)
    table = build_constants_table(problem, "3.5", BoundOptions(lam=0.05, **options))
    assert_table_matches(table, vars(constants) | {"lambda": 0.05}, problem)


@pytest.mark.parametrize("result", PAPER_RESULTS, ids=lambda result: result.claim_id)
@pytest.mark.parametrize("repaired", [False, True])
def test_constants_table_gives_the_bound_of_every_result_as_json(result, repaired):
    problem = td.load("flip")
    table = build_constants_table(problem, result.claim_id, BoundOptions(repaired=repaired), 1e18)
    expected = td.evaluate_paper_bound(problem, 1e18, result.title, repaired=repaired).log10
    assert json.loads(json.dumps(table, allow_nan=False))["log10_bound"] == expected[0]
