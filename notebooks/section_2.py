# %% [markdown]
# # Section 2: the set-up
#
# **Sound, under the usual unstated hypotheses.** TD(0) is a linear drift towards $\theta^*$ plus noise of mean
# zero. The drift needs linearly independent features, and Assumption A1 holds on every finite problem.

# %% tags=["parameters"]
problem = "random-walk-5"
seed = 0

# %%
import numpy as np
import sympy as sp
from scipy.linalg import eigvalsh

import td0lib as td
from td0lib.checks.claim import Claim
from td0lib.model.limits import check_size_limit
from td0lib.publish.formatting import STYLE, escape_markdown, format_number
from td0lib.publish.notebook.figures import create_figure, display_figure
from td0lib.publish.notebook.problems import load_distinct_problems
from td0lib.publish.notebook.text import display_markdown, display_table
from td0lib.theory.formula import make_symbol
from td0lib.theory.paper import expectation
from td0lib.theory.paper.expectation import step
from td0lib.theory.symbols import d, gamma
from td0lib.truth.paths import compute_martingale_noise, enumerate_paths, sample_paths

MAX_NOISE_ENTRIES = 3e6  # for each point theta, the page stores the noise of every outcome

claim = Claim("section-2")
sources = [problem, "two-state", "boyan", "garnet-3", "coin"]
problems = [loaded.reduced() for loaded in load_distinct_problems(sources)]
main_problem = problems[0]
noise_entry_count = len(main_problem.prob) * main_problem.d
check_size_limit("outcomes times features for this page", noise_entry_count, MAX_NOISE_ENTRIES)
spectral_constants = [expectation.compute_spectral_constants(problem) for problem in problems]
rng = np.random.default_rng(seed)

# %% [markdown]
# ## The statement
#
# A fixed policy turns a decision process into a Markov chain with rewards. Each sample is drawn afresh: a
# state from the stationary law $\nu$, then the next state and the reward $r$. With $\phi$ and $\phi'$ the features
# of the two states, and $\psi = \phi - \gamma\phi'$, TD(0) is
#
# $$\theta_{n+1} = \theta_n + \alpha_n (r_n - \psi_n^\top \theta_n)\, \phi_n. \tag{1}$$
#
# Put $A = \mathbb E\, \phi\psi^\top$, $b = \mathbb E\, r\phi$ and $h(\theta) = b - A\theta$. The section says that
#
# $$\theta_{n+1} = \theta_n + \alpha_n \left(h(\theta_n) + M_{n+1}\right), \tag{2}$$
#
# $$M_{n+1} = (r_n - \psi_n^\top \theta_n)\, \phi_n - h(\theta_n), \tag{3}$$
#
# that $A$ is positive definite, and that $\theta^* = A^{-1} b$ gives
#
# $$h(\theta) = -A (\theta - \theta^*). \tag{4}$$
#
# $A$ need not be symmetric: *definite* means $x^\top A x > 0$ for $x \ne 0$. The *past* $\mathcal F_n$ is $\theta_0$ and
# the first $n$ samples, and we take $\theta_0$ to be independent of all samples.
#
# The closed proofs of the later pages assume that $A$ is positive definite, that the iterates and the noise are adapted to
# this past, and that the noise has conditional mean zero. This page derives those facts step by step; the kernel does not.
#
# ## The proof
#
# ### Drift and noise
#
# Equations (1) and (3) are definitions. Equation (2) adds and subtracts $h$, and (4) puts $A\theta^*$ for $b$.

# %%
A = sp.MatrixSymbol("A", d, d)
b = sp.MatrixSymbol("b", d, 1)
r = make_symbol("reward", "r", finite=True)
phi = sp.MatrixSymbol("phi", d, 1)
psi = sp.MatrixSymbol("psi", d, 1)
theta = sp.MatrixSymbol("theta", d, 1)
theta_star = sp.MatrixSymbol(r"{\theta^*}", d, 1)
h = b - A * theta
td_update = r * phi - phi * psi.T * theta
M = td_update - h

# %%
claim.define(1, 3)
claim.prove(
    "Drift plus noise is the update", theta + step * (h + M), "==", theta + step * td_update, eq=[2]
)
claim.prove(
    "The drift is linear in the error",
    h.subs(b, A * theta_star),
    "==",
    -A * (theta - theta_star),
    eq=[4],
)

