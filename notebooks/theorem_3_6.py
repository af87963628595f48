# %% [markdown]
# # Theorem 3.6: the high-probability rate
#
# **True, once its order symbol is read as an explicit bound.** The theorem turns the sample size of Theorem 3.5 into a rate: with high probability, the
# error of TD(0) falls like a power of the number of updates. Remark 3.7 describes that power correctly, though A2 rules out the change that it
# describes. The error that we measure falls faster than the bound.

# %% tags=["parameters"]
problem = "garnet"
seed = 0

# %%
from fractions import Fraction

import numpy as np
import sympy as sp

import td0lib as td
from td0lib.checks.axioms.probability import probability_monotone
from td0lib.checks.claim import Claim
from td0lib.checks.kernel.rules import generalize
from td0lib.checks.kernel.syntax import (
    HALF,
    define,
    equal,
    exists,
    exp,
    implies,
    log,
    norm,
    probability,
)
from td0lib.checks.kernel.terms import open_binder
from td0lib.checks.proofs.evaluation import Evaluator
from td0lib.checks.proofs.instances import check_instance
from td0lib.checks.proofs.proof import Proof
from td0lib.model.assumptions import check_positive_definite
from td0lib.publish.formatting import STYLE, escape_markdown, format_number
from td0lib.publish.notebook.figures import create_figure, display_figure
from td0lib.publish.notebook.text import display_markdown, display_table
from td0lib.publish.statement.box import display_claim, display_statement
from td0lib.statements import lemma_5_6, lemma_5_8, setting, theorem_3_5, theorem_3_6
from td0lib.statements.models import build_model
from td0lib.statements.section_5 import R_0, C_star, R_wc, ball_radius, delta, good, mid_event
from td0lib.statements.setting import error, k, n, omega
from td0lib.statements.theorem_3_5 import sample_size, start_count
from td0lib.statements.theorem_3_6 import confidence_factor, rate_exponent
from td0lib.theory import symbols
from td0lib.theory.formula import make_symbol
from td0lib.theory.paper import concentration, section_5
from td0lib.theory.symbols import epsilon, lam

claim = Claim("theorem-3.6")
remark = Claim("remark-3.7")
main_problem = td.load(problem).rescaled().reduced()
check_positive_definite(main_problem)

# %% [markdown]
# ## The statement

# %% tags=["proof"]
statement = theorem_3_6.state_printed()
display_statement(statement)

# %% [markdown]
# The probability is for one $n$ at a time. [Theorem 3.5](theorem_3_5.ipynb), which has the same hypotheses, is stronger: it bounds all late iterates at once.
#
# The paper writes an order symbol inside the probability, which at one fixed $n$ is not an event. It says only that $\tilde O$ hides constants of the
# problem and poly-logarithmic terms. We put an explicit function in place of each order symbol.
#
# | The paper | Our reading |
# |---|---|
# | Some function $N_0(\delta)$ | $n_0(\delta)$, the $N_0$ of Theorem 3.5 rounded up |
# | $N_0(\delta)=O(\ln(1/\delta))$ | $n_0(\delta)\le K\,L(\delta)$ for every $\delta\in(0,1)$ |
# | $\lVert\theta_n-\theta^*\rVert=\tilde O(n^{-r})$ | $\lVert\theta_n-\theta^*\rVert\le K\,L(\delta)^2\,n^{-r}$ |
#
# One constant $K$ serves both. It may depend on the problem, the starting point, $\lambda$ and $K_\lambda$, but not on $n$, $\delta$ or
# the path. The only logarithm hidden in $\tilde O$ is $L(\delta)^2$: there is none in $n$. The maximum in $L$ is there because
# $\ln(1/\delta)$ tends to 0 as $\delta$ tends to 1, and $n_0(\delta)$ does not.
#
# ## The proof
#
# Theorem 3.5 gives the sample size $N(\epsilon,\delta)$ for an accuracy $\epsilon$. We invert it, to get the accuracy after $n$ updates.
#
# ### The constants
#
# [A2 forces $\lambda<1/2$](lemma_5_8.ipynb), so the minimum in $r$ is never $1/2$.

