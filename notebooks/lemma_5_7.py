# %% [markdown]
# # Lemma 5.7: discretization error
#
# **True as printed.** TD(0) takes discrete steps along an ordinary differential equation (ODE). Once the step sizes are small, the resulting discretization error is at most a third of the error that the proof of Theorem 3.5 allows. The bound is loose, and it holds without the constants that describe the ODE's decay.

# %% tags=["parameters"]
problem = "two-state"
seed = 0

# %%
import numpy as np
import sympy as sp
from IPython.display import display

import td0lib as td
from td0lib.checks.axioms.calculus import (
    continuous_integrable,
    integral_bound,
    integral_exponential,
)
from td0lib.checks.axioms.linear_algebra import homogeneity, operator_norm, triangle
from td0lib.checks.axioms.sums import sum_comparison, sum_telescoping, sum_triangle
from td0lib.checks.claim import Claim
from td0lib.checks.kernel.rules import generalize
from td0lib.checks.kernel.syntax import (
    equal,
    exp,
    for_all,
    implies,
    in_range,
    integral,
    minimum,
    norm,
)
from td0lib.checks.kernel.terms import REAL, make_variable
from td0lib.checks.proofs.instances import check_instance
from td0lib.checks.proofs.proof import Proof
from td0lib.model.assumptions import check_positive_definite
from td0lib.model.limits import check_size_limit
from td0lib.publish.formatting import STYLE, escape_markdown, format_number
from td0lib.publish.notebook.figures import create_figure, display_figure
from td0lib.publish.notebook.problems import load_distinct_problems
from td0lib.publish.notebook.text import display_markdown, display_table
from td0lib.publish.statement.box import display_statement
from td0lib.statements import lemma_5_1, lemma_5_4, lemma_5_7, lemma_A_1
from td0lib.statements.models import build_model
from td0lib.statements.section_5 import (
    R_0,
    C_star,
    K_lambda,
    K_m,
    R_wc,
    convert_formula,
    discretization_error,
    epsilon,
    flow,
    good,
    least_n_0,
    n_0,
    n_c,
    n_prime,
    tau,
    theta_bar,
)
from td0lib.statements.setting import A, alpha, error, k, lam, n, noise, ode_time, omega, theta
from td0lib.theory import symbols
from td0lib.theory.paper import section_5
from td0lib.truth.ode import decompose_error
from td0lib.truth.paths import (
    compute_adversarial_paths,
    compute_enumeration_depth,
    compute_paths,
    enumerate_paths,
    sample_paths,
)

claim = Claim("lemma-5.7")

# %%
MAX_ADVERSARY_COST = 3e6  # the adversary evaluates every outcome on each of 2d paths

loaded_problems = load_distinct_problems(
    [problem, "coin", "flip", "two-state", "defective", "boyan"]
)
problems = [example.rescaled().reduced() for example in loaded_problems]
main_problem = problems[0]
check_positive_definite(main_problem)
check_size_limit(
    "outcomes times features squared for the adversary",
    len(main_problem.prob) * main_problem.d**2,
    MAX_ADVERSARY_COST,
)

# %% [markdown]
# ## The statement

# %% tags=["proof"]
statement = lemma_5_7.state_printed()
display_statement(statement)

# %% [markdown]
# The term $E^{\mathrm d}$ comes from the decomposition of a path in [Corollary 5.3](lemma_A_1.ipynb). Part 1 holds on every path, and [Lemma 5.9](lemma_5_9.ipynb) uses it to keep the iterates within $2R_{\mathrm{wc}}(n_0)$ of $\theta^*$. Part 2 holds on the *good event* $G_{n_0,n}$ that they stay there, and [Lemma B.1](lemma_B_1.ipynb) uses it to reach the accuracy $\epsilon$.
#
# Below, $R_{\mathrm{wc}}$ stands for $R_{\mathrm{wc}}(n_0)$. We write $\underline n_0$ for the lower bound on $n_0$ in part 1, and $\underline n_c$ for the lower bound on $n_c$ in part 2.
#
# ## The proof
#
# Both parts follow from one estimate: if no update moves the iterate by more than $c$, the discretization error from any index $n'$ on is at most $K_\lambda\lVert A\rVert c/\lambda$.
#
# ### One update
#
# Between $t_k$ and $t_{k+1}$, the [interpolation](lemma_A_1.ipynb) $\bar\theta$ is a line with slope $M_{k+1}-A(\theta_k-\theta^*)$. [Lemma 5.1](lemma_5_1.ipynb) bounds the noise $M_{k+1}$.

