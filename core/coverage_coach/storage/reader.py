"""A campaign as commands, exporters and other plugins read it."""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Literal, get_args

from attrs import evolve, frozen

from coverage_coach.errors import CoachError
from coverage_coach.interfaces.bench import Entry
from coverage_coach.interfaces.drivers import Subject
from coverage_coach.interfaces.grammar import Grammar
from coverage_coach.model.program import Coverage, Program
from coverage_coach.model.rungs import Ladder
from coverage_coach.model.scenario import Launch, Scenario
from coverage_coach.model.scenario_file import format_scenario
from coverage_coach.model.serial import digest, from_json, scenario_id, to_json
from coverage_coach.settings import Settings
from coverage_coach.storage import queries
from coverage_coach.storage.ledger import Ledger, unpack
from coverage_coach.storage.progress import Progress
from coverage_coach.storage.queries import Record
from coverage_coach.working.lab import Lab
lazy from coverage_coach.composing.composition import Composition

TriageTable = Literal["triages", "examinations", "findings"]


@frozen
class StoredExecution:
    id: str
    scenario: str
    ending: str
    detail: str
    coverage: Coverage


def shape_of(program: Program) -> str:
    """Equal for two builds whose lines, arms and probes are numbered alike."""
    lines = [(line.file, line.number, line.probes) for line in program.lines]
    return digest(program.probe_count, lines, [arm.probe for arm in program.arms])


