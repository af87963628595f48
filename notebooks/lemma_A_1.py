# %% [markdown]
# # Lemma A.1: ODE plus two errors
#
# **True as printed.** A path of TD(0) equals the solution of the ordinary differential equation (ODE) of its mean update, plus a discretization error, plus accumulated noise. The proof of Theorem 3.5 bounds these three terms separately. Corollary 5.3 holds too; one index in the definitions before it is a typo.

# %% tags=["parameters"]
problem = "two-state"
seed = 0

# %%
import numpy as np
import sympy as sp
from IPython.display import display
from scipy.integrate import solve_ivp
from scipy.linalg import expm

import td0lib as td
from td0lib.checks.axioms.calculus import (
    continuous_integrable,
    integral_addition,
    integral_congruence,
    integral_constant,
    integral_matmul,
    integral_split,
    integrating_factor,
    matrix_exp_zero,
)
from td0lib.checks.axioms.linear_algebra import definite_inverse
from td0lib.checks.axioms.sums import sum_recurrence
from td0lib.checks.claim import Claim
from td0lib.checks.kernel.rules import generalize
from td0lib.checks.kernel.syntax import (
    ceiling,
    equal,
    exists,
    exp,
    for_all,
    implies,
    integrable_on,
    integral,
    log,
    sum_over,
)
from td0lib.checks.kernel.terms import REAL, make_variable
from td0lib.checks.proofs.instances import check_instance
from td0lib.checks.proofs.proof import Proof
from td0lib.model.assumptions import check_positive_definite
from td0lib.publish.formatting import STYLE, escape_markdown, format_number
from td0lib.publish.notebook.figures import create_figure, display_figure
from td0lib.publish.notebook.problems import load_distinct_problems
from td0lib.publish.notebook.text import display_markdown, display_table
from td0lib.publish.statement.box import display_statement
from td0lib.statements import corollary_5_3, lemma_A_1
from td0lib.statements.models import build_model
from td0lib.statements.section_5 import (
    convert_formula,
    discretization_error,
    flow,
    is_in_segment,
    noise_error,
    noise_weight,
    ode_solution,
    segment,
    segment_index,
    tau,
    theta_bar,
    time,
    zeta_1,
    zeta_2,
)
from td0lib.statements.setting import (
    A,
    alpha,
    b,
    error,
    i,
    j,
    k,
    lam,
    n,
    noise,
    ode_time,
    omega,
    theta,
    theta_star,
)
from td0lib.theory import symbols
from td0lib.theory.formula import make_symbol
from td0lib.theory.paper import section_5
from td0lib.truth.ode import decompose_error, solve_ode
from td0lib.truth.paths import (
    compute_enumeration_depth,
    compute_martingale_noise,
    enumerate_paths,
    sample_paths,
)

lemma = Claim("lemma-A.1")
corollary = Claim("corollary-5.3")

# %%
loaded_problems = load_distinct_problems([problem, "flip", "two-state", "defective", "boyan"])
problems = [example.rescaled().reduced() for example in loaded_problems]
main_problem = problems[0]
check_positive_definite(main_problem)
lemma.define(13, 14, 22)

# %% [markdown]
# ## The statement

# %% tags=["proof"]
statement = lemma_A_1.state_printed()
display_statement(statement)

# %% [markdown]
# Without its noise, TD(0) is Euler's method for the ODE (13), $\dot\theta=h(\theta)=b-A\theta$, and $\theta(t,s,u)$ is the solution that equals $u$ at time $s$. Call the interval $t_k\le\tau<t_{k+1}$ *segment* $k$. There the linear interpolation $\bar\theta$ deviates from the ODE by two perturbations: $\zeta_1(\tau)=h(\theta_k)-h(\bar\theta(\tau))$, from holding $h$ constant over the segment, and the noise $\zeta_2$. The ODE propagates each to time $t$ through $e^{-A(t-\tau)}$.
#
# The identity needs no bound on the features or rewards. Its proof uses [positive definiteness](section_2.ipynb) only for $A\theta^*=b$, and of the step sizes only that they are positive and that their sum diverges. The checked proof is for the paper's $\alpha_n=1/(n+1)$.
#
# The box defines $\theta(t,s,u)$ and $\zeta_1$ by closed forms. We check that they agree with these descriptions, writing $F$ for $e^{-A(t-s)}$.

# %%
lemma.cite(
    "The derivative of the matrix exponential",
    "Term-by-term differentiation of the exponential series",
    r"\frac{d}{ds}e^{-As}=-Ae^{-As}=-e^{-As}A,\quad e^{0}=I",
    hypotheses="It holds for every square matrix.",
)

# %%
mean_matrix = sp.MatrixSymbol("A", symbols.d, symbols.d)
F = sp.MatrixSymbol("F", symbols.d, symbols.d)
equilibrium = sp.MatrixSymbol("theta^*", symbols.d, 1)
iterate = sp.MatrixSymbol("theta_k", symbols.d, 1)
interpolant = sp.MatrixSymbol("thetabar", symbols.d, 1)
u = sp.MatrixSymbol("u", symbols.d, 1)


def h(point):
    """Return the paper's h, the right side of the ODE (13), with b = A theta*."""
    return mean_matrix * equilibrium - mean_matrix * point


offset = F * (u - equilibrium)
lemma.prove("(15) solves the ODE", -mean_matrix * offset, "==", h(equilibrium + offset), eq=[15])
lemma.prove(
    "The two forms of $\\zeta_1$ agree",
    h(iterate) - h(interpolant),
    "==",
    mean_matrix * (interpolant - iterate),
    eq=[21],
)

