# %% [markdown]
# # A sample size from Gaussian moments
#
# **Proved here, beyond the paper.** There is a computable $N$ after which, with probability $1-\delta$, no iterate of TD(0) is ever further than $\epsilon$ from $\theta^*$. For step exponents from 0.5 to 0.6 it is usually a few times the count that a simulation finds. The tools are classical, a recursion for moments and Ville's inequality, and we claim no novelty.

# %% tags=["parameters"]
problem = "random-walk-5"
sigma = 0.6
epsilon = 0.1
delta = 0.05
scale = 1.0
offset = 1.0
metric = "parameter"
seed = 0

# %%
from itertools import product

import numpy as np
import sympy as sp
from scipy.signal import convolve2d

import td0lib as td
from td0lib.checks.claim import Claim
from td0lib.guarantees.envelope_search import EnvelopeSearch
from td0lib.model.limits import check_size_limit
from td0lib.model.metric import compute_metric_matrix, parse_metric
from td0lib.model.step_schedule import StepSchedule
from td0lib.model.validation import parse_float
from td0lib.publish.formatting import STYLE, escape_markdown, format_number
from td0lib.publish.notebook.figures import create_figure, display_figure
from td0lib.publish.notebook.text import display_markdown, display_table
from td0lib.publish.statement.box import display_claim
from td0lib.theory import symbols
from td0lib.theory.bounds import gaussian_moments, moment_envelope, noise_terms
from td0lib.theory.bounds.noise_terms import R_1, R_lower, alpha, h, j, k, td_size
from td0lib.theory.formula import make_symbol

# %%
claim = Claim("samples-needed")
sigma = parse_float("sigma", sigma, 0, 1, closed="right")
epsilon = parse_float("epsilon", epsilon, 1e-50, 1e50)
metric = parse_metric(metric)
main_problem = td.load(problem)
check_size_limit("features for this page, which computes 5 sample sizes", main_problem.rank, 500)
options = {"scale": scale, "offset": offset, "metric": metric}
coin = td.load("coin")
COIN_EPSILON = 0.3  # large enough that a simulation reaches the coin's N
FIXED_DELTA = 0.05  # for the checks that do not depend on the parameter delta

# %% [markdown] tags=["symbols"]
# - $N$: The sample size: the first iteration that the guarantee covers
# - $N'$: The last iteration that the theorem covers
# - $m$: The iteration at which the error is split into three parts
# - $n_0$, $\alpha$, $T$: The offset of the steps, the step $\alpha_m$, and $(m+n_0)\alpha$
# - $z$, $z_n$, $z_N$: The ratio $(n+n_0)/(m+n_0)$
# - $G$, $P$: The matrix of the metric, and that of a norm above it
# - $H$, $\xi$, $\zeta$, $\psi$: One sample's matrix $\phi\psi^\top$, its noise $\zeta\phi$, its TD error at $\theta^*$, and $\phi-\gamma\phi'$
# - $B_n$: The mean update $I-\alpha_nA$
# - $\mu_n$, $b_n$, $v_n$: The mean error, what remains of the fluctuation at $m$, and the noise since $m$
# - $\bar\mu_N$, $V_N$, $U_k$: The bounds on those three parts
# - $V$: A bound on the covariance of $e_m$
# - $a$: The rate at which the norm of $P$ contracts in mean square
# - $C$, $C_n$, $q$: The shape of the moments at $m$ and at $n$, and the exponent of its decay
# - $S$: The drift of $C$
# - $R_k$, $R_1$, $K$: The radii of the certificate, and their number
# - $M_r$, $M_0$: The bounds on moments of order $r$
# - $W_k$, $\Gamma_k$, $\Gamma_2$, $c_j$, $c_2$, $c_3$: The noise of one sample in the moment of order $2k$, and its coefficients
# - $h$, $y_2$, $y_3$: A bound on $\lvert\psi^\top x\rvert$, and the unsigned terms of order 2 and 3
# - $Y$, $Y_2$, $Y_3$: Matrices that bound sums with signs
# - $T_i$, $Q$, $w$: The slices of such a sum, the matrix that weighs them, and the vector of a state
# - $\omega$: A bound on $\lvert A\mu_n\rvert_{C^{-1}}$
# - $u$, $x$, $y$, $y_n$: Vectors, or numbers in a scalar check
# - $X$, $Z$, $s$, $s_0$: The two parts of $u^\top v_{n+1}$, and the sizes of its mean and of $X$
# - $g$: A standard normal vector; in the lower bound, a margin
# - $\mathcal M_k$, $\mathcal D_k$, $\Pi_k$: Two Gaussian moments, and the ratio of our moment to a Gaussian's
# - $p$, $J$: The exponent and the integral in the sum over later steps
# - $\Delta_n$: What step $n$ adds to $\lvert v_n\rvert^{2k}$ in conditional mean
# - $f$, $r_N$, $r$, $\rho$: The share of $\delta$ for $b_n$, the proved radius, and its parts; $r$ is also an order
# - $\ell$: A level, or a number of factors

# %% tags=["figure"]
PLOTTED_RUN_COUNT = 30
MAX_LOG10_HORIZON = 5.7  # limits the simulation time when N is large


