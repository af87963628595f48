import dataclasses
import math
import re
import subprocess
import sys
from functools import cache

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import binom

import td0lib as td
from td0lib.model.step_schedule import StepSchedule
from td0lib.publish.report import curves, sample_counts, sections, step_tuning, write_report
from td0lib.publish.report.analysis import Budget, analyze_problem
from td0lib.publish.report.goal import Goal
from td0lib.publish.report.html import describe_value_error
from td0lib.publish.report.summary import format_count, format_log10_count, format_lower_limit

SHORT_BUDGET = Budget(pilot_seconds=0.3, sample_size_seconds=0.5, curve_seconds=0.2)
RARE_PENALTY = td.Problem.from_chain([[0.999, 0.001], [1, 0]], [1, -2], [1, 1], 0.9)
VERY_RARE_PENALTY = td.Problem.from_chain([[1 - 2e-5, 2e-5], [1, 0]], [1, -20], [1, 1], 0.9)
LOW_NOISE = td.Problem.from_chain([[0.7, 0.3], [0.4, 0.6]], [1, 0.8], None, 0.9)
RARE_CATASTROPHE = td.Problem.from_chain(
    [[0.98, 0.019, 0, 0.001], [0.5, 0.4, 0.1, 0], [0.5, 0, 0.5, 0], [1, 0, 0, 0]],
    [1, 0, -1, -100],
    None,
    0.95,
)


@cache
def get_default_report(problem):
    return td.report(problem)


def analyze_briefly(problem, epsilon=None, delta=0.05, **options):
    return analyze_problem(td.load(problem), epsilon, delta, budget=SHORT_BUDGET, **options)


def simulate_exit_counts(report, steps, horizon, run_count):
    simulation = td.simulate(
        report.problem,
        horizon,
        steps.sigma,
        runs=run_count,
        seed=99,
        scale=steps.scale,
        offset=steps.offset,
        metric=report.metric,
        sampling=report.sampling,
        epsilon=report.epsilon,
    )
    return simulation.last_exit + 1


def assert_count_holds(report, horizon, run_count):
    exit_counts = simulate_exit_counts(report, report.steps, horizon, run_count)
    assert (exit_counts > report.sample_count).sum() <= binom.isf(1e-6, run_count, report.delta)


@pytest.fixture(scope="module")
def boyan():
    return get_default_report("boyan")


def test_report_has_every_section_and_ordered_bounds(boyan):
    assert not boyan.left_out
    assert boyan.epsilon == 3
    log10_rms = boyan.log10_rms
    assert_allclose(log10_rms["simulated"], log10_rms["exact"], atol=0.05)
    assert np.all(log10_rms["exact"] <= log10_rms["our bound"])
    assert np.all(log10_rms["our bound"] <= log10_rms["Theorem 3.1"])
    assert boyan.estimate.lower <= boyan.simulated <= boyan.sample_count == boyan.estimate.upper
    assert boyan.sample_count < boyan.guaranteed.n < 10 ** min(boyan.log10_paper, 300)
    assert boyan.assumptions["A is positive definite"] is None
    assert "0.333333" in boyan.assumptions["A2"]


def test_report_is_frozen(boyan):
    with pytest.raises(dataclasses.FrozenInstanceError):
        boyan.epsilon = 1
    with pytest.raises(TypeError):
        boyan.left_out["Simulation"] = "edited"


def test_value_rms_matches_an_independent_simulation(boyan):
    problem = boyan.problem
    simulation = td.simulate(problem, boyan.n, runs=4000, seed=1, **vars(boyan.steps))
    value_errors = simulation.theta @ problem.Phi.T - problem.values
    expected = np.sqrt(np.square(value_errors).mean(axis=0) @ problem.nu)
    assert_allclose(boyan.value_rms, expected, rtol=0.12)


def test_sample_count_is_neither_too_small_nor_wasteful(boyan):
    exit_counts = simulate_exit_counts(boyan, boyan.steps, 30 * boyan.sample_count, 4000)
    assert 0.01 < np.mean(exit_counts > boyan.sample_count) < 0.06


