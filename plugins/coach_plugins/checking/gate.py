"""Replays a campaign on new source, and says what has become worse."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

import structlog
from attrs import define, field, frozen

from coach_plugins.checking.promises import Promise, Versions
from coach_plugins.findings.examiner import BATCH, Examiner
from coach_plugins.findings.faults import injections, with_nth
from coach_plugins.findings.records import Finding, Kind, Symptom
from coach_plugins.findings.store import Store
from coach_plugins.findings.symptoms import Observation
from coverage_coach import (
    CampaignReader,
    CoachError,
    Coverage,
    Ending,
    Entry,
    Frontier,
    Scenario,
    Subject,
)

#: Each hang costs seconds, and one on a common path would hang every scenario.
MOST_HANGS = 3
#: Further plays of a scenario that has lost something, before that counts.
RETRIES = 2
#: A change that adds or removes calls moves the one that a fault was counted to, this far at most.
NEARBY_CALLS = 12


@frozen
class Reopened:
    """Lines, or a branch, that one scenario used to reach in one function."""

    file: str
    line: int
    function: str
    text: str
    lines: int
    #: For a branch without lines of its own: which arm.
    arm: str
    scenario: str
    #: FILE:LINE of the guard in front of it, its text, and the text that it had.
    guard: str
    guard_text: str
    guard_was: str


@frozen
class Sighting:
    symptom: Symptom
    scenarios: list[str]


@define
class Result:
    scenarios: int
    total: int
    #: The share of lines that the campaign covers in its own source, from 0 to 100.
    percent_before: float
    fail_under: float | None
    played: int = 0
    covered: int = 0
    new_lines: int = 0
    new_lines_covered: int = 0
    #: Those in which the campaign covers anything.
    files: list[str] = field(factory=list)
    reopened: list[Reopened] = field(factory=list)
    new_findings: list[Sighting] = field(factory=list)
    #: The campaign's own findings, and whether each still shows. They do not fail a check.
    known_findings: list[tuple[Finding, bool]] = field(factory=list)

    @property
    def percent(self) -> float:
        return 100 * self.covered / max(1, self.total)

    @property
    def under_threshold(self) -> bool:
        return self.fail_under is not None and self.percent < self.fail_under

    @property
    def passed(self) -> bool:
        complete = self.played == self.scenarios
        return complete and not (self.reopened or self.new_findings or self.under_threshold)


def check(
    campaign: CampaignReader,
    subject: Subject,
    fail_under: float | None = None,
    sanitizers: Sequence[str] = (),
    jobs: int = 1,
) -> Result:
    store, corpus, before = Store(campaign), list(campaign.corpus()), campaign.status()["lines"]
    if sanitizers and (store.unsanitized() or not set(sanitizers) <= set(store.sanitizers)):
        structlog.get_logger().warning(
            "the campaign has not been played under these sanitizers, so old bugs may show as "
            "new; `coach findings --sanitize` records them"
        )
    share = 100 * before["covered"] / max(1, before["total"])
    result = Result(len(corpus), len(subject.program.lines), share, fail_under)
    versions = Versions(campaign, subject)
    promises, new_lines = versions.promises(corpus), versions.new_lines()
    result.files = sorted({promise.line.file for promise in promises})
    with Examiner(subject, partial(campaign.lab, jobs=jobs), sanitizers) as examiner:
        replay = _Replay(examiner, store.findings(), result)
        replay.play_corpus(corpus, jobs)
        # What a scenario no longer reaches because it crashes is told as that crash.
        held = [each for each in promises if each.scenario in replay.survivors]
        replay.try_again(corpus, held)
        if result.played == result.scenarios:
            result.reopened = _regions(replay.broken(held))
            result.known_findings = list(_known_findings(campaign, examiner, store.findings()))
    frontier = Frontier(subject.program)
    frontier.add(replay.coverage)
    result.covered, result.new_lines = frontier.lines.count(1), len(new_lines)
    result.new_lines_covered = sum(frontier.lines[line] for line in new_lines)
    return result


class _Replay:
    def __init__(self, examiner: Examiner, known: Sequence[Finding], result: Result) -> None:
        self._examiner, self._known, self._result = examiner, known, result
        self.coverage: Coverage = 0
        self.survivors: set[str] = set()

    def play_corpus(self, corpus: Sequence[Entry], jobs: int) -> None:
        examiner, result = self._examiner, self._result
        hangs = 0
        while result.played < len(corpus) and hangs < MOST_HANGS:
            # Small at first, and again after a hang, since a batch cannot be cut short.
            size = 1 if hangs else min(result.played + 1, BATCH * jobs)
            entries = corpus[result.played : result.played + size]
            for entry, seen in zip(
                entries, examiner.plain([e.scenario for e in entries]), strict=True
            ):
                if seen.execution.ending is Ending.TOOL_FAILED:
                    raise CoachError(f"cannot replay {entry.id}: {seen.execution.detail}")
                hangs += seen.execution.ending is Ending.TIMED_OUT
                if seen.execution.ending.counts:
                    self.coverage |= seen.execution.coverage
                self._note(entry.id, seen)
                if not seen.fatal:
                    self.survivors.add(entry.id)
            if examiner.sanitizers:
                alive = [entry for entry in entries if entry.id in self.survivors]
                plays = examiner.sanitized([entry.scenario for entry in alive])
                for entry, seen in zip(alive, plays, strict=True):
                    if seen.execution.ending is not Ending.TIMED_OUT:
                        self._note(entry.id, seen)
            result.played += len(entries)

    def _note(self, scenario: str, seen: Observation) -> None:
        sightings = self._result.new_findings
        for symptom in seen.symptoms:
            if any(finding.symptom.matches(symptom) for finding in self._known):
                # A known bug that now stops this scenario reopens what the scenario had closed.
                self.survivors.add(scenario)
            elif same := next((each for each in sightings if each.symptom.matches(symptom)), None):
                same.scenarios.append(scenario)
            else:
                sightings.append(Sighting(symptom, [scenario]))

    def broken(self, promises: Sequence[Promise]) -> list[Promise]:
        return [promise for promise in promises if not promise.probes & self.coverage]

    def try_again(self, corpus: Sequence[Entry], promises: Sequence[Promise]) -> None:
        owed = defaultdict(list)
        for promise in self.broken(promises):
            owed[promise.scenario].append(promise)
        lab = self._examiner.lab
        for entry in (entry for entry in corpus if self.broken(owed[entry.id])):
            moved = list(_with_moved_faults(entry.scenario))
            hopeful = [
                scenario
                for scenario, hint in zip(moved, lab.search(moved), strict=True)
                if any(promise.probes & hint.coverage for promise in self.broken(owed[entry.id]))
            ]
            for execution in lab.replay([*hopeful, *[entry.scenario] * RETRIES]):
                self.coverage |= execution.coverage if execution.ending.counts else 0


def _with_moved_faults(scenario: Scenario) -> Iterator[Scenario]:
    for injection in injections(scenario):
        nth = injection.fault.nth
        for other in range(max(1, nth - NEARBY_CALLS), nth + NEARBY_CALLS + 1):
            yield with_nth(scenario, injection, other)


def _regions(broken: Sequence[Promise]) -> list[Reopened]:
    """Those behind a guard that was edited come first: the others are often their consequence."""
    lost_lines = {promise.line for promise in broken if not promise.arm}
    groups = defaultdict(list)
    for promise in sorted(broken, key=lambda each: (bool(each.arm), each.line)):
        # An arm on a line that is lost as a whole is no news.
        if not promise.arm or promise.line not in lost_lines:
            groups[promise.line.file, promise.line.function, promise.scenario].append(promise)
    regions = []
    for first, *others in groups.values():
        guard = first.guard
        regions.append(
            Reopened(
                *first.line,
                lines=sum(not promise.arm for promise in (first, *others)),
                arm=first.arm,
                scenario=first.scenario,
                guard=f"{guard.file}:{guard.number}" if guard else "",
                guard_text=guard.text if guard else "",
                guard_was=first.guard_was,
            )
        )
    return sorted(regions, key=lambda each: (each.guard_text == each.guard_was, -each.lines))


def _known_findings(
    campaign: CampaignReader, examiner: Examiner, findings: Sequence[Finding]
) -> Iterator[tuple[Finding, bool]]:
    for finding in findings:
        if set(finding.sanitizers) <= set(examiner.sanitizers):
            play = examiner.sanitized if finding.sanitizers else examiner.plain
            hang = finding.symptom.kind is Kind.HANG
            (seen,) = (examiner.hurried if hang else play)([campaign.scenario(finding.scenario)])
            shows = seen.showing(finding.symptom) or (not finding.sanitizers and seen.fatal)
            yield finding, bool(shows)
