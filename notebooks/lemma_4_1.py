# %% [markdown]
# # Lemma 4.1: products of factors
#
# **False as printed in this version, and true with $\max(1, K_p)$ in place of its constant $K_p$.** Apart from
# noise, update $n$ of TD(0) multiplies the mean-square error by at most a factor $\lambda_n$. The lemma bounds products
# of these factors by $K_p$ times a decaying exponential, and fails exactly when $K_p < 1$. It is the first step towards
# Theorem 3.1, which the repair does not change.

# %% tags=["parameters"]
problem = "random-walk-5"
sigma = 0.5
seed = 0

# %%
from dataclasses import dataclass

import mpmath as mp
import numpy as np
import sympy as sp

import td0lib as td
from td0lib.checks.axioms.calculus import exp_addition
from td0lib.checks.axioms.linear_algebra import rayleigh, squared_norm, top_eigenvector
from td0lib.checks.axioms.sums import finite_maximum, product_recurrence, sum_recurrence
from td0lib.checks.claim import Claim
from td0lib.checks.kernel.rules import generalize
from td0lib.checks.kernel.syntax import (
    IDENTITY,
    equal,
    exp,
    implies,
    inner,
    maximum_over,
    norm,
    product_over,
)
from td0lib.checks.proofs.instances import certify_counterexample, check_instance
from td0lib.checks.proofs.proof import Proof
from td0lib.model.validation import parse_float
from td0lib.publish.formatting import STYLE, escape_markdown, format_number
from td0lib.publish.notebook.figures import create_figure, display_figure
from td0lib.publish.notebook.problems import load_distinct_problems
from td0lib.publish.notebook.text import display_markdown, display_table
from td0lib.publish.statement.box import display_statement
from td0lib.statements import lemma_4_1
from td0lib.statements.models import build_exact_coin, build_model
from td0lib.statements.section_4 import K_p, K_p_repaired, K_s, L, a, factor, factor_matrix, m, mu
from td0lib.statements.setting import A, alpha, i, j, k, lam, n, ode_time
from td0lib.theory import symbols
from td0lib.theory.formula import log10, make_symbol, t
from td0lib.theory.paper import expectation
from td0lib.theory.paper.expectation import step
from td0lib.truth.paths import compute_td_update

claim = Claim("lemma-4.1")
sigma = parse_float("sigma", sigma, 0, 1, closed=False)
sources = [problem, "kp-below-one", "two-state", "garnet-3", "boyan"]
problems = [loaded.reduced() for loaded in load_distinct_problems(sources)]
main_problem = problems[0]

# %% [markdown]
# ## The statement

# %% tags=["proof"]
printed = lemma_4_1.state_printed()
display_statement(printed)

# %% [markdown]
# Here $A = \mathbb E[\phi(\phi - \gamma\phi')^\top]$ is the mean matrix of the TD(0) update, where $\phi$ and $\phi'$ are the features of
# a sampled state and its successor, and $\gamma$ is the discount factor. The noise $M_{n+1}$ is the sampled update
# direction minus its mean. Assumption A1 bounds the mean of $\lVert M_{n+1}\rVert^2$, given the past, by
# $K_s (1 + \lVert\theta_n - \theta^*\rVert^2)$, where $\theta_n$ is the iterate and $\theta^*$ is the fixed point of TD(0).
#
# The first factors may exceed 1. The constant $K_p$ absorbs their growth, so that every update can be counted as a
# contraction at the rate $\lambda$. The paper's step sizes tend to zero, which is why an index $m$ exists.
#
# ## The repaired statement

# %% tags=["proof"]
repaired = lemma_4_1.state_repaired()
display_statement(repaired)

# %% [markdown]
# ## The proof
#
# We prove the repaired statement, with the abbreviations
#
# $$a = \lambda_{\min}(A + A^\top), \qquad L = \lambda_{\max}(A^\top A + K_s I), \qquad t_n = \alpha_0 + \dots + \alpha_{n-1}.$$
#
# Thus $\mu = L - a$, and the lemma's sum $\alpha_k + \dots + \alpha_n$ is $t_{n+1} - t_k$. We call $t_n$ the
# *ODE time*. A *window* is a range $k, \dots, n$ of consecutive indices. Equation numbers are the paper's.
#
# ### One factor: Weyl's inequality
#
# The paper obtains (5) from Weyl's inequality, which we derive for this case. The largest eigenvalue of $\Lambda_n$ is
# the value of its quadratic form at some unit vector $\hat u$.

