from pathlib import Path

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from networkx.utils import UnionFind

from coach_plugins.gcc import ENTRY, EXIT, Arc, FunctionNotes
from coach_plugins.gcov.flow import number_probes
from coach_plugins.gcov.meter import GcovMeter, meter_tables
from coach_plugins.gcov.model import Definition
from coach_plugins.gcov.symbols import Symbols, UnitSymbols
from coverage_coach import coverage_of

BLOCKS = 9
walks = st.tuples(st.lists(st.integers(2, BLOCKS - 1), min_size=1, max_size=8), st.booleans())


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(st.tuples(walks, st.integers(0, 3)), min_size=1, max_size=6), st.randoms())
def test_solving_finds_exactly_the_arcs_walked_whatever_the_spanning_tree(paths, rng):
    counts = {}
    for (blocks, stops_in_a_call), times in paths:
        for source, target in zip([ENTRY, *blocks], [*blocks, EXIT], strict=True):
            arc = (source, target, stops_in_a_call and target == EXIT)
            counts[arc] = counts.get(arc, 0) + times
    shuffled = list(counts)
    rng.shuffle(shuffled)
    groups, arcs = UnionFind(), []
    groups.union(ENTRY, EXIT)
    for source, target, fake in shuffled:
        arcs.append(Arc(source, target, groups[source] != groups[target], fake))
        groups.union(source, target)

    notes = FunctionNotes("f", False, "f.c", 1, 2, [[]] * BLOCKS, arcs)
    flow = number_probes([notes])
    symbols = Symbols(0, {}, [UnitSymbols({"f": (4096, notes.counter_count)})], frozenset(), [])
    meter = GcovMeter(meter_tables([Definition(notes, [0])], flow, symbols), dict)
    counted = [counts[arc.source, arc.target, arc.fake] for arc in arcs if not arc.on_tree]
    harvest = np.array([row for row in enumerate(counted) if row[1]], np.uint32).reshape(-1, 2)
    walked = [
        probe
        for arc, probe in zip(shuffled, flow.probes[0], strict=True)
        if counts[arc] and probe is not None
    ]
    assert meter.read(Path(), [harvest]) == coverage_of(walked)
