"""`find_counterexample` with its defaults and 2,000 evaluations, and `evaluate_paper_bound`.

Times are CPU seconds in one process, after a first call that compiles and imports. Each bound of
the paper is evaluated at 50 counts up to 1e12, on a problem that is loaded and rescaled beforehand.
"""

from functools import partial

import numpy as np

import td0lib as td
from benchmarks.measurement import Row, round_significant, time_call
from td0lib.counterexamples.search import POPULATION_SIZE, BoundFunction
from td0lib.theory.bounds.mse_bound import compute_band_bound

PROBLEM_NAMES = ("boyan", "taxi")
RESULTS = ("theorem-3.1", "theorem-4.2", "theorem-3.5")
COUNTS = np.geomspace(1, 1e12, 50).round()


def evaluate_theorem_4_2(problem: td.Problem, n: int, sigma: float, repaired: bool) -> np.ndarray:
    """Return the bound of Theorem 4.2."""
    return td.evaluate_paper_bound(problem, n, "theorem-4.2", sigma=sigma, repaired=repaired).value


def measure_search(label: str, bound: BoundFunction) -> Row:
    """Return the table row of the search against `bound`."""
    td.find_counterexample(bound, evaluations=POPULATION_SIZE)
    search, seconds = time_call(partial(td.find_counterexample, bound))
    return {
        "searched bound": label,
        "worst ratio": f"{search.ratio:.4f}",
        "refuted": "yes" if search.found else "no",
        "seconds": round_significant(seconds, 2),
    }


def measure_evaluation(name: str) -> Row:
    """Return the table row of the paper's bounds on a problem of the catalog."""
    problem = td.load(name).rescaled()
    row: Row = {"`evaluate_paper_bound` on": f"{name}, d = {problem.d}"}
    for result in RESULTS:
        td.evaluate_paper_bound("coin", 1, result)
        _, seconds = time_call(partial(td.evaluate_paper_bound, problem, COUNTS, result))
        row[result] = round_significant(seconds, 2)
    return row


def measure_rows() -> list[Row]:
    """Return one row for each search, then one for each problem."""
    bounds: dict[str, BoundFunction] = {
        "Theorem 4.2, as printed": partial(evaluate_theorem_4_2, repaired=False),
        "Theorem 4.2, repaired": partial(evaluate_theorem_4_2, repaired=True),
        "`mse_bound`": td.mse_bound,
        "`compute_band_bound`": compute_band_bound,
    }
    search_rows = [measure_search(label, bound) for label, bound in bounds.items()]
    return [*search_rows, *map(measure_evaluation, PROBLEM_NAMES)]
