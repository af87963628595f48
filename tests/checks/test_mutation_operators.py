import sympy as sp

from td0lib.checks.mutation_operators import generate_mutants

x, y = sp.symbols("x y", positive=True)
n = sp.Symbol("n", integer=True)


def test_generate_mutants_applies_every_operator():
    mutants = generate_mutants(sp.Max(3 * x**2, y + n))
    expected = {
        sp.Max(6 * x**2, y + n),
        sp.Max(3 * x**2 / 2, y + n),
        sp.Max(3 * x**3, y + n),
        sp.Max(3 * x**2, y - n),
        sp.Max(3 * x**2, y + n + 1),
        sp.Max(3 * x**2, y),
        sp.Min(3 * x**2, y + n),
        y + n,
    }
    assert expected <= set(mutants)
    assert sp.Max(3 * x**2, y + n) not in mutants
