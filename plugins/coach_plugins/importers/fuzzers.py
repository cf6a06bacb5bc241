"""How AFL, AFL++, AFLNet, libFuzzer and honggfuzz name and frame their files."""

import os
import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from coach_plugins.importers.limits import Unusable
from coverage_coach import Input, Skipped

#: Windows and macOS replace the colon of AFL's `id:000042`. libFuzzer names a file by its SHA-1.
_INPUT_NAME = re.compile(
    r"id(:|%3A|[_\uf03a-]\d{6})|([a-z]+-)*[0-9a-f]{40}$|.*\.honggfuzz\.cov$", re.IGNORECASE
)
_BOOKKEEPING = frozenset(
    {
        *("README.txt", "fuzzer_stats", "fuzzer_setup", "plot_data", "plot_det_data", "cmdline"),
        *("fuzz_bitmap", "is_main_node", "target_hash", "fastresume.bin", "queue_data"),
        *("introspection.txt", "ipsm.dot"),
    }
)
#: AFLNet keeps message boundaries and the server's replies here, under its inputs' names.
_NOTES_FOLDERS = ("regions", "responses-ipsm")
_REPLAYED_QUEUE = "replayable-queue"
_LENGTH_BYTES = 4


class Place(NamedTuple):
    """The end of a file's path."""

    instance: str
    folder: str
    name: str

    @classmethod
    def of(cls, path: str) -> Place:
        rest, _, name = os.path.abspath(path).rpartition("/")  # noqa: PTH100 (Path is slow)
        instance, _, folder = rest.rpartition("/")
        return cls(instance, folder, name)

    @property
    def is_named_by_fuzzer(self) -> bool:
        """Such a file is what the fuzzer sent, whatever it looks like."""
        return bool(_INPUT_NAME.match(self.name))

    @property
    def is_bookkeeping(self) -> bool:
        return self.name in _BOOKKEEPING or (
            self.folder in _NOTES_FOLDERS and self.is_named_by_fuzzer
        )

    @property
    def is_replayable(self) -> bool:
        return self.folder.startswith("replayable-")


def without_lengths(content: bytes) -> bytes | None:
    """The messages of AFLNet's replayable format, joined; None unless it has just that form."""
    return _joined(content, "little") or _joined(content, "big")


def _joined(content: bytes, order: Literal["little", "big"]) -> bytes | None:
    records, position = [], 0
    while position < len(content):
        start = position + _LENGTH_BYTES
        position = start + int.from_bytes(content[position:start], order)
        records.append(content[start:position])
    return b"".join(records) if position == len(content) else None


def from_replayable(content: bytes) -> bytes:
    if not (joined := without_lengths(content)):
        raise Unusable("truncated, or not in AFLNet's replayable format")
    return joined


def without_replayed_twins(found: Sequence[Input | Skipped]) -> list[Input | Skipped]:
    """AFLNet saves each queue entry again as far as the server read it, so the two may differ."""
    if not any(_REPLAYED_QUEUE in each.name for each in found):
        return list(found)
    places = [Place.of(each.name) for each in found]
    inputs = [pair for pair in zip(places, found, strict=True) if isinstance(pair[1], Input)]
    queued = {place for place, _ in inputs if place.folder == "queue"}
    twins = {
        each.content
        for place, each in inputs
        if isinstance(each, Input)
        and place.folder == _REPLAYED_QUEUE
        and place._replace(folder="queue") in queued
    }
    return [
        each
        for place, each in zip(places, found, strict=True)
        if not (place.is_replayable and isinstance(each, Input) and each.content in twins)
    ]
