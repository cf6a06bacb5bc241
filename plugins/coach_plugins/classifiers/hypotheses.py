"""Turns the analyser's origins into evidence: what the classifiers of each rung have in common."""

import math
from collections.abc import Collection, Iterator

from attrs import frozen

from coverage_coach import BlockerClass, Case, Evidence, Origin, Probe, Source

#: Source alone misleads, so no origin weighs as much as a probe that took the arm...
TRUST = 0.8
#: ...unless it is at least this likely, and the probe bears it out. Then it is the explanation.
LIKELY, BORNE_OUT = 0.6, 0.95
#: An origin's weight halves once this many probes that should have brought it about have not.
#: The higher the rung, the fewer of its probes do any one thing.
PATIENCE = {
    BlockerClass.GRAMMAR: 10,
    BlockerClass.SEED: 15,
    BlockerClass.STATE: 40,
    BlockerClass.HARNESS: 120,
}
#: Probes seldom hit one particular value, so while the operands move their failure says less.
PATIENCE_FOR_A_VALUE = 3000
#: The most that an origin loses if no probe has run its write, and so none has put it to the test.
UNSEEN_WRITE = 0.4
#: For a launch that would do, where something easier is likely to do as well.
HARDER_WAY = 0.4
#: Once a crowd of probes has failed at a guard, even an unlikely launch weighs about this much.
LAST_RESORT, CROWD = 0.25, 100

_IN_THE_HARNESS = {
    *(Source.MESSAGE, Source.OPENING, Source.HISTORY, Source.OTHER_CLIENT),
    *(Source.CLOCK, Source.SIGNAL, Source.SOCKET),
}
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
    def depends_on(self) -> str:
        """The start of a sentence that goes on to name the source."""
        case, through = self.case, self.origin.through
        if not case.guard.arms:
            return f"whether {case.function} is called depends on"
        if through and through in case.test:
            return f"`{through}` comes from"
        return f"{case.test} depends on"

    @property
    def writer(self) -> str:
        """Where the value is produced, as ` (f, FILE:LINE)`, if that is known."""
        if self.origin.line is None:
            return ""
        program = self.case.subject.program
        line = program.lines[self.origin.line]
        return f" ({program.functions[line.function].name}, {line})"

    def evidence(self, rung: BlockerClass, subtype: str, reason: str, needs: str) -> Evidence:
        case, line, probe = self.case, self.origin.line, self.case.observation.taken_by
        written = None if line is None or case.in_baseline(line) else case.rungs.get(line)
        if written and written.rung > rung.rung:
            # An origin is only as easy as the write behind it.
            rung, subtype, needs = written, "", f"{ADDED[written]}, so that {case.goal}"
            reason = f"{self.depends_on} code{self.writer} that probes ran only with {ADDED[rung]}"
        if probe and self._is_borne_out(probe, rung, subtype):
            weight = BORNE_OUT + self.origin.weight / 100
            if probe.summary != needs:
                needs += f" (a probe did it with {probe.summary})"
        elif rung is BlockerClass.ENVIRONMENT:
            weight = self._weight_of_a_launch()
        elif probe or _has_run(self.origin, case):
            weight = TRUST * self.origin.weight * _after_misses(case, rung)
        else:
            weight = TRUST * self.origin.weight * (1 - UNSEEN_WRITE * _crowd(case))
        sentence = f"{reason[0].upper()}{reason[1:]}."
        return Evidence(rung, subtype, round(weight, 3), sentence, needs, case.location)

    def _is_borne_out(self, probe: Probe, rung: BlockerClass, subtype: str) -> bool:
        same = probe.rung is rung and (rung is not BlockerClass.HARNESS or probe.subtype == subtype)
        return same and self.origin.weight >= LIKELY

    def _weight_of_a_launch(self) -> float:
        case, weight, crowd = self.case, TRUST * self.origin.weight, _crowd(self.case)
        easier = [o for o in case.origins if o.source in _IN_THE_HARNESS and o.weight >= LIKELY]
        if easier:
            # That probes never got to the easier write speaks for the launch again.
            unseen = not any(_has_run(origin, case) for origin in easier)
            weight *= HARDER_WAY + (1 - HARDER_WAY) * crowd * unseen
        return max(weight, LAST_RESORT * (1 + self.origin.weight) * crowd)


def hypotheses(case: Case, sources: Collection[Source]) -> Iterator[Hypothesis]:
    """The likeliest origin from each of these sources."""
    seen = set()
    for origin in case.origins:
        if origin.source in sources and origin.source not in seen:
            seen.add(origin.source)
            yield Hypothesis(case, origin)


def _has_run(origin: Origin, case: Case) -> bool:
    return origin.line is None or origin.line in case.rungs


def _crowd(case: Case) -> float:
    """From 0 to 1: how many probes have come to the guard, and gone the other way."""
    visits = 0 if case.observation.taken_by else sum(case.observation.visits.values())
    return visits / (visits + CROWD)


def _after_misses(case: Case, rung: BlockerClass) -> float:
    """The share of its weight that a hypothesis keeps, given the probes that reached its guard."""
    seen, guard = case.observation, case.guard
    misses = sum(
        visits
        for tried, visits in seen.visits.items()
        if tried is rung or (tried.rung > rung.rung and not seen.taken_by)
    )
    particular = guard.strings or any(abs(number) > 1 for number in guard.numbers)
    unmoved = seen.operands and not (seen.moved_by and seen.moved_by.rung.rung <= rung.rung)
    patience = PATIENCE_FOR_A_VALUE if particular and not unmoved else PATIENCE[rung]
    return 1 / (1 + math.log2(1 + misses / patience))