# %% tags=["proof"]
proof = Proof(statement)
times = proof.use(lemma_A_1.state_step_times())
order = proof.derive(for_all((n, k), implies(k <= n, ode_time(k) <= ode_time(n))), times)
proof.know(proof.derive((K_m() >= 0) & (C_star() >= 1) & (R_0() >= 1), K_m, C_star, R_0))

x = norm(error(k, omega))
slope = noise(k, omega) - A @ error(k, omega)
max_slope = K_m() + (norm(A) + K_m()) * x
slope_bound = proof.derive(
    norm(slope) <= max_slope,
    triangle(noise(k, omega), -(A @ error(k, omega))),
    homogeneity(-1, A @ error(k, omega)),
    operator_norm(A, error(k, omega)),
    proof.use(lemma_5_1.state_printed())(k, omega),
)
proof.show("The slope of the interpolation", slope_bound)

# %% [markdown]
# The interval has length $\alpha_k$. Call $\alpha_k$ times the bound on the slope the *displacement bound* of update $k$.

# %% tags=["proof"]
deviation = theta_bar(tau, omega) - theta(k, omega)
inside_segment = (ode_time(k) < tau, tau < ode_time(k + 1))
with proof.assuming(*inside_segment) as scope:
    on_line = proof.apply(proof.use(lemma_A_1.state_line())(k, tau, omega))
    duration = proof.derive(tau - ode_time(k) <= alpha(k), times)
    deviation_bound = proof.derive(
        norm(deviation) <= alpha(k) * max_slope,
        proof.derive(equal(deviation, (tau - ode_time(k)) * slope), on_line),
        homogeneity(tau - ode_time(k), slope),
        proof.multiply(duration, slope_bound),
    )
    proof.show("The distance from the last iterate", deviation_bound)
segment_deviation = scope.discharge(deviation_bound)

# %% [markdown]
# ### The sum over the updates
#
# Let $k\le n$, and suppose that the displacement bound is at most $c$. By (17), the contribution of time $\tau$ decays exponentially in $t_{n+1}-\tau$.

# %% tags=["proof"]
c = make_variable("c", REAL)
has_small_displacement = alpha(k) * max_slope <= c
scale = K_lambda * norm(A) * c


def build_integrand(tau):
    """Return the integrand of term k of E^d."""
    return flow(ode_time(n + 1) - tau) @ (A @ (theta_bar(tau, omega) - theta(k, omega)))


def build_majorant(tau):
    """Return the bound on the norm of that integrand."""
    return scale * exp(-lam * (ode_time(n + 1) - tau))


# %% tags=["proof"]
with proof.assuming(k <= n, has_small_displacement), proof.assuming(*inside_segment) as scope:
    stability = proof.apply(proof["stability"](ode_time(n + 1) - tau), order(n + 1, k + 1))
    distance = proof.derive(norm(deviation) <= c, segment_deviation)
    drift = proof.derive(
        norm(A @ deviation) <= norm(A) * c,
        operator_norm(A, deviation),
        proof.multiply(distance, norm(A)),
    )
    integrand_bound = proof.derive(
        norm(build_integrand(tau)) <= build_majorant(tau),
        operator_norm(flow(ode_time(n + 1) - tau), A @ deviation),
        proof.multiply(stability, drift),
    )
    proof.show(r"The integrand of $E^{\mathrm{d}}$", integrand_bound)
integrand_bounds = scope.discharge(integrand_bound, tau)

# %% [markdown]
# Integrate from $t_k$ to $t_{k+1}$.