def plot_envelope(ax, td_problem, sample_size, radius):
    """Plot simulated errors, the envelope of `sample_size`, its N and the target `radius`."""
    log10_horizon = min(sample_size.log10_n + 1, MAX_LOG10_HORIZON)
    counts = np.unique(np.geomspace(1, 10**log10_horizon, 250).astype(int))
    simulation = td.simulate(
        td_problem, counts, sigma, runs=PLOTTED_RUN_COUNT, seed=seed, scale=scale, offset=offset
    )
    differences = simulation.theta - td_problem.theta_star
    errors = np.sqrt(
        np.vecdot(differences @ compute_metric_matrix(td_problem, metric), differences)
    )
    ax.plot(np.log10(counts), errors.T, alpha=0.25, **STYLE["path"])
    ax.plot([], [], label=f"{PLOTTED_RUN_COUNT} runs", **STYLE["path"])

    log10_counts = sample_size.log10_n + np.linspace(0, 2, 200)
    radii = 10 ** sample_size.log10_envelope(log10_counts)
    ax.plot(log10_counts, radii, label="proved envelope", **STYLE["ours"])
    ax.axhline(radius, label=r"$\epsilon$ and $N$", **STYLE["guide"])
    ax.axvline(sample_size.log10_n, **STYLE["guide"])
    ax.set(xlabel=r"$\log_{10} n$", yscale="log", ylim=(radius / 10, radius * 15))
    ax.set_title(td_problem.name, parse_math=False)


# %% tags=["headline"]
coin_size = td.samples_needed(coin, COIN_EPSILON, delta, sigma, **options)
headline_size = td.samples_needed(main_problem, epsilon, delta, sigma, **options)
fig, (left_ax, right_ax) = create_figure(2)
plot_envelope(left_ax, coin, coin_size, COIN_EPSILON)
plot_envelope(right_ax, main_problem, headline_size, epsilon)
left_ax.set_ylabel(f"{metric} error")
display_figure(
    fig, "Simulated errors on two problems, and a proved envelope that is within epsilon from N on."
)
rounded_log10_n = np.ceil(100 * headline_size.log10_n) / 100  # up, so that it remains a bound
display_markdown(
    f"With the step {format_number(scale)}/(n + {format_number(offset)})$^\\sigma$, "
    f"$\\sigma$ = {format_number(sigma)} and $\\delta$ = {format_number(delta)}, "
    f"{escape_markdown(main_problem.name)} in (b) needs at most $10^{{{rounded_log10_n:.2f}}}$ samples "
    f"for $\\epsilon$ = {format_number(epsilon)}. On the coin in (a), $\\epsilon$ = {COIN_EPSILON}."
)

# %% [markdown]
# ## The setting
#
# Samples are iid from a finite distribution, $\theta_0$ is fixed, and $A$ is positive definite on the span of the features, where we work. Neither A2 nor a projection is used. The step $\alpha_n$ is a constant times $(n+n_0)^{-\sigma}$, with an offset $n_0\ge1$. With $e_n=\theta_n-\theta^*$, one update is
#
# $$e_{n+1}=e_n+\alpha_n\,(\zeta-\psi^\top e_n)\,\phi,$$
#
# where $\psi=\phi-\gamma\phi'$ and $\zeta$ is the sample's TD error at $\theta^*$. Write $H=\phi\psi^\top$ and $\xi=\zeta\phi$, so that $\mathbb EH=A$ and $\mathbb E\xi=0$. For a positive definite matrix $C$, write $|x|_C^2=x^\top Cx$. The error is measured by $|e_n|_G$. For the parameters $G=I$, and for the values $G=\mathbb E\,\phi\phi^\top$.
#
# Choose an iteration $m$, and split the error from then on into three parts, $e_n=\mu_n+b_n+v_n$:
#
# | Part | At $m$ | Update | How it is bounded |
# |---|---|---|---|
# | $\mu_n$, the mean | $\mathbb Ee_m$ | $B_n\mu_n$, with $B_n=I-\alpha_nA$ | [computed](moment_enclosures.ipynb) |
# | $b_n$, the early fluctuation | $e_m-\mu_m$ | $(I-\alpha_nH)b_n$ | by its second moment |
# | $v_n$, the later noise | 0 | the rest | by moments of high order |
#
# The work is in $v_n$. Early steps are large and their noise has heavy tails, which is why $v_n$ starts only at $m$. From there it is nearly Gaussian, and we compare its moments with a Gaussian's, direction by direction. Write $\alpha=\alpha_m$, $T=(m+n_0)\alpha$ and $z_n=(n+n_0)/(m+n_0)$.
#
# ## The statement

