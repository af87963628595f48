# %% [markdown]
# # Tighter mean-square bounds
#
# **Most of the slack in [Theorem 3.1](theorem_3_1.ipynb) can be removed without changing TD(0) or its steps.** This page proves three bounds on the mean-square error:
# a closed form to quote, the bound that `td.mse_bound` computes from exact initial moments, and one that needs only the mean and a table of constants.
# The tools are standard, and we claim no novelty.

# %% tags=["parameters"]
problem = "walk5"
sigma = 0.5
seed = 0

# %%
from dataclasses import dataclass

import numpy as np
import sympy as sp
from scipy.linalg import eigvalsh

import td0lib as td
from td0lib.array_types import FloatArray
from td0lib.checks.claim import Claim
from td0lib.guarantees import mse_bound as restarted
from td0lib.model.assumptions import check_noise, check_positive_definite
from td0lib.model.step_schedule import StepSchedule
from td0lib.model.validation import parse_float
from td0lib.publish.formatting import STYLE, escape_markdown, format_number
from td0lib.publish.notebook.figures import create_figure, display_figure
from td0lib.publish.notebook.text import display_markdown, display_table
from td0lib.publish.statement.box import display_claim
from td0lib.theory import closed_form, symbols
from td0lib.theory.bounds import frames, matrix_blocks, mse_bound, rounding
from td0lib.theory.bounds.band_kernels import compute_linear_majorant
from td0lib.theory.bounds.frames import node_weight
from td0lib.theory.bounds.matrix_blocks import block_length, growth_limit
from td0lib.theory.bounds.mean_propagator import MIN_START
from td0lib.theory.bounds.mse_bound import added_variance, compute_band_bound
from td0lib.theory.bounds.outcome_sums import build_outcome_sums
from td0lib.theory.closed_form import (
    a,
    alpha_0,
    bias_term,
    combined_bound,
    error_0,
    kappa,
    noise,
    offset,
    rate,
    variance_term,
)
from td0lib.theory.formula import make_symbol
from td0lib.theory.symbols import gamma, k, lam, n

# %%
closed_form_claim = Claim("closed-form")
sharp_claim = Claim("mse-bound")
# The range of Theorem 3.1, the first of the four bounds.
sigma = parse_float("sigma", sigma, 0, 1, closed=False)
main_problem = td.load(problem).rescaled().reduced()
check_positive_definite(main_problem)
check_noise(main_problem)
MAIN_COUNTS = np.unique(np.geomspace(1, 1e8, 41).round())
main_mse = td.exact_mse(main_problem, MAIN_COUNTS, sigma)

# %%
bounds_by_frame = mse_bound.compute_frame_bounds(main_problem, MAIN_COUNTS, StepSchedule(sigma))
band_bound = np.min(list(bounds_by_frame.values()), axis=0)

# %% tags=["figure"]
sharp_bound = td.mse_bound(main_problem, MAIN_COUNTS, sigma)


# %% tags=["figure"]
@dataclass(frozen=True, kw_only=True)
class BoundCurve:
    """A bound at each of `MAIN_COUNTS`, with its key in `STYLE` and the idea that it adds."""

    label: str
    log10_values: FloatArray
    style: str
    idea: str


min_eigenvalue = np.linalg.eigvalsh(main_problem.A + main_problem.A.T)[0]
paper_bound = td.evaluate_paper_bound(
    main_problem, MAIN_COUNTS, "theorem-3.1", sigma=sigma, lam=min_eigenvalue / 2
)

# %% tags=["figure"]
curves = [
    BoundCurve(
        label="Theorem 3.1",
        log10_values=paper_bound.log10,
        style="paper",
        idea="Uses only $A$ and $K_s$",
    ),
    BoundCurve(
        label="closed form",
        log10_values=np.log10(closed_form.closed_form(main_problem, MAIN_COUNTS, sigma)),
        style="repaired",
        idea="The noise is that of TD(0), so every step contracts",
    ),
    BoundCurve(
        label="bands, no exact start",
        log10_values=np.log10(band_bound),
        style="other",
        idea="The mean is exact, and the variance in each direction decays at its own rate",
    ),
    BoundCurve(
        label="mse_bound",
        log10_values=np.log10(sharp_bound),
        style="ours",
        idea="Starts from the exact moments, then bounds the whole covariance matrix",
    ),
]

# %% tags=["headline"]
log10_mse = np.log10(main_mse)
fig, (value_ax, ratio_ax) = create_figure(columns=2)
for curve in curves:
    value_ax.semilogx(MAIN_COUNTS, curve.log10_values, label=curve.label, **STYLE[curve.style])
    ratio_ax.semilogx(MAIN_COUNTS, curve.log10_values - log10_mse, **STYLE[curve.style])
value_ax.semilogx(MAIN_COUNTS, log10_mse, label="exact error", linewidth=1, **STYLE["exact"])
value_ax.set(title="The bounds", xlabel="updates $n$", ylabel=r"$\log_{10}$ mean-square error")
ratio_ax.set(title="Their slack", xlabel="updates $n$", ylabel=r"$\log_{10}$ (bound / exact)")
max_ratio = (sharp_bound / main_mse).max()
display_figure(
    fig,
    f"Four bounds above the exact error on {main_problem.name}, scaled to satisfy A2, at σ = {sigma:g}. "
    f"The last, mse_bound, is within a factor {max_ratio:.3g} of it.",
)


# %% tags=["figure"]
def build_curve_row(curve):
    """Return the ratios of `curve` to the exact error, as SymPy floats, which cannot overflow."""
    log10_ratios = curve.log10_values - log10_mse
    return {
        "Bound": curve.label,
        "Idea": curve.idea,
        "Median ratio": 10 ** sp.Float(np.median(log10_ratios)),
        "Worst ratio": 10 ** sp.Float(log10_ratios.max()),
    }


display_markdown(
    f"The ratio of each bound to the exact error on {escape_markdown(main_problem.name)}, scaled to satisfy A2, "
    f"at $\\sigma$ = {format_number(sigma)}, for $n$ from $1$ to $10^8$. "
    "Theorem 3.1 takes $\\lambda$ at the middle of its range."
)
display_table(build_curve_row(curve) for curve in curves)

# %% [markdown]
# On a problem as mild as the default one, the bands can be the closer of the last two. The table at the end has problems on which they are far looser.
#
# ## The setting
#
# Samples are iid from a finite distribution, and $A=\mathbb E\,\phi\psi^\top$ is positive definite on the span of the features, where we work throughout.
# Here $\psi=\phi-\gamma\phi'$. Write $e_n=\theta_n-\theta^*$, and let $\delta$ be a sample's TD error at $\theta^*$. One update is
#
# $$e_{n+1}=(I-\alpha_n\phi\psi^\top)\,e_n+\alpha_n\delta\phi,\qquad\mathbb E\,\delta\phi=0,$$
#
# and its sample is independent of $e_n$. The start $\theta_0$ is fixed. We generalize the paper in two ways.
#
# - **The step size** is $\alpha_n=\alpha_0(1+n/n_0)^{-\sigma}$, with an offset $n_0\ge1$. The paper has $\alpha_0=n_0=1$. In the library, `offset` is $n_0$ and `scale` is $\alpha_0n_0^\sigma$.
# - **The error** is $\lVert e\rVert_G^2=e^\top Ge$. The paper has $G=I$, which is `metric="parameter"`. With $G=\mathbb E\,\phi\phi^\top$, which is `metric="value"`, it is the mean squared error of the values $\phi^\top\theta$ against $\phi^\top\theta^*$.
#
# For symmetric matrices, $G\preceq P$ means that $P-G$ is positive semidefinite. The proofs use one expansion, for a sample's matrix $H$ and the matrix $P$ of a squared norm.

