"""The bounds of Section 5 and Theorem 3.5, for the steps 1/(n + 1).

A2 forces lambda < 1/2, so only that case of each lemma is evaluated.
"""

import sys
from collections.abc import Callable
from functools import cache
from types import SimpleNamespace

import mpmath as mp
import numpy as np
lazy from scipy.optimize import brentq

from td0lib.model.assumptions import check_A2
from td0lib.model.problem import Problem
from td0lib.model.validation import parse_float, parse_integer
from td0lib.theory.paper import concentration, section_5
from td0lib.theory.paper.evaluation.curve import (
    BoundCurve,
    BoundOptions,
    ConstantValues,
    check_count,
)
from td0lib.theory.paper.section_5 import NoiseConstants, compute_noise_constants

DEFAULT_EPSILON = 0.1
DEFAULT_DELTA = 0.05
# These bounds say nothing until long after the counts that can be simulated.
MAX_COUNT = int(sys.float_info.max)
# The error, in ln(epsilon), at which the search for the radius of Theorem 3.5 stops.
LOG_RADIUS_TOLERANCE = 2e-11
# Brent's method needs about 10 iterations, but falls back on bisection where the sample size jumps.
MAX_ROOT_ITERATIONS = 500


def prepare_lemma_5_1(problem: Problem, options: BoundOptions) -> BoundCurve:
    """Bound the noise relative to 1 + the error, at every n.

    Parameters
    ----------
    problem, options
        As in `PaperResult.build_curve`.
    """
    K_m = compute_noise_constants(problem).K_m
    return BoundCurve({"K_m": K_m}, lambda n: mp.mpf(K_m))


def prepare_remark_5_2(problem: Problem, options: BoundOptions) -> BoundCurve:
    """Bound the squared noise relative to 1 + the squared iterate, at every n.

    Parameters
    ----------
    problem, options
        As in `PaperResult.build_curve`.
    """
    bound = section_5.squared_noise.evaluate_mpmath(compute_noise_constants(problem))
    return BoundCurve({"K_5_2": float(bound)}, lambda n: bound)


def prepare_lemma_5_4(problem: Problem, options: BoundOptions) -> BoundCurve:
    """Bound the error of every path. A need not be positive definite.

    Parameters
    ----------
    problem, options
        As in `PaperResult.build_curve`.
    """
    check_A2(problem)
    problem = problem.reduced()
    norms = SimpleNamespace(
        norm_theta_star=float(np.linalg.norm(problem.theta_star)),
        norm_e_0=float(problem.error(problem.theta0)),
    )
    constants = SimpleNamespace(
        C_star=float(section_5.C_star.evaluate_mpmath(norms)),
        R_0=float(section_5.R_0.evaluate_mpmath(norms)),
    )
    return BoundCurve(vars(constants), lambda n: section_5.R_wc.evaluate_mpmath(constants, n=n))


def prepare_corollary_5_5(problem: Problem, options: BoundOptions) -> BoundCurve:
    """Bound the noise of every path.

    Parameters
    ----------
    problem, options
        As in `PaperResult.build_curve`.
    """
    constants = compute_noise_constants(problem)
    values = {"K_m": constants.K_m, "C_star": constants.C_star, "R_0": constants.R_0}
    return BoundCurve(values, lambda n: section_5.worst_noise.evaluate_mpmath(constants, n=n))


def prepare_lemma_5_7(problem: Problem, options: BoundOptions) -> BoundCurve:
    """Bound the discretization error from n_0 = n on, as in the lemma's first part.

    Parameters
    ----------
    problem, options
        As in `PaperResult.build_curve`.
    """
    constants = compute_noise_constants(problem, options.lam)
    min_n_0 = section_5.least_n_0.evaluate_mpmath(constants)

    def evaluate(n: int) -> mp.mpf:
        return section_5.R_wc.evaluate_mpmath(constants, n=n) / 3

    values = {**_list_noise_constants(constants), "min_n_0": min_n_0}
    return BoundCurve(values, evaluate, min_count=min_n_0)


def prepare_lemma_5_8(problem: Problem, options: BoundOptions) -> BoundCurve:
    """Bound the probability that the noise of updates `start` to n - 1 adds up to epsilon.

    Parameters
    ----------
    problem, options
        As in `PaperResult.build_curve`.
    """
    constants = compute_noise_constants(problem, options.lam)
    n_0 = _parse_count("n_0", options.n_0, minimum=1, title="Lemma 5.8")
    start = _parse_count("start", options.start, minimum=n_0, title="Lemma 5.8")
    epsilon = _parse_epsilon(options)
    R_wc = section_5.R_wc.evaluate_mpmath(constants, n=n_0)

    def evaluate(n: int) -> mp.mpf:
        return section_5.tail_slow.evaluate_mpmath(
            constants, R=epsilon, R_wc=R_wc, n_prime=start, n=n - 1
        )

    inputs = {"epsilon": epsilon, "n_0": n_0, "start": start}
    values = {**inputs, **_list_noise_constants(constants), "R_wc": R_wc}
    return BoundCurve(values, evaluate, min_count=start + 1)


def prepare_lemma_5_9(problem: Problem, options: BoundOptions) -> BoundCurve:
    """Bound the probability of leaving the large ball after n_0 = n.

    Parameters
    ----------
    problem, options
        As in `PaperResult.build_curve`.
    """
    constants = compute_noise_constants(problem, options.lam)
    formula = concentration.mid_slow if options.repaired else concentration.mid_slow_printed
    min_n_0 = _compute_min_n_0(constants)
    values = {**_list_noise_constants(constants), "min_n_0": min_n_0}
    return BoundCurve(values, lambda n: formula.evaluate_mpmath(constants, n_0=n), min_n_0)


