# %% [markdown]
# # Section 6: a singular matrix
#
# **What the section suggests, as printed in this version, is false for the paper's on-policy TD(0).** The mean update of TD(0) is $b-A\theta$, and an example suggests
# that, if the matrix $A$ is singular, the iterates need not converge to the limit of the ODE $\dot\theta=b-A\theta$. They do converge to it: the example is correct, but it is not TD(0).
# The warning does apply off-policy, and no theorem depends on this passage.

# %% tags=["parameters"]
problem = "garnet"
sigma = 0.5
seed = 0

# %%
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import sympy as sp
from scipy.linalg import expm

import td0lib as td
from td0lib.array_types import FloatArray
from td0lib.checks.claim import Claim
from td0lib.model.assumptions import check_positive_definite
from td0lib.model.validation import to_dense
from td0lib.publish.formatting import STYLE, escape_markdown, format_number
from td0lib.publish.notebook.figures import create_figure, display_figure
from td0lib.publish.notebook.text import display_markdown, display_table
from td0lib.publish.statement.box import display_claim
from td0lib.theory.formula import make_symbol
from td0lib.theory.symbols import gamma

claim = Claim("section-6")
main_problem = td.load(problem).rescaled().reduced()
check_positive_definite(main_problem)

# %%
alpha = make_symbol("step", r"\alpha")
mu = make_symbol("mu", r"\mu")
t = make_symbol("time", "t")

# These symbols are real, of any sign.
f = make_symbol("f", nonzero=None)
g = make_symbol("g", nonzero=None)
u = make_symbol("u", nonzero=None)
v = make_symbol("v", nonzero=None)
y = make_symbol("y", nonzero=None)
Z = make_symbol("Z", nonzero=None)
theta = sp.Matrix([make_symbol(f"theta_{k}", rf"\theta({k})", nonzero=None) for k in (1, 2)])

# %% [markdown]
# ## The statement

# %% tags=["figure"]
display_claim(
    "section-6",
    hypotheses={
        "Singular matrix": "$A$ has the eigenvalue 0",
        "Update": r"$\theta_{n+1} = \theta_n + \alpha_n (b - A \theta_n + M_{n+1})$ is that of TD(0)",
    },
    conclusion=r"an example suggests that the iterates need not converge to the truncated solution of $\theta_0$,",
    where={
        "The truncated solution": r"the limit of the ODE $\dot\theta = b - A \theta$ from $\theta_0$",
    },
    note="The paper offers this as a suggestion in its discussion, not as a result.",
)
display_claim(
    "section-6",
    variant="repaired",
    subtitle="TD(0) with a singular $A$",
    hypotheses={
        "Samples": r"iid and on-policy, from a finite problem with $\gamma < 1$; $A$ may be singular",
        "Step sizes": r"$\alpha_n = (n+1)^{-\sigma}$ with $0 < \sigma < 1$",
    },
    conclusion=r"$\theta_n$ converges in mean square to the truncated solution of $\theta_0$,",
    where={
        "The truncated solution": r"the least-norm solution of $A \theta = b$, plus the part of $\theta_0$ in the null space of $A$",
    },
)

# %% [markdown]
# The rest of the passage is true. An ill-conditioned $A$ slows the algorithm itself, and not only its bound. With a singular $A$ the ODE still converges,
# to a point that depends on $\theta_0$, and no drift acts along the null space.
#
# ## Ill-conditioning slows the algorithm itself
#
# Take $\alpha_n=1/(n+1)$, and an initial error along an eigenvector of $A$ with a real eigenvalue $0<\mu<1$. Update $n$ multiplies the mean error by $1-\mu\alpha_n$. For $n\ge1$,
# that is at least $(1-\alpha_n)^\mu=(n/(n+1))^\mu$. The product telescopes, so the mean error after $n\ge1$ updates is at least $(1-\mu)\,n^{-\mu}$ times
# the initial one. On a problem with one state there is no noise, and the error equals its mean. So with these step sizes, any general bound needs
# of the order of $\epsilon^{-1/\mu}$ samples for the accuracy $\epsilon$.