@pytest.mark.parametrize("problem", [RARE_PENALTY, VERY_RARE_PENALTY, LOW_NOISE])
def test_sample_count_holds_long_after_rare_rewards(problem):
    report = get_default_report(problem)
    assert report.sample_count < 200
    assert report.guaranteed.n < 10**4
    assert_count_holds(report, horizon=10**6, run_count=200)


@pytest.mark.parametrize("problem", [RARE_PENALTY, LOW_NOISE, "boyan"])
def test_recommended_schedule_needs_at_most_three_times_the_best(problem):
    report = get_default_report(problem)
    counts = [
        np.quantile(simulate_exit_counts(report, trial.steps, 10_000, 400), 0.95)
        for trial in report.tuning.trials
    ]
    assert counts[0] <= 3 * min(counts)


def test_report_avoids_a_small_exponent_under_a_rare_catastrophe():
    report = td.report(RARE_CATASTROPHE)
    assert report.steps.sigma >= 0.4
    assert report.sample_count < 83_000  # the best that any schedule with offset 1 needs
    assert_count_holds(report, horizon=10 * report.sample_count, run_count=200)


def test_headline_uses_the_proved_count_when_certification_is_too_costly():
    report = analyze_briefly(RARE_CATASTROPHE, delta=0.001)
    assert report.estimate is None
    assert report.sample_count == report.guaranteed.n
    assert "That count is proved" in repr(report)


def test_headline_states_the_horizon_when_no_count_is_available():
    # A is stable, so TD(0) converges, but A + A' is indefinite, so no bound applies.
    problem = td.Problem.from_chain([[0, 1], [0, 1]], [1, 1], None, 0.9, weights=[20, 1])
    report = analyze_briefly(problem)
    assert report.sample_count is None
    assert "No count is certified or proved" in repr(report)
    assert f"up to n = {report.observation.horizon:,}" in repr(report)


def test_headline_names_a_provable_schedule_when_the_fast_one_has_no_count(boyan):
    report = dataclasses.replace(boyan, estimate=None, guaranteed=None)
    assert report.sample_count is None
    assert f"{format_count(boyan.best_guaranteed.n)} samples." in repr(report).splitlines()[1]


def test_summary_states_the_sampling_model_and_every_note():
    report = analyze_briefly("frozen-lake")
    assert report.problem.notes
    assert all(note in repr(report) for note in report.problem.notes)
    assert "independent (iid)" in repr(report)


def test_value_sentence_follows_the_numbers(boyan):
    n = np.array([1.0, 10, 100, 1000])
    problem = td.Problem.from_chain([[1]], [1], None, 0)
    fast = np.array([1, 0.01, 0.01, 0.01])
    slow = np.array([1, 1, 1, 0.01])

    def describe(value_rms, weight_rms):
        report = dataclasses.replace(
            boyan, problem=problem, n=n, value_rms=value_rms, parameter_rms=weight_rms
        )
        return describe_value_error(report)

    assert "long before" in describe(fast, slow)
    assert "long before" not in describe(slow, fast)
    assert describe(np.ones(4), fast) is None


def test_report_rejects_a_chain_that_is_absorbed():
    P = [[0.5, 0.5, 0], [0, 0.5, 0.5], [0, 0, 1]]
    problem = td.Problem.from_chain(P, [1, 1, 2], None, 0.9, start=0)
    with pytest.raises(td.ProblemError, match="`terminal`.*`weights`"):
        td.report(problem)


@pytest.mark.parametrize("name", ["boyan", "forest", "garnet", "coin", "flip"])
def test_prediction_alone_ranks_schedules_like_simulation(name):
    problem = td.load(name)
    epsilon = sections.compute_default_epsilon(problem, "parameter")
    options = {"compute_guarantee": lambda _: math.inf, "max_certified_horizon": 0}
    predicted = step_tuning.tune_steps(
        problem, Goal(epsilon, 0.05), pilot_seconds=0, exact_seconds=0, **options
    )
    simulated = step_tuning.tune_steps(problem, Goal(epsilon, 0.05), pilot_seconds=1, **options)
    needs = {trial.steps: trial.needs for trial in simulated.trials}
    assert simulated.exact
    assert simulated.trials[0].is_simulated
    assert not predicted.exact
    assert needs[predicted.trials[0].steps] <= 2 * simulated.trials[0].needs < math.inf


