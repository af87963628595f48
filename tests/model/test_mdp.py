"""The MDP is pymdptoolbox's forest. Expected values solve its Bellman equation directly."""

import io

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.io import loadmat, savemat

from td0lib import Problem, ProblemError

P = np.array([[[0.1, 0.9, 0], [0.1, 0, 0.9], [0.1, 0, 0.9]], [[1, 0, 0]] * 3])
R = np.array([[0, 0], [0, 1], [4, 2]])
TRANSITION_REWARDS = np.repeat(R.T[:, :, None], 3, axis=2)
PAIRS = {"s_indices": [0, 1, 2, 0, 1, 2], "a_indices": [0, 0, 0, 1, 1, 1]}
# Action 0 advances with probability 1/2 and action 1 stays. The last state absorbs.
CORRIDOR = np.array([[[0.5, 0.5, 0], [0, 0.5, 0.5], [0, 0, 1]], np.eye(3)])


def build_cell_array(matrices, shape=(1, -1)):
    cells = np.empty(len(matrices), dtype=object)
    for index, item in enumerate(matrices):
        cells[index] = item
    return cells.reshape(shape)


LAYOUTS = [
    {"P": P, "R": R},
    {"P": P.tolist(), "R": TRANSITION_REWARDS, "action_axis": 0},
    {"P": list(map(sparse.csr_matrix, P)), "R": R},
    {
        "P": np.array(list(map(sparse.csr_matrix, P)), dtype=object),
        "R": tuple(map(sparse.csr_matrix, TRANSITION_REWARDS)),
    },
    {"P": P.swapaxes(0, 1), "R": sparse.csr_array(R), "action_axis": 1},
    {"P": P.swapaxes(0, 1), "R": TRANSITION_REWARDS.swapaxes(0, 1)},
    {"P": sparse.csr_matrix(P.reshape(6, 3)), "R": R.T.ravel(), **PAIRS},
    {"P": list(P.reshape(6, 3)), "R": R, **PAIRS},
    {"P": P.transpose(1, 2, 0), "R": R, "action_axis": 2},
    {"P": P.transpose(1, 2, 0), "R": TRANSITION_REWARDS.transpose(1, 2, 0)},
    {"P": build_cell_array(P), "R": TRANSITION_REWARDS.transpose(1, 2, 0)},
    {"P": build_cell_array(P, (-1, 1)), "R": build_cell_array(TRANSITION_REWARDS)},
    {"P": P, "R": np.where(P > 0, TRANSITION_REWARDS, -np.inf)},
]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_from_mdp_reads_every_layout(layout):
    problem = Problem.from_mdp(**layout, policy=[0, 0, 0], gamma=0.9)
    assert_allclose(problem.values, [26.244, 29.484, 33.484])
    expected = np.linalg.solve(np.eye(3) - 0.9 * P.mean(axis=0), R.mean(axis=1))
    assert_allclose(Problem.from_mdp(**layout, gamma=0.9).values, expected)


@pytest.mark.parametrize("use_cells", [False, True])
@pytest.mark.parametrize("policy_shape", [(3, 1), (1, 3)])
def test_from_mdp_reads_a_mat_file_with_as_many_actions_as_states(use_cells, policy_shape):
    rng = np.random.default_rng(0)
    transitions = rng.dirichlet(np.ones(3), (3, 3))
    rewards = rng.normal(size=(3, 3, 3))
    policy = np.array([2, 0, 1])
    stored = transitions.transpose(1, 2, 0)
    if use_cells:
        stored = build_cell_array(list(map(sparse.csc_matrix, transitions)))
    stream = io.BytesIO()
    variables = {"P": stored, "R": rewards.transpose(1, 2, 0), "gamma": 0.9}
    savemat(stream, variables | {"policy": policy.reshape(policy_shape)})
    loaded = loadmat(stream, variable_names=[*variables, "policy"], spmatrix=False)
    problem = Problem.from_mdp(
        loaded["P"], loaded["R"], loaded["policy"], gamma=loaded["gamma"], action_axis=2
    )
    policy_P = transitions[policy, range(3)]
    mean_reward = (policy_P * rewards[policy, range(3)]).sum(axis=1)
    assert_allclose(problem.values, np.linalg.solve(np.eye(3) - 0.9 * policy_P, mean_reward))


@pytest.mark.parametrize(
    "policy", ["Uniform", np.array("uniform"), np.array(["uniform"]), np.array(b"uniform")]
)
def test_uniform_policy_may_be_a_numpy_string(policy):
    expected = np.linalg.solve(np.eye(3) - 0.9 * P.mean(axis=0), R.mean(axis=1))
    assert_allclose(Problem.from_mdp(P, R, policy, gamma=0.9).values, expected)