# %% tags=["proof"]
proof = Proof(statement)
rate = rate_exponent()
L = confidence_factor(delta)
slow_rate = proof.use(lemma_5_8.state_slow_rate())
rate_value = proof.derive(equal(rate, setting.lam / (1 + setting.lam)), slow_rate, rate_exponent)
proof.show("The exponent under A2", rate_value)
proof.know(proof.derive(rate > 0, rate_value))
proof.know(proof.derive(L >= 1, confidence_factor))
proof.know(proof.derive((C_star() >= 1) & (R_0() >= 1), C_star, R_0))

# %% [markdown]
# The proof of Theorem 3.5 supplies two constants: $K_N$ in the order of $N$, which that page calls $K$, and $K_0$ in the order of $n_0$. Ours is built
# from them, and from $C_*=1+\lVert\theta^*\rVert$ and $R_0=1+\lVert\theta_0-\theta^*\rVert$ of [Lemma 5.4](lemma_5_4.ipynb).


# %% tags=["proof"]
def obtain_constant(name, existence):
    """Return a symbol `name` for a witness of the fact `existence`, and the fact about it."""
    witness, witness_fact = proof.obtain(existence)
    symbol = define(name, name, (), witness)()
    renaming = proof.derive(equal(witness, symbol), symbol.function)
    return symbol, proof.rewrite(witness_fact, renaming)


def select_conjunct(conjunction, index):
    """Return the fact of the conjunct at `index` of the fact `conjunction`."""
    return proof.derive(conjunction.formula.arguments[index], conjunction)


# %% tags=["proof"]
K_N, order_fact = obtain_constant("K_N", proof.use(theorem_3_5.state_order()))
proof.know(select_conjunct(order_fact, 0))
size_bound = proof.show("The order of $N$, from Theorem 3.5", select_conjunct(order_fact, 1))

first_phase = proof.use(theorem_3_5.state_first_phase())
K_0, start_bound = obtain_constant("K_0", select_conjunct(first_phase, 0))
proof.show("The order of $n_0$, from Theorem 3.5", start_bound)
proof.know(proof.derive(K_0 >= 1, start_bound(HALF)))

K = define("K", "K", (), 4 * C_star() * R_0() * K_0 * K_N**rate)()
K_value = proof.show("The constant of this theorem", proof.unfold(K))

# %% [markdown]
# Fix $\delta\in(0,1)$ and $n\ge n_0(\delta)$, and put
#
# $$\epsilon_n=L(\delta)\,(K_N/n)^r.$$
#
# This is the accuracy at which the bound on $N$ equals $n$.

# %% tags=["proof"]
n_0 = start_count(delta)
epsilon_n = define("epsilon_n", r"\epsilon_{#1}", (n, delta), L * (K_N / n) ** rate)(n, delta)
conditions = [delta > 0, delta < 1, n >= n_0]
current_error = norm(error(n, omega))

with proof.assuming(*conditions):
    start_size = proof.derive((n_0 >= 1) & (n_0 <= K_0 * L), start_bound(delta), confidence_factor)
    positive_count = proof.derive(n >= 1, start_size)
    proof.know(positive_count)
    accuracy_value = proof.unfold(epsilon_n)
    positive_accuracy = proof.derive(epsilon_n > 0, accuracy_value)
    proof.know(positive_accuracy)
    reciprocal_rate = proof.derive(equal(rate * (1 + 1 / setting.lam), 1), rate_value)
    required_steps = K_N * (L / epsilon_n) ** (1 + 1 / setting.lam)
    inversion = proof.derive_by_logarithms(
        equal(required_steps, n), accuracy_value, reciprocal_rate
    )
    proof.show("The sample size for that accuracy", inversion)

# %% [markdown]
# ### Late iterations: $\epsilon_n\le1$
#
# The bound on $N$ needs a failure probability of at most $1/e$, so we apply Theorem 3.5 with $e^{-L(\delta)}=\min\{\delta,1/e\}$
# in place of $\delta$.


