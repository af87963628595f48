# %% [markdown]
# # Lemma 5.6: two ways to fail
#
# **True as printed, for every accuracy $\epsilon>0$.** If the iterates of TD(0) do not stay within $\epsilon$ of the fixed point after a given update, then they either leave a large ball before it, or stay in that ball and lie outside a small ball after it. Theorem 3.5 bounds the probabilities of these two events separately.

# %% tags=["parameters"]
problem = "garnet"
seed = 0

# %%
from dataclasses import dataclass
from itertools import product

import numpy as np
from IPython.display import display

import td0lib as td
from td0lib.checks.claim import Claim
from td0lib.checks.kernel.rules import generalize
from td0lib.checks.kernel.syntax import equal, implies, in_range, norm
from td0lib.checks.proofs.instances import check_instance
from td0lib.checks.proofs.proof import Proof
from td0lib.publish.formatting import STYLE, escape_markdown, format_number
from td0lib.publish.notebook.figures import create_figure, display_figure
from td0lib.publish.notebook.text import display_markdown, display_table
from td0lib.publish.statement.box import display_statement
from td0lib.statements import lemma_5_4, lemma_5_6, section_5
from td0lib.statements.models import build_model
from td0lib.statements.section_5 import after_event, good, mid_event, n_0, n_1, success_event
from td0lib.statements.setting import error, n, omega
from td0lib.theory.formula import make_symbol
from td0lib.theory.paper.concentration import ball_radius, target_radius
from td0lib.theory.symbols import epsilon
from td0lib.truth.paths import enumerate_paths, sample_paths

claim = Claim("lemma-5.6")
main_problem = td.load(problem).rescaled().reduced()

# %% [markdown]
# ## The statement

# %% tags=["proof"]
statement = lemma_5_6.state_printed()
display_statement(statement)

# %% [markdown]
# We say that a path *succeeds* if it lies in $\mathcal E$, and that it is *good up to $n$* if it lies in $G_{n_0,n}$. Both events on the right are unions of subsets of the events $G_{n_0,n}$. On those the noise is bounded, so a concentration inequality applies although the algorithm has no projection.
#
# Write $R_{\mathrm{wc}}$ for $R_{\mathrm{wc}}(n_0)$, the worst-case bound of [Lemma 5.4](lemma_5_4.ipynb). The *large ball* and the *small ball* around $\theta^*$ have the radii $r_G$ and $r_\epsilon$:

# %%
display(ball_radius, target_radius)
claim.define(19, 20)

# %% [markdown]
# ## The proof
#
# Fix a sample path $\omega$. The checks treat an event as a property of $\omega$, so complement, union and inclusion appear as $\lnot$, "or" and "if, then". The paper argues twice by (24): if one of a sequence of events occurs, one of them is the first to occur. We use the same fact as an induction: if no iterate is the first outside its ball, then all are inside.
#
# ### Up to $n_0+n_1$
#
# By Lemma 5.4 every path starts inside the large ball.

# %% tags=["proof"]
r_G = section_5.ball_radius(n_0)
current_error = norm(error(n, omega))
next_error = norm(error(n + 1, omega))
switch = n_0 + n_1
is_mid = mid_event(n_0, n_1, omega)

proof = Proof(lemma_5_6.state_first_exit())
worst_case_bound = proof.use(lemma_5_4.state_printed())
starts_inside = proof.derive(norm(error(n_0, omega)) <= r_G, worst_case_bound)
proof.show("The path starts inside the large ball", starts_inside)

# %% [markdown]
# Outside $\mathcal E^{\mathrm{mid}}$, a path that is good up to $n$ has its next iterate in the large ball. So the path is good up to
# $n_0+n_1$.

# %% tags=["proof"]
is_good = good(n_0, n, omega)
extension = implies(is_good & implies(n_0 <= n + 1, next_error <= r_G), good(n_0, n + 1, omega))
extends = proof.derive(extension, good)
base_case = proof.derive(good(n_0, 0, omega), good, starts_inside)

