"""The constants, error terms, events and hypotheses that the results of Section 5 share."""

from td0lib.checks.kernel.syntax import (
    DIMENSION,
    HALF,
    all_of,
    equal,
    exists,
    exp,
    for_all,
    implies,
    in_range,
    integral,
    inverse,
    make_constant,
    matrix_exp,
    min_real_part,
    norm,
    sum_over,
)
from td0lib.checks.kernel.terms import INDEX, REAL, VECTOR, Term, bind, make_variable
from td0lib.checks.proofs.formulas import Meaning, convert_expression, definition
from td0lib.statements import setting
from td0lib.statements.setting import (
    A,
    Hypotheses,
    alpha,
    b,
    error,
    gamma,
    i,
    j,
    k,
    lam,
    n,
    noise,
    ode_time,
    omega,
    theta,
    theta_star,
)
from td0lib.theory.formula import Formula
from td0lib.theory.paper import concentration
from td0lib.theory.paper import section_5 as formulas

theta_0 = make_constant("theta_0", VECTOR, r"\theta_{\mathrm{init}}")
K_lambda = make_constant("K_lambda", REAL, r"K_\lambda")

n_0 = make_variable("n_0", INDEX)
n_1 = make_variable("n_1", INDEX)
n_c = make_variable("n_c", INDEX)
n_prime = make_variable("n_prime", INDEX, "{n'}")
segment = make_variable("segment", INDEX, "k")
epsilon = make_variable("epsilon", REAL, r"\epsilon")
delta = make_variable("delta", REAL, r"\delta")
R = make_variable("R", REAL)
s = make_variable("s", REAL)
time = make_variable("time", REAL, "t")
tau = make_variable("tau", REAL, r"\tau")
u = make_variable("u", VECTOR)


def convert_formula(formula: Formula, **meanings: Meaning) -> Term:
    """Return a formula of Section 5 as a term. `meanings` adds or overrides symbols by name.

    By default ``C_m2`` is that of lambda < 1/2, and ``R_wc`` is the radius at ``n_0``.

    Parameters
    ----------
    formula : Formula
        A formula of the library.
    **meanings : Meaning
        A term for a symbol, or a function of terms for an undefined function.
    """
    defaults: dict[str, Meaning] = {"lam": lam, "gamma": gamma, "d": DIMENSION, "R": R}
    defaults |= {"n_0": n_0, "n_1": n_1, "n_c": n_c, "n_prime": n_prime, "n": n, "k": k}
    defaults |= {"epsilon": epsilon, "delta": delta, "K_lambda": K_lambda}
    defaults |= {"norm_A": norm(A), "norm_A_inv": norm(inverse(A)), "norm_b": norm(b)}
    defaults |= {"norm_theta_star": norm(theta_star()), "norm_e_0": norm(theta_0 - theta_star())}
    defaults |= {"K_m": K_m, "C_star": C_star, "R_0": R_0, "C_m2": C_m2_slow}
    defaults |= {"least_n_0": least_n_0, "power_n_0": power_n_0}
    start = meanings.get("n_0", n_0)
    assert not callable(start)
    return convert_expression(formula.expr, defaults | {"R_wc": lambda: R_wc(start)} | meanings)


@definition("K_m")
def K_m() -> Term:
    """The constant of Lemma 5.1."""
    return convert_formula(formulas.K_m)


@definition("C_*")
def C_star() -> Term:
    """A constant of Lemma 5.4."""
    return convert_formula(formulas.C_star)


@definition("R_0")
def R_0() -> Term:
    """A constant of Lemma 5.4."""
    return convert_formula(formulas.R_0)


@definition(r"R_{\mathrm{wc}}(#1)", n)
def R_wc(n: Term) -> Term:
    """The worst-case radius after n updates."""
    return convert_formula(formulas.R_wc, n=n)


@definition("C_{m2}")
def C_m2_slow() -> Term:
    """The constant of Lemma 5.8 for lambda < 1/2."""
    return convert_formula(formulas.C_m2_slow)


@definition("C'_{m2}")
def C_m2_fast() -> Term:
    """The constant of Lemma 5.8 for lambda > 1/2."""
    return convert_formula(formulas.C_m2_fast)


@definition(r"\underline{n}_0")
def least_n_0() -> Term:
    """The threshold of Lemma 5.7."""
    return convert_formula(formulas.least_n_0)


@definition(r"n_\lambda")
def power_n_0() -> Term:
    """The second threshold of Lemma 5.9."""
    return convert_formula(concentration.power_n_0)


def flow(duration: Term) -> Term:
    """Return ``exp(-A duration)``. This is notation, with nothing to unfold.

    Parameters
    ----------
    duration : Term
        A real number.
    """
    return matrix_exp(-duration * A)


@definition(r"\theta(#1, #2, #3)", time, s, u)
def ode_solution(time: Term, s: Term, u: Term) -> Term:
    """(15): the solution of the ODE that is at u at time s."""
    return theta_star() + flow(time - s) @ (u - theta_star())


def is_in_segment(k: Term, tau: Term) -> Term:
    """Return ``t_k <= tau < t_{k+1}``.

    Parameters
    ----------
    k, tau : Term
        The index of the segment, and a real time.
    """
    return in_range(tau, ode_time(k), ode_time(k + 1))


@definition("k(#1)", tau)
def segment_index(tau: Term) -> Term:
    """The k with ``t_k <= tau < t_{k+1}``."""
    return bind("choice", segment, is_in_segment(segment, tau))


def interpolate(k: Term, tau: Term, omega: Term) -> Term:
    """Return the line through iterates k and k + 1. This is notation, with nothing to unfold.

    Parameters
    ----------
    k : Term
        The index of the segment.
    tau : Term
        A real time, which need not be in the segment.
    omega : Term
        The outcome.
    """
    return theta(k, omega) + (tau - ode_time(k)) / alpha(k) * (
        theta(k + 1, omega) - theta(k, omega)
    )


