"""The paper's theorems, lemmas and corollaries as objects, one module for each.

A module's ``state_`` functions return its statements: the printed one, the repaired one where the
printed one is false, and the intermediate results that other proofs cite. They read the library's
formulas when they are called. `registry` lists them, and `models` builds concrete instances.
"""
