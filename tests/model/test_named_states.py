"""Named states in YAML and JSON, files that name a log, and the argument `gamma` of `load`."""

import json

import pytest
from numpy.testing import assert_allclose

from td0lib import Problem, ProblemError, load

# V(off) = 2 and V(on) = 1 + V(off) / 2; then the episode ends in "none".
CHAIN = "P: {on: {off: 1}, off: {none: 1}}\nterminal: none\ngamma: 0.5\n"
LISTS = "P: [[0, 1, 0], [0, 0, 1], [0, 0, 0]]\nstates: [on, off, none]\ngamma: 0.5\n"
MDP = """
P:
  good: {run: {good: 2/3, broken: 1/3}, repair: {good: 1}}
  broken: {repair: {good: 1}}
gamma: 0.9
"""
MDP_REWARDS = "R: {broken: {repair: -1}, good: {repair: -1, run: 1}}\n"


@pytest.fixture
def load_text(tmp_path):
    def load_text(content, name="problem.yaml", gamma=None):
        (tmp_path / "log.csv").write_text("state,reward,next_state\na,3,b\nb,0,a\n")
        (tmp_path / name).write_text(content)
        return load(tmp_path / name, gamma=gamma)

    return load_text


@pytest.mark.parametrize(
    "content",
    [
        CHAIN + "R: {off: 2, on: 1}\nstart: on",
        CHAIN + "R: {off: {none: 2}, on: {off: 1}}\nstart: {on: 1}",
        CHAIN + "R: {off: 2, on: 1}\nstart: on\nPhi: {off: [0, 3], on: [1, 1]}",
        CHAIN + "R: {off: 2, on: 1}\nstart: on\nPhi: {off: {x: 3}, on: {y: 1/2}}",
        LISTS + "R: [1, 2, 0]\nterminal: [none]\nstart: on",
        LISTS + "R: {off: 2, on: 1}\nterminal: [no, no, yes]\nstart: [1, 0, 0]",
    ],
)
def test_load_reads_named_states_from_yaml(load_text, content):
    problem = load_text(content)
    assert problem.state_labels == ("on", "off", "none")
    assert_allclose(problem.values, [2, 2, 0])
    assert_allclose(problem.start, [1, 0, 0])


def test_load_reads_named_states_from_json(load_text):
    fields = {"P": {"2": {"1": 1}, "1": {"2": 1}}, "R": {"1": 3, "2": 0}, "start": 2}
    problem = load_text(json.dumps(fields), "problem.json", gamma=0.5)
    assert problem.state_labels == ("2", "1")
    assert_allclose([problem.values, problem.start], [[2, 4], [1, 0]])


@pytest.mark.parametrize(
    "content",
    [
        MDP + MDP_REWARDS + "policy: {broken: repair, good: run}",
        MDP + MDP_REWARDS + "policy: {broken: {repair: 1}, good: {run: 1}}",
        MDP + "R: {broken: {repair: {good: -1}}, good: {run: {good: 1, broken: 1}, repair: "
        "{good: -1}}}\npolicy: {broken: repair, good: run}",
        "P: [[[2/3, 1/3], [0, 1]], [[1, 0], [1, 0]]]\nR: [[1, -1], [0, -1]]\naction_axis: 0\n"
        "policy: {broken: 1, good: 0}\nstates: [good, broken]\ngamma: 0.9",
    ],
)
def test_load_reads_a_named_mdp(load_text, content):
    problem = load_text(content)
    assert problem.state_labels == ("good", "broken")
    assert_allclose(problem.values, [70 / 13, 50 / 13])


def test_load_reads_a_log_that_a_file_names(load_text):
    problem = load_text("transitions: log.csv\ngamma: 0.5\nPhi: {b: 2, a: 1}\ntheta0: [7]")
    assert_allclose([problem.theta_star, problem.theta0], [[1], [7]])
    assert problem.logged_transition_count == 2


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CHAIN + "R: [1, 2, 0]", "R must map state names"),
        (CHAIN + "R: {on: 1}", "R has no entry for the states {'off'}"),
        (CHAIN + "R: {on: 1, of: 2}", "R has the labels {'of'}"),
        (CHAIN + "R: {on: {off: x}}", r"R\['on'\]\['off'\] is 'x'"),
        (CHAIN + "R: {on: 1, off: x}", "R.* is 'x'"),
        (CHAIN + "R: {on: {off: 1}, off: 2}", r"R\['off'\] is '2': it must be a mapping"),
        (CHAIN + "R: {on: 1, off: 2}\nstates: [on, off]", "Remove states"),
        ("P: {a: {a: 0.5}}\nR: {a: 1}\ngamma: 0", "Row 'a' of P sums to 0.5"),
        ("P: {a: {a: 1}}\nR: {a: 1}\nterminal: [no]", "not be a mask"),
        (CHAIN + "R: {on: 1, off: 2}\ntheta0: [1, 2, 3]", "theta0 must be one too"),
        (LISTS + "R: [1, 2, 0]\nPhi: [1, 2, 0]\ntheta0: {x: 1}", "theta0 must be a list"),
        ("P: {a: 1}\nR: {a: 1}\ngamma: 0", "P is not a valid mapping"),
        ("P: [[1]]\nR: {a: 1}\ngamma: 0", "list the names under the key states"),
        ("P: [[1]]\nR: [1]\ngamma: 0\nstates: [a, b]", "one name per state of P, 1 in all"),
        (LISTS.replace("off", "on") + "R: [1, 2, 0]", "states repeats the labels {'on'}"),
        ("transitions: log.csv", "lacks gamma"),
        ("transitions: other.csv\ngamma: 0", "other.csv: The file does not exist"),
        ("transitions: problem.yaml\ngamma: 0", "path of a .csv file"),
        ("transitions: log.csv\ngamma: 0\nstart: a", "cannot give start"),
    ],
)
def test_load_rejects_invalid_names(load_text, content, message):
    with pytest.raises(ProblemError, match=message):
        load_text(content)


def test_load_refuses_a_conflicting_gamma(load_text):
    with pytest.raises(ProblemError, match="The file has gamma = 0.5, but gamma = 0.9"):
        load_text(CHAIN + "R: {off: 2, on: 1}", gamma=0.9)
    with pytest.raises(ProblemError, match="'boyan' has gamma = 1.0, but gamma = 0.9"):
        load("boyan", gamma=0.9)
    problem = Problem.from_chain([[1]], [1], gamma=0.5)
    assert load(problem, gamma="1/2") is problem
    with pytest.raises(ProblemError, match="has gamma = 0.5"):
        load(problem, gamma=0)
