"""Where values come from. All attributes of one name count as one, whatever object holds them."""

import ast
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from coach_plugins.coveragepy.calls import Callees, class_around
from coach_plugins.coveragepy.options import Setting
from coach_plugins.coveragepy.syntax import Scope
from coverage_coach import Source

#: Each attribute that a value passes through may belong to another object than the one read.
_PER_HOP = 0.85
#: A variable may be given its value by another caller than the one that matters.
_PER_VARIABLE = 0.95
#: If messages can set a value at all, by however long a way, that is the easiest way to set it.
_FROM_THE_WIRE = 0.9
#: What the server keeps for everyone may as well have come from another client.
_SHARED = 0.7
#: Weaker than this, a dependence is noise.
_FAINT = 0.2

_CLOCKS = {"time.time", "time.monotonic", "time.perf_counter", "datetime.now", "datetime.utcnow"}
_ENVIRONMENT = {"os.getenv", "os.environ.get"}
_FILE_READERS = {"open", "read_text", "read_bytes"}
_ADDERS = {"add", "append", "appendleft", "extend", "insert", "put", "put_nowait", "setdefault"}
#: On anything but `self`, these are taken to be a built-in table's, whoever else defines them.
_TABLE_METHODS = {*dir(dict), *dir(list)}

#: An attribute's name, or a function with the name of one of its variables.
type Slot = str | tuple[Scope, str]
_RESULT = "return"


class Seed(NamedTuple):
    source: Source
    name: str = ""
    #: The file and line that produce the value.
    place: tuple[str, int] | None = None


