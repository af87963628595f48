# %% [markdown]
# # The mean and the covariance, in long blocks
#
# **Proved here, beyond the paper.** The mean and the covariance of the error follow exact recursions, but a trillion steps cannot be taken one by one. A few hundred blocks of steps bound both, direction by direction, with errors that are proved and not estimated. [The sample size from Gaussian moments](samples_needed.ipynb) starts from these bounds.

# %% tags=["parameters"]
problem = "random-walk-5"
sigma = 0.6

# %%
import numpy as np
import sympy as sp

import td0lib as td
from td0lib.checks.claim import Claim
from td0lib.guarantees.envelope_search import EnvelopeSearch
from td0lib.model.assumptions import check_positive_definite
from td0lib.model.limits import check_size_limit
from td0lib.model.step_schedule import StepSchedule
from td0lib.model.validation import parse_float
from td0lib.publish.formatting import STYLE, escape_markdown, format_number
from td0lib.publish.notebook.figures import create_figure, display_figure
from td0lib.publish.notebook.text import display_markdown
from td0lib.publish.statement.box import display_claim
from td0lib.theory.bounds import mean_path
from td0lib.theory.bounds.mean_path import curvature, ell, first, last, max_sum, middle, slope
from td0lib.theory.bounds.moment_envelope import MomentModel, MomentSearch
from td0lib.theory.formula import make_symbol

# %% [markdown] tags=["symbols"]
# - $\mu_n$, $V_n$: The mean and the covariance of the error $e_n$
# - $B_n$, $\Pi$, $\Pi_n$: The mean update $I-\alpha_nA$, its product over the block, and over the steps before $n$
# - $H$, $\psi$, $\zeta$: One sample's matrix $\phi\psi^\top$, the vector $\phi-\gamma\phi'$, and its TD error at $\theta^*$
# - $n_0$: The offset of the steps
# - $i$, $\ell$: The first step of a block, and its number of steps
# - $\alpha_{\mathrm{hi}}$, $\alpha_{\mathrm{mid}}$, $\alpha_{\mathrm{lo}}$: The step size at the start, the midpoint and the end of the block
# - $t$, $t_{\mathrm{lo}}$, $t_{\mathrm{hi}}$: The sum of the block's step sizes, and bounds on it
# - $E_{\mathrm{power}}$, $E_{\mathrm{chord}}$: The errors of a matrix power and of a chord
# - $x$, $a$, $b$, $y$: A vector, and numbers
# - $V$, $Z$, $D$, $Y_n$: The bound at the start, the proposal for the end, its correction, and the bound at $n$
# - $W$: A bound on the noise of one sample
# - $\tau$, $\tau_n$: The fraction of $t_{\mathrm{hi}}$ that has passed
# - $\mathcal L$: The map from $V$ to $AV+VA^\top$

# %%
claim = Claim("moment-enclosures")
sigma = parse_float("sigma", sigma, 0, 1, closed="right")
loaded_problem = td.load(problem)
check_positive_definite(loaded_problem)
main_problem = loaded_problem.reduced()
check_size_limit("features for this page, which takes 5,000 exact steps", main_problem.d, 50)
STEP_COUNT = 5000


def compute_exact_moments(td_problem, schedule):
    """Return the mean and the covariance of the error at every step up to `STEP_COUNT`."""
    pairs = np.column_stack([td_problem.state, td_problem.next_state])
    _, firsts, groups = np.unique(pairs, axis=0, return_index=True, return_inverse=True)
    phi = td_problem.phi[firsts]
    psi = td_problem.psi[firsts]
    # The sums of probability times the TD error's powers 0 to 2, for each transition.
    sums = [np.bincount(groups, td_problem.prob * td_problem.td_error**power) for power in range(3)]
    A = td_problem.A
    means = [td_problem.theta0 - td_problem.theta_star]
    covariances = [np.zeros_like(A)]
    for step_size in schedule(np.arange(STEP_COUNT)):
        mean = means[-1]
        V = covariances[-1]
        shifts = psi @ mean
        weights = sums[2] - 2 * sums[1] * shifts + sums[0] * (shifts**2 + np.vecdot(psi @ V, psi))
        noise = (phi.T * weights) @ phi - np.outer(A @ mean, A @ mean)
        covariances.append(V - step_size * (A @ V + V @ A.T) + step_size**2 * noise)
        means.append(mean - step_size * A @ mean)
    return np.array(means), np.array(covariances)


