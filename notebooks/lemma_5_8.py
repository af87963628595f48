# %% [markdown]
# # Lemma 5.8: the noise concentrates
#
# **True as printed.** The iterates of TD(0) differ from the solution of their mean ODE by a discretization error and a weighted sum of sampling noise. This lemma gives that sum a sub-Gaussian tail for as long as the iterates stay in a ball. The variance in its bound is far above the true one, and A2 rules out one of its two cases.

# %% tags=["parameters"]
problem = "two-state"
seed = 0

# %%
import numpy as np
import sympy as sp
from scipy.optimize import brentq

import td0lib as td
from td0lib.checks.axioms.calculus import (
    bernoulli,
    continuous_integrable,
    integral_bound,
    integral_constant,
    power_addition,
)
from td0lib.checks.axioms.linear_algebra import (
    basis_norm,
    cauchy_schwarz,
    eigenvalue_bound,
    homogeneity,
    largest_coordinate,
    operator_norm,
    outer_norm,
    triangle,
)
from td0lib.checks.axioms.probability import (
    azuma_hoeffding,
    borel_composition,
    expectation_bound,
    expectation_constant,
    filtration,
    finite_union_bound,
    predictable_factor,
)
from td0lib.checks.axioms.sums import sum_comparison, sum_congruence, sum_inner, sum_telescoping
from td0lib.checks.claim import Claim
from td0lib.checks.kernel.rules import generalize
from td0lib.checks.kernel.syntax import (
    DIMENSION,
    HALF,
    TRUE,
    basis,
    centered,
    define,
    equal,
    exists,
    exp,
    for_all,
    implies,
    indicator,
    inner,
    measurable,
    norm,
    outer,
    probability,
    sqrt,
    sum_over,
)
from td0lib.checks.kernel.terms import REAL, make_variable
from td0lib.checks.proofs.instances import check_instance
from td0lib.checks.proofs.proof import Proof
from td0lib.publish.formatting import STYLE, escape_markdown, format_number
from td0lib.publish.notebook.figures import create_figure, display_figure
from td0lib.publish.notebook.problems import load_distinct_problems
from td0lib.publish.notebook.text import display_markdown, display_table
from td0lib.publish.statement.box import display_statement
from td0lib.statements import lemma_5_1, lemma_5_8, lemma_A_1
from td0lib.statements.models import build_model
from td0lib.statements.section_5 import (
    R_0,
    C_m2_fast,
    C_m2_slow,
    C_star,
    K_lambda,
    K_m,
    R,
    R_wc,
    ball_radius,
    convert_formula,
    flow,
    good,
    n_0,
    n_prime,
    noise_error,
    noise_weight,
    tau,
)
from td0lib.statements.setting import (
    A,
    alpha,
    error,
    gamma,
    i,
    k,
    lam,
    n,
    noise,
    ode_time,
    omega,
    phi,
    phi_next,
)
from td0lib.theory import symbols
from td0lib.theory.formula import make_symbol
from td0lib.theory.paper import section_5
from td0lib.truth.ode import decompose_error
from td0lib.truth.paths import (
    compute_martingale_noise,
    compute_paths,
    enumerate_paths,
    sample_paths,
)

claim = Claim("lemma-5.8")
half = sp.Rational(1, 2)

# %%
loaded_problems = load_distinct_problems(
    [problem, "coin", "flip", "two-state", "defective", "boyan"]
)
problems = [example.rescaled().reduced() for example in loaded_problems]
rng = np.random.default_rng(seed)

# %% [markdown]
# ## The statement

# %% tags=["proof"]
statement = lemma_5_8.state_printed()
proof = Proof(statement)
display_statement(statement)

# %% [markdown]
# The *good event* $G_{n_0,n}$ is that the iterates $n_0$ to $n$ stay within $2R_{\mathrm{wc}}(n_0)$ of the fixed point $\theta^*$, and the *noise term* $E^{\mathrm m}$ is the noise that [Corollary 5.3](lemma_A_1.ipynb) accumulates over updates $n'$ to $n$. Both bounds have the form of the paper's (28), $2d^2\exp(-R^2/(2d^3V))$, and differ in $V$, which we call the *variance bound*.
#
# For $\lambda>1/2$ the ODE damps early noise fast enough for $V$ to fall like $1/n$. For $\lambda<1/2$ the earliest noise dominates, and $V$ falls like $n^{-2\lambda}$. The lemma does not cover $\lambda=1/2$. Lemmas 5.9 and B.1 sum these bounds over $n$.
#
# ## The proof
#
# The noise term is the sum of $Q_k^{(n+1)}M_{k+1}$ over $n'\le k\le n$. Here $t_k=\alpha_0+\dots+\alpha_{k-1}$ is the ODE time, and the weight $Q_k^{(n+1)}$, or $Q_k$ for short, is the integral of $e^{-A(t_{n+1}-\tau)}$ over $t_k\le\tau\le t_{k+1}$. We bound each term on the good event, apply the Azuma–Hoeffding inequality, and sum the squares of the bounds.
#
# ### The size of one term
#
# On $G_{n_0,k}$ the error of $\theta_k$ is at most $2R_{\mathrm{wc}}(n_0)$, and $1\le R_{\mathrm{wc}}(n_0)$. [Lemma 5.1](lemma_5_1.ipynb) bounds the noise by $K_m$ times one plus that error, so by $3K_mR_{\mathrm{wc}}(n_0)$. This is the paper's (29).

# %% tags=["proof"]
large_factors = proof.derive((C_star() >= 1) & (R_0() >= 1), C_star, R_0)
proof.know(proof.derive(R_wc(n_0) >= 1, R_wc, large_factors), proof.derive(K_m() > 0, K_m))
linear_growth = proof.use(lemma_5_1.state_printed())(k, omega)
max_noise = 3 * K_m() * R_wc(n_0)

with proof.assuming(n_0 <= k, good(n_0, k, omega)) as scope:
    in_ball = proof.derive(norm(error(k, omega)) <= ball_radius(n_0), scope.facts, good)
    error_bound = proof.derive(1 + norm(error(k, omega)) <= 3 * R_wc(n_0), in_ball)
    bounded_noise = proof.derive(
        norm(noise(k, omega)) <= max_noise, linear_growth, proof.multiply(error_bound, K_m())
    )
bounded_noise = proof.show("The noise on the good event", scope.discharge(bounded_noise), eq=[29])

# %% [markdown]
# The ODE decays at the rate $\lambda$, by (17). So the integrand of the weight is at most $K_\lambda e^{-\lambda(t_{n+1}-t_{k+1})}$ throughout a step of length $\alpha_k$.

# %% tags=["proof"]
Q_k = noise_weight(k, n + 1)
max_flow = K_lambda * exp(-lam * (ode_time(n + 1) - ode_time(k + 1)))
time_facts = proof.use(lemma_A_1.state_step_times())
step_length = proof.derive(
    equal(ode_time(k + 1), ode_time(k) + alpha(k)) & (alpha(k) > 0), time_facts, proof["steps"]
)

