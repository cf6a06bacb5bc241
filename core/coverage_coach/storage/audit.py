"""Checks a campaign: that its records are as they were written, and that its verdicts hold."""

import json
from collections.abc import Iterator, Sequence
from functools import reduce
from operator import or_
from pathlib import Path

from attrs import define, evolve, field, frozen
from cattrs import BaseValidationError

from coverage_coach.diagnosing.deficits import source_lines
from coverage_coach.errors import CoachError
from coverage_coach.interfaces.drivers import Subject
from coverage_coach.model.program import Coverage
from coverage_coach.model.records import Deficit, Outcome, Verdict
from coverage_coach.model.scenario import Scenario
from coverage_coach.model.scenario_file import read_input
from coverage_coach.model.serial import data_id, from_json, json_converter, scenario_id
from coverage_coach.repairing.verifier import Replays, Verifier
from coverage_coach.storage.ledger import SCENARIO_FOLDER, Ledger, reading
from coverage_coach.storage.reader import CampaignReader
from coverage_coach.working.lab import batches
from coverage_coach.working.workshop import Workshop


@define
class Audit:
    #: The hash that stands for the whole ledger as it is now.
    seal: str = ""
    commits: int = 0
    scenarios: int = 0
    accepted: int = 0
    #: How many of the accepted verdicts were replayed, and how many the verifier gave again.
    replayed: int = 0
    upheld: int = 0
    problems: list[str] = field(factory=list)


@frozen
class _Claim:
    decision: int
    deficit: Deficit
    scenario: Scenario
    control: Scenario | None


@frozen(eq=False)
class _Measure:
    """A task for a worker."""

    scenarios: Sequence[Scenario]

    def __call__(self, shop: Workshop) -> Coverage:
        return reduce(or_, (Replays.of(each, shop.player.replay).always for each in self.scenarios))


@frozen(eq=False)
class _Judge:
    """A task for a worker."""

    claims: Sequence[_Claim]
    baseline: Coverage

    def __call__(self, shop: Workshop) -> list[Verdict]:
        verifier = Verifier(shop.subject, shop.player.replay, self.baseline)
        return [
            verifier.judge(
                claim.deficit,
                verifier.replay(claim.scenario),
                verifier.control(claim.control) if claim.control else None,
            )
            for claim in self.claims
        ]


def audit(
    folder: Path,
    target: str | None = None,
    source: Path | None = None,
    seal: str | None = None,
    replay: bool = True,
    jobs: int = 1,
) -> Audit:
    """`seal` is one that an earlier audit gave. Without `replay` it needs no source or build."""
    with reading(folder) as ledger:
        found = Audit(problems=[f"ledger: {breach}" for breach in ledger.breaches()])
        if found.problems:
            return found  # Everything below would rest on those rows.
        found.commits, found.seal = ledger.rows("SELECT max(id), hash FROM seals").fetchone()
        found.scenarios = ledger.value("SELECT count(*) FROM scenarios")
        found.accepted = ledger.value(
            "SELECT count(*) FROM decisions WHERE outcome = ?", Outcome.ACCEPTED
        )
        if seal is not None and not ledger.row("SELECT 1 FROM seals WHERE hash = ?", seal):
            found.problems.append(
                f"ledger: it has no seal {seal}, so it was cut short or rewritten"
            )
        found.problems += _changed_scenarios(ledger)
        if replay:
            _rederive(found, ledger, CampaignReader(ledger, target, source), jobs)
        return found


def _changed_scenarios(ledger: Ledger) -> Iterator[str]:
    files = {path.stem for path in (ledger.folder / SCENARIO_FOLDER).glob("*.json")}
    for identity, record, in_corpus in ledger.rows(
        "SELECT id, record, id IN (SELECT scenario FROM corpus) FROM scenarios"
    ):
        if not _is_scenario(record.encode(), identity):
            yield f"scenario {identity}: its record in the ledger has changed"
        if identity in files:
            if not _is_scenario(read_input(path := ledger.scenario_path(identity)), identity):
                yield f"scenario {identity}: {path} has changed"
        elif in_corpus:
            yield f"scenario {identity}: {ledger.scenario_path(identity)} is missing"


def _is_scenario(content: bytes, identity: str) -> bool:
    try:
        data = json.loads(content)
        # Only a file that somebody has rewritten, spelling out defaults perhaps, needs reading.
        return (
            data_id(data) == identity
            or scenario_id(json_converter().structure(data, Scenario)) == identity
        )
    except CoachError, ValueError, RecursionError, BaseValidationError:
        return False


def _changed_sources(ledger: Ledger, root: Path) -> list[str]:
    return [
        f"source: {file} has changed"
        for file, text in ledger.rows("SELECT file, text FROM sources")
        if (root / file).is_file() and "\n".join(source_lines(root, file)) != text
    ]


def _source_problems(ledger: Ledger, reader: CampaignReader) -> tuple[list[str], Subject | None]:
    try:
        subject = reader.subject(analyse=False, same=False)
    except CoachError:
        # An edit that broke the build is a change like any other.
        if (root := reader.source_folder) and (changed := _changed_sources(ledger, root)):
            return changed, None
        raise
    if changed := _changed_sources(ledger, subject.build.source_root):
        return changed, None
    if subject.build.source_id != ledger.value("SELECT source_id FROM campaign"):
        return ["source: a file was added or removed, or one with no executable line changed"], None
    reader.check_same_source(subject)
    return [], subject


def _claims(ledger: Ledger, reader: CampaignReader, subject: Subject) -> Iterator[_Claim]:
    for number, recorded, bound in ledger.rows(
        "SELECT decisions.id, verdict, record FROM decisions JOIN deficits ON deficits.id = deficit"
        " WHERE outcome = ? ORDER BY decisions.id",
        Outcome.ACCEPTED,
    ):
        verdict = from_json(recorded, Verdict)
        # The last execution that backs a verdict is its control's, if it had a parent.
        last = reader.execution(verdict.executions[-1])
        parent = last.scenario if last and last.scenario != verdict.scenario else None
        yield _Claim(
            number,
            # The source and the numbering were checked, so the binding carries over to this build.
            evolve(from_json(bound, Deficit), build=subject.build.id),
            reader.scenario(verdict.scenario),
            reader.scenario(parent) if parent else None,
        )


def _rederive(found: Audit, ledger: Ledger, reader: CampaignReader, jobs: int) -> None:
    problems, subject = _source_problems(ledger, reader)
    found.problems += problems
    if subject is None or not (claims := list(_claims(ledger, reader, subject))):
        return
    starting = [entry.scenario for entry in reader.corpus() if entry.starting]
    with reader.lab(subject, min(jobs, len(batches(claims)))) as lab:
        baseline = reduce(or_, lab.map([_Measure(batch) for batch in batches(starting)]))
        judged = lab.map([_Judge(batch, baseline) for batch in batches(claims)])
        verdicts = [verdict for batch in judged for verdict in batch]
    found.replayed = len(claims)
    for claim, verdict in zip(claims, verdicts, strict=True):
        if verdict.outcome is Outcome.ACCEPTED:
            found.upheld += 1
        else:
            found.problems.append(
                f"decision {claim.decision}: scenario {verdict.scenario} was accepted for "
                f"{claim.deficit.location}, but now: {verdict.detail}"
            )
