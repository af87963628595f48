# %% [markdown]
# # Theorem 3.1: the expected rate
#
# **True as printed in this version.** With independent samples and the step sizes $\alpha_n = (n+1)^{-\sigma}$, $0 < \sigma < 1$, the
# mean-square distance from the weights of linear TD(0) to their fixed point is $O(n^{-\sigma})$ after $n$ updates. On a finite problem this rate cannot be
# improved, unless the noise vanishes at the fixed point. The constants, however, can be too large by many orders of
# magnitude. The theorem follows from Theorem 4.3, which is also true, although its printed proof needs two repairs.

# %% tags=["parameters"]
problem = "boyan"
sigma = 0.5
seed = 0

# %%
import numpy as np
import sympy as sp

import td0lib as td
from td0lib.checks.claim import Claim
from td0lib.model.assumptions import check_noise, check_positive_definite
from td0lib.model.validation import parse_float
from td0lib.publish.formatting import STYLE, escape_markdown, format_number
from td0lib.publish.notebook.figures import create_figure, display_figure
from td0lib.publish.notebook.problems import load_distinct_problems
from td0lib.publish.notebook.text import display_markdown, display_table
from td0lib.theory import symbols
from td0lib.theory.formula import log10, make_symbol
from td0lib.theory.paper import expectation
from td0lib.theory.paper.expectation import K_s, step
from td0lib.theory.symbols import d
from td0lib.truth.moments import asymptotic_covariance

claim = Claim("theorem-3.1")
remark_3_2 = Claim("remark-3.2")
remark_3_3 = Claim("remark-3.3")
remark_3_4 = Claim("remark-3.4")
sigma = parse_float("sigma", sigma, 0, 1, closed=False)
sources = [problem, "random-walk-5", "garnet-3", "two-state"]
problems = [loaded.reduced() for loaded in load_distinct_problems(sources)]
main_problem = problems[0]
check_positive_definite(main_problem)
check_noise(main_problem)

# %% [markdown]
# ## The statement

# %% tags=["proof"]
from td0lib.checks.axioms.probability import expectation_nonnegative
from td0lib.checks.kernel.rules import generalize
from td0lib.checks.kernel.syntax import ceiling, equal, exp, norm
from td0lib.checks.proofs.instances import check_instance
from td0lib.checks.proofs.proof import Proof
from td0lib.publish.statement.box import display_claim, display_statement
from td0lib.statements import lemma_4_1, section_4, theorem_3_1, theorem_4_3
from td0lib.statements.models import build_model
from td0lib.statements.section_4 import (
    K_1,
    K_2,
    K_b,
    K_p,
    L,
    a,
    bound_mean_square,
    convert_formula,
    m,
    mean_square,
)
from td0lib.statements.setting import alpha, error, k, lam, n

statement = theorem_3_1.state_printed()
proof = Proof(statement)
display_statement(statement)

# %% [markdown]
# The first term of the bound is a *transient*, which decays faster than any power of $n$. The second, the *noise term*,
# is of the order of the step size. The algorithm needs no projection, and its step sizes need no knowledge of the problem.
#
# The paper takes the samples $(\phi_n, \phi'_n, r_n)$ to be independent and identically distributed, which gives the
# hypothesis "Martingale noise". There $\theta_n \in \mathcal F_n$ means that the history $\mathcal F_n$ determines $\theta_n$.
#
# The constants depend only on $A$, $K_s$, the initial error, $\sigma$ and $\lambda$. The rate $\lambda$ is a free parameter of the
# bound, and the algorithm does not use it. One update multiplies the mean-square error by at most a factor $\lambda_n$,
# defined in Lemma 4.1, and adds at most $K_s\alpha_n^2$. The *burn-in* is the first $m$ updates, in which $\lambda_n$ may exceed
# $e^{-\lambda\alpha_n}$. "The numbers" below has a table of all the constants.
#
# ## The proof
#
# We use the abbreviations
#
# $$w_n = \mathbb E\lVert\theta_n - \theta^*\rVert^2, \qquad a = \lambda_{\min}(A + A^\top), \qquad L = \lambda_{\max}(A^\top A + K_s I).$$
#
# Theorem 4.3 requires $\alpha_k \le (a - \lambda)/L$ for all $k \ge m$. The choice of $m$ ensures that.

