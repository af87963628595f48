import mpmath as mp
import numpy as np
import pytest
import sympy as sp

from td0lib.checks.claim import CheckFailed, Claim, collect_checks
from td0lib.checks.rendering import render_check

claim = Claim("lemma-0")
x = sp.Symbol("x", positive=True)


def test_check_failure_names_claim_step_and_sides():
    with pytest.raises(CheckFailed, match=r"lemma-0, step 'doubling': refuted: 2\*x <= x"):
        claim.prove("doubling", 2 * x, "<=", x)


def test_undecided_check_fails():
    with pytest.raises(CheckFailed, match="undecided"):
        claim.prove("true, but out of reach", sp.sin(x), "<=", x)
    with pytest.raises(CheckFailed, match="undecided"):
        claim.certify("overlapping intervals", sp.log(6), "<=", sp.log(2) + sp.log(3))


def test_certify_resolves_differences_below_float_precision():
    near_integer = sp.exp(sp.pi * sp.sqrt(163))  # 7.5e-13 short of an integer
    check = claim.certify("just below", near_integer, "<", 262537412640768744)
    assert check.formula[0] not in check.formula[1]
    with pytest.raises(CheckFailed, match="refuted"):
        claim.certify("just below", near_integer, ">=", 262537412640768744)
    with pytest.raises(TypeError):
        claim.certify("rounded", 0.1, "<", 1)


def test_compare_records_margin_and_labels_large_margin():
    assert claim.compare("close", [1, 4], "<=", [10, 5]).margin == pytest.approx(np.log10(5 / 4))
    loose = claim.compare("far", [2.0], "<=", np.array([2 * mp.mpf(10) ** 5000]))
    assert loose.margin == pytest.approx(5000)
    assert "loose" in render_check(loose)


@pytest.mark.parametrize(
    "lhs, relation, rhs, options",
    [
        ([1, 2], "<=", [3, 2 - 1e-6], {}),
        (1, "<", 1, {}),
        (1, ">", 1, {}),
        (1e-20, "==", 2e-20, {}),
        ([1, 2], ">=", 1.5, {}),
        (1, "<=", 3, {"within": 2}),
        (0, "<=", 3, {"within": 2}),
    ],
)
def test_compare_fails_on_violation(lhs, relation, rhs, options):
    with pytest.raises(CheckFailed):
        claim.compare("wrong", lhs, relation, rhs, **options)


@pytest.mark.parametrize("lhs, rhs", [([], 1), (np.nan, 1), (1, np.inf)])
def test_compare_rejects_empty_and_nonfinite_sides(lhs, rhs):
    with pytest.raises(ValueError, match="finite"):
        claim.compare("void", lhs, "<=", rhs)


def test_sample_rejects_wrong_mean_on_either_side():
    successes = np.arange(20_000) % 4 == 0
    assert 10 ** claim.sample("a quarter", successes, "==", 0.25, upper_bound=1).margin < 1.15
    for relation, value in [("<=", 0.21), (">=", 0.29), ("==", 0.21), ("==", 0.29)]:
        with pytest.raises(CheckFailed):
            claim.sample("a quarter", successes, relation, value, upper_bound=1)
    with pytest.raises(TypeError, match="upper_bound"):
        claim.sample("unbounded", successes, ">=", 0.2)


def test_erratum_requires_certified_witness_and_repair_checks():
    text = {"printed": "", "why": "", "repair": "", "downstream": ""}
    rounded = claim.compare("floats", 1, "<", 2)
    certified = claim.certify("exact", 1, "<", 2)
    for evidence in [
        {"repair_checks": [rounded]},
        {"witness": rounded, "repair_checks": [rounded]},
        {"witness": certified},
    ]:
        with pytest.raises(TypeError):
            claim.erratum("statement", "(1)", **text, **evidence)


def test_compare_reports_missed_tightness_as_too_loose():
    with pytest.raises(
        CheckFailed, match=r"too loose: 1 <= 3\. The inequality holds.*\$3\$.*within=2"
    ) as error:
        claim.compare("loose", 1, "<=", 3, within=2)
    assert "refuted" not in str(error.value)
    with pytest.raises(CheckFailed, match="refuted"):
        claim.compare("false", [1, 4], "<=", 3, within=2)


def test_collect_checks_separates_detected_errors_from_undecided_checks(capsys):
    with collect_checks() as checks:
        claim.compare("true", 1, "<=", 2)
        claim.compare("false", 3, "<=", 2)
        claim.compare("loose", 1, "<=", 3, within=2)
        claim.certify("overlapping intervals", sp.log(6), "<=", sp.log(2) + sp.log(3))
    assert [check.outcome for check in checks] == ["passed", "refuted", "too loose", "undecided"]
    assert [check.failed for check in checks] == [False, True, True, True]
    assert [check.detects_error for check in checks] == [False, True, True, False]
    assert capsys.readouterr().out == ""


def test_collect_checks_stops_collecting_after_exception():
    with pytest.raises(ZeroDivisionError), collect_checks():
        raise ZeroDivisionError
    with pytest.raises(CheckFailed):
        claim.compare("false", 3, "<=", 2)


def test_collect_checks_fills_innermost_list():
    with collect_checks() as outer:
        with collect_checks() as inner:
            claim.compare("inner", 1, "<=", 2)
        claim.compare("outer", 1, "<=", 2)
    assert [check.step for check in inner + outer] == ["inner", "outer"]


