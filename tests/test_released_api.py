"""The parameters, attributes, options and formats that release 0.1.0 documents still exist.

Every table here was read from that release's manual and signatures. test_manual.py runs its
examples.
"""

import inspect
import json
import tomllib
from concurrent.futures import ThreadPoolExecutor
from operator import attrgetter
from pathlib import Path

import jupytext
import numpy as np
import pytest
import typer

import td0lib as td
from td0lib.cli import app
from td0lib.model.catalog import garnet
from td0lib.publish.mutation.records import FailedCheckRecord, MutantRecord
from td0lib.publish.report import write_report
from td0lib.theory.closed_form import closed_form, constants
from td0lib.truth.moments import asymptotic_covariance, exact_cost

ROOT = Path(__file__).parents[1]

# The leading parameters of each function, in order, with their defaults.
POSITIONAL_PARAMETERS = {
    td.load: "source",
    td.Problem.from_chain: "P, R, Phi=None, gamma=None",
    td.Problem.from_mdp: "P, R, policy=None, Phi=None, gamma=None, action_axis=None",
    td.Problem.from_gymnasium: "env, policy=None, Phi=None, gamma=None",
    td.Problem.error: "self, theta",
    td.Problem.scaled: "self, features=1.0, rewards=1.0",
    td.Problem.starting_at: "self, theta0",
    td.exact_mse: "p, n, sigma=0.5, theta0=None, scale=1.0, average_from=None, sampling='iid'",
    td.simulate: (
        "p, n, sigma=0.5, runs=1000, seed=0, theta0=None, scale=1.0, average_from=None, "
        "sampling='iid', executor=None, epsilon=None, keep='theta'"
    ),
    td.mse_bound: "p, n, sigma=0.5, theta0=None, scale=1.0",
    td.samples_needed: "p, epsilon, delta=0.05, sigma=None, theta0=None, scale=1.0",
    td.report: "problem, epsilon=None, delta=0.05",
    write_report: "problem, output, epsilon=None, delta=0.05",
    closed_form: "p, n, sigma=0.5, theta0=None, scale=1.0",
    constants: "p, scale=1.0",
    exact_cost: "p, n, average_from=None, sampling='iid'",
    asymptotic_covariance: "p",
    garnet: "seed=0, states=20, features=4, branching=3, gamma=0.9",
}
CHAIN_OPTIONS = {"start", "weights", "theta0", "name"}
KEYWORD_PARAMETERS = {
    td.Problem.from_chain: CHAIN_OPTIONS | {"terminal"},
    td.Problem.from_mdp: CHAIN_OPTIONS | {"terminal", "s_indices", "a_indices"},
    td.Problem.from_gymnasium: CHAIN_OPTIONS,
}
COMMAND_OPTIONS = {
    "build": "--seed",
    "serve": "--port",
    "run": "-p",
    "problems": "",
    "constants": "--theorem --sigma --lambda --epsilon --delta --rescale --json",
    "report": "-o --epsilon --delta",
    "mutate": "",
}
CONSTANTS_JSON_KEYS = {
    "3.1": "theta_star K_s mu m i0 log10_K_p log10_K_b log10_K_1 log10_K_2",
    "3.5": "theta_star K_m K_lambda C_star R_0 C_m2 log10_N_0 log10_R_wc log10_N_c log10_N_1",
}
CATALOG_NAMES = [
    "random-walk-5",
    "random-walk-5-inverted",
    "random-walk-5-dependent",
    "random-walk-19",
    "random-walk-1000",
    "boyan",
    "forest",
    "baird",
    "garnet",
    "restart-walk-5",
    "walk5",
    "coin",
    "kp-below-one",
    "eq10-fails",
    "flip",
    "two-state",
    "two-state-scalar",
    "defective",
    "frozen-lake",
    "cliff-walking",
    "taxi",
    "garnet-7",
]
NOTEBOOK_PARAMETERS = {
    "assumptions_fail": "problem sigma seed",
    "far_horizon": "problem sigma seed",
    "harmonic_steps": "problem epsilon delta seed",
    "later_results": "problem",
    "lemma_4_1": "problem sigma seed",
    "lemma_5_1": "problem seed",
    "lemma_5_4": "problem seed",
    "lemma_5_6": "problem seed",
    "lemma_5_7": "problem seed",
    "lemma_5_8": "problem seed",
    "lemma_5_9": "problem seed",
    "lemma_A_1": "problem seed",
    "lemma_B_1": "problem seed",
    "mse_bound": "problem sigma seed",
    "outline": "problem epsilon seed",
    "primer": "problem seed",
    "sample_sizes": "problem seed",
    "samples_needed": "problem sigma epsilon delta seed",
    "section_2": "problem seed",
    "section_6": "problem sigma seed",
    "theorem_3_1": "problem sigma seed",
    "theorem_3_5": "problem seed",
    "theorem_3_6": "problem seed",
    "theorem_4_2": "problem sigma seed",
    "theorem_4_3": "problem sigma seed",
    "tutorial": "problem epsilon seed",
}


