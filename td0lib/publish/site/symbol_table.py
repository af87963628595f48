"""The meaning of each symbol of the paper and of the library's formulas for it.

An entry takes its TeX from the library's own object where there is one. The notation page, each
page's list of symbols and the statement boxes are all generated from this table.
"""

from functools import cache

from td0lib.publish.site.symbol_entry import (
    SymbolEntry,
    SymbolSection,
    define_symbol,
    define_symbols,
    restrict_entry,
)
from td0lib.publish.site.symbol_scan import parse_symbol_name
from td0lib.statements import section_4, section_5, setting, theorem_3_5, theorem_3_6
from td0lib.theory import symbols
from td0lib.theory.paper import concentration, expectation
from td0lib.theory.paper import section_5 as noise_bounds

_PROBLEM = (
    define_symbols([("s", "A state"), ("s'", "The next state")], "A state and the next state"),
    define_symbol("r", "The reward of a transition"),
    define_symbol(setting.reward, "The reward of sample $n$"),
    define_symbol(setting.gamma, "The discount factor"),
    define_symbol(r"\nu", "The distribution of the sampled state"),
    define_symbols(
        [
            (setting.phi, "The feature vector of the state"),
            (setting.phi_next, "The feature vector of the next state"),
        ],
        "The feature vectors of the state and the next state",
    ),
    define_symbol(symbols.d, "The number of features"),
    define_symbol(r"\psi_n", "The feature difference", r"\psi = \phi - \gamma\phi'"),
    define_symbol(
        setting.A,
        "The mean matrix of the update",
        r"A = \mathbb E[\phi(\phi - \gamma\phi')^\top]",
        "section_2",
    ),
    define_symbol(
        r"\hat A",
        "The matrix of one sample",
        r"\hat A = \phi(\phi - \gamma\phi')^\top",
        "section_2",
    ),
    define_symbol(setting.b, "The mean vector of the update", r"b = \mathbb E[r\phi]", "section_2"),
    define_symbol(
        setting.theta_star, "The fixed point", r"\theta^* = A^{-1}\mathbb E[r\phi]", "section_2"
    ),
    define_symbol(
        r"\xi_n",
        "The update direction at the fixed point",
        r"\xi = (r - (\phi - \gamma\phi')^\top\theta^*)\phi",
    ),
    define_symbol(r"\Sigma", r"The covariance of $\xi$"),
)
_ALGORITHM = (
    define_symbol(setting.theta, "The iterate after $n$ updates"),
    define_symbol(r"\theta", "A weight vector"),
    define_symbol("e_n", "The error", r"e_n = \theta_n - \theta^*"),
    define_symbol("e", r"Euler's number or, as a vector, the error $\theta - \theta^*$"),
    define_symbol(
        section_4.mean_square,
        "The mean-square error",
        r"w_n = \mathbb E\lVert\theta_n - \theta^*\rVert^2",
    ),
    define_symbol(setting.alpha, "The step size of update $n$"),
    define_symbol(symbols.sigma, "The step-size exponent", r"\alpha_n = (n+1)^{-\sigma}"),
    define_symbol(
        setting.ode_time,
        "The ODE time after $n$ updates",
        r"t_n = \alpha_0 + \dots + \alpha_{n-1}",
    ),
    define_symbol(
        [r"h(\theta)", "h"], "The mean update direction", r"h(\theta) = b - A\theta", "section_2"
    ),
    define_symbol([setting.noise, "M"], "The martingale noise (3)", page="section_2"),
    define_symbol(r"\mathcal F_n", "The history of the first $n$ updates"),
    define_symbol(section_4.K_s, "The constant of A1", page="section_2"),
    define_symbols(
        [(r"\mathcal A_1", "The assumption A1"), (r"\mathcal A_2", "The assumption A2")],
        "The assumptions A1 and A2",
    ),
    define_symbol(symbols.epsilon, "The accuracy"),
    define_symbol(symbols.delta, "The failure probability"),
)
_GENERAL = (
    define_symbols(
        [
            (index, "A nonnegative integer")
            for index in (setting.n, setting.k, setting.i, setting.j)
        ],
        "Nonnegative integers",
    ),
    define_symbol("I", "The identity matrix"),
    define_symbols(
        [
            (r"\lambda_{\min}", "The least eigenvalue of a symmetric matrix"),
            (r"\lambda_{\max}", "The largest eigenvalue of a symmetric matrix"),
        ],
        "The least and the largest eigenvalue of a symmetric matrix",
    ),
    define_symbol(r"\lambda_i(A)", "The eigenvalues of $A$"),
    define_symbol(r"\mathbf e_i", "The standard basis vectors"),
    define_symbol(["O", r"\Theta"], "At most, and exactly, of this order"),
    define_symbol(
        r"\tilde O", "At most of this order, up to logarithms and problem-dependent constants"
    ),
)
_PATHS = (define_symbol(setting.omega, "A sample path"),)
_MEAN_SQUARE = (
    define_symbol(
        symbols.lam, "The decay rate", r"0 < \lambda < \lambda_{\min}(A + A^\top)", "lemma_4_1"
    ),
    define_symbol(section_4.a, r"The least eigenvalue of $A + A^\top$", page="lemma_4_1"),
    define_symbol(
        section_4.L,
        "The second-order constant of one update",
        r"L = \lambda_{\max}(A^\top A + K_sI)",
        "lemma_4_1",
    ),
    define_symbol(section_4.factor_matrix, "The one-step matrix", page="lemma_4_1"),
    define_symbol(
        section_4.factor,
        "The one-step factor",
        r"\lambda_n = \lVert I - \alpha_n A\rVert^2 + K_s\alpha_n^2",
        "lemma_4_1",
    ),
    define_symbol(
        expectation.weyl_factor, r"The bound (5) on the one-step factor", page="lemma_4_1"
    ),
    define_symbol(
        section_4.m,
        r"The burn-in, after which the one-step factor is at most $e^{-\lambda\alpha_n}$",
        page="lemma_4_1",
    ),
    define_symbol("t_{m+1}", "The ODE time at the end of the burn-in"),
    define_symbol(section_4.mu, "The growth rate during the burn-in", r"\mu = L - a", "lemma_4_1"),
    define_symbol(section_4.K_p, "The cost of the burn-in", page="lemma_4_1"),
    define_symbol(
        section_4.K_p_repaired, "The repaired constant", r"K_p^+ = \max\{1, K_p\}", "lemma_4_1"
    ),
    define_symbol(
        expectation.lemma_4_1,
        "A bound: $B_{k,n}$ is the right side of Lemma 4.1, and $B_n$ that of Theorem 3.1",
        page="lemma_4_1",
    ),
    define_symbols(
        [(section_4.noise_sum, "The noise sum (8)"), (expectation.noise_term, "A term of (8)")],
        "The noise sum (8), and its terms",
        page="theorem_4_2",
    ),
    define_symbol(expectation.theorem_4_2, "The right side of Theorem 4.2", page="theorem_4_2"),
    restrict_entry(
        define_symbol(
            expectation.riemann_bound,
            "The factor that (9) takes out of the noise sum",
            page="theorem_4_3",
        )
    ),
    define_symbol(
        section_4.i0, "The index at which the proof splits the noise sum", page="theorem_4_3"
    ),
    define_symbol(section_4.K_b, "The cost of the noise before $i_0$", page="theorem_4_3"),
    define_symbol(
        expectation.K_b_repaired, "A smaller constant that can replace $K_b$", page="theorem_4_3"
    ),
    restrict_entry(
        define_symbol(
            [expectation.log_K_b_cap_printed, expectation.log_K_b_cap_repaired],
            r"The printed and the repaired upper bound on $\ln K_b$",
            page="theorem_4_3",
        )
    ),
    define_symbol(expectation.theorem_4_3, "The right side of Theorem 4.3", page="theorem_4_3"),
    define_symbol(section_4.K_1, "The constant of the transient term (11)", page="theorem_3_1"),
    define_symbol(section_4.K_2, "The constant of the noise term (12)", page="theorem_3_1"),
)
_CONCENTRATION = (
    define_symbol(
        symbols.lam,
        "The decay rate",
        r"0 < \lambda < \min_i \operatorname{Re}\lambda_i(A)",
        "lemma_A_1",
    ),
    define_symbol(
        symbols.K_lambda,
        "The overshoot constant in (17)",
        r"\lVert e^{-At}\rVert \le K_\lambda e^{-\lambda t}",
        "lemma_A_1",
    ),
    define_symbols(
        [(time, "A time of the ODE") for time in (section_5.time, section_5.s, section_5.tau)],
        "Times of the ODE",
    ),
    restrict_entry(
        define_symbol(section_5.u, "A starting point of the ODE", page="lemma_A_1"), "lemma_5_7"
    ),
    define_symbol(section_5.theta_0, r"The initial iterate, which is not random"),
    define_symbol(section_5.ode_solution, "The solution (15) of the ODE", page="lemma_A_1"),
    define_symbol(section_5.segment_index, r"The last update by time $\tau$", page="lemma_A_1"),
    define_symbol(section_5.theta_bar, "The interpolated iterates (14)", page="lemma_A_1"),
    define_symbol(section_5.zeta_1, "The discretization term (21)", page="lemma_A_1"),
    define_symbol(section_5.zeta_2, "The noise term (22)", page="lemma_A_1"),
    define_symbol(section_5.discretization_error, "The discretization error", page="lemma_A_1"),
    define_symbol(section_5.noise_error, "The accumulated noise", page="lemma_A_1"),
    define_symbol(
        section_5.noise_weight,
        "The weight of the noise of update $k$ at time $t_j$",
        page="lemma_A_1",
    ),
    restrict_entry(
        define_symbol(
            [noise_bounds.decay_low, noise_bounds.decay_high],
            "The lower and the upper bound in (18)",
            page="lemma_A_1",
        )
    ),
    define_symbol(section_5.K_m, "The growth constant of the noise", page="lemma_5_1"),
    define_symbol(noise_bounds.squared_noise, "The constant of Remark 5.2", page="lemma_5_1"),
    define_symbol(noise_bounds.worst_noise, "The right side of Corollary 5.5", page="lemma_5_1"),
    define_symbol(
        section_5.C_star,
        "The size of the fixed point",
        r"C_* = 1 + \lVert\theta^*\rVert",
        "lemma_5_4",
    ),
    define_symbol(
        section_5.R_0,
        "The initial radius",
        r"R_0 = 1 + \lVert\theta_0 - \theta^*\rVert",
        "lemma_5_4",
    ),
    define_symbol(
        section_5.R_wc, "The worst-case radius", r"R_{\mathrm{wc}}(n) = (n+1)C_*R_0", "lemma_5_4"
    ),
    restrict_entry(
        define_symbol(
            noise_bounds.Delta, r"The largest absolute TD error at $\theta^*$", page="lemma_5_4"
        )
    ),
    restrict_entry(
        define_symbol(
            noise_bounds.gain,
            "The most that update $n$ adds to the squared error $x^2$",
            page="lemma_5_4",
        )
    ),
    restrict_entry(
        define_symbol(
            noise_bounds.growth_exponent,
            "The exponent of the true worst-case growth",
            r"\kappa = \gamma^2/16",
            "lemma_5_4",
        )
    ),
    define_symbol(
        section_5.n_0,
        "The index from which the iterates should stay in the large ball",
        page="outline",
    ),
    define_symbol(section_5.n_c, "The index at which the ODE is restarted", page="outline"),
    define_symbol(
        section_5.n_1,
        "The number of updates after $n_0$ until the target accuracy",
        page="lemma_5_6",
    ),
    define_symbol(section_5.n_prime, "The index from which an error is accumulated"),
    define_symbols(
        [
            (concentration.ball_radius, "The radius of the large ball in (19)"),
            (concentration.target_radius, "The radius of the small ball in (20)"),
        ],
        r"The radii, around $\theta^*$, of the large ball in (19) and the small ball in (20)",
        page="lemma_5_6",
    ),
    define_symbol(section_5.good, "The event of staying in the large ball", page="lemma_5_6"),
    define_symbol(section_5.success_event, "The event of interest", page="lemma_5_6"),
    define_symbol(
        section_5.mid_event, "The event (19) of leaving the large ball", page="lemma_5_6"
    ),
    define_symbol(
        section_5.after_event, "The event (20) of missing the small ball", page="lemma_5_6"
    ),
    define_symbol(
        [noise_bounds.discretization, "D"],
        "The bound on the discretization error from $n'$ on",
        page="lemma_5_7",
    ),
    define_symbol(section_5.least_n_0, "The least $n_0$ of Lemma 5.7", page="lemma_5_7"),
    define_symbol(noise_bounds.least_n_c, "The least $n_c$ of Lemma 5.7", page="lemma_5_7"),
    restrict_entry(
        define_symbol(section_5.R, "A threshold for the accumulated noise", page="lemma_5_8"),
        "lemma_5_9",
        "lemma_B_1",
    ),
    define_symbol(section_5.C_m2_slow, r"The noise scale for $\lambda < 1/2$", page="lemma_5_8"),
    define_symbol(section_5.C_m2_fast, r"The noise scale for $\lambda > 1/2$", page="lemma_5_8"),
    define_symbol(
        [noise_bounds.tail_slow, noise_bounds.tail_fast],
        "The right sides of Lemma 5.8",
        page="lemma_5_8",
    ),
    define_symbol(
        section_5.power_n_0,
        "The second lower bound on $n_0$",
        r"n_\lambda = 2^{1/\lambda}",
        "lemma_5_9",
    ),
    restrict_entry(
        define_symbol(
            concentration.ell, "The coefficient in the exponent of a tail sum", page="lemma_5_9"
        ),
        "lemma_B_1",
    ),
    restrict_entry(
        define_symbol(concentration.m, "The first index of a tail sum", page="lemma_5_9"),
        "lemma_B_1",
    ),
    restrict_entry(
        define_symbol(
            [concentration.ell_mid, concentration.ell_after],
            r"The values of $\ell$ in Lemmas 5.9 and B.1",
            page="lemma_5_9",
        ),
        "lemma_B_1",
    ),
    define_symbol(concentration.tail_sum, "The bound on a tail sum", page="lemma_5_9"),
    restrict_entry(
        define_symbol(
            concentration.group_size,
            "The paper's count (31) of the terms in group $i$",
            page="lemma_5_9",
        )
    ),
    restrict_entry(define_symbol(concentration.peak, "The maximum in (32)", page="lemma_5_9")),
    define_symbol(
        [concentration.mid_slow, concentration.mid_slow_printed],
        "The bound that the proof of Lemma 5.9 gives, and the printed one",
        page="lemma_5_9",
    ),
    define_symbol(concentration.after_slow, "The right side of Lemma B.1", page="lemma_B_1"),
    define_symbol(concentration.drift_n_c, "The least $n_c$ of Lemma B.1", page="lemma_B_1"),
    define_symbol(
        [concentration.noise_n_0_slow, concentration.noise_n_c_slow],
        r"The $n_0$ and the $n_c$ that bring each failure probability to $\delta/2$",
        page="theorem_3_5",
    ),
    define_symbols(
        [
            (concentration.N_0, "The value of $n_0$ in the proof of Theorem 3.5"),
            (concentration.N_c, "The value of $n_c$ in the proof of Theorem 3.5"),
            (concentration.N_1, "The value of $n_1$ in the proof of Theorem 3.5"),
        ],
        "The values of $n_0$, $n_c$ and $n_1$ in (38) to (41)",
        page="theorem_3_5",
    ),
    define_symbol(theorem_3_5.start_count, "The length of the initial phase", page="theorem_3_5"),
    define_symbol(
        theorem_3_5.restart_count, "The count at which the ODE is restarted", page="theorem_3_5"
    ),
    define_symbol(
        theorem_3_5.second_phase_count, "The length of the second phase", page="theorem_3_5"
    ),
    define_symbol(
        theorem_3_5.accuracy, r"The accuracy, capped at $2R_{\mathrm{wc}}$", page="theorem_3_5"
    ),
    define_symbol([theorem_3_5.sample_size, "N"], "The sample size", page="theorem_3_5"),
    define_symbol(concentration.order, "The order (39) of the sample size", page="theorem_3_5"),
    restrict_entry(
        define_symbol(
            theorem_3_5.K,
            r"A constant that does not depend on $n$, $\epsilon$ or $\delta$",
            page="theorem_3_5",
        ),
        "theorem_3_6",
    ),
    restrict_entry(
        define_symbol(theorem_3_6.confidence_factor, "The confidence factor", page="theorem_3_6")
    ),
    restrict_entry(
        define_symbol(theorem_3_6.rate_exponent, "The exponent of the rate", page="theorem_3_6")
    ),
)