# %%
claim.prove(
    "Bernoulli's inequality for one factor, in logarithms",
    mu * sp.log(1 - alpha),
    "<=",
    sp.log(1 - mu * alpha),
    given=[alpha < 1, mu < 1],
    along=(alpha, 0),
)

# %% [markdown]
# ## The example
#
# The update is $\theta_{n+1}=\theta_n+\alpha_n(b-A\theta_n+M_{n+1})$, with independent signs $Z_{n+1}=\pm1$ of equal probability, and
#
# $$A=\begin{bmatrix}1&1\\0&0\end{bmatrix},\quad b=\begin{bmatrix}2\\0\end{bmatrix},\quad M_{n+1}=\begin{bmatrix}1\\1\end{bmatrix}Z_{n+1}\,(\theta_n(2)-1).$$
#
# Here $\theta(i)$ is coordinate $i$ of $\theta$. Every point of the line $\theta(1)+\theta(2)=2$ solves $A\theta=b$. The paper singles out $\theta^*=(1,1)$. The ODE never moves $\theta(2)$, and it
# converges to the truncated solution that the paper gives.

# %%
A = sp.Matrix([[1, 1], [0, 0]])
b = sp.Matrix([2, 0])
ode_solution = theta + sp.Matrix([(2 - sum(theta)) * (1 - sp.exp(-t)), 0])
claim.prove(
    r"This curve from $\theta$ solves the ODE", ode_solution.diff(t), "==", b - A * ode_solution
)

ode_limit = ode_solution.applyfunc(lambda entry: sp.limit(entry, t, sp.oo))
truncated_solution = sp.Matrix([-1, 1]) * theta[1] + b
claim.prove(
    "The ODE converges to the truncated solution",
    ode_limit,
    "==",
    truncated_solution,
    names=(r"\lim_{t \to \infty} \theta(t)", ""),
)

# %% [markdown]
# ### In closed form
#
# The paper relies on simulation here, but the example can be solved. Let $y=\theta(2)-1$ be the position along the line and
# $u=\theta(1)+\theta(2)-2$ the offset from it. One update gives

# %%
direction = b - A * theta + sp.Matrix([1, 1]) * Z * (theta[1] - 1)
next_theta = (theta + alpha * direction).subs({theta[0]: u + 1 - y, theta[1]: y + 1})
next_y = next_theta[1] - 1
next_u = sum(next_theta) - 2
claim.prove("One update of $y$", next_y, "==", y * (1 + alpha * Z))
claim.prove("One update of $u$", next_u, "==", (1 - alpha) * u + 2 * alpha * Z * y)

# %% [markdown]
# So $y_n=y_0\prod_{k<n}(1+\alpha_kZ_{k+1})$ is a martingale. Averaging over the sign gives the second moments.


# %%
def average_over_sign(expression):
    """Return the mean of `expression` over Z = 1 and Z = -1."""
    return (expression.subs(Z, 1) + expression.subs(Z, -1)) / 2


martingale_check = claim.prove(
    "The mean of the next $y$",
    average_over_sign(next_y),
    "==",
    y,
    names=(r"\mathbb{E}[y_{n+1} \mid y_n = y]", ""),
)
second_moment_check = claim.prove(
    "The mean square of the next $y$", average_over_sign(next_y**2), "==", (1 + alpha**2) * y**2
)
claim.prove(
    "The mean square of the next $u$",
    average_over_sign(next_u**2),
    "==",
    (1 - alpha) ** 2 * u**2 + 4 * alpha**2 * y**2,
)

# %% [markdown]
# The paper names no step size. Take its usual $\alpha_n=(n+1)^{-\sigma}$ with $0<\sigma\le1$, and $y_0\ne0$. There are two cases.
#
# **For $\sigma>1/2$ the paper's description is right.** The product of the $1+\alpha_k^2$ is finite, so $y_n$ has a limit with mean $y_0$ and positive
# variance, while $u_n\to0$ in mean square. The runs converge to different points of the line. Since $\alpha_0=1$, half of all runs
# have $y=0$ after the first update and converge to $\theta^*$.

