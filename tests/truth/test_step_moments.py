import decimal

import numpy as np
import pytest

import td0lib as td
from td0lib.model.catalog import garnet
from td0lib.model.step_schedule import StepSchedule
from td0lib.truth import step_moments
from td0lib.truth.step_moments import compute_step_moments, estimate_step_seconds

convert_to_decimal = np.vectorize(decimal.Decimal, otypes=[object])
ROTATION = np.array([[0.96, 0.28], [-0.28, 0.96]])
# A transient in the large feature leaves its rounding errors in the small one.
TWO_SCALES = td.Problem.from_chain(
    [[0.5, 0.5]] * 2, [[1, 2], [-1, 3]], np.diag([3, 0.04]) @ ROTATION, 0
)


def compute_decimal_moments(problem, schedule, count, has_additive_noise):
    """Sum G Z G' over the outcomes in 50 digits, with the noise centered exactly."""
    with decimal.localcontext(prec=50):
        probabilities = convert_to_decimal(problem.prob)
        probabilities /= probabilities.sum()
        xi = convert_to_decimal(problem.xi * has_additive_noise)
        xi -= probabilities @ xi
        updates = np.zeros((len(xi), problem.d + 1, problem.d + 1), object)
        phi = convert_to_decimal(problem.phi)
        updates[:, :-1, :-1] = -phi[:, :, None] * convert_to_decimal(problem.psi)[:, None]
        updates[:, :-1, -1] = xi
        z = np.append(
            convert_to_decimal(problem.theta0) - convert_to_decimal(problem.theta_star), 1
        )
        Z = np.outer(z, z)
        for alpha in convert_to_decimal(schedule(np.arange(count))):
            G = np.eye(len(z), dtype=int) + alpha * updates
            Z = (probabilities[:, None, None] * (G @ Z @ G.mT)).sum(axis=0)
    return Z


@pytest.mark.parametrize("is_stored", [True, False])
@pytest.mark.parametrize("has_additive_noise", [True, False])
@pytest.mark.parametrize(
    "problem, count, max_relative_bound",
    [
        (td.load("boyan"), 100, 1e-9),
        (garnet(1, states=4, features=6), 60, 1e-9),
        (TWO_SCALES, 300, np.inf),  # No digit survives, which the bound must admit.
    ],
)
def test_step_moments_enclose_the_decimal_moments(
    problem, count, max_relative_bound, has_additive_noise, is_stored, monkeypatch
):
    if not is_stored:
        monkeypatch.setattr(step_moments, "MAX_STORED_UNKNOWNS", 0)
    schedule = StepSchedule(0.5, 1.5, 2.5)
    moments = compute_step_moments(
        problem, schedule, [count, 0], has_additive_noise=has_additive_noise
    )
    expected = compute_decimal_moments(problem.reduced(), schedule, count, has_additive_noise)
    difference = (convert_to_decimal(moments.second_moment[0]) - expected[:-1, :-1]).astype(float)
    bound = moments.second_moment_error[0]
    assert np.linalg.eigvalsh([bound - difference, bound + difference]).min() > 0
    assert bound.trace() < max_relative_bound * moments.second_moment[0].trace()
    mean_difference = (convert_to_decimal(moments.mean[0]) - expected[:-1, -1]).astype(float)
    assert np.linalg.norm(mean_difference) < moments.mean_error[0]
    assert np.linalg.norm(moments.mean[1]) == pytest.approx(problem.error(problem.theta0))


def test_step_moments_bound_an_underflow_that_the_step_size_amplifies():
    # State 0 cancels the error and state 1 keeps it, but phi^4 e^2 underflows.
    problem = td.Problem.from_chain([[0.5, 0.5]] * 2, [0, 0], [1e-45, 0], 0, theta0=[1e-90])
    moments = compute_step_moments(problem, StepSchedule(0, 1e90), [1])
    assert abs(moments.second_moment.item() - 5e-181) <= moments.second_moment_error.item()


def test_step_moments_flag_an_overflow():
    problem = td.load("boyan").scaled(features=100)
    moments = compute_step_moments(problem, StepSchedule(0.5), [1, 10**12])
    assert moments.is_finite.tolist() == [True, False]


def test_step_seconds_grow_with_the_count():
    problem = td.load("boyan")
    assert estimate_step_seconds(problem, 10**4) < 0.1 < estimate_step_seconds(problem, 10**8)
