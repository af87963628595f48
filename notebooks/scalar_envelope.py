# %% [markdown]
# # An envelope with one rate for all directions
#
# **Proved here, beyond the paper.** For any step exponent $\sigma\in(0,1]$ there is a radius that tends to zero and that, with probability $1-\delta$, the error never exceeds. It needs only a few constants of the problem, so it serves at any size and any time. It is less sharp than [the sample size from Gaussian moments](samples_needed.ipynb), which relies on it for the far future.

# %% tags=["parameters"]
problem = "random-walk-5"
sigma = 0.6
epsilon = 0.1
delta = 0.05
offset = 1.0
seed = 0

# %%
from dataclasses import dataclass

import numpy as np
import sympy as sp

import td0lib as td
from td0lib.array_types import FloatArray
from td0lib.checks.claim import Claim
from td0lib.guarantees.envelope_search import EnvelopeSearch
from td0lib.model.assumptions import check_positive_definite
from td0lib.model.limits import check_size_limit
from td0lib.model.step_schedule import StepSchedule
from td0lib.model.validation import parse_float
from td0lib.publish.formatting import STYLE, escape_markdown, format_number
from td0lib.publish.notebook.figures import create_figure, display_figure
from td0lib.publish.notebook.text import display_markdown
from td0lib.publish.statement.box import display_claim
from td0lib.theory import symbols
from td0lib.theory.bounds import envelope
from td0lib.theory.bounds.envelope import (
    F,
    K,
    L,
    a,
    alpha,
    beta,
    c,
    eta,
    g_0,
    g_1,
    g_2,
    kappa,
    nu,
    r,
    tau,
    u,
    w,
)
from td0lib.theory.bounds.log_time import compute_log_step_integral
from td0lib.theory.bounds.rms_bound import RmsBound
from td0lib.theory.bounds.weighted_norm import compute_candidate_norms
from td0lib.theory.formula import make_symbol

# %%
claim = Claim("scalar-envelope")
sigma = parse_float("sigma", sigma, 0, 1, closed="right")
epsilon = parse_float("epsilon", epsilon, 1e-50, 1e50)
loaded_problem = td.load(problem)
check_positive_definite(loaded_problem)
main_problem = loaded_problem.reduced()
check_size_limit("features for this page, which tests several norms", main_problem.d, 500)
main_schedule = StepSchedule(sigma, offset=offset)
coin = td.load("coin")
COIN_EPSILON = 0.3  # large enough that a simulation reaches the coin's N
delta = parse_float("delta", delta, 1e-300, 1, closed="left")


def find_envelope(td_problem, radius, probability, schedule):
    """Return the envelope that falls below `radius` first, without the moment theorem."""
    search = EnvelopeSearch(td_problem, "parameter", radius, probability)
    return search.apply_scalar_theorems(schedule).solution


# %%
Q, V, U = (make_symbol(name, nonnegative=True) for name in "QVU")
y, z, h, T, m = (make_symbol(name) for name in "yzhTm")
n_0 = symbols.n_0
step = make_symbol("step", r"\alpha_n")
weight = make_symbol("weight", r"\omega_{n+1}")
inner = make_symbol("inner", r"\langle v,g\rangle", finite=True)
size = make_symbol("size", "|g|", nonnegative=True)
# The library's auxiliary symbols, in the notation of this page.
page_notation = {
    envelope.log_T: sp.log(T),
    envelope.x: sp.log(m + n_0),
    envelope.log_alpha: sp.log(alpha),
    envelope.log_eta_T: sp.log(eta * T),
    envelope.power: 1 - symbols.sigma,
}

# %% [markdown] tags=["symbols"]
# - $N$, $m$: The sample size, and the iteration at which the envelope starts
# - $n_0$, $\alpha$, $T$: The offset of the steps, the step $\alpha_m$, and $(m+n_0)\alpha$
# - $z$, $z_k$: The ratio $(n+n_0)/(m+n_0)$
# - $G$, $P$, $Q$: The matrix of the metric, that of a norm above it, and the drift in that norm
# - $H$, $\xi$: One sample's matrix and its noise at $\theta^*$
# - $a$, $\kappa$, $\nu$, $\tau$, $g_0$, $g_1$, $g_2$, $s$: The constants of the table
# - $r$, $r_n$, $w$, $\beta$: The radius of the noise at $m$ and at $n$, a weight, and the exponent of its growth
# - $c$, $F$, $u$, $\eta$, $K$, $L$, $\delta_v$: The quantities that the statement defines
# - $W$: A bound on the root-mean-square error at $m$
# - $t$: The integral of the step size between two iterations
# - $b_n$, $b_m$, $v_n$, $v_m$, $v$: What remains of the error at $m$, and the noise since then
# - $\omega_n$, $\omega_m$, $\ell_n$, $\ell$: The weight of the squared noise, and a level
# - $U_n$, $U_m$, $U$, $V$, $Z_n$, $Z_m$: The weighted and the plain squared noise, and a supermartingale
# - $g$, $D$: One update divided by its step size, and the change that it makes to $V$
# - $x$, $y$, $y_1$, $y_2$, $h$, $X$, $Y$: Vectors and numbers of one argument

# %% tags=["figure"]
PLOTTED_RUN_COUNT = 30
MAX_LOG10_HORIZON = 5.3  # limits the simulation time when N is large


