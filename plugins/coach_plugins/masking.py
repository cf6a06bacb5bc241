"""Tells which settings of a launch are credentials, and shows a launch without them."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import pairwise

from coverage_coach import Record

MASK = "•••"

_SECRET_WORDS = (
    r"pass|secret|key|psk|token|credential|auth\w*[_-]data|(?<![a-z])(?:pwd?|pin)(?![a-z])"
)
_SECRET_NAME = re.compile(_SECRET_WORDS, re.IGNORECASE)
_FILE_NAME = re.compile(r"(?:file|path|dir)\W*$", re.IGNORECASE)
#: A connection string, an address with a login, or a long run of letters and digits.
_SECRET_VALUE = re.compile(
    rf"(?:{_SECRET_WORDS})\w*[\"']?\s*[=:]|:[^\s/@]+@|(?=[a-z+]*\d)[a-z\d+]{{20}}", re.IGNORECASE
)


@cache
def names_a_secret(name: str) -> bool:
    return bool(_SECRET_NAME.search(name))


def settings_of(launch: Record) -> Iterator[tuple[str, str, str]]:
    """The part of the launch, the name and the value. An argument is named by the flag before."""
    for option in launch.get("options", ()):
        name, _, value = option.partition(" ")
        yield "options", name, value
    for before, argument in pairwise(("", *launch.get("arguments", ()))):
        yield "arguments", before if before.startswith("-") else "", argument
    for name, value in launch.get("variables", {}).items():
        yield "variables", name, value


@cache
def holds_a_secret(name: str, value: str) -> bool:
    by_name = names_a_secret(name) and not _FILE_NAME.search(name)
    return bool(value) and (by_name or bool(_SECRET_VALUE.search(value)))


def shown_value(name: str, value: str) -> str:
    return MASK if holds_a_secret(name, value) else value


def shown_settings(launch: Record) -> Iterator[tuple[str, str]]:
    """Each option, argument and variable, with the part of the launch that it is in."""
    for part, name, value in settings_of(launch):
        prefix = {"options": f"{name} ", "variables": f"{name}="}.get(part, "")
        yield part, (prefix + shown_value(name, value)).rstrip()
