# %% [markdown]
# # What came after
#
# **Later work on TD(0) reached the mean-square rate $1/n$ by averaging the iterates, and replaced independent (iid) samples by one trajectory.** Three of those bounds have explicit constants.
# We quote them without proof, and compare each with the exact error. All three hold on the problems compared, but **one fails, as printed, <a href="#later-results-counterexample">for features of large norm</a>.**

# %% tags=["parameters"]
problem = "two-state"

# %%
from dataclasses import dataclass

import numpy as np
import sympy as sp

import td0lib as td
from td0lib.array_types import FloatArray
from td0lib.checks.claim import Claim
from td0lib.model.assumptions import check_noise, check_positive_definite
from td0lib.model.limits import check_size_limit
from td0lib.publish.formatting import STYLE, escape_markdown, format_number
from td0lib.publish.notebook.figures import create_figure, display_figure
from td0lib.publish.notebook.text import display_markdown, display_table
from td0lib.publish.statement.box import display_claim
from td0lib.theory import related_bounds, symbols
from td0lib.theory.bounds.mse_bound import compute_band_bound

# %%
MAX_FEATURE_COUNT = 60  # limits the cost of the exact error curves
FIXED_PROBLEM_NAMES = ["two-state-scalar", "walk5"]

claim = Claim("later-results")
main_problem = td.load(problem).rescaled()
check_positive_definite(main_problem)
check_noise(main_problem)
check_size_limit(
    "features for this page, which computes 12 exact error curves",
    main_problem.rank,
    MAX_FEATURE_COUNT,
)
fixed_problems = [td.load(name) for name in FIXED_PROBLEM_NAMES if name != main_problem.name]
problems = [main_problem, *fixed_problems]
counts = 10 ** np.arange(2, 11)
last_iterate_mse = td.exact_mse(main_problem, counts, sigma=0.5)


# %%
@dataclass(frozen=True)
class BoundComparison:
    """A theorem's step size and bound on one problem, and the exact error that it bounds."""

    step_size: float
    bound: FloatArray
    exact: FloatArray