# %% tags=["proof"]
step_exponent = section_4.sigma
polynomial = proof["polynomial"]
steps_in_range = generalize(proof.derive((alpha(n) > 0) & (alpha(n) <= 1), polynomial(n)), n)
factors = proof.use(lemma_4_1.state_factors(), steps_in_range)
proof.know(proof.derive(L() > 0, factors))
root = (L() / (a() - lam)) ** (1 / step_exponent)
with proof.assuming(k >= m) as scope:
    past_root = proof.derive(root <= k + 1)
    small_step = proof.derive_by_logarithms(alpha(k) <= (a() - lam) / L(), past_root, polynomial(k))
burn_in = scope.discharge(small_step, k)
proof.show("The burn-in condition holds from $m$ on", burn_in)

# %% tags=["proof"]
polynomial_bound = proof.use(theorem_4_3.state_printed(), burn_in)
printed_4_3 = mean_square(n + 1) <= convert_formula(expectation.theorem_4_3, n=n)
previous_bound = proof.show(
    "The bound of Theorem 4.3", proof.derive(printed_4_3, polynomial_bound(n))
)

# %% [markdown]
# All these constants are nonnegative. The term in $w_0$ contains the exponential twice, and we bound one copy by 1. The
# two terms that remain have the coefficients $K_1$ and $K_2$.

# %% tags=["proof"]
nonnegative_error = proof.apply(expectation_nonnegative(lambda omega: norm(error(0, omega)) ** 2))
proof.know(
    proof.derive(mean_square(0) >= 0, nonnegative_error, mean_square),
    proof.derive(K_p() > 0, proof.use(lemma_4_1.state_constant())),
    proof.derive(K_b() > 0, K_b),
)
signs = proof.derive((K_1() >= 0) & (K_2() >= 0), K_1, K_2)
proof.know(proof.show("The constants are nonnegative", signs))


# %% tags=["proof"]
def build_decay(count):
    """Return the exponential of the theorem after `count` updates."""
    return exp(-lam / 2 * count ** (1 - step_exponent))


decay = build_decay(n + 2)
dropped_copy = proof.multiply(proof.derive(decay <= 1), K_p() * exp(lam) * mean_square(0) * decay)
two_terms = proof.derive(
    mean_square(n + 1) <= K_1() * decay + K_2() * (n + 1) ** -step_exponent,
    [previous_bound, dropped_copy, K_1, K_2],
)
proof.show("Two terms remain", two_terms, eq=[11, 12])

# %% [markdown]
# The exponential decreases, so we may replace $n + 2$ by $n + 1$. Shifting the index by one gives the theorem.
# In the conclusion, $\in L^1$ means that the expectation is finite; it is unrelated to the constant $L$.

# %% tags=["proof"]
slower_decay = proof.derive_monotone(decay <= build_decay(n + 1))
proof.show("The exponential decreases", slower_decay)
shifted_bound = proof.derive(
    bound_mean_square(n + 1, convert_formula(expectation.theorem_3_1, n=n + 1)),
    [polynomial_bound(n), two_terms, proof.multiply(slower_decay, K_1())],
)
with proof.assuming(n >= 1) as scope:
    predecessor = ceiling(n - 1)
    final_bound = proof.derive(
        bound_mean_square(n, convert_formula(expectation.theorem_3_1, n=n)),
        generalize(shifted_bound, n)(predecessor),
        proof.derive(equal(predecessor + 1, n)),
    )
proof.close(scope.discharge(final_bound, n))

# %% [markdown]
# To show that the hypotheses can be satisfied, we evaluate the statement, with $\sigma = \frac12$, on every sample path of the first three updates of `kp-below-one`.
# This problem has the constant feature $\phi = 1$, rewards $\pm\frac12$ with equal probability and $\gamma = \frac12$.

# %% tags=["proof"]
model = build_model(td.load("kp-below-one"), sigma=0.5, horizon=3)
check_instance("The statement holds on kp-below-one", statement, model)

# %% [markdown]
# ## Where the constants come from
#
# The proof would also hold with larger constants. The next two identities show that the printed $K_1$ and $K_2$ are exactly those that Theorem 4.3 gives.
# Write $D_n = e^{-(\lambda/2) n^{1-\sigma}}$. Let $W_{n+1}$ be the bound of Theorem 4.3 on $w_{n+1}$.
# Then
#
# $$W_{n+1} = K_1 D_{n+2} + K_2 \alpha_n - K_p e^\lambda w_0 D_{n+2} (1 - D_{n+2}).$$

