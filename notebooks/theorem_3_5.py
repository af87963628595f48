# %% [markdown]
# # Theorem 3.5: the concentration bound
#
# **True as printed; the last lines of its proof need two small repairs.** The theorem gives a sample size $N$ after which, with high probability, every iterate
# of TD(0) is within $\epsilon$ of the fixed point $\theta^*$. It assumes A2, the paper's bounds on the features and the rewards. The order of $N$ is as claimed, with no hidden
# logarithm. At a useful accuracy, its constant puts $N$ beyond any simulation.

# %% tags=["parameters"]
problem = "garnet"
seed = 0

# %%
import copy
from dataclasses import dataclass

import numpy as np
import sympy as sp
from IPython.display import display

import td0lib as td
from td0lib.checks.axioms.probability import union_bound
from td0lib.checks.claim import Claim
from td0lib.checks.kernel.rules import generalize
from td0lib.checks.kernel.syntax import (
    DIMENSION,
    HALF,
    all_of,
    equal,
    exists,
    exp,
    implies,
    log,
    maximum,
    minimum,
    norm,
    probability,
)
from td0lib.checks.kernel.terms import REAL, make_variable
from td0lib.checks.proofs.evaluation import Evaluator
from td0lib.checks.proofs.formulas import definition
from td0lib.checks.proofs.instances import check_instance
from td0lib.checks.proofs.proof import Proof
from td0lib.model.limits import MAX_COUNT
from td0lib.publish.formatting import STYLE, escape_markdown, format_number
from td0lib.publish.notebook.figures import create_figure, display_figure
from td0lib.publish.notebook.text import display_markdown, display_table
from td0lib.publish.statement.box import display_statement
from td0lib.statements import lemma_5_6, lemma_5_8, lemma_5_9, lemma_B_1, theorem_3_5
from td0lib.statements.models import build_model
from td0lib.statements.section_5 import (
    R_0,
    C_m2_slow,
    C_star,
    K_lambda,
    K_m,
    R_wc,
    after_event,
    convert_formula,
    delta,
    epsilon,
    least_n_0,
    mid_event,
    n_1,
    power_n_0,
    success_event,
)
from td0lib.statements.setting import error, lam, n, omega
from td0lib.statements.theorem_3_5 import (
    restart_count,
    sample_size,
    second_phase_count,
    start_count,
)
from td0lib.theory import symbols
from td0lib.theory.formula import log10, make_symbol
from td0lib.theory.paper import concentration, section_5

claim = Claim("theorem-3.5")
main_problem = td.load(problem).rescaled().reduced()

# %% [markdown]
# ## The statement

# %% tags=["proof"]
statement = theorem_3_5.state_printed()
display_statement(statement)

# %% [markdown]
# So with probability at least $1-\delta$, TD(0) is within $\epsilon$ of $\theta^*$ at every iteration from $N(\epsilon,\delta)$ on. It needs no projection, and its
# step sizes do not depend on the problem. The failure probability $\delta$ enters only through $L=\ln(1/\delta)$, but $L$ and $1/\epsilon$ have the exponent $1+1/\lambda$, which is above 3.
#
# The paper derives two of these hypotheses, "Martingale noise" and "Decay of the ODE", which our formal proof assumes. Its i.i.d. samples make the noise
# [a martingale difference sequence](section_2.ipynb), and the Jordan form of $A$ gives a $K_\lambda$ that satisfies (17). Both $N$ and $K$ depend on $K_\lambda$.
#
# ### How to read the order
#
# The paper says that *there is* an $N(\epsilon,\delta)=\tilde O(\mathcal N)$, where

# %%
display(concentration.order)

# %% [markdown]
# The statement above says more in two ways.
#
# - **$N$ is explicit**, for every $\epsilon>0$ and $\delta\in(0,1)$. It is $n_0+n_1+1$, where $n_0$ and $n_1$ are the paper's $N_0$ and $N_1$ of (40) and (41), repaired and rounded up.
# - **$\tilde O(\mathcal N)$ is read as $N\le K\mathcal N$**, for all $\epsilon\le1$ and $\delta\le1/e$. The constant $K$ may depend on the problem, on
#   $\theta_0$ and on $\lambda$, but not on $\epsilon$ or $\delta$. The tilde would allow logarithmic factors too, but none is needed. The formula
#   for $K$ is under "The order", below.
#
# Some range is needed, since $\mathcal N$ tends to zero as $\epsilon\to\infty$ or $\delta\to1$. Nothing is lost: a guarantee for $\epsilon=1$ or $\delta=1/e$ is
# also one for any larger value.
#
# ## The proof
#
# Call an iterate farther than $\epsilon$ from $\theta^*$ a *miss*, and call the ball of radius $2R_{\mathrm{wc}}(n_0)$ around $\theta^*$ the *large ball*. A *late miss* is one after iteration $n_0+n_1$. A path with a late miss has either left the large ball between iterations $n_0$ and $n_0+n_1$
# (an *early exit*, the event $\mathcal E^{\mathrm{mid}}$), or stayed in it and missed afterwards (the event $\mathcal E^{\mathrm{after}}$). The proof has four parts.
#
# 1. The first phase, of $n_0$ updates: choose $n_0$ so that $\mathcal E^{\mathrm{mid}}$ has probability at most $\delta/2$.
# 2. The second phase, of $n_1$ updates: choose $n_c$ and $n_1$ so that $\mathcal E^{\mathrm{after}}$ does too. From iteration $n_c$ on, the path is compared with a solution of the ODE $\dot\theta=b-A\theta$.
# 3. The guarantee: add the two probabilities.
# 4. The order: bound $n_0+n_1+1$.
#
# The paper treats $\lambda<1/2$ and $\lambda>1/2$, and has no constants for $\lambda=1/2$. [A2 allows only the first case](lemma_5_8.ipynb), since it gives $\lVert A\rVert\le1/2$.

# %% tags=["proof"]
first_proof = Proof(theorem_3_5.state_first_phase())
slow_rate = first_proof.show(
    "A2 bounds the decay rate", first_proof.use(lemma_5_8.state_slow_rate())
)

# The three proofs on this page have the same hypotheses, so they can share facts.
basic_signs = first_proof.derive(all_of(C_star() >= 1, R_0() >= 1, K_m() > 0), C_star, R_0, K_m)
signs = [
    slow_rate,
    basic_signs,
    first_proof.derive(C_m2_slow() > 0, C_m2_slow, basic_signs, slow_rate),
    first_proof.derive(least_n_0() >= 0, least_n_0, basic_signs),
    first_proof.derive(power_n_0() >= 1, power_n_0),
]
first_proof.know(*signs)

