# %% [markdown]
# # Lemma 5.9: leaving the large ball
#
# **True, but step (31) of its proof is false as printed.** The lemma says that, from a late enough iteration on, TD(0) is unlikely to leave
# a large ball around its fixed point. It takes the place of a projection step in the proof of Theorem 3.5. Step (31) bounds the number of
# integers in an interval by the interval's length. We replace it by a telescoping sum, and no constant changes.

# %% tags=["parameters"]
problem = "garnet"
seed = 0

# %%
import copy

import mpmath as mp
import numpy as np
import sympy as sp
from IPython.display import display

import td0lib as td
from td0lib.checks.axioms.calculus import bernoulli, exp_addition, logarithmic_norm
from td0lib.checks.axioms.linear_algebra import operator_norm, triangle
from td0lib.checks.axioms.probability import countable_union_bound
from td0lib.checks.axioms.sums import sum_comparison, sum_telescoping
from td0lib.checks.claim import Claim
from td0lib.checks.kernel.rules import generalize
from td0lib.checks.kernel.syntax import (
    DIMENSION,
    HALF,
    define,
    equal,
    exists,
    exp,
    for_all,
    implies,
    log,
    norm,
    probability,
    sum_over,
)
from td0lib.checks.proofs.instances import check_instance
from td0lib.checks.proofs.proof import Proof
from td0lib.publish.formatting import STYLE, format_number
from td0lib.publish.notebook.figures import create_figure, display_figure
from td0lib.publish.notebook.text import display_markdown, display_table
from td0lib.publish.statement.box import display_statement
from td0lib.statements import corollary_5_3, lemma_5_4, lemma_5_7, lemma_5_8, lemma_5_9, lemma_A_1
from td0lib.statements.lemma_5_9 import ell, m
from td0lib.statements.models import build_model
from td0lib.statements.section_5 import (
    R_0,
    C_m2_fast,
    C_m2_slow,
    C_star,
    K_m,
    R_wc,
    convert_formula,
    discretization_error,
    flow,
    good,
    mid_event,
    n_0,
    n_1,
    noise_error,
    ode_solution,
    power_n_0,
)
from td0lib.statements.setting import A, error, j, lam, n, ode_time, omega, theta, theta_star
from td0lib.theory import symbols
from td0lib.theory.formula import DIGITS, log10, make_symbol
from td0lib.theory.paper import concentration, section_5
from td0lib.truth.ode import decompose_error
from td0lib.truth.paths import enumerate_paths, sample_paths

claim = Claim("lemma-5.9")
main_problem = td.load(problem).rescaled().reduced()

# %% [markdown]
# ## The statement

# %% tags=["proof"]
statement = lemma_5_9.state_printed()
display_statement(statement)

# %% [markdown]
# The *large ball* has centre $\theta^*$ and radius $2R_{\mathrm{wc}}(n_0)$. The probability of leaving it falls exponentially in $n_0$, and the
# bound does not depend on the horizon $n_1$. [A2 rules out $\lambda>1/2$](lemma_5_8.ipynb), but we prove both cases.
#
# The box has two lower bounds on $n_0$. Write $\underline n_0$ for the first, and $n_\lambda=2^{1/\lambda}$ for the second. The *good event* $G_{n_0,n}$ is that the iterates $n_0$ to $n$ are all in the large ball.
#
# ## The proof
#
# ### An exit requires large noise
#
# On average TD(0) follows the ODE $\dot\theta=b-A\theta$. [Corollary 5.3](lemma_A_1.ipynb) splits $\theta_{n+1}-\theta^*$ into the error of the ODE's solution $\theta(t,t_{n_0},\theta_{n_0})$ from $\theta_{n_0}$ at time $t_{n_0}$, a
# discretization error $E^{\mathrm d}$ and a noise term $E^{\mathrm m}$. The solution starts within $R_{\mathrm{wc}}(n_0)$ of
# $\theta^*$, by [Lemma 5.4](lemma_5_4.ipynb), and its distance never increases, by (16).

# %% tags=["proof"]
proof = Proof(statement)
radius = R_wc(n_0)
proof.know(proof.derive(radius > 0, R_wc, C_star, R_0))
duration = ode_time(n + 1) - ode_time(n_0)
solution = ode_solution(ode_time(n + 1), ode_time(n_0), theta(n_0, omega)) - theta_star()
start_bound = proof.derive(norm(error(n_0, omega)) <= radius, proof.use(lemma_5_4.state_printed()))
with proof.assuming(n_0 <= n):
    is_forward = proof.derive(duration >= 0, proof.use(lemma_A_1.state_step_times()))
    flow_bound = proof.derive(norm(flow(duration)) <= 1, logarithmic_norm(A, duration), is_forward)
    solution_bound = proof.derive(
        norm(solution) <= radius,
        ode_solution,
        operator_norm(flow(duration), error(n_0, omega)),
        proof.multiply(flow_bound, start_bound),
    )
    proof.show("The ODE's solution stays in the ball of Lemma 5.4", solution_bound)

# %% [markdown]
# Since $n_0\ge\underline n_0$, [Lemma 5.7](lemma_5_7.ipynb) bounds the discretization error by $R_{\mathrm{wc}}(n_0)/3$.

