"""The broker's own test suite, run to its end from the unpacked release."""

import os
import re
import sys
from pathlib import Path

from plain import PlainBuild
from processes import run
from results import Entry, Point, Result

#: The tests use fixed ports and listen on every address, so they get a network of their own, and a
#: process namespace that takes stray brokers with it. The inner user namespace makes the tree's
#: owner an ordinary user: a broker that is root turns into `nobody`, and cannot write counters.
ISOLATED = (
    *("unshare", "--map-root-user", "--net", "--pid", "--kill-child", "--mount-proc"),
    *("sh", "-c", 'ip link set lo up && exec "$@"', "sh"),
    *("unshare", "--map-user=1000", "--map-group=1000"),
)
#: What the tests load or run beside the broker. It is built without counters.
SUPPORT = (("lib", "libmosquitto.so.1"), ("plugins/dynamic-security",), ("test/broker/c",))
DRIVERS = ("msg_sequence_test.py", "test.py")


def compete(entry: Entry) -> Result:
    build, log = PlainBuild(entry.folder), entry.folder / "support.log"
    for target in SUPPORT:
        run(["make", "-C", *target], log, cwd=build.tree)
    # Some TLS tests fail with the certificates that the release ships.
    run(["sh", "gen.sh"], log, cwd=build.tree / "test" / "ssl")
    run([*ISOLATED, "true"], log)

    # Each test is a script that asks for `python3`, and some import psutil.
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    curve, notes, seconds = [], [], 0.0
    for driver in DRIVERS:
        log = (entry.folder / driver).with_suffix(".log")
        finished = run(
            [*ISOLATED, sys.executable, driver],
            log,
            cwd=build.tree / "test" / "broker",
            environment={"PATH": path},
            allowed=(0, 1),
        )
        if finished.status:
            failed = set(re.findall(r"\x1b\[31m(.*?)\x1b\[0m", log.read_text(errors="replace")))
            notes.append(f"{driver} failed: {', '.join(sorted(failed)) or 'see ' + log.name}")
        seconds += finished.seconds
        covered, total = build.count()
        curve.append(Point(seconds, covered.lines, covered.branches))
    return Result(entry.budget, total, covered, covered, curve, notes=notes)
