"""A YAML parser that builds only lists, dictionaries and scalars, within fixed size limits.

PyYAML's safe loader is unsuitable for three reasons: it has no limit on the expansion of aliases,
it keeps the last of two equal keys, and it reads ``010`` as 8. Here a decimal number stays a
string, which the array parser converts as it does ``1e-3`` and ``1/3``.
"""

import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

import yaml

from td0lib.errors import ProblemError
from td0lib.model.limits import check_size_limit

MAX_DEPTH = 8
MAX_VALUES = 8_000_000  # Counted with every alias expanded.

_NULL_WORDS = ("", "~", "null")
_KEYWORDS = frozendict(
    {
        **dict.fromkeys((*_NULL_WORDS, "none"), None),
        **dict.fromkeys(("true", "yes", "on"), True),
        **dict.fromkeys(("false", "no", "off"), False),
        **dict.fromkeys((".inf", "+.inf"), math.inf),
        "-.inf": -math.inf,
        ".nan": math.nan,
    }
)

# `yaml.safe_dump` writes these tags for sets, and in its canonical and quoted styles.
_TAG_PREFIX = "tag:yaml.org,2002:"
_DATA_TYPES = ("str", "int", "float", "bool", "null", "timestamp", "seq", "map", "set")
_ALLOWED_TAGS = frozenset({None, "!", *(_TAG_PREFIX + name for name in _DATA_TYPES)})


