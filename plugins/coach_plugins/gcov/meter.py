"""From a process's raw counters to coverage. `flow` explains the method."""

from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from coach_plugins.gcov.flow import Flow
from coach_plugins.gcov.model import Definition
from coach_plugins.gcov.symbols import COUNTER_BYTES, Symbols
from coverage_coach import Coverage

Tables = Mapping[str, NDArray[np.int64]]

#: gcc aligns arrays to at most this many bytes, so a wider gap is not padding.
_WIDEST_PADDING = 64


def meter_tables(found: Sequence[Definition], flow: Flow, symbols: Symbols) -> Tables:
    arrays = sorted(
        (symbols.units[unit].counters[definition.notes.name][0], counters)
        for definition, counters in zip(found, flow.counters, strict=True)
        for unit in definition.units
        if counters
    )
    spans: list[list[int]] = []
    # Slots count from one here, which gives the running sum its leading zero, and NO_SLOT a place.
    padding = (0, 0, flow.probe_count)
    positions: list[tuple[int, int, int]] = []
    end = -_WIDEST_PADDING
    for address, counters in arrays:
        between = bisect_left(symbols.variables, address) - bisect_left(symbols.variables, end)
        if between or address - end >= _WIDEST_PADDING:
            spans.append([address, 0])
        else:
            positions += [padding] * ((address - end) // COUNTER_BYTES)
        positions += [
            (source + 1, target + 1, flow.probe_count if probe is None else probe)
            for source, target, probe in counters
        ]
        end = address + len(counters) * COUNTER_BYTES
        spans[-1][1] = (end - spans[-1][0]) // COUNTER_BYTES
    sources, targets, probes = zip(*positions, strict=True)
    tables = {
        "spans": spans,
        "sources": sources,
        "targets": targets,
        "probes": probes,
        "ends": flow.ends,
        "signs": flow.signs,
        "probe_count": flow.probe_count,
    }
    return {name: np.array(values, np.int64) for name, values in tables.items()}


class GcovMeter:
    def __init__(self, tables: Tables, line_table: Callable[[], Tables]) -> None:
        self.spans: Sequence[tuple[int, int]] = [(at, n) for at, n in tables["spans"].tolist()]
        self._sources, self._targets = tables["sources"], tables["targets"]
        self._probes, self._probe_count = tables["probes"], int(tables["probe_count"])
        self._ends, self._signs = tables["ends"], tables["signs"]
        self._load_line_table = line_table

    def variables(self, folder: Path) -> Mapping[str, str]:
        """Counters are taken from memory. This keeps any file that gets written off the build."""
        return {"GCOV_PREFIX": str(folder), "GCOV_PREFIX_STRIP": "99"}

    def read(self, folder: Path, harvests: Sequence[NDArray[np.uint32]]) -> Coverage:
        if not harvests:
            return 0
        rows = harvests[0] if len(harvests) == 1 else np.concatenate(harvests)
        positions, counts = rows.reshape(-1, 2).T.astype(np.int64, order="C")
        tree = len(self._ends)
        balance = np.zeros(tree + 1, np.int64)
        np.add.at(balance, self._targets.take(positions), counts)
        np.subtract.at(balance, self._sources.take(positions), counts)
        sums = balance.cumsum()
        flows = sums.take(self._ends)
        flows -= sums[:-1]
        flows *= self._signs
        ran = np.zeros(self._probe_count + 1, np.bool_)
        # A crash in the middle of a block unbalances its function, and can make a flow negative.
        np.greater(flows, 0, out=ran[:tree])
        ran[self._probes.take(positions)] = True
        return int.from_bytes(np.packbits(ran[:-1], bitorder="little").tobytes(), "little")

    def lines_at(self, addresses: NDArray[np.uint32]) -> NDArray[np.int32]:
        starts, lines = self._line_table
        return lines[starts.searchsorted(addresses, side="right") - 1]

    @cached_property
    def _line_table(self) -> tuple[NDArray[np.uint32], NDArray[np.int32]]:
        table = self._load_line_table()
        return table["starts"].astype(np.uint32), table["lines"].astype(np.int32)