# %%
claim.cite(
    "Martingale convergence in mean square",
    "A martingale that is bounded in mean square converges, almost surely and in mean square",
    r"\mathbb E\,y_\infty=y_0,\quad\mathbb E\,y_\infty^2=y_0^2\prod_k(1+\alpha_k^2)",
    hypotheses=[martingale_check, second_moment_check],
)

# %% [markdown]
# **For $\sigma\le1/2$ almost every run converges to $\theta^*$**, although $\mathbb E\,y_n^2\to\infty$. Each step multiplies the mean of $\sqrt{\lvert y\rvert}$ by at
# most $1-\alpha^2/8$, and $\sum\alpha_k^2=\infty$, so the limit of $y_n$ is zero. Then $u_n$, a running average of the terms $2Zy$, goes to zero too.

# %%
cubic = 1 + v / 2 - v**2 / 8 + v**3 / 16
taylor_check = claim.prove(
    "A square root is below its cubic Taylor polynomial",
    sp.sqrt(1 + v),
    "<=",
    cubic,
    given=[v >= -1],
)
cubic_mean_check = claim.prove(
    r"The mean of that polynomial at $v=\alpha Z$",
    average_over_sign(cubic.subs(v, alpha * Z)),
    "==",
    1 - alpha**2 / 8,
    names=(r"\text{mean over the sign}", ""),
)
claim.cite(
    "Martingale convergence and Fatou's lemma: the limit is zero",
    "A non-negative martingale, here $y_n/y_0$, converges almost surely; then Fatou's lemma",
    r"\mathbb E\sqrt{\lvert y_\infty\rvert}\le\sqrt{\lvert y_0\rvert}\prod_k(1-\alpha_k^2/8)=0",
    hypotheses=[martingale_check, taylor_check, cubic_mean_check],
)

# %% [markdown]
# We run the update as printed from $\theta_0=(2,2)$: on every sequence of 12 signs, and on sampled sequences of 2,000.


# %%
def simulate_example(signs, sigma):
    """Return the iterates, shape (steps + 1, runs, 2), for `signs` of shape (steps, runs)."""
    step_count, run_count = signs.shape
    iterates = np.full((step_count + 1, run_count, 2), 2.0)
    for k, sign in enumerate(signs):
        theta_1, theta_2 = iterates[k].T
        noise = sign * (theta_2 - 1)
        step_size = (k + 1) ** -sigma
        iterates[k + 1, :, 0] = theta_1 + step_size * (2 - theta_1 - theta_2 + noise)
        iterates[k + 1, :, 1] = theta_2 + step_size * noise
    return iterates


def compute_second_moment(n, sigma):
    """Compute the exact mean square of y_n for y_0 = 1."""
    return np.prod(1 + np.arange(1.0, n + 1) ** (-2 * sigma))


# %%
EXPONENTS = [0.25, 0.5, 0.75, 1]
ENUMERATION_HORIZON = 12

all_signs = np.array(list(product([-1, 1], repeat=ENUMERATION_HORIZON))).T
enumerated_theta = np.array([simulate_example(all_signs, exponent)[-1] for exponent in EXPONENTS])
enumerated_y = enumerated_theta[:, :, 1] - 1
claim.compare(
    "The mean square of $y_{12}$",
    (enumerated_y**2).mean(axis=1),
    "==",
    [compute_second_moment(ENUMERATION_HORIZON, exponent) for exponent in EXPONENTS],
    exhaustive=True,
)
zero_fractions = (enumerated_y == 0).mean(axis=1)
claim.compare("The fraction of runs with $y_{12}=0$", zero_fractions, "==", 0.5, exhaustive=True)

# %%
EXAMPLE_HORIZON = 2000
EXAMPLE_RUN_COUNT = 1000

