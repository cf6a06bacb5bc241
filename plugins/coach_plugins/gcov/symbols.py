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
    static_functions: dict[str, range] = field(factory=dict)


@frozen
class Symbols:
    """Addresses are offsets from the load address."""

    #: Where the linker expects the file's start: zero if it is position-independent.
    base: int
    global_functions: dict[str, range]
    units: Sequence[UnitSymbols]
    exported: frozenset[str]
    #: The addresses of all variables other than counters, in order.
    variables: Sequence[int]

    def code(self, unit: int, function: str) -> range:
        static = self.units[unit].static_functions.get(function)
        return static or self.global_functions.get(function, range(0))


def demangled(names: Sequence[str]) -> Sequence[str]:
    """As C++ source spells them, without parameters. C's names stay as they are."""
    if not any(name.startswith("_Z") for name in names):
        return names
    spelt = run_tool("c++filt", "--no-params", text="\n".join(names))
    return spelt.replace("[abi:cxx11]", "").splitlines()


def _link_address(executable: Path) -> int:
    rows = map(str.split, run_tool("readelf", "-W", "--segments", executable).splitlines())
    return min(int(row[2], 16) for row in rows if row[:1] == ["LOAD"])


def read_symbols(executable: Path, notes: Sequence[Notes]) -> Symbols:
    """`notes` are in link order, and `Symbols.units` matches them one for one."""
    base = _link_address(executable)
    files = [UnitSymbols()]
    exported, variables, functions = set(), [], {}
    dynamic = False
    for row in run_tool("readelf", "-W", "--syms", executable).splitlines():
        match row.split():
            case ["Symbol", "table", table, *_]:
                dynamic = table == "'.dynsym'"
            case [_, _, _, "FUNC", *_, section, name] if dynamic and section.isdigit():
                exported.add(name.partition("@")[0])
            case [_, _, _, "FILE", *_]:
                files.append(UnitSymbols())
            case [_, value, size, "FUNC", binding, *_, section, name] if section.isdigit():
                start = int(value, 16) - base
                code = range(start, start + int(size, 0))
                if binding == "LOCAL":
                    files[-1].static_functions[name] = code
                # The linker makes hidden functions local too, and lists them apart from their unit.
                if binding != "LOCAL" or name not in functions:
                    functions[name] = code
            case [_, value, size, "OBJECT", *_, name] if name.startswith(_COUNTERS_PREFIX):
                array = (int(value, 16) - base, int(size, 0) // COUNTER_BYTES)
                files[-1].counters[name.removeprefix(_COUNTERS_PREFIX)] = array
            case [_, value, _, "OBJECT", *_]:
                variables.append(int(value, 16) - base)
    units = _match(executable, files, notes)
    return Symbols(base, functions, units, frozenset(exported), sorted(variables))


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
