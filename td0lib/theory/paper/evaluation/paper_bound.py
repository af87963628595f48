"""`evaluate_paper_bound`: a bound of the paper, as numbers."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from td0lib.array_types import FloatArray
from td0lib.model.load import ProblemSource, load
from td0lib.model.validation import convert_iteration_counts
from td0lib.theory.formula import log10
from td0lib.theory.paper.evaluation.curve import BoundOptions, ConstantValues
from td0lib.theory.paper.evaluation.results import find_result


@dataclass(frozen=True, eq=False)
class PaperBound:
    """The result of `evaluate_paper_bound`.

    Attributes
    ----------
    title : str
        The result, such as "Theorem 3.1".
    quantity : str
        What it bounds.
    log10 : ndarray, shape (count,)
        The logarithm of the bound for each entry of `n`.
    constants : mapping
        The inputs and the constants, by name. Those that can overflow a float are mpmath numbers.

    Examples
    --------
    >>> import td0lib as td
    >>> td.evaluate_paper_bound("coin", 10, "theorem-3.1").quantity
    'the mean-square error after n updates'
    """

    title: str
    quantity: str
    log10: FloatArray
    constants: ConstantValues

    @property
    @np.errstate(over="ignore")
    def value(self) -> FloatArray:
        """The bound itself, which is infinite beyond the range of a float."""
        return 10**self.log10


def evaluate_paper_bound(
    p: ProblemSource,
    n: ArrayLike,
    result: str = "theorem-3.1",
    *,
    sigma: float | None = None,
    lam: float | None = None,
    repaired: bool = False,
    theta0: ArrayLike | None = None,
    epsilon: float | None = None,
    delta: float | None = None,
    n_0: float | None = None,
    start: float | None = None,
) -> PaperBound:
    """Evaluate a bound of the paper on a problem, as printed or repaired.

    The paper has no scale, offset or value metric. Its errors are Euclidean, here on the span of
    the features. K_s and K_lambda are the least valid constants.

    Parameters
    ----------
    p : Problem, str or path
        A problem that satisfies the result's hypotheses: a positive definite A and, for Section 5
        and Theorem 3.5, A2. `Problem.rescaled` gives the latter.
    n : int or array_like of shape (count,)
        Numbers of updates, as in `exact_mse`. Where the paper bounds iterate n + 1, this is its
        n + 1. Lemmas 5.7 and 5.9 take it as n_0, and Lemma B.1 as n_c. It may reach 1e18 in
        Section 4 and Theorem 3.1, and 1e308 otherwise.
    result : str, default "theorem-3.1"
        Theorem 3.1, 3.5, 4.2 or 4.3; Lemma 4.1, 5.1, 5.4, 5.7, 5.8, 5.9 or B.1; Remark 5.2; or
        Corollary 5.5. The number alone is enough.
    sigma : float, optional
        The exponent of the steps ``(n + 1)**-sigma`` in Section 4 and Theorem 3.1, by default 0.5.
        It is below 1, but may be 1 in Lemma 4.1 and Theorem 4.2. Elsewhere it is 1.
    lam : float, optional
        The rate lambda. The default is half the largest that the result allows.
    repaired : bool, default False
        Use the book's repair: max(1, K_p) in Lemma 4.1 and Theorem 4.2, the exponent of (35) in
        Lemma 5.9, epsilon <= 2 R_wc(n_0) in Lemma B.1, and N = n_0 + n_1 + 1 in Theorem 3.5. The
        other bounds need none. **As printed, Lemmas 4.1 and B.1 and Theorems 4.2 and 3.5 can give
        a number that is no bound.**
    theta0 : array_like of shape (d,), optional
        The first iterate. The default is that of the problem.
    epsilon : float, optional
        The radius in Lemmas 5.8 and B.1, by default 0.1. In Theorem 3.5 it only sets the
        `constants`: the bound at n is the least radius whose sample size is at most n, or infinite
        if there is none.
    delta : float, optional
        The failure probability in Theorem 3.5, by default 0.05.
    n_0 : int, optional
        The start of the analysis in Lemmas 5.8 and B.1. The default is the least allowed.
    start : int, optional
        The first update of the product in Lemma 4.1, or of the sum in Lemma 5.8. The default is the
        least allowed.

    Returns
    -------
    PaperBound
        Its `log10` is finite where the bound overflows a float. A probability is not capped at 1.

    Raises
    ------
    ProblemError
        If a hypothesis fails, or the result does not take a given option.

    Examples
    --------
    Lemma 5.4 grows linearly:

    >>> import td0lib as td
    >>> bound = td.evaluate_paper_bound("coin", [0, 99], "lemma-5.4")
    >>> round(float(bound.value[1] / bound.value[0]))
    100
    """
    paper_result = find_result(result)
    counts = convert_iteration_counts(n)
    options = BoundOptions(
        sigma=sigma, lam=lam, epsilon=epsilon, delta=delta, n_0=n_0, start=start, repaired=repaired
    )
    curve = paper_result.build_curve(load(p).starting_at(theta0), options)
    iteration_counts = [paper_result.parse_count(count, curve) for count in counts.tolist()]
    values = np.array([curve.evaluate(count) for count in iteration_counts])
    return PaperBound(paper_result.title, paper_result.quantity, log10(values), curve.constants)
