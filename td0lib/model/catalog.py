"""Named problems: textbook tasks, and the small problems of the book's counterexamples."""

import re
from collections.abc import Callable
from copy import replace
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse

from td0lib.array_types import FloatArray
from td0lib.errors import make_unknown_name_error
from td0lib.model.limits import MAX_ENTRIES, MAX_FEATURES, MAX_STATES, check_size_limit
from td0lib.model.markov import END, merge_transitions
from td0lib.model.problem import Problem
from td0lib.model.validation import parse_integer

_MAX_SEED = 10**18
_SEEDED_GARNET_NAME = re.compile(r"garnet-(?P<seed>[0-9]{1,15})")


def garnet(
    seed: int = 0, states: int = 20, features: int = 4, branching: int = 3, gamma: float = 0.9
) -> Problem:
    """Build a random irreducible chain that satisfies assumption A2.

    One successor of each state lies on a cycle through all the states, and the others are drawn
    without replacement. Each row of probabilities is uniform on the simplex, each transition's
    reward is uniform on [-1, 1], and the features are Gaussian, scaled to a largest norm of 1/2.

    Parameters
    ----------
    seed : int
        From 0 to 10^18. The same arguments give the same problem.
    states : int
        The number of states, at most 2 million.
    features : int
        The number of features, at most 4,096.
    branching : int
        The number of successors of each state, from 1 to `states`.
    gamma : float
        The discount factor, in [0, 1).

    Returns
    -------
    Problem
        It is named ``garnet-SEED``. With the default sizes, `load` accepts that name.

    Raises
    ------
    ProblemError
        If an argument is out of range, or ``P`` or ``Phi`` would exceed 50 million entries.

    Examples
    --------
    >>> from td0lib.model.catalog import garnet
    >>> problem = garnet(seed=3, states=12, features=5)
    >>> problem.Phi.shape
    (12, 5)
    >>> bool(problem.satisfies_A2)
    True
    """
    # A seed above 2^53 denotes the problem of the nearest float.
    seed = int(float(parse_integer("seed", seed, 0, _MAX_SEED)))
    state_count = parse_integer("states", states, 1, MAX_STATES)
    feature_count = parse_integer("features", features, 1, MAX_FEATURES)
    branching = parse_integer("branching", branching, 1, state_count)
    check_size_limit(
        "entries in Phi or P", state_count * max(feature_count, branching), MAX_ENTRIES
    )

    # The order of the draws defines the problem of each seed.
    rng = np.random.default_rng(seed)
    offsets = np.ones((state_count, branching), dtype=np.int64)  # Offset 1 makes the cycle.
    for state in range(state_count):
        offsets[state, 1:] = 2 + rng.choice(state_count - 1, branching - 1, replace=False)
    breakpoints = np.sort(rng.random((state_count, branching - 1)))
    probabilities = np.diff(breakpoints, prepend=0, append=1)
    rewards = rng.uniform(-1, 1, (state_count, branching))
    Phi = rng.normal(size=(state_count, feature_count))
    Phi /= 2 * np.linalg.norm(Phi, axis=1).max()

    sources = np.repeat(np.arange(state_count), branching)
    targets = (sources + offsets.ravel()) % state_count
    shape = (state_count, state_count)
    P = sparse.csr_array((probabilities.ravel(), (sources, targets)), shape=shape)
    R = sparse.csr_array((rewards.ravel(), (sources, targets)), shape=shape)
    return Problem.from_chain(P, R, Phi, gamma, name=f"garnet-{seed}")


def get_catalog_descriptions() -> dict[str, str]:
    """Return the name of each catalog problem, with a one-line description."""
    return {name: entry.description for name, entry in _CATALOG.items()}


def build_catalog_problem(name: str) -> Problem:
    """Build a problem of the catalog.

    Parameters
    ----------
    name : str
        A key of `get_catalog_descriptions`, or ``garnet-SEED``. Letter case is ignored, and ``_``
        may replace ``-``.

    Returns
    -------
    Problem

    Raises
    ------
    ProblemError
        If the name is unknown.
    """
    key = name.strip().lower().replace("_", "-")
    garnet_match = _SEEDED_GARNET_NAME.fullmatch(key)
    if garnet_match:
        return garnet(int(garnet_match["seed"]))
    if key not in _CATALOG:
        raise make_unknown_name_error("problem", name, _CATALOG)
    return replace(_CATALOG[key].build(), name=key)


