# %% [markdown]
# # A primer: TD(0) in pictures
#
# TD(0) estimates the value of each state of a Markov chain from one sampled transition at a time. The paper, by Dalal et al. (2018), bounds
# its error in two ways: in mean square, and with high probability. This page explains both, and needs only linear algebra and probability.

# %% tags=["parameters"]
problem = "two-state"
seed = 0

# %%
from dataclasses import dataclass

import altair as alt
import numpy as np

import td0lib as td
from td0lib.array_types import FloatArray
from td0lib.model.assumptions import check_noise, check_positive_definite
from td0lib.model.limits import check_size_limit
from td0lib.publish.formatting import STYLE, escape_markdown, format_number
from td0lib.publish.notebook.charts import (
    create_log_axis,
    create_slider,
    display_chart,
    encode_line_styles,
)
from td0lib.publish.notebook.figures import create_figure, display_figure
from td0lib.publish.notebook.text import display_markdown
from td0lib.theory.bounds.mse_bound import compute_band_bound
from td0lib.theory.paper import expectation
from td0lib.truth import ode

# %%
MAX_FEATURE_COUNT = 200  # limits the cost of the exact error curves

main_problem = td.load(problem)
check_positive_definite(main_problem)
check_noise(main_problem)
check_size_limit(
    "features for this page, which computes five exact error curves",
    main_problem.rank,
    MAX_FEATURE_COUNT,
)
random_walk = td.load("random-walk-5")
two_state = td.load("two-state")

# %% tags=["headline"]
DEFAULT_SIGMA = 0.5  # the step-size exponent of the figures that do not vary it
SNAPSHOT_COUNTS = [10, 100, 1000, 10_000]
state_names = list("ABCDE")
walk_simulation = td.simulate(random_walk, SNAPSHOT_COUNTS, sigma=DEFAULT_SIGMA, runs=1, seed=seed)
estimates = walk_simulation.theta[0]

fig, ax = create_figure(height=3)
ax.plot(state_names, random_walk.true_values, label="true values", **STYLE["exact"])
markers = "v^so"
opacities = [0.3, 0.5, 0.75, 1]
for count, theta, marker, opacity in zip(
    SNAPSHOT_COUNTS, estimates, markers, opacities, strict=True
):
    label = f"{count:,} samples"
    ax.plot(state_names, theta, marker=marker, alpha=opacity, label=label, **STYLE["path"])
ax.set(xlabel="state", ylabel="value")
display_figure(
    fig,
    "Estimates of five values start at zero and approach the true values as the number of samples grows.",
)
display_markdown(
    f"One run of TD(0) on `random-walk-5`, the walk described below. The estimates start at zero, "
    f"and update $n$ has the step size $(n+1)^{{-{DEFAULT_SIGMA}}}$."
)

# %% [markdown]
# ## The task
#
# A random walk on five states, A to E, moves left or right with equal probability. It terminates when it leaves either end. Leaving on the right gives the reward 1, and every
# other transition gives 0. The **value** $V(s)$ is the expected total reward from state $s$ onwards.
#
# In general, a reward $k$ steps ahead has the weight $\gamma^k$. The paper takes the **discount factor** $\gamma$ in the range
# $0 < \gamma < 1$. A task that always terminates may also have $\gamma = 1$, as this walk does. With the next reward $r$ and
# the next state $s'$, the values satisfy the Bellman equation
#
# $$V(s) = \mathbb E[\,r + \gamma V(s') \mid s\,].$$
#
# Real problems have too many states to list. We describe each by a vector $\phi(s)$ of $d$ **features**, and look for
# weights $\theta$ with $V(s) \approx \theta^\top\phi(s)$. The walk has one feature per state, so there $\theta$ is
# the vector of values.
#
# ## The update
#
# Draw a transition, and write $\phi$ and $\phi'$ for the features before and after it. On that one sample, the two sides of the
# Bellman equation differ by the **TD error**. Update $n$ moves $\theta$ in proportion to it, with a **step size** $\alpha_n > 0$:
#
# $$\theta_{n+1} = \theta_n + \alpha_n\,\underbrace{(r + \gamma\,\theta_n^\top\phi' - \theta_n^\top\phi)}_{\text{TD error}}\,\phi.$$
#
# This is (1) in the paper, which takes the transitions to be independent and identically distributed (iid), with $s$ drawn from the
# chain's stationary distribution. [Consecutive transitions of one trajectory](assumptions_fail.ipynb) are not independent.
#
# ## The limiting ODE and the noise
#
# With two features we can plot $\theta$. The runs are noisy at first, but all follow one smooth curve to a point $\theta^*$.