# %% [markdown]
# The bounds on both events will contain a factor $B^{1/(2\lambda)}e^{-m/c}$, where $B$ and $c$ are positive and $m$ is an iteration that we choose. So one threshold on $m$ tells when either factor is at most a target $x\le1$.
# Take logarithms, and use $x^{1/(2\lambda)}\le x$, which holds as $\lambda<1/2$.

# %% tags=["proof"]
B, c, m, x = (make_variable(name, REAL) for name in "Bcmx")
p = 1 / (2 * lam)
is_past_threshold = c * p * log(B / x) <= m
with first_proof.assuming(all_of(B > 0, c > 0, x > 0, x <= 1), is_past_threshold) as scope:
    exponent_bound = first_proof.multiply(scope.facts[1], 1 / c)
    power_bound = first_proof.derive_by_logarithms(B**p * exp(-m / c) <= x**p, exponent_bound)
    logarithm_bound = first_proof.multiply(first_proof.derive(p >= 1), -log(x))
    higher_power = first_proof.derive_by_logarithms(x**p <= x, logarithm_bound)
    tail = first_proof.derive(B**p * exp(-m / c) <= x, power_bound, higher_power)
    first_proof.show("The threshold at which the bound is at most $x$", tail)
tail_bound = scope.discharge(tail, B, c, m, x)

# %% [markdown]
# ### The first phase
#
# [Lemma 5.9](lemma_5_9.ipynb) bounds the probability of $\mathcal E^{\mathrm{mid}}$ by $P_{\mathrm{printed}}$, for $n_0\ge\underline n_0$ and $n_0\ge n_\lambda$. Its power of $n_0+1$ is at most one, and the rest is $2d^2B^{1/(2\lambda)}e^{-m/c}$ with $m=n_0$.
# For $x=\delta/(4d^2)$ the threshold on $m$ is $n_{\mathrm{mid}}$. The largest of the three lower bounds on $n_0$ is $N_0$, and $n_0(\delta)=\lceil N_0\rceil$.

# %%
display(concentration.mid_slow_printed, concentration.noise_n_0_slow, concentration.N_0)

# %% tags=["proof"]
d = DIMENSION
C = d**3 * C_m2_slow() ** 2
tail_level = delta / (4 * d**2)
start = start_count(delta)
mid_threshold = convert_formula(concentration.noise_n_0_slow)
delta_range = (delta > 0) & (delta < 1)

start_is_late = first_proof.derive((start >= least_n_0()) & (start >= power_n_0()), start_count)
start_is_positive = first_proof.derive(start >= 1, start_is_late)
start_is_past_threshold = first_proof.derive(start >= mid_threshold, start_count)
denominator_bound = first_proof.derive((start + 1) ** (lam - HALF) <= 1)
with first_proof.assuming(delta_range):
    level_bound = first_proof.derive(tail_level <= 1, first_proof.derive(d**2 >= 1))
    level_value = first_proof.derive(equal(2 * d**2 * tail_level, delta / 2))

# %% tags=["proof"]
with first_proof.assuming(delta_range, n_1 >= 1) as scope:
    mid_instance = tail_bound(8 * C / lam, 64 * C, start, tail_level)
    mid_tail = first_proof.derive(
        mid_instance.formula.arguments[1], mid_instance, start_is_past_threshold, level_bound
    )
    mid_tail = first_proof.multiply(mid_tail, denominator_bound)
    mid_probability_bound = first_proof.derive(
        probability(omega, mid_event(start, n_1, omega)) <= delta / 2,
        first_proof.use(lemma_5_9.state_printed(), start_is_late, n_0=start),
        first_proof.multiply(mid_tail, 2 * d**2),
        level_value,
    )
    first_proof.show("An early exit is unlikely", mid_probability_bound, eq=[40])
mid_bound = scope.discharge(mid_probability_bound, delta, n_1)

# %% [markdown]
# Only $n_{\mathrm{mid}}$ depends on $\delta$, and it has the form $a(\beta+L)$. So $n_0(\delta)$ grows at most like $L$.


# %% tags=["proof"]
@definition("a")
def mid_slope():
    """The slope of n_mid as a function of L."""
    return 32 * C / lam


@definition(r"\beta")
def mid_offset():
    """The part of the logarithm in n_mid that is free of delta."""
    return log(32 * d**2 * C / lam)


@definition("K_0")
def start_constant():
    """The constant in the order of n_0."""
    return 1 + least_n_0() + power_n_0() + mid_slope() * (1 + abs(mid_offset()))


# %% tags=["proof"]
def show_definitions(owner, title, definitions):
    """Display the defining equations of some constants as one step of the proof `owner`."""
    equations = [owner.unfold(constant()) for constant in definitions]
    conjunction = all_of(*(equation.formula for equation in equations))
    owner.show(title, owner.derive(conjunction, equations))


show_definitions(first_proof, "The constants for $n_0$", [mid_slope, mid_offset, start_constant])

# %% tags=["proof"]
L = log(1 / delta)
clipped_L = maximum(1, L)
slope_sign = first_proof.derive(mid_slope() > 0, mid_slope)
with first_proof.assuming(delta_range) as scope:
    mid_logarithm = log(32 * d**2 * C / (delta * lam))
    mid_split = first_proof.derive(equal(mid_logarithm, mid_offset() + L), mid_offset)
    mid_growth = first_proof.derive(mid_offset() + L <= (1 + abs(mid_offset())) * clipped_L)
    start_order = first_proof.derive(
        start <= start_constant() * clipped_L,
        first_proof.derive(
            equal(mid_threshold, mid_slope() * (mid_offset() + L)), mid_slope, mid_split
        ),
        first_proof.multiply(mid_growth, mid_slope(), slope_sign),
        first_proof.multiply(first_proof.derive(clipped_L >= 1), 1 + least_n_0() + power_n_0()),
        first_proof.derive(mid_slope() * (1 + abs(mid_offset())) * clipped_L >= 0, slope_sign),
        start_count,
        start_constant,
    )
    first_proof.show("The order of $n_0$", start_order, eq=[40])
start_bound = scope.discharge(start_order, delta)

# %% [markdown]
# [Theorem 3.6](theorem_3_6.ipynb) uses these two facts on their own, so we record them as a statement. Its $K$ is $K_0$.