def plot_envelope(ax, td_problem, solution, radius):
    """Plot simulated errors, the envelope of `solution`, its N and the target `radius`."""
    log10_n = solution.end_time / np.log(10) + np.log10(offset)  # of N + offset
    counts = np.unique(np.geomspace(1, 10 ** min(log10_n + 1, MAX_LOG10_HORIZON), 250).astype(int))
    simulation = td.simulate(
        td_problem, counts, sigma, runs=PLOTTED_RUN_COUNT, seed=seed, offset=offset
    )
    errors = td_problem.error(simulation.theta)
    ax.plot(np.log10(counts + offset), errors.T, alpha=0.25, **STYLE["path"])
    ax.plot([], [], label=f"{PLOTTED_RUN_COUNT} runs", **STYLE["path"])

    times = np.linspace(solution.curve.start, solution.end_time + np.log(10), 200)
    radii = np.exp(solution.curve(times))
    ax.plot(times / np.log(10) + np.log10(offset), radii, label="proved envelope", **STYLE["ours"])
    ax.axhline(radius, label=r"$\epsilon$ and $N$", **STYLE["guide"])
    ax.axvline(log10_n, **STYLE["guide"])
    ax.set(xlabel=r"$\log_{10}(n+n_0)$", yscale="log", ylim=(radius / 10, radius * 15))
    ax.set_title(td_problem.name, parse_math=False)


# %% tags=["headline"]
fig, axes = create_figure(2)
for ax, td_problem, radius in zip(axes, (coin, main_problem), (COIN_EPSILON, epsilon), strict=True):
    plot_envelope(ax, td_problem, find_envelope(td_problem, radius, delta, main_schedule), radius)
axes[0].set_ylabel(r"$\|\theta_n-\theta^*\|$")
display_figure(
    fig, "Simulated errors on two problems, and a proved envelope that is within epsilon from N on."
)
display_markdown(
    f"The step is $(n+n_0)^{{-\\sigma}}$, with $\\sigma$ = {format_number(sigma)} and "
    f"$n_0$ = {format_number(offset)}, and $\\delta$ is {format_number(delta)}. The radius "
    f"$\\epsilon$ is {COIN_EPSILON} on the coin in (a), and {format_number(epsilon)} on "
    f"{escape_markdown(main_problem.name)} in (b)."
)

# %% [markdown]
# ## The setting
#
# Samples are iid from a finite distribution, $\theta_0$ is fixed, and $A$ is positive definite on the span of the features, where we work. Neither A2 nor a projection is used. The steps are $\alpha_n\propto(n+n_0)^{-\sigma}$, with an offset $n_0\ge1$. With $e_n=\theta_n-\theta^*$, one update is
#
# $$e_{n+1}=(I-\alpha_nH)\,e_n+\alpha_n\xi,\qquad H=\phi(\phi-\gamma\phi')^\top,\quad \mathbb EH=A,\quad \mathbb E\xi=0,$$
#
# where $\xi$ is $\phi$ times the TD error at $\theta^*$, and $(H,\xi)$ is drawn afresh each time.
#
# The squared error that we want to bound is $e_n^\top Ge_n$, where $G=I$ for the parameters and $G=\mathbb E\,\phi\phi^\top$ for the values. Take any $P\succeq G$ with $PA+A^\top P\succ0$. A multiple of the identity is one, and a Lyapunov equation gives others that are closer to $G$ or contract faster. Write $\langle x,y\rangle=x^\top Py$ and $|x|^2=\langle x,x\rangle$, so that $|e_n|$ bounds the error. The drift at $x$ is $Q(x)=2\langle x,Ax\rangle$. The proof uses only these constants, each an eigenvalue or a maximum over the outcomes:
#
# | For every $x$ | Meaning |
# |---|---|
# | $Q(x)\ge a\lvert x\rvert^2$, with $a>0$ | the slowest contraction |
# | $\mathbb E\lvert Hx\rvert^2\le\kappa\,Q(x)$ | noise that grows with the error |
# | $\mathbb E\langle x,\xi\rangle^2\le\nu\,Q(x)$ and $\mathbb E\lvert\xi\rvert^2=\tau$ | noise at $\theta^*$: along one direction, and in all |
# | $\lvert\xi\rvert\le g_0$, $\ \lvert Hx\rvert\le g_1\lvert x\rvert$, $\ -\langle x,Hx\rangle\le g_2\lvert x\rvert^2$, with $g_2\ge0$ | the largest single sample |
# | $\mathbb E\lvert x-\alpha Hx\rvert^2\le(1+\alpha\,s(\alpha))\lvert x\rvert^2$, with $s$ increasing | the effect of one step |
#
# The least $s(\alpha)$ is the maximum of $\alpha\,\mathbb E|Hx|^2-Q(x)$ over $|x|=1$. As a maximum of increasing linear functions it is convex and increasing. The code computes it at a few steps and uses the chords between them, which lie above it.

# %%
TESTED_NORM_COUNT = 2  # the Euclidean norm and the first fitted one
TESTED_STEP_SIZE = 0.3


def transform_features(td_problem, norm):
    """Return phi and psi of each outcome, in the coordinates where `norm` is Euclidean."""
    phi = td_problem.phi @ norm.root.T
    psi = td_problem.psi @ np.linalg.inv(norm.root)
    return phi, psi


def compute_slowest_directions(norm, count):
    """Return as rows the `count` eigenvectors of the drift with the least eigenvalues."""
    return np.linalg.eigh(norm.drift).eigenvectors.T[:count]


