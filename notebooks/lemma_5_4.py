# %% [markdown]
# # Lemma 5.4: worst-case growth
#
# **True as printed.** For any samples, the distance of the TD(0) iterate from its fixed point grows at most linearly in the number of updates $n$. This replaces a projection step in the proof of Theorem 3.5. With discount factor $\gamma$, the true worst case is $O(n^{\gamma^2/16})$, and some problem attains that rate.

# %% tags=["parameters"]
problem = "two-state"
seed = 0

# %%
import numpy as np
import sympy as sp
from IPython.display import display

import td0lib as td
from td0lib.checks.axioms.linear_algebra import cauchy_schwarz, homogeneity, operator_norm, triangle
from td0lib.checks.claim import Claim
from td0lib.checks.kernel.rules import generalize
from td0lib.checks.kernel.syntax import HALF, inner, inverse, norm
from td0lib.checks.proofs.instances import check_instance
from td0lib.checks.proofs.proof import Proof
from td0lib.model.assumptions import check_positive_definite
from td0lib.model.limits import check_size_limit
from td0lib.publish.formatting import STYLE, escape_markdown, format_number
from td0lib.publish.notebook.figures import create_figure, display_figure
from td0lib.publish.notebook.problems import load_distinct_problems
from td0lib.publish.notebook.text import display_markdown, display_table
from td0lib.publish.statement.box import display_statement
from td0lib.statements import lemma_5_4
from td0lib.statements.models import build_model
from td0lib.statements.section_5 import R_0, C_star, R_wc
from td0lib.statements.setting import (
    A,
    alpha,
    b,
    error,
    n,
    omega,
    phi,
    phi_next,
    td_error,
    theta,
    theta_star,
)
from td0lib.theory import symbols
from td0lib.theory.formula import make_symbol
from td0lib.theory.paper import section_5
from td0lib.theory.paper.section_5 import Delta, norm_e_0, norm_theta_star, x
from td0lib.theory.symbols import d, gamma
from td0lib.truth.paths import (
    compute_adversarial_paths,
    compute_enumeration_depth,
    enumerate_paths,
    sample_paths,
)

claim = Claim("lemma-5.4")
half = sp.Rational(1, 2)
alpha_n = 1 / (symbols.n + 1)

# %%
MAX_ADVERSARY_COST = 3e6  # the adversary evaluates every outcome at every update

ramp = td.Problem.from_chain(
    [[0.5, 0.5]] * 2, [0, 0], [0.9 / 4, 0.5], gamma=0.9, theta0=[100], name="ramp"
)
loaded_problems = load_distinct_problems(
    [problem, "coin", "flip", "two-state", "defective", "boyan"]
)
problems = [example.rescaled().reduced() for example in loaded_problems] + [ramp]
main_problem = problems[0]
check_positive_definite(main_problem)
check_size_limit(
    "outcomes times features for the adversary",
    len(main_problem.prob) * main_problem.d,
    MAX_ADVERSARY_COST,
)

# %% [markdown]
# ## The statement

# %% tags=["proof"]
statement = lemma_5_4.state_printed()
display_statement(statement)

# %% [markdown]
# Nothing is assumed about how the samples are drawn. The paper's proof also covers $n=0$, which Corollary 5.5 uses.
#
# The early step sizes are too large for the noise to average out. The lemma bounds the *error* $\lVert\theta_n-\theta^*\rVert$ until they are small.
#
# ## The proof
#
# ### One update
#
# Fix a sample path $\omega$. The *TD error* is $r_n+\gamma{\phi'_n}^\top\theta_n-\phi_n^\top\theta_n$. By Cauchy–Schwarz and A2, each inner product is at most $\lVert\theta_n\rVert/2$ in absolute value, and the reward is at most 1.