# %%
alpha = frames.step
H, P = (sp.MatrixSymbol(name, symbols.d, symbols.d) for name in "HP")
update = sp.Identity(symbols.d) - alpha * H
updated_form = update.T * P * update
expanded_form = P - alpha * (H.T * P + P * H) + alpha**2 * H.T * P * H
closed_form_claim.prove("One update, seen by a quadratic form", updated_form, "==", expanded_form)

# %% [markdown]
# ## Three constants give a closed form

# %% tags=["figure"]
SAMPLING_HYPOTHESIS = r"independent, from a finite distribution, with $A = \mathbb E\,\phi\psi^\top$ positive definite and $\psi = \phi - \gamma\phi'$"
STEP_DEFINITION = r"$\alpha_n = \alpha_0(1 + n/n_0)^{-\sigma}$ with $n_0 \ge 1$"
ERROR_DEFINITION = (
    r"$e_n = \theta_n - \theta^*$ and $\lVert e\rVert_G^2 = e^\top Ge$, for a positive definite $G$"
)
display_claim(
    "closed-form",
    hypotheses={
        "Samples": SAMPLING_HYPOTHESIS,
        "Norm": r"$P \succeq G$, and $PA + A^\top P \succeq aP$ for some $a > 0$",
        "Second moment": r"$\mathbb E\,\lVert\phi\rVert_P^2\,\psi\psi^\top \preceq \kappa(PA + A^\top P)$",
        "Step sizes": STEP_DEFINITION + r", $0 \le \sigma < 1$ and $\kappa\alpha_0 < 1$",
    },
    conclusion=[
        r"For all $n \ge 1$,",
        r"$$\mathbb E\lVert e_n\rVert_G^2 \le \mathrm{bound}_n$$",
        combined_bound,
    ],
    where={
        "Error": ERROR_DEFINITION,
        "Initial error": bias_term,
        "Noise": variance_term,
        "Decay rate": rate,
        "Noise covariance": r"$\Sigma = \mathbb E\,\delta^2\phi\phi^\top$, where $\delta$ is the TD error at $\theta^*$",
    },
)

# %% [markdown]
# The bias is what remains of the initial error. For the parameter error take $P=I$, so that $a=\lambda_{\min}(A+A^\top)$. On-policy, $\kappa\le\max\lVert\phi\rVert^2$ then holds, so under A2 the
# paper's steps qualify, with $\lambda\ge3a/4$. The burn-in constant of [Lemma 4.1](lemma_4_1.ipynb) has no counterpart.
#
# For the value error, $P=G$ is the natural choice, but $GA+A^\top G$ need not be positive definite. The matrix $\lambda_{\max}(G)\,I$ always meets the hypothesis on the norm.
# The library tries mixtures of the two, and keeps the one with the least $\operatorname{tr}(P\Sigma)/\lambda$. Since $P\succeq G$, it is enough to bound $\mathbb E\lVert e_n\rVert_P^2$.
#
# **1. The size of $\kappa$ for $P=I$.** Fix $x$ and put $v=\phi^\top x$, $v'=\phi'^\top x$. On-policy $\mathbb Ev'^2\le\mathbb Ev^2$, and $\gamma\le1$, so the identity below gives
# $\mathbb E(\psi^\top x)^2\le2\,\mathbb E\,v(v-\gamma v')=x^\top(A+A^\top)x$, and hence $\kappa\le\max\lVert\phi\rVert^2$.

# %%
v = make_symbol("value", "v", finite=True)
v_next = make_symbol("value_next", "v'", finite=True)
closed_form_claim.prove(
    "The squared difference",
    (v - gamma * v_next) ** 2,
    "==",
    2 * v * (v - gamma * v_next) - v**2 + gamma**2 * v_next**2,
)

# %% [markdown]
# **2. Every step contracts.** Take $x$ with $\lVert x\rVert_P=1$. The expansion, with $H=\phi\psi^\top$, gives
# $\mathbb E\lVert(I-\alpha H)x\rVert_P^2=1-\alpha s+\alpha^2q$, where $s=x^\top(PA+A^\top P)x$ and $q=\mathbb E\lVert Hx\rVert_P^2$. The hypotheses say that $s\ge a$ and $q\le\kappa s$.
# The check bounds this by $1-\lambda\alpha$, which therefore is not negative.

# %%
s = make_symbol("form_S", "s")
second_order = make_symbol("second_order", "q", nonnegative=True)
contraction_factor = 1 - alpha * s + alpha**2 * second_order
closed_form_claim.prove(
    "The factor",
    contraction_factor,
    "<=",
    1 - rate.expr * alpha,
    given=[s >= a, second_order <= kappa * s, alpha <= alpha_0, kappa * alpha_0 < 1],
)
closed_form_claim.prove(
    r"No larger $\lambda$ follows from these hypotheses",
    contraction_factor.subs({s: a, second_order: kappa * a, alpha: alpha_0}),
    "==",
    1 - rate.expr * alpha_0,
)

# %% [markdown]
# **3. Split the error.** Write $e_n=\tilde e_n+u_n$. Both parts are multiplied by $I-\alpha_n\phi\psi^\top$ at each step; $\tilde e$ starts at $e_0$, while $u$ starts at $0$ and
# receives the noise $\alpha_n\delta\phi$. So $u_n$ has mean zero. It is also independent of the next sample, so the cross term of $\lVert u_{n+1}\rVert_P^2$ has mean zero:
#
# $$\mathbb E\lVert \tilde e_{n+1}\rVert_P^2\le(1-\lambda\alpha_n)\,\mathbb E\lVert \tilde e_n\rVert_P^2,\qquad
# \mathbb E\lVert u_{n+1}\rVert_P^2\le(1-\lambda\alpha_n)\,\mathbb E\lVert u_n\rVert_P^2+\alpha_n^2\operatorname{tr}(P\Sigma).$$
#
# Steps 4 and 5 bound these two by $\mathrm{bias}_n$ and $\mathrm{noise}_n$. The parts are correlated, so the cross term $\mathbb E\,\tilde e_n^\top Pu_n$ needs a bound too.

# %%
closed_form_claim.cite(
    "The cross term",
    "Cauchy-Schwarz",
    r"\mathbb E\,\tilde e_n^\top Pu_n\le\sqrt{\mathbb E\lVert\tilde e_n\rVert_P^2}\sqrt{\mathbb E\lVert u_n\rVert_P^2}",
    hypotheses="Both parts take finitely many values.",
)
max_cross_term = sp.sqrt(closed_form.bias_n) * sp.sqrt(closed_form.noise_n)
closed_form_claim.prove(
    "The parts together",
    closed_form.bias_n + 2 * max_cross_term + closed_form.noise_n,
    "==",
    combined_bound.expr,
)

# %% [markdown]
# **4. The initial error.** Each factor is at most $e^{-\lambda\alpha_k}$, and $\alpha_k$ is at least the integral of $\alpha_0(1+x/n_0)^{-\sigma}$ over $[k,k+1]$.
# So $\mathbb E\lVert \tilde e_n\rVert_P^2$ is at most $\lVert e_0\rVert_P^2\exp\bigl(-\lambda\int_0^n\alpha_0(1+x/n_0)^{-\sigma}dx\bigr)$. That is $\mathrm{bias}_n$, since both start alike and solve the same differential equation.

