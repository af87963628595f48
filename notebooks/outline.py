# %% [markdown]
# # Outline: three phases and three balls
#
# Theorem 3.5 says that, with high probability, the iterates $\theta_n$ of TD(0) eventually stay within $\epsilon$ of the fixed point $\theta^*$. Its proof bounds the early iterates in the worst case, keeps the later ones in a large ball, and shows that they then follow an ordinary differential equation (ODE) into a small ball. This is the paper's Figure 1, drawn from a simulated run.

# %% tags=["parameters"]
problem = "star"
epsilon = 0.1
seed = 0

# %%
from dataclasses import dataclass
from itertools import pairwise

import altair as alt
import numpy as np
from scipy.special import digamma

import td0lib as td
from td0lib.model.limits import check_size_limit
from td0lib.model.validation import parse_float
from td0lib.publish.formatting import STYLE, escape_markdown, format_number
from td0lib.publish.notebook.charts import create_slider, display_chart, encode_line_styles
from td0lib.publish.notebook.figures import create_figure, display_figure
from td0lib.publish.notebook.text import display_markdown, display_table
from td0lib.theory.formula import log10
from td0lib.theory.paper import concentration, section_5
from td0lib.truth import ode, paths


# %%
def build_star_problem():
    """Build a chain that visits five features on a circle in the order of a pentagram."""
    # A state is a vertex and a fair random sign, which is its reward.
    angles = 2 * np.pi / 5 * np.repeat(np.arange(5), 2)
    Phi = np.column_stack([np.cos(angles), np.sin(angles)]) / 2
    vertex_transitions = np.roll(np.eye(5), 2, axis=1)
    sign_transitions = np.full((2, 2), 0.5)
    P = np.kron(vertex_transitions, sign_transitions)
    rewards = [1, -1] * 5
    return td.Problem.from_chain(P, rewards, Phi, gamma=0.95, theta0=[-0.3, -0.3], name="star")


# %%
MAX_FEATURE_COUNT = 23  # keeps the longest phase within the size limit of decompose_error

epsilon = parse_float("epsilon", epsilon, 1e-50, 1e50)
unscaled_problem = build_star_problem() if problem == "star" else td.load(problem)
main_problem = unscaled_problem.rescaled().reduced()
check_size_limit(
    "features for this page, which splits paths of 9,000 updates", main_problem.d, MAX_FEATURE_COUNT
)
constants = concentration.compute_concentration_constants(main_problem, epsilon=epsilon)

# %%
HORIZON = 10**6
RUN_COUNT = 8
DENSE_HORIZON = 40  # every iterate up to here is recorded, and a geometric grid after it
n_0 = 10
n_c = 3000

geometric_counts = np.geomspace(DENSE_HORIZON, HORIZON, 130).round()
n = np.unique([*range(DENSE_HORIZON), n_c, *geometric_counts]).astype(int)
t_n = digamma(n + 1) - digamma(1)  # the sum of the first n step sizes
runs = td.simulate(main_problem, n, sigma=1, runs=RUN_COUNT, seed=seed).theta


def solve_ode_from(run, start):
    """Solve the ODE from iterate `start` of `run`, at the times of its remaining iterates."""
    elapsed_times = t_n[n >= start] - t_n[n == start]
    initial_theta = run[n == start][0]
    return ode.solve_ode(main_problem, elapsed_times, initial_theta)


# %%
def compute_R_wc(start):
    """Compute the worst-case error at iteration `start`."""
    return float(section_5.R_wc.evaluate_mpmath(constants, n=start))


def compute_ball_radii(start):
    """Compute the radii of the large, middle and small balls for n_0 = `start`."""
    middle_radius = compute_R_wc(start)
    return [2 * middle_radius, middle_radius, epsilon]


max_epsilon = compute_R_wc(1)
if epsilon > max_epsilon:
    raise td.ProblemError(
        f"This page draws epsilon as the smallest of three balls, so it must be at most "
        f"R_wc(1) = {max_epsilon:.6g} on this problem, not {epsilon:.6g}."
    )