# %% tags=["proof"]
model = build_model(td.load("eq10-fails"), sigma=0.5, horizon=4)
factor_proof = Proof(lemma_4_1.state_factors(), model)
u, is_eigenvector = factor_proof.obtain(top_eigenvector(factor_matrix(n)))
is_unit = factor_proof.derive(
    equal(norm(u) ** 2, 1) & equal(inner(u, u), 1), is_eigenvector, squared_norm(u)
)
linear_matrix = A + A.T
quadratic_matrix = A.T @ A + K_s * IDENTITY
linear_form = inner(u, linear_matrix @ u)
quadratic_form = inner(u, quadratic_matrix @ u)
factor_value = factor_proof.derive(
    equal(factor(n), 1 - alpha(n) * linear_form + alpha(n) ** 2 * quadratic_form),
    [factor, factor_matrix, is_eigenvector, is_unit],
)
factor_proof.show("Rayleigh-Ritz: the factor as a quadratic form", factor_value)

# %% [markdown]
# That value is $\lVert \hat u - \alpha_n A \hat u\rVert^2 + \alpha_n^2 K_s$, so it is nonnegative. The paper leaves this
# implicit, and it is needed to multiply upper bounds. The quadratic form of $A + A^\top$ at $\hat u$ is at least $a$, and
# that of $A^\top A + K_s I$ is at most $L$. This gives (5), where the paper writes $1 - \alpha_n a$ as a largest eigenvalue.

# %% tags=["proof"]
factor_sign = factor_proof.derive(
    factor(n) >= 0, factor_value, is_unit, squared_norm(u - alpha(n) * (A @ u))
)
form_bounds = factor_proof.derive(
    (linear_form >= a()) & (quadratic_form <= L()),
    [rayleigh(linear_matrix, u), rayleigh(quadratic_matrix, u), is_unit, a, L],
)
weyl_bound = factor_proof.derive(
    factor(n) <= 1 - alpha(n) * a() + alpha(n) ** 2 * L(),
    [factor_value, form_bounds, factor_proof["steps"](n)],
)
factor_proof.show("Weyl's inequality for the factor", weyl_bound, eq=[5])

# %% [markdown]
# Expanding $\lVert A\hat u - a\hat u/2\rVert^2 \ge 0$ shows that $L \ge a^2/4 > 0$. So $\alpha_n^2 L \le \alpha_n L$, and (5) gives
# $\lambda_n \le 1 + \alpha_n \mu$. Since $1 + y \le e^y$ for all $y$, the weak bound (6) follows at *every* index. These facts form an
# auxiliary result, which Theorems 4.2, 4.3 and 3.1 use.

# %% tags=["proof"]
completed_square = factor_proof.derive(
    quadratic_form >= a() * inner(u, A @ u) - a() ** 2 / 4,
    [is_unit, squared_norm(A @ u - a() / 2 * u)],
)
L_bound = factor_proof.derive(a() ** 2 / 4 <= L(), completed_square, form_bounds)
factor_proof.know(factor_proof.derive(L() > 0, L_bound))
weak_bound = factor_proof.derive(
    factor(n) <= exp(alpha(n) * mu()), weyl_bound, factor_proof["steps"](n), mu
)
factor_proof.show("The weak bound, at every index", weak_bound, eq=[6])
factor_proof.close(generalize(factor_sign, n), generalize(weak_bound, n), L_bound)

# %% [markdown]
# From index $m$ on, $\alpha_n L \le a - \lambda$, so (5) gives $\lambda_n \le 1 - \lambda\alpha_n$: a contraction at the rate $\lambda$.

# %% tags=["proof"]
proof = Proof(repaired, model)
proof.know(proof.derive(L() > 0, L_bound))
step_range = proof["steps"](n)
contraction = exp(-lam * alpha(n))
with proof.assuming(n >= m) as scope:
    small_step = proof.derive(alpha(n) * L() <= a() - lam, proof["burn_in"](n))
    linear_bound = proof.derive(
        factor(n) <= 1 - lam * alpha(n),
        [weyl_bound, proof.multiply(small_step, alpha(n), step_range)],
    )
    strong_bound = proof.derive(factor(n) <= contraction, linear_bound)
late_factor = scope.discharge(strong_bound)
proof.show("The contraction, from $m$ on", late_factor, eq=[7])

# %% [markdown]
# ### A window of factors
#
# Fix $k$, and add one factor at a time. Write the right side of (6) as $e^{\alpha_n (\mu + \lambda)}$ times the contraction
# $e^{-\lambda \alpha_n}$. The contractions multiply to the exponential of the lemma, and the rest is the
# product in the definition of $K_p$.


# %% tags=["proof"]
def multiply_factors(stop):
    """Return the product of the factors from k to stop - 1."""
    return product_over(i, k, stop, factor(i))


def compute_excess(index):
    """Return the ratio of the bound (6) to the bound (7)."""
    return exp(alpha(index) * (mu() + lam))


