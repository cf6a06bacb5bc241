"""Sets of lines, and the fewest items that cover what many do."""

import heapq
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from functools import reduce
from operator import or_

import numpy as np
from numpy.typing import NDArray

from coverage_coach import Coverage, Program, probes_in

#: One bit for each line of the program.
type LineSet = int


def union(sets: Iterable[int]) -> int:
    return reduce(or_, sets, 0)


class Lines:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._probes = np.array([p for line in program.lines for p in line.probes], np.intp)
        sizes = [len(line.probes) for line in program.lines]
        self._owners = np.repeat(np.arange(len(sizes)), sizes)

    def of(self, coverage: Coverage) -> LineSet:
        lines = self.flags(self.probe_flags(coverage))
        return int.from_bytes(np.packbits(lines, bitorder="little").tobytes(), "little")

    def probe_flags(self, coverage: Coverage) -> NDArray[np.bool_]:
        count = self._program.probe_count
        data = np.frombuffer(coverage.to_bytes(count // 8 + 1, "little"), np.uint8)
        return np.unpackbits(data, count=count, bitorder="little").view(bool)

    def flags(self, probes: NDArray[np.bool_]) -> NDArray[np.bool_]:
        lines = np.zeros(len(self._program.lines), bool)
        lines[self._owners.take(np.flatnonzero(probes.take(self._probes)))] = True
        return lines

    def by_file(self, lines: LineSet) -> Counter[str]:
        return Counter(self._program.lines[line].file for line in probes_in(lines))


def greedy_cover[T](
    sets: Mapping[T, int], covered: int = 0, cost: Callable[[T], float] = lambda _: 1
) -> list[T]:
    """Items that between them hold every bit outside `covered`, the best value first."""
    items = list(sets)

    def rank(index: int) -> tuple[float, int]:
        return -(sets[items[index]] & ~covered).bit_count() / cost(items[index]), index

    # A gain only ever shrinks, so an item that is still first after a recount is the best.
    queue = sorted(map(rank, range(len(items))))
    chosen = []
    while queue:
        value, index = current = rank(heapq.heappop(queue)[1])
        if value and queue and current > queue[0]:
            heapq.heappush(queue, current)
        elif value:
            chosen.append(items[index])
            covered |= sets[items[index]]
    return chosen


def minimal_cover[T](
    sets: Mapping[T, int], covered: int = 0, cost: Callable[[T], float] = lambda _: 1
) -> list[T]:
    """A greedy cover from which no item can be taken away."""
    chosen = greedy_cover(sets, covered, cost)
    earlier = [covered]
    for item in chosen:
        earlier.append(earlier[-1] | sets[item])
    needed, later = [], 0
    for item, before in reversed(list(zip(chosen, earlier, strict=False))):
        if sets[item] & ~(before | later):
            needed.append(item)
            later |= sets[item]
    return needed[::-1]