# %%
y = make_symbol("y")
D_n = sp.exp(-symbols.lam / 2 * symbols.n ** (1 - symbols.sigma))
D_2 = make_symbol("D_2", "D_{n+2}")
leading_terms = expectation.K_1 * D_2 + expectation.K_2 * (symbols.n + 1) ** -symbols.sigma
dropped_term = expectation.K_p * sp.exp(symbols.lam) * expectation.w_0 * D_2 * (1 - D_2)

# %%
definitions = {
    expectation.K_1: expectation.K_1_printed.expr,
    expectation.K_2: expectation.K_2_printed.expr,
}
claim.prove(
    "Theorem 4.3 has these $K_1$ and $K_2$",
    expectation.theorem_4_3.expr.subs(D_n.subs(symbols.n, symbols.n + 2), D_2),
    "==",
    leading_terms.subs(definitions) - dropped_term,
    eq=[11, 12],
)

# %% [markdown]
# Let $B_n$ be the right side of Theorem 3.1. Dropping the subtracted term and replacing $D_{n+2}$ by $D_{n+1}$ turns $W_{n+1}$ into $B_{n+1}$.

# %%
D_1 = D_n.subs(symbols.n, symbols.n + 1)
B_n = leading_terms.subs(D_2, D_1).subs(symbols.n, symbols.n - 1)

# %%
claim.prove(
    "The result is $B_{n+1}$",
    B_n.subs(symbols.n, symbols.n + 1),
    "==",
    expectation.theorem_3_1(n=symbols.n + 1),
    names=("", "B_{n+1}"),
)

# %% [markdown]
# ## The numbers
#
# The *exact error* is $w_n$, computed from the moments of the iterates, without sampling. We compare it with a simulation and
# with the bound, on the problems and with the parameters of the table below, at the update counts of the figure at the top.
# Each check displays one pair of the values that it compares, and $\lesssim$ means "at most, up to sampling error".
# On Boyan's chain, `boyan`, and on `random-walk-5`, the bound is so far above the error that no simulation could
# contradict it. The cause is $K_p$, which grows exponentially with the sum of the step sizes in the burn-in.

# %%
UPDATE_COUNTS = 10 ** np.arange(13)  # column j of a result is after 10^j updates
LAST_SIMULATED_COLUMN = 4
SIMULATED_COLUMNS = slice(LAST_SIMULATED_COLUMN + 1)
RUN_COUNT = 500


def simulate_squared_errors(problem, counts, sigma, run_count):
    """Return the squared error of each run (rows) at each update count (columns)."""
    simulation = td.simulate(problem, counts, sigma, runs=run_count, seed=seed)
    return problem.error(simulation.theta) ** 2


# %%
exact_mse = np.array([td.exact_mse(problem, UPDATE_COUNTS, sigma) for problem in problems])
simulated_counts = UPDATE_COUNTS[SIMULATED_COLUMNS]
squared_errors = [
    simulate_squared_errors(problem, simulated_counts, sigma, RUN_COUNT) for problem in problems
]
claim.sample(
    "The simulated error does not significantly exceed the exact error",
    np.hstack(squared_errors),
    "<=",
    exact_mse[:, SIMULATED_COLUMNS].ravel(),
)

# %%
printed_constants = [
    expectation.compute_expectation_constants(problem, sigma) for problem in problems
]
bounds = np.array(
    [
        expectation.theorem_3_1.evaluate_mpmath(constants, n=UPDATE_COUNTS)
        for constants in printed_constants
    ]
)
claim.compare("The exact error is at most the bound", exact_mse, "<=", bounds, naive=True)
final_errors = np.column_stack([errors[:, LAST_SIMULATED_COLUMN] for errors in squared_errors])
claim.sample(
    "The simulated error is at most the bound",
    final_errors,
    "<=",
    bounds[:, LAST_SIMULATED_COLUMN],
    naive=True,
)