with proof.assuming(~is_mid) as scope:
    no_exit = implies(in_range(n, n_0, switch) & is_good, next_error <= r_G)
    early_step = proof.derive(no_exit, scope.facts, mid_event)
    proof.show("No iterate is the first outside the large ball", early_step)
    stays_good = proof.induct(
        n, implies(n <= switch, is_good), base_case, extends, early_step, starts_inside
    )
    proof.show("By induction, the path stays in the large ball", stays_good, eq=[24])
without_exit = scope.discharge(stays_good(switch))

# %% [markdown]
# Conversely, a path in $\mathcal E^{\mathrm{mid}}$ has an iterate outside the large ball. That gives (26), which
# [Theorem 3.6](theorem_3_6.ipynb) uses too.

# %% tags=["proof"]
is_good_at_switch = good(n_0, switch, omega)
with_exit = proof.derive(implies(is_mid, ~is_good_at_switch), mid_event, good)
first_exit = proof.derive(equal(~is_good_at_switch, is_mid), without_exit, with_exit)
proof.close(generalize(first_exit, omega))

# %% [markdown]
# ### After $n_0+n_1$
#
# Split the failures by whether the path is good up to $n_0+n_1$. This is (25), a case of the set identity (23), and (26) names
# its first part.

# %% tags=["proof"]
is_successful = success_event(n_0, n_1, section_5.epsilon, omega)
is_after = after_event(n_0, n_1, section_5.epsilon, omega)
is_late_failure = is_good_at_switch & ~is_successful

proof = Proof(statement)
early_failures = proof.use(lemma_5_6.state_first_exit())(omega)
split = proof.derive(implies(~is_successful, is_mid | is_late_failure), early_failures)
proof.show(
    "A failing path leaves the large ball by $n_0+n_1$, or is good up to then",
    split,
    eq=[23, 25, 26],
)

# %% [markdown]
# Take a path that is good up to $n_0+n_1$ and is not in $\mathcal E^{\mathrm{after}}$. If it is good up to $n\ge n_0+n_1$, its next iterate is in
# the small ball. That ball lies in the large one, so the path stays good and the argument repeats. Its radius is at most
# $\epsilon$, so the path succeeds.

# %% tags=["proof"]
r_epsilon = section_5.target_radius(n_0, section_5.epsilon)
extends = proof.derive(extension, good)
is_on_target = implies(n > switch, current_error <= section_5.epsilon)

with proof.assuming(is_good_at_switch, ~is_after) as scope:
    no_miss = implies((n >= switch) & is_good, next_error <= r_epsilon)
    late_step = proof.derive(no_miss, scope.facts, after_event)
    proof.show("No later iterate is the first outside the small ball", late_step)
    invariant = implies(n >= switch, is_good) & is_on_target
    stays_close = proof.induct(n, invariant, late_step, extends)
    proof.show("By induction, every later error is at most $\\epsilon$", stays_close)
    succeeds = proof.derive(is_successful, stays_close, success_event)

# %% [markdown]
# The contrapositive is (27), and with (25) it gives the lemma. The printed proof also mentions $\epsilon\le R_0$, which is not needed.

# %% tags=["proof"]
late_failures = proof.derive(implies(is_late_failure, is_after), scope.discharge(succeeds))
proof.show(
    "A failing path that is good up to $n_0+n_1$ lies in $\\mathcal E^{\\mathrm{after}}$",
    late_failures,
    eq=[27],
)
inclusion = proof.derive(implies(~is_successful, is_mid | is_after), split, late_failures)
closing_check = proof.close(generalize(inclusion, omega))

# %% tags=["proof"]
claim.erratum(
    "typo",
    "Proof of Lemma 5.6, before (27)",
    printed=r"(27) is said to follow from (24) and the fact that $\epsilon\le R_0$.",
    why=r"The paper assumes only $\epsilon>0$. The step does not use $\epsilon\le R_0$: the minimum in (20) already puts the small ball inside the large one.",
    repair=r"Omit the reference to $\epsilon\le R_0$.",
    downstream=r"None here: the lemma holds for every $\epsilon>0$. Lemma B.1 does need an upper bound on $\epsilon$, and this one would suffice.",
    repair_checks=[closing_check],
)

# %% [markdown]
# The hypotheses can be met. We evaluate the lemma and (26) on every short path of `flip`, with an $\epsilon$ so small
# that paths do fail. None leaves the large ball; the experiments below use a smaller one.

