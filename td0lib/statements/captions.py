"""The words of the statement boxes. All their mathematics comes from the statements themselves."""

# By key of `Statement.hypotheses`. Consecutive hypotheses with one name share a row.
HYPOTHESIS_NAMES = frozendict(
    {
        "update": "TD(0) update (1)",
        "steps": "Step sizes",
        "sigma": "Step sizes",
        "polynomial": "Step sizes",
        "start": "Initial iterate",
        "definite": "$A$ is positive definite",
        "mean": "Definition of $A$",
        "adapted": "Martingale noise",
        "centered": "Martingale noise",
        "A1": "Assumption A1",
        "K_s": "Constant of A1",
        "A2": "Assumption A2",
        "discount": "Discount factor",
        "rate": "Decay rate",
        "below": "Decay rate",
        "positive": "Decay rate",
        "slow": "Decay rate",
        "K_lambda": "Decay of the ODE (17)",
        "stability": "Decay of the ODE (17)",
        "burn_in": "Burn-in $m$",
        "m": "Choice of $m$",
        "i0": "Choice of $i_0$",
        "parameters": "Indices and accuracy",
        "n_0": "Choice of $n_0$",
        "n_1": "Range of $n_1$",
        "n_c": "Choice of $n_c$",
        "N_1": "Choice of $n_1$",
        "epsilon": "Accuracy",
        "inside": "Added hypothesis",
        "ell": "Coefficient",
    }
)

# The claims whose order symbols we state as bounds with explicit constants.
EXPLICIT_STATEMENTS = frozenset({"theorem-3.5", "theorem-3.6"})

# The claims that the paper offers as a suggestion, and that our repair contradicts.
SUGGESTIONS = frozenset({"section-6"})

# By statement name, where the subtitle is not the claim's ``about``.
SUBTITLES = frozendict(
    {
        "lemma-4.1/factors": "Bounds on one factor",
        "lemma-4.1/constant": "A lower bound on $K_p$",
        "theorem-4.2/recursion": "One update",
        "lemma-5.6/first_exit": "The first exit from the large ball",
        "lemma-5.8/slow_rate": r"A2 forces $\lambda < 1/2$",
        "lemma-5.9/stretched_tail": "The sum of a stretched exponential",
        "lemma-5.9/geometric_tail": "The sum of an exponential",
        "lemma-A.1/step_times": "The times $t_n$",
        "lemma-A.1/line": "The interpolation between two iterates",
        "lemma-A.1/decay": "The decay of the ODE between two iterates",
        "theorem-3.5/order": "The order of the sample size under A2",
        "theorem-3.5/first_phase": "An early exit is unlikely",
    }
)

_TWO_CONSTANTS = "The paper writes $C_{m2}$ for the constant of either case."
_BOUNDED_STEPS = (
    "The paper also asks that the steps tend to 0 and have an infinite sum; the proof uses neither."
)

# By statement name: how the box differs from the paper's wording.
NOTES = frozendict(
    {
        "lemma-4.1/printed": _BOUNDED_STEPS,
        "lemma-4.1/repaired": "The only change is $K_p^+$ in place of $K_p$.",
        "theorem-4.2/printed": _BOUNDED_STEPS,
        "theorem-4.2/repaired": "The only change is $K_p^+$ in place of $K_p$.",
        "theorem-3.1/printed": "The constants $K_1$ and $K_2$ are (11) and (12).",
        "lemma-5.4/printed": "The paper states the bound for $n > 0$.",
        "corollary-5.3/printed": (
            r"The paper writes $\bar\theta(t_j)$ for $\theta_j$, which is equal by (14). In both "
            "errors it writes $t_{n+1}$, which we read as $t_j$."
        ),
        "lemma-5.8/printed": _TWO_CONSTANTS,
        "lemma-5.9/printed": _TWO_CONSTANTS,
        "lemma-B.1/printed": _TWO_CONSTANTS,
        "lemma-B.1/repaired": "The only change is the last hypothesis.",
        "theorem-3.5/printed": (
            r"The paper states the complement of the first part, with probability at least "
            r"$1 - \delta$, and the second part with $\tilde O$. Here $N(\epsilon, \delta)$ is "
            "explicit: it comes from (40) and (41), rounded up and repaired as this page explains."
        ),
        "theorem-3.6/printed": (
            r"The paper states the complement, with probability at least $1 - \delta$, and writes "
            r"$O$ and $\tilde O$ where this has the constant $K$. Its $N_0(\delta)$ is our "
            r"$n_0(\delta)$."
        ),
    }
)
