"""How evidence about single guards becomes a prediction for each line."""

from hypothesis import given, settings
from hypothesis import strategies as st

from coverage_coach import (
    Arm,
    Block,
    Blocker,
    BlockerClass,
    Evidence,
    Function,
    Guard,
    Line,
    Observation,
    Program,
)
from coverage_coach.diagnosing.diagnosis import combine
from coverage_coach.diagnosing.routes import Finding, Routes

GRAMMAR, SEED, STATE, HARNESS, ENVIRONMENT, UNKNOWN = BlockerClass


def predictions(ways, size):
    """Block n is line n, and the baseline runs block 0. `ways` maps (from, to) to a class."""
    arms = [Arm(source, target, size + at) for at, (source, target) in enumerate(ways)]
    own = [[at for at, arm in enumerate(arms) if arm.guard == block] for block in range(size)]
    program = Program(
        tuple(Line("a.c", block, 0, (block,)) for block in range(size)),
        (Function("main", "a.c", 0, size, 0),),
        tuple(Block(0, (b,), (b,), tuple(arms[a].target for a in own[b])) for b in range(size)),
        tuple(Guard(block, block, tuple(own[block])) for block in range(size)),
        tuple(arms),
        size + len(arms),
    )

    def examine(guard, arm):
        way = (guard.block, arm.target)
        return Finding(Blocker(ways[way], "", 1, f"because {way}", f"{way}"), Observation())

    return dict(Routes(program, 1, 0, examine).line_blockers())


def easiest(ways, line):
    for rung in list(BlockerClass)[:-1]:
        reached = [0]
        for block in reached:
            onward = (
                to for (at, to), cost in ways.items() if at == block and cost.rung <= rung.rung
            )
            reached += [to for to in onward if to not in reached]
        if line in reached:
            return rung
    return None


BLOCKS = st.integers(0, 7)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    st.dictionaries(st.tuples(BLOCKS, BLOCKS), st.sampled_from(list(BlockerClass)[:-1]), min_size=6)
)
def test_a_line_takes_the_first_rung_that_has_a_route_to_it(ways):
    found = {line: blocker.blocker_class for line, blocker in predictions(ways, 8).items()}
    assert found == {line: rung for line in range(1, 8) if (rung := easiest(ways, line))}


def test_the_reason_is_the_hardest_guards_and_the_needs_include_the_nearest():
    blocker = predictions({(0, 1): ENVIRONMENT, (1, 2): GRAMMAR}, 3)[2]
    assert (blocker.reason, blocker.needs) == ("because (0, 1)", "(0, 1), and (1, 2)")


def test_a_guard_without_an_answer_leaves_only_the_top_rung_certain():
    found = predictions({(0, 1): UNKNOWN, (1, 2): STATE, (1, 3): ENVIRONMENT}, 4)
    assert [found[line].blocker_class for line in (1, 2, 3)] == [UNKNOWN, UNKNOWN, ENVIRONMENT]


def test_agreement_raises_the_confidence_and_dissent_lowers_it():
    best = Evidence(SEED, "", 0.6, "the best")
    agreed = combine([Evidence(SEED, "opening", 0.5, "too", "a need"), best])
    disputed = combine([Evidence(GRAMMAR, "", 0.5, "no"), best])
    assert (agreed.reason, agreed.subtype, agreed.needs) == ("the best", "opening", "a need")
    assert disputed.blocker_class is SEED
    assert disputed.confidence < combine([best]).confidence < agreed.confidence
    assert combine([]).blocker_class is UNKNOWN
