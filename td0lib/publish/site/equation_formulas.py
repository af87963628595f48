"""The paper's numbered equations as LaTeX.

Whatever the library has as a `Formula`, a definition or a hypothesis is printed from that object.
The rest are intermediate lines of proofs, which are written here.
"""

from dataclasses import dataclass

import sympy as sp

from td0lib.checks.proofs.formulas import Definition
from td0lib.checks.proofs.latex import format_term, split_prefix
from td0lib.statements import section_5, setting
from td0lib.tex import format_latex
from td0lib.theory import symbols
from td0lib.theory.formula import Formula, make_symbol
from td0lib.theory.paper import concentration, expectation
from td0lib.theory.paper import section_5 as lemma_formulas

_R_WC = r"R_{\mathrm{wc}}(n_0)"
_MID_EVENT = r"\mathcal{E}^{\mathrm{mid}}_{n_0,n_1}"
_AFTER_EVENT = r"\mathcal{E}^{\mathrm{after}}_{n_0,n_1}"
_FAILURE_EVENT = r"\mathcal{E}^c(n_0,n_1)"
_NOISE_SUM = r"\sum_{i=0}^{n} e^{-\lambda\sum_{k=i+1}^{n}\alpha_k}\alpha_i^2"
_HALF_RATE_TERM = r"\alpha_i e^{-\frac{\lambda}{2}\sum_{k=i+1}^{n}\alpha_k}"
_TAIL_SUM = r"\sum_{n=n_0}^{\infty} e^{-\ell(n+1)^{2\lambda}}"
_GROUPED_SUM = r"\sum_{i=\lfloor(n_0+1)^{2\lambda}\rfloor}^{\infty}"


@dataclass(frozen=True)
class Equation:
    """A numbered equation of the paper.

    Attributes
    ----------
    number : int
        Its number in the paper.
    title : str
        What it says, as text with ``$TeX$``.
    tex : str
        Its LaTeX, without delimiters.
    note : str
        Its conditions and local symbols, as text with ``$TeX$``.
    """

    number: int
    title: str
    tex: str
    note: str = ""


def list_equations() -> list[Equation]:
    """Return equations (1) to (41), in order."""
    return [
        *_list_setup_equations(),
        *_list_expectation_equations(),
        *_list_ode_equations(),
        *_list_event_equations(),
        *_list_tail_equations(),
        *_list_sample_size_equations(),
    ]


def _format_definition(definition: Definition) -> str:
    """Return a symbol's defining equation."""
    function = definition.function
    assert function.body is not None
    symbol = function(*function.body.parameters)
    return f"{format_term(symbol)} = {format_term(function.body.term)}"


def _format_formula(formula: Formula, **symbol_tex: str) -> str:
    """Return the right side of `formula`, with the named arguments printed as `symbol_tex`."""
    replacements = {name: make_symbol(name, tex) for name, tex in symbol_tex.items()}
    return format_latex(formula(**replacements))


def _list_setup_equations() -> list[Equation]:
    """Return the equations of Section 2."""
    _, update = split_prefix(setting.assume_update()["update"])
    return [
        Equation(1, "The TD(0) update", format_term(update)),
        Equation(
            2,
            "The update as mean plus noise",
            r"\theta_{n+1} = \theta_n + \alpha_n[h(\theta_n) + M_{n+1}]",
            r"Here $h(\theta) = b - A\theta$.",
        ),
        Equation(3, "The martingale noise", _format_definition(setting.noise)),
        Equation(4, "The mean update", r"h(\theta) = -A(\theta - \theta^*)"),
    ]


def _list_expectation_equations() -> list[Equation]:
    """Return the equations of Section 4."""
    weyl_factor = _format_formula(expectation.weyl_factor, step=r"{\alpha_n}")
    riemann_bound = _format_formula(expectation.riemann_bound)
    return [
        Equation(
            5,
            "Weyl's inequality for one step",
            r"\lambda_n \le \lambda_{\max}(I - \alpha_n(A + A^\top)) + \alpha_n^2 L",
            f"The right side equals ${weyl_factor}$.",
        ),
        Equation(
            6,
            "The factor of an early step",
            r"\lambda_n \le e^{\alpha_n\mu}",
            rf"For $n < m$, with $\mu = {_format_formula(expectation.growth)}$.",
        ),
        Equation(
            7,
            "The factor of a late step",
            r"\lambda_n \le e^{-\lambda\alpha_n} e^{-\alpha_n(a - \lambda - \alpha_n L)} "
            r"\le e^{-\lambda\alpha_n}",
            r"For $n \ge m$.",
        ),
        Equation(8, "The accumulated noise", _NOISE_SUM, "The number labels this sum."),
        Equation(
            9,
            "The accumulated noise, by a Riemann sum",
            rf"{_NOISE_SUM} \le {riemann_bound} \sup_{{0\le i\le n}} {_HALF_RATE_TERM}",
        ),
        Equation(
            10,
            "The last term is the largest",
            rf"\sup_{{i_0\le i\le n}} {_HALF_RATE_TERM} \le \frac{{1}}{{(n+1)^\sigma}}",
            r"For $n \ge i_0$, where $i_0$ is larger than $(2\sigma/\lambda)^{1/(1-\sigma)}$.",
        ),
        Equation(
            11,
            "The constant of the transient term",
            f"K_1 = {_format_formula(expectation.K_1_printed)}",
            r"Here $w_0 = \mathbb{E}\lVert\theta_0 - \theta^*\rVert^2$.",
        ),
        Equation(
            12,
            "The constant of the noise term",
            f"K_2 = {_format_formula(expectation.K_2_printed)}",
        ),
    ]