# %% [markdown]
# The noise is linear in $r\phi - b$ and $\hat A - A$, where $\hat A = \phi\psi^\top$. Both have mean zero, and the new
# sample is independent of $\theta_n$. So $\mathbb E[M_{n+1} \mid \mathcal F_n] = 0$: the noise is a martingale difference.
#
# In terms of the error $e = \theta - \theta^*$ it is $\xi + (A - \hat A) e$, where $\xi = r\phi - \hat A\theta^*$ is the
# noise that remains at the solution.

# %%
e = sp.MatrixSymbol("e", d, 1)
A_hat = phi * psi.T
xi = r * phi - A_hat * theta_star
claim.prove("The noise is made of centred terms", M, "==", (r * phi - b) - (A_hat - A) * theta)
decomposition_check = claim.prove(
    "An additive and a multiplicative part",
    M.subs({b: A * theta_star, theta: theta_star + e}),
    "==",
    xi + (A - A_hat) * e,
)

# %% [markdown]
# On real problems, we list every path of three updates, and average the next noise over every sample.


# %%
PATH_LENGTH = 3


def compute_outcome_noise(problem, points):
    """Return M for each point theta (axis 0) and each outcome (axis 1)."""
    outcomes = np.arange(len(problem.prob))
    return compute_martingale_noise(problem, points[:, None], outcomes)


def compute_noise_means(problem):
    """Return the entries of the mean of M at every iterate of every path, in one vector."""
    iterates = enumerate_paths(problem, PATH_LENGTH).paths.theta.reshape(-1, problem.d)
    means = problem.prob @ compute_outcome_noise(problem, iterates)
    return means.ravel()


# %%
small_problems = load_distinct_problems(["two-state", "defective", "random-walk-5", "coin"])
noise_means = np.concatenate([compute_noise_means(problem) for problem in small_problems])
claim.compare(
    "The noise has mean zero after every history, up to rounding",
    noise_means,
    "==",
    0,
    atol=1e-12,
    exhaustive=True,
)

# %% [markdown]
# ### When $A$ is definite
#
# For a direction $x$, put $v = \phi^\top x$ and $v' = \phi'^\top x$. Then $x^\top A x = \mathbb E\, v (v - \gamma v')$.

# %%
v = make_symbol("value", "v", finite=True)
v_next = make_symbol("next_value", "{v'}", finite=True)
squares = (1 - gamma) * v**2 + gamma / 2 * (v - v_next) ** 2
difference = gamma / 2 * (v**2 - v_next**2)
claim.prove("Two squares and a difference", v * (v - gamma * v_next), "==", squares + difference)

# %% [markdown]
# Both states have the law $\nu$, so the difference has mean zero, and $x^\top A x \ge (1 - \gamma)\, \mathbb E v^2$.
# Hence **$A$ is definite exactly when no direction $x$ has $v = 0$ on all the states that are drawn.**
#
# The book also uses episodic tasks, where $\phi' = 0$ at the end and $\gamma$ may be 1. There the difference has a
# non-negative mean. So even at $\gamma = 1$, $x^\top A x = 0$ forces $v = v'$ on every transition, and $v = 0$ all the way back from
# the end. The condition is the same.

# %%
RELATIVE_ROUNDING_ERROR = 1e-15
on_policy_problems = [problem for problem in problems if problem.on_policy]
gram_matrices = [(problem.phi.T * problem.prob) @ problem.phi for problem in on_policy_problems]
min_eigenvalues = [
    eigvalsh((problem.A + problem.A.T) / 2, gram_matrix)[0]
    for problem, gram_matrix in zip(on_policy_problems, gram_matrices, strict=True)
]
# Equality is common, and rounding moves this eigenvalue in proportion to the condition number.
condition_numbers = np.array([np.linalg.cond(gram_matrix) for gram_matrix in gram_matrices])
claim.compare(
    r"The least $x^\top A x / E v^2$ is at least $1 - \gamma$",
    min_eigenvalues,
    ">=",
    [1 - problem.gamma for problem in on_policy_problems],
    atol=RELATIVE_ROUNDING_ERROR * condition_numbers,
)