class Flows:
    def __init__(
        self,
        scopes: Sequence[Scope],
        callees: Callees,
        settings: Sequence[Setting],
        roots: Mapping[str, Sequence[str]],
    ) -> None:
        self._callees, self._roots = callees, roots
        self._settings: defaultdict[str, list[Setting]] = defaultdict(list)
        for setting in settings:
            self._settings[setting.field].append(setting)
        self._inputs: defaultdict[Slot, list[Slot | Seed]] = defaultdict(list)
        #: Attributes that keep a message's value beyond that message, and what it then counts as.
        self._kept: dict[Slot, Seed] = {}
        self._tables: defaultdict[Slot, dict[Seed, float]] = defaultdict(dict)
        used = {each for s in scopes for line in s.nodes for each in callees.of(s, line)}
        for scope in scopes:
            if scope in used or self.has_role(scope, "opening") or scope.name.endswith("__"):
                for line, nodes in scope.nodes.items():
                    for node in nodes:
                        self._note(scope, node, (scope.file, line))
            if "property" in map(ast.unparse, getattr(scope.node, "decorator_list", ())):
                self._inputs[scope.name.rpartition(".")[2]].append((scope, _RESULT))

    def has_role(self, scope: Scope | None, role: str) -> bool:
        return scope is not None and scope.name in self._roots.get(role, ())

    def seeds(self, scope: Scope, expression: ast.AST) -> dict[Seed, float]:
        """Each possible source of the value with its weight. The nearest is found first."""
        found: dict[Seed, float] = {}
        queue = deque[tuple[Slot | Seed, float, Seed | None]](
            (term, 1.0, None) for term in self._terms(scope, expression)
        )
        seen = set()
        while queue:
            term, weight, kept = queue.popleft()
            if (term, kept) in seen or weight < _FAINT:
                continue
            seen.add((term, kept))
            if isinstance(term, Seed):
                if term.source is Source.MESSAGE:
                    term, weight = (
                        kept or term,
                        max(weight, _FROM_THE_WIRE * (_PER_VARIABLE if kept else 1)),
                    )
                found.setdefault(term, weight)
                continue
            for seed, share in self._tables.get(term, {}).items():
                found.setdefault(seed, weight * share)
            kept = kept or self._kept.get(term)
            weight *= _PER_HOP if isinstance(term, str) else _PER_VARIABLE
            queue += ((each, weight, kept) for each in self._inputs.get(term, ()))
        return found

    def _note(self, scope: Scope, node: ast.AST, place: tuple[str, int]) -> None:
        match node:
            case ast.Assign(targets=targets, value=value):
                for target in targets:
                    self._store(scope, target, value, place)
            case (
                ast.AnnAssign(target=target, value=ast.expr() as value)
                | ast.AugAssign(target=target, value=value)
                | ast.NamedExpr(target=target, value=value)
                | ast.For(target=target, iter=value)
                | ast.AsyncFor(target=target, iter=value)
                | ast.comprehension(target=target, iter=value)
                | ast.withitem(optional_vars=ast.expr() as target, context_expr=value)
            ):
                self._store(scope, target, value, place)
            case ast.Return(value=ast.expr() as value) | ast.Yield(value=ast.expr() as value):
                self._inputs[scope, _RESULT] += self._terms(scope, value)
            case ast.Call(func=ast.Attribute(value=table, attr=name), args=args) if name in _ADDERS:
                self._add_to(scope, table, args, place)
        if isinstance(node, ast.Call):
            for callee in self._called(scope, node):
                self._pass(scope, node, callee)

    def _store(
        self, scope: Scope, target: ast.expr, value: ast.expr, place: tuple[str, int]
    ) -> None:
        match target:
            case ast.Tuple(elts=parts) | ast.List(elts=parts):
                for part in parts:
                    self._store(scope, part, value, place)
            case ast.Name(id=name):
                self._inputs[scope, name] += self._terms(scope, value)
            case ast.Subscript(value=table):
                self._add_to(scope, table, [value], place)
            case ast.Attribute(attr=name):
                self._inputs[name] += self._terms(scope, value)
                if self.has_role(scope, "opening"):
                    self._kept.setdefault(name, Seed(Source.OPENING, "", place))
                elif isinstance(value, ast.Constant) and not scope.name.endswith("__"):
                    self._tables[name][Seed(Source.HISTORY, "", place)] = _SHARED

    def _add_to(
        self, scope: Scope, table: ast.expr, values: Sequence[ast.expr], place: tuple[str, int]
    ) -> None:
        while isinstance(table, ast.Subscript):
            table = table.value
        terms = [term for value in values for term in self._terms(scope, value)]
        if isinstance(table, ast.Name):
            self._inputs[scope, table.id] += terms
        elif isinstance(table, ast.Attribute):
            owner, seeds = class_around(scope), self._tables[table.attr]
            self._inputs[_contents(table.attr)] += terms
            if self.has_role(owner, "modules"):
                seeds[Seed(Source.MODULE, "", place)] = 1
            elif self.has_role(owner, "interface"):
                seeds[Seed(Source.MODULE, "", place)] = _SHARED
            elif self.has_role(scope, "opening"):
                seeds[Seed(Source.OTHER_CLIENT, "", place)] = 1
            elif _reads_a_file(scope):
                seeds[Seed(Source.FILE, "", place)] = 1
            else:
                seeds[Seed(Source.HISTORY, "", place)] = 1
                if self.has_role(owner, "server"):
                    seeds[Seed(Source.OTHER_CLIENT, "", place)] = _SHARED

    def _called(self, scope: Scope, call: ast.Call) -> list[Scope]:
        match call.func:
            case ast.Attribute(holder, name) if name in _TABLE_METHODS - {"__init__"}:
                if ast.unparse(holder) != "self":
                    return []
        return [*self._callees.named_by(scope, call), *self._callees.named_by(scope, call.func)]

    def _pass(self, scope: Scope, call: ast.Call, callee: Scope) -> None:
        if not isinstance(callee.node, ast.FunctionDef | ast.AsyncFunctionDef):
            return
        declared = (*callee.node.args.posonlyargs, *callee.node.args.args)
        names = [each.arg for each in declared if each.arg not in ("self", "cls")]
        given = (*zip(names, call.args, strict=False), *((k.arg, k.value) for k in call.keywords))
        for name, value in given:
            self._inputs[callee, name or ""] += self._terms(scope, value)

    def _terms(self, scope: Scope, node: ast.AST) -> Iterator[Slot | Seed]:
        """What an expression's value is made of."""
        match node:
            case ast.Name(id=name):
                yield scope, name
            case ast.Constant(value=str(text)):
                yield from self._options(scope, text.replace("-", "_"))
            case ast.Attribute(value=holder, attr=name):
                if options := list(self._options(scope, name, holder)):
                    yield from options
                else:
                    yield name
            case ast.Await(ast.Call(ast.Attribute(ast.Attribute(attr=queue), "get"), [])):
                # What one task hands another is still the message in hand.
                yield _contents(queue)
            case ast.Call():
                yield from self._result(scope, node)
            case _:
                for child in ast.iter_child_nodes(node):
                    yield from self._terms(scope, child)

    def _result(self, scope: Scope, call: ast.Call) -> Iterator[Slot | Seed]:
        called = self._called(scope, call)
        keys = [each for each in call.args[:1] if isinstance(each, ast.Constant)]
        if seed := _library_seed(scope, call):
            yield seed
        elif options := [term for key in keys for term in self._terms(scope, key)]:
            yield from options
        elif any(self.has_role(callee, "read") for callee in called):
            yield Seed(Source.MESSAGE, "", (scope.file, call.lineno))
        else:
            yield from ((callee, _RESULT) for callee in called)
            if isinstance(call.func, ast.Attribute) and not called:
                yield from self._terms(scope, call.func.value)
            # What a library returns, or a new object, is made of the arguments.
            opaque = all(callee.name.endswith("__") for callee in called)
            for argument in call.args if opaque else ():
                yield from self._terms(scope, argument)

    def _options(self, scope: Scope, field: str, holder: ast.expr | None = None) -> Iterator[Seed]:
        """An attribute is an option if it is read from something that looks like a config."""
        spelt = ast.unparse(holder).rpartition(".")[2].lower() if holder else ""
        found = self._settings.get(field, [])
        for setting in [each for each in found if each.holder.file == scope.file] or found:
            own = spelt == "self" and class_around(scope) is setting.holder
            if own or spelt.strip("_") in setting.holder.name.lower():
                yield Seed(Source.OPTION, setting.option, (setting.holder.file, setting.line))


def _contents(table: str) -> Slot:
    return f"{table}[]"


def _library_seed(scope: Scope, call: ast.Call) -> Seed | None:
    name, place = ast.unparse(call.func), (scope.file, call.lineno)
    if name in _CLOCKS:
        return Seed(Source.CLOCK, "", place)
    if name in _ENVIRONMENT and call.args and isinstance(call.args[0], ast.Constant):
        return Seed(Source.VARIABLE, str(call.args[0].value), place)
    return Seed(Source.FILE, "", place) if name.rpartition(".")[2] in _FILE_READERS else None


def _reads_a_file(scope: Scope) -> bool:
    calls = (n for n in chain.from_iterable(scope.nodes.values()) if isinstance(n, ast.Call))
    return any(seed.source is Source.FILE for c in calls if (seed := _library_seed(scope, c)))
