# %% [markdown]
# # Lemma B.1: missing the small ball
#
# **False as printed, and true with one more hypothesis.** The lemma bounds the probability that TD(0), having stayed in a large ball
# around its fixed point, misses the target accuracy at a late iteration. With Lemma 5.9 it gives Theorem 3.5. The added hypothesis
# is that the accuracy $\epsilon$ is at most the radius of that ball, as it is in practice. The bounds and their constants do not change.

# %% tags=["parameters"]
problem = "garnet"
seed = 0

# %%
from dataclasses import dataclass
from fractions import Fraction

import mpmath as mp
import numpy as np
import sympy as sp
from IPython.display import display
from scipy import special
from scipy.linalg import expm

import td0lib as td
from td0lib.checks.axioms.calculus import bernoulli, logarithmic_norm, power_addition
from td0lib.checks.axioms.linear_algebra import homogeneity, operator_norm, triangle
from td0lib.checks.axioms.probability import (
    borel_composition,
    countable_union_bound,
    filtration,
    probability_monotone,
)
from td0lib.checks.axioms.sums import product_recurrence, sum_comparison
from td0lib.checks.claim import Claim
from td0lib.checks.kernel.rules import discharge, generalize, replace_equals
from td0lib.checks.kernel.syntax import (
    DIMENSION,
    HALF,
    ceiling,
    centered,
    define,
    equal,
    exp,
    implies,
    inner,
    log,
    measurable,
    min_eigenvalue,
    norm,
    probability,
    product_over,
    sum_over,
)
from td0lib.checks.kernel.terms import INDEX, make_variable, open_binder, substitute
from td0lib.checks.proofs.coin_model import (
    CoinModel,
    certify_coin_counterexample,
    is_all_heads,
    sign,
)
from td0lib.checks.proofs.instances import check_instance
from td0lib.checks.proofs.proof import Proof
from td0lib.checks.proofs.statement import Statement
from td0lib.publish.formatting import STYLE, escape_markdown, format_number
from td0lib.publish.notebook.figures import create_figure, display_figure
from td0lib.publish.notebook.text import display_markdown, display_table
from td0lib.publish.statement.box import display_statement
from td0lib.statements import (
    corollary_5_3,
    lemma_5_7,
    lemma_5_8,
    lemma_5_9,
    lemma_A_1,
    lemma_B_1,
    setting,
)
from td0lib.statements.models import build_model
from td0lib.statements.section_5 import (
    R_0,
    C_m2_fast,
    C_m2_slow,
    C_star,
    K_lambda,
    K_m,
    R_wc,
    after_event,
    ball_radius,
    convert_formula,
    discretization_error,
    epsilon,
    flow,
    good,
    least_n_0,
    n_0,
    n_1,
    n_c,
    noise_error,
    ode_solution,
    power_n_0,
    s,
    target_radius,
    theta_0,
)
from td0lib.statements.setting import error, j, k, lam, n, noise, ode_time, omega, theta, theta_star
from td0lib.theory import symbols
from td0lib.theory.paper import concentration, section_5
from td0lib.truth.ode import decompose_error
from td0lib.truth.paths import sample_paths

claim = Claim("lemma-B.1")
main_problem = td.load(problem).rescaled().reduced()

# %% [markdown]
# ## The statement

# %% tags=["proof"]
printed = lemma_B_1.state_printed()
display_statement(printed)

# %% [markdown]
# That statement is false for a large $\epsilon$, as the counterexamples below show. We prove the following one, which adds the hypothesis
# $\epsilon\le2R_{\mathrm{wc}}(n_0)$ and changes nothing else.

# %% tags=["proof"]
repaired = lemma_B_1.state_repaired()
display_statement(repaired)

# %% [markdown]
# From here on, $R_{\mathrm{wc}}$ means $R_{\mathrm{wc}}(n_0)$. The *large ball* around $\theta^*$ has radius $r_G=2R_{\mathrm{wc}}$, and the *small ball* has radius
# $r_\epsilon=\min(\epsilon,r_G)$. A *miss* is an iterate outside the small ball. The two lower bounds on $n_0$ in the box are called
# $\underline n_0=6K_\lambda\lVert A\rVert(\lVert A\rVert+2K_m)/\lambda$ and $n_\lambda=2^{1/\lambda}$.
#
# From iteration $n_c$ on, the step sizes are small enough for the iterates to follow the ODE $\dot\theta=b-A\theta$. By iteration
# $n_0+n_1$ its solution is within $\epsilon/3$ of $\theta^*$. After that only the noise can cause a miss.
# [A2 rules out $\lambda>1/2$](lemma_5_8.ipynb), but we prove both cases.
#
# ## The proof
#
# ### What the added hypothesis gives
#
# The paper treats a miss of $r_\epsilon$ as a miss of $\epsilon$, and it takes for granted that $n_0\le n_c\le n_0+n_1$.
# The added hypothesis gives both. It says that $r_\epsilon=\epsilon$. With $B=6K_\lambda R_{\mathrm{wc}}/\epsilon$, the condition on $n_1$ reads
# $n_0+n_1\ge B^{1/\lambda}(n_c+1)$, and the hypothesis makes $B\ge3$.

# %% tags=["proof"]
proof = Proof(repaired)
R = R_wc(n_0)
proof.know(proof.derive((C_star() >= 1) & (R_0() >= 1), C_star, R_0))
proof.know(proof.derive(n_0 + 1 <= R, R_wc), proof.derive(K_m() > 0, K_m))
proof.know(proof.derive(least_n_0() >= 0, least_n_0))
proof.know(proof.derive(n_0 >= 1, power_n_0))
radii_agree = proof.derive(equal(target_radius(n_0, epsilon), epsilon))
proof.show("The two radii agree", radii_agree)

# %% tags=["proof"]
B = define("B", "B", (n_0, epsilon), 6 * K_lambda * R / epsilon)(n_0, epsilon)
B_equation = proof.unfold(B)
proof.know(proof.derive(B >= 3, B_equation, proof.multiply(proof["K_lambda"], R)))
index_ratio = B ** (1 / lam)
end_lower_bound = proof.derive((n_c + 1) * index_ratio <= n_0 + n_1, B.function)
large_factor = proof.derive(index_ratio >= 1)
ordering = proof.derive(
    (n_0 < n_c) & (n_c < n_0 + n_1), end_lower_bound, proof.multiply(large_factor, n_c + 1)
)
proof.know(proof.show("The three iterations are in order", ordering))

# %% [markdown]
# ### The three terms of the error
#
# Fix $n\ge n_0+n_1$ and assume $G_{n_0,n}$, the *good event* of staying in the large ball. [Corollary 5.3](lemma_A_1.ipynb) splits $\theta_{n+1}-\theta^*$ into
# an ODE term, a discretization error $E^{\mathrm d}_{[n_c,n+1]}$ and a noise term $E^{\mathrm m}_{[n_c,n+1]}$. The last two accumulate from iteration $n_c$ to $n+1$.
# We compare each term with $\epsilon/3$.
#
# **The ODE term** is $\theta(t_{n+1},t_{n_c},\theta_{n_c})-\theta^*$. Here $t_n=\alpha_0+\dots+\alpha_{n-1}$ is the ODE time, and $\theta(t,s,u)$ is
# the solution at time $t$ that equals $u$ at time $s$. Its norm is at most $r_G$ at time $t_{n_c}$, and it contracts by (15) and (17).