# %% tags=["proof"]
E_d = discretization_error(n_0, n + 1, omega)
E_m = noise_error(n_0, n + 1, omega)
with proof.assuming(n_0 <= n) as after_start:
    decomposition = proof.use(corollary_5_3.state_printed())
    error_bound = proof.derive(
        norm(error(n + 1, omega)) <= 4 * radius / 3 + norm(E_m),
        proof.apply(decomposition(n_0, n + 1, omega)),
        solution_bound,
        proof.derive(norm(E_d) <= radius / 3, proof.use(lemma_5_7.state_printed())),
        triangle(solution + E_d, E_m),
        triangle(solution, E_d),
    )
    proof.show("The error in terms of the noise term", error_bound)

# %% [markdown]
# So a path leaves the large ball only at a step where the noise term exceeds $R_{\mathrm{wc}}(n_0)/2$, and until then the good event $G_{n_0,n}$ holds.
# The paper's (30) bounds the probability of an exit by the sum, over the steps $n$, of the probability of such a noise term.


# %% tags=["proof"]
def is_noisy_exit(n, omega):
    """Return the event of term n of (30)."""
    return good(n_0, n, omega) & (norm(noise_error(n_0, n + 1, omega)) >= radius / 2)


exit_event = mid_event(n_0, n_1, omega)
noise_event = exists(n, (n_0 <= n) & is_noisy_exit(n, omega))
inclusion = proof.derive(
    for_all(omega, implies(exit_event, noise_event)),
    after_start.discharge(error_bound, n, omega),
    mid_event,
)
proof.show("An exit requires a large noise term", inclusion, eq=[30])

# %% [markdown]
# ### Two tail sums
#
# [Lemma 5.8](lemma_5_8.ipynb) will bound the terms of (30) by an exponential in $n$ or in $n^{2\lambda}$.
# [Lemma B.1](lemma_B_1.ipynb) meets the same two sums, so we bound them for any coefficient $\ell>0$ and any first index $m$.
# Each time we find a positive $F$ such that term $n$ is at most $F(n)-F(n+1)$. The sum then telescopes to at most $F(m)$.
#
# **The geometric sum** has the terms $e^{-\ell(n+1)}$. Take $F(n)=e^{-\ell n}/\ell$, and use $e^\ell\ge1+\ell$. This is the paper's Riemann sum.


# %% tags=["proof"]
def bound_partial_sums(proof, summand, majorant, termwise_bound):
    """Derive that the sum from m up to any j is at most majorant(m) - majorant(j)."""
    with proof.assuming(m <= j) as scope:
        comparison = sum_comparison(summand, lambda k: majorant(k) - majorant(k + 1), m, j)
        bound = proof.derive(
            sum_over(n, m, j, summand(n)) <= majorant(m) - majorant(j),
            proof.apply(comparison, termwise_bound),
            sum_telescoping(majorant, m, j),
        )
    return scope.discharge(bound, j)


# %% tags=["proof"]
def build_geometric_term(n):
    """Return term n of the geometric sum."""
    return exp(-ell * (n + 1))


def build_geometric_majorant(n):
    """Return F(n) for the geometric sum."""
    return exp(-ell * n) / ell


geometric_proof = Proof(lemma_5_9.state_geometric_tail())
geometric_step = geometric_proof.derive(
    build_geometric_term(n) <= build_geometric_majorant(n) - build_geometric_majorant(n + 1),
    exp_addition(-ell * (n + 1), ell),
    geometric_proof.multiply(
        geometric_proof.derive(1 + ell <= exp(ell)), exp(-ell * (n + 1)) / ell
    ),
)
geometric_sums = bound_partial_sums(
    geometric_proof, build_geometric_term, build_geometric_majorant, generalize(geometric_step, n)
)
geometric_proof.close(geometric_sums)

# %% [markdown]
# **The stretched exponential sum** has the terms $e^{-\ell(n+1)^{2\lambda}}$, with $\lambda<1/2$. This result replaces the paper's steps (31) to (35).

# %% tags=["proof"]
stretched_statement = lemma_5_9.state_stretched_tail()
display_statement(stretched_statement)

# %% [markdown]
# Take $F(n)=(\ell\lambda)^{-1/(2\lambda)}e^{-\ell n^{2\lambda}/2}$. The power $n^{2\lambda}$ is concave, so from $n$ to $n+1$ it increases by at
# least its slope at $n+1$. With $e^x\ge1+x$, that bounds the decrement $F(n)-F(n+1)$ from below.


# %% tags=["proof"]
def build_stretched_term(n):
    """Return term n of the stretched exponential sum."""
    return exp(-ell * (n + 1) ** (2 * lam))


def build_stretched_majorant(n):
    """Return F(n) for the stretched exponential sum."""
    return F(n, ell)


F_scale = (ell * lam) ** -(1 / (2 * lam))
F = define("F", "F(#1)", (n, ell), F_scale * exp(-ell * n ** (2 * lam) / 2))
tail_proof = Proof(stretched_statement)
F_is_positive = generalize(tail_proof.derive(F(n, ell) > 0, F), n)
tail_proof.know(tail_proof.derive(m > 0, power_n_0))

