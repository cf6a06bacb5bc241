"""A program in which every gap leads into one long stretch of code."""

from collections import Counter
from random import Random

import pytest

from coverage_coach import Arm, Block, Function, Guard, Line, Program, coverage_of, probes_in
from coverage_coach.diagnosing import frontier
from coverage_coach.diagnosing.control import nearest_arms

GUARDS, STRETCH, HORIZON = 5, 40, 10


@pytest.fixture
def program():
    """Block n has line n and probe n. Each guard goes on to the next, or into the stretch."""
    end = GUARDS + STRETCH
    blocks = [
        Block(0, (n,), (n,), (n + 1 if n + 1 < GUARDS else end, GUARDS)) for n in range(GUARDS)
    ]
    blocks += [Block(0, (n,), (n,), (n + 1,)) for n in range(GUARDS, end)]
    blocks += [Block(0, (end,), (end,), ())]
    arms = [
        Arm(n, target, end + 1 + 2 * n + side)
        for n in range(GUARDS)
        for side, target in enumerate(blocks[n].successors)
    ]
    return Program(
        tuple(Line("a.c", n + 1, 0, (n,)) for n in range(end + 1)),
        (Function("main", "a.c", 1, end + 1, 0),),
        tuple(blocks),
        tuple(Guard(n, n, (2 * n, 2 * n + 1)) for n in range(GUARDS)),
        tuple(arms),
        end + 1 + len(arms),
    )


def test_only_the_gap_that_claims_it_lists_what_lies_beyond_the_horizon(program, monkeypatch):
    monkeypatch.setattr(frontier, "HORIZON", HORIZON)
    followed = frontier.Frontier(program)
    straight_on = (arm.probe for arm in program.arms[::2])
    followed.add(coverage_of([*range(GUARDS), GUARDS + STRETCH, *straight_on]))
    first, *others = followed.gaps()
    assert first.behind == first.claimed == list(range(GUARDS, GUARDS + STRETCH))
    assert [(gap.behind, gap.claimed) for gap in others] == [(first.behind[:HORIZON], [])] * 4
    assert followed.ran_any([GUARDS, 0]) and not followed.ran_any([GUARDS])


@pytest.mark.parametrize("count", [0, 3, 16, 17, 500])
def test_a_coverage_holds_the_probes_that_it_was_made_of(count):
    probes = Random(count).sample(range(2000), count)
    assert list(probes_in(coverage_of(iter(probes + probes[:2])))) == sorted(probes)


def test_a_line_depends_on_the_last_of_the_arms_that_lead_to_it(program):
    *guards, last = nearest_arms(program)
    assert guards[:GUARDS] == [None, 0, 2, 4, 6]
    assert Counter(guards[GUARDS:]) == {2 * GUARDS - 1: STRETCH}
    assert last is None
