"""The broker's config syntax, and the launch that every other one extends."""

from collections.abc import Iterable
from random import Random

from attrs import evolve

from coach_mosquitto.chance import FATAL, pick, times
from coverage_coach import File, Hints, Launch, Option, Setup

CONFIG_NAME = "broker.conf"

BASELINE = Launch(
    options=(
        Option("listener", "1883 127.0.0.1"),
        Option("allow_anonymous", "true"),
        # Started as root, the broker otherwise becomes `nobody` and cannot write its counters.
        Option("user", "root"),
    ),
    arguments=("-c", CONFIG_NAME),
)

#: What every text file may hold. The long comment outgrows the readers' first line buffers.
_FILLERS = ("", "# comment", "   ", "#" + "-" * 1200)

#: The broker reads the files that end in .conf, sorted by name with case only breaking ties.
_INCLUDED_NAMES = (
    "a.conf",
    "A.conf",
    "b.conf",
    "B.conf",
    "a.conf.conf",
    "0.conf",
    ".conf",
    "a.old",
)


def render(options: Iterable[Option]) -> bytes:
    """One line for each option. Surrogate escapes stand for bytes that are not UTF-8."""
    lines = [f"{o.name} {o.value}\n" if o.value else f"{o.name}\n" for o in options]
    return "".join(lines).encode(errors="surrogateescape")


def text_file(lines: list[str], rng: Random) -> bytes:
    """The lines, at times with comments, blank lines, CRLF or no newline at the end."""
    if rng.random() < 0.3:
        lines.insert(rng.randint(0, len(lines)), pick(rng, _FILLERS))
    newline = "\r\n" if rng.random() < 0.1 else "\n"
    text = newline.join(lines) + (newline if rng.random() < 0.9 else "")
    return text.encode(errors="surrogateescape")


def config_file(rng: Random, hints: Hints) -> bytes:
    """A fragment to include, whose options are named by words that the broker compares against."""
    lines = ["allow_anonymous true"]
    if hints.words and rng.random() < 0.5:
        word = pick(rng, hints.words).decode(errors="surrogateescape")
        lines.append(f"{word} {pick(rng, ('1', '1', '0', 'true', '100'))}")
    if rng.random() < FATAL:
        lines.append(pick(rng, ("include_dir .", "unknown_option 1", "\0")))
    return text_file(lines, rng)


def included(setup: Setup, rng: Random) -> Setup:
    """The same setup with its options moved into an included folder, among other files."""
    names = rng.sample(_INCLUDED_NAMES, len(times(rng, 0, 5)))
    files = [File(f"conf.d/{name}", config_file(rng, Hints()), "config") for name in names]
    files.append(File("conf.d/setup.conf", render(setup.options), "config"))
    return evolve(setup, options=(Option("include_dir", "conf.d"),), files=(*setup.files, *files))