# %% tags=["proof"]
next_power = (n + 1) ** (2 * lam)
slope = ell * lam * (n + 1) ** (2 * lam - 1)
F_next = F(n + 1, ell)
with tail_proof.assuming(m <= n):
    concavity = tail_proof.derive(
        n ** (2 * lam) <= next_power - 2 * lam * (n + 1) ** (2 * lam - 1),
        bernoulli(n + 1, n, 2 * lam),
    )
    exponential_ratio = tail_proof.derive(
        exp(-ell * next_power / 2) * exp(slope) <= exp(-ell * n ** (2 * lam) / 2),
        exp_addition(-ell * next_power / 2, slope),
        tail_proof.multiply(concavity, ell),
    )
    F_ratio = tail_proof.derive(
        F_next * exp(slope) <= F(n, ell), F, tail_proof.multiply(exponential_ratio, F_scale)
    )
    F_decrement = tail_proof.derive(
        slope * F_next <= F(n, ell) - F_next,
        F_ratio,
        tail_proof.multiply(tail_proof.derive(1 + slope <= exp(slope)), F_next, F_is_positive),
    )
    tail_proof.show("The decrement of $F$", F_decrement)

# %% [markdown]
# That lower bound contains $e^{-\ell(n+1)^{2\lambda}/2}$, with only half of the term's exponent, and a negative power of $n+1$. The other half of the exponent makes up for that power, because $\ln x\le x$.

# %% tags=["proof"]
scaled_power = ell * lam * next_power
power_exponent = 1 / (2 * lam) - 1
power_bound = tail_proof.derive_by_logarithms(
    scaled_power**power_exponent <= exp(ell * next_power / 2),
    tail_proof.multiply(tail_proof.derive(log(scaled_power) <= scaled_power), power_exponent),
)
tail_proof.show("Half of the exponent absorbs the power", power_bound)
term_bound = tail_proof.derive_by_logarithms(
    build_stretched_term(n) <= slope * F_next,
    power_bound,
    tail_proof.unfold(F_next),
    F_is_positive(n + 1),
)
with tail_proof.assuming(m <= n) as in_tail:
    stretched_step = tail_proof.derive(
        build_stretched_term(n) <= F(n, ell) - F_next, term_bound, F_decrement
    )
    tail_proof.show("A term is at most the decrement", stretched_step, eq=[31])

# %% [markdown]
# So the sum is at most $F(m)$. That is below the paper's bound $\bar S$, which has $1/8$ in the exponent where $F$ has $1/2$.

# %% tags=["proof"]
stretched_sums = bound_partial_sums(
    tail_proof, build_stretched_term, build_stretched_majorant, in_tail.discharge(stretched_step, n)
)
weaker_exponential = tail_proof.derive(
    exp(-ell * m ** (2 * lam) / 2) <= exp(-ell * m ** (2 * lam) / 8)
)
F_bound = tail_proof.derive(
    F(m, ell) <= convert_formula(concentration.tail_sum, ell=ell, m=m),
    F,
    tail_proof.multiply(weaker_exponential, F_scale),
)
tail_check = tail_proof.close(stretched_sums, F_bound, F_is_positive)

# %% [markdown]
# ### The case $\lambda>1/2$
#
# Lemma 5.8, with $n'=n_0$ and $R=R_{\mathrm{wc}}(n_0)/2$, bounds each term of (30). The radius cancels, and the geometric sum
# gives the lemma.

# %% tags=["proof"]
d = DIMENSION
proof.know(proof.derive(K_m() > 0, K_m), proof.derive(n_0 > 0, power_n_0))
noise_tail = proof.use(lemma_5_8.state_printed())(n_0, n, radius / 2)
exit_probability = probability(omega, exit_event)


def build_union_term(n):
    """Return term n of (30)."""
    return probability(omega, is_noisy_exit(n, omega))


def bound_exit_probability(summand, termwise_bound, tail_sum):
    """Derive (30), from each term being at most 2 d^2 summand(n) and a bound on their sums."""
    with proof.assuming(n_0 <= j) as scope:
        scaled_sum = proof.multiply(proof.apply(tail_sum(j)), 2 * d**2)
        _, total = scaled_sum.formula.arguments
        comparison = sum_comparison(build_union_term, lambda k: 2 * d**2 * summand(k), n_0, j)
        partial_sum = proof.derive(
            sum_over(n, n_0, j, build_union_term(n)) <= total,
            proof.apply(comparison, generalize(termwise_bound, n)),
            scaled_sum,
        )
    union = countable_union_bound(lambda path: mid_event(n_0, n_1, path), is_noisy_exit, n_0, total)
    return proof.apply(union, inclusion, scope.discharge(partial_sum, j))


# %% tags=["proof"]
fast_rate = 1 / (8 * d**3 * C_m2_fast() ** 2)
with proof.assuming(lam > HALF) as fast_case:
    proof.know(proof.derive(C_m2_fast() > 0, C_m2_fast))
    fast_terms = proof.derive(
        implies(n_0 <= n, build_union_term(n) <= 2 * d**2 * exp(-fast_rate * (n + 1))), noise_tail
    )
    proof.show("The terms of (30) fall geometrically", fast_terms)
    fast_sum = bound_exit_probability(
        lambda k: exp(-fast_rate * (k + 1)),
        fast_terms,
        proof.use(lemma_5_9.state_geometric_tail(), ell=fast_rate, m=n_0),
    )
    fast_bound = proof.derive(
        exit_probability <= convert_formula(concentration.mid_fast, C_m2=C_m2_fast), fast_sum
    )
    proof.show("The union bound for $\\lambda>1/2$", fast_bound, eq=[30])

# %% [markdown]
# ### The case $\lambda<1/2$
#
# Now the terms are $2d^2\exp(-\ell_{n_0}(n+1)^{2\lambda})$, a stretched exponential with the coefficient

