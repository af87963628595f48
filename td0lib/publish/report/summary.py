"""A report's headline, its table of sample sizes, and its summary as plain text."""

import copy
import math
from dataclasses import dataclass

from td0lib.model.step_schedule import StepSchedule
from td0lib.publish.report.result import Report, Section
from td0lib.publish.report.sample_counts import CONFIDENCE

SAMPLING_MODELS = frozendict(
    iid=(
        "Samples are assumed independent (iid), as from a replay buffer. "
        "Along one trajectory the counts can be much larger."
    ),
    markov="Samples follow one trajectory from a stationary start, on which episodes restart.",
)
METRIC_DESCRIPTIONS = frozendict(
    parameter="The error is the Euclidean distance of the weights from the fixed point.",
    value=(
        "The error is that of the values against those of the fixed point: "
        "their root mean square, with states weighted as they are drawn."
    ),
)
SIGNIFICANT_DIGIT_COUNT = 3
MAX_DECIMAL_LOG10 = 12  # a larger count is written as a power of ten
MAX_FIXED_EXPONENT = 1e9  # a larger exponent is written in scientific notation
MIN_LOG10_GAIN = 0.1  # a better guarantee is shown if it saves this many orders of magnitude
MAX_LEADING_RATIO = 100  # a proved count beyond this multiple of the observed one comes second
MAX_NAME_LENGTH = 200


@dataclass(frozen=True)
class CountText:
    """A count for display: `base` alone, or `base` to the power `exponent`."""

    base: str
    exponent: str | None = None

    def __str__(self) -> str:
        return self.base if self.exponent is None else f"{self.base}^{self.exponent}"


@dataclass(frozen=True)
class SampleSizeRow:
    """One kind of sample size, with what it rests on."""

    kind: str
    count: CountText
    basis: str


def format_count(count: float) -> CountText:
    """Return `count` with three digits, rounded up, so that a sufficient count stays sufficient.

    Parameters
    ----------
    count : float
        From ``10**MAX_DECIMAL_LOG10`` on, it is shown as a power of ten.

    Examples
    --------
    >>> print(format_count(12_301))
    12,400
    """
    if count >= 10**MAX_DECIMAL_LOG10:
        return format_log10_count(math.log10(count))
    integer = math.ceil(count)
    unit = _get_rounding_unit(integer)
    return CountText(f"{math.ceil(integer / unit) * unit:,}")


def format_lower_limit(count: int) -> str:
    """Return `count` with three digits, rounded down.

    Parameters
    ----------
    count : int
        A lower confidence limit, which stays valid when it decreases.

    Examples
    --------
    >>> format_lower_limit(12_399)
    '12,300'
    """
    return f"{count - count % _get_rounding_unit(count):,}"


def _get_rounding_unit(count: int) -> int:
    """Return the place value of the last significant digit of `count`."""
    return 10 ** max(0, len(str(count)) - SIGNIFICANT_DIGIT_COUNT)


def format_log10_count(log10_count: float) -> CountText:
    """Return the count `10**log10_count`, rounded up.

    Parameters
    ----------
    log10_count : float
        Below `MAX_DECIMAL_LOG10` the count is shown in full, and otherwise as a power of ten.
    """
    if log10_count < MAX_DECIMAL_LOG10:
        return format_count(round(10**log10_count, 6))
    if log10_count < MAX_FIXED_EXPONENT:
        return CountText("10", f"{math.ceil(log10_count * 10) / 10:,.1f}")
    half_unit = 0.5 * 10 ** (1 - SIGNIFICANT_DIGIT_COUNT)
    return CountText("10", f"({log10_count * (1 + half_unit):.{SIGNIFICANT_DIGIT_COUNT}g})")


def _format_schedule(schedule: StepSchedule) -> str:
    """Return the step as a formula in n."""
    return f"{schedule.scale:.12g} / (n + {schedule.offset:.12g})^{schedule.sigma:g}"


def format_headline(report: Report) -> str:
    """Return the recommendation with its count and what that rests on, or why there is none.

    Parameters
    ----------
    report : Report
        Any report, even one without a fixed point.

    Returns
    -------
    str
        Plain text, not escaped.
    """
    if report.tuning is None:
        return report.left_out.get(Section.FIXED_POINT) or report.left_out[Section.STEP_SIZE]
    if report.sample_count is None and math.isinf(report.tuning.trials[0].needs):
        return (
            f"None of the step sizes tried is predicted to keep the {report.metric} error within "
            f"{report.epsilon:g} by n = {report.tuning.n[-1]:.3g}."
        )
    recommendation = f"Use the step size {_format_schedule(report.steps)}."
    if report.sampling == "markov":
        warning = "Along one trajectory no count is certified or proved."
        return " ".join(filter(None, [recommendation, _describe_observation(report), warning]))
    if report.sample_count is None:
        sentences = [
            recommendation,
            "No count is certified or proved for it.",
            _describe_observation(report),
            _describe_provable_alternative(report),
        ]
        return " ".join(filter(None, sentences))
    claim = (
        f"After {format_count(report.sample_count)} independent samples, the "
        f"{report.metric} error of every later iterate is within {report.epsilon:g} with "
        f"probability {1 - report.delta:.12g}."
    )
    if report.estimate is None or report.estimate.upper != report.sample_count:
        sentences = [f"{claim} That count is proved.", _describe_observation(report)]
        if report.sample_count > MAX_LEADING_RATIO * (report.simulated or math.inf):
            sentences.insert(1, "A proof needs far more.")
            sentences.reverse()
        return " ".join(filter(None, [recommendation, *sentences]))
    return (
        f"{recommendation} {claim} That count is certified by simulation at {CONFIDENCE:.1%} "
        f"confidence; the true one is at least {format_lower_limit(report.estimate.lower)}."
    )