# %% [markdown]
# ## The proof
#
# The paper quotes the variation of parameters formula. For a linear ODE we can derive it: differentiate $e^{-A(T-\tau)}(\bar\theta(\tau)-\theta^*)$ in $\tau$, and integrate one segment at a time.
#
# ### The interpolation
#
# The step sizes are positive, so the times $t_n$ increase, and a time $\tau$ lies in at most one segment, $k(\tau)$.

# %% tags=["proof"]
times_proof = Proof(lemma_A_1.state_step_times())
advance = times_proof.derive(
    equal(ode_time(n + 1), ode_time(n) + alpha(n)), ode_time, sum_recurrence(alpha, 0, n)
)
positive_steps = times_proof.derive(for_all(n, alpha(n) > 0), times_proof["steps"])
is_ordered = for_all(k, implies(k <= n, ode_time(k) <= ode_time(n)))
monotone = times_proof.induct(n, is_ordered, advance, positive_steps)

with times_proof.assuming(is_in_segment(k, tau)) as scope:
    existence = times_proof.exhibit(exists(segment, is_in_segment(segment, tau)), k)
    chosen_index, membership = times_proof.obtain(existence)
    orderings = [monotone(k, chosen_index + 1), monotone(chosen_index, k + 1)]
    uniqueness = times_proof.derive(
        equal(segment_index(tau), k), segment_index, membership, orderings
    )
times_proof.close(generalize(advance, n), monotone, scope.discharge(uniqueness, k, tau))

# %% [markdown]
# An update changes the iterate by $\alpha_k$ times a direction, and its segment lasts for a time $\alpha_k$. So that direction is the slope of $\bar\theta$.

# %% tags=["proof"]
line_proof = Proof(lemma_A_1.state_line())
time_facts = line_proof.use(lemma_A_1.state_step_times())
line_proof.know(line_proof.derive(alpha(k) > 0, line_proof["steps"]))
fixed_point = line_proof.derive(equal(A @ theta_star(), b), theta_star, definite_inverse(A, b))
slope = noise(k, omega) - A @ error(k, omega)
increment = line_proof.derive(
    equal(theta(k + 1, omega) - theta(k, omega), alpha(k) * slope),
    line_proof["update"](k, omega),
    line_proof.unfold(noise(k, omega)),
    fixed_point,
)
line_proof.show("The update (2), with $b=A\\theta^*$", increment)

# %% tags=["proof"]
is_on_line = equal(theta_bar(tau, omega), theta(k, omega) + (tau - ode_time(k)) * slope)
interpolation = line_proof.unfold(theta_bar(tau, omega))

with line_proof.assuming(is_in_segment(k, tau)) as scope:
    tau_index = line_proof.derive(equal(segment_index(tau), k), time_facts)
    on_line = line_proof.derive(is_on_line, line_proof.rewrite(interpolation, tau_index, increment))
interior_case = scope.discharge(on_line)

# The right endpoint belongs to the next segment, whose line starts at the same iterate.
next_step = line_proof.derive(
    ode_time(k + 1) < ode_time(k + 2), time_facts, line_proof["steps"](k + 1)
)
with line_proof.assuming(equal(tau, ode_time(k + 1))) as scope:
    tau_index = line_proof.derive(equal(segment_index(tau), k + 1), time_facts, next_step)
    endpoint = line_proof.rewrite(interpolation, tau_index)
    at_iterate = line_proof.derive(equal(theta_bar(tau, omega), theta(k + 1, omega)), endpoint)
    duration = line_proof.derive(equal(tau - ode_time(k), alpha(k)), time_facts)
    on_line = line_proof.derive(is_on_line, at_iterate, increment, duration)
endpoint_case = scope.discharge(on_line)

is_between = (ode_time(k) <= tau) & (tau <= ode_time(k + 1))
both_cases = line_proof.derive(implies(is_between, is_on_line), interior_case, endpoint_case)
line_proof.close(generalize(both_cases, k, tau, omega))

# %% [markdown]
# ### One segment
#
# Fix a final time $T$. Inside segment $k$, the two perturbations add up to the slope of $\bar\theta$ plus $A(\bar\theta(\tau)-\theta^*)$.

# %% tags=["proof"]
proof = Proof(statement)
times = proof.use(lemma_A_1.state_step_times())
line = proof.use(lemma_A_1.state_line())
T = make_variable("T", REAL)


def weight_error(tau):
    """Return the error at time `tau`, as the ODE propagates it to time T."""
    return flow(T - tau) @ (theta_bar(tau, omega) - theta_star())


def weight_perturbation(tau):
    """Return the lemma's integrand, with T as its final time."""
    return flow(T - tau) @ (zeta_1(tau, omega) + zeta_2(tau, omega))


# %% tags=["proof"]
perturbation = zeta_1(tau, omega) + zeta_2(tau, omega)
with proof.assuming(ode_time(k) < tau, tau < ode_time(k + 1)) as scope:
    tau_index = proof.derive(equal(segment_index(tau), k), times)
    expansion = proof.rewrite(proof.unfold(perturbation, zeta_1, zeta_2), tau_index)
    drift = slope + A @ (theta_bar(tau, omega) - theta_star())
    perturbation_sum = proof.derive(equal(perturbation, drift), expansion)
    proof.show("The sum of the two perturbations", perturbation_sum, eq=[21, 22])
    affine_form = proof.rewrite(perturbation_sum, proof.apply(line(k, tau, omega)))
affine_perturbation = scope.discharge(affine_form, tau)

# %% [markdown]
# Multiply by $e^{-A(T-\tau)}$. By the product rule, the right side is then the derivative of $e^{-A(T-\tau)}(\bar\theta(\tau)-\theta^*)$, so we can integrate it up to any time in the segment.

# %% tags=["proof"]
intercept = error(k, omega) - ode_time(k) * slope


def differentiate_weighted_error(tau):
    """Return the derivative of `weight_error` inside segment k, by the product rule."""
    return flow(T - tau) @ (slope + A @ (intercept + tau * slope))