# %%
def evaluate_table_inequalities(td_problem, norm, x):
    """Return a (value, upper bound) pair for each inequality of the table, at the unit vector `x`."""
    phi, psi = transform_features(td_problem, norm)
    probabilities = td_problem.prob
    Hx = (psi @ x)[:, None] * phi
    xi = td_problem.td_error[:, None] * phi
    drift = 2 * probabilities @ Hx @ x
    Hx_squared = (Hx**2).sum(axis=1)
    xi_squared = (xi**2).sum(axis=1)
    updated_squared = ((x - TESTED_STEP_SIZE * Hx) ** 2).sum(axis=1)
    slope = norm.tabulate_slopes(1).bound_slope(TESTED_STEP_SIZE)
    return [
        (norm.a, drift),
        (probabilities @ Hx_squared, norm.kappa * drift),
        (probabilities @ (xi @ x) ** 2, norm.nu * drift),
        (probabilities @ xi_squared, norm.tau),
        (xi_squared.max(), norm.g_0**2),
        (Hx_squared.max(), norm.g_1**2),
        (-(Hx @ x).min(), norm.g_2),
        (probabilities @ updated_squared, 1 + TESTED_STEP_SIZE * slope),
    ]


# %%
random_directions = np.random.default_rng(seed).normal(size=(10, main_problem.d))
table_pairs = []
for norm in compute_candidate_norms(main_problem)[:TESTED_NORM_COUNT]:
    for direction in np.vstack([compute_slowest_directions(norm, 3), random_directions]):
        unit_vector = direction / np.linalg.norm(direction)
        table_pairs += evaluate_table_inequalities(main_problem, norm, unit_vector)
table_values, table_bounds = np.transpose(table_pairs)
constants_check = claim.compare(
    "The computed constants satisfy the table, outcome by outcome",
    table_values,
    "<=",
    table_bounds,
    atol=1e-12,
)

# %% [markdown]
# ## The statement
#
# Choose a start $m\ge1$, a radius $r>0$, a weight $w>0$ and an exponent $\beta\in(0,\sigma]$. Write $\alpha=\alpha_m$, $T=(m+n_0)\alpha$ and $z=(n+n_0)/(m+n_0)$.


# %% tags=["figure"]
def format_definition(formula):
    """Return `formula` as a displayed equation, in the notation of this page."""
    expression = formula.expr.subs(page_notation | {envelope.log_z: sp.log(z)})
    return f"$${formula.tex} = {sp.latex(expression, ln_notation=True)}$$"


display_claim(
    "scalar-envelope",
    hypotheses={
        "Samples": "iid, with the constants of the table above",
        "Steps": r"$\alpha_n \propto (n + n_0)^{-\sigma}$ with $0 < \sigma \le 1$, and $s(\alpha) < 0$",
        "Noise": r"$c < 3$, $\eta > 0$, $\beta L + \sigma > 1$ and $\delta_v < \delta < 1$",
        "Start": r"$W^2 \ge \mathbb E\lvert e_m\rvert^2$",
    },
    conclusion=[
        r"With probability at least $1 - \delta$, for all $n \ge m$,",
        r"$$\lvert e_n\rvert \le \frac{W}{\sqrt{\delta - \delta_v}}\,e^{s(\alpha)\,t(m,n)/2} + r_n$$",
    ],
    where={
        "Time": r"$t(m,n)$ is the integral of the step size from $m$ to $n$",
        "Jumps": [
            format_definition(envelope.max_increment),
            format_definition(envelope.bernstein_factor),
            format_definition(envelope.noise_feedback),
        ],
        "Drift": [
            format_definition(envelope.drift_rate),
            format_definition(envelope.equilibrium_level),
        ],
        "Level": [
            format_definition(envelope.log_level),
            format_definition(envelope.failure_probability),
        ],
        "Radius": format_definition(envelope.log_radius),
    },
    note=r"If $\tau = 0$ this holds with $\delta_v = r_n = 0$, without the hypothesis on the noise.",
)

# %% [markdown]
# Here $c$ is the largest jump of a weighted squared error, and $F$ and $u$ are corrections for such jumps. That error is pulled at rate $\eta$ towards $K$, and $\delta_v$ bounds the probability that it ever passes a rising level, which starts at $L$.
#
# In words: the error at the start is forgotten at the rate of the slowest direction. The noise that arrives later stays inside $r_n$, which for $\beta=\sigma$ falls like $\sqrt{\alpha_n\ln n}$.
#
# ## The proof
#
# The update is affine, so $e_n=b_n+v_n$ for $n\ge m$, where
#
# $$b_m=e_m,\quad b_{n+1}=(I-\alpha_nH)b_n;\qquad v_m=0,\quad v_{n+1}=(I-\alpha_nH)v_n+\alpha_n\xi.$$
#
# Step 1 bounds $b_n$, except with probability $\delta-\delta_v$. Steps 2 to 5 show $|v_n|\le r_n$, except with probability $\delta_v$; if $\tau=0$ then $v_n=0$ and they are not needed. Step 6 finds $W$.
#
# ### 1. The start is forgotten
#
# For $n\ge m$ we have $s(\alpha_n)\le s(\alpha)$. So each step multiplies the conditional mean of $|b_n|^2$ by at most $e^{\alpha_ns(\alpha)}$, and $|b_n|^2\exp(-s(\alpha)\sum_{k=m}^{n-1}\alpha_k)$ is a non-negative supermartingale with mean at most $W^2$. It stays below $W^2/(\delta-\delta_v)$, except with probability $\delta-\delta_v$. The steps decrease, so their sum is at least $t(m,n)$.

# %%
s = make_symbol("s", finite=True)
factor_check = claim.prove("One factor", 1 + step * s, "<=", sp.exp(step * s))
VILLE_INEQUALITY = r"\Pr\{Z_n\ge \ell\text{ for some }n\}\le \mathbb E Z_m/\ell"
claim.cite(
    "A non-negative supermartingale rarely climbs",
    "Ville's inequality",
    VILLE_INEQUALITY,
    hypotheses=[factor_check, constants_check],
)