# %% tags=["figure"]
display_claim(
    "samples-needed",
    hypotheses={
        "Samples": "iid, with $A$ positive definite, and the notation above",
        "Steps": r"$\alpha_n \propto (n + n_0)^{-\sigma}$ with $0 < \sigma \le 1$ and $n_0 \ge 1$",
        "Norm": [
            r"$P \succeq G$ and $a \ge 0$, and for all $x$ and $n \ge m$,",
            r"$$\mathbb E\lvert x - \alpha_n Hx\rvert_P^2 \le (1 - a\alpha_n)\lvert x\rvert_P^2$$",
        ],
        "Shape": [
            r"$C \succ 0$ with $\alpha\lVert A\rVert_C < 1$, and $0 \le q \le \sigma$, and",
            r"$$0 \prec S \preceq AC + CA^\top - \alpha ACA^\top - (q/T)\,C$$",
        ],
        "Radii": [
            r"$0 < R_1 \le \dots \le R_K$, and for each $k \le K$, with the $W_k$ of step 2,",
            r"$$(2k - 1)\,\alpha W_k \preceq R_k^2\,S$$",
        ],
    },
    conclusion=[
        r"Let $m \le N \le N'$, $k \le K$ and $0 < f < 1$. With probability at least $1 - \delta$, "
        r"every $n$ from $N$ to $N'$ has $\lvert e_n\rvert_G \le r_N$, where",
        moment_envelope.exit_radius,
    ],
    where={
        "Mean": r"$\bar\mu_N \ge \lvert\mu_n\rvert_G$ for all $n \ge N$",
        "Early fluctuation": [
            r"$$V_N = \operatorname{tr}(PV)\exp\Big(-a\sum_{n=m}^{N-1}\alpha_n\Big)$$",
            r"for any $V \succeq \operatorname{Cov}(e_m)$",
        ],
        "Later noise": [
            gaussian_moments.total_moment,
            r"$$\Pi_k = \prod_{i=1}^k R_i^2/(2i - 1)$$",
            gaussian_moments.tail_exponent,
            r"$$J = \int_1^{(N' + n_0)/(N + n_0)} z^{-p}\,dz$$",
        ],
        "Gaussian moments": [
            r"with $g$ normal, of mean 0 and covariance $P$,",
            r"$$\mathcal M_k = \mathbb E\,\lvert g\rvert_C^{2k}$$",
            r"$$\mathcal D_k = k\,\mathbb E\,\lvert g\rvert_C^{2k-2}\lvert g\rvert_S^2$$",
        ],
    },
    note=r"$\lVert A\rVert_C$ is the largest $\lvert A^\top u\rvert_C$ with $\lvert u\rvert_C = 1$.",
)

# %% [markdown]
# As the steps shrink, $C$ can approach the covariance of $e_m$, and $R_k^2$ can approach $2k-1$, its value for a Gaussian. The radii exceed that by as much as the noise grows with the error, or comes in rare large samples.
#
# ## The proof
#
# Put $C_n=z_n^{-q}C$ and $M_{2k}=R_1^2\cdots R_k^2$. For odd orders put $M_{2k-1}=M_{2k-2}R_k$, with $M_0=1$. Steps 1 to 3 prove, by induction on $n$:
#
# **Lemma.** For every $n\ge m$, every vector $u$ and every order $r\le2K$,
#
# $$\mathbb E\,|u^\top v_n|^r\le M_r\,|u|_{C_n}^r.$$
#
# It holds at $m$, where $v_m=0$. The odd orders follow from the even ones by the Cauchy-Schwarz inequality. So assume it at $n$, and fix $u$ and $k\le K$.
#
# ### 1. Expand one step
#
# With $x=\mu_n+v_n$, the update gives $u^\top v_{n+1}=X+Z$, where
#
# $$X=u^\top(v_n+\alpha_nA\mu_n),\qquad Z=\alpha_n(u^\top\phi)(\zeta-\psi^\top x).$$
#
# Expand $(X+Z)^{2k}$ and average over the new sample, which is independent of $v_n$. The terms of order 0 and 1 in $Z$ form a tangent to the convex function $y^{2k}$ at $X$. So they add up to at most its value at the mean of $X+Z$, which is $u^\top B_nv_n$. Hence
#
# $$\mathbb E(u^\top v_{n+1})^{2k}\le\mathbb E(u^\top B_nv_n)^{2k}+\sum_{j=2}^{2k}\binom{2k}{j}\mathbb E\,X^{2k-j}Z^j.\tag{$*$}$$

# %%
A, H = (sp.MatrixSymbol(name, 3, 3) for name in "AH")
xi, mu, b, v = (sp.MatrixSymbol(name, 3, 1) for name in (r"\xi", r"\mu_n", "b_n", "v_n"))
step = make_symbol("step", r"\alpha_n")
next_error = (mu + b + v) + step * (xi - H * (mu + b + v))
claim.prove(
    "What remains of the error after its first two parts",
    next_error - (mu - step * A * mu) - (b - step * H * b),
    "==",
    (v + step * A * mu) + step * (xi - H * (mu + v)),
)