# %%
x = make_symbol("position", "x", nonnegative=True)
power = make_symbol("power", r"\sigma", nonnegative=True)  # unlike symbols.sigma, it may be 0
prior_time = make_symbol("prior_time", "t")
later_time = make_symbol("later_time", "t'")
alpha_x = alpha_0 * (1 + x / offset) ** -power
closed_form_claim.prove("One factor", 1 - lam * alpha, "<=", sp.exp(-lam * alpha))
monotonicity_check = closed_form_claim.prove(
    "The step sizes decrease",
    alpha_0 * later_time**-power,
    "<=",
    alpha_0 * prior_time**-power,
    given=[later_time >= prior_time],
    along=(later_time, prior_time),
)

# %%
bias_x = bias_term(n=x, sigma=power)
closed_form_claim.prove(
    "The formula at $n=0$",
    bias_x.subs(x, 0),
    "==",
    error_0**2,
    given=[power < 1],
    names=(r"\mathrm{bias}_0", ""),
)
closed_form_claim.prove(
    "The differential equation",
    sp.Derivative(bias_x, x),
    "==",
    -lam * alpha_x * bias_x,
    given=[power < 1],
)

# %% [markdown]
# **5. The noise.** Let $U=\mathbb E\lVert u\rVert_P^2$. From step $k$ on, its excess over $\alpha_k\operatorname{tr}(P\Sigma)/\lambda$ shrinks by the factor $1-\lambda\alpha$ at each step.
# With $k=0$ this shows $U\le\alpha_0\operatorname{tr}(P\Sigma)/\lambda$ at every step. So for every $k\le n$,
#
# $$\mathbb E\lVert u_n\rVert_P^2\le\frac{\operatorname{tr}(P\Sigma)}{\lambda}\Bigl(\alpha_k+\alpha_0\,e^{-\lambda(\alpha_k+\dots+\alpha_{n-1})}\Bigr).$$
#
# Take $k=\lfloor n/2\rfloor$. Then $k\ge n/2-1$, so $\alpha_k$ is at most the step size at $n/2-1$, and the sum has at least $n/2$ terms, each at least $\alpha_{n-1}$.

# %%
U = make_symbol("spread", "U", nonnegative=True)
alpha_k = make_symbol("step_k", r"\alpha_k")
stationary_level = alpha_k * noise / lam
closed_form_claim.prove(
    "The excess shrinks",
    (1 - lam * alpha) * U + alpha**2 * noise - stationary_level,
    "<=",
    (1 - lam * alpha) * (U - stationary_level),
    given=[alpha <= alpha_k],
)

# %%
midpoint_step = alpha_x.subs(x, n / 2 - 1)
last_step = alpha_x.subs(x, n - 1)
closed_form_claim.prove(
    r"The step at $k$",
    alpha_x.subs(x, k),
    "<=",
    midpoint_step,
    given=[n >= 1, offset >= 1, 2 * k + 1 >= n],
    using=[
        monotonicity_check.instantiate(
            {later_time: 1 + k / offset, prior_time: 1 + (n / 2 - 1) / offset}
        )
    ],
)

# %%
noise_bound = noise / lam * (midpoint_step + alpha_0 * sp.exp(-lam * n / 2 * last_step))
closed_form_claim.prove(
    r"Together these give $\mathrm{noise}_n$",
    noise_bound,
    "==",
    variance_term(sigma=power),
    given=[n >= 1, offset >= 1],
)

# %% [markdown]
# That ends the proof. Against the exact error the closed form holds, and it is attained in the limit on `coin`, which has one feature, under the constant step $1$.
# The last check takes `forest`, where $P=G$ does not qualify, in the value metric with $\sigma=0.7$, $n_0=50$ and $\alpha_0=0.5$.

# %%
STATIONARY_COUNT = 500  # by then the coin's error under a constant step has converged
coin = td.load("coin")
stationary_mse = td.exact_mse(coin, STATIONARY_COUNT, sigma=0)

# %%
main_closed_form = closed_form.closed_form(main_problem, MAIN_COUNTS, sigma)
closed_form_claim.compare("Above the exact error", main_mse, "<=", main_closed_form, naive=True)
coin_closed_form = closed_form.closed_form(coin, STATIONARY_COUNT, sigma=0)
closed_form_claim.compare(
    "Attained on the coin", stationary_mse, "<=", coin_closed_form, within=1.001
)

# %%
OFFSET_OPTIONS = {"sigma": 0.7, "scale": 0.5 * 50**0.7, "offset": 50, "metric": "value"}
forest_mse = td.exact_mse("forest", MAIN_COUNTS, **OFFSET_OPTIONS)

# %%
forest_closed_form = closed_form.closed_form("forest", MAIN_COUNTS, **OFFSET_OPTIONS)
closed_form_claim.compare(
    "Above the value error, with an offset", forest_mse, "<=", forest_closed_form, naive=True
)

# %% [markdown]
# ## Restarting from the exact moments
#
# The closed form gives every direction the slowest rate. To lose less, we follow the whole matrix of second moments.
# With $z=(1,e)$, $f=(0,\phi)$ and $g=(-\delta,\psi)$, an update is $z\mapsto(I-\alpha H)z$, where now $H=fg^\top$. As $\mathbb E\,\delta\phi=0$, its mean is $\bar A=\operatorname{diag}(0,A)$.
# So $Z_n=\mathbb E\,z_nz_n^\top$ obeys an exact recursion:
#
# $$Z_{n+1}=T_{\alpha_n}(Z_n),\qquad T_\alpha(Z)=\mathbb E\,(I-\alpha H)Z(I-\alpha H)^\top.$$
#
# `td.mse_bound` runs it while single steps are affordable, and adds a bound on its rounding error. That covers the first steps, which are the largest and the hardest to bound.
# Single steps cannot reach $n=10^{12}$, so from there it applies the following result to one block of steps after another. The conclusion for each block is the first hypothesis for the next.

# %% tags=["figure"]
MOMENT_DEFINITION = r"$z_n = (1, e_n)$, $f = (0, \phi)$, $g = (-\delta, \psi)$ and $\bar A = \mathbb E\,fg^\top$, where $\delta$ is the TD error at $\theta^*$"
display_claim(
    "mse-bound",
    hypotheses={
        "Samples": SAMPLING_HYPOTHESIS,
        "Start": r"$\mathbb E\,z_m z_m^\top \preceq \bar Z$ at some step $m$",
        "Step sizes": r"$0 < \alpha_n \le \beta$ for $m \le n < m + L$, and the eigenvalues of $I - \beta A$ lie inside the unit circle",
        "Certificate": r"$\mu > 0$ and $J \succeq 0$, with $\mu J - D(J) \succeq 0$ and $\mu J - D(J) \succeq D(\bar Z)$",
    },
    conclusion=[
        r"For $m \le n \le m + L$,",
        r"$$\mathbb E\,z_n z_n^\top \preceq Y_n = X + \Pi_n(\bar Z - X)\Pi_n^\top$$",
        r"and so $\mathbb E\lVert e_n\rVert_G^2 \le \operatorname{tr}(\operatorname{diag}(0, G)\,Y_n)$.",
    ],
    where={
        "Error": ERROR_DEFINITION,
        "Update": MOMENT_DEFINITION + r", and $H = fg^\top$",
        "Drift": r"$$D(Z) = \beta\,\mathbb E\,HZH^\top - \bar AZ - Z\bar A^\top$$",
        "Noise": [
            r"$$C(Z) = \mathbb E\,(H - \bar A)Z(H - \bar A)^\top$$",
            r"$$N = C(\bar Z + \bar\rho J)$$",
            growth_limit,
        ],
        "Stationary covariance": [
            r"$X$ has a zero first row and column, and",
            r"$$\bar AX + X\bar A^\top - \beta\bar AX\bar A^\top = \beta N$$",
        ],
        "Mean propagator": r"$$\Pi_n = (I - \alpha_{n-1}\bar A)\cdots(I - \alpha_m\bar A)$$",
    },
)

