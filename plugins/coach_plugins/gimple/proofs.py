"""Finds the code that no input reaches, by running the whole program on sets of values.

Nothing counts as reachable until a way to it is found, and whatever comes from outside can be
anything: input, settings, a module's arguments, the result of any library call. What is left over
is unreachable, short of undefined behaviour.
"""

import heapq
from collections import OrderedDict, defaultdict
from collections.abc import Collection
from typing import NamedTuple

from coach_plugins.gimple.ir import (
    Address,
    Edge,
    FunctionName,
    Node,
    Operand,
    Place,
    Routine,
    Statement,
    spelling,
)
from coach_plugins.gimple.links import Links, stripped
from coach_plugins.gimple.memory import Memory, name_of
from coach_plugins.gimple.spans import relation_on
from coach_plugins.gimple.values import (
    ALL,
    NONE,
    NOT_NULL,
    NULL,
    Values,
    anything,
    common,
    computed,
    fits,
    may_relate,
    merged,
    one,
    outside,
    satisfying,
    union,
)

#: A call is followed at once only this deep, which Python's own stack has room for.
_DEEPEST = 40


class Known(NamedTuple):
    """What an earlier statement has established."""

    values: Values
    by: Statement


#: By SSA name, or by a pointer's SSA name and the fields below it.
type Key = str | tuple[str, tuple[str, ...]]
type Knowledge = dict[Key, Known]


class Proofs:
    def __init__(self, links: Links, memory: Memory, entries: Collection[Routine]) -> None:
        self.links, self.memory = links, memory
        #: The latest run of each function that can be called.
        self.runs: dict[Routine, Run] = {}
        self.arguments: dict[Routine, list[Values]] = {}
        self.on_entry: dict[Routine, Knowledge] = {}
        #: Empty until the function is found to return.
        self.results: dict[Routine, Values] = defaultdict(tuple)
        self.cells: dict[str, Values] = defaultdict(lambda: NULL)
        self.readers: dict[str | Routine, dict[Routine, None]] = defaultdict(dict)
        self._pending: OrderedDict[Routine, None] = OrderedDict()
        self._depth = 0
        for routine in entries:
            self.call(routine, [], {})
        while self._pending:
            routine = next(iter(self._pending))
            self._run(routine)

    def _run(self, routine: Routine) -> None:
        del self._pending[routine]
        self.runs[routine] = run = Run(routine, self)
        self._depth += 1
        run.finish()
        self._depth -= 1

    def call(self, routine: Routine, arguments: list[Values], known: Knowledge) -> None:
        arguments = (arguments + [ALL] * len(routine.parameters))[: len(routine.parameters)]
        if (before := self.arguments.get(routine)) is not None:
            arguments = list(map(union, before, arguments, strict=True))
            known = _either(self.on_entry[routine], known)
            if arguments == before and known is self.on_entry[routine]:
                return
        self.arguments[routine], self.on_entry[routine] = arguments, known
        self._pending[routine] = None
        if before is None and self._depth < _DEEPEST:
            # The caller cannot go on until it knows whether this returns.
            self._run(routine)

    def add(self, table: dict, key: str | Routine, values: Values) -> None:  # type: ignore[type-arg]
        if (grown := union(table[key], values)) != table[key]:
            table[key] = grown
            self._pending |= self.readers[key]

    def dead(self) -> set[Node | Edge]:
        found: set[Node | Edge] = set()
        for routine in self.links.routines:
            run = self.runs.get(routine)
            for node in routine.nodes:
                found.update(edge for edge in node.out if not run or edge not in run.taken)
                if not run or node not in run.before:
                    found.add(node)
        return found