with proof.assuming(k <= n) as scope:
    time_order = proof.derive(ode_time(k + 1) <= ode_time(n + 1), time_facts)
    with proof.assuming(ode_time(k) < tau, tau < ode_time(k + 1)) as step_scope:
        duration = ode_time(n + 1) - tau
        decay = proof.derive_monotone(K_lambda * exp(-lam * duration) <= max_flow)
        pointwise = proof.derive(
            norm(flow(duration)) <= max_flow, proof["stability"](duration), decay, time_order
        )
    integrated = proof.apply(
        integral_bound(
            lambda tau: flow(ode_time(n + 1) - tau),
            lambda _: max_flow,
            ode_time(k),
            ode_time(k + 1),
        ),
        step_scope.discharge(pointwise, tau),
        continuous_integrable(lambda _: max_flow, ode_time(k), ode_time(k + 1)),
    )
    weight_bound = proof.derive(
        norm(Q_k) <= max_flow * alpha(k), integrated, noise_weight, integral_constant, step_length
    )
weight_bound = proof.show("The norm of the weight", scope.discharge(weight_bound))

# %% [markdown]
# The ODE time grows like a logarithm, so that exponential is at most $((k+2)/(n+2))^\lambda$, which is (18). Also $\alpha_k\le2/(k+2)$. So on the good event the norm of term $k$, the weight times the noise, is at most
#
# $$\beta_{k,n}=B\,\frac{(k+2)^{\lambda-1}}{(n+2)^\lambda},\qquad B=6K_mK_\lambda R_{\mathrm{wc}}(n_0),$$
#
# which is not random.

# %% tags=["proof"]
B = define("B", "B", (n_0,), 6 * K_m() * K_lambda * R_wc(n_0))
beta_body = B(n_0) * (k + 2) ** (lam - 1) / (n + 2) ** lam
beta = define("beta", r"\beta_{#1,#2}", (k, n, n_0), beta_body)
beta_k = beta(k, n, n_0)
proof.know(proof.derive(B(n_0) > 0, B))

decay_bound = convert_formula(section_5.decay_high)
max_weight = K_lambda * decay_bound * (2 / (k + 2))
merged_powers = proof.derive_by_logarithms(equal(B(n_0) * decay_bound / (k + 2), beta_body))
beta_factors = proof.derive(equal(max_weight * max_noise, beta_k), merged_powers, beta, B)

# %% tags=["proof"]
decay_facts = proof.use(lemma_A_1.state_decay())(k, n)
short_step = proof.derive(alpha(k) <= 2 / (k + 2), proof["steps"](k))

with proof.assuming(n_0 <= k, k <= n, good(n_0, k, omega)) as scope:
    power_decay = proof.derive(
        exp(-lam * (ode_time(n + 1) - ode_time(k + 1))) <= decay_bound, decay_facts
    )
    flow_bound = proof.multiply(power_decay, K_lambda)
    small_weight = proof.derive(
        norm(Q_k) <= max_weight, weight_bound, proof.multiply(flow_bound, short_step, step_length)
    )
    term_bound = proof.derive(
        norm(Q_k @ noise(k, omega)) <= beta_k,
        operator_norm(Q_k, noise(k, omega)),
        proof.multiply(small_weight, proof.apply(bounded_noise)),
        beta_factors,
    )
term_bound = proof.show("The bound on one term", scope.discharge(term_bound))

# %% [markdown]
# ### From a vector to $d$ martingales
#
# The good event $G_{n_0,k}$ depends only on $\theta_{n_0},\dots,\theta_k$, so it is in $\mathcal F_k$: it is known before sample $k$ is drawn.


# %% tags=["proof"]
def derive_good_is_adapted():
    """Derive by induction on k that the good event up to k is in F_k."""

    def is_good_next(omega):
        is_in_ball = norm(error(k + 1, omega)) <= ball_radius(n_0)
        return good(n_0, k, omega) & implies(n_0 <= k + 1, is_in_ball)

    def state_adapted(k):
        return measurable(omega, k, good(n_0, k, omega))

    certain = proof.derive(for_all(omega, equal(good(n_0, 0, omega), TRUE)), good)
    recursion = proof.derive(
        for_all(omega, equal(good(n_0, k + 1, omega), is_good_next(omega))), good
    )
    return proof.induct(
        k,
        state_adapted(k),
        proof.equate(state_adapted(0), measurable(omega, 0, TRUE), certain),
        borel_composition(0, lambda _: TRUE),
        proof.equate(
            state_adapted(k + 1), measurable(omega, k + 1, is_good_next(omega)), recursion
        ),
        borel_composition(k + 1, is_good_next),
        filtration(k, k + 1, lambda omega: good(n_0, k, omega)),
        proof["adapted"](k + 1),
    )


good_is_adapted = proof.show("The good event is adapted", derive_good_is_adapted())

# %% [markdown]
# Take coordinate $i$ of term $k$, and set it to zero outside the good event:
#
# $$X_{i,k}=1_{G_{n_0,k}}\big\langle\mathbf e_i,\ Q_k^{(n+1)}M_{k+1}\big\rangle.$$
#
# Here $\mathbf e_i$ is basis vector $i$. The indicator is $\mathcal F_k$-measurable and the weight is deterministic, so these are still [martingale differences](section_2.ipynb).

# %% tags=["proof"]
coordinate = inner(basis(i), Q_k @ noise(k, omega))
X = define("X", "X_{#1,#2}", (i, k, n, n_0, omega), indicator(good(n_0, k, omega)) * coordinate)
X_ik = X(i, k, n, n_0, omega)
Q_row = Q_k.T @ basis(i)


def build_predictable_factor(omega):
    """Return the vector whose inner product with the noise is X_ik."""
    return indicator(good(n_0, k, omega)) * Q_row


# %% tags=["proof"]
factor_bound = proof.derive(
    norm(build_predictable_factor(omega)) <= norm(Q_row),
    homogeneity(indicator(good(n_0, k, omega)), Q_row),
)
zero_mean = proof.apply(
    predictable_factor(k, build_predictable_factor, lambda omega: noise(k, omega), norm(Q_row)),
    generalize(factor_bound, omega),
    borel_composition(k, build_predictable_factor),
    good_is_adapted(k),
    proof["centered"](k),
)
adapted = proof.apply(
    borel_composition(k + 1, lambda omega: inner(build_predictable_factor(omega), noise(k, omega))),
    filtration(k, k + 1, lambda omega: good(n_0, k, omega)),
    good_is_adapted(k),
    proof["adapted"](k),
)
is_difference = proof.derive(
    centered(omega, k, X_ik) & measurable(omega, k + 1, X_ik), zero_mean, adapted, X
)
is_difference = proof.show("Martingale differences", is_difference)

# %% [markdown]
# Each $X_{i,k}$ is at most $\beta_{k,n}$ in size, on every path. So the Azuma–Hoeffding inequality applies, with any number $V\ge\sum_{k=n'}^n\beta_{k,n}^2$.

# %% tags=["proof"]
d = DIMENSION
V = make_variable("V", REAL)
square_sum = sum_over(k, n_prime, n + 1, beta_k**2)
positive_beta = proof.derive(beta_k > 0, beta)
with proof.assuming(i < d, n_0 <= k, k <= n) as scope:
    projection = proof.derive(
        abs(coordinate) <= norm(Q_k @ noise(k, omega)),
        cauchy_schwarz(basis(i), Q_k @ noise(k, omega)),
        basis_norm(i),
    )
    increment_bound = proof.derive(abs(X_ik) <= beta_k, projection, term_bound, positive_beta, X)
