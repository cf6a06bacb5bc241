"""Checking a message, describing it, and reading and setting its values by path."""

import json
import re

from coach_mqtt import codec, data
from coach_mqtt.codec import OVERRIDES, layout_of, overrides_of, values
from coach_mqtt.data import Value
from coach_mqtt.table import KINDS, LAYOUTS, RAW
from coach_mqtt.vocabulary import REASONS
from coverage_coach import CoachError, Field, Message

#: Fields that may hold a credential. Trailing bytes do when a CONNECT's flags are wrong.
_SECRET = ("password", "authentication_data", "trailing")
#: So may a property that is known only by its number.
_SECRET_PATH = re.compile("|".join((*_SECRET, r"properties\.\d")))

#: A description fits on a terminal's line beside a step's number and connection.
DESCRIPTION_WIDTH = 100
_VALUE_WIDTH = 24


def check(message: Message) -> None:
    data.check_name(message.kind, (*KINDS, RAW), "MQTT message kind")
    try:
        _check_fields(message)
    except CoachError as error:
        raise CoachError(f"{message.kind}: {error}") from None


def _check_fields(message: Message) -> None:
    layout = layout_of(message)
    fields = dict(values(message))
    for name in fields:
        if name not in layout.slots and name in LAYOUTS[message.kind, True].slots:
            raise CoachError(f'{name} needs "level": 5')
    framed = () if message.kind == RAW else ("level", OVERRIDES)
    data.check_keys(fields, dict.fromkeys((*layout.slots, *framed)), "")
    overrides = fields.pop(OVERRIDES, {})
    if message.kind != "CONNECT":
        data.check_integer(fields.pop("level", 4), "level", 5, minimum=3)
    layout.check(fields, "")
    if (size := _stated_size(fields)) > 2 * data.MAX_BYTES:
        raise CoachError(f"its values come to {size} bytes; the most is {2 * data.MAX_BYTES}")
    if overrides != {}:
        bare = {name: value for name, value in values(message).items() if name != OVERRIDES}
        limits = codec.override_limits(Message(message.kind, bare))
        data.check_keys(overrides, limits, OVERRIDES)
        for path, value in overrides.items():
            data.check_integer(value, f"{OVERRIDES}.{path}", limits[path])


def _stated_size(value: Value) -> int:
    """How many bytes all the runs in a checked value expand to."""
    if type(value) is dict:
        if "repeat" in value:
            return data.checked_size(value, "")
        return sum(map(_stated_size, value.values()))
    return sum(map(_stated_size, value)) if type(value) is list else 0


def describe(message: Message) -> str:
    if message.kind == RAW:
        content = codec.encode(message)
        return f"{RAW} {len(content)} bytes, starting {content[:2].hex(' ')}" if content else RAW
    fields = dict(values(message))
    level = fields.pop("level", 4)
    words = [message.kind, f"v{level}"] if level != 4 else [message.kind]
    for name, value in fields.items():
        if name.endswith("properties"):
            words += (_shown(*item) for item in value)
        elif name == "filters":
            words += (_shown(*item) for entry in value for item in entry.items())
        elif name == OVERRIDES:
            words.insert(1, " ".join(f"{path}:={forced}" for path, forced in value.items()))
        elif name == "reason" and level == 5 and value in REASONS:
            words.append(f"({REASONS[value][0]})")
        else:
            words.append(_shown(name, value))
    return _clipped(" ".join(words), DESCRIPTION_WIDTH)


def _shown(name: str | int, value: Value) -> str:
    if value is True:
        return str(name)
    if name in _SECRET or isinstance(name, int):
        return f"{name}=..."
    if type(value) is dict and "echo" in value:
        return f"{name}=<{value['echo']}>"
    if type(value) is dict and "repeat" in value:
        return f"{name}=<{data.checked_size(value, '')} bytes>"
    return f"{name}={_clipped(json.dumps(value, separators=(',', ':')), _VALUE_WIDTH)}"


def _clipped(text: str, width: int) -> str:
    return text if len(text) <= width else f"{text[: width - 3]}..."


def fields(message: Message) -> list[Field]:
    overrides = overrides_of(message)
    return [
        Field(
            leaf.path,
            overrides.get(leaf.path, leaf.value),
            leaf.computed,
            message.kind == RAW
            or (type(leaf.value) is bytes and bool(_SECRET_PATH.search(leaf.path))),
        )
        for leaf in codec.leaves(message)
    ]


def with_field(message: Message, path: str, value: int | bytes) -> Message | None:
    layout = layout_of(message)
    changed = layout.assign(layout.tidy(message.fields), path.split("."), value)
    if changed is not None:
        return codec.rebuilt(message, changed)
    if type(value) is not int:
        return None
    if path == "header" and message.kind != RAW and 0 <= value <= 0xFF:
        retyped = bytes([value]) + codec.encode(message)[1:]
        same_packet = codec.decode(retyped, message)
        return same_packet[0] if len(same_packet) == 1 else codec.raw(retyped)
    for leaf in codec.leaves(message):
        if leaf.path == path and leaf.limit and 0 <= value <= leaf.limit:
            overrides = {**overrides_of(message), path: value}
            if value == leaf.value:
                del overrides[path]
            return codec.rebuilt(message, layout.tidy(message.fields), overrides)
    return None
