"""Puts each branch's test back into the source's words."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from attrs import evolve

from coach_plugins.gimple.ir import (
    Address,
    Edge,
    FunctionName,
    Operand,
    Place,
    Routine,
    Statement,
    spelling,
)
from coach_plugins.gimple.links import Links, definition, stripped
from coach_plugins.gimple.spans import OPPOSITE
from coverage_coach import Guard

#: One use of a macro that expands to this many branches is a data structure's insides.
_MACRO_BRANCHES = 3
#: Enough for `a->b->c[i] + 1`; deeper expressions come from macros and help nobody.
_DEEPEST = 8
#: A comparison with a table of names gives them all, but a guard's hints should stay few.
_MOST_CONSTANTS = 64
#: A function this small that a guard calls is part of the guard's test.
_HELPER_NODES = 8
#: How the compiler spells `array[index]` once the array is a pointer.
_ELEMENT = re.compile(r"\((\S+) \+ (?:\((\w+) \* \d+\)|([A-Za-z_]\w*))\)")
_AFTER_NO_WORD, _END_OF_WORD = re.compile(r"(?<!\w)\S"), re.compile(r"(?!\w)")
_EQUAL_TO_NAME = re.compile(r"\s*[=!]=\s*([A-Za-z_]\w*|'.')\s*[)&|;?]")
#: A line with one test that is not negated, whose truth is thus that of its branch.
_WHOLE_TEST = re.compile(r"(?:if|while) ?\(((?:(?!&&|\|\||!|;).)*)\) ?\{?(?: */[*/].*)?")
_MACRO = re.compile(r"[A-Z][A-Z0-9_]+\s*\(")


def label(edge: Edge) -> str:
    if edge.truth is not None:
        return "true" if edge.truth else "false"
    return "default" if edge.default else f"case {edge.cases[0][0]}"


def words(operand: Operand, routine: Routine, depth: int = _DEEPEST) -> str:
    if isinstance(operand, int):
        return str(operand)
    if isinstance(operand, bytes):
        return '"' + repr(operand)[2:-1] + '"'
    if isinstance(operand, FunctionName):
        return operand.name
    if isinstance(operand, Address):
        return "&" + place_words(operand.place, routine, depth)
    if operand is None or not depth:
        return "..."
    if (name := spelling(operand)) or not (found := routine.definitions.get(operand)):
        return name or "..."
    inner = [words(part, routine, depth - 1) for part in found.operands]
    if found.op == "load" and found.place:
        text = place_words(found.place, routine, depth - 1)
        return "errno" if text == "*__errno_location()" else text
    if found.op == "call":
        return f"{words(found.callee, routine, depth - 1)}({', '.join(inner)})"
    if found.op in ("copy", "cast"):
        return inner[0]
    if found.op == "~":
        return ("!" if routine.types[operand] == "_Bool" else "~") + inner[0]
    if found.op in ("phi", "other"):
        return "..."
    return "(" + f" {found.op} ".join(inner) + ")"


def place_words(place: Place, routine: Routine, depth: int = _DEEPEST) -> str:
    path = ".".join(map(spelling, place.fields))
    subscripts = "".join(f"[{words(index, routine, depth)}]" for index in place.indexes)
    if not place.indirect:
        return ".".join(filter(None, (spelling(place.base), path))) + subscripts
    base = words(place.base, routine, depth)
    if element := _ELEMENT.fullmatch(base):
        return f"{element[1]}[{element[2] or element[3]}]{'.' if path else ''}{path}{subscripts}"
    if base.startswith("("):
        return "..."  # pointer arithmetic, which the source spells better
    return (f"{base}->{path}" if path else f"*{base}") + subscripts


class Describer:
    def __init__(self, links: Links, source_root: Path) -> None:
        self.links = links
        self._rows = cache(lambda file: (source_root / file).read_text("latin-1").split("\n"))
        self._crowds = cache(_crowds)

    def describe(self, guard: Guard, branch: Statement, file: str) -> Guard:
        routine = branch.node.routine
        rows = self._rows(file)
        row = rows[branch.line - 1] if 0 < branch.line <= len(rows) else ""
        boilerplate = self._crowds(routine)[branch.line, branch.column] >= _MACRO_BRANCHES and bool(
            _MACRO.match(row, branch.column - 1)
        )
        found = [c for operand in branch.operands for c in self._constants(operand, routine, 4)]
        found += [value for edge in branch.node.out for span in edge.cases for value in span]
        found = list(dict.fromkeys(found))[:_MOST_CONSTANTS]
        return evolve(
            guard,
            condition=_condition(branch, rows[max(branch.line - 1, 0) : branch.line + 1]),
            numbers=tuple(value for value in found if isinstance(value, int)),
            strings=tuple(value for value in found if isinstance(value, bytes) and value),
            boilerplate=boilerplate,
        )

    def _constants(self, operand: Operand, routine: Routine, depth: int) -> Iterator[int | bytes]:
        if isinstance(number := stripped(operand, routine), int):
            yield number
        elif not depth or not (found := definition(operand, routine)):
            return
        elif found.op == "call":
            name = self.links.library(found)
            # A function of the program that takes a literal and a name or two is a comparison.
            if name.startswith(("str", "mem")) or (not name and len(found.operands) <= 3):
                for argument in found.operands:
                    yield from self.links.texts(argument, routine)
            for helper in self.links.callees[found]:
                if len(helper.nodes) <= _HELPER_NODES:
                    yield from self._compared_in(helper)
        elif found.op not in ("phi", "load"):
            for part in found.operands:
                yield from self._constants(part, routine, depth - 1)

    def _compared_in(self, helper: Routine) -> Iterator[int | bytes]:
        for statement in helper.statements():
            if self.links.library(statement).startswith(("str", "mem")):
                yield from self._constants(statement.result, helper, 1)
            elif statement.op in OPPOSITE or statement.op == "if":
                yield from (n for n in statement.operands if isinstance(n, int) and n > 1)


def _crowds(routine: Routine) -> Counter[tuple[int, int]]:
    """Everything that a macro expands to has the position of the macro's name."""
    return Counter((b.line, b.column) for node in routine.nodes if (b := node.branch))