# %%
step_indices = np.arange(100, 1000)
start_time = np.log1p(step_indices[0] / offset)  # iteration n is at time ln(1 + n / offset)
end_times = np.log1p((step_indices + 1) / offset)
step_integrals = np.exp(compute_log_step_integral(main_schedule, start_time, end_times))
step_sums = main_schedule(step_indices).cumsum()
claim.compare("The integral is just below the sum", step_integrals, "<=", step_sums, within=1.01)

# %% [markdown]
# ### 2. Weights and levels
#
# We follow $U_n=\omega_n|v_n|^2$ against a level $\ell_n$, with
#
# $$\omega_n=\frac{L}{r^2}z^\beta,\qquad \ell_n=L(1+\beta\ln z).$$
#
# Then $U_n\le\ell_n$ says exactly that $|v_n|\le r_n$. The radius starts at $r$ and never grows.

# %%
omega = L / r**2 * z**beta
r_n = sp.exp(envelope.log_radius(log_z=sp.log(z)))
claim.prove(
    r"$r_n$ is where $U_n$ meets $\ell_n$",
    omega * r_n**2,
    "==",
    L * (1 + beta * sp.log(z)),
    given=[z >= 1],
)
claim.prove("The radius never grows", sp.diff(envelope.log_radius.expr, envelope.log_z), "<=", 0)

# %% [markdown]
# $L$ is defined so that $\omega_{m+1}\alpha_m=w$. Since $\beta\le\sigma$, the product $\omega_{n+1}\alpha_n\propto(n+n_0+1)^\beta(n+n_0)^{-\sigma}$ decreases, so **$\omega_{n+1}\alpha_n\le w$** for all $n\ge m$.

# %%
initial_level = sp.exp(envelope.log_level.expr.subs(page_notation))
first_weight = omega.subs({z: (m + n_0 + 1) / (m + n_0), L: initial_level})
claim.prove(r"At the start, $\omega_{m+1}\alpha_m$ is $w$", first_weight * alpha, "==", w)
log_derivative = sp.Derivative(beta * sp.log(y + 1) - symbols.sigma * sp.log(y), y)
claim.prove("Later it is smaller", log_derivative, "<=", 0, given=[beta <= symbols.sigma])

# %% [markdown]
# The weights grow slowly. With $h=1/(n+n_0)$ we have $\omega_n/\omega_{n+1}=(1+h)^{-\beta}\ge1-\beta h$. Also $(n+n_0)\alpha_n\ge T$ because $\sigma\le1$, so $h\le\alpha_n/T$. Hence
#
# $$\omega_{n+1}-\omega_n\le\omega_{n+1}\alpha_n\,\beta/T.$$

# %%
claim.prove("Bernoulli's inequality", (1 + h) ** -beta, ">=", 1 - beta * h)

# %% [markdown]
# ### 3. One step, from inside the radius
#
# Fix $n\ge m$ and $v=v_n$ with $V=|v|^2\le r^2$, and write $Q=Q(v)$. Means in this step are over the next sample, which is independent of $v$. The step is $\alpha_ng$ with $g=\xi-Hv$, and it changes $V$ by
#
# $$D=2\alpha_n\langle v,g\rangle+\alpha_n^2|g|^2,\qquad \mathbb ED=-\alpha_nQ+\alpha_n^2\,\mathbb E|g|^2.$$
#
# **The largest rise.** From the table, $\langle v,g\rangle\le g_0r+g_2r^2$ and $|g|\le g_0+g_1r$. At those extremes, with $\alpha_n=\alpha$ and $\omega_{n+1}\alpha_n=w$, the rise $\omega_{n+1}D$ equals $c$. It is never more.

# %%
D = 2 * step * inner + step**2 * size**2
extremes = {inner: g_0 * r + g_2 * r**2, size: g_0 + g_1 * r, step: alpha, weight: w / alpha}
claim.prove(
    "The rise at the extremes", (weight * D).subs(extremes), "==", envelope.max_increment.expr
)

sup_inner = make_symbol("sup_inner", r"\langle v,g\rangle_{\max}")
max_size = make_symbol("max_size", r"|g|_{\max}")
step_bounds = [inner <= sup_inner, size <= max_size, step <= alpha, weight * step <= w]
claim.prove(
    "No rise is larger",
    weight * D,
    "<=",
    w * (2 * sup_inner + alpha * max_size**2),
    given=step_bounds,
)

# %% [markdown]
# **The exponential.** Every $y\le c<3$ has $e^y\le1+y+Fy^2/2$. For $y\le0$ that needs only $F\ge1$, and for $y>0$ it follows from $1-y/3\ge1/F$. So
#
# $$\ln\mathbb Ee^{\omega_{n+1}D}\le\omega_{n+1}\mathbb ED+\tfrac F2\,\omega_{n+1}^2\,\mathbb ED^2.$$

# %%
claim.prove("Falls", sp.exp(-y), "<=", 1 - y + y**2 / 2, along=(y, 0))
claim.prove("Rises", (1 - y / 3) * (sp.exp(y) - 1 - y), "<=", y**2 / 2, along=(y, 0))
claim.prove(
    r"$F$ covers every rise up to $c$",
    envelope.bernstein_factor.expr * (1 - y / 3),
    ">=",
    1,
    given=[y <= c, c < 3],
)
claim.prove(
    "With equality at $y=c$",
    1 / envelope.bernstein_factor.expr,
    "==",
    (1 - y / 3).subs(y, c),
    given=[c < 3],
    names=("1/F", ""),
)

# %% [markdown]
# **The variance.** Expand $D^2$. The terms beyond the first carry a factor $|g|^2$, and the rest of each is bounded as the rise was:
#
# $$\omega_{n+1}D^2\le4w\,\alpha_n\langle v,g\rangle^2+2c\,\alpha_n^2|g|^2.$$