increment_bound = generalize(scope.discharge(increment_bound, omega), k)


# %% tags=["proof"]
def is_large_coordinate(i, omega):
    """Return the event that martingale `i` is at least R / sqrt(d) in size."""
    return abs(sum_over(k, n_prime, n + 1, X(i, k, n, n_0, omega))) >= R / sqrt(d)


coordinate_tail = exp(-(R**2) / (2 * d * V))
squared_root = proof.derive_by_logarithms(equal(1 / sqrt(d) / sqrt(d), 1 / d))
with proof.assuming(i < d, n_0 <= n_prime, R >= 0, V > 0, square_sum <= V) as scope:
    azuma = proof.apply(
        azuma_hoeffding(
            lambda k, omega: X(i, k, n, n_0, omega),
            lambda k: beta(k, n, n_0),
            n_prime,
            n + 1,
            V,
            R / sqrt(d),
        ),
        generalize(is_difference, k),
        increment_bound,
    )
    exponent = proof.derive(equal((R / sqrt(d)) ** 2 / (2 * V), R**2 / (2 * d * V)), squared_root)
    coordinate_bound = proof.derive(
        probability(omega, is_large_coordinate(i, omega)) <= 2 * coordinate_tail, azuma, exponent
    )
    proof.show("Azuma–Hoeffding for one coordinate", coordinate_bound)
coordinate_bound = scope.discharge(coordinate_bound, i)

# %% [markdown]
# On $G_{n_0,n}$ all the indicators are 1, so these sums are the coordinates of $E^{\mathrm m}$. A vector of length $R$ has a coordinate of size at least $R/\sqrt d$.


# %% tags=["proof"]
def is_large_noise(omega):
    """Return the lemma's event."""
    return good(n_0, n, omega) & (norm(noise_error(n_prime, n + 1, omega)) >= R)


def build_term(k):
    """Return term `k` of the noise term."""
    return noise_weight(k, n + 1) @ noise(k, omega)


E_m = noise_error(n_prime, n + 1, omega)
with proof.assuming(good(n_0, n, omega)) as scope:
    still_good = proof.derive(implies(k <= n, good(n_0, k, omega)), scope.facts, good)
    same_terms = proof.derive(implies(k <= n, equal(X_ik, coordinate)), still_good, X)
    same_sums = proof.apply(
        sum_congruence(
            lambda k: X(i, k, n, n_0, omega),
            lambda k: inner(basis(i), build_term(k)),
            n_prime,
            n + 1,
        ),
        generalize(same_terms, k),
    )
    coordinates = proof.derive(
        equal(inner(basis(i), E_m), sum_over(k, n_prime, n + 1, X_ik)),
        same_sums,
        sum_inner(basis(i), build_term, n_prime, n + 1),
        noise_error,
    )
coordinates = scope.discharge(coordinates, i)

# %% tags=["proof"]
largest_index, is_largest = proof.obtain(largest_coordinate(E_m))
with proof.assuming(is_large_noise(omega)) as scope:
    large_entry = proof.derive(abs(inner(basis(largest_index), E_m)) >= R / sqrt(d), is_largest)
    covering = proof.exhibit(
        exists(i, (i < d) & is_large_coordinate(i, omega)),
        largest_index,
        is_largest,
        large_entry,
        coordinates(largest_index),
    )
covering = proof.show("Some coordinate is large", scope.discharge(covering))

# %% [markdown]
# Add the $d$ probabilities.

# %% tags=["proof"]
tail = probability(omega, is_large_noise(omega))
union = proof.apply(
    finite_union_bound(is_large_noise, is_large_coordinate, 0, d), generalize(covering, omega)
)
tail_conditions = [n_0 <= n_prime, R >= 0, V > 0, square_sum <= V]
with proof.assuming(*tail_conditions):
    termwise = proof.apply(
        sum_comparison(
            lambda i: probability(omega, is_large_coordinate(i, omega)),
            lambda _: 2 * coordinate_tail,
            0,
            d,
        ),
        coordinate_bound,
    )
    sharp_tail = proof.derive(
        tail <= 2 * d * coordinate_tail, union, termwise, sum_telescoping(lambda i: i, 0, d)
    )
    proof.show("The union bound over the coordinates", sharp_tail)

# %% [markdown]
# The paper splits each coordinate further, into one martingale for each entry of $M_{k+1}$. That multiplies the prefactor by $d$ and the variance by $d^2$, so its bound (28) follows from this one.

# %% tags=["proof"]
printed_tail = exp(-(R**2) / (2 * d**3 * V))
with proof.assuming(*tail_conditions) as scope:
    larger_variance = proof.derive(
        2 * d * V <= 2 * d**3 * V, proof.multiply(proof.derive(d <= d**3), 2 * V)
    )
    smaller_exponent = proof.derive_monotone(
        R**2 * (1 / (2 * d**3 * V)) <= R**2 * (1 / (2 * d * V)), larger_variance
    )
    weakened = proof.multiply(
        proof.derive(d <= d**2), proof.derive(coordinate_tail <= printed_tail, smaller_exponent)
    )
    tail_bound = proof.derive(tail <= 2 * d**2 * printed_tail, sharp_tail, weakened)
    proof.show("The tail bound in the paper's form", tail_bound, eq=[28])
tail_bound = scope.discharge(tail_bound, V)

# %%
claim.erratum(
    "typo",
    "Lemma 5.8 and (28)",
    printed=r"$\beta_{k,n}:=\lVert Q_{k,n}\rVert\lVert M_{k+1}\rVert1_{G_{n_0,k}}$ appears on the right of (28). Our text has $C_{xx}$ and $R_{yx}$ in the case $\lambda<1/2$, and $1_{G_k}$ in (29). The proof's last sum starts at $k=n_0$.",
    why=r"That $\beta_{k,n}$ is random, and the Azuma–Hoeffding inequality needs a deterministic bound. The three symbols are not defined, and the sum that was bounded starts at $k=n'$.",
    repair=r"Let $\beta_{k,n}$ be the deterministic bound that the next lines derive. Read $C_{m2}$, $R_{\mathrm{wc}}$, $1_{G_{n_0,k}}$ and $k=n'$.",
    downstream="None. The proof goes on to use only the deterministic bound.",
)

# %% [markdown]
# ### The sum of squares
#
# It remains to find $V$. The square $\beta_{k,n}^2$ is the factor $B^2/(n+2)^{2\lambda}$, which does not depend on $k$, times the power $(k+2)^{2\lambda-2}$. That power is the derivative of $F(u)=u^{2\lambda-1}/(2\lambda-1)$ at $k+2$. For $\lambda\le1$ this power decreases, so it is at most $F(k+2)-F(k+1)$. For $\lambda\ge1$ it is at most $F(k+3)-F(k+2)$. Either way the sum telescopes.

# %% tags=["proof"]
q = 2 * lam - 1
power_sum = sum_over(k, n_prime, n + 1, (k + 2) ** (2 * lam - 2))


