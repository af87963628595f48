# %% [markdown]
# # The step 1/(n+1), without the dimension
#
# **Proved here, beyond the paper.** Under the assumptions of Theorem 3.5, the sample size grows like $\epsilon^{-1/\lambda}$ in place of $\epsilon^{-1-1/\lambda}$, with no factor of $d$. It is still huge on most problems, because this step size really is that slow.

# %% tags=["parameters"]
problem = "two-state"
epsilon = 0.1
delta = 0.05
seed = 0

# %%
import numpy as np
import sympy as sp
from scipy.linalg import expm
from scipy.optimize import brentq

import td0lib as td
from td0lib.checks.claim import Claim
from td0lib.model.assumptions import check_positive_definite
from td0lib.model.limits import check_size_limit
from td0lib.model.validation import parse_float
from td0lib.publish.formatting import STYLE, escape_markdown, format_number
from td0lib.publish.notebook.figures import create_figure, display_figure
from td0lib.publish.notebook.text import display_markdown, display_table
from td0lib.publish.statement.box import display_claim
from td0lib.theory import symbols
from td0lib.theory.bounds import harmonic_envelope
from td0lib.theory.bounds.harmonic_envelope import B, D, H, J, R, X, e_0, m, m_0, m_1, rho
from td0lib.theory.bounds.weighted_norm import compute_candidate_norms, fit_norm
from td0lib.theory.formula import log10, make_symbol
from td0lib.theory.paper import concentration, section_5
from td0lib.theory.symbols import gamma, lam, norm_A

# %%
claim = Claim("harmonic-envelope")
epsilon = parse_float("epsilon", epsilon, 1e-50, 1e50)
delta = parse_float("delta", delta, 1e-300, 1, closed="left")
loaded_problem = td.load(problem)
check_positive_definite(loaded_problem)
main_problem = loaded_problem.rescaled().reduced()
check_size_limit(
    "features for this page, which evaluates Theorem 3.5 at 12 settings", main_problem.d, 200
)

y, s, v = (make_symbol(name) for name in "ysv")
k = make_symbol("time", "k")
step = make_symbol("step", r"\alpha_k")
size = make_symbol("size", r"\lVert e\rVert", nonnegative=True)

# %% [markdown] tags=["symbols"]
# - $N$, $m$: The sample size, and the iteration at which the envelope starts
# - $B$, $D$: The largest norm of a feature vector, and the largest size of a TD error at $\theta^*$
# - $\lambda$, $P$: The exponent of the decay, and the matrix of a norm that contracts at that rate
# - $m_0$, $m_1$, $\xi$: The two constants that bound the noise, and the noise at $\theta^*$
# - $\rho$, $H$, $S$, $R$, $J$, $X$, $Y$: The quantities that the statement defines
# - $q_n$, $q_m$, $y_n$, $G$: The contraction since $m$, the error divided by it, and a bound on one step of it
# - $\beta_k$, $\beta$, $v$: A bound on one martingale difference, and the sum of their squares
# - $Z$, $Z_n$, $Z_m$, $\ell$: A martingale difference, a supermartingale, and a level
# - $x$, $y$, $z$, $s$, $t$, $a$, $b$: Vectors and numbers of one argument
# - $\pi$: The ratio of a circle's circumference to its diameter

# %%
LAMBDA_FRACTIONS = np.array([0.9, 0.97, 0.99])  # of the supremum that Theorem 3.5 allows


def find_best_envelope(td_problem, radius):
    """Return the solution of this page's theorem that ends first, over the candidate norms."""
    solutions = (
        harmonic_envelope.optimize_power_envelope(td_problem, norm, radius, delta)
        for norm in compute_candidate_norms(td_problem)
    )
    return min(solutions, key=lambda solution: solution.end_time)


def compute_envelope_log10_n(td_problem, radius):
    """Return log10 of the N of this page's theorem."""
    return find_best_envelope(td_problem, radius).end_time / np.log(10)