# %% tags=["proof"]
def build_term(index):
    """Return the term of E^d for the segment `index`."""
    integrand = flow(ode_time(n + 1) - tau) @ (A @ (theta_bar(tau, omega) - theta(index, omega)))
    return integral(tau, ode_time(index), ode_time(index + 1), integrand)


def build_primitive(index):
    """Return the antiderivative of the majorant at the time of iterate `index`."""
    return scale / lam * exp(-lam * (ode_time(n + 1) - ode_time(index)))


def build_increment(index):
    """Return the integral of the majorant over the segment `index`."""
    return build_primitive(index + 1) - build_primitive(index)


# %% tags=["proof"]
interval = (ode_time(k), ode_time(k + 1))
with proof.assuming(k <= n, has_small_displacement) as scope:
    comparison = proof.apply(
        integral_bound(build_integrand, build_majorant, *interval),
        integrand_bounds,
        continuous_integrable(build_majorant, *interval),
    )
    majorant_integral = proof.apply(
        integral_exponential(scale, lam, ode_time(n + 1), *interval), order(k + 1, k)
    )
    term_bound = proof.derive(
        norm(build_term(k)) <= build_increment(k), comparison, majorant_integral
    )
    proof.show(r"One term of $E^{\mathrm{d}}$", term_bound)
term_bounds = scope.discharge(term_bound, k)

# %% [markdown]
# These bounds telescope, so the whole integral of $e^{-\lambda(t_{n+1}-\tau)}$ is at most $1/\lambda$, whatever $n$ is. That formula is missing from our copy of this version.

# %% tags=["proof"]
error_norm = norm(discretization_error(n_prime, n + 1, omega))
is_bounded = for_all(k, implies(in_range(k, n_prime, n + 1), has_small_displacement))
with proof.assuming(n_prime <= n, c >= 0, is_bounded) as scope:
    termwise = sum_comparison(
        lambda index: norm(build_term(index)), build_increment, n_prime, n + 1
    )
    sum_bound = proof.derive(
        error_norm <= build_primitive(n + 1) - build_primitive(n_prime),
        proof.unfold(discretization_error(n_prime, n + 1, omega)),
        sum_triangle(build_term, n_prime, n + 1),
        proof.apply(termwise, term_bounds, scope.facts),
        sum_telescoping(build_primitive, n_prime, n + 1),
    )
    error_bound = proof.derive(
        error_norm <= scale / lam,
        sum_bound,
        proof.derive(build_primitive(n_prime) >= 0),
        proof.derive(equal(build_primitive(n + 1), scale / lam)),
    )
    proof.show("The discretization error, by a telescoping sum", error_bound)
general_bound = scope.discharge(error_bound, n_prime, c)

# %% [markdown]
# It remains to find $c$. Within a radius $\rho\ge1$ of $\theta^*$, the constant term $K_m$ in the bound on the slope is at most $K_m\rho$.

# %% tags=["proof"]
rho = make_variable("rho", REAL, r"\rho")
slope_factor = norm(A) + 2 * K_m()
with proof.assuming(x <= rho, rho >= 1) as scope:
    ball_slope_bound = proof.show(
        "The slope within a ball", proof.derive(max_slope <= slope_factor * rho)
    )
ball_slope_bounds = scope.discharge(ball_slope_bound, rho)

harmonic_step = proof["steps"](k)
unit_radius = proof.derive(C_star() * R_0() >= 1)
radius_lower_bound = generalize(proof.derive(R_wc(n) >= 1, R_wc, unit_radius), n)

# %% [markdown]
# ### Part 1
#
# The printed proof assumes $G_{n_0,n}$, as does the sentence before the lemma. Part 1 itself does not mention it, and does not need it. On every path Lemma 5.4 gives the radius $\rho=R_{\mathrm{wc}}(k)$, and $\alpha_kR_{\mathrm{wc}}(k)=C_*R_0$ is constant.

