# %% [markdown]
# # Tutorial: a step size for FrozenLake
#
# From a Gymnasium environment to a step size and a number of samples, in five steps. Choosing the step needs no training run. The cells that are shown unfolded are the whole program: paste them in order.

# %% tags=["parameters", "show-input"]
problem = "frozen-lake"  # or another catalog name, or a file
epsilon = None  # None: a fifth of the initial error
seed = 0

# %% [markdown] tags=["symbols"]
# - $c$: The scale of the step size
# - $N$: The number of samples after which every iterate is within $\epsilon$ of $\theta^*$

# %% [markdown]
# ## 1. Bring the problem
#
# On FrozenLake a walker crosses a slippery 4 by 4 grid, and earns 1 for reaching the goal without falling through a hole. We evaluate the policy that picks its moves uniformly, with one feature per square.

# %% tags=["show-input"]
import gymnasium
import numpy as np
from IPython.display import display

import td0lib as td

if problem == "frozen-lake":
    environment = gymnasium.make("FrozenLake-v1")
    main_problem = td.Problem.from_gymnasium(environment, policy=None, Phi=None, gamma=0.99)
else:
    main_problem = td.load(problem)

# %%
import mpmath as mp

from td0lib.model.assumptions import check_positive_definite
from td0lib.model.limits import check_size_limit
from td0lib.model.validation import parse_float
from td0lib.publish.formatting import STYLE, escape_markdown, format_number
from td0lib.publish.notebook.figures import create_figure, display_figure
from td0lib.publish.notebook.text import display_markdown, display_table

MAX_FEATURE_COUNT = 200  # limits the cost of the exact error curves

check_positive_definite(main_problem)
check_size_limit(
    "features for this page, which computes six exact error curves",
    main_problem.rank,
    MAX_FEATURE_COUNT,
)
if epsilon is not None:
    parse_float("epsilon", epsilon, 1e-50, 1e50)

# %% tags=["show-input"]
display(main_problem)

# %% [markdown]
# Episodes end at the holes and at the goal, so those squares are never updated, and errors are measured on the others. Assumption A2 matters only for the paper's Theorem 3.5; nothing below needs it.
#
# ## 2. Say how close is close enough
#
# The error is the distance $\lVert\theta_n - \theta^*\rVert$ from the fixed point. We ask for a fifth of the error that we start with.

# %% tags=["show-input"]
initial_error = main_problem.error(main_problem.theta0)
if epsilon is None:
    epsilon = (initial_error or 1) / 5  # epsilon must be positive, even if theta0 = theta*

# %% tags=["figure"]
display_markdown(
    f"On {escape_markdown(main_problem.name)} the error starts at {format_number(initial_error)}, "
    f"and $\\epsilon$ is {format_number(epsilon)}."
)

# %% [markdown]
# ## 3. Compare step sizes, exactly
#
# The steps are $\alpha_n = c/(n+1)^\sigma$. With $c = 1/\max\lVert\phi\rVert^2$ the first update moves a value at most all the way to its target. `exact_mse` gives the mean-square error over all possible runs, without sampling, and a large $n$ costs little more than a small one.

# %% tags=["show-input"]
SIGMAS = [0.3, 0.4, 0.5, 0.6, 0.7, 1.0]
scale = main_problem.feature_bound**-2