def multiply_excesses(start, stop):
    """Return the product of the excesses from start to stop - 1."""
    return product_over(i, start, stop, compute_excess(i))


def compute_decay(stop):
    """Return the product of the contractions from k to stop - 1."""
    return exp(-lam * (ode_time(stop) - ode_time(k)))


# %% tags=["proof"]
time_step = proof.derive(
    equal(ode_time(n + 1), ode_time(n) + alpha(n)), ode_time, sum_recurrence(alpha, 0, n)
)
decay_step = proof.derive_by_logarithms(
    equal(compute_decay(n + 1), compute_decay(n) * contraction), time_step
)
empty_products = [product_recurrence(factor, k, k), product_recurrence(compute_excess, k, k)]
product_step = product_recurrence(factor, k, n)
recurrences = [product_recurrence(factor, k, stop) for stop in (0, n, n + 1)]
product_sign = proof.induct(n, multiply_factors(n) >= 0, recurrences, factor_sign)
proof.know(product_sign(n), factor_sign)


# %% tags=["proof"]
def state_weak_bound(stop):
    """Return the bound from (6) on the product of the factors from k to stop - 1."""
    return multiply_factors(stop) <= multiply_excesses(k, stop) * compute_decay(stop)


split_bound = proof.derive(
    factor(n) <= compute_excess(n) * contraction,
    [weak_bound, exp_addition(alpha(n) * (mu() + lam), -lam * alpha(n))],
)
with proof.assuming(k <= n, state_weak_bound(n)) as scope:
    early_product = proof.multiply(scope.facts[1], split_bound)
    next_bound = proof.derive(
        state_weak_bound(n + 1),
        [early_product, product_step, product_recurrence(compute_excess, k, n), decay_step],
    )
empty_window = proof.derive(state_weak_bound(k), empty_products)
weak_window = proof.induct(
    n, implies(k <= n, state_weak_bound(n)), empty_window, scope.discharge(next_bound)
)
proof.show("Any window, by (6) and induction", weak_window)

# %% [markdown]
# For a non-empty window within $0, \dots, m$, the product in parentheses is at most $K_p$, by definition. For an empty
# window it is 1, which may exceed $K_p$. This is where the repair is needed.


# %% tags=["proof"]
def maximize_over_starts(last):
    """Return the largest product of excesses over the windows that end at `last`."""
    return maximum_over(j, 0, last + 1, multiply_excesses(j, last + 1))


def bound_early_window(proof, first, last):
    """Return that a non-empty window within 0, ..., m has a product of at most K_p."""
    over_ends = proof.apply(finite_maximum(maximize_over_starts, 0, m + 1))
    over_starts = proof.apply(
        finite_maximum(lambda start: multiply_excesses(start, last + 1), 0, last + 1)
    )
    goal = implies((first <= last) & (last <= m), multiply_excesses(first, last + 1) <= K_p())
    return proof.derive(goal, K_p, over_ends, over_starts)


# %% tags=["proof"]
def state_bound(stop):
    """Return the repaired bound on the product of the factors from k to stop - 1."""
    return multiply_factors(stop) <= K_p_repaired() * compute_decay(stop)


proof.know(proof.derive((K_p_repaired() >= 1) & (K_p_repaired() >= K_p()), K_p_repaired))
with proof.assuming(k <= n, n <= m) as scope:
    excess_bound = proof.derive(
        multiply_excesses(k, n + 1) <= K_p_repaired(), bound_early_window(proof, k, n)
    )
    early_bound = proof.derive(
        state_bound(n + 1), weak_window(n + 1), proof.multiply(excess_bound, compute_decay(n + 1))
    )
early_window = scope.discharge(early_bound)
proof.show(r"The case $k \le n \le m$", early_window)
base_case = proof.derive(state_bound(k), empty_products)
proof.show(r"The empty window needs $K_p^+ \ge 1$", base_case)

# %% [markdown]
# By (7), each factor after $m$ preserves the bound. The induction on $n$ starts from the window $k, \dots, m$ if
# $k \le m$, and from the empty window if $k > m$. The paper proves the case $k \le m \le n$, and says that the others are similar.

# %% tags=["proof"]
with proof.assuming(k <= n, m <= n, state_bound(n)) as scope:
    late_product = proof.multiply(scope.facts[2], proof.apply(late_factor))
    late_bound = proof.derive(state_bound(n + 1), late_product, product_step, decay_step)
late_window = scope.discharge(late_bound)
proof.show("The induction step after $m$", late_window)
any_window = proof.induct(n, implies(k <= n, state_bound(n)), base_case, early_window, late_window)
repair_check = proof.close(generalize(any_window(n + 1), k, n))

# %% [markdown]
# [Theorem 4.3](theorem_4_3.ipynb) also needs a lower bound on the printed constant. The window that contains only
# the index $m$ gives it.