# %% tags=["figure"]
PATH_HORIZON = 20_000
PATH_RUN_COUNT = 3
ODE_END_TIME = 150

path_counts = np.unique([0, *np.geomspace(1, PATH_HORIZON, 400).round()])
sample_paths = td.simulate(
    two_state, path_counts, sigma=DEFAULT_SIGMA, runs=PATH_RUN_COUNT, seed=seed
).theta
ode_path = ode.solve_ode(two_state, np.linspace(0, ODE_END_TIME, 200), two_state.theta0)

theta_grid = np.stack(np.meshgrid(np.linspace(-0.4, 3.4, 20), np.linspace(-0.7, 1.7, 13)))
drift = two_state.b[:, None, None] - np.tensordot(two_state.A, theta_grid, axes=1)
# Compress the range of lengths, so that the arrows near theta* stay visible.
arrows = drift / np.hypot(*drift) ** 0.7

# %% tags=["figure"]
fig, ax = create_figure(height=3.8)
ax.quiver(*theta_grid, *arrows, color="#bbbbbb", angles="xy", width=0.003)
for path in sample_paths:
    ax.plot(*path.T, label="runs of TD(0)", **STYLE["path"])
ax.plot(*ode_path.T, label="ODE solution", **STYLE["exact"])
for point, label in ((two_state.theta0, r"$\theta_0$"), (two_state.theta_star, r"$\theta^*$")):
    ax.plot(*point, "o", color=STYLE["exact"]["color"])
    ax.annotate(label, point, xytext=(-16, 12), textcoords="offset points", fontsize=14)
ax.set(xlabel="first weight", ylabel="second weight")
ax.grid(False)
display_figure(
    fig,
    "Arrows point to a fixed point. Three noisy runs follow the smooth solution of the ODE.",
)
display_markdown(
    f"{PATH_RUN_COUNT} runs of {PATH_HORIZON:,} updates on `two-state`, a chain with one feature for each of its two states "
    rf"and $\gamma = {two_state.gamma:g}$. The step sizes are $(n+1)^{{-{DEFAULT_SIGMA}}}$."
)

# %% [markdown]
# Each arrow shows the direction of the *mean* update at its point. Per unit of step size, the mean is $b - A\theta$, with
#
# $$A = \mathbb E[\phi(\phi - \gamma\phi')^\top], \qquad b = \mathbb E[r\phi].$$
#
# It vanishes at $\theta^* = A^{-1}b$. The rest of the update is the **noise** $M_{n+1}$, which has mean zero. Then
#
# $$\theta_{n+1} = \theta_n - \alpha_n A(\theta_n - \theta^*) + \alpha_n M_{n+1}.$$
#
# Without the noise this is Euler's method for the **limiting ODE** $\dot\theta = -A(\theta - \theta^*)$, whose solution
# is the smooth curve. (ODE stands for ordinary differential equation.) The first $n$ updates span the **ODE time** $t_n = \alpha_0 + \dots + \alpha_{n-1}$.
#
# The solution converges to $\theta^*$ because $A$ is [positive definite](section_2.ipynb), given linearly independent features. In the slowest direction
# the distance to $\theta^*$ decays like $e^{-\lambda t}$ in the ODE time $t$. Both theorems depend on such a **decay rate** $\lambda$.
#
# ## Large or small step sizes?
#
# Take $\alpha_n = (n+1)^{-\sigma}$ with $0 < \sigma \le 1$. The larger $\sigma$ is, the faster the step sizes decrease.
# We measure the **mean-square error** $\mathbb E\lVert\theta_n - \theta^*\rVert^2$.

# %% tags=["figure"]
MSE_HORIZON = 1e9
mse_counts = np.unique(np.geomspace(1, MSE_HORIZON, 60).round())

fig, ax = create_figure()
for sigma, line_style in {0.3: "-", 0.5: "--", 0.7: "-.", 1: ":"}.items():
    mse = td.exact_mse(two_state, mse_counts, sigma=sigma)
    ax.loglog(mse_counts, mse, line_style, label=rf"$\sigma = {sigma}$")
