import shutil
from collections import Counter

import pytest
from attrs import evolve

from coverage_coach import DeficitKind, in_baseline_harness
from coverage_coach.diagnosing.deficits import DeficitMaker
from coverage_coach.diagnosing.frontier import Frontier


@pytest.fixture
def frontier(mosquitto, executor):
    (data,) = mosquitto.grammar.default_corpus()
    scenario = in_baseline_harness(mosquitto.target.baseline(), mosquitto.grammar.decode(data))
    frontier = Frontier(mosquitto.program)
    frontier.add(executor.replay(scenario).coverage)
    return frontier


def test_every_uncovered_line_hangs_on_exactly_one_gap(frontier):
    claims = Counter(line for gap in frontier.gaps() for line in gap.claimed)
    assert claims == {line: 1 for line, covered in enumerate(frontier.lines) if not covered}


def test_a_feature_is_one_finding_across_calls(mosquitto, frontier):
    program = mosquitto.program
    in_bridge = [
        (sum(program.lines[line].file == "src/bridge.c" for line in gap.claimed), gap)
        for gap in frontier.gaps()
    ]
    count, gap = max(in_bridge, key=lambda pair: pair[0])
    assert count > 120
    assert len({program.lines[line].function for line in gap.claimed}) > 10
    assert frontier.coverage & sum(1 << p for p in program.blocks[gap.doorstep].probes)
    assert not frontier.arms[gap.arm]


def test_deficits_come_in_all_kinds_and_are_uncovered(mosquitto, frontier):
    maker = DeficitMaker(mosquitto)
    deficits = [maker.for_gap(gap) for gap in frontier.gaps()]
    assert {deficit.kind for deficit in deficits} == set(DeficitKind)
    assert not [d for d in deficits if any(frontier.coverage >> p & 1 for p in d.probes)]
    handler = next(d for d in deficits if d.function == "handle__subscribe")
    assert handler.kind is DeficitKind.HANDLER
    assert (handler.call_chain[0], *handler.call_chain[-2:]) == (
        "main",
        "handle__packet",
        "handle__subscribe",
    )


def test_ids_are_distinct_and_survive_lines_moving(mosquitto, tmp_path):
    program, file, shift = mosquitto.program, "src/subs.c", 7
    shutil.copytree(
        mosquitto.build.source_root,
        tmp_path / "moved",
        ignore=shutil.ignore_patterns("*.o", "*.ssa", "test"),
    )
    path = tmp_path / "moved" / file
    path.write_text("/* more */\n" * shift + path.read_text().replace("\t", "    "))
    moved = evolve(
        program,
        lines=tuple(
            evolve(x, number=x.number + shift) if x.file == file else x for x in program.lines
        ),
    )
    build = evolve(mosquitto.build, id="rebuilt", source_root=tmp_path / "moved")
    before, after = (
        DeficitMaker(mosquitto),
        DeficitMaker(evolve(mosquitto, program=moved, build=build)),
    )
    ids = [before.for_line(line).id for line in range(len(program.lines))]
    assert len(set(ids)) == len(ids)
    assert ids == [after.for_line(line).id for line in range(len(program.lines))]
