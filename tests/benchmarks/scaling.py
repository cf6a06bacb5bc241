"""Executions a second by the number of workers, local and on dask, and what coordinating costs.

    python tests/benchmarks/scaling.py [--budget 60] [--workers 1 2] [--seed 0]

The coordinator does one thing at a time, so it saturates at the number of workers that would keep
it busy all the time. Processor time is counted from the first repair to the last. A last
run kills one of its dask workers halfway, and is then audited.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil

from coverage_coach import Settings
from coverage_coach.running import run
from coverage_coach.storage.ledger import reading

LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


@contextmanager
def cluster(folder, workers):
    """Gives its address and its processes."""
    with ExitStack() as stack:

        def start(*arguments):
            command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK]
            process = stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
            stack.callback(process.terminate)
            return psutil.Process(process.pid)

        note = folder / "scheduler.json"
        processes = [start("scheduler", "--port", "0", "--scheduler-file", note)]
        while not (note.exists() and note.read_text().endswith("}")):
            time.sleep(0.1)
        address = json.loads(note.read_text())["address"]
        processes += [
            start("worker", address, "--nthreads=1", "--no-nanny") for _ in range(workers)
        ]
        yield address, processes


def measure(folder, arguments, workers, address=None, relays=()):
    samples = []

    def observe(event):
        if event["event"] == "progress":
            relaying = sum(sum(each.cpu_times()[:2]) for each in relays)
            samples.append((event["executions"], time.monotonic(), time.process_time(), relaying))

    settings = Settings(
        arguments.target,
        folder / "campaign",
        budget=arguments.budget,
        jobs=workers,
        seed=arguments.seed,
        cluster=address,
        without=("report", "findings"),
    )
    run(settings, observe)
    executions, wall, own, relaying = (b - a for a, b in zip(samples[0], samples[-1], strict=True))
    with reading(settings.campaign) as ledger:
        busy = ledger.value("SELECT sum(seconds) FROM attempts") / (workers * wall)
    print(
        f"{'dask' if address else 'local':6}{workers:8}{executions / wall:14.0f}{busy:6.0%}"
        f"{own / executions * 1e6:16.0f}{relaying / executions * 1e6:9.0f}"
        f"{workers * wall / own:14.0f}",
        flush=True,
    )


def lose_a_worker(folder, arguments):
    print("One of two workers is killed halfway:")
    with cluster(folder, 2) as (address, processes):
        threading.Timer(arguments.budget / 2, processes[-1].kill).start()
        measure(folder, arguments, 2, address)
    audit = ["-m", "coverage_coach", "audit", "--campaign", folder / "campaign"]
    subprocess.run([sys.executable, *audit], check=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", nargs="?", default="mosquitto")
    parser.add_argument("--budget", type=float, default=60, help="seconds for each run")
    parser.add_argument("--workers", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--local-only", action="store_true")
    arguments = parser.parse_args()
    print("pool   workers  executions/s  busy  coordinator µs  dask µs  saturates at")
    for workers in arguments.workers:
        with tempfile.TemporaryDirectory() as folder:
            measure(Path(folder), arguments, workers)
    if arguments.local_only:
        return
    for workers in arguments.workers:
        with tempfile.TemporaryDirectory() as folder, cluster(Path(folder), workers) as started:
            measure(Path(folder), arguments, workers, *started)
    with tempfile.TemporaryDirectory() as folder:
        lose_a_worker(Path(folder), arguments)


if __name__ == "__main__":
    main()
