"""Each mistake gets one message that names its cause, exit status 2, and loses nothing."""

import json
import shutil
import signal
import sqlite3
import subprocess
import time

import pytest

PATIENCE_SECONDS = 120


@pytest.fixture
def copied(finished, coach):
    shutil.copytree(finished.campaign, coach.campaign)
    return coach


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run mosquito", "unknown target 'mosquito'; installed: "),
        ("run mosquitto --plugins nope", "unknown plugin 'nope'"),
        ("run mosquitto --without gcov", "cannot run without 'gcov'"),
        ("run mosquitto --budget soon", "'soon' is not a length of time"),
        ("run mosquitto --region src/subs.c:1", "src/subs.c:1 is not an executable line"),
        ("run mosquitto --region src/sub.c:100", "did you mean src/subs.c?"),
        ("run mosquitto --region handle_publish", "did you mean handle__publish?"),
        ("status", "there is no campaign in"),
        ("replay", "there is no campaign in"),
    ],
)
def test_usage(coach, mosquitto, arguments, message):
    assert message in coach.refusal(*arguments.split())


def test_a_source_tree_that_does_not_build(coach, mosquitto, source_copy):
    (source_copy / "src" / "mosquitto.c").write_text("int main(void) { return undeclared; }\n")
    assert "undeclared" in coach.refusal("run", "mosquitto", "--source", source_copy)


def test_a_campaign_made_for_other_source(copied, planted_source):
    before = copied.ledger()
    assert "made for other source" in copied.refusal("run", "mosquitto", "--source", planted_source)
    assert "made for mosquitto" in copied.refusal("run", "amqtt")
    assert copied.ledger() == before
    assert copied.json("status")["stop_reason"] == "budget spent"


def test_a_campaign_started_from_another_corpus(copied, tmp_path):
    (tmp_path / "seed").write_bytes(b"\xc0\x00")
    assert "another corpus" in copied.refusal("run", "mosquitto", "--corpus", tmp_path / "seed")


def test_a_hand_edited_scenario(copied):
    path = next(p for p in (copied.campaign / "scenarios").iterdir() if '"send"' in p.read_text())
    edited = path.read_text().replace('"connection"', '"conection"', 1)
    path.write_text(edited)
    for arguments in (["replay"], ["replay", path.stem], ["replay", path]):
        message = copied.refusal(*arguments)
        assert path.name in message and "did you mean 'connection'?" in message
    assert path.read_text() == edited


def test_an_edit_that_loses_the_region_fails_the_replay(copied):
    accepted = next(d for d in copied.ledger() if d["outcome"] == "accepted")
    path = copied.campaign / "scenarios" / f"{accepted['scenario']}.json"
    path.write_text(json.dumps({"launch": {"arguments": ["--no-such-flag"] * 9}}))
    assert "missed" in copied("replay", accepted["scenario"], status=1).stdout


def test_a_newer_format_and_a_foreign_file(copied):
    ledger = copied.campaign / "ledger.sqlite"
    database = sqlite3.connect(ledger)
    database.execute("PRAGMA user_version = 99")
    database.close()
    assert "format 99" in copied.refusal("status")
    ledger.write_text("not a database at all, but long enough to be read as one" * 9)
    assert "not a database" in copied.refusal("run", "mosquitto")


def wait_for_progress(coach, process):
    events, deadline = coach.campaign / "events.jsonl", time.monotonic() + PATIENCE_SECONDS
    while not (events.exists() and '"accepted"' in events.read_text()):
        assert process.poll() is None and time.monotonic() < deadline
        time.sleep(0.1)


@pytest.mark.parametrize(
    ("number", "reason"), [(signal.SIGINT, "interrupted"), (signal.SIGKILL, None)]
)
def test_a_run_holds_its_campaign_stops_when_told_and_resumes(coach, mosquitto, number, reason):
    command = coach.command("run", "mosquitto", "--budget", "3m", "--jobs", "1")
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as first:
        try:
            wait_for_progress(coach, first)
            assert "in use by another run" in coach.refusal("run", "mosquitto")
            assert coach.json("status")["stop_reason"] is None
        finally:
            first.send_signal(number)
    assert first.returncode == (0 if reason else -number)
    stopped, decisions = coach.json("status"), coach.ledger()
    assert stopped["stop_reason"] == reason

    coach("run", "mosquitto", "--executions", "2000", "--jobs", "1")
    resumed = coach.json("status")
    assert resumed["lines"]["baseline"] == stopped["lines"]["baseline"]
    assert resumed["lines"]["covered"] > stopped["lines"]["covered"]
    assert coach.ledger()[: len(decisions)] == decisions