# %% tags=["figure"]
MILLION_COLUMN = 6
log10_ratios = log10(bounds[:, MILLION_COLUMN] / exact_mse[:, MILLION_COLUMN])
values_by_label = {
    "$K_s$": [constants.K_s for constants in printed_constants],
    "$w_0$": [constants.w_0 for constants in printed_constants],
    "$a$": [constants.a for constants in printed_constants],
    "$L$": [constants.L for constants in printed_constants],
    r"$\lambda$": [constants.lam for constants in printed_constants],
    r"$\mu$": [constants.mu for constants in printed_constants],
    "$m$": [constants.m for constants in printed_constants],
    "$i_0$": [constants.i0 for constants in printed_constants],
    "$K_p$": [constants.K_p for constants in printed_constants],
    "$K_b$": [constants.K_b for constants in printed_constants],
    "$K_1$": [constants.K_1 for constants in printed_constants],
    "$K_2$": [constants.K_2 for constants in printed_constants],
    r"$\log_{10}(B_n/w_n)$": log10_ratios,
}
problem_names = [escape_markdown(problem.name) for problem in problems]
display_markdown(
    rf"Every constant of the theorem, for $\sigma$ = {format_number(sigma)}, $\lambda = a/2$ and "
    "the least $K_s$ that satisfies A1. The last row compares the bound $B_n$ with the exact error at "
    f"$n$ = {format_number(UPDATE_COUNTS[MILLION_COLUMN])}."
)
display_table(
    {"Quantity": label} | dict(zip(problem_names, values, strict=True))
    for label, values in values_by_label.items()
)

# %% [markdown]
# On some problems the bound is nearly attained. Rescale `kp-below-one` to $\phi = \frac1{10}$ and rewards $\pm\frac1{100}$, and
# take $\theta_0 = 1$, $\sigma = \frac12$ and $\lambda = a/2$. In the first updates the error hardly changes, and the bound nearly equals
# it. This tests only the term in $w_0$; the page of Theorem 4.3 tests $K_2$ on the same problem.

# %%
SCALED_COIN_COUNTS = np.array([1, 10, 100])
SCALED_COIN_SIGMA = 0.5
SCALED_COIN_RUN_COUNT = 2000
coin = td.load("kp-below-one")
scaled_coin = coin.scaled(features=0.1, rewards=0.02).starting_at([1])
scaled_coin_mse = td.exact_mse(scaled_coin, SCALED_COIN_COUNTS, SCALED_COIN_SIGMA)
scaled_coin_errors = simulate_squared_errors(
    scaled_coin, SCALED_COIN_COUNTS, SCALED_COIN_SIGMA, SCALED_COIN_RUN_COUNT
)

# %%
scaled_coin_bound = td.evaluate_paper_bound(
    scaled_coin, SCALED_COIN_COUNTS, "theorem-3.1", sigma=SCALED_COIN_SIGMA
).value
claim.compare(
    "The bound is nearly attained on the rescaled problem",
    scaled_coin_mse,
    "<=",
    scaled_coin_bound,
    within=1.02,
)
claim.sample(
    "The simulated error is at most the bound on the rescaled problem",
    scaled_coin_errors,
    "<=",
    scaled_coin_bound,
)

# %% [markdown]
# For a bound that is close on ordinary problems too, see the [sharp bound](mse_bound.ipynb).
#
# ## Remark 3.2: the trade-off in $\sigma$

# %% tags=["figure"]
display_claim(
    "remark-3.2",
    hypotheses={
        "Setting": r"that of Theorem 3.1, with $\alpha_n = (n+1)^{-\sigma}$ and $0 < \sigma < 1$"
    },
    conclusion=[
        r"for $n \ge 1$, a smaller $\sigma$ lowers the factor of $K_1$ in the bound, and a larger $\sigma$ lowers the factor of $K_2$. These factors are",
        r"$$e^{-(\lambda/2) n^{1-\sigma}} \qquad \text{and} \qquad n^{-\sigma}$$",
    ],
    note=r"The constants $K_1$ and $K_2$ in front of them depend on $\sigma$ too.",
)

# %% [markdown]
# The first factor belongs to the transient and the second to the noise term. We check the signs of their derivatives.

# %%
transient_slope = sp.Derivative(B_n.subs({expectation.K_1: 1, expectation.K_2: 0}), symbols.sigma)
noise_slope = sp.Derivative(B_n.subs({expectation.K_1: 0, expectation.K_2: 1}), symbols.sigma)
remark_3_2.prove(
    r"The transient factor increases with $\sigma$",
    transient_slope,
    ">=",
    0,
    given=[symbols.n >= 1],
)
remark_3_2.prove(
    r"The noise factor decreases with $\sigma$", noise_slope, "<=", 0, given=[symbols.n >= 1]
)

# %% [markdown]
# The exact error shows the same trade-off on `boyan` and `random-walk-5`. On each, among the values of $\sigma$ in the table below,
# an intermediate one minimizes it. The check covers both problems, and the table shows `boyan`.

# %%
SWEEP_SIGMAS = np.array([0.25, 0.4, 0.5, 0.6, 0.75, 0.9])
SWEEP_HORIZON = 10**4