# %% [markdown]
# The step sizes enter only through $\beta$ and $\Pi_n$, and the metric only in the last line. So any offset and either metric are covered.
# The idea is to bound the moments crudely over the block, and to use that bound only for the size of the noise.
#
# **1. One step.** The maps $T_\alpha$ and $C$ are averages of maps $Z\mapsto HZH^\top$, for various matrices in place of $H$, so they are linear and preserve the order $\preceq$.
# The two checks below expand one sample's term in two ways. Take means: the last term of the first is negative semidefinite, and the two mixed terms of the second vanish. For $Z\succeq0$ and $\alpha\le\beta$, this gives
#
# $$T_\alpha(Z)\preceq Z+\alpha D(Z),$$
#
# $$T_\alpha(Z)=(I-\alpha\bar A)Z(I-\alpha\bar A)^\top+\alpha^2C(Z).$$

# %%
beta = matrix_blocks.first_step
mean_H = sp.MatrixSymbol(r"\bar{A}", symbols.d, symbols.d)
Z, X, N = (sp.MatrixSymbol(name, symbols.d, symbols.d) for name in "ZXN")
mean_update = sp.Identity(symbols.d) - alpha * mean_H
deviation = H - mean_H
sample_drift = beta * H * Z * H.T - H * Z - Z * H.T
sharp_claim.prove(
    "One step, in terms of the drift",
    update * Z * update.T,
    "==",
    Z + alpha * sample_drift - alpha * (beta - alpha) * H * Z * H.T,
)

# %%
mixed_terms = deviation * Z * mean_update.T + mean_update * Z * deviation.T
sharp_claim.prove(
    "One step, around the mean update",
    update * Z * update.T,
    "==",
    mean_update * Z * mean_update.T - alpha * mixed_terms + alpha**2 * deviation * Z * deviation.T,
)

# %% [markdown]
# **2. A crude bound.** Put $\rho_m=1$ and $\rho_{n+1}=(1+\alpha_n\mu)\rho_n$. We claim that $Z_n\preceq\bar Z+\rho_nJ$ throughout the block. This holds at $n=m$. If it holds at $n$, then $T_{\alpha_n}$ preserves it, and step 1 with $Z=\bar Z+\rho_nJ$ gives
#
# $$Z_{n+1}\preceq\bar Z+\rho_nJ+\alpha_nD(\bar Z)+\alpha_n\rho_nD(J).$$
#
# Fix a vector $x$, and write $v=x^\top Jx$, $s=x^\top D(\bar Z)x$ and $q=x^\top(\mu J-D(J))x$. The certificate says that $q\ge0$ and $q\ge s$, so by the first check the right side is at most $\bar Z+\rho_{n+1}J$, which completes the induction.
# The other two show that $\rho_n\le\bar\rho$, as there are at most $L$ factors and each exceeds $1$. Hence $C(Z_n)\preceq N$ throughout the block.

# %%
mu = matrix_blocks.growth_rate
rho = make_symbol("rho", r"\rho_n")
drift_value = make_symbol("drift_value", "s", finite=True)
certificate_value = make_symbol("certificate_value", "q", nonnegative=True)
sharp_claim.prove(
    "The certificate absorbs the drift",
    rho * v + alpha * drift_value + alpha * rho * (mu * v - certificate_value),
    "<=",
    (1 + alpha * mu) * rho * v,
    given=[rho >= 1, certificate_value >= drift_value],
)
max_factor = sp.exp(mu * beta)
sharp_claim.prove("One growth factor", 1 + alpha * mu, "<=", max_factor, given=[alpha <= beta])
sharp_claim.prove(
    "The growth over a block",
    sp.Pow(max_factor, block_length, evaluate=False),
    "==",
    growth_limit.expr,
)

# %% [markdown]
# **3. The stationary covariance.** The equation for $X$ says that $X=(I-\beta\bar A)X(I-\beta\bar A)^\top+\beta^2N$. The first row and column of $N$ are zero, and $I-\beta A$ is stable, so iterating it gives $X\succeq0$.
# In the identity below the last term vanishes, by that equation, and the one before it is positive semidefinite. So for every $\alpha\le\beta$,
#
# $$(I-\alpha\bar A)X(I-\alpha\bar A)^\top+\alpha^2N\preceq X.$$

# %%
stationary_residual = mean_H * X + X * mean_H.T - beta * mean_H * X * mean_H.T - beta * N
sharp_claim.prove(
    "A smaller step keeps the covariance below $X$",
    X - mean_update * X * mean_update.T - alpha**2 * N,
    "==",
    alpha * (beta - alpha) * (mean_H * X * mean_H.T + N) + alpha * stationary_residual,
)

# %% [markdown]
# **4. The conclusion.** By the second expansion of step 1, and then steps 2 and 3,
#
# $$Z_{n+1}-X\preceq(I-\alpha_n\bar A)(Z_n-X)(I-\alpha_n\bar A)^\top.$$
#
# Induction from $Z_m\preceq\bar Z$ gives $Z_n\preceq Y_n$. The trace against a positive semidefinite matrix preserves the order, which ends the proof.
#
# **What is lost.** The decay of the mean is exact in every direction. Only the noise is overstated: $N$ covers the whole block, and $X$ uses its largest step size.
# The noise includes a part proportional to the error, so the losses of successive blocks multiply while that part dominates, as it does under large constant steps with zero rewards.
#
# **What the code does.** It takes $\beta=\alpha_m$ and $\mu=1/(\beta L)$, finds $J$ by a few Lyapunov solves, and verifies the certificate by Cholesky factorizations, with a margin for rounding. It shortens a block that fails or loses too much.
# The factors of $\Pi_n$ commute, so $\Pi_n$ is the exponential of a power series in $A$. Its coefficients are sums of powers of the step sizes, which the Euler-Maclaurin formula gives to working precision.

# %% tags=["figure"]
display_markdown(
    f"It takes from {MIN_START} to {restarted.MAX_EXACT_STEPS:,} exact steps, by the size of the problem. "
    f"For rounding, each block adds a multiple of the identity to $N$, and another and a relative {format_number(matrix_blocks.BLOCK_MARGIN)} to $Y_n$. "
    f"The result adds a relative {format_number(rounding.RELATIVE_MARGIN)}, "
    f"and {format_number(rounding.UNDERFLOW_MARGIN)} against underflow. "
    "The arithmetic is float64, not interval: the allowances for the matrix exponential and the Lyapunov solve are first-order estimates."
)

