"""What an executable's symbol tables say about its counters and its exported functions."""

from collections import defaultdict, deque
from collections.abc import Sequence
from pathlib import Path

from attrs import field, frozen

from coach_plugins.gcc import Notes, run_tool
from coverage_coach import CoachError

COUNTER_BYTES = 8
_COUNTERS_PREFIX = "__gcov0."


@frozen
class UnitSymbols:
    #: The address and the length of each function's array of counters.
    counters: dict[str, tuple[int, int]] = field(factory=dict)
    static_functions: set[str] = field(factory=set)


@frozen
class Symbols:
    """Addresses are offsets from the load address."""

    units: Sequence[UnitSymbols]
    exported: frozenset[str]
    #: The addresses of all variables other than counters, in order.
    variables: Sequence[int]


def link_address(executable: Path) -> int:
    """Where the linker expects the file's start: zero, unless it is not position-independent."""
    rows = map(str.split, run_tool("readelf", "-W", "--segments", executable).splitlines())
    return min(int(row[2], 16) for row in rows if row[:1] == ["LOAD"])


def read_symbols(executable: Path, notes: Sequence[Notes]) -> Symbols:
    """`notes` are in link order, and `Symbols.units` matches them one for one."""
    base = link_address(executable)
    files = [UnitSymbols()]
    exported, variables = set(), []
    dynamic = False
    for row in run_tool("readelf", "-W", "--syms", executable).splitlines():
        match row.split():
            case ["Symbol", "table", table, *_]:
                dynamic = table == "'.dynsym'"
            case [_, _, _, "FUNC", *_, section, name] if dynamic and section.isdigit():
                exported.add(name.partition("@")[0])
            case [_, _, _, "FILE", *_]:
                files.append(UnitSymbols())
            case [_, _, _, "FUNC", "LOCAL", *_, name]:
                files[-1].static_functions.add(name)
            case [_, value, size, "OBJECT", *_, name] if name.startswith(_COUNTERS_PREFIX):
                array = (int(value, 16) - base, int(size, 0) // COUNTER_BYTES)
                files[-1].counters[name.removeprefix(_COUNTERS_PREFIX)] = array
            case [_, value, _, "OBJECT", *_]:
                variables.append(int(value, 16) - base)
    return Symbols(_match(executable, files, notes), frozenset(exported), sorted(variables))


def _match(
    executable: Path, files: Sequence[UnitSymbols], notes: Sequence[Notes]
) -> list[UnitSymbols]:
    """File symbols lack folders, so units are told apart by their arrays, then by link order."""
    by_arrays: defaultdict[frozenset[tuple[str, int]], deque[UnitSymbols]] = defaultdict(deque)
    for file in files:
        arrays = frozenset((name, length) for name, (_, length) in file.counters.items())
        by_arrays[arrays].append(file)
    units = []
    for unit in notes:
        arrays = frozenset((f.name, f.counter_count) for f in unit.functions if f.counter_count)
        if not by_arrays[arrays]:
            raise CoachError(f"{executable} lacks its counters' symbols: it must not be stripped")
        units.append(by_arrays[arrays].popleft())
    return units