# %% tags=["proof"]
start_claim = first_proof.statement.conclusion.arguments[0]
start_size = first_proof.exhibit(
    start_claim, start_constant(), start_bound, generalize(start_is_positive, delta)
)
first_proof.close(start_size, mid_bound)

# %% [markdown]
# ### The second phase
#
# [Lemma B.1](lemma_B_1.ipynb) bounds the probability of $\mathcal E^{\mathrm{after}}$. As repaired on its page, it needs $\epsilon\le2R_{\mathrm{wc}}$, where $R_{\mathrm{wc}}$ means $R_{\mathrm{wc}}(n_0)$. This is the first repair: we prove the guarantee for the radius
# $r=\min(\epsilon,2R_{\mathrm{wc}})$, which implies it for $\epsilon$. The lemma also needs $n_c\ge n_{\mathrm{disc}}$ and $n_1\ge N_1$, and its
# bound is at most $\delta/2$ once $n_c\ge n_{\mathrm{after}}$. We substitute $r$ for $\epsilon$ in these formulas, and take $n_c=\lceil N_c\rceil$ and then $n_1=\lceil N_1\rceil$.

# %%
display(concentration.drift_n_c, concentration.noise_n_c_slow, concentration.N_c, concentration.N_1)

# %% tags=["proof"]
proof = Proof(statement)
worst_radius = R_wc(start)
r = theorem_3_5.accuracy(epsilon, delta)
restart = restart_count(epsilon, delta)
second_phase = second_phase_count(epsilon, delta)
total_count = sample_size(epsilon, delta)
choices = {"n_0": start, "n_c": restart, "n_1": second_phase, "epsilon": r}

drift_threshold = convert_formula(concentration.drift_n_c, **choices)
after_threshold = convert_formula(concentration.noise_n_c_slow, **choices)
restart_is_late = proof.derive(restart >= drift_threshold, restart_count)
restart_is_past_threshold = proof.derive(restart + 1 >= after_threshold, restart_count)
second_phase_bound = proof.derive(
    second_phase >= convert_formula(concentration.N_1, **choices), second_phase_count
)
signs.append(proof.derive(worst_radius >= start + 1, R_wc, basic_signs))
proof.know(*signs)

# %% [markdown]
# In $N_1$, the base $6K_\lambda R_{\mathrm{wc}}/r$ is then above one, and $n_c\ge R_{\mathrm{wc}}>n_0$. So $n_1\ge1$, as the lemmas require.

# %% tags=["proof"]
power_base = 6 * K_lambda * worst_radius / r
with proof.assuming(epsilon > 0) as scope:
    target = proof.derive(all_of(r > 0, r <= epsilon, r <= 2 * worst_radius), theorem_3_5.accuracy)
    proof.know(target)
    base_bound = proof.derive(
        power_base >= 1, proof.multiply(proof.derive(K_lambda >= 1), worst_radius)
    )
    base_power_bound = proof.derive(power_base ** (1 / lam) >= 1, base_bound)
    second_phase_is_positive = proof.derive(
        second_phase >= 1,
        second_phase_bound,
        proof.multiply(base_power_bound, restart + 1),
        restart_is_late,
        proof.derive(drift_threshold >= worst_radius),
    )
    proof.show("The second phase is not empty", second_phase_is_positive, eq=[41])

# %% [markdown]
# Lemma B.1 bounds the probability of $\mathcal E^{\mathrm{after}}$ by $P_{\mathrm{after}}$. That is again $2d^2B^{1/(2\lambda)}e^{-m/c}$, now with $m=n_c+1$. For $x=\delta/(4d^2)$ the threshold on $m$ is $n_{\mathrm{after}}$.

# %%
display(concentration.after_slow)

# %% tags=["proof"]
with proof.assuming(epsilon > 0, delta_range):
    proof.know(target)
    after_base = 18 * C * worst_radius**2 / (lam * r**2)
    after_instance = tail_bound(after_base, 4 * C / K_lambda**2, restart + 1, tail_level)
    after_tail = proof.derive(
        after_instance.formula.arguments[1], after_instance, restart_is_past_threshold, level_bound
    )
    conditions = [start_is_late, restart_is_late, second_phase_bound, second_phase_is_positive]
    after_probability_bound = proof.derive(
        probability(omega, after_event(start, second_phase, r, omega)) <= delta / 2,
        proof.use(lemma_B_1.state_repaired(), conditions, **choices),
        proof.multiply(after_tail, 2 * d**2),
        level_value,
    )
    proof.show("A late miss is unlikely", after_probability_bound, eq=[40])

# %% [markdown]
# ### The guarantee
#
# The paper ends with $N=N_1$. But $n_1$ counts the steps *after* $n_0$, and [Lemma 5.6](lemma_5_6.ipynb) speaks of $n>n_0+n_1$. This is the second
# repair: $N=n_0+n_1+1$ is the first such step. A miss from $N$ on then lies in one of the two events.


# %% tags=["proof"]
def state_miss(outcome):
    """Return the event that some iterate from N on is outside the ball of radius epsilon."""
    return exists(n, (n >= total_count) & (norm(error(n, outcome)) > epsilon))


with proof.assuming(epsilon > 0):
    proof.know(target, start_is_positive, second_phase_is_positive)
    decomposition = proof.use(lemma_5_6.state_printed(), n_0=start, n_1=second_phase, epsilon=r)
    is_failure = implies(state_miss(omega), ~success_event(start, second_phase, r, omega))
    events = mid_event(start, second_phase, omega) | after_event(start, second_phase, r, omega)
    cover = proof.derive(
        implies(state_miss(omega), events),
        proof.derive(is_failure, success_event, sample_size),
        decomposition(omega),
    )
    proof.show("A late miss lies in one of the two events", cover)

# %% tags=["proof"]
union = union_bound(
    state_miss,
    lambda outcome: mid_event(start, second_phase, outcome),
    lambda outcome: after_event(start, second_phase, r, outcome),
)
with proof.assuming(epsilon > 0, delta_range) as scope:
    miss_probability_bound = proof.derive(
        probability(omega, state_miss(omega)) <= delta,
        proof.apply(union, generalize(cover, omega)),
        proof.apply(mid_bound(delta, second_phase), second_phase_is_positive),
        after_probability_bound,
    )
    proof.show("The union bound", miss_probability_bound)
guarantee = scope.discharge(miss_probability_bound, epsilon, delta)