def _list_ode_equations() -> list[Equation]:
    """Return the equations of Section 5 and Appendix A."""
    decay_low = _format_formula(lemma_formulas.decay_low)
    decay_high = _format_formula(lemma_formulas.decay_high)
    return [
        Equation(
            13,
            "The limiting ODE",
            r"\dot\theta(t) = h(\theta(t)) = b - A\theta(t) = -A(\theta(t) - \theta^*)",
        ),
        Equation(14, "The interpolated iterates", _format_definition(section_5.theta_bar)),
        Equation(
            15,
            "The solution of the ODE",
            _format_definition(section_5.ode_solution),
            r"It starts from $u$ at time $s \le t$.",
        ),
        Equation(
            16,
            "The ODE's distance to the fixed point does not grow",
            r"\lVert\theta(t', s, u) - \theta^*\rVert \le \lVert\theta(t, s, u) - \theta^*\rVert",
            r"For $t' \ge t \ge s$ and every $u$.",
        ),
        Equation(
            17,
            "Exponential stability of the ODE",
            format_term(section_5.assume_stability()["stability"]),
            r"This defines $K_\lambda \ge 1$. The paper writes the elapsed time as $t - s$.",
        ),
        Equation(
            18,
            r"The decay as a power of $n$",
            rf"{decay_low} \le e^{{-\lambda(t_{{n+1}} - t_{{k+1}})}} \le {decay_high}",
            r"For $k \le n$.",
        ),
        Equation(
            19,
            "The event of leaving the large ball",
            _format_definition(section_5.mid_event),
            "The paper writes the event as a union over $n$. In this version the number stands "
            "between this definition and the next.",
        ),
        Equation(
            20,
            "The event of missing the small ball",
            _format_definition(section_5.after_event),
            "The paper writes the event as a union over $n$.",
        ),
        Equation(21, "The discretization perturbation", _format_definition(section_5.zeta_1)),
        Equation(22, "The noise perturbation", _format_definition(section_5.zeta_2)),
    ]


def _list_event_equations() -> list[Equation]:
    """Return the equations in the proofs of Lemmas 5.6 and 5.8."""
    good_event = "G_{n_0,n_0+n_1}"
    return [
        Equation(
            23,
            "Splitting one event by another",
            r"\mathcal{E}_1 "
            r"= [\mathcal{E}_2^c \cap \mathcal{E}_1] \cup [\mathcal{E}_2 \cap \mathcal{E}_1] "
            r"\subseteq \mathcal{E}_2^c \cup [\mathcal{E}_2 \cap \mathcal{E}_1]",
            "For any two events.",
        ),
        Equation(
            24,
            "A union, by the first event that occurs",
            r"\bigcup_{k=1}^{m}\mathcal{E}_k "
            r"= \bigcup_{k=1}^{m}\left(\left[\bigcup_{i=1}^{k-1}\mathcal{E}_i\right]^c"
            r"\cap\mathcal{E}_k\right)",
            "For any $m$ events.",
        ),
        Equation(
            25,
            "Failure, split by the good event",
            rf"{_FAILURE_EVENT} \subseteq G^c_{{n_0,n_0+n_1}} "
            rf"\cup [{good_event} \cap {_FAILURE_EVENT}]",
        ),
        Equation(26, "The first part of the failure", rf"G^c_{{n_0,n_0+n_1}} = {_MID_EVENT}"),
        Equation(
            27,
            "The second part of the failure",
            rf"{good_event} \cap {_FAILURE_EVENT} \subseteq {_AFTER_EVENT}",
        ),
        Equation(
            28,
            "The Azuma–Hoeffding bound on the noise",
            r"\Pr\{G_{n_0,n},\ \lVert E^{\mathrm{m}}_{[n',n+1]}\rVert \ge R\} "
            r"\le 2d^2\exp\left(-\frac{R^2}{2d^3\sum_{k=n'}^{n}\beta_{k,n}^2}\right)",
            r"For $n_0 \le n' \le n$ and $R \ge 0$. On $G_{n_0,k}$, $\beta_{k,n}$ bounds the norm "
            r"of the term of $E^{\mathrm{m}}_{[n',n+1]}$ that comes from update $k$.",
        ),
        Equation(
            29,
            "The noise on the good event",
            rf"\lVert M_{{k+1}}\rVert\,\mathbf{{1}}_{{G_{{n_0,k}}}} \le 3K_m {_R_WC}",
            "This version prints the event as $G_k$.",
        ),
    ]