signs = np.random.default_rng(seed).choice([-1, 1], size=(EXAMPLE_HORIZON, EXAMPLE_RUN_COUNT))
final_iterates = {exponent: simulate_example(signs, exponent)[-1] for exponent in EXPONENTS}
final_y = final_iterates[1][:, 1] - 1
claim.sample(
    r"The mean square of $y_{2000}$ at $\sigma=1$",
    final_y**2,
    "<=",
    compute_second_moment(EXAMPLE_HORIZON, sigma=1),
)


# %% tags=["figure"]
def format_fraction_near(iterates, point):
    """Format the fraction of `iterates` within 0.01 of `point` as a percentage."""
    distances = np.linalg.norm(iterates - point, axis=1)
    return f"{np.mean(distances < 0.01):.0%}"


display_table(
    {
        r"$\sigma$": exponent,
        r"Exact $\mathbb E\,y_{2000}^2$": compute_second_moment(EXAMPLE_HORIZON, exponent),
        r"Runs within 0.01 of $\theta^*$": format_fraction_near(iterates, [1, 1]),
        "Runs within 0.01 of the truncated solution": format_fraction_near(iterates, [0, 2]),
    }
    for exponent, iterates in final_iterates.items()
)
absorbed_count = np.count_nonzero(signs[0] < 0)
display_markdown(
    rf"The paper's example after {EXAMPLE_HORIZON:,} updates from $\theta_0=(2,2)$. "
    f"Of the {format_number(EXAMPLE_RUN_COUNT)} runs, {format_number(absorbed_count)} drew $Z_1=-1$ "
    "and so had $y=0$ after the first update."
)

# %% [markdown]
# ## Why it is not TD(0)
#
# For on-policy TD(0), $x^\top Ax$ is never negative. Write $f=\phi^\top x$ and $g=\phi'^\top x$, so that $x^\top Ax=\mathbb E\,f(f-\gamma g)$, and split
# the product:

# %%
decomposition = (1 - gamma) * f**2 + gamma * (f - g) ** 2 / 2 + gamma * (f**2 - g**2) / 2
decomposition_check = claim.prove(
    "The product is two squares plus a difference of squares",
    f * (f - gamma * g),
    "==",
    decomposition,
)

# %% [markdown]
# Under the stationary distribution $f$ and $g$ have the same mean square, so the last part averages to zero and
# $x^\top Ax\ge(1-\gamma)\,\mathbb E(\phi^\top x)^2$. The example's $A$ violates this.

# %%
witness_vector = sp.Matrix([1, -2])
quadratic_form = witness_vector.dot(A * witness_vector)
witness_check = claim.certify(r"The example's $x^\top Ax$ at $x=(1,-2)$", quadratic_form, "<", 0)

# %% [markdown]
# Off-policy sampling, which draws the states from another distribution, cannot produce this exact update either. The direction of one TD(0) update depends on $\theta$ through $-\phi(\phi-\gamma\phi')^\top$, a matrix of rank at
# most one. The example's matrix has rank two for either sign.

# %%
claim.prove(
    "The determinant of the example's sample matrix",
    direction.jacobian(theta).det(),
    "==",
    -Z,
    names=(r"\text{determinant}", ""),
)

# %% [markdown]
# Off-policy sampling can reproduce its behaviour, though. Take one feature, no rewards and $\gamma=1/2$, and sample only a state with $\phi=1$. Let it lead to $\phi'=0$
# or $\phi'=4$ with equal probability, so that $\phi'=2+2Z$. Then $A=0$ and the ODE's solution is constant, while the TD(0) weight $y$ follows the example's recursion.
# So the paper's warning is right for off-policy TD(0), which is outside its Section 2.

# %%
phi_next = 2 + 2 * Z
off_policy_next_y = y + alpha * (sp.S.Half * phi_next * y - y)
claim.prove(
    "One off-policy update equals the example's update of $y$", off_policy_next_y, "==", next_y
)

# %% [markdown]
# ## What TD(0) does when $A$ is singular
#
# As $\gamma<1$, the same inequality shows that $Ax=0$ only if $\phi^\top x=0$ in every state that is visited, and the converse follows from the
# definition of $A$. So the null space of $A$ is the orthogonal complement of the span of the features. ([Section 2](section_2.ipynb) has the rank condition.)
#
# Every update is a multiple of $\phi$, so neither the drift nor the noise can move $\theta$ along such an $x$. Nor does that part of $\theta$ affect
# the update.


