"""Readers that turn the layouts which users bring into one transition table."""