# %% tags=["proof"]
constant_proof = Proof(lemma_4_1.state_constant(), model)
last_window = bound_early_window(constant_proof, m, m)
constant_proof.close(last_window, product_recurrence(compute_excess, m, m))

# %% [markdown]
# So if $\mu + \lambda \ge 0$, then $K_p \ge 1$ and the lemma is true as printed.

# %% tags=["proof"]
no_repair = proof.derive(
    implies(mu() + lam >= 0, equal(K_p_repaired(), K_p())),
    [proof.use(lemma_4_1.state_constant()), proof["steps"](m), K_p_repaired],
)
proof.show("When the repair changes nothing", no_repair)

# %% [markdown]
# ## Where the constants come from
#
# The proof shows that the constants are large enough. The identities below show why they have these values.
#
# In one dimension the two quadratic forms are exactly $a$ and $L$, so (5) is an equality. The rate $\mu$ is the least
# number with $\alpha^2 L - \alpha a \le \alpha\mu$ for every step size $0 < \alpha \le 1$, since equality holds at $\alpha = 1$.

# %%
exponent = -step * expectation.a + step**2 * expectation.L
claim.prove(
    "The factor in one dimension",
    1 + exponent,
    "==",
    expectation.weyl_factor.expr,
    names=(r"\text{the factor}", r"\text{the bound (5)}"),
)
claim.prove(
    r"The exponent at $\alpha = 1$ is $\mu$",
    exponent.subs(step, 1),
    "==",
    expectation.growth.expr,
    names=(r"(\alpha^2 L - \alpha a)\big|_{\alpha=1}", r"\mu"),
)

# %% [markdown]
# For $\alpha_k = (k+1)^{-\sigma}$, the condition $\alpha_k \le (a - \lambda)/L$ holds once $k + 1$ reaches the root $\rho$ of
# $\rho^{-\sigma} = (a - \lambda)/L$. Theorem 3.1 takes $m = \lceil\rho\rceil$, although $\lceil\rho\rceil - 1$ would suffice.

# %%
step_threshold = (expectation.a - symbols.lam) / expectation.L
rho = (1 / step_threshold) ** (1 / symbols.sigma)
claim.prove(
    r"The root $\rho$ of the burn-in condition",
    rho**-symbols.sigma,
    "==",
    step_threshold,
    given=[symbols.lam < expectation.a],
)
claim.prove(
    "The root, rounded up, is the paper's $m$",
    sp.ceiling(rho),
    "==",
    expectation.burn_in.expr,
    names=(r"\lceil \rho \rceil", "m"),
    given=[symbols.lam < expectation.a],
)

# %% [markdown]
# Write $B_{k,n}$ for the right side of the lemma. Use (6) up to index $m$ and (7) after it. If the window's step sizes
# up to $m$ sum to $H$, the product is at most $e^{\mu H} e^{-\lambda (t_{n+1} - t_k - H)}$. That is exactly $B_{k,n}$ with
# $e^{(\mu + \lambda) H}$ in place of $K_p$.

# %%
H = make_symbol("H", nonnegative=True)
product_bound = sp.exp(expectation.mu * H - symbols.lam * (t(symbols.n + 1) - t(symbols.k) - H))
required_K_p = sp.exp((expectation.mu + symbols.lam) * H)
B = expectation.K_p * product_bound.subs(H, 0)

# %%
claim.prove(
    "The constant that one window requires",
    product_bound,
    "==",
    expectation.lemma_4_1(K_p=required_K_p),
)
claim.prove(
    "The resulting bound is $B_{k,n}$", B, "==", expectation.lemma_4_1.expr, names=("", "B_{k,n}")
)

# %% [markdown]
# A window with $k > m$ has $H = 0$, so the argument needs a constant of at least 1. Thus $K_p^+$ is the
# least constant for which this argument covers every window.

# %%
K_plus = expectation.K_p_repaired.expr
claim.prove(
    r"The repair changes nothing if $K_p \ge 1$",
    K_plus,
    "==",
    expectation.K_p,
    given=[expectation.K_p >= 1],
)
claim.prove(
    r"The repaired constant is 1 if $K_p \le 1$", K_plus, "==", 1, given=[expectation.K_p <= 1]
)

# %% [markdown]
# With $\alpha_k = (k+1)^{-\sigma}$, the step sizes of a non-empty window in $0, \dots, m$ sum to between $\alpha_m$ and
# $t_{m+1}$. So $K_p = e^{(\mu + \lambda) t_{m+1}}$ if $\mu + \lambda \ge 0$, and $K_p = e^{(\mu + \lambda) \alpha_m}$ otherwise.

