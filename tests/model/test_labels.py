"""Labelled input must give the problem that plain arrays in the order of P's rows give."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from td0lib import Problem, ProblemError

RNG = np.random.default_rng(0)
P = RNG.dirichlet(np.ones(4), (2, 4))
R = RNG.normal(size=(4, 2))
PHI = RNG.normal(size=(4, 2))
POLICY = RNG.dirichlet(np.ones(2), 4)
WEIGHTS = np.array([0.1, 0.2, 0.3, 0.4])
STATE_LABELS = [
    ["c", "a", "d", "b"],
    [2, 0, 3, 1],
    [1, 2, 3, 4],
    [0, 1, 2, 3],
    [(0, 0), (0, 1), (1, 1), (1, 0)],
]
ACTIONS = ["wait", "cut"]
LOG = pd.DataFrame({"state": ["start", "a", "a", "b", "b"], "next": ["a", "a", "b", "b", "end"]})
CROSSTAB = pd.crosstab(LOG.state, LOG.next, normalize="index")


def build_reversed_frame(entries, rows, columns):
    return pd.DataFrame(entries, pd.Index(rows), pd.Index(columns)).iloc[::-1, ::-1]


def build_reversed_series(entries, labels):
    return pd.Series(entries, pd.Index(labels)).iloc[::-1]


def assert_same_problem(actual, expected):
    for name in ("nu", "values", "true_values", "Sigma", "theta0"):
        assert_allclose(getattr(actual, name), getattr(expected, name), atol=1e-12)


def test_columns_of_P_are_aligned_to_its_rows():
    frame = pd.DataFrame({"a": {"b": 1}, "b": {"a": 0.5, "b": 0.5}}).T.fillna(0)
    problem = Problem.from_chain(frame, [1, 0], gamma=0.9)
    assert_allclose(problem.values, [110 / 29, 90 / 29])  # Va = 1 + 0.9 Vb, Vb = 0.45 (Va + Vb)
    assert problem.state_labels == ("a", "b")


@pytest.mark.parametrize("states", STATE_LABELS)
@pytest.mark.parametrize("option", ["weights", "start"])
def test_chain_arguments_are_aligned_by_label(states, option):
    rewards = P[1] * [[1], [1], [0], [1]]
    actual = Problem.from_chain(
        build_reversed_frame(P[0], states, states).iloc[::-1],
        build_reversed_frame(rewards, states, states),
        build_reversed_frame(PHI, states, ["x", "y"]).iloc[:, ::-1],
        0.9,
        terminal=build_reversed_series([False, False, True, False], states),
        theta0=pd.Series({"y": 2, "x": 1}),
        **{option: build_reversed_series(WEIGHTS, states)},
    )
    expected = Problem.from_chain(
        P[0], rewards, PHI, 0.9, terminal=[2], theta0=[1, 2], **{option: WEIGHTS}
    )
    assert_same_problem(actual, expected)
    theta = pd.DataFrame({"y": [4], "x": [3]})
    assert_allclose(actual.error(theta), expected.error([[3, 4]]))
    assert_allclose(actual.error(theta.iloc[0]), expected.error([3, 4]))


@pytest.mark.parametrize("states", STATE_LABELS)
def test_terminal_and_start_take_labels(states):
    rewards = build_reversed_series([1, 2, 0, 3], states)
    actual = Problem.from_chain(
        pd.DataFrame(P[0], pd.Index(states), pd.Index(states)),
        rewards.to_frame(),
        gamma=1,
        terminal=[states[2]],
        start=states[3],
        theta0=rewards,
    )
    expected = Problem.from_chain(
        P[0], [1, 2, 0, 3], gamma=1, terminal=[2], start=3, theta0=[1, 2, 0, 3]
    )
    assert_same_problem(actual, expected)


def test_integer_labels_are_indices_when_P_has_none():
    visit_counts = pd.Series([3, 3, 3, 1]).value_counts()
    problem = Problem.from_chain(P[0], R[:, 0], gamma=0.9, weights=visit_counts)
    assert_allclose(problem.nu, [0, 0.25, 0, 0.75])


def test_default_index_is_read_by_position():
    frame = pd.DataFrame(P[0], columns=list("abcd"))
    actual = Problem.from_chain(frame, pd.Series(R[:, 0]), pd.DataFrame(PHI), 0.9, start=2)
    assert_same_problem(actual, Problem.from_chain(P[0], R[:, 0], PHI, 0.9))


def test_csv_header_matches_integer_rows():
    frame = pd.read_csv(io.StringIO(",7,5\n5,1,0\n7,0.5,0.5"), index_col=0)
    assert_allclose(Problem.from_chain(frame, [1, 0], gamma=0.9).values, [110 / 29, 90 / 29])


def test_crosstab_error_names_the_labels_without_a_row():
    with pytest.raises(ProblemError, match=r"columns \{'end'\}.*`terminal`"):
        Problem.from_chain(CROSSTAB, [1, 1, 1], gamma=0.9)


def test_crosstab_may_have_terminal_states_without_a_row():
    rewards = pd.Series({"start": 1, "b": 1, "a": 1})
    problem = Problem.from_chain(CROSSTAB, rewards, gamma=1, terminal="end", start="start")
    assert problem.state_labels == ("a", "b", "start", "end")
    assert_allclose(problem.values, [4, 2, 5, 0])


def test_integer_crosstab_is_not_read_by_position():
    frame = pd.crosstab(np.arange(3), np.arange(1, 4), normalize="index")
    with pytest.raises(ProblemError, match=r"columns \{3\}"):
        Problem.from_chain(frame, [1, 1, 1], gamma=0.9)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"R": pd.Series({"a": 1, "z": 0})}, r"R has the labels \{'z'\}"),
        ({"R": pd.Series({"a": 1})}, r"R has no entry for the states \{'b'\}"),
        ({"R": pd.Series([1, 0], ["a", "a"])}, r"repeats the labels \{'a'\}"),
        ({"R": pd.Series({"a": 1, "b": None}, dtype="Float64")}, "from state 'b'"),
        ({"start": "z"}, r"start has the labels \{'z'\}"),
        ({"theta0": pd.Series({"x": 1, "y": 0})}, "not among the features"),
        ({"P": np.full((2, 2), 0.5), "R": pd.Series([1, 0], [2, 1])}, "not among the states"),
        (
            {
                "P": np.full((2, 2), 0.5),
                "R": pd.Series({"a": 1, "b": 0}),
                "Phi": pd.Series({"b": 1, "a": 2}),
            },
            "P has no labels",
        ),
    ],
)
def test_labels_without_a_match_are_rejected(change, message):
    frame = pd.DataFrame(0.5, ["a", "b"], ["a", "b"])
    with pytest.raises(ProblemError, match=message):
        Problem.from_chain(**{"P": frame, "R": [1, 0], "gamma": 0.5} | change)


@pytest.mark.parametrize("states", STATE_LABELS)
def test_mdp_with_one_frame_per_action_is_aligned_by_label(states):
    frames = [build_reversed_frame(block, states, states) for block in P]
    frames[0] = frames[0].iloc[::-1]
    rewards = build_reversed_frame(R, states, ACTIONS).iloc[:, ::-1]
    policy = build_reversed_frame(POLICY, states, ACTIONS).iloc[:, ::-1]
    actual = Problem.from_mdp(frames, rewards, policy, gamma=0.9)
    assert_same_problem(actual, Problem.from_mdp(P, R, POLICY, gamma=0.9))

    choices = build_reversed_series(["cut", "wait", "wait", "wait"], states)
    actual = Problem.from_mdp(frames, rewards, choices, gamma=0.9)
    assert_same_problem(actual, Problem.from_mdp(P, R, [1, 0, 0, 0], gamma=0.9))

    actual = Problem.from_mdp(frames, frames[::-1], gamma=0.9)
    assert_same_problem(actual, Problem.from_mdp(P, P[::-1], gamma=0.9))


@pytest.mark.parametrize("states", STATE_LABELS[:4])
@pytest.mark.parametrize("levels", [["action", "state"], ["state", "action"]])
def test_mdp_indexed_by_state_and_action_is_aligned_by_label(states, levels):
    pairs = pd.MultiIndex.from_product([ACTIONS, states], names=["action", "state"])
    frame = pd.DataFrame(P.reshape(8, 4), pairs, states).reorder_levels(levels).iloc[:, ::-1]
    policy = build_reversed_frame(POLICY, states, ACTIONS)
    by_pair = pd.Series(R.T.ravel(), pairs).iloc[::-1]
    for rewards in (by_pair, build_reversed_frame(R, states, ACTIONS)):
        actual = Problem.from_mdp(frame, rewards, policy, gamma=0.9)
        assert_same_problem(actual, Problem.from_mdp(P, R, POLICY, gamma=0.9))


def test_mdp_by_pairs_takes_labelled_states():
    frame = pd.DataFrame(P.reshape(8, 4), columns=list("abcd"))
    actual = Problem.from_mdp(
        frame,
        pd.Series(R.T.ravel()).iloc[::-1],
        gamma=0.9,
        s_indices=pd.Series(list("abcdabcd")).iloc[::-1],
        a_indices=np.repeat([0, 1], 4),
    )
    assert_same_problem(actual, Problem.from_mdp(P, R, gamma=0.9))


def test_actions_in_two_orders_are_rejected_when_P_has_no_labels_for_them():
    rewards = pd.DataFrame(R, columns=ACTIONS)
    policy = pd.DataFrame(POLICY, columns=ACTIONS[::-1])
    with pytest.raises(ProblemError, match="policy lists the actions as.*but R as"):
        Problem.from_mdp(P, rewards, policy, gamma=0.9)


def test_numbered_states_keep_their_order_when_terminal_ones_have_no_row():
    frame = pd.DataFrame([[0.5, 0, 0.5, 0], [0, 0.5, 0, 0.5]], index=[1, 2])
    problem = Problem.from_chain(frame, [0, 3, 0, 0], gamma=1, terminal=[0, 3])
    assert_allclose(problem.values, [0, 4, 2, 0])  # V1 = 3 + V2 / 2, V2 = V1 / 2


def test_reward_frame_with_one_row_holds_transition_rewards():
    frame = pd.DataFrame([[0.5, 0.5]], ["a"], ["a", "end"])
    rewards = pd.DataFrame([[1, 0]], ["a"], ["a", "end"])
    assert_allclose(Problem.from_chain(frame, rewards, gamma=1, terminal="end").values, [1, 0])


def test_policy_crosstab_with_one_action_is_not_read_as_action_one():
    policy = pd.crosstab(np.arange(4), np.zeros(4, dtype=int), normalize="index")
    with pytest.raises(ProblemError, match="one column of 1.0"):
        Problem.from_mdp(P, R, policy, gamma=0.9)
