# %% [markdown]
# # Theorem 4.2: any step sizes
#
# **False as printed in this version, and true with $\max(1, K_p)$ in place of its constant $K_p$.** The theorem bounds
# the mean-square distance from the TD(0) iterate to its fixed point, for general step sizes. It takes $K_p$ from
# Lemma 4.1 and, like that lemma, can fail only when $K_p < 1$. Theorem 4.3 specializes it to polynomial step sizes.

# %% tags=["parameters"]
problem = "two-state"
sigma = 0.5
seed = 0

# %%
import copy
from dataclasses import dataclass

import numpy as np
import sympy as sp

import td0lib as td
from td0lib.checks.axioms.linear_algebra import (
    definite_inverse,
    rayleigh,
    squared_norm,
)
from td0lib.checks.axioms.probability import (
    borel_composition,
    dominated_integrable,
    expectation_bound,
    expectation_constant,
    expectation_linear,
    expectation_nonnegative,
    orthogonality,
    tower,
)
from td0lib.checks.axioms.sums import (
    product_recurrence,
    sum_comparison,
    sum_congruence,
    sum_recurrence,
)
from td0lib.checks.claim import Claim
from td0lib.checks.kernel.rules import generalize
from td0lib.checks.kernel.syntax import (
    IDENTITY,
    equal,
    exp,
    implies,
    inner,
    integrable,
    min_eigenvalue,
    norm,
    product_over,
    sum_over,
)
from td0lib.checks.kernel.syntax import expectation as mean
from td0lib.checks.kernel.terms import substitute, to_term
from td0lib.checks.proofs.instances import certify_counterexample, check_instance
from td0lib.checks.proofs.proof import Proof
from td0lib.model.assumptions import check_noise, check_positive_definite
from td0lib.model.validation import parse_float
from td0lib.publish.formatting import STYLE, escape_markdown, format_number
from td0lib.publish.notebook.figures import create_figure, display_figure
from td0lib.publish.notebook.problems import load_distinct_problems
from td0lib.publish.notebook.text import display_markdown, display_table
from td0lib.publish.statement.box import display_statement
from td0lib.statements import lemma_4_1, theorem_4_2
from td0lib.statements.models import build_exact_coin, build_model
from td0lib.statements.section_4 import (
    K_p_repaired,
    K_s,
    a,
    bound_mean_square,
    factor,
    factor_matrix,
    mean_square,
    noise_sum,
)
from td0lib.statements.setting import (
    A,
    alpha,
    b,
    error,
    i,
    k,
    lam,
    n,
    noise,
    ode_time,
    omega,
    theta_star,
)
from td0lib.theory import symbols
from td0lib.theory.formula import log10, t
from td0lib.theory.paper import expectation
from td0lib.theory.paper.expectation import K_p, S_n, step, w_0
from td0lib.truth.paths import enumerate_paths

claim = Claim("theorem-4.2")
sigma = parse_float("sigma", sigma, 0, 1, closed=False)
sources = [problem, "random-walk-5", "garnet-3", "boyan"]
problems = [loaded.reduced() for loaded in load_distinct_problems(sources)]
main_problem = problems[0]
check_positive_definite(main_problem)
check_noise(main_problem)

# %% [markdown]
# ## The statement

# %% tags=["proof"]
printed = theorem_4_2.state_printed()
display_statement(printed)

# %% [markdown]
# Sample $n$ has the reward $r_n$ and the features $\phi_n$ and $\phi'_n$ of a state and its successor, and $\gamma$ is the discount
# factor. The mean update direction is $b - A\theta$, with $A = \mathbb E[\phi(\phi - \gamma\phi')^\top]$ and $b = \mathbb E[r\phi]$. The history
# $\mathcal F_n$ consists of the first $n$ updates.
#
# The initial error decays exponentially in the sum of the step sizes. Each update adds a noise term $K_s \alpha_k^2$, which
# then decays in the same way. The step sizes need not be square-summable.
#
# ## The repaired statement

# %% tags=["proof"]
repaired = theorem_4_2.state_repaired()
display_statement(repaired)