# %%
alpha_m = make_symbol("alpha_m", r"\alpha_m")
log_K_p = sp.log(expectation.K_p_printed.expr.subs(symbols.alpha(n=expectation.m), alpha_m))
window_order = alpha_m <= t(expectation.m + 1)
claim.prove(
    r"$\ln K_p$ for $\mu + \lambda \ge 0$: the longest window",
    (expectation.mu + symbols.lam) * t(expectation.m + 1),
    "==",
    log_K_p,
    given=[expectation.mu + symbols.lam >= 0, window_order],
)
claim.prove(
    r"$\ln K_p$ for $\mu + \lambda < 0$: the last index alone",
    (expectation.mu + symbols.lam) * alpha_m,
    "==",
    log_K_p,
    given=[expectation.mu + symbols.lam < 0, window_order],
)

# %% [markdown]
# ## Where it is false
#
# If $\mu + \lambda < 0$, every product in the definition of $K_p$ is below 1, whatever $m$ is. The lemma then fails for
# *all* step sizes that tend to zero. At $k = n$ it says $\lambda_n e^{\lambda \alpha_n} \le K_p$. But
# $\lambda_n \ge 1 - a\alpha_n$, because the term in $\alpha_n^2$ of $\Lambda_n$ is positive definite. So the left side is at least
# $(1 - a\alpha_n) e^{\lambda \alpha_n}$, which tends to 1.

# %%
claim.prove(
    "The product over a non-empty window is below 1",
    required_K_p,
    "<",
    1,
    given=[expectation.mu + symbols.lam < 0, H > 0],
)
late_factor_limit = sp.Limit((1 - expectation.a * step) * sp.exp(symbols.lam * step), step, 0)
claim.prove("The lower bound on the left side tends to 1", late_factor_limit, "==", 1)

# %% [markdown]
# Our counterexample is the problem `kp-below-one`, which we call *the coin*. It has the constant feature $\phi = 1$,
# rewards $\pm\frac12$ with equal probability and $\gamma = \frac12$. So $A = \frac12$, the noise is $\pm\frac12$, $K_s = \frac14$,
# $a = 1$ and $L = \frac12$. Take $\sigma = \frac12$ and $\lambda = \frac1{20}$. Then $\mu + \lambda = -\frac9{20}$, $m = \lceil\rho\rceil = 1$ and
# $K_p = e^{(\mu + \lambda)/\sqrt2}$. At $k = n = 8$ the step size is $\frac13$, and $\lambda_8 = \frac{13}{18}$ exceeds the lemma's bound
# $B_{8,8} = K_p e^{-\lambda/3}$.

# %%
COIN_SIGMA = sp.Rational(1, 2)
COIN_LAM = sp.Rational(1, 20)
coin = td.load("kp-below-one")
coin_A = sp.Rational(1, 2)
coin_K_s = sp.Rational(1, 4)
coin_a = 2 * coin_A
coin_L = coin_A**2 + coin_K_s
coin_constants = expectation.compute_spectral_constants(coin)
claim.compare(
    "td0lib computes the same $a$ and $L$ for the coin",
    [coin_constants.a, coin_constants.L],
    "==",
    [float(coin_a), float(coin_L)],
)


def sum_coin_steps(step_count):
    """Return t(step_count) for the coin's steps, as an exact number."""
    return sum(sp.Integer(index + 1) ** -COIN_SIGMA for index in range(step_count))


# %%
coin_m = expectation.burn_in(a=coin_a, L=coin_L, lam=COIN_LAM, sigma=COIN_SIGMA)
coin_mu = expectation.growth(a=coin_a, L=coin_L)
coin_K_p = expectation.K_p_printed(mu=coin_mu, lam=COIN_LAM, m=coin_m, sigma=COIN_SIGMA)
coin_K_p = coin_K_p.replace(t, sum_coin_steps)
claim.certify("On the coin, $K_p$ is below 1", coin_K_p, "<", 1)

lambda_8 = expectation.weyl_factor(a=coin_a, L=coin_L, step=sp.Rational(1, 3))
B_8_8 = expectation.lemma_4_1(K_p=coin_K_p, lam=COIN_LAM, k=8, n=8).replace(t, sum_coin_steps)
claim.certify(r"$\lambda_8$ exceeds $B_{8,8}$", lambda_8, ">", B_8_8)

# %% [markdown]
# The next check evaluates the whole printed statement on the coin. The hypotheses hold at every index, since no step
# size exceeds 1 and $(a - \lambda)/L = 19/10$. We read the paper's condition on the step sizes as $0 < \alpha_n \le 1$ for all
# $n \ge 0$. The coin's step sizes also tend to zero and have an infinite sum, as the paper requires.

