"""`Problem.from_transitions`, against LSTD and a replay loop that work on the raw log."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import td0lib as td
from td0lib import Problem, ProblemError
from td0lib.model import row_blocks
from td0lib.model.readers import log, log_features

GAMMA = 0.9
STATE_COUNT = 7


def sample_log(count=300):
    """Return a trajectory with restarts, whose last transition enters a state seen nowhere else."""
    generator = np.random.default_rng(0)
    path = np.append(generator.integers(STATE_COUNT - 2, size=count), STATE_COUNT - 2)
    terminated = generator.random(count) < 0.1
    terminated[-1] = False
    reward = path[:-1] + generator.choice([-3.0, 3.0], count)
    return path[:-1], reward, path[1:], terminated


def solve_lstd(phi, reward, phi_next, terminated):
    A = np.zeros((phi.shape[1], phi.shape[1]))
    b = np.zeros(phi.shape[1])
    for index, features in enumerate(phi):
        next_features = 0 if terminated[index] else phi_next[index]
        A += np.outer(features, features - GAMMA * next_features)
        b += reward[index] * features
    return np.linalg.lstsq(A, b, rcond=1e-10)[0]


STATE, REWARD, NEXT_STATE, TERMINATED = sample_log()
PHI = np.random.default_rng(1).normal(size=(STATE_COUNT, 3)) / 2
THETA = solve_lstd(PHI[STATE], REWARD, PHI[NEXT_STATE], TERMINATED)


def build_problem(state=STATE, next_state=NEXT_STATE, Phi=None):
    return Problem.from_transitions(state, REWARD, next_state, Phi, GAMMA, TERMINATED)


def test_from_transitions_indexes_phi_by_integer_labels():
    problem = build_problem(Phi=PHI)
    assert_allclose(problem.theta_star, THETA)
    assert_allclose(problem.values, PHI @ THETA)  # the last state is not in the log
    assert problem.logged_transition_count == len(STATE)
    assert "about this log, not the environment" in problem.notes[0]
    assert "{5}, 1 in all, occur only as next states" in problem.notes[1]


@pytest.mark.parametrize(
    "labels",
    [
        ["NA", "01", "1", "", "nan", "None", "b"],
        [(row, 0) for row in range(STATE_COUNT)],
        [1, "1", 2.5, (1,), frozenset([1]), b"1", -1],
        [6, 5, 4, 3, 2, 1, 0],
    ],
)
def test_from_transitions_accepts_any_hashable_label(labels):
    state = [labels[index] for index in STATE]
    next_state = [labels[index] for index in NEXT_STATE]
    Phi = dict(zip(labels, PHI, strict=True))
    assert_allclose(build_problem(state, next_state, Phi).theta_star, THETA)

    indicators = np.eye(STATE_COUNT)[:, :5]
    expected = solve_lstd(indicators[STATE], REWARD, indicators[NEXT_STATE], TERMINATED)
    tabular = build_problem(state, next_state)
    values = dict(zip(tabular.state_labels, tabular.values, strict=True))
    assert_allclose([values[label] for label in labels[:6]], [*expected, 0], atol=1e-12)


def test_from_transitions_aligns_a_data_frame_and_reads_series_by_position():
    Phi = pd.DataFrame(PHI, index=list("abcdefg"), columns=list("xyz"))
    state = pd.Series(Phi.index[STATE], dtype="category")
    next_state = pd.Series(Phi.index[NEXT_STATE], index=state.index[::-1]).mask(TERMINATED)
    problem = build_problem(state, next_state, Phi[::-1])
    assert_allclose(problem.theta_star, THETA)
    assert problem.feature_labels == ("x", "y", "z")


def test_from_transitions_matches_integers_with_floats_beside_nan():
    problem = build_problem(next_state=np.where(TERMINATED, np.nan, NEXT_STATE))
    assert_allclose(problem.values, build_problem().values)


@pytest.mark.parametrize(
    "convert",
    [np.array, np.asfortranarray, list, np.ndarray.tolist, pd.DataFrame, sparse.coo_matrix],
)
def test_from_transitions_merges_equal_feature_vectors(convert, monkeypatch):
    monkeypatch.setattr(row_blocks, "BLOCK_ENTRIES", 100)
    phi_next = np.where(TERMINATED[:, None], np.nan, PHI[NEXT_STATE])
    problem = build_problem(convert(PHI[STATE]), convert(phi_next))
    assert_allclose(problem.theta_star, THETA)
    assert len(problem.nu) == 6


@pytest.mark.parametrize("convert", [np.array, sparse.csr_array])
def test_from_transitions_accepts_none_for_a_terminal_vector(convert):
    vectors = [convert(row) for row in PHI]
    next_state = [vectors[index] for index in NEXT_STATE]
    for index in np.flatnonzero(TERMINATED):
        next_state[index] = None
    problem = build_problem([vectors[index] for index in STATE], next_state)
    assert_allclose(problem.theta_star, THETA)


def test_from_transitions_aligns_the_columns_of_next_state():
    state = pd.DataFrame(PHI[STATE], columns=list("xyz"))
    next_state = pd.DataFrame(PHI[NEXT_STATE], columns=["next_x", "next_y", "next_z"])
    assert_allclose(build_problem(state, next_state.iloc[:, ::-1]).theta_star, THETA)


def test_from_transitions_separates_vectors_with_equal_hashes(monkeypatch):
    monkeypatch.setattr(log_features, "_hash_rows", lambda vectors: np.zeros(len(vectors.rows)))
    assert_allclose(build_problem(PHI[STATE], PHI[NEXT_STATE]).theta_star, THETA)


def test_from_transitions_solves_a_sparse_dependent_tile_coding(monkeypatch):
    monkeypatch.setattr(log_features, "MAX_DENSE_FEATURE_ENTRIES", 0)
    monkeypatch.setattr(row_blocks, "BLOCK_ENTRIES", 20)
    position = np.random.default_rng(2).random(len(STATE) + 1)
    tiles = np.hstack([np.eye(5)[(4 * position + shift).astype(int)] for shift in (0, 0.3, 0.6)])
    problem = build_problem(sparse.csr_array(tiles[:-1] > 0), sparse.csr_array(tiles[1:] > 0))
    assert sparse.issparse(problem.Phi)
    assert problem.rank == np.linalg.matrix_rank(tiles) < problem.d
    expected = solve_lstd(tiles[:-1], REWARD, tiles[1:], TERMINATED)
    assert_allclose(problem.theta_star, expected, atol=1e-9)


def test_from_transitions_orthonormalizes_nearly_dependent_features_in_blocks(monkeypatch):
    monkeypatch.setattr(row_blocks, "BLOCK_ENTRIES", 100)
    phi, phi_next = np.random.default_rng(3).normal(size=(2, len(STATE), 3))
    mixing = np.array([[1, 1, 1], [0, 1e-7, 0], [0, 0, 1]])
    problem = build_problem(phi @ mixing, phi_next @ mixing)
    assert problem.has_nearly_dependent_features
    expected = solve_lstd(phi, REWARD, phi_next, TERMINATED)
    assert_allclose(mixing @ problem.theta_star, expected, atol=1e-6)


def test_from_transitions_has_the_error_of_a_replay_loop():
    run_count = 20_000
    generator = np.random.default_rng(4)
    theta = np.zeros((run_count, 3))
    for step in range(30):
        rows = generator.integers(len(STATE), size=run_count)
        phi = PHI[STATE[rows]]
        next_value = np.where(TERMINATED[rows], 0, np.vecdot(PHI[NEXT_STATE[rows]], theta))
        td_error = REWARD[rows] + GAMMA * next_value - np.vecdot(phi, theta)
        theta += (step + 1) ** -0.5 * td_error[:, None] * phi
    squared_errors = np.sum((theta - THETA) ** 2, axis=1)
    tolerance = 4 * squared_errors.std() / np.sqrt(run_count)
    mse = td.exact_mse(build_problem(Phi=PHI), [30], sigma=0.5)
    assert_allclose(mse, squared_errors.mean(), atol=tolerance)


def test_from_transitions_keeps_the_spread_of_rewards():
    problem = Problem.from_transitions(["a", "a"], [-5, 5], ["a", "a"], gamma=0.5)
    assert_allclose(problem.Sigma, [[25]])


def test_from_transitions_leaves_the_input_unshared():
    phi = PHI[STATE]
    problem = build_problem(phi, PHI[NEXT_STATE])
    phi[:] = 0
    assert_allclose(problem.theta_star, THETA)


def test_problem_refuses_to_replace_an_inherited_result():
    with pytest.raises(AttributeError):
        build_problem().theta_star = THETA


def test_from_transitions_keeps_theta0_at_a_tabular_state_seen_only_as_next():
    problem = Problem.from_transitions(["a"], [1], ["b"], gamma=0.5, theta0=[0, 4])
    assert_allclose(problem.values, [3, 4])
    with pytest.raises(ProblemError, match="no transition from the next states {'b'}"):
        _ = problem.true_values


def test_from_transitions_is_on_policy_for_complete_episodes():
    Phi = np.eye(4)
    problem = Problem.from_transitions([0, 1, 0], [1, 2, 4], [1, 2, 2], Phi, 1, [0, 1, 1])
    assert problem.on_policy
    assert_allclose(problem.true_values, [3.5, 2, 0, np.nan])


def test_from_transitions_notes_integer_labels_that_are_not_indices():
    problem = Problem.from_transitions([20, 10], [1, 0], [10, 20])
    assert problem.state_labels == (10, 20)
    assert "state_labels[i]" in problem.notes[1]


@pytest.mark.parametrize("label", ["NEW", "new.", "ｎｅｗ"])
def test_from_transitions_notes_labels_that_differ_only_in_spelling(label):
    problem = Problem.from_transitions(["new", label], [1, 0], [label, "new"])
    assert f"{{'new', {label!r}}} differ only in spelling" in problem.notes[1]


def test_from_transitions_notes_continuous_states_given_as_labels():
    position = np.linspace(0.1, 0.9, 50)
    problem = Problem.from_transitions(position[:-1], np.ones(49), position[1:])
    assert any("Most states occur once" in note for note in problem.notes)


def test_from_transitions_explains_an_indefinite_A():
    problem = Problem.from_transitions([[1]], [1], [[2]], gamma=0.9)
    assert_allclose(problem.theta_star, [-1 / 0.8])
    assert "least eigenvalue of A + A' is -1.6. The log enters" in problem.notes[-1]
    with pytest.raises(ProblemError, match="Log more transitions"):
        td.samples_needed(problem, 0.1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"state": []}, "state is empty"),
        ({"state": "ab"}, "must be a sequence"),
        ({"state": [0]}, "state has 1 entries, but next_state has 2"),
        ({"state": [0, None]}, r"state\[1\] is missing"),
        ({"state": [0, {}]}, "must be hashable"),
        ({"next_state": [1, np.nan]}, r"next_state\[1\] is missing.*terminated"),
        ({"next_state": ["1", "0"]}, "'1' occurs only in next_state, and state has 1"),
        ({"next_state": np.eye(2)}, "flat sequence of labels"),
        ({"reward": [1, np.nan]}, r"reward\[1\] is nan"),
        ({"reward": [1]}, "one entry per transition"),
        ({"terminated": [0, 2]}, r"terminated\[1\] is 2"),
        ({"gamma": 1}, "gamma = 1 needs every episode to end"),
        ({"state": [1, 2], "Phi": np.eye(2)}, "counts from 1"),
        ({"state": ["a", "b"], "Phi": np.eye(2)}, "mapping or a DataFrame"),
        ({"state": ["01", "1"], "Phi": np.eye(2)}, "name the same row"),
        ({"Phi": {1: [1], 2: [1]}}, "no row for the states {0}"),
        ({"state": np.eye(2), "Phi": np.eye(2)}, "Phi must be None"),
        ({"state": np.eye(2)}, r"next_state must have shape \(N, d\)"),
        ({"state": np.eye(2), "next_state": np.ones((2, 3))}, r"has shape \(2, 3\)"),
        ({"state": [[1], [1, 2]]}, "differ in length"),
        ({"state": np.eye(2), "next_state": [[0, 1], [0, np.inf]]}, "Row 1, column 1 of next"),
        ({"state": np.broadcast_to(1.0, (2, 5000))}, "Too many features"),
    ],
)
def test_from_transitions_rejects_invalid_input(arguments, message):
    defaults = {"state": [0, 1], "reward": [1, 0], "next_state": [1, 0]}
    with pytest.raises(ProblemError, match=message):
        Problem.from_transitions(**(defaults | arguments))


def test_from_transitions_refuses_a_log_past_the_limits():
    labels = np.broadcast_to(0, log.MAX_TRANSITIONS + 1)
    with pytest.raises(ProblemError, match="Too many transitions"):
        Problem.from_transitions(labels, labels, labels)
    vectors = np.broadcast_to(1.0, (20_000, 4000))
    with pytest.raises(ProblemError, match="Too many stored entries in state"):
        Problem.from_transitions(vectors, vectors[:, 0], vectors)
    with pytest.raises(ProblemError, match="5,000 distinct states"):
        Problem.from_transitions(range(5000), np.ones(5000), range(5000))


def test_error_weights_the_values_by_the_logged_frequencies():
    Phi = np.column_stack([PHI, PHI[:, 0]])
    problem = build_problem(Phi=Phi)
    theta = np.random.default_rng(5).normal(size=(2, 4)) + 1e6 * np.array([1, 0, 0, -1])
    value_errors = theta @ Phi[STATE].T - PHI[STATE] @ THETA
    expected = np.sqrt(np.mean(value_errors**2, axis=1))
    assert_allclose(problem.error(theta, metric="value"), expected)
    assert problem.error([np.inf, 0, 0, 0], metric="value") == np.inf
    with pytest.raises(ProblemError, match="metric must be"):
        problem.error(theta, metric="values")