# %% [markdown]
# ### 2. Bound the terms of higher order
#
# Let $\omega$ bound $|A\mu_n|_{C^{-1}}$ for all $n\ge m$. Every $M_r^{1/r}$ is at least $R_1$, so by Minkowski's inequality $\mathbb E|X|^r\le M_rs_0^r$, with $s_0=(1+\alpha\omega/R_1)|u|_{C_n}$.
#
# Term $j$ of $(*)$ is a sum of products of $X^{2k-j}$ with $\ell\le j$ linear functions of $v_n$. Hölder's inequality bounds the mean of each by $M_{2k-j+\ell}$ times the sizes of its factors, and $M_{2k-j+\ell}\le M_{2k-j}R_k^\ell$. **So each factor $\psi^\top v_n$ may be replaced by the constant $R_k|\psi|_C$.** For each sample, let
#
# $$h=\sup_{n\ge m}|\psi^\top\mu_n|+R_k|\psi|_C.$$
#
# Then $|\zeta|+h$ stands for the TD error. All but two of the factors $u^\top\phi$ are bounded by $s_0|\phi|_{C_n^{-1}}$, and $\alpha_n|\phi|_{C_n^{-1}}\le\alpha|\phi|_{C^{-1}}$ because $q\le\sigma$. Term $j$ is therefore at most
#
# $$\binom{2k}{2}M_{2k-2}\,s_0^{2k-2}\alpha_n^2\;c_j\,\mathbb E\,(u^\top\phi)^2|\phi|_{C^{-1}}^{j-2}(|\zeta|+h)^j.$$
#
# The coefficients start at $c_2=1$, and each follows from the one before:

# %%
next_binomial_ratio = sp.combsimp(sp.binomial(2 * k, j + 1) / sp.binomial(2 * k, j))
# M_{2k-j-1} / M_{2k-j} is 1 / R_lower, and each order brings one more step size.
claim.prove(
    "The ratio of consecutive coefficients",
    sp.expand(next_binomial_ratio * alpha / R_lower),
    "==",
    noise_terms.coefficient_ratio.expr,
)
claim.cite(
    "Products of linear functions",
    "Hölder's inequality",
    r"\mathbb E\,\lvert y_1\cdots y_r\rvert\le\prod_{i=1}^r(\mathbb E\lvert y_i\rvert^r)^{1/r}",
    hypotheses="The order is at most $2k$, which the induction covers.",
)

# %% [markdown]
# The two largest terms deserve more care, since their parts have signs that cancel between samples. Keep the product $2\zeta\,\psi^\top x$ of order 2 and the cube $\zeta^3$ of order 3 apart. What is left of the two powers is bounded by $y_2$ and $y_3$:

# %%
shift = make_symbol("shift", r"\psi^\top x", finite=True)
zeta = make_symbol("zeta", r"\zeta", finite=True)
worst_case = {zeta: td_size, shift: -h}  # every term of the expansions is then positive
claim.prove(
    "The square without its signed part",
    ((zeta - shift) ** 2 + 2 * zeta * shift).subs(worst_case),
    "==",
    noise_terms.second_order_size.expr,
)
claim.prove(
    "The cube without its signed part",
    ((zeta - shift) ** 3 - zeta**3).subs(worst_case),
    "==",
    noise_terms.third_order_size.expr,
)

# %% [markdown]
# Averaged over the samples, each signed part is a *single* linear function of $v_n$ or of $u$, so the absolute value can be taken after the average. Let $Y_2$ and $Y_3$ be matrices such that, for all $u$ and $n\ge m$,
#
# $$|\mathbb E(u^\top\phi)^2\zeta\psi^\top\mu_n|+R_k\,|\mathbb E(u^\top\phi)^2\zeta\psi|_C\le u^\top Y_2u,$$
#
# $$|\mathbb E(u^\top\phi)^2\zeta^3\phi|_{C^{-1}}\le u^\top Y_3u.$$
#
# The triangle inequality over the states gives such matrices. So does Cauchy-Schwarz, which lets states cancel too: if coordinate $i$ of a vector $w$ is $u^\top T_iu$, then $\lVert w\rVert\le u^\top Yu$ with $Y=\frac12(Q+\sum_iT_iQ^{-1}T_i)$, for any $Q\succ0$. Now define
#
# $$W_k/\Gamma_k=2Y_2+c_3Y_3+\mathbb E\,\phi\phi^\top\Big(y_2+c_3|\phi|_{C^{-1}}y_3+\sum_{j=4}^{2k}c_j|\phi|_{C^{-1}}^{j-2}(|\zeta|+h)^j\Big).$$
#
# The factor $\Gamma_k$ converts $s_0$ into $s=|B_n^\top u|_{C_n}$, which is at least $(1-\alpha\lVert A\rVert_C)|u|_{C_n}$. It tends to 1 with the step.

# %%
u_size = make_symbol("u_size", r"\lvert u\rvert_{C_n}")
s_0 = (1 + alpha * noise_terms.speed / R_1) * u_size
min_s = (1 - alpha * noise_terms.norm_A) * u_size
claim.prove(
    r"The factor $\Gamma_k$",
    noise_terms.step_inflation.expr,
    "==",
    sp.factor(s_0 / min_s) ** (2 * k - 2),
    given=[alpha * noise_terms.norm_A < 1],
)
claim.prove(
    r"At $k=2$ it converts $s^2$ into $s_0^2$",
    sp.cancel(noise_terms.step_inflation(k=2) * min_s**2 - s_0**2),
    "==",
    0,
    names=(r"\Gamma_2s^2-s_0^2", ""),
)

# %% [markdown]
# The sum in $(*)$ is thus at most $\binom{2k}{2}M_{2k-2}\,s^{2k-2}\alpha_n^2\,u^\top W_ku$. The hypothesis on $R_k$ turns this into
#
# $$\mathbb E(u^\top v_{n+1})^{2k}-\mathbb E(u^\top B_nv_n)^{2k}\le k\,M_{2k}\,s^{2k-2}\,\frac{\alpha_n^2}{\alpha}\,|u|_S^2.\tag{$\dagger$}$$