# %%
LOG_COMPRESSION = 9  # a factor e^9 in distance adds 1 to the plotted radius
linear_range = max(main_problem.error(runs).max(), epsilon)


def compress_distance(distance):
    """Map a distance to a plotted radius: linearly up to `linear_range`, then logarithmically."""
    ratio = distance / linear_range
    return np.minimum(ratio, 1) + np.log(np.maximum(ratio, 1)) / LOG_COMPRESSION


def project_to_plane(theta):
    """Map iterates to complex numbers, by their error norm and first two error coordinates."""
    # The zero column is the second coordinate if d = 1.
    error = np.pad(theta - main_problem.theta_star, ((0, 0), (0, 1)))
    angle = np.arctan2(error[:, 1], error[:, 0])
    return compress_distance(main_problem.error(theta)) * np.exp(1j * angle)


# %%
PHASE_STYLES = {
    "large steps": {"color": "#56B4E9", "linestyle": "-"},
    "moderate steps": {"color": "#332288", "linestyle": "-"},
    "small steps": {"color": "#882255", "linestyle": "-"},
}
unit_circle = np.exp(2j * np.pi * np.linspace(0, 1, 73))


def draw_balls(plane_ax, error_ax):
    """Draw the three balls as circles in `plane_ax` and as horizontal lines in `error_ax`."""
    labels = [r"$2R_{\mathrm{wc}}(n_0)$", r"$R_{\mathrm{wc}}(n_0)$", r"$\epsilon$"]
    alignments = ["bottom", "top", "top"]
    for radius, label, alignment in zip(compute_ball_radii(n_0), labels, alignments, strict=True):
        circle = compress_distance(radius) * unit_circle
        plane_ax.plot(circle.real, circle.imag, linewidth=1.2, **STYLE["paper"])
        error_ax.axhline(radius, linewidth=1.2, label="the three balls", **STYLE["paper"])
        label_factor = 0.9 if alignment == "top" else 1.1
        error_ax.annotate(label, (1.3, radius * label_factor), verticalalignment=alignment)


# %%
def draw_run(plane_ax, error_ax, run):
    """Draw each phase of `run`, and the ODE solution from the start of each phase."""
    phase_ranges = pairwise([0, n_0, n_c, HORIZON])
    for (label, style), (start, end) in zip(PHASE_STYLES.items(), phase_ranges, strict=True):
        in_phase = (start <= n) & (n <= end)
        points = project_to_plane(run[in_phase])
        plane_ax.plot(points.real, points.imag, label=label, linewidth=1.6, **style)
        error_ax.loglog(n[in_phase] + 1, main_problem.error(run[in_phase]), **style)
    for start in (0, n_0, n_c):
        solution = solve_ode_from(run, start)
        points = project_to_plane(solution)
        plane_ax.plot(points.real, points.imag, **STYLE["guide"])
        errors = main_problem.error(solution)
        error_ax.loglog(n[n >= start] + 1, errors, label="ODE solutions", **STYLE["guide"])


def mark_endpoints(plane_ax, run):
    """Mark theta* and the first iterate of `run`."""
    color = STYLE["exact"]["color"]
    point = project_to_plane(run)[0]
    plane_ax.plot(0, 0, "+", color=color)
    plane_ax.plot(point.real, point.imag, "o", markersize=4, color=color)
    plane_ax.annotate(
        r"$\theta_0$", (point.real, point.imag), xytext=(-16, 2), textcoords="offset points"
    )


# %% tags=["headline"]
first_run = runs[0]
fig, (plane_ax, error_ax) = create_figure(columns=2, height=4.4, width_ratios=[1.45, 1])
plane_ax.fill(unit_circle.real, unit_circle.imag, color="#f1f1f1")
draw_balls(plane_ax, error_ax)
draw_run(plane_ax, error_ax, first_run)
mark_endpoints(plane_ax, first_run)
plane_ax.set_title("The run in the plane")
error_ax.set_title("Its error")
plane_ax.set_aspect("equal")
plane_ax.set_axis_off()
y_max = 3 * compute_ball_radii(n_0)[0]
error_ax.set(xlabel="$n + 1$", ylabel=r"$\Vert\theta_n - \theta^*\Vert$", ylim=(None, y_max))