def compute_paper_log10_n(td_problem, radius):
    """Return log10 of the repaired N of Theorem 3.5, minimised over `LAMBDA_FRACTIONS`."""
    log10_sizes = []
    for rate in td_problem.min_eigenvalue_real_part * LAMBDA_FRACTIONS:
        constants = section_5.compute_noise_constants(td_problem, rate)
        counts = concentration.compute_integer_sample_counts(constants, epsilon=radius, delta=delta)
        log10_sizes.append(log10(counts.N))
    return min(log10_sizes)


# %%
EXACT_STEP_COUNT = 1000  # the ODE approximates the later updates


def estimate_noiseless_log10_n(td_problem, radius):
    """Return log10 of the iteration at which TD(0) with no noise enters the ball of `radius`."""
    A = td_problem.A
    error = td_problem.theta0 - td_problem.theta_star
    for n in range(EXACT_STEP_COUNT):
        if np.linalg.norm(error) <= radius:
            return np.log10(max(n, 1))
        error = error - A @ error / (n + 1)

    def compute_excess(time):
        """Return the ODE's error norm at `time`, less `radius`."""
        return np.linalg.norm(expm(-A * time) @ error) - radius

    # At max_time the error is at most radius / exp(1), so the root is bracketed despite rounding.
    min_eigenvalue = np.linalg.eigvalsh(A + A.T)[0]
    max_time = 2 * (1 + np.log(np.linalg.norm(error) / radius)) / min_eigenvalue
    entry_time = brentq(compute_excess, -1, max_time)
    return np.log10(EXACT_STEP_COUNT) + entry_time / np.log(10)


# %% tags=["figure"]
PLOTTED_RUN_COUNT = 30
PLOTTED_HORIZON = 1e5


def plot_envelope(ax):
    """Plot simulated errors on `main_problem` beside this page's envelope."""
    curve = find_best_envelope(main_problem, epsilon).curve
    counts = np.unique(np.geomspace(1, PLOTTED_HORIZON, 200).astype(int))
    simulation = td.simulate(main_problem, counts, sigma=1, runs=PLOTTED_RUN_COUNT, seed=seed)
    ax.loglog(counts, main_problem.error(simulation.theta).T, alpha=0.3, **STYLE["path"])
    ax.plot([], [], label=f"{PLOTTED_RUN_COUNT} runs", **STYLE["path"])

    end_time = max(curve.start + 2, np.log(PLOTTED_HORIZON))
    times = np.linspace(curve.start, end_time, 50)
    ax.plot(np.expm1(times), np.exp(curve(times)), label="this page", **STYLE["ours"])
    y_limits = np.exp(curve.log_Y) * np.array([0.03, 2])
    ax.set(xlabel="updates $n$", ylabel=r"$\|\theta_n-\theta^*\|$", ylim=y_limits)
    ax.set_yscale("log", base=2)
    ax.yaxis.set_major_formatter("{x:.3g}")


# %% tags=["figure"]
radii = epsilon * np.array([1, 0.1, 0.01])
paper_sizes = [compute_paper_log10_n(main_problem, radius) for radius in radii]
envelope_sizes = [compute_envelope_log10_n(main_problem, radius) for radius in radii]
noiseless_sizes = [estimate_noiseless_log10_n(main_problem, radius) for radius in radii]

# %% tags=["headline"]
fig, (error_ax, size_ax) = create_figure(2)
plot_envelope(error_ax)
size_ax.semilogx(radii, paper_sizes, label="Theorem 3.5", **STYLE["paper"])
size_ax.plot(radii, envelope_sizes, label="this page", **STYLE["ours"])
size_ax.plot(radii, noiseless_sizes, label="TD(0) with no noise", **STYLE["exact"])
error_ax.set_title("The envelope")
size_ax.set(title="The sample size", xlabel=r"$\epsilon$", ylabel=r"$\log_{10} N$", ylim=(0, None))
display_figure(
    fig,
    "(a) Simulated errors beside the envelope. "
    "(b) Sample sizes against epsilon, by the paper, by this page and with no noise.",
    legend_columns=4,
)
display_markdown(
    f"On {escape_markdown(main_problem.name)}, scaled to satisfy A2, "
    f"with $\\epsilon$ = {format_number(epsilon)} and $\\delta$ = {format_number(delta)}. "
    "(a) Simulated errors, and the envelope that this page proves. "
    "(b) The sample size $N$ at each accuracy. At this one, "
    f"$\\log_{{10}}N$ is {format_number(paper_sizes[0])} by Theorem 3.5 "
    f"and {format_number(envelope_sizes[0])} here."
)

