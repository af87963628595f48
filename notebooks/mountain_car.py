# %% [markdown]
# # Tutorial: from a MountainCar rollout to a step size
#
# You have logged transitions from a task with continuous states, and a budget of updates. Which step size should TD(0) use? This page answers by exact calculation, with no training run. The cells that are shown unfolded are the whole program: paste them in order.

# %% tags=["parameters", "show-input"]
episode_count = 100
budget = 100_000  # updates of TD(0)
seed = 0

# %% [markdown] tags=["symbols"]
# - $c$: The scale of the step size
# - $k_0$: The offset of the step size
# - $\lambda$: The rate at which the mean error decays in one direction, per unit of summed step size

# %% [markdown]
# ## 1. Log a rollout
#
# In MountainCar a weak car must swing back and forth to climb out of a valley. The state is its position and velocity, and each step pays $-1$ until it reaches the top. Our policy pushes in the direction of motion, and takes a random action one time in ten.
#
# Log `terminated`, never `truncated`: a time limit is no part of the task, and TD(0) should still bootstrap across it.

# %% tags=["show-input"]
import gymnasium
import numpy as np
from scipy import sparse

import td0lib as td

environment = gymnasium.make("MountainCar-v0")
generator = np.random.default_rng(seed)
environment.reset(seed=seed)

transitions = []
for _ in range(episode_count):
    state, _ = environment.reset()
    is_over = False
    while not is_over:
        action = 2 if state[1] >= 0 else 0
        if generator.random() < 0.1:
            action = generator.integers(3)
        outcome = environment.step(action)
        next_state, reward, terminated, truncated, _ = outcome
        transitions.append((state, reward, next_state, terminated))
        state = next_state
        is_over = terminated or truncated
columns = map(np.array, zip(*transitions, strict=True))
states, rewards, next_states, terminations = columns

# %% [markdown]
# ## 2. Code the states as tiles
#
# Tile coding lays several grids over the state space, each shifted by a fraction of a tile. A state's feature vector $\phi$ has a 1 for the tile that contains it in each grid, and 0 elsewhere.

# %% tags=["show-input"]
TILING_COUNT = 4
TILES_PER_SIDE = 5


def encode_tiles(points):
    """Return one sparse row of features for each (position, velocity)."""
    space = environment.observation_space
    fractions = (points - space.low) / (space.high - space.low)
    coordinates = fractions * (TILES_PER_SIDE - 1)
    one_hot = sparse.eye_array(TILES_PER_SIDE**2, format="csr")
    blocks = []
    for tiling in range(TILING_COUNT):
        shift = np.array([tiling, 3 * tiling]) / TILING_COUNT % 1
        row, column = (coordinates + shift).astype(int).T
        blocks.append(one_hot[row * TILES_PER_SIDE + column])
    return sparse.hstack(blocks)


problem = td.Problem.from_transitions(
    encode_tiles(states),
    rewards,
    encode_tiles(next_states),
    gamma=0.99,
    terminated=terminations,
    name="MountainCar log",
)

# %%
from td0lib.publish.formatting import STYLE, format_number
from td0lib.publish.notebook.figures import create_figure, display_figure
from td0lib.publish.notebook.text import display_markdown, display_table

display_markdown(
    f"The log has {format_number(len(rewards))} transitions from {episode_count} episodes. Its "
    f"{problem.d} features have rank {problem.rank}: some tiles are never visited, and the tiles of "
    "each grid add up to the same constant."
)

# %% [markdown]
# The problem is now TD(0) drawing transitions uniformly from this log, as from a replay buffer. **Every result below is about the log, not the environment behind it.** In particular the fixed point $\theta^*$ is the log's, and another rollout would give another.
#
# ## 3. Measure values, not weights
#
# The paper measures the distance $\lVert\theta_n-\theta^*\rVert$ between weight vectors. With tile coding, that is dominated by tiles that the car rarely visits, which hardly matter to any prediction. `metric="value"` measures $\phi^\top(\theta_n-\theta^*)$ instead, in root mean square over the logged states.
#
# ## 4. Compare step sizes, exactly
#
# The steps are $\alpha_n=c/(n+k_0)^\sigma$. The offset $k_0$ holds them near their first value for about $k_0$ updates. Each candidate starts at half of $1/\lVert\phi\rVert^2$, the step that would move a value all the way to its target. `exact_mse` gives the mean-square error over all possible sequences of samples.