class Run:
    """One function, run on all that its callers are so far known to pass."""

    def __init__(self, routine: Routine, proofs: Proofs) -> None:
        self.routine, self._proofs, self._memory = routine, proofs, proofs.memory
        self.values: dict[str, Values] = {
            name: common(given, anything(routine.types[name])) or ALL
            for name, given in zip(routine.parameters, proofs.arguments[routine], strict=True)
        }
        self.before: dict[Node, Knowledge] = {routine.nodes[0]: proofs.on_entry[routine]}
        #: What is known where each branch is decided.
        self.at_branch: dict[Node, Knowledge] = {}
        self.taken: set[Edge] = set()
        self._position = {node: index for index, node in enumerate(routine.nodes)}
        if not routine.understood:
            # It may have ways that its graph lacks, such as a computed goto's.
            self.before = {node: {} for node in routine.nodes}
        self._queue = list(range(len(self.before)))
        self._queued = set(self._queue)
        #: The fields that names in this block were loaded from, while nothing has been written.
        self._loaded: dict[str, Key] = {}
        self._grew = False

    def finish(self) -> None:
        nodes = self.routine.nodes
        while self._queue:
            self._queued.remove(index := heapq.heappop(self._queue))
            self._visit(nodes[index])
            if self._grew and not self._queue:
                # A name's new values may matter in any block that it reaches.
                self._grew = False
                self._queue = sorted(self._position[node] for node in self.before)
                self._queued = set(self._queue)

    def value(self, operand: Operand, known: Knowledge) -> Values:
        if isinstance(operand, str):
            values = self.values.get(operand, ALL)
            return common(values, known[operand].values) if operand in known else values
        if isinstance(operand, int):
            return one(operand)
        if isinstance(operand, Address) and operand.place.indirect:
            base = self.value(operand.place.base, known)
            return ALL if common(base, NULL) else NOT_NULL
        return ALL if operand is None else NOT_NULL

    def _define(self, name: str, values: Values) -> None:
        if (before := self.values.get(name)) is None:
            self.values[name] = values
        elif before != values and (grown := union(before, values)) != before:
            self.values[name], self._grew = grown, True

    def _visit(self, node: Node) -> None:
        known, self._loaded = dict(self.before[node]), {}
        for statement in node.statements:
            if statement.op != "phi" and not self._step(statement, known):
                return
        if branch := node.branch:
            self.at_branch[node] = known
        for edge in node.out:
            after = self._past(edge, branch, known) if branch else known
            if after is not None:
                self._follow(edge, after)

    def _follow(self, edge: Edge, known: Knowledge) -> None:
        target = edge.target
        self.taken.add(edge)
        for phi in target.statements:
            if phi.op == "phi" and phi.result:
                operand = phi.choices.get(edge.source)
                self._mention(operand)
                self._define(phi.result, self.value(operand, known))
        before = self.before.get(target)
        self.before[target] = after = known if before is None else _either(before, known)
        if after is not before and (index := self._position[target]) not in self._queued:
            self._queued.add(index)
            heapq.heappush(self._queue, index)

    def _mention(self, operand: Operand) -> None:
        """Once its address is taken, a function may be called from anywhere with anything."""
        if type(operand) is FunctionName:
            for routine in self._proofs.links.resolve(operand.name, self.routine):
                self._proofs.call(routine, [], {})

    def _step(self, statement: Statement, known: Knowledge) -> bool:
        """Returns whether the code after the statement can run."""
        op, place, proofs = statement.op, statement.place, self._proofs
        for operand in statement.operands:
            self._mention(operand)
        if place and place.indirect and place.fields and _is_variable(place.base):
            # Had the pointer been null, the server would have crashed here.
            self._learn(place.base, NOT_NULL, statement, known)
        values = ALL
        if op == "call":
            if not (values := self._call(statement, known)):
                return False
            if place:
                self._store(statement, place, ALL, known)
        elif op == "store" and place:
            self._store(statement, place, self.value(statement.operands[0], known), known)
        elif op == "return":
            given = statement.operands[0] if statement.operands else None
            proofs.add(proofs.results, self.routine, self.value(given, known))
        elif statement.result:
            values = self._evaluate(statement, statement.result, known)
        if statement.result:
            self._define(statement.result, values if self.routine.understood else ALL)
        return True

    def _evaluate(self, statement: Statement, name: str, known: Knowledge) -> Values:
        op, kind = statement.op, self.routine.types[name]
        if op == "load" and statement.place:
            return self._load(name, statement.place, anything(kind), known)
        parts = [self.value(operand, known) for operand in statement.operands]
        if op == "copy" or (op == "cast" and fits(parts[0], kind)):
            return parts[0]
        if op == "~" and kind == "_Bool" and fits(parts[0], kind):
            return computed("==", parts[0], NULL, kind)
        if len(parts) == 2 and op != "other":
            return computed(op, parts[0], parts[1], kind)
        return anything(kind)

    def key(self, place: Place) -> Key | None:
        if not place.indirect or not place.fields or place.indexes or place.punned:
            return None
        pointer = stripped(place.base, self.routine)
        steady = isinstance(pointer, str) and self._memory.is_steady(place.fields)
        return (str(pointer), place.fields) if steady and _is_variable(str(pointer)) else None

    def _load(self, name: str, place: Place, values: Values, known: Knowledge) -> Values:
        if self._memory.starts_as_zero(place):
            self._proofs.readers[name_of(place)][self.routine] = None
            values = common(values, self._proofs.cells[name_of(place)])
        if key := self.key(place):
            self._loaded[name] = key
            if key in known:
                return common(values, known[key].values) or known[key].values
        return values

    def _store(self, store: Statement, place: Place, values: Values, known: Knowledge) -> None:
        name = name_of(place)
        self._loaded.clear()
        if place.fields or not place.indirect:
            self._proofs.add(self._proofs.cells, name, ALL if place.punned else values)
        # A store of a whole struct names none of its fields.
        whole = store.op == "call" or store.operands[0] is None or place.punned
        for key in list(known):
            if not isinstance(key, str) and (whole or spelling(key[1][-1]) == name):
                known[key] = Known(
                    ALL if whole else union(known[key].values, values), known[key].by
                )
        if own := self.key(place):
            known[own] = Known(values, store)

    def _call(self, call: Statement, known: Knowledge) -> Values:
        proofs, routine = self._proofs, self.routine
        fields = [key for key in known if not isinstance(key, str)]
        result = anything(routine.types[call.result]) if call.result else ALL
        if call.called and (callees := proofs.links.callees[call]):
            arguments = [self.value(operand, known) for operand in call.operands]
            returned = NONE
            for callee in callees:
                passed: Knowledge = {
                    (parameter, key[1]): known[key]
                    for parameter, operand in zip(callee.parameters, call.operands, strict=False)
                    for key in fields
                    if key[0] == operand
                }
                proofs.call(callee, arguments, passed)
                proofs.readers[callee][routine] = None
                returned = union(returned, proofs.results[callee])
            result = returned and (common(result, returned) or result)
        self._loaded.clear()
        entered = self._memory.entered_by(call) if fields else 0
        overwrites = proofs.links.library(call).startswith("mem") and "cmp" not in call.called
        for key in fields:
            stored = ALL if overwrites else self._memory.stored(key[1][-1], entered)
            if stored == ALL:
                del known[key]
            elif stored:
                known[key] = Known(union(known[key].values, stored), known[key].by)
        return result

    def _past(self, edge: Edge, branch: Statement, known: Knowledge) -> Knowledge | None:
        """What is known beyond the edge; None if the branch cannot go that way."""
        if not self.routine.understood or branch.op not in ("if", "switch"):
            return {}
        tested = branch.operands[0]
        if branch.op == "switch":
            others = (span for e in edge.source.out if e is not edge for span in e.cases)
            allowed = outside(others) if edge.default else merged(edge.cases)
        elif isinstance(limit := branch.operands[1], int):
            allowed = satisfying(relation_on(edge), limit)
        else:
            left, right = self.value(tested, known), self.value(limit, known)
            return known if may_relate(left, relation_on(edge), right) else None
        if not common(self.value(tested, known), allowed):
            return None
        after = dict(known)
        while isinstance(tested, str):
            if _is_variable(tested):
                self._learn(tested, allowed, branch, after)
            if key := self._loaded.get(tested):
                self._learn(key, common(allowed, self.values[tested]), branch, after)
            source = self.routine.definitions.get(tested)
            if not source or source.op not in ("copy", "cast"):
                break
            kind, tested = self.routine.types[tested], source.operands[0]
            if source.op == "cast" and not fits(self.value(tested, {}), kind):
                break
        return after

    def _learn(self, key: Key, values: Values, by: Statement, known: Knowledge) -> None:
        if key not in known:
            known[key] = Known(values, by)
        elif (fewer := common(known[key].values, values)) and fewer != known[key].values:
            known[key] = Known(fewer, by)


def _is_variable(name: str) -> bool:
    """The compiler's temporaries are read once, so nothing is worth remembering about them."""
    return name[:1].isalpha() and "." not in name


def _either(old: Knowledge, new: Knowledge) -> Knowledge:
    """What holds on both ways in. It is `old` itself if that loses nothing."""
    kept, changed = {}, False
    for key, mine in old.items():
        if (other := new.get(key)) is None:
            changed = True
        elif other is mine or (values := union(mine.values, other.values)) == mine.values:
            kept[key] = mine
        else:
            changed = True
            if values != ALL:
                kept[key] = Known(values, mine.by)
    return kept if changed else old
