"""Findings as text for people."""

import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from coach_plugins.findings.records import Kind
from coach_plugins.findings.store import Store
from coverage_coach import Record
from coverage_coach.commands import command_line, counted, listing, table

SHOWN_FRAMES = 8
SHOWN_STEPS = 14
_LABEL = 14

_NOUNS = {
    Kind.CRASH: ("crash", "crashes"),
    Kind.HANG: ("hang", "hangs"),
    Kind.UNDEFINED: ("case of undefined behaviour", "cases of undefined behaviour"),
    Kind.LEAK: ("leak", "leaks"),
}
_WORK = {"failure": "to examine", "scenario": "to play under sanitizers", "finding": "to minimise"}


def tally(kinds: Iterable[str]) -> str:
    counts = Counter(kinds)
    parts = (f"{counts[k]:,} {nouns[counts[k] > 1]}" for k, nouns in _NOUNS.items() if counts[k])
    return ", ".join(parts)


def backlog(store: Store) -> str:
    return ", ".join(f"{counted(n, name)} {_WORK[name]}" for name, n in store.backlog().items())


def remarks(store: Store, campaign: Path) -> Iterator[str]:
    found, left = tally(each.symptom.kind for each in store.findings()), backlog(store)
    if found or store.sanitizers:
        yield f"Findings: {found or 'none'}."
    if left:
        yield f"Left for `{command_line('findings', campaign)}`: {left}."
    elif found:
        yield f"`{command_line('findings', campaign)}` shows them."


def _place(frame: Record) -> str:
    return f"{frame['file']}:{frame['line']}" if frame["line"] else frame["file"] or ""


def _cut(lines: Sequence[str], most: int | None) -> list[str]:
    if most is None or len(lines) <= most + 1:
        return list(lines)
    return [*lines[:most], f"... {len(lines) - most:,} more"]


def _needs(found: Record) -> str:
    return listing(found["needs"]) or "nothing special"


def _parts(found: Record, campaign: Path, whole: bool) -> Iterator[tuple[str, Sequence[str]]]:
    for label, frames in found["stacks"].items():
        rows = table([(frame["function"], _place(frame)) for frame in frames]).splitlines()
        yield label, _cut(rows, None if whole else SHOWN_FRAMES)
    yield "needs", [_needs(found)]
    special = [
        "an injected fault" if found["needs_fault"] else "no fault",
        "a special config" if found["needs_config"] else "the baseline config",
    ]
    yield "", [f"({', '.join(special)})"]
    yield "launch", found["launch"] if whole else [listing(found["launch"], 6)]
    yield "steps", _cut(found["steps"], None if whole else SHOWN_STEPS) or ["start, and stop"]
    build = f"-fsanitize={','.join(found['sanitizers'])}" if found["sanitizers"] else "plain"
    yield "build", [f"{found['build']}, {build}", *([found["binary"]] if whole else [])]
    seen = f"seen in {counted(found['occurrences'], 'scenario')}"
    if found["minimised"]:
        yield "reproduces", [f"{found['reproduced']} of {found['replays']} replays; {seen}"]
        yield "plain build", [found["plain"]]
    else:
        yield "reproduces", [f"not yet minimised or measured; {seen}"]
    yield "replay", [command_line(f"replay {found['id']}", campaign)]


def finding(found: Record, campaign: Path, whole: bool = False) -> str:
    lines = [f"{found['id']}  {found['kind']}  {found['title']}  {_place(found)}".rstrip()]
    for label, texts in _parts(found, campaign, whole):
        for at, words in enumerate(texts):
            lines.append(f"  {'' if at else label:{_LABEL}}{words}")
    # Options and topics come from a fuzzer, and must not drive the terminal.
    return "\n".join(line if line.isprintable() else repr(line)[1:-1] for line in lines)


def findings(found: Sequence[Record], store: Store, campaign: Path) -> str:
    leaks = [each for each in found if each["kind"] == Kind.LEAK]
    parts = [finding(each, campaign) for each in found if each not in leaks]
    if leaks:
        rows = [
            (e["id"], e["function"], _place(e), repr(textwrap.shorten(_needs(e), 60))[1:-1])
            for e in leaks
        ]
        heading = ("", "allocated in", "", "needs")
        whole = command_line("findings ID", campaign)
        parts.append(f"Leaks (`{whole}` shows one in full)\n{table([heading, *rows], '  ')}")
    summary = [f"{tally(each['kind'] for each in found) or 'No findings'}."]
    summary += (
        f"{counted(count, 'failure')} not held against the server: {why}."
        for why, count in store.dismissals().items()
    )
    if left := backlog(store):
        summary.append(f"Still to do: {left}.")
    return "\n\n".join((*parts, "\n".join(summary)))
