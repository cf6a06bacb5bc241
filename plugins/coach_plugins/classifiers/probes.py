"""Evidence from experiment alone, which needs no model of the program."""

from collections.abc import Iterator

from coverage_coach import BlockerClass, Case, Evidence, hookimpl

#: A probe that takes the arm settles the class, unless a simpler one was still to be found.
TAKEN = 0.9
#: Operands that move may yet never get where they have to.
MOVED = 0.7
#: Simpler probes may have left the operands alone by chance, if no more than this many got there.
FEW = 6

_WITHOUT = {
    BlockerClass.GRAMMAR: "the corpus never sends that",
    BlockerClass.SEED: "none with an opening from the corpus did",
    BlockerClass.STATE: "none with a single message after its opening did",
    BlockerClass.HARNESS: "none within the baseline harness did",
    BlockerClass.ENVIRONMENT: "none with the baseline launch did",
}


@hookimpl
def coach_classify(case: Case) -> Iterator[Evidence]:
    seen = case.observation
    alone = "" if case.origins else " This rests on probes alone."
    if probe := seen.taken_by:
        did = f"got past {case.test}" if case.guard.arms else f"got {case.function} called"
        reason = f"A probe {did} with {probe.summary}; {_WITHOUT[probe.rung]}.{alone}"
        yield Evidence(probe.rung, probe.subtype, TAKEN, reason, probe.summary, case.location)
    elif probe := seen.moved_by:
        first, then = seen.operands
        reason = f"{case.test} compared {first}, but {then} in a probe with {probe.summary}.{alone}"
        weight = MOVED
        if lower := sum(n for rung, n in seen.visits.items() if rung.rung < probe.rung.rung):
            weight = round(weight * lower / (lower + FEW), 3)
        needs = f"{probe.outline}, changed until {case.goal}"
        yield Evidence(probe.rung, probe.subtype, weight, reason, needs, case.location)