def derive_telescoped_sum(shift):
    """Bound the sum of powers by comparing term k with F from k + `shift` to k + `shift` + 1."""

    def build_primitive(k):
        return (k + shift) ** q / q

    def build_increase(k):
        return build_primitive(k + 1) - build_primitive(k)

    tangents = [bernoulli(k + 2, k + shift, q), bernoulli(k + 2, k + shift + 1, q)]
    one_term = proof.derive((k + 2) ** (2 * lam - 2) <= build_increase(k), tangents)
    all_terms = proof.apply(
        sum_comparison(lambda k: (k + 2) ** (2 * lam - 2), build_increase, n_prime, n + 1),
        generalize(one_term, k),
    )
    total = build_primitive(n + 1) - build_primitive(n_prime)
    return proof.derive(
        power_sum <= total, all_terms, sum_telescoping(build_primitive, n_prime, n + 1)
    )


# %% tags=["proof"]
square_scale = B(n_0) ** 2 / (n + 2) ** (2 * lam)
beta_squared = square_scale * (k + 2) ** (2 * lam - 2)
squared_powers = [
    power_addition(k + 2, lam - 1, lam - 1),
    power_addition(n + 2, lam, lam),
]
one_square = proof.derive(equal(beta_k**2, beta_squared), squared_powers, beta)
all_squares = proof.equate(
    square_sum, sum_over(k, n_prime, n + 1, beta_squared), generalize(one_square, k)
)


def derive_squared_root(x):
    """Derive that the square of `x` to the power -1/2 is 1 / `x`."""
    return proof.derive_by_logarithms(equal((x**-HALF) ** 2, 1 / x))


def derive_variance_bound(power_bound, rounding, constant, V):
    """Derive that `V` is a variance bound: scale `power_bound`, round it, and name the `constant`."""
    scaled_bound = proof.multiply(power_bound, square_scale)
    return proof.derive(square_sum <= V, all_squares, scaled_bound, rounding, constant)


# %% [markdown]
# **For $\lambda<1/2$**, $F$ is negative, so the sum of powers is at most $-F(n'+1)$. Multiply by the factor, and lower its $n+2$ to $n+1$.

# %% tags=["proof"]
slow_scale = C_m2_slow() ** 2 * R_wc(n_0) ** 2
slow_divisor = (n_prime + 1) ** (1 - 2 * lam) * (n + 1) ** (2 * lam)
slow_V = slow_scale / slow_divisor
with proof.assuming(lam < HALF, n_prime <= n) as scope:
    slow_powers = proof.derive(
        power_sum <= (n_prime + 1) ** q / (1 - 2 * lam), derive_telescoped_sum(shift=1)
    )
    proof.show("The sum of powers, $\\lambda<1/2$", slow_powers)
    rounding = proof.derive_by_logarithms(
        (n_prime + 1) ** q / (n + 2) ** (2 * lam) <= 1 / slow_divisor
    )
    constant = proof.derive(
        equal(slow_scale, B(n_0) ** 2 / (1 - 2 * lam)),
        derive_squared_root(1 - 2 * lam),
        C_m2_slow,
        B,
    )
    slow_variance = derive_variance_bound(
        slow_powers, proof.multiply(rounding, B(n_0) ** 2 / (1 - 2 * lam)), constant, slow_V
    )
    proof.show("The variance bound, $\\lambda<1/2$", slow_variance)
    slow_variance = proof.derive(slow_variance.formula & (slow_V > 0), slow_variance, constant)
slow_variance = scope.discharge(slow_variance)

# %% [markdown]
# **For $\lambda>1/2$**, $F$ is positive and increasing, so either sum is at most $F(n+3)$. Raise $n+3$ to $2(n+2)$ and multiply by the factor. That leaves a constant over $n+2$, in which we lower $n+2$ to $n+1$. No problem that satisfies A2 has such a $\lambda$, as the next section shows, but the proof does not use that.

# %% tags=["proof"]
fast_sum = (n + 3) ** q / q
fast_conditions = [lam > HALF, n_prime <= n]
with proof.assuming(*fast_conditions):
    with proof.assuming(lam <= 1) as decreasing_scope:
        increasing = proof.derive_monotone((n + 2) ** q / q <= fast_sum)
        decreasing_case = proof.derive(
            power_sum <= fast_sum, derive_telescoped_sum(shift=1), increasing
        )
    with proof.assuming(lam >= 1) as increasing_scope:
        increasing_case = proof.derive(power_sum <= fast_sum, derive_telescoped_sum(shift=2))
    fast_powers = proof.derive(
        power_sum <= fast_sum,
        decreasing_scope.discharge(decreasing_case),
        increasing_scope.discharge(increasing_case),
    )
    proof.show("The sum of powers, $\\lambda>1/2$", fast_powers)

# %% tags=["proof"]
fast_scale = C_m2_fast() ** 2 * R_wc(n_0) ** 2
fast_V = fast_scale / (n + 1)
with proof.assuming(*fast_conditions) as scope:
    doubling = proof.derive(n + 3 <= 2 * (n + 2))
    rounding = proof.derive_by_logarithms(
        (n + 3) ** q / (n + 2) ** (2 * lam) <= 2**q / (n + 1), doubling
    )
    constant = proof.derive(
        equal(fast_scale, B(n_0) ** 2 * 2**q / q),
        derive_squared_root(q),
        power_addition(2, lam - HALF, lam - HALF),
        C_m2_fast,
        B,
    )
    fast_variance = derive_variance_bound(
        fast_powers, proof.multiply(rounding, B(n_0) ** 2 / q), constant, fast_V
    )
    proof.show("The variance bound, $\\lambda>1/2$", fast_variance)
    fast_variance = proof.derive(fast_variance.formula & (fast_V > 0), fast_variance, constant)
fast_variance = scope.discharge(fast_variance)

# %% [markdown]
# Each variance bound, put into (28), gives one case of the lemma.


# %% tags=["proof"]
def derive_case(condition, variance_bound, V, bound):
    """Derive that `condition` implies the tail `bound`, from (28) at `V`."""
    with proof.assuming(condition) as case_scope:
        substituted = proof.apply(tail_bound(V), variance_bound)
        return case_scope.discharge(proof.derive(tail <= bound, substituted))


slow_tail = convert_formula(section_5.tail_slow)
fast_tail = convert_formula(section_5.tail_fast, C_m2=C_m2_fast)
with proof.assuming(n_0 <= n_prime, n_prime <= n, R >= 0) as scope:
    slow_case = derive_case(lam < HALF, slow_variance, slow_V, slow_tail)
    fast_case = derive_case(lam > HALF, fast_variance, fast_V, fast_tail)
    both_cases = proof.derive(slow_case.formula & fast_case.formula, slow_case, fast_case)
proof.close(scope.discharge(both_cases, n_prime, n, R))

# %% [markdown]
# The hypotheses can all be met. We evaluate the statement on the `flip` problem with $\lambda=0.45$ and $n_0=1$, at thresholds $R$ that its noise reaches and at one where the bound is below 1.

# %% tags=["proof"]
flip_model = build_model(
    td.load("flip"), lam=0.45, horizon=4, values={"n_0": 1}, ranges={"R": [0, 0.1, 0.3, 100]}
)
check_instance("Every path of four updates", statement, flip_model)

# %% [markdown]
# ## Why $\lambda>1/2$ cannot occur
#
# The matrix $A$ is the mean of $\phi(\phi-\gamma\phi')^\top$, and A2 bounds the norm of each such sample.