# %% [markdown]
# ## The proof
#
# We prove the repaired statement. Write $w_n = \mathbb E\lVert\theta_n - \theta^*\rVert^2$ for the mean-square error, and
# $t_n = \alpha_0 + \dots + \alpha_{n-1}$ for the ODE time. As in Lemma 4.1, the *factor* $\lambda_n$ is
# the largest eigenvalue of
#
# $$\Lambda_n = I - \alpha_n (A + A^\top) + \alpha_n^2 (A^\top A + K_s I).$$
#
# ### One update
#
# Since $A$ is positive definite, $\theta^*$ is well defined and $A\theta^* = b$. So by (2) and (4) the next error is a linear
# function of the current error, plus noise.

# %% tags=["proof"]
model = build_model(td.load("eq10-fails"), sigma=0.5, horizon=4)
proof = Proof(theorem_4_2.state_recursion(), model)
mean_update = IDENTITY - alpha(n) * A
drift = mean_update @ error(n, omega)
M = noise(n, omega)

is_definite = proof.derive(min_eigenvalue(A + A.T) > 0, a)
fixed_point = proof.derive(
    equal(A @ theta_star(), b), theta_star, definite_inverse(A, b), is_definite
)
update = proof.derive(
    equal(error(n + 1, omega), drift + alpha(n) * M),
    [proof["update"](n, omega), proof.unfold(M), fixed_point],
)
proof.show("The next error", update)

# %% [markdown]
# Its squared norm has a noiseless term, a cross term and a squared noise term. The noiseless term is the quadratic
# form of $\Lambda_n - K_s \alpha_n^2 I$, so $\lambda_n$ gives a bound on it.

# %% tags=["proof"]
squared_error = norm(error(n, omega)) ** 2
next_squared_error = norm(error(n + 1, omega)) ** 2
squared_drift = norm(drift) ** 2
cross_term = inner(drift, M)
squared_noise = norm(M) ** 2
expansion = squared_drift + 2 * alpha(n) * cross_term + alpha(n) ** 2 * squared_noise
binomial = proof.derive(equal(norm(drift + alpha(n) * M) ** 2, expansion), squared_norm)
square = proof.derive(equal(next_squared_error, expansion), binomial, update)
proof.show("The expansion of the squared error", square)

drift_factor = factor(n) - K_s * alpha(n) ** 2
drift_bound = proof.derive(
    squared_drift <= drift_factor * squared_error,
    [rayleigh(factor_matrix(n), error(n, omega)), factor, factor_matrix],
    [squared_norm(error(n, omega)), squared_norm(drift)],
)
proof.show("The noiseless term, by the Rayleigh quotient", drift_bound)

# %% [markdown]
# Now take expectations, assuming that $w_n$ is finite; the checks write $X \in L^1$ for $\mathbb E\lvert X\rvert < \infty$. A1 bounds
# the squared noise term. Given $\mathcal F_n$, the error is known and the noise has mean zero, so the cross term has mean zero.


# %% tags=["proof"]
def bind_outcome(term):
    """Return a term in omega as a function of the outcome, which is how axioms take it."""
    return lambda outcome: substitute(term, {omega: outcome})


def combine_means(proof, first, second, *, weights, reasons=()):
    """Return that a weighted sum of two integrable terms is integrable, and its mean."""
    linearity = expectation_linear(
        weights[0], bind_outcome(first), weights[1], bind_outcome(second)
    )
    return proof.apply(linearity, *reasons)


# %% tags=["proof"]
noise_mean_bound = mean(omega, squared_noise) <= K_s * (1 + mean_square(n))


def bound_noise_mean(proof):
    """Return that the squared noise is integrable, and the bound of A1 on its mean."""
    constant = expectation_constant(1)
    A1_mean = combine_means(
        proof, to_term(1), squared_error, weights=(K_s, K_s), reasons=[constant]
    )
    A1_bound = bind_outcome(K_s * (1 + squared_error))
    averaged = proof.apply(tower(n, bind_outcome(squared_noise), A1_bound), proof["A1"](n), A1_mean)
    goal = integrable(omega, squared_noise) & noise_mean_bound
    return proof.derive(goal, averaged, A1_mean, constant, mean_square)