# %% tags=["proof"]
worst_radius = proof.derive(x <= R_wc(k), proof.use(lemma_5_4.state_printed()))
worst_slope_bound = proof.apply(ball_slope_bounds(R_wc(k)), worst_radius, radius_lower_bound(k))
worst_displacement = slope_factor * C_star() * R_0()
worst_displacement_bound = proof.derive(
    alpha(k) * max_slope <= worst_displacement,
    proof.multiply(worst_slope_bound, alpha(k), harmonic_step),
    proof.derive(equal(alpha(k) * R_wc(k) * slope_factor, worst_displacement), R_wc, harmonic_step),
)
proof.show("The displacement bound, on any path", worst_displacement_bound)

# %% [markdown]
# Take that as $c$, with $n'=n_0$. For $n_0\ge\underline n_0$ the result is below $R_{\mathrm{wc}}/6$, which is half of what part 1 allows.

# %% tags=["proof"]
first_norm = norm(discretization_error(n_0, n + 1, omega))
with proof.assuming(n >= n_0):
    worst_error = proof.apply(
        general_bound(n_0, worst_displacement), generalize(worst_displacement_bound, k)
    )
    product = proof.derive(first_norm <= least_n_0() * C_star() * R_0() / 6, worst_error, least_n_0)
    proof.show("The discretization error, on any path", product)

with proof.assuming(n >= n_0, n_0 >= least_n_0()) as scope:
    threshold_bound = proof.multiply(proof.derive(least_n_0() <= n_0 + 1), C_star() * R_0())
    first_part = proof.derive(
        first_norm <= R_wc(n_0) / 3, product, threshold_bound, radius_lower_bound(n_0), R_wc
    )
first_claim = scope.discharge(first_part, n, omega)

# %% [markdown]
# ### Part 2
#
# On the good event the radius is $\rho=2R_{\mathrm{wc}}$ throughout, and from $n'$ on each step size is at most $1/(n'+1)$. The estimate becomes the last bound of the printed proof, which we call $D(n')$.

# %% tags=["proof"]
good_displacement = 2 * slope_factor * R_wc(n_0) / (n_prime + 1)
with proof.assuming(n_0 <= n_prime, n_prime <= n, good(n_0, n, omega)) as good_scope:
    proof.know(radius_lower_bound(n_0))
    with proof.assuming(in_range(k, n_prime, n + 1)) as scope:
        good_radius = proof.derive(x <= 2 * R_wc(n_0), good, good_scope.facts)
        good_slope_bound = proof.apply(ball_slope_bounds(2 * R_wc(n_0)), good_radius)
        step_bound = proof.derive(alpha(k) <= 1 / (n_prime + 1), harmonic_step)
        good_displacement_bound = proof.derive(
            alpha(k) * max_slope <= good_displacement,
            proof.multiply(step_bound, good_slope_bound, harmonic_step),
        )
    good_error = proof.derive(
        error_norm <= convert_formula(section_5.discretization),
        proof.apply(
            general_bound(n_prime, good_displacement), scope.discharge(good_displacement_bound, k)
        ),
    )
    proof.show("The discretization error, on the good event", good_error)
good_bound = good_scope.discharge(good_error, n_prime)

# %% [markdown]
# Take $n'=n_c$. The threshold $\underline n_c$ has two summands. The first ensures that $n_c\ge n_0$, so that the good event covers the whole interval. The second makes $D(n_c)$ small.

# %% tags=["proof"]
target = minimum(epsilon, R_wc(n_0))
threshold = convert_formula(section_5.least_n_c)
delay = least_n_0() * R_wc(n_0) / target
second_norm = norm(discretization_error(n_c, n + 1, omega))
with proof.assuming(epsilon > 0, n >= n_c, n_c >= threshold, good(n_0, n, omega)) as scope:
    proof.know(proof.derive(target > 0, radius_lower_bound(n_0)))
    summands = proof.derive(equal(threshold, n_0 + 1 + delay), least_n_0, R_wc)
    nonnegative_threshold = proof.derive(least_n_0() >= 0, least_n_0)
    nonnegative_delay = proof.derive(delay >= 0, nonnegative_threshold, radius_lower_bound(n_0))
    late_error = proof.apply(good_bound(n_c), summands, nonnegative_delay)
    late_bound = convert_formula(section_5.discretization, n_prime=n_c)
    ratio = proof.derive(equal(late_bound, target / 3 * delay / (n_c + 1)), least_n_0)
    scaled_delay = proof.multiply(proof.derive(delay <= n_c + 1, summands), target / 3 / (n_c + 1))
    second_part = proof.derive(second_norm <= target / 3, late_error, ratio, scaled_delay)