# %% tags=["proof"]
rate_statement = lemma_5_8.state_slow_rate()
rate_proof = Proof(rate_statement)
display_statement(rate_statement)


# %% tags=["proof"]
def build_sample_matrix(omega):
    """Return the matrix whose mean is A."""
    return outer(phi(0, omega), phi(0, omega) - gamma * phi_next(0, omega))


A2 = rate_proof["A2"](0, omega)
difference_bound = rate_proof.derive(
    norm(phi(0, omega) - gamma * phi_next(0, omega)) <= 1,
    triangle(phi(0, omega), -gamma * phi_next(0, omega)),
    homogeneity(-gamma, phi_next(0, omega)),
    A2,
)
sample_bound = rate_proof.derive(
    norm(build_sample_matrix(omega)) <= HALF, outer_norm, difference_bound, A2
)
sample_bound = rate_proof.show("The norm of one sample matrix", sample_bound)

# %% [markdown]
# The norm of the mean is no larger, and no eigenvalue exceeds the norm. Since $\lambda$ is below the real part of every eigenvalue, $\lambda<1/2$.

# %% tags=["proof"]
jensen = rate_proof.apply(
    expectation_bound(build_sample_matrix, lambda _: HALF),
    generalize(sample_bound, omega),
    expectation_constant(HALF),
)
mean_bound = rate_proof.derive(norm(A) <= HALF, jensen, expectation_constant(HALF))
rate_proof.close(
    rate_proof.show("Jensen's inequality for the norm of $A$", mean_bound), eigenvalue_bound(A)
)
check_instance("The bound on the decay rate, on flip", rate_statement, flip_model)

# %% [markdown]
# The trace gives more. The real parts of the $d$ eigenvalues of $A$ add up to its trace, which is the mean of $\lVert\phi\rVert^2-\gamma\phi^\top\phi'$. Write $f$ and $f'$ for the two norms and $c$ for the cosine between the vectors.

# %%
f = make_symbol("f", nonnegative=True)
f_next = make_symbol("f_next", "{f'}", nonnegative=True)
c = make_symbol("c", finite=True)
trace_bound = (1 + symbols.gamma) / 4
claim.prove(
    "Under $\\mathcal A_2$ each sample adds at most $(1+\\gamma)/4$ to the trace",
    f**2 - symbols.gamma * c * f * f_next,
    "<=",
    trace_bound,
    given=[f <= half, f_next <= half, c >= -1],
)
claim.prove(
    "The trace bound gives $\\lambda<1/(2d)$",
    symbols.lam,
    "<",
    1 / (2 * symbols.d),
    given=[symbols.d * symbols.lam < trace_bound, symbols.gamma <= 1],
)

# %%
claim.compare(
    "The least real part against $(1+\\gamma)/(4d)$, which flip nearly attains",
    [example.min_eigenvalue_real_part for example in problems],
    "<=",
    [(1 + example.gamma) / (4 * example.d) for example in problems],
    within=1.02,
)

# %% [markdown]
# So $\lambda<1/(2d)$. The case $\lambda>1/2$ is correct but vacuous. It could occur with longer feature vectors or larger step sizes, but then Lemmas 5.1 and 5.4 need new constants.
#
# ## Where the constants come from
#
# The proof shows that the printed constants are large enough. They are also exactly what the paper's argument gives. The bound $\beta_{k,n}$ is the product of four factors: the noise bound (29), $K_\lambda$, the decay (18), and the bound $2/(k+2)$ on the step size. As in the paper, $C_{m2}$ in this section is the constant of whichever case applies.

# %%
noise_bound = 3 * symbols.K_m * symbols.R_wc
step_bound = 2 / (symbols.k + 2)
term_size = noise_bound * symbols.K_lambda * section_5.decay_high.expr * step_bound
prefactor = (2 * noise_bound * symbols.K_lambda) ** 2 / (symbols.n + 2) ** (2 * symbols.lam)
claim.prove(
    "$\\beta_{k,n}^2$ is a constant times a power of $k+2$",
    term_size**2,
    "==",
    prefactor * (symbols.k + 2) ** (2 * symbols.lam - 2),
)


# %%
def F(u):
    """Return the antiderivative F of u^(2 lambda - 2) at `u`."""
    return u ** (2 * symbols.lam - 1) / (2 * symbols.lam - 1)


def build_union_bound(variance):
    """Return (28): the sum of d^2 Azuma-Hoeffding tails with the bound `variance`."""
    level = section_5.R / (symbols.d * sp.sqrt(symbols.d))
    return symbols.d**2 * 2 * sp.exp(-(level**2) / (2 * variance))


# %% [markdown]
# For $\lambda<1/2$ the variance bound is the factor $B^2/(n+2)^{2\lambda}$, with $n+1$ for $n+2$, times $-F(n'+1)$. The paper's $d^2$ martingales each get the threshold $R/(d\sqrt d)$: if all stay below it, the norm stays below $R$.

# %%
start_factor = (section_5.n_prime + 1) ** (1 - 2 * symbols.lam)
scaling_slow = symbols.R_wc**2 / (start_factor * (symbols.n + 1) ** (2 * symbols.lam))
claim.prove(
    r"The variance bound has the printed $C_{m2}^2$, for $\lambda<1/2$",
    -prefactor.subs(symbols.n, symbols.n - 1) * F(section_5.n_prime + 1),
    "==",
    section_5.C_m2_slow.expr**2 * scaling_slow,
    given=[symbols.lam < half],
)
claim.prove(
    r"(28) with that bound is the printed tail, for $\lambda<1/2$",
    build_union_bound(symbols.C_m2**2 * scaling_slow),
    "==",
    section_5.tail_slow.expr,
    names=(r"\text{the bound (28)}", r"\text{the printed tail}"),
    eq=[28],
)

# %% [markdown]
# For $\lambda>1/2$ it is the factor $B^2/(n+2)^{2\lambda}$ times $F(2n+4)$, and times $(n+2)/(n+1)$.

# %%
scaling_fast = symbols.R_wc**2 / (symbols.n + 1)
claim.prove(
    r"The variance bound has the printed $C_{m2}^2$, for $\lambda>1/2$",
    prefactor * F(2 * symbols.n + 4) * (symbols.n + 2) / (symbols.n + 1),
    "==",
    section_5.C_m2_fast.expr**2 * scaling_fast,
    given=[symbols.lam > half],
)
claim.prove(
    r"(28) with that bound is the printed tail, for $\lambda>1/2$",
    build_union_bound(symbols.C_m2**2 * scaling_fast),
    "==",
    section_5.tail_fast.expr,
    names=(r"\text{the bound (28)}", r"\text{the printed tail}"),
    eq=[28],
)

# %% [markdown]
# Apart from $C_{m2}$, which has a pole there, the two bounds meet at $\lambda=1/2$.

# %%
claim.prove(
    "The two tails at $\\lambda=1/2$, for one value of $C_{m2}$",
    section_5.tail_slow.expr.subs(symbols.lam, half),
    "==",
    section_5.tail_fast.expr,
)