# Every count from 1 to 10^10 that has at most two significant digits.
powers_of_ten = 10 ** np.arange(10)
n = np.unique(np.outer(powers_of_ten, np.arange(10, 101)) // 10)

rms_errors = {}
for exponent in SIGMAS:
    mse = td.exact_mse(main_problem, n, sigma=exponent, scale=scale)
    rms_errors[exponent] = np.sqrt(mse)

# %% [markdown]
# The figure at the top shows these curves, and the trade-off in [Theorem 3.1](theorem_3_1.ipynb). A small $\sigma$ forgets the start quickly and then sits on a high floor of noise. A large one has a low floor but is slow to reach it. The best exponent depends on $\epsilon$.
#
# Do not read a number of samples off these curves. They are averages, and our goal is about every later iterate of one run. A rare large reward hardly shows in the average, yet it can throw a run out of the ball long after the curve has passed $\epsilon$.
#
# ## 4. Get a guarantee
#
# `samples_needed` gives a proved $N$: with probability $1-\delta$, no iterate from $N$ on is further than $\epsilon$ from $\theta^*$. We take the exponent with the least $N$.

# %% tags=["show-input"]
delta = 0.05
guarantees = {
    exponent: td.samples_needed(main_problem, epsilon, delta, sigma=exponent, scale=scale)
    for exponent in SIGMAS
}
sigma = min(SIGMAS, key=lambda exponent: guarantees[exponent].log10_n)


# %%
def format_sample_size(sample_size):
    """Format a proved N, from its logarithm if it is too large to have an integer `n`."""
    return format_number(sample_size.n or mp.power(10, sample_size.log10_n))


proved_counts = {exponent: format_sample_size(guarantees[exponent]) for exponent in SIGMAS}
has_nonzero_error = any(rms_error.any() for rms_error in rms_errors.values())
y_scale = "log" if has_nonzero_error else "linear"

# %% tags=["headline"]
selected_style = STYLE["exact"] | {"linewidth": 2.8, "zorder": 3}
fig, ax = create_figure()
for exponent, rms_error in rms_errors.items():
    style = selected_style if exponent == sigma else {"linewidth": 1.3}
    ax.plot(n, rms_error, label=f"$\\sigma = {exponent}$", **style)
ax.axhline(epsilon, label="$\\epsilon$", **STYLE["guide"])
ax.set(xscale="log", yscale=y_scale, xlabel="samples $n$", ylabel="root-mean-square error")
display_figure(
    fig,
    "The exact error for six exponents, and the radius epsilon. The chosen exponent is in bold.",
    legend_columns=4,
)
display_markdown(
    f"Of these exponents, $\\sigma = {sigma}$ has the least proved sample size, {proved_counts[sigma]}."
)

# %% tags=["figure"]
display_table(
    {
        "$\\sigma$": exponent,
        "proved $N$": proved_counts[exponent],
        f"root-mean-square error at $n$ = {format_number(n[-1])}": rms_error[-1],
    }
    for exponent, rms_error in rms_errors.items()
)

# %% [markdown]
# ## 5. Estimate the true count
#
# A proved $N$ is safe, but it can be many times too large. A simulation alone errs the other way, as it misses any exit after its last step. `estimate_sample_size` joins the two. It watches every step of every run, up to a horizon past which `samples_needed` covers the rest, and returns confidence limits for the least valid $N$.

# %% tags=["show-input"]
RUN_COUNT = 300
MAX_CPU_SECONDS = 15

try:
    estimate = td.estimate_sample_size(
        main_problem,
        epsilon,
        delta,
        sigma,
        scale=scale,
        runs=RUN_COUNT,
        seed=seed,
        max_cpu_seconds=MAX_CPU_SECONDS,
        progress=False,
    )
except td.ProblemError as error:  # the horizon is too large to simulate in MAX_CPU_SECONDS
    estimate = None
    print(error)

# %% tags=["figure"]
PLOT_RUN_COUNT = 20
MIN_PLOT_HORIZON = 100
MAX_PLOT_HORIZON = 10**7
DEFAULT_PLOT_HORIZON = 10**6

if estimate:
    plot_horizon = np.clip(estimate.horizon, MIN_PLOT_HORIZON, MAX_PLOT_HORIZON)
else:
    plot_horizon = DEFAULT_PLOT_HORIZON
is_plotted = n <= plot_horizon
plot_counts = n[is_plotted]
simulation = td.simulate(
    main_problem, plot_counts, sigma, runs=PLOT_RUN_COUNT, seed=seed, scale=scale
)
run_errors = main_problem.error(simulation.theta)

# %% tags=["figure"]
fig, ax = create_figure()
run_lines = ax.plot(plot_counts, run_errors.T, alpha=0.4, **STYLE["path"])
run_lines[0].set_label("single runs")
ax.plot(plot_counts, rms_errors[sigma][is_plotted], label="exact", **STYLE["exact"])
ax.axhline(epsilon, label="$\\epsilon$", **STYLE["guide"])
if estimate:
    limits = np.maximum([estimate.lower, estimate.upper], 1)  # a log axis has no 0
    ax.axvspan(*limits, color=STYLE["ours"]["color"], alpha=0.3, label="limits for $N$")
ax.set(xscale="log", yscale=y_scale, xlabel="samples $n$", ylabel="error")
display_figure(
    fig,
    "The errors of twenty runs, the exact root-mean-square error, and the radius epsilon.",
    legend_columns=4,
)

# %% tags=["figure"]
recommendation = f"So use $\\alpha_n = {scale:.3g}/(n+1)^{{{sigma}}}$."
if estimate:
    display_markdown(
        f"From {format_number(estimate.runs)} runs of {format_number(estimate.horizon)} samples each, the least valid $N$ is between "
        f"{format_number(estimate.lower)} and {format_number(estimate.upper)}, with confidence {estimate.confidence:.1%}.\n\n"
        f"{recommendation} Plan for {format_number(estimate.upper)} samples, or for {proved_counts[sigma]} if you need a proof."
    )
else:
    display_markdown(
        f"{recommendation} The horizon is too far for this page, so plan for the proved {proved_counts[sigma]} samples."
    )

# %% [markdown]
# ## All of it in one command
#
# ```bash
# td0 report frozen-lake -o lake.html
# ```
#
# The [report](../book/manual/report.md) adds the paper's bounds. It takes [your own problem](../book/manual/problems.md) as a file, and `td.report(main_problem)` shows it in Jupyter.
#
# Its schedule and its count can differ from this page's. Its default $\epsilon$ is a tenth of the initial error, not a fifth. It also searches over $c$, more exponents and an offset in the step, and it weighs each schedule's simulated count beside its proved one. And a confidence limit is random: it moves with the seed and with the number of runs.
#
# All of this is for independent samples, as in the paper. To follow one trajectory instead, pass `sampling="markov"` to `exact_mse` and `simulate`. For logged transitions and continuous states, see the [MountainCar tutorial](mountain_car.ipynb).
#
# ## Exercise
#
# You now want ten times the accuracy, and keep $\sigma$. Once noise is all that is left, how many times more samples does that take? Which way should $\sigma$ move?
#
# :::{dropdown} Solution
# For $\sigma<1$ the mean-square error ends up proportional to $\alpha_n$, so the error falls like $n^{-\sigma/2}$, and a tenth of it costs $10^{2/\sigma}$ times the samples. A larger $\sigma$ lowers that factor and pays for it with a slower start, so the best exponent rises as $\epsilon$ falls. Try `td0 run tutorial -p epsilon 0.005`.
# :::
