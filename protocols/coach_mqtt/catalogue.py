"""Well-formed messages that between them use every kind and feature."""

from collections.abc import Iterable, Iterator
from functools import cache, partial

from coach_mqtt import names
from coach_mqtt.codec import encode, packet
from coach_mqtt.data import Value, filler, repeat
from coach_mqtt.lists import Properties
from coach_mqtt.scalars import MAX_STRING
from coach_mqtt.table import ANSWERED, KINDS, LAYOUTS
from coach_mqtt.vocabulary import FOREVER, reasons
from coverage_coach import Message

_TOPIC = names.TOPICS[0]
_METHOD = ["authentication_method", names.AUTH_METHODS[0]]
_DEEP = [repeat("a/", 150), "a"]

#: The remaining lengths on either side of each step up to three bytes.
_LENGTH_STEPS = (127, 128, 16_383, 16_384)


def plain(kind: str, level: int, **fields: Value) -> Message:
    return packet(kind, level, **{**LAYOUTS[kind, level == 5].plain, **fields})


def _property_lists(kind: str, slot: str = "properties") -> Iterator[list[Value]]:
    """Each allowed property alone, then together all that any server accepts from a client."""
    entry = LAYOUTS[kind, True].slots.get(slot)
    if entry and isinstance(entry.shape, Properties):
        together = []
        for allowed in entry.shape.allowed:
            item = [allowed.name, allowed.shape.plain]
            needs_method = allowed.name == "authentication_data" or kind == "AUTH"
            yield [_METHOD, item] if needs_method and item != _METHOD else [item]
            if allowed.chance and allowed.server_only != kind:
                together.append(item)
        yield together + together[-1:] * (together[-1][0] == "user_property")


def _unique(messages: Iterable[Message]) -> tuple[Message, ...]:
    return tuple({repr(message): message for message in messages}.values())


@cache
def openings() -> tuple[Message, ...]:
    (user, password), (other_user, other_password) = names.CREDENTIALS[:2]
    will = {"will_topic": _TOPIC, "will_payload": "m"}
    features: list[dict[str, Value]] = [
        {},
        {"clean_start": False},
        will,
        {"username": user, "password": password},
        {"username": user},
        {"keepalive": 0},
        {"keepalive": 10},
        {**will, "will_qos": 1, "will_retain": True},
        {"will_topic": _TOPIC, "will_qos": 2},
        {**will, "clean_start": False, "username": other_user, "password": other_password},
    ]
    five = partial(plain, "CONNECT", 5)
    lasting = [["session_expiry", 60]]
    return _unique(
        [
            *(plain("CONNECT", level, **feature) for feature in features for level in (4, 5, 3)),
            # Level 5 has subscription options in place of the bridge bit.
            *(plain("CONNECT", level, bridge=True) for level in (4, 3)),
            *(plain("CONNECT", level, client_id="") for level in (4, 5)),
            five(client_id="", clean_start=False),
            five(password=password),
            five(clean_start=False, properties=lasting),
            five(clean_start=False, properties=[["session_expiry", FOREVER]]),
            *(five(properties=listed) for listed in _property_lists("CONNECT")),
            *(
                five(**will, will_properties=listed)
                for listed in _property_lists("CONNECT", "will_properties")
            ),
            five(**will, properties=lasting, will_properties=[["will_delay", 10]]),
        ]
    )


def _publishes(level: int) -> Iterator[Message]:
    publish = partial(plain, "PUBLISH", level, payload="m")
    for qos in (0, 1, 2):
        yield publish(qos=qos)
        yield publish(qos=qos, retain=True)
        yield publish(qos=qos, dup=qos > 0)
    yield publish(payload="")
    yield publish(payload="", retain=True)
    yield from (publish(topic=topic) for topic in (*names.TOPICS, _DEEP, filler(MAX_STRING)))
    yield publish(topic="", properties=[["topic_alias", 1]]) if level == 5 else publish()
    overhead = len(encode(publish(payload=""))) - 2
    yield from (publish(payload=filler(size - overhead)) for size in _LENGTH_STEPS)


def _subscriptions(level: int) -> Iterator[Message]:
    options: list[dict[str, Value]] = [{"qos": 1}, {"qos": 2}, {"no_local": True}]
    options += [{"retain_as_published": True}, {"retain_handling": 1}, {"retain_handling": 2}]
    yield from (plain("SUBSCRIBE", level, filters=[{"topic": _TOPIC, **one}]) for one in options)
    for kind in ("SUBSCRIBE", "UNSUBSCRIBE"):
        for topic in (*names.FILTERS, _DEEP):
            if kind == "SUBSCRIBE" or topic in ("#", "a/+", "$SYS/#", "$share/g/a/b"):
                yield plain(kind, level, filters=[{"topic": topic}])
        yield plain(kind, level, filters=[{"topic": topic} for topic in names.FILTERS[:3]])


@cache
def catalogue(level: int) -> tuple[Message, ...]:
    """Both directions: a server must also cope with a client that sends it a server's packets."""
    kinds = [kind for kind in KINDS if level == 5 or kind != "AUTH"]
    messages = [plain(kind, level) for kind in kinds]
    messages += [plain(kind, level, packet_id=echo) for kind, echo in ANSWERED.items()]
    messages += [*_publishes(level), *_subscriptions(level)]
    messages.append(plain("CONNACK", level, session_present=True))
    for kind in kinds:
        if level == 5 and kind != "CONNECT":
            messages += (plain(kind, 5, properties=listed) for listed in _property_lists(kind))
        method = [_METHOD] if kind == "AUTH" else None
        for code in reasons(kind, level):
            messages.append(plain(kind, level, reason=code, reasons=[code], properties=method))
    return _unique(messages)