def state_integral(start, stop):
    """Return that the integral from `start` to `stop` is the change in `weight_error`."""
    change = weight_error(stop) - weight_error(start)
    return equal(integral(tau, start, stop, weight_perturbation(tau)), change)


def state_proper_integral(start, stop):
    """Return `state_integral`, and that its integrand is integrable."""
    return state_integral(start, stop) & integrable_on(tau, start, stop, weight_perturbation(tau))


with proof.assuming(ode_time(k) < tau, tau < ode_time(k + 1)) as scope:
    is_derivative = equal(weight_perturbation(tau), differentiate_weighted_error(tau))
    derivative = proof.derive(is_derivative, proof.apply(affine_perturbation(tau)))
derivatives = scope.discharge(derivative, tau)

# %% tags=["proof"]
with proof.assuming(ode_time(k) <= time, time <= ode_time(k + 1)) as scope:
    congruence = integral_congruence(
        weight_perturbation, differentiate_weighted_error, ode_time(k), time
    )
    endpoint_errors = [
        proof.derive(
            equal(theta_bar(endpoint, omega) - theta_star(), intercept + endpoint * slope),
            proof.apply(line(k, endpoint, omega)),
        )
        for endpoint in (ode_time(k), time)
    ]
    segment_integral = proof.derive(
        state_proper_integral(ode_time(k), time),
        proof.apply(congruence, derivatives),
        integrating_factor(A, intercept, slope, T, ode_time(k), time),
        continuous_integrable(differentiate_weighted_error, ode_time(k), time),
        endpoint_errors,
    )
    segment_value = proof.derive(state_integral(ode_time(k), time), segment_integral)
    proof.show("Variation of parameters within one segment", segment_value)
one_segment = scope.discharge(segment_integral, k, time)

# %% [markdown]
# ### All segments
#
# The right sides telescope, because $\bar\theta$ is continuous. By induction on $n$, the formula holds from $t_i$ to any time up to $t_n$.


# %% tags=["proof"]
def state_identity_until(n):
    """Return `state_proper_integral` from t_i to every time up to t_n."""
    is_covered = (ode_time(i) <= time) & (time <= ode_time(n))
    return for_all(time, implies(is_covered, state_proper_integral(ode_time(i), time)))


order = proof.derive(for_all((n, k), implies(k <= n, ode_time(k) <= ode_time(n))), times)
with proof.assuming(state_identity_until(n)) as induction_scope:
    (hypothesis,) = induction_scope.facts
    with proof.assuming(ode_time(i) <= time, time <= ode_time(n + 1)) as scope:
        extension = proof.derive(
            state_proper_integral(ode_time(i), time),
            [hypothesis(time), hypothesis(ode_time(n))],
            [one_segment(i, time), one_segment(n, time)],
            [order(n, i), order(i + 1, n + 1)],
            integral_split(weight_perturbation, ode_time(i), ode_time(n), time),
        )
induction_step = induction_scope.discharge(scope.discharge(extension, time))

# %% tags=["proof"]
with proof.assuming(ode_time(i) <= time, time <= ode_time(0)) as scope:
    first_segment = proof.apply(one_segment(i, time), order(i + 1, 0))
base_case = scope.discharge(first_segment, time)
all_segments = proof.induct(n, state_identity_until(n), base_case, induction_step)

with proof.assuming(ode_time(i) <= time, time <= ode_time(n)):
    telescoped = proof.derive(state_integral(ode_time(i), time), all_segments(n)(time))
    proof.show("Variation of parameters over several segments", telescoped)

# %% [markdown]
# That covers every $t\ge t_i$, because the harmonic series diverges: $t\le t_n$ for $n=\lceil e^t\rceil$.

# %% tags=["proof"]
initial_time = proof.derive(equal(ode_time(0), 0), ode_time, sum_recurrence(alpha, 0, 0))
log_step = proof.derive_scalar(log(n + 2) - log(n + 1) <= 1 / (n + 1))
divergence = proof.induct(
    n, log(n + 1) <= ode_time(n), initial_time, log_step, times, proof["steps"](n)
)
proof.show("The ODE times diverge", divergence)

last_index = ceiling(exp(time))
log_bound = proof.derive(log(exp(time)) <= log(last_index + 1))
coverage = proof.derive(time <= ode_time(last_index), divergence(last_index), log_bound)

# %% [markdown]
# Now take $T=t$. The first term on the right becomes $\bar\theta(t)-\theta^*$, and by (15) the second is the error of the ODE's solution.

# %% tags=["proof"]
with proof.assuming(time >= ode_time(i)) as scope:
    whole_integral = proof.apply(all_segments(last_index)(time), coverage)
    at_final_time = generalize(whole_integral, T)(time)
    solution = ode_solution(time, ode_time(i), theta_bar(ode_time(i), omega))
    integrand = flow(time - tau) @ perturbation
    identity = proof.derive(
        equal(theta_bar(time, omega), solution + integral(tau, ode_time(i), time, integrand)),
        at_final_time,
        ode_solution,
        matrix_exp_zero(theta_bar(time, omega) - theta_star()),
    )
proof.close(scope.discharge(identity, i, time, omega))

# %% tags=["proof"]
model = build_model(td.load("two-state"), horizon=3)
check_instance("The ODE times of three updates", times_proof.statement, model)
check_instance("The interpolation, on every path of three updates", line_proof.statement, model)
check_instance("The lemma on those paths, at and between iterates", statement, model)

# %%
lemma.erratum(
    "typo",
    "Proof of Lemma A.1",
    printed=r"$\tau-t_n=\int_{t_n}^t\mathrm{d}\tau$",
    why=r"$\tau$ is the variable of integration.",
    repair=r"$t-t_n=\int_{t_n}^t\mathrm{d}\tau$",
    downstream="None.",
)