# %% tags=["proof"]
model = build_model(td.load("two-state"), horizon=4)
proof = Proof(statement, model)
distance = norm(error(n, omega))
iterate = theta(n, omega)
A2 = proof["A2"](n, omega)
iterate_bound = proof.derive(
    norm(iterate) <= distance + norm(theta_star()), triangle(error(n, omega), theta_star())
)
estimate_bounds = [
    proof.derive(abs(inner(vector, iterate)) <= norm(iterate) / 2, cauchy_schwarz, A2)
    for vector in (phi(n, omega), phi_next(n, omega))
]
td_bound = proof.derive(
    abs(td_error(n, omega)) <= C_star() + distance, iterate_bound, estimate_bounds, A2, C_star
)
proof.show("The TD error is at most linear in the error", td_bound)

# %% [markdown]
# The update moves the iterate by $\alpha_n$ times the TD error, along a feature vector of length at most $1/2$.

# %% tags=["proof"]
positive_step = proof.derive(alpha(n) > 0, proof["steps"])
direction = td_error(n, omega) * phi(n, omega)
feature_bound = proof.derive(norm(phi(n, omega)) <= HALF, A2)
direction_bound = proof.derive(
    norm(direction) <= (C_star() + distance) / 2,
    homogeneity(td_error(n, omega), phi(n, omega)),
    proof.multiply(td_bound, feature_bound),
)
update_bound = proof.derive(
    norm(error(n + 1, omega)) <= distance + alpha(n) * (C_star() + distance) / 2,
    proof["update"](n, omega),
    triangle(error(n, omega), alpha(n) * direction),
    homogeneity(alpha(n), direction),
    proof.multiply(direction_bound, alpha(n), positive_step),
    positive_step,
)
proof.show("The triangle inequality for one update", update_bound)

# %% [markdown]
# ### Induction on $n$
#
# Both $C_*$ and $R_0$ are at least 1, and $R_0$ exceeds the initial error.

# %% tags=["proof"]
proof.know(proof.derive((C_star() >= 1) & (R_0() >= 1), C_star, R_0))
initial_bound = proof.derive(norm(error(0, omega)) <= R_0(), proof["start"], R_0)
base_case = proof.derive(norm(error(0, omega)) <= R_wc(0), initial_bound, R_wc)
proof.show("The base case", base_case)

# %% [markdown]
# Suppose that the error is at most $R_{\mathrm{wc}}(n)$. Adding $C_*$ gives at most $(n+2)C_*R_0$, and $\alpha_n(n+2)\le2$. So the error grows by at most $C_*R_0$, which equals $R_{\mathrm{wc}}(n+1)-R_{\mathrm{wc}}(n)$.

# %% tags=["proof"]
with proof.assuming(distance <= R_wc(n)) as scope:
    sum_bound = proof.derive(C_star() + distance <= (n + 2) * C_star() * R_0(), R_wc)
    growth_bound = proof.derive(
        alpha(n) * (C_star() + distance) / 2 <= C_star() * R_0(),
        proof.multiply(sum_bound, alpha(n), positive_step),
        proof["steps"](n),
    )
    proof.show("The growth in one update", growth_bound)
    next_bound = proof.derive(
        norm(error(n + 1, omega)) <= R_wc(n + 1), update_bound, growth_bound, R_wc
    )
induction_step = scope.discharge(next_bound)
proof.show("The induction step", induction_step)

# %% [markdown]
# The path was arbitrary. The bound on $C_*$ follows from $\theta^*=A^{-1}b$.

# %% tags=["proof"]
radius_bound = proof.induct(n, distance <= R_wc(n), base_case, induction_step)
constant_bound = proof.derive(
    C_star() <= 1 + norm(inverse(A)) * norm(b), C_star, theta_star, operator_norm
)
proof.close(generalize(radius_bound, omega), constant_bound)

# %% [markdown]
# ## Where the constants come from
#
# The proof shows that the constants are large enough. The identities below show why they have these values.
#
# Write $x=\lVert\theta_n-\theta^*\rVert$, and let $f$ and $f'$ be the norms of the two feature vectors. The update direction has norm at most $|r|f+f(f+\gamma f')(\lVert\theta^*\rVert+x)$. This is largest when $|r|=1$, $f=f'=1/2$ and $\gamma=1$.