# %% tags=["proof"]
coin_model = build_exact_coin(
    feature=sp.S.One,
    reward=sp.S.Half,
    gamma=sp.S.Half,
    sigma=COIN_SIGMA,
    horizon=9,
    values={"lam": COIN_LAM, "K_s": coin_K_s, "m": int(coin_m)},
)
witness = certify_counterexample("The coin refutes the printed lemma", printed, coin_model)

# %% tags=["proof"]
claim.erratum(
    "statement",
    "Lemma 4.1",
    printed=(
        r"Every product $\lambda_k \cdots \lambda_n$ is at most "
        r"$K_p e^{-\lambda(\alpha_k + \dots + \alpha_n)}$, where $K_p$ is a maximum over non-empty "
        "ranges of indices."
    ),
    why=(
        r"If $\mu + \lambda < 0$ then $K_p < 1$, while $\lambda_n \to 1$. The counterexample has a "
        r"constant feature 1, fair rewards $\pm 1/2$, $\gamma = \sigma = 1/2$, $\lambda = 1/20$ "
        "and $k = n = 8$."
    ),
    repair=(
        r"Use $\max(1, K_p)$. This is the same as admitting the empty product, which the authors "
        "may well have meant."
    ),
    downstream=(
        "Theorem 4.2 needs the same repair. Theorems 4.3 and 3.1 stay true with the printed "
        "constant, by a separate argument for $K_p < 1$."
    ),
    witness=witness,
    repair_checks=[repair_check],
)
claim.erratum(
    "typo",
    "Section 4, the condition on the steps",
    printed=r"$\sup_{n > 0} \alpha_n \le 1$.",
    why=r"Inequality (6) and the bound before (8) use $\alpha_0 \le 1$ too.",
    repair=r"Read $n \ge 0$.",
    downstream=r"None: the paper's own steps have $\alpha_0 = 1$.",
)

# %% [markdown]
# ## The numbers
#
# We first evaluate the repaired statement itself, on the coin that refutes the printed one. The lemma
# does not mention the samples, so one sample path suffices.

# %% tags=["proof"]
coin_float_model = build_model(
    coin, sigma=float(COIN_SIGMA), lam=float(COIN_LAM), horizon=9, path_count=1
)
check_instance("The repaired lemma on the coin", repaired, coin_float_model)

# %% [markdown]
# ### The factors compared with actual updates
#
# The proof of Theorem 4.2 shows that $\mathbb E\lVert e'\rVert^2 \le \lambda_n \lVert e\rVert^2 + K_s \alpha_n^2$, where $e$ and $e'$ are the
# errors $\theta - \theta^*$ before and after update $n$. We test this *one-step bound* at seven indices $n$, with $\lVert e\rVert = 3$
# in the direction that $I - \alpha_n A$ contracts least. The mean is first exact and then simulated. The problems and $\sigma$ are
# those of the table below. Each check displays only its closest comparison.

# %%
STEP_COUNT = 300
UPDATE_INDICES = np.array([0, 1, 3, 9, 29, 99, 299])
START_DISTANCE = 3
SAMPLE_COUNT = 4000

rng = np.random.default_rng(seed)
step_sizes = np.arange(1.0, STEP_COUNT + 1) ** -sigma
factors = [expectation.compute_contraction_factors(problem, step_sizes) for problem in problems]


# %%
@dataclass(frozen=True)
class UpdateErrors:
    """Squared errors after one update, with one column for each of UPDATE_INDICES."""

    probabilities: np.ndarray  # of each outcome
    squared_errors: np.ndarray  # one row for each outcome
    bounds: np.ndarray  # on the mean of each column

    def compute_means(self):
        """Return the exact mean of each column."""
        return self.probabilities @ self.squared_errors

    def draw_samples(self, rng):
        """Return the rows of SAMPLE_COUNT independent outcomes."""
        outcomes = rng.choice(len(self.probabilities), SAMPLE_COUNT, p=self.probabilities)
        return self.squared_errors[outcomes]


# %%
def find_slowest_direction(problem, step_size):
    """Return the unit vector that the mean update contracts least."""
    return np.linalg.svd(np.eye(problem.d) - step_size * problem.A).Vh[0]


def compute_update_errors(problem, all_factors, all_steps):
    """Apply every outcome at each of UPDATE_INDICES, starting in the slowest direction."""
    steps = all_steps[UPDATE_INDICES]
    directions = np.array([find_slowest_direction(problem, step_size) for step_size in steps])
    theta = problem.theta_star + START_DISTANCE * directions
    outcomes = np.arange(len(problem.prob))[:, None]
    next_theta = theta + steps[:, None] * compute_td_update(problem, theta, outcomes)
    noise_bounds = expectation.compute_spectral_constants(problem).K_s * steps**2
    return UpdateErrors(
        probabilities=problem.prob,
        squared_errors=problem.error(next_theta) ** 2,
        bounds=all_factors[UPDATE_INDICES] * START_DISTANCE**2 + noise_bounds,
    )