# %% [markdown]
# ### The order
#
# Now let $\epsilon\le1$ and $L\ge1$, and put $w=L/\epsilon$. Then $r=\epsilon$, as $R_{\mathrm{wc}}\ge1$. We bound $R_{\mathrm{wc}}$, $n_c$ and $N$ in turn, with these constants.
# None contains $\epsilon$ or $\delta$.


# %% tags=["proof"]
@definition(r"\rho")
def radius_constant():
    """The constant in the order of R_wc."""
    return (start_constant() + 1) * C_star() * R_0()


@definition("a'")
def after_slope():
    """The slope of n_after as a function of L."""
    return 2 * C / (lam * K_lambda**2)


@definition(r"\beta'")
def after_offset():
    """The part of the logarithm in n_after that is free of epsilon and delta."""
    return log(72 * d**2 * C / lam)


# %% tags=["proof"]
rho = radius_constant()
logarithm_constant = 1 + abs(after_offset()) + 2 * rho


@definition(r"\kappa")
def restart_constant():
    """The constant in the order of n_c."""
    return 2 + (1 + least_n_0()) * rho + after_slope() * logarithm_constant


@definition("K")
def order_constant():
    """The constant in the order of N."""
    return 2 + restart_constant() * (6 * K_lambda * rho) ** (1 / lam)


# %% tags=["proof"]
order_proof = Proof(theorem_3_5.state_order())
order_proof.know(*signs, slope_sign)
kappa = restart_constant()
positive_constants = [start_constant, radius_constant, after_slope, restart_constant]
for constant in positive_constants:
    order_proof.know(order_proof.derive(constant() > 0, constant))

order_constants = [radius_constant, after_slope, after_offset, restart_constant, order_constant]
show_definitions(order_proof, "The constants for $N$", order_constants)

# %% [markdown]
# The radius $R_{\mathrm{wc}}=(n_0+1)C_*R_0$ grows like $n_0$.

# %% tags=["proof"]
w = L / epsilon
# The facts of the guarantee assume exactly `epsilon > 0`, so it stays a separate assumption.
small_range = [epsilon > 0, all_of(epsilon <= 1, delta > 0, delta <= exp(-1))]
with order_proof.assuming(*small_range):
    L_bound = order_proof.derive(L >= 1, order_proof.derive(log(delta) <= log(exp(-1))))
    w_bound = order_proof.derive(w >= L, L_bound)
    same_radius = order_proof.derive(equal(r, epsilon), theorem_3_5.accuracy)
    start_growth = order_proof.derive(
        start + 1 <= (start_constant() + 1) * L,
        order_proof.apply(start_bound(delta)),
        order_proof.derive(equal(clipped_L, L), L_bound),
        L_bound,
    )
    scaled_start = order_proof.multiply(start_growth, C_star() * R_0())
    radius_order = order_proof.derive(worst_radius <= rho * L, scaled_start, R_wc, radius_constant)
    order_proof.show("The order of the radius", radius_order)

# %% [markdown]
# So $u=R_{\mathrm{wc}}/\epsilon$ is at most $\rho w$. The two lower bounds on $n_c$ are $n_{\mathrm{disc}}=R_{\mathrm{wc}}+\underline n_0u$ and $n_{\mathrm{after}}=a'(\beta'+L+2\ln u)$. Since
# $\ln u\le u$, each is at most a constant times $w$. This is why the order has no factor $\ln(1/\epsilon)$.

# %% tags=["proof"]
u = worst_radius / epsilon
discretization_lower_bound = convert_formula(concentration.drift_n_c, n_0=start)
with order_proof.assuming(*small_range):
    ratio_order = order_proof.derive(u <= rho * w, order_proof.multiply(radius_order, 1 / epsilon))
    smaller_radius = order_proof.derive(equal(minimum(epsilon, worst_radius), epsilon))
    drift_order = order_proof.derive(
        discretization_lower_bound <= (1 + least_n_0()) * rho * w,
        order_proof.derive(
            equal(discretization_lower_bound, worst_radius + least_n_0() * u), smaller_radius
        ),
        radius_order,
        order_proof.multiply(w_bound, rho),
        order_proof.multiply(ratio_order, least_n_0()),
    )

# %% tags=["proof"]
noise_lower_bound = convert_formula(concentration.noise_n_c_slow, n_0=start)
after_logarithm = log(72 * d**2 * C * u**2 / (delta * lam))
with order_proof.assuming(*small_range):
    order_proof.know(L_bound, w_bound)
    logarithm_order = order_proof.derive(
        after_logarithm <= logarithm_constant * w,
        order_proof.derive(equal(after_logarithm, after_offset() + L + 2 * log(u)), after_offset),
        ratio_order,
        order_proof.multiply(order_proof.derive(w >= 1), abs(after_offset())),
    )
    noise_order = order_proof.derive(
        noise_lower_bound <= after_slope() * logarithm_constant * w,
        order_proof.derive(equal(noise_lower_bound, after_slope() * after_logarithm), after_slope),
        order_proof.multiply(logarithm_order, after_slope()),
    )

# %% tags=["proof"]
with order_proof.assuming(*small_range):
    order_proof.know(L_bound, w_bound)
    restart_value = order_proof.rewrite(order_proof.unfold(restart), same_radius)
    restart_order = order_proof.derive(
        restart + 1 <= kappa * w, restart_value, drift_order, noise_order, restart_constant
    )
    order_proof.show("The order of $n_c$", restart_order, eq=[40])

# %% [markdown]
# In $N=n_0+n_1+1$, the $n_0$ cancels against the one in $N_1$. Rounding up adds at most 1.

# %% tags=["proof"]
with order_proof.assuming(*small_range):
    total = order_proof.derive(
        total_count <= (restart + 1) * power_base ** (1 / lam) + 2,
        sample_size,
        second_phase_count,
        second_phase_is_positive,
    )
    total = order_proof.rewrite(total, same_radius)
    order_proof.show("The two phases together", total)

# %% [markdown]
# Putting in the bounds on $n_c$ and $u$ gives a pure power of $w$.

# %% tags=["proof"]
with order_proof.assuming(B > 0, x > 0) as scope:
    power_goal = x * (B * x) ** (1 / lam) <= B ** (1 / lam) * x ** (1 + 1 / lam)
    power_inequality = scope.discharge(order_proof.derive_by_logarithms(power_goal), B, x)