# %% tags=["proof"]
is_past_end = n >= n_0 + n_1
is_good = good(n_0, n, omega)
elapsed = ode_time(n + 1) - ode_time(n_c)
ode_term = ode_solution(ode_time(n + 1), ode_time(n_c), theta(n_c, omega)) - theta_star()
ode_limit = K_lambda * exp(-lam * elapsed) * ball_radius(n_0)
with proof.assuming(is_past_end, is_good) as scope:
    is_forward = proof.derive(elapsed >= 0, proof.use(lemma_A_1.state_step_times()))
    flow_bound = proof.apply(proof["stability"](elapsed), is_forward)
    start_bound = proof.derive(norm(error(n_c, omega)) <= ball_radius(n_0), scope.facts, good)
    ode_bound = proof.derive(
        norm(ode_term) <= ode_limit,
        ode_solution,
        operator_norm(flow(elapsed), error(n_c, omega)),
        proof.multiply(flow_bound, start_bound),
    )
proof.show("The ODE contracts", ode_bound, eq=[36])

# %% [markdown]
# By (18) the exponential is at most $((n_c+1)/(n+2))^\lambda$. The condition on $n_1$ is exactly what brings the product down to $\epsilon/3$.

# %% tags=["proof"]
with proof.assuming(is_past_end):
    previous = ceiling(n_c - 1)
    is_previous = proof.derive(equal(previous + 1, n_c))
    decay_bounds = proof.apply(proof.use(lemma_A_1.state_decay())(previous, n))
    time_ratio = (n_c + 1) / (n + 2)
    power_decay = proof.derive(exp(-lam * elapsed) <= time_ratio**lam, decay_bounds, is_previous)
    index_lower_bound = proof.derive((n_c + 1) * index_ratio <= n + 2, end_lower_bound)
    contraction = proof.derive_by_logarithms(
        exp(-lam * elapsed) <= 1 / B, power_decay, index_lower_bound
    )
    scaled = proof.multiply(contraction, K_lambda * ball_radius(n_0))
    ode_third = proof.derive(ode_limit <= epsilon / 3, scaled, B.function)
proof.show("The ODE term is at most $\\epsilon/3$", ode_third, eq=[36])

# %% [markdown]
# **The discretization error** is the subject of [Lemma 5.7](lemma_5_7.ipynb). That lemma applies, because $C_*R_0\ge1$ makes
# the lower bound on $n_c$ here at least as large as its own.

# %% tags=["proof"]
discretization_term = discretization_error(n_c, n + 1, omega)
past_threshold = proof.derive(
    n_c >= convert_formula(section_5.least_n_c), proof["n_c"], least_n_0, R_wc
)
with proof.assuming(is_past_end, is_good):
    discretization_lemma = proof.use(lemma_5_7.state_printed())
    discretization_bound = proof.derive(
        norm(discretization_term) <= epsilon / 3, discretization_lemma, past_threshold
    )
proof.show("The discretization error is at most $\\epsilon/3$", discretization_bound)

# %% [markdown]
# **The noise term** must therefore be at least $\epsilon/3$ at a miss.


# %% tags=["proof"]
def has_large_noise(n, omega):
    """Return the event in term n of (37)."""
    return good(n_0, n, omega) & (norm(noise_error(n_c, n + 1, omega)) >= epsilon / 3)


misses = norm(error(n + 1, omega)) > target_radius(n_0, epsilon)
with proof.assuming(is_past_end, is_good, misses) as scope:
    large_noise = proof.derive(
        has_large_noise(n, omega),
        proof.use(corollary_5_3.state_printed())(n_c, n + 1, omega),
        triangle(ode_term + discretization_term, noise_error(n_c, n + 1, omega)),
        triangle(ode_term, discretization_term),
        [ode_bound, ode_third, discretization_bound, radii_agree],
    )
inclusion = proof.show(
    "A miss requires a large noise term", scope.discharge(large_noise, n, omega), eq=[37]
)

# %% [markdown]
# The union bound gives (37):
#
# $$\Pr\{\mathcal E^{\mathrm{after}}_{n_0,n_1}(\epsilon)\}\le\sum_{n\ge n_0+n_1}\Pr\{G_{n_0,n},\,\lVert E^{\mathrm m}_{[n_c,n+1]}\rVert\ge\epsilon/3\}.$$
#
# [Lemma 5.8](lemma_5_8.ipynb), with first index $n'=n_c$ and threshold $R=\epsilon/3$, bounds each term. It remains to add them up.

# %% tags=["proof"]
noise_tail = proof.use(lemma_5_8.state_printed())(n_c, n, epsilon / 3)
miss_probability = probability(omega, after_event(n_0, n_1, epsilon, omega))
multiplicity = 2 * DIMENSION**2


def compute_union_term(n):
    """Return term n of (37)."""
    return probability(omega, has_large_noise(n, omega))


def apply_union_bound(summand, series, rate):
    """Bound (37), whose terms are at most 2 d^2 `summand`.

    `series` bounds the partial sums of `summand`, and `rate` is the defined symbol in it.
    """
    term_value = multiplicity * summand(n)
    term_bound = proof.derive(
        implies(is_past_end, compute_union_term(n) <= term_value), noise_tail, rate.function
    )
    comparison = sum_comparison(
        compute_union_term, lambda n: multiplicity * summand(n), n_0 + n_1, j
    )
    with proof.assuming(n_0 + n_1 <= j) as scope:
        series_bound = proof.multiply(proof.apply(series(j)), multiplicity)
        total = series_bound.formula.arguments[1]
        termwise = proof.apply(comparison, generalize(term_bound, n))
        partial_sum = proof.derive(
            sum_over(n, n_0 + n_1, j, compute_union_term(n)) <= total, termwise, series_bound
        )
    union = countable_union_bound(
        lambda omega: after_event(n_0, n_1, epsilon, omega), has_large_noise, n_0 + n_1, total
    )
    return proof.apply(union, scope.discharge(partial_sum, j), inclusion, after_event)


# %% [markdown]
# ### The case $\lambda>1/2$
#
# The terms are at most $2d^2e^{-a(n+1)}$, with $a=\epsilon^2/(18d^3C_{m2}'^2R_{\mathrm{wc}}^2)$, so the series is geometric. Replacing $n_0+n_1$ in its bound below by
# $B^{1/\lambda}(n_c+1)$ gives the lemma's bound.

# %% tags=["proof"]
fast_scale = 18 * DIMENSION**3 * C_m2_fast() ** 2
a = define("a", "a", (n_0, epsilon), epsilon**2 / (fast_scale * R**2))(n_0, epsilon)
with proof.assuming(lam > HALF):
    fast_constant = proof.derive(C_m2_fast() > 0, C_m2_fast)
    positive_a = proof.derive(a > 0, a.function, fast_constant)
    series = proof.use(lemma_5_9.state_geometric_tail(), positive_a, ell=a, m=n_0 + n_1)
    geometric_sum = apply_union_bound(lambda n: exp(-a * (n + 1)), series, a)
proof.show("The geometric series", geometric_sum, eq=[37])

# %% tags=["proof"]
printed_factor = (6 * K_lambda) ** (1 / lam) * (epsilon / R) ** (2 - 1 / lam)
factor_bound = proof.derive_by_logarithms(
    printed_factor <= index_ratio * (epsilon / R) ** 2, B_equation
)
with proof.assuming(lam > HALF) as scope:
    proof.know(fast_constant, positive_a)
    scale = (n_c + 1) / fast_scale
    exponential_bound = proof.derive(
        exp(-a * (n_0 + n_1)) <= exp(-scale * printed_factor),
        proof.multiply(factor_bound, scale),
        proof.multiply(end_lower_bound, a),
        a.function,
    )
    fast_bound = proof.derive(
        miss_probability <= convert_formula(concentration.after_fast, C_m2=C_m2_fast),
        geometric_sum,
        proof.multiply(exponential_bound, multiplicity / a),
        a.function,
    )
