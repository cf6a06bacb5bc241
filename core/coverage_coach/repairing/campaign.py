"""A campaign as one run sees it: what is covered and open, kept in step with the ledger."""

import json
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from functools import cache

from attrs import frozen

from coverage_coach.diagnosing.control import nearest_arms
from coverage_coach.diagnosing.deficits import DeficitMaker, source_lines
from coverage_coach.diagnosing.diagnosis import Diagnosis
from coverage_coach.diagnosing.frontier import Frontier, Gap
from coverage_coach.interfaces.bench import Attempt, Entry
from coverage_coach.interfaces.drivers import Subject
from coverage_coach.model.program import Coverage, probes_in
from coverage_coach.model.records import (
    NO_DIAGNOSIS,
    Blocker,
    Deficit,
    Intervention,
    Outcome,
    Reason,
    StopReason,
    Verdict,
)
from coverage_coach.model.scenario import Scenario
from coverage_coach.model.scenario_file import format_scenario
from coverage_coach.model.serial import digest, from_json, to_json
from coverage_coach.repairing.attempt import Find, Report
from coverage_coach.repairing.verifier import Replays, Trace
from coverage_coach.settings import Settings
from coverage_coach.storage.ledger import Ledger, pack
from coverage_coach.storage.reader import CampaignReader, shape_of


@frozen
class Gain:
    lines: Sequence[int] = ()
    branches: int = 0
    clean_lines: int = 0
    clean_branches: int = 0


