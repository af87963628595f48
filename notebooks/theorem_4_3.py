# %% [markdown]
# # Theorem 4.3: polynomial steps
#
# **True as printed in this version; its proof needs two repairs.** The theorem bounds the mean-square error of TD(0) for
# the step sizes $\alpha_n = (n+1)^{-\sigma}$, and Theorem 3.1 is a simplification of it. The printed proof uses inequality (10)
# and Theorem 4.2, and each of them can fail. The repaired proof gives the same bound.

# %% tags=["parameters"]
problem = "boyan"
sigma = 0.5
seed = 0

# %%
import numpy as np
import sympy as sp
from IPython.display import display

import td0lib as td
from td0lib.checks.claim import Claim
from td0lib.model.assumptions import check_noise
from td0lib.model.validation import parse_float
from td0lib.publish.formatting import STYLE, escape_markdown, format_number
from td0lib.publish.notebook.figures import create_figure, display_figure
from td0lib.publish.notebook.problems import load_distinct_problems
from td0lib.publish.notebook.text import display_markdown, display_table
from td0lib.theory import symbols
from td0lib.theory.formula import log10, make_symbol, t
from td0lib.theory.paper import expectation
from td0lib.theory.paper.expectation import i0, step

claim = Claim("theorem-4.3")
sigma = parse_float("sigma", sigma, 0, 1, closed=False)
sources = [problem, "random-walk-5", "garnet-3", "kp-below-one"]
problems = [loaded.reduced() for loaded in load_distinct_problems(sources)]
main_problem = problems[0]

# %% [markdown]
# ## The statement

# %% tags=["proof"]
from td0lib.checks.axioms.calculus import bernoulli, exp_addition, power_addition
from td0lib.checks.axioms.probability import expectation_nonnegative
from td0lib.checks.axioms.sums import (
    sum_comparison,
    sum_congruence,
    sum_recurrence,
    sum_telescoping,
)
from td0lib.checks.kernel.rules import generalize
from td0lib.checks.kernel.syntax import define, equal, exp, implies, log, maximum, norm, sum_over
from td0lib.checks.kernel.terms import REAL, make_variable
from td0lib.checks.proofs.instances import check_instance
from td0lib.checks.proofs.proof import Proof
from td0lib.publish.statement.box import display_statement
from td0lib.statements import lemma_4_1, section_4, theorem_4_2, theorem_4_3
from td0lib.statements.models import build_model
from td0lib.statements.section_4 import (
    K_b,
    K_p,
    K_p_repaired,
    K_s,
    convert_formula,
    factor,
    mean_square,
    mu,
    noise_sum,
)
from td0lib.statements.setting import alpha, error, k, lam, n, ode_time

statement = theorem_4_3.state_printed()
proof = Proof(statement)
display_statement(statement)

# %% [markdown]
# Sample $n$ has the reward $r_n$ and the features $\phi_n$ and $\phi'_n$ of a state and its successor, and $\gamma$ is the discount
# factor. The mean update direction is $b - A\theta$, with $A = \mathbb E[\phi(\phi - \gamma\phi')^\top]$ and $b = \mathbb E[r\phi]$. The history
# $\mathcal F_n$ consists of the first $n$ updates.
#
# This is Theorem 4.2 with its sum bounded in closed form. The initial error and the early noise decay faster than any
# power of $n$. The recent noise contributes a term proportional to the last step size.
#
# ## The proof
#
# Write $w_n = \mathbb E\lVert\theta_n - \theta^*\rVert^2$ for the mean-square error and $t_n = \alpha_0 + \dots + \alpha_{n-1}$ for the ODE time.
# As in Lemma 4.1, put $a = \lambda_{\min}(A + A^\top)$ and $L = \lambda_{\max}(A^\top A + K_s I)$, so that $\mu = L - a$. The printed
# Theorem 4.2 bounds $w_{n+1}$ by $K_p (e^{-\lambda t_{n+1}} w_0 + K_s S_n)$, with the *noise sum* (8):
#
# $$S_n = \sum_{k=0}^n \alpha_k^2 e^{-\lambda (t_{n+1} - t_{k+1})}.$$
#
# ### A lower bound on the ODE time
#
# The function $y^{1-\sigma}$ is concave, so from $y = n+1$ to $n+2$ it grows by at most $(1-\sigma)\alpha_n$. Sum this over the updates.

# %% tags=["proof"]
step_exponent = section_4.sigma
polynomial = proof["polynomial"]
steps_in_range = generalize(proof.derive((alpha(n) > 0) & (alpha(n) <= 1), polynomial(n)), n)
one_step = proof.derive(
    equal(ode_time(n + 1), ode_time(n) + alpha(n)), ode_time, sum_recurrence(alpha, 0, n)
)
time_step = generalize(one_step, n)
initial_time = proof.derive(equal(ode_time(0), 0), ode_time, sum_recurrence(alpha, 0, 0))
first_step = proof.derive_by_logarithms(equal(alpha(0), 1), polynomial(0), steps_in_range(0))
first_time = proof.derive(equal(ode_time(1), 1), time_step(0), initial_time, first_step)
time_from_one = proof.induct(n, ode_time(n + 1) >= 1, first_time, time_step, steps_in_range)

power_bound = (n + 1) ** (1 - step_exponent) - 1 <= (1 - step_exponent) * ode_time(n)
tangent = proof.apply(bernoulli(n + 1, n + 2, 1 - step_exponent))
time_bound = proof.induct(n, power_bound, initial_time, tangent, polynomial(n), time_step(n))
proof.show("The ODE time grows like a power, by Bernoulli's inequality", time_bound)

# %% [markdown]
# ### The sum of the weights
#
# For a rate $\rho > 0$, give update $k \le n$ the *weight*
#
# $$v_{k,n}(\rho) = \alpha_k e^{-\rho (t_{n+1} - t_{k+1})/2}.$$
#
# The terms of $S_n$ are the squares of the weights at $\rho = \lambda$. So $S_n$ is at most the largest
# weight times the sum of the weights, and we bound each in turn.
#
# Since $\alpha_k \le 1$, a weight is at most $e^{\rho/2}$ times the integral of $e^{-\rho(t_{n+1} - y)/2}$ from $t_k$ to $t_{k+1}$.
# With $C(\rho) = 2e^{\rho/2}/\rho$ these bounds telescope, so the weights sum to at most $C(\rho)$. At $\rho = \lambda$ that is the paper's (9).

# %% tags=["proof"]
rho = make_variable("rho", REAL, r"\rho")
C = define("C", r"C\left(#1\right)", (rho,), convert_formula(expectation.riemann_bound, lam=rho))


def build_decay(k, rate=rho):
    """Return the decay at half of `rate` from time t_k to time t_{n+1}."""
    return exp(-rate / 2 * (ode_time(n + 1) - ode_time(k)))