# %%
updates = [
    compute_update_errors(problem, problem_factors, step_sizes)
    for problem, problem_factors in zip(problems, factors, strict=True)
]
mean_errors = [update.compute_means() for update in updates]
sampled_errors = [update.draw_samples(rng) for update in updates]
error_bounds = [update.bounds for update in updates]
claim.compare(
    "The exact mean satisfies the one-step bound", mean_errors, "<=", error_bounds, exhaustive=True
)
claim.sample(
    "Simulated updates satisfy the one-step bound",
    np.hstack(sampled_errors),
    "<=",
    np.hstack(error_bounds),
)

# %% [markdown]
# The bound exceeds the exact mean only because A1 overestimates the noise. On the coin, with $\sigma = \frac12$, the
# difference is $K_s \alpha_n^2 \lVert e\rVert^2$, so the bound is nearly an equality for large $n$.

# %%
coin_alpha = np.arange(1.0, STEP_COUNT + 1) ** -float(COIN_SIGMA)
coin_factors = expectation.compute_contraction_factors(coin, coin_alpha)
coin_update = compute_update_errors(coin, coin_factors, coin_alpha)
claim.compare(
    "On the coin the one-step bound is nearly an equality",
    coin_update.compute_means(),
    "<=",
    coin_update.bounds,
    exhaustive=True,
    within=1.001,
)

# %% [markdown]
# ### Every window
#
# For each problem, with $\lambda = a/2$, we maximize $e^{\lambda (t_{n+1} - t_k)} \prod_{i=k}^n \lambda_i$ over all windows up to a
# fixed horizon. We call the maximum the *required constant*, since no valid constant can be smaller.
# At this $\lambda$ the coin has $\mu + \lambda = 0$, so it is no longer a counterexample.


# %%
LOG_OFFSET = 1e-300  # keeps the logarithm of a zero factor finite


def compute_max_window_sum(terms):
    """Return the largest sum of a non-empty run of consecutive terms."""
    prefix_sums = np.cumulative_sum(terms, include_initial=True)
    prefix_minima = np.minimum.accumulate(prefix_sums[:-1])
    return (prefix_sums[1:] - prefix_minima).max()


spectral_constants = [expectation.compute_spectral_constants(problem) for problem in problems]
log_required_constants = [
    compute_max_window_sum(np.log(problem_factors + LOG_OFFSET) + constants.a / 2 * step_sizes)
    for problem_factors, constants in zip(factors, spectral_constants, strict=True)
]

# %%
required_constants = [mp.exp(logarithm) for logarithm in log_required_constants]
printed_constants = [
    expectation.compute_expectation_constants(problem, sigma) for problem in problems
]
repaired_K_p_values = [
    expectation.K_p_repaired.evaluate_mpmath(constants) for constants in printed_constants
]
claim.compare(
    "The required constant is at most $K_p^+$",
    required_constants,
    "<=",
    repaired_K_p_values,
    exhaustive=True,
)

# %% [markdown]
# The library td0lib computes $K_p$ from the closed form above. We compare it with the maximum over all windows, for
# $\sigma = \frac12$ and both signs of $\mu + \lambda$: on the coin with $\lambda = \frac1{20}$, and on `eq10-fails` with $\lambda = 3$.

# %%
SEARCH_SIGMA = 0.5
MAX_SEARCH_INDEX = 999  # bounds the cost of the search if a mutant inflates m


def search_log_K_p(constants):
    """Return ln K_p from its definition, as a maximum over the windows of 0, ..., m."""
    last_index = min(constants.m, MAX_SEARCH_INDEX)
    steps = np.arange(1, last_index + 2) ** -SEARCH_SIGMA
    return compute_max_window_sum(float(constants.mu + constants.lam) * steps)


sign_cases = [
    expectation.compute_expectation_constants(coin, SEARCH_SIGMA, lam=float(COIN_LAM)),
    expectation.compute_expectation_constants(td.load("eq10-fails"), SEARCH_SIGMA, lam=3),
]
claim.compare(
    r"$\ln K_p$ agrees with a search over all windows",
    [mp.log(constants.K_p) for constants in sign_cases],
    "==",
    [search_log_K_p(constants) for constants in sign_cases],
)

# %% [markdown]
# In the same two cases, $m = \lceil\rho\rceil$ must be one more than the first index $k$ with $\alpha_k \le (a - \lambda)/L$.


# %%
def count_large_steps(constants):
    """Return the number of steps above (a - lambda) / L."""
    steps = np.arange(1, MAX_SEARCH_INDEX + 2) ** -SEARCH_SIGMA
    threshold = float((constants.a - constants.lam) / constants.L)
    return np.count_nonzero(steps > threshold)