def _list_tail_equations() -> list[Equation]:
    """Return the equations in the proof of Lemma 5.9."""
    lam = symbols.lam
    ell = concentration.ell
    peak = _format_formula(concentration.peak)
    # Lemma 5.9's bound is 2 d^2 times the sum.
    final_bound = format_latex(concentration.mid_slow.expr / (2 * symbols.d**2))
    note = rf"For $\lambda < 1/2$, with $\ell = {_format_formula(concentration.ell_mid)}$."
    return [
        Equation(
            30,
            "The union bound for leaving the large ball",
            rf"\Pr\{{{_MID_EVENT}\}} \le \sum_{{n=n_0}}^{{\infty}}\Pr\left\{{G_{{n_0,n}}, "
            rf"\lVert E^{{\mathrm{{m}}}}_{{[n_0,n+1]}}\rVert > \frac{{{_R_WC}}}{{2}}\right\}}",
        ),
        Equation(
            31,
            r"The tail sum, grouped by $\lfloor(n+1)^{2\lambda}\rfloor$",
            rf"{_TAIL_SUM} \le {_GROUPED_SUM} e^{{-i\ell}} "
            rf"{_format_formula(concentration.group_size)}",
            note,
        ),
        Equation(
            32,
            "The polynomial factor, bounded by its maximum",
            rf"{_TAIL_SUM} \le {format_latex(1 / (2 * lam))} {peak} {_GROUPED_SUM} e^{{-i\ell/2}}",
            note,
        ),
        Equation(
            33,
            "The geometric sum, bounded by an integral",
            rf"{_TAIL_SUM} \le {format_latex(1 / (ell * lam))} {peak} "
            r"e^{-\ell n_0^{2\lambda}/4}",
            note,
        ),
        Equation(
            34,
            r"The tail sum, with the value of $\ell$",
            f"{_TAIL_SUM} "
            r"\le \left(\frac{1-2\lambda}{e}\right)^{\frac{1-2\lambda}{2\lambda}} "
            f"{final_bound}",
            rf"{note} It needs $n_0^{{2\lambda}} \ge 4$.",
        ),
        Equation(
            35,
            "The final bound on the tail sum",
            rf"{_TAIL_SUM} \le {final_bound}",
            note,
        ),
    ]


def _format_first_phase(noise_threshold: Formula) -> str:
    """Return (38) or (40), which differ in the last argument of the maximum."""
    return (
        rf"N_0(\delta) = \max\left\{{{_format_formula(lemma_formulas.least_n_0)}, "
        rf"{_format_formula(concentration.power_n_0)}, {_format_formula(noise_threshold)}\right\}} "
        r"= O\left(\ln\frac{1}{\delta}\right)"
    )


def _list_sample_size_equations() -> list[Equation]:
    """Return the equations in the proofs of Lemma B.1 and Theorem 3.5."""
    order: sp.Expr = concentration.order(L=make_symbol("L", r"[\ln(1/\delta)]"))
    first_order, second_order = map(format_latex, sp.ordered(order.args))
    sample_count = _format_formula(concentration.N_1, R_wc=_R_WC)
    return [
        Equation(
            36,
            r"The ODE's decay after step $n_c$",
            r"\lVert\theta(t, t_{n_c}, \theta_{n_c}) - \theta^*\rVert "
            rf"\le 2K_\lambda e^{{-\lambda(t - t_{{n_c}})}} {_R_WC}",
            r"For $t \ge t_{n_c}$, on the event $G_{n_0,n}$ with $n \ge n_c$.",
        ),
        Equation(
            37,
            "The union bound for missing the small ball",
            rf"\Pr\{{{_AFTER_EVENT}\}} \le \sum_{{n=n_0+n_1}}^{{\infty}}\Pr\left\{{G_{{n_0,n}}, "
            r"\lVert E^{\mathrm{m}}_{[n_c,n+1]}\rVert \ge \frac{\epsilon}{3}\right\}",
        ),
        Equation(
            38,
            r"The choice of $n_0$ for $\lambda > 1/2$",
            _format_first_phase(concentration.noise_n_0_fast),
        ),
        Equation(
            39,
            r"The order of $n_1$ for $\lambda > 1/2$",
            rf"N_1 = \tilde O\left(\max\left\{{{first_order}, {second_order}\right\}}\right)",
            r"Here $N_1$ is (41) at the chosen $n_0$ and $n_c$, and $\tilde O$ hides "
            "problem-dependent constants and polylogarithmic factors.",
        ),
        Equation(
            40,
            r"The choice of $n_0$ for $\lambda < 1/2$",
            _format_first_phase(concentration.noise_n_0_slow),
        ),
        Equation(
            41,
            r"The choice of $n_1$",
            rf"N_1(\epsilon, n_c, n_0) = {sample_count}",
        ),
    ]