# %% [markdown]
# ## Corollary 5.3: the two errors

# %% tags=["proof"]
corollary_statement = corollary_5_3.state_printed()
display_statement(corollary_statement)

# %% [markdown]
# We write $i$ and $j$ for the paper's $\ell_1$ and $\ell_2$. At the times of the iterates, the integral of Lemma A.1 splits into two sums. [Lemma 5.7](lemma_5_7.ipynb) bounds $E^{\mathrm d}$, and [Lemma 5.8](lemma_5_8.ipynb) bounds $E^{\mathrm m}$.
#
# For the proof, take $t=t_j$ in the lemma. The interpolation passes through the iterates.

# %% tags=["proof"]
corollary_proof = Proof(corollary_statement)
times = corollary_proof.use(lemma_A_1.state_step_times())
line = corollary_proof.use(lemma_A_1.state_line())
order = corollary_proof.derive(for_all(n, is_ordered), times)
at_iterate = corollary_proof.derive(
    equal(theta_bar(ode_time(k), omega), theta(k, omega)),
    line(k, ode_time(k), omega),
    order(k + 1, k),
)
at_iterates = generalize(at_iterate, k)

with corollary_proof.assuming(i <= j):
    lemma_instance = corollary_proof.use(statement)(i, ode_time(j), omega)
    at_time_j = corollary_proof.apply(lemma_instance, order(j, i))
    variation = corollary_proof.rewrite(at_time_j, at_iterates(i), at_iterates(j))
    corollary_proof.show("Lemma A.1 at $t=t_j$", variation)

# %% [markdown]
# Within a segment the noise is constant, so it comes out of the integral.


# %% tags=["proof"]
def compute_weight(tau):
    """Return the matrix that propagates an error from time `tau` to t_j."""
    return flow(ode_time(j) - tau)


def weight_sum(tau):
    """Return the integrand of Lemma A.1 for t = t_j."""
    return compute_weight(tau) @ (zeta_1(tau, omega) + zeta_2(tau, omega))


def weight_deviation(tau):
    """Return the integrand of term k of E^d."""
    return compute_weight(tau) @ (A @ (theta_bar(tau, omega) - theta(k, omega)))


def weight_line(tau):
    """Return `weight_deviation` inside segment k, in a visibly continuous form."""
    return compute_weight(tau) @ (A @ ((tau - ode_time(k)) * slope))


def weight_noise(tau):
    """Return the integrand of term k of E^m."""
    return compute_weight(tau) @ noise(k, omega)


# %% tags=["proof"]
def weight_parts(tau):
    """Return `weight_sum` inside segment k, in a visibly continuous form."""
    return weight_line(tau) + weight_noise(tau)


with corollary_proof.assuming(ode_time(k) < tau, tau < ode_time(k + 1)) as scope:
    tau_index = corollary_proof.derive(equal(segment_index(tau), k), times)
    unfolded_sum = corollary_proof.unfold(weight_sum(tau), zeta_1, zeta_2)
    expansion = corollary_proof.rewrite(unfolded_sum, tau_index)
    affine_form = corollary_proof.rewrite(expansion, corollary_proof.apply(line(k, tau, omega)))
    pointwise = corollary_proof.derive(
        equal(weight_sum(tau), weight_parts(tau)) & equal(weight_deviation(tau), weight_line(tau)),
        expansion,
        affine_form,
    )
integrands = scope.discharge(pointwise, tau)

# %% tags=["proof"]
interval = (ode_time(k), ode_time(k + 1))
deviation_integral = integral(tau, *interval, weight_deviation(tau))
segment_parts = deviation_integral + noise_weight(k, j) @ noise(k, omega)
is_split = equal(integral(tau, *interval, weight_sum(tau)), segment_parts)
continuous_curves = [weight_parts, weight_line, weight_noise, compute_weight]
segment_split = corollary_proof.derive(
    is_split & integrable_on(tau, *interval, weight_sum(tau)),
    corollary_proof.apply(integral_congruence(weight_sum, weight_parts, *interval), integrands),
    corollary_proof.apply(
        integral_congruence(weight_deviation, weight_line, *interval), integrands
    ),
    [continuous_integrable(curve, *interval) for curve in continuous_curves],
    integral_addition(weight_line, weight_noise, *interval),
    integral_matmul(compute_weight, noise(k, omega), *interval),
    noise_weight,
)
corollary_proof.show(
    "The integral over segment $k$", corollary_proof.derive(is_split, segment_split)
)

# %% [markdown]
# Sum over the segments from $i$ to $j-1$, and subtract $\theta^*$ from both sides of the lemma.


# %% tags=["proof"]
def build_discretization_term(index):
    """Return the term of E^d for the segment `index`."""
    deviation = theta_bar(tau, omega) - theta(index, omega)
    return integral(
        tau, ode_time(index), ode_time(index + 1), compute_weight(tau) @ (A @ deviation)
    )


def build_noise_term(index):
    """Return the term of E^m for the segment `index`."""
    return noise_weight(index, j) @ noise(index, omega)


def state_sums(n):
    """Return that the integral from t_i to t_n exists, and is the terms of E^d and E^m below n."""
    sums = sum_over(k, i, n, build_discretization_term(k)) + sum_over(k, i, n, build_noise_term(k))
    bounds = (ode_time(i), ode_time(n))
    has_value = equal(integral(tau, *bounds, weight_sum(tau)), sums)
    return has_value & integrable_on(tau, *bounds, weight_sum(tau))


def list_recurrences(n):
    """Return the recursive definitions of both sums at n."""
    return [sum_recurrence(term, i, n) for term in (build_discretization_term, build_noise_term)]