# %%
claim.prove(
    "The square of the change",
    sp.expand(D**2),
    "==",
    4 * step**2 * inner**2 + step**3 * size**2 * (4 * inner + step * size**2),
)
claim.prove(
    "Its higher terms",
    weight * step * (4 * inner + step * size**2),
    "<=",
    2 * w * (2 * sup_inner + alpha * max_size**2),
    given=step_bounds,
)

# %% [markdown]
# By Cauchy-Schwarz, $\mathbb E\langle v,Hv\rangle^2\le r^2\kappa Q$. Minkowski's inequality then gives
#
# $$\mathbb E\langle v,g\rangle^2\le(\sqrt\nu+r\sqrt\kappa)^2Q,\qquad \mathbb E|g|^2\le(\sqrt\tau+\sqrt{\kappa Q})^2\le\frac{\tau}{1-u}+\frac{\kappa Q}{u}.$$
#
# The last step holds for any $u\in(0,1)$, and $\eta>0$ forces $u<1$.

# %%
claim.cite(
    "Root mean squares add",
    "Minkowski's inequality",
    r"\sqrt{\mathbb E|X+Y|^2}\le\sqrt{\mathbb E|X|^2}+\sqrt{\mathbb E|Y|^2}",
    hypotheses="The distribution is finite.",
)
inner_square_bound = (sp.sqrt(nu * Q) + r * sp.sqrt(kappa * Q)) ** 2
mean_square_bound = tau / (1 - u) + kappa * Q / u
first_root = make_symbol("first_root", r"\sqrt\tau", nonnegative=True)
second_root = make_symbol("second_root", r"\sqrt{\kappa Q}", nonnegative=True)
claim.prove(
    "Splitting the square",
    (first_root + second_root) ** 2,
    "<=",
    mean_square_bound.subs({tau: first_root**2, Q: second_root**2 / kappa}),
    given=[u < 1],
)

# %% [markdown]
# **Together.** Put these into the bound on the exponential, and divide by $\omega_{n+1}\alpha_n$:
#
# $$\frac{\ln\mathbb Ee^{\omega_{n+1}D}}{\omega_{n+1}\alpha_n}\le-Q+2Fw(\sqrt\nu+r\sqrt\kappa)^2Q+\alpha_n(1+cF)\Big(\frac{\tau}{1-u}+\frac{\kappa Q}{u}\Big).$$
#
# $u$ is defined so that the last term in $Q$ is at most $uQ$. As $\eta>0$, the terms in $Q$ add up to a negative multiple of it, and we may put $aV$ for $Q$. The growth of the weight, from step 2, adds $\beta V/T$. What multiplies $V$ is then $-\eta$, and what is left is at most $\alpha_n\eta K/w$.

# %%
square = make_symbol("square", r"\mathbb E|g|^2")
mean_D = -step * Q + step**2 * square
mean_D_squared = (4 * w * step * inner_square_bound + 2 * c * step**2 * square) / weight
log_mgf_bound = weight * mean_D + F / 2 * weight**2 * mean_D_squared
normalized_bound = sp.expand(log_mgf_bound / (weight * step))
square_coefficient = normalized_bound.coeff(square)

# %%
feedback_coefficient = square_coefficient.subs(step, alpha) * mean_square_bound.coeff(Q)
claim.prove(
    r"The last term in $Q$, at $\alpha_n=\alpha$",
    feedback_coefficient.subs(u, envelope.noise_feedback.expr),
    "==",
    envelope.noise_feedback.expr,
)
V_coefficient = a * (normalized_bound.subs(square, 0).coeff(Q) + u) + beta / T
claim.prove(
    r"The coefficient of $V$ is $-\eta$",
    V_coefficient,
    "==",
    -envelope.drift_rate.expr.subs(page_notation),
)
constant_term = w * square_coefficient * mean_square_bound.subs(Q, 0)
claim.prove(
    r"The rest, times $w$, is $\alpha_n\eta K$",
    constant_term,
    "==",
    step * eta * envelope.equilibrium_level.expr,
    given=[u < 1],
)

# %% [markdown]
# Multiply back, using $\omega_{n+1}\ge\omega_n$ on the negative term and $\omega_{n+1}\alpha_n\le w$ on the positive one. Whenever $|v_n|\le r$,
#
# $$\ln\mathbb E\big[e^{U_{n+1}}\mid v_n\big]\le U_n+\alpha_n\eta\,(K-U_n).\tag{$*$}$$

# %%
omega_n = make_symbol("omega_n", r"\omega_n")
normalized_drift = -eta * V + step * eta * K / w
claim.prove(
    "Multiplying back",
    weight * step * normalized_drift,
    "<=",
    step * eta * (K - omega_n * V),
    given=[omega_n <= weight, weight * step <= w],
)

# %% [markdown]
# So $U_n$ is pulled towards $K$ at rate $\eta$. The left side is a finite sum, and we can test $(*)$ with no sampling. The points lie along the slowest direction, along the samples' own vectors and along random rays, out to the radius, with the parameters that the code picks.


# %%
@dataclass(frozen=True, kw_only=True)
class DriftInequality:
    """The two sides of (*) less U_n, and the contraction alpha_n a U_n, at each test point."""

    lhs: FloatArray
    rhs: FloatArray
    contraction: FloatArray


def concatenate_inequalities(inequalities):
    """Return one `DriftInequality` with the test points of all `inequalities`, in order."""
    return DriftInequality(
        lhs=np.concatenate([inequality.lhs for inequality in inequalities]),
        rhs=np.concatenate([inequality.rhs for inequality in inequalities]),
        contraction=np.concatenate([inequality.contraction for inequality in inequalities]),
    )


