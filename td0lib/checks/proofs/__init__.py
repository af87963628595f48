"""Statements and their proofs: tactics, display and models, none of which can make a false fact."""