# %%
r = make_symbol("r", finite=True)
f = make_symbol("f", nonnegative=True)
f_next = make_symbol("f_next", "{f'}", nonnegative=True)
direction_length = abs(r) * f + f * (f + gamma * f_next) * (norm_theta_star + x)
max_length = direction_length.subs({abs(r): 1, f: half, f_next: half, gamma: 1})
claim.prove(
    "The maximum is $(C_*+x)/2$, with the printed $C_*$",
    max_length,
    "==",
    (section_5.C_star.expr + x) / 2,
    names=("", r"\frac{C_* + x}{2}"),
)

# %% [markdown]
# The induction requires $R_0\ge1$ and $R_0\ge\lVert\theta_0-\theta^*\rVert$. The printed $R_0$ is the sum of these two lower bounds, so it exceeds their maximum by their minimum.

# %%
claim.prove(
    "The excess of $R_0$ over the least valid value",
    section_5.R_0.expr - sp.Max(1, norm_e_0),
    "==",
    sp.Min(1, norm_e_0),
)

# %% [markdown]
# Since $C_*\le C_*R_0$, one update at most multiplies the radius by $1+\alpha_n/2$ and adds $\alpha_nC_*R_0/2$. We subtract the result from $R_{\mathrm{wc}}(n+1)$.

# %%
radius_gain = symbols.C_star * symbols.R_0
updated_radius = (1 + alpha_n / 2) * section_5.R_wc.expr + alpha_n / 2 * radius_gain
claim.prove(
    "The slack in the induction step, which is zero at $n=0$",
    section_5.R_wc(n=symbols.n + 1) - updated_radius,
    "==",
    symbols.n * alpha_n * radius_gain / 2,
)

# %% [markdown]
# ## The true rate
#
# With $e=\theta_n-\theta^*$, the update contains the term $-\phi\phi^\top e$, which is contractive. The triangle inequality discards its sign, and expanding the squared norm keeps it.
#
# Let $\Delta$ be the largest absolute TD error at $\theta^*$, and $\alpha$ the step size. The next error is $e+\alpha z\phi$, where $z$ is the TD error at $\theta_n$. Write $z=y-\phi^\top e$, so that $y$ is the TD error at $\theta^*$ plus $\gamma\phi'^\top e$. By Cauchy–Schwarz, $|y|\le\Delta+\gamma x/2$.

# %%
features = sp.MatrixSymbol("phi", d, 1)
e = sp.MatrixSymbol("e", d, 1)
step = make_symbol("a", r"\alpha")
y = make_symbol("y", finite=True)
z = make_symbol("z", finite=True)
next_error = e + step * z * features
claim.prove(
    "Expand the square",
    next_error.T * next_error,
    "==",
    e.T * e + 2 * step * z * features.T * e + step**2 * z**2 * features.T * features,
)

# %%
increment = 2 * step * z * (y - z) + step**2 * z**2 * f**2
increment_bound = increment.subs(f, half)
maximizer = sp.solve(increment_bound.diff(z), z)[0]
max_increment = sp.factor(increment_bound.subs(z, maximizer))
claim.prove(
    "With $\\phi^\\top e=y-z$, maximise over $z$",
    increment,
    "<=",
    max_increment,
    given=[f <= half, step <= 1],
)

# %% [markdown]
# The maximum increases with $|y|$. So one update adds at most $g_n(x)$ to the squared error:

# %%
claim.prove(
    "At $\\alpha=1/(n+1)$ and the largest $|y|$, the maximum is $g_n(x)$",
    max_increment.subs({step: alpha_n, y: Delta + gamma * x / 2}),
    "==",
    section_5.gain.expr,
)
display(section_5.gain)