# %% tags=["proof"]
display(concentration.ell_mid)
ell_mid = define("ell_mid", r"\ell_{#1}", n_0, convert_formula(concentration.ell_mid))
slow_rate = ell_mid(n_0)
with proof.assuming(lam < HALF):
    C_m2_is_positive = proof.derive(C_m2_slow() > 0, C_m2_slow)
    slow_signs = [C_m2_is_positive, proof.derive(slow_rate > 0, ell_mid, C_m2_is_positive)]
    proof.know(*slow_signs)
    slow_term = exp(-slow_rate * (n + 1) ** (2 * lam))
    slow_terms = proof.derive(
        implies(n_0 <= n, build_union_term(n) <= 2 * d**2 * slow_term), noise_tail, ell_mid
    )
    slow_sum = bound_exit_probability(
        lambda k: exp(-slow_rate * (k + 1) ** (2 * lam)),
        slow_terms,
        proof.use(stretched_statement, ell=slow_rate, m=n_0),
    )
    proof.show("The union bound for $\\lambda<1/2$", slow_sum, eq=[30])

# %% [markdown]
# Substitute $\ell_{n_0}$. In the exponent $(n_0+1)^{1-2\lambda}n_0^{2\lambda}\ge n_0$, and we reach the paper's (35).

# %% tags=["proof"]
variance_scale = 8 * d**3 * C_m2_slow() ** 2
slow_prefactor = (variance_scale / lam) ** (1 / (2 * lam))
power_35 = (n_0 + 1) ** -((1 - 2 * lam) / (2 * lam))
with proof.assuming(lam < HALF):
    proof.know(*slow_signs)
    rate_value = proof.derive(
        equal(slow_rate * variance_scale, (n_0 + 1) ** (1 - 2 * lam)), ell_mid
    )
    prefactor_bound = proof.derive_by_logarithms(
        (slow_rate * lam) ** -(1 / (2 * lam)) <= slow_prefactor * power_35, rate_value
    )
    merged_powers = proof.derive_by_logarithms(n_0 <= (n_0 + 1) ** (1 - 2 * lam) * n_0 ** (2 * lam))
    exponential_bound = proof.derive(
        exp(-slow_rate * n_0 ** (2 * lam) / 8) <= exp(-n_0 / (8 * variance_scale)),
        proof.multiply(merged_powers, 1 / variance_scale),
        ell_mid,
    )
    bound_35 = proof.derive(
        exit_probability <= convert_formula(concentration.mid_slow),
        slow_sum,
        proof.multiply(proof.multiply(prefactor_bound, exponential_bound), 2 * d**2),
    )
    proof.show("The last bound of the paper's proof", bound_35, eq=[35])

# %% [markdown]
# The lemma as printed divides by $(n_0+1)^{(1-2\lambda)/2}$, where (35) has the larger exponent $(1-2\lambda)/(2\lambda)$. So the
# printed bound is weaker, and it is true as well.

# %% tags=["proof"]
with proof.assuming(lam < HALF) as slow_case:
    printed_power = proof.derive(power_35 <= (n_0 + 1) ** (lam - HALF))
    proof.show("The printed power is larger", printed_power)
    other_factors = 2 * d**2 * slow_prefactor * exp(-n_0 / (8 * variance_scale))
    slow_bound = proof.derive(
        exit_probability <= convert_formula(concentration.mid_slow_printed),
        bound_35,
        proof.multiply(printed_power, other_factors),
    )
lemma_check = proof.close(slow_case.discharge(slow_bound), fast_case.discharge(fast_bound))

# %% [markdown]
# The hypotheses can be met: the catalog's `flip` problem satisfies them with $\lambda=9/20$ and $n_0=17$. No path can leave the
# ball within the 20 steps that we evaluate, as the exercise shows, so the instance tests the lemma's hypotheses and not its constants.
# The two sums are evaluated with $\ell=0.3$ and $m=5$.

# %% tags=["proof"]
model_values = {"n_0": 17, "n_1": 2, "ell": 0.3, "m": 5}
model = build_model(td.load("flip"), lam=0.45, horizon=20, path_count=2, values=model_values)
check_instance("The geometric sum", geometric_proof.statement, model)
check_instance("The stretched exponential sum", stretched_statement, model)
check_instance("The lemma on flip", statement, model)

# %% [markdown]
# ## Where the constants come from
#
# A proof of an upper bound would also go through with larger constants. These identities show that the paper's are
# exactly what its own steps give. Write $R_{\mathrm{wc}}$ for $R_{\mathrm{wc}}(n_0)$. The ODE's solution and the discretization error leave
# $2R_{\mathrm{wc}}/3$ of the radius, and the paper takes three quarters of that as $R$. The geometric sum is then the bound $P_{\mathrm{mid}}$ for $\lambda>1/2$.
# As in the paper, $C_{m2}$ in this section is the constant of whichever case applies.

# %%
discretization_bound = section_5.discretization(n_prime=section_5.least_n_0.expr - 1)
noise_margin = concentration.ball_radius.expr - symbols.R_wc - discretization_bound
noise_radius = symbols.R_wc / 2
claim.prove(
    "The threshold for the noise term",
    3 * noise_margin / 4,
    "==",
    noise_radius,
    names=(r"\frac{3}{4} \cdot \frac{2 R_{\mathrm{wc}}}{3}", "R"),
)