def enclose_moments(td_problem, schedule):
    """Return the library's bounds up to `STEP_COUNT`, for a radius that no error reaches."""
    radius = 1e3 * (1 + td_problem.error(td_problem.theta0) + abs(td_problem.xi).max())
    search = EnvelopeSearch(td_problem, "parameter", radius, 0.05)
    model = MomentModel(td_problem, "parameter", radius, 0.05)
    end_time = np.log1p((STEP_COUNT - 3) / schedule.offset)
    return MomentSearch(model, search.apply_scalar_theorems(schedule).rms_bounds, end_time)


# %% tags=["headline"]
main_means, main_covariances = compute_exact_moments(main_problem, StepSchedule(sigma))
main_bounds = enclose_moments(main_problem, StepSchedule(sigma))
fig, (mean_ax, variance_ax) = create_figure(2)
steps = np.arange(1, STEP_COUNT + 1)
mean_ax.loglog(steps, np.linalg.norm(main_means[1:], axis=1), label="exact", **STYLE["exact"])
mean_ax.plot(main_bounds.counts[1:], main_bounds.mean_sizes[1:], label="bound", **STYLE["ours"])
mean_ax.set(title="The mean", xlabel="updates $n$", ylabel=r"$\|\mu_n\|$")
variance_ax.loglog(steps, np.linalg.trace(main_covariances[1:]), **STYLE["exact"])
covariance_counts = main_bounds.counts[main_bounds.covariances.indices]
variance_ax.plot(
    covariance_counts[1:], np.linalg.trace(main_bounds.covariances.bounds[1:]), **STYLE["ours"]
)
variance_ax.set(title="The covariance", xlabel="updates $n$", ylabel=r"trace of $V_n$")
display_figure(fig, "The exact mean and variance of the error, and the bounds just above them.")
display_markdown(
    f"On {escape_markdown(main_problem.name)} with the step $(n+1)^{{-\\sigma}}$ and "
    f"$\\sigma$ = {format_number(sigma)}. The mean in (a) has {len(main_bounds.counts) - 1} blocks, "
    f"and the covariance in (b) {len(covariance_counts) - 1}."
)

# %% [markdown]
# ## The setting
#
# Samples are iid, $A$ is positive definite, and the step $\alpha_n$ is a constant times $(n+n_0)^{-\sigma}$. The error $e_n=\theta_n-\theta^*$ moves by $\alpha_n(\zeta-\psi^\top e_n)\phi$, where $\psi=\phi-\gamma\phi'$ and $\zeta$ is the sample's TD error at $\theta^*$. With $H=\phi\psi^\top$ and $B_n=I-\alpha_nA$, its mean and covariance satisfy
#
# $$\mu_{n+1}=B_n\mu_n,$$
#
# $$V_{n+1}\preceq\mathbb E(I-\alpha_nH)V_n(I-\alpha_nH)^\top+\alpha_n^2\,\mathbb E(\zeta-\psi^\top\mu_n)^2\phi\phi^\top.\tag{$*$}$$
#
# The first steps are taken singly. After that, a block consists of the $\ell$ steps from $i$ on. The step size falls from $\alpha_{\mathrm{hi}}$ to $\alpha_{\mathrm{lo}}$, and is $\alpha_{\mathrm{mid}}$ at the midpoint. Norms are Euclidean.
#
# ## The mean

# %% tags=["figure"]
display_claim(
    "moment-enclosures",
    hypotheses={
        "Block": r"$\lVert I - \alpha_{\mathrm{hi}}A\rVert \le 1$, and $\Pi$ is the product of its $B_n$"
    },
    conclusion=[
        r"For every $x$,",
        r"$$\lVert\Pi x - (I - \alpha_{\mathrm{mid}}A)^\ell x\rVert \le E_{\mathrm{power}}$$",
        r"Every partial product $\Pi_n x$ is within $E_{\mathrm{chord}}$ of the segment from $x$ to "
        r"$\Pi x$. The steps add up to a $t$ between $t_{\mathrm{lo}}$ and $t_{\mathrm{hi}}$.",
    ],
    where={
        "Errors": [mean_path.power_error, mean_path.chord_error],
        "Sums": [mean_path.min_step_sum, mean_path.max_step_sum],
    },
)

