"""From coverage.py's statements and arcs to the program model. Each statement is a block."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from coach_plugins.coveragepy.analysis import FileProbes, file_reporter
from coach_plugins.coveragepy.calls import Callees
from coach_plugins.coveragepy.syntax import (
    Constant,
    Scope,
    constants_in,
    named_constants,
    read_modules,
)
from coverage_coach import Arm, Block, Function, Guard, Line, Program


def build_program(root: Path) -> tuple[Program, Mapping[str, FileProbes]]:
    model = _Model(root)
    for scope in model.statements:
        model.add(scope)
    program = Program(
        tuple(model.lines),
        tuple(model.functions),
        tuple(model.blocks),
        tuple(model.guards),
        tuple(model.arms),
        model.probe_count,
    )
    return program, model.probes


class _Model:
    def __init__(self, root: Path) -> None:
        self.lines: list[Line] = []
        self.functions: list[Function] = []
        self.blocks: list[Block] = []
        self.guards: list[Guard] = []
        self.arms: list[Arm] = []
        self.probes: dict[str, FileProbes] = {}
        self.probe_count = 0
        self.statements: dict[Scope, list[int]] = {}
        self._arcs: defaultdict[tuple[str, int], list[int]] = defaultdict(list)
        self._constants: dict[str, Constant] = {}
        scopes: list[Scope] = []
        for module in read_modules(root):
            scopes += module.family()
            self._analyse(root / module.file, module)
        for scope in scopes:
            self._constants.update(named_constants(scope))
        self._callees = Callees(scopes)
        self._function_at = {scope: index for index, scope in enumerate(self.statements)}

    def _analyse(self, path: Path, module: Scope) -> None:
        reporter = file_reporter(path)
        exits, excluded = reporter.exit_counts(), reporter.excluded_lines()
        probes = self.probes[module.file] = FileProbes({}, {})
        for number in sorted(reporter.lines()):
            self.statements.setdefault(module.owner_of(number), []).append(number)
            probes.lines[number] = self._new_probe()
        for start, end in sorted(reporter.arcs()):
            self._arcs[module.file, start].append(end)
            if exits.get(start, 0) > 1 and end not in excluded and start in probes.lines:
                probes.branches[start, end] = self._new_probe()

    def _new_probe(self) -> int:
        self.probe_count += 1
        return self.probe_count - 1

    def add(self, scope: Scope) -> None:
        """A function's blocks are its statements in order, then its exit."""
        numbers, probes = self.statements[scope], self.probes[scope.file]
        function, entry = len(self.functions), len(self.blocks)
        span = scope.span
        self.functions.append(Function(scope.name, scope.file, span.start, span.stop - 1, entry))
        block_at = {number: entry + offset for offset, number in enumerate(numbers)}
        exit_block = entry + len(numbers)
        for number in numbers:
            self.lines.append(Line(scope.file, number, function, (probes.lines[number],)))
            ends = self._arcs[scope.file, number]
            successors = [self._block(scope, end, block_at, exit_block) for end in ends]
            ways = [
                (end, block)
                for end, block in zip(ends, successors, strict=True)
                if (number, end) in probes.branches
            ]
            if ways:
                self._add_guard(scope, number, ways)
                successors = [block for _, block in ways]
            successors += [block_at[n] for n in scope.handlers.get(number, ()) if n in block_at]
            callees = (self._function_at.get(callee) for callee in self._callees.of(scope, number))
            self.blocks.append(
                Block(
                    function,
                    lines=(len(self.lines) - 1,),
                    probes=(probes.lines[number],),
                    successors=tuple(dict.fromkeys(successors)),
                    calls=tuple(sorted({callee for callee in callees if callee is not None})),
                )
            )
        self.blocks.append(Block(function, (), (), ()))

    def _block(self, scope: Scope, number: int, block_at: dict[int, int], exit_block: int) -> int:
        """Where an arc leads. Arcs also pass through lines that are not counted as statements."""
        seen = set()
        while number not in block_at:
            onward = self._arcs[scope.file, number]
            if not onward or number in seen:
                return exit_block
            seen.add(number)
            number = onward[-1]
        return block_at[number]

    def _add_guard(self, scope: Scope, number: int, ways: list[tuple[int, int]]) -> None:
        test = scope.tests.get(number)
        # With its body on the same line, a test's arcs do not show which way it went.
        telling = test is not None and any(end in test.body for end, _ in ways)
        first = len(self.arms)
        for end, block in ways:
            label = ("true" if end in test.body else "false") if test and telling else ""
            probe = self.probes[scope.file].branches[number, end]
            self.arms.append(Arm(len(self.guards), block, probe, label))
        constants = constants_in(test.expression, self._constants) if test else []
        strings = (c.encode(errors="replace") if isinstance(c, str) else c for c in constants)
        self.guards.append(
            Guard(
                block=len(self.blocks),
                line=len(self.lines) - 1,
                arms=tuple(range(first, len(self.arms))),
                condition=test.text if test else "",
                numbers=tuple(value for value in constants if isinstance(value, int)),
                strings=tuple(value for value in strings if isinstance(value, bytes)),
            )
        )