class Campaign:
    def __init__(self, ledger: Ledger, subject: Subject, corpus: list[Entry]) -> None:
        """Loads whatever earlier runs recorded. `corpus` is filled now, and added to later."""
        reader = CampaignReader(ledger)
        reader.check_same_source(subject)
        self.ledger, self.subject, self.corpus = ledger, subject, corpus
        self.maker = DeficitMaker(subject)
        self.frontier = Frontier(subject.program)
        self.clean_frontier = Frontier(subject.program)
        self.is_new = not ledger.row("SELECT 1 FROM campaign")
        self._stored: set[str] = set()
        for entry in reader.corpus():
            self._count(entry)
        blockers = {
            row["id"]: from_json(row["record"], Blocker)
            for row in ledger.rows("SELECT id, record FROM blockers")
        }
        self._blocker_ids = {blocker: identity for identity, blocker in blockers.items()}
        arms, lines = (
            {index: blockers[blocker] for index, blocker in ledger.rows(query)}
            for query in (
                "SELECT id, blocker FROM arms WHERE blocker IS NOT NULL",
                "SELECT id, blocker FROM lines WHERE blocker IS NOT NULL",
            )
        )
        self.diagnosis = Diagnosis(arms, lines)
        self._registered: set[str] = set()
        self._open: dict[str, tuple[Deficit, Blocker]] = {}
        self._open_at: defaultdict[int, list[str]] = defaultdict(list)
        self._skipped = {
            (deficit, Reason(reason))
            for deficit, reason in ledger.rows(
                "SELECT deficit, reason FROM decisions WHERE outcome = ?", Outcome.SKIPPED
            )
        }
        for record, blocker in ledger.rows(
            "SELECT deficits.record, lines.blocker FROM deficits JOIN lines USING (file, number)"
        ).fetchall():
            self.register(from_json(record, Deficit), blockers.get(blocker, NO_DIAGNOSIS))
        last = ledger.row("SELECT seconds, executions FROM progress ORDER BY id DESC LIMIT 1")
        self._earlier_seconds: float = last[0] if last else 0
        self.executions: int = last[1] if last else 0
        self._started = time.monotonic()
        self._run = 0

    @property
    def seconds(self) -> float:
        return self._earlier_seconds + time.monotonic() - self._started

    def begin_run(self, settings: Settings, plugins: Sequence[str]) -> int:
        described = json.dumps(settings.describe() | {"plugins": plugins})
        started = datetime.now(UTC).isoformat(timespec="seconds")
        self._run = self.ledger.append("runs", started=started, settings=described)
        return self._run

    def end_run(self, reason: StopReason) -> None:
        self.ledger.append("stops", run=self._run, reason=reason)
        self.note_progress()

    def record_predictions(self, settings: Settings, corpus_id: str, diagnosis: Diagnosis) -> None:
        """Done once, against the baseline. Nothing rewrites a prediction."""
        program, ledger = self.subject.program, self.ledger
        self.diagnosis = diagnosis
        ledger.append(
            "campaign",
            target=settings.target,
            source=settings.source and str(settings.source.absolute()),
            build_arguments=json.dumps(settings.build_arguments),
            source_id=self.subject.build.source_id,
            shape=shape_of(program),
            launch=to_json(self.subject.target.baseline()),
            corpus_id=corpus_id,
        )
        lines = [
            (
                *(index, line.file, line.number, program.functions[line.function].name),
                *(self.maker.text(index), arm),
                None if covered else self._blocker_id(diagnosis.lines.get(index, NO_DIAGNOSIS)),
            )
            for index, (line, arm, covered) in enumerate(
                zip(program.lines, nearest_arms(program), self.frontier.lines, strict=True)
            )
        ]
        arms = [
            (
                *(index, program.guards[arm.guard].line, program.guards[arm.guard].condition),
                arm.label,
                None if covered else self._blocker_id(diagnosis.arms.get(index, NO_DIAGNOSIS)),
            )
            for index, (arm, covered) in enumerate(
                zip(program.arms, self.frontier.arms, strict=True)
            )
        ]
        ledger.extend("lines", 7, lines)
        ledger.extend("arms", 5, arms)
        for file in sorted({line.file for line in program.lines}):
            text = "\n".join(source_lines(self.subject.build.source_root, file))
            ledger.append("sources", file=file, text=text)

    def blocker_of(self, arm: int | None, line: int) -> Blocker:
        """The diagnosis of the arm, or without one of the line."""
        found = self.diagnosis.lines.get(line) if arm is None else self.diagnosis.arms.get(arm)
        return found or NO_DIAGNOSIS

    def gap_blocker(self, gap: Gap) -> Blocker:
        return self.blocker_of(gap.arm, gap.behind[0] if gap.behind else -1)

    def keep_note(self, text: str) -> None:
        self.ledger.append("notes", run=self._run, text=text)

    def keep_failure(self, trace: Trace, scenario: Scenario) -> None:
        self.keep_scenario(trace.scenario, scenario)
        self.keep_traces([trace])
        self.ledger.append(
            "failures", execution=trace.id, run=self._run, seconds=round(self.seconds, 3)
        )

    def keep_attempt(self, planner: str, report: Report, accepted: bool, new_lines: int) -> None:
        row = (planner, report.builder, accepted, new_lines, report.executions, report.seconds)
        self.ledger.extend("attempts", 7, [(self._run, *row)])

    def _blocker_id(self, blocker: Blocker) -> int:
        if (identity := self._blocker_ids.get(blocker)) is None:
            identity = self._blocker_ids[blocker] = self.ledger.append(
                "blockers", prediction=blocker.prediction, record=to_json(blocker)
            )
        return identity

    def _coverage_id(self, coverage: Coverage) -> str:
        packed = pack(coverage)
        identity = digest(packed.hex(), length=16)
        self.ledger.append("coverages", id=identity, probes=packed)
        return identity

    def keep_traces(self, traces: Iterable[Trace]) -> None:
        for trace in {trace.id: trace for trace in traces}.values():
            if self.ledger.row("SELECT 1 FROM executions WHERE id = ?", trace.id):
                continue
            self.ledger.append(
                "executions",
                id=trace.id,
                scenario=trace.scenario,
                ending=trace.ending,
                detail=trace.detail,
                coverage=self._coverage_id(trace.coverage),
            )
            replies = ((trace.id, at, *reply) for at, reply in enumerate(trace.replies))
            self.ledger.extend("replies", 6, replies)

    def keep_scenario(self, identity: str, scenario: Scenario) -> None:
        self.ledger.append("scenarios", id=identity, record=to_json(scenario))

    def _count(self, entry: Entry) -> tuple[Gain, list[int]]:
        self.corpus.append(entry)
        self._stored.add(entry.id)
        lines, arms = self.frontier.add(entry.coverage)
        clean_lines, clean_arms = self.clean_frontier.add(
            0 if entry.injects_fault else entry.coverage
        )
        return Gain(lines, arms, len(clean_lines), clean_arms), clean_lines

    def adds_coverage(self, replays: Replays) -> bool:
        frontier = self.frontier if replays.scenario.injects_fault else self.clean_frontier
        return bool(replays.always & ~frontier.coverage)

    def store(self, find: Find, role: str, intervention: str = "", accepted_for: str = "") -> Gain:
        """Add a verified scenario to the corpus, and skip the other deficits that it closes."""
        replays, ledger = find.replays, self.ledger
        if replays.id in self._stored:
            return Gain()
        scenario, coverage = replays.scenario, replays.always
        new_probes = coverage & ~self.frontier.coverage
        starting = role == "starting"
        gain, clean_lines = self._count(
            Entry(replays.id, scenario, coverage, scenario.injects_fault, starting)
        )
        ledger.write_scenario_file(replays.id, format_scenario(scenario))
        self.keep_scenario(replays.id, scenario)
        self.keep_traces(replays.traces)
        ledger.append(
            "corpus",
            scenario=replays.id,
            role=role,
            parent=find.parent,
            intervention=intervention,
            injects_fault=scenario.injects_fault,
            coverage=self._coverage_id(coverage),
            new_lines=len(gain.lines),
        )
        ledger.extend("closures", 2, ((line, replays.id) for line in gain.lines))
        ledger.extend("clean_closures", 2, ((line, replays.id) for line in clean_lines))
        backing = tuple(trace.id for trace in replays.traces)
        detail = f"{Reason.CLOSED_BY_OTHER} {replays.id}"
        for probe in probes_in(new_probes):
            for identity in self._open_at.pop(probe, ()):
                closed = self._open.pop(identity, None)
                if closed and identity != accepted_for:
                    verdict = Verdict(identity, Reason.CLOSED_BY_OTHER, detail, replays.id, backing)
                    self.decide(*closed, verdict, plugins=find.plugins)
        return gain

    def is_open(self, deficit: Deficit) -> bool:
        return deficit.id in self._open

    def register(self, deficit: Deficit, blocker: Blocker) -> None:
        if deficit.id in self._registered:
            return
        self._registered.add(deficit.id)
        self.ledger.append(
            "deficits",
            id=deficit.id,
            kind=deficit.kind,
            file=deficit.file,
            number=deficit.line,
            function=deficit.function,
            record=to_json(deficit),
        )
        if not self.frontier.ran_any(deficit.probes):
            self._open[deficit.id] = deficit, blocker
            for probe in deficit.probes:
                self._open_at[probe].append(deficit.id)

    def decide(
        self,
        deficit: Deficit,
        blocker: Blocker,
        verdict: Verdict,
        intervention: Intervention | None = None,
        plugins: Iterable[str] = (),
    ) -> int:
        """Gives the decision's number."""
        self.register(deficit, blocker)
        classifiers = (evidence.plugin for evidence in blocker.evidence)
        return self.ledger.append(
            "decisions",
            run=self._run,
            seconds=round(self.seconds, 3),
            deficit=deficit.id,
            arm=deficit.arm,
            blocker=self._blocker_id(blocker),
            outcome=verdict.outcome,
            reason=verdict.reason,
            intervention=intervention and to_json(intervention),
            verdict=to_json(verdict),
            plugins=json.dumps([name for name in dict.fromkeys((*classifiers, *plugins)) if name]),
        )

    def skip(
        self,
        deficit: Deficit,
        blocker: Blocker,
        reason: Reason,
        why: str,
        plugins: Iterable[str] = (),
    ) -> None:
        """Recorded once, however often the deficit comes up."""
        if (deficit.id, reason) not in self._skipped:
            self._skipped.add((deficit.id, reason))
            self.decide(
                deficit, blocker, Verdict(deficit.id, reason, f"{reason}: {why}"), None, plugins
            )

    def earlier_attempts(self) -> Iterator[tuple[int, str, int | None, Intervention]]:
        """Each with its decision's number, its deficit and its arm."""
        query = "SELECT id, deficit, arm, intervention FROM decisions WHERE outcome = ?"
        parsed = cache(lambda text: from_json(text, Intervention))  # retries repeat them
        for decision, deficit, arm, intervention in self.ledger.rows(query, Outcome.REJECTED):
            yield decision, deficit, arm, parsed(intervention)

    def attempt(self, decision: int) -> Attempt:
        query = "SELECT intervention, verdict FROM decisions WHERE id = ?"
        intervention, verdict = next(self.ledger.rows(query, decision))
        return Attempt(from_json(intervention, Intervention), from_json(verdict, Verdict))

    def record_survey(
        self, gaps: Iterable[Gap], payoff: Callable[[Gap], int] = lambda gap: len(gap.claimed)
    ) -> None:
        survey = self.ledger.append("surveys", run=self._run)
        rows = []
        for gap in gaps:
            deficit, blocker = self.maker.for_gap(gap), self.gap_blocker(gap)
            self.register(deficit, blocker)
            described = (
                gap.arm,
                self._blocker_id(blocker),
                payoff(gap),
                json.dumps(gap.claimed),
            )
            rows.append((survey, deficit.id, *described))
        self.ledger.extend("gaps", 6, rows)

    def totals(self) -> dict[str, int]:
        return {
            "executions": self.executions,
            "lines": self.frontier.lines.count(1),
            "lines_without_faults": self.clean_frontier.lines.count(1),
            "branches": self.frontier.arms.count(1),
            "branches_without_faults": self.clean_frontier.arms.count(1),
        }

    def note_progress(self) -> None:
        """Commits all that was recorded since the last call, as a whole or not at all."""
        self.ledger.append(
            "progress", run=self._run, seconds=round(self.seconds, 3), **self.totals()
        )
        self.ledger.commit()