# %% [markdown]
# ### Against a direct recursion
#
# `td.exact_mse` shares code with the exact start, so it would be no independent check. Instead we apply $T_\alpha$ on this page, as a sum over all outcomes.
# The problem is `boyan`, whose $A$ has complex eigenvalues, with $\sigma=0.7$, $n_0=50$ and $\alpha_0=0.5$. The first two checks follow one block of $64$ steps from $m=64$.
# Each computes the least multiple of its bound that still holds in the order $\preceq$, which must be at most $1$.
# The third restarts at $m=64$ and bounds the value error up to $n=1000$.

# %%
DIRECT_STEP_COUNT = 1000
boyan = td.load("boyan")
offset_schedule = StepSchedule(
    OFFSET_OPTIONS["sigma"], OFFSET_OPTIONS["scale"], OFFSET_OPTIONS["offset"]
)
# The library's matrices have the constant coordinate last.
padded_phi = np.column_stack([boyan.phi, np.zeros(len(boyan.prob))])
sample_matrices = padded_phi[:, :, None] * np.column_stack([boyan.psi, -boyan.td_error])[:, None]


def average_congruence(matrices, moments):
    """Return the mean of M Z M' over the outcomes of `boyan`, for Z = `moments`."""
    return np.tensordot(boyan.prob, matrices @ moments @ matrices.mT, 1)


def iterate_direct_moments():
    """Yield Z_n on `boyan` for n from 0 to `DIRECT_STEP_COUNT`."""
    initial_z = np.append(boyan.theta0 - boyan.theta_star, 1)
    moments = np.outer(initial_z, initial_z)
    for step_size in offset_schedule(np.arange(DIRECT_STEP_COUNT + 1)):
        yield moments
        moments = average_congruence(np.eye(len(moments)) - step_size * sample_matrices, moments)


direct_moments = np.array(list(iterate_direct_moments()))
sample_deviations = sample_matrices - np.tensordot(boyan.prob, sample_matrices, 1)


# %%
def measure_block(length):
    """Yield the least valid multiples of N and of Y_n, for each step of a block from `MIN_START`."""
    recursion = restarted.build_matrix_recursion(boyan, offset_schedule)
    block = recursion.certify_block(MIN_START, length, direct_moments[MIN_START])
    for step_count in range(1, length + 1):
        previous_moments, moments = direct_moments[MIN_START + step_count - 1 :][:2]
        step_noise = average_congruence(sample_deviations, previous_moments)[:-1, :-1]
        moment_bound, _ = recursion.advance_moments(block, step_count)
        yield eigvalsh(step_noise, block.noise)[-1], eigvalsh(moments, moment_bound)[-1]


noise_multiples, moment_multiples = np.transpose(list(measure_block(MIN_START)))
sharp_claim.compare("Step 2: $N$ covers the noise of every step", noise_multiples, "<=", 1, rtol=0)
sharp_claim.compare(
    "Step 4: $Y_n$ covers the moments", moment_multiples, "<=", 1, rtol=0, within=1.01
)

# %%
direct_counts = np.arange(MIN_START + 1, DIRECT_STEP_COUNT + 1, 17)
value_matrix = (boyan.phi.T * boyan.prob) @ boyan.phi
direct_value_errors = (value_matrix * direct_moments[direct_counts, :-1, :-1]).sum(axis=(1, 2))
restarted_bounds = restarted.bound_from_exact_moments(
    build_outcome_sums(boyan), offset_schedule, direct_counts, "value", MIN_START
)
sharp_claim.compare(
    "The value error after a restart",
    direct_value_errors,
    "<=",
    restarted_bounds,
    rtol=0,
    within=1.5,
)

# %% [markdown]
# For large $n$ we need an error that is known in closed form. With the one feature $\phi=1$, $\gamma=0$ and rewards $\pm1$, the step $1/(n+n_0)$ makes $\theta_n$ the sum of the rewards over $n+n_0-1$.
# Its mean square is $n/(n+n_0-1)^2$. We take $n_0=10$.

# %%
AVERAGE_OFFSET = 10
AVERAGE_COUNTS = np.array([1, 100, 1e5, 1e8, 1e11, 1e14])
averaging_problem = td.Problem.from_chain([[0.5, 0.5]] * 2, [1, -1], [1, 1], gamma=0)
average_mse = AVERAGE_COUNTS / (AVERAGE_COUNTS + AVERAGE_OFFSET - 1) ** 2
average_bound = td.mse_bound(averaging_problem, AVERAGE_COUNTS, sigma=1, offset=AVERAGE_OFFSET)
sharp_claim.compare("An average of rewards", average_mse, "<=", average_bound, rtol=0, within=1.5)

# %% [markdown]
# ## Without an exact start: bands of directions
#
# How close can a bound come that never forms a covariance matrix? The one below keeps the mean exact, and follows the variance in a few *bands*, which are groups of directions.
# It is the bound on the front page, and `compute_band_bound` evaluates it. `td.mse_bound` uses it where matrices are too costly, or where the steps are still too large for a certificate.
#
# Choose any invertible complex matrix $V=\operatorname{diag}(1,V')$, and partition its columns into bands $0,1,\dots$, with the first column alone in band $0$. We call this choice a *frame*.
# Let $W_j$ be the rows of $V^{-1}$ in band $j$. The *table* $[R]$ of a Hermitian matrix $R$ has one entry for each block of $V^*RV$: the largest eigenvalue on the diagonal, and the spectral norm off it.

# %% tags=["figure"]
display_claim(
    "mse-bound",
    variant="bands",
    subtitle="From the mean and a table of constants",
    hypotheses={
        "Samples": SAMPLING_HYPOTHESIS,
        "Frame": r"$V = \operatorname{diag}(1, V')$ is invertible, its columns are partitioned into bands, and $W_j$ holds the rows of $V^{-1}$ in band $j$",
        "Step sizes": r"each $\alpha_n > 0$ lies between two nodes $\beta < \beta'$ of a fixed grid",
        "Start": r"$y_{m,j} \ge \mathbb E\lVert W_j(z_m - \bar z_m)\rVert^2$ at some step $m$, such as $y_0 = 0$",
    },
    conclusion=[
        r"For all $n \ge m$,",
        r"$$\mathbb E\lVert e_n\rVert_G^2 \le \lVert\mathbb Ee_n\rVert_G^2 + \Gamma\langle y_n\rangle$$",
        r"$$y_{n+1,j} = c_j(\alpha_n)\langle y_n\rangle + \alpha_n^2\,\bar z_n^\top Q_j\bar z_n$$",
    ],
    where={
        "Error": ERROR_DEFINITION,
        "Update": MOMENT_DEFINITION,
        "Mean": r"$\bar z_n = \mathbb Ez_n$, so that $\bar z_{n+1} = (I - \alpha_n\bar A)\bar z_n$",
        "Tables": [
            r"$[R]$ has the largest eigenvalue of each diagonal block of $V^*RV$, and the spectral norm of each other block.",
            r"$$c\langle y\rangle = \sum_{i,l}c_{il}\sqrt{y_iy_l}$$",
        ],
        "Constants": [
            r"$$P_j = W_j^*W_j, \qquad \Gamma = [\operatorname{diag}(0, G)]$$",
            r"$$K_j = -\bar A^\top P_j - P_j\bar A$$",
            r"$$S_j = \mathbb E\,\lVert W_jf\rVert^2gg^\top$$",
            r"$$Q_j = S_j - \bar A^\top P_j\bar A$$",
        ],
        "Growth": [
            r"$c_j(\alpha)$ is the following table, with $1$ added to entry $(j, j)$ and each negative entry then set to zero.",
            r"$$\omega(\beta,\beta')\,[K_j + \beta S_j] + \omega(\beta',\beta)\,[K_j + \beta'S_j]$$",
            node_weight,
        ],
    },
)

