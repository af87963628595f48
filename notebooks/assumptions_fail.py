# %% [markdown]
# # When the assumptions fail
#
# **The paper's mean-square bound can fail on samples from one trajectory, and TD(0) can diverge on off-policy samples.** The paper excludes both cases: it draws each state independently (iid),
# from the stationary distribution of the chain (on-policy). Along one trajectory, the error can exceed the iid error by a factor that grows with the mixing time. Off-policy, it can diverge for all step sizes with an infinite sum.

# %% tags=["parameters"]
problem = "random-walk-5-dependent"
sigma = 0.5
seed = 0

# %%
import numpy as np
import sympy as sp
from scipy.linalg import solve_continuous_lyapunov
from scipy.optimize import brentq

import td0lib as td
from td0lib.checks.claim import Claim
from td0lib.model.assumptions import check_noise, check_positive_definite
from td0lib.model.step_schedule import StepSchedule
from td0lib.model.validation import parse_float
from td0lib.publish.formatting import STYLE, escape_markdown, format_number
from td0lib.publish.notebook.figures import create_figure, display_figure
from td0lib.publish.notebook.text import display_markdown, display_table
from td0lib.publish.statement.box import display_claim
from td0lib.truth.moments import asymptotic_covariance
from td0lib.truth.sampling import compute_restart_distribution

# %%
markov_claim = Claim("markov-sampling")
off_policy_claim = Claim("off-policy")
sigma = parse_float("sigma", sigma, 0, 1, closed=False)
main_problem = td.load(problem).reduced()
check_positive_definite(main_problem)
check_noise(main_problem)


def build_sticky_chain(tau, gamma=0):
    """Build the two-state chain with mixing time `tau`, rewards +1 and -1, and a constant feature."""
    switch_probability = 0.5 / tau
    stay_probability = 1 - switch_probability
    P = [[stay_probability, switch_probability], [switch_probability, stay_probability]]
    return td.Problem.from_chain(P, R=[1, -1], Phi=[1, 1], gamma=gamma)


# %% [markdown]
# ## Samples from one trajectory

# %% tags=["figure"]
display_claim(
    "markov-sampling",
    hypotheses={
        "Samples": r"one stationary trajectory of two states that have the rewards $\pm 1$ and switch with probability $(1-\rho)/2$, where $0 < \rho < 1$",
        "Features": r"one constant feature $\phi = 1$, and $\gamma = 0$, so that $\theta^* = 0$",
        "Step sizes": r"$\alpha_n = 1/(n+1)$",
    },
    conclusion=[
        r"for all $n \ge 1$, where independent samples would give $1/n$,",
        r"$$\mathbb E\,\theta_n^2 = \frac{1+\rho}{1-\rho}\,\frac1n - \frac{2\rho (1-\rho^n)}{(1-\rho)^2 n^2}$$",
    ],
)

# %% [markdown]
# The paper notes in a footnote that samples are not independent in practice, where each transition starts from the state that the last one reached.
# Here the trajectory starts from the stationary distribution, and restarts when an episode terminates. So each sample has the same marginal distribution as in the paper, and $A$, $b$, $\theta^*$ and $K_s$ are unchanged.
#
# What fails is the noise's zero conditional mean, $\mathbb E[M_{n+1}\mid\mathcal F_n]=0$, which removes the cross term in [Theorem 4.2](theorem_4_2.ipynb) and makes the noise a martingale in Section 5.
#
# ### The smallest example
#
# We call the chain in the box the *sticky chain*. Its mixing time is $\tau=1/(1-\rho)$. It has $A=1$, and the noise $M_{n+1}$ is the reward $r_n$.
#
# Given the last reward, the next has mean $\rho$ times it, not zero. Repeating this, $\mathbb E\,r_jr_k=\rho^{|j-k|}$.

# %%
rho = sp.Symbol("rho", positive=True)
n = sp.Symbol("n", integer=True, nonnegative=True)
P = sp.Matrix([[1 + rho, 1 - rho], [1 - rho, 1 + rho]]) / 2
r = sp.Matrix([1, -1])
markov_claim.prove(
    r"The conditional mean of the next reward is $\rho$ times the last reward",
    sp.MatMul(P, r),
    "==",
    rho * r,
)

