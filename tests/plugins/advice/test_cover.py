from hypothesis import given, settings
from hypothesis import strategies as st

from coach_plugins.advice.cover import Lines, greedy_cover, minimal_cover, union
from coverage_coach import Frontier, coverage_of, probes_in

bit_sets = st.integers(0, 2**12 - 1)


@settings(derandomize=True, max_examples=200)
@given(st.lists(bit_sets, max_size=12), bit_sets)
def test_a_minimal_cover_keeps_every_bit_and_has_nothing_to_spare(sets, covered):
    chosen = minimal_cover(dict(enumerate(sets)), covered, cost=lambda item: 1 + item % 3)
    whole = covered | union(sets)
    assert covered | union(sets[item] for item in chosen) == whole
    for spare in chosen:
        assert covered | union(sets[item] for item in chosen if item != spare) != whole


@settings(derandomize=True, max_examples=200)
@given(st.lists(bit_sets, max_size=12))
def test_a_greedy_cover_takes_the_largest_gain_each_time(sets):
    covered = 0
    for item in greedy_cover(dict(enumerate(sets))):
        gains = [(each & ~covered).bit_count() for each in sets]
        assert gains[item] == max(gains) > 0
        covered |= sets[item]


def test_lines_are_counted_as_the_core_counts_them(mosquitto):
    program = mosquitto.program
    coverage = coverage_of([*range(0, program.probe_count, 7), program.probe_count - 1])
    expected, _ = Frontier(program).add(coverage)
    assert list(probes_in(Lines(program).of(coverage))) == sorted(expected)
