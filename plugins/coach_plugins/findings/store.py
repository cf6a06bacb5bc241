"""Findings in the campaign's ledger, and what is still to be examined."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from attrs import asdict

from coach_plugins.findings.records import Finding, Kind, urgency
from coverage_coach import CampaignReader, Ending, Record, from_json, to_data

_TRIAGE = "(SELECT max(id) FROM triages)"
_UNEXAMINED = f"scenario NOT IN (SELECT scenario FROM examinations WHERE triage = {_TRIAGE})"


class Failure(NamedTuple):
    scenario: str
    ending: Ending
    seconds: float
    execution: str


class Store:
    def __init__(self, campaign: CampaignReader) -> None:
        self._campaign = campaign
        row = next(campaign.rows("SELECT * FROM triages ORDER BY id DESC"), None)
        self._triage: int = row["id"] if row else 0
        self.sanitizers: tuple[str, ...] = tuple(json.loads(row["sanitizers"])) if row else ()

    def begin(self, sanitizers: Sequence[str]) -> None:
        """With more sanitizers than before, everything but the hangs is examined afresh."""
        wanted = tuple(sorted({*self.sanitizers, *sanitizers}))
        if not self._triage or wanted != self.sanitizers:
            hangs = [each for each in self.findings() if each.symptom.kind is Kind.HANG]
            self._triage, self.sanitizers = self._triage + 1, wanted
            row = {"id": self._triage, "sanitizers": json.dumps(wanted)}
            self._campaign.keep_triage("triages", [row])
            for finding in hangs:
                self.keep(finding)

    def findings(self) -> list[Finding]:
        """The gravest first, and of those the ones that take least."""
        rows = self._campaign.rows("SELECT record FROM current_findings")
        return sorted(
            (from_json(record, Finding) for (record,) in rows),
            key=lambda f: (urgency(f.symptom, f.needs), f.id),
        )

    def failures(self) -> list[Failure]:
        """Those not yet examined, oldest first."""
        rows = self._campaign.rows(
            "SELECT scenario, ending, min(seconds), id FROM failures"
            # CROSS keeps SQLite from going through all executions in order of their scenarios.
            f" CROSS JOIN executions ON id = execution WHERE {_UNEXAMINED}"
            " GROUP BY scenario ORDER BY 3"
        )
        return [Failure(scenario, Ending(ending), *rest) for scenario, ending, *rest in rows]

    def unsanitized(self) -> set[str]:
        """The scenarios of the corpus that are still to be played under the sanitizers."""
        rows = self._campaign.rows(f"SELECT scenario FROM corpus WHERE {_UNEXAMINED}")
        return {scenario for (scenario,) in rows} if self.sanitizers else set()

    def backlog(self) -> dict[str, int]:
        """How much of each kind of work is left; empty if none is."""
        left = {
            "failure": len(self.failures()),
            "scenario": len(self.unsanitized()),
            "finding": sum(not finding.minimised for finding in self.findings()),
        }
        return {name: count for name, count in left.items() if count}

    def dismissals(self) -> dict[str, int]:
        rows = self._campaign.rows(
            f"SELECT dismissal, count(*) FROM examinations WHERE triage = {_TRIAGE}"
            " AND dismissal != '' GROUP BY 1 ORDER BY 2 DESC"
        )
        return dict(map(tuple, rows))

    def sightings(self) -> Counter[str]:
        rows = self._campaign.rows(f"SELECT findings FROM examinations WHERE triage = {_TRIAGE}")
        return Counter(identity for (found,) in rows for identity in json.loads(found))

    def keep(self, finding: Finding, withdrawn: bool = False) -> None:
        row = {
            "triage": self._triage,
            "id": finding.id,
            "kind": finding.symptom.kind,
            "scenario": finding.scenario,
            "sanitizers": json.dumps(finding.sanitizers),
            "seconds": finding.seconds,
            "replays": finding.replays,
            "reproduced": finding.reproduced,
            "withdrawn": withdrawn,
            "record": json.dumps(to_data(finding)),
        }
        self._campaign.keep_triage("findings", [row])

    def keep_examination(self, scenario: str, findings: Iterable[str], dismissal: str = "") -> None:
        shown = json.dumps(sorted(set(findings)))
        row = {"triage": self._triage, "scenario": scenario, "findings": shown}
        self._campaign.keep_triage("examinations", [row | {"dismissal": dismissal}])


def stored_findings(campaign: CampaignReader) -> list[Record]:
    """What `coach findings --json` prints, the gravest first. It builds and plays nothing."""
    store = Store(campaign)
    sightings = store.sightings()
    return [_described(finding, sightings) for finding in store.findings()]


def _described(finding: Finding, sightings: Counter[str]) -> Record:
    symptom, needs = finding.symptom, finding.needs
    stacks = {stack.label: list(map(asdict, stack.frames)) for stack in symptom.stacks}
    return {
        "id": finding.id,
        "kind": symptom.kind.value,
        "title": symptom.title,
        "error": symptom.error,
        **(asdict(symptom.site) if symptom.site else dict.fromkeys(("function", "file", "line"))),
        "stack": next(iter(stacks.values()), []),
        "stacks": stacks,
        "scenario": finding.scenario,
        "steps": list(finding.steps),
        "minimised": finding.minimised,
        "replays": finding.replays,
        "reproduced": finding.reproduced,
        "reproduction_rate": finding.reproduced / finding.replays,
        # A finding that was merged into this one has left its id among the signatures.
        "occurrences": sum(sightings[each] for each in symptom.signatures),
        "seconds": finding.seconds,
        "build": finding.build,
        "binary": finding.binary,
        "sanitizers": list(finding.sanitizers),
        "plain": finding.plain,
        "launch": list(finding.launch),
        "needs_fault": bool(needs.faults),
        "needs_config": bool(needs.config),
        "needs": [*needs.faults, *needs.config, *needs.harness],
    }