fast_case = scope.discharge(fast_bound)

# %% [markdown]
# ### The case $\lambda<1/2$
#
# Now the terms are at most $2d^2e^{-\ell(n+1)^{2\lambda}}$, with $\ell=\epsilon^2(n_c+1)^{1-2\lambda}/(18d^3C_{m2}^2R_{\mathrm{wc}}^2)$, which the paper calls $k_{n_c}$.
# The paper sums them by the method of (31) to (33). Step (31) is false as printed, and [Lemma 5.9](lemma_5_9.ipynb) repairs it for
# sums that start at $n_\lambda$ or later, as this one does.

# %% tags=["proof"]
ell_parameters = (n_0, n_c, epsilon)
ell = define("ell", r"\ell", ell_parameters, convert_formula(concentration.ell_after))(
    *ell_parameters
)
with proof.assuming(lam < HALF):
    slow_constant = proof.derive(C_m2_slow() > 0, C_m2_slow)
    positive_ell = proof.derive(ell > 0, ell.function, slow_constant)
    series = proof.use(lemma_5_9.state_stretched_tail(), positive_ell, ell=ell, m=n_0 + n_1)
    stretched_sum = apply_union_bound(lambda n: exp(-ell * (n + 1) ** (2 * lam)), series, ell)
proof.show("The stretched exponential series", stretched_sum, eq=[37])

# %% [markdown]
# The condition on $n_1$ gives $(n_0+n_1)^{2\lambda}\ge B^2(n_c+1)^{2\lambda}$, and $B^2$ cancels the $\epsilon^2$ in the exponent.
# In the prefactor, the paper drops the factor $(n_c+1)^{1-1/(2\lambda)}$, which is at most 1.

# %% tags=["proof"]
slow_rate = epsilon**2 / (18 * DIMENSION**3 * C_m2_slow() ** 2 * R**2)
restart_power = (n_c + 1) ** (1 - 2 * lam)
end_power = (n_0 + n_1) ** (2 * lam)
slow_exponent = K_lambda**2 * (n_c + 1) / (4 * DIMENSION**3 * C_m2_slow() ** 2)
power_bound = proof.derive_by_logarithms(
    (n_c + 1) * B**2 <= restart_power * end_power, end_lower_bound
)
with proof.assuming(lam < HALF):
    proof.know(slow_constant)
    scaled = proof.multiply(power_bound, slow_rate)
    exponent_bound = proof.derive(
        slow_exponent <= ell * end_power / 8, scaled, B.function, ell.function
    )
proof.show("The exponent", exponent_bound)

# %% tags=["proof"]
p = 1 / (2 * lam)
printed_base = 18 * DIMENSION**3 * C_m2_slow() ** 2 * R**2 / (epsilon**2 * lam)
with proof.assuming(lam < HALF):
    proof.know(slow_constant, positive_ell)
    dropped_power = proof.derive(printed_base * ell * lam >= 1, ell.function)
    scaled = proof.multiply(dropped_power, 1 / (ell * lam))
    base_bound = proof.derive(1 / (ell * lam) <= printed_base, scaled)
    inversion = proof.derive_by_logarithms(equal((ell * lam) ** -p, (1 / (ell * lam)) ** p))
    prefactor_bound = proof.derive((ell * lam) ** -p <= printed_base**p, inversion, base_bound)
proof.show("The prefactor", prefactor_bound)

# %% tags=["proof"]
with proof.assuming(lam < HALF) as scope:
    exponential_bound = proof.derive(
        exp(-ell * end_power / 8) <= exp(-slow_exponent), exponent_bound
    )
    slow_bound = proof.derive(
        miss_probability <= convert_formula(concentration.after_slow),
        stretched_sum,
        proof.multiply(proof.multiply(prefactor_bound, exponential_bound), multiplicity),
    )
closed_proof = proof.close(fast_case, scope.discharge(slow_bound))

# %% [markdown]
# The hypotheses can all be met. The catalog's `flip` problem has two states that swap with probability 0.99, features $\pm1/2$, reward 1,
# $\gamma=0.99$ and $\theta_0=\theta^*=0$. Take $\lambda=0.45$, $n_0=17$, $\epsilon=36$, $n_c=311$ and $n_0+n_1=3{,}600$. The next check evaluates the
# hypotheses on the first updates of two sampled paths. These end long before $n_0+n_1$, so it does not test the bound.

# %% tags=["proof"]
instance_values = {"n_0": 17, "n_c": 311, "n_1": 3583, "epsilon": 36}
instance = build_model(td.load("flip"), lam=0.45, horizon=4, path_count=2, values=instance_values)
check_instance("An instance of the hypotheses", repaired, instance)

# %% [markdown]
# ## Where the constants come from
#
# The proof would also go through with a larger $n_1$ or a weaker bound. These equations show that each constant is the one that
# the argument produces. Write $n_{\mathrm{disc}}$ and $N_1$ for the lemma's lower bounds on $n_c$ and $n_1$. Then $N_1$ brings the bound on the ODE term to exactly $\epsilon/3$, the added hypothesis makes $r_\epsilon=\epsilon$, and
# $n_{\mathrm{disc}}$ is the threshold of Lemma 5.7 plus a nonnegative term.

# %%
display(concentration.drift_n_c, concentration.N_1)
total_steps = symbols.n_0 + concentration.N_1.expr
final_decay = ((symbols.n_c + 1) / total_steps) ** symbols.lam
final_ode_bound = symbols.K_lambda * final_decay * concentration.ball_radius.expr
epsilon_third = symbols.epsilon / 3
ode_check = claim.prove(
    "The bound on the ODE term at $n+2=n_0+N_1$",
    final_ode_bound,
    "==",
    epsilon_third,
    names=(r"2 R_{\mathrm{wc}} K_\lambda \left(\frac{n_c + 1}{n_0 + N_1}\right)^\lambda", ""),
    eq=[36],
)

# %%
added_hypothesis = symbols.epsilon <= concentration.ball_radius.expr
claim.prove(
    r"The small ball has radius $\epsilon$ if $\epsilon\le r_G$",
    concentration.target_radius.expr,
    "==",
    symbols.epsilon,
    given=[added_hypothesis],
)

# %%
# The threshold on n_0 is proportional to K_lambda, so this is K_lambda in terms of it.
K_from_threshold = symbols.K_lambda * concentration.least_n_0_symbol / section_5.least_n_0.expr
threshold_difference = concentration.drift_n_c.expr - section_5.least_n_c(K_lambda=K_from_threshold)
claim.prove(
    "The threshold here minus that of Lemma 5.7",
    threshold_difference,
    "==",
    (symbols.C_star * symbols.R_0 - 1) * (symbols.n_0 + 1),
    given=[sp.Eq(symbols.R_wc, section_5.R_wc(n=symbols.n_0))],
)

# %% [markdown]
# For $\lambda>1/2$ the printed bound is the geometric series' bound $2d^2e^{-am}/a$ at $m=n_0+N_1$. As in the paper, the next two checks
# write $C_{m2}$ for $C'_{m2}$.