def prepare_lemma_B_1(problem: Problem, options: BoundOptions) -> BoundCurve:
    """Bound the probability of missing the small ball, at n_c = n.

    Parameters
    ----------
    problem, options
        As in `PaperResult.build_curve`.
    """
    constants = compute_noise_constants(problem, options.lam)
    n_0 = _parse_count("n_0", options.n_0, minimum=_compute_min_n_0(constants), title="Lemma B.1")
    phase = SimpleNamespace(
        epsilon=_parse_epsilon(options),
        least_n_0=section_5.least_n_0.evaluate_mpmath(constants),
        R_wc=section_5.R_wc.evaluate_mpmath(constants, n=n_0),
    )
    if options.repaired:
        max_epsilon = float(concentration.ball_radius.evaluate_mpmath(phase))
        parse_float("epsilon in the repaired Lemma B.1", phase.epsilon, 0, max_epsilon)
    min_n_c = concentration.drift_n_c.evaluate_mpmath(phase)

    def evaluate(n: int) -> mp.mpf:
        return concentration.after_slow.evaluate_mpmath(constants, phase, n_c=n)

    values = {"epsilon": phase.epsilon, **_list_noise_constants(constants)}
    values |= {"n_0": mp.mpf(n_0), "R_wc": phase.R_wc, "min_n_c": min_n_c}
    return BoundCurve(values, evaluate, min_count=min_n_c)


def prepare_theorem_3_5(problem: Problem, options: BoundOptions) -> BoundCurve:
    """Bound the error from n on: the least epsilon whose sample size is at most n.

    Parameters
    ----------
    problem, options
        As in `PaperResult.build_curve`.
    """
    delta = DEFAULT_DELTA if options.delta is None else options.delta
    delta = parse_float("delta", delta, 0, 1, closed=False)
    epsilon = _parse_epsilon(options)
    constants = compute_noise_constants(problem, options.lam)
    if options.repaired:
        counts = concentration.compute_integer_sample_counts(
            constants, epsilon=epsilon, delta=delta
        )
    else:
        counts = concentration.compute_concentration_constants(problem, options.lam, epsilon, delta)

    ball_radius = concentration.ball_radius.evaluate_mpmath(counts)

    @cache  # the searches for all counts start from the same points
    def compute_sample_size(log_ratio: float) -> mp.mpf:
        radius = ball_radius * mp.exp(log_ratio)
        if options.repaired:
            return concentration.complete_integer_sample_counts(counts, radius).N
        return concentration.compute_printed_sample_size(counts, radius)

    def compute_excess(log_ratio: float, n: int) -> float:
        """Return a number with the sign of N - n, which is nearly linear where it is large."""
        excess = compute_sample_size(log_ratio) - n
        if options.repaired:
            excess -= 0.5  # N is an integer, so N = n would hold on a whole interval of radii
        return float(mp.asinh(excess / (n + counts.n_0)))

    def evaluate(n: int) -> mp.mpf:
        if options.repaired and compute_excess(0, n) > 0:
            return mp.inf
        return ball_radius * mp.exp(_bound_root(lambda log_ratio: compute_excess(log_ratio, n)))

    values = {"epsilon": epsilon, "delta": delta, **_list_noise_constants(constants)}
    values |= {"N_0": counts.N_0, "R_wc": counts.R_wc, "N_c": counts.N_c, "N_1": counts.N_1}
    if options.repaired:
        values["N"] = counts.N
    return BoundCurve(values, evaluate)


def _bound_root(function: Callable[[float], float]) -> float:
    """Return a point just above the root of a decreasing function, where that is negative."""
    low = -1.0
    high = 0.0
    while function(high) > 0:
        low = high
        high = 2 * high + 1
    while function(low) < 0:
        high = low
        low *= 2
    root = brentq(function, low, high, xtol=LOG_RADIUS_TOLERANCE, maxiter=MAX_ROOT_ITERATIONS)
    return root + 2 * LOG_RADIUS_TOLERANCE


def _compute_min_n_0(constants: NoiseConstants) -> mp.mpf:
    """Return the least n_0 that Lemmas 5.9 and B.1 allow."""
    drift_n_0 = section_5.least_n_0.evaluate_mpmath(constants)
    return max(drift_n_0, concentration.power_n_0.evaluate_mpmath(constants))


def _parse_count(name: str, value: float | None, minimum: float | mp.mpf, title: str) -> int:
    """Return `value` as an integer of at least `minimum`, by default the least one."""
    if value is None:
        return int(mp.ceil(minimum))
    count = parse_integer(name, value, 0, MAX_COUNT)
    check_count(name, count, minimum, title)
    return count


def _parse_epsilon(options: BoundOptions) -> float:
    """Return the positive radius."""
    epsilon = DEFAULT_EPSILON if options.epsilon is None else options.epsilon
    return parse_float("epsilon", epsilon, 0, closed=False)


def _list_noise_constants(constants: NoiseConstants) -> ConstantValues:
    """Return the constants of Lemmas 5.1 to 5.8 by name."""
    return {
        "lambda": constants.lam,
        "K_m": constants.K_m,
        "K_lambda": constants.K_lambda,
        "C_star": constants.C_star,
        "R_0": constants.R_0,
        "C_m2": constants.C_m2,
    }