# %% tags=["proof"]
model = build_model(td.load("flip"), horizon=4, values={"n_0": 1, "n_1": 1, "epsilon": 0.01})
check_instance("The lemma on flip", statement, model)
check_instance("(26) on flip", lemma_5_6.state_first_exit(), model)

# %% [markdown]
# ## Why the small radius is a minimum
#
# The proof needs two things of $r_\epsilon$: that it is at most $\epsilon$, and at most $r_G$. No larger radius has both properties.

# %%
radius_symbol = make_symbol("radius", "r", nonnegative=True)
claim.prove("The small radius is at most $\\epsilon$", target_radius.expr, "<=", epsilon)
claim.prove("The small ball lies in the large one", target_radius.expr, "<=", ball_radius.expr)
claim.prove(
    "Any radius $r$ with both properties is at most $r_\\epsilon$",
    radius_symbol,
    "<=",
    target_radius.expr,
    given=[radius_symbol <= epsilon, radius_symbol <= ball_radius.expr],
)

# %% [markdown]
# ## Every case, by enumeration
#
# The events depend on an error $\lVert\theta_n-\theta^*\rVert$ only through how it compares with $\epsilon$ and $r_G$. With $R_{\mathrm{wc}}=1$, the errors 1, 2, 3, 4 and $\epsilon=1,2,3$ produce every such ordering. We enumerate all sequences of six errors after the one at $n_0$, for every $n_1$ from 1 to 5, and count those that violate each relation.


# %%
@dataclass(frozen=True)
class Events:
    """The indicators of the lemma's events, each with one entry per path."""

    failure: np.ndarray  # the complement of E
    good: np.ndarray  # G at n_0 + n_1
    mid: np.ndarray
    after: np.ndarray


def count_lemma_violations(events):
    """Count the paths that fail but lie in neither E^mid nor E^after."""
    return np.sum(events.failure & ~events.mid & ~events.after)


# %%
def compute_events(errors, *, n_1, epsilon, R_wc):
    """Classify the rows of `errors`, whose column j belongs to iterate n_0 + j."""
    r_G = ball_radius.evaluate_float64(R_wc=R_wc)
    r_epsilon = target_radius.evaluate_float64(epsilon=epsilon, R_wc=R_wc)
    good = np.logical_and.accumulate(errors <= r_G, axis=1)
    early_errors = errors[:, 1 : n_1 + 1]
    late_errors = errors[:, n_1 + 1 :]
    return Events(
        failure=(late_errors > epsilon).any(axis=1),
        good=good[:, n_1],
        mid=(good[:, :n_1] & (early_errors > r_G)).any(axis=1),
        after=(good[:, n_1:-1] & (late_errors > r_epsilon)).any(axis=1),
    )


# %%
SEQUENCE_LENGTH = 6
ERROR_LEVELS = [1, 2, 3, 4]
EPSILON_LEVELS = [1, 2, 3]
RELATION_NAMES = {
    25: "the split of the failure event",
    26: "the first-exit identity",
    27: "the inclusion for good paths",
}

sequences = np.array([(1, *suffix) for suffix in product(ERROR_LEVELS, repeat=SEQUENCE_LENGTH)])

# %%
sequence_events = [
    compute_events(sequences, n_1=n_1, epsilon=radius, R_wc=1)
    for n_1, radius in product(range(1, SEQUENCE_LENGTH), EPSILON_LEVELS)
]
violation_counts = {25: [], 26: [], 27: []}  # by equation number
for events in sequence_events:
    good_failure = events.good & events.failure
    violation_counts[25].append(np.sum(events.failure & ~(~events.good | good_failure)))
    violation_counts[26].append(np.sum(~events.good != events.mid))
    violation_counts[27].append(np.sum(good_failure & ~events.after))

for equation, counts in violation_counts.items():
    claim.compare(
        f"Number of sequences that violate {RELATION_NAMES[equation]}",
        counts,
        "==",
        0,
        exhaustive=True,
        eq=[equation],
    )
sequence_violations = [count_lemma_violations(events) for events in sequence_events]
claim.compare(
    "Number of sequences that violate the lemma", sequence_violations, "==", 0, exhaustive=True
)

