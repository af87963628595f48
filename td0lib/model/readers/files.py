"""Problem files as dictionaries. Nothing in a file is executed, and its size is bounded."""

import json
import pickletools
import zipfile
import zlib
from collections.abc import Collection, Mapping
from itertools import islice
from pathlib import Path
from typing import IO

import numpy as np
import yaml
from scipy import sparse

from td0lib.errors import ProblemError, make_unknown_name_error
from td0lib.model.limits import MAX_ENTRIES, MAX_STATES, check_size_limit
from td0lib.model.readers.named_states import convert_mappings
from td0lib.model.readers.yaml_parser import MAX_DEPTH, build_mapping, parse_yaml, resolve_keywords
from td0lib.model.validation import convert_array, parse_indices, parse_vector

MAX_BYTES = frozendict(
    {".json": 32_000_000, ".yaml": 16_000_000, ".yml": 16_000_000, ".npz": 512_000_000}
)

REQUIRED_KEYS = ("P", "R")
LOG_KEYS = ("gamma", "Phi", "theta0", "name", "transitions")
MDP_KEYS = ("policy", "action_axis", "s_indices", "a_indices")
KEYS = (*REQUIRED_KEYS, *LOG_KEYS, "states", "terminal", "start", "weights", *MDP_KEYS)
# In YAML, a state or an action may be named "on" or "no".
_NAME_KEYS = ("terminal", "start", "policy")
_TEXT_KEYS = frozenset({"name", "transitions", "states", *_NAME_KEYS})
SPARSE_KEYS = frozendict(
    {key: (f"{key}_shape", f"{key}_row", f"{key}_col", f"{key}_data") for key in ("P", "R", "Phi")}
)
_LOG_COLUMN_PREFIXES = ("next_state", "next_obs", "next_phi")
_KEYS_BY_LOWERCASE = frozendict(
    {key.lower(): key for group in (KEYS, *SPARSE_KEYS.values()) for key in group}
)

_EXCERPT_LENGTH = 60  # A whole file may be one line.
_DECODING_ERRORS = (
    ValueError,
    OSError,
    EOFError,
    MemoryError,
    RuntimeError,
    yaml.YAMLError,
    zipfile.BadZipFile,
    zlib.error,
)

# How the pickle of `np.array(None)` ends, apart from memoization: its data is the list [None].
_PICKLED_NONE_OPCODES = ["EMPTY_LIST", "NONE", "APPEND", "TUPLE", "BUILD", "STOP"]
_PICKLED_NONE_MAX_BYTES = 1000  # It takes about 150.


def read_problem_file(path: Path) -> dict[str, object]:
    """Read the arguments of a `Problem` constructor from a file.

    Parameters
    ----------
    path : Path
        A ``.json``, ``.yaml``, ``.yml`` or ``.npz`` file.

    Returns
    -------
    dict
        The values that are not null, under their names in `KEYS`, with sparse matrices assembled.
        It has a key of `MDP_KEYS` exactly if the file describes an MDP, and only `LOG_KEYS` if
        it names a log.

    Raises
    ------
    ProblemError
        If the file is missing, malformed or larger than `MAX_BYTES`, or if a key is unknown,
        repeated or missing.
    """
    document = _decode_file(path)
    if not isinstance(document, dict):
        raise ProblemError("The file must map keys to values, with at least P, R and gamma.")
    all_fields = build_mapping(zip(_normalize_keys(document), document.values(), strict=True))
    state_names = _list_state_names(all_fields)
    if path.suffix.lower() in (".yaml", ".yml"):
        for key in all_fields.keys() & _NAME_KEYS:
            all_fields[key] = resolve_keywords(all_fields[key], state_names)
    fields = _drop_null_fields(all_fields, state_names)
    if isinstance(fields.get("name"), list | dict):
        raise ProblemError("name must be a string.")
    fields = convert_mappings(fields)
    for key, part_keys in SPARSE_KEYS.items():
        if any(part_key in fields for part_key in part_keys):
            fields[key] = _pop_sparse_matrix(fields, key)
    _check_required_keys(fields)
    if "policy" in all_fields and _count_axes(fields.get("P")) == 3:
        fields.setdefault("policy", "uniform")  # As for policy=None in Python.
    return fields


