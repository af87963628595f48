"""The mappings of a YAML or JSON file, as the labelled arguments of a `Problem` constructor.

Programs reorder the keys of a mapping, so nothing is ever matched by a key's position.
"""

from collections.abc import Hashable, Mapping

import numpy as np
lazy import pandas as pd

from td0lib.errors import ProblemError
from td0lib.model.limits import MAX_ENTRIES, check_size_limit
from td0lib.model.validation import convert_array

# The keys with one entry per state, which need names if P has them.
_STATE_KEYS = ("R", "Phi", "weights", "start", "policy")
_MAPPING_KEYS = ("P", "theta0", *_STATE_KEYS)


def convert_mappings(fields: Mapping[str, object]) -> dict[str, object]:
    """Replace each mapping by a pandas object, which the constructors align by label.

    Parameters
    ----------
    fields : mapping
        The values of a file, by key.

    Returns
    -------
    dict
        The arguments. If P maps states to actions, they include a policy.

    Raises
    ------
    ProblemError
        If a mapping is malformed, or names and positions are mixed ambiguously.
    """
    P = fields.get("P")
    has_names = isinstance(P, dict) or "states" in fields or "transitions" in fields
    _check_theta0(fields)
    converted = dict(fields)
    if isinstance(P, dict):
        _check_no_positions(fields)
        if _measure_depth(P) == 3:
            converted.setdefault("policy", "uniform")
            converted["action_axis"] = 1
    has_numbered_actions = "action_axis" in fields or "policy" in fields or "s_indices" in fields
    for key, value in fields.items():
        if not isinstance(value, dict):
            continue
        if key not in _MAPPING_KEYS or not has_names:
            raise ProblemError(
                f"{key} must be a number or a list here, not a mapping. To give entries by state "
                "name, list the names under the key states, or write P as a mapping."
            )
        is_by_action = key in ("R", "policy") and _measure_depth(value) > 1
        if is_by_action and has_numbered_actions and not isinstance(P, dict):
            raise ProblemError(f"{key} names actions, so P must too: P[state][action][next state].")
        converted[key] = _convert_mapping(key, value)
    return converted


def _check_no_positions(fields: Mapping[str, object]) -> None:
    """Refuse lists beside a P that is a mapping, whose states have no reliable order."""
    for key in ("states", "action_axis", "s_indices"):
        if key in fields:
            raise ProblemError(f"P is a mapping, which names the states itself. Remove {key}.")
    for key in _STATE_KEYS:
        if isinstance(fields.get(key), list):
            raise ProblemError(
                f"P is a mapping, so {key} must map state names to entries too, not be a list."
            )
    terminal = fields.get("terminal")
    if isinstance(terminal, list) and any(isinstance(entry, bool) for entry in terminal):
        raise ProblemError("P is a mapping, so terminal must list state names, not be a mask.")


def _check_theta0(fields: Mapping[str, object]) -> None:
    """Refuse a theta0 that could be matched to the features only by the order of some keys."""
    Phi = fields.get("Phi")
    has_unordered_features = _measure_depth(Phi) == 2
    if Phi is None:
        has_unordered_features = isinstance(fields.get("P"), dict)
    theta0 = fields.get("theta0")
    if isinstance(theta0, list) and has_unordered_features:
        raise ProblemError("The features are the keys of a mapping, so theta0 must be one too.")
    if isinstance(theta0, dict) and Phi is not None and not has_unordered_features:
        raise ProblemError("The rows of Phi are lists, so theta0 must be a list too.")


def _measure_depth(value: object) -> int:
    """Return the greatest number of nested mappings."""
    if not isinstance(value, dict):
        return 0
    return 1 + max(map(_measure_depth, value.values()), default=0)


def _convert_mapping(key: str, mapping: dict[str, object]) -> pd.Series | pd.DataFrame:
    """Return a Series for one level of keys, and a DataFrame for two or three."""
    depth = _measure_depth(mapping)
    entries = {name: entry for name, entry in mapping.items() if entry not in (None, {})}
    if not entries or depth > 3 or (depth == 1 and key == "P"):
        raise ProblemError(
            f"{key} is not a valid mapping. P maps each state to the probabilities of its next "
            "states, as in {a: {a: 0.5, b: 0.5}}, and R maps it to a reward, as in {a: 1}."
        )
    if depth == 1 and key == "Phi":
        return pd.DataFrame(convert_array(key, list(entries.values())), index=list(entries))
    if depth == 1:
        return pd.Series(entries, dtype=object)
    rows: dict[Hashable, dict[str, object]] = {}
    for name, entry in entries.items():
        inner_mapping = _require_mapping(f"{key}[{name!r}]", entry)
        if depth == 2:
            rows[name] = inner_mapping
            continue
        for action, row in inner_mapping.items():
            rows[name, action] = _require_mapping(f"{key}[{name!r}][{action!r}]", row)
    # An omitted probability or feature is 0, but an omitted reward is an error if it is needed.
    return _build_frame(key, rows, fill_value=np.nan if key == "R" else 0.0)


def _require_mapping(name: str, value: object) -> dict[str, object]:
    """Return `value` if it is a mapping, as the entries beside it are."""
    if not isinstance(value, dict):
        raise ProblemError(f"{name} is {value!r:.40}: it must be a mapping, as the others are.")
    return value


def _build_frame(
    key: str, rows: dict[Hashable, dict[str, object]], fill_value: float
) -> pd.DataFrame:
    """Return one row per mapping, and one column per key of any of them."""
    column_by_name: dict[str, int] = {}
    for row in rows.values():
        for name in row:
            column_by_name.setdefault(name, len(column_by_name))
    check_size_limit(f"entries in {key}", len(rows) * len(column_by_name), MAX_ENTRIES)
    array = np.full((len(rows), len(column_by_name)), fill_value)
    for index, (label, row) in enumerate(rows.items()):
        for name, entry in row.items():
            number = convert_array(f"{key}[{label!r}][{name!r}]", entry)
            if number.ndim:
                raise ProblemError(f"{key}[{label!r}][{name!r}] must be one number, not a list.")
            array[index, column_by_name[name]] = number
    return pd.DataFrame(array, index=pd.Index(list(rows)), columns=list(column_by_name))