# %%
def make_symbol_vector(name, tex):
    """Make a column vector of two real symbols."""
    return sp.Matrix([make_symbol(f"{name}_{k}", f"{tex}_{k}", nonzero=None) for k in (1, 2)])


phi = make_symbol_vector("phi", r"\phi")
psi = make_symbol_vector("psi", r"\psi")
null_vector = make_symbol_vector("null", "x")
reward = make_symbol("reward", "r", nonzero=None)
td_update = alpha * (reward - psi.dot(theta)) * phi
invariance_check = claim.prove(
    r"The change in $x^\top\theta$, with $\psi=\phi-\gamma\phi'$",
    null_vector.dot(td_update),
    "==",
    0,
    given=[sp.Eq(null_vector.dot(phi), 0)],
)

# %% [markdown]
# On the span of the features $A$ is positive definite, and the iteration there is TD(0) with independent features.
# [Theorem 3.1](theorem_3_1.ipynb) applies to it. So for $0<\sigma<1$, $\theta_n$ converges in mean square to the least-norm solution of $A\theta=b$ plus the null-space
# component of $\theta_0$. The ODE has the same limit: it is the truncated solution.
#
# To test this we make $A$ singular by repeating a feature, in three problems, and start from a point with a nonzero null-space component.


# %%
@dataclass(frozen=True)
class SingularCase:
    """A problem with a repeated feature, a unit null vector of its A, and the limit of its ODE."""

    problem: td.Problem
    null_direction: FloatArray
    ode_limit: FloatArray


def solve_ode_by_expm(td_problem, time):
    """Solve the ODE from theta0, as a linear system in (theta, 1), with no use of theta*."""
    last_row = np.zeros(td_problem.d + 1)
    generator = np.block([[-td_problem.A, td_problem.b[:, None]], [last_row]])
    augmented_theta = expm(time * generator) @ np.append(td_problem.theta0, 1)
    return augmented_theta[:-1]


# %%
LOG_DECAY = 40  # a factor e^-40 in the ODE's distance from its limit is below float64 precision


def build_singular_case(td_problem):
    """Repeat the first feature of `td_problem`, and start from a point with a null component."""
    Phi = to_dense(td_problem.Phi)
    singular_problem = replace(
        td_problem,
        Phi=np.column_stack([Phi, Phi[:, 0]]),
        theta0=np.append(np.zeros(td_problem.d), 2.0),
    )
    identity = np.eye(singular_problem.d)
    null_direction = (identity[0] - identity[-1]) / np.sqrt(2)
    decay_rate = np.linalg.eigvalsh(td_problem.A + td_problem.A.T)[0] / 2
    limit = solve_ode_by_expm(singular_problem, time=LOG_DECAY / decay_rate)
    return SingularCase(singular_problem, null_direction, limit)


# %%
SIMULATED_COUNTS = [100, 10_000]
FAR_HORIZON = 1e12
TD_RUN_COUNT = 400

fixed_cases = [build_singular_case(td.load(name)) for name in ("flip", "two-state")]
cases = [*fixed_cases, build_singular_case(main_problem)]
simulations = [
    td.simulate(case.problem, SIMULATED_COUNTS, sigma=sigma, runs=TD_RUN_COUNT, seed=seed)
    for case in cases
]
exact_counts = [*SIMULATED_COUNTS, FAR_HORIZON]
exact_errors = np.array([td.exact_mse(case.problem, exact_counts, sigma=sigma) for case in cases])

# %%
null_displacements = []
for case, simulation in zip(cases, simulations, strict=True):
    displacement = (simulation.theta - case.problem.theta0) @ case.null_direction
    null_displacements.append(abs(displacement).max())
claim.compare("No run moves along the null space", null_displacements, "==", 0, atol=1e-9)


