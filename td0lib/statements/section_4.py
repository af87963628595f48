"""The constants and hypotheses that Lemma 4.1 and Theorems 4.2, 4.3 and 3.1 share."""

from td0lib.checks.kernel.syntax import (
    IDENTITY,
    conditional_bound,
    equal,
    exp,
    expectation,
    for_all,
    implies,
    integrable,
    make_constant,
    max_eigenvalue,
    maximum_over,
    min_eigenvalue,
    norm,
    product_over,
    sum_over,
)
from td0lib.checks.kernel.terms import INDEX, REAL, Term
from td0lib.checks.proofs.formulas import Meaning, convert_expression, definition
from td0lib.statements import setting
from td0lib.statements.setting import (
    A,
    Hypotheses,
    alpha,
    error,
    i,
    j,
    k,
    lam,
    n,
    noise,
    ode_time,
    omega,
)
from td0lib.theory.formula import Formula
from td0lib.theory.paper import expectation as formulas
from td0lib.theory.symbols import alpha as step_formula

K_s = make_constant("K_s", REAL)
sigma = make_constant("sigma", REAL, r"\sigma")
m = make_constant("m", INDEX)
i0 = make_constant("i0", INDEX, "i_0")


def convert_formula(formula: Formula, **meanings: Meaning) -> Term:
    """Return a formula of Section 4 as a term. `meanings` adds or overrides symbols by name.

    Parameters
    ----------
    formula : Formula
        A formula of the library.
    **meanings : Meaning
        A term for a symbol, or a function of terms for an undefined function.
    """
    defaults: dict[str, Meaning] = {"lam": lam, "sigma": sigma, "K_s": K_s, "m": m, "i0": i0}
    defaults |= {"t": ode_time, "a": a, "L": L, "mu": mu, "K_p": K_p, "K_b": K_b}
    defaults |= {"K_1": K_1, "K_2": K_2, "w_0": lambda: mean_square(0)}
    return convert_expression(formula.expr, defaults | meanings)


@definition("a")
def a() -> Term:
    """The least eigenvalue of A + A'."""
    return min_eigenvalue(A + A.T)


@definition("L")
def L() -> Term:
    """The largest eigenvalue of A'A + K_s I."""
    return max_eigenvalue(A.T @ A + K_s * IDENTITY)


@definition(r"\mu")
def mu() -> Term:
    """The rate at which early factors may grow."""
    return convert_formula(formulas.growth)


@definition(r"\Lambda_{#1}", n)
def factor_matrix(n: Term) -> Term:
    """The matrix of Lemma 4.1."""
    return IDENTITY - alpha(n) * (A + A.T) + alpha(n) ** 2 * (A.T @ A + K_s * IDENTITY)


@definition(r"\lambda_{#1}", n)
def factor(n: Term) -> Term:
    """The factor of update n."""
    return max_eigenvalue(factor_matrix(n))


@definition("K_p")
def K_p() -> Term:
    """The printed constant: a maximum over the non-empty windows of 0, ..., m."""
    window = product_over(k, i, j + 1, exp(alpha(k) * (mu() + lam)))
    return maximum_over(j, 0, m + 1, maximum_over(i, 0, j + 1, window))


@definition("K_p^+")
def K_p_repaired() -> Term:
    """The repaired constant."""
    return convert_formula(formulas.K_p_repaired)


@definition("K_b")
def K_b() -> Term:
    """The constant of Theorem 4.3."""
    return convert_formula(formulas.K_b_printed)


@definition("K_1")
def K_1() -> Term:
    """(11)."""
    return convert_formula(formulas.K_1_printed)


@definition("K_2")
def K_2() -> Term:
    """(12)."""
    return convert_formula(formulas.K_2_printed)


@definition("w_{#1}", n)
def mean_square(n: Term) -> Term:
    """The mean-square error after n updates."""
    return expectation(omega, norm(error(n, omega)) ** 2)


@definition("S_{#1}", n)
def noise_sum(n: Term) -> Term:
    """The sum in Theorem 4.2, which is (8)."""
    term = convert_formula(formulas.noise_term, n=n, k=k, step=alpha(k))
    return sum_over(k, 0, n + 1, term)


def bound_mean_square(n: Term, bound: Term) -> Term:
    """Return that the mean-square error after `n` updates is finite and at most `bound`.

    Parameters
    ----------
    n : Term
        An index.
    bound : Term
        A real number.
    """
    return integrable(omega, norm(error(n, omega)) ** 2) & (mean_square(n) <= bound)


def assume_rate() -> Hypotheses:
    """Return the ranges of K_s and lambda. The second makes A positive definite."""
    return {"K_s": K_s > 0, "rate": (lam > 0) & (lam < a())}


def assume_bounded_steps() -> Hypotheses:
    """Return that the steps lie in (0, 1]. No proof needs their limit or their sum."""
    return {"steps": for_all(n, (alpha(n) > 0) & (alpha(n) <= 1))}


def assume_polynomial_steps() -> Hypotheses:
    """Return that the steps are (n + 1)^-sigma."""
    steps = for_all(n, equal(alpha(n), convert_formula(step_formula, n=n)))
    return {"sigma": (sigma > 0) & (sigma < 1), "polynomial": steps}


def assume_burn_in() -> Hypotheses:
    """Return that the steps are small from m on."""
    return {"burn_in": for_all(k, implies(k >= m, alpha(k) <= (a() - lam) / L()))}


def assume_process() -> Hypotheses:
    """Return the update rule, martingale noise, A1, and a finite initial mean-square error."""
    bound = K_s * (1 + norm(error(n, omega)) ** 2)
    return (
        setting.assume_update()
        | setting.assume_martingale_noise()
        | {"A1": for_all(n, conditional_bound(omega, n, norm(noise(n, omega)) ** 2, bound))}
        | {"start": integrable(omega, norm(error(0, omega)) ** 2)}
    )