def compute_mse_by_sigma(problem):
    """Return the exact error after SWEEP_HORIZON updates for each of SWEEP_SIGMAS."""
    return [td.exact_mse(problem, SWEEP_HORIZON, exponent)[0] for exponent in SWEEP_SIGMAS]


boyan = td.load("boyan")
textbook_problems = [boyan, td.load("random-walk-5")]
sweep_mse = np.array([compute_mse_by_sigma(problem) for problem in textbook_problems])
interior_minima = sweep_mse[:, 1:-1].min(axis=1, keepdims=True)
endpoint_mse = sweep_mse[:, [0, -1]]
remark_3_2.compare(
    "The best exponent has a smaller error than both extremes", interior_minima, "<", endpoint_mse
)

# %% tags=["figure"]
sweep_constants = [
    expectation.compute_expectation_constants(boyan, exponent) for exponent in SWEEP_SIGMAS
]
sweep_bounds = [
    expectation.theorem_3_1.evaluate_mpmath(values, n=SWEEP_HORIZON) for values in sweep_constants
]
display_markdown(
    f"The mean-square error on `boyan` after {format_number(SWEEP_HORIZON)} updates, "
    r"and its bound with $\lambda = a/2$ and the least valid $K_s$:"
)
display_table(
    {r"$\sigma$": exponent, "Exact error": mse, "Theorem 3.1": bound}
    for exponent, mse, bound in zip(SWEEP_SIGMAS, sweep_mse[0], sweep_bounds, strict=True)
)

# %% [markdown]
# The remark holds for the two factors, but needs care for the whole terms. First, $K_p$, and with it $K_1$ and $K_2$, can grow
# very fast as $\sigma$ decreases. In the table, the $\sigma$ that minimizes the bound does not minimize the error. Second, the paper attributes the transient to
# TD(0) without noise, but $K_1$ contains the noise constant $K_s$, and is positive even when $\theta_0 = \theta^*$.

# %%
remark_3_2.prove(
    "$K_1$ is positive with no initial error",
    expectation.K_1_printed(w_0=0),
    ">",
    0,
    given=[K_s > 0],
)

# %% [markdown]
# ## Remark 3.3: noise limits large steps

# %% tags=["figure"]
display_claim(
    "remark-3.3",
    hypotheses={
        "Setting": r"that of Theorem 3.1, with $\alpha_n = (n+1)^{-\sigma}$ and $0 < \sigma < 1$"
    },
    conclusion=r"larger steps speed up convergence only up to a point: as $\sigma$ becomes small, the noise term $K_2/n^\sigma$ sets the rate.",
)

# %% [markdown]
# An upper bound alone cannot show this, so we derive the exact asymptotic error.
# Let $\Sigma$ be the covariance of the noise at $\theta^*$, and let $X$
# solve the Lyapunov equation $AX + XA^\top = \Sigma$. On a finite problem, where a sample has finitely many possible values,
#
# $$n^\sigma w_n \to \operatorname{tr} X.$$
#
# As $\operatorname{tr}\Sigma = 2\operatorname{tr}(AX)$ and $X$ is positive semidefinite, the limit is positive
# unless $\Sigma = 0$. So for large $n$ a smaller $\sigma$ gives a larger error. If $\Sigma = 0$, as on a
# deterministic chain whose features represent the value function exactly, the limit is zero.
#
# The limit is not in the paper, and **its proof is only partly checked by machine**. The checks cover one matrix identity
# and the inequalities for one step. The recursion for the second moment, the size of its remainder, taking norms and passing to the limit are
# argued in the text. The limit itself is then tested on the exact error.
#
# **The second moment.** Let $e_n = \theta_n - \theta^*$. The noise has mean zero given the past, so $C_n = \mathbb E\, e_n e_n^\top$ satisfies
#
# $$C_{n+1} = (I - \alpha_n A) C_n (I - \alpha_n A)^\top + \alpha_n^2 (\Sigma + R_n).$$
#
# Here $\Sigma + R_n$ is the second moment of the noise $\xi + (A - \hat A) e_n$, where $\hat A = \phi(\phi - \gamma\phi')^\top$, and
# $\xi = r\phi - \hat A\theta^*$ is one sample's update direction at $\theta^*$. On a finite problem $\hat A$ and $\xi$ are bounded ([Section 2](section_2.ipynb)), and $\Sigma = \mathbb E\,\xi\xi^\top$. So in the spectral norm
# $\lVert R_n\rVert = O(\sqrt{w_n} + w_n)$, which tends to zero by the theorem. With $\alpha = \alpha_n$ and
# $\alpha' = \alpha_{n+1}$, the deviation $G_n = C_n - \alpha_n X$ satisfies
#
# $$G_{n+1} = (I - \alpha A) G_n (I - \alpha A)^\top + (\alpha - \alpha') X + \alpha^3 A X A^\top + \alpha^2 R_n.$$

