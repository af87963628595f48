"""Mutation testing: whether the checks detect a wrong formula."""