slow_order = w ** (1 + 1 / lam)
largest_power = (6 * K_lambda * rho * w) ** (1 / lam)
with order_proof.assuming(*small_range) as scope:
    order_proof.know(L_bound, w_bound)
    scaled_ratio = order_proof.multiply(ratio_order, 6 * K_lambda)
    power_order = order_proof.derive((6 * K_lambda * u) ** (1 / lam) <= largest_power, scaled_ratio)
    collected = order_proof.apply(power_inequality(6 * K_lambda * rho, w))
    size_order = order_proof.derive(
        total_count <= order_constant() * slow_order,
        total,
        order_proof.multiply(restart_order, power_order),
        order_proof.multiply(collected, kappa),
        order_proof.derive(slow_order >= 1),
        order_constant,
    )
    order_proof.show("The order of $N$", size_order, eq=[41])
size_bound = scope.discharge(size_order, epsilon, delta)

# %% tags=["proof"]
constant_bound = order_proof.derive(order_constant() >= 1, order_constant)
order_claim = order_proof.statement.conclusion
order_proof.close(order_proof.exhibit(order_claim, order_constant(), size_bound, constant_bound))

# %% [markdown]
# That is the first term of $\mathcal N$, so the same $K$ holds for the maximum. With the guarantee, this is the theorem. Its one axiom is the union bound.

# %% tags=["proof"]
printed_order = convert_formula(concentration.order, L=L)
with proof.assuming(*small_range) as scope:
    first_term = proof.derive(slow_order <= printed_order)
    scaled_term = proof.multiply(first_term, order_constant(), constant_bound)
    printed_size = proof.derive(
        total_count <= order_constant() * printed_order, size_order, scaled_term
    )
printed_bound = scope.discharge(printed_size, epsilon, delta)
size_claim = statement.conclusion.arguments[1]
conclusion_check = proof.close(
    guarantee, proof.exhibit(size_claim, order_constant(), printed_bound, constant_bound)
)

# %% [markdown]
# The hypotheses can be met: the catalog's `flip` problem satisfies them with $\lambda=0.45$. We evaluate the statement on all its sample paths of three updates, with the $K$ of
# the proof. That tests the bound on $N$. It does not test the guarantee, since these paths end long before iteration $N$.

# %% tags=["proof"]
flip_model = build_model(td.load("flip"), lam=0.45)
flip_K = Evaluator(flip_model).evaluate(order_constant())
instance_model = build_model(td.load("flip"), lam=0.45, ranges={"K": [flip_K]})
check_instance("The statement on flip", statement, instance_model)

# %% [markdown]
# ## Where the constants come from
#
# The theorem is now proved. But the proof shows only that $n_0$, $n_c$ and $n_1$ are large enough, and larger values would pass too. The identities below check the exact form of each.
#
# ### The thresholds
#
# Write $P_{\mathrm{mid}}$ for the bound (35) on an early exit. It differs from $P_{\mathrm{printed}}$ only in its denominator, a power of $n_0+1$. At $n_0=n_{\mathrm{mid}}$ its numerator equals $2d^2x^{1/(2\lambda)}$ with $x=\delta/(4d^2)$, which is at most $\delta/2$. The bound of Lemma B.1 has
# the same value at $n_c+1=n_{\mathrm{after}}$.

# %%
tail_power = 1 / (2 * symbols.lam)
value_at_threshold = 2 * symbols.d**2 * (symbols.delta / (4 * symbols.d**2)) ** tail_power
mid_denominator = (symbols.n_0 + 1) ** ((1 - 2 * symbols.lam) / (2 * symbols.lam))
mid_numerator = sp.powsimp(concentration.mid_slow.expr * mid_denominator)
claim.prove(
    r"The numerator of $P_{\mathrm{mid}}$ at $n_0=n_{\mathrm{mid}}$",
    mid_numerator.subs(symbols.n_0, concentration.noise_n_0_slow.expr),
    "==",
    value_at_threshold,
    eq=[40],
)

# %%
claim.prove(
    r"$P_{\mathrm{after}}$ at $n_c+1=n_{\mathrm{after}}$",
    concentration.after_slow(n_c=concentration.noise_n_c_slow.expr - 1),
    "==",
    value_at_threshold,
    eq=[40],
)

# %% [markdown]
# $N_0$ and $N_c$ are the least numbers that meet all their lower bounds, and $N$ is the first iteration that Lemma 5.6 covers, so $N-1=n_0+n_1$.

# %%
start_lower_bounds = [
    concentration.least_n_0_symbol,
    concentration.power_n_0_symbol,
    concentration.noise_n_0_symbol,
]
restart_lower_bounds = [concentration.drift_n_c_symbol, concentration.noise_n_c_symbol]
for count_formula, lower_bounds in [
    (concentration.N_0, start_lower_bounds),
    (concentration.N_c, restart_lower_bounds),
]:
    slacks = [count_formula.expr - lower_bound for lower_bound in lower_bounds]
    claim.prove(
        f"${count_formula.tex}$ meets every lower bound, and one with equality",
        sp.Min(*slacks),
        "==",
        0,
        eq=[38, 40],
    )

# %%
claim.prove(
    "$N-1$ is the last iteration before the guarantee",
    concentration.N.expr - 1,
    "==",
    symbols.n_0 + symbols.n_1,
    names=("N - 1", ""),
    eq=[41],
)

# %% [markdown]
# The radius $r$ is the largest that is enough for the theorem and allowed in Lemma B.1.

# %%
claim.prove(
    "$r$ is the lesser of the two radii",
    concentration.target_radius.expr,
    "==",
    sp.Min(symbols.epsilon, concentration.ball_radius.expr),
    names=("r", ""),
)

# %% [markdown]
# ### The first term of the order
#
# The exponent $1+1/\lambda$ cannot be lowered for this $N$. We have $R_{\mathrm{wc}}\ge n_{\mathrm{mid}}$, which grows like $L$, and $n_c$ is at least a
# constant times $R_{\mathrm{wc}}/\epsilon$.

# %%
claim.prove(
    r"$n_{\mathrm{disc}}$ for a small $\epsilon$",
    concentration.drift_n_c.expr,
    "==",
    symbols.R_wc + concentration.least_n_0_symbol * symbols.R_wc / symbols.epsilon,
    given=[symbols.epsilon <= symbols.R_wc],
)

# %% [markdown]
# And with $n_c+1=\kappa w$ and $R_{\mathrm{wc}}=\rho L$, for any constants $\kappa$ and $\rho$, the total $n_0+N_1$ is exactly $\kappa(6K_\lambda\rho)^{1/\lambda}$ times $w^{1+1/\lambda}$.

