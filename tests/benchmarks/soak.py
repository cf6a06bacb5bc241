"""Memory and open descriptors over a long run.

    python tests/benchmarks/soak.py [TARGET] [--minutes 60] [--jobs 2]

Memory is the proportional set size, so pages that forked workers share count once.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from contextlib import suppress

import psutil

SAMPLES = 30


def usage(processes):
    memory = descriptors = 0
    for process in processes:
        with suppress(psutil.Error):  # Servers come and go.
            memory += process.memory_full_info().pss
            descriptors += process.num_fds()
    return f"{memory >> 20:10}{descriptors:7}"


def main(campaign):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", nargs="?", default="mosquitto")
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--jobs", default="2")
    arguments = parser.parse_args()
    options = (
        "--budget",
        f"{arguments.minutes}m",
        "--jobs",
        arguments.jobs,
        "--campaign",
        campaign,
    )
    command = [sys.executable, "-m", "coverage_coach", "run", arguments.target, *options]
    print(f"{'':7}{'coordinator':>17}{'workers, servers':>17}\nminutes{2 * '       MiB  files'}")
    started = time.monotonic()
    with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as run:
        while run.poll() is None:
            minutes = (time.monotonic() - started) / 60
            print(f"{minutes:7.1f}{usage([run])}{usage(run.children(recursive=True))}", flush=True)
            with suppress(psutil.TimeoutExpired):
                run.wait(arguments.minutes * 60 / SAMPLES)
    subprocess.run([*command[:3], "status", "--campaign", campaign], check=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(folder)