@definition(r"\bar\theta(#1)", tau, omega)
def theta_bar(tau: Term, omega: Term) -> Term:
    """(14): the linear interpolation of the iterates."""
    return interpolate(segment_index(tau), tau, omega)


@definition(r"\zeta_1(#1)", tau, omega)
def zeta_1(tau: Term, omega: Term) -> Term:
    """(21)."""
    return A @ (theta_bar(tau, omega) - theta(segment_index(tau), omega))


@definition(r"\zeta_2(#1)", tau, omega)
def zeta_2(tau: Term, omega: Term) -> Term:
    """(22)."""
    return noise(segment_index(tau), omega)


@definition(r"E^{\mathrm{d}}_{[#1,#2]}", i, j, omega)
def discretization_error(i: Term, j: Term, omega: Term) -> Term:
    """The discretization error from t_i to t_j. The paper's undefined t_{n+1} is t_j."""
    integrand = flow(ode_time(j) - tau) @ (A @ (theta_bar(tau, omega) - theta(k, omega)))
    return sum_over(k, i, j, integral(tau, ode_time(k), ode_time(k + 1), integrand))


@definition("Q_{#1}^{(#2)}", k, j)
def noise_weight(k: Term, j: Term) -> Term:
    """The weight at time t_j of the noise of update k: the paper's Q_{k,n} for j = n + 1."""
    return integral(tau, ode_time(k), ode_time(k + 1), flow(ode_time(j) - tau))


@definition(r"E^{\mathrm{m}}_{[#1,#2]}", i, j, omega)
def noise_error(i: Term, j: Term, omega: Term) -> Term:
    """The accumulated noise from t_i to t_j."""
    return sum_over(k, i, j, noise_weight(k, j) @ noise(k, omega))


def ball_radius(n_0: Term) -> Term:
    """Return the radius of the large ball. This is notation, with nothing to unfold.

    Parameters
    ----------
    n_0 : Term
        The index at which the analysis starts.
    """
    return convert_formula(concentration.ball_radius, n_0=n_0)


def target_radius(n_0: Term, epsilon: Term) -> Term:
    """Return the radius of the small ball. This is notation, with nothing to unfold.

    Parameters
    ----------
    n_0 : Term
        The index at which the analysis starts.
    epsilon : Term
        The accuracy.
    """
    return convert_formula(concentration.target_radius, n_0=n_0, epsilon=epsilon)


@definition("G_{#1,#2}", n_0, n, omega)
def good(n_0: Term, n: Term, omega: Term) -> Term:
    """The event that the iterates from n_0 to n are in the large ball."""
    return for_all(k, implies((n_0 <= k) & (k <= n), norm(error(k, omega)) <= ball_radius(n_0)))


@definition(r"\mathcal{E}^{\mathrm{mid}}_{#1,#2}", n_0, n_1, omega)
def mid_event(n_0: Term, n_1: Term, omega: Term) -> Term:
    """(19)."""
    leaves = good(n_0, n, omega) & (norm(error(n + 1, omega)) > ball_radius(n_0))
    return exists(n, in_range(n, n_0, n_0 + n_1) & leaves)


@definition(r"\mathcal{E}^{\mathrm{after}}_{#1,#2}(#3)", n_0, n_1, epsilon, omega)
def after_event(n_0: Term, n_1: Term, epsilon: Term, omega: Term) -> Term:
    """(20)."""
    misses = norm(error(n + 1, omega)) > target_radius(n_0, epsilon)
    return exists(n, all_of(n >= n_0 + n_1, good(n_0, n, omega), misses))


@definition(r"\mathcal{E}_{#1,#2}(#3)", n_0, n_1, epsilon, omega)
def success_event(n_0: Term, n_1: Term, epsilon: Term, omega: Term) -> Term:
    """The event of interest."""
    return for_all(n, implies(n > n_0 + n_1, norm(error(n, omega)) <= epsilon))


def split_by_rate(*, slow: Term, fast: Term) -> Term:
    """Return the two cases of a bound. A2 leaves only the slow one: see Lemma 5.8.

    Parameters
    ----------
    slow, fast : Term
        The formulas for lambda < 1/2 and for lambda > 1/2.
    """
    return implies(lam < HALF, slow) & implies(lam > HALF, fast)


def assume_harmonic_steps() -> Hypotheses:
    """Return that the steps are 1 / (n + 1)."""
    return {"steps": for_all(n, equal(alpha(n), 1 / (n + 1)))}


def assume_bounded_paths() -> Hypotheses:
    """Return the update rule, the steps, A2 and a fixed starting point."""
    start = {"start": for_all(omega, equal(theta(0, omega), theta_0))}
    return setting.assume_update() | assume_harmonic_steps() | setting.assume_A2() | start


def assume_stability() -> Hypotheses:
    """Return the range of lambda, and (17), which is what defines K_lambda."""
    decay = for_all(s, implies(s >= 0, norm(flow(s)) <= K_lambda * exp(-lam * s)))
    return setting.assume_definite() | {
        "rate": (lam > 0) & (lam < min_real_part(A)),
        "K_lambda": K_lambda >= 1,
        "stability": decay,
    }


def assume_process() -> Hypotheses:
    """Return the hypotheses that the probability bounds share."""
    return assume_bounded_paths() | assume_stability() | setting.assume_martingale_noise()


def assume_late_start() -> Hypotheses:
    """Return the conditions on n_0 and n_1 of Lemmas 5.9 and B.1."""
    return {"n_0": (n_0 >= least_n_0()) & (n_0 >= power_n_0()), "n_1": n_1 >= 1}
