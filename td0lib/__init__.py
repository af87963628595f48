"""Exact errors, simulations and checked finite-sample bounds for linear TD(0)."""

# Each name is imported on first use, so that `td0 --help` loads neither Numba nor SymPy.
lazy from td0lib.checks.prover.prove import ProofResult, prove_relation
lazy from td0lib.counterexamples.search import CounterexampleSearch, find_counterexample
lazy from td0lib.errors import ProblemError
lazy from td0lib.guarantees.mse_bound import mse_bound
lazy from td0lib.guarantees.sample_size import SampleSize, samples_needed
lazy from td0lib.model.load import load
lazy from td0lib.model.problem import Problem
lazy from td0lib.publish.report import Report, report
lazy from td0lib.sample_size_estimate.confidence_limits import SampleSizeEstimate
lazy from td0lib.sample_size_estimate.estimate import estimate_sample_size
lazy from td0lib.theory.paper.evaluation.paper_bound import PaperBound, evaluate_paper_bound
lazy from td0lib.truth.moments import exact_mse
lazy from td0lib.truth.simulation import Simulation, simulate

__all__ = [
    "CounterexampleSearch",
    "PaperBound",
    "Problem",
    "ProblemError",
    "ProofResult",
    "Report",
    "SampleSize",
    "SampleSizeEstimate",
    "Simulation",
    "estimate_sample_size",
    "evaluate_paper_bound",
    "exact_mse",
    "find_counterexample",
    "load",
    "mse_bound",
    "prove_relation",
    "report",
    "samples_needed",
    "simulate",
]
