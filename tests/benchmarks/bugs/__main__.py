"""Plants three bugs in the broker, searches for them, and checks that campaign on edited source.

    python tests/benchmarks/bugs FOLDER [ARGUMENT OF `coach run`...]

Exits with 1 unless each bug is one minimised finding that replays, and each check ends as it must.
"""

import json
import resource
import shutil
import subprocess
import sys
import time
from pathlib import Path

from planting import with_bugs

PLANTED = ["planted_endless_loop", "planted_overflow", "planted_use_after_free"]


def processor_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def coach(what, *arguments):
    wall, processor = time.monotonic(), processor_seconds()
    command = [sys.executable, "-m", "coverage_coach", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode > 1:
        sys.exit(done.stderr)
    wall, processor = time.monotonic() - wall, processor_seconds() - processor
    print(f"{what:<40} exit {done.returncode} {wall:7.1f} s, {processor:6.1f} s of processor")
    return done


def with_moved_lines(source, folder):
    """Every line moves down, and one file's functions go to the end of another."""
    shutil.copytree(source, folder, dirs_exist_ok=True)
    for path in (*folder.glob("src/*.c"), *folder.glob("lib/*.c")):
        path.write_text("/* moved */\n\n\n" + path.read_text().replace("\n{\n", "\n{\n\n"))
    moved, host = folder / "src/handle_unsubscribe.c", folder / "src/handle_subscribe.c"
    host.write_text(host.read_text() + moved.read_text())
    moved.write_text('#include "config.h"\n')
    return folder


def with_a_changed_guard(source, folder):
    shutil.copytree(source, folder, dirs_exist_ok=True)
    path, guard = folder / "src/signals.c", "last_subscriber != context"
    path.write_text(path.read_text().replace(guard, f"{guard} && context->keepalive == 31337"))
    return folder


def main(folder, *arguments):
    folder = Path(folder)
    (folder / "source").mkdir(parents=True)
    source, here = with_bugs(folder / "source"), ("--campaign", folder / "campaign")
    options = ("--source", source, "--sanitize", "address,undefined", *arguments)
    coach("run", "run", "mosquitto", *options, *here)
    found = json.loads(coach("findings", "findings", "--json", *here).stdout)
    for each in found:
        print(f"  {each['id']} {each['kind']:<9} {each['title']}: {', '.join(each['needs'])}")
    ours = [f for f in found if any(frame["function"] in PLANTED for frame in f["stack"])]
    results = [sorted(each["function"] for each in ours) == PLANTED]
    for each in ours:
        replayed = coach(f"replay {each['function']}", "replay", each["id"], *here)
        results.append(each["minimised"] and replayed.returncode == 1)
    for what, changed, status in (
        ("unchanged", source, 0),
        ("moved lines", with_moved_lines(source, folder / "moved"), 0),
        ("a changed guard", with_a_changed_guard(source, folder / "guard"), 1),
    ):
        checked = coach(f"check, {what}", "check", "--source", changed, *here)
        results.append(checked.returncode == status)
    print(checked.stdout)
    print(f"{len(ours)} findings from {len(PLANTED)} planted bugs; {len(found) - len(ours)} others")
    sys.exit(not all(results))


if __name__ == "__main__":
    main(*sys.argv[1:])