# %% [markdown]
# Let $\gamma>0$, $c=2\Delta/\gamma$ and $\kappa=\gamma^2/16$. Suppose that the error is at most $\rho$, where $\rho\ge c$. Since $x^2+g_n(x)$ increases with $x$, the next error is at most the $\rho'\ge\rho$ given by
#
# $$\rho'+3c=\Big(1+\frac{\kappa}{n+7/8}\Big)(\rho+3c).$$

# %%
rho = make_symbol("rho", r"\rho")
c = make_symbol("c", nonnegative=True)
u = make_symbol("u")
kappa = make_symbol("kappa", r"\kappa")
shift = sp.Rational(7, 8)

# %%
claim.prove(
    "$g_n(\\rho)=2u(\\rho+c)^2$, where $u=\\kappa/(n+7/8)$",
    section_5.gain(x=rho, Delta=gamma * c / 2),
    "==",
    2 * section_5.growth_exponent.expr / (symbols.n + shift) * (rho + c) ** 2,
)

# %%
claim.prove(
    "The next error is at most $\\rho'$",
    rho**2 + 2 * u * (rho + c) ** 2,
    "<=",
    (rho + u * (rho + 3 * c)) ** 2,
    given=[c <= rho],
)
claim.prove("Each factor is below an exponential", 1 + u, "<=", sp.exp(u))
claim.prove(
    "The exponents telescope",
    1 / (symbols.n + shift),
    "<=",
    sp.log((symbols.n + shift) / (symbols.n + shift - 1)),
    given=[symbols.n >= 1],
)

# %% [markdown]
# Start from $\rho=\max\{c,\lVert\theta_0-\theta^*\rVert\}$ and multiply the factors. For $n\ge1$,
#
# $$\lVert\theta_n-\theta^*\rVert\le(\rho+3c)\,e^{8\kappa/7}\Big(\frac{8n-1}{7}\Big)^{\kappa}=O(n^{\gamma^2/16}).$$
#
# No smaller exponent holds for all problems. The *ramp* problem has zero rewards and two equally likely states with features $\gamma/4$ and $1/2$, so $\theta^*=0$. Samples are independent, so every one may be the transition from the first state to the second. Each such update multiplies the error by $1+\kappa\alpha_n$, and the first $n$ multiply it by at least $(n+1)^\kappa$.

# %%
claim.prove(
    "The growth factor of that transition",
    1 + step * gamma / 4 * (gamma / 2 - gamma / 4),
    "==",
    1 + step * section_5.growth_exponent.expr,
    names=(
        r"1 + \alpha \frac{\gamma}{4} \left(\frac{\gamma}{2} - \frac{\gamma}{4}\right)",
        r"1 + \alpha \kappa",
    ),
)

# %%
claim.prove(
    "Bernoulli's inequality at $\\alpha=1/(n+1)$ makes the product telescope",
    (1 + step) ** kappa,
    "<=",
    1 + kappa * step,
    given=[kappa <= 1],
    along=(step, 0),
)

# %% [markdown]
# ## The numbers
#
# First we evaluate the statement itself on `two-state`, which also shows that its hypotheses can be met.

# %% tags=["proof"]
check_instance("The lemma on every path of three updates", statement, model)

# %% [markdown]
# On several problems, we then enumerate every path of the first few updates. For longer paths, a greedy adversary picks each sample to maximise the next error, which gives a lower bound on the worst case. Each problem is rescaled if necessary to satisfy A2.

# %%
MAX_PATH_COUNT = 50_000  # sets how many updates are enumerated


def enumerate_max_errors(example, depth):
    """Return the largest error over all paths, at each of the iterates 0 to `depth`."""
    paths = enumerate_paths(example, depth).paths
    return example.error(paths.theta).max(axis=0)


depths = []
max_errors = []
for example in problems:
    depth = compute_enumeration_depth(example, MAX_PATH_COUNT)
    depths.append(depth)
    max_errors.append(enumerate_max_errors(example, depth))

# %%
HORIZON = 2000


def compute_adversary_errors(example):
    """Return the error of the greedy adversary at each of the iterates 0 to HORIZON."""
    paths = compute_adversarial_paths(example, HORIZON)
    return example.error(paths.theta[0])


