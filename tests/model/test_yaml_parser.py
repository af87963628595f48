"""The parser against PyYAML's safe loader, on documents that `yaml.safe_dump` writes."""

import numpy as np
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from td0lib.model.readers.yaml_parser import parse_yaml

SCALARS = st.none() | st.booleans() | st.integers(-(10**20), 10**20) | st.floats()
ARRAYS = st.recursive(SCALARS, lambda items: st.lists(items, max_size=4), max_leaves=6)
NAMES = st.text() | st.sampled_from([None, "no", "null", "None", "~", "010", ".inf", "2020-01-01"])
DUMP_OPTIONS = st.fixed_dictionaries(
    {
        "default_flow_style": st.sampled_from([None, False, True]),
        "default_style": st.sampled_from([None, '"', "'", "|", ">"]),
        "canonical": st.booleans(),
        "explicit_start": st.booleans(),
        "explicit_end": st.booleans(),
        "line_break": st.sampled_from(["\n", "\r\n"]),
        "encoding": st.sampled_from(["utf-8", "utf-16-le"]),
        "width": st.sampled_from([10, 80]),
    }
)


def convert_numbers(value):
    """Convert to floats, as the array parser does. Booleans stay distinct from 0 and 1."""
    if isinstance(value, list):
        return [convert_numbers(item) for item in value]
    if value is None or isinstance(value, bool):
        return repr(value)
    return float(value)


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(array=ARRAYS, states=st.sets(st.integers(0, 99)), name=NAMES, options=DUMP_OPTIONS)
def test_parse_yaml_agrees_with_the_safe_loader(array, states, name, options):
    # The repeated array is written as an anchor and an alias.
    document = {"P": array, "R": array, "terminal": states, "name": name}
    content = yaml.safe_dump(document, **options)
    expected = yaml.safe_load(content)
    parsed = parse_yaml(content, text_keys={"name"})
    assert parsed.keys() == expected.keys()
    assert parsed["name"] == expected["name"]
    assert set(map(int, parsed["terminal"])) == expected["terminal"]
    for key in ("P", "R"):
        np.testing.assert_equal(convert_numbers(parsed[key]), convert_numbers(expected[key]))


def test_parse_yaml_resolves_keywords_as_the_safe_loader_does():
    content = b"[yes, No, ON, off, True, FALSE, Null, ~, .inf, -.Inf, +.INF, .NaN]"
    np.testing.assert_equal(parse_yaml(content), yaml.safe_load(content))


def test_parse_yaml_does_not_read_leading_zeros_as_octal():
    assert float(parse_yaml(b"010")) == 10