# %% [markdown]
# With $\alpha_n=1/(n+1)$, $\theta_n$ is the mean of $n$ rewards, so its mean square is $V_n/n^2$, where $V_n$ is the variance of their sum. With iid samples $V_n=n$. Here
#
# $$V_n=n\,\frac{1+\rho}{1-\rho}-\frac{2\rho(1-\rho^n)}{(1-\rho)^2}.$$
#
# This follows by induction, since one more reward adds $1+2(\rho+\dots+\rho^n)$, a geometric sum.

# %%
V = n * (1 + rho) / (1 - rho) - 2 * rho * (1 - rho**n) / (1 - rho) ** 2
variance_increment = 1 + 2 * rho * (1 - rho**n) / (1 - rho)
markov_claim.prove(
    "The formula at $n=1$: one reward has variance 1", V.subs(n, 1), "==", 1, given=[rho < 1]
)
markov_claim.prove(
    "The induction step for the variance",
    V.subs(n, n + 1) - V,
    "==",
    variance_increment,
    given=[rho < 1],
)

# %% [markdown]
# So the ratio of the error to the iid error tends to $(1+\rho)/(1-\rho)=2\tau-1$. The effective sample size of $n$ transitions is thus about $n/(2\tau)$.
#
# For other step sizes, `exact_mse` keeps one matrix of second moments for each state of the chain. It must agree with the formula, and with a simulation.

# %%
HORIZON = 1e12
MIXING_TIMES = [1, 10, 100, 1000]  # tau = 1 gives iid samples

formula_counts = np.array([1, 2, 10, 1e3, 1e6, HORIZON])
evaluate_mse_formula = sp.lambdify((n, rho), V / n**2)
formula_errors = [evaluate_mse_formula(formula_counts, 1 - 1 / tau) for tau in MIXING_TIMES]
recursion_errors = [
    td.exact_mse(build_sticky_chain(tau), formula_counts, sigma=1, sampling="markov")
    for tau in MIXING_TIMES
]
markov_claim.compare(
    "The exact recursion gives $V_n/n^2$", recursion_errors, "==", formula_errors, rtol=1e-8
)

# %%
SIMULATED_COUNTS = [10, 100, 1000]
STICKY_RUN_COUNT = 40_000

sticky_chain = build_sticky_chain(tau=10)
sticky_simulation = td.simulate(
    sticky_chain, SIMULATED_COUNTS, sigma, runs=STICKY_RUN_COUNT, seed=seed, sampling="markov"
)
markov_claim.sample(
    r"Simulated trajectories agree, at $\tau=10$",
    sticky_simulation.theta[..., 0] ** 2,
    "==",
    td.exact_mse(sticky_chain, SIMULATED_COUNTS, sigma, sampling="markov"),
    upper_bound=1,
)

# %%
counts = np.unique(np.geomspace(1, HORIZON, 121).round())  # 10 points per decade
iid_mse = td.exact_mse(build_sticky_chain(tau=1), counts, sigma)
markov_mse_by_tau = {
    tau: td.exact_mse(build_sticky_chain(tau), counts, sigma, sampling="markov")
    for tau in MIXING_TIMES[1:]
}
SLOW_MIXING_TIME = 10_000
SLOW_CHAIN_SIGMA = 0.5
slow_chain = build_sticky_chain(tau=SLOW_MIXING_TIME, gamma=0.5)
slow_chain_markov_mse = td.exact_mse(slow_chain, counts, sigma=SLOW_CHAIN_SIGMA, sampling="markov")

# %% [markdown]
# ### The paper's bound fails along a trajectory
#
# [Theorem 3.1](theorem_3_1.ipynb) gives one bound for all $\rho$, since its constants do not depend on the order of the samples. Take $\gamma=1/2$, as the paper asks for $\gamma>0$, so that independence is the only hypothesis that fails. With $\tau=10{,}000$ and $\sigma=1/2$, the error along a trajectory eventually exceeds the bound.
#
# This does not contradict the theorem, which assumes iid samples. No single bound that tends to zero could hold for all $\rho$: when $\tau$ is far above $n$, the first $n$ rewards are most likely all equal. The bounds for trajectories in [later results](later_results.ipynb) depend on the mixing time.

# %%
paper_bound = td.evaluate_paper_bound(slow_chain, counts, "theorem-3.1", sigma=SLOW_CHAIN_SIGMA)
markov_claim.compare(
    "At $n=10^{12}$ the bound for iid samples is below the error of a trajectory",
    paper_bound.value[-1],
    "<",
    slow_chain_markov_mse[-1],
)