# %% tags=["show-input"]
first_step = 0.5 / TILING_COUNT
candidates = [
    {"sigma": sigma, "offset": k_0, "scale": first_step * k_0**sigma}
    for sigma, k_0 in [(0, 1), (0.5, 1), (1, 1), (1, 1000), (1, 10_000)]
]
n = np.geomspace(1, budget, 40).round()

value_errors = []
for steps in candidates:
    mse = td.exact_mse(problem, n, metric="value", **steps)
    value_errors.append(np.sqrt(mse))
best_index = np.argmin([errors[-1] for errors in value_errors])
best_steps = candidates[best_index]


# %%
def format_steps(steps):
    """Return a schedule as text that both Markdown and Matplotlib typeset."""
    if steps["sigma"] == 0:
        return f"${steps['scale']:g}$"
    exponent = "" if steps["sigma"] == 1 else f"^{{{steps['sigma']:g}}}"
    return f"${steps['scale']:g}/(n+{steps['offset']:g}){exponent}$"


initial_value_error = problem.error(problem.theta0, metric="value")

# %% tags=["headline"]
figure, axes = create_figure()
for index, steps in enumerate(candidates):
    style = STYLE["exact"] | {"linewidth": 2.8} if index == best_index else {"linewidth": 1.4}
    axes.semilogx(n, value_errors[index], label=format_steps(steps), **style)
axes.set(xlabel="updates $n$", ylabel="value error", ylim=(0, None))
display_figure(
    figure, "The exact value error of five schedules. The best at the budget is in bold."
)
display_markdown(
    f"The exact root-mean-square value error on the MountainCar log, for five step sizes. After "
    f"{format_number(budget)} updates the best is {format_steps(best_steps)}, which takes the error "
    f"from {format_number(initial_value_error)} to {format_number(value_errors[best_index][-1])}."
)

# %% tags=["figure"]
display_markdown(f"The value error on the log after {format_number(budget)} updates:")
display_table(
    {r"$\alpha_n$": format_steps(steps), "Root-mean-square error": errors[-1]}
    for steps, errors in zip(candidates, value_errors, strict=True)
)

# %% [markdown]
# A constant step forgets the start quickly, then stays at a level set by the noise. Steps that decay from the first update shrink before the slow directions have converged. An offset gives both: large steps first, and averaging later.
#
# ## 5. Check the choice
#
# A simulation shares no arithmetic with the exact calculation, and it also shows how much single runs differ.

# %% tags=["show-input"]
runs = td.simulate(problem, budget, runs=100, seed=seed, **best_steps)
run_value_errors = problem.error(runs.theta[:, -1], metric="value")
run_weight_errors = problem.error(runs.theta[:, -1])


# %% tags=["figure"]
def compute_rms(errors):
    """Return the root mean square over the runs."""
    return np.sqrt(np.mean(errors**2))


low_quantile, high_quantile = np.quantile(run_value_errors, [0.05, 0.95])
weight_fraction = compute_rms(run_weight_errors) / problem.error(problem.theta0)
value_fraction = compute_rms(run_value_errors) / initial_value_error
display_markdown(
    f"In {len(run_value_errors)} runs with {format_steps(best_steps)}, the root-mean-square value "
    f"error is {format_number(compute_rms(run_value_errors))}, against the exact "
    f"{format_number(value_errors[best_index][-1])}. Nine runs in ten end between "
    f"{format_number(low_quantile)} and {format_number(high_quantile)}.\n\n"
    f"The values have {value_fraction:.1%} of their initial error left, and the weights "
    f"{weight_fraction:.1%} of theirs."
)

# %% [markdown]
# ## All of it in one call
#
# `td.report(problem)` searches a much larger grid of steps, and takes a minute or two. It notices that the features are dependent, and leads with the value error. Its goal is not the least error at a budget, but the fewest updates after which the error stays within a radius, so [its choice](../book/manual/report.md) can differ. A log can also come [from a CSV file](../book/manual/files.md).
#
# ## Exercise
#
# You may now make a hundred times as many updates. Does the constant step gain from them? Should the offset grow?
#
# :::{dropdown} Solution
# Once the start is forgotten, a constant step gains nothing: its error stays at a level set by the step and the noise. With $\sigma=1$ the scale $c$ is the first step times $k_0$, and a direction in which the mean error decays at rate $\lambda$ loses its initial error like $(n/k_0)^{-c\lambda}$. The noise at the end grows with $c$. So the offset should be just large enough for the slow directions that still matter, and more of them matter as the error falls. Try `td0 run mountain_car -p budget 10000000`.
# :::
