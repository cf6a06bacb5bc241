"""Executions a second by the number of workers, local and on dask, and what coordinating costs.

    python tests/benchmarks/scaling.py [--budget 60] [--workers 1 2] [--seeds 5]

Scenarios differ a hundredfold in cost, and each run takes its own path through them. So each row is
the mean over several seeds, and the rows take turns.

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
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from statistics import mean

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


def measure(folder, arguments, seed, workers, address=None, relays=()):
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
        seed=seed,
        cluster=address,
        without=("report", "findings"),
    )
    run(settings, observe)
    executions, wall, own, relaying = (b - a for a, b in zip(samples[0], samples[-1], strict=True))
    with reading(settings.campaign) as ledger:
        busy = ledger.value("SELECT sum(seconds) FROM attempts") / (workers * wall)
    costs = (seconds / executions * 1e6 for seconds in (own, relaying))
    return executions / wall, busy, *costs, workers * wall / own


def show(pool, workers, runs):
    rate, busy, own, relaying, saturation = map(mean, zip(*runs, strict=True))
    print(
        f"{pool:6}{workers:8}{rate:14.0f}{busy:6.0%}{own:16.0f}{relaying:9.0f}{saturation:14.0f} ",
        *(f"{each[0]:.0f}" for each in runs),
        flush=True,
    )


def lose_a_worker(folder, arguments):
    print("One of two workers is killed halfway:")
    with cluster(folder, 2) as (address, processes):
        threading.Timer(arguments.budget / 2, processes[-1].kill).start()
        show("dask", 2, [measure(folder, arguments, 0, 2, address)])
    audit = ["-m", "coverage_coach", "audit", "--campaign", folder / "campaign"]
    subprocess.run([sys.executable, *audit], check=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", nargs="?", default="mosquitto")
    parser.add_argument("--budget", type=float, default=60, help="seconds for each run")
    parser.add_argument("--workers", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--seeds", type=int, default=5, help="runs for each row")
    parser.add_argument("--local-only", action="store_true")
    arguments = parser.parse_args()
    pools = ["local"] if arguments.local_only else ["local", "dask"]
    rows = {(pool, workers): [] for pool in pools for workers in arguments.workers}
    for seed in range(arguments.seeds):
        for (pool, workers), runs in rows.items():
            with tempfile.TemporaryDirectory() as folder:
                started = cluster(Path(folder), workers) if pool == "dask" else nullcontext(())
                with started as dask:
                    runs.append(measure(Path(folder), arguments, seed, workers, *dask))
    print("pool   workers  executions/s  busy  coordinator µs  dask µs  saturates at  each rate")
    for row, runs in rows.items():
        show(*row, runs)
    if "dask" in pools:
        with tempfile.TemporaryDirectory() as folder:
            lose_a_worker(Path(folder), arguments)


if __name__ == "__main__":
    main()