# %% [markdown]
# **Proof.** Pair the first step with the last, the second with the last but one, and so on. A step that is left over equals $\alpha_{\mathrm{mid}}$. The step size and its logarithm are convex in $n$. So the sizes $a$ and $b$ of a pair have a sum between $2\alpha_{\mathrm{mid}}$ and $\alpha_{\mathrm{hi}}+\alpha_{\mathrm{lo}}$, and a product between $\alpha_{\mathrm{mid}}^2$ and $\alpha_{\mathrm{hi}}\alpha_{\mathrm{lo}}$. The sums give the bounds on $t$.

# %%
y = make_symbol("y")
exponent = make_symbol("exponent", r"\sigma")
claim.prove("The step size is convex", sp.diff(y**-exponent, y, 2), ">=", 0)
claim.prove("So is its logarithm", sp.diff(-exponent * sp.log(y), y, 2), ">=", 0)
pair_count = ell / 2
claim.prove(
    "Every pair at the upper limit",
    pair_count * first + pair_count * last,
    "==",
    mean_path.max_step_sum.expr,
)
claim.prove(
    "Every pair at the lower limit",
    pair_count * (middle + middle),
    "==",
    mean_path.min_step_sum.expr,
    names=(r"t_{\mathrm{lo}}", ""),
)

# %% [markdown]
# Replace the pairs, one at a time, by two steps of size $\alpha_{\mathrm{mid}}$. All the factors commute and none expands, so each replacement moves the result by at most the length of
#
# $$(I-aA)(I-bA)x-(I-\alpha_{\mathrm{mid}}A)^2x.$$
#
# That is a multiple of $Ax$ plus a multiple of $A^2x$, and the outermost pair has the largest coefficients.

# %%
# y stands for A.
difference = sp.Poly((1 - first * y) * (1 - last * y) - (1 - middle * y) ** 2, y)
pair_error = -difference.coeff_monomial(y) * slope + difference.coeff_monomial(y**2) * curvature
claim.prove("All the pairs together", pair_count * pair_error, "==", mean_path.power_error.expr)

# %% [markdown]
# For the chord, draw $\Pi_nx$ against the sum of the steps so far. This polygon has the slope $-A\Pi_nx$, which changes at step $n$ by at most $\alpha_n\lVert A^2x\rVert$, and by at most $t\lVert A^2x\rVert$ in all. A unit change of slope at the time $y$ moves a polygon from its chord by at most $y(t-y)/t\le t/4$. That finishes the proof.

# %%
kink_distance = y * (max_sum - y) / max_sum
max_kink_distance = kink_distance.subs(y, max_sum / 2)
claim.prove("A change of slope matters most in the middle", kink_distance, "<=", max_kink_distance)
claim.prove(
    "All the changes together",
    max_kink_distance * max_sum * curvature,
    "==",
    mean_path.chord_error.expr,
    names=(r"E_{\mathrm{chord}}", ""),
)

# %% [markdown]
# The code takes for $x$ the computed mean at the start of the block. The error of that vector is carried along, and shrinks at least as fast as the norms of the $B_n$. The step size changes little within a block, and $E_{\mathrm{power}}$ is of second order in that change.
#
# ## The covariance
#
# Write $\mathcal LV=AV+VA^\top$. Within a block, let $\tau_n$ be the sum of the steps before $n$, divided by $t_{\mathrm{hi}}$.

# %% tags=["figure"]
display_claim(
    "moment-enclosures",
    variant="covariance",
    subtitle="The covariance",
    hypotheses={
        "Start": r"$V \succeq V_i$",
        "Noise": [
            r"for every $n$ in the block,",
            r"$$W \succeq \mathbb E\,\big((\zeta - \psi^\top\mu_n)^2 + \psi^\top Y_n\psi\big)\,\phi\phi^\top$$",
        ],
        "Correction": r"$D \succeq 0$ and $D/t_{\mathrm{hi}} + \mathcal LD \succeq 0$",
        "Both ends": [
            r"$$(Z - V + D)/t_{\mathrm{hi}} + \mathcal L(V + D) \succeq \alpha_{\mathrm{hi}}W$$",
            r"$$(Z - V + D)/t_{\mathrm{hi}} + \mathcal L(Z + D) \succeq \alpha_{\mathrm{hi}}W$$",
        ],
    },
    conclusion=[
        r"At every $n$ from $i$ to $i + \ell$,",
        r"$$V_n \preceq Y_n = (1 - \tau_n)V + \tau_nZ + \exp(\tau_n)D$$",
    ],
)

