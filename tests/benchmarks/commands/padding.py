"""Makes a copy of a mosquitto campaign as large as a very long run would leave it.

    python tests/benchmarks/commands/padding.py CAMPAIGN COPY [--rows N] [--bare]

It adds variations of the campaign's own rows, in sealed commits, so the copy can be audited,
replayed and resumed.
"""

import argparse
import json
import shutil
from collections import defaultdict
from itertools import accumulate, count
from pathlib import Path
from random import Random

from coverage_coach import Scenario, format_scenario, from_json, probes_in
from coverage_coach.model.serial import digest
from coverage_coach.repairing.prospects import PAYOFF_EXPONENT
from coverage_coach.storage.ledger import pack, unpack, writing

TIMES_THE_SCENARIOS = 10
ROWS = 1_000_000
ATTEMPTS_IN_A_SECOND = 10
BARE_DECISIONS_IN_A_COMMIT = 1000


def _compact(value):
    return json.dumps(value, separators=(",", ":"))


class _Padder:
    def __init__(self, ledger):
        self.ledger, self.rng, self._serial = ledger, Random(0), count()
        self.corpus = self._all(
            "SELECT corpus.*, record, probes, executions.id AS execution, ending FROM corpus"
            " JOIN scenarios ON scenarios.id = corpus.scenario"
            " JOIN coverages ON coverages.id = corpus.coverage"
            " JOIN executions ON executions.scenario = corpus.scenario WHERE role != 'starting'"
        )
        for entry in self.corpus:
            entry["probes"] = unpack(entry["probes"])
            entry["droppable"] = list(probes_in(entry["probes"]))[::20]
        self._replies = defaultdict(list)
        for execution, *reply in ledger.rows("SELECT * FROM replies"):
            self._replies[execution].append(reply)
        self._rejected = self._all("SELECT * FROM decisions WHERE reason = 'did not reach'")
        self._attempts = self._all("SELECT * FROM attempts WHERE NOT accepted AND NOT new_lines")
        (self._progress,) = self._all("SELECT * FROM progress ORDER BY id DESC LIMIT 1")
        self._gaps = self._all(
            "SELECT deficit, arm, blocker, payoff FROM gaps JOIN blockers ON id = blocker"
            " WHERE survey = (SELECT max(id) FROM surveys) AND prediction != 'unreachable'"
        )
        # A run comes back most often to the regions that are worth most.
        worths = ((0.5 + gap.pop("payoff")) ** PAYOFF_EXPONENT for gap in self._gaps)
        self._weights = list(accumulate(worths))

    def _all(self, query):
        return list(map(dict, self.ledger.rows(query)))

    def _variation(self, entry):
        """Other client ids, another launch unless it is the usual one, and other coverage."""
        scenario, mark = json.loads(entry["record"]), f"{next(self._serial):x}"
        messages = [step["message"] for step in scenario.get("steps", ()) if "message" in step]
        openings = [m.setdefault("fields", {}) for m in messages if m["kind"] == "CONNECT"]
        named = [each for each in openings if isinstance(each.get("client_id", ""), str)]
        for fields in named:
            fields["client_id"] = fields.get("client_id", "")[:1000] + mark
        for message in messages:
            if message.get("fields") == {}:
                del message["fields"]
        if not named or scenario["launch"].get("files"):
            scenario["launch"].setdefault("variables", {})["PADDING"] = mark
        identity, record = digest(json.dumps(scenario, sort_keys=True)), _compact(scenario)
        probes = entry["probes"]
        for probe in self.rng.choices(entry["droppable"], k=2):
            probes &= ~(1 << probe)
        packed = pack(probes)
        coverage, execution = digest(packed.hex(), length=16), digest(identity)
        self.ledger.extend("scenarios", 2, [(identity, record)])
        self.ledger.extend("coverages", 2, [(coverage, packed)])
        self.ledger.extend("executions", 5, [(execution, identity, entry["ending"], "", coverage)])
        replies = self._replies[entry["execution"]]
        self.ledger.extend("replies", 6, ((execution, *reply) for reply in replies))
        return identity, record, coverage, execution

    def keep(self):
        entry = self.rng.choice(self.corpus)
        identity, record, coverage, _ = self._variation(entry)
        self.ledger.write_scenario_file(identity, format_scenario(from_json(record, Scenario)))
        same = {name: entry[name] for name in ("parent", "intervention", "injects_fault")}
        self.ledger.append(
            "corpus", scenario=identity, role="kept", coverage=coverage, new_lines=0, **same
        )

    def reject(self, with_evidence):
        rng, row = self.rng, self.rng.choice(self._rejected)
        (gap,) = rng.choices(self._gaps, cum_weights=self._weights)
        verdict, intervention = json.loads(row["verdict"]), json.loads(row["intervention"])
        verdict["deficit"] = intervention["deficit"] = gap["deficit"]
        verdict["detail"] += f", {rng.randrange(5000)} vs 0"
        if with_evidence:
            verdict["scenario"], _, _, execution = self._variation(rng.choice(self.corpus))
            verdict["executions"] = [execution]
        self._progress["seconds"] = seconds = self._progress["seconds"] + 1 / ATTEMPTS_IN_A_SECOND
        changed = {"verdict": _compact(verdict), "intervention": _compact(intervention)}
        self.ledger.append("decisions", **row | gap | changed | {"id": None, "seconds": seconds})

    def end_attempt(self):
        attempt = self.rng.choice(self._attempts)
        self._progress["executions"] += attempt["executions"]
        self.ledger.append("attempts", **attempt)
        self.ledger.append("progress", **self._progress | {"id": None})
        self.ledger.commit()


def row_count(ledger):
    tables = ledger.rows("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
    return sum(ledger.value(f"SELECT count(*) FROM {table}") for (table,) in tables)


def pad(folder, rows=ROWS, bare=False, times=TIMES_THE_SCENARIOS):
    """Each attempt leaves about nine rows. With `bare`, there are `rows` of decisions alone."""
    with writing(folder) as ledger:
        ledger.rows("PRAGMA synchronous = OFF")
        ledger.rows("PRAGMA cache_size = -500000")
        padder = _Padder(ledger)
        for _ in range((times - 1) * ledger.value("SELECT count(*) FROM corpus")):
            padder.keep()
            padder.reject(with_evidence=True)
            padder.end_attempt()
        if bare:
            for left in range(rows - ledger.value("SELECT count(*) FROM decisions"))[::-1]:
                padder.reject(with_evidence=False)
                if left % BARE_DECISIONS_IN_A_COMMIT == 0:
                    padder.end_attempt()
        while (missing := rows - row_count(ledger)) > 0:
            for _ in range(1 + missing // 12):
                padder.reject(with_evidence=True)
                padder.end_attempt()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("campaign", type=Path)
    parser.add_argument("copy", type=Path)
    parser.add_argument("--rows", type=int, default=ROWS)
    parser.add_argument("--bare", action="store_true", help="count decisions, and no other rows")
    given = parser.parse_args()
    pad(shutil.copytree(given.campaign, given.copy), given.rows, given.bare)