# %%
rho_symbol = make_symbol("rho", r"\rho")
kappa_symbol = make_symbol("kappa", r"\kappa")
w_expression = concentration.L / symbols.epsilon
total_steps = symbols.n_0 + concentration.N_1.expr
drift_steps = total_steps.subs(
    {symbols.n_c: kappa_symbol * w_expression - 1, symbols.R_wc: rho_symbol * concentration.L}
)
drift_constant = kappa_symbol * (6 * symbols.K_lambda * rho_symbol) ** (1 / symbols.lam)
drift_ratio = drift_steps / drift_constant
claim.prove(
    "$n_0+N_1$ over its constant", drift_ratio, "==", w_expression ** (1 + 1 / symbols.lam), eq=[41]
)

# %% [markdown]
# ### The case $\lambda>1/2$, and the second term
#
# No problem that satisfies A2 needs this case, but its algebra is right. In this subsection only, $C_{m2}$, the two probability bounds and their thresholds have the following values. Each bound equals $\delta/2$ at its threshold.

# %%
display(section_5.C_m2_fast, concentration.mid_fast, concentration.after_fast)
display(concentration.noise_n_0_fast, concentration.noise_n_c_fast)
claim.prove(
    r"$P_{\mathrm{mid}}$ at $n_0=n_{\mathrm{mid}}$, for $\lambda>1/2$",
    concentration.mid_fast(n_0=concentration.noise_n_0_fast.expr),
    "==",
    symbols.delta / 2,
    names=(r"P_{\mathrm{mid}}", ""),
    eq=[38],
)

# %%
claim.prove(
    r"$P_{\mathrm{after}}$ at $n_c+1=n_{\mathrm{after}}$, for $\lambda>1/2$",
    concentration.after_fast(n_c=concentration.noise_n_c_fast.expr - 1),
    "==",
    symbols.delta / 2,
    names=(r"P_{\mathrm{after}}", ""),
    eq=[38],
)

# %% [markdown]
# Here $n_{\mathrm{after}}$ can exceed $n_{\mathrm{disc}}$. Then $n_0+N_1$ is a constant times $u^2(L+2\ln u)$, plus a constant times $u^2$. With $u=\rho w$
# its leading part has order $w^2L=L^3/\epsilon^2$, the second term of (39). Only in this case does the paper's $\tilde O$ hide a logarithm, $\ln u$.

# %%
u_symbol = make_symbol("u")
noise_threshold = concentration.noise_n_c_fast(delta=sp.exp(-concentration.L))
noise_steps = total_steps.subs(symbols.n_c, noise_threshold - 1)
log_factor = sp.log(72 * symbols.d**5 * symbols.C_m2**2) + concentration.L + 2 * sp.log(u_symbol)
claim.prove(
    r"$n_0+N_1$ at $n_c+1=n_{\mathrm{after}}$",
    noise_steps.subs(symbols.R_wc, u_symbol * symbols.epsilon),
    "==",
    18 * symbols.d**3 * symbols.C_m2**2 * u_symbol**2 * log_factor,
    eq=[39],
)

# %%
drift_term = sp.powsimp(drift_ratio.subs({rho_symbol: 1, symbols.K_lambda: 1, kappa_symbol: 1}))
noise_term = w_expression**2 * concentration.L
order_check = claim.prove(
    "The larger of the two terms is the printed order",
    sp.Max(drift_term, noise_term),
    "==",
    concentration.order.expr,
    eq=[39],
)

# %% [markdown]
# ## Where the printed choice of $N$ fails
#
# For a very large $\epsilon$, the printed $N_1$ is negative, so it is not an $n_1\ge1$ that the lemmas accept. Here is the catalog's `flip`
# problem in exact arithmetic, with $\lambda=9/20$, $\delta=1/20$ and $\epsilon=10^8$. The left side is $N_1$.


# %%
def substitute_in_order(formulas, initial_values):
    """Extend `initial_values`, by symbol name, with the unsimplified value of each formula."""
    values = dict(initial_values)
    with sp.evaluate(False):
        for name, formula in formulas.items():
            substitutions = {symbol: sp.S(values[symbol.name]) for symbol in formula.arguments}
            values[name] = formula.expr.xreplace(substitutions)
    return values


# %%
gamma = sp.Rational(99, 100)
A = sp.Rational(1, 4) * (1 + gamma * sp.Rational(98, 100))
witness_parameters = {
    "d": 1,
    "lam": sp.Rational(9, 20),
    "delta": sp.Rational(1, 20),
    "epsilon": 10**8,
    "K_lambda": 1,
    "C_star": 1,
    "R_0": 1,
    "gamma": gamma,
    "norm_A": A,
    "norm_A_inv": 1 / A,
    "norm_b": 0,
}

# %%
printed_definitions = {
    "K_m": section_5.K_m,
    "C_m2": section_5.C_m2_slow,
    "least_n_0": section_5.least_n_0,
    "power_n_0": concentration.power_n_0,
    "noise_n_0": concentration.noise_n_0_slow,
    "n_0": concentration.N_0,
    "n": concentration.N_0,  # the argument of R_wc
    "R_wc": section_5.R_wc,
    "drift_n_c": concentration.drift_n_c,
    "noise_n_c": concentration.noise_n_c_slow,
    "n_c": concentration.N_c,
    "n_1": concentration.N_1,
}
witness_values = substitute_in_order(printed_definitions, witness_parameters)
witness = claim.certify("The printed $N_1$ is negative", witness_values["n_1"], "<", 0)

# %% [markdown]
# This breaks the argument, not the guarantee. By Lemmas 5.4 and 5.9 the whole path stays within $2R_{\mathrm{wc}}$, except with probability
# $\delta/2$. So for $\epsilon\ge2R_{\mathrm{wc}}$, any $N$ will do.

# %% tags=["proof"]
claim.erratum(
    "proof",
    "Proof of Theorem 3.5, after (39) and (41)",
    printed=r"$N(\epsilon,\delta)=N_1$, for every $\epsilon>0$.",
    why=r"The argument covers the steps $n>n_0+n_1$, not $n\ge n_1$. It also uses Lemma B.1, which needs $\epsilon\le2R_{\mathrm{wc}}(n_0)$. "
    r"On the flip problem, with $\lambda=9/20$, $\delta=1/20$ and $\epsilon=10^8$, the printed $N_1$ is negative.",
    repair=r"Replace $\epsilon$ by $\min\{\epsilon,2R_{\mathrm{wc}}(n_0)\}$, round the three counts up, and take $N=n_0+n_1+1$.",
    downstream="None for the theorem, which only says that an $N$ of a certain order exists. We know of no problem on which "
    "the guarantee itself fails with the printed $N$.",
    witness=witness,
    repair_checks=[conclusion_check],
)

