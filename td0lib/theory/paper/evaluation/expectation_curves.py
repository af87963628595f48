"""Lemma 4.1 and Theorems 4.2, 4.3 and 3.1, for the steps (n + 1)^-sigma.

The paper states Lemma 4.1 and Theorems 4.2 and 4.3 for n + 1 updates, so their formulas are
evaluated at n - 1.
"""

import copy

import mpmath as mp

from td0lib.model.limits import MAX_COUNT
from td0lib.model.problem import Problem
from td0lib.model.validation import parse_integer
from td0lib.theory.paper import expectation
from td0lib.theory.paper.evaluation.curve import BoundCurve, BoundOptions, ConstantValues
from td0lib.theory.paper.evaluation.noise_sum import compute_noise_sum
from td0lib.theory.paper.expectation import ExpectationConstants, ProductConstants

DEFAULT_SIGMA = 0.5


def prepare_lemma_4_1(problem: Problem, options: BoundOptions) -> BoundCurve:
    """Bound the product of the factors of updates `start` to n - 1.

    Parameters
    ----------
    problem, options
        As in `PaperResult.build_curve`.
    """
    constants = _compute_product_constants(problem, options)
    start = parse_integer("start", options.start or 0, 0, MAX_COUNT)

    def evaluate(n: int) -> mp.mpf:
        return expectation.lemma_4_1.evaluate_mpmath(constants, k=start, n=n - 1)

    return BoundCurve(_list_product_constants(constants), evaluate, min_count=start + 1)


def prepare_theorem_4_2(problem: Problem, options: BoundOptions) -> BoundCurve:
    """Bound the mean-square error through the sum (8).

    Parameters
    ----------
    problem, options
        As in `PaperResult.build_curve`.
    """
    constants = _compute_product_constants(problem, options)

    def evaluate(n: int) -> mp.mpf:
        noise_sum = compute_noise_sum(n, constants.sigma, constants.lam)
        return expectation.theorem_4_2.evaluate_mpmath(constants, n=n - 1, S_n=noise_sum)

    return BoundCurve(_list_product_constants(constants), evaluate, min_count=1)


def prepare_theorem_4_3(problem: Problem, options: BoundOptions) -> BoundCurve:
    """Bound the mean-square error in closed form.

    Parameters
    ----------
    problem, options
        As in `PaperResult.build_curve`.
    """
    constants = expectation.compute_expectation_constants(problem, _get_sigma(options), options.lam)

    def evaluate(n: int) -> mp.mpf:
        return expectation.theorem_4_3.evaluate_mpmath(constants, n=n - 1)

    return BoundCurve(_list_split_constants(constants), evaluate, min_count=1)


def prepare_theorem_3_1(problem: Problem, options: BoundOptions) -> BoundCurve:
    """Bound the mean-square error by a transient term and a noise term.

    Parameters
    ----------
    problem, options
        As in `PaperResult.build_curve`.
    """
    constants = expectation.compute_expectation_constants(problem, _get_sigma(options), options.lam)

    def evaluate(n: int) -> mp.mpf:
        return expectation.theorem_3_1.evaluate_mpmath(constants, n=n)

    values = {**_list_split_constants(constants), "K_1": constants.K_1, "K_2": constants.K_2}
    return BoundCurve(values, evaluate, min_count=1)


def _get_sigma(options: BoundOptions) -> float:
    """Return the step exponent."""
    return DEFAULT_SIGMA if options.sigma is None else options.sigma


def _compute_product_constants(problem: Problem, options: BoundOptions) -> ProductConstants:
    """Return the constants of Lemma 4.1, with max(1, K_p) if it is repaired."""
    constants = expectation.compute_product_constants(problem, _get_sigma(options), options.lam)
    if options.repaired:
        return copy.replace(constants, K_p=expectation.K_p_repaired.evaluate_mpmath(constants))
    return constants


def _list_product_constants(constants: ProductConstants) -> ConstantValues:
    """Return the constants of Lemma 4.1 by name."""
    return {
        "sigma": constants.sigma,
        "lambda": constants.lam,
        "K_s": constants.K_s,
        "mu": float(constants.mu),
        "m": constants.m,
        "K_p": constants.K_p,
    }


def _list_split_constants(constants: ExpectationConstants) -> ConstantValues:
    """Return the constants of Theorem 4.3 by name."""
    return {**_list_product_constants(constants), "i0": constants.i0, "K_b": constants.K_b}