# %% [markdown]
# ## The statement
#
# Samples are iid, $\theta_0$ is fixed, $\alpha_n=1/(n+1)$, and $e_n=\theta_n-\theta^*$. Features have norm at most $B<\sqrt2$, which A2 implies, and $D$ is the largest size of a TD error at $\theta^*$.
#
# Take $\lambda\in(0,1/2)$ and a norm $|x|^2=\langle x,x\rangle=x^\top Px$ with $P\succeq I$ and $\langle x,Ax\rangle\ge\lambda|x|^2$. Below, $\lVert A\rVert$ is the operator norm for $|\cdot|$, and $\lVert x\rVert\le|x|$ is Euclidean.
#
# The paper's noise is $M_{n+1}=\xi+(A-\hat A)e_n$, with $\hat A=\phi(\phi-\gamma\phi')^\top$ and $\xi$ the noise at $\theta^*$. So $|M_{n+1}|\le m_0+m_1|e_n|$, where $m_0$ is the largest $|\xi|$ and $m_1$ is $\lVert A\rVert$ plus the largest norm of $\hat A$.
#
# Choose a start $m\ge1$ and any $\rho>0$.

# %% tags=["figure"]
display_claim(
    "harmonic-envelope",
    hypotheses={
        "Samples": r"iid, with features of norm at most $B < \sqrt2$",
        "Steps": r"$\alpha_n = 1/(n + 1)$",
        "Norm": r"$P \succeq I$ and $PA + A^\top P \succeq 2\lambda P$, with $0 < \lambda < 1/2$",
        "Start": r"$m \ge 1$ and $Jm_1 < 1$",
    },
    conclusion=[
        r"With probability at least $1 - \delta$, for all $n \ge m$,",
        r"$$\lVert e_n\rVert \le Y\Big(\frac{m + 1}{n + 1}\Big)^{\lambda}$$",
    ],
    where={
        "The first steps": [
            harmonic_envelope.growth_sum,
            harmonic_envelope.almost_sure_radius,
            r"$$R = S\sqrt{\lambda_{\max}(P)}$$",
        ],
        "The later noise": [harmonic_envelope.deviation_factor, harmonic_envelope.stopping_radius],
        "Radius": harmonic_envelope.initial_radius,
    },
    note=r"For the value error, take $P \succeq \mathbb E\,\phi\phi^\top$ in place of $P \succeq I$.",
)

# %% [markdown]
# In words: the first $m$ steps can do only limited harm, and from then on the error falls as $n^{-\lambda}$, as it would with no noise. All the later noise together costs one constant factor.
#
# ## The proof
#
# ### 1. Every path has $\lVert e_m\rVert\le S$
#
# Write the TD error as $z=y-\phi^\top e$, where $|y|\le D+\gamma B\lVert e\rVert$. The update adds $\alpha_kz\phi$ to $e$, and so changes $\lVert e\rVert^2$ by $2\alpha_kz(y-z)+\alpha_k^2z^2\lVert\phi\rVert^2$. This is a parabola in $z$, with its top at most $\alpha_ky^2/(2-\alpha_kB^2)=y^2/(2(k+1)-B^2)$.

# %%
z = make_symbol("td_error", "z", finite=True)
target = make_symbol("target", "y", finite=True)
claim.prove(
    "The top of the parabola",
    2 * z * (target - z) + step * B**2 * z**2,
    "<=",
    target**2 / (2 - step * B**2),
    given=[step * B**2 < 2],
)

