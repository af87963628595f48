"""Wall time and peak memory of whole commands, each in a new process, on a copy of the sources.

Memory is the largest sum, over the command and all its children, of proportional set sizes, sampled
five times a second. The clean build starts with an empty Numba cache. Each rebuild follows one
appended line: in a prose page, in the notebook with the median running time, and in the slowest.
Short commands give the best of three runs. `claims.json` has the time of every notebook.
"""

import json
import tempfile
from pathlib import Path

from benchmarks.measurement import ResourceUsage, Row, measure_command

ROOT = Path(__file__).parents[1]
# `python -m td0lib` imports the copy in its working directory, and so builds the copy of the book.
COPIED_NAMES = ("td0lib", "book", "notebooks", "_config.yml", "_toc.yml")
EDITED_PAGE = "book/trust.md"
RUN_COMMAND = "run lemma_5_8 -p problem boyan"
SHORT_COMMANDS = (
    "--help",
    "problems",
    "constants boyan --theorem 3.1",
    "constants taxi --theorem 3.5 --rescale",
    "constants taxi --theorem 4.2 --n 1e12",
)
REPEAT_COUNT = 3
MIN_SAMPLED_SECONDS = 0.5  # a shorter command has too few memory samples to show its peak


def format_row(description: str, usage: ResourceUsage, clean_usage: ResourceUsage) -> Row:
    """Return the table row of one command, with its time relative to the clean build's."""
    is_sampled = usage.seconds > MIN_SAMPLED_SECONDS
    return {
        "command": description,
        "seconds": usage.seconds,
        "of a clean build": f"{usage.seconds / clean_usage.seconds:.0%}",
        "peak MB": round(usage.peak_megabytes) if is_sampled else "–",
    }


def list_edited_files(directory: Path) -> list[str]:
    """Return a page, the median notebook and the slowest notebook of the build in `directory`."""
    seconds = json.loads((directory / "_build/html/claims.json").read_bytes())["seconds"]
    names = sorted(seconds, key=seconds.__getitem__)
    return [EDITED_PAGE, f"notebooks/{names[len(names) // 2]}.py", f"notebooks/{names[-1]}.py"]


def measure_rebuild(directory: Path, edited_file: str) -> ResourceUsage:
    """Append a line that changes the page of `edited_file`, and measure the next build."""
    addition = "\n# %% [markdown]\n# An edit.\n" if edited_file.endswith(".py") else "\nAn edit.\n"
    with (directory / edited_file).open("a") as file:
        file.write(addition)
    return measure_command("build", directory)


def measure_rows() -> list[Row]:
    """Return one row for each build and each other command."""
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        for name in COPIED_NAMES:
            (ROOT / name).copy_into(directory)
        clean_usage = measure_command("build", directory)
        usages = {"`td0 build`, clean": clean_usage}
        for file in list_edited_files(directory):
            usages[f"`td0 build` after editing `{file}`"] = measure_rebuild(directory, file)
        usages[f"`td0 {RUN_COMMAND}`"] = measure_command(RUN_COMMAND, directory)
        for command in SHORT_COMMANDS:
            repeats = [measure_command(command, directory) for _ in range(REPEAT_COUNT)]
            usages[f"`td0 {command}`"] = min(repeats)
    return [format_row(description, usage, clean_usage) for description, usage in usages.items()]
