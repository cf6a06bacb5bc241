"""The persistence database: a header, then chunks of a type, a length and a body.

Numbers are big-endian, except the 64-bit ones, which the broker writes as they lie in memory.
Versions 2 to 4 put a length before each string. Versions 5 and 6 start a chunk with a padded
struct that holds all the lengths, and end messages with their MQTT 5 properties.
"""

import struct
from enum import IntEnum
from random import Random

from coach_mosquitto.access import USERS
from coach_mosquitto.chance import FATAL, pick, times, usual
from coach_mqtt.names import CLIENT_IDS, FILTERS, TOPICS
from coverage_coach import EPOCH, File, Hints, Option, Setup

#: Where the broker looks unless told otherwise.
DATABASE_NAME = "mosquitto.db"

VERSIONS = (6, 5, 4, 3, 2)

_MAGIC = b"\x00\xb5\x00mosquitto db"
_NEVER = 0xFFFFFFFF
_PORTS = (1883, 0, 1884)
_PAYLOADS = (b"saved", b"", b"x" * 200)

#: How often a sound file holds a record that refers to nothing or lacks a name.
_DANGLING = 0.04

#: A message's states, by direction (in, out) and QoS. 11 is "queued".
_STATES = (((0,), (11,), (7, 8, 10, 11)), ((1, 11), (2, 3, 11), (4, 5, 6, 9, 11)))

_PROPERTIES = (
    b"",
    b"\x02\x01\x01",  # payload format
    b"\x02\x0b\x07",  # subscription identifier
    b"\x07\x26\x00\x01k\x00\x01v",  # user property
    b"\x0c\x03\x00\x01t\x08\x00\x01r\x09\x00\x01c",  # content type, response topic, correlation
)
_BAD_PROPERTIES = (b"\x02\x7f\x00", b"\x05\x01")


class Chunk(IntEnum):
    CONFIG = 1
    MESSAGE = 2
    DELIVERY = 3
    RETAINED = 4
    SUBSCRIPTION = 5
    CLIENT = 6
    UNKNOWN = 99


def restart_setup(rng: Random, plain: bool) -> Setup:
    options = (Option("persistence", "true"),)
    if plain or rng.random() < 0.25:
        return Setup(options)
    return Setup(options, (File(DATABASE_NAME, database(rng, Hints()), "persistence"),))


def database(rng: Random, hints: Hints) -> bytes:
    writer = _Writer(usual(rng, VERSIONS), rng)
    writer.fill()
    if rng.random() < 2 * FATAL:
        writer.spoil()
    return b"".join(writer.pieces)


def _string(text: bytes) -> bytes:
    return len(text).to_bytes(2) + text


def _int64(value: int) -> bytes:
    return struct.pack("=q", value)


