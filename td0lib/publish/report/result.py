"""The contents of a report."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum

from td0lib.array_types import FloatArray
from td0lib.guarantees.sample_size import SampleSize
from td0lib.model.metric import Metric
from td0lib.model.problem import Problem
from td0lib.model.step_schedule import StepSchedule
from td0lib.publish.report.goal import Goal
from td0lib.publish.report.step_tuning import Tuning
from td0lib.sample_size_estimate.confidence_limits import SampleSizeEstimate
from td0lib.truth.sampling import Sampling
lazy from td0lib.publish.report import html, summary


class Section(StrEnum):
    """A part of a report that can be left out. The values are the keys of `Report.left_out`."""

    TRUE_VALUES = "True values"
    FIXED_POINT = "Fixed point"
    STEP_SIZE = "Step size"
    EXACT_ERROR = "Exact error"
    SIMULATION = "Simulation"
    MSE_BOUND = "Our bound"
    THEOREM_3_1 = "Theorem 3.1"
    CERTIFIED_SAMPLES = "Certified samples"
    SIMULATED_SAMPLES = "Simulated samples"
    GUARANTEED_SAMPLES = "Guaranteed samples"
    THEOREM_3_5 = "Theorem 3.5"


class Curve(StrEnum):
    """A curve of the error. The values are the keys of `Report.log10_rms`."""

    EXACT = "exact"
    SIMULATED = "simulated"
    MSE_BOUND = "our bound"
    THEOREM_3_1 = "Theorem 3.1"


class Assumption(StrEnum):
    """An assumption of the bounds. The values are the keys of `Report.assumptions`."""

    POSITIVE_DEFINITE = "A is positive definite"
    A2 = "A2"


@dataclass(frozen=True)
class Observation:
    """What runs of a limited length show about the sample size.

    Attributes
    ----------
    runs, horizon : int
        The number and the length of the runs.
    lower : int
        A lower confidence limit for the true sample size.
    quantile : int or None
        The count from which a fraction 1 - delta of the runs stayed within epsilon up to `horizon`.
        It is None if that count is past two thirds of `horizon`.
    """

    runs: int
    horizon: int
    lower: int
    quantile: int | None


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Report:
    """The analysis of one problem. It prints as a summary, and displays as a page in Jupyter.

    An attribute is None, or a key is absent, if its section is in `left_out`.

    Attributes
    ----------
    problem : Problem
        The problem.
    epsilon, delta : float
        The goal: every later iterate within `epsilon` of theta*, with probability 1 - `delta`.
    metric : {"parameter", "value"}
        The norm of `epsilon`, `log10_rms` and `band`.
    sampling : {"iid", "markov"}
        The sampling model.
    steps : StepSchedule
        The schedule of the curves and counts, with `sigma`, `scale` and `offset`. It is a
        recommendation only if `tuning` is not None.
    tuning : Tuning or None
        The search that chose `steps`.
    estimate : SampleSizeEstimate or None
        Confidence limits for the sample size, as from `estimate_sample_size`.
    observation : Observation or None
        The simulated sample size with its horizon. It says nothing about later exits.
    guaranteed, best_guaranteed : SampleSize or None
        The results of `samples_needed` for `steps`, and for the best exponent at the same scale
        and offset.
    log10_paper : float or None
        The logarithm of the sample size of Theorem 3.5.
    n : ndarray
        The iteration counts of the curves. The simulated curves may end early.
    log10_rms : mapping of str to ndarray
        The logarithm of the root-mean-square error: "exact", "simulated", "our bound" and
        "Theorem 3.1".
    band : ndarray or None, shape (2, len(n))
        The 5% and 95% quantiles of the simulated error.
    value_rms, parameter_rms : ndarray or None
        The simulated root-mean-square error in each metric.
    runs : int
        The number of runs behind the simulated curves.
    assumptions : mapping of str to str or None
        For each assumption, None if it holds, and otherwise why it fails.
    conditioning : mapping of str to float
        The spectrum of A on the span of the features.
    true_values : ndarray or None, shape (S,)
        The true value of each state.
    left_out : mapping of str to str
        The reason for each missing section.

    Examples
    --------
    >>> import td0lib as td
    >>> result = td.report("coin")
    >>> result.estimate.lower <= result.sample_count <= result.guaranteed.n
    True
    """

    problem: Problem
    epsilon: float
    delta: float
    metric: Metric
    sampling: Sampling
    steps: StepSchedule
    n: FloatArray
    assumptions: Mapping[Assumption, str | None]
    left_out: Mapping[Section, str]
    true_values: FloatArray | None = None
    conditioning: Mapping[str, float] = frozendict()
    tuning: Tuning | None = None
    estimate: SampleSizeEstimate | None = None
    observation: Observation | None = None
    guaranteed: SampleSize | None = None
    best_guaranteed: SampleSize | None = None
    log10_paper: float | None = None
    log10_rms: Mapping[Curve, FloatArray] = frozendict()
    band: FloatArray | None = None
    value_rms: FloatArray | None = None
    parameter_rms: FloatArray | None = None
    runs: int = 0

    @property
    def goal(self) -> Goal:
        """The radius, the probability, the metric and the sampling model together."""
        return Goal(self.epsilon, self.delta, self.metric, self.sampling)

    @property
    def sample_count(self) -> int | None:
        """The headline's count: the smaller of the certified and the proved one, or None."""
        counts = []
        if self.estimate is not None:
            counts.append(self.estimate.upper)
        if self.guaranteed is not None and self.guaranteed.n is not None:
            counts.append(self.guaranteed.n)
        return min(counts, default=None)

    @property
    def simulated(self) -> int | None:
        """The `quantile` of `observation`: an estimate that ignores exits after its horizon."""
        return None if self.observation is None else self.observation.quantile

    def __repr__(self) -> str:
        return summary.format_summary(self)

    def _repr_html_(self) -> str:
        return html.render_body(self)