def _condition(branch: Statement, rows: Sequence[str]) -> str:
    routine = branch.node.routine
    left = words(branch.operands[0], routine)
    if "..." in left and rows and (alone := _WHOLE_TEST.fullmatch(rows[0].strip())):
        return alone[1]
    if branch.op == "switch":
        return left[1:-1] if left.startswith("(") and left.endswith(")") else left
    right = words(branch.operands[1], routine)
    if routine.types.get(str(branch.operands[0])) == "_Bool" and (branch.relation, right) == (
        "!=",
        "0",
    ):
        return left
    if isinstance(branch.operands[1], int) and branch.relation in ("==", "!="):
        # The compiler has replaced a named constant with its value; the source still has the name.
        last = re.split(r"->|\.", left)[-1]
        names = [found[1] for found in _following(last, _EQUAL_TO_NAME, " ".join(rows))]
        uses = len(_following(last, _END_OF_WORD, rows[0])) if rows else 0
        if uses == 1 and names and names[0] in rows[0] and names[0] not in ("true", "false"):
            right = names[0]
        elif "*" in routine.types.get(str(branch.operands[0]), "") and right == "0":
            right = "NULL"
    return f"{left} {branch.relation} {right}"


def _following(word: str, pattern: re.Pattern[str], text: str) -> list[re.Match[str]]:
    """The matches right after a word. Compiling a pattern for each word would cost far more."""
    starts = (found.start() for found in _AFTER_NO_WORD.finditer(text))
    ends = (start + len(word) for start in starts if text.startswith(word, start))
    return [found for end in ends if (found := pattern.match(text, end))]