# %% [markdown]
# The paper does not state this rank condition. It is standard, and its omission is no error of substance.
# But it is needed: give every state the same feature twice, $\phi = (1, 1)$, with $\gamma = \frac12$.

# %%
EXAMPLE_GAMMA = sp.Rational(1, 2)  # shared by the three exact examples on this page
repeated_phi = sp.Matrix([1, 1])
singular_A = repeated_phi * (repeated_phi - EXAMPLE_GAMMA * repeated_phi).T
rank_witness = claim.certify(r"A repeated feature has $\det A = 0$", singular_A.det(), "==", 0)
claim.erratum(
    "typo",
    "Section 2, an unstated standard hypothesis",
    printed=r"$A$ is positive definite, and $\theta^* = A^{-1} b$.",
    why=(
        "This takes for granted that the features are linearly independent on the states that are "
        r"drawn. The witness has $\phi = (1, 1)$ in every state."
    ),
    repair="State the rank condition, or work in the span of the features, which no update leaves.",
    downstream="None. The library measures errors on that span.",
    witness=rank_witness,
)

# %% [markdown]
# Convergence to $\theta^*$ likewise takes the usual conditions on the steps for granted. With a constant step
# the noise never dies down. [Theorem 3.1](theorem_3_1.ipynb) proves convergence for the steps that it uses.
#
# ### The Bellman equation
#
# The value of a state is $V(s) = \mathbb E[r + \gamma V(s') \mid s]$. With as many independent features as
# states, the fitted values $\Phi\theta^*$ are $V$, where $\Phi$ has one row of features for each state.

# %%
two_state = td.load("two-state")
P = sp.Matrix([[7, 3], [4, 6]]) / 10
mean_rewards = sp.Matrix([7, 1]) / 10
V = (sp.eye(2) - EXAMPLE_GAMMA * P).solve(mean_rewards)
claim.compare(
    r"On two states, $\Phi\theta^*$ solves the Bellman equation",
    two_state.values,
    "==",
    [float(value) for value in V],
)

# %% [markdown]
# The paper writes $\mathbb E_\nu$ there. Taken literally, that averages over $s$ too, and gives all states one value.

# %%
nu = sp.Matrix([4, 3]) / 7
averaged_target = nu.dot(mean_rewards + EXAMPLE_GAMMA * P * V)
bellman_witness = claim.certify(
    r"The first state's value is not the average under $\nu$", V[0], "!=", averaged_target
)
claim.erratum(
    "typo",
    "Section 2, the Bellman equation",
    printed=r"$V(s) = E_\nu[r + \gamma V(s')]$.",
    why=(
        "As written, the right side does not depend on $s$. The witness is the catalog's "
        "two-state chain."
    ),
    repair="Condition on the state $s$.",
    downstream="None: no proof uses it.",
    witness=bellman_witness,
)

# %% [markdown]
# ### Assumption A1
#
# Theorem 3.1 assumes that, for some constant $K_s$,
#
# $$\mathbb E\left[\lVert M_{n+1}\rVert^2 \mid \mathcal F_n\right] \le K_s \left(1 + \lVert e_n\rVert^2\right).$$
#
# The noise is $Nz$, with $N = [A - \hat A,\ \xi]$ and $z = (e, 1)$. So the left side is $z^\top Q z$ with
# $Q = \mathbb E\, N^\top N$, and the right side is $K_s z^\top z$. On a finite problem $Q$ is finite, so A1 holds.
# Multiples of such $z$ come arbitrarily close to any vector, so the least constant that is valid at every $\theta$ is
# $\lambda_{\max}(Q)$. The book always uses that one.

# %%
claim.cite(
    "The least constant",
    "Rayleigh's principle",
    r"\sup_z \frac{z^\top Q z}{z^\top z} = \lambda_{\max}(Q)",
    hypotheses=[decomposition_check],
)

# %%
MIN_LAST_ENTRY = 1e-8  # keeps e finite when the top eigenvector of Q ends in 0


def compute_A1_ratios(problem, errors):
    """Return the left side of A1 over 1 + |e|^2 for each row e of errors, directly from (3)."""
    noise = compute_outcome_noise(problem, problem.theta_star + errors)
    second_moments = (noise**2).sum(axis=2) @ problem.prob
    return second_moments / (1 + (errors**2).sum(axis=1))


