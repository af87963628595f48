# %% [markdown]
# # Lemma 5.1: the size of the noise
#
# **True as printed, and attained.** With bounded features and rewards, the noise of a TD(0) update, its sampled direction minus the mean, grows at most linearly with the distance from the fixed point. The proof of Theorem 3.5 uses this to apply a concentration inequality. Remark 5.2 and Corollary 5.5 hold too.

# %% tags=["parameters"]
problem = "two-state"
seed = 0

# %%
from dataclasses import dataclass

import numpy as np
import sympy as sp

import td0lib as td
from td0lib.array_types import FloatArray, IntArray
from td0lib.checks.axioms.linear_algebra import (
    cauchy_schwarz,
    definite_inverse,
    homogeneity,
    operator_norm,
    triangle,
)
from td0lib.checks.claim import Claim
from td0lib.checks.kernel.rules import generalize
from td0lib.checks.kernel.syntax import HALF, equal, inner, inverse, norm
from td0lib.checks.proofs.instances import check_instance
from td0lib.checks.proofs.proof import Proof
from td0lib.model.assumptions import check_noise
from td0lib.model.limits import check_size_limit
from td0lib.publish.formatting import STYLE, escape_markdown, format_number
from td0lib.publish.notebook.figures import create_figure, display_figure
from td0lib.publish.notebook.problems import load_distinct_problems
from td0lib.publish.notebook.text import display_markdown, display_table
from td0lib.publish.statement.box import display_claim, display_statement
from td0lib.statements import corollary_5_5, lemma_5_1, lemma_5_4
from td0lib.statements.models import build_model
from td0lib.statements.section_5 import K_m, R_wc, convert_formula
from td0lib.statements.setting import (
    A,
    b,
    error,
    gamma,
    n,
    noise,
    omega,
    phi,
    phi_next,
    td_error,
    theta,
    theta_star,
)
from td0lib.tex import format_latex
from td0lib.theory import symbols
from td0lib.theory.formula import make_symbol
from td0lib.theory.paper import section_5
from td0lib.theory.paper.section_5 import norm_A_inv, norm_b, norm_theta_star, x
from td0lib.theory.symbols import norm_A
from td0lib.truth.paths import (
    compute_enumeration_depth,
    compute_martingale_noise,
    enumerate_paths,
    sample_paths,
)

lemma = Claim("lemma-5.1")
remark = Claim("remark-5.2")
corollary = Claim("corollary-5.5")
half = sp.Rational(1, 2)

# %%
MAX_SVD_COST = 2e10  # each outcome takes one singular value decomposition

loaded_problems = load_distinct_problems(
    [problem, "coin", "flip", "two-state", "defective", "walk5", "boyan"]
)
problems = [example.rescaled().reduced() for example in loaded_problems]
main_problem = problems[0]
check_noise(main_problem)
check_size_limit(
    "outcomes times features cubed for this page",
    len(main_problem.prob) * main_problem.d**3,
    MAX_SVD_COST,
)

# %% [markdown]
# ## The statement

# %% tags=["proof"]
statement = lemma_5_1.state_printed()
proof = Proof(statement)
display_statement(statement)

# %% [markdown]
# The bound holds on every path $\omega$, not only on average. That is what lets [Lemma 5.8](lemma_5_8.ipynb) use the Azuma–Hoeffding inequality.
#
# ## The proof
#
# Call $\theta_n-\theta^*$ the *error*, and $r_n+\gamma{\phi'_n}^\top\theta_n-\phi_n^\top\theta_n$ the *TD error*. Since $b=A\theta^*$, the noise is the TD error times the feature vector, plus a term that is linear in the error.

# %% tags=["proof"]
e = error(n, omega)
direction = td_error(n, omega) * phi(n, omega)
fixed_point = proof.derive(equal(A @ theta_star(), b), theta_star, definite_inverse(A, b))
split_noise = proof.derive(equal(noise(n, omega), direction + A @ e), noise, fixed_point)
split_noise = proof.show("The two parts of the noise", split_noise)

# %% [markdown]
# The TD error depends on $\theta_n$, which we bound by the triangle inequality and $\theta^*=A^{-1}b$.