# %%
T_fast = section_5.tail_fast(R=epsilon_third)
decay_rate = sp.powsimp(-T_fast.diff(symbols.n) / T_fast)
tail_factor = 2 * symbols.d**2
claim.prove(
    r"The terms of (37), for $\lambda>1/2$",
    T_fast,
    "==",
    tail_factor * sp.exp(-decay_rate * (symbols.n + 1)),
)
derived_fast_bound = tail_factor * sp.exp(-decay_rate * total_steps) / decay_rate
claim.prove(
    r"The bound of the lemma, for $\lambda>1/2$",
    derived_fast_bound,
    "==",
    concentration.after_fast.expr,
)

# %% [markdown]
# For $\lambda<1/2$, write $S(\ell,m)$ for the sum of $e^{-\ell(n+1)^{2\lambda}}$ over $n\ge m$, and $\bar S$ for its bound from Lemma 5.9.
# At $m=n_0+N_1$ and $\ell=k_{n_c}$, $2d^2\bar S$ is the printed bound times the factor $(n_c+1)^{1-1/(2\lambda)}$ that the paper drops.

# %%
display(concentration.ell_after, concentration.tail_sum)
T_slow = section_5.tail_slow(R=epsilon_third, n_prime=symbols.n_c)
stretched_exponent = concentration.ell_after.expr * (symbols.n + 1) ** (2 * symbols.lam)
claim.prove(
    r"The terms of (37), for $\lambda<1/2$",
    T_slow,
    "==",
    2 * symbols.d**2 * sp.exp(-stretched_exponent),
    names=(r"\text{term of (37)}", r"2 d^2 e^{-k_{n_c} (n + 1)^{2 \lambda}}"),
)

# %%
dropped_factor = (symbols.n_c + 1) ** (1 / (2 * symbols.lam) - 1)
series_limit = concentration.tail_sum(ell=concentration.ell_after.expr, m=total_steps)
claim.prove(
    r"The bound of the lemma, for $\lambda<1/2$",
    2 * symbols.d**2 * series_limit,
    "==",
    concentration.after_slow.expr / dropped_factor,
)

# %% [markdown]
# ## Without the hypothesis
#
# For $\epsilon>r_G$ the event no longer depends on $\epsilon$: it is a late exit from the large ball. The printed bound
# still improves with a larger $\epsilon$, in two ways: $n_c$ may exceed $n_0+n_1$, and the prefactor goes to zero. Each gives a counterexample,
# in which a single path is more likely than the bound allows. That path is far too
# long to enumerate, so we define the process by formulas and prove what we need about it.
#
# **The problem.** Two states that alternate, with no rewards, features $1/4$ and $1/2$, $\gamma=9/10$ and $\theta_0=1$.
# As in the paper, each transition is sampled independently, not along a trajectory, so the same one can repeat. A uniform random sign $\xi_n=\pm1$
# selects transition $n$, with $\xi_n=1$ for the one from the first state to the second.
# Then $A=7/160$ and $\theta^*=0$, and each update multiplies the iterate by a number, so that
#
# $$\theta_n=y_n\theta_0,\qquad y_n=\prod_{k<n}\Big(1+\frac{15\,\xi_k-7}{160\,(k+1)}\Big).$$


# %% tags=["proof"]
def compute_multiplier(k, omega):
    """Return the factor by which update k multiplies the iterate."""
    return 1 + (15 * sign(k, omega) - 7) / (160 * (k + 1))


y = define("y", "y_{#1}", (n, omega), product_over(k, 0, n, compute_multiplier(k, omega)))
meanings = {
    setting.phi: (3 - sign(n, omega)) / 8 * theta_0,
    setting.phi_next: (3 + sign(n, omega)) / 8 * theta_0,
    setting.reward: 0,
    theta: y(n, omega) * theta_0,
}
definitions = {
    symbol: define(symbol.name, symbol.tex, (n, omega), body) for symbol, body in meanings.items()
}
definitions[setting.alpha] = define("alpha", setting.alpha.tex, n, 1 / (n + 1))

# %% [markdown]
# Take $\lambda=1/40$, $K_\lambda=1$ and $n_0=2^{40}$. As $C_*=1$ and $R_0=2$, the large ball has radius $r_G=4(n_0+1)$.
# The path will have $H=r_G^{20}$ updates. Let $n_0+n_1=H/4$.

# %%
WITNESS_N_0 = 2**40
WITNESS_R_WC = 2 * (WITNESS_N_0 + 1)
WITNESS_H = (2 * WITNESS_R_WC) ** 20

# %% tags=["proof"]
witness_values = {
    "A": [[sp.Rational(7, 160)]],
    "b": [0],
    "gamma": sp.Rational(9, 10),
    "theta_0": [1],
    "lam": sp.Rational(1, 40),
    "K_lambda": 1,
    "n_0": WITNESS_N_0,
    "n_1": WITNESS_H // 4 - WITNESS_N_0,
    "H": WITNESS_H,
}
coin_model = CoinModel(values=witness_values, definitions=definitions)
refutation = Proof(
    Statement(claim.id, "witness", coin_model.list_assumptions(), ~printed.conclusion)
)

# %% [markdown]
# **The hypotheses.** We prove the lemma's hypotheses about the process for every $n$ and every path, using only that the signs are independent and uniform.
# The steps treat $\theta_{\mathrm{init}}=1$ as a unit vector, and list under "Assuming" what they need of the constants. Each counterexample
# then verifies those conditions, and the lemma's own conditions on the constants, for its values.

# %% tags=["proof"]
iterate = refutation["theta"](n, omega)
recurrence = generalize(product_recurrence(lambda k: compute_multiplier(k, omega), 0, n), n)
y_start = refutation.derive(equal(y(0, omega), 1), recurrence(0), y)
y_step = refutation.derive(
    equal(y(n + 1, omega), y(n, omega) * compute_multiplier(n, omega)), recurrence(n), y
)
harmonic_steps = refutation.derive(printed.hypotheses["steps"], refutation["alpha"])
fixed_start = refutation.derive(
    printed.hypotheses["start"], refutation["theta"], generalize(y_start, omega)
)
samples = [refutation[name](n, omega) for name in ("phi", "phi_next", "reward")]
is_sign = refutation["signs"](n, omega)
with refutation.assuming(equal(norm(theta_0), 1)):
    feature_norms = [homogeneity((3 + c * sign(n, omega)) / 8, theta_0) for c in (-1, 1)]
    bounds = open_binder(open_binder(printed.hypotheses["A2"], n)[0], omega)[0]
    A2 = generalize(refutation.derive(bounds, samples, is_sign, feature_norms), n, omega)

# %% tags=["proof"]
direction = setting.td_error(n, omega) * setting.phi(n, omega)
unit_start = equal(inner(theta_0, theta_0), 1)
discount = equal(setting.gamma, Fraction(9, 10))


def expand_term(term, *equations):
    """Return the equation of `term` with the result of substituting the equations in order."""
    facts = []
    result = term
    for equation in equations:
        facts.append(replace_equals(result, equation))
        result = facts[-1].formula.arguments[1]
    return refutation.derive(equal(term, result), facts)


with refutation.assuming(unit_start, discount) as scope:
    expansion = expand_term(direction, *samples, iterate, scope.facts[1])
    square = refutation.derive(equal(sign(n, omega) ** 2, 1), is_sign)
    change = (15 * sign(n, omega) - 7) / 160 * y(n, omega) * theta_0
    direction_equation = refutation.derive(
        equal(direction, change), expansion, square, scope.facts[0]
    )
