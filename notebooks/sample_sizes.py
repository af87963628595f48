# %% [markdown]
# # How many samples?
#
# **The paper's sample size is astronomical, partly through its proof and partly through its step size $1/(n+1)$.** Theorem 3.5 gives a
# number $N$ of samples after which TD(0) stays within $\epsilon$ of its fixed point $\theta^*$, with probability $1 - \delta$. This book's
# proof and the step size $1/\sqrt{n+1}$ bring $N$ within reach.

# %% tags=["parameters"]
problem = "flip"
seed = 0

# %%
from dataclasses import astuple, dataclass

import altair as alt
import mpmath as mp
import numpy as np

import td0lib as td
from td0lib.model.limits import check_size_limit
from td0lib.publish.formatting import STYLE, escape_markdown, format_number
from td0lib.publish.notebook.charts import (
    create_log_axis,
    create_slider,
    display_chart,
    encode_line_styles,
)
from td0lib.publish.notebook.figures import create_figure, display_figure
from td0lib.publish.notebook.text import display_markdown, display_table
from td0lib.theory.bounds.harmonic_envelope import PowerEnvelope
from td0lib.theory.bounds.moment_envelope import StepEnvelope
from td0lib.theory.formula import log10
from td0lib.theory.paper import concentration, section_5

main_problem = td.load(problem).rescaled()
check_size_limit("features for this page, which computes 35 sample sizes", main_problem.rank, 100)

# %% [markdown] tags=["symbols"]
# - $N$: The sample size: from this iteration on, a run stays within $\epsilon$ of $\theta^*$ with probability $1-\delta$
# - $\lambda$: A rate below the real part of every eigenvalue of $A$

# %%
LAMBDA_FRACTIONS = (0.5, 0.8, 0.9, 0.95, 0.99)  # of the supremum that Theorem 3.5 allows
MAX_PRINTED_DIGITS = 7  # a longer count is shown by its order of magnitude


def compute_candidate_constants(td_problem):
    """Return the paper's noise constants at each of `LAMBDA_FRACTIONS`."""
    max_rate = td_problem.min_eigenvalue_real_part
    return [
        section_5.compute_noise_constants(td_problem, fraction * max_rate)
        for fraction in LAMBDA_FRACTIONS
    ]


def compute_paper_log10_n(candidate_constants, epsilon, delta):
    """Return log10 of the repaired N of Theorem 3.5, minimised over `candidate_constants`."""
    candidate_counts = (
        concentration.compute_integer_sample_counts(constants, epsilon=epsilon, delta=delta)
        for constants in candidate_constants
    )
    return min(log10(counts.N) for counts in candidate_counts)


# %%
def simulate_last_exits(td_problem, epsilon, *, sigma, horizon, run_count):
    """Return the last iteration up to `horizon` at which each run's error exceeds `epsilon`."""
    simulation = td.simulate(
        td_problem, horizon, sigma=sigma, runs=run_count, seed=seed, epsilon=epsilon, keep="summary"
    )
    return simulation.last_exit


def estimate_log10_n(last_exits, delta):
    """Return log10 of the first n from which a fraction 1 - `delta` of the runs stays in the ball."""
    quantile = np.quantile(last_exits, 1 - delta, method="inverted_cdf")
    return np.log10(max(quantile, 0) + 1)


# %% [markdown]
# ## The same step: what the proof costs
#
# First keep the paper's step size $1/(n+1)$, and change only the proof. Theorem 3.5 needs a *decay rate* $\lambda$ below the real part
# of every eigenvalue of $A$, the mean matrix of the update. Its $N$ grows like $\epsilon^{-1-1/\lambda}$, so a large $\lambda$ is good.
# A2, the paper's bound on features and rewards, allows only $\lambda < 1/2$. The `flip` problem nearly attains that limit, so it is close to the
# paper's best case.

# %% tags=["figure"]
EPSILONS = [0.05, 0.07, 0.1, 0.14, 0.2, 0.28, 0.4]
DELTAS = [0.01, 0.02, 0.05, 0.1, 0.2]
INITIAL_INDEX = 2  # of both sliders
CHART_RUN_COUNT = 1000
HORIZON_FACTOR = 150  # a run lasts HORIZON_FACTOR / epsilon^2 steps
MAX_DIGITS = 100_000  # the chart's axis ends here, however large N is
LINE_STYLES = {
    "Theorem 3.5": STYLE["paper"],
    "this book's bound": STYLE["ours"],
    "simulated": STYLE["simulation"],
}
main_constants = compute_candidate_constants(main_problem)