v = define("weight", r"v_{#1,#2}\left(#3\right)", (k, n, rho), alpha(k) * build_decay(k + 1))


def build_integral(k):
    """Return the bound on the weight of update `k`."""
    return C(rho) * (build_decay(k + 1) - build_decay(k))


# %% tags=["proof"]
with proof.assuming(rho > 0) as scope:
    proof.know(steps_in_range(k))
    growth = exp(rho / 2 * alpha(k))
    decay_ratio = proof.derive(
        equal(build_decay(k + 1), growth * build_decay(k)),
        time_step(k),
        exp_addition(rho / 2 * alpha(k), -rho / 2 * (ode_time(n + 1) - ode_time(k))),
    )
    tangent_line = proof.derive(alpha(k) <= 2 / rho * (growth - 1))
    step_growth = proof.derive_monotone(growth <= exp(rho / 2))
    scaled_step = proof.multiply(tangent_line, step_growth)
    scaled_step = proof.multiply(scaled_step, build_decay(k))
    one_weight = proof.derive(v(k, n, rho) <= build_integral(k), scaled_step, decay_ratio, v, C)
one_weight = scope.discharge(one_weight)
proof.show("One weight is at most an integral", one_weight)

# %% tags=["proof"]
with proof.assuming(rho > 0) as scope:
    proof.know(proof.derive(C(rho) > 0, C))
    comparison = sum_comparison(lambda k: v(k, n, rho), build_integral, 0, n + 1)
    weight_sum = proof.derive(
        sum_over(k, 0, n + 1, v(k, n, rho)) <= C(rho),
        proof.apply(comparison, generalize(one_weight, k)),
        proof.multiply(proof.derive(build_decay(n + 1) - build_decay(0) <= 1), C(rho)),
        proof.apply(sum_telescoping(lambda k: C(rho) * build_decay(k), 0, n + 1)),
    )
weight_sum = scope.discharge(weight_sum)
proof.show("The telescoping sum of the weights", weight_sum, eq=[9])

# %% [markdown]
# ### The largest weight
#
# The paper's inequality (10) says that the weights increase from $k = i_0$ on, which can fail, as we show after the proof. What is true is that
# once they increase, they continue to increase. Up to a term that does not depend on $k$, the logarithm of $v_{k,n}(\lambda)$ is
# $g_k = \ln\alpha_k + \lambda t_{k+1}/2$. With $y = k + 2$,
#
# $$y\,(g_{k+1} - g_k) = \frac\lambda2 y^{1-\sigma} - \sigma y \ln\frac{y}{y-1}.$$
#
# The right side increases with $y$, because $y^{1-\sigma}$ increases and $y \ln(y/(y-1))$ decreases.

# %% tags=["proof"]
g = define("log_weight", "g_{#1}", (k,), log(alpha(k)) + lam / 2 * ode_time(k + 1))
log_power = proof.derive(equal(log((k + 1) ** -step_exponent), -step_exponent * log(k + 1)))
log_step = proof.derive(equal(log(alpha(k)), -step_exponent * log(k + 1)), log_power, polynomial(k))
log_step = generalize(log_step, k)
log_increment = log(k + 2) - log(k + 1)
next_log_increment = log(k + 3) - log(k + 2)
quotient = (k + 1) * (k + 3) / (k + 2) / (k + 2)
log_quotient = proof.derive(log(quotient) <= quotient - 1)
concavity = proof.derive(next_log_increment - log_increment <= quotient - 1, log_quotient)
log_term = proof.derive(
    (k + 3) * next_log_increment <= (k + 2) * log_increment,
    proof.multiply(concavity, k + 2),
    proof.derive_scalar(next_log_increment <= 1 / (k + 2)),
)
power_term = proof.derive(
    (k + 2) * alpha(k + 1) <= (k + 3) * alpha(k + 2),
    [polynomial(k + 1), power_addition(k + 2, 1, -step_exponent)],
    [polynomial(k + 2), power_addition(k + 3, 1, -step_exponent)],
)

# %% tags=["proof"]
change = lam / 2 * alpha(k + 1) - step_exponent * log_increment
increment = proof.derive(
    equal(g(k + 1) - g(k), change), g, log_step(k), log_step(k + 1), time_step(k + 1)
)
increment = generalize(increment, k)
scaled_increments = proof.derive(
    (k + 2) * (g(k + 1) - g(k)) <= (k + 3) * (g(k + 2) - g(k + 1)),
    increment(k),
    increment(k + 1),
    proof.multiply(log_term, step_exponent),
    proof.multiply(power_term, lam),
)
stays_increasing = proof.derive(implies(g(k) <= g(k + 1), g(k + 1) <= g(k + 2)), scaled_increments)
proof.show("Once the weights increase, they continue to increase", stays_increasing)

# %% [markdown]
# So the weights are quasiconvex in $k$, and the largest is the first or the last. The last weight is $\alpha_n$. The first has
# $\alpha_0 = t_1 = 1$, and equals $K_b^- e^{-\lambda t_{n+1}/2}$ with $K_b^- = e^{\lambda/2}$. Each weight is therefore at most
#
# $$H_n = K_b^- e^{-\lambda t_{n+1}/2} + \alpha_n.$$

# %% tags=["proof"]
low_or_increasing = proof.induct(k, (g(k) <= g(0)) | (g(k) <= g(k + 1)), stays_increasing)
endpoint_bound = proof.induct(n, implies(k <= n, g(k) <= maximum(g(0), g(n))), low_or_increasing(n))
proof.show("Quasiconvexity: the maximum is at an endpoint", endpoint_bound)

# %% tags=["proof"]
first_weight = convert_formula(expectation.K_b_repaired) * exp(-lam / 2 * ode_time(n + 1))
H = define("end_weights", "H_{#1}", (n,), first_weight + alpha(n))
first_log_weight = proof.derive(equal(g(0), lam / 2), g, first_time, log_step(0))
with proof.assuming(g(k) <= g(0)) as scope:
    proof.know(steps_in_range(k))
    log_weight_bound = proof.derive(g(k) <= lam / 2, first_log_weight)
    below_first = proof.derive_by_logarithms(
        alpha(k) * build_decay(k + 1, lam) <= first_weight,
        proof.rewrite(log_weight_bound, proof.unfold(g(k))),
    )
below_first = scope.discharge(below_first)
with proof.assuming(g(k) <= g(n)) as scope:
    proof.know(steps_in_range(k), steps_in_range(n))
    below_last = proof.derive_by_logarithms(alpha(k) * build_decay(k + 1, lam) <= alpha(n), g)
below_last = scope.discharge(below_last)
largest_weight = proof.derive(
    implies(k <= n, v(k, n, lam) <= H(n)),
    [endpoint_bound(n), below_first, below_last, steps_in_range(n), v, H],
)
proof.show("The largest weight, in place of (10)", largest_weight)