outcome = "ends inside" if main_problem.error(first_run[-1]) <= epsilon else "has yet to enter"
display_figure(
    fig, f"A run and the ODE solutions that it follows. It {outcome} the smallest of three balls."
)
display_markdown(
    f"One run on *{escape_markdown(main_problem.name)}* with step sizes $1/(n+1)$ and "
    f"$\\epsilon = {epsilon:g}$. The phases change at updates $n_0 = {n_0}$ and $n_c = {n_c}$, and "
    "$R_{\\mathrm{wc}}(n_0)$ is the worst-case bound on the error at $n_0$. "
    "(a) The run around $\\theta^*$, to scale in the shaded disc and logarithmic outside it. "
    "(b) Its distance from $\\theta^*$."
)

# %% [markdown]
# The default problem, *star*, has five feature vectors of length $1/2$ on a circle, visited in the order of a five-pointed star, and independent rewards $\pm1$ of equal probability. Any other problem is rescaled if necessary to satisfy A2, which bounds the features and rewards, and is drawn by its first two coordinates.
#
# ## The three phases
#
# With features $\phi$ and $\phi'$ of successive states, reward $r$ and discount factor $\gamma$, let $A=\mathbb E[\phi(\phi-\gamma\phi')^\top]$ and $b=\mathbb E[r\phi]$. The ODE is (13), $\dot\theta=b-A\theta$. Iterate $n$ corresponds to the ODE time $t_n$, the sum of the first $n$ step sizes.
#
# **Large steps, up to $n_0$.** The noise can outweigh the drift, so the proof uses a worst-case bound. On every path, the error at $n_0$ is at most $R_{\mathrm{wc}}(n_0)$, which is linear in $n_0$ ([Lemma 5.4](lemma_5_4.ipynb)). That is the radius of the middle ball. This bound replaces the projection that other analyses use.
#
# **Moderate steps, up to $n_c$.** Let $\theta(t)$ solve the ODE from $\theta_{n_0}$ at time $t_{n_0}$. The run is that solution plus two errors ([Corollary 5.3](lemma_A_1.ipynb)):
#
# $$\theta_n = \theta(t_n) + E^{\mathrm d} + E^{\mathrm m}.$$
#
# The solution's distance from $\theta^*$ never increases. The discretization error $E^{\mathrm d}$ is small ([Lemma 5.7](lemma_5_7.ipynb)), and the accumulated noise $E^{\mathrm m}$ is small with high probability ([Lemma 5.8](lemma_5_8.ipynb)). So with high probability the run stays in the large ball, of radius $2R_{\mathrm{wc}}(n_0)$ ([Lemma 5.9](lemma_5_9.ipynb)). There [the noise is bounded](lemma_5_1.ipynb), as Lemma 5.8 requires for the next update.
#
# **Small steps, from $n_c$ on.** Restart the ODE from $\theta_{n_c}$. With high probability both errors now stay below $\epsilon/3$. Once the solution is within $\epsilon/3$ of $\theta^*$, all later iterates are in the small ball, of radius $\epsilon$ ([Lemma B.1](lemma_B_1.ipynb)).
#
# A run can fail only in the second phase or the third ([Lemma 5.6](lemma_5_6.ipynb)), and
# [Theorem 3.5](theorem_3_5.ipynb) allows each of them half of its failure probability $\delta$.
#
# ## The effect of $n_0$
#
# As $n_0$ increases, the ODE solution from $\theta_{n_0}$ approximates the run more closely, but the middle and large balls grow. The sliders select the run and $n_0$.

# %% tags=["figure"]
N_0_VALUES = [1, 2, 5, 10, 20, 39]
ANY_INDEX = -1  # matches every position of a slider


def build_chart_row(label, points, *, run_index=ANY_INDEX, n_0_index=ANY_INDEX, curve_index=0):
    """Build one curve's data. `curve_index` separates the curves that share a `label`."""
    return {
        "line": label,
        "curve_index": curve_index,
        "run_index": run_index,
        "n_0_index": n_0_index,
        "x": points.real.round(3).tolist(),
        "y": points.imag.round(3).tolist(),
        "point_index": list(range(len(points))),
    }