# %% tags=["figure"]
def format_chart_label(log10_n):
    """Return N in full, or its number of digits if that exceeds `MAX_PRINTED_DIGITS`."""
    if log10_n < MAX_PRINTED_DIGITS:
        return f"{10**log10_n:,.0f}"
    return f"{int(log10_n) + 1:,.9g} digits"


def build_chart_row(line, log10_n, *, epsilon_index, delta_index):
    """Return the chart's record of one point. The sliders filter on its fields e and d."""
    return {
        "e": epsilon_index,
        "d": delta_index,
        "epsilon": EPSILONS[epsilon_index],
        "line": line,
        "y": round(min(float(log10_n), MAX_DIGITS), 3),
        "label": format_chart_label(log10_n),
    }


# %% tags=["figure"]
def generate_chart_rows(epsilon_index):
    """Yield the record of each line at each of `DELTAS`, for one of `EPSILONS`."""
    epsilon = EPSILONS[epsilon_index]
    horizon = round(HORIZON_FACTOR / epsilon**2)
    last_exits = simulate_last_exits(
        main_problem, epsilon, sigma=1, horizon=horizon, run_count=CHART_RUN_COUNT
    )
    for delta_index, delta in enumerate(DELTAS):
        log10_sizes = {
            "Theorem 3.5": compute_paper_log10_n(main_constants, epsilon, delta),
            "this book's bound": td.samples_needed(main_problem, epsilon, delta, sigma=1).log10_n,
        }
        simulated_log10_n = estimate_log10_n(last_exits, delta)
        # Closer to the horizon, the estimate could miss too many later exits.
        if simulated_log10_n < np.log10(horizon / 3):
            log10_sizes["simulated"] = simulated_log10_n
        for line, log10_n in log10_sizes.items():
            yield build_chart_row(
                line, log10_n, epsilon_index=epsilon_index, delta_index=delta_index
            )


chart_rows = [*generate_chart_rows(index) for index in range(len(EPSILONS))]
max_y = max(row["y"] for row in chart_rows)

# %% tags=["figure"]
x_encoding = alt.X(
    "epsilon:Q",
    title="accuracy ε",
    scale=alt.Scale(type="log", domain=[0.04, 0.5]),
    axis=alt.Axis(values=EPSILONS),
)
y_axis = create_log_axis("samples N", low=-int(0.08 * max_y), high=int(1.1 * max_y) + 1)
y_encoding = alt.Y("y:Q", **y_axis)
selected_delta = alt.Chart().transform_filter("datum.d == d").encode(x_encoding, y_encoding)
selected_points = selected_delta.transform_filter("datum.e == e")

line_layer = selected_delta.mark_line(strokeWidth=2.5).encode(**encode_line_styles(LINE_STYLES))
point_layer = selected_points.mark_circle(size=60, opacity=1, color=STYLE["exact"]["color"])
label_offset = alt.ExprRef("datum.line == 'simulated' ? 14 : -14")
label_layer = selected_points.mark_text(fontSize=13, dy=label_offset).encode(text="label:N")
chart = alt.layer(line_layer, point_layer, label_layer, data={"values": chart_rows})

# %% tags=["figure"]
epsilon_slider = create_slider("e", "accuracy ε", EPSILONS, start=INITIAL_INDEX)
delta_slider = create_slider("d", "failure probability δ", DELTAS, start=INITIAL_INDEX)
display_chart(
    chart.add_params(epsilon_slider, delta_slider),
    title=f"'ε = ' + {EPSILONS}[e] + ', δ = ' + {DELTAS}[d]",
    alt_text="Samples needed against epsilon by the paper, by this book and in simulation, with sliders for epsilon and delta.",
)
display_markdown(
    f"The problem is *{escape_markdown(main_problem.name)}*, rescaled if necessary to satisfy A2. "
    f"The simulated $N$ is the first from which a share $1 - \\delta$ of {CHART_RUN_COUNT:,} runs "
    f"stay within $\\epsilon$ of $\\theta^*$. Each run has ${HORIZON_FACTOR}/\\epsilon^2$ steps, "
    "and a point is left out if it comes later than a third of that."
)
if max_y == MAX_DIGITS:
    display_markdown(
        f"A count of more than {MAX_DIGITS:,} digits is drawn at that height. "
        "Its label gives its true size."
    )

