# %% [markdown]
# # Far horizon: when the asymptotic rate applies
#
# **With the step sizes $(n+1)^{-\sigma}$, the mean-square error of TD(0) decays like $n^{-\sigma}$, but it can take billions of updates to reach that asymptote.**
# A larger $\sigma$ gives a faster asymptotic rate, and on the problems here it also delays it. This page computes the exact error up to $n=10^{12}$, and explains the delay.

# %% tags=["parameters"]
problem = "random-walk-19"
sigma = 0.5
seed = 0

# %%
from dataclasses import dataclass

import numpy as np
import sympy as sp
from scipy.linalg import expm, solve_continuous_lyapunov

import td0lib as td
from td0lib.array_types import FloatArray
from td0lib.checks.claim import Claim
from td0lib.model.assumptions import check_noise, check_positive_definite
from td0lib.model.limits import check_size_limit
from td0lib.model.step_schedule import StepSchedule
from td0lib.model.validation import parse_float
from td0lib.publish.formatting import STYLE, escape_markdown, format_number
from td0lib.publish.notebook.figures import create_figure, display_figure
from td0lib.publish.notebook.text import display_markdown, display_table
from td0lib.publish.statement.box import display_claim
from td0lib.truth.moments import asymptotic_covariance

# %%
MAX_FEATURE_COUNT = 150  # limits the cost of the exact error curves
FIXED_PROBLEM_NAMES = ["two-state", "garnet-3", "boyan", "random-walk-5"]
HORIZON = 1e12

claim = Claim("far-horizon")
sigma = parse_float("sigma", sigma, 0, 1, closed=False)
main_problem = td.load(problem).reduced()
check_positive_definite(main_problem)
check_noise(main_problem)
check_size_limit(
    "features for this page, which computes six exact error curves",
    main_problem.d,
    MAX_FEATURE_COUNT,
)
fixed_problems = {name: td.load(name) for name in FIXED_PROBLEM_NAMES}
counts = np.unique(np.geomspace(1, HORIZON, 481).round())  # 40 points per decade

# %% [markdown]
# ## The statement

# %% tags=["figure"]
display_claim(
    "far-horizon",
    hypotheses={
        "Samples": "iid, from a finite problem whose $A$ is positive definite",
        "Step sizes": r"$\alpha_n = (n+1)^{-\sigma}$ with $0 < \sigma < 1$",
    },
    conclusion=[
        "for large $n$, as a formal expansion,",
        r"$$\mathbb E\lVert e_n\rVert^2 \approx \lVert e^{-At_n} e_0\rVert^2 + \alpha_n \operatorname{tr}X + \alpha_n^2 \operatorname{tr}Y + \frac{\sigma}{n} \operatorname{tr}Z$$",
    ],
    where={
        "The error and the ODE time": [
            r"$e_n := \theta_n - \theta^*$",
            r"$t_n := \sum_{k<n} \alpha_k$",
        ],
        "The matrix of the asymptote": r"$AX + XA^\top = \Sigma$",
        "The matrix of the second-order term": r"$AY + YA^\top = \mathbb E\,\hat A X \hat A^\top$",
        "The matrix of the tracking term": r"$AZ + ZA^\top = X$",
        "One sample": [
            r"$\hat A := \phi (\phi - \gamma \phi')^\top$",
            r"$\xi := r \phi - \hat A \theta^*$",
            r"$\Sigma := \mathbb E\,\xi \xi^\top$",
        ],
    },
    note="The expansion is tested against the exact error. Its remainder is not bounded.",
)

# %% [markdown]
# The four terms are, in order:
#
# - The **transient**: the initial error, as the ODE reduces it.
# - The **asymptote**: the error that the noise sustains, which is the subject of Remark 3.3.
# - The **second-order term**, which matters while the step size is large.
# - The **tracking term**: the error follows the decreasing step size with a delay.
#
# The **settling time** is the first $n$ from which $w_n=\mathbb E\lVert e_n\rVert^2$ stays within 10% of the asymptote.
# The expansion is not an upper bound; for one, see [the sharp bound](mse_bound.ipynb).
#
# ## Where the terms come from
#
# One update maps the error $e$ to $(I-\alpha\hat A)e+\alpha\xi$. Put $L(C)=AC+CA^\top$ and $G(C)=\mathbb E\,\hat AC\hat A^\top$. Once the mean of $e_n$ is negligible, its second moment $C_n=\mathbb E\,e_ne_n^\top$ obeys
#
# $$C_{n+1}-C_n=-\alpha_nL(C_n)+\alpha_n^2\big(\Sigma+G(C_n)\big).$$
#
# Try $C_n=\alpha_nX+\alpha_n^2Y+\frac\sigma nZ$. The leading term of the left side is $(\alpha_{n+1}-\alpha_n)X$, and the step size decreases at the relative rate $\sigma/n$.