# %% [markdown]
# ### The noise sum
#
# We will need the noise sum at two rates, so multiply each weight of rate $\lambda$ by the weight of any rate $\rho$. The sum of these products is at most $C(\rho) H_n$, and at $\rho = \lambda$ it is $S_n$.


# %% tags=["proof"]
def build_product(k, rate=rho):
    """Return the weight of update `k` at rate lambda times its weight at `rate`."""
    return v(k, n, lam) * v(k, n, rate)


proof.know(proof.derive(H(n) > 0, H, steps_in_range(n)))
with proof.assuming(k <= n) as scope:
    positive_weight = proof.derive(v(k, n, rho) > 0, v, steps_in_range(k))
    one_product = proof.multiply(proof.apply(largest_weight), v(k, n, rho), positive_weight)
comparison = sum_comparison(build_product, lambda k: H(n) * v(k, n, rho), 0, n + 1)
comparison = proof.apply(comparison, scope.discharge(one_product, k))
with proof.assuming(rho > 0) as scope:
    product_sum = proof.derive(
        sum_over(k, 0, n + 1, build_product(k)) <= C(rho) * H(n),
        comparison,
        proof.multiply(proof.apply(weight_sum), H(n)),
    )
product_sum = scope.discharge(product_sum, rho)
proof.show("The largest weight times the sum", product_sum, eq=[8])

# %% [markdown]
# ### The case $K_p \ge 1$
#
# Here Theorem 4.2 is true as printed. Substituting the bound on $S_n$ gives
#
# $$w_{n+1} \le K_p e^{-\lambda t_{n+1}} w_0 + K_s K_p C(\lambda) H_n,$$
#
# which we call $(*)$.


# %% tags=["proof"]
def bound_noise_sum(build_term, rate):
    """Bound a sum whose terms are the products of the weights at the rates lambda and `rate`."""
    split_term = proof.derive_by_logarithms(
        equal(build_term(k), alpha(k) ** 2 * build_decay(k + 1, lam) * build_decay(k + 1, rate)),
        steps_in_range(k),
    )
    same_term = proof.derive(equal(build_term(k), build_product(k, rate)), split_term, v)
    congruence = sum_congruence(build_term, lambda k: build_product(k, rate), 0, n + 1)
    return proof.derive(
        sum_over(k, 0, n + 1, build_term(k)) <= C(rate) * H(n),
        proof.apply(congruence, generalize(same_term, k)),
        proof.apply(product_sum(rate)),
    )


def build_noise_term(k):
    """Return term `k` of S_n."""
    return convert_formula(expectation.noise_term, n=n, k=k, step=alpha(k))


# %% tags=["proof"]
least_K_p = proof.use(lemma_4_1.state_constant())
proof.know(proof.derive(K_p() > 0, least_K_p))
nonnegative_error = proof.apply(expectation_nonnegative(lambda omega: norm(error(n, omega)) ** 2))
nonnegative_error = generalize(proof.derive(mean_square(n) >= 0, nonnegative_error, mean_square), n)
proof.know(nonnegative_error(0))
general_bound = proof.use(theorem_4_2.state_repaired(), steps_in_range)
star = mean_square(n + 1) <= convert_formula(expectation.theorem_4_2, n=n, S_n=C(lam) * H(n))

S_n_bound = bound_noise_sum(build_noise_term, lam)
S_n_bound = proof.derive(noise_sum(n) <= C(lam) * H(n), S_n_bound, noise_sum)
with proof.assuming(K_p() >= 1) as scope:
    same_constant = proof.derive(equal(K_p_repaired(), K_p()), K_p_repaired)
    printed_4_2 = proof.rewrite(general_bound(n), same_constant)
    large_case = proof.derive(star, printed_4_2, proof.multiply(S_n_bound, K_s * K_p()))
large_case = scope.discharge(large_case)
proof.show(r"The bound $(*)$ when $K_p$ is at least 1", large_case)

# %% [markdown]
# ### The case $K_p < 1$
#
# Now Theorem 4.2 may be false, and its repair would put a larger constant into the statement. But $(*)$ is still true,
# because the error contracts at a rate above $\lambda$. The proof of Theorem 4.2 gives the one-step recursion
# $w_{k+1} \le \lambda_k w_k + K_s \alpha_k^2$, which is always valid. Here $\lambda_k$ is the one-step factor of Lemma 4.1, not the rate $\lambda$. By (6), *every* such factor is at most $e^{\mu\alpha_k}$. Unroll the
# recursion with that bound.


# %% tags=["proof"]
def build_scaled_term(k):
    """Return the noise of update `k`, divided by the decay at the rate mu up to its end."""
    return alpha(k) ** 2 * exp(-mu() * ode_time(k + 1))


def state_unrolled(n):
    """Return the bound on w_n that the rate mu gives."""
    total = mean_square(0) + K_s * sum_over(k, 0, n, build_scaled_term(k))
    return mean_square(n) <= exp(mu() * ode_time(n)) * total


factors = proof.use(lemma_4_1.state_factors(), steps_in_range)
recursion = proof.use(theorem_4_2.state_recursion(), steps_in_range)
factor_bound = proof.derive(factor(n) <= exp(alpha(n) * mu()), factors)
base_case = proof.derive(state_unrolled(0), initial_time, sum_recurrence(build_scaled_term, 0, 0))

# %% tags=["proof"]
fast_decay = exp(mu() * ode_time(n + 1))
decay_product = exp(alpha(n) * mu()) * exp(mu() * ode_time(n))
with proof.assuming(state_unrolled(n)) as scope:
    induction_step = proof.derive(
        state_unrolled(n + 1),
        recursion(n),
        proof.multiply(scope.facts[0], factor_bound, nonnegative_error(n)),
        proof.derive(
            equal(decay_product, fast_decay),
            time_step(n),
            exp_addition(alpha(n) * mu(), mu() * ode_time(n)),
        ),
        proof.derive(
            equal(fast_decay * exp(-mu() * ode_time(n + 1)), 1),
            exp_addition(mu() * ode_time(n + 1), -mu() * ode_time(n + 1)),
        ),
        sum_recurrence(build_scaled_term, 0, n),
    )
unrolled = proof.induct(n, state_unrolled(n), base_case, scope.discharge(induction_step))
proof.show(r"The recursion at the rate $\mu$", unrolled)

# %% [markdown]
# Write $\eta = -(\mu + \lambda)$. Taking $i = j = m$ in the definition of $K_p$ gives $K_p \ge e^{-\eta\alpha_m}$, so $K_p < 1$ implies
# $\eta > 0$ and $K_p \ge e^{-\eta}$. Also $\lambda + \eta = a - L \le 1$, because the proof of Lemma 4.1 gives $L \ge a^2/4$.