# %% tags=["figure"]
ball_rows = []
chart_titles = []
for n_0_index, start in enumerate(N_0_VALUES):
    radii = compute_ball_radii(start)
    for curve_index, radius in enumerate(radii):
        circle = compress_distance(radius) * unit_circle
        row = build_chart_row(
            "the three balls", circle, n_0_index=n_0_index, curve_index=curve_index
        )
        ball_rows.append(row)
    radii_text = ", ".join(f"{radius:.3g}" for radius in radii)
    chart_titles.append(f"n₀ = {start}; radii {radii_text}")

# %% tags=["figure"]
# The small steps and the ODE solutions are subsampled to reduce the size of the page.
run_rows = []
for run_index, run in enumerate(runs):
    points = project_to_plane(run[n >= n_c])[::3]
    run_rows.append(build_chart_row("small steps", points, run_index=run_index))
    for n_0_index, start in enumerate(N_0_VALUES):
        points_by_label = {
            "large steps": project_to_plane(run[n <= start]),
            "moderate steps": project_to_plane(run[(start <= n) & (n <= n_c)]),
            "ODE from n₀": project_to_plane(solve_ode_from(run, start))[::4],
        }
        for label, points in points_by_label.items():
            run_rows.append(
                build_chart_row(label, points, run_index=run_index, n_0_index=n_0_index)
            )

# %% tags=["figure"]
max_radius = compute_ball_radii(N_0_VALUES[-1])[0]
y_limit = 1.03 * compress_distance(max_radius)
y_domain = [-y_limit, y_limit]
# Equal scales on both axes keep the balls circular at any chart width.
x_domain = [alt.ExprRef(f"{limit} * width / height") for limit in y_domain]
line_styles = PHASE_STYLES | {"ODE from n₀": STYLE["guide"], "the three balls": STYLE["paper"]}

run_slider = create_slider("run_index", "run", runs)
n_0_slider = create_slider("n_0_index", "n₀", N_0_VALUES, start=3)
slider_filter = (
    "(datum.run_index < 0 || datum.run_index == run_index) && "
    "(datum.n_0_index < 0 || datum.n_0_index == n_0_index)"
)

# %% tags=["figure"]
chart = (
    alt.Chart({"values": ball_rows + run_rows})
    .add_params(run_slider, n_0_slider)
    .transform_filter(slider_filter)
    .transform_flatten(["x", "y", "point_index"])
    .mark_line(clip=True, strokeWidth=1.6, strokeJoin="round")
    .encode(
        alt.X("x:Q", axis=None, scale=alt.Scale(domain=x_domain, nice=False)),
        alt.Y("y:Q", axis=None, scale=alt.Scale(domain=y_domain, nice=False)),
        detail="curve_index:N",
        order="point_index:Q",
        **encode_line_styles(line_styles),
    )
)
display_chart(
    chart,
    title=f"'Run ' + (run_index + 1) + '; ' + {chart_titles}[n_0_index]",
    alt_text="A run, an ODE solution and the three balls, with sliders for the run and for n0.",
)
display_markdown(
    f"{RUN_COUNT} runs of {format_number(HORIZON)} updates on *{escape_markdown(main_problem.name)}*, "
    f"with $n_c = {n_c}$ and $\\epsilon = {epsilon:g}$. Large distances are on a logarithmic scale."
)

# %% [markdown]
# ## Table 1, measured
#
# The paper's Table 1 gives the order of each error in each phase. We measure the largest norm of each error within the phase, and report its 95th percentile over the runs. The ODE restarts with each phase.


# %% tags=["figure"]
@dataclass(frozen=True)
class PhaseErrors:
    """The sizes of the three errors in one phase, each as a number or as text."""

    discretization: float | str
    noise: float | str
    total: float | str


def build_table_row(label, errors):
    """Build a row of the table from a PhaseErrors."""
    return {
        "Phase": label,
        "Discretization": errors.discretization,
        "Noise": errors.noise,
        "Total error": errors.total,
    }