# %%
n, sigma_symbol, alpha = sp.symbols("n sigma alpha", positive=True)
step_ratio = ((n + 1) / (n + 2)) ** sigma_symbol
rate_limit = sp.Limit(n * (step_ratio - 1), n, sp.oo)
claim.prove(r"$n(\alpha_{n+1}/\alpha_n-1)$ tends to $-\sigma$", rate_limit, "==", -sigma_symbol)

# %% [markdown]
# Write $L$ and $G$ as matrices that act on the entries of $C$. Substitute the trial solution and $L(X)=\Sigma$ on the right side, and subtract the leading term $-\frac{\sigma\alpha}{n}X$ of the left.

# %%
D = sp.Symbol("D", integer=True, positive=True)  # the number of entries of C
L = sp.MatrixSymbol("L", D, D)
G = sp.MatrixSymbol("G", D, D)
X = sp.MatrixSymbol("X", D, 1)
Y = sp.MatrixSymbol("Y", D, 1)
Z = sp.MatrixSymbol("Z", D, 1)

trial_solution = alpha * X + alpha**2 * Y + sigma_symbol / n * Z
right_side = -alpha * L * trial_solution + alpha**2 * (L * X + G * trial_solution)
left_side = -sigma_symbol * alpha / n * X
leading_terms = alpha**3 * (G * X - L * Y) + sigma_symbol * alpha / n * (X - L * Z)
remainder = alpha**2 * G * (alpha**2 * Y + sigma_symbol / n * Z)
claim.prove(
    "The difference of the two sides, by order",
    right_side - left_side,
    "==",
    leading_terms + remainder,
)

# %% [markdown]
# The terms in $\alpha^3$ and $\sigma\alpha/n$ vanish if $L(Y)=G(X)$ and $L(Z)=X$. That defines $Y$ and $Z$. What remains is smaller by a factor $\alpha_n$ or $n^{\sigma-1}$.
#
# Relative to the asymptote, the second-order term decays like $n^{-\sigma}$ and the tracking term like $n^{\sigma-1}$. The transient is negligible only when $t_n\approx n^{1-\sigma}/(1-\sigma)$ is several times $1/\lambda$,
# where $\lambda$ is the least real part of an eigenvalue of $A$. So the settling time grows like $\lambda^{-1/(1-\sigma)}$.


# %%
@dataclass(frozen=True)
class Expansion:
    """The four terms of the expansion of w_n, each with one value for each iteration count."""

    asymptote: FloatArray
    transient: FloatArray
    second_order: FloatArray
    tracking: FloatArray

    @property
    def relative_excess(self):
        """The predicted value of w_n / asymptote - 1."""
        return (self.transient + self.second_order + self.tracking) / self.asymptote


# %%
def compute_expansion(td_problem, iteration_counts, sigma):
    """Compute the terms of the expansion at `iteration_counts`, with no recursion."""
    X = asymptotic_covariance(td_problem)
    weights = td_problem.prob * (td_problem.psi @ X * td_problem.psi).sum(axis=1)
    G_of_X = td_problem.phi.T @ (weights[:, None] * td_problem.phi)
    Y = solve_continuous_lyapunov(td_problem.A, G_of_X)
    Z = solve_continuous_lyapunov(td_problem.A, X)

    alpha_n = StepSchedule(sigma)(iteration_counts)
    # The sum of the step sizes, approximated by an integral with the midpoint rule.
    t_n = ((iteration_counts + 0.5) ** (1 - sigma) - 0.5 ** (1 - sigma)) / (1 - sigma)
    initial_error = td_problem.theta0 - td_problem.theta_star
    ode_errors = expm(-td_problem.A * t_n[:, None, None]) @ initial_error
    return Expansion(
        asymptote=alpha_n * np.trace(X),
        transient=(ode_errors**2).sum(axis=1),
        second_order=alpha_n**2 * np.trace(Y),
        tracking=sigma / iteration_counts * np.trace(Z),
    )


