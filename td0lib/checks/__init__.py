"""Checks of mathematical claims, and the verdicts that follow. Nothing here is about TD(0).

A notebook calls the methods of `claim.Claim`. Each has three stages:

1. Decide the outcome, in `prover` (symbolic and interval checks) or `comparison` (numeric and
   statistical checks).
2. Describe it, in `wording`, as a `records.Check`.
3. Display it through `rendering`, with its record in the metadata of the cell's output.

`verdicts` reads the records back from the executed notebooks. All of them together are the ledger.
"""