conclusion_check = proof.close(first_claim, scope.discharge(second_part, n, omega))

# %% tags=["proof"]
claim.erratum(
    "typo",
    "Lemma 5.7 and its proof",
    printed=r"The first bound does not mention $G_{n_0,n}$. The proof's first sum starts at $k=n$, and no display follows 'the facts that'.",
    why=r"The proof assumes $G_{n_0,n}$, its sum covers $[n',n+1]$, and its last line needs the missing formula.",
    repair=r"Start the sum at $k=n'$, and supply $\int_{t_{n'}}^{t_{n+1}}e^{-\lambda(t_{n+1}-\tau)}\mathrm{d}\tau\le1/\lambda$. The first bound is true with or without $G_{n_0,n}$, by Lemma 5.4.",
    downstream="None.",
    repair_checks=[conclusion_check],
)

# %% [markdown]
# ## The constants
#
# The bound $D(n')$ is the product of three factors: $K_\lambda\lVert A\rVert$, the time $1/\lambda$, and the largest displacement bound on the good event.

# %%
display(section_5.discretization, section_5.least_n_0, section_5.least_n_c)

# %%
error_per_displacement = symbols.K_lambda * symbols.norm_A / symbols.lam
slope_per_radius = symbols.norm_A + 2 * symbols.K_m
good_update_bound = slope_per_radius * 2 * symbols.R_wc
max_good_displacement = good_update_bound / (section_5.n_prime + 1)
claim.prove(
    "The product of the three factors is $D(n')$",
    error_per_displacement * max_good_displacement,
    "==",
    section_5.discretization.expr,
)

# %% [markdown]
# Each threshold makes $D$ at most the right side of its part of the lemma. The printed proof gets $\underline n_0$ from $D(n_0)$, and the bound without the good event has the same constant.

# %%
claim.prove(
    "$D(n_0)$ is $R_{\\mathrm{wc}}/3$ times $\\underline n_0/(n_0+1)$",
    section_5.discretization(n_prime=symbols.n_0),
    "==",
    symbols.R_wc / 3 * section_5.least_n_0.expr / (symbols.n_0 + 1),
    names=("D(n_0)", r"\frac{R_{\mathrm{wc}} \underline{n}_0}{3 (n_0 + 1)}"),
)

# %%
claim.prove(
    "On any path the product is $\\underline n_0C_*R_0/6$",
    error_per_displacement * slope_per_radius * symbols.C_star * symbols.R_0,
    "==",
    section_5.least_n_0.expr * symbols.C_star * symbols.R_0 / 6,
    names=("", r"\frac{\underline{n}_0 C_* R_0}{6}"),
)

# %% [markdown]
# For $\underline n_c$, substitute $R_{\mathrm{wc}}=(n_0+1)C_*R_0$ in $D(n_c)$, and take each case of $\min\{\epsilon,R_{\mathrm{wc}}\}$.

# %%
for smaller, larger in [(symbols.epsilon, symbols.R_wc), (symbols.R_wc, symbols.epsilon)]:
    claim.prove(
        f"$D(n_c)$ is ${sp.latex(smaller)}/3$ times $(\\underline n_c-n_0-1)/(n_c+1)$",
        section_5.discretization(n_prime=symbols.n_c, R_wc=section_5.R_wc(n=symbols.n_0)),
        "==",
        smaller / 3 * (section_5.least_n_c.expr - symbols.n_0 - 1) / (symbols.n_c + 1),
        given=[smaller <= larger],
    )

# %% [markdown]
# ## Against an adversary
#
# The bound $D(n')$ uses nothing about $R_{\mathrm{wc}}$ except that it is at least 1. So we test it where it is tightest, with $R_{\mathrm{wc}}=1$ and from the boundary of the ball of radius $2R_{\mathrm{wc}}$, at $n'=10$.
#
# A greedy adversary starts from each end of each principal axis of $A$, and picks the samples that move the iterate farthest along that axis without leaving the ball. From the worst of those starts we also enumerate every path of the first few updates. Each problem is rescaled if necessary to satisfy A2, and $\lambda$ is half the least real part of an eigenvalue of $A$.

