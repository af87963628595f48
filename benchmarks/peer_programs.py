"""TD(0) in JAX and in NumPy: the programs that peers.py times."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple

import jax
import jax.numpy as jnp
import numba
import numpy as np
from numpy.typing import ArrayLike

import td0lib as td
from td0lib.array_types import FloatArray
from td0lib.model.validation import to_dense
from td0lib.truth.sample_buffer import generate_splitmix64
from td0lib.truth.sampling_tables import build_sampling_tables

type Update = Literal["dense", "sparse"]
type Array = np.ndarray | jax.Array
type Program = Callable[[], FloatArray]  # returns the last iterates, of shape (runs, d)

CORE_COUNT = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]  # set at run time
BULK_STEP_COUNT = 50  # steps for each call to the generator; it divides every step count
# These options remove the bounds checks from JAX's gathers and scatters.
UNCHECKED_INDEXING = frozendict(mode="promise_in_bounds", wrap_negative_indices=False)

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_num_cpu_devices", CORE_COUNT)


class Workload(NamedTuple):
    """What a program simulates. The step size is 1 / (k + 1)^sigma."""

    problem: td.Problem
    sigma: float
    run_count: int
    step_count: int


@dataclass(frozen=True)
class JaxVariant:
    """The choices that distinguish one JAX program from another."""

    generator: str
    is_bulk: bool
    device_count: int
    update: Update


class Tables(NamedTuple):
    """The alias table, and the outcome in each slot. JAX accepts a named tuple as a pytree.

    `features` maps a name to an array with one row for each slot. It has only the two arrays that
    the update reads.
    """

    column_shift: Array
    threshold: Array
    reward: Array
    features: dict[str, Array]


def build_tables(problem: td.Problem, update: Update) -> Tables:
    """Return the alias table of `simulate`, with the features laid out for `update`."""
    _, tables = build_sampling_tables(problem, is_markov=False)
    if update == "sparse":
        rows = np.column_stack([tables.state_row, tables.next_state_row])
        indices = tables.feature_index[rows].reshape(len(rows), -1).astype(np.int32)
        features = {"indices": indices, "values": tables.feature_value[rows]}
    else:
        padded_Phi = np.vstack([np.zeros(problem.d), to_dense(problem.Phi)])
        phi = padded_Phi[tables.state_row]
        phi_next = padded_Phi[tables.next_state_row]
        features = {"phi": phi, "psi": phi - problem.gamma * phi_next}
    return Tables(tables.column_shift[0], tables.threshold, tables.reward, features)


def select_slots(tables: Tables, random_words: Array) -> Array:
    """Return the slot of the alias table that each 64-bit word selects."""
    column = (random_words >> tables.column_shift).astype("int32")
    is_second_slot = random_words >= tables.threshold[column]
    return 2 * column + is_second_slot.astype("int32")


def apply_jax_update(
    update: Update, gamma: float, tables: Tables, theta: Array, *, words: Array, alpha: Array
) -> Array:
    """Return the iterates of all runs after one step of size `alpha`."""
    slots = select_slots(tables, words)

    def gather_slots(array: jax.Array) -> jax.Array:
        return array.at[slots].get(**UNCHECKED_INDEXING)

    reward = gather_slots(tables.reward)
    features = jax.tree.map(gather_slots, tables.features)
    if update == "sparse":
        return apply_sparse_update(theta, **features, reward=reward, gamma=gamma, alpha=alpha)
    td_error = reward - (features["psi"] * theta).sum(axis=1)
    return theta + (alpha * td_error)[:, None] * features["phi"]


def apply_sparse_update(
    theta: jax.Array, *, indices: Array, values: Array, reward: Array, gamma: float, alpha: Array
) -> Array:
    """Return the next iterates. `values` has shape (runs, 2, width): the state, then the next."""
    runs = jnp.arange(len(theta))[:, None]
    weights = theta.at[runs, indices].get(**UNCHECKED_INDEXING).reshape(values.shape)
    state_values = (weights * values).sum(axis=2)
    td_error = reward + gamma * state_values[:, 1] - state_values[:, 0]
    increments = (alpha * td_error)[:, None] * values[:, 0]
    width = values.shape[2]
    return theta.at[runs, indices[:, :width]].add(increments, **UNCHECKED_INDEXING)


def build_jax_program(workload: Workload, variant: JaxVariant) -> Program:
    """Compile `variant`, with the runs divided equally among its devices."""
    problem, sigma, run_count, step_count = workload
    shard_size = run_count // variant.device_count
    block_size = BULK_STEP_COUNT if variant.is_bulk else 1

    def draw_words(keys: Array, block_index: Array, steps: Array) -> Array:
        if variant.generator == "splitmix":
            return generate_splitmix64.py_func(keys, steps[:, None].astype("uint64"))
        shard_key = jax.random.key(keys[0], impl=variant.generator)
        block_key = jax.random.fold_in(shard_key, block_index)
        return jax.random.bits(block_key, (block_size, shard_size), "uint64")

    def simulate_shard(tables: Tables, keys: Array) -> Array:
        apply_update = partial(apply_jax_update, variant.update, problem.gamma, tables)

        def advance_step(theta: Array, inputs: tuple[Array, Array]) -> tuple[Array, None]:
            words, alpha = inputs
            return apply_update(theta, words=words, alpha=alpha), None

        def advance_block(theta: Array, block_index: Array) -> tuple[Array, None]:
            steps = block_index * block_size + jnp.arange(block_size)
            words = draw_words(keys, block_index, steps)
            step_sizes = (steps + 1.0) ** -sigma
            return jax.lax.scan(advance_step, theta, (words, step_sizes))

        theta0 = jnp.tile(problem.theta0, (shard_size, 1))
        theta, _ = jax.lax.scan(advance_block, theta0, jnp.arange(step_count // block_size))
        return theta

    tables = build_tables(problem, variant.update)
    key_shape = (variant.device_count, shard_size)
    keys = np.random.default_rng(0).integers(2**63, size=key_shape, dtype=np.uint64)
    shard_calls = []
    for shard_keys, device in zip(keys, jax.devices(), strict=False):
        arguments = jax.device_put((tables, shard_keys), device)
        executable = jax.jit(simulate_shard).lower(*arguments).compile()
        shard_calls.append(partial(executable, *arguments))
    return partial(run_shards, shard_calls)


def build_numpy_program(workload: Workload) -> Program:
    """Return a dense program that is vectorised across runs, with one shard for each core."""
    problem, sigma, run_count, step_count = workload
    tables = build_tables(problem, "dense")
    phi = tables.features["phi"]
    psi = tables.features["psi"]
    shard_size = max(1, run_count // CORE_COUNT)

    def simulate_shard(seed: int) -> FloatArray:
        bit_generator = np.random.SFC64(seed)
        theta = np.tile(problem.theta0, (shard_size, 1))
        for step in range(step_count):
            slots = select_slots(tables, bit_generator.random_raw(shard_size))
            td_error = tables.reward[slots] - np.einsum("rd,rd->r", psi[slots], theta)
            alpha = (step + 1) ** -sigma
            theta = theta + (alpha * td_error)[:, None] * phi[slots]
        return theta

    shard_calls = [partial(simulate_shard, seed) for seed in range(run_count // shard_size)]
    return partial(run_shards, shard_calls)


def run_shards(shard_calls: Sequence[Callable[[], ArrayLike]]) -> FloatArray:
    """Run each call in its own thread, and concatenate the results."""
    with ThreadPoolExecutor(len(shard_calls)) as executor:
        # np.asarray waits for JAX's asynchronous dispatch, inside the shard's thread.
        shards = executor.map(lambda call: np.asarray(call()), shard_calls)
        return np.concatenate(list(shards))