# %% tags=["proof"]
eta = define("eta", r"\eta", (), -(mu() + lam))()
eta_equation = proof.unfold(eta)
eta_range = (eta > 0) & (lam + eta <= 1)
with proof.assuming(K_p() < 1) as scope:
    proof.know(steps_in_range(section_4.m))
    proof.know(proof.derive(mu() + lam < 0, least_K_p))
    least_L = proof.derive(section_4.a() ** 2 / 4 <= section_4.L(), factors)
    least_mu = proof.derive(mu() >= -1, least_L, mu)
    smallest_exponent = proof.derive(mu() + lam <= alpha(section_4.m) * (mu() + lam))
    eta_facts = proof.derive(
        eta_range & (exp(-eta) <= K_p()), eta_equation, least_mu, smallest_exponent, least_K_p
    )
eta_facts = scope.discharge(eta_facts)
proof.show(r"The extra rate $\eta$", eta_facts)

# %% [markdown]
# A noise term is now a weight of rate $\lambda$ times one of rate $\lambda + 2\eta$, so the noise sum is at most $C(\lambda + 2\eta) H_n$.
# We show that $C(\lambda + 2\eta) \le e^{-\eta} C(\lambda)$. Since $\lambda \le 1 - \eta$, this reduces to $\tanh\eta \le \eta$.

# %% tags=["proof"]
x = make_variable("x", REAL)
with proof.assuming(x >= 0) as scope:
    tanh_bound = proof.derive_scalar((1 - x) * exp(2 * x) <= 1 + x, along=(x, 0))
tanh_bound = scope.discharge(tanh_bound, x)

fast_rate = lam + 2 * eta
with proof.assuming(eta_range) as scope:
    rate_ratio = proof.derive(lam * exp(2 * eta) <= fast_rate, proof.apply(tanh_bound(eta)))
    fast_constant = convert_formula(expectation.riemann_bound, lam=fast_rate)
    slow_constant = convert_formula(expectation.riemann_bound)
    constant_ratio = proof.derive_by_logarithms(
        fast_constant <= exp(-eta) * slow_constant, rate_ratio
    )
    constant_ratio = proof.derive(C(fast_rate) <= exp(-eta) * C(lam), constant_ratio, C)
constant_ratio = scope.discharge(constant_ratio)
proof.show("The faster rate has a smaller constant", constant_ratio)

# %% [markdown]
# The initial error is multiplied by $e^{-(\lambda + \eta) t_{n+1}}$, and $t_{n+1} \ge 1$. So both terms gain the factor $e^{-\eta} \le K_p$.

# %% tags=["proof"]
with proof.assuming(K_p() < 1) as scope:
    proof.know(proof.apply(eta_facts), time_from_one(n), proof.derive(C(lam) > 0, C))
    proof.know(proof.derive(equal(mu(), -lam - eta), eta_equation))
    slow_decay = exp(-lam * ode_time(n + 1))
    initial_decay = proof.derive_by_logarithms(fast_decay <= exp(-eta) * slow_decay)
    initial_term = proof.derive_chain(
        [fast_decay, exp(-eta) * slow_decay, K_p() * slow_decay], initial_decay
    )
    fast_sum = bound_noise_sum(lambda k: fast_decay * build_scaled_term(k), fast_rate)
    noise_constant = proof.derive_chain(
        [C(fast_rate), exp(-eta) * C(lam), K_p() * C(lam)], constant_ratio
    )
    small_case = proof.derive(
        star,
        unrolled(n + 1),
        proof.multiply(initial_term, mean_square(0)),
        proof.multiply(fast_sum, K_s),
        proof.multiply(noise_constant, K_s * H(n)),
    )
small_case = scope.discharge(small_case)
proof.show("The bound $(*)$ when $K_p$ is below 1", small_case)

# %% [markdown]
# ### The conclusion
#
# The paper's $K_b$ is at least $K_b^-$, whatever $i_0$ is. The right side of $(*)$ decreases in $t_{n+1}$, so we may replace $t_{n+1}$ by its lower bound
# $(n+2)^{1-\sigma} - 1$. That is the printed bound, term for term.

# %% tags=["proof"]
power = (n + 2) ** (1 - step_exponent)
D = exp(-lam / 2 * power)
printed_time_bound = proof.derive(power - 1 <= ode_time(n + 1), time_bound(n + 1), time_from_one(n))
K_b_bound = proof.derive(exp(lam / 2) <= K_b(), K_b, time_from_one(section_4.i0))
proof.know(proof.derive(K_b() > 0, K_b))
transient = proof.derive_by_logarithms(slow_decay <= exp(lam) * D * D, printed_time_bound)
old_noise = proof.derive_by_logarithms(
    exp(lam / 2) * first_weight <= K_b() * exp(lam) * D, printed_time_bound, K_b_bound
)
final_bound = proof.derive(
    mean_square(n + 1) <= convert_formula(expectation.theorem_4_3, n=n),
    proof.derive(star, large_case, small_case),
    proof.multiply(transient, K_p() * mean_square(0)),
    proof.multiply(old_noise, 2 * K_s * K_p() / lam),
    [polynomial(n), C, H],
)
closure_check = proof.close(generalize(final_bound, n), recursion)

# %% [markdown]
# Both $K_p \ge 1$ and $K_p < 1$ occur. We evaluate the statement on every sample path of two problems, with $\sigma = \frac12$. Each has a constant
# feature $\phi$, rewards $\pm\frac12$ with equal probability and $\gamma = \frac12$. On `eq10-fails`, $\phi = 2$ and we take $\lambda = a/2$.
# On `kp-below-one`, $\phi = 1$ and we take $\lambda = \frac1{20}$.

# %% tags=["proof"]
large_model = build_model(td.load("eq10-fails"), sigma=0.5, horizon=3)
small_model = build_model(td.load("kp-below-one"), sigma=0.5, lam=0.05, horizon=3)
claim.compare(r"On eq10-fails, $K_p \ge 1$", large_model.values["K_p"], ">=", 1)
check_instance("The statement holds on eq10-fails", statement, large_model)
claim.compare("On kp-below-one, $K_p < 1$", small_model.values["K_p"], "<", 1)
check_instance("The statement holds on kp-below-one", statement, small_model)

# %% [markdown]
# ## Where the constants come from
#
# The proof would also hold with larger constants. These identities show that the printed ones are exactly what it gives.
# They write $\alpha$ for $\alpha_k$, $v_k$ for $v_{k,n}(\lambda)$ and $C$ for $C(\lambda)$. A term of (8) is a squared weight, and $C$
# is the integral of $e^{\lambda(1 - y)/2}$ over all values $y$ of the ODE time elapsed since an update.

# %%
u = make_symbol("elapsed_time", "u", nonnegative=True)
y = make_symbol("y")
weight = step * sp.exp(-symbols.lam / 2 * u)
v_k = weight.subs(u, t(symbols.n + 1) - t(symbols.k + 1))
decay_integral = sp.Integral(sp.exp(symbols.lam / 2 * (1 - y)), (y, 0, sp.oo))

