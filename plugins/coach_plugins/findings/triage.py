"""Turns a campaign's failures, and under sanitizers its corpus, into findings.

All progress is recorded as it is made, so triage can stop at any time and go on later.
"""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property, partial, reduce
from operator import or_

import structlog
from attrs import evolve

from coach_plugins.findings.examiner import BATCH, Examiner
from coach_plugins.findings.needs import needs_of
from coach_plugins.findings.provoking import provocations
from coach_plugins.findings.records import Finding, Kind, Symptom, urgency
from coach_plugins.findings.refining import first_account, refine
from coach_plugins.findings.store import Failure, Store
from coach_plugins.findings.symptoms import SLOW, Observation
from coverage_coach import CampaignReader, Coverage, Ending, Entry, Scenario, Subject

log = structlog.get_logger()

#: Tries on the plain build, before a crash is put down to the search's own shortcuts.
TRIES = 3
#: Proving a hang means waiting for it, which cannot be cut short. It is not begun with less.
HANG_SECONDS = 8
PROGRESS_SECONDS = 10

NOT_REPRODUCED = "it does not happen in a newly started process of the plain build"


class _OutOfTime(Exception):
    pass


def triage(
    campaign: CampaignReader,
    subject: Subject,
    sanitizers: Sequence[str],
    deadline: float,
    jobs: int = 1,
) -> None:
    """`campaign` must be open for writing. `deadline` is on the clock of `time.monotonic`."""
    store = Store(campaign)
    wanted = sorted({*store.sanitizers, *sanitizers})
    examiner = Examiner(subject, partial(campaign.lab, jobs=jobs), wanted)
    store.begin(wanted)
    if store.backlog() and time.monotonic() < deadline:
        with examiner, suppress(_OutOfTime):
            _Triage(campaign, store, examiner, deadline).work(jobs)


def in_time[T](items: Sequence[T], most: int, deadline: float) -> Iterator[Sequence[T]]:
    """A batch cannot be cut short, so each is sized to take half of the time that is left."""
    done, size, started = 0, 1, time.monotonic()
    while batch := items[done : done + size]:
        yield batch
        done, now = done + len(batch), time.monotonic()
        affordable = (deadline - now) / 2 * done / max(now - started, 1e-9)
        size = int(max(1, min(most, 2 * size, affordable)))


