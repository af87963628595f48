"""The CPU time of a simulation, estimated before it starts."""

from td0lib.model.problem import Problem

# The cost of one update with its exit test, measured on the catalog on one x86-64 core.
UPDATE_SECONDS = 3e-9
DENSE_FEATURE_SECONDS = 0.5e-9
SPARSE_FEATURE_SECONDS = 8e-9
CACHE_MISS_SECONDS = 30e-9
MAX_CACHED_OUTCOME_COUNT = 30_000
VALUE_METRIC_SLOWDOWN = 2  # its exit test updates two bounds


def estimate_update_seconds(problem: Problem) -> float:
    """Return the approximate CPU time of one simulated update, from the problem's sizes alone.

    Parameters
    ----------
    problem : Problem
        Nothing is timed, so budgets that use the result are reproducible.
    """
    nonzero_count = int((problem.Phi != 0).sum(axis=1).max())
    feature_seconds = min(DENSE_FEATURE_SECONDS * problem.d, SPARSE_FEATURE_SECONDS * nonzero_count)
    if len(problem.prob) > MAX_CACHED_OUTCOME_COUNT:
        return UPDATE_SECONDS + feature_seconds + CACHE_MISS_SECONDS
    return UPDATE_SECONDS + feature_seconds
