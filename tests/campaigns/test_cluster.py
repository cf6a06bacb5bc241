"""A real scheduler and real worker processes, on loopback."""

import json
import os
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


class Cluster:
    def __init__(self, folder):
        self.folder, self.processes = folder, []

    def start(self, *arguments, **variables):
        command = [sys.executable, "-m", "dask", *map(str, arguments), *LOOPBACK]
        environment = os.environ | {"DASK_TEMPORARY_DIRECTORY": str(self.folder)} | variables
        self.processes.append(psutil.Popen(command, env=environment, cwd=self.folder))
        return self.processes[-1]

    def add_worker(self, **variables):
        return self.start("worker", self.address, "--nthreads", "1", "--no-nanny", **variables)


@pytest.fixture
def cluster(tmp_path, wait_until):
    cluster, note = Cluster(tmp_path), tmp_path / "scheduler.json"

    def address():
        with suppress(OSError, ValueError):
            return json.loads(note.read_text())["address"]

    try:
        cluster.start("scheduler", "--port", "0", "--scheduler-file", note)
        cluster.address = wait_until(address)
        yield cluster
    finally:
        for process in cluster.processes:
            with suppress(psutil.NoSuchProcess):
                process.kill()
            process.wait()


def test_a_run_outlives_its_workers_and_says_why_one_cannot_join(cluster, coach, small, wait_until):
    def progress():
        with suppress(OSError):
            return (coach.campaign / "events.jsonl").read_text().count('"progress"')

    first = cluster.add_worker()
    target = small.campaign.with_name("coach.toml")
    command = coach.command("run", target, "--cluster", cluster.address, "--budget", "5m")
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as run:
        try:
            wait_until(progress)
            (host,) = first.children()
            first.kill()
            wait_until(lambda: not host.is_running() or host.status() == psutil.STATUS_ZOMBIE)
            second = cluster.add_worker()
            wait_until(second.children)
            before = progress()
            wait_until(lambda: progress() > before + 1 or run.poll() is not None)
        finally:
            run.terminate()
        said = run.communicate()[1]
    assert run.returncode == 0 and "Traceback" not in said, said
    assert said.count("lost a worker") == 1
    assert not second.children()
    assert not [each for each in coach.ledger() if each["reason_type"] == "the tool failed"]
    audit = coach.json("audit")
    assert audit["upheld"] == audit["accepted"] > 0

    second.kill()
    cluster.add_worker(COACH_CACHE=str(cluster.folder / "scheduler.json" / "no folder"))
    refusal = coach.refusal("run", target, "--cluster", cluster.address)
    assert "no worker can take part" in refusal and "Not a directory" in refusal


def test_a_malformed_address_is_one_clear_error(coach, small):
    target = small.campaign.with_name("coach.toml")
    assert "no dask scheduler" in coach.refusal(
        "run", target, "--cluster", "nonsense://127.0.0.1:1"
    )
