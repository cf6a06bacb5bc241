"""The whole loop on the real broker, through the command line."""

import sqlite3

import pytest


def test_a_short_run_goes_beyond_what_one_connection_can_reach(finished):
    status = finished.json("status")
    lines = status["lines"]
    assert (lines["total"], status["branches"]["total"]) == (11_826, 10_120)
    assert lines["baseline"] + 1500 < lines["covered_without_faults"] <= lines["covered"]
    assert status["stop_reason"] == "budget spent"
    assert status["analysis_errors"] == []
    for heading in ("baseline", "Largest repairs", "Largest regions still open", "coach explain"):
        assert heading in finished.summary


def test_the_ledger_holds_every_outcome_with_its_reason(finished):
    decisions = finished.ledger()
    counts = finished.json("status")["verdicts"]
    assert counts == {key: sum(d["outcome"] == key for d in decisions) for key in counts}
    assert all(counts.values())
    assert all(d["reason"].startswith(d["reason_type"]) and d["deficit"] for d in decisions)
    tried = [d for d in decisions if d["outcome"] != "skipped"]
    assert all(d["intervention"] and len(d["plugins"]) >= 2 for d in tried)
    assert any(d["closest"].get("operands") for d in tried if d["outcome"] == "rejected")
    closed = [d["deficit"] for d in decisions if d["reason_type"] == "closed by scenario"]
    assert len(closed) == len(set(closed))


def test_every_execution_behind_a_verdict_is_kept(finished):
    named = {identity for d in finished.ledger() for identity in d["executions"]}
    with sqlite3.connect(finished.campaign / "ledger.sqlite") as database:
        query = "SELECT executions.id FROM executions JOIN coverages ON coverages.id = coverage"
        assert named <= {identity for (identity,) in database.execute(query)}
    assert named


def test_the_ledger_refuses_changes(finished):
    with sqlite3.connect(finished.campaign / "ledger.sqlite") as database:
        for change in ("DELETE FROM decisions", "UPDATE lines SET blocker = NULL"):
            with pytest.raises(sqlite3.IntegrityError, match="append-only"):
                database.execute(change)


def test_replay_reaches_what_status_counts(finished):
    lines = finished.json("status")["lines"]
    assert f" 0 failed; {lines['covered']:,} of 11,826 lines" in finished("replay").stdout
    assert f"; {lines['covered_without_faults']:,} of" in finished("replay", "--no-faults").stdout


def test_explain_shows_the_repair_and_how_to_replay_it(finished):
    accepted = next(
        d for d in finished.ledger() if d["outcome"] == "accepted" and d["kind"] == "line"
    )
    place = f"{accepted['file']}:{accepted['line']}"
    (note,) = finished.json("explain", place)
    assert note["covered"]
    assert note["predicted"] and note["reason"]
    text = finished("explain", place).stdout
    assert f"#{accepted['number']} accepted" in text
    assert f"coach replay {note['scenario']}" in text
    assert "1 scenario replayed, 0 failed" in finished("replay", note["scenario"][:8]).stdout


def test_deficits_are_ranked_and_account_for_every_open_line(finished):
    deficits, lines = finished.json("deficits"), finished.json("status")["lines"]
    payoffs = [deficit["payoff"] for deficit in deficits]
    assert payoffs == sorted(payoffs, reverse=True)
    assert sum(payoffs) == lines["total"] - lines["covered"]
    assert all(d["reason"] and d["open_because"] for d in deficits)
    (note,) = finished.json("explain", f"{deficits[0]['file']}:{deficits[0]['line']}")
    assert not note["covered"]