# %% tags=["proof"]
max_iterate = norm(inverse(A)) * norm(b) + norm(e)
solution_bound = proof.derive(
    norm(theta_star()) <= norm(inverse(A)) * norm(b), theta_star, operator_norm
)
iterate_bound = proof.derive(
    norm(theta(n, omega)) <= max_iterate, triangle(e, theta_star()), solution_bound
)
iterate_bound = proof.show("The norm of the iterate", iterate_bound)

# %% [markdown]
# By Cauchy–Schwarz and A2, each inner product in the TD error is at most half of that bound in absolute value, and the reward is at most 1.

# %% tags=["proof"]
A2 = proof["A2"](n, omega)
estimate_bounds = [
    proof.derive(
        abs(inner(feature, theta(n, omega))) <= max_iterate / 2, cauchy_schwarz, A2, iterate_bound
    )
    for feature in (phi(n, omega), phi_next(n, omega))
]
max_td_error = 1 + (1 + gamma) * max_iterate / 2
td_bound = proof.derive(abs(td_error(n, omega)) <= max_td_error, estimate_bounds, A2)
td_bound = proof.show("The TD error, by Cauchy–Schwarz", td_bound)

# %% [markdown]
# Multiply by $\lVert\phi_n\rVert\le1/2$ and add the linear term. The resulting bound is affine in the norm of the error.

# %% tags=["proof"]
intercept = HALF + (1 + gamma) * norm(inverse(A)) * norm(b) / 4
slope = (1 + gamma) / 4 + norm(A)
feature_bound = proof.derive(norm(phi(n, omega)) <= HALF, A2)
affine_bound = proof.derive(
    norm(noise(n, omega)) <= intercept + slope * norm(e),
    split_noise,
    triangle(direction, A @ e),
    operator_norm(A, e),
    homogeneity(td_error(n, omega), phi(n, omega)),
    proof.multiply(td_bound, feature_bound),
)
affine_bound = proof.show("An affine bound on the noise", affine_bound)

# %% [markdown]
# Neither its intercept nor its slope exceeds $K_m$.

# %% tags=["proof"]
intercept_bound = proof.derive(intercept <= K_m(), K_m)
slope_bound = proof.derive(slope <= K_m(), K_m)
noise_bound = proof.derive(
    norm(noise(n, omega)) <= K_m() * (1 + norm(e)),
    affine_bound,
    intercept_bound,
    proof.multiply(slope_bound, norm(e)),
)
proof.close(generalize(noise_bound, n, omega))

# %% [markdown]
# The `coin` problem has one constant feature $\phi=1/2$, equally likely rewards $\pm1$ and $\gamma=1/5$. It meets the hypotheses, and its first update attains the bound.

# %% tags=["proof"]
coin_model = build_model(td.load("coin"), horizon=4)
check_instance("The lemma on every path of four updates on coin", statement, coin_model)

# %% [markdown]
# ## Where the constant comes from
#
# Write $e=\theta_n-\theta^*$, $x=\lVert e\rVert$, $f=\lVert\phi\rVert$ and $f'=\lVert\phi'\rVert$. The proof bounds the noise by $|r|f+f(f+\gamma f')(\lVert\theta^*\rVert+x)+\lVert A\rVert x$, and replaces $|r|$, $f$, $f'$ and $\lVert\theta^*\rVert$ by their upper bounds. The least $K$ for which the resulting affine function is at most $K(1+x)$ is the larger of its intercept and its slope. That is exactly the printed $K_m$.

# %%
r = make_symbol("r", finite=True)
f = make_symbol("f", nonnegative=True)
f_next = make_symbol("f_next", "{f'}", nonnegative=True)
norm_bound_x = abs(r) * f + f * (f + symbols.gamma * f_next) * (norm_theta_star + x) + norm_A * x
upper_limits = {abs(r): 1, f: half, f_next: half, norm_theta_star: norm_A_inv * norm_b}
line_x = norm_bound_x.subs(upper_limits)
K_x = sp.Max(line_x.subs(x, 0), line_x.diff(x))
lemma.prove("The larger of intercept and slope is $K_m$", K_x, "==", section_5.K_m.expr)