# %% tags=["proof"]
def bound_probability(event, larger_event, *reasons):
    """Derive Pr(event) <= Pr(larger_event) from `reasons`, which give the inclusion at `omega`."""
    inclusion = generalize(proof.derive(implies(event, larger_event), *reasons), omega)
    monotonicity = probability_monotone(
        lambda outcome: open_binder(probability(omega, event), outcome)[0],
        lambda outcome: open_binder(probability(omega, larger_event), outcome)[0],
    )
    return proof.apply(monotonicity, inclusion)


# %% tags=["proof"]
reduced_delta = exp(-L)
N = sample_size(epsilon_n, reduced_delta)
guarantee = select_conjunct(proof.use(theorem_3_5.state_printed()), 0)

with proof.assuming(*conditions, epsilon_n <= 1):
    proof.know(positive_accuracy)
    log_delta = proof.derive(equal(log(1 / reduced_delta), L))
    small_delta = proof.derive((reduced_delta <= exp(-1)) & (reduced_delta < 1))
    lower_delta = proof.derive_by_logarithms(reduced_delta <= delta, confidence_factor)
    size_at_delta = proof.apply(size_bound(epsilon_n, reduced_delta), small_delta)
    enough_steps = proof.derive(n >= N, proof.rewrite(size_at_delta, log_delta), inversion)
    proof.show("$n$ is at least the sample size", enough_steps)

    some_miss = exists(k, (k >= N) & (norm(error(k, omega)) > epsilon_n))
    one_miss = bound_probability(current_error > epsilon_n, some_miss, enough_steps)
    rare_miss = proof.apply(guarantee(epsilon_n, reduced_delta), small_delta)
    late_goal = probability(omega, current_error > epsilon_n) <= delta
    late_bound = proof.derive(late_goal, one_miss, rare_miss, lower_delta)
    proof.show("The probability bound at late iterations", late_bound)

# %% [markdown]
# ### Early iterations: $\epsilon_n>1$
#
# The paper does not treat these separately, but the bound on $N$ is for small $\epsilon$ only. We use the *large ball* around $\theta^*$ instead, whose radius is $2R_{\mathrm{wc}}(n_0)=2(n_0+1)C_*R_0$. By
# (26) of [Lemma 5.6](lemma_5_6.ipynb), a path that is outside it at iteration $n$ is in the exit event $\mathcal E^{\mathrm{mid}}$, taken with $n_1=n$. And $n_0(\delta)$ was chosen,
# through [Lemma 5.9](lemma_5_9.ipynb), so that this event has probability at most $\delta/2$.

# %% tags=["proof"]
is_outside = current_error > ball_radius(n_0)
first_exit = proof.use(lemma_5_6.state_first_exit(), n_0=n_0, n_1=n)
exit_bound = select_conjunct(first_phase, 1)

with proof.assuming(*conditions):
    not_good = proof.derive(implies(is_outside, ~good(n_0, n_0 + n, omega)), good)
    one_exit = bound_probability(is_outside, mid_event(n_0, n, omega), not_good, first_exit(omega))
    rare_exit = proof.apply(exit_bound(delta, n), positive_count)
    early_bound = proof.derive(probability(omega, is_outside) <= delta / 2, one_exit, rare_exit)
    proof.show("The probability bound at early iterations", early_bound)

# %% [markdown]
# The radius of that ball is linear in $n_0(\delta)$, hence in $L(\delta)$.

# %% tags=["proof"]
scale = 4 * C_star() * R_0() * K_0 * L

with proof.assuming(*conditions):
    shifted_start = proof.derive(n_0 + 1 <= 2 * K_0 * L, start_size)
    scaled_start = proof.multiply(shifted_start, 2 * C_star() * R_0())
    ball_bound = proof.derive(ball_radius(n_0) <= scale, scaled_start, R_wc)
    proof.show("The radius of the large ball", ball_bound)

# %% [markdown]
# ### One radius for both
#
# The theorem's radius is $\epsilon_n$ times that last bound, which is at least 1. So it is at least $\epsilon_n$, and at an early iteration
# it is also at least the radius of the large ball. In both cases the error exceeds it with probability at most $\delta$.