# %% tags=["proof"]
with corollary_proof.assuming(equal(i, n)) as scope:
    # An interval of length zero has no interior, so any constant may replace the integrand.
    empty_interval = (ode_time(i), ode_time(n))
    empty_case = corollary_proof.derive(
        state_sums(n),
        corollary_proof.apply(integral_congruence(weight_sum, lambda _: 0 * b, *empty_interval)),
        continuous_integrable(lambda _: 0 * b, *empty_interval),
        integral_constant(0 * b, *empty_interval),
        list_recurrences(n),
    )
empty_sums = scope.discharge(empty_case, n)
all_sums = corollary_proof.induct(
    n,
    implies(i <= n, state_sums(n)),
    [empty_sums(0), empty_sums(n + 1)],
    generalize(segment_split, k)(n),
    integral_split(weight_sum, ode_time(i), ode_time(n), ode_time(n + 1)),
    [order(n, i), order(n + 1, n)],
    list_recurrences(n),
)

# %% tags=["proof"]
errors = discretization_error(i, j, omega) + noise_error(i, j, omega)
with corollary_proof.assuming(i <= j) as scope:
    split_integral = corollary_proof.derive(
        equal(integral(tau, ode_time(i), ode_time(j), weight_sum(tau)), errors),
        all_sums(j),
        discretization_error,
        noise_error,
    )
    corollary_proof.show("The integral over all segments", split_integral)
    ode_error = ode_solution(ode_time(j), ode_time(i), theta(i, omega)) - theta_star()
    decomposition = corollary_proof.derive(
        equal(error(j, omega), ode_error + errors), variation, split_integral
    )
corollary_proof.close(scope.discharge(decomposition, i, j, omega))

# %% tags=["proof"]
check_instance("The corollary, on every path of three updates", corollary_statement, model)

# %% [markdown]
# ### The printed index
#
# The weight in both errors is $e^{-A(T-\tau)}$ with $T=t_{\ell_2}$. This version of the paper prints $T=t_{n+1}$, where $n$ is not defined.
#
# For one feature and one update, $A$ is a scalar and the integrals have closed forms. Start at time 0 from the error $e_0=\theta_0-\theta^*$, with noise $M_1$ and step size $\alpha$. Then $t_{\ell_2}=\alpha$.

# %%
scalar_A = make_symbol("scalar_A", "A")
step_size = make_symbol("step", r"\alpha")
final_time = make_symbol("T")
running_time = make_symbol("tau", r"\tau")
e_0 = make_symbol("e_0", "e_0", finite=True)
M_1 = make_symbol("M_1", "M_1", finite=True)

weight = sp.exp(-scalar_A * (final_time - running_time))
ode_term = sp.exp(-scalar_A * step_size) * e_0
discretization_term = sp.Integral(
    weight * scalar_A * running_time * (M_1 - scalar_A * e_0), (running_time, 0, step_size)
)
noise_term = sp.Integral(weight, (running_time, 0, step_size)) * M_1
term_sum = ode_term + discretization_term + noise_term
repair_check = corollary.prove(
    "The three terms add up to the update (2)",
    term_sum.subs(final_time, step_size),
    "==",
    e_0 + step_size * (M_1 - scalar_A * e_0),
)

# %% [markdown]
# With a later $T$ the identity fails. The `coin` problem has a constant feature $1/2$, equally likely rewards $\pm1$ and $\gamma=1/5$. So $A=1/5$, and a first reward of $+1$ takes $\theta_0=\theta^*=0$ to $\theta_1=1/2$. Take $\ell_1=0$, $\ell_2=1$ and $T=t_2=3/2$.

# %%
half = sp.Rational(1, 2)
coin_values = {scalar_A: sp.Rational(1, 5), step_size: 1, e_0: 0, M_1: half, final_time: 3 * half}
witness = corollary.certify(
    "With $T=t_2$ the sum of the terms is less than $\\theta_1$",
    term_sum.subs(coin_values).doit(),
    "<",
    half,
)
corollary.erratum(
    "typo",
    "The definitions before Corollary 5.3",
    printed=r"$E^{\mathrm{d}}_{[\ell_1,\ell_2]}$ and $E^{\mathrm{m}}_{[\ell_1,\ell_2]}$ contain $e^{-A(t_{n+1}-\tau)}$.",
    why=r"No $n$ is defined there, and the corollary needs $n+1=\ell_2$. With a constant feature $1/2$, $\gamma=1/5$, equally likely rewards $\pm1$, $\theta_0=0$, $\ell_1=0$, $\ell_2=1$ and $n=1$, its two sides differ.",
    repair=r"$e^{-A(t_{\ell_2}-\tau)}$",
    downstream=r"None. Every later use has $\ell_2=n+1$.",
    witness=witness,
    repair_checks=[repair_check],
)

# %% [markdown]
# ## On paths of TD(0)
#
# We compute each term of Corollary 5.3 from its definition, with block matrix exponentials. The *relative residual* is their sum minus the error $\theta_n-\theta^*$, divided by the largest error. The noise term is a sum of martingale differences, so its mean over all paths must also vanish. The problems are those of the table under (17), rescaled if necessary to satisfy A2.


# %%
MAX_PATH_COUNT = 5000  # sets how many updates are enumerated


def enumerate_short_paths(example):
    """Return every path of the first few updates, with its probability."""
    depth = compute_enumeration_depth(example, MAX_PATH_COUNT)
    return enumerate_paths(example, depth)


def compute_error_scale(example, theta):
    """Return the unit of a residual: the largest error, or 1 if the iterates and theta* are 0."""
    # Iterates are rounded relative to theta*, however small their error is.
    min_scale = 0.01 * np.linalg.norm(example.theta_star)
    scale = max(example.error(theta).max(), min_scale)
    return scale if scale > 0 else 1


