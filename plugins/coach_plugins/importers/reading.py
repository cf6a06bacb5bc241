"""Turns each file under a path into inputs, or into the reason why it has none."""

import bz2
import gzip
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Mapping
from compression import zstd
from functools import partial
from io import BufferedReader
from pathlib import Path
from typing import IO, Any, cast

from coach_plugins.importers import limits
from coach_plugins.importers.formats import HEAD_BYTES, Format, format_of
from coach_plugins.importers.fuzzers import (
    Place,
    from_replayable,
    without_lengths,
    without_replayed_twins,
)
from coach_plugins.importers.limits import Allowance, Unusable
from coach_plugins.importers.members import Member, in_tar, in_zip, on_disk
from coverage_coach import CoachError, Input, Skipped, Subject, parse_scenario
lazy from coach_plugins.importers.captures import read_capture  # scapy is slow

Found = list[Input | Skipped]

_DECOMPRESSORS: Mapping[Format, Callable[[IO[bytes]], Any]] = {
    Format.GZIP: gzip.open,
    Format.BZIP2: bz2.open,
    Format.XZ: lzma.open,
    Format.ZSTD: zstd.open,
}
#: zipfile raises the last two for methods that it lacks and for impossible offsets and names.
_DAMAGE = (
    *(OSError, EOFError, tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError),
    *(zstd.ZstdError, NotImplementedError, ValueError),
)


def read_corpus(path: Path, subject: Subject) -> Found:
    """In the order of their names, so that a folder and its archive give the same campaign."""
    allowance = Allowance(path)
    members = list(on_disk(str(path), allowance))
    found = _Reader(subject, allowance).read_all(members, layers=0)
    return sorted(without_replayed_twins(found), key=lambda each: each.name)


class _Reader:
    def __init__(self, subject: Subject, allowance: Allowance) -> None:
        self._subject, self._allowance = subject, allowance
        # Text and length prefixes tell files apart only if the protocol itself has neither.
        samples = subject.grammar.default_corpus()
        self._speaks_text = any(format_of(sample, "") is Format.TEXT for sample in samples)
        self._has_own_lengths = any(map(without_lengths, samples))

    def read_all(self, members: Iterable[Member | Skipped], layers: int) -> Found:
        found: Found = []
        for member in members:
            found += self._read_or_skip(member, layers) if isinstance(member, Member) else [member]
        return found

    def _read_or_skip(self, member: Member, layers: int) -> Found:
        place = Place.of(member.name)
        if place.is_bookkeeping:
            return []
        try:
            return self._read(member, place, layers)
        except Unusable as problem:
            reason = str(problem)
        except _DAMAGE as error:
            cause = getattr(error, "strerror", None)
            reason = f"unreadable ({cause})" if cause else f"truncated or damaged ({error})"
        return [Skipped(member.name, reason)]

    def _read(self, member: Member, place: Place, layers: int) -> Found:
        if layers > limits.MAX_LAYERS:
            raise Unusable(f"packed in more than {limits.MAX_LAYERS} layers")
        name = member.name
        with BufferedReader(cast(Any, member.open())) as stream:
            head = stream.peek(HEAD_BYTES)[:HEAD_BYTES]
            if not head:
                raise Unusable("empty")
            format = Format.RAW if place.is_named_by_fuzzer else format_of(head, place.name)
            whole = partial(self._whole, member, stream)
            match format:
                case Format.GZIP | Format.BZIP2 | Format.XZ | Format.ZSTD:
                    inner = Member(name, None, partial(_DECOMPRESSORS[format], stream))
                    bare_name = place.name.rpartition(".")[0] or place.name
                    return self._read(inner, place._replace(name=bare_name), layers + 1)
                case Format.TAR:
                    return self.read_all(in_tar(name, stream, self._allowance), layers + 1)
                case Format.ZIP:
                    members = in_zip(name, whole(limits.MAX_FILE_BYTES), self._allowance)
                    return self.read_all(members, layers + 1)
                case Format.CAPTURE:
                    return read_capture(name, whole(limits.MAX_FILE_BYTES), self._subject)
                case Format.SCENARIO:
                    return [self._scenario(name, whole(limits.MAX_SCENARIO_BYTES))]
                case Format.TEXT if not self._speaks_text:
                    raise Unusable("text, not a client's bytes or a scenario")
                case _:
                    return [Input(name, self._client_bytes(place, whole(limits.MAX_RAW_BYTES)))]

    def _whole(self, member: Member, stream: IO[bytes], limit: int) -> bytes:
        too_large = Unusable(f"larger than the limit of {limit >> 20:,} MiB for its kind of file")
        if member.size is not None:
            if member.size > limit:
                raise too_large
            return stream.read(member.size)
        content = stream.read(limit + 1)
        self._allowance.spend(len(content), files=0)
        if len(content) > limit:
            raise too_large
        return content

    def _scenario(self, name: str, content: bytes) -> Input:
        try:
            return Input(name, parse_scenario(content, self._subject.grammar, name))
        except CoachError as error:
            raise Unusable(str(error).removeprefix(f"{name}: ")) from None

    def _client_bytes(self, place: Place, content: bytes) -> bytes:
        if place.is_replayable:
            return from_replayable(content)
        # People copy replayable files out of their folders. Chance all but never gives the form.
        return content if self._has_own_lengths else without_lengths(content) or content