@pytest.fixture(scope="module")
def problem():
    return td.Problem.from_chain([[0.7, 0.3], [0.4, 0.6]], [1, 0], None, 0.5)


def format_parameter(parameter):
    return str(parameter.replace(annotation=parameter.empty))


def assert_attributes_set(instance, attribute_names):
    """Assert that no attribute in the space-separated `attribute_names` is missing or None."""
    for name in attribute_names.split():
        assert attrgetter(name)(instance) is not None, name


@pytest.mark.parametrize("function", POSITIONAL_PARAMETERS, ids=attrgetter("__name__"))
def test_function_keeps_parameter_order_and_defaults(function):
    expected = POSITIONAL_PARAMETERS[function].split(", ")
    parameters = list(inspect.signature(function).parameters.values())
    released_parameters = parameters[: len(expected)]
    added_parameters = parameters[len(expected) :]

    assert list(map(format_parameter, released_parameters)) == expected
    for parameter in released_parameters:
        assert parameter.kind is parameter.POSITIONAL_OR_KEYWORD, parameter.name
    for parameter in added_parameters:
        assert parameter.default is not parameter.empty, parameter.name


@pytest.mark.parametrize("constructor", KEYWORD_PARAMETERS, ids=attrgetter("__name__"))
def test_constructor_keeps_keyword_options(constructor):
    assert KEYWORD_PARAMETERS[constructor] <= inspect.signature(constructor).parameters.keys()


def test_problem_keeps_attributes_and_methods(problem):
    assert_attributes_set(
        problem, "nu A b theta_star values true_values Sigma span on_policy notes feature_bound"
    )
    assert problem.error(problem.theta_star) == 0
    assert problem.reduced().A.shape == (2, 2)
    assert not problem.satisfies_A2
    assert problem.rescaled().satisfies_A2
    assert problem.starting_at([1, 2]).theta0.tolist() == [1, 2]
    scaled_problem = problem.scaled(features=2, rewards=6)
    assert scaled_problem.theta_star == pytest.approx(3 * problem.theta_star)


def test_load_raises_problem_error_for_unknown_name():
    with pytest.raises(td.ProblemError):
        td.load("no-such-problem")


@pytest.mark.parametrize("name", CATALOG_NAMES)
def test_catalog_keeps_problem(name):
    assert isinstance(td.load(name), td.Problem)


@pytest.mark.parametrize(
    ("keep", "attribute_names"),
    [("theta", "theta last_exit"), ("summary", "last_exit"), ("moments", "")],
)
def test_simulation_keeps_attributes(problem, keep, attribute_names):
    with ThreadPoolExecutor(max_workers=1) as executor:
        simulation = td.simulate(problem, [5, 10], runs=8, executor=executor, epsilon=1, keep=keep)

    assert_attributes_set(simulation, f"mean mse mse_stderr unsettled runs {attribute_names}")