enumerations = [enumerate_short_paths(example) for example in problems]

# %%
relative_residuals = []
relative_noise_means = []
for example, (paths, probabilities) in zip(problems, enumerations, strict=True):
    terms = decompose_error(example, paths)
    residuals = sum(terms) - (paths.theta - example.theta_star)
    noise_mean = probabilities @ terms.martingale[:, -1]
    error_scale = compute_error_scale(example, paths.theta)
    relative_residuals.append(abs(residuals).max() / error_scale)
    relative_noise_means.append(abs(noise_mean).max() / error_scale)
corollary.compare(
    "The relative residual, on every path of the first few updates",
    relative_residuals,
    "==",
    0,
    atol=1e-12,
    exhaustive=True,
)
corollary.compare(
    r"The mean of $E^{\mathrm{m}}$ over those paths",
    relative_noise_means,
    "==",
    0,
    atol=1e-12,
    exhaustive=True,
)

# %%
FIRST_ITERATE = 10
PATH_LENGTH = 2000

start = sample_paths(main_problem, FIRST_ITERATE, runs=1, seed=seed).theta[:, -1]
long_path = sample_paths(
    main_problem, PATH_LENGTH, runs=1, seed=seed + 1, first=FIRST_ITERATE, start=start
)
long_path_terms = decompose_error(main_problem, long_path)
error_vectors = long_path.theta - main_problem.theta_star
residual_norms = np.linalg.norm(sum(long_path_terms) - error_vectors, axis=-1)[0]
corollary.compare(
    "The relative residual along a long random path from $\\ell_1=10$",
    residual_norms / compute_error_scale(main_problem, long_path.theta),
    "==",
    0,
    atol=1e-11,
)

# %% tags=["figure"]
marker_indices = np.unique(np.geomspace(1, PATH_LENGTH, 40).astype(int))
marker_errors = main_problem.error(long_path.theta[0, marker_indices])
term_norms = np.linalg.norm(long_path_terms, axis=-1)[:, 0]
term_names = ["ODE", "discretization", "noise"]
largest_term_name = term_names[term_norms[:, -1].argmax()]

# %% tags=["headline"]
figure, ax = create_figure()
# A logarithmic y-axis cannot show an error that is always 0.
plot_curve = ax.loglog if marker_errors.any() else ax.semilogx
plot_curve(
    long_path.n[marker_indices],
    marker_errors,
    label=r"error $\theta_n-\theta^*$",
    **STYLE["simulation"],
)
labels = ["ODE term", r"discretization $E^{\mathrm{d}}$", r"noise $E^{\mathrm{m}}$"]
styles = [STYLE["exact"], STYLE["ours"], STYLE["other"]]
for norms, label, style in zip(term_norms, labels, styles, strict=True):
    plot_curve(long_path.n[1:], norms[1:], label=label, **style | {"linewidth": 1.4})
ax.set(xlabel="iterate $n$", ylabel="norm")
display_figure(
    figure,
    "The norms of the error and of its three terms along one path. "
    f"At its end none exceeds the {largest_term_name} term.",
    legend_columns=4,
)
display_markdown(
    f"One path of {format_number(PATH_LENGTH)} updates on *{escape_markdown(main_problem.name)}*, "
    "rescaled if necessary to satisfy A2, with step sizes $1/(n+1)$. "
    f"The ODE starts from iterate {FIRST_ITERATE}. The three terms sum to the error "
    f"$\\theta_n-\\theta^*$ to within {format_number(residual_norms.max(), 1)}."
)

# %% [markdown]
# Lemma A.1 also covers times between iterates. On the same short paths we integrate its right side by Gauss–Legendre quadrature, up to the middle of the last update, with the ODE solved by a Runge–Kutta method and not by (15).


# %%
def integrate_ode(example, end_time):
    """Return the solution of (13) from theta_0 at `end_time`, by a Runge-Kutta method."""
    solution = solve_ivp(
        lambda _, theta: example.b - example.A @ theta,
        (0, end_time),
        example.theta0,
        rtol=1e-11,
        atol=1e-12,
    )
    return solution.y[:, -1]


# %%
QUADRATURE_NODE_COUNT = 8  # per update


def integrate_right_side(example, paths):
    """Return the right side of Lemma A.1 for each path, at the middle of the last update."""
    times = np.cumulative_sum(1 / paths.n[1:], include_initial=True)
    end_time = times[-2:].mean()
    nodes, weights = np.polynomial.legendre.leggauss(QUADRATURE_NODE_COUNT)
    total = integrate_ode(example, end_time)
    for index in range(len(times) - 1):
        duration = min(end_time, times[index + 1]) - times[index]
        iterates = paths.theta[:, index]
        slope = (paths.theta[:, index + 1] - iterates) * (index + 1)
        noise = compute_martingale_noise(example, iterates, paths.outcomes[:, index])
        for node, node_weight in zip(nodes, weights, strict=True):
            elapsed = duration * (node + 1) / 2
            zeta = elapsed * slope @ example.A.T + noise
            transition = expm(-example.A * (end_time - times[index] - elapsed))
            total = total + duration * node_weight / 2 * zeta @ transition.T
    return total


# %%
left_sides = []
right_sides = []
for example, (paths, _) in zip(problems, enumerations, strict=True):
    midpoints = paths.theta[:, -2:].mean(axis=1)
    left_sides.append(midpoints.ravel())
    right_sides.append(integrate_right_side(example, paths).ravel())
lemma.compare(
    "Both sides of Lemma A.1, coordinate by coordinate",
    np.concatenate(left_sides),
    "==",
    np.concatenate(right_sides),
    atol=1e-9,
    exhaustive=True,
)