# %%
FIRST_ITERATE = 10  # n'
PATH_LENGTH = 600
BALL_RADIUS = 2  # the radius of the good event for symbols.R_wc = 1
EXIT_PENALTY = 10  # exceeds the ball's diameter, so the adversary prefers any iterate inside it


def compute_crossing_paths(example):
    """Return the adversary's paths across the ball, one from each end of each principal axis."""
    principal_axes = np.linalg.svd(example.A).Vh
    directions = np.concatenate([principal_axes, -principal_axes])

    def score_candidates(candidates):
        """Return each candidate's coordinate along its path's direction, less any penalty."""
        coordinates = (candidates * directions[:, None]).sum(axis=-1)
        is_outside = example.error(candidates) > BALL_RADIUS
        return np.where(is_outside, coordinates - EXIT_PENALTY, coordinates)

    starts = example.theta_star - BALL_RADIUS * directions
    return compute_adversarial_paths(
        example, PATH_LENGTH, first=FIRST_ITERATE, start=starts, score=score_candidates
    )


# %%
MAX_PATH_COUNT = 5000  # sets how many updates are enumerated
RADIUS_TOLERANCE = 1e-9  # a start on the boundary may round to just outside the ball


def compute_discretization_norms(example, paths):
    """Return the norm of E^d after each update, or 0 once the path has left the ball."""
    is_inside = example.error(paths.theta[:, :-1]) <= BALL_RADIUS + RADIUS_TOLERANCE
    is_good = np.logical_and.accumulate(is_inside, axis=1)
    discretization_errors = decompose_error(example, paths).discretization[:, 1:]
    return np.where(is_good, np.linalg.norm(discretization_errors, axis=-1), 0)


def enumerate_max_norm(example, start):
    """Return the largest norm of E^d over every path of the first few updates from `start`."""
    depth = compute_enumeration_depth(example, MAX_PATH_COUNT)
    paths = enumerate_paths(example, depth, first=FIRST_ITERATE, start=start).paths
    return compute_discretization_norms(example, paths).max()


# %%
adversary_norms = []
max_enumerated_norms = []
max_displacements = []
for example in problems:
    crossing_paths = compute_crossing_paths(example)
    crossing_norms = compute_discretization_norms(example, crossing_paths)
    adversary_norms.append(crossing_norms)

    worst_path_index = crossing_norms.max(axis=1).argmax()
    worst_start = crossing_paths.theta[worst_path_index, 0]
    max_enumerated_norms.append(enumerate_max_norm(example, worst_start))

    displacements = np.diff(crossing_paths.theta, axis=1)
    max_displacements.append(np.linalg.norm(displacements, axis=-1).max())
max_adversary_norms = np.array([norms.max() for norms in adversary_norms])

# %%
problem_constants = [section_5.compute_noise_constants(example) for example in problems]
evaluate_displacement_bound = sp.lambdify(
    [symbols.norm_A, symbols.K_m],
    max_good_displacement.subs({symbols.R_wc: 1, section_5.n_prime: FIRST_ITERATE}),
)
displacement_bounds = np.array(
    [
        evaluate_displacement_bound(constants.norm_A, constants.K_m)
        for constants in problem_constants
    ]
)
claim.compare(
    "The adversary's largest displacement is within the displacement bound",
    max_displacements,
    "<=",
    displacement_bounds,
    within=4,
)

# %%
D_values = np.array(
    [
        section_5.discretization.evaluate_float64(constants, n_prime=FIRST_ITERATE, R_wc=1)
        for constants in problem_constants
    ]
)
claim.compare(
    "The adversary's discretization error is at most $D(n')$",
    max_adversary_norms,
    "<=",
    D_values,
    within=100,
)
claim.compare(
    "The discretization error is at most $D(n')$ on every path of the first few updates",
    max_enumerated_norms,
    "<=",
    D_values,
    exhaustive=True,
)