# %% tags=["proof"]
radius = K * L**2 * n**-rate
is_miss = current_error > radius
tail_goal = probability(omega, is_miss) <= delta
base_scale = proof.derive(4 * C_star() * R_0() >= 1)
large_scale = proof.derive(scale >= 1, base_scale)
proof.know(proof.derive(K > 0, K_value))

with proof.assuming(*conditions) as step_scope:
    proof.know(positive_count, positive_accuracy)
    factorization = proof.derive_by_logarithms(
        equal(radius, scale * epsilon_n), K_value, accuracy_value
    )
    proof.show("The theorem's radius", factorization)
    with proof.assuming(epsilon_n <= 1) as late_scope:
        covers_target = proof.derive(epsilon_n <= radius, factorization, large_scale)
        late_miss = bound_probability(is_miss, current_error > epsilon_n, covers_target)
        late_case = late_scope.discharge(proof.derive(tail_goal, late_miss, late_bound))
    with proof.assuming(epsilon_n > 1) as early_scope:
        covers_ball = proof.derive(
            ball_radius(n_0) <= radius, factorization, ball_bound, large_scale
        )
        early_miss = bound_probability(is_miss, is_outside, covers_ball)
        early_case = early_scope.discharge(proof.derive(tail_goal, early_miss, early_bound))
    both_cases = proof.derive(tail_goal, late_case, early_case)

# %% [markdown]
# Finally $K\ge K_0$, so the same constant bounds $n_0(\delta)$.

# %% tags=["proof"]
large_power = proof.derive_by_logarithms(K_N**rate >= 1)
large_factor = proof.multiply(base_scale, large_power)
larger_constant = proof.derive(K_0 <= K, proof.multiply(large_factor, K_0), K_value)

with proof.assuming(delta > 0, delta < 1) as delta_scope:
    short_start = proof.derive(
        n_0 <= K * L, start_bound(delta), proof.multiply(larger_constant, L), confidence_factor
    )
all_starts = delta_scope.discharge(short_start, delta)
all_steps = step_scope.discharge(both_cases, delta, n)
closing_check = proof.close(proof.exhibit(statement.conclusion, K, all_starts, all_steps))

# %% tags=["proof"]
claim.erratum(
    "typo",
    "Theorem 3.6",
    printed=r"$\Pr\{\lVert\theta_n-\theta^*\rVert=\tilde O(n^{-r})\}\ge1-\delta$.",
    why=r"At a fixed $n$ an order symbol is not an event, and this one hides the dependence on $\delta$. The wording is loose, not wrong.",
    repair=r"Read $\lVert\theta_n-\theta^*\rVert\le K\max(1,\ln(1/\delta))^2\,n^{-r}$, with $K$ free of $n$ and $\delta$.",
    downstream="None.",
    repair_checks=[closing_check],
)

# %% [markdown]
# The hypotheses can be met: we evaluate the statement on every short path of the `flip` problem, with $\lambda=0.45$.

# %% tags=["proof"]
INSTANCE_LAM = 0.45
INSTANCE_DELTA = 0.05
INSTANCE_K = 10**6  # above n_0(delta) / L(delta)
INSTANCE_HORIZON = 3

model = build_model(
    td.load("flip"),
    lam=INSTANCE_LAM,
    horizon=INSTANCE_HORIZON,
    ranges={"K": [INSTANCE_K], "delta": [INSTANCE_DELTA]},
)
check_instance("The theorem on flip", statement, model)
first_step = Evaluator(model).evaluate(start_count(Fraction(INSTANCE_DELTA)))
display_markdown(
    rf"This tests the hypotheses and the bound on $n_0(\delta)$, but not the probability: at $\delta={INSTANCE_DELTA}$ the theorem starts at "
    f"step {format_number(first_step)}, and these paths have {INSTANCE_HORIZON} steps. The sections below test its exponent on the exact error and on long paths."
)

# %% [markdown]
# ## Where the exponent and the factor 4 come from
#
# A term of order $\epsilon^{-p}$ in $N$ becomes an accuracy of order $n^{-1/p}$. Theorem 3.5 as printed has two terms, and the slower
# of their two rates is the result.