# %% [markdown]
# The state is one vector and one number for each band. The number of bands is capped, so a step costs $O(d^2)$.
#
# **1. A table bounds a form.** Let $x$ be a random vector with the mean squares, or *energies*, $E_i=\mathbb E\lVert W_ix\rVert^2$. Expand $x^*Rx$ over the blocks $R_{il}$ of $V^*RV$, with $x_i=W_ix$, and bound each term:
# $\mathbb E\,x^*Rx\le[R]\langle E\rangle$.

# %%
sharp_claim.cite(
    "A diagonal block",
    "Rayleigh's bound",
    r"x_i^*R_{ii}x_i\le\lambda_{\max}(R_{ii})\lVert x_i\rVert^2",
    hypotheses="A diagonal block of a Hermitian matrix is Hermitian.",
)
sharp_claim.cite(
    "Any other block",
    "Cauchy-Schwarz",
    r"\mathbb E\,\lvert x_i^*R_{il}x_l\rvert\le\lVert R_{il}\rVert\sqrt{E_iE_l}",
    hypotheses="Every random vector here takes finitely many values.",
)

# %% [markdown]
# **2. One step.** Let $x$ be real and independent of the sample. The expansion, with $H=fg^\top$ and $P=P_j$, gives
#
# $$\mathbb E\lVert W_j(I-\alpha fg^\top)x\rVert^2=E_j+\alpha\,\mathbb E\,x^\top(K_j+\alpha S_j)x.$$
#
# Write $K$ and $S$ for the means of $x^\top K_jx$ and $x^\top S_jx$. The last term is a sum over the two nodes with weights that are not negative,
# so by step 1 the right side is at most $c_j(\alpha)\langle E\rangle$.
# No entry of $c_j$ is negative, so it is at most $c_j(\alpha)\langle y\rangle$ whenever $y\ge E$.

# %%
sharp_claim.prove("One update, seen by a band", updated_form, "==", expanded_form)

# %%
lower_node = frames.node
upper_node = frames.far_node
K = make_symbol("form_K", "K", finite=True)
S = make_symbol("form_S_j", "S", nonnegative=True)

# %%
lower_weight = node_weight.expr
upper_weight = node_weight(node=upper_node, far_node=lower_node)
sharp_claim.prove(
    "Between two nodes",
    alpha * (K + alpha * S),
    "==",
    lower_weight * (K + lower_node * S) + upper_weight * (K + upper_node * S),
    given=[lower_node < upper_node],
)
for side, weight in (("lower", lower_weight), ("upper", upper_weight)):
    sharp_claim.prove(
        f"The weight of the {side} node",
        weight,
        ">=",
        0,
        given=[lower_node < upper_node, lower_node <= alpha, alpha <= upper_node],
    )

# %%
c = make_symbol("entry", "c_{il}", nonnegative=True)
E_i, E_l = (make_symbol(name, nonnegative=True) for name in ("E_i", "E_l"))
y_i, y_l = (make_symbol(name, nonnegative=True) for name in ("y_i", "y_l"))
sharp_claim.prove(
    "Upper bounds may replace the energies",
    c * sp.sqrt(E_i * E_l),
    "<=",
    c * sp.sqrt(y_i * y_l),
    given=[E_i <= y_i, E_l <= y_l],
)

# %% [markdown]
# **3. The variance.** The deviation from the mean, $u_n=z_n-\bar z_n$, obeys
#
# $$u_{n+1}=(I-\alpha_nfg^\top)\,u_n-\alpha_n(fg^\top-\bar A)\,\bar z_n.$$
#
# As $u_n$ has mean zero and is independent of the sample, the cross term of $\lVert W_ju_{n+1}\rVert^2$ has mean zero. The first term is covered by step 2,
# and the second has mean square $\alpha_n^2q$ in band $j$, with $q=\bar z_n^\top Q_j\bar z_n$. By induction $y_{n,j}\ge\mathbb E\lVert W_ju_n\rVert^2$.
# Finally $\mathbb E\lVert e_n\rVert_G^2=\lVert\mathbb Ee_n\rVert_G^2+\mathbb E\,u_n^\top\operatorname{diag}(0,G)\,u_n$, and step 1 bounds the last term by $\Gamma\langle y_n\rangle$, as $\Gamma$ has no negative entry.

# %%
u, mean_z = (sp.MatrixSymbol(name, symbols.d, 1) for name in ("u", r"\bar{z}"))
sharp_claim.prove(
    "The deviation after one update",
    update * (mean_z + u) - mean_update * mean_z,
    "==",
    update * u - alpha * deviation * mean_z,
)

# %% [markdown]
# **4. Large $n$.** At a fixed step, the code adds the mean to the energies, $y_j\leftarrow y_j+\lVert W_j\bar z\rVert^2$.
# From then on $y_j\ge\mathbb E\lVert W_jz\rVert^2$, step 2 applies to $x=z$, and step 1 gives $\mathbb E\lVert e\rVert_G^2\le\Gamma\langle y\rangle$.
#
# Take a block of steps, all between some $\beta$ and $\beta'$, which need not be nodes. The identity of step 2 is convex in $\alpha$, since $S_j\succeq0$, so the entrywise maximum $\bar c_j$ of $c_j(\beta)$ and $c_j(\beta')$ serves the whole block.
# That table is symmetric. Pair its entries $(i,l)$ and $(l,i)$: for any weights $w>0$, the second check below gives
#
# $$\bar c_j\langle y\rangle\le(My)_j,\qquad M_{ji}=\sum_l(\bar c_j)_{il}\,w_l/w_i .$$
#
# As $M$ has no negative entry, $M^Ly$ bounds the energies after $L$ steps of the block. It costs $O(\log L)$ small products. The code takes $w=\sqrt y$ at the start of each block and rounds $M$ up.
# Nothing is approximated, so the result is still a bound.

# %%
E_j = make_symbol("E_j", nonnegative=True)
next_energy = E_j + alpha * K + alpha**2 * S
endpoint_maximum = sp.Max(next_energy.subs(alpha, lower_node), next_energy.subs(alpha, upper_node))
sharp_claim.prove(
    "The worst step of a block is at one end",
    next_energy,
    "<=",
    endpoint_maximum,
    given=[lower_node <= alpha, alpha <= upper_node],
)

# %%
cross_terms = 2 * c * sp.sqrt(y_i) * sp.sqrt(y_l)
w_i, w_l = (make_symbol(name) for name in ("w_i", "w_l"))
majorant = c * w_l / w_i * y_i + c * w_i / w_l * y_l
sharp_claim.prove("A linear majorant", cross_terms, "<=", majorant)
gap = c * (sp.sqrt(y_i) * w_l - sp.sqrt(y_l) * w_i) ** 2 / (w_i * w_l)
sharp_claim.prove(r"Its gap, which vanishes at $w=\sqrt y$", majorant - cross_terms, "==", gap)

