"""One play of a scenario as the Ethernet frames that a capture on loopback would hold."""

import struct
from collections import defaultdict
from collections.abc import Iterator
from ipaddress import IPv4Address
from typing import NamedTuple

from attrs import define
from scapy.utils import checksum

from coach_plugins.advice.seeds import sent_bytes
from coverage_coach import (
    START_UP,
    Accept,
    Close,
    Ending,
    Execution,
    Grammar,
    Open,
    Reply,
    Restart,
    Scenario,
    Send,
    Step,
    Wait,
)

#: A locally administered address, which also marks a capture as one of ours.
SERVER_MAC = b"\x02coach"
SERVER_IP = IPv4Address("127.0.0.1")
FIRST_PORT, PORTS = 40000, 20000
SEGMENT_BYTES = 32768

FIN, SYN, RST, PSH, ACK = 1, 2, 4, 8, 16
#: Room for the largest message, so that no analyser reports a full window.
_WINDOW_SCALE = bytes([1, 3, 3, 14])
_MICROSECONDS_PER_FRAME = 100


class Frame(NamedTuple):
    #: Since the start of the scenario.
    microseconds: int
    data: bytes


@define(eq=False)
class _End:
    mac: bytes
    ip: bytes
    port: int
    sequence: int = 0
    open: bool = True


class _Link(NamedTuple):
    player: _End
    server: _End


class Traffic:
    """The player has the address `player`, and a MAC address made from the scenario's id."""

    def __init__(self, identity: str, player: IPv4Address, grammar: Grammar) -> None:
        self._mac, self._ip = b"\x02" + bytes.fromhex(identity[:10]), player.packed
        self._grammar = grammar
        #: By name, oldest first: opening a name again leaves the earlier connection open.
        self._links: dict[str, list[_Link]] = defaultdict(list)
        self._count = self._now = 0

    def frames(self, scenario: Scenario, execution: Execution) -> Iterator[Frame]:
        """Frames are built with struct, since scapy's layers take a millisecond for each."""
        if execution.ending is Ending.REFUSED_TO_START:
            return
        sent = sent_bytes(scenario, self._grammar, execution.replies)
        replies: dict[int, list[Reply]] = defaultdict(list)
        for reply in execution.replies:
            replies[reply.step].append(reply)
        answered = {reply.connection for reply in execution.replies}
        for number in range(START_UP, len(scenario.steps) + 1):
            step = scenario.steps[number] if 0 <= number < len(scenario.steps) else None
            if (type(step) is Open and step.listener < execution.listeners) or (
                type(step) is Accept and step.connection in answered
            ):
                yield from self._connect(step)
            else:
                yield from self._act(step, sent.get(number, b""))
            for reply in replies[number]:
                yield from self._answer(reply)
            if type(step) is Restart:
                self._links.clear()

    def _connect(self, step: Open | Accept) -> Iterator[Frame]:
        ports = FIRST_PORT + self._count % PORTS, self._grammar.port
        self._count += 1
        dialled = type(step) is Accept
        player = _End(self._mac, self._ip, ports[dialled])
        server = _End(SERVER_MAC, SERVER_IP.packed, ports[not dialled])
        self._links[step.connection].append(_Link(player, server))
        caller, called = (server, player) if dialled else (player, server)
        yield self._frame(caller, called, SYN)
        yield self._frame(called, caller, SYN | ACK)
        yield self._frame(caller, called, ACK)

    def _act(self, step: Step | None, data: bytes) -> Iterator[Frame]:
        if type(step) is Wait:
            self._now += step.seconds * 10**6
        if not isinstance(step, Send | Close) or not self._links[step.connection]:
            return
        player, server = self._links[step.connection][-1]
        if not (player.open and server.open):
            return
        if isinstance(step, Send):
            for piece in (data[: step.split_at], data[step.split_at :]):
                yield from self._segments(player, server, piece)
        else:
            player.open = False
            server.open = step.how == "drain"
            yield self._frame(player, server, (FIN if server.open else RST) | ACK)

    def _answer(self, reply: Reply) -> Iterator[Frame]:
        links = [link for link in self._links[reply.connection] if link.server.open]
        if links and reply.data:
            yield from self._segments(links[-1].server, links[-1].player, reply.data)
        elif links:
            player, server = links[0]
            server.open = False
            yield self._frame(server, player, FIN | ACK)
            yield self._frame(player, server, FIN | ACK if player.open else ACK)

    def _segments(self, source: _End, target: _End, data: bytes) -> Iterator[Frame]:
        for start in range(0, len(data), SEGMENT_BYTES):
            yield self._frame(source, target, PSH | ACK, data[start : start + SEGMENT_BYTES])

    def _frame(self, source: _End, target: _End, flags: int, data: bytes = b"") -> Frame:
        options = _WINDOW_SCALE if flags & SYN else b""
        numbers = source.sequence, target.sequence if flags & ACK else 0
        layout = (20 + len(options)) << 2, flags, 0xFFFF, 0, 0
        tcp = struct.pack("!HHIIBBHHH", source.port, target.port, *numbers, *layout)
        tcp += options + data
        addresses = source.ip + target.ip
        tcp = _with_checksum(tcp, 16, addresses + struct.pack("!HH", 6, len(tcp)))
        ip = struct.pack("!BBHHHBBH", 0x45, 0, 20 + len(tcp), 0, 0x4000, 64, 6, 0) + addresses
        source.sequence = (source.sequence + len(data) + bool(flags & (SYN | FIN))) % 2**32
        self._now += _MICROSECONDS_PER_FRAME
        return Frame(self._now, target.mac + source.mac + b"\x08\0" + _with_checksum(ip, 10) + tcp)


def _with_checksum(data: bytes, offset: int, prefix: bytes = b"") -> bytes:
    return data[:offset] + checksum(prefix + data).to_bytes(2) + data[offset + 2 :]
