"""How well a campaign is going: its speed, its growth, its findings and what each plugin costs."""

from typing import Any

from coverage_coach.ledger import Ledger

#: Growth is measured over the campaign's last minute, or its last quarter if that is shorter.
GROWTH_SECONDS, GROWTH_SHARE = 60, 0.25


def _ratio(part: float, whole: float, digits: int) -> float | None:
    return round(part / whole, digits) if whole else None


def figures(ledger: Ledger) -> dict[str, Any]:
    """A figure is None while there is nothing to measure it on."""
    last = ledger.row("SELECT * FROM progress ORDER BY id DESC LIMIT 1")
    assert last, "a campaign is committed together with its first totals"
    window = min(GROWTH_SECONDS, GROWTH_SHARE * last["seconds"])
    # The first row is the baseline, which is no growth.
    earlier = ledger.row(
        "SELECT * FROM progress WHERE seconds <= ? OR id = 1 ORDER BY id DESC LIMIT 1",
        last["seconds"] - window,
    )
    assert earlier
    minutes = (last["seconds"] - earlier["seconds"]) / 60
    last_gain = ledger.value("SELECT min(seconds) FROM progress WHERE lines = ?", last["lines"])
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
        "plugins": [*_plugins(ledger, "planner"), *_plugins(ledger, "builder")],
    }


def _plugins(ledger: Ledger, kind: str) -> list[dict[str, Any]]:
    """Every attempt counts once for its planner and once for its builder. The dearest first."""
    return [
        {"kind": kind, **row, "acceptance_rate": _ratio(row["accepted"], row["attempts"], 3)}
        for row in ledger.rows(
            f"SELECT {kind} AS name, count(*) AS attempts, sum(accepted) AS accepted,"
            " sum(new_lines) AS new_lines, sum(executions) AS executions,"
            f" round(sum(seconds), 3) AS seconds FROM attempts WHERE {kind} != ''"
            " GROUP BY 1 ORDER BY sum(seconds) DESC"
        )
    ]
