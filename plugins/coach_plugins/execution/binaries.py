"""What must be known of an executable before it is started."""

import os
import re
import struct
from pathlib import Path

from attrs import frozen

from coverage_coach import CoachError

_LOAD, _INTERPRETER, _EXECUTABLE = 1, 3, 1


@frozen
class Binary:
    #: Where its code lies, as offsets from the load address.
    code: range = range(0)
    sanitized: bool = False
    #: Sanitizer runtimes, which insist on being loaded before anything else.
    preloads: tuple[str, ...] = ()


def inspect_binary(path: Path) -> Binary:
    if not path.is_file():
        raise CoachError(f"there is no binary at {path}")
    if not os.access(path, os.X_OK):
        raise CoachError(f"{path} is not executable")
    data = path.read_bytes()
    if data.startswith(b"#!"):
        return Binary()
    try:
        magic, table, entry_size, count = struct.unpack_from("<6s26xQ14xHH", data)
        if magic != b"\x7fELF\x02\x01":
            raise ValueError
        segments = [
            struct.unpack_from("<II8xQ16xQ", data, table + index * entry_size)
            for index in range(count)
        ]
        base = min(start for kind, _, start, _ in segments if kind == _LOAD)
        code = next(
            range(start - base, start - base + size)
            for kind, flags, start, size in segments
            if kind == _LOAD and flags & _EXECUTABLE
        )
    except ValueError, StopIteration, struct.error:
        raise CoachError(f"{path} is neither a 64-bit ELF program nor a script") from None
    if all(kind != _INTERPRETER for kind, *_ in segments):
        raise CoachError(f"{path} is linked statically, so it cannot be driven or confined")
    runtimes = re.findall(rb"lib(?:a|hwa|l|t)san\.so\.\d+", data)
    return Binary(
        code,
        sanitized=bool(runtimes or re.search(rb"__(?:a|hwa|m|t)san_init\0", data)),
        preloads=tuple(name.decode() for name in dict.fromkeys(runtimes)),
    )