# %%
def build_test_points(td_problem, norm, radius):
    """Return points v with |v| <= `radius` as rows, starting with the origin."""
    phi, psi = transform_features(td_problem, norm)
    random_rays = np.random.default_rng(0).normal(size=(4, td_problem.d))
    rays = np.vstack([compute_slowest_directions(norm, 2), phi[:3], psi[:3], random_rays])
    unit_rays = np.array([ray / np.linalg.norm(ray) for ray in rays if ray.any()])
    return np.concatenate([fraction * radius * unit_rays for fraction in (0, -1, -0.5, 0.5, 1)])


def evaluate_drift_inequality(td_problem, norm, *, curve, terms, time_ratio):
    """Evaluate (*) at the test points, at the n with z = `time_ratio`."""
    phi, psi = transform_features(td_problem, norm)
    points = build_test_points(td_problem, norm, curve.r)
    squared_norms = (points**2).sum(axis=1)
    td_errors = td_problem.td_error - points @ psi.T  # indexed by [point, outcome]

    alpha_n = terms.alpha / time_ratio**curve.schedule.sigma
    omega_n = terms.L / curve.r**2 * time_ratio**terms.beta
    reciprocal_count = np.exp(-curve.start) / curve.schedule.offset / time_ratio
    # omega_{n+1} / omega_n - 1, without cancellation at a large n.
    weight_growth = np.expm1(terms.beta * np.log1p(reciprocal_count))
    linear_change = 2 * alpha_n * td_errors * (points @ phi.T)
    quadratic_change = (alpha_n * td_errors) ** 2 * (phi**2).sum(axis=1)
    weighted_change = omega_n * (1 + weight_growth) * (linear_change + quadratic_change)
    log_mgf = np.log1p(np.expm1(weighted_change) @ td_problem.prob)
    return DriftInequality(
        lhs=weight_growth * omega_n * squared_norms + log_mgf,
        rhs=alpha_n * terms.eta * (terms.K - omega_n * squared_norms),
        contraction=alpha_n * norm.a * omega_n * squared_norms,
    )


# %%
FIXED_DELTA = 0.05  # for the checks that do not depend on the parameter delta
# Outside these limits, the step size underflows float64 or the weight overflows it.
MIN_STEP_SIZE = 1e-280
MAX_WEIGHT = 1e280


def evaluate_optimized_inequality(td_problem, norm, schedule, radius):
    """Evaluate (*) at the optimised start and at four times it, or return None outside float64."""
    rms_bound = RmsBound(norm, norm.tabulate_slopes(1), schedule)
    curve = envelope.optimize_envelope(rms_bound, radius, FIXED_DELTA).curve
    terms = envelope.compute_noise_terms(
        norm, schedule, curve.start, curve.r or radius, curve.weight_fraction
    )
    max_level = MAX_WEIGHT * min(curve.r**2, 1)
    if terms.alpha < MIN_STEP_SIZE or max_level < terms.L:
        return None
    inequalities = [
        evaluate_drift_inequality(td_problem, norm, curve=curve, terms=terms, time_ratio=ratio)
        for ratio in (1, 4)
    ]
    return concatenate_inequalities(inequalities)


# %%
noisy_cases = []
for td_problem in (main_problem, td.load("eq10-fails"), td.load("defective")):
    tested_norms = compute_candidate_norms(td_problem)[:TESTED_NORM_COUNT]
    noisy_cases += [(td_problem, norm) for norm in tested_norms if norm.tau > 0]
coin_norm = compute_candidate_norms(coin)[0]

# %%
case_inequalities = [
    evaluate_optimized_inequality(td_problem, norm, main_schedule, epsilon)
    for td_problem, norm in noisy_cases
]
coin_inequality = evaluate_optimized_inequality(coin, coin_norm, StepSchedule(0.5), 0.1)
tested_inequalities = [inequality for inequality in case_inequalities if inequality is not None]
skipped_count = len(noisy_cases) - len(tested_inequalities)
if skipped_count:
    display_markdown(
        f"In {skipped_count} of {len(noisy_cases)} cases the start is too late for 64-bit floats. "
        "Those are not tested."
    )
if coin_inequality is not None:
    tested_inequalities.append(coin_inequality)
all_points = concatenate_inequalities(tested_inequalities)
drift_check = claim.compare(
    "Inequality $(*)$, summed over all outcomes", all_points.lhs, "<=", all_points.rhs, atol=1e-15
)

# %%
claim.compare(
    r"On the coin, it is nearly an equality at $v=0$",
    coin_inequality.lhs[0],
    "<=",
    coin_inequality.rhs[0],
    within=1.1,
)
boundary_index = np.argmax(coin_inequality.contraction)
boundary_contraction = coin_inequality.contraction[boundary_index]
claim.compare(
    "And at the radius, for the part that is due to noise",
    coin_inequality.lhs[boundary_index] + boundary_contraction,
    "<=",
    coin_inequality.rhs[boundary_index] + boundary_contraction,
    within=1.2,
)

# %% [markdown]
# ### 4. A supermartingale, up to a small error
#
# Let $h=\alpha_n\eta$. It is below 1: by Cauchy-Schwarz $Q(x)\le2|x|\sqrt{\kappa Q(x)}$, so $a\le4\kappa$, and then $h\le\alpha a(1-u)\le4u^2(1-u)$.

