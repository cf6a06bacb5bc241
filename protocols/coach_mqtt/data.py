"""Bytes as JSON that a person can read: text, hex, a repeated unit, or a list of those."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any

from coverage_coach import CoachError

#: A JSON value whose form its shape has checked or made.
type Value = Any

#: Room to cross into a four-byte remaining length, yet too little to exhaust a worker's memory.
MAX_BYTES = 1 << 22

#: Deeper nesting says nothing new, and would only overflow the stack.
MAX_NESTING = 8

#: Anything shorter is easier to read in full than as runs.
SHORT = 64

_RUN = re.compile(rb"(.{1,4}?)\1{23,}+", re.DOTALL)


def to_bytes(value: Value) -> bytes:
    if type(value) is str:
        return value.encode()
    if type(value) is list:
        return b"".join(map(to_bytes, value))
    if "hex" in value:
        return bytes.fromhex(value["hex"])
    return to_bytes(value["repeat"]) * int(value["times"])


def from_bytes(data: bytes) -> Value:
    if len(data) <= SHORT:
        return _literal(data)
    pieces: list[Value] = []
    end = 0
    for run in _RUN.finditer(data):
        if run.start() > end:
            pieces.append(_literal(data[end : run.start()]))
        pieces.append(repeat(_literal(run[1]), len(run[0]) // len(run[1])))
        end = run.end()
    if end < len(data):
        pieces.append(_literal(data[end:]))
    return pieces if len(pieces) > 1 else pieces[0]


def _literal(data: bytes) -> Value:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return {"hex": data.hex()}


def repeat(unit: Value, times: int) -> Value:
    return {"repeat": unit, "times": times}


def filler(size: int) -> Value:
    return "x" * size if size <= SHORT else repeat("x", size)


def checked_size(value: Value, path: str, depth: int = 0) -> int:
    """The number of bytes that hand-written data stands for, found without making them."""
    if depth > MAX_NESTING:
        raise CoachError(f"{path} is nested more than {MAX_NESTING} deep")
    if type(value) is str:
        try:
            return len(value.encode())
        except UnicodeEncodeError:
            raise CoachError(f"{path} holds a lone surrogate; write it as hex") from None
    if type(value) is list:
        return sum(checked_size(piece, path, depth + 1) for piece in value)
    if type(value) is dict:
        check_keys(value, ("hex", "repeat", "times"), path)
        if value.keys() == {"hex"}:
            try:
                return len(bytes.fromhex(value["hex"]))
            except TypeError, ValueError:
                raise CoachError(f"{path}.hex must be pairs of hex digits") from None
        if value.keys() == {"repeat", "times"}:
            check_integer(value["times"], f"{path}.times", MAX_BYTES, minimum=1)
            return checked_size(value["repeat"], path, depth + 1) * int(value["times"])
    raise wrong(path, 'text, {"hex": ...}, {"repeat": ..., "times": ...} or a list of them', value)


def check_integer(value: Value, path: str, maximum: int, minimum: int = 0) -> None:
    if type(value) is not int or not minimum <= value <= maximum:
        raise wrong(path, f"an integer from {minimum} to {maximum}", value)


def check_name(name: Value, known: Iterable[str], what: str) -> None:
    options = list(known)
    if name not in options:
        spellings = {option.lower(): option for option in options}
        near = get_close_matches(str(name).lower(), spellings, n=1)
        advice = f"did you mean {spellings[near[0]]!r}?" if near else f"use {', '.join(options)}"
        raise CoachError(f"unknown {what} {name!r:.60}; {advice}")


def check_keys(value: Value, known: Iterable[str], path: str) -> None:
    if type(value) is not dict:
        raise wrong(path, "an object", value)
    for key in value:
        check_name(key, known, f"{path} key" if path else "field")


def wrong(path: str, expected: str, value: Value) -> CoachError:
    may_be_secret = "password" in path or "authentication_data" in f"{path} {value}"
    return CoachError(
        f"{path} must be {expected}" + ("" if may_be_secret else f", not {value!r:.60}")
    )
