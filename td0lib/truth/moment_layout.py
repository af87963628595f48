"""The storage of symmetric second moments as one vector."""

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray


class Part(IntEnum):
    """The parts of z = (e, 1, s)."""

    ERROR = 0
    CONSTANT = 1
    ERROR_SUM = 2


class MomentLayout:
    """Stores the symmetric layers of Z as one vector, which holds their upper triangles.

    Parameters
    ----------
    d : int
        The number of features.
    layer_count : int
        The number of layers of Z.
    is_averaged : bool
        Whether z includes the sum of the errors.

    Attributes
    ----------
    shape : tuple of int
        The shape of Z.
    layer_size : int
        The entries of the vector for each layer.
    coordinate_parts : ndarray of shape (dimension,)
        The `Part` of each coordinate of z.
    rows, columns : ndarray of shape (unknowns,)
        The two coordinates of z that each entry of the vector multiplies.
    entry_indices : ndarray of shape (dimension, dimension)
        The entries of the vector that hold layer 0. Each later layer follows in the same order.
    diagonal_indices : ndarray of shape (dimension,)
        The entries of the vector that hold the diagonal of layer 0.
    """

    def __init__(self, d: int, layer_count: int, is_averaged: bool) -> None:
        self.coordinate_parts = np.repeat(list(Part), [d, 1, d if is_averaged else 0])
        dimension = len(self.coordinate_parts)
        self.shape = (layer_count, dimension, dimension)
        self.layer_size = dimension * (dimension + 1) // 2

        is_upper = np.triu(np.ones(self.shape, bool))
        layers, self.rows, self.columns = np.nonzero(is_upper)
        self._pack_indices = np.flatnonzero(is_upper)
        self._unpack_indices = np.empty(self.shape, np.intp)
        self._unpack_indices[layers, self.rows, self.columns] = np.arange(len(layers))
        self._unpack_indices[layers, self.columns, self.rows] = np.arange(len(layers))
        self.entry_indices = self._unpack_indices[0]
        self.diagonal_indices = self.entry_indices.diagonal().copy()

    def pack_moments[T: np.inexact](self, Z: NDArray[T]) -> NDArray[T]:
        """Return the vector that stores `Z`.

        Parameters
        ----------
        Z : ndarray of shape (layers, dimension, dimension)
            Symmetric in its last two axes.

        Returns
        -------
        ndarray of shape (unknowns,)
        """
        return Z.take(self._pack_indices)

    def unpack_moments[T: np.inexact](self, moments: NDArray[T]) -> NDArray[T]:
        """Return the Z that the vector `moments` stores.

        Parameters
        ----------
        moments : ndarray of shape (unknowns,)
            A vector in the order of `pack_moments`.

        Returns
        -------
        ndarray of shape (layers, dimension, dimension)
        """
        return moments.take(self._unpack_indices)