# %%
claim.prove(
    "A term of (8) is a squared weight",
    expectation.noise_term.expr,
    "==",
    v_k**2,
    names=(r"\text{term of (8)}", "v_k^2"),
    eq=[8],
)

# %%
claim.prove(
    "The integral equals the constant $C$ of (9)",
    decay_integral,
    "==",
    expectation.riemann_bound.expr,
    eq=[9],
)

# %% [markdown]
# $K_b^-$ is the coefficient of the first weight. The paper's $K_b$ is the same coefficient for update $i_0$, with its step size
# replaced by 1.

# %%
decay = sp.exp(-symbols.lam / 2 * t(symbols.n + 1))
claim.prove(
    "The first weight",
    v_k.subs({step: 1, symbols.k: 0}),
    "==",
    expectation.K_b_repaired.expr * decay,
    given=[sp.Eq(t(1), 1)],
)
claim.prove(
    "The paper's bound on the early weights",
    v_k.subs({step: 1, symbols.k: i0}),
    "==",
    expectation.K_b_printed.expr * decay,
)

# %% [markdown]
# With $K_b$ in place of $K_b^-$, and $(n+2)^{1-\sigma} - 1$ in place of $t_{n+1}$, the right side of $(*)$ equals that of the theorem, $W_{n+1}$.
# The identity holds for any real $x \ge 0$ in place of $n$.

# %%
printed_time = (symbols.n + 2) ** (1 - symbols.sigma) - 1
noise_sum_bound = expectation.riemann_bound.expr * (expectation.K_b * decay + symbols.alpha.expr)
star_bound = expectation.theorem_4_2(S_n=noise_sum_bound).subs(t(symbols.n + 1), printed_time)
real_count = make_symbol("x", nonnegative=True)
substitutions = [(printed_time + 1, y), (symbols.n, real_count)]
derived_bound = star_bound.subs(substitutions)
printed_bound = expectation.theorem_4_3.expr.subs(substitutions)
claim.prove(
    r"With $y = (x+2)^{1-\sigma}$, the result is $W_{x+1}$",
    sp.expand(derived_bound),
    "==",
    sp.expand(printed_bound),
    names=("(*)", "W_{x+1}"),
)

# %% [markdown]
# The numbers below use the closed form of $K_p$ from Lemma 4.1. It satisfies the lower bound that the case $K_p < 1$ needs.

# %%
extra_rate = make_symbol("eta", r"\eta")
closed_form_K_p = expectation.K_p_printed(mu=-symbols.lam - extra_rate).subs(
    symbols.alpha(n=expectation.m), step
)
claim.prove(
    r"$\ln K_p \ge -\eta$, where $\alpha = \alpha_m$",
    sp.log(closed_form_K_p),
    ">=",
    -extra_rate,
    given=[step <= 1],
)

# %% [markdown]
# ## Errors in the printed proof
#
# ### Inequality (10)
#
# From one update to the next, with $y = k + 2$, the logarithm of the weight changes by
#
# $$\ln v_{k+1} - \ln v_k = y^{-\sigma} \left(\frac\lambda2 - \sigma f(y)\right), \qquad f(y) = y^\sigma \ln\frac{y}{y-1}.$$

# %%
f = y**symbols.sigma * sp.log(y / (y - 1))
previous_weight = weight.subs({step: (y - 1) ** -symbols.sigma, u: u + y**-symbols.sigma})
next_weight = weight.subs(step, y**-symbols.sigma)
claim.prove(
    "The change in the log weight",
    sp.log(next_weight / previous_weight),
    "==",
    y**-symbols.sigma * (symbols.lam / 2 - symbols.sigma * f),
    given=[y >= 2],
)

# %% [markdown]
# Inequality (10) says that the weights increase from $k = i_0$ on, so that the last of them, $\alpha_n$, is the largest.
# That requires $\sigma f(k+2) \le \lambda/2$. The choice of $i_0$ gives only $\sigma k^{\sigma-1} \le \lambda/2$ for $k \ge i_0$.

# %%
root = (2 * symbols.sigma / symbols.lam) ** (1 / (1 - symbols.sigma))
claim.prove(
    r"The root of $\sigma k^{\sigma-1} = \lambda/2$",
    symbols.sigma * root ** (symbols.sigma - 1),
    "==",
    symbols.lam / 2,
    given=[symbols.sigma < 1],
)

# %%
claim.prove(
    "The root, rounded up, is $i_0$",
    sp.ceiling(root),
    "==",
    expectation.turning_point.expr,
    names=("", "i_0"),
    given=[symbols.sigma < 1],
)

# %% [markdown]
# For $\sigma \le \frac34$ that is enough, because $f(k+2) \le k^{\sigma - 1}$. To see it, bound the logarithm by
# $1/\sqrt{(k+1)(k+2)}$, which is the first check below, at $y^2 = (k+2)/(k+1)$. The other two show that
# $k^{1-\sigma} (k+2)^\sigma \le \sqrt{(k+1)(k+2)}$.

# %%
MAX_SIGMA = sp.Rational(3, 4)
geometric_mean = symbols.k ** (1 - symbols.sigma) * (symbols.k + 2) ** symbols.sigma
claim.prove(
    "A bound on the logarithm", 2 * sp.log(y), "<=", y - 1 / y, given=[y >= 1], along=(y, 1)
)
claim.prove(
    r"The worst exponent is $3/4$",
    sp.log(geometric_mean),
    "<=",
    (sp.log(symbols.k) + 3 * sp.log(symbols.k + 2)) / 4,
    given=[symbols.k >= 1, symbols.sigma <= MAX_SIGMA],
)
claim.prove(
    r"The fourth powers at $\sigma = 3/4$",
    geometric_mean.subs(symbols.sigma, MAX_SIGMA) ** 4,
    "<=",
    ((symbols.k + 1) * (symbols.k + 2)) ** 2,
)

# %% [markdown]
# For larger $\sigma$ it is not enough. Take $\sigma = \frac9{10}$ and $\lambda = \frac{19}{10}$, which is
# admissible on `eq10-fails`, where $a = 4$. Then $i_0 = 1$, and at $n = 2$ the weight
# $v_1$ is above $v_2 = \alpha_2$. The theorem allows any $i_0$ above the root, and a large enough one would
# make (10) true; we use the least, as the paper does after (12).

# %%
WITNESS_SIGMA = sp.Rational(9, 10)
WITNESS_LAM = sp.Rational(19, 10)
witness_constants = expectation.compute_spectral_constants(td.load("eq10-fails"))
claim.compare(r"This $\lambda$ is below $a$", float(WITNESS_LAM), "<", witness_constants.a)