# %% [markdown]
# ## The best possible constant
#
# An *outcome* is a sample $(\phi,\phi',r)$ of positive probability. By the first step of the proof it has $M=\xi+(A-\phi\psi^\top)e$, where $\psi=\phi-\gamma\phi'$ and $\xi$ is its noise at $\theta^*$. So the best constant for a given problem is
#
# $$K^{\mathrm{best}}=\max_{\text{outcomes}}\max\{\lVert\xi\rVert,\ \lVert A-\phi\psi^\top\rVert\}.$$
#
# Nothing smaller works for all $e$: the first term is reached at $e=0$, and the second is approached as $e$ tends to infinity along a leading singular vector.
#
# We compare it with $K_m$ on several problems, each rescaled if necessary to satisfy A2.


# %%
def compute_best_constant(example):
    """Return the largest intercept or slope of the noise's norm over the outcomes."""
    max_intercept = np.linalg.norm(example.xi, axis=1).max()
    max_slope = max(
        np.linalg.norm(example.A - np.outer(outcome_phi, outcome_psi), 2)
        for outcome_phi, outcome_psi in zip(example.phi, example.psi, strict=True)
    )
    return np.maximum(max_intercept, max_slope)


best_constants = np.array([compute_best_constant(example) for example in problems])


# %%
@dataclass(frozen=True)
class UpdateNorms:
    """Norms at each update, of shape (paths, updates). `n` numbers the updates."""

    n: IntArray
    error: FloatArray
    iterate: FloatArray
    noise: FloatArray


def compute_update_norms(example, paths):
    """Return the norms of the error, the iterate and the noise at each update of `paths`."""
    iterates = paths.theta[:, :-1]
    noise_vectors = compute_martingale_noise(example, iterates, paths.outcomes)
    return UpdateNorms(
        n=paths.n[:-1],
        error=example.error(iterates),
        iterate=np.linalg.norm(iterates, axis=-1),
        noise=np.linalg.norm(noise_vectors, axis=-1),
    )


# %%
MAX_PATH_COUNT = 5000  # sets how many updates are enumerated

depths = []
enumerated_norms = []
for example in problems:
    depth = compute_enumeration_depth(example, MAX_PATH_COUNT)
    all_paths = enumerate_paths(example, depth).paths
    depths.append(depth)
    enumerated_norms.append(compute_update_norms(example, all_paths))
max_noise_ratios = np.array([(norms.noise / (1 + norms.error)).max() for norms in enumerated_norms])

# %%
problem_constants = [section_5.compute_noise_constants(example) for example in problems]
K_m_values = np.array([constants.K_m for constants in problem_constants])
lemma.compare(
    "$K^{\\mathrm{best}}\\le K_m$ on each problem, with equality on coin",
    best_constants,
    "<=",
    K_m_values,
    within=1.000001,
)
lemma.compare(
    "$\\lVert M_{n+1}\\rVert/(1+x)\\le K^{\\mathrm{best}}$ on every path of the first few updates",
    max_noise_ratios,
    "<=",
    best_constants,
    within=1.000001,
    exhaustive=True,
    atol=1e-14,
)

# %% tags=["figure"]
START_COUNT = 300

# One update from each start, at distances from theta* that span four orders of magnitude.
rng = np.random.default_rng(seed)
directions = rng.normal(size=(START_COUNT, main_problem.d))
scales = np.geomspace(0.01, 100, START_COUNT)
starts = main_problem.theta_star + directions * scales[:, None]
sampled_paths = sample_paths(main_problem, length=1, runs=START_COUNT, seed=seed, start=starts)
sampled_norms = compute_update_norms(main_problem, sampled_paths)