# %% [markdown]
# ## Three facts about the ODE
#
# The rest of Section 5 uses these beside the corollary.
#
# ### (16): the distance from the fixed point never increases
#
# Along the ODE the error $e=\theta-\theta^*$ has derivative $-Ae$. So the derivative of $\lVert e\rVert^2$ is a quadratic form, which is negative for $e\ne0$ because $A$ is [positive definite](section_2.ipynb).

# %%
e = sp.MatrixSymbol("e", symbols.d, 1)
lemma.prove(
    "The derivative of $e^\\top e$",
    (-mean_matrix * e).T * e + e.T * (-mean_matrix * e),
    "==",
    -2 * e.T * mean_matrix * e,
    eq=[16],
)


# %%
def compute_ode_distances(example):
    """Return the distance to theta* on a grid of times, along the solution from theta* + 1."""
    times = np.linspace(0, 20, 41)
    solution = solve_ode(example, times, start=example.theta_star + 1)
    return example.error(solution)


distances = np.array([compute_ode_distances(example) for example in problems])
lemma.compare(
    "The distance from $\\theta^*$ decreases along solutions",
    distances[:, 1:],
    "<=",
    distances[:, :-1],
    eq=[16],
)

# %% [markdown]
# ### (17): the ODE contracts at rate $\lambda$, up to a constant
#
# Let $\lambda>0$ lie below the real part of every eigenvalue of $A$. Then $\lVert e^{-At}\rVert\le K_\lambda e^{-\lambda t}$ for $t\ge0$. The paper needs only that some such $K_\lambda$ exists. We use the smallest, the maximum of $e^{\lambda t}\lVert e^{-At}\rVert$ over $t\ge0$.
#
# That maximum is 1 exactly when $\lambda$ is at most the least eigenvalue of $(A+A^\top)/2$. Otherwise the library brackets it by bisection and returns the upper endpoint. We compare the result with the maximum over a fine grid of times.

# %%
RATE_FRACTION = 0.9  # lambda, as a fraction of its upper limit
# Values of lambda t: zero, then a geometric grid.
SCALED_TIMES = np.concatenate([[0], np.geomspace(1e-2, 100, 300)])


def compute_scaled_norms(example, rate):
    """Return exp(rate t) |exp(-A t)| at the times t = SCALED_TIMES / rate."""
    shifted_matrix = rate * np.eye(example.d) - example.A
    exponentials = expm(np.multiply.outer(SCALED_TIMES / rate, shifted_matrix))
    return np.linalg.norm(exponentials, 2, axis=(1, 2))


rates = [RATE_FRACTION * example.min_eigenvalue_real_part for example in problems]
grid_maxima = [
    compute_scaled_norms(example, rate).max() for example, rate in zip(problems, rates, strict=True)
]
defective = td.load("defective").rescaled().reduced()
defective_rate = RATE_FRACTION * defective.min_eigenvalue_real_part
defective_maximum = compute_scaled_norms(defective, defective_rate).max()

# %%
stability_check = lemma.compare(
    "The eigenvalues have positive real parts, so such a $\\lambda$ exists", rates, ">", 0
)
lemma.cite(
    "$K_\\lambda$ is finite",
    "The Jordan form, by which each entry of the exponential is a sum of polynomials times exponentials of eigenvalues",
    r"\lVert e^{-At}\rVert\le K_\lambda e^{-\lambda t}\quad(t\ge0)",
    hypotheses=[stability_check],
    eq=[17],
)

# %%
K_lambda_values = [
    section_5.compute_noise_constants(example, lam=rate).K_lambda
    for example, rate in zip(problems, rates, strict=True)
]
lemma.compare(
    "No point of the grid exceeds $K_\\lambda$", grid_maxima, "<=", K_lambda_values, eq=[17]
)
defective_constants = section_5.compute_noise_constants(defective, lam=defective_rate)
lemma.compare(
    "$K_\\lambda$ is tight for a non-diagonalisable $A$",
    defective_maximum,
    "<=",
    defective_constants.K_lambda,
    within=1.001,
)

# %% tags=["figure"]
figure, ax = create_figure(height=2.9)
for fraction, line_style in [(0.5, ":"), (0.8, "--"), (0.9, "-")]:
    rate = fraction * defective.min_eigenvalue_real_part
    scaled_norms = compute_scaled_norms(defective, rate)
    label = rf"$\lambda$ = {rate:.3g} ({fraction:.0%})"
    ax.plot(SCALED_TIMES / rate, scaled_norms, line_style, label=label)
ax.set(xlim=(0, 600), xlabel="time $t$", ylabel=r"$e^{\lambda t}\,\|e^{-At}\|$")
display_figure(
    figure,
    "For the smallest rate the curve decreases. "
    "For larger rates it first increases to a maximum, which grows with the rate.",
)
display_markdown(
    "The `defective` problem, whose $A$ is a rotated Jordan block, rescaled if necessary to satisfy "
    "A2. The legend also gives $\\lambda$ as a percentage of the least real part of an eigenvalue "
    "of $A$. The maximum of each curve is $K_\\lambda$."
)

# %% tags=["figure"]
display_markdown(
    f"$K_\\lambda$ and the maximum over {len(SCALED_TIMES)} times, with $\\lambda$ at {RATE_FRACTION:.0%} "
    "of that least real part. Each problem is rescaled if necessary to satisfy A2."
)
display_table(
    {
        "problem": escape_markdown(example.name),
        r"$\lambda$": rates[index],
        r"$K_\lambda$": format_number(K_lambda_values[index], 6),
        "maximum on the grid": format_number(grid_maxima[index], 6),
    }
    for index, example in enumerate(problems)
)

# %% [markdown]
# ### (18): with step sizes $1/(n+1)$, the decay is polynomial in $n$

# %% tags=["proof"]
decay_statement = lemma_A_1.state_decay()
display_statement(decay_statement)