@pytest.mark.parametrize("policy", [[[0]], [[1]], [0]])
def test_policy_column_with_one_action_is_an_action_or_a_probability(policy):
    assert Problem.from_mdp([[[1]]], [1], policy, None, 0.5, 0).values == pytest.approx(2)


def test_actions_that_differ_only_in_reward_are_noise():
    problem = Problem.from_mdp([[[1]], [[1]]], [[1, -1]], None, None, 0.5)
    assert problem.Sigma.item() == pytest.approx(1)


def test_action_axis_is_required_with_as_many_actions_as_states():
    arguments = ([[[1, 0], [1, 0]], [[0, 1], [0, 1]]], [[0, 1], [0, 1]], [1, 1], None, 0.5)
    with pytest.raises(ProblemError, match="as many actions as states"):
        Problem.from_mdp(*arguments)
    assert_allclose(Problem.from_mdp(*arguments, 0, start=0).nu, [0, 1])
    assert_allclose(Problem.from_mdp(*arguments, 1, start=0).nu, [1, 0])


def test_negative_infinite_reward_bars_an_action():
    arrays = ([[[0.5, 0.5], [0, 1]], [[0, 1], [0.7, 0.7]]], [[5, 10], [-1, -np.inf]])
    assert_allclose(Problem.from_mdp(*arrays, [0, 0], None, 0.95, 1).true_values, [-60 / 7, -20])
    assert Problem.from_mdp(*arrays, None, None, 0.95, 1).true_values[1] == pytest.approx(-20)
    with pytest.raises(ProblemError, match="action 1 in state 1"):
        Problem.from_mdp(*arrays, [0, 1], None, 0.95, 1)


def test_state_that_absorbs_under_the_policy_ends_the_episode():
    transitions = CORRIDOR.copy()
    transitions[1, 2] = [1, 0, 0]
    problem = Problem.from_mdp(transitions, [[1, 0], [1, 0], [0, 7]], [0, 0, 0], gamma=0.9, start=0)
    assert_allclose(problem.values, [400 / 121, 20 / 11, 0])


@pytest.mark.parametrize(
    "rewards", [[0, 0, 1], [[-1, -2], [-1, -2], [1, 1]], np.array([np.diag([0, 0, 1])] * 2)]
)
def test_reward_on_a_terminal_state_is_rejected(rewards):
    with pytest.raises(ProblemError, match="terminal state 2 the reward 1"):
        Problem.from_mdp(CORRIDOR, rewards, gamma=0.9, terminal=[2])


def test_constant_action_costs_are_accepted_at_a_terminal_state():
    problem = Problem.from_mdp(CORRIDOR, [[-1, -2]] * 3, [0, 0, 0], gamma=1, terminal=[2])
    assert_allclose(problem.values, [-4, -2, 0])


@pytest.mark.parametrize("policy", [[0, 0, np.nan], [0, 0, -1], [[1, 0], [1, 0], [np.nan] * 2]])
def test_nan_is_accepted_at_terminal_states_and_untaken_actions(policy):
    transitions = CORRIDOR.copy()
    transitions[:, 2] = np.nan
    transitions[1, 0] = np.nan
    rewards = [[1, np.nan], [1, 0], [np.nan, np.nan]]
    problem = Problem.from_mdp(transitions, rewards, policy, gamma=1, terminal=[2])
    assert_allclose(problem.values, [4, 2, 0])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"action_axis": 1}, "does not fit"),
        ({"action_axis": 3}, "action_axis is 3"),
        ({"R": R.T}, r"\(S, A\) = \(3, 2\)"),
        ({"R": [[0, 0], [-np.inf, -np.inf], [0, 0]]}, "State 1 has no action.*`terminal`"),
        ({"policy": [0, 0, 2]}, "actions are numbered 0 to 1"),
        ({"policy": [[1], [2], [2]]}, "subtract 1"),
        ({"policy": [0.5, 0.5]}, "policy must have shape"),
        ({"policy": np.ones((3, 2))}, "Row 0 of policy sums to 2"),
        ({"P": P * [[[1]], [[2]]]}, "state 0 and action 1 of P sums to 2"),
        ({"P": P * [[1], [0], [1]]}, "state 1 and action 0 of P sums to 0.*`terminal`"),
        ({"s_indices": [0]}, "go together"),
        ({"P": P.reshape(6, 3), "s_indices": [0] * 6, "a_indices": [0] * 6}, "twice"),
        ({"P": P[0, :2], "s_indices": [0, 2], "a_indices": [0, 1]}, "State 1 has no action"),
        (
            {"P": P[0], "R": np.eye(3), "s_indices": [0, 1, 2], "a_indices": [2, 1, 0]},
            "one reward per row",
        ),
    ],
)
def test_from_mdp_rejects_invalid_input(change, message):
    with pytest.raises(ProblemError, match=message):
        Problem.from_mdp(**{"P": P, "R": R, "gamma": 0.9} | change)
