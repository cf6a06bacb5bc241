"""Turns the frontier into work: everything that is uncovered, or only the chosen regions."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence

from attrs import evolve

from coverage_coach.diagnosing.exclusions import Exclusions, Ruling
from coverage_coach.diagnosing.frontier import Frontier, Gap
from coverage_coach.model.records import Blocker, Deficit, Reason
from coverage_coach.repairing.agenda import Prospect
from coverage_coach.repairing.campaign import Campaign

#: Much of what lies behind a guard lies behind further guards too, so it counts less than fully.
PAYOFF_EXPONENT = 0.6
#: Reaching without a fault what a fault has reached is worth something, but adds no new line.
CLEAN_RUN_VALUE = 0.5
#: The insides of a library macro rarely yield, and hide none of the server's own lines.
BOILERPLATE_VALUE = 0.15
#: How many ways toward one region to work on at a time.
ROUTES = 6


class Prospector:
    def __init__(self, campaign: Campaign, excluded: Exclusions) -> None:
        self._program = campaign.subject.program
        self._maker = campaign.maker
        self._campaign = campaign
        self._excluded = excluded
        lines = campaign.diagnosis.lines
        self._unwanted = {line for line in lines if lines[line].unreachable} | set(excluded.lines)

    def line_blocker(self, line: int) -> Blocker:
        return self._campaign.blocker_of(None, line)

    def blocker(self, gap: Gap) -> Blocker:
        return self._campaign.gap_blocker(gap)

    def worth_working_on(self, gaps: Iterable[Gap]) -> Iterator[Gap]:
        """The others are skipped, each with its reason."""
        for gap in gaps:
            blocker = self.blocker(gap)
            if exclusion := self._exclusion(gap):
                plugin, why = exclusion
                self._campaign.skip(
                    self._maker.for_gap(gap), blocker, Reason.EXCLUDED, why, [plugin]
                )
            elif blocker.unreachable:
                self._campaign.skip(
                    self._maker.for_gap(gap), blocker, Reason.UNREACHABLE, blocker.reason
                )
            else:
                yield gap

    def _exclusion(self, gap: Gap) -> Ruling | None:
        return self._excluded.of_gap(gap, self._maker.region(gap), self._unwanted)

    def skip_excluded_lines(self, wanted: Iterable[Gap]) -> None:
        """Each gets its reason on record, also in the middle of a region."""
        on_the_way = {self._maker.region(gap).id for gap in wanted}
        for line, (plugin, why) in self._excluded.lines.items():
            deficit, blocker = self._maker.for_line(line), self.line_blocker(line)
            if not self._campaign.frontier.lines[line] and deficit.id not in on_the_way:
                self._campaign.skip(deficit, blocker, Reason.EXCLUDED, why, [plugin])

    def payoff(self, gap: Gap) -> int:
        """Its share of the uncovered lines, without those that are excluded."""
        if self._exclusion(gap):
            return 0
        return sum(line not in self._excluded.lines for line in gap.claimed)

    def _prospect(self, gap: Gap, deficit: Deficit, value: float) -> Prospect:
        doorstep = () if gap.doorstep is None else self._program.blocks[gap.doorstep].probes
        passed = deficit.probes if gap.arm is None else (self._program.arms[gap.arm].probe,)
        return Prospect(deficit, self.blocker(gap), doorstep, passed, value)

    def everywhere(
        self, gaps: Sequence[Gap], clean: Frontier | None
    ) -> Iterator[tuple[Hashable, Prospect]]:
        """`clean` is the frontier without injected faults, if that differs."""
        program = self._program
        for gap in self.worth_working_on(gaps):
            lines = sum(line not in self._unwanted for line in gap.behind)
            value = (0.5 + lines) ** PAYOFF_EXPONENT
            if gap.arm is not None and program.guards[program.arms[gap.arm].guard].boilerplate:
                value *= BOILERPLATE_VALUE
            deficit = self._maker.for_gap(gap)
            yield history_key(deficit.id, gap.arm), self._prospect(gap, deficit, value)
        still_open = {gap.arm for gap in gaps}
        for gap in clean.gaps() if clean else ():
            if (
                gap.arm is not None
                and gap.arm not in still_open
                and self.blocker(gap).subtype != "fault"
                and not self._exclusion(gap)
            ):
                value = CLEAN_RUN_VALUE * (0.5 + len(gap.behind)) ** PAYOFF_EXPONENT
                prospect = self._prospect(gap, self._maker.for_gap(gap), value)
                prospect.needs_clean_run = True
                yield history_key(prospect.deficit.id, gap.arm), prospect

    def toward(
        self, lines: Sequence[int], gaps: Sequence[Gap]
    ) -> Iterator[tuple[Hashable, Prospect]]:
        """For each line, the nearest gaps that lead to it or to a write that their guards read."""
        ways: defaultdict[int, list[tuple[int, Gap]]] = defaultdict(list)
        for gap in gaps:
            for distance, line in enumerate(gap.behind):
                ways[line].append((distance, gap))
        # A write that has run may yet write something else, by an arm that its own line has left.
        arms_on: defaultdict[int, list[tuple[int, Gap]]] = defaultdict(list)
        for gap in gaps:
            if gap.arm is not None and not gap.behind:
                arms_on[self._program.guards[self._program.arms[gap.arm].guard].line].append(
                    (0, gap)
                )
        for line in lines:
            region = self._maker.for_line(line)
            values = dict(self._routes(line, ways[line]))
            for gap, value in list(values.items()):
                for origin in () if gap.arm is None else self._program.arms[gap.arm].origins:
                    if origin.line is not None:
                        leading = ways[origin.line] or arms_on[origin.line]
                        for first, share in self._routes(origin.line, leading)[:2]:
                            values.setdefault(first, value * share * origin.weight / 2)
            for gap, value in values.items():
                deficit = evolve(region, arm=gap.arm, payoff=len(gap.claimed))
                yield (region.id, gap.arm), self._prospect(gap, deficit, value)

    def _routes(self, line: int, ways: list[tuple[int, Gap]]) -> list[tuple[Gap, float]]:
        """The most promising gaps toward a line, with values that add up to 1."""
        rung = self.line_blocker(line).blocker_class.rung
        scored = []
        for distance, gap in ways:
            blocker = self.blocker(gap)
            if not blocker.unreachable:
                harder = max(0, blocker.blocker_class.rung - rung)
                scored.append((gap, 1 / ((1 + distance / 10) * (1 + harder))))
        best = sorted(scored, key=lambda pair: -pair[1])[:ROUTES]
        return [(gap, score / sum(each for _, each in best)) for gap, score in best]


def history_key(deficit: str, arm: int | None) -> Hashable:
    """Attempts on one guard share a history, whichever region it hides at the time."""
    return deficit if arm is None else arm