ax.set(xlabel="samples $n$", ylabel="mean-square error")
display_figure(
    fig,
    "Each curve stays high, drops, then follows a line. A larger sigma drops later and falls faster.",
    legend_columns=4,
)

# %% [markdown]
# These curves are for `two-state`, from $\theta_0 = 0$. They are exact: the second moments of the error obey a linear recursion.
#
# For $\sigma < 1$ each has two phases. In the **transient**, the initial error decays as in the ODE, so a small $\sigma$ ends it sooner.
# After that only the noise is left, and the mean-square error is proportional to $\alpha_n$, so a large $\sigma$ is better. But with $\sigma = 1$ the ODE time is only
# about $\ln n$, and $e^{-\lambda t_n}$ is about $n^{-\lambda}$. Here $\lambda$ is small, so the transient dominates at every $n$.
#
# ## The first theorem: the mean-square error
#
# [Theorem 3.1](theorem_3_1.ipynb) has one term for the transient and one for the noise. For $0 < \sigma < 1$ and $n \ge 1$, if the
# noise has a second moment bounded as in Assumption A1,
#
# $$\mathbb E\lVert\theta_n - \theta^*\rVert^2 \le K_1 e^{-(\lambda/2)\,n^{1-\sigma}} + \frac{K_2}{n^\sigma}.$$
#
# Here you may choose any $\lambda > 0$ below the least eigenvalue of $A + A^\top$. The constants $K_1$ and $K_2$, given on the theorem's page, depend on $\lambda$, $\sigma$ and the problem.
# Move the sliders. A larger $\lambda$ makes the first term decay faster, but near that eigenvalue, its upper limit, the constants grow.

# %%
LOG10_BOUND_HORIZON = 7
SIGMAS = [0.3, 0.4, 0.5, 0.6, 0.7]
LAMBDA_FRACTIONS = [0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.97, 0.99]  # of the upper limit on lambda
n = np.unique(np.geomspace(1, 10**LOG10_BOUND_HORIZON, 36).round())


@dataclass(frozen=True)
class Log10Curves:
    """Base-10 logarithms of the mean-square error and its bounds, at each count in `n`."""

    exact: FloatArray
    book_bound: FloatArray
    paper_bounds: FloatArray  # one row for each of LAMBDA_FRACTIONS


# %%
def compute_log10_curves(td_problem, sigma):
    """Compute the exact error, this book's bound, and Theorem 3.1 at each value of lambda."""
    lambda_limit = expectation.compute_spectral_constants(td_problem).a
    paper_bounds = []
    for fraction in LAMBDA_FRACTIONS:
        lam = fraction * lambda_limit
        bound = td.evaluate_paper_bound(td_problem, n, "theorem-3.1", sigma=sigma, lam=lam)
        paper_bounds.append(bound.log10)
    return Log10Curves(
        exact=np.log10(td.exact_mse(td_problem, n, sigma=sigma)),
        book_bound=np.log10(compute_band_bound(td_problem, n, sigma=sigma)),
        paper_bounds=np.array(paper_bounds),
    )


# %% tags=["figure"]
MAX_AXIS_DECADES = 300  # limits the y axis, however large the paper's bound is
AXIS_MARGIN_DECADES = 4  # above the least initial value of the paper's bound
CLIP_MARGIN_DECADES = 9  # values are clipped this far above the y axis, outside the view

curves_by_sigma = {sigma: compute_log10_curves(main_problem, sigma) for sigma in SIGMAS}
min_exact = min(curves.exact.min() for curves in curves_by_sigma.values())
min_initial_bound = min(curves.paper_bounds[:, 0].min() for curves in curves_by_sigma.values())
y_min = int(np.floor(min_exact))
y_max = min(int(min_initial_bound) + AXIS_MARGIN_DECADES, y_min + MAX_AXIS_DECADES)
line_styles = {
    "exact error": STYLE["exact"],
    "this book's bound": STYLE["ours"],
    "Theorem 3.1": STYLE["paper"],
}

