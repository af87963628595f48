"""Limits on the size of inputs, iteration counts and iterates."""

from td0lib.errors import ProblemError

# These four keep a problem within a few gigabytes of memory.
MAX_STATES = 2_000_000
MAX_FEATURES = 4096
MAX_ENTRIES = 50_000_000
MAX_OUTCOMES = 15_000_000

# Of a log. The features of its states and of its next states take 512 MB each.
MAX_TRANSITIONS = 5_000_000
MAX_LOG_ENTRIES = 64_000_000

# Of a reward, a feature or an entry of theta0. Fourth powers stay within floating point.
MAX_MAGNITUDE = 1e50
# Of iterations. A count and the sum of two counts fit in an int64.
MAX_COUNT = 10**18


def check_size_limit(description: str, size: float, maximum: float) -> None:
    """Refuse a size before the memory for it is allocated.

    Parameters
    ----------
    description : str
        What is counted, in the plural.
    size : float
        The count.
    maximum : float
        The largest count that is allowed.

    Raises
    ------
    ProblemError
        If `size` exceeds `maximum`.
    """
    if size > maximum:
        raise ProblemError(f"Too many {description}: {size:,.0f}. The limit is {maximum:,.0f}.")
