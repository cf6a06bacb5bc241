import json
import os
import resource
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil
import pytest

from coverage_coach import open_campaign
from coverage_coach.storage.audit import audit
from coverage_coach.storage.ledger import reading, writing

KILLS = Path(__file__).parents[1] / "benchmarks" / "kills.py"
LIMIT = 1 << 20


def target_of(small):
    return small.campaign.with_name("coach.toml")


def in_own_mounts(script, *arguments):
    command = ["unshare", "--map-root-user", "--mount", "sh", "-ec"]
    if subprocess.run([*command, "true"], capture_output=True).returncode:
        pytest.skip("this machine gives no mount namespace")
    done = subprocess.run([*command, script, *map(str, arguments)], capture_output=True, text=True)
    assert "Traceback" not in done.stderr, done.stderr
    return done


def test_killing_the_coordinator_a_worker_or_a_server_loses_nothing(small, copy):
    options = ("--kills", "3", "--jobs", "1", "--within", "2", "--campaign", copy.campaign)
    command = [sys.executable, KILLS, target_of(small), *options]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
def test_a_build_ends_with_its_run(coach, tmp_path, wait_until, monkeypatch, number):
    monkeypatch.setenv("COACH_CACHE", str(tmp_path / "cache"))
    project = tmp_path / "project"
    project.mkdir()
    (project / "Makefile").write_text("all:\n\tsleep 100\n")
    (project / "coach.toml").write_text('protocol="mqtt"\nbuild="make; make"\nlaunch="server"')

    def building():
        with suppress(psutil.Error):
            processes = run.children(recursive=True)
            return any(each.name() == "sleep" for each in processes) and processes

    def lives(process):
        with suppress(psutil.NoSuchProcess):
            return process.status() != psutil.STATUS_ZOMBIE

    # A shell ignores SIGINT for what it starts in the background, these tests perhaps.
    heeding = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with psutil.Popen(coach.command("run", project / "coach.toml"), preexec_fn=heeding) as run:
        processes = wait_until(building)
        run.send_signal(number)
    wait_until(lambda: not any(map(lives, processes)), seconds=20)


def test_a_full_disk_gets_one_message_and_the_run_resumes(small, coach, tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    done = in_own_mounts(
        """disk=$0 old=$1 kept=$2 target=$3; shift 3
        mount -t tmpfs -o size=$(($(du -sk "$old" | cut -f1) + 200))k none "$disk"
        cp -r "$old" "$disk/campaign"
        "$@" run "$target" --jobs 1 --campaign "$disk/campaign" || echo $?
        cat /dev/zero 2>/dev/null >"$disk/rest" || true
        "$@" status --json --campaign "$disk/campaign"
        cp -r "$disk/campaign" "$kept" """,
        *(disk, small.campaign, coach.campaign, target_of(small)),
        *(sys.executable, "-m", "coverage_coach"),
    )
    status, figures = done.stdout.splitlines()
    assert status == "2" and done.stderr.count("Error: ") == 1 and "make room" in done.stderr
    assert json.loads(figures) == coach.json("status")
    resumes(small, coach)


def test_so_does_a_limit_on_the_size_of_files(small, copy):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (LIMIT, LIMIT))

    events = copy.campaign / "events.jsonl"
    events.write_text(f"{json.dumps({'event': 'x' * (LIMIT - 40)})}\n")
    assert "make room" in copy("run", target_of(small), status=2, preexec_fn=limit).stderr
    assert events.stat().st_size == LIMIT
    resumes(small, copy)


def resumes(small, coach):
    before = coach.ledger()
    coach("run", target_of(small), "--executions", "100", "--jobs", "1")
    assert coach.ledger()[: len(before)] == before
    assert not audit(coach.campaign, replay=False).problems
    for line in (coach.campaign / "events.jsonl").read_text().splitlines():
        assert json.loads(line)["event"]


@pytest.mark.parametrize("left", [(), ("-wal",), ("-wal", "-shm")])
def test_a_read_only_copy_reads_whole_whatever_a_killed_run_left(copy, tmp_path, left):
    frozen = tmp_path / "a copy? #1"
    frozen.mkdir()
    with writing(copy.campaign) as ledger:
        ledger.append("notes", run=1, text="only in the log")
        ledger.commit()
        for ending in ("", *left):
            shutil.copy(copy.campaign / f"ledger.sqlite{ending}", frozen)
    done = in_own_mounts(
        'mount --bind -o ro "$0" "$0"; "$@" status --json --campaign "$0"',
        *(frozen, sys.executable, "-m", "coverage_coach"),
    )
    assert ("only in the log" in json.loads(done.stdout)["notes"]) == bool(left)


def test_a_campaign_follows_its_project_to_another_machine(small, tmp_path, coach_in):
    first = shutil.copytree(small.campaign.parent, tmp_path / "first")
    coach_in(first / "coach-out")("diagnose", first / "coach.toml", "--source", first)
    second = first.rename(tmp_path / "second")
    with open_campaign(second / "coach-out") as opened:
        assert (opened.settings.target, opened.settings.source) == (f"{second}/coach.toml", second)

    alone = coach_in(shutil.move(second / "coach-out", tmp_path / "alone"))
    assert "coach.toml, which is not there" in alone.refusal("replay")
    elsewhere = os.environ | {"COACH_CACHE": str(tmp_path / "empty")}
    found = alone("audit", "--target", second / "coach.toml", "--source", second, env=elsewhere)
    accepted = small.json("status")["verdicts"]["accepted"]
    assert f"{accepted} of {accepted} accepted" in found.stdout


def without_clocks(campaign):
    with reading(campaign) as ledger:
        tables = ledger.rows("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        timed = {"seconds", "started", "settings"}
        return {
            table: [
                {name: value for name, value in dict(row).items() if name not in timed}
                for row in ledger.rows(f"SELECT * FROM {table}")
            ]
            for (table,) in tables
            if table != "seals"
        }


def test_a_seed_and_a_budget_in_executions_give_the_same_ledger(mosquitto, tmp_path, coach_in):
    ledgers = []
    for hash_seed in "12":
        coach = coach_in(tmp_path / hash_seed)
        options = ("--executions", "3000", "--jobs", "1", "--without", "report")
        coach("run", "mosquitto", *options, env=os.environ | {"PYTHONHASHSEED": hash_seed})
        ledgers.append(without_clocks(coach.campaign))
    assert len(ledgers[0]["decisions"]) > 20
    for table, rows in ledgers[0].items():
        assert rows == ledgers[1][table], table