# %% [markdown]
# ## Each inequality where it is tight
#
# The final bound is too loose for a simulation to contradict, so we test the inequalities of the proof one by one. Take one feature and $A=\lambda$, which makes (17) an equality with $K_\lambda=1$. Then $Q_k$ is known exactly. Here $n'=100$ and $n=10^5$, and $\lambda$ runs over both cases, since these inequalities do not use A2.


# %%
def compute_scalar_Q(a, first, last):
    """Return Q_k for the scalar A = `a` and n = `last`, from k = `first` to `last`."""
    step_sizes = 1 / np.arange(first + 1, last + 2)
    remaining_times = step_sizes.sum() - np.cumsum(step_sizes)
    return np.exp(-a * remaining_times) * -np.expm1(-a * step_sizes) / a


FIRST_K = 100  # n'
LAST_K = 100_000  # n

rates = np.array([0.05, 0.35, 0.7, 1.5])
is_slow = rates < 0.5
k_values = np.arange(FIRST_K, LAST_K + 1)
Q = np.array([compute_scalar_Q(rate, FIRST_K, LAST_K) for rate in rates])
Q_square_sums = (Q**2).sum(axis=1)

# %%
power_sums = ((k_values + 2.0) ** (2 * rates[:, None] - 2)).sum(axis=1)
endpoints = np.where(is_slow, FIRST_K + 1.0, LAST_K + 3.0)
sum_bounds = endpoints ** (2 * rates - 1) / abs(2 * rates - 1)
claim.compare(
    "The sum of powers against its bound, $\\lambda<1/2$",
    power_sums[is_slow],
    "<=",
    sum_bounds[is_slow],
    within=1.01,
)
claim.compare(
    "The sum of powers against its bound, $\\lambda>1/2$",
    power_sums[~is_slow],
    "<=",
    sum_bounds[~is_slow],
    within=1.01,
)

# %%
grid_indices = np.geomspace(1, len(k_values), 30).astype(int) - 1
k_grid = k_values[grid_indices]
decay_bounds = section_5.decay_high.evaluate_float64(k=k_grid, n=LAST_K, lam=rates[:, None])
claim.compare(
    "$Q_k$ against $\\alpha_k$ times (18)",
    Q[:, grid_indices],
    "<=",
    decay_bounds / (k_grid + 1),
    within=1.0001,
)

# %% [markdown]
# The remaining slack can be predicted. The variance bound grows by a factor 4 from $\alpha_k\le2/(k+2)$ and, for $\lambda>1/2$, by a factor $2^{2\lambda-1}$ from $n+3\le2(n+2)$. It grows by about $1/(1-(n'/n)^{|2\lambda-1|})$ more, because the proof keeps only one of the two values of $F$ in the telescoped sum.
#
# Take $K_m=R_{\mathrm{wc}}=1$, so that (29) allows noise of size 3. The printed $V$ must exceed $9\sum_kQ_k^2$, which is the left side of each check. Their ratio may be at most two per cent above the product of those factors.


# %%
def compute_printed_variance(rate):
    """Return the lemma's V at lambda = `rate`, with K_m = K_lambda = R_wc = 1."""
    if rate < 0.5:
        constant = section_5.C_m2_slow.evaluate_float64(lam=rate, K_m=1, K_lambda=1)
        return constant**2 * (FIRST_K + 1) ** (2 * rate - 1) / (LAST_K + 1) ** (2 * rate)
    constant = section_5.C_m2_fast.evaluate_float64(lam=rate, K_m=1, K_lambda=1)
    return constant**2 / (LAST_K + 1)


for rate, Q_square_sum in zip(rates, Q_square_sums, strict=True):
    rounding_factor = 4 * max(1, 2 ** (2 * rate - 1))
    endpoint_factor = 1 - (FIRST_K / LAST_K) ** abs(2 * rate - 1)
    predicted_slack = rounding_factor / endpoint_factor
    claim.compare(
        f"The variance at $\\lambda={rate:g}$",
        9 * Q_square_sum,
        "<=",
        compute_printed_variance(rate),
        within=1.02 * predicted_slack,
    )

# %% [markdown]
# ## The exact tail on $2^{20}$ paths
#
# The `coin` problem has one constant feature $1/2$, equally likely rewards $\pm1$ and $\gamma=1/5$. It has $A=1/5$, $\theta_0=\theta^*=0$ and $M_{k+1}=\pm1/2$ whatever the iterate. So $E^{\mathrm m}$ is a sum of independent fair signs with weights $v_k=Q_k/2$. Take $\lambda=0.19$ and $n_0=1$, so that $R_{\mathrm{wc}}=2$. The good event is then certain, because no update takes an iterate $x$ out of the interval $|x|\le5/2$.

# %%
x = section_5.x
alpha_k = make_symbol("step", r"\alpha_k")
claim.prove(
    "An update on coin stays within $5/2$",
    (1 - alpha_k / 5) * x + alpha_k / 2,
    "<=",
    5 * half,
    given=[x <= 5 * half, alpha_k <= 1],
)

# %%
COIN_A = 0.2
COIN_LAMBDA = 0.19


def compute_coin_weights(first, last):
    """Return the weights v_k of the coin's signs in E^m, from k = `first` to `last`."""
    return compute_scalar_Q(COIN_A, first, last) / 2


def enumerate_signed_sums(weights):
    """Return the sum of `weights` under every choice of signs, in increasing order."""
    sums = np.zeros(1)
    for weight in weights:
        sums = np.concatenate([sums - weight, sums + weight])
    return np.sort(sums)


# %%
COIN_DEPTH = 10

coin = td.load("coin")
coin_paths = enumerate_paths(coin, COIN_DEPTH, first=1).paths
coin_noise_terms = decompose_error(coin, coin_paths).martingale[:, -1, 0]
claim.compare(
    r"The signed sums are the $E^{\mathrm{m}}$ of TD(0) paths, for ten updates",
    enumerate_signed_sums(compute_coin_weights(1, COIN_DEPTH)),
    "==",
    np.sort(coin_noise_terms),
    atol=1e-12,
    exhaustive=True,
)

# %% [markdown]
# From $n'=1$ to $n=20$ there are $2^{20}$ equally likely sequences of signs, so the tail is known exactly at every threshold. We compare it with the Azuma–Hoeffding bound for the true variance $\sum_kv_k^2$, and then with the lemma. The Azuma–Hoeffding bound is closest at the least threshold, where the tail is 1. The check of the lemma shows the largest ratio of the tail to its bound.

# %%
SIGN_COUNT = 20
LEVEL_COUNT = 2 ** (SIGN_COUNT - 1)  # the sums are symmetric, so only the positive half is needed

coin_weights = compute_coin_weights(1, SIGN_COUNT)
levels = enumerate_signed_sums(coin_weights)[LEVEL_COUNT:]
exact_tail = np.arange(LEVEL_COUNT, 0, -1) / LEVEL_COUNT
azuma_tail = 2 * np.exp(-(levels**2) / (2 * coin_weights @ coin_weights))
claim.compare(
    "The exact tail against Azuma–Hoeffding",
    exact_tail,
    "<=",
    azuma_tail,
    within=2.001,
    exhaustive=True,
    eq=[28],
)