def test_paper_results_are_converted_to_the_units_of_the_problem():
    # Four times the features with steps a sixteenth as large is the same algorithm, with theta / 4.
    problem = td.load("two-state")
    scaled = problem.scaled(features=4)
    n = np.array([1.0, 100])
    assert_allclose(
        curves.compute_paper_curve(scaled, StepSchedule(0.5, 1 / 16), n, Goal(1, 0.05)),
        curves.compute_paper_curve(problem, StepSchedule(0.5), n, Goal(1, 0.05)) - np.log10(4),
    )
    expected = float(mp.log10(td.evaluate_paper_bound(problem, 1, "3.5").constants["N_1"]))
    assert_allclose(sample_counts.compute_paper_log10_count(problem, Goal(0.1, 0.05)), expected)
    assert_allclose(sample_counts.compute_paper_log10_count(scaled, Goal(0.025, 0.05)), expected)


def test_report_shows_divergence_and_no_bound_on_baird():
    report = analyze_briefly("baird")
    assert "No step size converges" in repr(report)
    assert set(report.log10_rms) == {"exact", "simulated"}
    assert report.log10_rms["exact"][-1] > report.log10_rms["exact"][0] + 2
    assert (
        report.sample_count is report.guaranteed is report.simulated is report.log10_paper is None
    )
    assert "positive definite" in report._repr_html_()


@pytest.mark.parametrize(
    ("arguments", "weights", "expected"),
    [
        (([[0, 1], [0, 1]], [1, 1], [1, 2], "5/6"), [1, 1], "no fixed point"),
        (([[0, 1], [0, 1]], [2, -1], [1, 2], "5/6"), [1, 1], "No step size"),
        (([[1]], [0], None, 0.5), None, "Use the step size"),
        (([[1]], [1], None, 0), None, "Use the step size"),
        (([[1, 1e-30], [1, 0]], [0, 1], None, 0.5), None, "nearly so"),
        (([[1, 1e-13], [1, 0]], [0, 1], None, 0.5), None, "None of the step sizes"),
    ],
)
def test_report_handles_degenerate_problems(arguments, weights, expected):
    report = analyze_briefly(td.Problem.from_chain(*arguments, weights=weights))
    text = re.sub(r'src="[^"]*"', "", report._repr_html_()) + repr(report)
    assert expected in text
    assert not re.search(r"\b(nan|inf)\b", text)


def test_counts_round_towards_the_safe_side():
    counts = [str(format_count(count)) for count in (0, 7, 1000, 12301)]
    assert counts == ["0", "7", "1,000", "12,400"]
    assert str(format_log10_count(3)) == "1,000"
    assert str(format_log10_count(1234.51)) == "10^1,234.6"
    assert format_lower_limit(12399) == "12,300"


def test_write_report_is_self_contained_and_escapes_names(tmp_path):
    name = '<script>alert(1)</script> {{ 7 * 7 }} """\x1b[2J'
    problem = td.Problem.from_chain([[0.7, 0.3], [0.4, 0.6]], [1, 0], None, 0.5, name=name)
    summary = write_report(problem, tmp_path / "r.html", epsilon=0.2)
    page = (tmp_path / "r.html").read_text()
    assert "<script" not in page
    assert "&lt;script&gt;" in page
    assert "{{ 7 * 7 }}" in page
    assert re.findall(r'(?:src|href)="(.{5})', page) == ["data:"] * 3
    assert "within 0.2" in summary
    assert "\x1b" not in summary
    assert [path.name for path in tmp_path.iterdir()] == ["r.html"]


def test_write_report_keeps_the_old_file_when_interrupted(tmp_path):
    def interrupt(section):
        raise KeyboardInterrupt

    (tmp_path / "r.html").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_report("coin", tmp_path / "r.html", progress=interrupt)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("output", "options"),
    [("p.json", {}), ("no/r.html", {}), ("r.html", {"epsilon": 0}), ("r.html", {"delta": 1})],
)
def test_write_report_writes_nothing_for_an_invalid_request(tmp_path, output, options):
    text = '{"P": [[1]], "R": [1], "gamma": 0.5}'
    (tmp_path / "p.json").write_text(text)
    with pytest.raises(td.ProblemError):
        write_report(tmp_path / "p.json", tmp_path / output, **options)
    assert [path.read_text() for path in tmp_path.iterdir()] == [text]


