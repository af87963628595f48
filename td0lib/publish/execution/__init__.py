"""Executing a notebook in an isolated kernel."""