# %%
claim.prove(
    r"At the least radius that the hypothesis allows, the constants of $(\dagger)$ agree",
    sp.expand_func(sp.binomial(2 * k, 2)) * gaussian_moments.excess,
    "==",
    k * gaussian_moments.min_radius.expr**2 / alpha,
)

# %% [markdown]
# ### 3. Close the induction
#
# The induction hypothesis for the vector $B_n^\top u$ bounds $\mathbb E(u^\top B_nv_n)^{2k}$ by $M_{2k}s^{2k}$. With $(\dagger)$ and Bernoulli's inequality,
#
# $$\mathbb E(u^\top v_{n+1})^{2k}\le M_{2k}\Big(s^2+\frac{\alpha_n^2}{\alpha}|u|_S^2\Big)^k.$$
#
# By the hypothesis on $S$, and since $\alpha_n\le\alpha$, we have $s^2\le(1-\alpha_nq/T)|u|_{C_n}^2-\alpha_nz_n^{-q}|u|_S^2$. The last term cancels the noise term of the bracket, because $\alpha_n/\alpha=z_n^{-\sigma}\le z_n^{-q}$. Also $\alpha_n/T\ge1/(n+n_0)$, because $\sigma\le1$. So the bracket is at most $|u|_{C_{n+1}}^2$, and the lemma is proved.

# %%
y, z = (make_symbol(name) for name in "yz")
q = gaussian_moments.q
claim.cite(
    "Absorbing the noise in the power",
    "Bernoulli's inequality",
    r"x^k+k\,x^{k-1}y\le(x+y)^k",
    hypotheses=r"Both numbers are non-negative.",
)
claim.prove(
    "The drift cancels the noise",
    z**-symbols.sigma,
    "<=",
    z**-q,
    given=[z >= 1, q <= symbols.sigma],
)
claim.prove(r"$C_n$ decays slowly enough, with $y=1/(n+n_0)$", 1 - q * y, "<=", (1 + y) ** -q)

# %% [markdown]
# The lemma can be tested with no sampling. With two features and a constant step, the stationary moments up to any order solve a linear system. We compare them with the certificate that the code finds, in 24 directions $u$. The first problem is `defective`, whose $A$ is not diagonalisable, at the step 0.02. The second is `two-state` with a reward of 30 on one sample in 500, at the step 0.002.

# %%
TESTED_ORDER = 4  # of k
CONSTANT_OFFSET = 1e14  # keeps the step constant to ten digits


def compute_stationary_moments(td_problem, step_size):
    """Return E e_1^i e_2^j at index [i, j], for i + j up to 2 `TESTED_ORDER`."""
    size = 2 * TESTED_ORDER + 1
    transition = np.zeros((size, size, size, size))
    for probability, phi, psi, noise in zip(
        td_problem.prob, td_problem.phi, td_problem.psi, td_problem.xi, strict=True
    ):
        matrix = np.eye(2) - step_size * np.outer(phi, psi)
        # Each new coordinate, as a polynomial in the old ones.
        first, second = ([[step_size * noise[i], matrix[i, 1]], [matrix[i, 0], 0]] for i in (0, 1))
        row_start = np.ones((1, 1))
        for i in range(size):
            monomial = row_start
            for power in range(size - i):
                transition[i, power, : len(monomial), : len(monomial)] += probability * monomial
                monomial = convolve2d(monomial, second)
            row_start = convolve2d(row_start, first)
    system = np.eye(size**2) - transition.reshape(size**2, size**2)
    system[0, 0] = 1  # the moment of order 0 is 1
    return np.linalg.solve(system, np.eye(size**2)[0]).reshape(size, size)


def project_moment(moments, directions, order):
    """Return E (u'e)^order for each row u of `directions`."""
    return sum(
        int(sp.binomial(order, i))
        * moments[i, order - i]
        * np.prod(directions ** [i, order - i], 1)
        for i in range(order + 1)
    )


# %%
rare_reward_problem = td.Problem.from_chain(
    [[0.7, 0.3], [0.995, 0.005]], [[1, 0], [-0.5, 30]], np.eye(2) / 2, 0.5, weights=[0.6, 0.4]
)
lemma_cases = [(td.load("defective"), 0.02), (rare_reward_problem, 0.002)]
angles = np.linspace(0, np.pi, 24, endpoint=False)
directions = np.column_stack([np.cos(angles), np.sin(angles)])
orders = np.arange(1, TESTED_ORDER + 1)
exact_moments = []
for td_problem, step_size in lemma_cases:
    moments = compute_stationary_moments(td_problem, step_size)
    exact_moments += [project_moment(moments, directions, 2 * order) for order in orders]


# %%
def bound_stationary_moments(td_problem, step_size):
    """Return the lemma's bound for each of `orders` and `directions`, from a start at theta*."""
    model = moment_envelope.MomentModel(td_problem, "parameter", 1, FIXED_DELTA)
    no_mean = noise_terms.MeanEffect(start=0, td_shifts=0, cross_shifts=0, speed=0)
    schedule = StepSchedule(0.5, step_size * CONSTANT_OFFSET**0.5, CONSTANT_OFFSET)
    certificate = gaussian_moments.find_certificate(model.noise, no_mean, schedule, np.eye(2) / 2)
    variances = np.vecdot(directions @ certificate.C, directions)
    return np.cumprod(certificate.radii**2)[orders - 1, None] * variances ** orders[:, None]