# %% [markdown]
# By Cauchy-Schwarz, $y^2\le(D^2/\rho^2+\gamma^2B^2)(\rho^2+\lVert e\rVert^2)$. So step $k$ raises $\ln(\rho^2+\lVert e\rVert^2)$ by at most the first bracket times $1/(2(k+1)-B^2)$. These fractions decrease, so their sum over $k<m$ is at most the first plus an integral, which is $H$. Solving for $\lVert e_m\rVert$ gives $S$.

# %%
target_bound = D + gamma * B * size
slack = (D * size / rho - gamma * B * rho) ** 2  # by Lagrange's identity
growth_rate = sp.cancel((target_bound**2 + slack) / (rho**2 + size**2))
claim.prove("Cauchy-Schwarz", target_bound**2, "<=", growth_rate * (rho**2 + size**2))

# %%
fraction = (step / (2 - step * B**2)).subs(step, 1 / y)
claim.prove(
    "$H$ starts at the first fraction",
    harmonic_envelope.growth_sum(m=1),
    "==",
    fraction.subs(y, 1),
    given=[B**2 < 2],
    names=("H", ""),
)
claim.prove(
    "And grows by their integral",
    sp.diff(harmonic_envelope.growth_sum(m=y), y),
    "==",
    fraction,
    given=[B**2 < 2, y >= 1],
)

# %%
claim.prove(
    "$S$ starts at the first error",
    harmonic_envelope.almost_sure_radius(H=0),
    "==",
    e_0,
    names=("S", ""),
)
claim.prove(
    "And grows at that rate",
    sp.expand(rho**2 + harmonic_envelope.almost_sure_radius.expr**2),
    "==",
    (rho**2 + e_0**2) * sp.exp(growth_rate * H),
    names=(r"\rho^2+S^2", ""),
)

# %% [markdown]
# So $|e_m|\le R$ on every path. On three small problems we can list all paths.

# %%
ENUMERATED_COUNTS = np.arange(1.0, 7)


def compute_max_errors(td_problem):
    """Return the largest error norm over all paths, at each of `ENUMERATED_COUNTS`."""
    errors = (td_problem.theta0 - td_problem.theta_star)[None]  # one row for each path
    max_errors = []
    for n in ENUMERATED_COUNTS:
        td_errors = td_problem.td_error - errors @ td_problem.psi.T  # indexed by [path, outcome]
        increments = td_errors[..., None] * td_problem.phi / n
        errors = (errors[:, None] + increments).reshape(-1, td_problem.d)
        max_errors.append(np.linalg.norm(errors, axis=1).max())
    return max_errors


small_problems = [
    td.load("coin").starting_at([5]),
    td.load("flip").starting_at([-3]),
    td.load("defective"),
]
max_errors = np.concatenate([compute_max_errors(td_problem) for td_problem in small_problems])


# %%
def compute_almost_sure_radii(td_problem):
    """Return R in the Euclidean norm, at each of `ENUMERATED_COUNTS`."""
    euclidean_norm = compute_candidate_norms(td_problem)[0]
    # R depends on neither delta nor lam.
    terms = harmonic_envelope.compute_harmonic_terms(
        td_problem, euclidean_norm, delta=0.05, start_count=ENUMERATED_COUNTS, lam=0.01
    )
    return terms.R


almost_sure_radii = np.concatenate(
    [compute_almost_sure_radii(td_problem) for td_problem in small_problems]
)
claim.compare(
    "Every path of up to six steps",
    max_errors,
    "<=",
    almost_sure_radii,
    exhaustive=True,
    within=1.5,
)

