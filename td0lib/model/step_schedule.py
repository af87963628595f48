"""Polynomially decaying step sizes."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from td0lib.array_types import FloatArray
from td0lib.model.validation import parse_float

MAX_OFFSET = 1e15  # Beyond this, k + offset no longer changes with every k in double precision.


@dataclass(frozen=True)
class StepSchedule:
    """The step sizes ``alpha_k = scale / (k + offset)**sigma``.

    Parameters
    ----------
    sigma : float
        The exponent, in [0, 1]. At 0 the step size is constant.
    scale : float, default 1
        The numerator. It must be positive.
    offset : float, default 1
        The count at which the decay starts, from 1 to 1e15. The first step size is
        ``scale / offset**sigma``.

    Raises
    ------
    ProblemError
        If a parameter is out of range.

    Examples
    --------
    >>> StepSchedule(sigma=0.5, scale=2)([0, 3, 15]).tolist()
    [2.0, 1.0, 0.5]
    >>> StepSchedule(sigma=1, scale=10, offset=100)([0, 100]).tolist()
    [0.1, 0.05]
    """

    sigma: float
    scale: float = 1.0
    offset: float = 1.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "sigma", parse_float("sigma", self.sigma, 0, 1))
        object.__setattr__(self, "scale", parse_float("scale", self.scale, 0, closed=False))
        object.__setattr__(self, "offset", parse_float("offset", self.offset, 1, MAX_OFFSET))

    def __call__(self, k: ArrayLike) -> FloatArray:
        """Return the step sizes.

        Parameters
        ----------
        k : array_like
            Iteration indices, counted from 0.

        Returns
        -------
        ndarray
            ``alpha_k``, shaped like `k`.
        """
        return self.scale / (np.asarray(k, dtype=float) + self.offset) ** self.sigma
