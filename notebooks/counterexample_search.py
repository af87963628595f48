# %% [markdown]
# # Search for a counterexample
#
# **Given only the bound, a numerical search rediscovers that Theorem 4.2 is false as printed in this version.** The same search finds no violation of the repaired theorem or of our own bounds. That proves none of them: their proofs are on their own pages.

# %% tags=["parameters"]
evaluations = 320
seed = 0

# %% [markdown] tags=["symbols"]
# - $K_p$: The constant of Lemma 4.1, which multiplies the bound of Theorem 4.2

# %%
import numpy as np

import td0lib as td
from td0lib.publish.formatting import STYLE, format_number
from td0lib.publish.notebook.figures import create_figure, display_figure
from td0lib.publish.notebook.text import display_markdown, display_table
from td0lib.theory.bounds.mse_bound import compute_band_bound

# %% [markdown]
# ## A bound as a function
#
# TD(0) updates its weights $\theta_n$ with the step sizes $(n+1)^{-\sigma}$, towards a fixed point $\theta^*$. Its mean-square error after $n$ updates is $\mathbb E\lVert\theta_n-\theta^*\rVert^2$. On a small problem, {py:func}`td0lib.exact_mse` computes that without sampling, so one problem where it exceeds a bound refutes the bound.
#
# A bound is a function of the problem, $n$ and $\sigma$. Here are four. The first two are Theorem 4.2, with the printed constant $K_p$ and with $\max(1, K_p)$. The others are [our bounds](mse_bound.ipynb); `mse_bound` starts from exact moments, so at these small $n$ its ratio should be 1.


# %% tags=["show-input"]
def evaluate_printed(problem, n, sigma):
    return td.evaluate_paper_bound(problem, n, "theorem-4.2", sigma=sigma).value


def evaluate_repaired(problem, n, sigma):
    return td.evaluate_paper_bound(problem, n, "theorem-4.2", sigma=sigma, repaired=True).value


bounds = {
    "Theorem 4.2, as printed": evaluate_printed,
    "Theorem 4.2, repaired": evaluate_repaired,
    "`mse_bound`": td.mse_bound,
    "Our bound with no exact start": compute_band_bound,
}

# %% [markdown]
# ## The search
#
# {py:func}`td0lib.find_counterexample` maximises the ratio of the exact error to the bound. It varies a small Markov chain, its rewards, features and discount, the first iterate $\theta_0$, $\sigma$ and $n$. It is told nothing about where to look.

# %% tags=["show-input"]
searches = {
    name: td.find_counterexample(bound, seed=seed, evaluations=evaluations)
    for name, bound in bounds.items()
}

# %%
printed_search, *other_searches = searches.values()
assert printed_search.found, "the search missed the violation: increase `evaluations`"
assert not any(search.found for search in other_searches), other_searches
display_markdown(f"The worst case of each bound in {evaluations} evaluations, with seed {seed}:")
display_table(
    {
        "Bound": name,
        "Exact error over bound": format_number(search.ratio, digits=5),
        "At $n$": search.n,
        "Refuted": "yes" if search.found else "no",
    }
    for name, search in searches.items()
)

# %% [markdown]
# A ratio of 1 marks a case where the bound is attained. Above 1, the bound is false.
#
# ## What it found

# %%
worst_problem = printed_search.problem
worst_bound = td.evaluate_paper_bound(worst_problem, 1, "theorem-4.2", sigma=printed_search.sigma)
start_distance = worst_problem.error(worst_problem.theta0)
display_markdown(
    f"The worst problem has {len(worst_problem.nu)} states, features in dimension "
    f"{worst_problem.d} and discount {format_number(worst_problem.gamma)}. It starts at distance "
    rf"{format_number(start_distance)} from $\theta^*$, and $\sigma$ is "
    f"{format_number(printed_search.sigma)}. Its $K_p$ is "
    f"{format_number(worst_bound.constants['K_p'])}."
)
assert worst_bound.constants["K_p"] < 1

# %% [markdown]
# The theorem multiplies the noise of every update by $K_p$, even that of the last, which no later update has had time to damp. So the bound fails once $K_p<1$ and the noise dominates. [The theorem's page](theorem_4_2.ipynb) certifies a counterexample of this kind in exact arithmetic; the search works in floating point.

# %% tags=["headline"]
PLOTTED_COUNTS = np.arange(1, 13)

figure, axes = create_figure(height=3)
curves = [
    ("exact error", td.exact_mse, "exact"),
    ("printed bound", evaluate_printed, "paper"),
    ("repaired bound", evaluate_repaired, "repaired"),
]
for label, function, role in curves:
    values = function(worst_problem, PLOTTED_COUNTS, printed_search.sigma)
    axes.plot(PLOTTED_COUNTS, values, label=label, marker=".", **STYLE[role])
axes.set(xlabel="updates $n$", ylabel="mean-square error")
display_figure(
    figure,
    "The printed bound starts below the exact error. The repaired bound never falls below it.",
)
display_markdown(
    rf"Theorem 4.2 on the worst problem found, at $\sigma$ = {format_number(printed_search.sigma)}. "
    f"At $n$ = {printed_search.n} the exact error is {format_number(printed_search.ratio)} times "
    "the printed bound."
)

# %% [markdown]
# ## What a search cannot show
#
# It samples a few small problems, so a bound that survives may still be false: for a larger chain, a later $n$, or in a region too narrow to hit. The default budget is larger than this page's, and also reaches chains with three states. [The manual](../book/manual/conjectures.md) shows how to restrict the search to your hypotheses, and how to prove a step once the search finds nothing.
#
# ## Exercise
#
# Conjecture: TD(0) never ends further from $\theta^*$, in mean square, than it starts. Which problem refutes this at once?
#
# :::{dropdown} Solution
# Any problem with noisy rewards that starts at $\theta_0=\theta^*$: the initial error is zero and the first update adds noise. With the bound `lambda problem, n, sigma: problem.error(problem.theta0) ** 2`, the search returns such a problem and an infinite ratio.
# :::