# %% tags=["proof"]
def bound_drift_mean(proof):
    """Return that the squared drift is integrable, and the bound on its mean."""
    scaled_mean = combine_means(proof, squared_error, squared_error, weights=(drift_factor, 0))
    absolute_bound = proof.derive(abs(squared_drift) <= drift_factor * squared_error, drift_bound)
    pointwise = generalize(absolute_bound, omega)
    sides = [bind_outcome(squared_drift), bind_outcome(drift_factor * squared_error)]
    is_measurable = proof.apply(borel_composition(n, sides[0]), proof["adapted"](n))
    is_integrable = proof.apply(
        dominated_integrable(n, *sides), is_measurable, scaled_mean, pointwise
    )
    averaged = proof.apply(expectation_bound(*sides), scaled_mean, pointwise)
    mean_bound = mean(omega, squared_drift) <= drift_factor * mean_square(n)
    goal = integrable(omega, squared_drift) & mean_bound
    return proof.derive(goal, is_integrable, averaged, scaled_mean, mean_square)


# %% tags=["proof"]
with proof.assuming(integrable(omega, squared_error)):
    noise_mean = bound_noise_mean(proof)
    proof.show("The squared noise, by A1 and the tower property", noise_mean)
    drift_mean = bound_drift_mean(proof)
    drift_is_measurable = proof.apply(
        borel_composition(n, bind_outcome(drift)), proof["adapted"](n)
    )
    cross_mean = proof.apply(
        orthogonality(n, bind_outcome(drift), bind_outcome(M)),
        [drift_is_measurable, proof["centered"](n), drift_mean, noise_mean],
    )
    proof.show("The cross term, by martingale orthogonality", cross_mean)

# %% [markdown]
# The three expectations add up to the *one-step recursion* $w_{n+1} \le \lambda_n w_n + K_s \alpha_n^2$. By induction, every $w_n$
# is therefore finite.

# %% tags=["proof"]
partial_sum = squared_drift + 2 * alpha(n) * cross_term
square_everywhere = generalize(square, omega)
same_mean = [
    proof.equate(binder(omega, next_squared_error), binder(omega, expansion), square_everywhere)
    for binder in (integrable, mean)
]
recursion_bound = bound_mean_square(n + 1, factor(n) * mean_square(n) + K_s * alpha(n) ** 2)
with proof.assuming(integrable(omega, squared_error)) as scope:
    partial_mean = combine_means(
        proof,
        squared_drift,
        cross_term,
        weights=(1, 2 * alpha(n)),
        reasons=[drift_mean, cross_mean],
    )
    total_mean = combine_means(
        proof,
        partial_sum,
        squared_noise,
        weights=(1, alpha(n) ** 2),
        reasons=[partial_mean, noise_mean],
    )
    noise_term_bound = proof.multiply(proof.derive(noise_mean_bound, noise_mean), alpha(n) ** 2)
    one_update = proof.derive(
        recursion_bound,
        [
            same_mean,
            total_mean,
            partial_mean,
            drift_mean,
            cross_mean,
            noise_term_bound,
            mean_square,
        ],
    )

# %% tags=["proof"]
conditional_recursion = scope.discharge(one_update)
is_finite = proof.induct(n, integrable(omega, squared_error), conditional_recursion)
recursion = proof.apply(conditional_recursion, is_finite(n))
proof.close(generalize(recursion, n))

# %% [markdown]
# ### Unrolling the recursion
#
# One more update multiplies each earlier contribution by $\lambda_n$, and adds a new one. Since $\lambda_n \ge 0$,
# by Lemma 4.1, the bound on $w_n$ may be substituted into the recursion. We call the resulting bound $u_n$.

# %% tags=["proof"]
main_proof = Proof(repaired, model)


def multiply_factors(start, stop):
    """Return the product of the factors from start to stop - 1."""
    return product_over(i, start, stop, factor(i))


