"""Checks of a Gymnasium transition table against what ``step`` and ``reset`` really return.

An environment is a stack of layers: the unwrapped core, then its wrappers. `isolation` copies the
stack, and `probe` checks each layer that has custom code, from the innermost outwards, so that an
error can name the class at fault. `runner` steps one layer, `forcing` takes it through every
outcome in the table, and `sampling` tests the frequencies of unforced episodes.
"""
