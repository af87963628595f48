"""Expected values solve the Bellman equation of each small chain in closed form."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from td0lib import Problem, ProblemError

UNIFORM = [[0.5, 0.5], [0.5, 0.5]]
CORRIDOR = np.array([[0.5, 0.5, 0], [0, 0.5, 0.5], [0, 0, 1]])
# For R = (1, 1, 0) and gamma = 0.9: V1 = 1 / 0.55, and V0 = (1 + 0.45 V1) / 0.55.
CORRIDOR_VALUES = [400 / 121, 20 / 11, 0]


def test_nearly_reducible_chain_keeps_its_distribution():
    problem = Problem.from_chain([[1, 1e-17], [2e-17, 1]], [0, 1], None, 0.5)
    assert_allclose(problem.nu, [2 / 3, 1 / 3])


def test_periodic_chain_is_accepted():
    assert_allclose(Problem.from_chain([[0, 1], [1, 0]], [1, 0], None, 0.5).values, [4 / 3, 2 / 3])


def test_transient_states_have_no_weight_but_keep_their_true_value():
    problem = Problem.from_chain([[0, 1], [0, 1]], [3, 1], None, 0.5)
    assert_allclose([problem.nu, problem.values, problem.true_values], [[0, 1], [0, 2], [4, 2]])
    assert problem.error([99, 2.5]) == pytest.approx(0.5)
    assert "`terminal`" in problem.notes[0]
    assert "`weights`" in problem.notes[0]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"start": 1}, [0, 1, 0]),
        ({"start": 0}, [0, 0.2, 0.8]),
        ({"start": [0.5, 0.5, 0]}, [0, 0.6, 0.4]),
        ({"weights": [0, 1, 3]}, [0, 0.25, 0.75]),
    ],
)
def test_recurrent_classes_are_weighted_by_start_or_weights(options, expected):
    P = [[0.5, 0.1, 0.4], [0, 1, 0], [0, 0, 1]]
    with pytest.raises(ProblemError, match=r"2 recurrent classes \(\{1\}, \{2\}\)"):
        Problem.from_chain(P, [0, 1, 2], None, 0.5)
    problem = Problem.from_chain(P, [0, 1, 2], None, 0.5, **options)
    assert_allclose(problem.nu, expected)
    assert problem.on_policy


@pytest.mark.parametrize("start", [0, None, [0.5, 0, 0.5]])
def test_absorbing_state_without_reward_ends_the_episode(start):
    problem = Problem.from_chain(CORRIDOR, [1, 1, 0], gamma=0.9, start=start)
    assert_allclose([problem.values, problem.true_values], [CORRIDOR_VALUES] * 2)
    assert "{2} are absorbing" in problem.notes[0]


@pytest.mark.parametrize("options", [{}, {"terminal": [0]}, {"weights": np.ones(5)}])
def test_gamblers_ruin_needs_no_terminal_states(options):
    P = (np.eye(5, k=1) + np.eye(5, k=-1)) / 2
    P[[0, 4]] = np.eye(5)[[0, 4]]
    R = np.zeros((5, 5))
    R[3, 4] = 1
    assert_allclose(Problem.from_chain(P, R, gamma=1, **options).values, [0, 0.25, 0.5, 0.75, 0])


def test_absorbing_cycle_without_reward_ends_the_episode():
    problem = Problem.from_chain([[0.5, 0.5, 0], [0, 0, 1], [0, 1, 0]], [1, 0, 0], gamma=0.9)
    assert_allclose(problem.values, [20 / 11, 0, 0])


def test_unreachable_absorbing_state_takes_no_weight_from_episodes():
    problem = Problem.from_chain([[0, 1, 0], [0, 1, 0], [0, 0, 1]], [5, 0, 0], gamma=1, terminal=1)
    assert_allclose(problem.values, [5, 0, 0])


@pytest.mark.parametrize(
    ("P", "R", "options", "expected"),
    [
        ([[1]], [0], {}, [1]),
        (np.eye(2), [1, 0], {"start": [0.5, 0.5]}, [0.5, 0.5]),
        (CORRIDOR, [1, 1, 0], {"start": 2}, [0, 0, 1]),
        (CORRIDOR, [1, 1, 0], {"weights": [1, 1, 2]}, [0.25, 0.25, 0.5]),
        (CORRIDOR, [1, 1, 5], {"start": 0}, [0, 0, 1]),
    ],
)
def test_absorbing_state_is_drawn_where_it_ends_no_episode(P, R, options, expected):
    assert_allclose(Problem.from_chain(P, R, gamma=0.9, **options).nu, expected)


@pytest.mark.parametrize(
    "terminal",
    [
        [0, 6],
        {0, 6},
        (0, 6),
        [True, *[False] * 5, True],
        [1, 0, 0, 0, 0, 0, 1],
        ["1.0", *["0.0"] * 5, "1.0"],
        [True, 0, 0, 0, 0, 0, 1],
        np.nonzero([1, 0, 0, 0, 0, 0, 1]),
    ],
)
@pytest.mark.parametrize("self_loop", [0, 1])
def test_terminal_states_are_a_list_or_a_mask(terminal, self_loop):
    P = (np.eye(7, k=1) + np.eye(7, k=-1)) / 2
    P[[0, 6]] = self_loop * np.eye(7)[[0, 6]]
    R = np.zeros((7, 7))
    R[:, 6] = 1
    problem = Problem.from_chain(P, R, None, 1, terminal=terminal, start=3)
    expected = np.array([0, 1, 2, 3, 4, 5, 0]) / 6
    assert_allclose([problem.values, problem.true_values], [expected] * 2)
    assert_allclose(problem.nu, np.array([0, 1, 2, 3, 2, 1, 0]) / 9)


def test_mask_of_two_zeros_makes_no_state_terminal():
    assert_allclose(Problem.from_chain(UNIFORM, [0, 1], gamma=0.5, terminal=[0, 0]).nu, 0.5)


def test_gamma_one_allows_an_unreachable_nonterminating_state():
    P = [[0, 1, 0], [0, 1, 0], [0, 0, 1]]
    problem = Problem.from_chain(P, [5, 0, 1], None, 1, terminal=1, start=0)
    assert_allclose(problem.true_values, [5, 0, np.nan])


@pytest.mark.parametrize(
    "R",
    [
        [0, 0, 1],
        [-0.04, -0.04, 1],
        [1, 0, 1],
        [[0], [0], [1]],
        np.diag([0, 0, 1]),
        sparse.diags_array([0.0, 0, 1]),
        np.outer([-0.04, -0.04, 1], np.ones(3)),
    ],
)
def test_reward_on_a_terminal_state_is_rejected(R):
    with pytest.raises(ProblemError, match=r"terminal state 2 the reward 1.*R\[:, 2\] \+= 1"):
        Problem.from_chain(CORRIDOR, R, gamma=1, terminal=[2])


@pytest.mark.parametrize(
    ("R", "expected"),
    [
        ([-1, -1, -1], [-4, -2, 0]),
        (np.full((3, 3), -1), [-4, -2, 0]),
        (np.outer(np.ones(3), [0, 0, 1]), [1, 1, 0]),
        (np.arange(9).reshape(3, 3), [10, 9, 0]),
    ],
)
def test_step_costs_and_arrival_rewards_are_accepted(R, expected):
    assert_allclose(Problem.from_chain(CORRIDOR, R, gamma=1, terminal=[2]).values, expected)


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array, np.ma.masked_invalid])
def test_nan_is_accepted_where_it_is_not_used(convert):
    P = CORRIDOR.copy()
    P[2] = np.nan
    R = np.where(P > 0, 1, np.nan)
    Phi = np.array([[1, 0], [0, 1], [np.nan, np.nan]])
    problem = Problem.from_chain(
        convert(P), convert(R), convert(Phi), 0.9, terminal=2, weights=[1, 1, np.nan]
    )
    assert_allclose(problem.values, CORRIDOR_VALUES)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"P": [[1, 0, 0], [0.45, 0.9, 0.45], [0, 0, 1]]}, "Row 1 of P sums to 1.8"),
        ({"P": [[1.5, -0.5], [0, 1]]}, "Row 0 of P has the negative entry -0.5"),
        ({"P": [[1, 0], [np.nan, 1]]}, "Row 1 of P holds nan"),
        ({"P": sparse.csr_array([[1, 0], [np.nan, 1]])}, "Row 1 of P holds nan"),
        ({"P": [[0.9, 0.2], [0.1, 0.8]]}, "transposed"),
        ({"P": [[1], [0.5, 0.5]]}, "differ in length"),
        ({"P": [[0.5, 0.5]]}, "square"),
        ({"P": sparse.coo_array((10**7, 10**7))}, "Too many states"),
        ({"R": [1, 2, 3]}, r"R must have shape \(2,\)"),
        ({"R": [1, "two"]}, r"R\[1\] is 'two'"),
        ({"R": np.array([1j, 0])}, r"R\[0\]"),
        ({"R": [1, np.inf]}, "R is inf.*from state 1"),
        ({"R": np.ma.masked_equal([1, 9], 9)}, "R is nan"),
        ({"R": [1e200, 0]}, "largest reward"),
        ({"Phi": [[1, 2]]}, "transposed"),
        ({"Phi": [0, 0]}, "largest feature"),
        ({"Phi": sparse.csr_array([[1, 0], [np.nan, 1]])}, "Row 1, column 0 of Phi is nan"),
        ({"Phi": np.ones((2, 5000))}, "Too many features"),
        ({"gamma": 1}, "for ever"),
        ({"gamma": 1.01}, r"\[0, 1\]"),
        ({"gamma": None}, r"\[0, 1\]"),
        ({"terminal": [2]}, "0 to 1"),
        ({"terminal": [0, 1]}, "Every state"),
        ({"terminal": {0: False}}, "terminal"),
        ({"terminal": ["end"]}, "terminal.*'end'"),
        ({"terminal": [1], "start": 1}, "not terminal"),
        ({"start": [0.2, 0.2]}, "sums to 0.4"),
        ({"start": [1.5, -0.5]}, "at least 0"),
        ({"weights": [1, -1]}, "at least 0"),
        ({"theta0": [1]}, "one entry per feature"),
    ],
)
def test_from_chain_rejects_invalid_input(change, message):
    with pytest.raises(ProblemError, match=message):
        Problem.from_chain(**{"P": UNIFORM, "R": [1, 0], "gamma": 0.5} | change)


@pytest.mark.parametrize(
    "convert", [np.ndarray.tolist, sparse.csr_matrix, sparse.coo_array, sparse.lil_array]
)
def test_from_chain_accepts_any_container(convert):
    rng = np.random.default_rng(1)
    arrays = [rng.dirichlet(np.ones(5), 5), rng.normal(size=(5, 5)), rng.normal(size=(5, 3))]
    expected = Problem.from_chain(*arrays, 0.9).Sigma
    assert_allclose(Problem.from_chain(*map(convert, arrays), 0.9).Sigma, expected)