# %%
claim.certify(
    "$i_0$ is 1",
    expectation.turning_point(sigma=WITNESS_SIGMA, lam=WITNESS_LAM),
    "==",
    1,
    names=("i_0", ""),
)
alpha_1 = symbols.alpha(n=1, sigma=WITNESS_SIGMA)
alpha_2 = symbols.alpha(n=2, sigma=WITNESS_SIGMA)
v_1 = weight.subs({step: alpha_1, u: alpha_2, symbols.lam: WITNESS_LAM})
weight_witness = claim.certify(r"(10) fails: $v_1 > \alpha_2$", v_1, ">", alpha_2, eq=[10])

# %% tags=["proof"]
claim.erratum(
    "proof",
    "Theorem 4.3, inequality (10)",
    printed=(
        r"The terms $\alpha_i e^{-(\lambda/2)(\alpha_{i+1} + \dots + \alpha_n)}$ increase from "
        r"$i = i_0$ on, so none exceeds $\alpha_n$."
    ),
    why=(
        r"That is true for $\sigma \le 3/4$, but above it the terms may still decrease at $i_0$. "
        r"The counterexample has $\sigma = 0.9$, $\lambda = 1.9$, $n = 2$ and $i_0 = 1$, the value that "
        "the paper takes after (12). A large enough $i_0$ would avoid this. The proof also leaves "
        "out $n < i_0$."
    ),
    repair=(
        "The terms first decrease and then increase, so the largest is the first or the last. This holds "
        "for all $n$."
    ),
    downstream=(
        r"None on the statement. It improves: $K_b$ can be replaced by $e^{\lambda/2}$, and $i_0$ "
        "is not needed."
    ),
    witness=weight_witness,
    repair_checks=[closure_check],
)

# %% [markdown]
# ### The use of Theorem 4.2
#
# The paper does not treat the case $K_p < 1$ separately.

# %% tags=["proof"]
claim.erratum(
    "proof",
    "Theorem 4.3, the use of Theorem 4.2",
    printed="The proof starts from Theorem 4.2.",
    why="That theorem can be false when $K_p < 1$.",
    repair=(
        r"In that case every factor $\lambda_k$ is at most $e^{\mu \alpha_k}$ with $\mu < -\lambda$, and the "
        "faster decay compensates for the small constant."
    ),
    downstream="None: Theorems 4.3 and 3.1 hold with the printed $K_p$.",
    repair_checks=[closure_check],
)

# %% [markdown]
# ### The integral of the steps
#
# The first step of our proof bounds $t_{n+1}$ below by $((n+2)^{1-\sigma} - 1)/(1-\sigma)$, the integral of $y^{-\sigma}$ from 1 to $n + 2$.
# The paper omits the divisor, which gives a smaller value and so still a valid lower bound.

# %%
antiderivative = y ** (1 - symbols.sigma) / (1 - symbols.sigma)
claim.prove(
    r"An antiderivative of $y^{-\sigma}$",
    sp.Derivative(antiderivative, y),
    "==",
    y**-symbols.sigma,
    given=[symbols.sigma < 1],
)
step_integral = antiderivative.subs(y, symbols.n + 2) - antiderivative.subs(y, 1)
witness_point = {symbols.n: 2, symbols.sigma: sp.S.Half}
integral_witness = claim.certify(
    r"The printed value is below the integral at $\sigma = 1/2$, $n = 2$",
    printed_time.subs(witness_point),
    "<",
    step_integral.subs(witness_point),
)

# %%
claim.erratum(
    "typo",
    "Theorem 4.3, the last line of the proof",
    printed=r"$\int_0^{n+1} (x+1)^{-\sigma} \mathrm{d}x = (n+2)^{1-\sigma} - 1$.",
    why=r"The divisor $1 - \sigma$ is missing. The counterexample has $\sigma = 1/2$ and $n = 2$.",
    repair=r"Read $\ge$ for $=$.",
    downstream=(
        r"None. With the divisor, the transient would decay $1/(1-\sigma)$ times as fast in the "
        "exponent."
    ),
    witness=integral_witness,
)

# %% [markdown]
# ### The size of $K_b$
#
# Section 4 ends with an upper bound $c$ on $\ln K_b$. The integral test, this time from above, gives
# $t_{i_0+1} \le 1 + \int_1^{i_0+1} y^{-\sigma} dy$, and so a bound $c^-$.

# %%
display(expectation.log_K_b_cap_printed, expectation.log_K_b_cap_repaired)
time_upper_bound = 1 + antiderivative.subs(y, i0 + 1) - antiderivative.subs(y, 1)
claim.prove(
    "The integral test gives $c^-$",
    symbols.lam / 2 * time_upper_bound,
    "==",
    expectation.log_K_b_cap_repaired.expr,
    given=[symbols.sigma < 1],
)

# %% [markdown]
# The printed $c$ has the power $1/\sigma$ where the integral has $1 - \sigma$. We subtract $c^-$ from it, and show that
# the difference is positive. So the printed bound is true.
#
# **The first check below is weak.** The paper does not derive $c$, so the right side of the check is a second typed copy
# of it, rearranged. The check notices a change to either copy, which mutation testing counts as a detection. It cannot
# show that they were read correctly, or that $c$ is the right constant: any larger $c$ would also be valid.

# %%
printed_power = (i0 + 1) ** (1 / symbols.sigma)
repaired_power = (i0 + 1) ** (1 - symbols.sigma)
difference = 1 + symbols.lam * (printed_power - repaired_power + 2 * symbols.sigma) / (
    2 * (1 - symbols.sigma)
)
claim.prove(
    "The printed bound less $c^-$, against a typed copy",
    expectation.log_K_b_cap_printed.expr - expectation.log_K_b_cap_repaired.expr,
    "==",
    difference,
    given=[symbols.sigma < 1],
)

# %%
claim.prove(
    "The printed power is the larger",
    repaired_power,
    "<=",
    printed_power,
    given=[symbols.sigma < 1],
)
power_difference = make_symbol("z", nonnegative=True)
claim.prove(
    "$c - c^-$ is positive, where $z$ is the difference of the powers",
    difference.subs(printed_power, repaired_power + power_difference),
    ">",
    0,
    given=[symbols.sigma < 1],
)

# %% [markdown]
# Even in the counterexample to (10), where $i_0 = 1$, the two bounds are far apart.

# %%
witness_values = {symbols.sigma: WITNESS_SIGMA, symbols.lam: WITNESS_LAM, i0: 1}
witness_log_K_b = WITNESS_LAM / 2 * (1 + alpha_1)
repaired_cap = expectation.log_K_b_cap_repaired.expr.subs(witness_values)
printed_cap = expectation.log_K_b_cap_printed.expr.subs(witness_values)
claim.certify(r"In the counterexample, $\ln K_b < c^-$", witness_log_K_b, "<", repaired_cap)
claim.certify("In the counterexample, $10 c^- < c$", 10 * repaired_cap, "<", printed_cap)