# %%
SETTLING_TOLERANCE = 0.1


def compute_relative_excess(td_problem, iteration_counts, sigma):
    """Compute the exact value of w_n / asymptote - 1 at `iteration_counts`."""
    alpha_n = StepSchedule(sigma)(iteration_counts)
    asymptote = alpha_n * np.trace(asymptotic_covariance(td_problem))
    return td.exact_mse(td_problem, iteration_counts, sigma) / asymptote - 1


def find_settling_time(relative_excess):
    """Find the first of counts[1:] from which the excess stays within tolerance, or infinity."""
    violations = np.flatnonzero(abs(relative_excess) > SETTLING_TOLERANCE)
    settling_index = violations.max(initial=0) + 1
    return counts[settling_index] if settling_index < len(counts) else np.inf


# %%
def compute_stepwise_mse(td_problem, step_count, sigma):
    """Compute w_n at n = `step_count` by the second-moment recursion, one update at a time."""
    # The update is linear in z = (e, 1): z' = z - alpha u (v . z), with u and v set by the sample.
    u = np.column_stack([td_problem.phi, np.zeros_like(td_problem.prob)])
    v = np.column_stack([td_problem.psi, -td_problem.td_error])
    mean_matrix = u.T @ (td_problem.prob[:, None] * v)
    z = np.append(td_problem.theta0 - td_problem.theta_star, 1)
    moment = np.outer(z, z)
    for step_size in StepSchedule(sigma)(np.arange(step_count)):
        linear_term = step_size * (mean_matrix @ moment + moment @ mean_matrix.T)
        weights = td_problem.prob * (v @ moment * v).sum(axis=1)
        quadratic_term = step_size**2 * u.T @ (weights[:, None] * u)
        moment = moment - linear_term + quadratic_term
    return np.trace(moment[:-1, :-1])


# %% [markdown]
# ## Checking the exact error
#
# Taking $10^{12}$ steps of the recursion is infeasible, so [`exact_mse`](../book/manual/simulation.md) advances many updates at a time and estimates its own error. We check it at small and at large $n$.
# At small $n$, it must match the recursion taken one update at a time, and a simulation must not exceed it.

# %%
STEPWISE_HORIZON = 10_000
SIMULATED_COUNTS = [100, 1000, 10_000]
RUN_COUNT = 4000

boyan = fixed_problems["boyan"]
claim.compare(
    "The exact error agrees with 10,000 single updates on Boyan's chain",
    td.exact_mse(boyan, STEPWISE_HORIZON, sigma=0.5),
    "==",
    compute_stepwise_mse(boyan, STEPWISE_HORIZON, sigma=0.5),
)

simulation = td.simulate(main_problem, SIMULATED_COUNTS, sigma, runs=RUN_COUNT, seed=seed)
squared_errors = main_problem.error(simulation.theta) ** 2
exact_errors = td.exact_mse(main_problem, SIMULATED_COUNTS, sigma)
claim.sample("Simulated errors are not above the exact ones", squared_errors, "<=", exact_errors)

# %% [markdown]
# At large $n$ the test is stricter than a match with the asymptote. The *excess* of $w_n$ over the asymptote is tiny, and it must match the other terms to 1%.
# We test $n=10^{12}$ on `two-state`, `garnet-3`, `boyan` and `random-walk-5`, with $\sigma=0.3$, where the second-order term dominates, $\sigma=0.5$, and $\sigma=0.6$, where the tracking term does.

# %%
final_count = np.array([HORIZON])
exact_excesses = []
predicted_excesses = []
for td_problem in fixed_problems.values():
    for exponent in (0.3, 0.5, 0.6):
        exact_excesses.append(compute_relative_excess(td_problem, final_count, exponent))
        expansion = compute_expansion(td_problem, final_count, exponent)
        predicted_excesses.append(expansion.relative_excess)
claim.compare(
    "The excess at $10^{12}$ is the one predicted",
    exact_excesses,
    "==",
    predicted_excesses,
    rtol=0.01,
)

# %% [markdown]
# ## The numbers
#
# The table gives the settling time in updates, on a grid with 40 points per decade. No problem is rescaled.

