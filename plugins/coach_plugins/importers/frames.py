"""The frames of a pcap or pcapng file."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from io import BytesIO
from typing import Any

from scapy.error import Scapy_Exception
from scapy.utils import RawPcapNgReader, RawPcapReader

from coach_plugins.importers.limits import Unusable

#: tcpdump's own limit. scapy's default would cut the 64 KiB segments of a loopback capture.
_LARGEST_FRAME = 262_144
_PCAP_HEADER, _RECORD_HEADER = 24, 16
_PCAPNG = b"\n\r\r\n"
#: The upper bits of a pcap's link type describe the frame check sequence.
_LINK_TYPE_BITS = 0xFFFF

# What scapy would warn of, the file's reason for being skipped says once.
logging.getLogger("scapy.runtime").setLevel(logging.ERROR)


class _SectionedReader(RawPcapNgReader):
    def _read_block_shb(self) -> None:
        """Each section numbers its interfaces from 0, which scapy overlooks."""
        self.interfaces = []
        super()._read_block_shb()


def frames_in(content: bytes) -> Iterator[tuple[int, bytes]]:
    """Each frame with its link type. At the end, raises Unusable if the file is not whole."""
    file, is_pcapng = BytesIO(content), content.startswith(_PCAPNG)
    try:
        reader: Any = (_SectionedReader if is_pcapng else RawPcapReader)(file)  # type: ignore
    except Scapy_Exception:
        raise Unusable("truncated or damaged in its header") from None
    count, stated_size = 0, _PCAP_HEADER
    with suppress(EOFError):  # scapy ends in the same way at the end of the file and at damage
        while True:
            frame, about = reader._read_packet(_LARGEST_FRAME)
            count += 1
            if is_pcapng:
                yield about.linktype, frame
            else:
                stated_size += _RECORD_HEADER + about.caplen
                yield reader.linktype & _LINK_TYPE_BITS, frame
    if not (
        file.tell() == len(content) and _ends_with_whole_block(content, reader.endian)
        if is_pcapng
        else stated_size == len(content)
    ):
        raise Unusable(
            f"truncated or damaged near frame {count:,}; `editcap IN OUT` saves the whole frames"
        )


def _ends_with_whole_block(content: bytes, endian: str) -> bool:
    """A block states its length at both ends."""
    length = int.from_bytes(content[-4:], "little" if endian == "<" else "big")
    start = len(content) - length
    return 12 <= length <= len(content) and content[start + 4 : start + 8] == content[-4:]
