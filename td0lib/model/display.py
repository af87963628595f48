"""A problem described for its user: its notes, and its HTML table for Jupyter."""

from html import escape

import numpy as np

from td0lib.errors import ProblemError
from td0lib.model.axis import Axis
lazy from td0lib.model.assumptions import check_positive_definite
lazy from td0lib.model.problem import Problem

MAX_DISPLAYED_ENTRIES = 8  # of theta*, to fit one line


def collect_notes(problem: Problem) -> tuple[str, ...]:
    """Return what was assumed in reading a problem, then what is unusual about it.

    Parameters
    ----------
    problem : Problem
        The problem.

    Returns
    -------
    tuple of str
        The notes, as plain text.
    """
    notes = list(problem.loading_notes)
    if problem.logged_transition_count is None:
        notes += _collect_sampling_notes(problem)
    try:
        notes += _collect_feature_notes(problem)
    except ProblemError as error:
        notes.append(str(error))
    return tuple(notes)


def _collect_sampling_notes(problem: Problem) -> list[str]:
    """Return the notes on the state distribution of a chain."""
    notes = []
    is_never_drawn = problem.table.nonterminal_mask & (problem.nu == 0)
    if is_never_drawn.any():
        states = Axis("state", len(problem.nu), problem.state_labels)
        notes.append(
            f"The states {states.format_mask(is_never_drawn)}, {is_never_drawn.sum():,} in all, "
            "are transient, unreachable or unweighted, and are never drawn. `values` is not "
            "fitted there; `true_values` is exact."
        )
    if not problem.on_policy:
        notes.append("The weights are off-policy, so A need not be positive definite.")
    return notes


def _collect_feature_notes(problem: Problem) -> list[str]:
    """Return the notes on the span and the fixed point."""
    notes = []
    if problem.rank < problem.d:
        notes.append(
            f"The {problem.d:,} features have rank {problem.rank:,} on the states that are drawn. "
            "Errors are measured on their span, from the least-norm theta*."
        )
    if problem.has_nearly_dependent_features:
        notes.append(
            "The features are nearly dependent on the states that are drawn, so theta* is "
            "sensitive to their last digits and TD(0) approaches it slowly."
        )
    if problem.theta_offset.any():
        notes.append("Part of theta0 is never updated yet enters the targets, so theta* keeps it.")
    if problem.singular:
        notes.append("A is singular to working precision, so its fixed point is not unique.")
    if problem.logged_transition_count is not None and not problem.on_policy:
        try:
            check_positive_definite(problem)
        except ProblemError as error:
            notes.append(str(error))
    return notes


def render_problem_html(problem: Problem) -> str:
    """Return a summary of a problem as an HTML table.

    Parameters
    ----------
    problem : Problem
        The problem.

    Returns
    -------
    str
        The table, with the user's text escaped.
    """
    A2_status = "holds" if problem.satisfies_A2 else "fails"
    rows = [
        ("States", f"{len(problem.nu):,}, of which {np.count_nonzero(problem.nu):,} are drawn"),
        ("Features", _describe_features(problem)),
        ("Discount", f"{problem.gamma:.12g}"),
        ("Weights", _describe_weights(problem)),
        (
            "Assumption A2",
            f"{A2_status}: feature norms reach {problem.feature_bound:.3g} (limit 1/2), "
            f"rewards {problem.reward_bound:.3g} (limit 1)",
        ),
        ("θ*", _describe_theta_star(problem)),
    ]
    rows += [("Note", note) for note in problem.notes]
    name_row = _render_row("Problem", f"<code>{escape(problem.name)}</code>")
    body = "".join(_render_row(heading, escape(text)) for heading, text in rows)
    # These classes keep MathJax 2 and 3 from reading dollar signs in labels as formulas.
    return f'<table class="tex2jax_ignore mathjax_ignore">{name_row}{body}</table>'


def _render_row(heading: str, content: str) -> str:
    """Return one left-aligned row, from content that is HTML already."""
    style = 'style="text-align:left"'
    return f"<tr><th {style}>{heading}</th><td {style}>{content}</td></tr>"


def _describe_weights(problem: Problem) -> str:
    """Return how states are drawn."""
    if problem.logged_transition_count is not None:
        return f"uniform over {problem.logged_transition_count:,} logged transitions"
    return "on-policy" if problem.on_policy else "off-policy"


def _describe_features(problem: Problem) -> str:
    """Return the number of features, and their rank if it can be computed."""
    try:
        return f"{problem.d:,}, of rank {problem.rank:,}"
    except ProblemError:
        return f"{problem.d:,}"


def _describe_theta_star(problem: Problem) -> str:
    """Return the first entries of theta*, or the reason that there is none."""
    try:
        texts = [f"{entry:.4g}" for entry in problem.theta_star[:MAX_DISPLAYED_ENTRIES]]
    except ProblemError as error:
        return str(error)
    if problem.d > MAX_DISPLAYED_ENTRIES:
        texts.append("…")
    return ", ".join(texts)
