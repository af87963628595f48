"""Search small problems for one on which a conjectured bound is below the exact error."""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import differential_evolution
from scipy.stats import qmc

from td0lib.array_types import FloatArray
from td0lib.counterexamples.space import Case, SearchSpace, parse_sigma_range
from td0lib.errors import ProblemError
from td0lib.model.limits import MAX_COUNT
from td0lib.model.metric import Metric, parse_metric
from td0lib.model.problem import Problem
from td0lib.model.step_schedule import StepSchedule
from td0lib.model.validation import convert_array, parse_float, parse_integer
from td0lib.truth.moments import exact_mse

type BoundFunction = Callable[[Problem, int, float], ArrayLike]

# Differential evolution needs a few members to mix; more would leave too few generations.
POPULATION_SIZE = 16
# Each population converges to one local maximum, so a larger budget goes to further populations.
EVALUATIONS_PER_POPULATION = 160
# A ratio closer to 1 may be rounding: the exact error is accurate to a relative 1e-8.
MIN_VIOLATING_RATIO = 1 + 1e-6
# An error below this fraction of the squared values of the problem may be rounding alone.
MIN_RELATIVE_ERROR = 1e-10
MAX_RATIO = 1e300  # in the loss, which must be finite
MAX_STATE_COUNT = 8
MAX_EVALUATION_COUNT = 10**7
MAX_SEED = 2**63 - 1


@dataclass(frozen=True, eq=False)
class CounterexampleSearch:
    """The worst case that `find_counterexample` found. Printing it states the conclusion.

    Attributes
    ----------
    problem : Problem
        The problem, with its `theta0`.
    n : int
        The number of updates.
    sigma : float
        The step exponent.
    exact_mse, bound : float
        The exact error and the bound there.
    evaluation_count, rejected_count : int
        The number of cases tried, and of those that were outside the hypotheses or degenerate.

    Examples
    --------
    >>> import td0lib as td
    >>> search = td.find_counterexample(lambda problem, n, sigma: 1 / n, evaluations=50)
    >>> search.ratio == search.exact_mse / search.bound
    True
    """

    problem: Problem
    n: int
    sigma: float
    exact_mse: float
    bound: float
    evaluation_count: int = 1
    rejected_count: int = 0

    @property
    def ratio(self) -> float:
        """The exact error over the bound. It is infinite if the bound is not positive."""
        return self.exact_mse / self.bound if self.bound > 0 else math.inf

    @property
    def found(self) -> bool:
        """Whether the exact error exceeds the bound by more than a relative 1e-6."""
        return self.ratio > MIN_VIOLATING_RATIO

    def __repr__(self) -> str:
        worst_case = (
            f"at n = {self.n} and sigma = {self.sigma:.4g}, the exact error {self.exact_mse:.6g} "
            f"is {self.ratio:.6g} times the bound {self.bound:.6g}"
        )
        if self.found:
            return f"Counterexample found: {worst_case}."
        case_count = self.evaluation_count - self.rejected_count
        return (
            f"No counterexample among {case_count} cases. That proves nothing: the search covers "
            f"only small problems, and can miss. In the worst case, {worst_case}."
        )


