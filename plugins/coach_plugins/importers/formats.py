"""Tells what a file is from its first bytes, and failing that from its name."""

import json
import re
from enum import StrEnum

from coach_plugins.importers.limits import Unusable

#: Enough for a tar header.
HEAD_BYTES = 512


class Format(StrEnum):
    GZIP = "gzip file"
    BZIP2 = "bzip2 file"
    XZ = "xz file"
    ZSTD = "zstd file"
    ZIP = "zip archive"
    TAR = "tar archive"
    CAPTURE = "pcap or pcapng capture"
    SCENARIO = "scenario file"
    TEXT = "text"
    RAW = "raw bytes"


_SIGNATURES = {
    Format.GZIP: re.compile(rb"\x1f\x8b\x08"),
    Format.BZIP2: re.compile(rb"BZh[1-9]"),
    Format.XZ: re.compile(rb"\xfd7zXZ\0"),
    Format.ZSTD: re.compile(rb"\x28\xb5\x2f\xfd"),
    Format.ZIP: re.compile(rb"PK(\x03\x04|\x05\x06)"),
    Format.TAR: re.compile(rb".{257}ustar[\0 ]", re.DOTALL),
    Format.CAPTURE: re.compile(
        rb"\xa1\xb2(\xc3\xd4|\x3c\x4d)|(\xd4\xc3|\x4d\x3c)\xb2\xa1|\n\r\r\n"
    ),
}
_SUFFIXES = {
    **dict.fromkeys(("gz", "tgz"), Format.GZIP),
    "bz2": Format.BZIP2,
    "xz": Format.XZ,
    **dict.fromkeys(("zst", "tzst"), Format.ZSTD),
    "zip": Format.ZIP,
    "tar": Format.TAR,
    **dict.fromkeys(("pcap", "pcapng", "cap"), Format.CAPTURE),
}
_FOREIGN = {
    b"\x7fELF": "a program or a core dump",
    b"\x89PNG\r\n": "a picture",
    b"\xff\xd8\xff\xe0": "a picture",
    b"\xff\xd8\xff\xe1": "a picture",
    b"GIF87a": "a picture",
    b"GIF89a": "a picture",
    b"%PDF-": "a PDF document",
    b"SQLite format 3": "a database",
    b"\x04\x22\x4d\x18": "compressed with lz4; unpack it first",
    b"7z\xbc\xaf\x27\x1c": "a 7z archive; unpack it first",
    b"Rar!\x1a\x07": "a RAR archive; unpack it first",
}


def format_of(head: bytes, name: str) -> Format:
    """Raises Unusable for a file that is plainly something else."""
    for format, signature in _SIGNATURES.items():
        if signature.match(head):
            return format
    for start, what in _FOREIGN.items():
        if head.startswith(start):
            raise Unusable(what)
    suffix = name.rpartition(".")[2].lower() if "." in name else ""
    if suffix in _SUFFIXES:
        raise Unusable(f"not a {_SUFFIXES[suffix]}, although it is named like one")
    text = _as_text(head)
    if suffix == "json" or (text.startswith("{") and '"launch"' in text):
        return Format.SCENARIO
    return Format.TEXT if text else Format.RAW


def _as_text(head: bytes) -> str:
    """Its words, or nothing if it is binary."""
    encoding = json.detect_encoding(head)
    # Without a BOM, a zero byte near the start says nothing: binary protocols are full of them.
    if encoding.endswith(("-le", "-be")):
        return ""
    text = re.sub(r"[ \t\r\n]+", " ", head.decode(encoding, "replace")).strip(" ")
    # The head may end inside a character, and older editors write accents that are not UTF-8.
    mostly_valid = text.count("\ufffd") * 10 < len(text)
    return text if mostly_valid and text.isprintable() else ""
