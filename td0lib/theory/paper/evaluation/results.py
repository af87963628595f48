"""The results of the paper that have a numerical bound, and the options that each takes."""

from collections.abc import Callable
from dataclasses import dataclass

from td0lib.errors import ProblemError
from td0lib.model.limits import MAX_COUNT
from td0lib.model.problem import Problem
from td0lib.model.validation import parse_integer
from td0lib.theory.paper.evaluation import concentration_curves, expectation_curves
from td0lib.theory.paper.evaluation.curve import BoundCurve, BoundOptions, check_count

MEAN_SQUARE_ERROR = "the mean-square error after n updates"


@dataclass(frozen=True)
class PaperResult:
    """A result with a numerical bound.

    Attributes
    ----------
    title : str
        Such as "Theorem 3.1".
    quantity : str
        What it bounds, in terms of the count n.
    option_names : tuple of str
        The fields of `BoundOptions` that it reads, besides `repaired`.
    prepare : callable
        It computes the constants on a problem.
    """

    title: str
    quantity: str
    option_names: tuple[str, ...]
    prepare: Callable[[Problem, BoundOptions], BoundCurve]

    @property
    def claim_id(self) -> str:
        """The id in ``book/claims.yml``, such as "theorem-3.1"."""
        kind, number = self.title.split()
        return f"{kind.lower()}-{number}"

    def build_curve(self, problem: Problem, options: BoundOptions) -> BoundCurve:
        """Apply the result to a problem.

        Parameters
        ----------
        problem : Problem
            It must satisfy the result's hypotheses.
        options : BoundOptions
            An option that the result does not take must be None. A result of Section 5 also
            accepts the exponent of its own steps, ``sigma=1``.

        Raises
        ------
        ProblemError
            If a hypothesis fails or an option is invalid.
        """
        for name, value in vars(options).items():
            is_accepted = name in (*self.option_names, "repaired") or (name, value) == ("sigma", 1)
            if value is not None and not is_accepted:
                accepted = ", ".join(self.option_names) or "a problem"
                usage = f"{self.title} takes {accepted}, but no {name}."
                if name == "sigma":
                    usage += " Its steps are 1/(n + 1)."
                raise ProblemError(usage)
        return self.prepare(problem, options)

    def parse_count(self, n: float, curve: BoundCurve) -> int:
        """Return `n` as a Python integer, since the counts of Section 5 exceed 64 bits.

        Parameters
        ----------
        n : float
            A whole number.
        curve : BoundCurve
            From `build_curve`.

        Raises
        ------
        ProblemError
            If `n` is fractional or out of range.
        """
        max_count = MAX_COUNT if "sigma" in self.option_names else concentration_curves.MAX_COUNT
        count = parse_integer("n", n, 0, max_count)
        check_count("n", count, curve.min_count, self.title)
        return count


PAPER_RESULTS = (
    PaperResult(
        "Theorem 3.1", MEAN_SQUARE_ERROR, ("lam", "sigma"), expectation_curves.prepare_theorem_3_1
    ),
    PaperResult(
        "Theorem 3.5",
        "the error at every count from n on, with probability 1 - delta",
        ("lam", "epsilon", "delta"),
        concentration_curves.prepare_theorem_3_5,
    ),
    PaperResult(
        "Lemma 4.1",
        "the product of the factors lambda_k for start <= k < n",
        ("lam", "sigma", "start"),
        expectation_curves.prepare_lemma_4_1,
    ),
    PaperResult(
        "Theorem 4.2", MEAN_SQUARE_ERROR, ("lam", "sigma"), expectation_curves.prepare_theorem_4_2
    ),
    PaperResult(
        "Theorem 4.3", MEAN_SQUARE_ERROR, ("lam", "sigma"), expectation_curves.prepare_theorem_4_3
    ),
    PaperResult(
        "Lemma 5.1",
        "|M_{n+1}| / (1 + |theta_n - theta*|)",
        (),
        concentration_curves.prepare_lemma_5_1,
    ),
    PaperResult(
        "Remark 5.2", "|M_{n+1}|^2 / (1 + |theta_n|^2)", (), concentration_curves.prepare_remark_5_2
    ),
    PaperResult(
        "Lemma 5.4",
        "the error after n updates, on every path",
        (),
        concentration_curves.prepare_lemma_5_4,
    ),
    PaperResult(
        "Corollary 5.5", "|M_{n+1}| on every path", (), concentration_curves.prepare_corollary_5_5
    ),
    PaperResult(
        "Lemma 5.7",
        "the discretization error from n_0 = n on",
        ("lam",),
        concentration_curves.prepare_lemma_5_7,
    ),
    PaperResult(
        "Lemma 5.8",
        "the probability that the noise of updates start <= k < n adds up to epsilon, while the "
        "iterates stay within 2 R_wc(n_0)",
        ("lam", "epsilon", "n_0", "start"),
        concentration_curves.prepare_lemma_5_8,
    ),
    PaperResult(
        "Lemma 5.9",
        "the probability of the event (19), for n_0 = n",
        ("lam",),
        concentration_curves.prepare_lemma_5_9,
    ),
    PaperResult(
        "Lemma B.1",
        "the probability of the event (20), for n_c = n and any n_1 of at least (41)",
        ("lam", "epsilon", "n_0"),
        concentration_curves.prepare_lemma_B_1,
    ),
)


def find_result(name: str) -> PaperResult:
    """Return the result with an id, a title or a number.

    Parameters
    ----------
    name : str
        Such as "theorem-3.1", "Theorem 3.1" or "3.1", in any letter case.

    Raises
    ------
    ProblemError
        If no result with a numerical bound has that name.
    """
    key = str(name).strip().lower()
    for result in PAPER_RESULTS:
        title = result.title.lower()
        if key in (result.claim_id.lower(), title, title.split()[-1]):
            return result
    claim_ids = ", ".join(result.claim_id for result in PAPER_RESULTS)
    raise ProblemError(
        f"The result must be one of {claim_ids}, not {name!r}. The paper's other results have no "
        "explicit constants; theorem-3.5 gives the curve whose order is Theorem 3.6."
    )