def test_compare_accepts_mpmath_and_boolean_scalars():
    assert claim.compare("mpmath", mp.mpf(1), "<=", 10.0).margin == pytest.approx(1)
    assert not claim.compare("Boolean", True, "==", True).failed


def test_prove_shows_evaluated_sides_and_declared_assumptions():
    n = sp.Symbol("n", integer=True, nonnegative=True)
    check = claim.prove("evaluated", sp.sqrt(x**2) + n, "==", x + n, given=[x < 1])
    assert check.formula == ["n + x", "= n + x"]
    assert check.detail.startswith(
        r"SymPy evaluated both sides to the same expression. "
        r"Given integer $n \ge 0$; $x > 0$; $x < 1$."
    )


def test_prove_omits_a_declared_sign_that_a_hypothesis_implies():
    n = sp.Symbol("n", integer=True, nonnegative=True)
    check = claim.prove("strengthened", n, "<=", n**2, given=[n >= 1])
    assert check.detail.startswith(r"Given integer $n$; $n \geq 1$.")


def test_prove_shows_matrix_root_as_sympy_evaluated_it():
    A = sp.MatrixSymbol("A", 2, 2)
    check = claim.prove("evaluated", (A**2) ** sp.S.Half, "==", A)
    assert check.formula == ["A", "= A"]
    assert "SymPy evaluated both sides" in check.detail


def test_failed_proof_gives_later_steps_nothing():
    with collect_checks() as checks:
        false_step = claim.prove("false", x, "<=", 10**6)
        claim.prove("later", x, "<=", 10**7, using=[false_step])
    assert all(check.failed for check in checks)


def test_certify_takes_ceiling_in_interval_arithmetic():
    values = {x: 1 + sp.Rational(1, 10**400)}
    assert claim.certify("exact", sp.ceiling(sp.sqrt(x)), "==", 2, at=values).outcome == "certified"
    with pytest.raises(CheckFailed, match="refuted"):
        claim.certify("rounded", sp.ceiling(sp.sqrt(x)), "==", 1, at=values)


def test_certify_requires_defined_terms_and_declared_signs():
    y = sp.Symbol("y", real=True)
    for lhs, values in [(x, {x: -1}), (y / (x - 1), {x: 1, y: 0})]:
        with pytest.raises(CheckFailed, match="undecided"):
            claim.certify("invalid point", lhs, "<", 1, at=values)
    with pytest.raises(TypeError, match="at="):
        claim.certify("no value", x, "<", 1)


@pytest.mark.parametrize(
    ("names", "expected"),
    [(("L", ""), ["L", "= x"]), (("", "R"), ["x", "= R"]), (("L", "R"), ["L", "= x = R"])],
)
def test_prove_shows_common_value_once_between_names(names, expected):
    assert claim.prove("named", sp.sqrt(x**2), "==", x, names=names).formula == expected


def test_certify_shows_each_side_with_its_name():
    assert claim.certify("named", 1, "<", 2, names=("a", "b")).formula == ["a = 1", "< 2 = b"]


@pytest.mark.parametrize(("relation", "relation_tex"), [("==", r"\approx"), (">=", r"\gtrsim")])
def test_compare_shows_tolerance_that_it_needs(relation, relation_tex):
    check = claim.compare("rounded", 9.9991, relation, 10, rtol=1e-3)
    assert check.formula == ["9.9991", f"{relation_tex} 10"]
    assert check.detail == r"The sides differ by $9\times 10^{-4}$; the tolerance is $0.01$."
    assert str(check).endswith(f"9.9991 {relation} 10 within 0.01")


def test_compare_reports_pair_that_uses_most_of_its_tolerance():
    check = claim.compare("rounded", [0, 1000.1, 1.0009], "==", [0, 1000, 1], rtol=1e-3)
    assert check.formula == ["1.0009", r"\approx 1"]


def test_compare_shows_enough_digits_for_strict_inequality():
    assert claim.compare("close", 1, "<", 1.0000001).formula == ["1", "< 1.0000001"]


@pytest.mark.parametrize("relation", ["<=", "<", "=="])
def test_compare_failure_names_index_and_values(relation):
    values = np.array([[2, 2, 2], [2, 7, 9]]) - (relation == "<")
    message = rf"{values[1, 1]} {relation} 2\. .* 2 of 6 entries, first at index \[1, 1\]"
    with pytest.raises(CheckFailed, match=message):
        claim.compare("matrix", values, relation, 2)


def test_sample_failure_names_column():
    with pytest.raises(CheckFailed, match=r"mean 1.0 <= 0.1\. .* first at index \[2\]"):
        claim.sample("columns", np.ones((1000, 3)), "<=", [2, 2, 0.1])


def test_checks_print_one_line_each_in_script(capsys):
    claim.prove("doubling", x, "<=", 2 * x)
    claim.certify("pi", sp.pi, "<", 4)
    claim.define(1)
    claim.compare("floats", [1.5, 0.5], "<=", 2)
    assert capsys.readouterr().out.splitlines() == [
        "lemma-0, step 'doubling': proved: x <= 2*x",
        "lemma-0, step 'pi': certified: 3.1416 < 4.0",
        "lemma-0, step 'floats': passed: 1.5 <= 2",
    ]