# %%
A = sp.MatrixSymbol("A", d, d)
X = sp.MatrixSymbol("X", d, d)
G = sp.MatrixSymbol("G", d, d)
R = sp.MatrixSymbol("R", d, d)
next_step = make_symbol("following", r"\alpha'")
mean_update = sp.Identity(d) - step * A
Sigma = A * X + X * A.T
C_next = mean_update * (G + step * X) * mean_update.T + step**2 * (Sigma + R)
remainder = (step - next_step) * X + step**3 * A * X * A.T + step**2 * R
G_next = mean_update * G * mean_update.T + remainder
remark_3_3.prove(
    r"By the Lyapunov equation, $\Sigma$ cancels from the deviation",
    C_next - next_step * X,
    "==",
    G_next,
)

# %% [markdown]
# **The remainder is small.** Write the norm of the sum of the last three terms as $\alpha_n^2 \varepsilon_n$. Then $\varepsilon_n \to 0$,
# because $\alpha$, $R_n$ and $(\alpha - \alpha')/\alpha^2$ all tend to zero. For the last of these, let $y = n + 1$. The ratio $\alpha'/\alpha = (1 + 1/y)^{-\sigma}$ is at least
# $e^{-\sigma/y} \ge 1 - \sigma/y$, so $(\alpha - \alpha')/\alpha^2 \le \sigma y^{\sigma - 1}$.

# %%
remark_3_3.prove(
    r"A bound on $\ln(\alpha/\alpha')$",
    symbols.sigma * sp.log(1 + 1 / y),
    "<=",
    symbols.sigma / y,
)
remark_3_3.prove(
    "A bound on the relative change of the step size",
    1 - sp.exp(-symbols.sigma / y),
    "<=",
    symbols.sigma / y,
)

# %% [markdown]
# **The deviation contracts.** For $n \ge m$, the paper's (7) gives $\lVert I - \alpha A\rVert^2 \le \lambda_n \le e^{-\lambda\alpha}$. For
# $n \ge i_0$ we have $\sigma/y \le \lambda\alpha/2$, so $\alpha/\alpha' \le e^{\lambda\alpha/2}$. Let
# $g_n = \lVert G_n\rVert/\alpha_n$. Taking norms in the recursion for $G_n$ and dividing by $\alpha'$ bounds $g_{n+1}$ by the left side of the second check below. Hence
#
# $$g_{n+1} \le e^{-\lambda\alpha/2} g_n + e^{\lambda\alpha/2} \alpha \varepsilon_n.$$

# %%
remark_3_3.prove(
    "The step sizes change slowly from $i_0$ on",
    symbols.sigma / y,
    "<=",
    symbols.lam / 2 * y**-symbols.sigma,
    given=[symbols.sigma < 1, y ** (1 - symbols.sigma) >= 2 * symbols.sigma / symbols.lam],
)

g_n = make_symbol("deviation", "g_n", nonnegative=True)
epsilon_n = make_symbol("small", r"\varepsilon_n", nonnegative=True)
g_next = (sp.exp(-symbols.lam * step) * step * g_n + step**2 * epsilon_n) / next_step
remark_3_3.prove(
    "The relative deviation contracts",
    g_next,
    "<=",
    sp.exp(-symbols.lam / 2 * step) * g_n + sp.exp(symbols.lam / 2 * step) * step * epsilon_n,
    given=[step / next_step <= sp.exp(symbols.lam / 2 * step)],
)

# %% [markdown]
# **The limit.** Iterate this inequality from any $N \ge \max(m, i_0)$. The term in $g_N$ tends to zero, since the step sizes have an infinite sum.
# Each update $k \ge N$ contributes at most $e^{\lambda/2}\varepsilon_k$ times the weight $\alpha_k e^{-(\lambda/2)(\alpha_{k+1} + \dots + \alpha_n)}$.
# By the paper's (9), these weights sum to at most $2e^{\lambda/2}/\lambda$. So
#
# $$\limsup_n g_n \le \frac{2 e^\lambda}{\lambda} \sup_{k \ge N} \varepsilon_k,$$
#
# which tends to zero as $N$ grows. Hence $C_n/\alpha_n \to X$, and the trace gives the limit. The next check evaluates
# $\lvert n^\sigma w_n/\operatorname{tr} X - 1\rvert$ on `boyan` and `random-walk-5`, at $\sigma = 0.3$ and $0.5$.