# %% [markdown]
# ### 2. Divide out the contraction
#
# For every $x$, $\ |x-\alpha_kAx|^2\le(1-2\lambda\alpha_k+\lVert A\rVert^2\alpha_k^2)|x|^2$. So $I-\alpha_kA$ has norm at most $q_{k+1}/q_k$, if we define
#
# $$q_m=1,\qquad q_{k+1}=q_k\Big(\frac{k+1}{k+2}\Big)^\lambda e^{\lVert A\rVert^2\alpha_k^2/2}.$$
#
# The powers telescope, and $\sum_{k\ge m}\alpha_k^2\le1/m$. So $q_n$ is between $((m+1)/(n+1))^\lambda$ and $Y/X$ times that. It remains to show that $y_n=e_n/q_n$ stays within $X$.

# %%
exponent = -2 * lam * step + norm_A**2 * step**2
claim.prove("The squared norm", 1 + exponent, "<=", sp.exp(exponent))
power_ratio = ((k + 1) / (k + 2)) ** lam
claim.prove("An exponential below a power", sp.exp(-lam / (k + 1)), "<=", power_ratio)
tail_bound = 1 / k  # on the sum of the squared steps from k on
telescoping_term = tail_bound - tail_bound.subs(k, k + 1)
claim.prove(
    "Each squared step is below a telescoping term", 1 / (k + 1) ** 2, "<=", telescoping_term
)
squared_step_bound = tail_bound.subs(k, m)

# %%
claim.prove(
    "The second-order terms, all together",
    X * sp.exp(exponent.coeff(step, 2) * squared_step_bound / 2),
    "==",
    harmonic_envelope.initial_radius.expr,
    names=("Y", ""),
)

# %% [markdown]
# Now $y_{k+1}$ is a contraction of $y_k$, plus the term $\alpha_kM_{k+1}/q_{k+1}$ of conditional mean zero. Put $G=((m+2)/(m+1))^\lambda$, which bounds $q_k/q_{k+1}$ for all $k\ge m$. While $|y_k|\le X$, that term has norm at most
#
# $$\beta_k=\frac{G}{k+1}\Big(m_0\Big(\frac{k+1}{m+1}\Big)^\lambda+m_1X\Big).$$
#
# Because $\lambda<1/2$, these are square-summable. Use $m+1\ge m$, bound each sum by an integral from $m$, and add by Minkowski's inequality:
#
# $$\Big(\sum_{k\ge m}\beta_k^2\Big)^{1/2}\le\sqrt v:=\frac{G}{\sqrt m}\Big(\frac{m_0}{\sqrt{1-2\lambda}}+m_1X\Big).$$

# %%
G = 1 / power_ratio.subs(k, m)
claim.prove(
    "The ratio of consecutive times only falls",
    (k + 2) / (k + 1),
    "<=",
    (m + 2) / (m + 1),
    given=[k >= m],
)
tail_integral = (y / m) ** (2 * lam) / (y * (1 - 2 * lam))  # from y to infinity
claim.prove(
    "An antiderivative, which vanishes at infinity",
    sp.Derivative(-tail_integral, y),
    "==",
    ((y / m) ** lam / y) ** 2,
    given=[2 * lam < 1],
)

# %%
sqrt_v = G * (m_0 * sp.sqrt(tail_integral.subs(y, m)) + m_1 * X * sp.sqrt(squared_step_bound))
claim.cite(
    "The two sums add",
    "Minkowski's inequality",
    r"\lVert a+b\rVert_{\ell^2}\le\lVert a\rVert_{\ell^2}+\lVert b\rVert_{\ell^2}",
    hypotheses=r"Both converge, since $\lambda<1/2$.",
)

# %% [markdown]
# ### 3. A martingale step in any dimension
#
# Let $Z$ have mean zero and $|Z|\le\beta$. Then for any fixed $x$ and $s>0$,
#
# $$\mathbb E\cosh(s|x+Z|)\le\cosh(s|x|)\cosh(s\beta)\le\cosh(s|x|)\,e^{s^2\beta^2/2}.$$
#
# To see it, note that $|x+Z|^2\le|x|^2+\beta^2+2\langle x,Z\rangle$. The right side lies between $(|x|-\beta)^2$ and $(|x|+\beta)^2$, and its mean is their midpoint. The function $t\mapsto\cosh(s\sqrt t)$ is a power series with positive coefficients, so it is increasing and below its chord. Its mean is thus at most the average of its values at the two ends.
#
# This is where the dimension goes. The paper applies the Azuma-Hoeffding inequality to coordinates and adds up, which brings factors of $d$ into [Lemma 5.8](lemma_5_8.ipynb).