def propagate_noise(index, stop):
    """Return what remains of the noise of update `index` after `stop` updates, over K_s."""
    return alpha(index) ** 2 * multiply_factors(index + 1, stop)


def sum_noise(stop):
    """Return what remains of the noise of the first `stop` updates, over K_s."""
    return sum_over(k, 0, stop, propagate_noise(k, stop))


def unroll_recursion(stop):
    """Return u_stop, the solution of the recursion with equality."""
    return multiply_factors(0, stop) * mean_square(0) + K_s * sum_noise(stop)


# %% tags=["proof"]
term_step = main_proof.derive(
    implies(k < n, equal(propagate_noise(k, n + 1), factor(n) * propagate_noise(k, n))),
    product_recurrence(factor, k + 1, n),
)
earlier_terms = main_proof.apply(
    sum_congruence(
        lambda index: propagate_noise(index, n + 1),
        lambda index: factor(n) * propagate_noise(index, n),
        0,
        n,
    ),
    generalize(term_step, k),
)
sum_step = main_proof.derive(
    equal(sum_noise(n + 1), factor(n) * sum_noise(n) + alpha(n) ** 2),
    [earlier_terms, sum_recurrence(lambda index: propagate_noise(index, n + 1), 0, n)],
    product_recurrence(factor, n + 1, n + 1),
)

# %% tags=["proof"]
cited_recursion = main_proof.use(theorem_4_2.state_recursion())(n)
factor_sign = main_proof.derive(factor(n) >= 0, main_proof.use(lemma_4_1.state_factors()))
with main_proof.assuming(mean_square(n) <= unroll_recursion(n)) as scope:
    next_bound = main_proof.derive(
        mean_square(n + 1) <= unroll_recursion(n + 1),
        [cited_recursion, main_proof.multiply(scope.facts[0], factor(n), factor_sign)],
        [sum_step, product_recurrence(factor, 0, n)],
    )
base_case = main_proof.derive(
    mean_square(0) <= unroll_recursion(0),
    [
        product_recurrence(factor, 0, 0),
        sum_recurrence(lambda index: propagate_noise(index, 0), 0, 0),
    ],
)
unrolled = main_proof.induct(
    n, mean_square(n) <= unroll_recursion(n), base_case, scope.discharge(next_bound)
)
main_proof.show("The unrolled bound $u_n$, by induction", unrolled)

# %% [markdown]
# ### Bounding the products
#
# The paper now applies Lemma 4.1 to each product. That is not valid when $K_p < 1$. Also, the product in the last term
# of the sum is empty, and the lemma does not cover it. With $K_p^+$ both steps are valid, and the sum (8) appears:
#
# $$S_n = \sum_{k=0}^n \alpha_k^2 e^{-\lambda (t_{n+1} - t_{k+1})}.$$


# %% tags=["proof"]
def compute_decay(start):
    """Return the exponential of Lemma 4.1 for the window from start to n."""
    return exp(-lam * (ode_time(n + 1) - ode_time(start)))


window_bound = main_proof.derive(
    implies(k <= n + 1, multiply_factors(k, n + 1) <= K_p_repaired() * compute_decay(k)),
    main_proof.use(lemma_4_1.state_repaired())(k, n),
    [product_recurrence(factor, k, n + 1), main_proof.derive(K_p_repaired() >= 1, K_p_repaired)],
)
main_proof.show("Lemma 4.1, with the empty product", window_bound)
any_window = generalize(window_bound, k)

# %% tags=["proof"]
with main_proof.assuming(k <= n) as scope:
    scaled_window = main_proof.multiply(main_proof.apply(any_window(k + 1)), alpha(k) ** 2)
termwise = sum_comparison(
    lambda index: propagate_noise(index, n + 1),
    lambda index: K_p_repaired() * compute_decay(index + 1) * alpha(index) ** 2,
    0,
    n + 1,
)
compared = main_proof.apply(termwise, scope.discharge(scaled_window, k))
noise_bound = main_proof.derive(
    sum_noise(n + 1) <= K_p_repaired() * noise_sum(n), compared, noise_sum
)
main_proof.show("The noise sum, term by term", noise_bound)

