"""Turns the analyser's origins into evidence: what the classifiers of each rung have in common."""

import math
from collections.abc import Collection, Iterator

from attrs import frozen

from coverage_coach import BlockerClass, Case, Evidence, Origin, Source

#: Source alone misleads, so no origin weighs as much as a probe that took the arm...
TRUST = 0.8
#: ...unless it is at least this likely, and the probe bears it out. Then it is the explanation.
LIKELY, BORNE_OUT = 0.6, 0.95
#: An origin's weight halves once this many probes that should have brought it about have not.
PATIENCE = 30
#: Probes seldom hit one particular value, so while the operands move their failure says less.
PATIENCE_FOR_A_VALUE = 3000
#: For a write that no probe has run: it may take more than the analysis thinks.
UNSEEN_WRITE = 0.8

#: What each rung adds, to follow "only with".
ADDED = {
    BlockerClass.SEED: "an opening that the corpus lacks",
    BlockerClass.STATE: "earlier messages",
    BlockerClass.HARNESS: "more than the baseline harness does",
    BlockerClass.ENVIRONMENT: "another launch",
}


@frozen
class Hypothesis:
    case: Case
    origin: Origin

    @property
    def value(self) -> str:
        """What the guard reads, as the subject of a sentence."""
        case, through = self.case, self.origin.through
        if not case.guard.arms:
            return f"whether {case.function} is called"
        return f"`{through}`" if through and through in case.test else f"the outcome of {case.test}"

    @property
    def writer(self) -> str:
        """Where the value is produced, as ` (f, FILE:LINE)`, if that is known."""
        if self.origin.line is None:
            return ""
        program = self.case.subject.program
        line = program.lines[self.origin.line]
        return f" ({program.functions[line.function].name}, {line})"

    def evidence(self, rung: BlockerClass, subtype: str, reason: str, needs: str) -> Evidence:
        case, origin, weight = self.case, self.origin, TRUST * self.origin.weight
        if origin.line is not None and rung is not BlockerClass.ENVIRONMENT:
            written = case.rungs.get(origin.line)
            if written is None:
                weight *= UNSEEN_WRITE
            elif written.rung > rung.rung and not case.in_baseline(origin.line):
                rung, subtype = written, ""
                reason += f"; probes ran that line only with {ADDED[rung]}"
        probe = case.observation.taken_by
        if not probe or probe.rung is not rung:
            weight *= _after_probes(case, rung)
        elif origin.weight >= LIKELY and (
            rung is not BlockerClass.HARNESS or probe.subtype == subtype
        ):
            weight = BORNE_OUT + origin.weight / 100
            if rung is not BlockerClass.ENVIRONMENT:
                needs = ""  # the probe knows better
        sentence = f"{reason[0].upper()}{reason[1:]}."
        return Evidence(rung, subtype, round(weight, 3), sentence, needs, case.location)


def hypotheses(case: Case, sources: Collection[Source]) -> Iterator[Hypothesis]:
    """The likeliest origin from each of these sources."""
    seen = set()
    for origin in case.origins:
        if origin.source in sources and origin.source not in seen:
            seen.add(origin.source)
            yield Hypothesis(case, origin)


def _after_probes(case: Case, rung: BlockerClass) -> float:
    """The share of its weight that a hypothesis keeps, given the probes that reached its guard."""
    seen, guard = case.observation, case.guard
    if rung is BlockerClass.ENVIRONMENT:
        return 1
    misses = sum(
        visits
        for tried, visits in seen.visits.items()
        if tried is rung or (tried.rung > rung.rung and not seen.taken_by)
    )
    particular = guard.strings or any(abs(number) > 1 for number in guard.numbers)
    unmoved = seen.operands and not (seen.moved_by and seen.moved_by.rung.rung <= rung.rung)
    patience = PATIENCE_FOR_A_VALUE if particular and not unmoved else PATIENCE
    return 1 / (1 + math.log2(1 + misses / patience))