coefficient = 2 * symbols.d**2
T_fast = section_5.tail_fast(R=noise_radius)
decay_rate = sp.powsimp(-T_fast.diff(symbols.n) / T_fast)
geometric_term = coefficient * sp.exp(-decay_rate * (symbols.n + 1))
claim.prove(r"The terms of (30) for $\lambda>1/2$", T_fast, "==", geometric_term)
geometric_total = coefficient * sp.exp(-decay_rate * symbols.n_0) / decay_rate
claim.prove(
    "The geometric sum is the printed bound",
    geometric_total,
    "==",
    concentration.mid_fast.expr,
    names=(r"\text{geometric sum}", concentration.mid_fast.tex),
)

# %%
T_slow = section_5.tail_slow(R=noise_radius, n_prime=symbols.n_0)
stretched_term = sp.exp(-concentration.ell_mid.expr * (symbols.n + 1) ** (2 * symbols.lam))
claim.prove(
    r"The terms of (30) for $\lambda<1/2$",
    T_slow,
    "==",
    coefficient * stretched_term,
    names=(r"\text{term of (30)}", r"2 d^2 e^{-\ell_{n_0} (n + 1)^{2 \lambda}}"),
)
T_boundary = T_slow.subs(symbols.lam, sp.S.Half)
claim.prove(r"For one $C_{m2}$, the two forms agree at $\lambda=1/2$", T_boundary, "==", T_fast)

# %% [markdown]
# **Steps (31) and (32).** Write $q=(1-2\lambda)/(2\lambda)$. The paper groups the terms by $i=\lfloor(n+1)^{2\lambda}\rfloor$ and takes the size of group $i$ to be
# at most $c_i$, the slope of $y^{1/(2\lambda)}$ at $y=i+1$. It splits $e^{-i\ell}$ into two equal factors, and the first absorbs $c_i$: as a function of $x=i+1$, the product
# $x^qe^{-\ell(x-1)/2}$ has its maximum $P$ at $x=2q/\ell$.

# %%
x = make_symbol("x")
y = make_symbol("y")
q = make_symbol("q")
q_value = 1 / (2 * symbols.lam) - 1
is_slow = symbols.lam < sp.S.Half

display(concentration.group_size)
jacobian = sp.Derivative(y ** (1 / (2 * symbols.lam)), y)
claim.prove("The slope is $c_i$", jacobian, "==", concentration.group_size(i=y - 1), eq=[31])

# %%
damped_power = x**q * sp.exp(-concentration.ell * (x - 1) / 2)
peak_value = damped_power.subs(x, 2 * q / concentration.ell)
tangent_check = claim.prove("The logarithm lies under its tangent", sp.log(y), "<=", y - 1)
claim.prove(
    "The maximum is at $x=2q/\\ell$, in logarithms",
    sp.expand_log(sp.log(damped_power)),
    "<=",
    sp.expand_log(sp.log(peak_value)),
    using=[tangent_check.instantiate({y: concentration.ell * x / (2 * q)})],
    eq=[32],
)
claim.prove(
    "The maximum is the paper's $P$",
    peak_value.subs(q, q_value),
    "==",
    concentration.peak.expr,
    given=[is_slow],
    eq=[32],
)
quarter_peak = concentration.peak(lam=sp.Rational(1, 4))
claim.prove(r"The maximum at $\lambda=1/4$", peak_value.subs(q, 1), "==", quarter_peak)

# %% [markdown]
# **Steps (33) to (35).** The second factor gives a geometric sum from the first group $i_0$, at most $(2/\ell)e^{-(i_0-1)\ell/2}$. The threshold $m\ge n_\lambda$ says
# that $y=m^{2\lambda}\ge4$, which is enough for $i_0-1\ge y/2$. That gives (33). It equals the bound $\bar S$ that we proved above for the stretched exponential sum, times two
# factors of at most one, which (34) and (35) drop.

# %%
threshold_power = concentration.power_n_0.expr ** (2 * symbols.lam)
claim.prove(
    r"At $m=n_\lambda$, $y$ is four", threshold_power, "==", 4, names=(r"n_\lambda^{2 \lambda}", "")
)
claim.prove(
    "The lower bound on the first group's index",
    sp.floor(y) - 1,
    ">=",
    y / 2,
    given=[y >= 4],
    eq=[33],
)

# %%
display(concentration.tail_sum)
first_power = concentration.m ** (2 * symbols.lam)
geometric_tail = 2 / concentration.ell * sp.exp(-(first_power / 2) * concentration.ell / 2)
line_33 = concentration.peak.expr * geometric_tail / (2 * symbols.lam)
factor_34 = sp.exp(-concentration.ell * (first_power - 4) / 8)
factor_35 = ((1 - 2 * symbols.lam) / sp.E) ** q_value
claim.prove(
    "(33) in factors",
    line_33,
    "==",
    concentration.tail_sum.expr * factor_35 * factor_34,
    given=[is_slow],
    eq=[33, 34],
)

# %% [markdown]
# Put $\ell=\ell_{n_0}$ and $m=n_0$ in $\bar S$, and lower $\ell_{n_0}$ to $\ell_{n_0-1}$ in the exponent. With the factor $2d^2$, that is (35),
# the bound $P_{\mathrm{mid}}$ that [Theorem 3.5](theorem_3_5.ipynb) uses.

# %%
display(concentration.mid_slow)
# At m = 0 the exponential in the tail sum is one, which leaves its prefactor.
prefactor = concentration.tail_sum(ell=concentration.ell_mid.expr, m=0)
lowered_ell = concentration.ell_mid(n_0=symbols.n_0 - 1)
lowered_sum = concentration.tail_sum(ell=lowered_ell, m=symbols.n_0)
exponential_factor = lowered_sum / concentration.tail_sum(ell=lowered_ell, m=0)
claim.prove(
    "The bound of (35)",
    coefficient * prefactor * exponential_factor,
    "==",
    concentration.mid_slow.expr,
    given=[is_slow],
    eq=[35],
)
printed_ratio = concentration.mid_slow_printed.expr / concentration.mid_slow.expr
ratio_exponent = q_value * (1 - symbols.lam)
claim.prove("The printed bound over (35)", printed_ratio, "==", (symbols.n_0 + 1) ** ratio_exponent)