claim.compare(
    "$m$ is one more than the index of the first small step",
    [constants.m for constants in sign_cases],
    "==",
    [count_large_steps(constants) + 1 for constants in sign_cases],
)

# %% tags=["figure"]
display_markdown(
    rf"The printed and the required constant, for $\sigma$ = {format_number(sigma)}, "
    rf"$\lambda = a/2$, the least valid $K_s$ and windows within {STEP_COUNT} updates:"
)
display_table(
    {
        "Problem": escape_markdown(problem.name),
        r"$\mu + \lambda$": constants.mu + constants.lam,
        "$m$": constants.m,
        "$K_p$": constants.K_p,
        "Required": required_constant,
    }
    for problem, constants, required_constant in zip(
        problems, printed_constants, required_constants, strict=True
    )
)
display_markdown(
    f"Where $m$ exceeds {STEP_COUNT}, longer windows may require a larger constant. "
    r"A very large $K_p$ is mostly due to (6), which replaces $\alpha_n^2$ by $\alpha_n$ "
    "throughout the burn-in. "
    f"On {escape_markdown(main_problem.name)} the burn-in has "
    rf"{format_number(printed_constants[0].m)} updates, and $\log_{{10}} K_p^+$ is "
    f"{format_number(log10(repaired_K_p_values[0]))}."
)

# %% tags=["headline"]
PLOTTED_STEP_COUNT = 60
figure, (left, right) = create_figure(columns=2)

scaled_factors = coin_factors * np.exp(float(COIN_LAM) * coin_alpha)
left.plot(
    scaled_factors[:PLOTTED_STEP_COUNT], label=r"$\lambda_n e^{\lambda \alpha_n}$", **STYLE["exact"]
)
left.axhline(float(coin_K_p), label="$K_p$ as printed", **STYLE["paper"])
left.axhline(1, label=r"$\max(1, K_p)$", **STYLE["repaired"])
left.set(title="A counterexample", xlabel="index $n$", ylabel=r"$\lambda_n e^{\lambda \alpha_n}$")

noise_bounds = spectral_constants[0].K_s * step_sizes[UPDATE_INDICES] ** 2
simulated_growth = (sampled_errors[0].mean(axis=0) - noise_bounds) / START_DISTANCE**2
right.semilogx(
    np.arange(1, STEP_COUNT + 1), factors[0], label=r"factor $\lambda_n$", **STYLE["other"]
)
right.semilogx(
    UPDATE_INDICES + 1, simulated_growth, label="simulated growth", **STYLE["simulation"]
)
right.set(title="Factors and actual updates", xlabel="$n + 1$", ylabel="growth in one update")

display_figure(
    figure,
    "(a) In the counterexample, one scaled factor exceeds the printed constant but not the "
    "repaired one. (b) The factors lie above the simulated growth of one update.",
)
display_markdown(
    r"The step sizes are $\alpha_n = (n+1)^{-\sigma}$. "
    rf"(a) The counterexample `kp-below-one`, with $\sigma = {COIN_SIGMA}$ and the decay rate "
    rf"$\lambda = {COIN_LAM}$. For a single factor, the printed lemma says that the curve stays "
    "below $K_p$, but it crosses that line. "
    rf"(b) One update on {escape_markdown(main_problem.name)} with $\sigma$ = "
    f"{format_number(sigma)}, from an error of norm {START_DISTANCE} in the direction that "
    f"contracts least. Each dot is the mean of {format_number(SAMPLE_COUNT)} squared errors after "
    r"the update, less the noise term $K_s \alpha_n^2$, divided by the squared error before it. "
    r"The factor $\lambda_n$ bounds the expectation of this ratio."
)

# %% [markdown]
# ## Exercise
#
# Show that $\mu + \lambda < 0$ is possible only if $\lambda < 1$ and $K_s < 1$. So the lemma can fail
# only when the noise constant is small.
#
# :::{dropdown} Solution
# For a unit vector $x$, $\lVert A\rVert \ge x^\top A x \ge a/2$, so $L \ge a^2/4 + K_s$. Then
# $\mu + \lambda \ge (a/2 - 1)^2 - 1 + K_s + \lambda$, which is negative only if $K_s + \lambda < 1$.
# :::

# %% [markdown] tags=["symbols"]
# - $\hat u$: A unit vector at which the quadratic form of $\Lambda_n$ is largest
# - $x$: Any unit vector
# - $y$: Any real number
# - $\rho$: The solution of $\rho^{-\sigma} = (a - \lambda)/L$
# - $H$: The sum of a window's step sizes up to index $m$
# - $e'$: The error $\theta - \theta^*$ after one update