# %% [markdown]
# The case $k = 0$ of the lemma bounds the coefficient of $w_0$, since $t_0 = 0$. The two bounds add up to the theorem.

# %% tags=["proof"]
positivity = main_proof.apply(expectation_nonnegative(bind_outcome(norm(error(0, omega)) ** 2)))
initial_sign = main_proof.derive(mean_square(0) >= 0, positivity, mean_square)
initial_time = main_proof.derive(equal(ode_time(0), 0), ode_time, sum_recurrence(alpha, 0, 0))
full_window = main_proof.rewrite(main_proof.apply(any_window(0)), initial_time)
initial_term = main_proof.multiply(full_window, mean_square(0), initial_sign)
U_next = K_p_repaired() * (exp(-lam * ode_time(n + 1)) * mean_square(0) + K_s * noise_sum(n))
final_bound = main_proof.derive(
    bound_mean_square(n + 1, U_next),
    [unrolled(n + 1), cited_recursion, initial_term, main_proof.multiply(noise_bound, K_s)],
)
repair_check = main_proof.close(generalize(final_bound, n))

# %% [markdown]
# ## Where the constants come from
#
# Write $U_{n+1}$ for the right side of the printed theorem, and $B_{k,n} = K_p e^{-\lambda (t_{n+1} - t_k)}$ for that of
# Lemma 4.1. The coefficient of $K_s \alpha_k^2$ in $U_{n+1}$ is $B_{k+1,n}$, and that of $w_0$ is $B_{0,n}$. So the theorem adds
# no slack to the lemma.

# %%
claim.prove(
    "One term of the noise sum",
    step**2 * expectation.lemma_4_1(k=symbols.k + 1),
    "==",
    K_p * expectation.noise_term.expr,
    names=(r"\alpha^2 B_{k+1,n}", ""),
)
derived_bound = expectation.lemma_4_1(k=0) * w_0 + expectation.K_s * K_p * S_n
claim.prove(
    "The initial term and the noise sum add up to $U_{n+1}$",
    derived_bound,
    "==",
    expectation.theorem_4_2.expr,
    given=[sp.Eq(t(0), 0)],
)

# %% [markdown]
# ## Where it is false
#
# Our counterexample is the problem `kp-below-one`, which we call *the coin*. It has the constant feature $\phi = 1$,
# rewards $\pm\frac12$ with equal probability and $\gamma = \frac12$, so $A = \frac12$ and $K_s = \frac14$. Take $\alpha_n = (n+1)^{-1/2}$,
# $\lambda = \frac1{20}$ and $\theta_0 = \theta^* = 0$. Since $\alpha_0 = 1$, the iterate $\theta_1$ equals the first reward, and
# $w_1 = \frac14$. But the printed bound is $U_1 = K_s K_p$, with $K_p < 1$.

# %%
COIN_SIGMA = sp.Rational(1, 2)
COIN_LAM = sp.Rational(1, 20)
coin = td.load("kp-below-one")
coin_rewards = [sp.Rational(1, 2), sp.Rational(-1, 2)]
w_1 = sum(reward**2 for reward in coin_rewards) / len(coin_rewards)
claim.compare(
    "The library computes the same $w_1$ and $K_s$ for the coin",
    [td.exact_mse(coin, 1)[0], expectation.compute_spectral_constants(coin).K_s],
    "==",
    float(w_1),
)


def sum_coin_steps(step_count):
    """Return t(step_count) for the coin's steps, as an exact number."""
    return sum(sp.Integer(index + 1) ** -COIN_SIGMA for index in range(step_count))


# %%
coin_L = sp.Rational(1, 2)
coin_K_s = sp.Rational(1, 4)
coin_m = expectation.burn_in(a=1, L=coin_L, lam=COIN_LAM, sigma=COIN_SIGMA)
coin_mu = expectation.growth(a=1, L=coin_L)
coin_K_p = expectation.K_p_printed(mu=coin_mu, lam=COIN_LAM, m=coin_m, sigma=COIN_SIGMA)
coin_K_p = coin_K_p.replace(t, sum_coin_steps)