# %%
LIMIT_HORIZON = 10**12
LIMIT_SIGMAS = (0.3, 0.5)


def compute_mse_limit(problem):
    """Return tr X, the limit of n^sigma w_n."""
    return np.trace(asymptotic_covariance(problem))


def compute_limit_deviation(problem, sigma):
    """Return the relative distance from n^sigma w_n to tr X at n = LIMIT_HORIZON."""
    scaled_mse = LIMIT_HORIZON**sigma * td.exact_mse(problem, LIMIT_HORIZON, sigma)[0]
    return abs(scaled_mse / compute_mse_limit(problem) - 1)


limit_deviations = [
    compute_limit_deviation(problem, exponent)
    for exponent in LIMIT_SIGMAS
    for problem in textbook_problems
]
remark_3_3.compare(
    r"$n^\sigma w_n$ at $n = 10^{12}$ is within 1% of $\operatorname{tr} X$",
    limit_deviations,
    "<",
    0.01,
)

# %% [markdown]
# We also simulate `kp-below-one`, whose error never exceeds 1. After 1,000 updates the simulation matches the exact
# error at $\sigma = \frac14$ and at $\sigma = \frac12$. The smaller $\sigma$ has the larger error.

# %%
COIN_HORIZON = 1000
COIN_SIGMAS = (0.25, 0.5)
COIN_RUN_COUNT = 8000
coin_errors = [
    simulate_squared_errors(coin, COIN_HORIZON, exponent, COIN_RUN_COUNT)
    for exponent in COIN_SIGMAS
]
coin_mse = [td.exact_mse(coin, COIN_HORIZON, exponent)[0] for exponent in COIN_SIGMAS]
remark_3_3.sample(
    "Simulation matches the exact error", np.hstack(coin_errors), "==", coin_mse, upper_bound=1
)

# %% tags=["figure"]
display_markdown(
    r"The best possible $K_2$ for large $n$ is $\operatorname{tr} X$. "
    "Convergence to this limit [can be slow](far_horizon.ipynb). "
    rf"The printed $K_2$ is for $\sigma$ = {format_number(sigma)}, $\lambda = a/2$ and the least "
    "valid $K_s$."
)
display_table(
    {
        "Problem": escape_markdown(problem.name),
        r"$\operatorname{tr} X$": compute_mse_limit(problem),
        "$K_2$": constants.K_2,
    }
    for problem, constants in zip(problems, printed_constants, strict=True)
)

# %% [markdown]
# ## Remark 3.4: no square-summability

# %% tags=["figure"]
display_claim(
    "remark-3.4",
    hypotheses={
        "Setting": r"that of Theorem 3.1, with $\alpha_n = (n+1)^{-\sigma}$ and $0 < \sigma < 1$",
        "Slow decay": r"$\sigma \le 1/2$",
    },
    conclusion=[
        "the steps are not square-summable, and the mean-square error still tends to zero:",
        r"$$\sum_{n \ge 0} \alpha_n^2 = \infty, \qquad \mathbb E\lVert\theta_n - \theta^*\rVert^2 \to 0$$",
    ],
)

# %% [markdown]
# The squared step sizes are at least the terms of the harmonic series, so their sum is infinite. The bound still tends
# to zero, because $e^{-y} \le 1/y$ at $y = (\lambda/2)n^{1-\sigma}$ bounds the transient by a multiple of $n^{\sigma-1}$.

# %%
remark_3_4.prove(
    "The squared step sizes dominate the harmonic series",
    symbols.alpha.expr**2,
    ">=",
    1 / (symbols.n + 1),
    given=[symbols.sigma <= sp.S.Half],
)
reciprocal_check = remark_3_4.prove("A bound on the exponential", sp.exp(-y), "<=", 1 / y)

# %%
decay_exponent = symbols.lam / 2 * symbols.n ** (1 - symbols.sigma)
remark_3_4.prove(
    "The bound is at most a sum of two negative powers",
    B_n,
    "<=",
    expectation.K_1 / decay_exponent + expectation.K_2 * symbols.n**-symbols.sigma,
    given=[symbols.n >= 1],
    using=[reciprocal_check.instantiate({y: decay_exponent})],
)

