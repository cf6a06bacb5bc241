"""Copies of the pinned broker, with edits."""

import re
import shutil
from pathlib import Path

from coach_mosquitto.source import pinned_release


def _call(function, parameter, argument):
    return f"{{ void {function}(struct {parameter} *); {function}({argument}); }}\n"


#: The file, the text before which something goes, and what goes there.
BUGS = (
    (
        "src/handle_publish.c",
        "/* Check for topic access */",
        _call("planted_overflow", "mosquitto_msg_store", "msg")
        + _call("planted_use_after_free", "mosquitto", "context"),
    ),
    (
        "src/handle_subscribe.c",
        "allowed = true;",
        _call("planted_remember", "mosquitto", "context"),
    ),
    (
        "lib/handle_ping.c",
        "return send__pingresp(",
        _call("planted_endless_loop", "mosquitto", "mosq"),
    ),
    (
        "src/conf.c",
        '}else if(!strcmp(token, "pid_file")){',
        '}else if(!strcmp(token, "planted_retries")){\nextern int planted_retries;\n'
        'if(conf__parse_int(&token, "planted_retries", &planted_retries, saveptr)) return 1;\n',
    ),
)


def unpack(folder):
    shutil.unpack_archive(pinned_release(), folder)
    (root,) = folder.iterdir()
    return root


def plant(path, anchor, code):
    """Before the last place where the file has `anchor`."""
    before, found, after = path.read_text().rpartition(anchor)
    assert found, f"{path} has no {anchor!r}"
    path.write_text(before + code + anchor + after)


def with_bugs(folder):
    root = unpack(folder)
    for name, anchor, added in BUGS:
        plant(root / name, anchor, added)
    host = root / "src" / "signals.c"
    bugs = Path(__file__).with_name("bugs.c").read_text()
    host.write_text('#include "config.h"\n' + bugs + host.read_text())
    return root


def with_guards(folder):
    root = unpack(folder)
    guards = Path(__file__).parents[2] / "cli" / "planted.c"
    for part in guards.read_text().split("\n//> ")[1:]:
        heading, _, code = part.partition("\n")
        name, anchor = heading.split(" | ")
        plant(root / name, anchor, f"\n{code}\n")
    return root


def guard_marks(root):
    """What each planted line is marked with, by FILE:LINE."""
    return {
        f"{path.relative_to(root)}:{number}": found[1]
        for path in sorted(root.glob("*/*.c"))
        for number, text in enumerate(path.read_text().split("\n"), 1)
        if (found := re.search(r"sink\+\+; /\* (.*) \*/", text))
    }