# %%
def expand_cosh(x):
    """Return cosh(x) as a sum of exponentials, which the prover supports."""
    return (sp.exp(x) + sp.exp(-x)) / 2


endpoint_average = (expand_cosh(y + v) + expand_cosh(y - v)) / 2
claim.prove("The average of the two ends", endpoint_average, "==", expand_cosh(y) * expand_cosh(v))
gaussian_check = claim.cite(
    "A Gaussian bound",
    r"The power series, term by term, as $(2j)!\ge2^jj!$",
    r"\cosh y\le e^{y^2/2}",
    hypotheses="It holds for every real $y$.",
)


# %%
def sample_cosh_inequality(probabilities, d, rng):
    """Return both sides at s = 1, for a random x and a random centred Z with `probabilities`."""
    x = rng.normal(size=d) / d**0.5
    uncentered_values = rng.normal(size=(len(probabilities), d)) / d**0.5
    Z = uncentered_values - probabilities @ uncentered_values  # one row for each value
    beta = np.linalg.norm(Z, axis=1).max()
    mean = probabilities @ np.cosh(np.linalg.norm(x + Z, axis=1))
    return mean, np.cosh(np.linalg.norm(x)) * np.cosh(beta)


# %%
RANDOM_DISTRIBUTION_COUNT = 30  # in each dimension, besides the symmetric two-point one
rng = np.random.default_rng(seed)
cosh_pairs = []
for d in (1, 2, 50):
    distributions = [np.array([0.5, 0.5]), *rng.dirichlet(np.ones(4), RANDOM_DISTRIBUTION_COUNT)]
    cosh_pairs += [sample_cosh_inequality(probabilities, d, rng) for probabilities in distributions]
cosh_means, cosh_bounds = np.transpose(cosh_pairs)
cosh_check = claim.compare(
    "The inequality on random distributions in 1, 2 and 50 dimensions",
    cosh_means,
    "<=",
    cosh_bounds,
    within=1.001,
)

# %% [markdown]
# ### 4. All times at once
#
# Stop at the first $n$ with $|y_n|>X$. A contraction can only lower $\cosh(s|\cdot|)$, so by step 3, $\cosh(s|y_n|)\exp(-\frac{s^2}2\sum_{k=m}^{n-1}\beta_k^2)$, stopped there, is a non-negative supermartingale.
#
# It starts at no more than $e^{sR}$, and on stopping it is at least $\frac12e^{sX-s^2v/2}$. Ville's inequality bounds the probability of ever stopping by the ratio of these. With $s=(X-R)/v$ that is $2\exp(-(X-R)^2/2v)$.

# %%
claim.cite(
    "A non-negative supermartingale rarely climbs",
    "Ville's inequality",
    r"\Pr\{Z_n\ge \ell\text{ for some }n\}\le \mathbb E Z_m/\ell",
    hypotheses=[cosh_check, gaussian_check],
)
gap = make_symbol("gap", "(X-R)")
stopping_probability = (2 * sp.exp(-s * gap + s**2 * v / 2)).subs(s, gap / v)

# %% [markdown]
# $X$ is defined by $X-R=\sqrt{2\ln(2/\delta)}\,\sqrt v$, an equation with $X$ on both sides. It has a solution $X\ge R$ when $Jm_1<1$, and it makes the probability $\delta$. That proves the theorem.

# %%
deviation_multiplier = sp.sqrt(2 * sp.log(2 / symbols.delta))
claim.prove(
    r"That gap makes the probability $\delta$",
    stopping_probability.subs(gap, deviation_multiplier * sp.sqrt(v)),
    "==",
    symbols.delta,
    given=[symbols.delta < 1],
)
common_factor = sqrt_v.subs({m_0: 0, m_1: 1, X: 1})  # G / sqrt(m)
noise_factor = sp.simplify(sqrt_v / common_factor)