# %%
claim.prove(
    r"$a\le4\kappa$", a, "<=", 4 * kappa, given=[V > 0, a * V <= Q, 4 * V * kappa * Q >= Q**2]
)
claim.prove(
    r"$u^2$ is at least $\kappa\alpha$", envelope.noise_feedback.expr**2, ">=", kappa * alpha
)
claim.prove("So $h<1$", 4 * u**2 * (1 - u), "<", 1)

# %% [markdown]
# The right side of $(*)$ is the average of $U_n+h$ and $K-1+h$, with weights $1-h$ and $h$. The exponential is convex and $(1-h)e^h\le1$, so
#
# $$\mathbb E\big[e^{U_{n+1}}\mid v_n\big]\le e^{U_n}+\alpha_n\eta\,e^{K-1+\alpha\eta}.$$

# %%
claim.prove("An average", U + h * (K - U), "==", (1 - h) * (U + h) + h * (K - 1 + h))
claim.cite(
    "Convexity",
    "Jensen's inequality for two points",
    r"e^{(1-h)y_1+hy_2}\le(1-h)e^{y_1}+he^{y_2}",
    hypotheses="$0<h<1$, as just shown.",
)
claim.prove("The first weight", (1 - h) * sp.exp(h), "<=", 1)

# %% [markdown]
# ### 5. The infinite tail
#
# Stop at the first $n$ with $U_n>\ell_n$. Until then $|v_n|\le r_n\le r$, so step 4 applies. The levels rise, so
#
# $$Z_n=e^{U_n-\ell_n}+\sum_{k\ge n}\alpha_k\eta\,e^{K-1+\alpha\eta-\ell_k},$$
#
# stopped there, is a non-negative supermartingale. It exceeds 1 on stopping. By Ville's inequality, the probability of ever stopping is at most $Z_m$, which is not random because $U_m=0$.
#
# Now $\alpha_ke^{-\ell_k}=\alpha e^{-L}z_k^{-(\beta L+\sigma)}$, where $z_k=(k+n_0)/(m+n_0)$. This decreases in $k$, so the sum over all $k\ge m$ is at most its first term plus an integral:
#
# $$\sum_{k\ge m}z_k^{-(\beta L+\sigma)}\le1+(m+n_0)\int_1^\infty z^{-(\beta L+\sigma)}\,dz.$$
#
# The integral converges since $\beta L+\sigma>1$. That gives $Z_m\le\delta_v$, and the theorem follows from a union bound with step 1.

# %%
tail_exponent = beta * L + symbols.sigma
tail_integral = z ** (1 - tail_exponent) / (tail_exponent - 1)  # from z to infinity
summand = z**-symbols.sigma * sp.exp(L - L * (1 + beta * sp.log(z)))
tail_check = claim.prove(
    "An antiderivative, which vanishes at infinity",
    sp.Derivative(-tail_integral, z),
    "==",
    summand,
    given=[tail_exponent > 1],
)

# %%
first_term = T / (m + n_0) * eta * sp.exp(K - 1 + alpha * eta - L)
sum_bound = 1 + (m + n_0) * tail_integral.subs(z, 1)
Z_m = sp.exp(-L) + first_term * sum_bound
claim.prove(
    r"The bound on $Z_m$ is $\delta_v$",
    Z_m,
    "==",
    envelope.failure_probability.expr.subs(page_notation),
    given=[tail_exponent > 1],
)
claim.cite(
    "The noise never leaves its radius",
    "Ville's inequality",
    VILLE_INEQUALITY,
    hypotheses=[drift_check, tail_check],
)

# %% [markdown]
# ### 6. The error at the start
#
# Split the error in the same way from time 0, with $b_0=e_0$ and $v_0=0$. By Minkowski's inequality we may take $W=\sqrt{\mathbb E|b_m|^2}+\sqrt{\mathbb E|v_m|^2}$.
#
# Each step multiplies both mean squares by at most $1+\alpha_ks(\alpha_k)$, and adds $\alpha_k^2\tau$ to the second. There is no cross term: it is linear in $v_k$, which has mean zero and is independent of the next sample.
#
# To reach any $m$, go in blocks. Over the steps $k=i,\dots,j-1$, put $s=s(\alpha_i)$, which bounds every $s(\alpha_k)$.
#
# | Case | Factor, at most | Noise added, at most |
# |---|---|---|
# | $s\ge0$ | $(1+\alpha_is)^{j-i}$ | $\tau\alpha_i^2(j-i)$ times the factor |
# | $s<0$ | $e^{s\,t(i,j)}$ | the lesser of $\tau\alpha_i^2(j-i)$ and $\tau\alpha_i/\lvert s\rvert$ |
#
# Only the last entry needs an argument. It is an induction: noise below $\tau\alpha_i/|s|$ is still below it one step later. It uses $\alpha_k|s|\le1$, which holds because no mean square is negative.

# %%
noise_bound = tau * alpha / y  # with alpha for the block's first step and y for |s|
claim.prove(
    r"The induction step, with $\alpha=\alpha_i$ and $y=|s|$",
    (1 - step * y) * V + tau * step**2,
    "<=",
    noise_bound,
    given=[noise_bound >= V, step * y <= 1, step <= alpha],
)

# %%
START_COUNTS = np.array([1, 3, 10, 100, 10**3, 10**4, 10**6])
MAX_LOG_MSE = 700  # keeps the exponential finite in float64
main_mse = td.exact_mse(main_problem, START_COUNTS, sigma, offset=offset)
coin_mse = td.exact_mse(coin, START_COUNTS[-1], 0.5)


