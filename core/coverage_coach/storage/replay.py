"""Plays stored or hand-written scenarios again, on the plain build or on the user's own."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from attrs import frozen

from coverage_coach.diagnosing.frontier import Frontier
from coverage_coach.errors import CoachError
from coverage_coach.model.execution import Ending, Execution
from coverage_coach.model.program import Coverage
from coverage_coach.model.scenario import Scenario
from coverage_coach.model.scenario_file import parse_scenario, read_input
from coverage_coach.model.serial import scenario_id
from coverage_coach.storage.ledger import Ledger, reading, unpack
from coverage_coach.storage.queries import resolve_scenario
from coverage_coach.storage.reader import CampaignReader
from coverage_coach.working.lab import batches


@frozen
class Replayed:
    name: str
    scenario: Scenario
    execution: Execution
    #: Whether its file differs from what the campaign recorded under that name.
    edited: bool
    #: What went wrong; empty if nothing did.
    problem: str


@frozen
class _Chosen:
    name: str
    scenario: Scenario
    #: The coverage that this scenario added to the campaign, and so must reach again.
    promised: Coverage = 0
    edited: bool = False


class Replay:
    """Reads and checks every scenario first, so that bad input stops it before anything runs."""

    def __init__(
        self,
        folder: Path,
        names: Sequence[str] = (),
        binary: Path | None = None,
        faults: bool = True,
        target: str | None = None,
        source: Path | None = None,
    ) -> None:
        self.binary = binary
        with reading(folder) as ledger:
            self._reader = CampaignReader(ledger, target, source)
            # The user's own binary is often a later build, made after the source has changed.
            self.subject = self._reader.subject(analyse=False, same=binary is None)
            promises = _promises(ledger)
            findings = {name: _finding(ledger, name) for name in names}
            names = [findings[name].scenario for name in names]
            chosen = [self._choose(ledger, name, promises) for name in names or promises]
        sanitizers = sorted({name for each in findings.values() for name in each.sanitizers})
        if sanitizers and binary is None:
            sanitized = self.subject.build.sanitized(sanitizers)
            self.binary = sanitized.binary
            self.subject = self.subject.with_variables(sanitized.variables)
        self._chosen = [each for each in chosen if faults or not each.scenario.injects_fault]
        self.frontier = Frontier(self.subject.program)

    def _choose(self, ledger: Ledger, name: str, promises: dict[str, Coverage]) -> _Chosen:
        grammar = self.subject.grammar
        if name not in promises and (name.endswith(".json") or Path(name).is_file()):
            return _Chosen(name, parse_scenario(read_input(Path(name)), grammar, name))
        identity = name if name in promises else resolve_scenario(ledger, name)
        path = ledger.scenario_path(identity)
        if path.exists():
            content = read_input(path)
        else:
            content = ledger.value("SELECT record FROM scenarios WHERE id = ?", identity).encode()
        scenario = parse_scenario(content, grammar, str(path))
        return _Chosen(
            identity, scenario, promises.get(identity, 0), scenario_id(scenario) != identity
        )

    def __len__(self) -> int:
        return len(self._chosen)

    def play(self, jobs: int = 1) -> Iterator[Replayed]:
        with self._reader.lab(self.subject, min(jobs, len(batches(self._chosen)))) as lab:
            executions = lab.replay([each.scenario for each in self._chosen], self.binary)
            for chosen, execution in zip(self._chosen, executions, strict=True):
                if execution.ending.counts:
                    self.frontier.add(execution.coverage)
                problem = self._problem(chosen, execution)
                yield Replayed(chosen.name, chosen.scenario, execution, chosen.edited, problem)

    def _problem(self, chosen: _Chosen, execution: Execution) -> str:
        if execution.ending is Ending.TOOL_FAILED and self.binary:
            raise CoachError(f"cannot replay on {self.binary}: {execution.detail}")
        if not execution.ending.counts:
            return f"{execution.ending}: {execution.detail}"
        if execution.unfired_faults:
            return "an injected fault did not fire"
        if not self.binary and (missed := chosen.promised & ~execution.coverage):
            lines = (
                line
                for line in self.subject.program.lines
                if any(missed >> p & 1 for p in line.probes)
            )
            return f"missed {next(lines, 'a branch')}"
        return ""


class _Named(NamedTuple):
    scenario: str
    sanitizers: Sequence[str] = ()


def _finding(ledger: Ledger, name: str) -> _Named:
    """A finding's id stands for its scenario. Some findings show only under a sanitizer."""
    row = ledger.row(
        "SELECT scenario, sanitizers FROM current_findings WHERE ?1 IN (id, scenario)"
        " OR ?1 LIKE '%' || scenario || '.json'",
        name,
    )
    if row is None:
        return _Named(name)
    return _Named(name if name.endswith(".json") else row[0], json.loads(row[1]))


def _promises(ledger: Ledger) -> dict[str, Coverage]:
    promises, covered, clean = {}, 0, 0
    for scenario, faulty, probes in ledger.rows(
        "SELECT scenario, injects_fault, probes FROM corpus"
        " JOIN coverages ON coverages.id = coverage ORDER BY corpus.id"
    ):
        coverage = unpack(probes)
        promises[scenario] = coverage & ~(covered if faulty else clean)
        covered |= coverage
        clean |= 0 if faulty else coverage
    return promises