update = refutation.derive(
    equal(theta(n + 1, omega), theta(n, omega) + setting.alpha(n) * direction),
    expand_term(theta(n + 1, omega), refutation["theta"](n + 1, omega), y_step),
    expand_term(setting.alpha(n) * direction, harmonic_steps(n)),
    direction_equation,
    iterate,
)
refutation.show("The formula solves the update rule", update)

# %% tags=["proof"]
noise_scale = Fraction(15, 160)
A_value = equal(setting.A @ theta_0, Fraction(7, 160) * theta_0)
with refutation.assuming(A_value, equal(setting.b, 0 * theta_0)):
    noise_equation = refutation.derive(
        equal(noise(n, omega), noise_scale * sign(n, omega) * theta(n, omega)),
        noise,
        direction_equation,
        expand_term(setting.A @ theta(n, omega), iterate),
        expand_term(sign(n, omega) * theta(n, omega), iterate),
    )
refutation.show("The noise is proportional to the sign and the iterate", noise_equation)


# %% tags=["proof"]
def derive_measurable(index, equation, *reasons):
    """Derive that the left side of `equation` is measurable for F_index, as its right side is."""
    left, right = equation.formula.arguments
    equivalence = refutation.equate(
        measurable(omega, index, left), measurable(omega, index, right), generalize(equation, omega)
    )
    composition = borel_composition(index, lambda outcome: substitute(right, {omega: outcome}))
    return refutation.derive(measurable(omega, index, left), equivalence, composition, *reasons)


with refutation.assuming(measurable(omega, n, y(n, omega))) as scope:
    y_later = filtration(n, n + 1, lambda omega: y(n, omega))
    y_next = derive_measurable(n + 1, y_step, y_later, refutation["revealed"](n))
y_adapted = refutation.induct(
    n, measurable(omega, n, y(n, omega)), derive_measurable(0, y_start), scope.discharge(y_next)
)
theta_adapted = derive_measurable(n, iterate, y_adapted(n))
theta_later = filtration(n, n + 1, lambda omega: theta(n, omega))
noise_adapted = derive_measurable(
    n + 1, noise_equation, theta_adapted, theta_later, refutation["revealed"](n)
)
both_adapted = theta_adapted.formula & noise_adapted.formula
adapted = generalize(refutation.derive(both_adapted, theta_adapted, noise_adapted), n)

# %% tags=["proof"]
fair_noise = refutation.apply(refutation["fair theta"](n, noise_scale), theta_adapted)
is_centered = centered(omega, n, noise(n, omega))
same_noise = refutation.equate(is_centered, fair_noise.formula, generalize(noise_equation, omega))
noise_centered = generalize(refutation.derive(is_centered, fair_noise, same_noise), n)

# %% tags=["proof"]
contraction_rate = min_eigenvalue(setting.A + setting.A.T) / 2
with refutation.assuming(equal(K_lambda, 1), lam <= contraction_rate, s >= 0) as scope:
    rate_bound = refutation.multiply(scope.facts[1], s)
    flow_decay = refutation.derive(
        norm(flow(s)) <= K_lambda * exp(-lam * s), logarithmic_norm(setting.A, s), rate_bound
    )
stability = generalize(discharge(flow_decay, s >= 0), s)
process_facts = [
    generalize(update, n, omega),
    harmonic_steps,
    A2,
    fixed_start,
    stability,
    adapted,
    noise_centered,
]

# %% [markdown]
# **The path.** Suppose that the first $H$ signs are all 1. Each of those updates multiplies the iterate by $1+g/(n+1)$, with $g=1/20$.
# By induction, the iterate grows like $n^g$.

# %% tags=["proof"]
g = Fraction(1, 20)
H = make_variable("H", INDEX)
all_heads = is_all_heads(H, omega)
growth_factor = 1 + g / (n + 1)


def shift_index(formula):
    """Return `formula` with n + 1 in place of n."""
    return substitute(formula, {n: n + 1})


lower_step = refutation.derive(
    (n + 2) ** g <= (n + 1) ** g * growth_factor,
    bernoulli(n + 1, n + 2, g),
    power_addition(n + 1, g - 1, 1),
)
with refutation.assuming(n >= 1) as scope:
    tangent = refutation.derive(
        n**g <= (n + 1) ** g * (1 - g / (n + 1)),
        bernoulli(n + 1, n, g),
        power_addition(n + 1, g - 1, 1),
    )
    scaled = refutation.multiply(tangent, growth_factor)
    tangent_step = refutation.derive(n**g * growth_factor <= (n + 1) ** g, scaled)
upper_step = scope.discharge(tangent_step)

# %% tags=["proof"]
lower_limit = (n + 1) ** g <= y(n, omega)
upper_limit = y(n, omega) <= (1 + g) * n**g
with refutation.assuming(all_heads, n < H) as scope:
    heads_step = refutation.rewrite(y_step, refutation.apply(scope.facts[0](n)))
with refutation.assuming(lower_limit) as scope:
    scaled = refutation.multiply(scope.facts[0], growth_factor)
    next_lower = scope.discharge(
        refutation.derive(shift_index(lower_limit), scaled, lower_step, heads_step)
    )
with refutation.assuming(upper_limit, n >= 1) as scope:
    scaled = refutation.multiply(scope.facts[0], growth_factor)
    next_upper = scope.discharge(
        refutation.derive(shift_index(upper_limit), scaled, upper_step, heads_step)
    )
with refutation.assuming(equal(n, 0)) as scope:
    first_step = refutation.rewrite(heads_step, scope.facts[0], y_start)
    first_upper = scope.discharge(refutation.derive(shift_index(upper_limit), first_step))

# %% tags=["proof"]
growth_claim = implies(n <= H, lower_limit & implies(n >= 1, upper_limit))
steps_before_H = [discharge(fact, n < H) for fact in (next_lower, next_upper, first_upper)]
growth = refutation.induct(n, growth_claim, y_start, steps_before_H)
refutation.show("The iterate grows like a power", growth)

# %% [markdown]
# Since $H^g=r_G$ and $(1+g)4^{-g}<1$, the path stays in the large ball up to iteration $H/4$, and is outside it at iteration $H$. Its first exit puts it in $\mathcal E^{\mathrm{after}}$.

# %% tags=["proof"]
r_G_term = ball_radius(n_0)
end = n_0 + n_1
with refutation.assuming(equal(theta_star(), 0 * theta_0), equal(norm(theta_0), 1)):
    error_norm = refutation.derive(
        equal(norm(error(n, omega)), abs(y(n, omega))), iterate, homogeneity(y(n, omega), theta_0)
    )
error_norms = generalize(error_norm, n)
with refutation.assuming(n_0 >= 1, end <= H, (1 + g) * end**g <= r_G_term):
    with refutation.assuming(n_0 <= k, k <= end) as scope:
        inside = refutation.derive(norm(error(k, omega)) <= r_G_term, growth(k), error_norms(k))
    starts_good = refutation.derive(good(n_0, end, omega), scope.discharge(inside, k), good)
with refutation.assuming(n_0 <= H, r_G_term < (H + 1) ** g):
    outside = refutation.derive(norm(error(H, omega)) > r_G_term, growth(H), error_norms(H))
    ends_outside = refutation.derive(~good(n_0, H, omega), outside, good)

# %% tags=["proof"]
is_miss = after_event(n_0, n_1, epsilon, omega)
stays_inside = norm(error(n + 1, omega)) <= r_G_term
good_next = refutation.derive(implies(is_good & stays_inside, good(n_0, n + 1, omega)), good)
with refutation.assuming(~is_miss) as scope:
    no_exit = refutation.derive(
        implies(is_past_end & is_good, stays_inside), scope.facts, after_event
    )
    stays_good = implies(is_past_end, is_good)
    always_good = refutation.induct(n, stays_good, starts_good, no_exit, good_next)