# %% [markdown]
# **Proof.** It holds at $i$, since $D\succeq0$. The right side of $(*)$ increases with $V_n$, so it is enough to show that $Y_{n+1}\succeq Y_n-\alpha_n\mathcal LY_n+\alpha_n^2W$. The exponential lies above its tangent, so $(Y_{n+1}-Y_n)/\alpha_n+\mathcal LY_n$ is at least
#
# $$(Z-V)/t_{\mathrm{hi}}+(1-\tau_n)\mathcal LV+\tau_n\mathcal LZ+\exp(\tau_n)(D/t_{\mathrm{hi}}+\mathcal LD).$$
#
# The last bracket is positive semidefinite, so we may replace $\exp(\tau_n)$ by 1. What remains is an average of the left sides at the two ends, and so is at least $\alpha_{\mathrm{hi}}W\succeq\alpha_nW$.

# %%
tau = make_symbol("tau", r"\tau", nonnegative=True)
claim.prove(
    "The exponential lies above its tangent", sp.exp(tau + y) - sp.exp(tau), ">=", y * sp.exp(tau)
)

# %% [markdown]
# Any way of finding $Z$ and $D$ will do, since eigenvalues verify them. The condition $D\succeq0$ needs no test: it follows from the other condition on $D$ by Lyapunov's theorem, as $A$ is positive definite. The code takes for $Z$ an implicit Euler step, which is stable however long the block is, and satisfies the second inequality with $D=0$. It then solves a Lyapunov equation for the $D$ that absorbs the positive part of the defect in the first. The next block starts from $Z+\exp(1)D+(1-t_{\mathrm{lo}}/t_{\mathrm{hi}})V$, which is above the last $Y_n$ once $Z\succeq0$ is verified. Where the steps are too large for a block to be verified, [the bound with one rate for all directions](scalar_envelope.ipynb) takes its place.
#
# ## Against single steps
#
# We test both bounds on 5,000 exact steps, in every direction. The cases are `defective`, whose $A$ is not diagonalisable, with the step $(n+1)^{-0.6}$, and `random-walk-5` with the step $10/(n+20)$.

# %%
cases = [
    (td.load("defective"), StepSchedule(0.6)),
    (td.load("random-walk-5").reduced(), StepSchedule(1, 10, 20)),
]
exact_moments = [compute_exact_moments(*case) for case in cases]

# %%
distances = []
distance_bounds = []
covariance_ratios = []
for case, (means, covariances) in zip(cases, exact_moments, strict=True):
    bounds = enclose_moments(*case)
    distances += list(np.linalg.norm(means[bounds.counts] - bounds.mean.nodes, axis=1))
    distance_bounds += list(bounds.mean.errors)
    exact = covariances[bounds.counts[bounds.covariances.indices]]
    ratios = np.linalg.eigvals(np.linalg.solve(bounds.covariances.bounds, exact))
    covariance_ratios.append(ratios.real.max(axis=1))
claim.compare("The distance of the mean from each node", distances, "<=", distance_bounds, within=5)
claim.compare(
    "The exact variance over its bound, in the worst direction",
    np.concatenate(covariance_ratios),
    "<=",
    1,
    within=1.1,
)

# %% [markdown]
# ## Exercise
#
# With one feature and no noise, the implicit Euler step gives $Z=V/(1+2At_{\mathrm{hi}})$. Show that $D=0$ then satisfies both inequalities. Why can the same fail with two features?
#
# :::{dropdown} Solution
# The second holds with equality, and the left side of the first exceeds it by $2A(V-Z)\ge0$. With two features that difference is $\mathcal L(V-Z)$, which can be indefinite: the covariance may turn as it shrinks, and so grow in some direction.
# :::
