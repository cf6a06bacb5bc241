"""Memory and open descriptors over a long run.

    python tests/benchmarks/soak.py [TARGET] [--minutes 60] [--jobs 2]

Each row gives the median of samples taken every two seconds, and the highest in brackets. Memory
is the proportional set size, so pages that forked workers share count once.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from statistics import median_low

import psutil

ROWS = 12
SAMPLE_SECONDS = 2
PARTS = ("coordinator", "workers", "servers")


def usage(run):
    """Mebibytes and descriptors of each part."""
    command, totals = run.cmdline(), {part: [0, 0] for part in PARTS}
    for process in (run, *run.children(recursive=True)):
        with suppress(psutil.Error):  # Servers come and go.
            total = totals[PARTS[(process != run) + (process.cmdline() != command)]]
            total[0] += process.memory_full_info().pss >> 20
            total[1] += process.num_fds()
    return [figure for total in totals.values() for figure in total]


def main(campaign):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", nargs="?", default="mosquitto")
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--jobs", default="2")
    parser.add_argument("--campaign", default=campaign)
    arguments = parser.parse_args()

    def coach(*words):
        return [sys.executable, "-m", "coverage_coach", *words, "--campaign", arguments.campaign]

    command = coach("run", arguments.target, "--budget", f"{arguments.minutes}m")
    print(f"{'':7}{''.join(f'{part:>24}' for part in PARTS)}")
    print(f"minutes{len(PARTS) * ('MiB'.rjust(12) + 'files'.rjust(12))}")
    started, row = time.monotonic(), 0
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with psutil.Popen([*command, "--jobs", arguments.jobs], **quiet) as run:
        while run.poll() is None:
            row, samples = row + 1, []
            until = started + row * arguments.minutes * 60 / ROWS
            while run.poll() is None and time.monotonic() < until:
                with suppress(psutil.Error):
                    samples.append(usage(run))
                time.sleep(SAMPLE_SECONDS)
            cells = (f"{median_low(each)} ({max(each)})" for each in zip(*samples, strict=True))
            minutes = (time.monotonic() - started) / 60
            print(f"{minutes:7.0f}{''.join(cell.rjust(12) for cell in cells)}", flush=True)
    subprocess.run(coach("status"), check=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(folder)
