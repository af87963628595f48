"""Models whose rounding errors are zero or large enough to see, and moments by single steps."""

import numpy as np
import pytest

import td0lib as td
from td0lib.model.step_schedule import StepSchedule
from td0lib.theory.bounds import update_model
from td0lib.theory.bounds.mean_path import MeanPath, build_blocks
from td0lib.theory.bounds.rounding import RoundingErrors


@pytest.fixture
def build_model(monkeypatch):
    """A function that returns an `UpdateModel` with the given rounding errors, by default none.

    Real allowances are near 1e-15, where no test can tell an added one from a subtracted one.
    """

    def build_model(problem, *, sum_tolerance=0.0, A_error=0.0, td_error=0.0, theta_error=0.0):
        rounding = RoundingErrors(
            td_error=np.full(len(problem.prob), td_error),
            theta_star=np.full(problem.d, theta_error),
            A=A_error,
        )
        monkeypatch.setattr(update_model, "SUM_TOLERANCE", sum_tolerance)
        monkeypatch.setattr(update_model, "bound_rounding_errors", lambda sums: rounding)
        return update_model.UpdateModel(problem)

    return build_model


@pytest.fixture(scope="session")
def decay_problem():
    """One outcome with phi = 3, psi = 1/4 and no noise. A is 3/4, and the initial error is 2."""
    return td.Problem.from_chain([[1]], [0], [3], 11 / 12, theta0=[2])


@pytest.fixture(scope="session")
def build_path():
    """A function that returns a `MeanPath` with the given nodes and radii, ten steps apart."""

    def build_path(nodes, radii):
        blocks = build_blocks(StepSchedule(0.5), 10 * np.arange(len(nodes)))
        radii = np.array(radii, dtype=float)
        return MeanPath(
            blocks=blocks, nodes=np.array(nodes, dtype=float), errors=radii, radii=radii
        )

    return build_path


@pytest.fixture(scope="session")
def compute_exact_moments():
    """A function that returns the mean and the covariance at each step, by sums over outcomes."""

    def compute_exact_moments(problem, schedule, step_count):
        H = problem.phi[:, :, None] * problem.psi[:, None]
        means = [problem.theta0 - problem.theta_star]
        covariances = [np.zeros((problem.d, problem.d))]
        for alpha in schedule(np.arange(step_count)):
            updates = np.eye(problem.d) - alpha * H
            images = updates @ means[-1] + alpha * problem.xi
            means.append(problem.prob @ images)
            deviations = images - means[-1]
            terms = updates @ covariances[-1] @ updates.mT
            terms += deviations[:, :, None] * deviations[:, None]
            covariances.append(terms.transpose(1, 2, 0) @ problem.prob)
        return np.array(means), np.array(covariances)

    return compute_exact_moments