# %% [markdown]
# **The choice of frames** affects only how tight the bound is. The library reports the least over these, plus a margin for rounding:
#
# - *One band*, $V=I$. It does best when many bands would be strongly coupled.
# - *Schur*: a basis, orthonormal in the metric, in which $A$ is triangular, ordered so that the drift of a slow mode does not involve the faster ones.
# - *Eigenvectors* of $A$, if they are well conditioned, made orthonormal within each band. They remove the drift between bands altogether, which helps when $A$ is far from normal.
# - *Fitted norms*, only if the first steps can expand the error. Each is one band, in a norm that makes a step of one size expand all directions nearly alike.

# %% tags=["figure"]
display_markdown(
    f"There are at most {frames.MAX_BANDS} bands; with more features, the fast modes share. "
    f"Norms are fitted for up to {frames.MAX_FITTED_FEATURES} features. "
    f"Blocks begin at step {format_number(mse_bound.SINGLE_STEP_COUNT)}."
)

# %% [markdown]
# ### The code computes these quantities
#
# We take the library's constants for `boyan` in the value metric, and test each step against sums over all outcomes.
# Each trial is a random step up to $\alpha_0=1.2$, which brings in every kind of frame, and a random $x$ with two equally likely values.


# %%
@dataclass(frozen=True, kw_only=True)
class Trial:
    """A step size and a random vector x, with the library's quantities for them in one frame."""

    frame: frames.Frame
    step_size: float
    x_values: FloatArray  # the two equally likely values of x, as rows
    energies: FloatArray  # E_j for each band j
    growth_tables: FloatArray  # c_j(step_size) for each band j
    squared_weights: FloatArray  # w^2 for the linear majorant


def build_trial(frame, step_size, x_values, rng):
    """Return the trial of `step_size` and `x_values` in `frame`, with weights drawn from `rng`."""
    energies = np.mean([frame.compute_energies(x_value) for x_value in x_values], axis=0)
    return Trial(
        frame=frame,
        step_size=step_size,
        x_values=x_values,
        energies=energies,
        growth_tables=frame.compute_growth_tables(np.array([step_size]))[0],
        squared_weights=energies * rng.lognormal(size=len(energies)),
    )


# %%
MAX_STEP_SIZE = 1.2
TRIALS_PER_FRAME = 30


def generate_trials(rng):
    """Yield `TRIALS_PER_FRAME` random trials in each frame of Boyan's chain."""
    dimension = boyan.d + 1
    for frame in frames.build_frames(build_outcome_sums(boyan), MAX_STEP_SIZE, "value").values():
        step_sizes = MAX_STEP_SIZE * rng.random(TRIALS_PER_FRAME)
        directions = rng.normal(size=(TRIALS_PER_FRAME, 2, dimension))
        scales = rng.lognormal(size=(TRIALS_PER_FRAME, 1, dimension))
        for step_size, x_values in zip(step_sizes, directions * scales, strict=True):
            yield build_trial(frame, step_size, x_values, rng)


def compute_increments(x_values):
    """Return f g'x on Boyan's chain, indexed by [row of `x_values`, outcome, coordinate]."""
    f_rows = np.column_stack([np.zeros(len(boyan.prob)), boyan.phi])
    g_rows = np.column_stack([-boyan.td_error, boyan.psi])
    return (x_values @ g_rows.T)[:, :, None] * f_rows


# %%
def evaluate_updated_energies(trial):
    """Yield the exact energy after one update and its bound c_j<E>, for each band j >= 1."""
    updated_values = trial.x_values[:, None] - trial.step_size * compute_increments(trial.x_values)
    root_energies = np.sqrt(trial.energies)
    for W, growth_table in zip(trial.frame.rows[1:], trial.growth_tables[1:], strict=True):
        squared_norms = (abs(updated_values @ W.T) ** 2).sum(axis=2)
        yield squared_norms.mean(axis=0) @ boyan.prob, root_energies @ growth_table @ root_energies


def evaluate_added_variances(trial):
    """Yield the exact added variance and alpha^2 q, for each band j >= 1, at the first x value."""
    mean = trial.x_values[0]
    increments = compute_increments(trial.x_values)[0]
    deviations = trial.step_size * (increments - boyan.prob @ increments)
    for W, Q in zip(trial.frame.rows[1:], trial.frame.spread[1:], strict=True):
        exact_variance = boyan.prob @ (abs(deviations @ W.T) ** 2).sum(axis=1)
        q = mean @ Q @ mean
        yield exact_variance, added_variance.evaluate_float64(step=trial.step_size, variance=q)


# %%
def evaluate_squared_norm(trial):
    """Yield the exact mean squared norm of x without its first entry, and its bound Gamma<E>."""
    errors = trial.x_values[:, 1:]
    exact_value = np.vecdot(errors @ value_matrix, errors).mean()
    yield exact_value, trial.frame.bound_squared_norm(trial.energies)


def evaluate_majorant(trial):
    """Yield c_j<E> and its bound (ME)_j, for each band j."""
    root_energies = np.sqrt(trial.energies)
    table_values = trial.growth_tables @ root_energies @ root_energies
    M = compute_linear_majorant(trial.growth_tables, trial.squared_weights)
    yield from zip(table_values, M @ trial.energies, strict=True)


def collect_sides(evaluate_trial, trials):
    """Return the left sides and the right sides that `evaluate_trial` yields over all `trials`."""
    return np.transpose([*evaluate_trial(trial) for trial in trials])


# %%
trials = list(generate_trials(np.random.default_rng(seed)))
updated_energies, energy_bounds = collect_sides(evaluate_updated_energies, trials)
exact_variances, formula_variances = collect_sides(evaluate_added_variances, trials)
squared_norms, squared_norm_bounds = collect_sides(evaluate_squared_norm, trials)
table_values, majorant_values = collect_sides(evaluate_majorant, trials)

# %%
sharp_claim.compare(
    r"Step 2: $c_j\langle E\rangle$ covers one update", updated_energies, "<=", energy_bounds
)
sharp_claim.compare(
    r"Step 3: $\alpha^2q$ is the added variance", exact_variances, "==", formula_variances
)
sharp_claim.compare(
    r"Step 3: $\Gamma$ covers the squared norm",
    squared_norms,
    "<=",
    squared_norm_bounds,
    within=1.01,
)
sharp_claim.compare("Step 4: $M$ covers the table", table_values, "<=", majorant_values)

# %% [markdown]
# With one feature nothing is lost before the blocks begin, so there any error in the recursion would show. This is `two-state-scalar`, with $\sigma=1/2$, $n_0=1$ and $\alpha_0=3$.
# The last two checks take the problem of the first figure, and `forest` in the value metric as above.

# %%
SCALAR_STEP_SCALE = 3
SCALAR_COUNTS = np.concatenate([np.arange(1, 300), [2e4, 1e6, 1e9, 1e12]])
is_in_block = SCALAR_COUNTS > mse_bound.SINGLE_STEP_COUNT
scalar_problem = td.load("two-state-scalar")
scalar_mse = td.exact_mse(scalar_problem, SCALAR_COUNTS, scale=SCALAR_STEP_SCALE)

# %%
scalar_bound = compute_band_bound(scalar_problem, SCALAR_COUNTS, scale=SCALAR_STEP_SCALE)
sharp_claim.compare(
    "One feature: the bound is the error",
    scalar_mse[~is_in_block],
    "==",
    scalar_bound[~is_in_block],
    rtol=2 * rounding.RELATIVE_MARGIN,
)
sharp_claim.compare(
    "One feature, in blocks",
    scalar_mse[is_in_block],
    "<=",
    scalar_bound[is_in_block],
    rtol=0,
    within=1.02,
)