with refutation.assuming(end <= H):
    heads_miss = refutation.derive(is_miss, scope.discharge(always_good(H)), ends_outside)

# %% tags=["proof"]
heads_inclusion = generalize(discharge(heads_miss, all_heads), omega)
monotonicity = probability_monotone(
    lambda omega: is_all_heads(H, omega), lambda omega: after_event(n_0, n_1, epsilon, omega)
)
lower_bound = refutation.derive(
    miss_probability >= HALF**H,
    refutation.apply(monotonicity, heads_inclusion),
    refutation["heads"](H),
)
refutation.show("A miss is at least as likely as that path", lower_bound)

# %% [markdown]
# The $H$ signs have probability $2^{-H}\ge e^{-H}$. So the lemma fails wherever its bound is below $e^{-H}$.


# %% tags=["proof"]
with refutation.assuming(lam < HALF, convert_formula(concentration.after_slow) < exp(-H)):
    log_bound = refutation.multiply(refutation.derive(log(2) <= 1), H)
    half_bound = refutation.derive_by_logarithms(exp(-H) <= HALF**H, log_bound)
    miss_bound = refutation.derive(miss_probability >= exp(-H), lower_bound, half_bound)
    negation = refutation.derive(~printed.conclusion, miss_bound)


def certify_witness(step, *, epsilon, n_c):
    """Certify that the printed lemma admits `epsilon` and `n_c`, and that its bound fails there."""
    values = witness_values | {"epsilon": epsilon, "n_c": n_c}
    model = CoinModel(values=values, definitions=definitions)
    return certify_coin_counterexample(step, printed, model, [*process_facts, miss_bound, negation])


# %% [markdown]
# **First counterexample.** The lemma bounds $n_c$ only from below, and once $\epsilon>6K_\lambda R_{\mathrm{wc}}$ it lets $n_c$ lie beyond $n_0+n_1$.
# Its bound then applies the small step sizes of iteration $n_c$ to earlier updates. Choose $\epsilon=7R_{\mathrm{wc}}$ and $n_c+1=100H$.
# The check compares $e^{-H}$ with the lemma's bound for $\lambda<1/2$.

# %%
witness_epsilon = 7 * WITNESS_R_WC
witness_n_c = 100 * WITNESS_H - 1

# %% tags=["proof"]
witness = certify_witness("The printed lemma fails", epsilon=witness_epsilon, n_c=witness_n_c)

# %% [markdown]
# Here are the two tightest comparisons behind that certificate, computed again from the library's formulas.
# The first is an equality, as $n_\lambda=2^{40}=n_0$. The second compares the logarithm of the lemma's bound with $-H$.

# %%
witness_lam = sp.Rational(1, 40)
witness_A = sp.Rational(7, 160)
witness_K_m = section_5.K_m(
    gamma=sp.Rational(9, 10), norm_A=witness_A, norm_A_inv=1 / witness_A, norm_b=0
)
witness_bound = concentration.after_slow(
    d=1,
    lam=witness_lam,
    K_lambda=1,
    C_m2=section_5.C_m2_slow(K_m=witness_K_m, K_lambda=1, lam=witness_lam),
    R_wc=WITNESS_R_WC,
    epsilon=witness_epsilon,
    n_c=witness_n_c,
)
claim.certify(
    r"The hypothesis $n_0\ge n_\lambda$ holds",
    concentration.power_n_0(lam=witness_lam),
    "<=",
    WITNESS_N_0,
    names=(r"n_\lambda", "n_0"),
)
log_witness_bound = sp.log(witness_bound, evaluate=False)
claim.certify("The logarithm of the bound is below $-H$", log_witness_bound, "<", -WITNESS_H)

# %% [markdown]
# **Second counterexample.** One might take $n_c<n_0+n_1$ as implicit. The lemma is still false, because the prefactor of
# the exponential goes to zero as $\epsilon$ grows. Choose $\epsilon=e^H$ and $n_c+1=H/4$.

# %% tags=["proof"]
certify_witness(
    "The printed lemma also fails with $n_c<n_0+n_1$",
    epsilon=sp.exp(WITNESS_H),
    n_c=WITNESS_H // 4 - 1,
)

# %% [markdown]
# The paper may have meant to exclude such a large $\epsilon$. Its proof of [Lemma 5.6](lemma_5_6.ipynb) speaks of "the fact that $\epsilon\le R_0$", although this
# version assumes only $\epsilon>0$. As $R_0\le R_{\mathrm{wc}}$, that condition implies ours.

# %% tags=["proof"]
claim.erratum(
    "statement",
    "Lemma B.1",
    printed=r"The bounds are stated with no upper limit on $\epsilon$. Section 5 assumes only $\epsilon>0$.",
    why=r"The proof treats a miss of $\min\{\epsilon,2R_{\mathrm{wc}}(n_0)\}$ as a miss of $\epsilon$, and it uses $n_c\le n_0+n_1$. "
    r"Both can fail for a large $\epsilon$. The counterexample has two states "
    r"that alternate, no rewards, features $1/4$ and $1/2$, $\gamma=9/10$, $\theta_0=1$, $\lambda=1/40$, $n_0=2^{40}$ and "
    r"$\epsilon=7R_{\mathrm{wc}}(n_0)$. For permitted $n_c$ and $n_1$, one path that repeats a single transition is more "
    r"likely than the bound allows. With a far larger $\epsilon$ the same path refutes it even when $n_c<n_0+n_1$.",
    repair=r"Assume $\epsilon\le2R_{\mathrm{wc}}(n_0)$, which gives both. The condition $\epsilon\le R_0$, which the proof of Lemma 5.6 "
    "mentions in passing and which may have been intended throughout, is enough.",
    downstream=r"None in practice. Theorem 3.5 for a larger $\epsilon$ follows from the case $\epsilon=2R_{\mathrm{wc}}(n_0)$.",
    witness=witness,
    repair_checks=[closed_proof],
)
claim.erratum(
    "typo",
    "Proof of Lemma B.1, after (36)",
    printed=r"The condition on $n_1$ has a ceiling around $6K_\lambda R_{\mathrm{wc}}(n_0)/\epsilon$, and Lemma 5.4 is twice called Theorem 5.4.",
    why="The lemma and (41) have plain brackets there. The ceiling may be a transcription error.",
    repair="Read plain brackets; the step holds with them.",
    downstream=r"None. A ceiling would not make the lemma true for large $\epsilon$: the counterexample with $n_c<n_0+n_1$ meets the condition in both readings.",
    repair_checks=[ode_check],
)

# %% tags=["figure"]
display_markdown(
    f"Even the first counterexample asks for an accuracy of {format_number(witness_epsilon)} on a problem whose initial error is 1, and "
    f"its path has {format_number(WITNESS_H)} updates. The case does not arise in practice."
)

# %% [markdown]
# ## The numbers
#
# ### The tail sum
#
# We test $S(\ell,m)\le\bar S(\ell,m)$. At the $n_c$ that Theorem 3.5 picks, both sides are far too small for a useful test. So we vary $\ell$ from 0.001 to 3 and $\lambda$ from 0.15 to 0.499,
# with $m=200$ or the first integer above $n_\lambda$. We add 5,000 terms of $S(\ell,m)$ directly, and bound the rest by an integral.
# The sum reaches about half of $\bar S$. The check requires that too, so it would also fail if $\bar S$ were 5% larger.