def find_maximizing_error(problem):
    """Return the error e for which (e, 1) is parallel to the top eigenvector of Q."""
    z = np.linalg.eigh(expectation.compute_noise_form(problem)).eigenvectors[:, -1]
    last_magnitude = max(abs(z[-1]), MIN_LAST_ENTRY)
    return z[:-1] / np.copysign(last_magnitude, z[-1])


maximizing_errors = [find_maximizing_error(problem) for problem in problems]

# %%
POINT_COUNT = 100
error_scales = np.geomspace(0.01, 100, POINT_COUNT)[:, None]
random_errors = [rng.normal(size=(POINT_COUNT, problem.d)) * error_scales for problem in problems]
random_ratios = [
    compute_A1_ratios(problem, errors)
    for problem, errors in zip(problems, random_errors, strict=True)
]
K_s = np.array([constants.K_s for constants in spectral_constants])
claim.compare("A1 holds at random points", random_ratios, "<=", K_s[:, None], atol=1e-12)

max_ratios = [
    compute_A1_ratios(problem, error[None])[0]
    for problem, error in zip(problems, maximizing_errors, strict=True)
]
claim.compare(
    "It is an equality along the top eigenvector of $Q$",
    max_ratios,
    "==",
    K_s,
    rtol=1e-6,
    atol=1e-12,
)

# %% [markdown]
# The same must hold along runs of TD(0). We take the noise of the tenth update.


# %%
UPDATE_COUNT = 10
RUN_COUNT = 4000


def simulate_A1_ratios(problem):
    """Return |M|^2 over 1 + |e|^2 at the last update of each run."""
    paths = sample_paths(problem, length=UPDATE_COUNT, runs=RUN_COUNT, seed=seed)
    previous_theta = paths.theta[:, -2]
    noise = compute_martingale_noise(problem, previous_theta, paths.outcomes[:, -1])
    return (noise**2).sum(axis=1) / (1 + problem.error(previous_theta) ** 2)


simulated_ratios = np.column_stack([simulate_A1_ratios(problem) for problem in problems])
claim.sample("A1 holds on simulated paths", simulated_ratios, "<=", K_s + 1e-12)

# %% [markdown]
# ## Where an assumption is needed
#
# The paper remarks that A1 follows if the samples have bounded second moments. That is right if it means
# the products $r\phi$ and $\phi\psi^\top$, for then $Q$ is finite. Second moments of $\phi$, $\phi'$ and $r$ themselves are not
# enough, though it takes infinitely many states to show it.
#
# Draw states $j = 1, 2, \dots$ independently with chances $7 \cdot 8^{-j}$. Take $\phi = 2^j$, no rewards and
# $\gamma = \frac12$. Then $\mathbb E\phi = \frac73$ and $\mathbb E\phi^2 = 7$. Given the state, $\hat A$ has mean
# $\phi (\phi - \frac76)$, so $\mathbb E\hat A^2$ is at least the sum of the terms below. Each is above 1, so the sum is
# infinite, and so is $\mathbb E M^2$ at every $\theta \ne 0$.

# %%
j = make_symbol("j", integer=True, positive=True)
moments = [sp.summation(7 * sp.Rational(2**order, 8) ** j, (j, 1, sp.oo)) for order in range(3)]
claim.certify("The chances sum to 1", moments[0], "==", 1)
claim.certify("The second moment is finite", moments[2], "==", 7)

feature = make_symbol("size", r"\phi")
state_probability = 7 / feature**3
conditional_mean = feature * (feature - EXAMPLE_GAMMA * moments[1])
claim.prove(
    r"Every state adds more than 1 to the mean of $\hat A^2$",
    state_probability * conditional_mean**2,
    ">",
    1,
    given=[feature >= 2],
)

# %%
claim.erratum(
    "typo",
    "Section 3, loose wording after Assumption A1",
    printed=r"A1 follows when $(\phi, \phi', r)$ have uniformly bounded second moments.",
    why=(
        "The noise is quadratic in the features, so read literally this is false on infinite "
        r"state spaces. Independent states $j \ge 1$ with chances $7 \cdot 8^{-j}$ and "
        r"$\phi = 2^j$ have $E\phi^2 = 7$, and noise of infinite variance."
    ),
    repair=(
        r"Ask for second moments of $r\phi$ and $\phi(\phi - \gamma\phi')^\top$. Every finite "
        "problem has them."
    ),
    downstream="None: the theorems assume A1 itself.",
)