# %% tags=["headline"]
figure, (left, right) = create_figure(2, width_ratios=[3, 2])
error_grid = np.geomspace(sampled_norms.error.min(), sampled_norms.error.max())
sample_style = STYLE["simulation"] | {"markersize": 2}
left.loglog(error_grid, K_m_values[0] * (1 + error_grid), label="Lemma 5.1", **STYLE["paper"])
left.loglog(
    error_grid, best_constants[0] * (1 + error_grid), label="best constant", **STYLE["ours"]
)
left.loglog(
    sampled_norms.error[:, 0], sampled_norms.noise[:, 0], label="sampled updates", **sample_style
)
left.set_title("The noise and its bounds")
left.set(xlabel=r"error $x=\|\theta_n-\theta^*\|$", ylabel=r"noise $\|M_{n+1}\|$")

constant_ratios = K_m_values / best_constants
rows = range(len(problems))
right.plot(constant_ratios, rows, "o", color=STYLE["paper"]["color"])
right.set_yticks(rows, [example.name[:16] for example in problems], parse_math=False)
right.set_title("Slack of $K_m$")
right.set(xscale="log", xlabel="$K_m$ / best constant", ylim=(len(problems) - 0.5, -0.5))
display_figure(
    figure,
    "(a) Sampled noise is below the bound with the best constant, which is below the lemma's. "
    "(b) The ratio of the two constants on each problem.",
)
display_markdown(
    f"(a) One update from each of {START_COUNT} random iterates on "
    f"*{escape_markdown(main_problem.name)}*, and the bound with the lemma's constant $K_m$ and "
    f"with the best constant. (b) $K_m$ is between {format_number(min(constant_ratios))} "
    f"and {format_number(max(constant_ratios))} times the best constant. "
    "Each problem is rescaled if necessary to satisfy A2."
)

# %% tags=["figure"]
display_markdown(
    "The constants of each problem after that rescaling. The last column is the length of the "
    "enumerated paths, which have step sizes $1/(n+1)$."
)
display_table(
    {
        "problem": escape_markdown(example.name),
        "$K_m$": constants.K_m,
        r"$K^{\mathrm{best}}$": best_constant,
        r"$\lVert A^{-1}\rVert\lVert b\rVert$": constants.norm_A_inv * constants.norm_b,
        r"$\lVert\theta^*\rVert$": constants.norm_theta_star,
        "updates enumerated": depth,
    }
    for example, constants, best_constant, depth in zip(
        problems, problem_constants, best_constants, depths, strict=True
    )
)

# %% [markdown]
# Most of the slack comes from adding the absolute values of the three terms of the TD error, although at $\theta^*$ they often nearly cancel. The proof also replaces $\lVert\theta^*\rVert$ by $\lVert A^{-1}\rVert\lVert b\rVert$; the table compares the two.
#
# ## Remark 5.2: the squared noise

# %% tags=["figure"]
display_claim(
    "remark-5.2",
    hypotheses={
        "Assumption A2": r"$\lVert\phi_n\rVert \le 1/2$, $\lVert\phi'_n\rVert \le 1/2$ and $|r_n| \le 1$"
    },
    conclusion=[
        r"for all $n \ge 0$, on every sample path,",
        r"$$\lVert M_{n+1}\rVert^2 \le K_{5.2} (1 + \lVert\theta_n\rVert^2)$$",
    ],
    where={
        "The constant": section_5.squared_noise,
        "The martingale noise (3)": r"$M_{n+1} = (r_n + \gamma {\phi'_n}^\top \theta_n - \phi_n^\top \theta_n) \phi_n - (b - A \theta_n)$",
    },
)

# %% [markdown]
# The name $K_{5.2}$ is ours. The paper says that the proof is like that of Lemma 5.1. Ours needs only that the feature norms $f$ and $f'$ are at most 1. Taking norms in (3) gives a bound that is affine in $y=\lVert\theta_n\rVert$.

# %%
remark.cite(
    "The norms of the terms of (3)",
    "The triangle and Cauchy–Schwarz inequalities",
    r"\lVert M_{n+1}\rVert\le |r|f+f(f+\gamma f')y+\lVert b\rVert+\lVert A\rVert y",
    hypotheses="They hold for all vectors.",
)