S_0 = expectation.noise_term(k=0, n=0, step=1, lam=COIN_LAM)
U_1 = expectation.theorem_4_2(n=0, w_0=0, K_s=coin_K_s, S_n=S_0, lam=COIN_LAM)
U_1 = U_1.replace(t, sum_coin_steps)
claim.certify("$w_1$ exceeds the printed $U_1$", w_1, ">", U_1.subs(K_p, coin_K_p))
repaired_U_1 = U_1.subs(K_p, expectation.K_p_repaired(K_p=coin_K_p))
claim.certify("$w_1$ equals the repaired $U_1$", w_1, "==", repaired_U_1, names=("w_1", "U_1"))

# %% [markdown]
# The next check evaluates the whole printed statement on the coin. The hypotheses hold at every index: the noise is
# $\pm\frac12$ with equal probability, no step size exceeds 1, and the burn-in condition is $\alpha_k \le 19/10$. We read the
# paper's condition on the step sizes as $0 < \alpha_n \le 1$ for all $n \ge 0$. The coin's step sizes also tend to zero and have
# an infinite sum, as the paper requires.

# %% tags=["proof"]
coin_model = build_exact_coin(
    feature=sp.S.One,
    reward=sp.S.Half,
    gamma=sp.S.Half,
    sigma=COIN_SIGMA,
    horizon=2,
    values={"lam": COIN_LAM, "K_s": coin_K_s, "m": int(coin_m)},
)
witness = certify_counterexample("The coin refutes the printed theorem", printed, coin_model)

# %% tags=["proof"]
claim.erratum(
    "statement",
    "Theorem 4.2",
    printed="The bound on the mean-square error, with the $K_p$ of Lemma 4.1.",
    why=(
        "When $K_p < 1$ the bound can be less than the noise of the last update alone. The "
        r"counterexample has a constant feature 1, fair rewards $\pm 1/2$, $\gamma = \sigma = 1/2$, "
        r"$\lambda = 1/20$, $\theta_0 = \theta^*$ and $n = 0$."
    ),
    repair=r"Use $\max(1, K_p)$, as in Lemma 4.1. Nothing changes when $\mu + \lambda \ge 0$.",
    downstream=(
        "The proof of Theorem 4.3 needs a separate argument for $K_p < 1$. Its statement stands."
    ),
    witness=witness,
    repair_checks=[repair_check],
)

# %% [markdown]
# ## The numbers
#
# We first evaluate the repaired statement itself, on the coin that refutes the printed one.

# %% tags=["proof"]
coin_float_model = build_model(coin, sigma=float(COIN_SIGMA), lam=float(COIN_LAM), horizon=4)
check_instance("The repaired theorem on the coin", repaired, coin_float_model)

# %% [markdown]
# ### Every sample path
#
# The theorem allows general step sizes, so we take $\alpha_n = 1/(n+1)$. We compute $w_n$ by enumerating every sample path
# of four updates, on the coin, `eq10-fails`, `two-state`, `defective` and `random-walk-5`.


# %%
PATH_LENGTH = 4
harmonic_steps = 1 / np.arange(1, PATH_LENGTH + 1)


def compute_mse_by_enumeration(problem):
    """Return w_0, w_1, ... as means over every path of PATH_LENGTH updates."""
    paths, probabilities = enumerate_paths(problem, PATH_LENGTH)
    return probabilities @ problem.error(paths.theta) ** 2


def bound_next_mse(problem, mse):
    """Return the recursion's bound on w_{n+1} for each w_n in mse."""
    factors = expectation.compute_contraction_factors(problem, harmonic_steps)
    return factors * mse + expectation.compute_spectral_constants(problem).K_s * harmonic_steps**2


# %%
small_sources = ["eq10-fails", "two-state", "defective", "random-walk-5"]
small_problems = [coin, *load_distinct_problems(small_sources)]
enumerated_mse = np.array([compute_mse_by_enumeration(problem) for problem in small_problems])
next_mse_bounds = [
    bound_next_mse(problem, mse[:-1])
    for problem, mse in zip(small_problems, enumerated_mse, strict=True)
]
claim.compare(
    "The one-step recursion holds on five small problems",
    enumerated_mse[:, 1:],
    "<=",
    next_mse_bounds,
    exhaustive=True,
    within=1.0001,
)