# %%
claim.erratum(
    "typo",
    "The bound on $K_b$ after (12)",
    printed=r"$\ln K_b \le \frac\lambda2 \frac{(i_0+1)^{1/\sigma} + \sigma}{1 - \sigma} + 1$.",
    why=r"It is true but very loose. The power $1/\sigma$ may be a misprint for $1 - \sigma$.",
    repair=r"$\ln K_b \le \frac\lambda2 \frac{(i_0+1)^{1-\sigma} - \sigma}{1 - \sigma}$.",
    downstream="None: no result uses it.",
)

# %% [markdown]
# ## The numbers
#
# ### The slack in each step
#
# Five steps lead from the exact error $w_n$ to the theorem, and each gives a bound:
#
# 1. *One update.* The recursion $w_{k+1} \le \lambda_k w_k + K_s \alpha_k^2$, unrolled. It bounds the noise by A1, and the contraction by that of the worst direction.
# 2. *Lemma 4.1.* Its bound on the products of the $\lambda_k$ gives the repaired Theorem 4.2.
# 3. *The noise sum.* Our bound $C(\lambda) H_n$ on $S_n$ gives $(*)$.
# 4. *The constant $K_b$.* The paper's $K_b$ replaces $K_b^-$ in $(*)$.
# 5. *The ODE time.* Its lower bound gives the theorem.
#
# We evaluate them on the problems of the table below. Panel (b) of the figure at the top shows the table's first problem.

# %%
UPDATE_COUNTS = np.array([1, 10, 100, 1000, 10_000])
steps = np.arange(1.0, UPDATE_COUNTS[-1] + 1) ** -sigma
last_indices = UPDATE_COUNTS - 1
times = steps.cumsum()[last_indices]


def compute_unrolled_bound(problem):
    """Return the unrolled recursion of Theorem 4.2 at each of UPDATE_COUNTS."""
    constants = expectation.compute_spectral_constants(problem)
    factors = expectation.compute_contraction_factors(problem, steps)
    return expectation.solve_recurrence(
        factors, added=constants.K_s * steps**2, start=constants.w_0, n=UPDATE_COUNTS
    )


def compute_noise_sum(problem):
    """Return S_{n-1} for each n in UPDATE_COUNTS, at the rate a/2."""
    rate = expectation.compute_spectral_constants(problem).a / 2
    return expectation.solve_recurrence(
        np.exp(-rate * steps), added=steps**2, start=0, n=UPDATE_COUNTS
    )


# %%
unrolled_bounds = np.array([compute_unrolled_bound(problem) for problem in problems])
exact_mse = np.array([td.exact_mse(problem, UPDATE_COUNTS, sigma) for problem in problems])
if exact_mse[0, -1] == 0:  # the losses below are ratios to this error
    check_noise(main_problem)
noise_sums = np.array([compute_noise_sum(problem) for problem in problems])


# %%
def evaluate_repaired_theorem_4_2(constants, noise_sum):
    """Return Theorem 4.2 with max(1, K_p) at each of UPDATE_COUNTS."""
    K_p = expectation.K_p_repaired.evaluate_mpmath(constants)
    return expectation.theorem_4_2.evaluate_mpmath(
        constants, n=last_indices, S_n=noise_sum, K_p=K_p
    )


def evaluate_star_bound(constants, K_b):
    """Return (*) with the given K_b at each of UPDATE_COUNTS."""
    max_weights = K_b * np.exp(-constants.lam / 2 * times) + steps[last_indices]
    S_n = expectation.riemann_bound.evaluate_mpmath(constants) * max_weights
    return expectation.theorem_4_2.evaluate_mpmath(constants, n=last_indices, S_n=S_n)


# %%
printed_constants = [
    expectation.compute_expectation_constants(problem, sigma) for problem in problems
]
theorem_4_2_bounds = [
    evaluate_repaired_theorem_4_2(constants, noise_sum)
    for constants, noise_sum in zip(printed_constants, noise_sums, strict=True)
]
repaired_star_bounds = [
    evaluate_star_bound(constants, expectation.K_b_repaired.evaluate_mpmath(constants))
    for constants in printed_constants
]
printed_star_bounds = [
    evaluate_star_bound(constants, constants.K_b) for constants in printed_constants
]
theorem_4_3_bounds = np.array(
    [
        expectation.theorem_4_3.evaluate_mpmath(constants, n=last_indices)
        for constants in printed_constants
    ]
)

# %%
claim.compare("The exact error is at most the unrolled recursion", exact_mse, "<=", unrolled_bounds)
claim.compare(
    "The unrolled recursion is at most $(*)$ with $K_b^-$",
    unrolled_bounds,
    "<=",
    repaired_star_bounds,
)
claim.compare(
    "The last three bounds are in increasing order",
    [repaired_star_bounds, printed_star_bounds],
    "<=",
    [printed_star_bounds, theorem_4_3_bounds],
)

# %% tags=["figure"]
stages = [
    exact_mse,
    unrolled_bounds,
    theorem_4_2_bounds,
    repaired_star_bounds,
    printed_star_bounds,
    theorem_4_3_bounds,
]
final_values = np.array(stages)[:, :, -1]  # one row for each stage, one column for each problem
losses = np.diff(log10(final_values), axis=0)


def build_loss_row(label, row_losses):
    """Return a table row with one rounded loss for each problem."""
    row = {"Step": label}
    for problem, loss in zip(problems, row_losses, strict=True):
        row[escape_markdown(problem.name)] = round(loss, 2)
    return row


loss_labels = ["One update", "Lemma 4.1", "Noise sum", "Constant $K_b$", "ODE time"]
loss_rows = [build_loss_row(label, row) for label, row in zip(loss_labels, losses, strict=True)]
loss_rows.append(build_loss_row("Total", losses.sum(axis=0)))
display_markdown(
    r"Each entry is the orders of magnitude that a step loses: $\log_{10}$ of its bound over the "
    f"previous quantity, after {format_number(UPDATE_COUNTS[-1])} updates, with "
    rf"$\sigma$ = {format_number(sigma)}, $\lambda = a/2$ and the least valid $K_s$:"
)
display_table(loss_rows)

# %% tags=["figure"]
main_constants = printed_constants[0]
log_K_b = log10(main_constants.K_b) * np.log(10)
repaired_log_K_b_bound = expectation.log_K_b_cap_repaired.evaluate_mpmath(main_constants)
printed_log_K_b_bound = expectation.log_K_b_cap_printed.evaluate_mpmath(main_constants)
display_markdown(
    rf"On {escape_markdown(main_problem.name)}, $\ln K_b$ is {format_number(log_K_b)}. "
    f"Its bound $c^-$ is {format_number(repaired_log_K_b_bound)}, "
    f"and the printed bound $c$ is {format_number(printed_log_K_b_bound)}."
)

