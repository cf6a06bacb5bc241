import subprocess

import numpy as np
import pytest

from coach_plugins.gcov import GcovReader

# Saves the meter's spans as the process ends, so that one run yields both the raw counters and
# the files that gcov reads.
SAVE_COUNTERS = r"""
#define _GNU_SOURCE
#include <link.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <unistd.h>

__attribute__((destructor)) static void save(void) {
    char *base = (char *)getauxval(AT_PHDR) - sizeof(ElfW(Ehdr));
    FILE *file = fopen(getenv("COUNTERS"), "w");
    for (char *spans = getenv("SPANS"); *spans;) {
        long offset = strtol(spans, &spans, 10);
        fwrite(base + offset, 8, strtol(spans, &spans, 10), file);
    }
    fclose(file);
}
static void crash(int number) { save(), _exit(128 + number); }
__attribute__((constructor)) static void start(void) { signal(SIGSEGV, crash); }
"""


class Runs:
    """Runs of one executable, measured by the meter and by gcovr."""

    def __init__(self, build, command, folder, preload):
        self.build, self.command, self.folder = build, command, folder
        self.reader = GcovReader()
        self.program = self.reader.program(build)
        self.meter = self.reader.meter(build, command)
        self.harvests = []
        self.environment = {
            "LD_PRELOAD": str(preload),
            "GCOV_PREFIX": str(folder),
            "COUNTERS": str(folder / "counters"),
            "SPANS": " ".join(f"{offset} {length}" for offset, length in self.meter.spans),
        }

    def run(self, *arguments, meanwhile=lambda process: None):
        with subprocess.Popen(
            [*self.command, *arguments],
            cwd=self.folder,
            env=self.environment,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
        ) as process:
            try:
                meanwhile(process)
                process.communicate(timeout=30)
            finally:
                process.kill()
        counters = np.fromfile(self.folder / "counters", np.uint64)
        (positions,) = counters.nonzero()
        self.harvests.append(np.column_stack([positions, counters[positions]]).astype(np.uint32))
        return process.returncode

    def coverage(self):
        return self.meter.read(self.folder, self.harvests)

    def by_meter(self):
        """For each line: whether it ran, and whether each of its arms did."""
        coverage, program = self.coverage(), self.program
        arms = [[] for _ in program.lines]
        for arm in program.arms:
            arms[program.guards[arm.guard].line].append(bool(coverage >> arm.probe & 1))
        return {
            (line.file, line.number): (any(coverage >> probe & 1 for probe in line.probes), taken)
            for line, taken in zip(program.lines, arms, strict=True)
        }

    def by_gcovr(self):
        return {
            place: (count.hits > 0, [hits > 0 for hits in count.branches])
            for place, count in self.reader.count_files(self.build, self.folder).items()
        }


@pytest.fixture(scope="session")
def runs_of(tmp_path_factory):
    preload = tmp_path_factory.mktemp("preload") / "save.so"
    command = ["gcc", "-shared", "-fPIC", "-x", "c", "-", "-o", preload]
    subprocess.run(command, input=SAVE_COUNTERS, text=True, check=True)
    return lambda build, command: Runs(build, command, tmp_path_factory.mktemp("runs"), preload)
