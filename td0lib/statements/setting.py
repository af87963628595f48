"""Section 2 of the paper as terms: the samples, the iterates, and the shared hypotheses.

Each ``assume_`` function returns hypotheses by name. Independence of the samples enters only as
the paper uses it: the noise is a martingale difference sequence (`assume_martingale_noise`).
"""

from td0lib.checks.kernel.syntax import (
    HALF,
    all_of,
    centered,
    equal,
    expectation,
    for_all,
    inner,
    inverse,
    make_constant,
    measurable,
    min_eigenvalue,
    norm,
    outer,
    sum_over,
)
from td0lib.checks.kernel.terms import (
    INDEX,
    MATRIX,
    OUTCOME,
    REAL,
    VECTOR,
    Function,
    Term,
    make_variable,
)
from td0lib.checks.proofs.formulas import definition

type Hypotheses = dict[str, Term]

# No hypothesis has these variables free, so a proof may generalize them.
n = make_variable("n", INDEX)
k = make_variable("k", INDEX)
i = make_variable("i", INDEX)
j = make_variable("j", INDEX)
omega = make_variable("omega", OUTCOME, r"\omega")

A = make_constant("A", MATRIX)
b = make_constant("b", VECTOR)
gamma = make_constant("gamma", REAL, r"\gamma")
lam = make_constant("lam", REAL, r"\lambda")
alpha = Function("alpha", (INDEX,), REAL, r"\alpha_{#1}")
theta = Function("theta", (INDEX, OUTCOME), VECTOR, r"\theta_{#1}")
phi = Function("phi", (INDEX, OUTCOME), VECTOR, r"\phi_{#1}")
phi_next = Function("phi_next", (INDEX, OUTCOME), VECTOR, r"\phi'_{#1}")
reward = Function("reward", (INDEX, OUTCOME), REAL, "r_{#1}")


@definition(r"\theta^*")
def theta_star() -> Term:
    """The fixed point."""
    return inverse(A) @ b


def error(n: Term | int, omega: Term) -> Term:
    """Return ``theta_n - theta*``. This is notation, with nothing to unfold.

    Parameters
    ----------
    n, omega
        The index of the iterate, and the outcome.
    """
    return theta(n, omega) - theta_star()


def td_error(n: Term, omega: Term) -> Term:
    """Return the bracket in (1). This is notation, with nothing to unfold.

    Parameters
    ----------
    n, omega : Term
        The index of the update, and the outcome.
    """
    iterate = theta(n, omega)
    next_value = gamma * inner(phi_next(n, omega), iterate)
    return reward(n, omega) + next_value - inner(phi(n, omega), iterate)


@definition("M_{#1+1}", n, omega)
def noise(n: Term, omega: Term) -> Term:
    """(3): the noise of update n, which the paper numbers n + 1."""
    return td_error(n, omega) * phi(n, omega) - (b - A @ theta(n, omega))


@definition("t_{#1}", n)
def ode_time(n: Term) -> Term:
    """The sum of the first n steps."""
    return sum_over(k, 0, n, alpha(k))


def assume_update() -> Hypotheses:
    """Return the update rule (1)."""
    change = alpha(n) * td_error(n, omega) * phi(n, omega)
    return {"update": for_all((n, omega), equal(theta(n + 1, omega), theta(n, omega) + change))}


def assume_definite() -> Hypotheses:
    """Return that A is positive definite, which Section 2 quotes as known."""
    return {"definite": min_eigenvalue(A + A.T) > 0}


def assume_martingale_noise() -> Hypotheses:
    """Return that the iterates are adapted, and that the noise has conditional mean zero."""
    adapted = measurable(omega, n, theta(n, omega)) & measurable(omega, n + 1, noise(n, omega))
    return {
        "adapted": for_all(n, adapted),
        "centered": for_all(n, centered(omega, n, noise(n, omega))),
    }


def assume_mean_matrix() -> Hypotheses:
    """Return the definition of A as the mean of the sample matrix."""
    sample = outer(phi(0, omega), phi(0, omega) - gamma * phi_next(0, omega))
    return {"mean": equal(A, expectation(omega, sample))}


def assume_A2() -> Hypotheses:
    """Return the bounds on features and rewards, and the range of the discount factor."""
    bounds = all_of(
        norm(phi(n, omega)) <= HALF, norm(phi_next(n, omega)) <= HALF, abs(reward(n, omega)) <= 1
    )
    return {"A2": for_all((n, omega), bounds), "discount": (gamma >= 0) & (gamma <= 1)}