# %% [markdown]
# ## Where (31) fails
#
# The paper says that group $i$, the $n$ with $\lfloor(n+1)^{2\lambda}\rfloor=i$, has at most $c_i$
# members. In fact $c_i$ bounds the *length* of an interval, and an interval can hold more integers than its length.
#
# The catalog's `flip` problem satisfies A2 and allows $\lambda=9/20$ with $n_0=17$. The sum then starts below
# $i=14$, and both $n+1=19$ and $n+1=20$ fall in that group.


# %%
def count_group_members(group, candidates):
    """Count the k in `candidates` with floor(k^(9/10)) = `group`, in integer arithmetic."""
    return len([k for k in candidates if group**10 <= k**9 < (group + 1) ** 10])


flip = td.load("flip")
exact_lam = sp.Rational(9, 20)
exact_gamma = sp.Rational(99, 100)
exact_A = sp.Rational(1, 4) * (1 + exact_gamma * sp.Rational(98, 100))
claim.compare("The exact $A$ of flip", float(exact_A), "==", flip.A[0, 0])
member_count = count_group_members(14, candidates=range(18, 40))

# %%
exact_K_m = section_5.K_m(gamma=exact_gamma, norm_A=exact_A, norm_A_inv=1 / exact_A, norm_b=0)
exact_least_n_0 = section_5.least_n_0(K_lambda=1, norm_A=exact_A, K_m=exact_K_m, lam=exact_lam)
exact_power_n_0 = concentration.power_n_0(lam=exact_lam)
claim.certify("$n_0=17$ is allowed", sp.Max(exact_least_n_0, exact_power_n_0), "<=", 17)
claim.certify("The sum starts before group 14", 18 ** (2 * exact_lam), "<", 14)
c_14 = concentration.group_size(i=14, lam=exact_lam)
witness = claim.certify("Group 14 has more than $c_{14}$ members", member_count, ">", c_14, eq=[31])

# %% [markdown]
# The groups with more than $c_i$ members do not always average out. At $n_0=329{,}377$ on the same problem, near the $n_0$ that
# Theorem 3.5 picks, the grouped sum itself exceeds the right side of (31), by a very small relative amount. Both sums are truncated where their terms
# have fallen by a factor $e^{-60}$.

# %%
FLIP_LAM = float(exact_lam)
COUNTEREXAMPLE_N_0 = 329_377
GROUP_COUNT = 50_000  # enough for the terms to fall by e^-60, as checked below

first_group = int((COUNTEREXAMPLE_N_0 + 1) ** (2 * FLIP_LAM))
group_edges = first_group + np.arange(GROUP_COUNT + 1)
groups = group_edges[:-1]
first_members = np.ceil(group_edges ** (1 / (2 * FLIP_LAM)))
true_sizes = np.diff(first_members)

# %%
flip_constants = section_5.compute_noise_constants(flip, FLIP_LAM)
flip_ell = float(concentration.ell_mid.evaluate_mpmath(flip_constants, n_0=COUNTEREXAMPLE_N_0))
weights = np.exp(-flip_ell * groups)
claim.compare(
    "The decay of the terms at the truncation", weights[-1] / weights[0], "<", np.exp(-60)
)

printed_sizes = concentration.group_size.evaluate_float64(i=groups, lam=FLIP_LAM)
sum_ratio = (true_sizes @ weights) / (printed_sizes @ weights)
claim.compare("Left side of (31) over its right side, minus one", sum_ratio - 1, ">", 1e-7, eq=[31])

# %% tags=["proof"]
claim.erratum(
    "proof",
    "Proof of Lemma 5.9, (31)",
    printed=r"At most $\frac1{2\lambda}(i+1)^{(1-2\lambda)/2\lambda}$ integers $n$ have $\lfloor(n+1)^{2\lambda}\rfloor=i$.",
    why=r"That bounds the length of an interval, not the number of integers in it. The flip problem satisfies A2 and "
    r"allows $\lambda=9/20$ and $n_0=17$; there $n+1=19$ and $n+1=20$ both give $i=14$.",
    repair=r"Term $n$ is at most $F(n)-F(n+1)$ for $F(n)=(\ell\lambda)^{-1/2\lambda}e^{-\ell n^{2\lambda}/2}$, "
    r"so the sum telescopes to at most $F(n_0)$, and (35) follows.",
    downstream="No constant changes. The proof of Lemma B.1 borrows the step, and the same repair serves.",
    witness=witness,
    repair_checks=[tail_check, lemma_check],
)
claim.erratum(
    "typo",
    r"Lemma 5.9, the case $\lambda<1/2$",
    printed=r"The denominator is $(n_0+1)^{(1-2\lambda)/2}$.",
    why=r"The proof ends in (35) with the exponent $(1-2\lambda)/2\lambda$. This may be a transcription error.",
    repair="Use the exponent of (35).",
    downstream="None. The printed bound is the weaker of the two, so it holds too.",
    repair_checks=[lemma_check],
)