# %% [markdown]
# This converts (17) from ODE time to a number of updates. For the proof, the step size $1/(n+2)$ lies between $\ln\frac{n+3}{n+2}$ and $\ln\frac{n+2}{n+1}$, and the logarithms telescope.

# %% tags=["proof"]
decay_proof = Proof(decay_statement)
harmonic_step = decay_proof.derive(
    equal(ode_time(n + 2), ode_time(n + 1) + 1 / (n + 2)),
    decay_proof.use(lemma_A_1.state_step_times()),
    decay_proof["steps"],
)
step_bounds = [
    decay_proof.derive_scalar(log(n + 3) - log(n + 2) <= 1 / (n + 2)),
    decay_proof.derive_scalar(1 / (n + 2) <= log(n + 2) - log(n + 1)),
]
elapsed_time = ode_time(n + 1) - ode_time(k + 1)
is_logarithmic = (log(n + 2) - log(k + 2) <= elapsed_time) & (
    elapsed_time <= log(n + 1) - log(k + 1)
)
time_bounds = decay_proof.induct(n, implies(k <= n, is_logarithmic), harmonic_step, step_bounds)
decay_proof.show("The elapsed time is logarithmic", time_bounds(n))

# %% [markdown]
# Multiply by $-\lambda$ and exponentiate.

# %% tags=["proof"]
decay = exp(-lam * elapsed_time)
with decay_proof.assuming(k <= n) as scope:
    lower_bound = convert_formula(section_5.decay_low)
    upper_bound = convert_formula(section_5.decay_high)
    lower_side = decay_proof.derive_by_logarithms(lower_bound <= decay, time_bounds(n))
    upper_side = decay_proof.derive_by_logarithms(decay <= upper_bound, time_bounds(n))
    decay_proof.show("The lower bound on the decay factor", lower_side, eq=[18])
    decay_proof.show("The upper bound on the decay factor", upper_side, eq=[18])
decay_proof.close(scope.discharge(lower_side, k, n), scope.discharge(upper_side, k, n))
check_instance("Both bounds in (18), for the first three updates", decay_statement, model)

# %% [markdown]
# Call the lower bound $L(k,n)$ and the upper bound $U(k,n)$. Each is determined by its value at $n=k$ and a recurrence in $n$.

# %%
display(section_5.decay_low, section_5.decay_high)

# %%
lower_ratio = (symbols.n + 1) / (symbols.n + 2)
lemma.prove("$L(k,k)$ is 1", section_5.decay_low(n=symbols.k), "==", 1, names=("L(k,k)", ""))
lemma.prove(
    "The recurrence for $L$",
    section_5.decay_low(n=symbols.n + 1),
    "==",
    section_5.decay_low.expr * lower_ratio**symbols.lam,
)

# %%
upper_ratio = (symbols.n + 2) / (symbols.n + 3)
lemma.prove("$U(k,k)$ is 1", section_5.decay_high(n=symbols.k), "==", 1, names=("U(k,k)", ""))
lemma.prove(
    "The recurrence for $U$",
    section_5.decay_high(n=symbols.n + 1),
    "==",
    section_5.decay_high.expr * upper_ratio**symbols.lam,
)

# %% [markdown]
# At $\lambda=1$ the lower bound is the decay of Euler's method for $\dot\theta=-\theta$: the product of $1-\alpha_j=j/(j+1)$ over $k<j\le n$, which telescopes.

# %%
euler_decay = (symbols.k + 1) / (symbols.n + 1)
lemma.prove(
    "$L$ at $\\lambda=1$ is that product",
    section_5.decay_low(lam=1),
    "==",
    euler_decay,
    names=("L(k,n)", r"\prod_{j=k+1}^{n} \frac{j}{j+1}"),
)

# %% [markdown]
# Both bounds are tight for large $k$. Here $\lambda=0.3$, $n=10k$ and $k$ runs from 1 to 1,000.

# %%
DECAY_RATE = 0.3

k_values = np.arange(1, 1001)
n_values = 10 * k_values
step_sizes = 1 / np.arange(1, n_values[-1] + 2)
iterate_times = np.cumulative_sum(step_sizes, include_initial=True)
exact_decay = np.exp(-DECAY_RATE * (iterate_times[n_values + 1] - iterate_times[k_values + 1]))
lower_bounds = section_5.decay_low.evaluate_float64(k=k_values, n=n_values, lam=DECAY_RATE)
lemma.compare(
    "The lower bound in (18) is nearly attained", lower_bounds, "<=", exact_decay, within=1.001
)
upper_bounds = section_5.decay_high.evaluate_float64(k=k_values, n=n_values, lam=DECAY_RATE)
lemma.compare(
    "The upper bound in (18) is nearly attained", exact_decay, "<=", upper_bounds, within=1.001
)

# %% [markdown]
# ## Exercise
#
# With step sizes $1/(n+1)$ and $K_\lambda=1$, by what factor must $n$ grow before (17) guarantees that the ODE term has halved? Evaluate it for $\lambda=1/4$ and $\lambda=1/100$.
#
# :::{dropdown} Solution
# By (18) the term shrinks like $n^{-\lambda}$, so $n$ must grow by a factor of about $2^{1/\lambda}$. That is $16$ for $\lambda=1/4$ and $2^{100}$ for $\lambda=1/100$. This is where the exponent $1/\lambda$ of [Theorem 3.5](theorem_3_5.ipynb) comes from.
# :::

# %% [markdown] tags=["symbols"]
# - $F$: The matrix $e^{-A(t-s)}$
# - $T$: The ODE time to which the perturbations are propagated
# - $L$, $U$: The lower bound $L(k,n)$ and the upper bound $U(k,n)$ in (18)
# - $\ell_1$, $\ell_2$: The paper's names for the indices $i$ and $j$ of Corollary 5.3