# %%
claim.prove(
    "$J$ collects the factors of the gap",
    deviation_multiplier * common_factor,
    "==",
    harmonic_envelope.deviation_factor.expr,
    given=[symbols.delta < 1],
)
X_solution = harmonic_envelope.stopping_radius.expr
claim.prove(
    "$X$ solves its equation",
    X_solution - R,
    "==",
    J * noise_factor.subs(X, X_solution),
    given=[J * m_1 < 1, 2 * lam < 1],
)

# %% [markdown]
# ## Beside Theorem 3.5
#
# Assume A2, and take any $\lambda$ that [Theorem 3.5](theorem_3_5.ipynb) allows: positive, and below the real part of every eigenvalue of $A$. Then $\lambda<\operatorname{tr}A/d\le1/(2d)$, so $\lambda<1/2$. A suitable norm exists:
#
# $$P=I+2\lambda\int_0^\infty e^{-(A-\lambda I)^\top t}e^{-(A-\lambda I)t}\,dt\succeq I,\qquad PA+A^\top P=2\lambda P+A+A^\top\succeq2\lambda P.$$

# %%
defective_problem = td.load("defective")
A = defective_problem.A
fitted_rate = 0.9 * defective_problem.min_eigenvalue_real_part
P = fit_norm(A, fitted_rate)
claim.compare(
    "On a problem whose $A$ is not diagonalisable, $P$ solves its equation",
    P @ A + A.T @ P,
    "==",
    2 * fitted_rate * P + A + A.T,
    atol=1e-10,
)
claim.compare(r"And $P\succeq I$", np.linalg.eigvalsh(P), ">=", 1)

# %% [markdown]
# Take $m=\lceil12m_1^2\ln(2/\delta)\rceil$. As $G^2\le3/2$, this makes $Jm_1\le1/2$, so $Y$ is at most a constant times $1+S$. Take any $\rho\ge2D$. Then the rate in $S$ is at most $1/2$, and $H$ is $\frac12\ln m$ plus a bounded term, so $S=O(m^{1/8})$.

# %%
logarithm = make_symbol("logarithm", r"\ln(2/\delta)")
claim.prove(r"$G^2\le3/2$", y ** (2 * lam), "<=", y, given=[y >= 1, 2 * lam <= 1])
claim.prove(
    r"$(Jm_1)^2\le1/4$",
    2 * logarithm / m * sp.Rational(3, 2) * m_1**2,
    "<=",
    sp.Rational(1, 4),
    given=[m >= 12 * m_1**2 * logarithm],
)
claim.prove(
    "The rate in $S$",
    D**2 / rho**2 + gamma**2 * B**2,
    "<=",
    sp.Rational(1, 2),
    given=[rho >= 2 * D, gamma <= 1, 2 * B <= 1],
)

# %% [markdown]
# The envelope is below $\epsilon$ from $N+1=(m+1)\max(1,Y/\epsilon)^{1/\lambda}$ on. For $\epsilon\le1$ this gives
#
# $$N=O\Big(\epsilon^{-1/\lambda}\,\big(\ln\tfrac2\delta\big)^{1+1/(8\lambda)}\Big),\qquad\text{against}\qquad\tilde O\Big(\epsilon^{-1-1/\lambda}\,\big(\ln\tfrac1\delta\big)^{1+1/\lambda}\Big)$$
#
# in Theorem 3.5, of which this is a second proof. Both hide constants that depend on the problem and on $\lambda$. The dimension appears in no formula, but it has not lost all its effect: under A2 it caps $\lambda$ at $1/(2d)$.

# %% tags=["figure"]
TABLE_PROBLEM_NAMES = ("flip", "two-state", "defective", "two-state-scalar", "walk5")


