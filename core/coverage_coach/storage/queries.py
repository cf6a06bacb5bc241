"""Questions that a ledger answers by itself, with no build. Results are plain JSON values."""

import json
import os
import sqlite3
from collections import Counter
from collections.abc import Container, Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

from coverage_coach.diagnosing.regions import (
    match_file,
    not_executable,
    split_location,
    unknown_name,
)
from coverage_coach.errors import CoachError
from coverage_coach.model.records import LEFT_OPEN, Outcome, Reason
from coverage_coach.storage.figures import figures
from coverage_coach.storage.ledger import Ledger
from coverage_coach.storage.progress import Progress

Record = dict[str, Any]

#: An explanation lists the newest attempts on its line, and counts those before them.
MOST_ATTEMPTS = 1000

_NEWEST_SURVEY = "(SELECT max(id) FROM surveys)"
_NEWEST_CONFIRMATIONS = "SELECT max(id), line, class FROM confirmations GROUP BY line"


def stop_reason(ledger: Ledger) -> str | None:
    """None while a run is going, and after one was killed."""
    reason: str | None = ledger.value(
        "SELECT reason FROM runs LEFT JOIN stops ON run = id ORDER BY id DESC LIMIT 1"
    )
    return reason


def last_seen(ledger: Ledger, setting: Literal["target", "source"]) -> str | None:
    """What the newest run used. A path that is gone is looked for beside the campaign's folder."""
    newest = json.loads(ledger.value("SELECT settings FROM runs ORDER BY id DESC LIMIT 1"))
    place: str | None = newest[setting]
    if place and Path(place).is_absolute() and not Path(place).exists():
        moved = (ledger.folder / os.path.relpath(place, newest["campaign"])).resolve()
        if moved.exists():
            return str(moved)
    return place


def status(ledger: Ledger) -> Record:
    progress = Progress(ledger)
    first, last = progress.first, progress.last
    confusion: dict[str, dict[str, int]] = {}
    for predicted, confirmed, count in ledger.rows(
        f"SELECT prediction, class, count(*) FROM ({_NEWEST_CONFIRMATIONS})"
        " JOIN lines ON lines.id = line JOIN blockers ON blockers.id = blocker GROUP BY 1, 2"
    ):
        confusion.setdefault(predicted, {})[confirmed] = count
    by_class = ledger.rows(
        "SELECT prediction, count(*), count(closures.line) FROM lines"
        " JOIN blockers ON blockers.id = blocker LEFT JOIN closures ON line = lines.id GROUP BY 1"
    )
    counted = {
        name: {
            "baseline": first[name],
            "covered": last[name],
            "covered_without_faults": last[f"{name}_without_faults"],
            "total": ledger.value(f"SELECT count(*) FROM {table}"),
        }
        for name, table in (("lines", "lines"), ("branches", "arms"))
    }
    return {
        "target": last_seen(ledger, "target"),
        **counted,
        "verdicts": {
            each: ledger.value("SELECT count(*) FROM decisions WHERE outcome = ?", each)
            for each in Outcome
        },
        "scenarios": dict(ledger.rows("SELECT role, count(*) FROM corpus GROUP BY 1")),
        "executions": last["executions"],
        "seconds": last["seconds"],
        "stop_reason": stop_reason(ledger),
        "failures": ledger.value("SELECT count(*) FROM failures"),
        **figures(ledger, progress),
        "notes": [text for (text,) in ledger.rows("SELECT text FROM notes")],
        "predictions": {name: {"lines": n, "closed": closed} for name, n, closed in by_class},
        "confusion": confusion,
        "analysis_errors": [
            f"{file}:{number}"
            for file, number in ledger.rows(
                "SELECT file, number FROM closures JOIN lines ON lines.id = line"
                " JOIN blockers ON blockers.id = blocker WHERE prediction = 'unreachable'"
            )
        ],
    }


def _guard(ledger: Ledger, arm: int | None) -> Record | None:
    row = ledger.row(
        "SELECT file, number AS line, text, condition, label AS arm FROM arms"
        " JOIN lines ON lines.id = line WHERE arms.id = ?",
        arm,
    )
    return dict(row) if row else None