# %%
y = make_symbol("y", nonnegative=True)
K = make_symbol("K")
norm_bound_y = abs(r) * f + f * (f + symbols.gamma * f_next) * y + norm_b + norm_A * y
line_y = norm_bound_y.subs({abs(r): 1, f: 1, f_next: 1})
K_y = sp.Max(line_y.subs(y, 0), line_y.diff(y))
remark.prove(
    "Rewards and features at their upper bounds",
    norm_bound_y,
    "<=",
    line_y,
    given=[abs(r) <= 1, f <= 1, f_next <= 1],
)
remark.prove("Replace intercept and slope by their maximum", line_y, "<=", K_y * (1 + y))
remark.prove("Squaring introduces a factor 2", (K * (1 + y)) ** 2, "<=", 2 * K**2 * (1 + y**2))

# %% [markdown]
# So twice the square of that maximum is a valid constant. The printed one is larger, by a factor of exactly $3/2$ when $\gamma=0$ or $\lVert b\rVert\le\lVert A\rVert$.

# %%
remark.prove("The printed constant is valid", 2 * K_y**2, "<=", section_5.squared_noise.expr)
slack_factor = section_5.squared_noise.expr / (2 * K_y**2)
for condition in (sp.Eq(symbols.gamma, 0), norm_b <= norm_A):
    remark.prove(
        f"The ratio of the two constants if ${format_latex(condition)}$",
        slack_factor,
        "==",
        3 * half,
        given=[condition],
    )
remark.compare(
    "$\\lVert M_{n+1}\\rVert^2/(1+y^2)\\le K_{5.2}$ on every path of the first few updates",
    [(norms.noise**2 / (1 + norms.iterate**2)).max() for norms in enumerated_norms],
    "<=",
    [section_5.squared_noise.evaluate_float64(constants) for constants in problem_constants],
    exhaustive=True,
)

# %% [markdown]
# ### It is not the constant of $\mathcal A_1$
#
# Assumption $\mathcal A_1$ is $\mathbb E[\lVert M_{n+1}\rVert^2\mid\mathcal F_n]\le K_s(1+\lVert\theta_n-\theta^*\rVert^2)$. The remark calls its own bound the same, but it has $\lVert\theta_n\rVert$ where $\mathcal A_1$ has $\lVert\theta_n-\theta^*\rVert$. Each form implies the other with a new constant. The constant itself does not carry over.
#
# Take two states with features $\pm1/2$ and rewards $\pm1$ of the same sign, which switch with probability $1/400$, and $\gamma=199/200$. At $\theta^*$, $\mathcal A_1$ requires $\mathbb E\lVert M_{n+1}\rVert^2\le K_s$.

# %%
switch_probability = sp.Rational(1, 400)
discount = sp.Rational(199, 200)
# From the state with feature 1/2 and reward 1. The other state follows by symmetry.
next_feature_distribution = {half: 1 - switch_probability, -half: switch_probability}
witness_A = sum(
    probability * half * (half - discount * next_feature)
    for next_feature, probability in next_feature_distribution.items()
)
witness_b = half
witness_theta_star = witness_b / witness_A

noise_variance = 0
for next_feature, probability in next_feature_distribution.items():
    witness_td_error = 1 + (discount * next_feature - half) * witness_theta_star
    noise_variance += probability * (witness_td_error * half) ** 2

# %%
witness = remark.certify(
    "The noise at $\\theta^*$ exceeds the remark's constant",
    noise_variance,
    ">",
    section_5.squared_noise(gamma=discount, norm_A=witness_A, norm_b=witness_b),
)

# %% [markdown]
# Lemma 5.1 gives a valid constant for A1: $K_s=2K_m^2$.

# %%
repair_check = remark.prove(
    "$\\mathcal A_2$ implies $\\mathcal A_1$",
    (symbols.K_m * (1 + x)) ** 2,
    "<=",
    2 * symbols.K_m**2 * (1 + x**2),
)
remark.erratum(
    "typo",
    "Remark 5.2",
    printed=r"The bound $K_s(1+\lVert\theta_n\rVert^2)$ is called the same as $\mathcal A_1$.",
    why=r"$\mathcal A_1$ has $\lVert\theta_n-\theta^*\rVert$. The remark's inequality is true, but its constant need not be a $K_s$ for $\mathcal A_1$: take two states with features $\pm1/2$ and rewards $\pm1$ of the same sign, which switch with probability $1/400$, and $\gamma=199/200$.",
    repair=r"Read 'the same up to the constant'. Under $\mathcal A_2$, $K_s=2K_m^2$ satisfies $\mathcal A_1$.",
    downstream="None. No proof uses the remark.",
    witness=witness,
    repair_checks=[repair_check],
)