def test_write_report_loads_no_notebook_tools(tmp_path):
    script = (
        "import sys; from td0lib.publish.report import write_report; "
        "write_report('coin', 'r.html', epsilon=2); "
        "print(sorted({'papermill', 'jupyter_client', 'z3', 'IPython'} & set(sys.modules)))"
    )
    output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert output.strip() == "[]"


def test_report_leads_with_the_value_error_for_dependent_features():
    """The third feature barely matters to the values, so its weight converges very slowly."""
    P = [[0.5, 0.5 - 1e-7, 1e-7], [0.5, 0.5, 0], [1, 0, 0]]
    Phi = [[1, 0, 0, 1], [0, 1, 0, 1], [0, 0, 1, 1]]
    problem = td.Problem.from_chain(P, [1, 0, 5], Phi, 0.5)
    report = analyze_briefly(problem)
    assert report.metric == "value"
    assert report.epsilon == pytest.approx(math.sqrt(problem.nu @ problem.values**2) / 10, rel=0.05)
    assert report.simulated < 1000
    assert "value error" in repr(report).splitlines()[1]
    assert_allclose(report.log10_rms["simulated"], np.log10(report.value_rms))
    assert np.all(report.log10_rms["exact"] <= report.log10_rms["our bound"])
    assert np.all(report.log10_rms["exact"] <= report.log10_rms["Theorem 3.1"])
    initial_weight_error = problem.error(problem.theta0)
    assert report.parameter_rms[-1] > initial_weight_error / 2


def test_report_keeps_the_parameter_error_where_a_state_is_never_drawn():
    problem = td.Problem.from_chain([[0.5, 0.5, 0]] * 3, [1, 0, 0], None, 0.5)
    assert analyze_briefly(problem).metric == "parameter"


def test_offset_search_beats_a_fixed_offset_when_the_radius_is_small():
    options = {"compute_guarantee": lambda _: 0, "max_certified_horizon": 0, "pilot_seconds": 0}
    problem = td.load("random-walk-5")
    goal = Goal(epsilon=0.05, delta=0.05)
    searched = step_tuning.tune_steps(problem, goal, **options).trials[0].steps
    fixed = step_tuning.tune_steps(problem, goal, offset=1, **options).trials[0].steps
    counts = [
        np.quantile(td.simulate(problem, 60_000, epsilon=0.05, **vars(steps)).last_exit, 0.95)
        for steps in (searched, fixed)
    ]
    assert searched.offset > fixed.offset == 1
    assert counts[0] < 0.8 * counts[1]


def test_report_keeps_the_offset_at_one_where_it_gains_little(boyan):
    assert {trial.steps.offset for trial in boyan.tuning.trials} == {1}


def test_markov_report_follows_the_trajectory_and_claims_no_guarantee():
    sticky = td.Problem.from_chain([[0.98, 0.02], [0.02, 0.98]], [2, 0], [1, 1], 0.5)
    report = analyze_briefly(sticky, epsilon=0.5, sampling="markov")
    log10_rms = report.log10_rms
    assert log10_rms.keys() == {"exact", "simulated"}
    assert_allclose(
        log10_rms["simulated"], log10_rms["exact"][: len(log10_rms["simulated"])], atol=0.1
    )
    iid_mse = td.exact_mse(sticky, report.n[-1], **vars(report.steps))
    assert 10 ** (2 * log10_rms["exact"][-1]) > 10 * iid_mse
    assert report.sample_count is report.guaranteed is report.estimate is report.log10_paper is None
    exit_counts = simulate_exit_counts(report, report.steps, report.observation.horizon, 1000)
    assert report.observation.lower <= np.quantile(exit_counts, 0.95) <= 2 * report.simulated
    assert "no count is certified or proved" in repr(report)
    assert "independent (iid)" not in repr(report) + report._repr_html_()


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("coin", {"metric": "values"}, "metric must be"),
        ("coin", {"offset": 0}, "offset"),
        ("coin", {"sampling": "trajectory"}, "sampling must be"),
        ("baird", {"sampling": "markov"}, "one trajectory"),
    ],
)
def test_report_rejects_invalid_options(name, options, message):
    with pytest.raises(td.ProblemError, match=message):
        td.report(name, **options)