def _decode_file(path: Path) -> object:
    """Check the file's type and size, and decode it."""
    suffix = path.suffix.lower()
    if suffix not in MAX_BYTES:
        raise ProblemError(f"A problem file must end in one of .csv, .tsv, {', '.join(MAX_BYTES)}.")
    if not path.is_file():
        raise ProblemError("The file does not exist.")
    byte_count = path.stat().st_size
    if byte_count == 0:
        raise ProblemError("The file is empty. It must map keys to values: P, R and gamma.")
    check_size_limit(f"bytes in a {suffix} file", byte_count, MAX_BYTES[suffix])
    try:
        if suffix == ".npz":
            return _read_npz(path)
        if suffix == ".json":
            return json.loads(path.read_bytes(), object_pairs_hook=build_mapping)
        return parse_yaml(path.read_bytes(), text_keys=_TEXT_KEYS)
    except ProblemError:
        raise
    except RecursionError:
        raise ProblemError(
            f"Lists are nested too deeply. The limit is {MAX_DEPTH} levels."
        ) from None
    except _DECODING_ERRORS as error:
        reason = " ".join(str(error).split())
        excerpt = _quote_invalid_line(path, error)
        raise ProblemError(f"Not a readable {suffix} file: {reason:.300}{excerpt}") from None


