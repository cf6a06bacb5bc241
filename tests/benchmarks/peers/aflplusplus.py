"""AFL++ with a deferred fork server, inputs in shared memory, cmplog and a dictionary."""

import math
import re
from pathlib import Path

import harness
from conversations import seeds
from plain import PlainBuild, build_broker
from processes import CHORE_SECONDS, run
from results import Entry, Point, Result

SHIM = Path(__file__).with_name("shim.c")
#: Never bound: the shim stands in for the network.
PORT = 1883
#: Each count takes gcovr seconds. Coverage grows with the logarithm of time, and so do these.
FIRST_CHECKPOINT_SECONDS, CHECKPOINT_RATIO = 0.5, 1.6
ENVIRONMENT = {
    "AFL_NO_AFFINITY": 1,  # It stays on the core that it is given.
    "AFL_NO_UI": 1,
    "AFL_SKIP_CPUFREQ": 1,
    "AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES": 1,
}


def compete(entry: Entry) -> Result:
    build = PlainBuild(entry.folder)
    findings, peak_memory = _fuzz(entry.folder, entry.budget)
    stats = dict(re.findall(r"^(\w+) *: (.*)$", (findings / "fuzzer_stats").read_text(), re.M))
    queue = [
        (int(re.search(r"time:(\d+)", path.name)[1]) / 1000, path)
        for path in sorted(findings.glob("queue/id:*"))
    ]
    curve, lost, since = [], 0, -math.inf
    for until in _checkpoints(entry.budget):
        # What it found while stopping counts too.
        limit = until if until < entry.budget else math.inf
        lost += harness.replay(build.broker, [p for found, p in queue if since < found <= limit])
        covered, total = build.count()
        curve.append(Point(until, covered.lines, covered.branches))
        since = until
    return Result(
        entry.budget,
        total,
        covered,
        covered,
        curve,
        executions=int(stats["execs_done"]),
        peak_memory=peak_memory,
        reported=stats,
        notes=[f"{lost} of {len(queue)} inputs crashed or hung in replay"] if lost else [],
    )


def _checkpoints(budget: float) -> list[float]:
    count = math.ceil(math.log(budget / FIRST_CHECKPOINT_SECONDS, CHECKPOINT_RATIO))
    return [*(FIRST_CHECKPOINT_SECONDS * CHECKPOINT_RATIO**step for step in range(count)), budget]


def _fuzz(folder: Path, budget: float) -> tuple[Path, int]:
    shim, dictionary = folder / "shim.o", folder / "dictionary"
    run(["afl-clang-fast", "-O2", "-c", SHIM, "-o", shim], folder / "shim.log")
    wraps = ",".join(f"--wrap={name}" for name in re.findall(r"__wrap_(\w+)", SHIM.read_text()))
    variables = ("CC=afl-clang-fast", "CFLAGS=-O2", f"LDFLAGS=../../{shim.name} -Wl,{wraps}")
    broker = build_broker(
        folder / "edges", *variables, environment={"AFL_LLVM_DICT2FILE": dictionary}
    )
    twin = build_broker(folder / "cmplog", *variables, environment={"AFL_LLVM_CMPLOG": 1})

    (folder / "seeds").mkdir()
    for name, data in seeds().items():
        (folder / "seeds" / name).write_bytes(data)
    (folder / "broker.conf").write_text(harness.config(PORT))
    options = ["-i", "seeds", "-o", "findings", "-x", dictionary, "-c", twin]
    finished = run(
        ["afl-fuzz", *options, "-V", math.ceil(budget), "--", broker, "-c", "broker.conf"],
        folder / "fuzz.log",
        cwd=folder,
        environment=ENVIRONMENT,
        limit=budget + CHORE_SECONDS,
    )
    return folder / "findings" / "default", finished.peak_memory
