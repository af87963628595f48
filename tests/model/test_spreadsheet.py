"""CSV logs and transition matrices, in the forms that spreadsheets and scripts save."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from td0lib import Problem, ProblemError, load
from td0lib.model.readers.spreadsheet import file, log, table

# At gamma = 1/2: V(b) = (-0.5 + V(b) / 2 + 1250.5) / 2 and V(a) = 1.5 + V(b) / 2.
LOG = "state,reward,next_state,terminated\na,1.5,b,False\nb,-0.5,b,False\nb,1250.5,,True\n"
LOG_VALUES = [1.5 + 1250 / 3, 2500 / 3]
MATRIX = ",sun,rain,reward\nsun,0.7,0.3,1.5\nrain,0.4,0.6,0\n"
MATRIX_VALUES = np.linalg.solve(np.eye(2) - np.array([[0.7, 0.3], [0.4, 0.6]]) / 2, [1.5, 0])
HEADER = "state,reward,next_state\n"


@pytest.fixture
def load_text(tmp_path):
    def load_text(content, gamma=0.5):
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load(path, gamma=gamma)

    return load_text


FORMS = {
    "clean": str,
    "byte-order mark": lambda text: "\ufeff" + text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "semicolons": lambda text: text.replace(",", ";"),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "tabs": lambda text: text.replace(",", "\t"),
    "padding": lambda text: text.replace(",", " , "),
    "upper case": str.upper,
    "blank rows": lambda text: text.replace("\n", "\n\n,,,\n \n"),
    "title": lambda text: 'Reward,,,\n"Saved on\nMonday; by me"\n\n' + text,
    "trailing delimiter": lambda text: text.replace("\n", ",\n"),
    "empty first column": lambda text: "," + text.replace("\n", "\n,"),
    "unit": lambda text: text.replace("reward", "Reward (USD)"),
    "quoted decimal commas": lambda text: (
        '"'
        + text.replace(",", '"|"').replace(".", ",").replace("|", ",").replace("\n", '"\n"')
        + '"'
    ),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("content", "expected"), [(LOG, LOG_VALUES), (MATRIX, MATRIX_VALUES)], ids=["log", "matrix"]
)
def test_load_reads_spreadsheet_forms(load_text, content, expected, form):
    assert_allclose(load_text(FORMS[form](content)).values, expected)


@pytest.mark.parametrize(
    ("cell", "other_cell", "expected"),
    [
        ("1.234", "0.5", 1.234),
        ("1.234", "0,5", 1234),
        ("1,234", "0,5", 1.234),
        ("1,234", "0.5", 1234),
        ("1.234,5", "0", 1234.5),
        ("1\xa0234,5", "0", 1234.5),
        ("1,234,567", "0", 1234567),
        ("0,125", "0", 0.125),
        ("−2,5e-1", "0", -0.25),
        ("($1,234.50)", "0", -1234.5),
        ("12,5 %", "0", 0.125),
        ("1/4", "0", 0.25),
        ("1e3", "0", 1000),
    ],
)
def test_load_reads_number_formats(load_text, cell, other_cell, expected):
    problem = load_text(f"state;reward;next_state\na;{cell};b\nb;{other_cell};a\n")
    assert problem.reward[0] == expected


def test_load_finds_a_decimal_mark_after_the_first_chunk(load_text, monkeypatch):
    monkeypatch.setattr(table, "CHUNK_CELLS", 8)
    problem = load_text("state;reward;next_state\n" + "a;1,000;a\n\n" * 5 + "a;0,5;a\n")
    assert_array_equal(problem.reward, [0.5, 1])


@pytest.mark.parametrize(
    ("rows", "labels"),
    [
        ("NA,1,None\nNone,0,NA", ("NA", "None")),
        ("01,1,1\n1,0,01", ("01", "1")),
        ("2,1,1.0\n1,0,2.0", (1, 2)),
        ("1.10,1,1.1\n1.1,0,1.10", ("1.10", "1.1")),
        ('"(0, 1)",1,<b>é\n<b>é,0,"(0, 1)"', ("(0, 1)", "<b>é")),
        ("reward,1,TRUE\nTRUE,0,reward", ("reward", "TRUE")),
    ],
)
def test_load_keeps_labels_as_written(load_text, rows, labels):
    assert load_text(HEADER + rows).state_labels == labels


def test_load_reads_a_log_that_pandas_saved(load_text):
    frame = pd.DataFrame(
        {
            "action": ["up", "up", "down"],
            "next_state": [1, 0, None],
            "state": [0, 1, 1],
            "reward": [0.1, 1 / 3, -2],
            "terminated": [0.0, 0.0, 1.0],
            "truncated": [False, True, False],
        }
    )
    problem = load_text(frame.to_csv())
    expected = Problem.from_transitions(
        frame.state, frame.reward, frame.next_state, None, 0.5, frame.terminated
    )
    assert_array_equal(problem.theta_star, expected.theta_star)
    assert problem.notes[-1] == "The columns {'action', 'truncated'} are not used."


@pytest.mark.parametrize("prefix", ["phi_", "state_"])
def test_load_reads_feature_columns(load_text, prefix):
    phi, phi_next = np.random.default_rng(0).normal(size=(2, 40, 2))
    terminated = np.arange(40) % 7 == 0
    columns = {f"{prefix}x": phi[:, 0], f"{prefix}y": phi[:, 1], "reward": phi[:, 0] ** 2}
    columns |= {f"next_{prefix}y": phi_next[:, 1], "terminated": terminated}
    columns[f"next_{prefix}x"] = np.where(terminated, np.nan, phi_next[:, 0])
    problem = load_text(pd.DataFrame(columns).to_csv(index=False))
    A = phi.T @ (phi - 0.5 * phi_next * ~terminated[:, None])
    assert_allclose(problem.theta_star, np.linalg.solve(A, phi.T @ phi[:, 0] ** 2))
    assert problem.feature_labels == (f"{prefix}x", f"{prefix}y")


def test_load_composes_accents_and_notes_similar_labels(load_text):
    problem = load_text(HEADER + "caf\xe9,1,cafe\u0301\nCaf\xe9,1,caf\xe9")
    assert problem.state_labels == ("café", "Café")
    assert "{'café', 'Café'} differ only in spelling" in problem.notes[1]


def test_load_ignores_a_column_of_comments_beside_a_matrix(load_text):
    problem = load_text(",a,reward,Remarks\na,1,1,check this")
    assert_allclose(problem.values, [2])
    assert problem.notes == ("The columns {'Remarks'} are not used.",)


def test_load_reads_features_by_label(load_text):
    problem = load_text("state,phi,reward,next_state\na,1,3,b\nb,2,0,a\n")
    assert_allclose(problem.theta_star, [1])  # A = (0 + 3) / 2 and b = 3 / 2
    assert problem.state_labels == ("a", "b")


def test_load_reads_the_options_of_a_matrix(load_text):
    problem = load_text(
        "state,end,start,mid,reward,terminal,start,phi_1,phi_2,gamma\n"
        "start,,50%,50%,1,,1,1,0,0.9\nmid,1/2,,1/2,1,,,0,1,\nend,,,,,yes,,,,\n",
        gamma=None,
    )
    assert problem.state_labels == ("start", "mid", "end")
    assert_allclose(problem.values, [3.306, 1.818, 0], atol=1e-3)
    assert_array_equal(problem.start, [1, 0, 0])
    assert problem.feature_labels == ("phi_1", "phi_2")


def test_load_takes_gamma_from_a_column_and_refuses_another(load_text):
    content = "state,reward,next_state,gamma\na,1,a,0.75\na,1,a,\n"
    assert_allclose(load_text(content, gamma=None).values, [4])
    assert load_text(content, gamma=0.75).gamma == 0.75
    with pytest.raises(ProblemError, match="has gamma = 0.75, but gamma = 0.5 was given"):
        load_text(content)
    with pytest.raises(ProblemError, match="lacks gamma.*--gamma"):
        load_text(LOG, gamma=None)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "No header"),
        ("s,r,s2\n1,0,1", "starts with 's,r,s2'"),
        (HEADER, "no rows below the header"),
        (LOG.encode("utf-16"), "CSV UTF-8"),
        ("Title\n" + HEADER + "\na,x,a", "Line 4 has 'x' in the column 'reward'"),
        (HEADER + "a,,a", "Line 2 has no value in the column 'reward'"),
        (HEADER + "a,inf,a", "Line 2 has 'inf'"),
        (HEADER + ",1,a", "Line 2 has no value in the column 'state'"),
        (HEADER + "a,1,a\na,1,", "Line 3 has no value in the column 'next_state'.*terminated"),
        (HEADER + "a,1,NA", "Line 2 has 'NA' in the column 'next_state'"),
        (HEADER + "a,1,A", "'A' occurs only in next_state, and state has 'a'"),
        (HEADER + "1,1,01", "'01' occurs only in next_state"),
        (HEADER + "a,1,5,a", "Line 2 has 'a' beyond the 3 columns"),
        (HEADER + "a,1,a\na,1,5,6,a", "line 3"),
        (HEADER + 'a,1,"a', "every quote is closed"),
        (HEADER + 'a,"1,234",a', "Line 2 has '1,234'.*Write 1234 .* or 1,2340"),
        ("state;reward;next_state\na;1.234;a", "Line 2 has '1.234'.*Write 1234 .* or 1.2340"),
        ("state;reward;next_state\na;0,5;a\na;0.5;a", "Line 3 has '0.5'.*one decimal mark"),
        ("state;reward;next_state\na;0.5;a\na;0,5;a", "Line 3 has '0,5'.*one decimal mark"),
        ("state,reward,next_state,Reward\na,1,a,2", "column reward twice"),
        ("from,reward,next_state\na,1,a", "needs a column state"),
        ("state,reward,next_state,done\na,1,a,0", "'done', but none named terminated"),
        ("state,reward,next_state,terminted\na,1,a,0", "none named terminated"),
        ("state,reward,next_state,probability\na,1,a,1", "drawn equally often"),
        (LOG.replace("True", "maybe"), "Line 4 has 'maybe'.*true or false"),
        ("state,reward,next_state,gamma\na,1,a,0.5\na,1,a,0", "Line 3 .* line 2 has 0.5"),
        ("phi_1,phi_2,reward,next_phi_1\n1,1,1,1", "needs a column next_phi_2"),
        ("phi_1,reward,next_phi_1,next_phi_2\n1,1,1,1", "needs a column phi_2"),
        ("phi,reward,next_phi\n1,1,", "Line 2 has no value in the column 'next_phi'"),
        ("state,phi,reward,next_state\na,1,0,a\na,2,0,a", "Line 3 .* for the same state"),
        ("obs,reward,next_obs\n0,1,1\n1,1,0", "Line 1 has no column next_state"),
        ("episode,step,state,reward\n1,0,a,1\n1,1,b,0\n1,2,a,1", "Line 1 has no column next_state"),
        pytest.param("obs,reward\n" + "0,1\n" * 8000, "Line 1 has no column next_state", id="long"),
        (MATRIX.replace("0.4", "0.5"), "Row 'rain' of P sums to 1.1"),
        (MATRIX.replace(",rain", ",snow"), "column 'snow', which is repeated or not among"),
        (MATRIX.replace("\nrain", "\nsun"), "Line 3 has 'sun'.*name of its own"),
    ],
)
def test_load_rejects_an_invalid_csv_file(load_text, content, message):
    with pytest.raises(ProblemError, match=message):
        load_text(content)


def test_load_refuses_a_csv_file_past_the_limits_before_parsing(load_text, monkeypatch):
    monkeypatch.setattr(pd, "read_csv", None)
    monkeypatch.setattr(log, "MAX_TRANSITIONS", 2)
    with pytest.raises(ProblemError, match="Too many rows"):
        load_text(LOG)
    monkeypatch.setattr(file, "MAX_CSV_BYTES", 10)
    with pytest.raises(ProblemError, match="Too many bytes"):
        load_text(LOG)


def test_load_imports_pandas_only_for_a_file_that_needs_it(tmp_path):
    (tmp_path / "a.yaml").write_text("{P: [[1]], R: [1], gamma: 0.5, states: [a]}")
    program = "import sys, td0lib; td0lib.load(sys.argv[1]); assert 'pandas' not in sys.modules"
    subprocess.run([sys.executable, "-c", program, tmp_path / "a.yaml"], check=True)
