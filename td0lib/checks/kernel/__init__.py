"""The trusted core of closed proofs: sorted terms, facts, and the rules that make facts.

`terms` and `syntax` define the language, and `rules` the only constructors of a `Fact`. Arithmetic
is decided by `arithmetic` (with `normal_form` and `elementary`) and by `scalar`. Tactics, rendering
and numerical evaluation are in `td0lib.checks.proofs`, where a bug cannot make a false fact.
"""