# %% tags=["figure"]
chart_rows = []
chart_titles = []  # indexed by the two sliders
x = np.log10(n).round(3).tolist()
for sigma_index, (sigma, curves) in enumerate(curves_by_sigma.items()):
    titles = []
    for lambda_index, paper_bound in enumerate(curves.paper_bounds):
        slider_indices = {"sigma_index": sigma_index, "lambda_index": lambda_index}
        lines = (curves.exact, curves.book_bound, paper_bound)
        for label, values in zip(line_styles, lines, strict=True):
            y = values.clip(max=y_max + CLIP_MARGIN_DECADES).round(3).tolist()
            chart_rows.append(slider_indices | {"line": label, "x": x, "y": y})
        title = f"σ = {sigma}, λ = {LAMBDA_FRACTIONS[lambda_index]:.0%} of its upper limit"
        subtitle = (
            "The paper's bound is above the plotted range." if paper_bound.min() > y_max else ""
        )
        titles.append([title, subtitle])
    chart_titles.append(titles)

# %% tags=["figure"]
sigma_slider = create_slider("sigma_index", "step-size exponent σ", SIGMAS, start=2)
lambda_slider = create_slider("lambda_index", "decay rate λ", LAMBDA_FRACTIONS, start=3)
chart = (
    alt.Chart({"values": chart_rows})
    .add_params(sigma_slider, lambda_slider)
    .transform_filter("datum.sigma_index == sigma_index && datum.lambda_index == lambda_index")
    .transform_flatten(["x", "y"])
    .mark_line(clip=True, strokeWidth=2.5)
    .encode(
        alt.X("x:Q", **create_log_axis("samples n", 0, LOG10_BOUND_HORIZON)),
        alt.Y("y:Q", **create_log_axis("mean-square error", y_min, y_max)),
        **encode_line_styles(line_styles),
    )
)
display_chart(
    chart,
    title=f"{chart_titles}[sigma_index][lambda_index]",
    alt_text="The exact error and two bounds against n, with sliders for sigma and lambda.",
)
display_markdown(
    f"The problem is *{escape_markdown(main_problem.name)}*. "
    "[This book's bound](mse_bound.ipynb) is a tighter one that is not in the paper and has no $\\lambda$. "
    "Its curve can overlap the exact error."
)

# %% [markdown]
# ## The second theorem: all late iterates of a run
#
# A small mean-square error at each $n$ does not keep a single run near $\theta^*$. Take a ball of radius $\epsilon$ around $\theta^*$.
# A run may enter it and leave it again, so what matters is its **last exit time**: the last $n$ at which it is outside.

# %% tags=["figure"]
EXIT_HORIZON = 10_000
EXIT_RUN_COUNT = 20
epsilon = 0.2

flip = td.load("flip")
exit_counts = np.arange(1, EXIT_HORIZON + 1)
simulation = td.simulate(
    flip, exit_counts, sigma=1, runs=EXIT_RUN_COUNT, seed=seed, epsilon=epsilon
)
signed_errors = simulation.theta[..., 0] - flip.theta_star

# %% tags=["figure"]
exit_style = {"color": STYLE["exact"]["color"], "markersize": 5, "zorder": 3}
fig, ax = create_figure()
ax.axhspan(-epsilon, epsilon, color="#e8e8e8", label=r"within $\epsilon$")
for error, last_exit in zip(signed_errors, simulation.last_exit, strict=True):
    ax.semilogx(exit_counts, error, alpha=0.6, label="runs of TD(0)", **STYLE["path"])
    ax.plot(last_exit, error[last_exit - 1], "o", label="last exit time", **exit_style)
ax.set(xlabel="samples $n$", ylabel=r"$\theta_n - \theta^*$")
display_figure(
    fig,
    "The errors of the runs shrink into a band around zero. A dot marks where each is last outside the band.",
)
display_markdown(
    f"{EXIT_RUN_COUNT} runs on `flip`, a two-state chain with one feature, started at $\\theta^*$, "
    rf"with $\alpha_n = 1/(n+1)$ and $\epsilon = {epsilon}$."
)

# %% [markdown]
# [Theorem 3.5](theorem_3_5.ipynb) gives a sample size $N$ that exceeds the last exit time, except with a failure probability $\delta$. For
# $\alpha_n = 1/(n+1)$, $\lVert\phi\rVert \le 1/2$ and $\lvert r\rvert \le 1$ (Assumption A2),
#
# $$\Pr\{\lVert\theta_n - \theta^*\rVert \le \epsilon \text{ for all } n \ge N\} \ge 1 - \delta.$$
#
# For fixed $\delta$, $N$ grows like $(1/\epsilon)^{1 + 1/\lambda}$, where $\lambda > 0$ is now below the least real part of an eigenvalue of $A$.
# The theorem's other term, $(1/\epsilon)^2$, grows more slowly, since A2 implies $\lambda < 1/2$.
# The $1/\lambda$ comes from the transient: $n^{-\lambda}$ reaches $\epsilon$ only at $n = (1/\epsilon)^{1/\lambda}$.
# See [the outline of the proof](outline.ipynb), and [How many samples?](sample_sizes.ipynb) for values of $N$.
#
# ## How tight are the bounds?
#
# Neither theorem alters the algorithm: there is no projection, no averaging, and no step size tuned to the problem. But the
# constants can be very large.