# %% [markdown]
# ## Corollary 5.5: the worst-case noise

# %% tags=["proof"]
corollary_statement = corollary_5_5.state_printed()
corollary_proof = Proof(corollary_statement)
display_statement(corollary_statement)

# %% [markdown]
# So the noise grows at most linearly in $n$ on every path. We call the right side $M_{\mathrm{wc}}(n)$.
#
# For the proof, [Lemma 5.4](lemma_5_4.ipynb) bounds the norm of the error by $R_{\mathrm{wc}}(n)=(n+1)C_*R_0$. Substitute that into Lemma 5.1.

# %% tags=["proof"]
corollary_proof.know(corollary_proof.derive(K_m() >= 0, K_m))
linear_growth = corollary_proof.use(statement)(n, omega)
worst_case = corollary_proof.use(lemma_5_4.state_printed())
error_bound = corollary_proof.derive(norm(e) <= R_wc(n), worst_case)
combined_bound = corollary_proof.derive(
    norm(noise(n, omega)) <= K_m() * (1 + R_wc(n)),
    linear_growth,
    corollary_proof.multiply(error_bound, K_m()),
)
combined_bound = corollary_proof.show("Lemmas 5.1 and 5.4 combined", combined_bound)

# %% [markdown]
# Replace the 1 by $n+1$, so that the bound factors.

# %% tags=["proof"]
max_noise = convert_formula(section_5.worst_noise)
rounded_bound = corollary_proof.derive(norm(noise(n, omega)) <= max_noise, combined_bound, R_wc)
corollary_proof.close(generalize(rounded_bound, n, omega))
check_instance(
    "The corollary on every path of four updates on coin", corollary_statement, coin_model
)

# %% [markdown]
# That replacement adds exactly $nK_m$. On `coin`, the first update comes within a factor 2 of the bound.

# %%
corollary.prove(
    "The slack from replacing 1 by $n+1$",
    section_5.worst_noise.expr - symbols.K_m * (1 + section_5.R_wc.expr),
    "==",
    symbols.n * symbols.K_m,
)

# %%
max_noise_norms = [norms.noise.max(axis=0) for norms in enumerated_norms]
noise_bounds = [
    section_5.worst_noise.evaluate_float64(constants, n=norms.n)
    for constants, norms in zip(problem_constants, enumerated_norms, strict=True)
]
corollary.compare(
    "$\\lVert M_{n+1}\\rVert\\le M_{\\mathrm{wc}}(n)$ on every path of the first few updates",
    np.concatenate(max_noise_norms),
    "<=",
    np.concatenate(noise_bounds),
    within=2.000001,
    exhaustive=True,
)

# %% [markdown]
# ## Exercise
#
# Find $K_m$ and $M_{n+1}$ for `coin`. For which $\theta_n$ is the lemma an equality?
#
# :::{dropdown} Solution
# Here $A=(1-\gamma)/4=1/5$ and $b=0$, so $K_m=\tfrac14\max\{2,\,2\}=1/2$. Every sample has $\phi\psi=A$, so the part that is linear in the error vanishes and $M_{n+1}=r_n/2$. Equality holds at $\theta_n=\theta^*=0$ and nowhere else.
# :::

# %% [markdown] tags=["symbols"]
# - $x$: The norm $\lVert\theta_n - \theta^*\rVert$ of the error
# - $y$: The norm $\lVert\theta_n\rVert$ of the iterate
# - $f$, $f'$: The norms of the feature vectors $\phi$ and $\phi'$
# - $K$: A candidate for the constant of a bound
# - $K^{\mathrm{best}}$: The least valid $K_m$ for a given problem