class CampaignReader:
    """Answers are plain JSON values, the same that `--json` prints, unless typed otherwise."""

    def __init__(
        self, ledger: Ledger, target: str | None = None, source: Path | None = None
    ) -> None:
        """`target` and `source` say where the server is now, if it has moved."""
        self._ledger = ledger
        self._target, self._source = target, source
        self.folder = ledger.folder

    def rows(self, query: str, *parameters: object) -> Iterator[sqlite3.Row]:
        """Any question that the methods below do not answer. `ledger.sql` has the tables."""
        return self._ledger.rows(query, *parameters)

    def status(self) -> Record:
        return queries.status(self._ledger)

    def deficits(self) -> Iterator[Record]:
        return queries.open_deficits(self._ledger)

    def explain(self, locations: Sequence[str]) -> list[Record]:
        return queries.explain(self._ledger, locations)

    def decisions(
        self, condition: str = "1", *parameters: object, newest_first: bool = False
    ) -> Iterator[Record]:
        return queries.decisions(self._ledger, condition, *parameters, newest_first=newest_first)

    def progress(self) -> Progress:
        return Progress(self._ledger)

    def stop_reason(self) -> str | None:
        return queries.stop_reason(self._ledger)

    def coverages(self, skip: int = 0) -> Iterator[Coverage]:
        """Those of `corpus`, which is several times as slow since it reads the scenarios."""
        rows = self.rows(
            "SELECT probes FROM corpus JOIN coverages ON coverages.id = coverage"
            " WHERE corpus.id > ? ORDER BY corpus.id",
            skip,
        )
        return (unpack(probes) for (probes,) in rows)

    def corpus(self, skip: int = 0) -> Iterator[Entry]:
        """The starting, accepted and kept scenarios, oldest first."""
        for row in self.rows(
            "SELECT scenario, role, injects_fault, record, probes FROM corpus"
            " JOIN scenarios ON scenarios.id = scenario JOIN coverages ON coverages.id = coverage"
            " WHERE corpus.id > ? ORDER BY corpus.id",
            skip,
        ):
            scenario = from_json(row["record"], Scenario)
            faulty, starting = bool(row["injects_fault"]), row["role"] == "starting"
            yield Entry(row["scenario"], scenario, unpack(row["probes"]), faulty, starting)

    def scenario(self, prefix: str) -> Scenario:
        """Any scenario in the ledger, rejected ones too, by the start of its id."""
        identity = queries.resolve_scenario(self._ledger, prefix)
        return from_json(
            self._ledger.value("SELECT record FROM scenarios WHERE id = ?", identity), Scenario
        )

    def keep_scenario(self, scenario: Scenario, as_file: bool = False) -> str:
        """Make a scenario known by its id, for `coach replay`. It adds nothing to the totals."""
        identity = scenario_id(scenario)
        self._ledger.append("scenarios", id=identity, record=to_json(scenario))
        if as_file:
            self._ledger.write_scenario_file(identity, format_scenario(scenario))
        return identity

    def keep_triage(self, table: TriageTable, rows: Iterable[Mapping[str, object]]) -> None:
        """Add rows and commit. It takes a campaign that is open for writing."""
        if table not in get_args(TriageTable):
            raise ValueError(f"only the core writes to {table}")
        for row in rows:
            self._ledger.append(table, **row)
        self._ledger.commit()

    def execution(self, identity: str) -> StoredExecution | None:
        row = self._ledger.row(
            "SELECT executions.id, scenario, ending, detail, probes FROM executions"
            " JOIN coverages ON coverages.id = coverage WHERE executions.id = ?",
            identity,
        )
        return StoredExecution(row[0], row[1], row[2], row[3], unpack(row[4])) if row else None

    @cached_property
    def settings(self) -> Settings:
        """The target, source and build arguments that the campaign was made with."""
        target = self._target or queries.last_seen(self._ledger, "target")
        assert target, "a campaign is committed together with its first run"
        return Settings(target, self.folder, self._source).continuing(self._ledger)

    @cached_property
    def baseline_launch(self) -> Launch:
        return from_json(self._ledger.value("SELECT launch FROM campaign"), Launch)

    @cached_property
    def ladder(self) -> Ladder:
        records = self.rows(
            "SELECT record FROM corpus JOIN scenarios ON scenarios.id = scenario"
            " WHERE role = 'starting' ORDER BY corpus.id"
        )
        return Ladder(self.baseline_launch, (from_json(record, Scenario) for (record,) in records))

    @cached_property
    def _composition(self) -> Composition:
        target = self.settings.target
        if Path(target).is_absolute() and not Path(target).exists():
            raise CoachError(
                f"the campaign in {self.folder} was made for {target}, which is not there; "
                f"`coach diagnose TARGET --campaign {self.folder}` tells it the new place"
            )
        return Composition(target)

    @property
    def source_folder(self) -> Path | None:
        """The user's own source, unless that is a tarball."""
        source = self.settings.source or self._composition.target.source
        return source if source and source.is_dir() else None

    @property
    def grammar(self) -> Grammar:
        """The protocol of the campaign's server. It takes no build."""
        return self._composition.grammar

    def subject(
        self, source: Path | None = None, analyse: bool = True, same: bool = True
    ) -> Subject:
        """The campaign's server, built or found in the cache.

        With `same` false it may be other source, whose lines and probes are numbered differently.
        """
        settings = evolve(self.settings, source=source or self.settings.source)
        if settings.source and not source and not settings.source.exists():
            raise CoachError(
                f"the campaign in {self.folder} was made from {settings.source}, which is not "
                "there; `coach diagnose TARGET --source DIR` tells it the new place"
            )
        subject = self._composition.subject(settings.source, settings.build_arguments, analyse)
        if same:
            self.check_same_source(subject)
        return subject.launched_with(self.baseline_launch)

    def lab(self, subject: Subject, jobs: int = 1) -> Lab:
        """It may outlive this reader."""
        return Lab(self._composition, subject, jobs)

    def check_same_source(self, subject: Subject) -> None:
        stored = self._ledger.row("SELECT * FROM campaign")
        if stored and stored["source_id"] != subject.build.source_id:
            made_for = stored["source"] or "the pinned release"
            raise CoachError(
                f"the campaign in {self.folder} was made for other source ({made_for}, as it was "
                "then); choose another --campaign for this one"
            )
        if stored and stored["shape"] != shape_of(subject.program):
            raise CoachError(
                f"the campaign in {self.folder} was made for another build of this source (other "
                "--build-arg values, or another compiler or interpreter); choose another "
                "--campaign for this one"
            )