# %%
claim.erratum(
    "typo",
    r"Section 5, the summary of the proof of Theorem 3.5 for $\lambda>1/2$",
    printed=r"$n_1=\tilde O\big([(1/\epsilon)\ln(1/\delta)]^{\max\{1+1/\lambda,2\}}\big)$.",
    why=r"The theorem and (39) have $\ln^3(1/\delta)$ beside $1/\epsilon^2$, where this has $\ln^2(1/\delta)$.",
    repair="Use (39).",
    downstream=r"None. The two differ by a logarithm, and A2 rules out $\lambda>1/2$.",
    repair_checks=[order_check],
)

# %% [markdown]
# ## The numbers
#
# Take $\epsilon=0.1$ and $\delta=0.05$, on the five problems of the table below, from the [catalog](../book/catalog.md). The first check evaluates $P_{\mathrm{mid}}$ and $P_{\mathrm{after}}$ at the chosen $n_0$ and $n_c$, and shows the largest value.
# The second shows that the repairs change $N$ by less than 0.1% on the first four problems.

# %%
EPSILON = 0.1
DELTA = 0.05


@dataclass(frozen=True)
class Case:
    """A problem and its lambda. None selects half of the upper limit."""

    problem: td.Problem
    lam: float | None


flip = td.load("flip")
well_conditioned_cases = [
    Case(flip, lam=0.45),
    Case(td.load("coin"), lam=0.19),
    Case(td.load("two-state"), lam=0.05),
]
walk_case = Case(td.load("walk5"), lam=0.004)
main_case = Case(main_problem, lam=None)
cases = [*well_conditioned_cases, walk_case, main_case]


# %%
def compute_repaired_N(constants, radius):
    """Return the repaired N of the theorem for the accuracy `radius` and DELTA."""
    return concentration.compute_integer_sample_counts(constants, epsilon=radius, delta=DELTA).N


printed_constants = [
    concentration.compute_concentration_constants(
        case.problem, case.lam, epsilon=EPSILON, delta=DELTA
    )
    for case in cases
]

# %%
# Both bounds fall with their count, so a smaller count is safe. It keeps exp(-count) quick to evaluate.
MAX_EVALUATED_COUNT = 10**300

probability_bounds = []
for constants in printed_constants:
    counts = concentration.compute_integer_sample_counts(constants, epsilon=EPSILON, delta=DELTA)
    capped_counts = copy.replace(
        counts, n_0=min(counts.n_0, MAX_EVALUATED_COUNT), n_c=min(counts.n_c, MAX_EVALUATED_COUNT)
    )
    P_mid = concentration.mid_slow.evaluate_mpmath(capped_counts)
    P_after = concentration.after_slow.evaluate_mpmath(capped_counts)
    probability_bounds.append([P_mid, P_after])
claim.compare(r"Each bound is at most $\delta/2$", probability_bounds, "<=", DELTA / 2, eq=[40])

repair_ratios = [constants.N / constants.N_1 for constants in printed_constants[:-1]]
claim.compare("The ratio of the repaired to the printed $N$", repair_ratios, "==", 1, rtol=1e-3)

# %% [markdown]
# The measured slope of $\ln N$ against $\ln(1/\epsilon)$, between $\epsilon=10^{-6}$ and $10^{-7}$, is $1+1/\lambda$ on the first three problems. The check shows the one that agrees least.

# %%
slope_constants = printed_constants[: len(well_conditioned_cases)]
coarse_log_N = log10([compute_repaired_N(constants, 1e-6) for constants in slope_constants])
fine_log_N = log10([compute_repaired_N(constants, 1e-7) for constants in slope_constants])
expected_slopes = [1 + 1 / constants.lam for constants in slope_constants]
claim.compare(
    "The measured power of $1/\\epsilon$",
    fine_log_N - coarse_log_N,
    "==",
    expected_slopes,
    rtol=1e-5,
    eq=[41],
)

# %% tags=["figure"]
display_table(
    {
        "Problem": escape_markdown(case.problem.name),
        r"$\lambda$": constants.lam,
        "$N_1$": constants.N_1,
        "$N_c$": constants.N_c,
        "$N_0$": constants.N_0,
        "$C_{m2}$": constants.C_m2,
    }
    for case, constants in zip(cases, printed_constants, strict=True)
)
walk_constants = printed_constants[len(well_conditioned_cases)]
walk_factor = walk_constants.power_n_0 ** (1 / walk_constants.lam)
display_markdown(
    rf"The values of (40) and (41) as printed, for $\epsilon={EPSILON}$ and $\delta={DELTA}$. "
    r"The paper's sample size is $N_1$. The last problem is rescaled to satisfy A2, "
    r"and its $\lambda$ is half the least real part of an eigenvalue of $A$. "
    r"The constant $K$ is itself huge for small $\lambda$. Since $R_{\mathrm{wc}}\ge n_\lambda=2^{1/\lambda}$ is raised to the power $1/\lambda$, "
    rf"$N$ contains the factor $2^{{1/\lambda^2}}$. On `walk5` that factor alone is {format_number(walk_factor)}."
)

# %% [markdown]
# ### Comparison with simulation
#
# The *last exit time* of a path is the iteration of its last miss. The smallest valid $N$ is one more than the $1-\delta$ quantile of that time. We simulate
# a finite horizon, so a later miss is not observed. To keep the quantile within the horizon on slowly converging problems too, $\epsilon$ is here the root-mean-square
# error after 100 updates.

# %%
RADIUS_STEP = 100


def choose_radius(problem):
    """Return the root-mean-square error after RADIUS_STEP updates, or EPSILON if it is zero."""
    rms_error = float(td.exact_mse(problem, RADIUS_STEP, sigma=1)[0] ** 0.5)
    return rms_error if rms_error != 0 else EPSILON


def simulate_last_exits(problem, radius, *, runs, steps):
    """Return, for each run, the last step at which its error exceeds `radius`."""
    simulation = td.simulate(
        problem, steps, sigma=1, runs=runs, seed=seed, epsilon=radius, keep="summary"
    )
    return simulation.last_exit


def compute_empirical_N(last_exits):
    """Return one more than the 1 - DELTA quantile of the last exit times."""
    return np.quantile(last_exits, 1 - DELTA, method="higher") + 1


