"""The symbols that every part of the paper shares, and its step size."""

from td0lib.theory.formula import Formula, make_symbol

n = make_symbol("n", integer=True, nonnegative=True)
k = make_symbol("k", integer=True, nonnegative=True)
d = make_symbol("d", integer=True, positive=True)
sigma = make_symbol("sigma", r"\sigma")
lam = make_symbol("lam", r"\lambda")
gamma = make_symbol("gamma", r"\gamma", nonnegative=True)
epsilon = make_symbol("epsilon", r"\epsilon")
delta = make_symbol("delta", r"\delta")
norm_A = make_symbol("norm_A", r"\lVert A\rVert")

# Section 5. The counts n_0, n_c and n_1 are real: (38) to (41) do not round them.
K_m = make_symbol("K_m")
K_lambda = make_symbol("K_lambda", r"K_\lambda")
C_star = make_symbol("C_star", "C_*")
C_m2 = make_symbol("C_m2", "C_{m2}")
R_0 = make_symbol("R_0")
R_wc = make_symbol("R_wc", r"R_{\mathrm{wc}}")  # always at n_0
n_0 = make_symbol("n_0")
n_c = make_symbol("n_c")
n_1 = make_symbol("n_1")

alpha = Formula(r"\alpha_n", (n + 1) ** -sigma, "Theorem 3.1")