# %% tags=["figure"]
random_path = sample_paths(
    main_problem, PATH_LENGTH, runs=1, seed=seed, first=FIRST_ITERATE, start=main_problem.theta_star
)
random_norms = compute_discretization_norms(main_problem, random_path)[0]
# A logarithmic axis cannot show 0.
positive_random_norms = np.where(random_norms > 0, random_norms, np.nan)
iterations = random_path.n[1:]
total_slack = D_values / max_adversary_norms

# %% tags=["headline"]
figure, ax = create_figure()
ax.loglog(
    iterations, np.full(PATH_LENGTH, D_values[0]), label="the bound $D(n')$", **STYLE["paper"]
)
ax.loglog(iterations, adversary_norms[0].max(axis=0), label="adversary", **STYLE["exact"])
ax.loglog(iterations, positive_random_norms, label="a random path", **STYLE["path"])
ax.set(xlabel="iterate $n$", ylabel=r"$\|E^{\mathrm{d}}_{[n',n]}\|$")
display_figure(
    figure,
    "The bound is a horizontal line, orders of magnitude above the adversary's discretization error, "
    "which is above that of a random path.",
)
display_markdown(
    f"The discretization error over {PATH_LENGTH} updates from iterate $n'={FIRST_ITERATE}$ on "
    f"*{escape_markdown(main_problem.name)}*, rescaled if necessary to satisfy A2, with step sizes "
    f"$1/(n+1)$, decay rate $\\lambda$ = {format_number(problem_constants[0].lam)} and radius "
    f"$R_{{\\mathrm{{wc}}}}=1$. The proof's bound $D(n')$ is {format_number(total_slack[0])} "
    "times the largest value that a greedy adversary reaches by picking the samples."
)

# %% tags=["figure"]
displacement_slack = displacement_bounds / max_displacements
display_markdown(
    f"The bound and the adversary's largest discretization error over {PATH_LENGTH} updates, with "
    f"$n'={FIRST_ITERATE}$, $R_{{\\mathrm{{wc}}}}=1$ and $\\lambda$ at half its upper limit. Their "
    "ratio is the product of the last two columns. The slack in one update is the displacement "
    "bound divided by the adversary's largest displacement."
)
display_table(
    {
        "problem": escape_markdown(example.name),
        r"$\underline n_0$": section_5.least_n_0.evaluate_float64(problem_constants[index]),
        "$D(n')$": D_values[index],
        "adversary": max_adversary_norms[index],
        "slack in one update": displacement_slack[index],
        "slack in the sum": total_slack[index] / displacement_slack[index],
    }
    for index, example in enumerate(problems)
)

# %% [markdown]
# Most of the slack is in the sum. The proof bounds every displacement over an ODE time $1/\lambda$ by the first, although the step sizes decrease.
#
# ### Without $K_\lambda$ and $\lambda$
#
# Use $\lVert e^{-At}\rVert\le1$ from (16) in place of (17), and keep each $\alpha_k$. Write $x=\lVert\theta_k-\theta^*\rVert$. Update $k$ spans an ODE time $\alpha_k$, so it adds at most $\alpha_k^2\lVert A\rVert[\lVert A\rVert x+K_m(1+x)]$ to the discretization error. The squared step sizes from $n'\ge1$ on sum to at most $1/n'$. So on the good event
#
# $$\lVert E^{\mathrm d}_{[n',n+1]}\rVert\le\frac{\lambda}{K_\lambda}\,\frac{n'+1}{n'}\,D(n').$$

# %%
claim.prove(
    "A telescoping bound on the squared step sizes",
    1 / (symbols.k + 1) ** 2,
    "<=",
    1 / symbols.k - 1 / (symbols.k + 1),
    given=[symbols.k >= 1],
)

# %%
reduction_factor = symbols.lam / symbols.K_lambda * (section_5.n_prime + 1) / section_5.n_prime
claim.prove(
    "The bound without $K_\\lambda$ and $\\lambda$, as a multiple of $D(n')$",
    symbols.norm_A * good_update_bound / section_5.n_prime,
    "==",
    reduction_factor * section_5.discretization.expr,
)

