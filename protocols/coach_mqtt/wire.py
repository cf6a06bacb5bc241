"""Variable-length integers, framing, and the cursors that reading and writing use."""

from collections.abc import Callable, Iterator, Mapping

from coach_mqtt.data import Value

MAX_VARINT = (1 << 28) - 1

#: One byte more than the protocol allows, so that a message can break that rule.
MAX_VARINT_WIDTH = 5

BYTE = tuple(bytes([value]) for value in range(256))


class Malformed(Exception):
    """The bytes do not have the shape that was asked for."""


def varint(value: int, width: int = 1) -> bytes:
    """Padded with continuation bytes to at least `width`."""
    if value < 0x80 and width <= 1:
        return BYTE[value]
    return BYTE[value & 0x7F | 0x80] + varint(value >> 7, width - 1)


class Reader:
    __slots__ = ("data", "position")

    def __init__(self, data: bytes) -> None:
        self.data = data
        self.position = 0

    @property
    def left(self) -> int:
        return len(self.data) - self.position

    def take(self, size: int) -> bytes:
        start, end = self.position, self.position + size
        if end > len(self.data):
            raise Malformed
        self.position = end
        return self.data[start:end]

    def integer(self, size: int) -> int:
        return int.from_bytes(self.take(size))

    def varint(self) -> int:
        value = 0
        for shift in (0, 7, 14, 21):
            byte = self.take(1)[0]
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                return value
        raise Malformed


def frames(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Each whole packet at the front of a stream, and its body."""
    reader = Reader(data)
    while reader.left:
        start = reader.position
        reader.position += 1
        try:
            body = reader.take(reader.varint())
        except Malformed:
            return
        yield data[start : reader.position], body


class Writer:
    """What one encoding depends on besides the message's values."""

    __slots__ = ("copy", "echo", "echoed", "overrides")

    def __init__(
        self, overrides: Mapping[str, int], copy: int, echo: Callable[[Value], Value] | None
    ) -> None:
        self.overrides = overrides
        self.copy = copy
        self.echo = echo
        self.echoed = False

    def resolve(self, echo: Value) -> Value:
        """The echoed value, or None if the server has sent none."""
        self.echoed = True
        return self.echo(echo) if self.echo else None

    def length(self, path: str, length: int) -> bytes:
        if not self.overrides:
            return varint(length)
        return varint(self.overrides.get(path, length), self.overrides.get(f"{path}.width", 1))
