"""A counterexample on coin flips is certified only from what holds on its model."""

from fractions import Fraction

import pytest

from td0lib.checks.claim import collect_checks
from td0lib.checks.kernel.rules import assume, generalize
from td0lib.checks.kernel.syntax import (
    HALF,
    define,
    for_all,
    implies,
    make_constant,
    probability,
    sum_over,
)
from td0lib.checks.kernel.terms import (
    INDEX,
    OUTCOME,
    REAL,
    Function,
    KernelError,
    make_variable,
)
from td0lib.checks.proofs.coin_model import (
    CoinModel,
    certify_coin_counterexample,
    is_all_heads,
    sign,
)
from td0lib.checks.proofs.evaluation import Evaluator
from td0lib.checks.proofs.model import Model, enumerate_paths
from td0lib.checks.proofs.proof import Proof
from td0lib.checks.proofs.statement import Statement

n = make_variable("n", INDEX)
omega = make_variable("omega", OUTCOME)
scale = make_constant("scale", REAL)
X = Function("X", (INDEX, OUTCOME), REAL)

# X_n = scale * n, which first exceeds LIMIT at an index that no enumeration reaches.
LIMIT = 10**30
DEFINITIONS = {X: define("X", "X", (n, omega), scale * n)}
HYPOTHESES = {"scale": scale <= 2, "nonnegative": for_all((n, omega), X(n, omega) >= 0)}
STATEMENT = Statement("test", "printed", HYPOTHESES, for_all((n, omega), X(n, omega) <= LIMIT))


def build_coin_model(scale_value):
    return CoinModel(values={"scale": scale_value}, definitions=DEFINITIONS)


def derive_facts():
    assumptions = build_coin_model(1).list_assumptions()
    proof = Proof(Statement("test", "witness", assumptions, ~STATEMENT.conclusion))
    with proof.assuming(scale >= 1):
        nonnegative = proof.derive(X(n, omega) >= 0, proof["X"])
        negation = proof.derive(~STATEMENT.conclusion, proof["X"](LIMIT + 1, omega))
    return [generalize(nonnegative, n, omega), negation]


def get_outcome(scale_value, facts):
    with collect_checks():
        model = build_coin_model(scale_value)
        return certify_coin_counterexample("Witness", STATEMENT, model, facts).outcome


def test_certify_accepts_derived_negation():
    assert get_outcome(1, derive_facts()) == "certified"


@pytest.mark.parametrize("scale_value", [0, 3], ids=["assumption", "hypothesis"])
def test_certify_rejects_false_constant_formula(scale_value):
    assert get_outcome(scale_value, derive_facts()) == "undecided"


@pytest.mark.parametrize("index", [0, 1], ids=["negation", "hypothesis"])
def test_certify_rejects_missing_fact(index):
    assert get_outcome(1, [derive_facts()[index]]) == "undecided"


def test_certify_rejects_quantified_assumption():
    nonnegative, negation = derive_facts()
    assert get_outcome(1, [assume(nonnegative.formula), negation]) == "undecided"
    assert get_outcome(1, [nonnegative, assume(negation.formula)]) == "undecided"


def test_certify_rejects_cited_statement():
    nonnegative, negation = derive_facts()
    unproved = Statement("test", "unproved", {}, negation.formula)
    assert get_outcome(1, [nonnegative, Proof(unproved).use(unproved)]) == "undecided"


@pytest.mark.parametrize("is_cited", [False, True], ids=["derived", "cited"])
def test_certify_shows_both_sides_only_from_derived_lower_bound(is_cited):
    heads = probability(omega, is_all_heads(n, omega))
    statement = Statement("test", "printed", {}, implies(scale > 0, heads <= scale / 10))
    model = CoinModel(values={"scale": 2, "n": 2}, definitions={})
    proof = Proof(Statement("test", "witness", model.list_assumptions(), ~statement.conclusion))
    lower_bound = proof.derive(heads >= HALF**n, proof["heads"](n))
    with proof.assuming(scale > 0, scale / 10 < HALF**n):
        negation = proof.derive(~statement.conclusion, lower_bound)
    if is_cited:
        unproved = Statement("test", "unproved", {}, heads >= 1)
        lower_bound = Proof(unproved).use(unproved)
    with collect_checks():
        check = certify_coin_counterexample("Witness", statement, model, [lower_bound, negation])
    formula = " ".join(check.formula)
    assert check.outcome == "certified"
    assert ("0.25 > 0.2 = " in formula) != is_cited
    assert (r"\lnot" in formula) == is_cited
    assert ("$scale = 2$" in check.detail) != is_cited


def test_coin_model_rejects_circular_definition():
    successor = define("successor", "s", (n, omega), X(n, omega) + 1)
    definitions = {X: define("X", "X", (n, omega), successor(n, omega))}
    with pytest.raises(KernelError, match="may apply only sign"):
        CoinModel(values={}, definitions=definitions)


def test_coin_model_rejects_definition_of_sign():
    with pytest.raises(KernelError, match="already has a meaning"):
        CoinModel(values={}, definitions={sign: define("sign", "s", (n, omega), 1)})


@pytest.mark.parametrize("offset", [0, 1], ids=["adapted", "anticipating"])
def test_coin_model_assumptions_hold_on_enumerated_paths(offset):
    def get_sign(index, outcome):
        return 2 * outcome[index] - 1

    def compute_X(index, outcome):
        return 1 + sum(get_sign(earlier, outcome) for earlier in range(index + offset))

    k = make_variable("k", INDEX)
    body = 1 + sum_over(k, 0, n + offset, sign(k, omega))
    coin_model = CoinModel(values={}, definitions={X: define("X", "X", (n, omega), body)})
    finite_model = Model(
        values={"sign": get_sign, "X": compute_X},
        space=enumerate_paths([Fraction(1, 2)] * 2, 4),
        indices=range(4),
        ranges={"c": [-2, 3]},
    )
    evaluator = Evaluator(finite_model, exact=True)
    for name, formula in coin_model.list_assumptions().items():
        assert evaluator.evaluate(formula), name


def test_coin_model_rejects_higher_dimension():
    with pytest.raises(KernelError, match="one entry"):
        CoinModel(values={"b": [1, 0]}, definitions={})
