"""Messages to bytes and back, and the values inside them."""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial

from coach_mqtt import data
from coach_mqtt.data import Value
from coach_mqtt.records import Record
from coach_mqtt.scalars import Leaf, varint_leaves
from coach_mqtt.table import KINDS, LAYOUTS, RAW
from coach_mqtt.wire import BYTE, MAX_VARINT, Malformed, Reader, Writer, frames
from coverage_coach import Message

#: The override that keeps only so many bytes of the body, with a remaining length to match.
CUT = "cut"
REMAINING = "remaining_length"
OVERRIDES = "overrides"

#: A message may stay in the corpus all night, and may be megabytes long only on the wire.
_REMEMBERED_BYTES = 1 << 14
_NONE: Mapping[str, int] = {}
_DIALECTS = {3: "3.1 (level 3)", 4: "3.1.1 (level 4)", 5: "5 (level 5)"}


def values(message: Message) -> Mapping[str, Value]:
    return message.fields


def layout_of(message: Message) -> Record:
    return LAYOUTS[message.kind, message.fields.get("level") == 5]


def overrides_of(message: Message) -> Mapping[str, int]:
    overrides: Mapping[str, int] = values(message).get(OVERRIDES, _NONE)
    return overrides


def level_of(message: Message) -> int:
    """The dialect of a message, or of the connection that it opens: 3, 4 or 5."""
    level = _connect_level(encode(message)) if message.kind == RAW else values(message).get("level")
    return level if level in (3, 5) else 4


def _connect_level(packet: bytes) -> int | None:
    reader = Reader(packet)
    with suppress(Malformed):
        if kind_of(reader.take(1)) == "CONNECT":
            reader.varint()
            reader.take(reader.integer(2))
            return reader.integer(1) & 0x7F
    return None


def dialect(opening: Message) -> str:
    return _DIALECTS.get(_connect_level(encode(opening)) or 0, "")


def kind_of(packet: bytes) -> str:
    return KINDS[(packet[0] >> 4) - 1] if packet and packet[0] >> 4 else RAW


def packet(kind: str, level: int, **fields: Value) -> Message:
    """A message without defaults, Nones, or whatever this level cannot carry."""
    if kind == "CONNECT":
        fields = {"level": level, "protocol": "MQIsdp" if level == 3 else "MQTT", **fields}
    tidied = LAYOUTS[kind, level == 5].tidy(fields)
    return Message(kind, {"level": 5, **tidied} if level == 5 else tidied)


def rebuilt(message: Message, fields: Value, overrides: Mapping[str, int] | None = None) -> Message:
    """The same kind of message from tidy fields. It keeps the overrides that still apply."""
    kind = message.kind
    five = message.fields.get("level") == 5
    if kind != "CONNECT":
        fields = {"level": 5, **fields} if five else fields
    elif five != (fields.get("level") == 5):
        fields = LAYOUTS[kind, not five].tidy(fields)
    result = Message(kind, fields)
    if overrides is None:
        overrides = overrides_of(message)
    if overrides:
        limits = override_limits(result)
        if kept := {path: value for path, value in overrides.items() if path in limits}:
            return Message(kind, {**fields, OVERRIDES: kept})
    return result


def overridden(message: Message, overrides: Mapping[str, int]) -> Message:
    return Message(
        message.kind, {**message.fields, OVERRIDES: {**overrides_of(message), **overrides}}
    )


def raw(content: bytes) -> Message:
    return packet(RAW, 4, data=data.from_bytes(content))


def encode(message: Message, received: bytes = b"", copy: int = 0) -> bytes:
    known = message.memo.get("bytes")
    if not copy and type(known) is bytes:
        return known
    fields = values(message)
    echo = partial(_echo, message, received, copy) if received else None
    writer = Writer(fields.get(OVERRIDES, _NONE), copy, echo)
    out = layout_of(message).write(fields, "", writer)
    if message.kind != RAW:
        if copy and message.kind == "PUBLISH" and not fields.get("qos") and fields.get("payload"):
            out += b"%d" % copy
        body = out[1 : 1 + writer.overrides[CUT]] if CUT in writer.overrides else out[1:]
        out = BYTE[out[0]] + writer.length(REMAINING, len(body)) + body
    if writer.echoed:
        message.memo["echoes"] = True
    elif not copy and len(out) <= _REMEMBERED_BYTES:
        message.memo["bytes"] = out
    return out


