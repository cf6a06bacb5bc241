"""Single random messages: the table's draws, with the rules that span several fields."""

from random import Random

from coach_mqtt import names
from coach_mqtt.codec import level_of, packet, values
from coach_mqtt.data import Value
from coach_mqtt.table import LAYOUTS
from coverage_coach import Hints, Message

#: Level 5 has the most to exercise; level 3 differs from 4 in little.
LEVELS = (5, 5, 5, 5, 5, 4, 4, 4, 3)

#: The longest client id that every server must accept.
_PORTABLE_ID = 23

_PASSWORDS = dict(names.CREDENTIALS)


def _bag(**weights: int) -> tuple[str, ...]:
    return tuple(kind for kind, weight in weights.items() for _ in range(weight))


_EITHER = _bag(PUBLISH=36, PUBACK=5, PUBREC=5, PUBREL=6, PUBCOMP=4, PINGREQ=2, DISCONNECT=3)
_CLIENT = _EITHER + _bag(SUBSCRIBE=26, UNSUBSCRIBE=8)
_SERVER = _EITHER + _bag(SUBACK=10, UNSUBACK=5, PINGRESP=5, SUBSCRIBE=2, UNSUBSCRIBE=1, CONNACK=1)


def held(message: Message, name: str) -> Value:
    """The value of one of its properties, or None."""
    return dict(values(message).get("properties", ())).get(name)


def random_packet(kind: str, level: int, rng: Random, hints: Hints) -> Message:
    fields = LAYOUTS[kind, level == 5].random(rng, hints)
    if level != 5:
        return Message(kind, fields)
    if kind == "SUBSCRIBE":
        for entry in fields["filters"]:
            if str(entry["topic"]).startswith("$share/"):
                entry.pop("no_local", None)
    return Message(kind, {"level": 5, **fields})


def generate_opening(rng: Random, hints: Hints, level: int = 0) -> Message:
    level = level or rng.choice(LEVELS)
    fields = LAYOUTS["CONNECT", level == 5].random(rng, hints)
    if "password" in fields and rng.random() < 0.9:
        fields["password"] = _PASSWORDS.get(str(fields["username"]), fields["password"])
    roll = rng.random()
    if roll < 0.06 and level != 3:
        del fields["client_id"]
        fields.pop("clean_start", None)
    elif roll < 0.12 and level != 5:
        fields["bridge"] = True
    elif roll < 0.1:
        fields["properties"] = [*fields.get("properties", ()), *authentication(rng)]
    if level == 3:
        fields["protocol"] = "MQIsdp"
        if len(fields["client_id"].encode()) > _PORTABLE_ID:
            fields["client_id"] = names.CLIENT_IDS[0]
    return Message("CONNECT", fields if level == 4 else {"level": level, **fields})


def authentication(rng: Random, method: Value = None) -> list[Value]:
    properties = [["authentication_method", method or rng.choice(names.AUTH_METHODS)]]
    if rng.random() < 0.7:
        properties.append(["authentication_data", rng.choice(("d", names.CREDENTIALS[0][1]))])
    return properties


def auth(rng: Random, opening: Message, reason: int) -> Message:
    method = held(opening, "authentication_method")
    return packet("AUTH", 5, reason=reason, properties=authentication(rng, method))


def generate(rng: Random, hints: Hints, opening: Message) -> Message:
    level = level_of(opening)
    if level == 5 and rng.random() < (0.3 if held(opening, "authentication_method") else 0.01):
        return auth(rng, opening, rng.choice((0x18, 0x19)))
    kind = rng.choice(_SERVER if opening.kind == "CONNACK" else _CLIENT)
    return random_packet(kind, level, rng, hints)