def _blocker(ledger: Ledger, identity: int | None) -> Record:
    row = ledger.row("SELECT prediction, record FROM blockers WHERE id = ?", identity)
    record = json.loads(row["record"]) if row else {}
    return {
        "predicted": row["prediction"] if row else None,
        "subtype": record.get("subtype", ""),
        "confidence": record.get("confidence"),
        "reason": record.get("reason", "The starting corpus covers it."),
        "needs": record.get("needs", ""),
        "evidence": record.get("evidence", []),
    }


def _reasons(ledger: Ledger, deficit: str, arm: int | None) -> Counter[str]:
    """How often each was given for the deficit or its arm. The indexes alone answer it."""
    counts = Counter[str]()
    for reason, count in ledger.rows(
        "SELECT reason, count(*) FROM decisions WHERE arm = ?2 GROUP BY 1 UNION ALL"
        " SELECT reason, count(*) FROM decisions WHERE deficit = ?1 AND (arm = ?2) IS NOT TRUE"
        " GROUP BY 1",
        *(deficit, arm),
    ):
        counts[reason] += count
    return counts


def _open_because(reasons: Container[str], stopped: str | None) -> str | None:
    return next((each for each in LEFT_OPEN if each in reasons), stopped)


def open_deficits(ledger: Ledger) -> Iterator[Record]:
    """The largest payoff first."""
    stopped = stop_reason(ledger)
    for row in ledger.rows(
        "SELECT deficits.*, gaps.* FROM gaps JOIN deficits ON deficits.id = deficit"
        f" WHERE survey = {_NEWEST_SURVEY} ORDER BY payoff DESC, gaps.rowid"
    ):
        reasons = _reasons(ledger, row["id"], row["arm"])
        closed = stopped is None and ledger.row(
            "SELECT 1 FROM decisions WHERE deficit = ? AND reason IN (?, ?)",
            *(row["id"], Reason.REACHED, Reason.CLOSED_BY_OTHER),
        )
        if not closed:
            yield {
                "deficit": row["id"],
                "kind": row["kind"],
                "file": row["file"],
                "line": row["number"],
                "function": row["function"],
                "payoff": row["payoff"],
                "call_chain": json.loads(row["record"]).get("call_chain", []),
                "guard": _guard(ledger, row["arm"]),
                **_blocker(ledger, row["blocker"]),
                "attempts": sum(
                    count
                    for reason, count in reasons.items()
                    if Reason(reason).outcome is Outcome.REJECTED
                ),
                "open_because": _open_because(reasons, stopped),
            }


def largest_repairs(ledger: Ledger, limit: int) -> list[Record]:
    repairs = []
    for row in ledger.rows(
        "SELECT scenario, role, intervention, new_lines FROM corpus WHERE role != 'starting'"
        " AND new_lines ORDER BY new_lines DESC LIMIT ?",
        limit,
    ):
        file = ledger.value(
            "SELECT file FROM closures JOIN lines ON lines.id = line WHERE scenario = ?"
            " GROUP BY file ORDER BY count(*) DESC LIMIT 1",
            row["scenario"],
        )
        repairs.append(dict(row) | {"mostly_in": file})
    return repairs


def _decision(row: sqlite3.Row) -> Record:
    number, run, deficit, outcome, reason, kind, file, line, function, predicted, documents = row
    verdict, intervention, plugins = json.loads(documents)
    origin = intervention.get("origin", {})
    about = origin.get("name") or origin.get("through")
    return {
        "number": number,
        "deficit": deficit,
        "outcome": outcome,
        "reason": verdict["detail"],
        "reason_type": reason,
        "plugins": plugins,
        "kind": kind,
        "file": file,
        "line": line,
        "function": function,
        "predicted": predicted,
        "intervention": f"{intervention['kind']} ({about})" if about else intervention.get("kind"),
        "scenario": verdict.get("scenario"),
        "executions": verdict.get("executions", []),
        "closest": verdict.get("closest"),
        "run": run,
    }


def decisions(
    ledger: Ledger, condition: str = "1", *parameters: object, newest_first: bool = False
) -> Iterator[Record]:
    return map(
        _decision,
        ledger.rows(
            "SELECT decisions.id, run, deficit, outcome, reason, kind, file, number, function,"
            " prediction, printf('[%s,%s,%s]', verdict, coalesce(intervention, '{}'), plugins)"
            " FROM decisions JOIN deficits ON deficits.id = deficit"
            " JOIN blockers ON blockers.id = blocker"
            f" WHERE {condition} ORDER BY decisions.id {'DESC' if newest_first else ''}",
            *parameters,
        ),
    )