# %% tags=["figure"]
slow_chain_iid_mse = td.exact_mse(slow_chain, counts, sigma=SLOW_CHAIN_SIGMA)
fig, ax = create_figure()
ax.loglog(counts, paper_bound.value, label="Theorem 3.1", **STYLE["paper"])
ax.loglog(counts, slow_chain_iid_mse, label="exact, iid samples", **STYLE["exact"])
ax.loglog(counts, slow_chain_markov_mse, label="exact, one trajectory", **STYLE["other"])
ax.set(xlabel="updates $n$", ylabel="mean-square error")
display_figure(
    fig,
    "On a slowly mixing chain the paper's bound lies above the iid error and below the error of one trajectory.",
)
display_markdown(
    rf"The sticky chain with $\tau$ = {SLOW_MIXING_TIME:,}, $\gamma={slow_chain.gamma:g}$ "
    rf"and $\sigma={SLOW_CHAIN_SIGMA}$. Theorem 3.1 is evaluated with $\lambda$ at half its upper limit."
)

# %% [markdown]
# ### Slow mixing does not always increase the error
#
# Let $\xi_n$ be the update direction at $\theta^*$ for sample $n$. With iid samples and $\sigma<1$ the error behaves like $\alpha_n\operatorname{tr}X$, where $AX+XA^\top=\Sigma=\mathbb E\,\xi_0\xi_0^\top$: see [the far horizon](far_horizon.ipynb).
# Along a trajectory one expects the same with $\Sigma$ replaced by the sum of the autocovariances,
#
# $$\Sigma+\sum_{k\ge1}\mathbb E\big(\xi_0\xi_k^\top+\xi_k\xi_0^\top\big).$$
#
# We do not prove this. We compare the ratio of the two limits that it predicts with the exact errors at $n=10^{12}$ and $\sigma=1/2$.


# %%
def compute_lag_covariance_sum(td_problem):
    """Compute the sum over k >= 1 of E[xi_0 xi_k^T] along a stationary trajectory."""
    identity = np.eye(len(td_problem.nu))
    # Shape (states, outcomes): the distribution of the outcome, given the state.
    nonzero_nu = np.where(td_problem.nu > 0, td_problem.nu, 1)
    outcome_given_state = identity[td_problem.state].T * td_problem.prob / nonzero_nu[:, None]
    # Shape (outcomes, states): the distribution of the next state, which a terminal outcome redraws.
    is_terminal = td_problem.next_state < 0
    state_given_outcome = identity[td_problem.next_state]
    state_given_outcome[is_terminal] = compute_restart_distribution(td_problem)

    # The Poisson equation gives the sum over k >= 0 of E[xi_k | state].
    transition_matrix = outcome_given_state @ state_given_outcome
    mean_noise = outcome_given_state @ td_problem.xi
    poisson_solution = np.linalg.solve(identity - transition_matrix + td_problem.nu, mean_noise)
    weighted_noise = td_problem.prob[:, None] * td_problem.xi
    return weighted_noise.T @ state_given_outcome @ poisson_solution


# %%
def predict_mse_ratio(td_problem):
    """Predict the limit of the Markov error divided by the iid error."""
    lag_sum = compute_lag_covariance_sum(td_problem)
    markov_X = solve_continuous_lyapunov(td_problem.A, td_problem.Sigma + lag_sum + lag_sum.T)
    iid_X = asymptotic_covariance(td_problem)
    return np.trace(markov_X) / np.trace(iid_X)


def compute_mse_ratio(td_problem):
    """Compute the exact Markov error divided by the iid error, at HORIZON and sigma = 1/2."""
    markov_error = td.exact_mse(td_problem, HORIZON, sigma=0.5, sampling="markov")[0]
    iid_error = td.exact_mse(td_problem, HORIZON, sigma=0.5)[0]
    return markov_error / iid_error


# %%
CATALOG_NAMES = ["random-walk-5", "random-walk-5-dependent", "two-state-scalar", "flip"]

problems = {name: td.load(name) for name in CATALOG_NAMES}
problems["sticky, τ = 100"] = build_sticky_chain(tau=100)
exact_ratios = {name: compute_mse_ratio(td_problem) for name, td_problem in problems.items()}
predicted_ratios = {name: predict_mse_ratio(td_problem) for name, td_problem in problems.items()}

# %%
MAIN_RUN_COUNT = 10_000