# %%
coin_constants = section_5.compute_noise_constants(coin, lam=COIN_LAMBDA)
coin_radius = section_5.R_wc.evaluate_float64(coin_constants, n=1)
lemma_tail = section_5.tail_slow.evaluate_float64(
    coin_constants, R_wc=coin_radius, R=levels, n_prime=1, n=SIGN_COUNT
)
claim.compare(
    "The exact tail against the lemma, at its least favourable threshold",
    (exact_tail / lemma_tail).max(),
    "<=",
    1,
    exhaustive=True,
    naive=True,
)

# %% tags=["figure"]
display_markdown(
    r"The check of the lemma is weak: at every threshold that $E^{\mathrm{m}}$ can reach, "
    f"the lemma's bound is at least {format_number(lemma_tail.min())}."
)

# %% [markdown]
# ## The far tail, by importance sampling
#
# The lemma's bound falls below 1 only at thresholds that plain simulation never reaches. Importance sampling by exponential tilting does reach them. Draw sign $k$ as $+1$ with probability proportional to $e^{\eta v_k}$, and weight each run by its likelihood ratio $e^{-\eta E^{\mathrm m}}\prod_k\cosh(\eta v_k)$. The estimate is unbiased for every $\eta$. We take the $\eta$ that moves the mean to $R$, and test the method on the exact tail first.


# %%
SATURATED_TILT = 20  # tanh(20) is 1 in float64, so this value of eta v_k brackets every root


def solve_tilt(weights, level):
    """Return the eta under which the signed sum of `weights` has the mean `level`."""
    max_eta = SATURATED_TILT / weights.min()
    return brentq(lambda eta: np.tanh(eta * weights) @ weights - level, 0, max_eta)


def sample_tilted_sums(weights, eta, uniforms):
    """Return one signed sum of `weights` under the tilt `eta` for each row of `uniforms`."""
    plus_probabilities = (1 + np.tanh(eta * weights)) / 2
    is_plus = uniforms < plus_probabilities
    plus_sums = is_plus.astype(float) @ weights
    return 2 * plus_sums - weights.sum()


# %%
def sample_tail_estimates(weights, tail_levels, run_count, rng):
    """Return unbiased samples of Pr(|sum| >= level), a column per level, and each one's bound."""
    etas = np.array([solve_tilt(weights, level) for level in tail_levels])
    uniforms = rng.random((run_count, len(weights)))
    sums = np.column_stack([sample_tilted_sums(weights, eta, uniforms) for eta in etas])
    log_normalizers = np.log(np.cosh(np.outer(etas, weights))).sum(axis=1)
    # The likelihood ratio at the level, doubled for the two tails.
    upper_bounds = 2 * np.exp(log_normalizers - etas * tail_levels)
    # Below the level the estimate is 0, and abs only prevents an overflow.
    likelihood_ratios = upper_bounds * np.exp(-etas * abs(sums - tail_levels))
    return np.where(sums >= tail_levels, likelihood_ratios, 0), upper_bounds


# %%
NEAR_RUN_COUNT = 20_000

near_levels = np.array([1, 2, 3]) * np.sqrt(coin_weights @ coin_weights)
near_estimates, near_upper_bounds = sample_tail_estimates(
    coin_weights, near_levels, NEAR_RUN_COUNT, rng
)
claim.sample(
    "Importance sampling recovers the exact tail",
    near_estimates,
    "==",
    exact_tail[np.searchsorted(levels, near_levels)],
    upper_bound=near_upper_bounds,
)

# %% [markdown]
# Now take $n'=1000$ and $n=4000$, and thresholds out to 30 standard deviations. This is panel (b) of the figure at the top.

# %%
FAR_FIRST_K = 1000  # n'
FAR_LAST_K = 4000  # n
FAR_RUN_COUNT = 2000

far_weights = compute_coin_weights(FAR_FIRST_K, FAR_LAST_K)
standard_deviation = np.sqrt(far_weights @ far_weights)
far_levels = np.arange(2, 31, 4) * standard_deviation
far_estimates, _ = sample_tail_estimates(far_weights, far_levels, FAR_RUN_COUNT, rng)


def compute_far_azuma_tail(tail_levels):
    """Return the Azuma-Hoeffding bound with the true variance at `tail_levels`."""
    return 2 * np.exp(-((tail_levels / standard_deviation) ** 2) / 2)


claim.sample(
    "The far tail is under Azuma–Hoeffding with the true variance",
    far_estimates,
    "<=",
    compute_far_azuma_tail(far_levels),
)


# %%
def compute_far_lemma_tail(tail_levels):
    """Return the lemma's bound at `tail_levels`."""
    return section_5.tail_slow.evaluate_float64(
        coin_constants, R_wc=coin_radius, R=tail_levels, n_prime=FAR_FIRST_K, n=FAR_LAST_K
    )


last_lemma_tail = compute_far_lemma_tail(far_levels)[-1]
claim.sample(
    "The far tail is under the lemma's bound, at the last threshold",
    far_estimates[:, -1],
    "<=",
    last_lemma_tail,
    naive=True,
)

# %% tags=["figure"]
# The plotted levels are densest at the end, where the exact tail falls fastest.
plot_indices = LEVEL_COUNT - np.unique(np.geomspace(1, LEVEL_COUNT, 400).astype(int))
plot_levels = levels[plot_indices]
far_grid = np.linspace(0, far_levels[-1])
azuma_exponent = (far_levels[-1] / standard_deviation) ** 2 / 2
variance_ratio = azuma_exponent / np.log(2 / last_lemma_tail)
log10_last_estimate = np.log10(far_estimates[:, -1].mean())

# %% tags=["headline"]
figure, (left, right) = create_figure(2)
left.semilogy(plot_levels, lemma_tail[plot_indices], label="Lemma 5.8", **STYLE["paper"])
left.semilogy(
    plot_levels, azuma_tail[plot_indices], label="Azuma–Hoeffding, true variance", **STYLE["other"]
)
left.semilogy(plot_levels, exact_tail[plot_indices], label="exact", **STYLE["exact"])
left.set(
    title=f"All $2^{{{SIGN_COUNT}}}$ paths",
    xlabel="threshold $R$",
    ylabel=r"$\Pr\{|E^{\mathrm{m}}|\geq R\}$",
)
right.semilogy(far_grid, compute_far_lemma_tail(far_grid), **STYLE["paper"])
right.semilogy(far_grid, compute_far_azuma_tail(far_grid), **STYLE["other"])
right.semilogy(
    far_levels, far_estimates.mean(axis=0), label="importance sampling", **STYLE["simulation"]
)
right.set(
    title=f"Updates {FAR_FIRST_K:,} to {FAR_LAST_K:,}",
    xlabel="threshold $R$",
    yticks=10.0 ** -np.arange(0, 201, 50),
)
display_figure(
    figure,
    "In both panels the lemma's bound is almost constant near one, while the true tail falls "
    "steeply, close to the Azuma-Hoeffding curve with the true variance.",
    legend_columns=2,
)
display_markdown(
    r"The probability that the accumulated noise $E^{\mathrm{m}}$ reaches a threshold $R$ on the `coin` "
    rf"problem, with step sizes $1/(n+1)$, decay rate $\lambda={COIN_LAMBDA}$ and $n_0=1$. "
    f"(a) Updates 1 to {SIGN_COUNT}, exactly. (b) {FAR_RUN_COUNT:,} runs per threshold. "
    f"In (b) the lemma's variance is {format_number(variance_ratio)} times the true one. "
    f"At the last threshold its bound is {format_number(last_lemma_tail, 2)}, "
    f"and the estimate is about $10^{{{log10_last_estimate:.0f}}}$."
)