# %% [markdown]
# A simulation has to stop, so it can miss a later error above $\epsilon$: it is an estimate, and errs on the low side. The other two
# curves are guarantees. The paper's is the [repaired $N$](theorem_3_5.ipynb) at the best of five values of $\lambda$, and
# ours is what `td.samples_needed` returns for this step size: the least $N$ of three theorems of this book.
#
# Move the sliders. Every $N$ grows like a power of $1/\epsilon$, but the theorems differ in $\delta$:
#
# - The paper's $N$ grows at most like a power of $\ln(1/\delta)$. So does that of our theorem [for the step size $1/(n+1)$](harmonic_steps.ipynb).
# - Our theorems [with one rate for all directions](scalar_envelope.ipynb) and [with Gaussian moments](samples_needed.ipynb) also cover other step sizes. They use only the
#   mean square of the early error, so their $N$ must allow for an error $1/\sqrt\delta$ times as large to decay. With the step size $1/(n+1)$ that multiplies $N$ by up to
#   about $\delta^{-1/(2\lambda)}$, which is close to $1/\delta$ on `flip`.


# %% tags=["figure"]
def describe_theorem(sample_size):
    """Return the name of the theorem that gave `sample_size`."""
    if isinstance(sample_size.curve, PowerEnvelope):
        return "the theorem for the step size $1/(n+1)$"
    if isinstance(sample_size.curve, StepEnvelope):
        return "the theorem that uses Gaussian moments"
    return "the theorem with one rate for all directions"


initial_epsilon = EPSILONS[INITIAL_INDEX]
max_delta = max(DELTAS)
min_delta = min(DELTAS)
our_sizes = [
    td.samples_needed(main_problem, initial_epsilon, delta, sigma=1)
    for delta in (max_delta, min_delta)
]
paper_log10_sizes = [
    compute_paper_log10_n(main_constants, initial_epsilon, delta)
    for delta in (max_delta, min_delta)
]

# %% tags=["figure"]
theorem_names = dict.fromkeys(describe_theorem(sample_size) for sample_size in our_sizes)
theorem_sequence = ", and then from ".join(theorem_names)
our_factor = mp.power(10, our_sizes[1].log10_n - our_sizes[0].log10_n)
paper_factor = mp.power(10, paper_log10_sizes[1] - paper_log10_sizes[0])
display_markdown(
    f"For example, keep $\\epsilon = {initial_epsilon}$ and lower $\\delta$ from {max_delta} to {min_delta}. "
    f"That multiplies our $N$ by {format_number(our_factor, 2)} "
    f"and the paper's by {format_number(paper_factor, 2)}. Here ours comes from {theorem_sequence}."
)

# %% [markdown]
# ## A better step: what the algorithm costs
#
# On most problems $\lambda$ is small, and with the step size $1/(n+1)$ the initial error decays only like $n^{-\lambda}$. No proof can
# change that. With $1/\sqrt{n+1}$ it decays like $e^{-2\lambda\sqrt n}$, and
# [the same kind of guarantee](samples_needed.ipynb) holds for it.

# %%
TABLE_EPSILON = 0.25
TABLE_DELTA = 0.05
TABLE_RUN_COUNT = 300
TABLE_PROBLEM_NAMES = ("coin", "two-state", "garnet", "random-walk-5")


@dataclass(frozen=True, kw_only=True)
class Log10Sizes:
    """log10 N by each method. The step is 1/(n+1) if harmonic, and otherwise 1/sqrt(n+1)."""

    paper_harmonic: float
    ours_harmonic: float
    ours: float
    certified: float
    lower: float


# %% tags=["figure"]
def compute_log10_sizes(td_problem):
    """Return the `Log10Sizes` of `td_problem` at `TABLE_EPSILON` and `TABLE_DELTA`."""
    target = (td_problem, TABLE_EPSILON, TABLE_DELTA)
    proved = td.samples_needed(*target, sigma=0.5)
    estimate = td.estimate_sample_size(
        *target, sigma=0.5, runs=TABLE_RUN_COUNT, seed=seed, progress=False
    )
    candidate_constants = compute_candidate_constants(td_problem)
    return Log10Sizes(
        paper_harmonic=compute_paper_log10_n(candidate_constants, TABLE_EPSILON, TABLE_DELTA),
        ours_harmonic=td.samples_needed(*target, sigma=1).log10_n,
        ours=proved.log10_n,
        certified=np.log10(estimate.upper),
        lower=np.log10(proved.lower) if proved.lower else np.nan,
    )


# %% tags=["figure"]
@dataclass(frozen=True, kw_only=True)
class Series:
    """The label, the key in `STYLE` and the marker of one field of `Log10Sizes`."""

    label: str
    style: str
    marker: str
    fillstyle: str = "full"