# %%
def compute_prediction_error(case):
    """Compute the distance from the ODE's limit to theta* plus the null component of theta0."""
    null_component = case.null_direction * (case.null_direction @ case.problem.theta0)
    return np.linalg.norm(case.ode_limit - case.problem.theta_star - null_component)


def compute_condition_number(case):
    """Compute the condition number of A + A^T without the repeated feature."""
    symmetric_sum = case.problem.A + case.problem.A.T
    return np.linalg.cond(symmetric_sum[:-1, :-1])


# %%
# The ODE's limit is a matrix exponential at a time of order 1 / lambda_min, which magnifies rounding.
condition_numbers = np.array([compute_condition_number(case) for case in cases])
relative_rounding_errors = 1e-13 * condition_numbers
limit_scales = np.array([1 + np.linalg.norm(case.ode_limit) for case in cases])
prediction_errors = np.array([compute_prediction_error(case) for case in cases])
ode_limit_check = claim.compare(
    "The relative distance from the ODE's limit to the predicted limit is zero",
    prediction_errors / limit_scales,
    "==",
    0,
    atol=np.maximum(1e-7, relative_rounding_errors),
)
limit_rounding_errors = relative_rounding_errors * limit_scales

# %%
squared_distances = [
    ((simulation.theta - case.ode_limit) ** 2).sum(axis=2)
    for case, simulation in zip(cases, simulations, strict=True)
]
rms_limits = np.sqrt(exact_errors[:, :-1]) + limit_rounding_errors[:, None]
claim.sample(
    "The squared distance to the ODE's limit, against the exact error on the span",
    np.hstack(squared_distances),
    "<=",
    rms_limits**2 + 1e-12,
)
far_errors = [td.exact_mse(case.problem, FAR_HORIZON, sigma=0.5)[0] for case in fixed_cases]
convergence_check = claim.compare(
    r"The exact error at $n=10^{12}$ and $\sigma=1/2$, on the flip and two-state problems",
    far_errors,
    "<",
    1e-5,
)

# %% tags=["figure"]
display_table(
    {
        "Problem, with a feature repeated": escape_markdown(case.problem.name),
        "Simulated, $n=10^4$": simulated.mean(axis=0)[1],
        "Exact, $n=10^4$": exact[1],
        "Exact, $n=10^{12}$": exact[2],
    }
    for case, simulated, exact in zip(cases, squared_distances, exact_errors, strict=True)
)
display_markdown(
    rf"Mean-square distance to the truncated solution, with $\sigma={sigma:g}$ and {TD_RUN_COUNT} runs. "
    "The last problem is rescaled, if necessary, to satisfy A2."
)

# %%
claim.erratum(
    "statement",
    "Section 6, the example with a singular $A$",
    printed="An example is said to suggest that noisy TD(0) does not converge to the truncated solution of its ODE when $A$ is singular.",
    why=r"The example is a valid stochastic approximation, but not TD(0). Its matrix, with rows $(1,1)$ and $(0,0)$, has $x^\top Ax<0$ at $x=(1,-2)$, "
    "which on-policy TD(0) never has. The noise of on-policy TD(0) cannot move along the null space of $A$, and the example's does. The paper offers this "
    "as a suggestion in its discussion, not as a result.",
    repair=r"On-policy TD(0) leaves the null-space component of $\theta_0$ fixed. With the step sizes of Theorem 3.1 it converges in mean square to the truncated solution.",
    downstream="None. The suggestion is right for off-policy TD(0), and so is the neighbouring remark that ill-conditioning slows the algorithm itself.",
    witness=witness_check,
    repair_checks=[decomposition_check, invariance_check, ode_limit_check, convergence_check],
)

# %% tags=["figure"]
PLOT_RUN_COUNT = 40
PLOT_PATH_COUNT = 12  # the other runs show only their last iterate
EXAMPLE_PLOT_SIGMA = 1
TD_PLOT_SIGMA = 0.75

example_counts = np.unique(np.geomspace(1, EXAMPLE_HORIZON + 1, 60).astype(int)) - 1
example_iterates = simulate_example(signs[:, :PLOT_RUN_COUNT], sigma=EXAMPLE_PLOT_SIGMA)
example_paths = example_iterates[example_counts].swapaxes(0, 1)