# %%
TERM_COUNT = 5000


def bound_tail_sum(rates, *, m, lam):
    """Bound S(ell, m) for each ell in `rates`, by TERM_COUNT terms and an integral for the rest."""
    powers = (m + 1.0 + np.arange(TERM_COUNT)) ** (2 * lam)
    partial_sums = np.exp(-np.outer(rates, powers)).sum(axis=1)
    s = 1 / (2 * lam)
    lower_limits = rates * (m + TERM_COUNT) ** (2 * lam)
    integrals = s * special.gamma(s) * special.gammaincc(s, lower_limits) / rates**s
    return partial_sums + integrals


# %%
TAIL_LAMS = [0.15, 0.3, 0.4, 0.499]
LATE_M = 200

rates = np.geomspace(1e-3, 3, 15)
tail_sums = {}  # by (lambda, m)
for tail_lam in TAIL_LAMS:
    first_allowed_m = int(2 ** (1 / tail_lam)) + 1
    for tail_m in (first_allowed_m, LATE_M):
        tail_sums[tail_lam, tail_m] = bound_tail_sum(rates, m=tail_m, lam=tail_lam)

# %%
tail_bounds = {
    (tail_lam, tail_m): concentration.tail_sum.evaluate_float64(ell=rates, m=tail_m, lam=tail_lam)
    for tail_lam, tail_m in tail_sums
}
claim.compare(
    r"The sum against $\bar S$",
    list(tail_sums.values()),
    "<=",
    list(tail_bounds.values()),
    within=2.1,
)

# %% [markdown]
# ### The ODE term
#
# At the $n_0$, $n_c$ and $n_1$ that [Theorem 3.5](theorem_3_5.ipynb) picks, we compute the true worst case of the ODE term,
# $\lVert e^{-A(t_{n+1}-t_{n_c})}\rVert\,r_G$ at $n=n_0+n_1$. With one feature and $K_\lambda=1$, its ratio to $\epsilon/3$ is about $B^{1-A/\lambda}$.
# So when $\lambda$ is very close to $A$, a solution that starts at distance $r_G$ does need about $N_1$ iterations. With a smaller $\lambda$
# the ODE contracts faster than the lemma assumes, and the ratio can be tiny.


# %%
EPSILON = 0.1
DELTA = 0.05


def compute_ode_ratio(problem, counts):
    """Return the worst-case ODE term at n_0 + n_1, divided by EPSILON / 3."""
    # t_n = ln(n + 1/2) + const, to 1/(24 n^2)
    elapsed_time = mp.log((counts.n_0 + counts.n_1 + 1.5) / (counts.n_c + 0.5))
    # The factor exp(-lambda t) can underflow a float, so mpmath computes it separately.
    shifted_A = problem.A - counts.lam * np.eye(problem.d)
    shifted_norm = np.linalg.norm(expm(-float(elapsed_time) * shifted_A), 2)
    contraction = shifted_norm * mp.exp(-counts.lam * elapsed_time)
    return contraction * concentration.ball_radius.evaluate_mpmath(counts) / (EPSILON / 3)


flip = td.load("flip")
coin = td.load("coin")
ode_problems = [flip, coin, td.load("two-state"), main_problem]
ode_lams = [0.4925, 0.19, 0.06, None]  # None selects half of the upper limit

# %%
ode_counts = []
ode_ratios = []
for example, example_lam in zip(ode_problems, ode_lams, strict=True):
    constants = section_5.compute_noise_constants(example, example_lam)
    counts = concentration.compute_integer_sample_counts(constants, epsilon=EPSILON, delta=DELTA)
    ode_counts.append(counts)
    ode_ratios.append(compute_ode_ratio(example, counts))
claim.compare(r"The ODE term over $\epsilon/3$", ode_ratios, "<=", 1, within=1.01, eq=[36])

# %% tags=["figure"]
display_table(
    {
        "Problem": escape_markdown(example.name),
        r"$\lambda$": counts.lam,
        "$n_c$": counts.n_c,
        "$n_0+n_1$": counts.n_0 + counts.n_1,
        "Ratio": ratio,
    }
    for example, counts, ratio in zip(ode_problems, ode_counts, ode_ratios, strict=True)
)
lam_limits = [np.linalg.eigvals(example.A).real.min() for example in ode_problems]
lam_limits_text = ", ".join(format_number(limit) for limit in lam_limits)
display_markdown(
    rf"The ratio is the worst-case ODE term divided by $\epsilon/3$, for $\epsilon={EPSILON}$ and "
    rf"failure probability $\delta={DELTA}$ in Theorem 3.5. The upper limits on $\lambda$, "
    rf"$\min_i\operatorname{{Re}}\lambda_i(A)$, are {lam_limits_text}, in the order of the rows. "
    r"The last problem is rescaled for A2, and its $\lambda$ is half its upper limit."
)

# %% [markdown]
# ### On sample paths
#
# With the largest allowed $\epsilon$, a simulation can reach $n_0+n_1$ under all the hypotheses. On `flip` take $\lambda=0.45$,
# $n_0=17$, so that $R_{\mathrm{wc}}=18$, then $\epsilon=36$, $n_c=311$ and $n_0+n_1=3{,}600$. Each path starts at distance $r_G$
# at iteration $n_c$, which is the worst that the good event allows. The first check compares $n_0$, $n_c$ and $n_1$ with their lower bounds, and shows the closest pair.
#
# On two more problems we follow 300 updates from the same distance and iteration. There we compare the ODE term
# with $K_\lambda r_G((n_c+1)/(n+1))^\lambda$, its bound at iteration $n$ by (36) and (18), with $\lambda$ at half its upper limit.


# %%
@dataclass(frozen=True)
class LemmaParameters:
    """The lemma's counts and radii, under the names that its formulas read."""

    n_0: int
    n_c: int
    n_1: int
    R_wc: int
    epsilon: int


END_STEP = 3600  # n_0 + n_1
parameters = LemmaParameters(n_0=17, n_c=311, n_1=END_STEP - 17, R_wc=18, epsilon=36)
r_G = 2 * parameters.R_wc
term_limit = parameters.epsilon / 3


# %%
@dataclass(frozen=True)
class TermNorms:
    """The norms of the error and of its three terms, with a row per run and a column per step."""

    problem: td.Problem
    steps: np.ndarray
    error: np.ndarray
    ode: np.ndarray
    discretization: np.ndarray
    noise: np.ndarray


def simulate_term_norms(problem, *, length, runs):
    """Sample paths that are at distance r_G from theta* at n_c, and decompose their errors."""
    start = problem.theta_star + r_G / np.sqrt(problem.d)
    paths = sample_paths(problem, length, runs, seed, first=parameters.n_c, start=start)
    terms = decompose_error(problem, paths)
    return TermNorms(
        problem=problem,
        steps=paths.n,
        error=problem.error(paths.theta),
        ode=np.linalg.norm(terms.ode, axis=2),
        discretization=np.linalg.norm(terms.discretization, axis=2),
        noise=np.linalg.norm(terms.martingale, axis=2),
    )


# %%
FLIP_HORIZON = 3800
FLIP_RUN_COUNT = 200
SHORT_HORIZON = 300
SHORT_RUN_COUNT = 100

flip_norms = simulate_term_norms(flip, length=FLIP_HORIZON, runs=FLIP_RUN_COUNT)
other_norms = [
    simulate_term_norms(example, length=SHORT_HORIZON, runs=SHORT_RUN_COUNT)
    for example in (coin, main_problem)
]
is_late = flip_norms.steps > END_STEP