# %% [markdown]
# ### Where it is tight
#
# Those comparisons would pass even with constants several times too small. For sharper ones, rescale `kp-below-one` to
# $\phi = \frac1{10}$ and rewards $\pm\frac1{100}$, and take $\theta_0 = 1$, $\sigma = \frac12$ and $\lambda = 0.0099$. Then $K_p < 1$.
#
# In the first updates the error hardly changes, and the bound nearly equals it. That tests only the term in $w_0$. After
# $10^{12}$ updates only the last term remains, and it is about twice the error, so that check has $2w_n$ on its left. Neither tests the term in $K_b$, so we
# recompute $K_b$ by summing the step sizes directly.

# %%
COIN_SIGMA = 0.5
COIN_LAM = 0.0099
RUN_COUNT = 2000
SIMULATED_COLUMNS = slice(3)  # the update counts up to 100


def simulate_squared_errors(problem, sigma):
    """Return the squared error of each run (rows) at each simulated update count (columns)."""
    counts = UPDATE_COUNTS[SIMULATED_COLUMNS]
    simulation = td.simulate(problem, counts, sigma, runs=RUN_COUNT, seed=seed)
    return problem.error(simulation.theta) ** 2


coin = td.load("kp-below-one").scaled(features=0.1, rewards=0.02).starting_at([1])
coin_squared_errors = simulate_squared_errors(coin, COIN_SIGMA)
squared_errors = [simulate_squared_errors(problem, sigma) for problem in problems]
coin_counts = np.append(UPDATE_COUNTS[SIMULATED_COLUMNS], 10**12)
coin_mse = td.exact_mse(coin, coin_counts, COIN_SIGMA)

# %%
coin_constants = expectation.compute_expectation_constants(coin, COIN_SIGMA, COIN_LAM)
coin_bound = expectation.theorem_4_3.evaluate_mpmath(coin_constants, n=coin_counts - 1)
claim.compare("On the rescaled problem, $K_p < 1$", coin_constants.K_p, "<", 1)
claim.compare(
    "The bound is nearly attained in the first updates", coin_mse, "<=", coin_bound, within=1.02
)
claim.compare(
    "At the last update, the bound is about twice the error",
    2 * coin_mse[-1],
    "<=",
    coin_bound[-1],
    within=1.03,
)

coin_i0 = np.ceil(COIN_LAM**-2)  # i_0 at sigma = 1/2
coin_step_sum = np.sum(np.arange(1.0, coin_i0 + 2) ** -COIN_SIGMA)
summed_K_b = np.exp(COIN_LAM / 2 * coin_step_sum)
claim.compare("$K_b$, summed directly", coin_constants.K_b, "==", summed_K_b)
claim.sample(
    "The simulated error is at most the bound on the rescaled problem",
    coin_squared_errors,
    "<=",
    coin_bound[SIMULATED_COLUMNS],
)

# %%
claim.sample(
    "The simulated error is at most the bound on the table's problems",
    np.hstack(squared_errors),
    "<=",
    theorem_4_3_bounds[:, SIMULATED_COLUMNS].ravel(),
    naive=True,
)

# %% tags=["headline"]
PLOT_SIGMA = 0.95
PLOT_LAM = 1.91
PLOT_N = 9
figure, (left, right) = create_figure(columns=2)

plot_steps = np.arange(1.0, PLOT_N + 2) ** -PLOT_SIGMA
elapsed_times = plot_steps.sum() - plot_steps.cumsum()
weights = plot_steps * np.exp(-PLOT_LAM / 2 * elapsed_times)
plot_i0 = int(expectation.turning_point.evaluate_mpmath(sigma=PLOT_SIGMA, lam=PLOT_LAM))
plot_indices = np.arange(plot_i0, PLOT_N + 1)
left.plot(plot_indices, weights[plot_indices], marker="o", label="weights $v_k$", **STYLE["exact"])
left.axhline(plot_steps[-1], label="upper bound in (10)", **STYLE["paper"])
left.set(title="Inequality (10) fails", xlabel="update $k$", ylabel="weight")

right.barh(loss_labels, losses[:, 0], color=STYLE["paper"]["color"])
right.invert_yaxis()
right.set(title="Slack in each step", xlabel="orders of magnitude")

display_figure(
    figure,
    "(a) The weights decrease and then increase, and the first exceeds the bound of inequality "
    "(10). (b) The orders of magnitude lost at each step of the proof.",
)
display_markdown(
    r"(a) The weight $v_k$ is the square root of what the noise of update $k$ contributes to the "
    r"bound after update $n$. The paper's inequality (10) says that no weight from $k = i_0$ on exceeds "
    r"the last, $\alpha_n$. Here "
    rf"$\sigma = {PLOT_SIGMA}$, the decay rate $\lambda = {PLOT_LAM}$ and $n = {PLOT_N}$. "
    "(b) The slack that each step of the proof adds, "
    f"on {escape_markdown(main_problem.name)} after {format_number(UPDATE_COUNTS[-1])} updates, "
    rf"with $\sigma$ = {format_number(sigma)} and $\lambda$ = {format_number(main_constants.lam)}."
)

# %% [markdown]
# ## Exercise
#
# Show that the bound $C = 2e^{\lambda/2}/\lambda$ on the sum of the weights can be lowered to $1/(1 - e^{-\lambda/2})$.
#
# :::{dropdown} Solution
# Put $x = \lambda/2$ and $u_k = t_{n+1} - t_{k+1}$. The function $1 - e^{-x\alpha}$ is concave and vanishes at 0, so
# $\alpha (1 - e^{-x}) \le 1 - e^{-x\alpha}$ for $0 \le \alpha \le 1$. Hence
# $(1 - e^{-x}) v_k \le e^{-x u_k} - e^{-x (u_k + \alpha_k)}$, and these differences telescope to at most 1.
# The new constant is smaller because $e^x - 1 \ge x$.
# :::

# %% [markdown] tags=["symbols"]
# - $\rho$: Any positive rate
# - $v_{k,n}(\rho)$, $v_k$: The weight $\alpha_k e^{-\rho(t_{n+1} - t_{k+1})/2}$ of update $k$; in $v_k$ the rate is $\lambda$
# - $C(\rho)$: The bound $2e^{\rho/2}/\rho$ of (9) on the sum of the weights at the rate $\rho$
# - $g_k$: The logarithm of $v_k$, up to a term that does not depend on $k$
# - $H_n$: The sum of the first and the last weight at the rate $\lambda$
# - $f(y)$: The function $y^\sigma\ln(y/(y-1))$
# - $\eta$: The number $-(\mu + \lambda)$, which is positive if $K_p < 1$
# - $u$, $u_k$: The ODE time $t_{n+1} - t_{k+1}$ elapsed since update $k$
# - $x$: A real variable
# - $y$, $z$: Further real variables