markov_claim.compare(
    "The predicted and the exact ratios agree to 1%",
    list(predicted_ratios.values()),
    "==",
    list(exact_ratios.values()),
    rtol=0.01,
)
main_simulation = td.simulate(
    main_problem, SIMULATED_COUNTS, sigma, runs=MAIN_RUN_COUNT, seed=seed, sampling="markov"
)
main_markov_mse = td.exact_mse(main_problem, SIMULATED_COUNTS, sigma, sampling="markov")
markov_claim.sample(
    "Along trajectories of the problem named below, simulated errors are not above the exact ones",
    main_problem.error(main_simulation.theta) ** 2,
    "<=",
    main_markov_mse,
)

# %% tags=["figure"]
display_table(
    {
        "Problem": escape_markdown(name),
        "Features fit the values": "yes"
        if np.allclose(td_problem.values, td_problem.true_values)
        else "no",
        "Trajectory / iid, predicted": predicted_ratios[name],
        "Trajectory / iid, exact at $10^{12}$": exact_ratios[name],
    }
    for name, td_problem in problems.items()
)

MIN_DENOMINATOR = 1e-300  # avoids a division by zero if the iid error underflows
last_count = SIMULATED_COUNTS[-1]
main_iid_mse = td.exact_mse(main_problem, last_count, sigma)[0]
main_ratio = main_markov_mse[-1] / max(main_iid_mse, MIN_DENOMINATOR)
display_markdown(
    f"On *{escape_markdown(main_problem.name)}*, the ratio after "
    f"{format_number(last_count)} updates at $\\sigma={sigma:g}$ is {format_number(main_ratio)}."
)

# %% [markdown]
# If the features can represent the true values, as tabular ones can, the Bellman equation gives $\xi$ a mean of zero in every state. All the autocovariances then vanish, and the predicted ratio is 1, however slowly the chain mixes.
# Any other ratio is due to the approximation error. It can be below 1, when the chain alternates between states whose errors have opposite signs.
#
# ## Off-policy weights

# %% tags=["figure"]
display_claim(
    "off-policy",
    hypotheses={
        "Samples": r"iid from Baird's example, with its seven states weighted equally and $\gamma = 0.99$",
        "Step sizes": r"$\alpha_n > 0$",
    },
    conclusion=[
        r"$A$ has an eigenvalue $-\kappa < 0$, with a unit left eigenvector $y$, and for all $n \ge 0$,",
        r"$$\mathbb E\lVert\theta_n - \theta^*\rVert^2 \ge (1 + \kappa t_n)^2 (y^\top (\theta_0 - \theta^*))^2$$",
    ],
    where={"The ODE time": r"$t_n := \sum_{k<n} \alpha_k$"},
    note=r"So the error diverges if the step sizes have an infinite sum, unless $y^\top (\theta_0 - \theta^*) = 0$.",
)

# %% [markdown]
# Theorem 3.1 needs $x^\top Ax>0$. With $v=\phi^\top x$ and $v'=\phi'^\top x$,
#
# $$x^\top Ax=\mathbb E\,v^2-\gamma\,\mathbb E\,vv'.$$
#
# When states are drawn from the chain's own stationary distribution, $v'$ has the same distribution as $v$, and this is at least $(1-\gamma)\mathbb E\,v^2$. Under other sampling weights, $v'$ can be much larger than $v$.
#
# In Baird's example, seven states all lead to the seventh, the rewards are zero and $\gamma=0.99$. The features are $2u_i+u_8$ for the first six states and $u_7+2u_8$ for the last, where $u_i$ are the unit vectors.
# The states are drawn uniformly, although the chain itself stays in the seventh. The samples are iid and bounded, and the features fit the true values exactly. But $A$ is not positive definite, under any rescaling of the features.

# %%
baird = td.load("baird")
Phi = sp.Matrix(baird.Phi.astype(int))
gamma = sp.Rational(99, 100)
Phi_next = sp.ones(7, 1) * Phi[6, :]  # every state leads to the seventh
A = Phi.T * (Phi - gamma * Phi_next) / 7
off_policy_claim.compare(
    "The catalog's baird has the $A$ of these features and weights",
    baird.A,
    "==",
    np.array(A, dtype=float),
    atol=1e-15,
)
off_policy_claim.certify(r"$x^\top Ax$ is negative at $x=u_8$", A[7, 7], "<", 0)

# %% [markdown]
# That alone would not force divergence. But $A$ also has a real eigenvalue $-\kappa<0$, since its characteristic polynomial $\chi$ changes sign.