def bound_start_mse(td_problem, schedule):
    """Return W^2 at each of `START_COUNTS`, minimised over the candidate norms."""
    log_rms_bounds = []
    for norm in compute_candidate_norms(td_problem):
        rms_bound = RmsBound(norm, norm.tabulate_slopes(1), schedule)
        log_rms_bounds.append(rms_bound(np.log1p(START_COUNTS / schedule.offset)))
    log_mse_bound = 2 * np.min(log_rms_bounds, axis=0)
    return np.exp(np.minimum(log_mse_bound, MAX_LOG_MSE))


# %%
claim.compare(
    r"$W^2$ is above the exact mean-square error",
    main_mse,
    "<=",
    bound_start_mse(main_problem, main_schedule),
    atol=1e-25,
)
# On one block the lesser of the two noise bounds can be 1 / (1 - 1/e) = 1.58 times too large.
claim.compare(
    "On the coin it is close, even after a million steps",
    coin_mse,
    "<=",
    bound_start_mse(coin, StepSchedule(0.5))[-1],
    within=1.6,
)

# %% [markdown]
# ## From the theorem to $N$
#
# Take $r<\epsilon$. As $r_n\le r$, the error is within $\epsilon$ once the first term has fallen to $\epsilon-r$. That is one equation in $t(m,N)$, solved in closed form and rounded up.
#
# The conditions can always be met. Set $\beta=\min(\sigma,aT/4)$, fix a small $w$ and let $m$ grow. Then $u\to0$ and $s(\alpha)\to-a$, while $\beta$ and $\eta$ stay above positive constants and $K$ stays bounded. $L$ grows like $m^\sigma$ and $T$ at most like $m$, so $\delta_v\to0$. And $t(m,n)\to\infty$ with $n$, so $N$ is finite.
#
# [`samples_needed`](../book/manual/samples_needed.md) uses that $\beta$, and searches over $m$, $r$, $w$ and several norms $P$. The search sees no sample, so it costs no probability, and a poor search can only make $N$ larger. For the step $1/(n+1)$ it also tries [the closed form for that step](harmonic_steps.ipynb).
#
# The code works in 64-bit floats, not in interval arithmetic, with times and radii as logarithms. The TD errors, $\theta^*$ and $A$ come from differences of larger numbers, so it first moves each to its safe side by an allowance for rounding. It rounds $L$ down and caps it at $e^{700}$, which can only raise $\delta_v$.

# %%
end_time, main_curve = find_envelope(main_problem, epsilon, delta, main_schedule)
radius_at_N = np.exp(main_curve(end_time * (1 + 1e-12)))  # rounded up, as N is
claim.compare(r"The envelope is within $\epsilon$ at $N$", radius_at_N, "<=", epsilon)

# %% [markdown]
# ## Against simulation
#
# A bound far above every path would pass any simulation. So we test where paths come close: on the coin, with $\sigma=0.6$, $\epsilon=0.3$ and $\delta=0.05$. Few runs may cross the envelope, yet more than $\delta$ of them must cross it once it is shrunk to 0.6 of its size.

# %%
SIMULATION_SIGMA = 0.6
COIN_RUN_COUNT = 1000
RECORDED_COUNTS = np.arange(2000, 30001, 20)
coin_simulation = td.simulate(
    coin, RECORDED_COUNTS, SIMULATION_SIGMA, runs=COIN_RUN_COUNT, seed=seed, epsilon=COIN_EPSILON
)
coin_errors = coin.error(coin_simulation.theta)

# %%
coin_bound = find_envelope(coin, COIN_EPSILON, FIXED_DELTA, StepSchedule(SIMULATION_SIGMA))
recorded_times = np.log1p(RECORDED_COUNTS)
is_covered = recorded_times >= coin_bound.curve.start
envelope_radii = np.exp(coin_bound.curve(recorded_times[is_covered]))
peak_ratios = (coin_errors[:, is_covered] / envelope_radii).max(axis=1)
has_late_exit = coin_simulation.last_exit >= np.expm1(coin_bound.end_time)
claim.sample(r"Runs that leave the ball from $N$ on", has_late_exit, "<=", FIXED_DELTA, naive=True)
claim.sample("Runs that cross the envelope", peak_ratios > 1, "<=", FIXED_DELTA, naive=True)
claim.sample(
    "Runs that cross 0.6 of the envelope", peak_ratios > 0.6, ">=", FIXED_DELTA, upper_bound=1
)

# %% tags=["figure"]
display_markdown(
    f"The envelope is checked at every 20th step to {format_number(RECORDED_COUNTS[-1])}, and the ball at every step. "
    f"The closest of {format_number(len(peak_ratios))} runs came to {format_number(peak_ratios.max(), 2)} of the envelope, "
    f"and one in twenty to {format_number(np.quantile(peak_ratios, 0.95), 2)}."
)

# %% [markdown]
# On other problems this page's $N$ can be far above the simulated count. Step 1 uses only a second moment, so it allows for an error $1/\sqrt\delta$ times too large. Steps 1 and 3 let everything contract at the slowest rate, although on the longer random walks most of the start and of the noise lies in faster directions. And step 3 adds the two kinds of noise as if they always agreed in sign. [The sample size from Gaussian moments](samples_needed.ipynb) removes most of this, and compares the two.
#
# ## Exercise
#
# For $\sigma\le1/2$ the squares of the steps have an infinite sum. Where does the proof get a finite sum in its place, and would a constant level $\ell_n=L$ do?
#
# :::{dropdown} Solution
# The sum in step 5 is $\sum_k\alpha_ke^{-\ell_k}$. A constant level would leave $e^{-L}\sum_k\alpha_k$, which is infinite for every $\sigma\le1$. The logarithm in $\ell_n$ turns the terms into a power $k^{-\sigma-\beta L}$, and $L$ can be made as large as needed by starting later. That causes the factor $\sqrt{\ln n}$ in $r_n$.
# :::