_SECTION_4_PAGES = ("lemma_4_1", "theorem_4_2", "theorem_4_3", "theorem_3_1")
_SECTION_5_LEMMAS = ("5_1", "5_4", "A_1", "5_6", "5_7", "5_8", "5_9", "B_1")
_SECTION_5_PAGES = (
    "outline",
    *(f"lemma_{number}" for number in _SECTION_5_LEMMAS),
    "theorem_3_5",
    "theorem_3_6",
)
# Where two sections give one symbol a meaning on a page, the later one applies.
SECTIONS = (
    SymbolSection(key="problem", entries=_PROBLEM),
    SymbolSection(key="algorithm", entries=_ALGORITHM),
    SymbolSection(key="general", entries=_GENERAL),
    SymbolSection(
        key="paths", entries=_PATHS, pages=frozenset(_SECTION_4_PAGES + _SECTION_5_PAGES)
    ),
    SymbolSection(key="mean-square", entries=_MEAN_SQUARE, pages=frozenset(_SECTION_4_PAGES)),
    SymbolSection(key="concentration", entries=_CONCENTRATION, pages=frozenset(_SECTION_5_PAGES)),
)


@cache
def get_page_entries(page: str) -> frozendict[str, SymbolEntry]:
    """Return the entries that apply on a page, by the name of each symbol.

    Parameters
    ----------
    page : str
        The name of a notebook.
    """
    entries: dict[str, SymbolEntry] = {}
    for section in SECTIONS:
        if section.pages is None or page in section.pages:
            applicable = [x for x in section.entries if not x.scope or page in x.scope]
            for entry in applicable:
                entries |= dict.fromkeys(map(parse_symbol_name, entry.symbols), entry)
    return frozendict(entries)