# %%
EXPONENTS = [0.25, 0.5, 0.625, 0.75]
problems = fixed_problems | {problem: main_problem}

# Both dictionaries are keyed by (problem name, exponent).
excess_curves = {}
settling_times = {}
for name, td_problem in problems.items():
    for exponent in EXPONENTS:
        excess = compute_relative_excess(td_problem, counts, exponent)
        excess_curves[name, exponent] = excess
        settling_times[name, exponent] = find_settling_time(excess)


# %% tags=["figure"]
def format_caption_count(count):
    """Format a settling time for a sentence. Infinity means that it exceeds HORIZON."""
    return "more than $10^{12}$" if np.isinf(count) else format_number(count, digits=2)


caption = (
    r"(a) The exact error for four exponents $\sigma$, each beside its asymptote. (b) Their ratio. "
    f"On *{escape_markdown(main_problem.name)}* the exact error settles within 10% of its asymptote "
    f"after {format_caption_count(settling_times[problem, 0.5])} updates at $\\sigma=0.5$, "
    f"and after {format_caption_count(settling_times[problem, 0.75])} at $\\sigma=0.75$."
)

# %% tags=["headline"]
line_styles = ["-", "--", "-.", (0, (3, 1, 1, 1, 1, 1))]
trace_X = np.trace(asymptotic_covariance(main_problem))
fig, (error_ax, ratio_ax) = create_figure(columns=2)
for index, exponent in enumerate(EXPONENTS):
    style = {"color": f"C{index}", "linestyle": line_styles[index]}
    ratio = 1 + excess_curves[problem, exponent]
    asymptote = trace_X * StepSchedule(exponent)(counts)
    error_ax.loglog(counts, ratio * asymptote, label=rf"$\sigma={exponent}$", **style)
    error_ax.loglog(counts, asymptote, label="asymptote", **STYLE["guide"])
    ratio_ax.loglog(counts, ratio, **style)
ratio_ax.axhline(1, **STYLE["guide"])
error_ax.set(title="The error", xlabel="updates $n$", ylabel="exact mean-square error")
ratio_ax.set(title="Over its asymptote", xlabel="updates $n$", ylabel="error / asymptote")
display_figure(
    fig,
    "(a) Exact errors for four step-size exponents, each beside its asymptote. (b) Each error over its asymptote, which tends to one.",
    legend_columns=5,
)
display_markdown(caption)


# %% tags=["figure"]
def format_table_count(count):
    """Format a settling time for the table, rounded to two significant digits."""
    if np.isinf(count):
        return "over $10^{12}$"
    rounded_count = float(f"{count:.2g}")
    return format_number(rounded_count, digits=2)


table_rows = []
for name, td_problem in problems.items():
    row = {
        "Problem": escape_markdown(td_problem.name),
        r"$\lambda$": td_problem.min_eigenvalue_real_part,
    }
    for exponent in EXPONENTS:
        row[rf"$\sigma={exponent}$"] = format_table_count(settling_times[name, exponent])
    table_rows.append(row)
display_table(table_rows)

# %% [markdown]
# The expansion needs no recursion, only three Lyapunov equations and a matrix exponential. It predicts the settling times at $\sigma=0.5$ and $\sigma=0.625$ on the first four problems to within a factor 1.5.

# %%
settling_ratios = []
for name, td_problem in fixed_problems.items():
    for exponent in (0.5, 0.625):
        expansion = compute_expansion(td_problem, counts, exponent)
        predicted_count = find_settling_time(expansion.relative_excess)
        exact_count = settling_times[name, exponent]
        settling_ratios.append(
            np.maximum(predicted_count / exact_count, exact_count / predicted_count)
        )
claim.compare(
    "The predicted and the exact settling times, the larger divided by the smaller",
    settling_ratios,
    "<=",
    1.5,
)

# %% tags=["figure"]
MIN_PLOTTED_RATIO = 1e-30  # the transient underflows to 0, which a log axis cannot show

main_expansion = compute_expansion(main_problem, counts, sigma)
main_excess = compute_relative_excess(main_problem, counts, sigma)
plotted_terms = [
    (main_expansion.transient, "transient", STYLE["paper"]),
    (main_expansion.second_order, "second order", STYLE["other"]),
    (main_expansion.tracking, "tracking", STYLE["repaired"]),
]
max_transient_ratio = (main_expansion.transient / main_expansion.asymptote).max()
y_max = 30 * max(1, max_transient_ratio)