iterations = np.arange(HORIZON + 1)
adversary_errors = np.array([compute_adversary_errors(example) for example in problems])
ramp_errors = adversary_errors[-1]
measured_exponent = np.log(ramp_errors[HORIZON] / ramp_errors[HORIZON // 2]) / np.log(2)

# %%
problem_constants = [section_5.compute_noise_constants(example) for example in problems]
radii = np.array(
    [section_5.R_wc.evaluate_float64(constants, n=iterations) for constants in problem_constants]
)
enumerated_radii = [row[: depth + 1] for row, depth in zip(radii, depths, strict=True)]
claim.compare(
    "Every path of the first few updates stays within $R_{\\mathrm{wc}}(n)$",
    np.concatenate(max_errors),
    "<=",
    np.concatenate(enumerated_radii),
    within=1.02,
    exhaustive=True,
)
claim.compare(
    "The adversary's path stays within $R_{\\mathrm{wc}}(n)$ for $n\\ge10$",
    adversary_errors[:, 10:],
    "<=",
    radii[:, 10:],
    naive=True,
)

# %% [markdown]
# The first comparison is tight only at $n=0$. The *sharper bound* in the figure and the table starts from the initial error and adds $g_n$ to its square at each update. It is nearly attained on the ramp problem.

# %%
# Columns with one row per problem, which broadcast against the iterations.
max_td_errors = np.array([[abs(example.td_error).max()] for example in problems])
gammas = np.array([[example.gamma] for example in problems])

# %%
gains = section_5.gain.evaluate_float64(
    Delta=max_td_errors, gamma=gammas, x=adversary_errors[:, :-1], n=iterations[:-1]
)
claim.compare(
    "Each adversarial update adds at most $g_n(x)$ to the squared error",
    np.diff(adversary_errors**2),
    "<=",
    gains,
    within=1.001,
    atol=1e-12,
)
claim.compare(
    "On the ramp problem, the measured growth exponent is just below $\\kappa$",
    measured_exponent,
    "<=",
    section_5.growth_exponent.evaluate_float64(gamma=ramp.gamma),
    within=1.001,
)

# %%
has_positive_gamma = gammas[:, 0] > 0
c_values = 2 * max_td_errors[has_positive_gamma] / gammas[has_positive_gamma]
kappa_values = section_5.growth_exponent.evaluate_float64(gamma=gammas[has_positive_gamma])
rho_values = np.maximum(c_values, adversary_errors[has_positive_gamma, :1])
prefactors = (rho_values + 3 * c_values) * np.exp(8 * kappa_values / 7)
power_bounds = prefactors * ((8 * iterations[1:] - 1) / 7) ** kappa_values
claim.compare(
    "The adversary stays under the $O(n^\\kappa)$ bound",
    adversary_errors[has_positive_gamma, 1:],
    "<=",
    power_bounds,
    within=1.01,
)

# %% tags=["figure"]
sharper_radii = np.empty_like(adversary_errors)
sharper_radii[:, 0] = adversary_errors[:, 0]
for iteration in iterations[:-1]:
    radius = sharper_radii[:, iteration]
    gain = section_5.gain.evaluate_float64(
        Delta=max_td_errors[:, 0], gamma=gammas[:, 0], x=radius, n=iteration
    )
    sharper_radii[:, iteration + 1] = np.sqrt(radius**2 + gain)

# %% tags=["headline"]
figure, axes = create_figure(2)
adversary_style = STYLE["exact"] | {"linewidth": 1}
for ax, index in zip(axes, (0, -1), strict=True):
    example = problems[index]
    random_path = sample_paths(example, HORIZON, runs=1, seed=seed)
    random_errors = example.error(random_path.theta[0])
    ax.loglog(iterations[1:], radii[index, 1:], label="Lemma 5.4", **STYLE["paper"])
    ax.loglog(iterations[1:], sharper_radii[index, 1:], label="sharper bound", **STYLE["ours"])
    ax.loglog(iterations[1:], adversary_errors[index, 1:], label="adversary", **adversary_style)
    ax.loglog(iterations[1:], random_errors[1:], label="a random path", **STYLE["path"])
    ax.set_title(example.name[:30], parse_math=False)
    ax.set(xlabel="updates $n$")
axes[0].set(ylabel=r"error $\|\theta_n-\theta^*\|$")
display_figure(
    figure,
    "The lemma's bound grows linearly while the adversary's error is almost constant. "
    "On the ramp problem the sharper bound nearly equals the adversary's error.",
    legend_columns=4,
)
display_markdown(
    f"Bounds and errors over {format_number(HORIZON)} updates with step sizes $1/(n+1)$. "
    "The adversary picks each sample to maximise the next error. "
    f"(a) *{escape_markdown(main_problem.name)}*, rescaled if necessary to satisfy A2. "
    f"(b) The ramp problem, built for the fastest growth that A2 allows, at $\\gamma={ramp.gamma:g}$. "
    f"Its measured growth exponent is {format_number(measured_exponent)}; the lemma's is 1."
)

# %% tags=["figure"]
display_markdown(
    f"The two bounds and the adversary's error after {format_number(HORIZON)} updates, "
    "with step sizes $1/(n+1)$ and each problem rescaled if necessary to satisfy A2:"
)
display_table(
    {
        "problem": escape_markdown(example.name),
        "$C_*R_0$": radii[index, 0],
        "Lemma 5.4": radii[index, -1],
        "sharper bound": sharper_radii[index, -1],
        "adversary": adversary_errors[index, -1],
        "updates enumerated": depths[index],
    }
    for index, example in enumerate(problems)
)

# %% [markdown]
# The slack affects the sample size of [Theorem 3.5](theorem_3_5.ipynb). That proof needs the ODE (13), with decay rate $\lambda$, to reduce an error of order $R_{\mathrm{wc}}(n_0)$ to the accuracy $\epsilon$. So the radius enters to the power $1/\lambda$.
#
# ## Without $\mathcal A_2$
#
# The bound on the features cannot be dropped. With features $\pm3/2$, zero rewards and $\gamma=9/10$, we have $\theta^*=0$. From $\theta_0=10$, one transition between the two states violates the bound.

# %%
feature = sp.Rational(3, 2)
discount = sp.Rational(9, 10)
theta_0 = 10
first_td_error = (-discount * feature - feature) * theta_0
theta_1 = theta_0 + first_td_error * feature
radius_1 = section_5.R_wc(
    n=1, C_star=section_5.C_star(norm_theta_star=0), R_0=section_5.R_0(norm_e_0=theta_0)
)
claim.certify(
    "Outside $\\mathcal A_2$, $|\\theta_1|>R_{\\mathrm{wc}}(1)$", abs(theta_1), ">", radius_1
)

# %% [markdown]
# ## Exercise
#
# The paper's own one-step bound, $x'\le x+\alpha_n(C_*+x)/2$, gives more than the lemma claims. Which power of $n$ does it give?
#
# :::{dropdown} Solution
# Add $C_*$ to both sides: $x'+C_*\le(1+\alpha_n/2)(x+C_*)$. The product of the first $n$ factors is at most $\exp(\tfrac12\sum_{k<n}\alpha_k)\le\sqrt{en}$. So the error is $O(\sqrt n)$.
# :::

# %% [markdown] tags=["symbols"]
# - $x$, $x'$: The norm of $\theta_n - \theta^*$ before and after one update
# - $f$, $f'$: The norms of the feature vectors $\phi$ and $\phi'$
# - $z$: The TD error at $\theta_n$
# - $y$: The TD error at $\theta^*$, plus $\gamma\phi'^\top e$
# - $\rho$, $\rho'$: A bound on the error before and after one update
# - $c$: The constant $2\Delta/\gamma$
# - $u$: The ratio $\kappa/(n + 7/8)$