def _quote_invalid_line(path: Path, error: Exception) -> str:
    """Quote the text around a syntax error, with invisible characters escaped."""
    if isinstance(error, json.JSONDecodeError):
        line_index = error.lineno - 1
        column = error.colno - 1
    elif isinstance(error, yaml.MarkedYAMLError) and error.problem_mark is not None:
        line_index = error.problem_mark.line
        column = error.problem_mark.column
    else:
        return ""
    with path.open(errors="replace") as lines:
        line = next(islice(lines, line_index, None), "").rstrip("\n")
    start = max(0, column - _EXCERPT_LENGTH // 2)
    return f". Line {line_index + 1} has {line[start : start + _EXCERPT_LENGTH]!r}."


def _normalize_keys(written_keys: Collection[str]) -> list[str]:
    """Return the canonical spelling of each key, unless they are the columns of a log."""
    if any(key.strip().lower().startswith(_LOG_COLUMN_PREFIXES) for key in written_keys):
        raise ProblemError(
            "The keys are the columns of a log. Save a log as CSV, with the columns state, reward "
            "and next_state, or pass its arrays to Problem.from_transitions."
        )
    return [_normalize_key(key) for key in written_keys]


def _normalize_key(written_key: str) -> str:
    """Return the canonical spelling of a key that is written in any letter case."""
    key = _KEYS_BY_LOWERCASE.get(written_key.strip().lower())
    if key is None:
        raise make_unknown_name_error("key", written_key, KEYS)
    return key


def _list_state_names(fields: Mapping[str, object]) -> set[str]:
    """Return the names under the key states, or in the keys of a P that is a mapping."""
    names: set[str] = set()
    states = fields.get("states")
    if isinstance(states, list):
        names.update(map(str, states))
    pending = [fields.get("P")]
    while pending:
        value = pending.pop()
        if isinstance(value, dict):
            names.update(value)
            pending.extend(value.values())
    return names


def _drop_null_fields(fields: Mapping[str, object], state_names: set[str]) -> dict[str, object]:
    """Drop the fields that are null, or that spell Python's None as a string."""
    non_null_fields = {}
    for key, value in fields.items():
        spells_none = isinstance(value, str) and value.lower() == "none"
        is_name = key == "name" or (key in _NAME_KEYS and spells_none and value in state_names)
        if value is not None and (is_name or not spells_none):
            non_null_fields[key] = value
    return non_null_fields


def _check_required_keys(fields: Mapping[str, object]) -> None:
    """Require a chain or an MDP, or else a log and no key that a log cannot use."""
    if "transitions" in fields:
        other_keys = [key for key in fields if key not in LOG_KEYS]
        if other_keys:
            raise ProblemError(
                f"The file names a log in transitions, so it cannot give {', '.join(other_keys)}. "
                f"It may have the keys {', '.join(LOG_KEYS)}."
            )
        return
    missing_keys = [key for key in REQUIRED_KEYS if key not in fields]
    if missing_keys:
        raise ProblemError(
            f"The file must give P, R and gamma, but it lacks {' and '.join(missing_keys)}."
        )


def _count_axes(value: object) -> int:
    """Return the number of axes of an array, or the depth of a nested list's first entry."""
    axis_count = 0
    while isinstance(value, list) and value:
        value = value[0]
        axis_count += 1
    return axis_count + getattr(value, "ndim", 0)


def _pop_sparse_matrix(fields: dict[str, object], key: str) -> object:
    """Remove the four coordinate-format fields of `key`, and return the matrix that they define."""
    part_keys = SPARSE_KEYS[key]
    if key in fields or not all(part_key in fields for part_key in part_keys):
        raise ProblemError(f"Give either {key}, or all of {', '.join(part_keys)}.")
    shape_key, row_key, column_key, data_key = part_keys

    shape = parse_vector(shape_key, fields.pop(shape_key), 2, "axis")
    check_size_limit(f"columns in {key}", shape[1], MAX_STATES)
    row_count, column_count = parse_indices(shape_key, shape, MAX_ENTRIES, "sizes")

    data = convert_array(data_key, fields.pop(data_key)).ravel()
    rows = parse_vector(row_key, fields.pop(row_key), len(data), "stored number")
    columns = parse_vector(column_key, fields.pop(column_key), len(data), "stored number")
    row_indices = parse_indices(row_key, rows, row_count, "rows")
    column_indices = parse_indices(column_key, columns, column_count, "columns")
    return sparse.coo_array((data, (row_indices, column_indices)), shape=(row_count, column_count))


def _read_npz(path: Path) -> dict[str, object]:
    """Read every array of an archive, after checking the keys and the uncompressed size."""
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        keys = _normalize_keys([member.filename.removesuffix(".npy") for member in members])
        uncompressed_size = sum(member.file_size for member in members)
        check_size_limit("bytes once uncompressed", uncompressed_size, MAX_BYTES[".npz"])
        pairs = []
        for key, member in zip(keys, members, strict=True):
            with archive.open(member) as stream:
                pairs.append((key, _read_npy(stream, key)))
    return build_mapping(pairs)


def _read_npy(stream: IO[bytes], key: str) -> object:
    """Read one array. `np.savez` wraps a string or None in an array, which is undone here."""
    if _is_pickled_none(stream):
        return None
    stream.seek(0)
    try:
        array = np.lib.format.read_array(stream, allow_pickle=False)
    except ValueError as error:
        if "allow_pickle" not in str(error):
            raise
        remedy = "Save it as a rectangular array of numbers"
        if key in SPARSE_KEYS:
            remedy += f", or a sparse matrix as {', '.join(SPARSE_KEYS[key])}"
        raise ProblemError(f"{key} is a pickled object, which is never loaded. {remedy}.") from None
    if array.dtype.kind == "S":
        array = np.strings.decode(array, "utf-8", "replace")
    if array.dtype.kind == "U" and array.size == 1 and array.ndim <= 1:
        return array.item()
    return array


def _is_pickled_none(stream: IO[bytes]) -> bool:
    """Recognize `np.array(None)` by disassembling its pickle, which executes nothing."""
    if np.lib.format.read_magic(stream) != (1, 0):
        return False
    shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
    if shape != () or dtype != np.object_:
        return False
    payload = stream.read(_PICKLED_NONE_MAX_BYTES + 1)
    if len(payload) > _PICKLED_NONE_MAX_BYTES:
        return False
    opcodes = [opcode.name for opcode, _, _ in pickletools.genops(pickletools.optimize(payload))]
    return opcodes[-len(_PICKLED_NONE_OPCODES) :] == _PICKLED_NONE_OPCODES
