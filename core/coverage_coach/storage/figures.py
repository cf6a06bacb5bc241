"""How well a campaign is going: its speed, its growth, its findings and what each plugin costs."""

from collections.abc import Iterator
from typing import Any

from coverage_coach.storage.ledger import Ledger
from coverage_coach.storage.progress import Progress

#: Growth is measured over the campaign's last minute, or its last quarter if that is shorter.
GROWTH_SECONDS, GROWTH_SHARE = 60, 0.25


def _ratio(part: float, whole: float, digits: int) -> float | None:
    return round(part / whole, digits) if whole else None


def figures(ledger: Ledger, progress: Progress) -> dict[str, Any]:
    """A figure is None while there is nothing to measure it on."""
    last = progress.last
    earlier = progress.at(last["seconds"] - min(GROWTH_SECONDS, GROWTH_SHARE * last["seconds"]))
    minutes = (last["seconds"] - earlier["seconds"]) / 60
    last_gain = progress.first_with(last["lines"])["seconds"]
    reproduced, replays = ledger.rows(
        "SELECT total(reproduced), total(replays) FROM current_findings"
    ).fetchone()
    return {
        "executions_per_second": _ratio(last["executions"], last["seconds"], 1),
        "corpus_size": ledger.value("SELECT count(*) FROM corpus"),
        "growth": {
            "lines_per_minute": _ratio(last["lines"] - earlier["lines"], minutes, 1),
            "branches_per_minute": _ratio(last["branches"] - earlier["branches"], minutes, 1),
            "seconds_since_new_line": round(last["seconds"] - last_gain, 1),
        },
        "findings": dict(ledger.rows("SELECT kind, count(*) FROM current_findings GROUP BY 1")),
        "seconds_to_first_finding": ledger.value("SELECT min(seconds) FROM findings"),
        "reproduction_rate": _ratio(reproduced, replays, 3),
        "plugins": list(_plugins(ledger)),
    }


def _plugins(ledger: Ledger) -> Iterator[dict[str, Any]]:
    """Every attempt counts once for its planner and once for its builder. The dearest first."""
    # By pairs first, because the index has that order and so nothing large is sorted.
    for row in ledger.rows(
        "WITH pairs AS (SELECT planner, builder, count(*) AS attempts, sum(accepted) AS accepted,"
        " sum(new_lines) AS new_lines, sum(executions) AS executions, sum(seconds) AS seconds"
        " FROM attempts GROUP BY 1, 2)"
        " SELECT kind, name, sum(attempts) AS attempts, sum(accepted) AS accepted,"
        " sum(new_lines) AS new_lines, sum(executions) AS executions,"
        " round(sum(seconds), 3) AS seconds"
        " FROM (SELECT 'planner' AS kind, planner AS name, * FROM pairs"
        " UNION ALL SELECT 'builder', builder, * FROM pairs)"
        " WHERE name != '' GROUP BY 1, 2 ORDER BY kind DESC, sum(seconds) DESC"
    ):
        yield {**row, "acceptance_rate": _ratio(row["accepted"], row["attempts"], 3)}