class _Writer:
    def __init__(self, version: int, rng: Random) -> None:
        self.version = version
        self.rng = rng
        self.messages = len(times(rng, 1, 4))
        self.pieces = [_MAGIC + struct.pack(">II", 0, version)]

    def fill(self) -> None:
        rng = self.rng
        self.config()
        for number in range(1, self.messages + 1):
            self.message(number, usual(rng, _PROPERTIES))
        for client in CLIENT_IDS[: len(times(rng, 1, 2))]:
            if rng.random() > _DANGLING:
                self.client(client)
            for mid in times(rng, 0, 3):
                self.delivery(client, mid + 1, usual(rng, _PROPERTIES[:3]))
            for _ in times(rng, 0, 2):
                self.subscription(client)
        for number in range(1, self.messages + 1):
            if rng.random() < 0.4:
                self.add(Chunk.RETAINED, self.reference(number))
        if rng.random() < 0.1:
            self.add(Chunk.UNKNOWN, b"from a later release")
        if rng.random() < 0.1:
            self.pieces.append(pick(rng, self.pieces[1:]))

    def spoil(self) -> None:
        """One defect that stops the reading."""
        rng, pieces = self.rng, self.pieces
        defect = rng.random()
        if defect < 0.65:
            at = rng.randrange(len(pieces))
            pieces[at:] = [pieces[at][: rng.randrange(len(pieces[at]))]]
        elif defect < 0.72:
            self.config(id_size=4)
        elif defect < 0.79:
            self.message(9, pick(rng, _BAD_PROPERTIES))
        elif defect < 0.86:
            self.delivery(CLIENT_IDS[0], 9, pick(rng, _BAD_PROPERTIES))
        elif defect < 0.93:
            self.message(9, b"", claimed_size=1 << 28)
        else:
            future = _MAGIC + struct.pack(">II", 0, VERSIONS[0] + 1)
            pieces[:] = [pick(rng, (future, b"not a database at all", b""))]

    def add(self, kind: Chunk, *parts: bytes) -> None:
        body = b"".join(parts)
        self.pieces.append(
            struct.pack(">II" if self.version > 4 else ">HI", kind, len(body)) + body
        )

    def name(self, text: str) -> bytes:
        return b"" if self.rng.random() < _DANGLING / 2 else text.encode()

    def reference(self, number: int) -> bytes:
        return _int64(99 if self.rng.random() < _DANGLING else number)

    def expiry(self) -> int:
        return usual(self.rng, (0, EPOCH + 3600, EPOCH + 5, EPOCH - 5, EPOCH + (1 << 33)))

    def config(self, id_size: int = 8) -> None:
        last_id, flags = _int64(self.messages), bytes((1, id_size))
        self.add(Chunk.CONFIG, last_id + flags + bytes(6) if self.version > 4 else flags + last_id)

    def message(self, number: int, properties: bytes, claimed_size: int = 0) -> None:
        rng = self.rng
        source = usual(rng, (*CLIENT_IDS, "")).encode()
        user = pick(rng, ("", *USERS)).encode()
        topic, payload = usual(rng, TOPICS).encode(), usual(rng, _PAYLOADS)
        size, port = claimed_size or len(payload), usual(rng, _PORTS)
        qos, retain = pick(rng, (0, 1, 2)), rng.random() < 0.5
        if self.version > 4:
            lengths = len(source), len(user), len(topic)
            fixed = struct.pack(">I5H2B", size, number, *lengths, port, qos, retain)
            rest = _int64(self.expiry()), fixed, source, user, topic, payload, properties
            self.add(Chunk.MESSAGE, _int64(number), *rest)
        else:
            origin = _string(user) + port.to_bytes(2) if self.version == 4 else b""
            middle = struct.pack(">2H", number, 0) + _string(topic)
            end = struct.pack(">2BI", qos, retain, size) + payload
            self.add(Chunk.MESSAGE, _int64(number), _string(source), origin, middle, end)

    def client(self, client: str) -> None:
        rng, name = self.rng, self.name(client)
        last_mid = usual(rng, (3, 0, 65535))
        if self.version <= 4:
            left_at = _int64(EPOCH - 60) if self.version > 2 else b""
            self.add(Chunk.CLIENT, _string(name), last_mid.to_bytes(2), left_at)
            return
        interval = usual(rng, (_NEVER, 3600, 5, 0))
        fixed = _int64(self.expiry()) + struct.pack(">I2H", interval, last_mid, len(name))
        if self.version == 5:
            self.add(Chunk.CLIENT, fixed, name)
        else:
            user = pick(rng, ("", *USERS)).encode() if name else b""
            login = struct.pack(">2H4x", usual(rng, _PORTS), len(user))
            self.add(Chunk.CLIENT, fixed, login, name, user)

    def delivery(self, client: str, mid: int, properties: bytes) -> None:
        """A message on its way to or from a client."""
        rng, name = self.rng, self.name(client)
        message = self.reference(pick(rng, range(1, self.messages + 1)))
        outward, qos = rng.random() < 0.7, usual(rng, (2, 1, 0))
        state = pick(rng, _STATES[outward][qos] if rng.random() < 0.85 else range(13))
        retain, duplicate = rng.random() < 0.2, rng.random() < 0.2
        if self.version > 4:
            flags = retain << 4 | duplicate
            fixed = struct.pack(">2H4B", mid, len(name), qos, state, flags, outward)
            self.add(Chunk.DELIVERY, message, fixed, name, properties)
        else:
            fixed = struct.pack(">H5B", mid, qos, retain, outward, state, duplicate)
            self.add(Chunk.DELIVERY, _string(name), message, fixed)

    def subscription(self, client: str) -> None:
        rng = self.rng
        name, topic, qos = self.name(client), self.name(usual(rng, FILTERS)), pick(rng, (0, 1, 2))
        if self.version > 4:
            identifier, options = usual(rng, (0, 7)), usual(rng, (0, 0x04, 0x08, 0x2C))
            fixed = struct.pack(">I2H2B2x", identifier, len(name), len(topic), qos, options)
            self.add(Chunk.SUBSCRIPTION, fixed, name, topic)
        else:
            self.add(Chunk.SUBSCRIPTION, _string(name), _string(topic), bytes((qos,)))