moment_bounds = np.vstack([bound_stationary_moments(*case) for case in lemma_cases])
lemma_check = claim.compare(
    "The lemma against exact moments of orders 2 to 8",
    exact_moments,
    "<=",
    moment_bounds,
    within=1.05,
)

# %% [markdown]
# ### 4. From directions to the norm
#
# Let $u=g$ be normal with covariance $P$. For any fixed $y$, the mean of $(g^\top y)^{2k}$ is $1\cdot3\cdots(2k-1)\,|y|_P^{2k}$. So average the lemma and $(\dagger)$ over $g$, using $s\le|g|_{C_n}$. With $\Delta_n$ the conditional mean of $|v_{n+1}|_P^{2k}-|B_nv_n|_P^{2k}$,
#
# $$\mathbb E|v_N|_P^{2k}\le\Pi_k\mathcal M_k\,z_N^{-qk},\qquad\mathbb E\Delta_n\le\Pi_k\mathcal D_k\,\alpha\,z_n^{-p}.$$
#
# The powers $z_n^{-p}$ decrease, so their sum from $N$ to $N'$ is at most the first plus an integral. Hence $\mathbb E|v_N|_P^{2k}+\sum_n\mathbb E\Delta_n\le U_k$.

# %%
z_N = gaussian_moments.z
added_moment = (alpha * z_N**-symbols.sigma) ** 2 / alpha * (z_N**-q) ** (k - 1)
claim.prove(
    "The exponent $p$",
    sp.expand(sp.log(added_moment / alpha), force=True),
    "==",
    -gaussian_moments.tail_exponent.expr * sp.log(z_N),
)
first_term = gaussian_moments.drift_moment * alpha * z_N**-gaussian_moments.p
later_terms = first_term * gaussian_moments.shifted_count * gaussian_moments.tail_integral
terms = [gaussian_moments.moment * (z_N**-q) ** k, first_term, later_terms]
claim.prove(
    "The moment at $N$, the first term and the integral",
    sum(gaussian_moments.radius_product * term for term in terms),
    "==",
    gaussian_moments.total_moment.expr,
)

# %% [markdown]
# The two Gaussian moments need no integration. They are coefficients of the power series of a determinant, and follow from the traces of powers of $PC$. Gauss-Hermite quadrature, which is exact for polynomials, confirms them.

# %%
C_example = np.array([[2, 0.5], [0.5, 1]])
S_example = np.array([[1, -0.3], [-0.3, 0.2]])
abscissas, weights = np.polynomial.hermite_e.hermegauss(TESTED_ORDER + 1)
points = np.array(list(product(abscissas, repeat=2)))
point_weights = np.outer(weights, weights).ravel() / (2 * np.pi)
C_forms = np.vecdot(points @ C_example, points)
S_forms = np.vecdot(points @ S_example, points)
claim.compare(
    r"$\mathcal M_k$ and $\mathcal D_k$ in two dimensions",
    gaussian_moments.compute_gaussian_moments(C_example, S_example, TESTED_ORDER),
    "==",
    [
        C_forms ** orders[:, None] @ point_weights,
        orders * (C_forms ** (orders[:, None] - 1) @ (S_forms * point_weights)),
    ],
)

# %% [markdown]
# ### 5. All times at once
#
# The conditional mean of $v_{n+1}$ is $B_nv_n$, so $\Delta_n\ge0$ by Jensen's inequality. The same inequality and the hypothesis on $P$ show that $B_n=\mathbb E(I-\alpha_nH)$ does not expand the norm of $P$. So $|v_n|_P^{2k}$, plus the conditional mean of $\Delta_n+\dots+\Delta_{N'-1}$, is a non-negative supermartingale. By Ville's inequality, $|v_n|_P$ exceeds $r$ somewhere from $N$ to $N'$ with probability at most $U_k/r^{2k}$. The sum of the $\Delta_n$ covers all those times, as a union bound would.
#
# By the hypothesis on $P$, $|b_n|_P^2$ is a supermartingale too, with mean at most $V_N$ at $N$. It ever exceeds $\rho^2$ with probability at most $V_N/\rho^2$. The two roots in $r_N$ are the $\rho$ and $r$ that make these probabilities $f\delta$ and $(1-f)\delta$. As $P\succeq G$, the triangle inequality finishes the proof.

# %%
claim.cite(
    "Two supermartingales stay below their levels",
    "Ville's inequality",
    r"\Pr\{y_n\ge \ell\text{ for some }n\ge N\}\le \mathbb E\,y_N/\ell",
    hypotheses=[lemma_check],
)
rho = make_symbol("rho", r"\rho")
r = make_symbol("r")
f = moment_envelope.split
start_moment = rho**2 * f * symbols.delta  # so that V_N / rho^2 is f delta
noise_moment = r ** (2 * k) * (1 - f) * symbols.delta
claim.prove(
    "The radius is the sum of the three parts",
    moment_envelope.exit_radius(start_moment=start_moment, noise_moment=noise_moment),
    "==",
    moment_envelope.mean_size + rho + r,
    given=[f < 1],
    names=("r_N", ""),
)
claim.prove(
    "At $k=1$, with the later noise alone, it is Chebyshev's radius",
    moment_envelope.exit_radius(k=1, mean_size=0, start_moment=0, noise_moment=r**2) ** 2,
    "==",
    r**2 / ((1 - f) * symbols.delta),
    given=[f < 1],
)

