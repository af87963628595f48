"""Run the named benchmarks, or all, and rewrite their sections of the manual."""

import os
import platform
import re
import statistics
import sys
import timeit
from importlib import import_module
from pathlib import Path

from benchmarks.measurement import Row
from td0lib.publish.formatting import format_markdown_table

MANUAL_DIRECTORY = Path(__file__).parents[1] / "book/manual"
# Each key is a module. Its docstring is the section's text, and `measure_rows` returns the rows.
SPEED_TITLES = {
    "book": "The book and the command line",
    "peers": "Simulation against its peers",
    "simulation": "Simulation on its own",
    "exact": "Exact errors",
    "conjectures": "The paper's bounds and the counterexample search",
    "loading": "Loading a problem",
    "report": "Reports",
}
TIGHTNESS_TITLES = {
    "tightness": "How tight mse_bound is",
    "sample_sizes": "How tight samples_needed is",
    "headline": "Whether a report's headline holds",
    "source_mutation": "Mutation testing of the numerical code",
}
TITLES = SPEED_TITLES | TIGHTNESS_TITLES
REFERENCE_LOOP = "sum(range(10**7))"
REFERENCE_REPEAT_COUNT = 5


def describe_hardware() -> str:
    """Return the core count, the processor model and the Python version."""
    processor = platform.machine()
    cpu_info_path = Path("/proc/cpuinfo")
    if cpu_info_path.exists():
        model_match = re.search(r"model name\s*: (.*)", cpu_info_path.read_text())
        if model_match:
            processor = model_match[1]
    return f"{os.cpu_count()} cores of {processor}, Python {platform.python_version()}"


def time_reference_loop() -> list[float]:
    """Return some durations of a fixed loop, which show how fast the machine is at present."""
    return timeit.repeat(REFERENCE_LOOP, number=1, repeat=REFERENCE_REPEAT_COUNT)


def format_tables(rows: list[Row]) -> list[str]:
    """Return one Markdown table for each distinct sequence of columns in `rows`."""
    rows_by_columns: dict[tuple[str, ...], list[Row]] = {}
    for row in rows:
        rows_by_columns.setdefault(tuple(row), []).append(row)
    return [format_markdown_table(table_rows) for table_rows in rows_by_columns.values()]


def run_benchmark(name: str) -> str:
    """Run the benchmark `name` and return its section as Markdown."""
    module = import_module(f"benchmarks.{name}")
    reference_seconds = time_reference_loop()
    tables = format_tables(module.measure_rows())
    reference_seconds += time_reference_loop()
    description = str(module.__doc__).strip()
    provenance = f"From `python3 run.py bench {name}` on {describe_hardware()}."
    if name in SPEED_TITLES:
        provenance += f" The reference loop took {statistics.median(reference_seconds):.2f} s."
    return "\n\n".join([f"## {TITLES[name]}", description, *tables, provenance])


def replace_section(page: str, new_section: str) -> str:
    """Return `page` with `new_section` in place of the section of that heading, or appended."""
    sections_by_heading = {}
    for section in [*re.split(r"(?m)^(?=## )", page), new_section]:
        heading = section.partition("\n")[0]
        sections_by_heading[heading] = section.strip()
    return "\n\n".join(sections_by_heading.values()) + "\n"


def main() -> None:
    """Run the benchmarks in `sys.argv`, saving a page after each."""
    names = sys.argv[1:] or list(TITLES)
    for name in names:
        if name not in TITLES:
            sys.exit(f"Unknown benchmark {name!r}. Choose from: {', '.join(TITLES)}.")
    for name in names:
        section = run_benchmark(name)
        print(section, flush=True)
        page_name = "benchmarks.md" if name in SPEED_TITLES else "tightness.md"
        page_path = MANUAL_DIRECTORY / page_name
        page_path.write_text(replace_section(page_path.read_text(), section))


if __name__ == "__main__":
    main()
