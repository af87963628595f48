import json
import zipfile

import numpy as np
import pytest
import yaml
from numpy.testing import assert_allclose
from scipy import sparse

from td0lib import ProblemError, load
from td0lib.model.readers import files

# Two states that alternate: V0 = 1 + V1 / 2 and V1 = V0 / 2.
VALUES = [4 / 3, 2 / 3]
CHAIN = {"P": [[0, 1], [1, 0]], "R": [1, 0], "gamma": 0.5}
JSON = json.dumps(CHAIN, indent=1)
YAML = "P:\n - [0, 1]\n - [1, 0]\nR: [1, 0]\ngamma: 0.5\n"
SPARSE_P = {"P_shape": [2, 2], "P_row": [0, 1], "P_col": [1, 0], "P_data": [1, 1]}
SPARSE = SPARSE_P | {"R": [1, 0], "gamma": 0.5}
MDP = {
    "P": [[[0, 1], [1, 0]], [[1, 0], [0, 1]]],
    "R": [[1, 9], [0, 9]],
    "policy": [0, 0],
    "action_axis": 0,
    "gamma": 0.5,
}
BARRED_MDP = MDP | {"R": [[1, -np.inf], [0, -np.inf]], "policy": "uniform"}
ONE_ACTION_MDP = CHAIN | {"P": [CHAIN["P"]]}
ALIAS_BOMB = "P: [&a0 [1, 1]" + "".join(f", &a{i + 1} [*a{i}, *a{i}]" for i in range(60)) + "]"


def write_file(directory, name, content):
    path = directory / name
    if isinstance(content, dict):
        np.savez_compressed(path, **content)
    elif isinstance(content, bytes):
        path.write_bytes(content)
    else:
        path.write_bytes(content.encode())
    return path


VALID_FILES = [
    ("a.json", JSON),
    ("a.JSON", JSON.upper().replace("\n", "\r\n").encode("utf-8-sig")),
    ("a.json", JSON.encode("utf-16")),
    ("a.json", json.dumps(CHAIN | {"gamma": "1/2", "R": ["1e0", " 0"], "Phi": None})),
    ("a.json", json.dumps(CHAIN | {"Phi": "None", "policy": None})),
    ("a.json", json.dumps(SPARSE)),
    ("a.json", json.dumps(SPARSE | {"P": None})),
    ("a.json", json.dumps(MDP)),
    ("a.json", json.dumps(BARRED_MDP)),
    ("a.json", json.dumps(ONE_ACTION_MDP | {"policy": None})),
    ("a.yaml", YAML),
    ("a.yml", YAML.lower().replace("\n", "\r\n").encode("utf-8-sig")),
    ("a.yaml", YAML.encode("utf-16")),
    ("a.yaml", "---\nP: [[0, 010/10], &r [1, 0]]\nR: *r\ngamma: 5e-1\nPhi:\n"),
    ("a.yaml", YAML + "terminal: [false, false]\nPhi: None\nname:"),
    ("a.yaml", yaml.safe_dump(BARRED_MDP)),
    ("a.yaml", yaml.safe_dump(BARRED_MDP, canonical=True)),
    ("a.npz", CHAIN | {"name": "a"}),
    ("a.npz", CHAIN | {"name": b"a", "Phi": None, "start": "None"}),
    ("a.npz", SPARSE),
    ("a.npz", MDP | {"gamma": [0.5]}),
    ("a.npz", BARRED_MDP),
    ("a.npz", BARRED_MDP | {"policy": [b"uniform"]}),
    ("a.npz", ONE_ACTION_MDP | {"policy": None}),
]


@pytest.mark.parametrize(("name", "content"), VALID_FILES, ids=range(len(VALID_FILES)))
def test_load_accepts_equivalent_spellings(tmp_path, name, content):
    problem = load(write_file(tmp_path, name, content))
    assert_allclose(problem.values, VALUES)
    assert problem.name == "a"


@pytest.mark.parametrize("terminal", ["[no, no, yes]", "[Off, Off, On]", "!!set {2: null}", "2"])
def test_load_reads_yaml_terminal_states(tmp_path, terminal):
    content = f"P: [[0, 1, 0], [0, 0, 1], [1, 0, 0]]\nR: [1, 2, 0]\ngamma: 1\nterminal: {terminal}"
    assert_allclose(load(write_file(tmp_path, "a.yaml", content)).values, [3, 2, 0])


def test_load_ignores_sparse_nan_at_a_terminal_state(tmp_path):
    fields = SPARSE | {"P_data": [1, np.nan], "terminal": [1]}
    assert_allclose(load(write_file(tmp_path, "a.npz", fields)).values, [1, 0])


@pytest.mark.parametrize("name", ["no", "true", "None", "010", ".inf"])
def test_load_keeps_a_yaml_name_as_written(tmp_path, name):
    assert load(write_file(tmp_path, "a.yaml", f"{YAML}Name: {name}")).name == name