# %% [markdown]
# ## From the theorem to $N$
#
# [`samples_needed`](../book/manual/samples_needed.md) takes $\bar\mu_N$, $\omega$ and $V$ from [proved bounds on the mean and the covariance](moment_enclosures.ipynb). It fits $C$ by a few Lyapunov equations. It then finds $R_1,R_2,\dots$ in turn, and verifies each by one eigenvalue. It searches over $m$, $k$, $f$ and $P$ for the first $N$ with $r_N\le\epsilon$. The search sees no sample, so it costs no probability. Each of $b_n$ and $v_n$ may use its own $P$.

# %% tags=["figure"]
display_markdown(
    f"A union bound divides $\\delta$ in three. The radius $r_N$ uses "
    f"{moment_envelope.FIRST_RADIUS_SHARE:.0%} of it. Smaller radii from $2N$, $4N$ and so on use "
    f"{moment_envelope.LATER_RADII_SHARE:.0%}. The times after $N'$ use the last "
    f"{moment_envelope.TAIL_SHARE:.0%}."
)

# %% [markdown]
# Those times are covered by [a simpler theorem](scalar_envelope.ipynb), which gives every direction the slowest rate and whose radius tends to zero. The result is the lesser of this $N$ and that theorem's own.
#
# The code works in 64-bit floats, not in interval arithmetic. Before each eigenvalue is compared with its limit, $A$, $\theta^*$, the TD errors and the matrices are moved to their safe sides by allowances for rounding. No step rests on an estimated error of integration.

# %% [markdown]
# ## A lower bound
#
# While the mean is far enough outside the ball, more than $\delta$ of the runs are outside too. Project $e_n$ on the direction of $\mu_n$, in the inner product of $G$, and let $s^2$ bound the variance of that projection. If $|\mu_n|_G>\epsilon+g$, Cantelli's inequality puts the probability of $|e_n|_G\le\epsilon$ below $s^2/(s^2+g^2)$. The margin $g$ below makes that $1-\delta$, so that no valid $N$ is $n$ or less. This is the field `lower` of the result. It can be close when the initial error decides the count, and may be 0 when the noise does.

# %%
s = make_symbol("s")
gap = moment_envelope.cantelli_gap(variance=s**2)
claim.prove(
    "The margin of the lower bound",
    s**2 / (s**2 + gap**2),
    "==",
    1 - symbols.delta,
    given=[symbols.delta < 1],
)
claim.cite(
    "A one-sided deviation",
    "Cantelli's inequality",
    r"\Pr\{y\le\mathbb Ey-g\}\le s^2/(s^2+g^2)",
    hypotheses="The variance is at most $s^2$.",
)

# %% [markdown]
# ## Against simulation
#
# A bound far above every path passes any simulation. So we test two cases in which a mistake would show.
#
# **All times, not one.** On the coin with $\sigma=0.5$ and $\epsilon=0.3$, the error forgets its past many times over after $N$. Without the sum of the $\Delta_n$, the theorem would cover one iteration only. Far more than $\delta$ of the runs leave the ball after the $N$ that this would give, and the check fails.

# %%
COIN_RUN_COUNT = 1000
COIN_HORIZON = 50_000  # about four times the proved N
coin_exits = td.simulate(
    coin, COIN_HORIZON, 0.5, runs=COIN_RUN_COUNT, seed=seed, epsilon=COIN_EPSILON, keep="summary"
).last_exit

# %%
coin_bound = td.samples_needed(coin, COIN_EPSILON, FIXED_DELTA, 0.5)
claim.sample(
    r"Runs of the coin that leave the ball from $N$ on",
    coin_exits >= coin_bound.n,
    "<=",
    FIXED_DELTA,
)

# %% tags=["figure"]
with gaussian_moments.total_moment.override(gaussian_moments.total_moment(drift_moment=0)):
    single_time_count = td.samples_needed(coin, COIN_EPSILON, FIXED_DELTA, 0.5).n
display_markdown(
    f"With $\\delta$ = {FIXED_DELTA}, the proved $N$ is {format_number(coin_bound.n)}, and "
    f"{np.sum(coin_exits >= coin_bound.n)} of {COIN_RUN_COUNT} runs leave the ball later, in "
    f"{format_number(COIN_HORIZON)} steps. Without the sum, $N$ would be "
    f"{format_number(single_time_count)}, and {np.sum(coin_exits >= single_time_count)} runs do."
)

# %% [markdown]
# **The value of $\delta$.** On nearly Gaussian noise, a bound by moments overstates a small probability many times. So the simulation above would not detect a doubled $\delta$ in this page's theorem: only the symbolic checks of step 5 do. Ville's inequality is exact in another case. Let one sample in a hundred move $\theta$ all the way to $\theta^*$, and let the others change nothing. With $\epsilon$ just below the first error, almost exactly $\delta$ of the runs are still outside at $N$, which here comes from the simpler theorem. This check fails if $\delta$ is doubled.

