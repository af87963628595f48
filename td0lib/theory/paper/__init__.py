"""The formulas and constants of the paper, as printed and as repaired."""