# %% [markdown]
# ## The numbers
#
# We evaluate the paper's successive bounds on the probability of leaving the large ball. For
# reference we add the integral of $2d^2e^{-\ell x^{2\lambda}}$ over $x\ge n_0$, with $\ell=\ell_{n_0}$, which bounds the sum (30) closely. It is an
# incomplete gamma function, computed from Lemma 5.8 alone.


# %%
def compute_integral_bound(constants):
    """Return 2 d^2 times the integral that bounds the tail sum, computed from Lemma 5.8 alone."""
    start = mp.mpf(constants.n_0)
    coefficient = 2 * constants.d**2
    with mp.workdps(DIGITS):
        first_term = section_5.tail_slow.evaluate_mpmath(
            constants, R=constants.R_wc / 2, n_prime=start, n=start - 1
        )
        exponent = -mp.log(first_term / coefficient)
        s = 1 / (2 * mp.mpf(constants.lam))
        return coefficient * s * start * mp.gammainc(s, exponent) / exponent**s


# %%
BOUND_LABELS = ["Integral", "(33)", "(35)", "As printed"]


def compute_bound_chain(constants):
    """Return the proof's successive bounds on the probability, in the order of BOUND_LABELS."""
    rate = concentration.ell_mid.evaluate_mpmath(constants)
    P = concentration.peak.evaluate_mpmath(ell=rate, lam=constants.lam)
    decay = mp.exp(-rate * constants.n_0 ** (2 * constants.lam) / 4)
    bound_33 = P / (rate * constants.lam) * decay
    return [
        compute_integral_bound(constants),
        2 * constants.d**2 * bound_33,
        concentration.mid_slow.evaluate_mpmath(constants),
        concentration.mid_slow_printed.evaluate_mpmath(constants),
    ]


fixed_problems = [flip, td.load("coin"), td.load("two-state")]
fixed_lams = [FLIP_LAM, 0.19, 0.05]

# %%
fixed_constants = [
    concentration.compute_concentration_constants(example, example_lam)
    for example, example_lam in zip(fixed_problems, fixed_lams, strict=True)
]
bound_chains = np.array([compute_bound_chain(constants) for constants in fixed_constants])
claim.compare(
    "Each bound of the proof is at most the next", bound_chains[:, :-1], "<=", bound_chains[:, 1:]
)

# %% tags=["figure"]
rows = []
for example, constants, bounds in zip(fixed_problems, fixed_constants, bound_chains, strict=True):
    bound_columns = dict(zip(BOUND_LABELS, bounds, strict=True))
    rows.append({"Problem": example.name, "$n_0$": constants.n_0, **bound_columns})
display_table(rows)

loss_33, loss_35, loss_printed = np.diff(log10(bound_chains[0]))
lam_listing = ", ".join(map(str, fixed_lams))
display_markdown(
    rf"The rows have $\lambda={lam_listing}$, and the $n_0$ that Theorem 3.5 picks for "
    rf"$\delta={fixed_constants[0].delta}$. All three problems satisfy A2 without rescaling. "
    f"On `flip`, steps (31) to (33) lose {format_number(loss_33)} orders of magnitude, (34) and (35) lose {format_number(loss_35)}, and the "
    f"printed exponent {format_number(loss_printed, 2)}. The loss comes from halving the exponent three times, which only "
    "multiplies the required $n_0$ by a constant."
)

# %% [markdown]
# ### On sample paths
#
# The first step of the proof holds on each path: on the good event, the next iterate is within
# $R_{\mathrm{wc}}+D(n_0)+\lVert E^{\mathrm m}\rVert$ of $\theta^*$, where $D$ is the bound of Lemma 5.7. That uses only
# $\lVert\theta_{n_0}-\theta^*\rVert\le R_{\mathrm{wc}}$ and $R_{\mathrm{wc}}\ge1$. We take $n_0=19$ and radius 20, which on
# `flip` and `coin` is $R_{\mathrm{wc}}(19)$, start at that distance, and compare the error minus $\lVert E^{\mathrm m}\rVert$ with $R_{\mathrm{wc}}+D(n_0)$.
# The first check enumerates the paths of the three problems above. The second samples those of this notebook's parameter `problem`, by default `garnet`.


# %%
EARLY_N_0 = 19
EARLY_R_WC = 20


def compute_boundary_point(problem, radius):
    """Return a point at distance `radius` from theta*."""
    return problem.theta_star + radius / np.sqrt(problem.d)


def compute_max_excess(problem, paths):
    """Return the largest error minus noise term, over the steps that follow a good iterate."""
    errors = problem.error(paths.theta)
    noise_norms = np.linalg.norm(decompose_error(problem, paths).martingale, axis=2)
    good = np.logical_and.accumulate(errors <= 2 * EARLY_R_WC, axis=1)
    excess = errors[:, 1:] - noise_norms[:, 1:]
    return excess[good[:, :-1]].max()


# %%
ENUMERATION_DEPTHS = [7, 13, 7]  # one for each of fixed_problems
EARLY_HORIZON = 200
EARLY_RUN_COUNT = 200

enumerated_excesses = []
for example, depth in zip(fixed_problems, ENUMERATION_DEPTHS, strict=True):
    start = compute_boundary_point(example, EARLY_R_WC)
    enumeration = enumerate_paths(example, depth, first=EARLY_N_0, start=start)
    enumerated_excesses.append(compute_max_excess(example, enumeration.paths))