# %%
HORIZON = 50_000
RUN_COUNT = 200

simulated_cases = [*well_conditioned_cases, main_case]
radii = [choose_radius(case.problem) for case in simulated_cases]
last_exits = [
    simulate_last_exits(case.problem, radius, runs=RUN_COUNT, steps=HORIZON)
    for case, radius in zip(simulated_cases, radii, strict=True)
]

# %%
theorem_sizes = []
for case, radius in zip(simulated_cases, radii, strict=True):
    noise_constants = section_5.compute_noise_constants(case.problem, case.lam)
    theorem_sizes.append(compute_repaired_N(noise_constants, radius))

# N can overflow a float. No simulation is as long as MAX_COUNT, so the cap changes no comparison.
capped_sizes = np.array([float(min(size, MAX_COUNT)) for size in theorem_sizes])
exits_after_N = np.transpose(last_exits) >= capped_sizes
claim.sample(
    "The frequency of a miss from $N$ on",
    exits_after_N,
    "<=",
    [DELTA] * len(simulated_cases),
    naive=True,
)

# %% [markdown]
# That check cannot fail unless $N$ is within the horizon, so it does not test the constants. The
# table adds [this book's own bound](samples_needed.ipynb) on the sample size, for the same step sizes.

# %% tags=["figure"]
rows = []
for index, case in enumerate(simulated_cases):
    simulated_size = compute_empirical_N(last_exits[index])
    is_within_horizon = simulated_size < HORIZON / 2
    envelope_size = td.samples_needed(case.problem, radii[index], DELTA, sigma=1)
    rows.append(
        {
            "Problem": escape_markdown(case.problem.name),
            r"$\epsilon$": radii[index],
            "Simulated $N$": format_number(simulated_size)
            if is_within_horizon
            else "horizon too short",
            "This book's $N$": f"$10^{{{envelope_size.log10_n:.1f}}}$",
            "Theorem 3.5": f"$10^{{{log10(theorem_sizes[index]):.1f}}}$",
        }
    )
display_table(rows)
display_markdown(
    rf"Sample sizes for $\delta={DELTA}$ and step sizes $1/(n+1)$, with $\lambda$ and the rescaling "
    f"of the previous table. The simulated $N$ is one more than the {1 - DELTA:.0%} quantile of the "
    f"last exit time in {RUN_COUNT} runs of {HORIZON:,} updates."
)

# %%
FLIP_HORIZON = 25_000
FLIP_RUN_COUNT = 400

accuracies = [0.4, 0.2, EPSILON, 0.05]
flip_sizes = []
for accuracy in accuracies:
    flip_exits = simulate_last_exits(flip, accuracy, runs=FLIP_RUN_COUNT, steps=FLIP_HORIZON)
    flip_sizes.append(compute_empirical_N(flip_exits))

# %% tags=["headline"]
flip_constants = printed_constants[0]
theorem_log_N = log10([compute_repaired_N(flip_constants, accuracy) for accuracy in accuracies])
envelope_log_N = [
    td.samples_needed(flip, accuracy, DELTA, sigma=1).log10_n for accuracy in accuracies
]

figure, axes = create_figure()
axes.semilogx(accuracies, theorem_log_N, label="Theorem 3.5", **STYLE["paper"])
axes.semilogx(accuracies, envelope_log_N, label="this book's bound", **STYLE["ours"])
axes.semilogx(accuracies, np.log10(flip_sizes), label="simulation", **STYLE["simulation"])
axes.set_xticks(accuracies, map(str, accuracies))
axes.set_xticks([], minor=True)
axes.set(xlabel=r"accuracy $\epsilon$", ylabel=r"$\log_{10}N$", ylim=(0, None))
display_figure(
    figure,
    "The theorem's N lies many orders of magnitude above the simulated last exit time at every accuracy. This book's bound lies slightly above the simulation.",
)
size_at_epsilon = flip_sizes[accuracies.index(EPSILON)]
display_markdown(
    r"The sample size $N$ after which the error stays within $\epsilon$ with probability "
    f"{1 - DELTA:.0%}, for step sizes $1/(n+1)$. The problem, `flip`, has two states and one feature, "
    rf"and its decay rate $\lambda={flip_constants.lam}$ is near the limit of $1/2$ that A2 sets. "
    r"The lower curve is [this book's own bound](samples_needed.ipynb), and the dots are the "
    rf"{1 - DELTA:.0%} quantiles of the simulated iteration from which the error stays within "
    rf"$\epsilon$. At $\epsilon={EPSILON}$ "
    f"the theorem requires {format_number(flip_constants.N)} samples, and {FLIP_RUN_COUNT} "
    f"simulated runs of {FLIP_HORIZON:,} updates give {format_number(size_at_epsilon)}."
)

# %% [markdown]
# A large $N$ is partly unavoidable when $\mu$, the least real part of an eigenvalue of $A$, is small. With these step sizes the error [cannot fall faster than $n^{-\mu}$](section_6.ipynb) in general.
# [Step sizes that decay more slowly](samples_needed.ipynb) avoid that limit.
#
# ## Exercise
#
# On a problem with $\lambda=0.05$, you divide $\epsilon$ by 10. How does $N$ change? What if you square $\delta$ instead?
#
# :::{dropdown} Solution
# The power is $1+1/\lambda=21$, so $N$ grows by a factor near $10^{21}$. Squaring $\delta$ doubles $L$, which multiplies $N$ by at most about
# $2^{21}$. The factor is much smaller while $n_\lambda$ or the constant $\beta$ dominates $N_0$.
# :::

# %% [markdown] tags=["symbols"]
# - $L$: The logarithm $\ln(1/\delta)$
# - $r$: The radius $\min(\epsilon, 2R_{\mathrm{wc}})$ for which the guarantee is proved; not the reward $r_n$
# - $B$, $c$, $m$, $x$: The base, the scale and the count in a bound $B^{1/(2\lambda)}e^{-m/c}$, and its target value
# - $a$, $\beta$: The slope and the offset in $n_{\mathrm{mid}} = a(\beta + L)$
# - $a'$, $\beta'$: The slope and the offset in $n_{\mathrm{after}} = a'(\beta' + L + 2\ln u)$
# - $w$, $u$: The ratios $L/\epsilon$ and $R_{\mathrm{wc}}/\epsilon$
# - $K_0$, $\rho$, $\kappa$: The constants in the orders of $n_0$, $R_{\mathrm{wc}}$ and $n_c$
# - $\mu$: The least real part of an eigenvalue of $A$