# %% [markdown]
# ### Exact error and simulation
#
# Now take $\alpha_n = (n+1)^{-\sigma}$ on the problems of the table below. The unrolled bound $u_n$ lies between the exact
# mean-square error and the repaired theorem.

# %%
UPDATE_COUNTS = np.array([1, 2, 3, 5, 10, 30, 100, 300, 1000])
RUN_COUNT = 2000


@dataclass(frozen=True)
class Case:
    """A problem, with the step exponent and the rate at which the theorem is applied."""

    problem: td.Problem
    sigma: float
    lam: float


cases = [Case(coin, sigma=float(COIN_SIGMA), lam=float(COIN_LAM))]
cases += [
    Case(problem, sigma=sigma, lam=expectation.compute_spectral_constants(problem).a / 2)
    for problem in problems
]


# %%
def simulate_squared_errors(case):
    """Return the squared error of each run (rows) at each of UPDATE_COUNTS (columns)."""
    simulation = td.simulate(case.problem, UPDATE_COUNTS, case.sigma, runs=RUN_COUNT, seed=seed)
    return case.problem.error(simulation.theta) ** 2


exact_mse = np.array([td.exact_mse(case.problem, UPDATE_COUNTS, case.sigma) for case in cases])
squared_errors = [simulate_squared_errors(case) for case in cases]


# %%
def compute_steps(case):
    """Return every step size up to the last of UPDATE_COUNTS."""
    return np.arange(1.0, UPDATE_COUNTS[-1] + 1) ** -case.sigma


def compute_unrolled_bound(case):
    """Return u_n for each n in UPDATE_COUNTS."""
    step_sizes = compute_steps(case)
    constants = expectation.compute_spectral_constants(case.problem)
    factors = expectation.compute_contraction_factors(case.problem, step_sizes)
    return expectation.solve_recurrence(
        factors, added=constants.K_s * step_sizes**2, start=constants.w_0, n=UPDATE_COUNTS
    )


def compute_noise_sum(case):
    """Return S_{n-1} for each n in UPDATE_COUNTS."""
    step_sizes = compute_steps(case)
    return expectation.solve_recurrence(
        np.exp(-case.lam * step_sizes), added=step_sizes**2, start=0, n=UPDATE_COUNTS
    )


# %%
unrolled_bounds = np.array([compute_unrolled_bound(case) for case in cases])
noise_sums = np.array([compute_noise_sum(case) for case in cases])
claim.compare("The exact error is at most $u_n$", exact_mse, "<=", unrolled_bounds, within=1.0001)
claim.sample(
    "The simulated error is at most $u_n$",
    np.hstack(squared_errors[1:]),
    "<=",
    unrolled_bounds[1:].ravel(),
)
claim.sample(
    "On the coin, simulation and exact error agree",
    squared_errors[0],
    "==",
    exact_mse[0],
    upper_bound=1,
)

# %%
printed_constants = [
    expectation.compute_expectation_constants(case.problem, case.sigma, case.lam) for case in cases
]
repaired_constants = [
    copy.replace(constants, K_p=expectation.K_p_repaired.evaluate_mpmath(constants))
    for constants in printed_constants
]
repaired_bounds = np.array(
    [
        expectation.theorem_4_2.evaluate_mpmath(constants, n=UPDATE_COUNTS - 1, S_n=sums)
        for constants, sums in zip(repaired_constants, noise_sums, strict=True)
    ]
)
claim.compare(
    "$u_n$ is at most the repaired bound", unrolled_bounds, "<=", repaired_bounds, within=1.0001
)

# %%
COUNT_STRIDE = 4  # selects the first, middle and last of UPDATE_COUNTS
claim.sample(
    "The simulated error is at most the repaired bound",
    np.hstack([errors[:, ::COUNT_STRIDE] for errors in squared_errors]),
    "<=",
    repaired_bounds[:, ::COUNT_STRIDE].ravel(),
    naive=True,
)

