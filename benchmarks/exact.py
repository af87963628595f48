"""`exact_mse` at 61 counts up to n = 10^12, with sigma = 1/2 unless stated.

Time is CPU time, beside the estimate of `exact_cost`. Memory is the peak traced by tracemalloc in a
second call. The last column is the largest relative difference from taking every step singly, over
the counts that this reaches in about a second.
"""

from functools import partial

import gymnasium
import numpy as np

import td0lib as td
from benchmarks.measurement import Row, round_significant, time_call, trace_peak_megabytes
from td0lib.model.catalog import garnet
from td0lib.model.metric import Metric
from td0lib.truth.moments import exact_cost
from td0lib.truth.sampling import Sampling

COUNTS = np.geomspace(1, 1e12, 61).round()
REFERENCE_BUDGET_SECONDS = 1
MIN_REFERENCE_COUNT = 1000  # compared with single steps whatever the cost


def measure_case(
    label: str,
    problem: td.Problem,
    *,
    sigma: float = 0.5,
    average_from: int | None = None,
    sampling: Sampling = "iid",
    metric: Metric = "parameter",
) -> Row:
    """Return the table row of one problem. The keywords are those of `exact_mse`."""
    compute_mse = partial(
        td.exact_mse,
        problem,
        sigma=sigma,
        average_from=average_from,
        sampling=sampling,
        metric=metric,
    )
    estimate_cost = partial(
        exact_cost, problem, average_from=average_from, sampling=sampling, metric=metric
    )
    compute_mse(1)  # compiles the Markov step
    mse, seconds = time_call(partial(compute_mse, COUNTS))
    peak_megabytes = trace_peak_megabytes(partial(compute_mse, COUNTS))

    reference_costs = np.array([estimate_cost(n, single_steps=True) for n in COUNTS])
    is_compared = (reference_costs < REFERENCE_BUDGET_SECONDS) | (COUNTS <= MIN_REFERENCE_COUNT)
    compared_counts = COUNTS[is_compared]
    reference_mse = compute_mse(compared_counts, single_steps=True)
    difference = np.abs(mse[is_compared] / reference_mse - 1).max()
    return {
        "problem": f"{label}, d = {problem.d}",
        "CPU s": round_significant(seconds, 2),
        "estimate s": round_significant(estimate_cost(COUNTS), 2),
        "peak MB": round(peak_megabytes, 1),
        "against single steps": f"{difference:.0e} to n = {compared_counts[-1]:,.0f}",
    }


def measure_rows() -> list[Row]:
    """Return one row for each problem and option."""
    walk = td.load("random-walk-5")
    noiseless = td.Problem.from_chain(
        P=np.full((5, 5), 0.2), R=np.zeros(5), gamma=0.9, theta0=np.arange(5)
    )
    long_walk = td.load("random-walk-19")
    lake = td.Problem.from_gymnasium(gymnasium.make("FrozenLake-v1"), gamma=0.95)
    taxi = td.Problem.from_gymnasium(gymnasium.make("Taxi-v4"), gamma=0.99)
    return [
        measure_case("5-state walk", walk),
        measure_case("5-state walk, sigma = 1", walk, sigma=1),
        measure_case("5-state walk, averaged", walk, average_from=100),
        measure_case("no noise", noiseless),
        measure_case("Garnet, value error", garnet(seed=1, states=50, features=20), metric="value"),
        measure_case("Garnet", garnet(seed=1, states=400, features=100)),
        measure_case("1000-state walk", td.load("random-walk-1000")),
        measure_case("Taxi", taxi),
        measure_case("19-state walk, Markov", long_walk, sampling="markov"),
        measure_case("19-state walk, Markov, sigma = 0", long_walk, sigma=0, sampling="markov"),
        measure_case("FrozenLake, Markov", lake, sampling="markov"),
        measure_case("200-state Garnet, Markov", garnet(seed=1, states=200), sampling="markov"),
    ]