# Every key of the first file format. Do not edit: files like these must always load.
# The episode is 0 -> 1 -> end with rewards 1 and 2, so V = (2, 2) and theta* = (1, 4).
VERSION_1_FIELDS = {
    "P_shape": [3, 3],
    "P_row": [0, 0, 1, 2],
    "P_col": [1, 1, 0, 2],
    "P_data": [0.5, 0.5, 1, 1],
    "R": [1, 9, 2],
    "s_indices": [0, 0, 1],
    "a_indices": [0, 1, 0],
    "policy": [0, 0, 0],
    "Phi": [[2, 0], [0, 0.5], [0, 0]],
    "gamma": 0.5,
    "terminal": [2],
    "start": 0,
    "weights": [1, 3, 0],
    "theta0": [5, 6],
    "name": "episode",
}
VERSION_1_YAML = """\
p:
  - [[0, 1, 0], [0, 0, 1], &end [0, 0, 1]]  # action 0
  - [[1, 0, 0], [1/3, 2/3, 0], *end]        # action 1
r: [[1, 9], [2, -inf], [0, 0]]
Action_Axis: 0
policy: [0, 0, 0]
Phi: [[2, 0], [0, 5e-1], [0, 0]]
gamma: "1/2"
terminal: [false, false, true]
start: [1, 0, 0]
weights: [010, 30, 0]
theta0: [5, 6]
s_indices: ~
name: episode
"""


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json", json.dumps(VERSION_1_FIELDS)),
        ("a.yaml", VERSION_1_YAML),
        ("a.npz", VERSION_1_FIELDS),
    ],
    ids=["json", "yaml", "npz"],
)
def test_load_reads_version_1_files(tmp_path, name, content):
    problem = load(write_file(tmp_path, name, content))
    assert_allclose(problem.theta_star, [1, 4])
    assert_allclose(problem.nu, [0.25, 0.75, 0])
    assert_allclose(problem.start, [1, 0, 0])
    assert_allclose(problem.theta0, [5, 6])
    assert problem.name == "episode"


INVALID_FILES = [
    ("a.json", JSON.replace("gamma", "gama"), "Did you mean 'gamma'"),
    ("a.json", JSON.replace('"R"', '"p"'), "P is given twice"),
    ("a.json", JSON[:-5], "line"),
    ("a.json", "// A chain\n" + JSON, "Line 1 has '// A chain'"),
    ("a.json", "", "is empty"),
    ("a.yaml", "name:\N{NO-BREAK SPACE}a\n" + YAML, "Line 2 has 'P:'"),
    ("a.yaml", "```yaml\n" + YAML, "Line 1 has '```yaml'"),
    ("a.json", JSON.replace("gamma", "discount"), "'discount'. Choose from: P, R, gamma"),
    ("a.json", "[1]", "map keys"),
    ("a.json", '{"P": [[1]]}', "lacks R"),
    ("a.json", "[" * 200_000, "nested too deeply"),
    ("a.json", json.dumps(CHAIN | {"R": [1, None]}), r"R\[1\] is None"),
    ("a.json", json.dumps(CHAIN | {"R": json.loads("[" * 100 + "]" * 100)}), "R"),
    ("a.json", json.dumps(CHAIN | {"start": {"0": 1}}), "start must be .* not a mapping"),
    ("a.json", json.dumps(CHAIN | {"name": ["a"]}), "name must be a string"),
    ("a.json", json.dumps(SPARSE | {"P_shape": [1e12, 1e12]}), "Too many"),
    ("a.json", json.dumps(SPARSE | {"P_col": [1, 2]}), "P_col holds 2"),
    ("a.json", json.dumps(SPARSE | CHAIN), "either P"),
    ("a.yaml", YAML + "gamma: 0.9", "gamma is given twice"),
    ("a.yaml", YAML + "---\n" + YAML, "documents"),
    ("a.yaml", YAML.replace("0.5", "0,5"), "not '0,5'"),
    ("a.yaml", YAML + "[1]: 2", "key must be a string"),
    ("a.yaml", "P: !!python/object/apply:print [ran]", "tag"),
    ("a.yaml", yaml.dump({"P": np.eye(2)}), "tolist"),
    ("a.yaml", "P: " + "[" * 200_000, "nesting"),
    ("a.yaml", "P: &a [*a]", "anchor"),
    ("a.yaml", ALIAS_BOMB, "aliases"),
    ("a.yaml", "", "map keys"),
    ("a.npz", CHAIN | {"R": np.array([1, 0], dtype=object)}, "R is a pickled"),
    ("a.npz", CHAIN | {"P": sparse.csr_matrix(np.eye(2))}, "P is a pickled.*P_shape"),
    ("a.npz", CHAIN | {"start": {0: None}}, "start is a pickled"),
    ("a.npz", {"state": [0], "reward": [1], "next_state": [0]}, "log as CSV"),
    ("a.json", '{"obs": [0], "rewards": [1], "Next_Obs": [0]}', "from_transitions"),
    ("a.npz", b"text", "Not a readable"),
    ("a.txt", "1", "must end in"),
]


@pytest.mark.parametrize(
    ("name", "content", "message"), INVALID_FILES, ids=range(len(INVALID_FILES))
)
def test_load_names_the_file_and_the_cause(tmp_path, name, content, message):
    with pytest.raises(ProblemError, match=f"{name}: .*{message}"):
        load(write_file(tmp_path, name, content))


def test_load_rejects_a_missing_file(tmp_path):
    with pytest.raises(ProblemError, match="does not exist"):
        load(tmp_path / "a.json")


def test_load_rejects_an_oversized_file(tmp_path):
    with (tmp_path / "a.json").open("wb") as file:
        file.truncate(files.MAX_BYTES[".json"] + 1)
    with pytest.raises(ProblemError, match="Too many bytes"):
        load(tmp_path / "a.json")


def test_load_rejects_an_oversized_uncompressed_archive(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", {".npz": 10_000})
    with pytest.raises(ProblemError, match="once uncompressed"):
        load(write_file(tmp_path, "a.npz", {"P": np.zeros(10_000)}))


def test_load_rejects_an_array_header_larger_than_its_data(tmp_path):
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**14,)}
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive, archive.open("P.npy", "w") as member:
        np.lib.format.write_array_header_1_0(member, header)
    with pytest.raises(ProblemError, match="Not a readable"):
        load(tmp_path / "a.npz")