class _Triage:
    def __init__(
        self, campaign: CampaignReader, store: Store, examiner: Examiner, deadline: float
    ) -> None:
        self._campaign, self._store, self._examiner = campaign, store, examiner
        self._deadline = deadline
        self._next_progress = time.monotonic() + PROGRESS_SECONDS
        self._findings = {finding.id: finding for finding in store.findings()}

    def work(self, jobs: int) -> None:
        """In the order of what a user would least like to go without."""
        failures = self._store.failures()
        time_outs = [each for each in failures if each.ending is Ending.TIMED_OUT]
        # One that ran only what scenarios also run on their way to an end is most likely slow.
        suspect = [each for each in time_outs if self._coverage(each) & ~self._covered]
        for failure in (each for each in failures if each.ending is not Ending.TIMED_OUT):
            self._examine_crash(failure)
        for failure in suspect:
            self._examine_time_out(failure)
        seconds = self._campaign.progress().last["seconds"]
        corpus = sorted(self._corpus(), key=lambda pair: pair[0].injects_fault)
        for entries in in_time(corpus, BATCH * jobs, self._deadline):
            self._examine_corpus(entries, seconds)
        for failure in (each for each in time_outs if each not in suspect):
            self._examine_time_out(failure)
        for finding in self._store.findings():
            self._check_time()
            quick = finding.symptom.kind is not Kind.HANG
            if not finding.minimised and (quick or self._has_time_for_a_hang()):
                self._refine(self._findings[finding.id])

    def _has_time_for_a_hang(self) -> bool:
        return time.monotonic() + HANG_SECONDS < self._deadline

    def _check_time(self) -> None:
        now = time.monotonic()
        if now > self._deadline:
            raise _OutOfTime
        if now > self._next_progress:
            self._next_progress = now + PROGRESS_SECONDS
            log.info("triage", **{f"{k}s left": n for k, n in self._store.backlog().items()})

    def _examine_crash(self, failure: Failure) -> None:
        self._check_time()
        scenario = self._campaign.scenario(failure.scenario)
        shown, explained = self._under_sanitizers(scenario, failure.seconds)
        dismissal = ""
        if not explained:
            for _ in range(TRIES):
                (seen,) = self._examiner.plain([scenario])
                if not seen.execution.ending.counts:
                    break
            shown += self._note(scenario, seen, failure.seconds, sanitized=False)
            dismissal = "" if seen.fatal else seen.dismissal or NOT_REPRODUCED
        self._store.keep_examination(failure.scenario, shown, dismissal)

    def _examine_time_out(self, failure: Failure) -> None:
        self._check_time()
        scenario = self._campaign.scenario(failure.scenario)
        hint = self._likely_hang(failure, scenario)
        known = hint and self._known(hint)
        if hint is None:
            # A server that feeds itself can go on answering for a minute on the plain build.
            self._store.keep_examination(failure.scenario, [], SLOW)
        elif known and not self._is_better(scenario, hint, known):
            self._store.keep_examination(failure.scenario, [known.id])
        elif self._has_time_for_a_hang():
            (seen,) = self._examiner.plain([scenario])
            if not seen.fatal:
                self._store.keep_examination(failure.scenario, [], seen.dismissal or SLOW)
                return
            shown, explained = self._under_sanitizers(scenario, failure.seconds)
            if not explained:
                if seen.fatal.kind is hint.kind:
                    seen = evolve(seen, symptoms=(_joined(seen.fatal, hint),))
                shown += self._note(scenario, seen, failure.seconds, sanitized=False)
            self._store.keep_examination(failure.scenario, shown)

    def _under_sanitizers(self, scenario: Scenario, seconds: float) -> tuple[list[str], bool]:
        """The findings that it shows there, and whether a crash is among them.

        A sanitizer names the cause, where the plain build shows one of its many effects.
        """
        if not self._examiner.sanitizers:
            return [], False
        (seen,) = self._examiner.sanitized([scenario])
        crashed = seen.fatal is not None and seen.fatal.kind is Kind.CRASH
        return self._note(scenario, seen, seconds, sanitized=True), crashed

    def _coverage(self, failure: Failure) -> Coverage:
        stored = self._campaign.execution(failure.execution)
        return stored.coverage if stored else 0

    def _likely_hang(self, failure: Failure, scenario: Scenario) -> Symptom | None:
        """Without a play if it ran a known loop's line, which nothing that finishes has run."""
        ran = self._coverage(failure)
        for symptom in (finding.symptom for finding in self._findings.values()):
            if symptom.kind is Kind.HANG and symptom.site:
                loop = self._examiner.stacks.probes(symptom.site)
                if loop & ran and not loop & self._covered:
                    return symptom
        return self._examiner.hurried([scenario])[0].fatal

    @cached_property
    def _covered(self) -> Coverage:
        return reduce(or_, self._campaign.coverages())

    def _corpus(self) -> Iterator[tuple[Entry, Coverage]]:
        """What is still to be played under the sanitizers, each with the probes that it added."""
        waiting, covered = self._store.unsanitized(), 0
        for entry in self._campaign.corpus() if waiting else ():
            if entry.id in waiting:
                yield entry, entry.coverage & ~covered
            covered |= 0 if entry.injects_fault else entry.coverage

    def _examine_corpus(self, entries: Sequence[tuple[Entry, Coverage]], seconds: float) -> None:
        examiner = self._examiner
        plays = []
        for entry, added in entries:
            self._check_time()
            plays.append((entry.id, entry.scenario))
            if added and not entry.injects_fault and "address" in examiner.sanitizers:
                plays += ((entry.id, s) for s in provocations(examiner.lab, entry.scenario, added))
        plays = list(dict.fromkeys(plays))
        shown: dict[str, list[str]] = {identity: [] for identity, _ in plays}
        observations = examiner.sanitized([scenario for _, scenario in plays])
        for (identity, scenario), seen in zip(plays, observations, strict=True):
            shown[identity] += self._note(scenario, seen, seconds, sanitized=True)
        for identity, findings in shown.items():
            self._store.keep_examination(identity, findings)

    def _note(
        self, scenario: Scenario, seen: Observation, seconds: float, sanitized: bool
    ) -> list[str]:
        """Record what is new in a play. Returns the ids of the findings that it shows."""
        shown = []
        for symptom in seen.symptoms:
            if sanitized and symptom.kind is Kind.HANG:
                continue  # A sanitizer makes everything slow.
            known = self._known(symptom)
            if known is None or self._is_better(scenario, symptom, known):
                found = first_account(self._examiner, scenario, seen, symptom, seconds, sanitized)
                known = _merged(found, known) if known else found
                self._keep(known, scenario)
            elif (joined := _joined(known.symptom, symptom)) != known.symptom:
                self._keep(evolve(known, symptom=joined))
            shown.append(known.id)
        return shown

    def _known(self, symptom: Symptom, besides: str = "") -> Finding | None:
        others = (finding for finding in self._findings.values() if finding.id != besides)
        return next((finding for finding in others if finding.symptom.matches(symptom)), None)

    def _is_better(self, scenario: Scenario, symptom: Symptom, known: Finding) -> bool:
        """Whether it shows a known bug as graver, or as taking less."""
        needs = needs_of(scenario, self._examiner.subject.target.baseline())
        return urgency(symptom, needs) < urgency(known.symptom, known.needs)

    def _refine(self, finding: Finding) -> None:
        finding, scenario = refine(
            self._examiner,
            finding,
            self._campaign.scenario(finding.scenario),
            lambda: time.monotonic() > self._deadline,
        )
        self._keep(finding, scenario)
        twin = self._known(finding.symptom, besides=finding.id)
        if twin and twin.minimised and finding.minimised:
            better, worse = sorted((twin, finding), key=lambda f: urgency(f.symptom, f.needs))
            self._keep(evolve(_merged(better, worse), id=better.id))
            self._store.keep(self._findings.pop(worse.id), withdrawn=True)

    def _keep(self, finding: Finding, scenario: Scenario | None = None) -> None:
        if scenario:
            self._campaign.keep_scenario(scenario, as_file=finding.minimised)
        self._findings[finding.id] = finding
        self._store.keep(finding)


def _joined(symptom: Symptom, other: Symptom) -> Symptom:
    return evolve(symptom, signatures=tuple(dict.fromkeys(symptom.signatures + other.signatures)))


def _merged(better: Finding, earlier: Finding) -> Finding:
    """The better account of a bug, under the name that it has had so far."""
    symptom, seconds = (
        _joined(better.symptom, earlier.symptom),
        min(better.seconds, earlier.seconds),
    )
    return evolve(better, id=earlier.id, symptom=symptom, seconds=seconds)
