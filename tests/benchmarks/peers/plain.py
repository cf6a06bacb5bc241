"""The plain `gcc -O0 --coverage` build on which every contestant is counted, by gcovr alone."""

import json
import sys
from fnmatch import fnmatch
from pathlib import Path

from processes import run
from results import Count

from coach_mosquitto.source import pinned_release

#: The code that packets alone can steer, which is where a packet fuzzer competes on equal terms.
PROTOCOL_CORE = (
    "lib/alias_mosq.c",
    "lib/handle_*.c",
    "lib/packet_*.c",
    "lib/property_mosq.c",
    "lib/send_*.c",
    "lib/utf8_mosq.c",
    "lib/util_*.c",
    "lib/will_mosq.c",
    "src/context.c",
    "src/database.c",
    "src/handle_*.c",
    "src/keepalive.c",
    "src/property_broker.c",
    "src/read_handle.c",
    "src/retain.c",
    "src/send_*.c",
    "src/session_expiry.c",
    "src/subs.c",
    "src/topic_tok.c",
    "src/will_delay.c",
)


def build_broker(tree: Path, *variables: str, environment: dict | None = None) -> Path:
    """Unpacks the pinned release as `tree`, and makes its broker with these make variables."""
    tree.mkdir()
    log = tree.with_suffix(".log")
    run(["tar", "xf", pinned_release(), "--strip-components=1", "--no-same-owner"], log, cwd=tree)
    run(["make", "-C", "src", "mosquitto", *variables], log, cwd=tree, environment=environment)
    return tree / "src" / "mosquitto"


class PlainBuild:
    """Counters land beside the objects, so each run has a build of its own."""

    def __init__(self, folder: Path) -> None:
        self.tree = folder / "plain"
        self.broker = build_broker(
            self.tree, "CC=gcc", "CFLAGS=-O0 -g --coverage", "LDFLAGS=--coverage"
        )

    def count(self) -> tuple[Count, Count]:
        """What has run so far, and what there is."""
        summary = self.tree.with_name("gcovr.json")
        command = [sys.executable, "-m", "gcovr", "-r", ".", ".", "--json-summary", summary]
        run(command, summary.with_suffix(".log"), cwd=self.tree)
        files = json.loads(summary.read_text())["files"]
        core = [f for f in files if any(fnmatch(f["filename"], name) for name in PROTOCOL_CORE)]
        covered, total = (
            Count(
                lines=sum(file[f"line_{which}"] for file in files),
                branches=sum(file[f"branch_{which}"] for file in files),
                core_branches=sum(file[f"branch_{which}"] for file in core),
            )
            for which in ("covered", "total")
        )
        return covered, total

    def reset(self) -> None:
        for counters in self.tree.rglob("*.gcda"):
            counters.unlink()