# %%
order_terms = sp.Max.make_args(concentration.order.expr)
# For a term of order epsilon^-p, this logarithmic derivative is p.
epsilon_powers = [sp.simplify(-epsilon * term.diff(epsilon) / term) for term in order_terms]
term_rates = [1 / power for power in epsilon_powers]
claim.prove(
    "The rate from the two terms of Theorem 3.5",
    sp.Min(*term_rates),
    "==",
    concentration.rate.expr,
    names=("", concentration.rate.tex),
)

# %% [markdown]
# The 4 in $K$ is the least factor for which the radius of the large ball is at most $4C_*R_0n_0$ for every $n_0\ge1$.

# %%
start_symbol = make_symbol("start", "n_0")
large_radius = concentration.ball_radius(R_wc=section_5.R_wc(n=start_symbol))
linear_bound = 4 * symbols.C_star * symbols.R_0 * start_symbol
claim.prove("The factor 4 suffices", large_radius, "<=", linear_bound, given=[start_symbol >= 1])
claim.prove(
    "The factor 4 is attained at $n_0=1$",
    large_radius.subs(start_symbol, 1),
    "==",
    linear_bound.subs(start_symbol, 1),
    names=(r"2 R_{\mathrm{wc}}(1)", ""),
)

# %% [markdown]
# ## Remark 3.7: the role of $\lambda$

# %% tags=["figure"]
display_claim(
    "remark-3.7",
    hypotheses={"Setting": r"that of Theorem 3.6, whose bound falls like $n^{-r}$"},
    conclusion=r"the exponent $r$ increases with $\lambda$ up to $\lambda = 1$, where the ODE limits the rate, and is $1/2$ from there on, where the noise does,",
    where={"The exponent of the rate": concentration.rate},
)

# %% [markdown]
# This is true of the bound. In the sample size, the term with $1/\lambda$ in its exponent is the number of updates in which the ODE $\dot\theta=b-A\theta$
# reaches the accuracy in [Lemma B.1](lemma_B_1.ipynb), and the term with $1/\epsilon^2$ comes from the noise. The first check compares $r$ at $\lambda$ and at a smaller value $x$.

# %%
x = make_symbol("x")
remark.prove(
    "The exponent increases up to $\\lambda=1$",
    concentration.rate(lam=x),
    "<",
    concentration.rate.expr,
    given=[x < lam, lam <= 1],
)
remark.prove(
    "The exponent is constant from $\\lambda=1$ on",
    concentration.rate.expr,
    "==",
    sp.S.Half,
    given=[lam >= 1],
)
remark.prove(
    "For $\\lambda<1$ the ODE's term has the higher power",
    sp.Max(*epsilon_powers),
    "==",
    1 + 1 / lam,
    given=[lam < 1],
)

# %% [markdown]
# No problem that satisfies A2 has $\lambda\ge1/2$, so the theorem never reaches the change that the remark describes. Also, the change
# at $\lambda=1$ is a property of the bound, not of TD(0).
#
# To see that, we use the step sizes $c/(n+1)$ on the `flip` problem. Up to the units of $\theta$, these are the paper's step sizes with features $\sqrt c$ times
# as long. So $c$ scales the one eigenvalue $\mu$ of $A$, and $c>1$ violates A2. We measure the exponent of the exact
# root-mean-square error between $n=10^{10}$ and $10^{12}$. It is $\min(\mu,1/2)$, apart from a logarithmic factor at $\mu=1/2$.


# %%
SLOPE_STEPS = [1e10, 1e12]


def measure_exponent(problem, scale=1.0):
    """Return the decay exponent of the exact root-mean-square error over SLOPE_STEPS."""
    first_mse, last_mse = td.exact_mse(
        problem, SLOPE_STEPS, sigma=1, scale=scale, theta0=problem.theta_star + 1
    )
    decade_count = np.log10(SLOPE_STEPS[1] / SLOPE_STEPS[0])
    return np.log10(first_mse / last_mse) / (2 * decade_count)