def test_sample_size_keeps_attributes_and_methods(problem):
    sample_size = td.samples_needed(problem, 0.1, sigma=0.6)

    assert_attributes_set(sample_size, "n log10_n sigma start")
    n = 2 * sample_size.n
    assert sample_size.envelope(n) <= 0.1
    assert 10 ** sample_size.log10_envelope(np.log10(n)) == pytest.approx(sample_size.envelope(n))


def test_closed_form_constants_keep_keys(problem):
    expected_keys = {"a", "kappa", "alpha_0", "lam", "noise", "error_0"}

    assert constants(problem, scale=0.5).keys() >= expected_keys


def test_report_keeps_attributes(problem):
    report = td.report(problem.rescaled(), epsilon=1, delta=0.05)  # Theorem 3.5 needs A2

    assert_attributes_set(report, "problem epsilon steps.sigma steps.scale tuning.n tuning.exact")
    assert_attributes_set(report, "simulated guaranteed.n best_guaranteed.n log10_paper")
    assert_attributes_set(report, "n band value_rms conditioning true_values left_out")
    assert_attributes_set(report.tuning.trials[0], "steps.sigma steps.scale needs mse")
    assert report.log10_rms.keys() >= {"exact", "simulated", "our bound", "Theorem 3.1"}
    assert report.assumptions["A is positive definite"] is None
    assert report.assumptions["A2"] is None


def test_write_report_accepts_problem_and_string_path(tmp_path):
    output_path = tmp_path / "report.html"

    write_report(td.load("baird"), str(output_path))

    assert "baird" in output_path.read_text().lower()


@pytest.mark.parametrize("command_name", COMMAND_OPTIONS)
def test_command_keeps_options(command_name):
    command = typer.main.get_command(app).commands[command_name]
    options = {option for parameter in command.params for option in parameter.opts}

    assert options >= set(COMMAND_OPTIONS[command_name].split())


@pytest.mark.parametrize("theorem", CONSTANTS_JSON_KEYS)
def test_constants_command_keeps_json_keys(theorem, capsys):
    app(["constants", "walk5", "--theorem", theorem, "--json"], standalone_mode=False)

    output = json.loads(capsys.readouterr().out)
    assert output.keys() >= set(CONSTANTS_JSON_KEYS[theorem].split())


def test_package_keeps_extras():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]

    assert project["optional-dependencies"].keys() >= {"book", "gymnasium", "dask"}


@pytest.mark.parametrize("name", NOTEBOOK_PARAMETERS)
def test_notebook_keeps_parameters(name):
    notebook = jupytext.read(ROOT / f"notebooks/{name}.py", fmt="py:percent")
    namespace = {}
    for cell in notebook.cells:
        if "parameters" in cell.metadata.get("tags", []):
            exec(cell.source, namespace)

    assert namespace.keys() >= set(NOTEBOOK_PARAMETERS[name].split())


def test_claims_json_keeps_keys(site):
    ledger = json.loads((site / "claims.json").read_bytes())

    assert ledger["seconds"]
    assert ledger["claims"]
    for claim in ledger["claims"]:
        assert claim.keys() >= {"id", "title", "page", "verdict", "uses", "used_by"}
        for check in claim["checks"]:
            assert check.keys() >= {"step", "method", "outcome", "equations", "margin"}
        for erratum in claim["errata"]:
            assert erratum.keys() >= {"kind", "place", "witness", "repair"}


def test_mutants_json_schema_keeps_keys():
    expected_keys = {"formula", "source", "change", "caught_by", "trouble", "sources"}

    assert MutantRecord.__required_keys__ >= expected_keys
    assert FailedCheckRecord.__required_keys__ >= {"claim", "step", "method"}
