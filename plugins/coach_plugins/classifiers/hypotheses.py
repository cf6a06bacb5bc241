"""Turns the analyser's origins into evidence: what the classifiers of each rung have in common."""

import math
from collections.abc import Collection, Iterator

from attrs import frozen

from coverage_coach import BlockerClass, Case, Evidence, Origin, Source

#: Source alone misleads, so no origin weighs as much as a probe that took the arm.
TRUST = 0.8
#: An origin's weight halves once this many probes that should have brought it about have not.
PATIENCE = 30
#: Probes seldom hit one particular value, so there their failure says much less.
PATIENCE_FOR_A_VALUE = 3000


@frozen
class Hypothesis:
    case: Case
    origin: Origin

    @property
    def test(self) -> str:
        return f"`{self.case.guard.condition or self.case.text}`"

    @property
    def value(self) -> str:
        """What the guard reads, as the subject of a sentence."""
        return f"`{self.origin.through}`" if self.origin.through else f"what {self.test} tests"

    @property
    def writer(self) -> str:
        """The function and line that produce the value, as ` in f (FILE:LINE)`, if known."""
        if self.origin.line is None:
            return ""
        program = self.case.subject.program
        line = program.lines[self.origin.line]
        return f" in {program.functions[line.function].name} ({line})"

    @property
    def goal(self) -> str:
        """What has to become true, as a clause."""
        label = self.case.arm.label
        if label.startswith("case "):
            return f"{self.test} is {label.removeprefix('case ')}"
        if label == "default":
            return f"{self.test} matches no case"
        return f"{self.test} is {label}" if label else self.case.guard.condition

    def evidence(
        self, rung: BlockerClass, subtype: str, reason: str, needs: str, share: float = 1
    ) -> Evidence:
        weight = TRUST * self.origin.weight * share * _after_probes(self.case, rung)
        sentence = f"{reason[0].upper()}{reason[1:]}."
        return Evidence(rung, subtype, round(weight, 3), sentence, needs, self.case.location)


def hypotheses(case: Case, sources: Collection[Source]) -> Iterator[Hypothesis]:
    """The likeliest origin from each of these sources."""
    seen = set()
    for origin in case.origins:
        if origin.source in sources and origin.source not in seen:
            seen.add(origin.source)
            yield Hypothesis(case, origin)


def _after_probes(case: Case, rung: BlockerClass) -> float:
    seen, guard = case.observation, case.guard
    if rung is BlockerClass.ENVIRONMENT or (seen.taken_by and seen.taken_by.rung.rung <= rung.rung):
        return 1
    misses = sum(
        visits
        for tried, visits in seen.visits.items()
        if tried is rung or (tried.rung > rung.rung and not seen.taken_by)
    )
    particular = guard.strings or any(abs(number) > 1 for number in guard.numbers)
    patience = PATIENCE_FOR_A_VALUE if particular else PATIENCE
    return 1 / (1 + math.log2(1 + misses / patience))