# %% [markdown]
# ## The numbers
#
# Section 4 sees a problem only through $a = \lambda_{\min}(A + A^\top)$, $L = \lVert A\rVert^2 + K_s$, $K_s$ and the
# starting error $w_0$. A large $L/a$ is what makes its constants explode.

# %% tags=["figure"]
display_table(
    {
        "Problem": escape_markdown(problem.name),
        "$a$": constants.a,
        "$K_s$": constants.K_s,
        "$L/a$": constants.L / constants.a,
        "$w_0$": constants.w_0,
    }
    for problem, constants in zip(problems, spectral_constants, strict=True)
)

# %% tags=["figure"]
PLOT_RADIUS = 3
PLOT_HORIZON = 1500
START_OFFSETS = [(-2.6, 2.4), (2.6, 2), (1, -2.7)]


def plot_drift_and_runs(axes):
    """Draw the two-state chain's drift field, with one run from each of START_OFFSETS."""
    fixed_point = two_state.theta_star
    offsets = np.linspace(-PLOT_RADIUS, PLOT_RADIUS, 15)
    grid_x, grid_y = np.meshgrid(fixed_point[0] + offsets, fixed_point[1] + offsets)
    grid = np.stack([grid_x, grid_y], axis=-1)
    drift_x, drift_y = np.unstack(two_state.b - grid @ two_state.A.T, axis=-1)
    axes.streamplot(grid_x, grid_y, drift_x, drift_y, color="#bbbbbb", density=0.5, linewidth=0.8)

    counts = np.arange(PLOT_HORIZON)
    for run_index, start_offset in enumerate(START_OFFSETS):
        theta0 = fixed_point + start_offset
        run = td.simulate(two_state, counts, 0.5, runs=1, seed=seed + run_index, theta0=theta0)
        axes.plot(*run.theta[0].T, label="runs of TD(0)", **STYLE["path"])
    axes.plot(*fixed_point, "*", color="#222222", markersize=11, label=r"$\theta^*$")
    axes.set(title="Runs follow the drift", xlabel=r"$\theta(1)$", ylabel=r"$\theta(2)$")


# %% tags=["figure"]
def plot_noise_bound(axes):
    """Draw both sides of A1 for the main problem, on the line through its maximizing error."""
    error = maximizing_errors[0]
    direction = error / np.linalg.norm(error) if error.any() else np.eye(main_problem.d)[0]
    distances = np.linspace(-PLOT_RADIUS, PLOT_RADIUS, 61)
    ratios = compute_A1_ratios(main_problem, distances[:, None] * direction)
    axes.plot(distances, ratios * (1 + distances**2), label="exact noise", **STYLE["exact"])
    axes.plot(distances, K_s[0] * (1 + distances**2), label="A1", **STYLE["paper"])
    axes.set(
        title="A1 bounds the noise",
        xlabel=r"signed distance from $\theta^*$",
        ylabel=r"mean of $\|M\|^2$",
    )


# %% tags=["headline"]
figure, (left, right) = create_figure(columns=2)
plot_drift_and_runs(left)
plot_noise_bound(right)
display_figure(
    figure,
    "Left: three noisy runs follow the drift lines to the fixed point. "
    "Right: the mean square of the noise is a parabola under that of Assumption A1.",
    legend_columns=4,
)
display_markdown(
    f"Left: the two-state chain. Right: {escape_markdown(main_problem.name)} "
    f"along its noisiest line, where $K_s$ = {format_number(K_s[0])}."
)

# %% [markdown]
# ## Exercise
#
# Multiply all features by $c$. What happens to $A$, $\theta^*$ and the two parts of the noise?
#
# :::{dropdown} Solution
# $A$ becomes $c^2 A$ and $b$ becomes $cb$, so $\theta^*$ becomes $\theta^*/c$ and the fitted values do not change.
# The additive noise $\xi$ is multiplied by $c$, and $A - \hat A$ by $c^2$. In terms of the values, it is the same
# run with every step multiplied by $c^2$. So the effect of a fixed schedule of steps depends
# on the units of the features.
# :::
