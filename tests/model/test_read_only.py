import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from td0lib import Problem, load
from td0lib.model.markov import TransitionTable

COPIERS = {
    "original": lambda problem: problem,
    "pickle": lambda problem: pickle.loads(pickle.dumps(problem, protocol=4)),
    "deepcopy": copy.deepcopy,
    "starting_at": lambda problem: problem.starting_at(np.ones(problem.d)),
    "reduced": Problem.reduced,
    "rescaled": Problem.rescaled,
}


def collect_arrays(problem):
    attributes = {name: getattr(problem, name) for name in dir(problem) if not name.startswith("_")}
    attributes |= {f"table.{name}": getattr(problem.table, name) for name in vars(problem.table)}
    return {name: value for name, value in attributes.items() if isinstance(value, np.ndarray)}


@pytest.mark.parametrize("copier", COPIERS)
def test_problem_arrays_are_read_only(copier):
    problem = Problem.from_chain([[0.5, 0.5]] * 2, [3, 0], [[1, 1], [2, 2]], 0.5, start=0)
    collect_arrays(problem)  # fills the caches, so that they are copied too
    arrays = collect_arrays(COPIERS[copier](problem))
    assert {"theta_star", "theta0", "Phi", "A", "table.reward"} <= arrays.keys()
    assert [name for name, array in arrays.items() if array.flags.writeable] == []


def test_theta_star_survives_an_in_place_update():
    problem = load("two-state")
    theta = problem.theta_star
    with pytest.raises(ValueError, match="read-only"):
        theta += 1
    assert_allclose(problem.A @ problem.theta_star, problem.b)


@pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")
@pytest.mark.parametrize("copier", ["original", "pickle", "deepcopy", "rescaled"])
def test_sparse_features_are_read_only(copier):
    state_count = 2100
    P = sparse.eye_array(state_count)
    problem = Problem.from_chain(P, np.ones(state_count), None, 0.5, weights=np.ones(state_count))
    Phi = COPIERS[copier](problem).Phi
    assert sparse.issparse(Phi)
    with pytest.raises(ValueError, match="read-only"):
        Phi *= 2
    for index in [(0, 0), (0, 1)]:
        with pytest.raises(ValueError, match="read-only"):
            Phi[index] = 7
    assert Phi.nnz == state_count


def test_caller_arrays_are_neither_frozen_nor_shared():
    columns = [np.array([0, 1]), np.array([1, 0]), np.array([1.0, 0]), np.ones(2)]
    options = {"start": np.array([1.0, 0]), "weights": np.full(2, 0.5), "theta0": np.zeros(2)}
    Phi = np.eye(2)
    problem = Problem.from_table(TransitionTable(2, *columns), Phi, 0.5, **options)
    for array in [*columns, *options.values(), Phi]:
        array[:] = 9
    assert_allclose(problem.values, [4 / 3, 2 / 3])
    assert_allclose([problem.start, problem.theta0], [[1, 0], [0, 0]])