# %%
chi = A.charpoly()
chi_at_left_end = chi.eval(sp.Rational(-240, 1000))
chi_at_right_end = chi.eval(sp.Rational(-239, 1000))
off_policy_claim.certify(
    r"An eigenvalue is negative: $\chi(-0.24)\,\chi(-0.239)<0$",
    chi_at_left_end * chi_at_right_end,
    "<",
    0,
)

# %% [markdown]
# Let $y$ be a unit left eigenvector for it. The mean $m_n$ of the error $e_n=\theta_n-\theta^*$ obeys $m_{n+1}=(I-\alpha_nA)m_n$, so each step multiplies $y^\top m_n$ by $1+\kappa\alpha_n$.
# By induction the product is at least $1+\kappa t_n$.

# %%
kappa, t, alpha = sp.symbols("kappa t_n alpha_n", nonnegative=True)
off_policy_claim.prove(
    "The induction step for the product",
    (1 + kappa * t) * (1 + kappa * alpha),
    ">=",
    1 + kappa * (t + alpha),
)

# %% [markdown]
# Since $\mathbb E\lVert e_n\rVert^2\ge(y^\top m_n)^2$, the error grows without bound for any positive step sizes with an infinite sum, unless $y^\top e_0=0$. Smaller step sizes only delay it.

# %%
BAIRD_HORIZON = 10_000
BAIRD_STEP_SCALE = 0.1

eigenvalues, left_eigenvectors = np.linalg.eig(baird.A.T)
unstable_index = eigenvalues.real.argmin()
growth_rate = -eigenvalues[unstable_index].real
y = left_eigenvectors[:, unstable_index].real

baird_counts = np.arange(1, BAIRD_HORIZON + 1)
step_sizes = StepSchedule(sigma=0.5, scale=BAIRD_STEP_SCALE)(baird_counts - 1)
initial_component = y @ (baird.theta0 - baird.theta_star)
mean_components = initial_component * np.cumprod(1 + growth_rate * step_sizes)
baird_mse = td.exact_mse(baird, baird_counts, sigma=0.5, scale=BAIRD_STEP_SCALE)

# %%
BAIRD_RUN_COUNT = 4000

baird_simulated_counts = np.unique(np.geomspace(1, BAIRD_HORIZON, 13).astype(int))
baird_simulation = td.simulate(
    baird,
    baird_simulated_counts,
    sigma=0.5,
    runs=BAIRD_RUN_COUNT,
    seed=seed,
    scale=BAIRD_STEP_SCALE,
)
baird_squared_errors = baird.error(baird_simulation.theta) ** 2

# %%
off_policy_claim.compare(
    r"The exact error is above $(y^\top m_n)^2$, with $\alpha_n=0.1/\sqrt{n+1}$",
    baird_mse,
    ">=",
    mean_components**2,
    within=2,
)
off_policy_claim.sample(
    "Simulated errors are not above the exact ones",
    baird_squared_errors,
    "<=",
    baird_mse[baird_simulated_counts - 1],
)

# %% tags=["headline"]
fig, (markov_ax, baird_ax) = create_figure(columns=2)
line_styles = ["-", "--", "-."]
for (tau, markov_mse), line_style in zip(markov_mse_by_tau.items(), line_styles, strict=True):
    label = rf"mixing time $\tau={tau}$"
    markov_ax.loglog(counts, markov_mse / iid_mse, label=label, linestyle=line_style)
    markov_ax.axhline(2 * tau - 1, label=r"$2\tau-1$", **STYLE["guide"])
markov_ax.set(title="One trajectory", xlabel="updates $n$", ylabel="error / iid error")

simulated_mse = baird_squared_errors.mean(axis=0)
baird_ax.loglog(baird_counts, baird_mse, label="exact", **STYLE["exact"])
baird_ax.loglog(baird_simulated_counts, simulated_mse, label="simulation", **STYLE["simulation"])
baird_ax.set(title="Off-policy weights", xlabel="updates $n$", ylabel="mean-square error")
display_figure(
    fig,
    "(a) The error of one trajectory over the iid error rises towards about twice the mixing time. (b) The error on Baird's example grows ever faster.",
)
display_markdown(
    rf"(a) Two states with the rewards $\pm1$ and one constant feature, at $\sigma={sigma:g}$. "
    rf"(b) `baird`, with $\alpha_n={BAIRD_STEP_SCALE}/\sqrt{{n+1}}$ and {BAIRD_RUN_COUNT:,} runs. "
    f"Its mean update matrix $A$ has the eigenvalue {format_number(-growth_rate)}."
)

