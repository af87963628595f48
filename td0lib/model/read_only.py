"""Read-only arrays, so that no caller can change a problem or leave its cached results stale."""

from collections.abc import Callable
from copy import deepcopy
from functools import cached_property, wraps

import numpy as np
from scipy import sparse


def freeze_arrays[T](value: T) -> T:
    """Make the arrays in `value` read-only, in place.

    Parameters
    ----------
    value
        A NumPy array, a CSR array, or a tuple that holds some. Anything else is left as it is.

    Returns
    -------
    T
        `value` itself.
    """
    if isinstance(value, np.ndarray):
        value.setflags(write=False)
    elif isinstance(value, sparse.csr_array):
        value.sum_duplicates()  # SciPy would otherwise do this in place, on a later read
        freeze_arrays((value.data, value.indices, value.indptr))
    elif isinstance(value, tuple):
        for item in value:
            freeze_arrays(item)
    return value


def copy_unless_frozen[T](array: T) -> T:
    """Return a read-only array with the entries of `array`, which itself stays as it is.

    Parameters
    ----------
    array
        A NumPy array or a CSR array. One that is read-only already is shared, not copied.

    Returns
    -------
    T
        The read-only array.
    """
    entries = array.data if isinstance(array, sparse.csr_array) else array
    if isinstance(entries, np.ndarray) and entries.flags.writeable:
        return freeze_arrays(deepcopy(array))
    return array


class ReadOnlyArrays:
    """Base class that keeps an object's arrays read-only through pickling and deep copying."""

    def __setstate__(self, state: dict[str, object]) -> None:
        freeze_arrays(tuple(state.values()))
        vars(self).update(state)


def cached_array[Owner, T](compute: Callable[[Owner], T]) -> cached_property[T]:
    """Decorate a method as a `functools.cached_property` whose arrays are read-only.

    Parameters
    ----------
    compute
        The method. It must return arrays that no caller holds.

    Returns
    -------
    functools.cached_property
        The property.
    """

    @wraps(compute)
    def compute_frozen(owner: Owner) -> T:
        return freeze_arrays(compute(owner))

    return cached_property(compute_frozen)