def _echo(message: Message, received: bytes, copy: int, echo: Value) -> Value:
    if "of" in echo:
        identifiers = _identifiers(received, echo["of"], echo.get("qos"))
        if echo["echo"] == "newest":
            identifiers.reverse()
        return identifiers[copy % len(identifiers)] if identifiers else None
    name = echo["echo"]
    kinds = ("PUBLISH",) if name == "topic" else ("CONNACK", "AUTH")
    for whole, body in reversed(list(frames(received))):
        if kind_of(whole) in kinds:
            fields = values(_decode_packet(whole, body, level_of(message)))
            if found := fields.get(name) or dict(fields.get("properties", ())).get(name):
                return found
    return None


def _identifiers(received: bytes, kind: str, qos: int | None) -> list[int]:
    """Read straight from the frames: a stream may hold thousands, and only the ids matter."""
    number = KINDS.index(kind) + 1
    found = []
    for whole, body in frames(received):
        if whole[0] >> 4 == number:
            start = 0
            if kind == "PUBLISH":
                if whole[0] >> 1 & 3 not in ((qos,) if qos else (1, 2)):
                    continue
                start = 2 + int.from_bytes(body[:2])
            found.append(int.from_bytes(body[start : start + 2]))
    return found


def decode(stream: bytes, opening: Message | None = None) -> list[Message]:
    level = level_of(opening) if opening else 4
    messages: list[Message] = []
    position = 0
    for whole, body in frames(stream):
        position += len(whole)
        if len(whole) > data.MAX_BYTES:
            messages += _raw_pieces(whole)
            continue
        message = _decode_packet(whole, body, level)
        kind = kind_of(whole)
        if not messages and (kind == "CONNECT" or (kind == "CONNACK" and not opening)):
            level = level_of(message)
        messages.append(message)
    return messages + _raw_pieces(stream[position:])


def _raw_pieces(content: bytes) -> list[Message]:
    size = data.MAX_BYTES
    return [raw(content[start : start + size]) for start in range(0, len(content), size)]


def _decode_packet(whole: bytes, body: bytes, level: int) -> Message:
    kind = kind_of(whole)
    if kind == RAW:
        return raw(whole)
    if kind == "CONNECT":
        level = _connect_level(whole) or 4
    elif kind == "CONNACK":
        # A server refuses a level that it does not speak in its own dialect.
        level = 5 if len(body) > 2 else 4
    try:
        fields = LAYOUTS[kind, level == 5].read(Reader(whole[:1] + body))
    except Malformed:
        return raw(whole)
    message = Message(kind, {"level": 5, **fields} if level == 5 else fields)
    if encode(message) != whole:
        message = overridden(message, {f"{REMAINING}.width": len(whole) - len(body) - 1})
    return message if encode(message) == whole else raw(whole)


def leaves(message: Message) -> list[Leaf]:
    """In wire order, with lengths as computed rather than as overridden."""
    writer = Writer(overrides_of(message), 0, None)
    found = list(layout_of(message).leaves(message.fields, "", writer))
    if message.kind != RAW:
        size = min(sum(leaf.size for leaf in found) - 1, writer.overrides.get(CUT, MAX_VARINT))
        found[1:1] = varint_leaves(Leaf(REMAINING, size, 0, True, MAX_VARINT), writer)
    return found


def override_limits(message: Message) -> dict[str, int]:
    """The paths that this message can override, each with its largest value."""
    limits = {leaf.path: leaf.limit for leaf in leaves(message) if leaf.limit}
    return limits if message.kind == RAW else {**limits, CUT: MAX_VARINT}