# %%
EXPONENT_TOLERANCE = 0.025  # allows for the logarithm at the eigenvalue 1/2

flip = td.load("flip")
coin = td.load("coin")
eigenvalues = np.array([0.1, 0.25, 0.4, 0.5, 0.6, 0.75, 1, 1.5])
step_scales = eigenvalues / flip.min_eigenvalue_real_part
flip_exponents = np.array([measure_exponent(flip, scale) for scale in step_scales])
exponent_check = remark.compare(
    "The measured exponent",
    flip_exponents,
    "==",
    np.minimum(eigenvalues, 0.5),
    atol=EXPONENT_TOLERANCE,
)

# %%
remark.compare(
    "The theorem's exponent is no larger",
    concentration.rate.evaluate_float64(lam=eigenvalues),
    "<=",
    flip_exponents,
    rtol=1e-6,
    within=1.001,
)
remark.erratum(
    "typo",
    "Remark 3.7",
    printed=r"Theorem 3.6 is said to show that the rate improves up to $\lambda=1$, where the noise takes over from the ODE.",
    why=r"The remark is true of the theorem's formula. But A2 allows only $\lambda<1/2$, so the theorem never reaches that point. Outside A2, the exact error of "
    r"TD(0) on a two-state problem already falls like $n^{-1/2}$ once the eigenvalue exceeds $1/2$.",
    repair=r"Add that $\lambda<1/2$ under A2, and that the change at $\lambda=1$ belongs to the bound.",
    downstream="None.",
    repair_checks=[exponent_check],
)

# %% [markdown]
# Remark 3.8 compares these theorems with another paper. It makes no claim of its own about TD(0), and this book does not check it.
#
# ## The numbers
#
# Under A2 the measured exponent is close to $\mu$, the least real part of an eigenvalue of $A$. The theorem's best exponent
# is $\mu/(1+\mu)$. For small $\mu$ the two hardly differ, so the bound is loose in its constant, not in its rate.

# %%
fixed_problems = [flip, coin, td.load("two-state")]
problems = [*fixed_problems, main_problem]
min_real_parts = np.array([example.min_eigenvalue_real_part for example in problems])
measured_exponents = np.array([measure_exponent(example) for example in problems])

# %%
claimed_exponents = concentration.rate.evaluate_float64(lam=min_real_parts)
claim.compare(
    "On three fixed problems, the claimed exponent is no larger",
    claimed_exponents[: len(fixed_problems)],
    "<=",
    measured_exponents[: len(fixed_problems)],
    within=1.1,
)

# %% tags=["figure"]
display_table(
    {
        "Problem": escape_markdown(example.name),
        r"$\mu$": min_real_parts[index],
        "Theorem 3.6": claimed_exponents[index],
        "Measured": measured_exponents[index],
    }
    for index, example in enumerate(problems)
)
first_decade, last_decade = np.log10(SLOPE_STEPS)
slope_range = f"$n=10^{{{first_decade:.0f}}}$ and $10^{{{last_decade:.0f}}}$"
display_markdown(
    "Decay exponents for step sizes $1/(n+1)$; the last problem is rescaled for A2. The measured "
    f"one is the slope of the exact root-mean-square error between {slope_range}, from "
    r"$\theta^*$ plus 1 in each coordinate. Where several eigenvalues are small, it mixes them."
)

# %% [markdown]
# The theorem is about quantiles, not mean squares, so we also simulate. Its bound is too large for a simulation to test. On `flip` we keep its exponent
# $r$, scale it to pass through twice the root-mean-square error at $n=100$, and test that at most 5% of the paths are above it later.

# %%
RUN_COUNT = 600
DELTA = 0.05

steps = np.array([100, 1_000, 10_000, 100_000])
simulation = td.simulate(flip, steps, sigma=1, runs=RUN_COUNT, seed=seed)
errors = flip.error(simulation.theta)
exact_rms = np.sqrt(td.exact_mse(flip, steps, sigma=1))