# %%
JUMP_RUN_COUNT = 10_000
JUMP_EPSILON = 0.99
JUMP_STEPS = {"sigma": 0.5, "scale": CONSTANT_OFFSET**0.5, "offset": CONSTANT_OFFSET}  # all near 1
jump_problem = td.Problem.from_chain(
    [[0.5, 0.5]] * 2, [0, 0], [1, 0], 0, weights=[0.01, 0.99], theta0=[1]
)
jump_exits = td.simulate(
    jump_problem, 400, runs=JUMP_RUN_COUNT, seed=seed, epsilon=JUMP_EPSILON, **JUMP_STEPS
).last_exit

# %%
jump_bound = td.samples_needed(jump_problem, JUMP_EPSILON, FIXED_DELTA, **JUMP_STEPS)
is_late = jump_exits >= jump_bound.n
claim.sample(r"Runs that have not jumped by $N$: at most $\delta$", is_late, "<=", FIXED_DELTA)
claim.sample(r"And at least $0.9\,\delta$", is_late, ">=", 0.9 * FIXED_DELTA, upper_bound=1)

# %% tags=["figure"]
TABLE_SIGMA = 0.6
TABLE_RUN_COUNT = 100
TABLE_EPSILONS = {"two-state": 0.1, "defective": 0.1, "random-walk-5": 0.1, "boyan": 1}


def build_table_row(name, radius):
    """Return the proved counts of a catalog problem beside the 95% quantile of its simulated N."""
    td_problem = td.load(name)
    proved = td.samples_needed(td_problem, radius, sigma=TABLE_SIGMA)
    search = EnvelopeSearch(td_problem.reduced(), "parameter", radius, FIXED_DELTA)
    scalar_time = search.apply_scalar_theorems(StepSchedule(TABLE_SIGMA)).solution.end_time
    simulation = td.simulate(
        td_problem, proved.n, TABLE_SIGMA, runs=TABLE_RUN_COUNT, seed=seed, epsilon=radius
    )
    return {
        "problem": f"`{name}`",
        r"$\epsilon$": radius,
        "lower bound": proved.lower,
        "simulated": round(np.quantile(simulation.last_exit + 1, 1 - FIXED_DELTA)),
        "this page": proved.n,
        "simpler theorem": round(np.expm1(scalar_time)),
    }


display_markdown(
    f"Here are the counts for the parameter error, with $\\delta$ = {FIXED_DELTA} and the step "
    f"$(n+1)^{{-{TABLE_SIGMA}}}$. The simulated count is the time by which 95 of {TABLE_RUN_COUNT} "
    "runs had left the ball for the last time. Each run lasts until this page's $N$."
)
display_table(build_table_row(name, radius) for name, radius in TABLE_EPSILONS.items())

# %% [markdown]
# The [manual](../book/manual/samples_needed.md) gives the worst cases. Three things make up the gap. A moment bound overstates the probability even for a Gaussian. The three parts of the error are added as if they pointed the same way. And step 2 lets each sample meet the worst error of a given size, which matters when $\epsilon$ is as large as the TD errors.
#
# ## Which exponent?
#
# Small $\sigma$ leaves the noise large for long, and large $\sigma$ is slow to forget the start. This is the trade-off of the paper's Remark 3.2, now for all times at once.

# %% tags=["figure"]
PLOTTED_EXPONENTS = [0.4, 0.5, 0.6, 0.7]
sizes = [
    td.samples_needed(main_problem, epsilon, delta, exponent, **options)
    for exponent in PLOTTED_EXPONENTS
]
log10_sizes = np.array([size.log10_n for size in sizes])
best_exponent = PLOTTED_EXPONENTS[log10_sizes.argmin()]
fig, ax = create_figure(height=3)
ax.plot(PLOTTED_EXPONENTS, log10_sizes, label="proved to suffice", **STYLE["ours"])
log10_lowers = np.log10([max(size.lower, 1) for size in sizes])
ax.plot(PLOTTED_EXPONENTS, log10_lowers, label="proved to be needed", **STYLE["exact"])
ax.set(xlabel=r"step exponent $\sigma$", ylabel=r"$\log_{10} N$")
display_figure(
    fig, f"Bounds on the sample size against the step exponent. Ours is least at {best_exponent}."
)
display_markdown(
    f"On {escape_markdown(main_problem.name)}, with the other parameters as in the first figure. "
    f"Of these exponents, $\\sigma$ = {format_number(best_exponent)} gives the least $N$."
)

# %% [markdown]
# ## Exercise
#
# For $\sigma\le1/2$ the squares of the steps have an infinite sum. Take $q=\sigma$. For which $k$ does $U_k$ stay bounded as $N'$ grows?
#
# :::{dropdown} Solution
# The integral $J$ converges when $p=\sigma(k+1)$ exceeds 1, so for $k>1/\sigma-1$. The second moment, $k=1$, is enough only for $\sigma>1/2$, which is the classical condition on the steps. Higher moments cover every $\sigma>0$.
# :::