repeated_feature_problem = td.Problem.from_chain(
    P=[[0.5, 0.5]] * 2, R=[[2, 0]] * 2, Phi=[[1, 1]] * 2, gamma=0.5, theta0=[3, 2.5]
)
td_counts = [0, 1, 2, 3, 5, 10, 100, 10_000]
td_paths = td.simulate(
    repeated_feature_problem, td_counts, sigma=TD_PLOT_SIGMA, runs=PLOT_RUN_COUNT, seed=seed
).theta


# %% tags=["figure"]
def draw_paths(ax, paths, limit, title):
    """Draw `paths` of shape (runs, counts, 2), the line of solutions, and the ODE's `limit`."""
    path_style = STYLE["path"] | {"alpha": 0.4}
    limit_style = STYLE["exact"] | {"linestyle": "", "markersize": 12, "fillstyle": "none"}
    ax.plot([-4, 5], [6, -3], label=r"solutions of $A\theta=b$", **STYLE["guide"])
    ax.plot(*paths[:PLOT_PATH_COUNT].T, **path_style)
    ax.plot(*paths[:, -1].T, label="last iterates", **STYLE["simulation"])
    ax.plot(*limit, marker="o", label="truncated solution", **limit_style)
    ax.annotate(r"$\theta_0$", paths[0, 0], xytext=(6, -8), textcoords="offset points")
    ax.set(xlabel=r"$\theta(1)$", title=title, xlim=(-3.5, 4), ylim=(-1.5, 5.5))


# %% tags=["headline"]
fig, (example_ax, td_ax) = create_figure(columns=2, sharex=True, sharey=True, height=3.8)
draw_paths(example_ax, example_paths, limit=(0, 2), title="The paper's example")
draw_paths(td_ax, td_paths, limit=(1.25, 0.75), title="TD(0), a feature repeated")
example_ax.set_ylabel(r"$\theta(2)$")
display_figure(
    fig,
    "(a) Runs of the example end at scattered points on the line of solutions. (b) Runs of TD(0) move along one line and all end at the truncated solution.",
)
display_markdown(
    rf"(a) {PLOT_RUN_COUNT} runs of the example, with $\sigma={EXAMPLE_PLOT_SIGMA}$ and {EXAMPLE_HORIZON:,} updates. "
    "Its noise moves the iterates along the line of solutions, where there is no drift. "
    rf"(b) {PLOT_RUN_COUNT} runs of on-policy TD(0) on two states with $\phi=(1,1)$, "
    rf"with $\sigma={TD_PLOT_SIGMA}$ and {td_counts[-1]:,} updates. All approach the ODE's limit, the *truncated solution*."
)

# %% [markdown]
# ## Exercise
#
# Two runs of on-policy TD(0) see the same samples, and their starting points differ by a vector $x$ with $Ax=0$. How do their value estimates differ?
#
# :::{dropdown} Solution
# Not at all, in any state that is visited. There $\phi^\top x=0$, so both runs compute the same TD errors and make the same updates. Their
# parameters differ by $x$ at every $n$. With linearly dependent features the parameters are not unique, but the values are.
# :::

# %% [markdown] tags=["symbols"]
# - $\theta(i)$: Coordinate $i$ of the weight vector. But $\theta(t)$ is the solution of the ODE
# - $\mu$: A real eigenvalue of $A$
# - $x$, $x_i$: A direction in the space of weights, and its coordinates
# - $Z$, $Z_n$: Independent random variables, equal to $1$ or $-1$ with equal probability
# - $y$, $y_n$: The position $\theta(2) - 1$ along the line of solutions
# - $u$, $u_n$: The offset $\theta(1) + \theta(2) - 2$ from that line
# - $f$, $g$: The values $\phi^\top x$ and $\phi'^\top x$
# - $t$: The time of the ODE
# - $v$: The variable of the Taylor polynomial of $\sqrt{1+v}$
