"""A policy-evaluation problem, and its constructors.

Its base classes hold the rest: `sample_distribution` the data, `solution` what rests on theta*, and
`transformations` the changed copies.
"""

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
lazy import gymnasium

from td0lib.model import display
from td0lib.model.axis import Axis
from td0lib.model.markov import TransitionTable
from td0lib.model.read_only import freeze_arrays
from td0lib.model.readers.chain import read_chain
from td0lib.model.readers.options import Features, parse_features, parse_state_names
from td0lib.model.state_sampling import StateSampling, build_state_sampling
from td0lib.model.transformations import Transformations
from td0lib.model.validation import MatrixLike, parse_float
lazy from td0lib.model.readers import gymnasium_env
lazy from td0lib.model.readers.log import read_log
lazy from td0lib.model.readers.mdp import read_mdp
lazy from td0lib.model.readers.mdp_layouts import read_transitions

type StateArgument = Hashable | Collection[Hashable] | ArrayLike


def _get_environment_name(env: gymnasium.Env[int, int] | str) -> str:
    """Return the id of an environment, or else the name of its class."""
    if isinstance(env, str):
        return env
    return getattr(getattr(env, "spec", None), "id", type(env.unwrapped).__name__)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Problem(Transformations):
    """A policy-evaluation problem for linear TD(0). Build one with a ``from_`` method.

    A sample is a state drawn from `nu`, then one of its outcomes in `table`. With
    ``e = theta - theta*``, the update on an outcome is ``e' = (I - alpha phi psi^T) e + alpha xi``.
    Shapes are in terms of S states, d features, their rank r, and K outcomes that can be drawn.

    A problem is immutable: its arrays are read-only, and none is shared with the caller's input.
    Derived quantities are computed on first use.

    Attributes
    ----------
    table : TransitionTable
        The outcomes of every state.
    nu : ndarray, shape (S,)
        The distribution of the state of a sample.
    Phi : ndarray or csr_array, shape (S, d)
        The features, with zero rows at terminal states.
    gamma : float
        The discount.
    theta0 : ndarray, shape (d,)
        The first iterate.
    start : ndarray, shape (S,), or None
        The distribution of the first state of an episode.
    on_policy : bool
        Whether `nu` is the state distribution of the chain from some start.
    name : str
        Shown in displays and reports.
    state_labels, feature_labels : tuple or None
        The labels of the input, in the order of this problem's arrays.
    feature_precision : float
        The machine epsilon of features that were given in float32, and otherwise 0.
    loading_notes : tuple of str
        The part of `notes` that says what was assumed in reading the input.
    logged_transition_count : int or None
        The length of the log, if the problem is one.

    Examples
    --------
    >>> p = Problem.from_chain([[0.7, 0.3], [0.4, 0.6]], [1, 0], gamma=0.5)
    >>> p.nu.round(3).tolist(), p.on_policy
    ([0.571, 0.429], True)
    """

    def __repr__(self) -> str:
        sizes = f"states={len(self.nu)}, features={self.d}"
        return f"Problem({self.name!r}, {sizes}, gamma={self.gamma:.12g})"

    def _repr_html_(self) -> str:
        return display.render_problem_html(self)

    @classmethod
    def from_chain(
        cls,
        P: MatrixLike,
        R: MatrixLike,
        Phi: MatrixLike | None = None,
        gamma: float | str | None = None,
        *,
        states: Sequence[Hashable] | None = None,
        terminal: StateArgument | None = None,
        start: StateArgument | None = None,
        weights: ArrayLike | None = None,
        theta0: ArrayLike | None = None,
        name: str = "problem",
    ) -> Self:
        """Build a problem from a Markov chain.

        Matrices may be arrays, nested lists, SciPy sparse matrices or pandas objects, and numbers
        may be text such as ``"1/3"``. States are numbered from 0. If `P` is a DataFrame, they are
        its rows, in that order; other pandas arguments are aligned to them by label, and
        `terminal` and `start` take labels.

        Parameters
        ----------
        P : array_like, shape (S, S)
            Row s is the distribution of the next state. A row is normalised if its sum is within
            0.001 of 1 and rounding, to its digits or to float32, explains the difference.
        R : array_like, shape (S,) or (S, S)
            The reward for leaving a state, or for a transition.
        Phi : array_like, shape (S, d) or (S,), optional
            The features, at most 4,096. The default is tabular.
        gamma : float
            The discount, in [0, 1]; required. It may be 1 only if every episode ends.
        states : sequence of hashable, optional
            The names of the states, in the order of a `P` that has no labels.
        terminal : collection of states, or mask of shape (S,), optional
            An episode ends on entering one. Their rows of `P` and `Phi` are not used and may be
            NaN. An absorbing state that pays no reward is terminal too, unless `weights` is given
            with `gamma` below 1.
        start : state, or array_like of shape (S,), optional
            The first state of an episode, or its distribution. If episodes end, the default is
            uniform over the non-terminal states.
        weights : array_like, shape (S,), optional
            How often each state is drawn, up to a factor. The default is the long-run fraction
            of time that the chain spends there.
        theta0 : array_like, shape (d,), optional
            The first iterate. The default is zero.
        name : str, optional
            Shown in displays and reports.

        Returns
        -------
        Problem
            The problem.

        Raises
        ------
        ProblemError
            If an argument is malformed or past a limit; if a terminal state has a reward that
            would never be paid, other than a constant step cost; or if there are several
            recurrent classes and neither `start` nor `weights`. The limits are 2 million states,
            50 million entries in an array, 15 million non-zero probabilities, and 1e50 for the
            size of a reward, a feature or an entry of `theta0`.

        Examples
        --------
        >>> P = [[0.5, 0.5, 0], [0, 0.5, 0.5], [0, 0, 1]]
        >>> Problem.from_chain(P, [1, 1, 0], gamma=0.9, start=0).values.round(3).tolist()
        [3.306, 1.818, 0.0]
        """
        table, axis = read_chain(P, R, terminal, states)
        return cls.from_table(
            table, Phi, gamma, start=start, weights=weights, theta0=theta0, name=name, states=axis
        )

    @classmethod
    def from_mdp(  # noqa: PLR0917 (callers pass these by position)
        cls,
        P: MatrixLike | Sequence[MatrixLike],
        R: MatrixLike | Sequence[MatrixLike],
        policy: MatrixLike | None = None,
        Phi: MatrixLike | None = None,
        gamma: float | str | None = None,
        action_axis: int | None = None,
        *,
        s_indices: ArrayLike | None = None,
        a_indices: ArrayLike | None = None,
        states: Sequence[Hashable] | None = None,
        terminal: StateArgument | None = None,
        start: StateArgument | None = None,
        weights: ArrayLike | None = None,
        theta0: ArrayLike | None = None,
        name: str = "problem",
    ) -> Self:
        """Build a problem from an MDP and a policy.

        Actions that lead to one state with different rewards stay separate outcomes, so their
        spread counts as noise.

        Parameters
        ----------
        P : array_like
            Of shape (A, S, S), (S, A, S) or (S, S, A); a list or a MATLAB cell array of A
            matrices; a DataFrame indexed by state and action; or of shape (L, S), with one row
            per pair of `s_indices` and `a_indices`.
        R : array_like
            Of shape (S, A), (S,) or that of `P`; or (L,) by pairs. A reward of ``-inf`` bars an
            action.
        policy : array_like, shape (S, A) or (S,), optional
            Action probabilities, or one action per state, numbered from 0. The default, or
            ``"uniform"``, is uniform over the actions that are not barred.
        Phi, gamma
            As in `from_chain`.
        action_axis : {0, 1, 2}, optional
            The axis of `P` that holds the actions. It is needed only if the shape does not
            settle it, as with as many actions as states.
        s_indices, a_indices : array_like, shape (L,), optional
            The state and the action of each row of `P`.
        states, terminal, start, weights, theta0, name
            As in `from_chain`. A state is absorbing if it is so under the policy.

        Returns
        -------
        Problem
            The problem.

        Raises
        ------
        ProblemError
            As in `from_chain`; or if the layout is ambiguous, the policy takes a barred action,
            or a non-terminal state has no action.

        Examples
        --------
        >>> wait, cut = [[0.1, 0.9, 0], [0.1, 0, 0.9], [0.1, 0, 0.9]], [[1, 0, 0]] * 3
        >>> R = [[0, 0], [0, 1], [4, 2]]
        >>> Problem.from_mdp([wait, cut], R, [0, 0, 0], gamma=0.9).values.round(3).tolist()
        [26.244, 29.484, 33.484]
        """
        layout = read_transitions(
            P, action_axis=action_axis, s_indices=s_indices, a_indices=a_indices
        )
        layout = replace(layout, states=parse_state_names(states, layout.states))
        table, axis = read_mdp(layout, R, policy, terminal)
        return cls.from_table(
            table, Phi, gamma, start=start, weights=weights, theta0=theta0, name=name, states=axis
        )

    @classmethod
    def from_gymnasium(
        cls,
        env: gymnasium.Env[int, int] | str,
        policy: ArrayLike | None = None,
        Phi: MatrixLike | None = None,
        gamma: float | str | None = None,
        *,
        start: StateArgument | None = None,
        weights: ArrayLike | None = None,
        theta0: ArrayLike | None = None,
        name: str | None = None,
    ) -> Self:
        """Build a problem from a Gymnasium environment and a policy.

        This needs ``td0lib[gymnasium]``. A wrapper or subclass with its own ``step`` or ``reset``
        is run on a copy and compared with the table. Its rewards are used if they depend only on
        the state, the action and the outcome. A time limit is ignored, and named in `notes`.

        Parameters
        ----------
        env : gymnasium.Env or str
            An environment, or its id. It must list its transitions in ``env.unwrapped.P``, as
            the toy-text ones do.
        policy, Phi, gamma
            As in `from_mdp`, indexed by the states of the unwrapped environment.
        start : state, or array_like of shape (S,), optional
            The default is the environment's distribution of first states.
        weights, theta0
            As in `from_chain`.
        name : str, optional
            The default is the environment's id.

        Returns
        -------
        Problem
            The problem.

        Raises
        ------
        ProblemError
            As in `from_mdp`; or if the table does not describe what ``env.step`` does.

        Examples
        --------
        >>> Problem.from_gymnasium("FrozenLake-v1", gamma=0.99)
        Problem('FrozenLake-v1', states=16, features=16, gamma=0.99)
        """
        table, default_start, notes = gymnasium_env.read_gymnasium_env(
            env, policy, check_start=start is None
        )
        if start is None:
            start = default_start
        if name is None:
            name = _get_environment_name(env)
        problem = cls.from_table(
            table, Phi, gamma, start=start, weights=weights, theta0=theta0, name=name
        )
        return replace(problem, loading_notes=notes + problem.loading_notes)

    @classmethod
    def from_transitions(  # noqa: PLR0917 (callers pass these by position)
        cls,
        state: Iterable[Hashable] | MatrixLike,
        reward: ArrayLike,
        next_state: Iterable[Hashable] | MatrixLike,
        Phi: MatrixLike | Mapping[Hashable, ArrayLike] | None = None,
        gamma: float | str = 0.9,
        terminated: ArrayLike | None = None,
        *,
        theta0: ArrayLike | None = None,
        name: str = "log",
    ) -> Self:
        """Build the problem of TD(0) drawing uniformly from a log, as from a replay buffer.

        Each transition keeps its own reward, and theta* is the LSTD solution of the log. Results
        are about the log, not the environment behind it. The N transitions are matched by
        position, and may be in any order.

        Parameters
        ----------
        state, next_state : sequence of hashable, or array_like of shape (N, d)
            Labels, or else feature vectors, dense or sparse. A tuple is a label; a list or an
            array is a vector. Equal labels, such as 1 and 1.0, or equal vectors are one state.
        reward : array_like, shape (N,)
            The reward of each transition.
        Phi : array_like of shape (S, d), DataFrame or mapping, optional
            The features of labelled states. The labels are the row numbers of an array, the index
            of a DataFrame, or the keys of a mapping; the log need not visit them all. The default
            is tabular, with the states in the order of `state_labels`.
        gamma : float, default 0.9
            The discount, in [0, 1].
        terminated : array_like of bool, shape (N,), optional
            Whether the transition ends its episode. Its next state then has value 0, and may be
            None or NaN. It is false where a time limit truncates an episode.
        theta0, name
            As in `from_chain`.

        Returns
        -------
        Problem
            The problem.

        Raises
        ------
        ProblemError
            If an argument is malformed, a label is missing or ambiguous, or the log is past a
            limit: 5 million transitions, or 64 million stored features in either array.

        Examples
        --------
        >>> state, next_state = ["new", "open", "open"], ["open", "open", None]
        >>> p = Problem.from_transitions(state, [1, 0, 6], next_state, None, 0.5, [0, 0, 1])
        >>> p.state_labels, p.values.round(3).tolist()
        (('new', 'open'), [3.0, 4.0])
        """
        discount = parse_float("gamma", gamma, 0, 1)
        log = read_log(state, reward, next_state, Phi=Phi, gamma=discount, terminated=terminated)
        problem = cls._assemble(log.sampling, log.features, log.states, gamma=discount, name=name)
        return replace(problem, logged_transition_count=log.transition_count).starting_at(theta0)

    @classmethod
    def from_table(
        cls,
        table: TransitionTable,
        Phi: MatrixLike | None,
        gamma: float | str | None,
        *,
        start: StateArgument | None = None,
        weights: ArrayLike | None = None,
        theta0: ArrayLike | None = None,
        name: str = "problem",
        states: Axis | None = None,
    ) -> Self:
        """Build a problem from a table of outcomes, such as that of another problem.

        Parameters
        ----------
        table : TransitionTable
            The outcomes.
        Phi, gamma, start, weights, theta0, name
            As in `from_chain`.
        states : Axis, optional
            The states to which labelled arguments are aligned. By default they are numbered.

        Returns
        -------
        Problem
            The problem.

        Raises
        ------
        ProblemError
            As in `from_chain`.

        Examples
        --------
        >>> tabular = Problem.from_chain([[0.5, 0.5], [0.5, 0.5]], [1, 0], gamma=0.5)
        >>> Problem.from_table(tabular.table, [1, 1], gamma=0.5).theta_star.tolist()
        [1.0]
        """
        discount = parse_float("gamma", gamma, 0, 1)
        if states is None:
            states = Axis("state", table.state_count)
        sampling = build_state_sampling(table, states, gamma=discount, start=start, weights=weights)
        features = parse_features(Phi, sampling.table.nonterminal_mask, states)
        problem = cls._assemble(sampling, features, states, gamma=discount, name=name)
        return problem.starting_at(theta0)

    @classmethod
    def _assemble(
        cls, sampling: StateSampling, features: Features, states: Axis, *, gamma: float, name: str
    ) -> Self:
        """Build a problem that starts at zero from validated parts."""
        problem = cls(
            table=sampling.table,
            nu=sampling.nu,
            Phi=freeze_arrays(features.Phi),
            gamma=gamma,
            theta0=np.zeros(features.Phi.shape[1]),
            start=sampling.start,
            on_policy=sampling.on_policy,
            name=str(name),
            state_labels=states.labels,
            feature_labels=features.labels,
            feature_precision=features.precision,
            loading_notes=sampling.notes,
        )
        problem._check_magnitudes()
        return problem

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """What was assumed in reading the problem, and what is unusual about it.

        Examples
        --------
        >>> Problem.from_chain([[0, 1], [1, 0]], [1, 0], gamma=0.5, weights=[1, 9]).notes
        ('The weights are off-policy, so A need not be positive definite.',)
        """
        return display.collect_notes(self)
