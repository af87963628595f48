"""Concrete models of the paper's setting, on which statements are evaluated."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import accumulate

import numpy as np
import sympy as sp

from td0lib.checks.proofs.model import Model, Outcome, enumerate_paths, sample_paths
from td0lib.checks.proofs.number_systems import Value
from td0lib.model.problem import Problem
from td0lib.theory.paper.expectation import compute_expectation_constants
from td0lib.theory.paper.section_5 import compute_noise_constants

# The values of quantified reals, unless a caller gives others.
DEFAULT_RANGES = frozendict(
    s=(0, 0.5, 3, 20),
    R=(0, 0.3, 5),
    time=(0.4, 1, 1.7),
    tau=(0, 0.4, 1, 1.7),
    epsilon=(0.1, 1),
    delta=(0.05, 0.3),
)


@dataclass(frozen=True, kw_only=True)
class _SampleTable:
    """One row for each value of a sample, in floats or in exact numbers."""

    phi: Value
    phi_next: Value
    reward: Value
    probability: Value
    gamma: Value
    theta_0: Value


def build_model(
    problem: Problem,
    *,
    horizon: int = 3,
    sigma: float = 1,
    lam: float | None = None,
    path_count: int | None = None,
    values: Mapping[str, object] = frozendict(),
    ranges: Mapping[str, Sequence[object]] = frozendict(),
) -> Model:
    """Return TD(0) on a problem as a model, with the library's constants.

    Parameters
    ----------
    problem : Problem
        For ``sigma=1`` it must satisfy A2.
    horizon : int
        The number of updates. A quantified index ranges below it.
    sigma : float
        The steps are (n + 1)^-sigma. At 1 the model has the constants of Section 5, and below 1
        those of Section 4.
    lam : float, optional
        The rate. The default is half of the largest allowed.
    path_count : int, optional
        The number of sampled paths. The default is every path, which the hypothesis "mean" needs.
    values, ranges : mapping
        The values of a statement's parameters, and other additions or overrides. See `Model`.
    """
    problem = problem.reduced()
    table = _SampleTable(
        phi=problem.phi,
        phi_next=problem.phi_next,
        reward=problem.reward,
        probability=problem.prob,
        gamma=problem.gamma,
        theta_0=problem.theta0,
    )
    if sigma == 1:
        constants = vars(compute_noise_constants(problem, lam))
    else:
        constants = vars(compute_expectation_constants(problem, sigma, lam))
    if path_count is None:
        space = enumerate_paths(problem.prob.tolist(), horizon)
    else:
        space = sample_paths(problem.prob.tolist(), horizon, path_count)
    steps = [(n + 1) ** -sigma for n in range(horizon + 1)]
    return Model(
        dimension=problem.d,
        values=constants | _interpret_symbols(table, lambda n: (n + 1) ** -sigma) | dict(values),
        space=space,
        indices=range(horizon),
        ranges={"segment": range(horizon + 1), **DEFAULT_RANGES, **ranges},
        breakpoints=list(accumulate(steps)),
    )


def build_exact_coin(
    *,
    feature: sp.Rational,
    reward: sp.Rational,
    gamma: sp.Rational,
    sigma: sp.Rational,
    horizon: int,
    values: Mapping[str, object],
    ranges: Mapping[str, Sequence[object]] = frozendict(),
) -> Model:
    """Return in exact numbers the problem with one constant feature and rewards of either sign.

    It starts at its fixed point, 0. The other parameters are as for `build_model`, and `values`
    must give each constant that a statement has, such as ``lam``, ``K_s`` and ``m``.

    Parameters
    ----------
    feature, reward : sympy.Rational
        The constant feature, and the magnitude of the reward.
    gamma, sigma : sympy.Rational
        The discount factor, and the exponent of the step size.
    horizon, values, ranges
        As for `build_model`.
    """
    features = np.array([[feature], [feature]], dtype=object)
    table = _SampleTable(
        phi=features,
        phi_next=features,
        reward=np.array([reward, -reward], dtype=object),
        probability=np.array([sp.S.Half, sp.S.Half], dtype=object),
        gamma=gamma,
        theta_0=np.array([sp.S.Zero], dtype=object),
    )
    symbols = _interpret_symbols(table, lambda n: sp.Integer(n + 1) ** -sigma)
    return Model(
        values={"sigma": sigma, **symbols, **values},
        space=enumerate_paths(list(table.probability), horizon),
        indices=range(horizon),
        ranges=ranges,
    )


def _interpret_symbols(table: _SampleTable, step: Callable[[int], Value]) -> dict[str, object]:
    """Return the values of the symbols of `td0lib.statements.setting`."""

    def get_draw(n: int, outcome: Outcome) -> int:
        return outcome[n] if n < len(outcome) else 0

    @cache
    def compute_iterate(draws: Outcome) -> Value:
        if not draws:
            return table.theta_0
        previous = compute_iterate(draws[:-1])
        row = draws[-1]
        psi = table.phi[row] - table.gamma * table.phi_next[row]
        td_error = table.reward[row] - psi @ previous
        return previous + table.phi[row] * (step(len(draws) - 1) * td_error)

    weighted_features = table.phi.T * table.probability
    return {
        "A": weighted_features @ (table.phi - table.phi_next * table.gamma),
        "b": weighted_features @ table.reward,
        "gamma": table.gamma,
        "theta_0": table.theta_0,
        "alpha": step,
        "phi": lambda n, outcome: table.phi[get_draw(n, outcome)],
        "phi_next": lambda n, outcome: table.phi_next[get_draw(n, outcome)],
        "reward": lambda n, outcome: table.reward[get_draw(n, outcome)],
        "theta": lambda n, outcome: compute_iterate((outcome + (0,) * n)[:n]),
    }