# %% [markdown]
# ## Other problems
#
# In general the noise depends on the iterate, so we simulate. The caption of the table below gives the parameters.
#
# The terms of $E^{\mathrm m}$, each set to zero outside its good event, are uncorrelated, so the mean of $\lVert E^{\mathrm m}\rVert^21_{G_{n_0,n}}$ is at most $V$. That tests the variance bound directly. We also test (29) on every update, and the lemma itself at the threshold where its bound is $1/2$.

# %%
N_0 = 1
WINDOW_FIRST_K = 10  # n'
WINDOW_LAST_K = 100  # n
RUN_COUNT = 1000


def compute_noise_term_norms(example, paths):
    """Return the norm of E^m over the window from n' to n + 1, for each of `paths`."""
    window = compute_paths(
        example,
        paths.outcomes[:, WINDOW_FIRST_K:],
        first=WINDOW_FIRST_K,
        start=paths.theta[:, WINDOW_FIRST_K],
    )
    noise_terms = decompose_error(example, window).martingale[:, -1]
    return np.linalg.norm(noise_terms, axis=-1)


# %%
# One row per run and one column per problem.
max_errors = np.empty((RUN_COUNT, len(problems)))
max_noise_norms = np.empty_like(max_errors)
noise_term_norms = np.empty_like(max_errors)
for index, example in enumerate(problems):
    paths = sample_paths(example, WINDOW_LAST_K + 1, runs=RUN_COUNT, seed=seed + index)
    iterates = paths.theta[:, N_0:-1]
    noise_vectors = compute_martingale_noise(example, iterates, paths.outcomes[:, N_0:])
    max_errors[:, index] = example.error(iterates).max(axis=1)
    max_noise_norms[:, index] = np.linalg.norm(noise_vectors, axis=-1).max(axis=1)
    noise_term_norms[:, index] = compute_noise_term_norms(example, paths)

# %%
problem_constants = [section_5.compute_noise_constants(example) for example in problems]
d_values = np.array([constants.d for constants in problem_constants])
lam_values = np.array([constants.lam for constants in problem_constants])
K_m_values = np.array([constants.K_m for constants in problem_constants])
C_m2_values = np.array([constants.C_m2 for constants in problem_constants])
radii = np.array(
    [section_5.R_wc.evaluate_float64(constants, n=N_0) for constants in problem_constants]
)

is_good = max_errors <= 2 * radii
good_noise_norms = np.where(is_good, max_noise_norms, 0)
noise_bounds = 3 * K_m_values * radii
claim.compare(
    "The noise bound (29) on simulated paths in the good event",
    good_noise_norms.max(axis=0),
    "<=",
    noise_bounds,
    within=6.001,
    eq=[29],
)

# %%
start_factors = (WINDOW_FIRST_K + 1) ** (1 - 2 * lam_values)
end_factors = (WINDOW_LAST_K + 1) ** (2 * lam_values)
V_values = (C_m2_values * radii) ** 2 / (start_factors * end_factors)
good_squares = np.where(is_good, noise_term_norms**2, 0)
claim.sample(
    r"The mean square of $E^{\mathrm{m}}$ on the good event is at most $V$",
    good_squares,
    "<=",
    V_values,
    naive=True,
)

# %%
# The levels at which the lemma's bound is 1/2.
event_levels = np.sqrt(2 * d_values**3 * V_values * np.log(4 * d_values**2))
is_in_event = is_good & (noise_term_norms >= event_levels)
event_bounds = section_5.tail_slow.evaluate_float64(
    d=d_values,
    lam=lam_values,
    C_m2=C_m2_values,
    R_wc=radii,
    R=event_levels,
    n_prime=WINDOW_FIRST_K,
    n=WINDOW_LAST_K,
)
claim.sample(
    "The frequency of the lemma's event", is_in_event, "<=", event_bounds, upper_bound=1, naive=True
)

# %% tags=["figure"]
mean_squares = good_squares.mean(axis=0)
variance_slack = [
    variance / mean_square if mean_square > 0 else "no noise"
    for variance, mean_square in zip(V_values, mean_squares, strict=True)
]
display_table(
    {
        "Problem": escape_markdown(example.name),
        "$C_{m2}$": C_m2_values[index],
        "$V$ / mean square": variance_slack[index],
        "Largest noise": max_noise_norms[:, index].max(),
        "Bound (29)": noise_bounds[index],
        "$d^3$": d_values[index] ** 3,
    }
    for index, example in enumerate(problems)
)
display_markdown(
    rf"Each problem is rescaled for A2 and simulated {RUN_COUNT:,} times, with $n_0={N_0}$, "
    rf"$n'={WINDOW_FIRST_K}$, $n={WINDOW_LAST_K}$ and $\lambda$ half the least real part of an "
    r"eigenvalue of $A$. The mean square is that of $E^{\mathrm{m}}$, and the largest noise is the "
    r"largest $\lVert M_{k+1}\rVert$ in any run."
)

# %% [markdown]
# The variance bound $V$ is far above the simulated mean square. Most of that gap comes from the noise bound (29), which enters squared. It bounds the noise of every update by its maximum over the whole ball, whose radius grows with $n_0$. The paper's union bound then multiplies the variance by a further $d^3$, where $d$ is enough. [Our bound for the same step sizes](harmonic_steps.ipynb) avoids both.
#
# ## Exercise
#
# What does the proof give at $\lambda=1/2$?
#
# :::{dropdown} Solution
# The sum of $(k+2)^{-1}$ over $n'\le k\le n$ is at most $\ln\frac{n+2}{n'+1}$. So (28) holds with
#
# $$V=\frac{36K_m^2K_\lambda^2R_{\mathrm{wc}}^2}{n+2}\ln\frac{n+2}{n'+1}.$$
#
# The pole of $C_{m2}$ at $\lambda=1/2$ corresponds to this logarithm.
# :::

# %% [markdown] tags=["symbols"]
# - $V$: The variance bound: any bound on the sum of the $\beta_{k,n}^2$
# - $\beta_{k,n}$: A deterministic bound on the norm of term $k$ of the accumulated noise, on the good event
# - $B$: The constant $6K_mK_\lambda R_{\mathrm{wc}}(n_0)$ in $\beta_{k,n}$
# - $X_{i,k}$: Coordinate $i$ of term $k$ of the accumulated noise, set to zero outside the good event
# - $F(u)$, $F$, $u$: The antiderivative $u^{2\lambda-1}/(2\lambda-1)$, and its argument
# - $f$, $f'$, $c$: The norms of $\phi$ and $\phi'$, and the cosine of the angle between them
# - $v_k$: On the coin problem, the absolute value $Q_k/2$ of term $k$ of the accumulated noise
# - $x$: An iterate of the coin problem
# - $\eta$: The parameter of the exponential tilting in importance sampling
# - $C_{xx}$, $R_{yx}$: Misprints in our text of the paper, for $C_{m2}$ and $R_{\mathrm{wc}}$
