"""Proved bounds for users: the theorems of `theory`, started from the exact moments of `truth`."""