# %% tags=["figure"]
display_markdown(
    f"The mean-square error and its bounds after $n$ = {format_number(UPDATE_COUNTS[-1])} updates, "
    rf"with the least valid $K_s$. The first row has $\sigma = {COIN_SIGMA}$ and "
    rf"$\lambda = {COIN_LAM}$. The others have $\sigma$ = {format_number(sigma)} and "
    r"$\lambda = \lambda_{\min}(A + A^\top)/2$."
)
display_table(
    {
        "Problem": escape_markdown(case.problem.name),
        "Exact $w_n$": exact_mse[index, -1],
        "Unrolled $u_n$": unrolled_bounds[index, -1],
        "Repaired $U_n$": repaired_bounds[index, -1],
        "$K_p^+$": repaired_constants[index].K_p,
    }
    for index, case in enumerate(cases)
)
display_markdown(
    "The repaired bound is proportional to $K_p^+$. "
    "The page of [Theorem 4.3](theorem_4_3.ipynb) measures the slack in each step of the proof."
)

# %% tags=["headline"]
figure, (left, right) = create_figure(columns=2)
for case_index, axes in enumerate([left, right]):
    simulated_mse = squared_errors[case_index].mean(axis=0)
    axes.semilogx(UPDATE_COUNTS, log10(exact_mse[case_index]), label="exact", **STYLE["exact"])
    axes.semilogx(UPDATE_COUNTS, log10(simulated_mse), label="simulation", **STYLE["simulation"])
    axes.semilogx(
        UPDATE_COUNTS,
        log10(repaired_bounds[case_index]),
        label="repaired bound",
        **STYLE["repaired"],
    )
    axes.set(xlabel="updates $n$", ylabel=r"$\log_{10}$ mean-square error")

coin_printed_bound = expectation.theorem_4_2.evaluate_mpmath(
    printed_constants[0], n=UPDATE_COUNTS - 1, S_n=noise_sums[0]
)
left.semilogx(UPDATE_COUNTS, log10(coin_printed_bound), label="printed bound", **STYLE["paper"])
left.set(title="A counterexample", xlim=(0.9, 11), ylim=(-1.05, -0.1))
right.set_title(main_problem.name, parse_math=False)

display_figure(
    figure,
    "(a) In the counterexample the printed bound starts below the exact error, and the repaired bound "
    "starts on it. (b) The repaired bound lies above the exact error and the simulation.",
    legend_columns=4,
)
display_markdown(
    rf"(a) `kp-below-one` with the step-size exponent $\sigma = {COIN_SIGMA}$ and the decay rate "
    rf"$\lambda = {COIN_LAM}$. After one update the mean-square error is "
    f"{format_number(exact_mse[0, 0])}, and the printed bound is "
    f"{format_number(coin_printed_bound[0])}. "
    rf"(b) {escape_markdown(main_problem.name)} with $\sigma$ = {format_number(sigma)} and "
    rf"$\lambda$ = {format_number(cases[1].lam)}. "
    f"Each simulated point is the mean of {format_number(RUN_COUNT)} runs."
)

# %% [markdown]
# ## Exercise
#
# Suppose that there is one feature, and that only $A$, $K_s$ and $w_0$ are known. Can any bound on $w_n$ be smaller than $u_n$?
#
# :::{dropdown} Solution
# No. Let $e_n = \theta_n - \theta^*$, and let the noise be $\pm\sqrt{K_s (1 + e_n^2)}$ with equal probability. It has mean zero and
# satisfies A1 with equality, and in one dimension $\Lambda_n = \lambda_n$. So $w_n = u_n$ for every $n$. A smaller bound
# must use more of the structure of TD(0), as the [sharp bound](mse_bound.ipynb) does.
# :::

# %% [markdown] tags=["symbols"]
# - $X$: Any random variable
# - $u_n$: The bound on $w_n$ given by $u_0 = w_0$ and $u_{n+1} = \lambda_n u_n + K_s\alpha_n^2$
