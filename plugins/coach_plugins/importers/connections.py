"""Sorts a capture's TCP segments into connections."""

from collections.abc import Iterable
from ipaddress import ip_address

from attrs import define, field

from coach_plugins.importers.segments import ACK, FIN, RST, SYN, Endpoint, Segment
from coach_plugins.importers.stream import Stream

#: A SYN that comes after data belongs with it if the data starts at most this far on.
_REORDERING_BYTES = 1 << 20


def _distance(start: int, sequence: int) -> int:
    """Sequence numbers wrap around at 2**32."""
    return (sequence - start + 2**31) % 2**32 - 2**31


@define(eq=False)
class Side:
    """What one end of a connection sent."""

    endpoint: Endpoint
    #: The sequence number of its first byte, if the handshake shows it.
    start: int | None = None
    has_sent_syn: bool = False
    segments: list[tuple[int, Segment]] = field(factory=list)
    #: The frame of its first FIN or RST, and which of the two.
    closing: tuple[int, int] | None = None

    def __str__(self) -> str:
        address, port = ip_address(self.endpoint[0]), self.endpoint[1]
        return f"[{address}]:{port}" if address.version == 6 else f"{address}:{port}"

    def could_start_at(self, start: int) -> bool:
        if self.start is not None or not self.segments:
            return self.start is None or not _distance(self.start, start)
        return 0 <= _distance(start, self.segments[0][1].sequence) <= _REORDERING_BYTES

    def stream(self) -> Stream:
        stream = Stream()
        start = self._lowest_sequence() if self.start is None else self.start
        for frame, segment in self.segments:
            offset = _distance(start, segment.sequence + bool(segment.flags & SYN))
            if segment.payload:
                stream.add(offset, segment.payload, frame)
            stream.end = max(stream.end or 0, offset + len(segment.payload) + segment.lost)
        return stream

    def _lowest_sequence(self) -> int:
        numbers = [segment.sequence for _, segment in self.segments] or [0]
        return min(numbers, key=lambda number: _distance(numbers[0], number))


@define(eq=False)
class Connection:
    first_frame: int
    sides: dict[Endpoint, Side]
    #: The end that dialled, if the handshake shows it.
    dialler: Endpoint | None = None

    def is_replaced_by(self, syn: Segment) -> bool:
        """Whether the same two ports are being used again."""
        side = self.sides[syn.source]
        if not side.could_start_at(syn.sequence + 1):
            return True
        is_over = any(each.closing for each in self.sides.values())
        return is_over and side.has_sent_syn and not syn.flags & ACK

    def add(self, frame: int, segment: Segment) -> None:
        side, flags = self.sides[segment.source], segment.flags
        if flags & SYN:
            side.start, side.has_sent_syn = segment.sequence + 1, True
            self.dialler = segment.destination if flags & ACK else segment.source
            other = self.sides[segment.destination]
            if flags & ACK and other.start is None and segment.acknowledged:
                other.start = segment.acknowledged
        if flags & (FIN | RST) and not side.closing:
            side.closing = frame, flags & (FIN | RST)
        # What a reset carries is a diagnostic, not data.
        if not flags & RST and (segment.payload or segment.lost or flags & FIN):
            side.segments.append((frame, segment))


def connections_in(segments: Iterable[tuple[int, Segment]]) -> list[Connection]:
    """In the order in which they began. Each segment comes with the number of its frame."""
    found: list[Connection] = []
    current: dict[frozenset[Endpoint], Connection] = {}
    for frame, segment in segments:
        ends = frozenset((segment.source, segment.destination))
        connection = current.get(ends)
        if connection is None or (segment.flags & SYN and connection.is_replaced_by(segment)):
            sides = {end: Side(end) for end in (segment.source, segment.destination)}
            connection = current[ends] = Connection(frame, sides)
            found.append(connection)
        connection.add(frame, segment)
    return [connection for connection in found if len(connection.sides) == 2]