# %%
rate_ratios = np.array([constants.lam / constants.K_lambda for constants in problem_constants])
sharper_bounds = D_values * rate_ratios * (FIRST_ITERATE + 1) / FIRST_ITERATE
claim.compare(
    "The adversary's discretization error is within the sharper bound",
    max_adversary_norms,
    "<=",
    sharper_bounds,
    within=10,
)

# %% [markdown]
# ## The lemma as stated
#
# The `coin` problem has a constant feature $1/2$ and equally likely rewards $\pm1$. Its thresholds are small enough to reach from $\theta_0$, and the good event has [probability 1](lemma_5_8.ipynb). Take $\lambda=0.19$, $n_0=8$, $\epsilon=1/2$ and $n_c=150$. Part 1 is tested on every path of 14 updates, and part 2 on random paths.

# %%
COIN_LAMBDA = 0.19
COIN_EPSILON = 0.5
COIN_N_0 = 8
COIN_N_C = 150
COIN_DEPTH = 14
COIN_RUN_COUNT = 200

coin = td.load("coin")


def compute_max_coin_error(paths, first):
    """Return the largest |E^d| from iterate `first` on, over `paths` of the coin."""
    suffixes = compute_paths(
        coin, paths.outcomes[:, first:], first=first, start=paths.theta[:, first]
    )
    return abs(decompose_error(coin, suffixes).discretization).max()


all_coin_paths = enumerate_paths(coin, COIN_DEPTH).paths
part_1_error = compute_max_coin_error(all_coin_paths, first=COIN_N_0)
random_coin_paths = sample_paths(coin, PATH_LENGTH, runs=COIN_RUN_COUNT, seed=seed)
part_2_error = compute_max_coin_error(random_coin_paths, first=COIN_N_C)

# %%
coin_constants = section_5.compute_noise_constants(coin, lam=COIN_LAMBDA)
coin_radius = section_5.R_wc.evaluate_float64(coin_constants, n=COIN_N_0)
n_0_threshold = section_5.least_n_0.evaluate_float64(coin_constants)
n_c_threshold = section_5.least_n_c.evaluate_float64(
    coin_constants, n_0=COIN_N_0, epsilon=COIN_EPSILON, R_wc=coin_radius
)
claim.compare(
    "$n_0$ and $n_c$ meet their thresholds",
    [n_0_threshold, n_c_threshold],
    "<=",
    [COIN_N_0, COIN_N_C],
)
claim.compare(
    "Part 1 on every enumerated path",
    part_1_error,
    "<=",
    coin_radius / 3,
    exhaustive=True,
    naive=True,
)
claim.compare(
    "Part 2 on sampled paths", part_2_error, "<=", min(COIN_EPSILON, coin_radius) / 3, naive=True
)

# %% [markdown]
# We also evaluate the statement itself, with its hypotheses, on random paths of `coin`. For $\epsilon=9$ the second threshold is small, so both parts apply within 20 updates.

# %% tags=["proof"]
parameter_values = {"n_0": COIN_N_0, "n_c": 17, "epsilon": 9}
model = build_model(coin, lam=COIN_LAMBDA, horizon=20, path_count=4, values=parameter_values)
check_instance("Both parts of the statement", statement, model)

# %% [markdown]
# ## Exercise
#
# The proof bounds the time $s$ since the last iterate by $\alpha_k$. What does keeping $s$ under the integral gain?
#
# :::{dropdown} Solution
# The mean of $s$ over a step is $\alpha_k/2$, and the weight $e^{-\lambda(t_{n+1}-\tau)}$ changes by a factor of at most $e^{\lambda\alpha_k}$ across it. So $D(n')$ can be multiplied by $e^{\lambda\alpha_{n'}}/2$, which is close to $1/2$.
# :::

# %% [markdown] tags=["symbols"]
# - $c$: A bound on how far one update moves the iterate
# - $\rho$: An upper bound, at least 1, on $\lVert\theta_k - \theta^*\rVert$
# - $x$: The norm $\lVert\theta_k - \theta^*\rVert$ of the error