# %% tags=["figure"]
fig, ax = create_figure()
ax.loglog(counts, abs(main_excess), label="exact", **STYLE["exact"])
for term, label, style in plotted_terms:
    ratio = np.maximum(term / main_expansion.asymptote, MIN_PLOTTED_RATIO)
    ax.loglog(counts, ratio, label=label, **style)
ax.axhline(SETTLING_TOLERANCE, label="10%", **STYLE["guide"])
ax.set(xlabel="updates $n$", ylabel="|error / asymptote − 1|", ylim=(1e-7, y_max))
display_figure(
    fig,
    "The distance of the exact error from its asymptote, beside the three terms of the expansion: the transient and two power laws.",
    legend_columns=5,
)
display_markdown(
    f"The other three terms, divided by the asymptote, on *{escape_markdown(main_problem.name)}* at $\\sigma={sigma:g}$. "
    "The tracking term is a large-$n$ limit, so it overstates the error until the transient has decayed."
)

# %% [markdown]
# ## At $\sigma=1$ the rate can be slower than $1/n$
#
# The step sizes $1/(n+1)$ have $t_n\approx\ln n$, so the transient decays only like $n^{-2\lambda}$. That is slower than $1/n$ whenever $\lambda<1/2$.
# The check takes the slope of $\log w_n$ against $\log n$ on `random-walk-5`. It does so from $n=10^{17}$ to $10^{18}$, as the second eigenvalue still contributes at $10^{12}$.

# %%
SLOPE_COUNTS = [1e17, 1e18]  # one decade

random_walk = fixed_problems["random-walk-5"]
lam = random_walk.min_eigenvalue_real_part
log10_errors = np.log10(td.exact_mse(random_walk, SLOPE_COUNTS, sigma=1))
slope = log10_errors[1] - log10_errors[0]
claim.compare(
    r"With $\alpha_n=1/(n+1)$ the slope is $-2\lambda$, to 2%", slope, "==", -2 * lam, rtol=0.02
)

# %% tags=["figure"]
initial_mse, final_mse = td.exact_mse(random_walk, [0, HORIZON], sigma=1)
is_below_final_mse = td.exact_mse(random_walk, counts, sigma=0.5) < final_mse
crossing_count = counts[np.argmax(is_below_final_mse)]
peak_mse = td.exact_mse(random_walk, counts, sigma=1, scale=1 / lam).max()
display_markdown(
    f"In $10^{{12}}$ such updates the mean-square error on `random-walk-5` goes from {format_number(initial_mse)} to {format_number(final_mse)}. "
    f"With $\\sigma=0.5$ it is that low after {format_number(crossing_count)} updates.\n\n"
    "The textbook remedy multiplies the step sizes by $1/\\lambda$. That needs $\\lambda$ to be known, and makes the "
    f"first ones so large that the mean-square error peaks at {format_number(peak_mse)}."
)

# %% [markdown]
# ## Exercise
#
# With one feature, $A=\lambda$ is a number. Find the $n$ at which the tracking term alone falls to 10% of the asymptote, and evaluate it for $\lambda=0.01$ at $\sigma=1/2$ and at $\sigma=3/4$.
#
# :::{dropdown} Solution
# Here $L(Z)=2\lambda Z$, so $Z=X/(2\lambda)$, and the tracking term divided by the asymptote is $\sigma n^{\sigma-1}/(2\lambda)$. It is $1/10$ at $n=(5\sigma/\lambda)^{1/(1-\sigma)}$.
# That is $250^2$ at $\sigma=1/2$, and $375^4$ at $\sigma=3/4$.
# :::

# %% [markdown] tags=["symbols"]
# - $C$, $C_n$: The second moment of the error
# - $L(C)$, $L$: The Lyapunov operator $AC + CA^\top$
# - $G(C)$, $G$: The operator $\mathbb E\,\hat AC\hat A^\top$
# - $X$, $Y$, $Z$: The solutions of $L(X) = \Sigma$, $L(Y) = G(X)$ and $L(Z) = X$
# - $\lambda$: The least real part of an eigenvalue of $A$
