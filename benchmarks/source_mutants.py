"""Apply mutmut's mutation operators to td0lib/theory.

mutmut's own traversal skips module-level constants and every decorated function. That includes
each function under `np.errstate`, and so most of the bounds. This traversal visits them.
"""

from dataclasses import dataclass
from difflib import SequenceMatcher
from pathlib import Path

import libcst as cst
import libcst.matchers as matchers
from libcst.metadata import MetadataWrapper, PositionProvider
from mutmut.mutation.mutators import code_removing_operators, mutation_operators

PACKAGE_DIRECTORY = Path(__file__).parents[1] / "td0lib/theory"
CONTEXT_LENGTH = 16  # characters shown on each side of a change

# mutmut skips decorators and annotations too. Strings and the arguments of exceptions are text.
EXCLUDED_NODES = (cst.Decorator, cst.Annotation, cst.BaseString, cst.Raise)
FORMULA_DEFINITION = matchers.Assign(
    value=matchers.Call(func=matchers.Name("Formula") | matchers.Name("make_symbol"))
)
# In paper/, each private module-level assignment is a SymPy subexpression of some formulas.
FORMULA_SUBEXPRESSION = matchers.Assign(
    targets=[matchers.AssignTarget(matchers.Name(matchers.MatchRegex("_.*")))]
)


@dataclass(frozen=True, kw_only=True, eq=False)
class Mutant:
    """The replacement of one syntax node.

    Attributes
    ----------
    path : Path
        The source file, relative to `PACKAGE_DIRECTORY`.
    line : int
        The number of the node's first line.
    line_text : str
        That line, without its indentation.
    statement_lines : range
        The lines of the innermost statement that contains the node.
    kind : str
        "removal" if a value or argument is dropped or replaced by None, and otherwise "alteration".
    module, original, replacement : libcst nodes
        The parsed file, the node and what replaces it.
    """

    path: Path
    line: int
    line_text: str
    statement_lines: range
    kind: str
    module: cst.Module
    original: cst.CSTNode
    replacement: cst.CSTNode

    @property
    def location(self) -> str:
        """The file and the line."""
        return f"{self.path.as_posix()}:{self.line}"

    @property
    def module_name(self) -> str:
        """The name by which the file is imported."""
        return ".".join(["td0lib.theory", *self.path.with_suffix("").parts])

    def render_source(self) -> str:
        """Return the source of the whole mutated file."""
        return self.module.deep_replace(self.original, self.replacement).code

    def describe_change(self) -> str:
        """Return the changed code before and after, as a cell of a Markdown table."""
        before = " ".join(self.module.code_for_node(self.original).split())
        after = " ".join(self.module.code_for_node(self.replacement).split())
        opcodes = SequenceMatcher(a=before, b=after, autojunk=False).get_opcodes()
        edits = [opcode for opcode in opcodes if opcode[0] != "equal"]
        _, first_index, _, _, _ = edits[0]
        _, _, before_stop, _, after_stop = edits[-1]
        start = max(first_index - CONTEXT_LENGTH, 0)
        before = before[start : before_stop + CONTEXT_LENGTH]
        after = after[start : after_stop + CONTEXT_LENGTH]
        return f"`{before.strip()}` to `{after.strip()}`".replace("|", r"\|")


class MutantCollector(cst.CSTVisitor):
    """Collects the mutants of one file in `mutants`."""

    METADATA_DEPENDENCIES = (PositionProvider,)

    def __init__(self, path: Path, module: cst.Module) -> None:
        self.path = path
        self.module = module
        self.lines = module.code.splitlines()
        self.mutants: list[Mutant] = []
        self.statements: list[cst.BaseStatement] = []

    def on_visit(self, node: cst.CSTNode) -> bool:
        """Mutate `node`, and return whether to visit its children."""
        if isinstance(node, cst.BaseStatement):
            self.statements.append(node)
        is_module_level = len(self.statements) == 1
        if isinstance(node, EXCLUDED_NODES):
            return False
        if is_module_level and matchers.matches(node, FORMULA_DEFINITION | FORMULA_SUBEXPRESSION):
            return False
        for node_type, _, operator in mutation_operators:
            if isinstance(node, node_type):
                kind = "removal" if operator in code_removing_operators else "alteration"
                for replacement in operator(node):
                    self._add_mutant(node, replacement, kind)
        return True

    def on_leave(self, original_node: cst.CSTNode) -> None:
        """Pop a statement whose children have been visited."""
        if isinstance(original_node, cst.BaseStatement):
            self.statements.pop()

    def _add_mutant(self, node: cst.CSTNode, replacement: cst.CSTNode, kind: str) -> None:
        """Record the replacement of `node`."""
        statement_range = self.get_metadata(PositionProvider, self.statements[-1])
        line = self.get_metadata(PositionProvider, node).start.line
        mutant = Mutant(
            path=self.path,
            line=line,
            line_text=self.lines[line - 1].strip(),
            statement_lines=range(statement_range.start.line, statement_range.end.line + 1),
            kind=kind,
            module=self.module,
            original=node,
            replacement=replacement,
        )
        self.mutants.append(mutant)


def generate_mutants() -> list[Mutant]:
    """Return the mutants of every file in `PACKAGE_DIRECTORY`, in source order."""
    mutants = []
    for path in sorted(PACKAGE_DIRECTORY.rglob("*.py")):
        wrapper = MetadataWrapper(cst.parse_module(path.read_text()))
        collector = MutantCollector(path.relative_to(PACKAGE_DIRECTORY), wrapper.module)
        wrapper.visit(collector)
        mutants.extend(collector.mutants)
    return mutants
