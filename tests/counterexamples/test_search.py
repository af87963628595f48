import itertools
import math

import numpy as np
import pytest

import td0lib as td


def enumerate_mse(problem, n, sigma):
    """Return the mean-square error over every sequence of n outcomes."""
    total = 0
    for outcomes in itertools.product(range(len(problem.prob)), repeat=n):
        theta = problem.theta0
        for k, outcome in enumerate(outcomes):
            td_error = problem.reward[outcome] - problem.psi[outcome] @ theta
            theta = theta + (k + 1) ** -sigma * td_error * problem.phi[outcome]
        total += problem.prob[list(outcomes)].prod() * problem.error(theta) ** 2
    return total


def evaluate_theorem_4_2(problem, n, sigma):
    return td.evaluate_paper_bound(problem, n, "theorem-4.2", sigma=sigma).value


def test_search_refutes_theorem_4_2_as_printed():
    search = td.find_counterexample(evaluate_theorem_4_2, evaluations=320)
    assert search.found
    assert enumerate_mse(search.problem, search.n, search.sigma) == pytest.approx(search.exact_mse)
    assert evaluate_theorem_4_2(search.problem, search.n, search.sigma) == search.bound
    assert str(search).startswith("Counterexample found")


@pytest.mark.parametrize(("factor", "is_false"), [(1, False), (0.999, True)])
def test_search_separates_the_exact_error_from_a_smaller_bound(factor, is_false):
    options = {"scale": 2, "offset": 10, "metric": "value"}

    def bound(problem, n, sigma):
        return factor * td.exact_mse(problem, n, sigma, **options)

    search = td.find_counterexample(bound, evaluations=16, **options)
    assert search.ratio == pytest.approx(1 / factor)
    assert search.found == is_false
    assert ("proves nothing" in str(search)) != is_false


def test_search_repeats_for_a_seed_and_keeps_to_its_limits():
    cases = []

    def bound(problem, n, sigma):
        cases.append((problem, n, sigma))
        return 1

    limits = {"sigma": 1, "max_n": 5, "max_feature_norm": 0.5, "max_reward": 1, "evaluations": 40}
    ratios = [td.find_counterexample(bound, seed=seed, **limits).ratio for seed in (1, 1, 2)]
    assert ratios[0] == ratios[1] != ratios[2]
    assert len(cases) <= 3 * 40
    assert all(problem.satisfies_A2 and 1 <= n <= 5 and sigma == 1 for problem, n, sigma in cases)


def test_search_skips_cases_outside_the_hypotheses():
    search = td.find_counterexample(
        lambda problem, n, sigma: 0 if n > 10 else math.inf, evaluations=32
    )
    assert search.n > 10
    assert search.ratio == math.inf
    assert 0 < search.rejected_count < search.evaluation_count


@pytest.mark.parametrize(
    ("bound", "options", "message"),
    [
        (3, {}, "must be a function"),
        (lambda *case: np.nan, {}, "one number"),
        (lambda *case: [1, 2], {}, "one number"),
        (lambda *case: td.load("no-such-problem"), {}, "excluded.*no-such-problem"),
        (lambda *case: 1, {"sigma": (0.9, 0.1)}, "upper end of sigma"),
        (lambda *case: 1, {"max_states": 100}, "max_states"),
    ],
)
def test_search_rejects_invalid_input(bound, options, message):
    with pytest.raises(td.ProblemError, match=message):
        td.find_counterexample(bound, evaluations=16, **options)


def test_search_is_not_trapped_by_a_distant_start():
    """This bound is nearly attained from far away, and false only where noise accumulates."""

    def bound(problem, n, sigma):
        return problem.error(problem.theta0) ** 2 + n**-sigma

    assert td.find_counterexample(bound, max_feature_norm=0.5, evaluations=160).found