main_start = compute_boundary_point(main_problem, EARLY_R_WC)
main_paths = sample_paths(
    main_problem, EARLY_HORIZON, EARLY_RUN_COUNT, seed, first=EARLY_N_0, start=main_start
)
sampled_excess = compute_max_excess(main_problem, main_paths)


# %%
def compute_excess_bound(constants):
    """Return R_wc + D(n_0) at EARLY_R_WC and EARLY_N_0."""
    D = section_5.discretization.evaluate_mpmath(constants, R_wc=EARLY_R_WC, n_prime=EARLY_N_0)
    return EARLY_R_WC + D


fixed_excess_bounds = [compute_excess_bound(constants) for constants in fixed_constants]
main_excess_bound = compute_excess_bound(section_5.compute_noise_constants(main_problem))
claim.compare(
    "Every short path of three problems",
    enumerated_excesses,
    "<=",
    fixed_excess_bounds,
    within=1.2,
    exhaustive=True,
    eq=[30],
)
claim.compare("Sampled paths of the chosen problem", sampled_excess, "<=", main_excess_bound)

# %% [markdown]
# Last, the lemma itself, on `flip` with $\lambda=0.45$ and $n_0=330{,}000$, where its bound is below one. We follow 500 updates from the
# boundary of the ball of Lemma 5.4. No path can leave the large ball that soon, as the exercise shows, so this check
# could not reject any bound. The constants rest on the derivation above.

# %%
LATE_N_0 = 330_000
LATE_R_WC = LATE_N_0 + 1  # on flip, C_* R_0 = 1
LATE_HORIZON = 500
LATE_RUN_COUNT = 1000

late_start = compute_boundary_point(flip, LATE_R_WC)
late_paths = sample_paths(
    flip, LATE_HORIZON, LATE_RUN_COUNT, seed, first=LATE_N_0, start=late_start
)
max_late_errors = flip.error(late_paths.theta).max(axis=1)

# %%
leaves_ball = max_late_errors > concentration.ball_radius.evaluate_float64(R_wc=LATE_R_WC)
P_mid = concentration.mid_slow.evaluate_mpmath(flip_constants, n_0=LATE_N_0)
claim.sample("The frequency of an exit from the large ball", leaves_ball, "<=", P_mid, naive=True)

# %% tags=["figure"]
plotted_groups = range(13, 41)
plotted_sizes = np.array(
    [count_group_members(group, candidates=range(80)) for group in plotted_groups]
)
plotted_size_bounds = concentration.group_size.evaluate_float64(i=plotted_groups, lam=FLIP_LAM)
oversized_count = np.count_nonzero(plotted_sizes > plotted_size_bounds)

n_0_grid = np.linspace(2e4, 6e5, 25)
grid_constants = [copy.replace(fixed_constants[0], n_0=count, R_wc=count + 1) for count in n_0_grid]
log_bounds = log10([compute_bound_chain(constants) for constants in grid_constants])

# %% tags=["headline"]
figure, (count_axes, bound_axes) = create_figure(2)
count_style = STYLE["simulation"] | {"color": STYLE["exact"]["color"]}
count_axes.plot(plotted_groups, plotted_sizes, label="true size of the group", **count_style)
count_axes.plot(plotted_groups, plotted_size_bounds, label="as printed", **STYLE["paper"])
count_axes.set(
    xlabel="group $i$",
    ylabel="group size",
    yticks=[1, 2],
    ylim=(0.7, 2.3),
    title="The count in (31)",
)

thousands = n_0_grid / 1e3
bound_axes.plot(thousands, log_bounds[:, -1], label="as printed", **STYLE["paper"])
bound_axes.plot(thousands, log_bounds[:, 0], label="the integral", **STYLE["repaired"])
bound_axes.set(
    xlabel="$n_0$, in thousands", ylabel=r"$\log_{10}$ of the bound", title="The lemma's bound"
)
display_figure(
    figure,
    "(a) Many groups have two members, above the claimed bound. (b) The integral that bounds the sum stays below the printed bound.",
)
display_markdown(
    rf"The `flip` problem, with step sizes $1/(n+1)$ and decay rate $\lambda={FLIP_LAM}$. "
    r"(a) The paper's proof sums over the iterations $n$ in groups: group $i$ has "
    r"$\lfloor(n+1)^{2\lambda}\rfloor=i$. Step (31) bounds the size of each, but "
    f"{oversized_count} of these {len(plotted_groups)} groups are larger. "
    "(b) Two bounds on the probability of leaving the ball after iteration $n_0$: the lemma's, and a "
    "smaller integral that does not need (31)."
)

# %% [markdown]
# ## Exercise
#
# Show that $\mathcal E^{\mathrm{mid}}$ is empty if $n_1\le n_0+1$.
#
# :::{dropdown} Solution
# By Lemma 5.4, $\lVert\theta_n-\theta^*\rVert\le(n+1)C_*R_0$ on every path. For $n\le n_0+n_1\le2n_0+1$ that is at most
# $2(n_0+1)C_*R_0=2R_{\mathrm{wc}}(n_0)$. So the first $n_0+1$ events in the union $\mathcal E^{\mathrm{mid}}$ are empty, although they have the largest bounds in (30).
# :::

# %% [markdown] tags=["symbols"]
# - $F(n)$, $F$: A positive function whose decrement bounds term $n$ of a tail sum
# - $q$: The exponent $(1-2\lambda)/(2\lambda)$
# - $i_0$: The index $\lfloor(n_0+1)^{2\lambda}\rfloor$ of the first group of terms in (33)
# - $x$, $y$: Real variables