# %% [markdown]
# ## On paths of TD(0)
#
# The paper's ball is so large that no short path leaves it, and $\mathcal E^{\mathrm{mid}}$ would be empty in
# any test. But the proof uses only that the ball contains $\theta_{n_0}$. So we start at $\theta^*$ at $n_0=3$ and
# shrink both balls until both events are common. We enumerate every path of three small problems, and sample
# paths of one more, rescaled if necessary to satisfy A2.


# %%
@dataclass(frozen=True)
class Experiment:
    """The errors of weighted paths, and the parameters of the events on them."""

    name: str
    errors: np.ndarray
    probabilities: np.ndarray
    n_1: int
    epsilon: float
    R_wc: float


# %%
BALL_QUANTILE = 0.6  # the fraction of the paths that stay in the large ball
RADIUS_RATIO = 0.6  # epsilon over r_G


def build_experiment(problem, paths, probabilities):
    """Choose n_1 and the radii so that both events are frequent among `paths`."""
    errors = problem.error(paths.theta)
    r_G = np.quantile(errors.max(axis=1), BALL_QUANTILE)
    if r_G == 0:  # without noise the paths stay at theta*, and any positive radius serves
        r_G = 1.0
    return Experiment(
        name=problem.name,
        errors=errors,
        probabilities=probabilities,
        n_1=len(paths.n) // 2,
        epsilon=RADIUS_RATIO * r_G,
        R_wc=r_G / 2,
    )


# %%
FIRST_ITERATE = 3
ENUMERATION_DEPTHS = {"coin": 12, "flip": 7, "two-state": 7}
HORIZON = 40
RUN_COUNT = 4000

experiments = []
for name, depth in ENUMERATION_DEPTHS.items():
    small_problem = td.load(name)
    paths, probabilities = enumerate_paths(
        small_problem, depth, first=FIRST_ITERATE, start=small_problem.theta_star
    )
    experiments.append(build_experiment(small_problem, paths, probabilities))

sampled_paths = sample_paths(
    main_problem, HORIZON, RUN_COUNT, seed, first=FIRST_ITERATE, start=main_problem.theta_star
)
uniform_weights = np.full(RUN_COUNT, 1 / RUN_COUNT)
experiments.append(build_experiment(main_problem, sampled_paths, uniform_weights))

# %%
path_events = [
    compute_events(
        experiment.errors, n_1=experiment.n_1, epsilon=experiment.epsilon, R_wc=experiment.R_wc
    )
    for experiment in experiments
]
*enumerated_violations, sampled_violations = map(count_lemma_violations, path_events)
claim.compare(
    "Number of enumerated paths that violate the lemma",
    enumerated_violations,
    "==",
    0,
    exhaustive=True,
)
claim.compare("Number of sampled paths that violate the lemma", sampled_violations, "==", 0)

# %%
failure_probabilities = np.empty(len(experiments))
mid_probabilities = np.empty(len(experiments))
after_probabilities = np.empty(len(experiments))
for index, experiment in enumerate(experiments):
    failure_probabilities[index] = experiment.probabilities @ path_events[index].failure
    mid_probabilities[index] = experiment.probabilities @ path_events[index].mid
    after_probabilities[index] = experiment.probabilities @ path_events[index].after

enumerated_probabilities = np.column_stack([mid_probabilities[:-1], after_probabilities[:-1]])
claim.compare("Both events have positive probability", enumerated_probabilities, ">", 0)

# %% tags=["figure"]
display_markdown(
    f"Probabilities of the events, from $\\theta^*$ at $n_0={FIRST_ITERATE}$ with step sizes $1/(n+1)$. "
    f"The radius $r_G$ is the {BALL_QUANTILE:g} quantile of a path's largest error, "
    f"$\\epsilon={RADIUS_RATIO:g}\\,r_G$, and $n_1$ is half the number of iterates, rounded down. "
    f"The last row is estimated from sampled paths of {HORIZON} updates; the others are exact "
    "for the enumerated paths."
)
display_table(
    {
        "Problem": escape_markdown(experiment.name),
        "Paths": len(experiment.probabilities),
        r"$\Pr\mathcal E^{\mathrm c}$": failure_probabilities[index],
        r"$\Pr\mathcal E^{\mathrm{mid}}$": mid_probabilities[index],
        r"$\Pr\mathcal E^{\mathrm{after}}$": after_probabilities[index],
    }
    for index, experiment in enumerate(experiments)
)
max_excess = np.max(mid_probabilities + after_probabilities - failure_probabilities)
display_markdown(
    "The sum of the last two columns exceeds the failure probability by at most "
    f"{format_number(max_excess, 2)}. The difference is the probability that a path leaves the "
    "large ball and still succeeds."
)