# %% [markdown]
# ### Which sampling weights are stable?
#
# Draw the seventh state with probability $p$, and the other six with equal probabilities. Baird's example has $p=1/7$, and on-policy sampling has $p=1$.
# For the mean to converge, $A$ need not be positive definite: it is enough that its eigenvalues have positive real parts. We find the threshold in $p$ for each property, and compute the exact error halfway between the two.


# %%
def reweight_baird(p):
    """Build Baird's example with the weight `p` on its seventh state, on the span of its features."""
    weights = [(1 - p) / 6] * 6 + [p]
    return td.Problem.from_table(baird.table, baird.Phi, baird.gamma, weights=weights).reduced()


def compute_min_symmetric_eigenvalue(td_problem):
    """Compute the least eigenvalue of A + A^T, which is positive if and only if A is definite."""
    return np.linalg.eigvalsh(td_problem.A + td_problem.A.T)[0]


def find_weight_threshold(compute_margin):
    """Find the weight p at which `compute_margin` of the reweighted problem changes sign."""
    # The bracket ends below p = 1, where the other six states are never drawn.
    return brentq(lambda p: compute_margin(reweight_baird(p)), 1 / 7, 0.9999, xtol=1e-6)


# %%
MIDPOINT_HORIZON = 1e9

stability_threshold = find_weight_threshold(lambda td_problem: td_problem.min_eigenvalue_real_part)
definiteness_threshold = find_weight_threshold(compute_min_symmetric_eigenvalue)
midpoint_weight = (stability_threshold + definiteness_threshold) / 2
midpoint_problem = reweight_baird(midpoint_weight).starting_at(np.ones(7))
initial_mse, final_mse = td.exact_mse(
    midpoint_problem, [0, MIDPOINT_HORIZON], sigma=0.5, scale=BAIRD_STEP_SCALE
)

# %%
off_policy_claim.compare(
    "Between the two thresholds $A$ is not positive definite",
    compute_min_symmetric_eigenvalue(midpoint_problem),
    "<",
    0,
)
off_policy_claim.compare(
    "Yet $10^9$ updates reduce the error by a factor of over a million",
    final_mse,
    "<",
    initial_mse / 1e6,
)

# %% tags=["figure"]
display_markdown(
    f"The real parts turn positive at $p$ = {format_number(stability_threshold)}, "
    f"and $A$ becomes positive definite only at $p$ = {format_number(definiteness_threshold)}. "
    r"In between, Theorem 3.1 has no valid $\lambda$. Theorem 3.5 has one, as it takes $\lambda$ from the real parts, "
    "but the paper states it for on-policy samples only."
)

# %% [markdown]
# ## Exercise
#
# Keep only every $k$-th sample of the sticky chain. With $\alpha_n=1/(n+1)$, by what factor does the error exceed the iid error in the limit, for the same number of updates? Does this thinning reduce the error for the same number of transitions?
#
# :::{dropdown} Solution
# The kept rewards form a sticky chain with $\rho^k$ in place of $\rho$, so the factor is $(1+\rho^k)/(1-\rho^k)$. It is near 1 once $k$ is a few times $\tau$.
#
# Per transition the factor is $k(1+\rho^k)/(1-\rho^k)=k\coth(ck)$, with $c=-\frac12\ln\rho$. That increases with $k$. Thinning brings the samples close to the paper's assumption, but using them all is more accurate.
# :::

# %% [markdown] tags=["symbols"]
# - $\rho$, $\tau$: The correlation of consecutive rewards on the sticky chain, and its mixing time $1/(1-\rho)$
# - $V_n$: The variance of the sum of $n$ rewards
# - $X$: The solution of $AX + XA^\top = \Sigma$
# - $x$, $v$, $v'$: A direction, and the values $\phi^\top x$ and $\phi'^\top x$ along it
# - $u_i$: The standard basis vectors
# - $\chi$: The characteristic polynomial of $A$
# - $\lambda$: The decay rate of Theorem 3.1 or of Theorem 3.5
# - $\kappa$, $y$: The absolute value of a negative eigenvalue of $A$, and a unit left eigenvector for it
# - $m_n$: The mean error $\mathbb E\,e_n$
# - $p$: The sampling weight of the seventh state
# - $c$: The constant $-\frac12\ln\rho$
