"""The share of small changes to `td0lib/theory` that the tests of the bounds and formulas catch.

The target is 90%. The mutants come from the operators of mutmut 3.10. A "removal" drops an argument
or replaces a value by None, which mostly raises an exception. An "alteration" changes an operator,
a number or a condition, and is the harder kind. mutmut's own traversal skips decorated functions
and module-level constants, so the benchmark applies its operators to those as well. Left out are
strings, `raise` statements, annotations, decorators, and the module-level definitions of formulas,
with their symbols and subexpressions: `td0 mutate` covers the formulas.

The rate is that of a seeded uniform sample, with a Clopper-Pearson interval. The sample is held
out: only mutants outside it are used to find gaps in the tests. Each mutant meets the tests that
execute its statement, and only a failing test or import counts as caught. A timeout does not, nor
does a mutant that is equivalent or that changes a tuning constant to another valid value. A run
needs the dependency group `source_mutation`. It writes each outcome to the standard error stream.
"""

import random
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from scipy.stats import binomtest

from benchmarks.measurement import Row
from benchmarks.mutant_runner import MutantRunner, Outcome
from benchmarks.source_mutants import Mutant, generate_mutants

SAMPLE_SIZE = 240  # a caught mutant takes about 0.2 s, and a survivor up to 25 s
SAMPLE_SEED = 20270108


def shuffle_mutants() -> list[Mutant]:
    """Return all mutants in a seeded random order, so that any slice is a uniform sample.

    A mutant's rank depends only on its file and the text of its line. So an edit elsewhere does not
    reshuffle the order, and tests can be developed on mutants far from the start of it.
    """
    occurrence_counts: Counter[str] = Counter()
    ranks = {}
    for mutant in generate_mutants():
        key = f"{SAMPLE_SEED} {mutant.path.as_posix()} {mutant.line_text}"
        occurrence_counts[key] += 1
        ranks[mutant] = random.Random(f"{key} {occurrence_counts[key]}").random()
    return sorted(ranks, key=ranks.__getitem__)


def summarize_outcomes(label: str, population_size: int, outcomes: list[Outcome]) -> Row:
    """Return the row of one group of mutants, with a Clopper-Pearson interval."""
    caught_count = outcomes.count(Outcome.CAUGHT)
    interval = binomtest(caught_count, len(outcomes)).proportion_ci()
    return {
        "mutants": label,
        "generated": population_size,
        "sampled": len(outcomes),
        **{outcome.value: outcomes.count(outcome) for outcome in Outcome},
        "rate": f"{caught_count / len(outcomes):.1%}",
        "95% interval": f"{interval.low:.1%} to {interval.high:.1%}",
    }


def tabulate_outcomes(mutants: list[Mutant], outcomes: dict[Mutant, Outcome]) -> list[Row]:
    """Return the rates, overall and by kind."""
    rows = [summarize_outcomes("all", len(mutants), list(outcomes.values()))]
    for kind in sorted({mutant.kind for mutant in outcomes}):
        population_size = sum(mutant.kind == kind for mutant in mutants)
        kind_outcomes = [outcome for mutant, outcome in outcomes.items() if mutant.kind == kind]
        rows.append(summarize_outcomes(kind, population_size, kind_outcomes))
    return rows


def measure_sample() -> list[Row]:
    """Test each mutant of the sample, logging its outcome to stderr."""
    mutants = shuffle_mutants()
    runner = MutantRunner()
    runner.record_baseline()
    outcomes = {}
    for mutant, outcome in runner.run_mutants(mutants[:SAMPLE_SIZE]):
        outcomes[mutant] = outcome
        print(outcome.value, mutant.location, mutant.describe_change(), file=sys.stderr)
    return tabulate_outcomes(mutants, outcomes)


def measure_rows() -> list[Row]:
    """Return the rows, from a new process: the runner replaces modules in `sys.modules`."""
    with ProcessPoolExecutor(max_workers=1, mp_context=get_context("spawn")) as executor:
        return executor.submit(measure_sample).result()