def compute_tail_average_mse(td_problem, step_size, iteration_counts):
    """Compute the exact error of the average of the second half of the iterates, at each count."""
    errors = [
        td.exact_mse(td_problem, n, sigma=0, scale=step_size, average_from=n // 2 + 1)
        for n in iteration_counts
    ]
    return np.concatenate(errors)


# %%
def compare_average_bound(td_problem):
    """Pair the bound of Lakshminarayanan and Szepesvári with the exact error of the average."""
    step_size, bound = related_bounds.compute_lakshminarayanan_bound(td_problem, counts)
    exact = td.exact_mse(td_problem, counts, sigma=0, scale=step_size, average_from=0)
    return BoundComparison(step_size, bound, exact)


def compare_markov_bound(td_problem):
    """Pair the bound of Srikant and Ying with the exact error along one trajectory."""
    step_size, bound = related_bounds.compute_srikant_bound(td_problem, counts)
    exact = td.exact_mse(td_problem, counts, sigma=0, scale=step_size, sampling="markov")
    return BoundComparison(step_size, bound, exact)


average_comparisons = [compare_average_bound(td_problem) for td_problem in problems]
markov_comparisons = [compare_markov_bound(td_problem) for td_problem in problems]
tail_errors = [
    compute_tail_average_mse(td_problem, related_bounds.compute_patil_step(td_problem), counts)
    for td_problem in problems
]

# %%
tail_comparisons = []
for td_problem, tail_error in zip(problems, tail_errors, strict=True):
    tail_bound = related_bounds.compute_patil_bound(td_problem, counts)
    tail_comparisons.append(BoundComparison(tail_bound.step, tail_bound.bound, tail_error))

comparisons_by_source = {
    "Lakshminarayanan and Szepesvári": average_comparisons,
    "Patil et al.": tail_comparisons,
    "Srikant and Ying": markov_comparisons,
}


# %% tags=["figure"]
def draw_paper_panel(ax):
    """Draw Theorem 3.1, this book's bound and the exact error of the last iterate at sigma = 1/2."""
    lambda_limit = np.linalg.eigvalsh(main_problem.A_on_span + main_problem.A_on_span.T)[0]
    paper_bound = td.evaluate_paper_bound(
        main_problem, counts, "theorem-3.1", sigma=0.5, lam=lambda_limit / 2
    )
    book_bound = compute_band_bound(main_problem, counts, sigma=0.5)
    ax.semilogx(counts, paper_bound.log10, label="Theorem 3.1", **STYLE["paper"])
    ax.semilogx(counts, np.log10(book_bound), label="this book's bound", **STYLE["ours"])
    ax.semilogx(counts, np.log10(last_iterate_mse), linewidth=1, **STYLE["exact"])
    ax.set(title=r"The paper, $\sigma=1/2$")


def draw_comparison_panel(ax, comparison, title):
    """Draw the bound and the exact error of a BoundComparison."""
    ax.semilogx(counts, np.log10(comparison.bound), label="later bound", **STYLE["other"])
    ax.semilogx(
        counts, np.log10(comparison.exact), label="exact error", linewidth=1, **STYLE["exact"]
    )
    ax.set(title=title)


# %% tags=["headline"]
fig, axes = create_figure(columns=2, rows=2, height=5, sharex=True, sharey=True)
paper_ax, *comparison_axes = axes.flat
draw_paper_panel(paper_ax)
for ax, (source, comparisons) in zip(comparison_axes, comparisons_by_source.items(), strict=True):
    draw_comparison_panel(ax, comparisons[0], title=source)  # index 0 is main_problem
for ax in axes[-1]:
    ax.set(xlabel="updates $n$")
for ax in axes[:, 0]:
    ax.set(ylabel=r"$\log_{10}$ mean-square error")
display_figure(
    fig,
    "Four panels, each with a published bound above the exact error under that bound's own step size.",
    legend_columns=4,
)
display_markdown(
    f"The problem is *{escape_markdown(main_problem.name)}*, rescaled if necessary to satisfy A2. "
    "Each exact error is for the step size, sampling and averaging of its own theorem. "
    "This book's bound is computed here without the exact covariance."
)

# %% [markdown]
# ## The results compared

# %% tags=["figure"]
display_claim(
    "later-results",
    hypotheses={
        "Problem": "one of those in the table of ratios below, which are on-policy and satisfy A2",
        "Algorithm": "TD(0) with the step size, sampling and averaging that each theorem prescribes",
    },
    conclusion="the bounds of Lakshminarayanan and Szepesvári, of Patil et al., and of Srikant and Ying are at least the exact mean-square error, at each $n$ tested.",
    note="This is a numerical comparison, not a proof of those bounds.",
)

# %% [markdown]
# Throughout, $\gamma$ is the discount factor, $\alpha$ the step size, $\phi$ a state's feature vector, and $\omega$ the least eigenvalue of $\mathbb E\,\phi\phi^\top$.
# The mean update is $b-A\theta$, its fixed point is $\theta^*$, and $e_0=\theta_0-\theta^*$. The rate is that of the mean-square error.
#
# | Result | Samples | Step size | Iterate | Rate | Constants |
# |---|---|---|---|---|---|
# | {cite:t}`dalal2018`, Theorem 3.1 | iid | $(n+1)^{-\sigma}$ | last | $n^{-\sigma}$ | explicit |
# | [This book](mse_bound.ipynb) | iid | $\alpha_0(n+1)^{-\sigma}$ | last | $n^{-\sigma}$ | explicit |
# | {cite:t}`bhandari2018` | iid or Markov | $1/\sqrt n$, fixed by the horizon | average | $1/\sqrt n$ | not seen |
# | {cite:t}`lakshminarayanan2018` | iid | constant, from $\max\lVert\phi\rVert$ | average | $1/n$ | explicit |
# | {cite:t}`srikant2019` | Markov | constant, from $A$ and the mixing time $\tau$ | last | a limit of order $\alpha\tau$ | explicit |
# | {cite:t}`patil2023` | iid | constant, from $\gamma$ and $\max\lVert\phi\rVert$ | tail average | $1/n$ | explicit |
# | {cite:t}`samsonov2024` | iid | constant, from $\gamma$ | tail average | $1/n$ | unspecified |
#
# The last four rows come from the proceedings versions; later revisions were not consulted. The last two papers also treat Markov samples.
# Of Bhandari, Russo and Singal we could open only the extended abstract, which states no theorem. Their row follows Table 1 of Samsonov et al.;
# Remark 4 of Patil et al. also credits them with the rate $1/n$, for decreasing step sizes that depend on $A$. We evaluate neither.
#
# {cite:t}`hu2019` show that the first two moments of TD learning follow a linear system exactly, for iid and Markov samples.
# That is the idea behind `exact_mse`. We read only their abstract and the start of their introduction.
#
# ## The three explicit bounds
#
# The problems of this section satisfy A2 and are sampled on-policy from an ergodic chain with no terminal state, so each theorem applies.
#
# ### Averaging every iterate
#
# Theorem 1 of Lakshminarayanan and Szepesvári bounds the mean-square error of the average of $\theta_0,\dots,\theta_n$. Since $A+A^\top$ is positive definite, we take their change of basis $U=I$, and the bound is
#
# $$\Bigl(1+\frac4{\alpha\rho_d}\Bigr)\frac2{\alpha\rho_s}\biggl(\frac{\lVert e_0\rVert^2}{(n+1)^2}+\frac{2\alpha^2(\sigma_A^2\lVert\theta^*\rVert^2+\sigma_b^2)}{n+1}\biggr).$$
#
# Here $A_t=\phi(\phi-\gamma\phi')^\top$ and $b_t=r\phi$ come from one sample, $\sigma_A^2=\mathbb E\lVert A_t-A\rVert^2$ and $\sigma_b^2=\mathbb E\lVert b_t-b\rVert^2$, while $\rho_s$ and $\rho_d$ are the least eigenvalues of
# $A+A^\top-\alpha\,\mathbb EA_t^\top A_t$ and $A+A^\top-\alpha A^\top A$. Their Theorem 5 allows $\alpha=1$ for features of norm at most $1$.

# %%
claim.compare(
    "Averaging: the bound is above the exact error",
    np.concatenate([comparison.exact for comparison in average_comparisons]),
    "<=",
    np.concatenate([comparison.bound for comparison in average_comparisons]),
    naive=True,
)

# %% [markdown]
# ### Averaging the tail
#
# Theorem 1 of Patil et al. bounds the mean-square error of the average of the $N$ iterates after update $k$. The term for the initial error now decays exponentially:
#
# $$\frac{10\,e^{-k\alpha(1-\gamma)\omega}\lVert e_0\rVert^2}{\alpha^2(1-\gamma)^2\omega^2N^2}+\frac{10\,s^2}{(1-\gamma)^2\omega^2N},
# \qquad\alpha\le\frac{1-\gamma}{(1+\gamma)^2F^2}.$$
#
# Here $R$ bounds the rewards, $F$ bounds the feature norms, and $s=R+(1+\gamma)F^2\lVert\theta^*\rVert$. We take the largest step size and $k=n/2$. In their notation the step size is $\gamma$ and the discount factor is $\beta$.

# %%
claim.compare(
    "Tail averaging: the bound is above the exact error",
    np.concatenate([comparison.exact for comparison in tail_comparisons]),
    "<=",
    np.concatenate([comparison.bound for comparison in tail_comparisons]),
    naive=True,
)

# %% [markdown]
# ### One trajectory
#
# Theorem 7 of Srikant and Ying applies when every sample has $\lVert A_t\rVert\le1$. For $n\ge\tau$, it bounds the mean-square error of the last iterate by
#
# $$\frac{g_+}{g_-}\biggl(\Bigl(1-\frac{0.9\,\alpha}{g_+}\Bigr)^{n-\tau}\bigl(1.5\lVert e_0\rVert+0.5\,\beta\bigr)^2+\frac{2g_+\bigl(55(1+\beta)^3+\beta^2\bigr)}{0.9}\,\alpha\tau\biggr).$$
#
# Here $g_-$ and $g_+$ are the extreme eigenvalues of the $P$ with $A^\top P+PA=I$, and $\beta$ is the largest $\lVert b_t-A_t\theta^*\rVert$.
# The mixing time $\tau$ is such that, $\tau$ transitions after any initial state, the means of $A_t-A$ and $b_t-A_t\theta^*$ are within $\alpha$ of zero.
# The step size must satisfy $\alpha g_+\bigl(62(1+\beta)\tau+1\bigr)\le0.05$; we take the least $\tau$ whose largest step size qualifies. The exact error is for Markov samples too.

# %%
markov_errors = np.concatenate([comparison.exact for comparison in markov_comparisons])
markov_bounds = np.concatenate([comparison.bound for comparison in markov_comparisons])
is_applicable = markov_bounds < np.inf  # the bound is infinite for n < tau
claim.compare(
    "One trajectory: the bound is above the exact error",
    markov_errors[is_applicable],
    "<=",
    markov_bounds[is_applicable],
    naive=True,
)

# %% [markdown]
# ## How loose they are
#
# The table gives the ratio of each bound to the exact error. The step sizes differ, so a tighter bound need not mean a smaller error.

# %% tags=["figure"]
table_rows = []
for source, comparisons in comparisons_by_source.items():
    for td_problem, comparison in zip(problems, comparisons, strict=True):
        row = {
            "Bound": source,
            "Problem": escape_markdown(td_problem.name),
            "Step size": comparison.step_size,
            "Exact error": comparison.exact[-1],
            "Bound / exact": comparison.bound[-1] / comparison.exact[-1],
        }
        table_rows.append(row)
display_table(table_rows)
display_markdown(
    f"All rows are at $n$ = {format_number(counts[-1])}. "
    "For comparison, the last iterate with the paper's step sizes at $\\sigma=1/2$ then has the error "
    f"{format_number(last_iterate_mse[-1])} on *{escape_markdown(main_problem.name)}*."
)

# %% [markdown]
# ## A bound with an unspecified constant
#
# Theorem 3 of Samsonov et al. takes $\lVert\phi\rVert\le1$, rewards in $[0,1]$ and $\alpha\le(1-\gamma)/256$, and averages the second half of the iterates.
# It gives the rate $1/n$ up to a constant that it does not state, so only a slope can be drawn. Their norm weights the error by $\mathbb E\,\phi\phi^\top$, which does not change the slope.
# Their Theorem 4 adds a high-probability bound without projection. Unlike the paper's Theorem 3.5 and [`samples_needed`](samples_needed.ipynb),
# it is for one $n$ at a time.

# %%
random_walk = td.load("walk5")
samsonov_counts = 10 ** np.arange(4, 12)
samsonov_step_size = (1 - random_walk.gamma) / 256
samsonov_mse = compute_tail_average_mse(random_walk, samsonov_step_size, samsonov_counts)

# %% tags=["figure"]
GUIDE_OFFSET_FACTOR = 30  # separates the guide line from the curve
guide_counts = samsonov_counts[3:]
guide_values = GUIDE_OFFSET_FACTOR * samsonov_mse[-1] * samsonov_counts[-1] / guide_counts

fig, ax = create_figure(height=2.8)
ax.loglog(samsonov_counts, samsonov_mse, label="exact error of the tail average", **STYLE["exact"])
ax.loglog(guide_counts, guide_values, label="slope $-1$, at an arbitrary height", **STYLE["guide"])
ax.set(xlabel="updates $n$", ylabel="mean-square error")
display_figure(
    fig,
    "The error stays flat for a long time, drops, and then falls along a line of slope minus one.",
)
display_markdown(
    "Tail averaging on `walk5`, with the largest step size that Samsonov et al. allow, "
    rf"$\alpha$ = {format_number(samsonov_step_size)}."
)

# %%
last_decade_ratio = samsonov_mse[-2] / samsonov_mse[-1]
claim.compare(
    "Ten times the samples give a tenth of the error", last_decade_ratio, "==", 10, rtol=1e-3
)

# %% [markdown]
# ## A counterexample with large features

# %% tags=["figure"]
display_claim(
    "later-results",
    variant="counterexample",
    subtitle="A published bound fails for features of large norm",
    hypotheses={
        "Problem": r"two equally likely states, drawn independently, with the rewards $\pm R$ and the feature $\phi = F$; $\theta_0 = \theta^* = 0$",
        "Values": r"$R = 1$, $F = 10$, $\gamma = 1/5$ and $\alpha = (1-\gamma)/((1+\gamma)^2 F^2)$",
    },
    conclusion="the average of the $N = 10$ iterates after update $k = 10$ has a larger mean-square error than Theorem 1 of Patil et al. allows, as printed in the proceedings.",
    note=r"The error is in a constant. It is harmless for $F \le 1$, and does not affect their rate $1/n$.",
)

# %% [markdown]
# Theorem 1 of Patil et al., as printed in the proceedings, allows any $F$. But its constant $s$ lacks a factor $F$.
# The comparisons above have $F\le1$. We have not seen their full version, which may differ.
#
# A sample's noise is $\delta\phi$, where the TD error $\delta$ at $\theta^*$ is at most $R+(1+\gamma)F\lVert\theta^*\rVert$ in size. So the printed $s$ has $R$ where the noise has $RF$.

# %%
R = related_bounds.R_max
F = related_bounds.F_max
N = related_bounds.averaged
gamma = symbols.gamma
max_noise = (R + (1 + gamma) * F * related_bounds.norm_star) * F
claim.prove(
    "The bound on the noise minus the printed $s$",
    max_noise - related_bounds.noise_size.expr,
    "==",
    R * (F - 1),
)

# %% [markdown]
# In the problem of the box, every transition has probability $1/2$. The chain is irreducible and the feature matrix has full rank, so with iid samples their Assumptions 1 to 5 hold.
# Here $A=(1-\gamma)F^2$, $\omega=F^2$ and the noise has variance $R^2F^2$. By the argument of the exercise below, an average of $N$ iterates has error $R^2F^2/(A^2N)$ to first order.

# %%
printed_s = related_bounds.noise_size(norm_star=0)
printed_bound = related_bounds.tail_noise(size=printed_s, omega_min=F**2)
A = (1 - gamma) * F**2
first_order_error = (R * F) ** 2 / (A**2 * N)
claim.prove(
    "The first-order error divided by the printed bound",
    first_order_error / printed_bound,
    "==",
    F**2 / 10,
    names=(r"\frac{\text{error}}{\text{printed bound}}", ""),
    given=[gamma < 1],
)

# %% [markdown]
# So the bound fails for large $N$ once $F^2>10$. For the values in the box we compute the error exactly.

# %%
FEATURE_NORM = 10
DISCOUNT = sp.Rational(1, 5)
TAIL_LENGTH = 10  # both k and N
WITNESS_HORIZON = 2 * TAIL_LENGTH

witness_step_size = (1 - DISCOUNT) / ((1 + DISCOUNT) * FEATURE_NORM) ** 2
contraction_factor = 1 - witness_step_size * (1 - DISCOUNT) * FEATURE_NORM**2


def compute_reward_coefficient(j):
    """Compute the coefficient of reward `j` in the tail average, through the iterates i >= j."""
    tail_indices = range(max(j, TAIL_LENGTH + 1), WITNESS_HORIZON + 1)
    decay_sum = sum(contraction_factor ** (i - j) for i in tail_indices)
    return witness_step_size * FEATURE_NORM * decay_sum / TAIL_LENGTH


# The rewards are independent, with variance 1.
witness_error = sum(compute_reward_coefficient(j) ** 2 for j in range(1, WITNESS_HORIZON + 1))

# %%
witness_problem = td.Problem.from_chain(
    P=[[0.5, 0.5]] * 2, R=[1, -1], Phi=[FEATURE_NORM] * 2, gamma=float(DISCOUNT)
)
claim.compare(
    "The error, as an exact fraction, agrees with the moment recursion",
    float(witness_error),
    "==",
    compute_tail_average_mse(witness_problem, float(witness_step_size), [WITNESS_HORIZON]),
)

# %%
witness_bound = printed_bound.subs({R: 1, F: FEATURE_NORM, gamma: DISCOUNT, N: TAIL_LENGTH})
claim.certify(
    "Counterexample: the exact error exceeds the printed bound", witness_error, ">", witness_bound
)

# %% [markdown]
# ## Exercise
#
# Take one feature and additive noise only: $e_{n+1}=(1-\alpha A)e_n+\alpha\xi_n$, with $\mathbb E\xi^2=\Sigma$ and a constant step size.
# Why does the error of the last iterate stop decreasing, while the average reaches the rate $1/n$?
#
# :::{dropdown} Solution
# The last iterate settles at the fixed point of $w=(1-\alpha A)^2w+\alpha^2\Sigma$, which is $\alpha\Sigma/(A(2-\alpha A))$.
# Summing the updates gives $A\sum_{k<n}e_k=\sum_{k<n}\xi_k+(e_0-e_n)/\alpha$. The last term stays bounded in mean square,
# so the average has error $\Sigma/(A^2n)$ to first order, for every stable step size.
# :::

# %% [markdown] tags=["symbols"]
# - $\omega$: The least eigenvalue of $\mathbb E\,\phi\phi^\top$
# - $\tau$: The mixing time
# - $A_t$, $b_t$: The matrix and the vector of one sample
# - $U$: The change of basis of Lakshminarayanan and Szepesvári
# - $\sigma_A$, $\sigma_b$: The root-mean-square deviations of $A_t$ and $b_t$
# - $\rho_s$, $\rho_d$: The least eigenvalues of $A + A^\top - \alpha\,\mathbb EA_t^\top A_t$ and of $A + A^\top - \alpha A^\top A$
# - $N$: The number of averaged iterates
# - $R$, $F$: Bounds on the rewards and on the feature norms
# - $s$: The noise constant $R + (1+\gamma)F^2\lVert\theta^*\rVert$ of Patil et al.
# - $\beta$: The largest $\lVert b_t - A_t\theta^*\rVert$. Patil et al. use the letter for the discount factor
# - $P$, $g_-$, $g_+$: The solution of $A^\top P + PA = I$, and its extreme eigenvalues
# - $\delta$: The TD error at $\theta^*$
# - $w$: The stationary mean-square error of the last iterate