# %% tags=["figure"]
def compute_max_norm_quantile(vectors):
    """Compute the 95th percentile, over the runs, of the largest norm in each run."""
    max_norms = np.linalg.norm(vectors, axis=-1).max(axis=1)
    return np.quantile(max_norms, 0.95)


def measure_phase_errors(full_paths, start, end):
    """Measure the errors from iteration `start` to `end`, with the ODE restarted at `start`."""
    phase_paths = paths.Paths(
        n=full_paths.n[start : end + 1],
        theta=full_paths.theta[:, start : end + 1],
        outcomes=full_paths.outcomes[:, start:end],
    )
    decomposition = ode.decompose_error(main_problem, phase_paths)
    return PhaseErrors(
        discretization=compute_max_norm_quantile(decomposition.discretization),
        noise=compute_max_norm_quantile(decomposition.martingale),
        total=compute_max_norm_quantile(phase_paths.theta - main_problem.theta_star),
    )


# %% tags=["figure"]
TABLE_HORIZON = 3 * n_c
# Fewer runs keep the paths within the size limit of sample_paths if there are many features.
table_run_count = 200 if main_problem.d <= 16 else 100
table_paths = paths.sample_paths(main_problem, TABLE_HORIZON, runs=table_run_count, seed=seed)

R_wc = compute_R_wc(n_0)
phase_limits = [
    PhaseErrors(discretization="none", noise="none", total=R_wc),
    PhaseErrors(discretization=R_wc / 3, noise=R_wc / 2, total=2 * R_wc),
    PhaseErrors(discretization=epsilon / 3, noise=epsilon / 3, total="eventually $\\epsilon$"),
]

# %% tags=["figure"]
table_rows = []
phase_ranges = pairwise([0, n_0, n_c, TABLE_HORIZON])
for name, (start, end), limits in zip(PHASE_STYLES, phase_ranges, phase_limits, strict=True):
    errors = measure_phase_errors(table_paths, start, end)
    table_rows.append(build_table_row(f"**{name.capitalize()}**, {start:,} to {end:,}", errors))
    table_rows.append(build_table_row("bound in the proof", limits))
display_table(table_rows)

digit_count = int(log10(constants.N)) + 1
display_markdown(
    f"{table_run_count} runs on *{escape_markdown(main_problem.name)}*, with $\\epsilon = {epsilon:g}$. "
    "We chose $n_0$ and $n_c$ small enough to simulate. "
    f"For $\\delta = {constants.delta}$ and the ODE's decay rate $\\lambda$ = {format_number(constants.lam)}, "
    "half the least real part of an eigenvalue of $A$, the proof requires "
    f"$n_0 \\ge$ {format_number(constants.N_0, digits=2)} and $n_c \\ge$ {format_number(constants.N_c, digits=2)}. "
    f"Its middle ball then has radius {format_number(constants.R_wc, digits=2)}, "
    f"and its sample size $N$ has {format_number(digit_count)} digits."
)

# %% [markdown]
# Most of those $N$ updates are needed for the ODE to converge from the boundary of the large ball, which no simulated run approaches. [A smaller ball](harmonic_steps.ipynb) gives a far smaller $N$ for the same step sizes.
#
# ## Exercise
#
# Suppose that the ODE shrinks distances by exactly $e^{-\lambda t}$, and take $t_n = \ln n$. A run is at distance $R$ from $\theta^*$ at update $n_c$. At which $n$ does its ODE solution reach the distance $\epsilon$? For $\lambda = 1/10$, how does that $n$ change if $R$ is overestimated by a factor of 1,000?
#
# :::{dropdown} Solution
# Solve $R\,(n_c/n)^\lambda = \epsilon$ to get $n = n_c\,(R/\epsilon)^{1/\lambda}$. A factor $10^3$ in $R$ becomes a factor
# $10^{30}$ in $n$.
# :::

# %% [markdown] tags=["symbols"]
# - $R$: The distance of a run from $\theta^*$ at update $n_c$