# %% tags=["figure"]
if problem == "two-state":
    two_state_curves = curves_by_sigma[DEFAULT_SIGMA]
else:
    two_state_curves = compute_log10_curves(two_state, sigma=DEFAULT_SIGMA)
boyan = td.load("boyan")
boyan_curves = compute_log10_curves(boyan, sigma=DEFAULT_SIGMA)
panels = {"Two states": two_state_curves, "Boyan's chain": boyan_curves}

# Each gap is log10 of a bound divided by the exact error.
two_state_gap = two_state_curves.paper_bounds[:, -1].min() - two_state_curves.exact[-1]
boyan_gap = boyan_curves.paper_bounds[:, -1].min() - boyan_curves.exact[-1]
max_book_gap = max((curves.book_bound - curves.exact).max() for curves in panels.values())
max_book_ratio = np.ceil(10 * 10**max_book_gap) / 10  # rounded up to one decimal

# %% tags=["figure", "front"]
exact_style = STYLE["exact"] | {"linewidth": 1.2, "zorder": 3}
book_style = STYLE["ours"] | {"linewidth": 3}
fig, axes = create_figure(columns=2, height=2.7)
for ax, (title, curves) in zip(axes, panels.items(), strict=True):
    ax.loglog(n, 10**curves.exact, label="exact error", **exact_style)
    ax.loglog(n, 10 ** curves.paper_bounds.min(axis=0), label="Theorem 3.1", **STYLE["paper"])
    ax.loglog(n, 10**curves.book_bound, label="this book's bound", **book_style)
    ax.set(title=title, xlabel="samples $n$")
axes[0].set_ylabel("mean-square error")
display_figure(
    fig,
    "The exact error, the paper's bound and this book's, on two problems. The paper's is far higher on Boyan's chain.",
)
display_markdown(
    f"Theorem 3.1 with σ = {DEFAULT_SIGMA}, minimized at each n over {len(LAMBDA_FRACTIONS)} values of λ. "
    f"At the largest n it is {format_number(10**two_state_gap, digits=2)} times the exact error on the two-state problem (a), "
    f"and {boyan_gap:.0f} orders of magnitude above it on Boyan's chain (b), which has {boyan.d} features. "
    f"On both, this book's bound is at most {max_book_ratio:g} times the exact error."
)

# %% [markdown]
# A bound that loose would stay above the exact error after almost any mistake in its proof, so a plot cannot check it. The rest of
# the book checks the proofs step by step. [The proof map](../book/map.md) shows how the results depend on each other.
#
# ## Exercise
#
# Take one state with the feature $\phi = 1$, the limiting case $\gamma = 0$, and random rewards
# of variance $v$. What is $\theta_n$ for $\alpha_n = 1/(n+1)$, and what is its mean-square error? What changes if
# $\phi = 1/2$?
#
# :::{dropdown} Solution
# The update is $\theta_{n+1} = \theta_n + (r_n - \theta_n)/(n+1)$, so $\theta_n$ is the mean of the first $n$ rewards, and
# its mean-square error is $v/n$.
#
# With $\phi = 1/2$ we have $A = 1/4$, and each update multiplies the error by $1 - 1/(4(n+1))$. The product of these
# factors falls only like $n^{-1/4}$. Rescaling a feature has turned the mean-square rate $1/n$ into $1/\sqrt n$: this
# is why $\lambda$ appears in the exponent of Theorem 3.5.
# :::

# %% [markdown] tags=["symbols"]
# - $V(s)$: The value of state $s$
# - $t$: The time of the ODE
# - $\lambda$: A decay rate of the ODE solution's distance from $\theta^*$ (in Theorem 3.1, of its square). Each theorem has its own range for it
# - $K_1$, $K_2$: The constants of Theorem 3.1
# - $N$: The sample size of Theorem 3.5
# - $v$: The variance of the reward