# %% tags=["figure"]
PLOT_START = 20  # n_0
PLOT_SWITCH = 100  # n_0 + n_1
PLOT_END = 200
PLOT_RUN_COUNT = 3000
LARGE_RADIUS = 0.16
SMALL_RADIUS = 0.09
MISS_DELAY = 10  # the late miss that is drawn comes at least this many steps after the switch

coin = td.load("coin")
coin_paths = sample_paths(
    coin, PLOT_END - PLOT_START, PLOT_RUN_COUNT, seed, first=PLOT_START, start=coin.theta_star
)
coin_errors = coin.error(coin_paths.theta)
switch_index = PLOT_SWITCH - PLOT_START
coin_events = compute_events(
    coin_errors, n_1=switch_index, epsilon=SMALL_RADIUS, R_wc=LARGE_RADIUS / 2
)
errors_at_switch = coin_errors[:, switch_index : switch_index + MISS_DELAY]
is_delayed_miss = coin_events.after & (errors_at_switch.max(axis=1) < SMALL_RADIUS)
is_success = ~coin_events.mid & ~coin_events.after

# %% tags=["headline"]
figure, axes = create_figure()
for label, mask, style in [
    ("leaves the large ball, (19)", coin_events.mid, "other"),
    ("outside the small ball, (20)", is_delayed_miss, "path"),
    ("succeeds", is_success, "exact"),
]:
    first_match = coin_errors[mask.argmax()]
    axes.plot(coin_paths.n, first_match, label=label, **STYLE[style] | {"linewidth": 1.4})
axes.plot(
    [PLOT_START, PLOT_SWITCH, PLOT_SWITCH, PLOT_END],
    [LARGE_RADIUS, LARGE_RADIUS, SMALL_RADIUS, SMALL_RADIUS],
    label="radius of the ball",
    **STYLE["paper"],
)
tick_labels = [f"$n_0={PLOT_START}$", f"$n_0+n_1={PLOT_SWITCH}$", str(PLOT_END)]
axes.set_xticks([PLOT_START, PLOT_SWITCH, PLOT_END], tick_labels)
axes.set(xlabel="updates $n$", ylabel=r"error $\|\theta_n-\theta^*\|$")
display_figure(
    figure,
    "The radius drops from the large ball's to the small ball's at update n0 + n1. One path exceeds it before that update, one after it, and one never.",
    legend_columns=2,
)
display_markdown(
    f"Three of {format_number(PLOT_RUN_COUNT)} paths on `coin`, from the fixed point $\\theta^*$ at update "
    f"$n_0={PLOT_START}$ with step sizes $1/(n+1)$. The radius is {LARGE_RADIUS:g}, far below the paper's, "
    f"up to update {PLOT_SWITCH}, and $\\epsilon={SMALL_RADIUS:g}$ after it. "
    "A path is classified by the first update at which its error exceeds the radius."
)

# %% [markdown]
# ## Exercise
#
# Put $\epsilon$ in place of $r_\epsilon$ in (20). Find a sequence of errors that violates the lemma.
#
# :::{dropdown} Solution
# Take $\epsilon>r_G$. Let the path be good up to $n_0+n_1$, with the next error between $r_G$ and $\epsilon$ and the one after it above $\epsilon$. The path fails. The first of those errors does not exceed $\epsilon$, and at the second the path is no longer good, so neither event contains it. The minimum excludes this case. The proof of [Lemma B.1](lemma_B_1.ipynb), as printed in this version, omits the same case.
# :::

# %% [markdown] tags=["symbols"]
# - $r$: A candidate for the radius of the small ball