# %%
r = concentration.rate.evaluate_float64(lam=flip.min_eigenvalue_real_part)
lowered_bound = 2 * exact_rms[0] * (steps / steps[0]) ** -r
is_above_bound = errors[:, 1:] > lowered_bound[1:]
claim.sample(
    "The fraction of paths above the scaled bound", is_above_bound, "<=", [DELTA] * len(steps[1:])
)

# %%
claim.sample("The simulated mean square is not above the exact one", errors**2, "<=", exact_rms**2)

# %% tags=["figure"]
error_quantiles = np.quantile(errors, 1 - DELTA, axis=0)
figure, axes = create_figure()
axes.loglog(steps, lowered_bound, label="the theorem's slope", **STYLE["paper"])
axes.loglog(steps, error_quantiles, label="95% quantile of the paths", **STYLE["simulation"])
axes.loglog(steps, exact_rms, label="exact root mean square", **STYLE["exact"])
axes.set(xlabel="updates $n$", ylabel=r"error $\|\theta_n-\theta^*\|$")
display_figure(
    figure,
    "The simulated quantile falls parallel to the exact error, and faster than a line with the theorem's slope.",
)
display_markdown(
    f"The `flip` problem with step sizes $1/(n+1)$, over {RUN_COUNT} runs. The theorem's line has "
    rf"its best exponent, $r={r:.3f}$ at $\lambda=\mu$, and is scaled down as described above."
)

# %% tags=["headline"]
mu_grid = np.linspace(0.001, 1.5, 300)
marker_style = STYLE["exact"] | {"linestyle": "", "marker": "o"}
figure, axes = create_figure()
axes.axvspan(0, 0.5, color="#777777", alpha=0.12, linewidth=0)
axes.text(0.25, 0.55, "allowed by A2", ha="center")
axes.plot(mu_grid, np.minimum(mu_grid, 0.5), label=r"$\min(\mu,1/2)$", **STYLE["guide"])
axes.plot(eigenvalues, flip_exponents, label="measured on the exact error", **marker_style)
theorem_exponents = concentration.rate.evaluate_float64(lam=mu_grid)
axes.plot(mu_grid, theorem_exponents, label="Theorem 3.6", **STYLE["paper"])
axes.set(
    xlabel=r"eigenvalue $\mu$", ylabel="exponent $r$ in $n^{-r}$", xlim=(0, 1.55), ylim=(0, 0.62)
)
display_figure(
    figure,
    "The measured exponent rises with the eigenvalue until one half and is then flat. The theorem's exponent lies below it until the eigenvalue is one.",
)
display_markdown(
    r"The exponent at which the error falls, against the eigenvalue $\mu$ of the mean update matrix "
    r"$A$, on the one-feature `flip` problem. We vary $\mu$ by scaling the step sizes $1/(n+1)$, and "
    f"measure the exact root-mean-square error between {slope_range}. Without scaling, the theorem "
    f"gives the exponent {format_number(claimed_exponents[0])} and the measured one is "
    f"{format_number(measured_exponents[0])}."
)

# %% [markdown]
# ## Exercise
#
# What is the best rate that Theorem 3.6 can give for a problem with $d$ features that satisfies A2? Use $\lambda<1/(2d)$, from the page of Lemma 5.8.
#
# :::{dropdown} Solution
# The exponent $\lambda/(1+\lambda)$ increases with $\lambda$, so it is below $1/(2d+1)$. With ten features, halving the bound takes
# more than $2^{21}$ times as many steps. [Theorem 3.1](theorem_3_1.ipynb), with its larger steps, has an exponent free of $A$.
# :::

# %% [markdown] tags=["symbols"]
# - $L$: Short for $L(\delta)$
# - $K_N$, $K_0$: The constants in the orders of $N$ and of $n_0$, from the proof of Theorem 3.5
# - $\epsilon_n$: The accuracy at which the bound on $N$ equals $n$
# - $\mu$: The least real part of an eigenvalue of $A$
# - $p$: The exponent of $1/\epsilon$ in a term of the sample size
# - $c$: A factor on the step sizes, which are then $c/(n+1)$
# - $x$: A smaller value of $\lambda$
