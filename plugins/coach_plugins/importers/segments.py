"""Finds the TCP segment in a frame.

The few fixed headers are unpacked here because scapy's layers take some fifty times as long.
Checksums are not checked: a capture made on the sender has none yet.
"""

import struct
from collections.abc import Hashable
from typing import NamedTuple

from coach_plugins.importers.stream import Stream

FIN, SYN, RST, ACK = 0x01, 0x02, 0x04, 0x10

#: By link type, where the EtherType lies and where the header ends: Ethernet, Linux cooked 1 and 2.
_TYPED_LINKS = {1: (12, 14), 113: (14, 16), 276: (0, 20)}
#: By link type, where the IP packet starts: BSD loopback, then the numbers for raw IP.
_UNTYPED_LINKS = {0: 4, 108: 4, 12: 0, 14: 0, 101: 0, 228: 0, 229: 0}
LINK_TYPES = _TYPED_LINKS.keys() | _UNTYPED_LINKS.keys()

_IP_TYPES = (b"\x08\x00", b"\x86\xdd")
_VLAN_TYPES = (b"\x81\x00", b"\x88\xa8", b"\x91\x00")
_TCP, _FRAGMENT, _AUTHENTICATION = 6, 44, 51
#: Hop-by-hop options, routing and destination options.
_EXTENSIONS = (0, 43, 60)
_IP_IN_IP = (4, 41)

_IPV4_HEADER = struct.Struct("!BxHHHxB2x4s4s")
_IPV6_HEADER = struct.Struct("!4xHBx16s16s")
_FRAGMENT_HEADER = struct.Struct("!BxHI")
_TCP_HEADER = struct.Struct("!HHIIBB")

Endpoint = tuple[bytes, int]


class Segment(NamedTuple):
    source: Endpoint
    destination: Endpoint
    sequence: int
    acknowledged: int
    flags: int
    payload: bytes
    #: How many more bytes it had than the capture kept.
    lost: int


class _Packet(NamedTuple):
    source: bytes
    destination: bytes
    protocol: int
    payload: bytes
    lost: int


class Dissector:
    """Holds IP fragments until their packet is whole."""

    def __init__(self) -> None:
        self._fragments: dict[Hashable, Stream] = {}

    def segment(self, link_type: int, frame: bytes) -> Segment | None:
        try:
            packet = self._packet(_link_payload(link_type, frame))
            while packet and packet.protocol in _IP_IN_IP:
                packet = self._packet(packet.payload)
            if not packet or packet.protocol != _TCP:
                return None
            port, to_port, sequence, acknowledged, words, flags = _TCP_HEADER.unpack_from(
                packet.payload
            )
        except struct.error, IndexError:  # it ends inside a header
            return None
        source, destination = (packet.source, port), (packet.destination, to_port)
        payload = packet.payload[(words >> 4) * 4 :]
        return Segment(source, destination, sequence, acknowledged, flags, payload, packet.lost)

    def _packet(self, data: bytes) -> _Packet | None:
        version = data[0] >> 4
        return self._ipv4(data) if version == 4 else self._ipv6(data) if version == 6 else None

    def _ipv4(self, data: bytes) -> _Packet | None:
        first, size, identity, flags, protocol, source, destination = _IPV4_HEADER.unpack_from(data)
        header = (first & 0xF) * 4
        # Where the network card splits segments, the length is left for it to fill in.
        size = size or len(data)
        packet = _Packet(source, destination, protocol, data[header:size], max(0, size - len(data)))
        offset, more = (flags & 0x1FFF) * 8, flags & 0x2000
        if header < _IPV4_HEADER.size:
            return None
        return self._joined(packet, identity, offset, more) if offset or more else packet

    def _ipv6(self, data: bytes) -> _Packet | None:
        size, protocol, source, destination = _IPV6_HEADER.unpack_from(data)
        rest = data[_IPV6_HEADER.size :]
        payload, lost = rest[: size or None], max(0, size - len(rest))
        packet: _Packet | None = _Packet(source, destination, protocol, payload, lost)
        while packet and packet.protocol in (*_EXTENSIONS, _AUTHENTICATION, _FRAGMENT):
            kind, payload = packet.protocol, packet.payload
            if kind == _FRAGMENT:
                protocol, flags, identity = _FRAGMENT_HEADER.unpack_from(payload)
                piece = packet._replace(protocol=protocol, payload=payload[_FRAGMENT_HEADER.size :])
                packet = self._joined(piece, identity, flags & 0xFFF8, flags & 1)
            else:
                size = (payload[1] + 2) * 4 if kind == _AUTHENTICATION else (payload[1] + 1) * 8
                packet = packet._replace(protocol=payload[0], payload=payload[size:])
        return packet

    def _joined(self, piece: _Packet, identity: int, offset: int, more: int) -> _Packet | None:
        key = (piece.source, piece.destination, piece.protocol, identity)
        whole = self._fragments.setdefault(key, Stream())
        whole.add(offset, piece.payload)
        if not more:
            whole.end = offset + len(piece.payload)
        if len(whole.data) != whole.end:
            return None
        del self._fragments[key]
        return piece._replace(payload=bytes(whole.data))


def _link_payload(link_type: int, frame: bytes) -> bytes:
    """Empty unless it is an IP packet."""
    if link_type in _UNTYPED_LINKS:
        return frame[_UNTYPED_LINKS[link_type] :]
    type_at, start = _TYPED_LINKS[link_type]
    ether_type = frame[type_at : type_at + 2]
    while ether_type in _VLAN_TYPES:
        ether_type = frame[start + 2 : start + 4]
        start += 4
    return frame[start:] if ether_type in _IP_TYPES else b""
