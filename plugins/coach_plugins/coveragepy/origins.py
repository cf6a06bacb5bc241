"""Adds to the program model what each guard depends on."""

import ast
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from attrs import evolve

from coach_plugins.coveragepy.calls import Callees, class_around
from coach_plugins.coveragepy.flows import Flows
from coach_plugins.coveragepy.options import settings
from coach_plugins.coveragepy.syntax import Scope, Test, read_modules
from coverage_coach import CoachError, Function, Origin, Program, Source

#: The search tries them all, so each further one costs it time.
_MOST_ORIGINS = 3
_MOST_OF_ONE_SOURCE = 2


def with_origins(root: Path, program: Program, roots: Mapping[str, Sequence[str]]) -> Program:
    return _Analysis(root, program, roots).annotated()


class _Analysis:
    def __init__(self, root: Path, program: Program, roots: Mapping[str, Sequence[str]]) -> None:
        scopes = [scope for module in read_modules(root) for scope in module.family()]
        if not any(scope.name in roots.get("read", ()) for scope in scopes):
            raise CoachError("it has none of the functions that are said to read messages")
        self._program = program
        self._scopes = {(scope.file, scope.name, scope.span.start): scope for scope in scopes}
        self._lines = {(line.file, line.number): at for at, line in enumerate(program.lines)}
        self._callees = Callees(scopes)
        self._settings = list(settings(scopes, roots.get("config", ())))
        self._flows = Flows(scopes, self._callees, self._settings, roots)

    def annotated(self) -> Program:
        program = self._program
        guards, arms = list(program.guards), list(program.arms)
        words = {setting.option: setting.words for setting in self._settings}
        for index, guard in enumerate(program.guards):
            line = program.lines[guard.line]
            scope = self._scope(program.functions[line.function])
            if not (test := scope.tests.get(line.number)):
                continue
            origins = self._origins(scope, test)
            values = (word.encode() for origin in origins for word in words.get(origin.name, ()))
            guards[index] = evolve(guard, strings=tuple(dict.fromkeys((*guard.strings, *values))))
            special = _special_label(scope, test, bool(origins))
            for arm in guard.arms:
                arms[arm] = evolve(arms[arm], origins=origins, usual=arms[arm].label != special)
        functions = tuple(map(self._with_trigger, program.functions))
        return evolve(program, functions=functions, guards=tuple(guards), arms=tuple(arms))

    def _scope(self, function: Function) -> Scope:
        return self._scopes[function.file, function.name, function.first_line]

    def _origins(self, scope: Scope, test: Test) -> tuple[Origin, ...]:
        found = []
        for operand in _operands(test.subject or test.expression):
            for (source, name, place), weight in self._flows.seeds(scope, operand).items():
                if source is Source.MESSAGE and self._flows.has_role(scope, "opening"):
                    source = Source.OPENING
                line = self._lines.get(place) if place else None
                found.append(Origin(source, name, ast.unparse(operand), line, round(weight, 3)))
        best: dict[tuple[Source, str], Origin] = {}
        count: Counter[Source] = Counter()
        for origin in sorted(found, key=lambda origin: -origin.weight):
            key = origin.source, origin.name
            if key not in best and count[origin.source] < _MOST_OF_ONE_SOURCE:
                best[key] = origin
                count[origin.source] += 1
        return tuple(best.values())[:_MOST_ORIGINS]

    def _with_trigger(self, function: Function) -> Function:
        """What it takes for a function to run at all, where no guard shows that."""
        scope = self._scope(function)
        owner = class_around(scope.parent)
        if self._flows.has_role(owner, "interface") and not scope.name.endswith("__"):
            return evolve(function, exported=True)
        holders = scope.children if scope.parent is None else [owner] if owner else []
        bases = (base for holder in holders for base in self._callees.lineage(holder)[1:])
        if any(self._flows.has_role(base, "module base") for base in bases):
            return evolve(function, origins=(Origin(Source.MODULE, through=function.name),))
        nodes = (node for nodes in scope.nodes.values() for node in nodes)
        if scope.parent and any(_calls_into("ssl", node) for node in nodes):
            return evolve(function, origins=(Origin(Source.TLS, through=function.name),))
        return function


def _calls_into(library: str, node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and ast.unparse(node.func).startswith(f"{library}.")


def _operands(test: ast.AST) -> Iterator[ast.AST]:
    match test:
        case ast.BoolOp(values=parts):
            for part in parts:
                yield from _operands(part)
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            yield from _operands(operand)
        case ast.Compare(left=left, comparators=others):
            yield from (*reversed(others), left)
        case _:
            yield test


def _special_label(scope: Scope, test: Test, has_origins: bool) -> str | None:
    """The arm that takes something: the one that raises, or else the one where a value is there."""
    statements = [nodes[0] for line, nodes in scope.nodes.items() if line in test.body]
    if statements and isinstance(statements[-1], ast.Raise):
        return "true"
    if not has_origins:
        return None
    return "false" if _tests_absence(test.expression) else "true"


def _tests_absence(test: ast.AST) -> bool:
    match test:
        case ast.BoolOp(values=parts):
            return all(map(_tests_absence, parts))
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            return not _tests_absence(operand)
        case ast.Compare(ops=[ast.NotIn()]) | ast.Call(func=ast.Attribute(attr="empty")):
            return True
        case ast.Compare(ops=[ast.Is()], comparators=[ast.Constant(value=None)]):
            return True
    return False