def _describe_observation(report: Report) -> str:
    """Return what the simulation showed and up to which horizon, or nothing without one."""
    observation = report.observation
    if observation is None:
        return ""
    runs = f"{observation.runs:,} runs observed up to n = {observation.horizon:,}"
    error = f"the {report.metric} error"
    lower_limit = (
        f"The true count is at least {format_lower_limit(observation.lower)}, at "
        f"{CONFIDENCE:.1%} confidence."
    )
    if observation.quantile is None:
        return f"In {runs}, {error} had not settled within {report.epsilon:g}. {lower_limit}"
    return (
        f"Of {runs}, {100 * (1 - report.delta):.12g}% kept {error} within {report.epsilon:g} "
        f"from n = {format_count(observation.quantile)} on. {lower_limit}"
    )


def _describe_provable_alternative(report: Report) -> str:
    """Return the schedule with the best guarantee, or nothing if no schedule has a count."""
    best = report.best_guaranteed
    if best is None or best.n is None:
        return ""
    schedule = _format_schedule(copy.replace(report.steps, sigma=best.sigma))
    return f"If you need a proof, use {schedule} and {format_count(best.n)} samples."


def list_sample_sizes(report: Report) -> list[SampleSizeRow]:
    """Return each sample size that the report has, from the least rigorous to the paper's.

    Parameters
    ----------
    report : Report
        Its `best_guaranteed` is listed only if it gains more than `MIN_LOG10_GAIN` decades.
    """
    rows = []
    observation = report.observation
    if observation is not None and observation.quantile is not None:
        basis = f"observed in {observation.runs:,} runs up to n = {observation.horizon:,}"
        rows.append(SampleSizeRow("simulated", format_count(observation.quantile), basis))
    if report.estimate is not None:
        upper = format_count(report.estimate.upper)
        lower = format_lower_limit(report.estimate.lower)
        basis = f"the true count is from {lower} to {upper}, at {CONFIDENCE:.1%} confidence"
        rows.append(SampleSizeRow("certified", upper, basis))
    guaranteed_log10 = math.inf
    if report.guaranteed is not None:
        guaranteed_log10 = report.guaranteed.log10_n
        count = format_log10_count(guaranteed_log10)
        rows.append(SampleSizeRow("guaranteed", count, "proved, for these steps"))
    best = report.best_guaranteed
    if best is not None and best.log10_n < guaranteed_log10 - MIN_LOG10_GAIN:
        basis = (
            f"proved, for steps {_format_schedule(copy.replace(report.steps, sigma=best.sigma))}"
        )
        rows.append(SampleSizeRow("best guarantee", format_log10_count(best.log10_n), basis))
    if report.log10_paper is not None:
        basis = "Theorem 3.5, for steps 1 / (n + 1)"
        if not report.problem.satisfies_A2:
            basis += ", after rescaling to A2"
        rows.append(SampleSizeRow("the paper's", format_log10_count(report.log10_paper), basis))
    return rows


def format_summary(report: Report) -> str:
    """Return the headline, the sampling model, the assumptions, the counts and every note.

    Parameters
    ----------
    report : Report
        Any report, even one without a fixed point.

    Returns
    -------
    str
        Lines for a terminal, with the control characters of users' text replaced.
    """
    problem = report.problem
    assumptions = [
        f"{assumption}: {'yes' if failure is None else 'no'}"
        for assumption, failure in report.assumptions.items()
    ]
    lines = [
        f"{problem.name[:MAX_NAME_LENGTH]}: states {len(problem.nu):,}, features {problem.d:,}, "
        f"gamma {problem.gamma:.12g}",
        format_headline(report),
        METRIC_DESCRIPTIONS[report.metric],
        SAMPLING_MODELS[report.sampling],
        f"Assumptions: {'; '.join(assumptions)}",
    ]
    rows = list_sample_sizes(report)
    if rows:
        lines.append(
            f"Samples until the error stays within {report.epsilon:g}, with probability "
            f"{1 - report.delta:.12g}:"
        )
    lines += [f"  {row.kind:<15}{row.count!s:>16}  {row.basis}" for row in rows]
    lines += [f"Note: {note}" for note in problem.notes]
    for reason in dict.fromkeys(report.left_out.values()):
        sections = [section for section, text in report.left_out.items() if text == reason]
        lines.append(f"Left out: {', '.join(sections)}. {reason}")
    return "\n".join(_replace_control_characters(line) for line in lines)


def _replace_control_characters(text: str) -> str:
    """Return `text` with a space for each character that a terminal could act on."""
    return "".join(character if character.isprintable() else " " for character in text)