# %%
flip_constants = section_5.compute_noise_constants(flip, lam=0.45)
least_n_0 = section_5.least_n_0.evaluate_mpmath(flip_constants)
required_counts = [
    least_n_0,
    concentration.power_n_0.evaluate_mpmath(flip_constants),
    concentration.drift_n_c.evaluate_mpmath(flip_constants, parameters, least_n_0=least_n_0),
    concentration.N_1.evaluate_mpmath(flip_constants, parameters),
]
chosen_counts = [parameters.n_0, parameters.n_0, parameters.n_c, parameters.n_1]
claim.compare(
    "The simulation's parameters meet the hypotheses", required_counts, "<=", chosen_counts
)

# %%
claim.compare(
    r"After $n_0+n_1$ the ODE term is under $\epsilon/3$",
    flip_norms.ode[:, is_late].max(),
    "<=",
    term_limit,
    within=1.15,
    eq=[36],
)
claim.compare(
    "The simulated discretization error is under $\\epsilon/3$",
    flip_norms.discretization.max(),
    "<=",
    term_limit,
)

# %%
for norms in other_norms:
    constants = section_5.compute_noise_constants(norms.problem)
    decay = ((parameters.n_c + 1) / (norms.steps + 1)) ** constants.lam
    ode_limits = constants.K_lambda * r_G * decay
    title = f"The ODE term is under its bound on {escape_markdown(norms.problem.name)}"
    claim.compare(title, norms.ode[0, 1:], "<=", ode_limits[1:], eq=[36])

# %% [markdown]
# The noise term never comes near $\epsilon/3$, while the lemma's bound at this small $n_c$ is above one.
# So the next check could not reject a wrong constant; the derivation above tests the constants.

# %%
P_after = concentration.after_slow.evaluate_mpmath(flip_constants, parameters)
misses_target = flip_norms.error[:, is_late].max(axis=1) > parameters.epsilon
claim.sample("The frequency of a miss", misses_target, "<=", P_after, naive=True, eq=[37])

# %% tags=["figure"]
display_table(
    {
        "Problem": escape_markdown(norms.problem.name),
        "Updates": len(norms.steps) - 1,
        "Final ODE term": norms.ode[:, -1].max(),
        r"Largest $E^{\mathrm{d}}$": norms.discretization.max(),
        r"Largest $E^{\mathrm{m}}$": norms.noise.max(),
    }
    for norms in [flip_norms, *other_norms]
)
noise_slack = term_limit / flip_norms.noise.max()
display_markdown(
    f"Norms of the three terms, from distance {r_G} at $n_c={parameters.n_c}$, over {FLIP_RUN_COUNT} "
    f"runs on `flip` and {SHORT_RUN_COUNT} on the others. The last problem is rescaled for A2. "
    rf"On `flip` the largest noise term is {format_number(noise_slack)} times smaller than $\epsilon/3$, and the lemma's bound on the probability is {format_number(P_after)}."
)

# %% tags=["figure"]
SKIPPED_STEPS = 20  # two of the terms start at zero, which a logarithmic axis cannot show


def plot_term_norms(axes, norms):
    """Plot the largest norm of each term over the runs, against epsilon / 3."""
    steps = norms.steps[SKIPPED_STEPS:]
    max_noise = norms.noise[:, SKIPPED_STEPS:].max(axis=0)
    max_discretization = norms.discretization[:, SKIPPED_STEPS:].max(axis=0)
    axes.loglog(norms.steps, norms.ode[0], label="ODE term", **STYLE["exact"])
    axes.loglog(steps, max_noise, label="noise term", **STYLE["path"] | {"linewidth": 1.5})
    axes.loglog(steps, max_discretization, label="discretization error", **STYLE["other"])
    axes.axhline(term_limit, label=r"$\epsilon/3$", **STYLE["paper"])
    axes.axvline(END_STEP, **STYLE["guide"])
    axes.set_xticks([parameters.n_c, END_STEP], ["$n_c$", "$n_0+n_1$"])
    axes.set_xticks([], minor=True)
    axes.set(
        xlabel="updates $n$", ylabel="largest over the paths", title="The three terms of the error"
    )


# %% tags=["headline"]
LAM_COLORS = {0.3: "#882255", 0.4: "#999933", 0.499: "#332288"}

figure, (term_axes, tail_axes) = create_figure(2)
plot_term_norms(term_axes, flip_norms)
for tail_lam, tail_m in tail_sums:
    if tail_lam in LAM_COLORS and tail_m != LATE_M:
        ratios = tail_sums[tail_lam, tail_m] / tail_bounds[tail_lam, tail_m]
        color = LAM_COLORS[tail_lam]
        tail_axes.semilogx(rates, ratios, color=color)
        tail_axes.annotate(rf"$\lambda={tail_lam}$", (rates[0], ratios[0] + 0.025), color=color)
tail_axes.axhline(1, **STYLE["guide"])
tail_axes.set(
    xlabel=r"coefficient $\ell$", ylabel="sum over its bound", ylim=(0, 1.05), title="The tail sum"
)
display_figure(
    figure,
    "(a) The ODE term falls under a third of epsilon just before iteration n_0 + n_1; the other two terms are far below. (b) The tail sum is at most half its bound.",
    legend_columns=4,
)
display_markdown(
    "(a) The proof splits the error of TD(0) into the error of its mean ODE, a discretization error "
    r"and a noise term, and needs each below $\epsilon/3$. The curves are the largest norms in "
    f"{FLIP_RUN_COUNT} runs on the two-state problem `flip`, with step sizes $1/(n+1)$, decay rate "
    rf"$\lambda={flip_constants.lam}$ and $\epsilon={parameters.epsilon}$. The runs start on the boundary "
    f"of the large ball at iteration $n_c={parameters.n_c}$, and the lemma applies from "
    rf"$n_0+n_1={END_STEP}$. (b) The probability of a miss is at most a multiple of a sum of terms "
    r"$\exp(-\ell(n+1)^{2\lambda})$. The curves are that sum over $n>2^{1/\lambda}$, divided by the proof's bound on it."
)

# %% [markdown]
# ## Exercise
#
# The proof restarts the ODE at $n_c$ from radius $r_G$. By how much does that restart raise the power of $1/\epsilon$ in $n_0+n_1$?
#
# :::{dropdown} Solution
# By one. Since $n_c$ is of order $1/\epsilon$, and the ODE then needs $n$ to grow by a factor of order $\epsilon^{-1/\lambda}$,
# the total is $\epsilon^{-1-1/\lambda}$. The restart discards the contraction between $n_0$ and $n_c$. An argument that
# [keeps that contraction](harmonic_steps.ipynb) needs only $\epsilon^{-1/\lambda}$.
# :::

# %% [markdown] tags=["symbols"]
# - $u$: The initial value of the solution $\theta(t,s,u)$ of the ODE
# - $B$: The base $6K_\lambda R_{\mathrm{wc}}/\epsilon$ in the condition on $n_1$
# - $a$: The coefficient in the terms $2d^2e^{-a(n+1)}$ of (37), for $\lambda > 1/2$
# - $S(\ell,m)$: The sum of $e^{-\ell(n+1)^{2\lambda}}$ over $n \ge m$
# - $\xi_n$: In the counterexample, the uniform random sign that selects transition $n$
# - $y_n$: In the counterexample, the ratio $\theta_n/\theta_0$
# - $g$: In the counterexample, the growth exponent $1/20$
# - $H$: In the counterexample, the number of updates for which the path repeats one transition
