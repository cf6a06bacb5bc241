"""The terms that calls into libraries give."""

from collections.abc import Callable, Iterator
from functools import cache

from coach_plugins.gimple import library
from coach_plugins.gimple.causes import FREE, both, cause
from coach_plugins.gimple.flows import Seed, Term, stepped
from coach_plugins.gimple.ir import Address, Operand, Routine, Statement
from coach_plugins.gimple.links import Links, definition, stripped
from coach_plugins.gimple.spans import ANY, POINTER, ZERO
from coverage_coach import Source

#: A wrapper checks a limit and keeps a count; anything much longer has a job of its own.
_WRAPPER_NODES = 16
#: How many blocks before a test of errno to look for the call that set it.
_ERRNO_NODES = 12


class LibraryCalls:
    def __init__(
        self, links: Links, trace: Callable[[Operand, Statement, bool, int], Iterator[Term]]
    ) -> None:
        self._links, self._trace = links, trace
        self._wrapped = cache(self._allocator_in)
        self.loads_modules = any(links.library(call) == "dlsym" for call in links.callees)

    def behind(self, call: Statement) -> str:
        """The library function that a call amounts to, through an allocator's wrapper too."""
        callees = self._links.callees[call]
        return self._wrapped(callees[0]) if call.called and callees else self._links.library(call)

    def _allocator_in(self, routine: Routine) -> str:
        if routine.returns not in ("void *", "char *") or len(routine.nodes) > _WRAPPER_NODES:
            return ""
        for call in self._links.calls[routine]:
            name = self._links.library(call)
            passed = [stripped(operand, routine) for operand in call.operands]
            if name in library.ALLOCATORS and passed == routine.parameters:
                return name
        return ""

    def result(self, call: Statement, name: str, deep: bool, depth: int) -> Iterator[Term]:
        routine = call.node.routine
        pointer = "*" in routine.types.get(call.result or "", "")
        if name in library.VARIABLES:
            for text in self._links.texts(call.operands[0], routine) or [b""]:
                given = cause(Source.VARIABLE, text.decode("latin-1"))
                yield Term(Seed(ANY if deep else POINTER, given), call)
            yield from () if deep else [Term(Seed(ZERO), call)]
        elif name in library.FILE_READS:
            success, failures = library.outcomes(name, pointer)
            yield Term(
                Seed(
                    ANY if deep or ("get" in name[1:] and not pointer) else success,
                    cause(Source.FILE),
                ),
                call,
            )
            if not deep:
                # Text runs out at the end of any file; a record only in one that is cut short.
                ending = cause(Source.FILE) if name == "fread" else FREE
                yield Term(Seed(failures[0], ending), call)
        elif deep:
            if name in library.TEXT_PARTS:
                yield from self._text(call, name, depth)
            elif facility := library.facility(name):
                yield Term(Seed(ANY, cause(facility)), call)
        elif name in library.PURE:
            yield from self._pure(call, name, depth)
        elif name in library.CLOCKS or name in library.STEADY:
            yield Term(Seed(ANY, kind="clock" if name in library.CLOCKS else ""), call)
        elif name in library.FLAG_PARSERS:
            yield Term(Seed((-1, -1)), call)
            yield Term(Seed(ANY, cause(Source.FLAG)), call)
        elif self._wants_own_file(call, name):
            success, failures = library.outcomes(name, pointer)
            yield Term(Seed(success, cause(Source.FILE)), call)
            yield Term(Seed(failures[0]), call)
        else:
            yield from self._fallible(call, name, pointer, depth)

    def _wants_own_file(self, call: Statement, name: str) -> bool:
        """Whether it looks in the server's folder for a name that is written in the source."""
        path, mode = (*call.operands, None, None)[:2]
        reads = name in ("fopen", "fopen64") and isinstance(mode, bytes) and mode.startswith(b"r")
        named = isinstance(path, bytes) and not path.startswith(b"/")
        return named and (reads or name in library.FILE_TESTS)

    def _text(self, call: Statement, name: str, depth: int) -> Iterator[Term]:
        if name == "strtok" and call.operands[0] == 0:
            # It goes on through the text that an earlier call was given.
            for other in self._links.calls[call.node.routine]:
                if other.called == name and other.operands[0] != 0:
                    yield from self._trace(other.operands[0], other, True, depth)
        else:
            resumed = name == "strtok_r" and call.operands[0] == 0
            yield from self._trace(call.operands[2 if resumed else 0], call, True, depth)

    def _pure(self, call: Statement, name: str, depth: int) -> Iterator[Term]:
        routine = call.node.routine
        if name in library.TEXT_PARTS:
            yield from stepped(self._text(call, name, depth), "mix")
        elif name in library.COMPARISONS:
            for one, other in (call.operands[:2], call.operands[1::-1]):
                fixed = self._links.texts(other, routine)
                if fixed or not self._links.texts(one, routine):
                    terms = self._trace(one, call, True, depth)
                    yield from stepped(terms, *(("is", fixed[0]) if len(fixed) == 1 else ("mix",)))
        else:
            for index, operand in enumerate(call.operands):
                if not isinstance(operand, int | bytes):
                    step = "print" if name in library.COPIES else "mix"
                    step = "negate" if name == "difftime" and index else step
                    text = _is_text(operand, routine)
                    yield from stepped(self._trace(operand, call, text, depth), step)

    def _fallible(self, call: Statement, name: str, pointer: bool, depth: int) -> Iterator[Term]:
        success, failures = library.outcomes(name, pointer)
        facility = library.facility(name)
        usual = cause(facility) if facility else FREE
        yield Term(Seed(success, usual), call)
        if facility and not pointer:
            yield Term(Seed(ANY, usual), call)
        for failure in failures:
            yield Term(Seed(failure, both(cause(Source.CALL, name), usual)), call)
        if name in library.SOCKET_READS | library.SOCKET_WRITES:
            yield Term(Seed(failures[0], both(usual, cause(Source.SOCKET))), call)
        elif name in library.ACCEPTORS:
            # A server accepts until nobody else is waiting.
            yield Term(Seed(failures[0]), call)
        elif name == "dlsym":
            yield Term(Seed(ZERO, usual), call)
        elif name not in library.ALLOCATORS:
            # A path or a host name that comes from the launch can make the call fail.
            for operand in call.operands:
                if isinstance(operand, str) and _is_text(operand, call.node.routine):
                    terms = self._trace(operand, call, True, depth)
                    yield from stepped(terms, "fail", failures[0][0])

    def written(self, call: Statement) -> Iterator[Term]:
        """What a call that is not the program's own leaves in the memory that it is given."""
        name = self._links.library(call)
        if name in library.FILLS:
            yield Term(Seed(ANY, cause(library.FILLS[name][1])), call)
        elif name in library.COPIES:
            for operand in call.operands[library.COPIES[name][1]]:
                text = name.startswith(("mem", "str")) or _is_text(operand, call.node.routine)
                terms = self._trace(operand, call, text, 4)
                yield from terms if name.startswith(("mem", "str")) else stepped(terms, "print")
        elif facility := library.facility(name) if name else Source.MODULE:
            yield Term(Seed(ANY, cause(facility)), call)
        elif name == "memset":
            yield Term(Seed(ZERO), call)
        elif name not in library.PURE and "free" not in name:
            yield Term(Seed(ANY, kind="clock" if name in library.CLOCKS else ""), call)

    def errors(self, load: Statement) -> Iterator[Term]:
        """What errno may be where it is read."""
        for name in self._last_calls(load):
            yield Term(Seed(ANY, cause(Source.CALL, name)), load)
            if name in library.SOCKET_READS | library.SOCKET_WRITES:
                for number in library.SOCKET_ERRORS:
                    yield Term(Seed((number, number), cause(Source.SOCKET)), load)

    def _last_calls(self, load: Statement) -> list[str]:
        """The functions whose results were tested most recently."""
        routine, nodes = load.node.routine, [load.node]
        for node in nodes:
            for edge in node.into:
                branch = edge.source.branch
                tested = definition(branch.operands[0], routine) if branch else None
                if tested and tested.place and tested.place.base in routine.variables:
                    stores = [s for s in edge.source.statements if s.op == "store"]
                    tested = definition(stores[-1].operands[0], routine) if stores else None
                if tested and tested.op == "call" and (names := self._failing(tested, 2)):
                    return names
                if edge.source not in nodes and len(nodes) < _ERRNO_NODES:
                    nodes.append(edge.source)
        return []

    def _failing(self, call: Statement, depth: int) -> list[str]:
        if name := self.behind(call):
            return [] if name in library.PURE | library.STEADY or not call.result else [name]
        inner = (c for r in self._links.callees[call] for c in self._links.calls[r] if depth)
        names = dict.fromkeys(name for c in inner for name in self._failing(c, depth - 1))
        return sorted(names, key=lambda name: library.facility(name) is not None)[:2]


def _is_text(operand: Operand, routine: Routine) -> bool:
    if isinstance(operand, str):
        return routine.types.get(operand, "").endswith("char *")
    return isinstance(operand, Address | bytes)