def _build_random_walk(
    state_count: int, *, Phi: FloatArray | None = None, left_reward: float = 0, max_jump: int = 1
) -> Problem:
    """Start in the middle and jump uniformly in either direction. The right exit pays 1."""
    jumps = np.concatenate([np.arange(-max_jump, 0), np.arange(1, max_jump + 1)])
    state = np.repeat(np.arange(state_count), len(jumps))
    next_state = state + np.tile(jumps, state_count)
    exits_left = next_state < 0
    exits_right = next_state >= state_count
    reward = np.select([exits_left, exits_right], [left_reward, 1.0])
    next_state[exits_left | exits_right] = END
    probability = np.full(len(state), 1 / len(jumps))
    chain = merge_transitions(np.zeros(state_count, bool), state, next_state, reward, probability)
    return Problem.from_table(chain, Phi, gamma=1, start=(state_count - 1) // 2)


def _build_inverted_walk() -> Problem:
    return _build_random_walk(5, Phi=(1 - np.eye(5)) / 2)


def _build_dependent_walk() -> Problem:
    indicators = np.array([[1, 0, 0], [1, 1, 0], [1, 1, 1], [0, 1, 1], [0, 0, 1]])
    Phi = indicators / np.linalg.norm(indicators, axis=1, keepdims=True)
    return _build_random_walk(5, Phi=Phi)


def _build_aggregated_walk() -> Problem:
    Phi = np.repeat(np.eye(10), 100, axis=0)
    return _build_random_walk(1000, Phi=Phi, left_reward=-1, max_jump=100)


def _build_restarting_walk(feature_norm: float) -> Problem:
    """Return to the middle from either exit of the five-state walk. The right exit pays 1."""
    move_left = np.eye(5)[[2, 0, 1, 2, 3]]
    move_right = np.eye(5)[[1, 2, 3, 4, 2]]
    R = np.zeros((5, 5))
    R[4, 2] = 1
    return Problem.from_chain((move_left + move_right) / 2, R, feature_norm * np.eye(5), gamma=0.9)


def _build_boyan_chain() -> Problem:
    outcomes = [(state, state + jump, -3.0, 0.5) for state in range(11) for jump in (1, 2)]
    outcomes.append((11, 12, -2.0, 1.0))
    outcomes.append((12, END, 0.0, 1.0))
    state, next_state, reward, probability = map(np.array, zip(*outcomes, strict=True))
    chain = merge_transitions(np.zeros(13, bool), state, next_state, reward, probability)
    # Hat functions that peak at the states 0, 4, 8 and 12.
    Phi = np.maximum(0, 1 - abs(np.arange(13)[:, None] / 4 - np.arange(4)))
    return Problem.from_table(chain, Phi, gamma=1, start=0)


def _build_forest() -> Problem:
    P = [[0.1, 0.9, 0], [0.1, 0, 0.9], [0.1, 0, 0.9]]
    return Problem.from_chain(P, R=[0, 0, 4], gamma=0.9)


def _build_baird_counterexample() -> Problem:
    P = np.zeros((7, 7))
    P[:, 6] = 1
    own_features = np.diag([2, 2, 2, 2, 2, 2, 1])
    shared_feature = np.array([1, 1, 1, 1, 1, 1, 2])
    return Problem.from_chain(
        P,
        R=np.zeros(7),
        Phi=np.column_stack([own_features, shared_feature]),
        gamma=0.99,
        weights=np.ones(7),
        theta0=[1, 1, 1, 1, 1, 1, 10, 1],
    )


def _build_coin(*, reward: float, feature: float, gamma: float, theta0: float = 0) -> Problem:
    """Pay `reward` or its negative with equal probability, under one constant feature."""
    return Problem.from_chain(
        P=[[0.5, 0.5], [0.5, 0.5]],
        R=[[reward, -reward], [reward, -reward]],
        Phi=[feature, feature],
        gamma=gamma,
        theta0=theta0,
    )


def _build_flip_chain() -> Problem:
    return Problem.from_chain(P=[[0.01, 0.99], [0.99, 0.01]], R=[1, 1], Phi=[0.5, -0.5], gamma=0.99)


def _build_two_state_chain() -> Problem:
    return Problem.from_chain(
        P=[[0.7, 0.3], [0.4, 0.6]], R=[[1, 0], [-0.5, 0.5]], Phi=np.eye(2) / 2, gamma=0.5
    )


def _build_scalar_two_state_chain() -> Problem:
    return Problem.from_chain(
        P=[[0.9, 0.1], [0.2, 0.8]], R=[[1, 0], [0, -1]], Phi=[0.5, 0.25], gamma=0.9
    )


def _build_defective_cycle() -> Problem:
    return Problem.from_chain(
        P=[[0.1, 0.9, 0], [0, 0.1, 0.9], [0.9, 0, 0.1]],
        R=[[0, 1, 0], [0, 0, -0.5], [0.2, 0, 0]],
        Phi=[[0.3, 0.4], [-0.4, 0.3], [0, 0]],
        gamma=0.9,
        theta0=[1, -1],
    )


@dataclass(frozen=True)
class _CatalogEntry:
    """A one-line description of a problem, and the function that builds it."""

    description: str
    build: Callable[[], Problem]


def _make_gymnasium_entry(environment_id: str) -> _CatalogEntry:
    return _CatalogEntry(
        f"Gymnasium's {environment_id} under the uniform policy; tabular",
        partial(Problem.from_gymnasium, environment_id, gamma=0.99),
    )


_CATALOG = {
    "random-walk-5": _CatalogEntry(
        "Five states in a row, +1 at the right exit; tabular", partial(_build_random_walk, 5)
    ),
    "random-walk-5-inverted": _CatalogEntry(
        "The same walk; each state has every feature but its own", _build_inverted_walk
    ),
    "random-walk-5-dependent": _CatalogEntry(
        "The same walk, with three overlapping features", _build_dependent_walk
    ),
    "random-walk-19": _CatalogEntry(
        "Nineteen states, -1 and +1 at the exits; tabular",
        partial(_build_random_walk, 19, left_reward=-1),
    ),
    "random-walk-1000": _CatalogEntry(
        "A thousand states in ten groups, with jumps of up to 100", _build_aggregated_walk
    ),
    "boyan": _CatalogEntry(
        "Boyan's chain: 13 states, and four hat features that fit exactly", _build_boyan_chain
    ),
    "forest": _CatalogEntry(
        "A forest of three ages that is never cut and may burn; tabular", _build_forest
    ),
    "baird": _CatalogEntry(
        "Baird's off-policy counterexample, on which TD(0) diverges", _build_baird_counterexample
    ),
    "garnet": _CatalogEntry(
        "A random chain of 20 states and four features; garnet-SEED gives others", garnet
    ),
    "restart-walk-5": _CatalogEntry(
        "The five-state walk, restarting at its exits; tabular",
        partial(_build_restarting_walk, feature_norm=1),
    ),
    "walk5": _CatalogEntry(
        "The restarting walk with halved features, so that A2 holds",
        partial(_build_restarting_walk, feature_norm=0.5),
    ),
    "coin": _CatalogEntry(
        "Rewards of +1 or -1 and a constant feature: additive noise only",
        partial(_build_coin, reward=1, feature=0.5, gamma=0.2),
    ),
    "kp-below-one": _CatalogEntry(
        "A coin on which K_p of Lemma 4.1 is below 1",
        partial(_build_coin, reward=0.5, feature=1, gamma=0.5),
    ),
    "eq10-fails": _CatalogEntry(
        "A coin on which inequality (10) fails as printed",
        partial(_build_coin, reward=0.5, feature=2, gamma=0.5, theta0=1),
    ),
    "flip": _CatalogEntry(
        "Two states that nearly alternate: about the best conditioning that A2 allows",
        _build_flip_chain,
    ),
    "two-state": _CatalogEntry("Two states with a feature each, inside A2", _build_two_state_chain),
    "two-state-scalar": _CatalogEntry(
        "Two sticky states that share one feature", _build_scalar_two_state_chain
    ),
    "defective": _CatalogEntry(
        "A three-state cycle whose A is not diagonalisable", _build_defective_cycle
    ),
    "frozen-lake": _make_gymnasium_entry("FrozenLake-v1"),
    "cliff-walking": _make_gymnasium_entry("CliffWalking-v1"),
    "taxi": _make_gymnasium_entry("Taxi-v4"),
}