def _find_line(ledger: Ledger, location: str) -> sqlite3.Row:
    place = split_location(location)
    if place is None:
        raise CoachError(f"{location!r} is not of the form FILE:LINE")
    name, number = place
    query = "SELECT * FROM lines WHERE file = ? AND number = ?"
    if row := ledger.row(query, name, number):
        return row
    files = [file for (file,) in ledger.rows("SELECT DISTINCT file FROM lines")]
    file = match_file(name, files)
    if file is None:
        raise unknown_name("source file", name, files)
    if row := ledger.row(query, file, number):
        return row
    numbers = ledger.rows("SELECT number FROM lines WHERE file = ?", file)
    raise not_executable(file, number, (each for (each,) in numbers))


def explain(ledger: Ledger, locations: Sequence[str]) -> list[Record]:
    rows = [_find_line(ledger, location) for location in locations]
    gaps = {
        line: gap
        for gap in ledger.rows(f"SELECT * FROM gaps WHERE survey = {_NEWEST_SURVEY}")
        for line in json.loads(gap["lines"])
    }
    return [_explain(ledger, row, gaps.get(row["id"])) for row in rows]


def _attempts(
    ledger: Ledger, deficits: Sequence[str], arms: tuple[int | None, int | None]
) -> tuple[list[Record], int]:
    """The newest, oldest first, and how many came before them."""
    marks = ",".join("?" * len(deficits))
    query = f"SELECT id FROM decisions WHERE arm IN (?, ?) OR deficit IN ({marks})"
    numbers = sorted(number for (number,) in ledger.rows(query, *arms, *deficits))
    listed = "decisions.id IN (SELECT value FROM json_each(?))"
    attempts = list(decisions(ledger, listed, json.dumps(numbers[-MOST_ATTEMPTS:])))
    return attempts, len(numbers[:-MOST_ATTEMPTS])


def _explain(ledger: Ledger, line: sqlite3.Row, gap: sqlite3.Row | None) -> Record:
    first, clean = (
        ledger.value(f"SELECT scenario FROM {table} WHERE line = ?", line["id"])
        for table in ("closures", "clean_closures")
    )
    confirmed = ledger.row(
        "SELECT * FROM confirmations WHERE line = ? ORDER BY id DESC", line["id"]
    )
    gap = None if first else gap
    frontier = None
    if gap and gap["arm"] not in (None, line["arm"]):
        frontier = {"guard": _guard(ledger, gap["arm"]), "payoff": gap["payoff"]}
        frontier |= _blocker(ledger, gap["blocker"])
    own = ledger.rows(
        "SELECT id FROM deficits WHERE file = ? AND number = ? AND kind != 'branch'",
        *(line["file"], line["number"]),
    )
    deficits = [*(each for (each,) in own), *([gap["deficit"]] if gap else ())]
    stuck_at = gap["arm"] if gap else None
    attempts: list[Record] = []
    earlier = 0
    if line["blocker"] is not None:
        attempts, earlier = _attempts(ledger, deficits, (line["arm"], stuck_at))
    reasons = {reason for each in deficits for reason in _reasons(ledger, each, stuck_at)}
    return {
        "file": line["file"],
        "line": line["number"],
        "function": line["function"],
        "text": line["text"],
        "covered": first is not None,
        "needs_fault": first is not None and clean is None,
        **_blocker(ledger, line["blocker"]),
        "confirmed": confirmed["class"] if confirmed else None,
        "guard": _guard(ledger, line["arm"]),
        "frontier": frontier,
        "attempts": attempts,
        "earlier_attempts": earlier,
        "scenario": confirmed["scenario"] if confirmed else clean or first,
        "open_because": None if first else _open_because(reasons, stop_reason(ledger)),
    }


def resolve_scenario(ledger: Ledger, prefix: str) -> str:
    found = ledger.rows("SELECT id FROM scenarios WHERE id >= ? ORDER BY id LIMIT 2", prefix)
    matches = [identity for (identity,) in found if prefix and identity.startswith(prefix)]
    if len(matches) > 1:
        raise CoachError(f"more than one scenario's id starts with {prefix}")
    if not matches:
        raise CoachError(f"{prefix} is neither a file nor the id of a scenario in {ledger.folder}")
    return str(matches[0])