# %%
remark_3_4.erratum(
    "typo",
    "Remark 3.4, the explanation",
    printed=(
        "Theorem 3.1 needs no square-summable steps, which the remark credits to variation of "
        "parameters."
    ),
    why=(
        "The claim is true, but the proof of Theorem 3.1 in Section 4 does not use variation of "
        "parameters. Section 5 does, with steps that are square-summable."
    ),
    repair="Credit the recursion for the mean-square error in Theorem 4.2.",
    downstream="None.",
)

# %% tags=["headline"]
CONVERGENCE_TOLERANCE = 0.1  # relative distance from the asymptote at the last update count
simulated_mse = squared_errors[0].mean(axis=0)
asymptote = compute_mse_limit(main_problem) * UPDATE_COUNTS.astype(float) ** -sigma
has_converged = abs(exact_mse[0, -1] / asymptote[-1] - 1) < CONVERGENCE_TOLERANCE

figure, (left, right) = create_figure(columns=2)
left.semilogx(UPDATE_COUNTS, log10(bounds[0]), label="Theorem 3.1", **STYLE["paper"])
for axes in (left, right):
    axes.semilogx(UPDATE_COUNTS, log10(exact_mse[0]), label="exact", **STYLE["exact"])
    axes.semilogx(simulated_counts, log10(simulated_mse), label="simulation", **STYLE["simulation"])
    axes.set(xlabel="updates $n$", ylabel=r"$\log_{10}$ mean-square error")
asymptote_label = r"$n^{-\sigma}\,\mathrm{tr}\,X$"
right.semilogx(UPDATE_COUNTS, log10(asymptote), label=asymptote_label, zorder=1, **STYLE["ours"])
left.set_title("The bound is loose" if log10_ratios[0] > 1 else "The bound is close")
right.set_title("Its rate is attained" if has_converged else "The asymptote is not yet reached")

convergence_text = "reaches" if has_converged else "has not yet reached"
display_figure(
    figure,
    "(a) The bound lies above the exact error. "
    f"(b) The exact error {convergence_text} a straight line of slope minus sigma.",
    legend_columns=4,
)
display_markdown(
    rf"The problem is {escape_markdown(main_problem.name)}, with $\sigma$ = {format_number(sigma)}. "
    rf"The bound's free parameter is $\lambda$ = {format_number(printed_constants[0].lam)}, half "
    "its upper limit. (a) The bound after "
    f"{format_number(UPDATE_COUNTS[MILLION_COLUMN])} updates is "
    f"{format_number(bounds[0, MILLION_COLUMN])}, and the mean-square error is "
    f"{format_number(exact_mse[0, MILLION_COLUMN])}. "
    "The exact curve is computed without sampling. "
    f"Each simulated point is the mean of {format_number(RUN_COUNT)} runs. "
    r"(b) The same error, with its asymptote $n^{-\sigma} \operatorname{tr} X$. "
    "That is derived under Remark 3.3, where the "
    "matrix $X$ solves a Lyapunov equation."
)

# %% [markdown]
# ## Exercise
#
# Why must the theorem exclude $\sigma = 1$? Consider a problem with one feature, no noise and $0 < A < \frac12$.
#
# :::{dropdown} Solution
# The error is $e_0 \prod_{k<n} (1 - A/(k+1))$, of order $n^{-A}$. So $w_n$ is of order $n^{-2A}$, which is slower
# than $n^{-1}$: the transient is now a power of $n$, and can set the rate.
# [Theorem 3.5](theorem_3_5.ipynb) treats these step sizes, and its rate
# depends on the eigenvalues of $A$.
# :::

# %% [markdown] tags=["symbols"]
# - $D_n$: The transient factor $e^{-(\lambda/2)n^{1-\sigma}}$
# - $X$: The solution of the Lyapunov equation $AX + XA^\top = \Sigma$
# - $C_n$: The second moment $\mathbb E\,e_ne_n^\top$ of the error
# - $R$, $R_n$: The second moment of the noise, less $\Sigma$
# - $G$, $G_n$: The deviation $C_n - \alpha_nX$
# - $g_n$: The relative deviation $\lVert G_n\rVert/\alpha_n$
# - $\varepsilon_n$: The norm of the last three terms of the recursion for $G_n$, divided by $\alpha_n^2$
# - $\alpha'$: The next step size, $\alpha_{n+1}$
# - $y$: A positive real number, which under Remark 3.3 is $n + 1$
# - $N$: The index from which the recursion for $g_n$ is iterated