SERIES = [  # in the order of the fields
    Series(label="paper, $1/n$", style="paper", marker="s"),
    Series(label="ours, $1/n$", style="ours", marker="D", fillstyle="none"),
    Series(label=r"ours, $1/\sqrt{n}$", style="ours", marker="D"),
    Series(label=r"certified, $1/\sqrt{n}$", style="simulation", marker="o"),
    Series(label=r"lower bound, $1/\sqrt{n}$", style="exact", marker=">"),
]
HARMONIC_SERIES_COUNT = 2
sizes_by_problem = {
    name: compute_log10_sizes(td.load(name).rescaled()) for name in TABLE_PROBLEM_NAMES
}
sizes_by_series = np.transpose([astuple(sizes) for sizes in sizes_by_problem.values()])


def plot_series(ax, series, positions):
    """Draw the marker of `series` at `positions`, one for each of `TABLE_PROBLEM_NAMES`."""
    ax.semilogx(
        positions,
        range(len(TABLE_PROBLEM_NAMES)),
        series.marker,
        color=STYLE[series.style]["color"],
        fillstyle=series.fillstyle,
        markersize=7,
        markeredgewidth=1.6,
        label=series.label,
    )
    ax.set_yticks(range(len(TABLE_PROBLEM_NAMES)), TABLE_PROBLEM_NAMES)
    ax.set_ylim(len(TABLE_PROBLEM_NAMES) - 0.5, -0.5)
    ax.minorticks_off()


# %% tags=["headline"]
fig, (overview_ax, detail_ax) = create_figure(2, height=3)
for index, (series, log10_sizes) in enumerate(zip(SERIES, sizes_by_series, strict=True)):
    plot_series(overview_ax, series, log10_sizes)
    if index >= HARMONIC_SERIES_COUNT:
        plot_series(detail_ax, series, 10**log10_sizes)
tick_exponents = [3, 30, 1000]
overview_ax.set_xticks(tick_exponents, [f"$10^{{{exponent}}}$" for exponent in tick_exponents])
overview_ax.set(title="All counts", xlabel="$N$ (exponent on a log scale)")
detail_ax.set(title=r"The step $1/\sqrt{n}$ only", xlabel="$N$")
display_figure(
    fig,
    "On four problems the paper's N has many more digits than ours. With a slower decay of the step, "
    "ours is a few times the certified estimate, which is above the proved lower bound.",
    legend_columns=3,
)
display_markdown(
    f"For $\\epsilon = {TABLE_EPSILON}$ and $\\delta = {TABLE_DELTA}$, with each problem rescaled to A2. "
    r"The legend gives the method and the step size. (a) All five counts. (b) The three for $1/\sqrt{n+1}$, enlarged. "
    "The paper's count and ours are proved to suffice, and fewer samples than "
    "the lower bound are proved not to. The certified count is statistical: it suffices with 99.9% confidence, "
    f"from {TABLE_RUN_COUNT} simulated runs."
)


# %% tags=["figure"]
def build_table_row(name, sizes):
    """Return each N of `sizes` in full, or as a power of ten beyond `MAX_PRINTED_DIGITS`."""
    row = {"Problem": name}
    for series, log10_n in zip(SERIES, astuple(sizes), strict=True):
        if np.isnan(log10_n):
            row[series.label] = "none found"
        elif log10_n < MAX_PRINTED_DIGITS:
            row[series.label] = round(10**log10_n)
        else:
            row[series.label] = f"$10^{{{log10_n:.0f}}}$"
    return row


display_table(build_table_row(name, sizes) for name, sizes in sizes_by_problem.items())
max_log10_ratio = max(sizes.ours - sizes.certified for sizes in sizes_by_problem.values())
display_markdown(
    f"For $\\epsilon = {TABLE_EPSILON}$ and $\\delta = {TABLE_DELTA}$, as in the figure at the top. "
    f"With the slower decay our guarantee is at most {format_number(10**max_log10_ratio, 2)} times the "
    "[certified count](../book/manual/estimate_sample_size.md). The lower bound follows the mean error, "
    "so it is weak or absent where the noise decides the count."
)

# %% [markdown]
# For your own problem, call [`td.samples_needed`](../book/manual/samples_needed.md), which can also choose the exponent,
# or ask for a [report](../book/manual/report.md).
#
# ## Exercise
#
# With the step $1/(n+1)$ and $\lambda = 1/20$, the mean error falls like $n^{-\lambda}$. How many more samples does it
# take to halve it? How many with the step $1/\sqrt{n+1}$, once the initial error has decayed and the mean-square error falls
# like $n^{-1/2}$?
#
# :::{dropdown} Solution
# $2^{20}$ times as many, or about a million. With the slower decay the error falls like $n^{-1/4}$, so $2^4 = 16$ times
# as many.
# :::