def build_table_row(name):
    """Return log10 N by each method, for the catalog problem `name` rescaled to satisfy A2."""
    td_problem = td.load(name).rescaled()
    return {
        "problem": name,
        "Theorem 3.5": compute_paper_log10_n(td_problem, epsilon),
        "this page": compute_envelope_log10_n(td_problem, epsilon),
        "`samples_needed`": td.samples_needed(td_problem, epsilon, delta, sigma=1).log10_n,
        "no noise": estimate_noiseless_log10_n(td_problem, epsilon),
    }


display_markdown(
    f"Here is $\\log_{{10}}N$ for $\\epsilon$ = {format_number(epsilon)} and $\\delta$ = {format_number(delta)}. "
    "The paper's figure is its repaired $N$, at the best of three values of $\\lambda$ near the largest allowed."
)
display_table(build_table_row(name) for name in TABLE_PROBLEM_NAMES)

# %% [markdown]
# For this page's column the code searches over $m$, $\lambda$ and up to five norms, with $\rho^2$ near $D\sqrt H(\lVert e_0\rVert+D\sqrt H)$. The search sees no sample, so it costs no probability.
#
# `samples_needed` with `sigma=1` returns the least of this page's $N$ and those of the two theorems for any exponent, [from one rate](scalar_envelope.ipynb) and [from Gaussian moments](samples_needed.ipynb). The last column is an estimate, not a bound: the time that TD(0) takes with its noise removed, from 1,000 exact steps and then the ODE. It is 0 where the start is already inside the ball. Where it is large, the fault is the step size, and a smaller $\sigma$ is the cure.
#
# ## Against simulation
#
# The envelope comes close to the paths when $A$ is slow and the start is far, as on `walk5` from 20 in every coordinate. There an envelope half as large is crossed by most runs.

# %%
WALK_RUN_COUNT = 2000
RECORDED_COUNTS = np.unique(np.geomspace(1, 10**4, 200).astype(int))
walk = td.load("walk5").starting_at(np.full(5, 20))
walk_simulation = td.simulate(walk, RECORDED_COUNTS, sigma=1, runs=WALK_RUN_COUNT, seed=seed)
walk_errors = walk.error(walk_simulation.theta)

# %%
WALK_DELTA = 0.05
walk_norm = compute_candidate_norms(walk)[0]
walk_curve = harmonic_envelope.optimize_power_envelope(
    walk, walk_norm, epsilon=0.1, delta=WALK_DELTA
).curve
recorded_times = np.log1p(RECORDED_COUNTS)
is_covered = recorded_times >= walk_curve.start
envelope_radii = np.exp(walk_curve(recorded_times[is_covered]))
peak_ratios = (walk_errors[:, is_covered] / envelope_radii).max(axis=1)
claim.sample("Runs that cross the envelope", peak_ratios > 1, "<=", WALK_DELTA, naive=True)
claim.sample("Runs that cross half of it", peak_ratios > 0.5, ">=", 0.5, upper_bound=1)

# %% tags=["figure"]
display_markdown(
    f"At {format_number(is_covered.sum())} times up to {format_number(RECORDED_COUNTS[-1])}, "
    f"the closest of {format_number(len(peak_ratios))} runs came to "
    f"{format_number(peak_ratios.max(), 2)} of the envelope."
)

# %% [markdown]
# ## Exercise
#
# Take one feature, so that $A$ is a number in $(0,1/2)$, and a start other than $\theta^*$. Show that the *mean* error falls no faster than $n^{-A}$, up to a constant.
#
# :::{dropdown} Solution
# The noise has mean zero, so $\mathbb Ee_n=e_0\prod_{k=1}^{n}(1-A/k)$. For $x\le1/2$ we have $\ln(1-x)\ge-x-x^2$. The logarithm of the product is thus at least $-A(1+\ln n)-A^2\pi^2/6$, and $|\mathbb Ee_n|$ is at least a constant times $n^{-A}$. The mean alone needs about $\epsilon^{-1/A}$ steps, which is this page's power of $\epsilon$ at $\lambda=A$.
# :::