def parse_yaml(content: bytes, text_keys: Collection[str] = ()) -> object:
    """Parse one YAML document.

    Parameters
    ----------
    content : bytes
        The document, in UTF-8 or UTF-16.
    text_keys : collection of str
        Lowercase keys of the top level whose values are free text at any depth, in which ``no``
        is not a Boolean.

    Returns
    -------
    object
        Nested lists and dictionaries of strings, Booleans, None, infinities and NaN. A set becomes
        a list, and an empty document None.

    Raises
    ------
    ProblemError
        If there is a tag that is not plain data, a duplicate key, an undefined alias or a second
        document, or if `MAX_DEPTH` or `MAX_VALUES` is exceeded.
    yaml.YAMLError
        If the syntax is invalid.
    """
    builder = _DocumentBuilder(text_keys)
    for event in yaml.parse(content, getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
        builder.handle_event(event)
    return builder.get_document()


def resolve_keywords(value: object, names: Collection[object]) -> object:
    """Convert words such as ``no`` in the value of a text key, unless they are names.

    Parameters
    ----------
    value : object
        A scalar, or nested lists of scalars. A mapping is returned as it is.
    names : collection
        The words that stay text.
    """
    if isinstance(value, list):
        return [resolve_keywords(item, names) for item in value]
    if isinstance(value, str) and value not in names:
        return _KEYWORDS.get(value.lower(), value)
    return value


def build_mapping(pairs: Iterable[tuple[object, object]]) -> dict[str, object]:
    """Build a dictionary, rejecting duplicate keys.

    Parameters
    ----------
    pairs : iterable of (key, value)
        The entries, in file order.

    Returns
    -------
    dict

    Raises
    ------
    ProblemError
        If a key is repeated or is not a string.
    """
    mapping = {}
    for key, value in pairs:
        if not isinstance(key, str):
            raise ProblemError(f"A key must be a string, not a {type(key).__name__}.")
        if key in mapping:
            raise ProblemError(f"The key {key:.40} is given twice.")
        mapping[key] = value
    return mapping


@dataclass
class _OpenCollection:
    """A sequence or mapping whose end has not been read. A mapping alternates keys and values."""

    is_mapping: bool = False
    is_set: bool = False
    anchor: str | None = None
    preceding_value_count: int = 0
    items: list[object] = field(default_factory=list)


@dataclass(frozen=True)
class _AnchoredValue:
    """The target of an alias, and the number of values to which it expands."""

    value: object
    value_count: int


class _DocumentBuilder:
    """Assembles values from parser events, with an explicit stack in place of recursion."""

    def __init__(self, text_keys: Collection[str]) -> None:
        self._text_keys = text_keys
        self._stack = [_OpenCollection()]  # The bottom entry collects the documents.
        self._anchors: dict[str | None, _AnchoredValue] = {}
        self._value_count = 0

    def handle_event(self, event: yaml.Event) -> None:
        """Consume one parser event."""
        if isinstance(event, yaml.ScalarEvent):
            _check_tag(event)
            self._append_value(self._resolve_scalar(event), event.anchor, value_count=1)
        elif isinstance(event, yaml.AliasEvent):
            self._expand_alias(event)
        elif isinstance(event, yaml.CollectionStartEvent):
            _check_tag(event)
            self._open_collection(event)
        elif isinstance(event, yaml.CollectionEndEvent):
            self._close_collection()

    def get_document(self) -> object:
        """Return the only non-empty document, or None."""
        documents = [document for document in self._stack[0].items if document is not None]
        check_size_limit("YAML documents", len(documents), 1)
        return documents[0] if documents else None

    def _resolve_scalar(self, event: yaml.ScalarEvent) -> object:
        parent = self._stack[-1]
        if parent.is_mapping and len(parent.items) % 2 == 0:
            return event.value
        root = self._stack[1] if len(self._stack) > 1 else parent
        if root.is_mapping and root.items:
            key = root.items[-1]
            if isinstance(key, str) and key.strip().lower() in self._text_keys:
                return _resolve_text(event)
        return _KEYWORDS.get(event.value.lower(), event.value)

    def _expand_alias(self, event: yaml.AliasEvent) -> None:
        if event.anchor not in self._anchors:
            raise ProblemError(f"The alias *{event.anchor:.40} has no complete anchor before it.")
        target = self._anchors[event.anchor]
        self._append_value(target.value, anchor=None, value_count=target.value_count)

    def _open_collection(self, event: yaml.CollectionStartEvent) -> None:
        check_size_limit("levels of nesting", len(self._stack), MAX_DEPTH)
        collection = _OpenCollection(
            is_mapping=isinstance(event, yaml.MappingStartEvent),
            is_set=event.tag == _TAG_PREFIX + "set",
            anchor=event.anchor,
            preceding_value_count=self._value_count,
        )
        self._stack.append(collection)

    def _close_collection(self) -> None:
        collection = self._stack.pop()
        value: object = collection.items
        if collection.is_mapping:
            pairs = zip(collection.items[::2], collection.items[1::2], strict=True)
            mapping = build_mapping(pairs)
            value = list(mapping) if collection.is_set else mapping
        # The items were counted one by one. They are now counted again, as part of the collection.
        item_count = self._value_count - collection.preceding_value_count
        self._value_count = collection.preceding_value_count
        self._append_value(value, collection.anchor, value_count=item_count + 1)

    def _append_value(self, value: object, anchor: str | None, value_count: int) -> None:
        self._value_count += value_count
        check_size_limit("values, with aliases expanded", self._value_count, MAX_VALUES)
        self._stack[-1].items.append(value)
        if anchor:
            self._anchors[anchor] = _AnchoredValue(value, value_count)


def _resolve_text(event: yaml.ScalarEvent) -> str | None:
    """Return a scalar as written, unless it is YAML's own null."""
    is_plain_null = event.implicit[0] and event.value.lower() in _NULL_WORDS
    if is_plain_null or event.tag == _TAG_PREFIX + "null":
        return None
    return event.value


def _check_tag(event: yaml.ScalarEvent | yaml.CollectionStartEvent) -> None:
    """Reject a tag that asks for anything but plain data."""
    if event.tag in _ALLOWED_TAGS:
        return
    assert event.start_mark is not None
    raise ProblemError(
        f"Line {event.start_mark.line + 1} has the YAML tag {event.tag!r:.80}. Use plain numbers "
        "and lists: convert arrays with .tolist(), and write the file with yaml.safe_dump."
    )