# %%
# A frame whose bands are strongly coupled can overflow to infinity, which is still an upper bound.
MAX_FINITE_BOUND = 1e300
finite_bounds = np.minimum(list(bounds_by_frame.values()), MAX_FINITE_BOUND)
sharp_claim.compare(
    "The problem of the first figure, in every frame",
    main_mse,
    "<=",
    finite_bounds,
    rtol=0,
    naive=True,
)
forest_band_bound = compute_band_bound("forest", MAIN_COUNTS, **OFFSET_OPTIONS)
sharp_claim.compare(
    "The bands cover the value error, with an offset",
    forest_mse,
    "<=",
    forest_band_bound,
    rtol=0,
    naive=True,
)

# %% [markdown]
# ## The numbers
#
# The table gives the worst ratio of each bound to the exact error, for $n$ from $1$ to $10^6$ and the paper's steps at $\sigma=0.3$, where the steps stay large longest.
# The problems are not rescaled, except that the features of `garnet` are lengthened to the stated norm.

# %%
TABLE_SIGMA = 0.3
TABLE_COUNTS = np.unique(np.geomspace(1, 1e6, 19).round())
# The features of garnet have norm at most 1/2.
table_cases = [
    (boyan, "parameter"),
    (boyan, "value"),
    (td.load("defective"), "value"),
    (td.load("garnet").scaled(features=2), "parameter"),
    (td.load("garnet").scaled(features=8), "parameter"),
]
table_mses = np.array(
    [td.exact_mse(case, TABLE_COUNTS, TABLE_SIGMA, metric=metric) for case, metric in table_cases]
)

# %%
table_bounds = np.array(
    [
        compute_band_bound(case, TABLE_COUNTS, TABLE_SIGMA, metric=metric)
        for case, metric in table_cases
    ]
)
sharp_claim.compare(
    "The bands are never below the error", table_mses, "<=", table_bounds, rtol=0, naive=True
)

# %% tags=["figure"]
display_table(
    {
        "Problem": case.name,
        r"Largest $\lVert\phi\rVert$": case.feature_bound,
        "Metric": metric,
        "Bands": (bound / mse).max(),
        "`mse_bound`": (td.mse_bound(case, TABLE_COUNTS, TABLE_SIGMA, metric=metric) / mse).max(),
    }
    for (case, metric), mse, bound in zip(table_cases, table_mses, table_bounds, strict=True)
)

# %% [markdown]
# The bands lose most in their step 1, which takes any two of them to be perfectly correlated. Once $\alpha_0\lVert\phi\rVert^2$ passes $1$, a step need not contract.
# They then overstate the factor of each large step, and the losses multiply, as in the last row. Losses also multiply while a very distant initial error decays.
#
# `mse_bound` takes the large steps exactly. What remains is mostly the use of $\beta$ for every step size in a block.
# [The benchmarks](../book/manual/tightness.md) give its worst cases over many more problems.

# %% [markdown]
# ## Exercise
#
# Take $\alpha_0=n_0=1$ and $P=G=I$. Put the closed form in the shape of Theorem 3.1, $K_1e^{-(\lambda/2)n^{1-\sigma}}+K_2/n^\sigma$. What are $K_1$ and $K_2$?
#
# :::{dropdown} Solution
# The integral in step 4 is at least $n(n+1)^{-\sigma}\ge n^{1-\sigma}/2$, so $\mathrm{bias}_n\le\lVert e_0\rVert^2e^{-(\lambda/2)n^{1-\sigma}}$.
# With $(\sqrt x+\sqrt y)^2\le2x+2y$ this gives $K_1=2\lVert e_0\rVert^2+2\operatorname{tr}\Sigma/\lambda$ and $K_2=2^{1+\sigma}\operatorname{tr}\Sigma/\lambda$.
# Neither explodes as $\sigma\to0$, as the paper's constants can.
# :::

# %% [markdown] tags=["symbols"]
# - $\delta$: A sample's TD error at $\theta^*$, which is $r-\psi^\top\theta^*$
# - $\alpha_n$: The step size $\alpha_0(1+n/n_0)^{-\sigma}$
# - $n_0$: The offset in the step size
# - $G$: The matrix of the metric: $I$ for the parameter error, and $\mathbb E\,\phi\phi^\top$ for the value error
# - $P$, $P_j$: The matrix of a squared norm, and that of band $j$
# - $a$: A decay rate of the mean in the norm of $P$, with $PA+A^\top P\succeq aP$
# - $\kappa$: The ratio of the second-order term of an update to the first-order term, at its largest
# - $\lambda$: The decay rate of the closed form
# - $H$: A sample's matrix: $\phi\psi^\top$ in the closed form, and $fg^\top$ after it
# - $x$, $y$, $t$, $t'$: Vectors or numbers, as each step says
# - $v$, $v'$, $s$, $q$: Values of linear or quadratic forms, as each step says
# - $\tilde e_n$: The part of the error that comes from the initial error
# - $u$, $u_n$, $U$: The part of the error that has mean zero, and its mean square
# - $z$, $z_n$, $\bar z_n$: The vector $(1,e_n)$, and its mean
# - $f$, $g$: The vectors $(0,\phi)$ and $(-\delta,\psi)$ of a sample
# - $\bar A$: The mean of $fg^\top$, which is $\operatorname{diag}(0,A)$
# - $Z$: Any symmetric matrix of the size of $\bar A$
# - $Z_n$, $\bar Z$, $Y_n$: The second moment of $z_n$, an upper bound on it at step $m$, and one at step $n$
# - $T_\alpha$, $T_{\alpha_n}$: The map of one step on second moments
# - $D$, $C$: The drift of the second moment, and the covariance of the update direction
# - $m$, $L$: The first step of a block, and the number of its steps
# - $\beta$, $\beta'$: The largest step size of a block; for the bands, two nodes of the grid of step sizes, or the extreme step sizes of a block
# - $\mu$, $J$: The growth rate and the matrix of a certificate
# - $\rho_n$, $\bar\rho$: The growth factor of $J$ up to step $n$, and its bound over the block
# - $N$, $X$: The bound on the noise in a block, and the stationary covariance under that noise
# - $\Pi_n$: The product of the mean updates from step $m$ to step $n$
# - $V$, $V'$, $W_j$: The basis of a frame, its part for the error, and the rows of $V^{-1}$ in band $j$
# - $V^*$, $W_j^*$: Their conjugate transposes
# - $i$, $j$, $l$: Indices of bands
# - $R$, $R_{il}$: Any Hermitian matrix, and a block of $V^*RV$
# - $x_i$, $x_i^*$: Band $i$ of the vector $x$, and its conjugate transpose
# - $E$, $E_j$, $y_{n,j}$: The mean squares of a vector in all bands, that in band $j$, and the bound on it at step $n$
# - $K_j$, $S_j$: The first-order and the second-order term of an update, in band $j$
# - $K$, $S$: The means of $x^\top K_jx$ and $x^\top S_jx$
# - $Q_j$: The quadratic form that gives the variance of the update direction in band $j$
# - $\Gamma$: The table of the metric
# - $c$, $c_j$, $\bar c_j$: Any table; the table that bounds the growth of band $j$ in a step, and in every step of a block
# - $\omega$: The interpolation weight of a node
# - $M$, $M_{ji}$, $w$, $w_i$: The linear majorant of the tables, and its weights
