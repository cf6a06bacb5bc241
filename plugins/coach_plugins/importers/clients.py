"""Tells a capture's clients from its servers and from other traffic, by what they say."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from attrs import frozen

from coach_plugins.importers.connections import Connection, Side
from coach_plugins.importers.stream import Stream
from coach_plugins.importers.websocket import unwrapped
from coverage_coach import Grammar, Message

#: Enough to hold an opening, without decoding all of some other protocol's download.
_HEAD_BYTES = 1 << 14
#: Any record of SSL 3 to TLS 1.3: its type, version, and a length of at most 18 KiB.
_TLS_RECORD = re.compile(rb"[\x14-\x17]\x03[\x00-\x04][\x00-\x48]")


@frozen(eq=False)
class Flow:
    """One direction of a connection."""

    connection: Connection
    sender: Side
    receiver: Side
    stream: Stream
    first: Message | None

    def __str__(self) -> str:
        return f"{self.sender} to {self.receiver}"


class Unread(NamedTuple):
    flow: Flow
    why: str


OTHER_TRAFFIC = "carries another protocol"


class Recogniser:
    def __init__(self, grammar: Grammar) -> None:
        self._grammar = grammar
        openings = grammar.openings()
        self._opening_kinds = {opening.kind for opening in openings}
        self._kinds = {each.kind for opening in openings for each in grammar.catalogue(opening)}

    def is_well_formed(self, message: Message) -> bool:
        return message.kind in self._kinds

    def clients(self, connections: Sequence[Connection]) -> Iterator[Flow | Unread]:
        """An address that one client shows to be a server vouches for all who dial it."""
        pairs = [self._flows(connection) for connection in connections]
        opened = [self._opened(*pair) or self._opened(*reversed(pair)) for pair in pairs]
        servers = {flow.receiver.endpoint for flow in opened if flow}
        for (flow, back), client in zip(pairs, opened, strict=True):
            sender = flow.sender.endpoint
            if not flow.connection.dialler and (
                sender in servers or sender[1] == self._grammar.port
            ):
                flow, back = back, flow
            has_start = flow.sender.start is not None and bool(flow.stream.data)
            if client:
                yield client
            elif any(_TLS_RECORD.match(each.stream.data) for each in (flow, back)):
                yield Unread(flow, "is encrypted with TLS")
            elif has_start and (flow.receiver.endpoint in servers or self._passes_for_client(flow)):
                yield flow
            elif has_start:
                yield Unread(flow, OTHER_TRAFFIC)
            elif flow.sender.start is None and (flow.stream.data or back.stream.data):
                yield Unread(flow, "starts midway, after its opening")
            elif flow.stream.has_gap:
                yield Unread(flow, "starts midway, or compressed: its first bytes cannot be read")

    def _flows(self, connection: Connection) -> tuple[Flow, Flow]:
        """The dialler's first, if it is known."""
        one, other = connection.sides.values()
        if other.endpoint == connection.dialler:
            one, other = other, one
        return self._flow(connection, one, other), self._flow(connection, other, one)

    def _flow(self, connection: Connection, sender: Side, receiver: Side) -> Flow:
        stream = unwrapped(sender.stream())
        return Flow(connection, sender, receiver, stream, next(iter(self._head(stream)), None))

    def _head(self, stream: Stream) -> list[Message]:
        return self._grammar.decode(bytes(stream.data[:_HEAD_BYTES]))

    def _opened(self, flow: Flow, back: Flow) -> Flow | None:
        """The flow, if it starts as a client does. An odd opening needs a server's answer."""
        first, answer = flow.first, back.first
        if not first or _TLS_RECORD.match(flow.stream.data):
            return None
        if first.kind in self._opening_kinds or self._grammar.dialect(first):
            return flow
        is_answered = (
            answer is not None
            and self._grammar.is_opening(answer)
            and self.is_well_formed(answer)
            and answer.kind not in self._opening_kinds
        )
        return flow if is_answered and self._grammar.is_opening(first) else None

    def _passes_for_client(self, flow: Flow) -> bool:
        """A client that never opens properly, as in a test of just that."""
        data = flow.stream.data
        is_text = data.isascii() and 0 not in data
        is_on_usual_port = flow.receiver.endpoint[1] == self._grammar.port
        return not is_text and (
            is_on_usual_port or all(map(self.is_well_formed, self._head(flow.stream)))
        )