def find_counterexample(
    bound: BoundFunction,
    *,
    seed: int = 0,
    evaluations: int = 2000,
    sigma: float | tuple[float, float] = (0.1, 0.9),
    max_n: int = 1000,
    max_states: int = 3,
    max_feature_norm: float = 2.0,
    max_reward: float = 1.0,
    scale: float = 1.0,
    offset: float = 1.0,
    metric: Metric = "parameter",
) -> CounterexampleSearch:
    """Search for the greatest ratio of the exact mean-square error to a bound.

    The search is SciPy's differential evolution over ergodic chains with iid on-policy samples:
    their transitions, rewards, features and discount, with theta0, sigma and n. **Finding no
    counterexample proves nothing.** One that is found is checked in floating point.

    Parameters
    ----------
    bound : callable
        ``bound(problem, n, sigma)`` returns one number: the conjectured bound on
        ``exact_mse(problem, n, sigma)`` for the integer `n`. To exclude a case that is outside its
        hypotheses, it raises `ProblemError` or returns infinity.
    seed : int, default 0
        The same seed gives the same result.
    evaluations : int, default 2000
        The greatest number of calls of `bound`, at least 16.
    sigma : float or (float, float), default (0.1, 0.9)
        The step exponent, or its range.
    max_n : int, default 1000
        The greatest number of updates. The least is 1.
    max_states : int, default 3
        From 2 to 8. A problem has at most as many features as states.
    max_feature_norm, max_reward : float, default 2 and 1
        Limits on each feature vector and reward. A2 is 0.5 and 1.
    scale, offset, metric
        As in `exact_mse`. They are fixed, and are not passed to `bound`.

    Returns
    -------
    CounterexampleSearch
        The worst `problem`, `n` and `sigma`, their `ratio`, and whether a violation was `found`.

    Raises
    ------
    ProblemError
        If an argument is invalid, `bound` returns NaN or several numbers, or every case is
        excluded.

    Examples
    --------
    The error need not stay below the initial error plus 1:

    >>> import td0lib as td
    >>> def bound(problem, n, sigma):
    ...     return problem.error(problem.theta0) ** 2 + 1
    >>> td.find_counterexample(bound, evaluations=100).found
    True
    """
    if not callable(bound):
        raise ProblemError(f"bound must be a function of (problem, n, sigma), not {bound!r:.60}.")
    budget = parse_integer("evaluations", evaluations, POPULATION_SIZE, MAX_EVALUATION_COUNT)
    state_limit = parse_integer("max_states", max_states, 2, MAX_STATE_COUNT)
    sigma_range = parse_sigma_range(sigma)
    smallest_space = SearchSpace(
        state_count=2,
        feature_count=1,
        starts_at_fixed_point=True,
        sigma_range=sigma_range,
        max_n=parse_integer("max_n", max_n, 1, MAX_COUNT),
        max_feature_norm=parse_float("max_feature_norm", max_feature_norm, 0, closed=False),
        max_reward=parse_float("max_reward", max_reward, 0),
    )
    spaces = _list_spaces(smallest_space, state_limit)
    objective = _Objective(bound, StepSchedule(sigma_range[0], scale, offset), parse_metric(metric))
    generator = np.random.default_rng(parse_integer("seed", seed, 0, MAX_SEED))

    population_count = max(1, budget // EVALUATIONS_PER_POPULATION)
    generation_count = budget // population_count // POPULATION_SIZE
    for index in range(population_count):
        _evolve_population(objective, spaces[index % len(spaces)], generation_count, generator)
    return objective.build_result()


def _list_spaces(template: SearchSpace, max_states: int) -> list[SearchSpace]:
    """Return each shape with each kind of start, ordered so that a small budget varies both."""
    shapes = [
        copy.replace(template, state_count=state_count, feature_count=feature_count)
        for state_count in range(2, max_states + 1)
        for feature_count in range(1, state_count + 1)
    ]
    return [
        copy.replace(shape, starts_at_fixed_point=index % 2 == parity)
        for parity in (0, 1)
        for index, shape in enumerate(shapes)
    ]


def _evolve_population(
    objective: _Objective, space: SearchSpace, generation_count: int, generator: np.random.Generator
) -> None:
    """Run one differential evolution from a Latin hypercube."""
    try:
        differential_evolution(
            objective.compute_loss,
            [(0, 1)] * space.dimension,
            args=(space,),
            init=qmc.LatinHypercube(space.dimension, rng=generator).random(POPULATION_SIZE),
            maxiter=generation_count - 1,
            tol=0,
            polish=False,
            rng=generator,
        )
    except RuntimeError as error:
        # SciPy reports a ValueError or TypeError of the objective as a fault of its `workers`.
        raise error.__cause__ or error from None


class _Objective:
    """The loss that the optimiser minimises. It records the worst case that it has evaluated."""

    def __init__(self, bound: BoundFunction, schedule: StepSchedule, metric: Metric) -> None:
        self.bound = bound
        self.schedule = schedule
        self.metric = metric
        self.evaluation_count = 0
        self.rejected_count = 0
        self.last_rejection = ""
        self.worst: CounterexampleSearch | None = None

    def compute_loss(self, point: FloatArray, space: SearchSpace) -> float:
        """Return a decreasing function of the ratio at `point`, which is always finite."""
        self.evaluation_count += 1
        try:
            case = space.build_case(point)
            returned_value = self.bound(case.problem, case.n, case.sigma)
            error = self._compute_error(case)
        except ProblemError as rejection:
            return self._reject(str(rejection))
        except OverflowError:
            return self._reject("The bound overflows a float.")
        bound = _parse_bound(returned_value, case)
        if bound == math.inf:
            return self._reject("The bound is infinite.")

        result = CounterexampleSearch(case.problem, case.n, case.sigma, error, bound)
        if self.worst is None or result.ratio > self.worst.ratio:
            self.worst = result
        return -math.log(np.clip(result.ratio, 1 / MAX_RATIO, MAX_RATIO))

    def _compute_error(self, case: Case) -> float:
        """Return the exact error, or raise ProblemError if it may be rounding alone."""
        errors = exact_mse(
            case.problem,
            [0, case.n],
            case.sigma,
            scale=self.schedule.scale,
            offset=self.schedule.offset,
            metric=self.metric,
        )
        initial_error, error = errors.tolist()
        squared_size = initial_error + case.problem.theta_star @ case.problem.theta_star
        if error <= MIN_RELATIVE_ERROR * squared_size:
            raise ProblemError("The exact error is zero to working precision.")
        return float(error)

    def _reject(self, reason: str) -> float:
        """Count a case without a ratio, and return a loss above that of any other."""
        self.rejected_count += 1
        self.last_rejection = reason
        return math.log(MAX_RATIO) + 1

    def build_result(self) -> CounterexampleSearch:
        """Return the worst case, with the counts of the whole search."""
        if self.worst is None:
            raise ProblemError(
                f"All {self.evaluation_count} cases were excluded. Narrow sigma, max_feature_norm "
                f"or max_reward to the bound's hypotheses. The last reason: {self.last_rejection}"
            )
        return copy.replace(
            self.worst, evaluation_count=self.evaluation_count, rejected_count=self.rejected_count
        )


def _parse_bound(value: ArrayLike, case: Case) -> float:
    """Convert what the user's function returned."""
    numbers = convert_array("the value that bound returns", value).ravel()
    if numbers.size != 1 or np.isnan(numbers[0]):
        raise ProblemError(
            f"bound must return one number, but at n = {case.n} and sigma = {case.sigma:.4g} it "
            f"returned {value!r:.60}."
        )
    return float(numbers[0])
