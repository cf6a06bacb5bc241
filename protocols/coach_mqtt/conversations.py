"""The protocol's conversations between several clients, over reconnections and time."""

from collections.abc import Callable
from random import Random

from coach_mqtt import names
from coach_mqtt.codec import packet, values
from coach_mqtt.data import Value, filler
from coach_mqtt.exchanges import Speaker, authenticate, flow, with_properties
from coach_mqtt.generation import LEVELS, authentication, generate_opening
from coach_mqtt.table import KINDS
from coach_mqtt.vocabulary import FOREVER, TOPIC
from coverage_coach import Close, Hints, Message, Open, Send, Stall, Step, Wait

#: Each side of the in-flight windows that servers commonly allow: 10 and 20.
BURSTS = (2, 3, 3, 5, 12, 22, 25)

#: Past the queue lengths that servers commonly allow: 100 and 1,000. Slow to play, hence rare.
FLOODS = (130, 1100)
FLOOD_CHANCE = 0.05

#: The longest burst that a hinted number may ask for.
MAX_HINTED_BURST = 300

INTERVALS = (2, 10, 10, 60, 3600)

#: Random properties that would cut a planned conversation short.
_UNPLANNED = (["authentication_method", None], ["authentication_data", None])


class Stage:
    """The steps so far, and the choices that all the clients share."""

    def __init__(self, rng: Random, hints: Hints) -> None:
        self.rng = rng
        self.hints = hints
        self.steps: list[Step] = []
        self.topic = TOPIC.random(rng, hints)
        self.interval = rng.choice(INTERVALS)

    def join(self, name: str, level: int = 0, **fields: Value) -> Client:
        """Each connection has its own client id, and no time-out unless one is asked for."""
        level = level or self.rng.choice(LEVELS)
        drawn = values(generate_opening(self.rng, self.hints, level))
        merged = {**drawn, "client_id": names.CLIENT_IDS["abc".index(name)], "keepalive": 0}
        merged.pop("level", None)
        merged.update(fields)
        asked = fields.get("properties", [])
        unplanned = [item for item in _UNPLANNED if item[0] not in dict(asked)]
        merged["properties"] = with_properties(drawn, [*unplanned, *asked])
        wanted = fields.get("will_properties", [])
        merged["will_properties"] = with_properties(drawn, wanted, "will_properties")
        return Client(self, name, packet("CONNECT", level, **merged))

    def resume(self, name: str, level: int = 0, *properties: Value, **fields: Value) -> Client:
        """Join with a session that outlasts the connection."""
        expiry = ["session_expiry", self.rng.choice((self.interval, 7200, FOREVER))]
        listed = with_properties({"properties": [expiry]}, list(properties))
        return self.join(name, level, clean_start=False, properties=listed, **fields)

    def wait(self) -> None:
        """Mostly past the interval in use, and past one and a half times it; sometimes short."""
        interval = self.interval
        self.steps.append(Wait(self.rng.choice((interval // 2, interval + 2, interval * 2 + 2))))

    def burst(self) -> int:
        if self.chance(FLOOD_CHANCE):
            return self.rng.choice(FLOODS)
        if self.hints.numbers and self.chance(0.1):
            return self.rng.choice(self.hints.numbers) % MAX_HINTED_BURST + 1
        return self.rng.choice(BURSTS)

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability


class Client(Speaker):
    def __init__(self, stage: Stage, name: str, opening: Message) -> None:
        super().__init__(stage.rng, stage.hints, opening, stage.topic)
        self.steps = stage.steps
        self.name = name
        self.steps += (Open(name), Send(name, opening))

    def send(self, *messages: Message, times: int = 1) -> None:
        self.steps += (Send(self.name, message, times) for message in messages)

    def drop(self) -> None:
        self.steps.append(Close(self.name, "reset" if self.chance(0.3) else "drain"))

    def leave(self) -> None:
        if self.chance(0.5):
            self.send(self.say("DISCONNECT", properties=[["session_expiry", None]]))
        self.drop()


def _delivery(stage: Stage) -> None:
    a = stage.join("a")
    qos = a.qos()
    a.send(a.subscribe(qos=a.rng.choice((qos, 2))))
    if stage.chance(0.3):
        a.send(a.subscribe())
    b = stage.join("b")
    if stage.chance(0.3):
        b.send(own := b.subscribe(a.topic))
        b.send(*[b.unsubscribe(own)] * stage.rng.randint(0, 2))
    b.send(*b.publish(qos=qos))
    a.send(*a.acknowledge(qos))


def _shared(stage: Stage) -> None:
    members = [stage.resume("a") if stage.chance(0.4) else stage.join("a"), stage.join("b")]
    topic = members[0].matching_filter(shared=True)
    for member in members:
        member.send(subscription := member.subscribe(topic))
    publisher = stage.join("c") if stage.chance(0.4) else members[1]
    publisher.send(*publisher.publish(), times=stage.rng.randint(1, 3))
    if stage.chance(0.3):
        # It may be no member, or leave a group twice.
        publisher.send(publisher.unsubscribe(subscription))
    for member in stage.rng.sample(members, stage.rng.randint(1, 2)):
        if stage.chance(0.6):
            member.send(member.unsubscribe(subscription))
        else:
            member.leave()
    publisher.send(*publisher.publish(qos=1))


def _retained(stage: Stage) -> None:
    a = stage.join("a")
    qos = a.qos()
    a.send(*a.publish(qos=qos, retain=True, properties=[["message_expiry", stage.interval]]))
    if stage.chance(0.4):
        a.send(*a.publish(retain=True, topic=stage.rng.choice(names.TOPICS)))
    if stage.chance(0.4):
        a.leave()
    if stage.chance(0.6):
        stage.wait()
    b = stage.join("b")
    b.send(b.subscribe(retain_handling=0), *b.acknowledge(qos))
    if stage.chance(0.4):
        b.send(*b.publish(retain=True, payload=""), b.subscribe())


def _offline_queue(stage: Stage) -> None:
    a = stage.resume("a")
    a.send(a.subscribe(qos=stage.rng.choice((1, 2, 2))))
    a.leave()
    b = stage.join("b")
    qos = b.qos()
    times = stage.burst() if stage.chance(0.4) else 1
    expiry = [["message_expiry", stage.interval if stage.chance(0.5) else None]]
    b.send(*b.publish(qos=qos, properties=expiry), times=times)
    if stage.chance(0.5):
        stage.wait()
    if stage.chance(0.85):
        a = stage.resume("a", a.level if stage.chance(0.7) else 0)
        a.send(*a.acknowledge(qos, "oldest"), times=min(times, BURSTS[-1]))


def _interrupted(stage: Stage) -> None:
    """A session resumes with flows unfinished in both directions."""
    a = stage.resume("a")
    qos = stage.rng.choice((1, 2, 2))
    times = stage.burst() if stage.chance(0.3) else 1
    a.send(a.subscribe(qos=2))
    a.send(*a.publish(qos=qos, packet_id=1), times=times)
    if stage.chance(0.5):
        a.send(*a.acknowledge(qos, "oldest")[:1])
    if stage.chance(0.6):
        a.send(a.say("PUBLISH", topic=a.topic, qos=2, packet_id=100), times=min(times, 3))
    taken_over = stage.chance(0.3)
    if not taken_over:
        a.drop()
    level = a.level if stage.chance(0.7) else 0
    again = stage.resume("b" if taken_over else "a", level, client_id=names.CLIENT_IDS[0])
    again.send(*again.acknowledge(qos, "oldest"), again.say("PUBREL", packet_id=100))


def _will(stage: Stage) -> None:
    b = stage.join("b")
    b.send(b.subscribe())
    will = {
        "will_topic": stage.topic,
        "will_payload": "gone",
        "will_qos": b.qos(),
        "will_retain": stage.chance(0.3),
        "will_properties": [["will_delay", stage.interval if stage.chance(0.7) else None]],
    }
    a = stage.resume("a", **will) if stage.chance(0.7) else stage.join("a", **will)
    roll = stage.rng.random()
    if roll < 0.25:
        a.send(packet("DISCONNECT", a.level, reason=stage.rng.choice((0, 4, 4))))
    if roll < 0.8:
        a.drop()
    if stage.chance(0.4):
        (stage.resume if stage.chance(0.6) else stage.join)("c", client_id=names.CLIENT_IDS[0])
    if stage.chance(0.8):
        stage.wait()


def _takeover(stage: Stage) -> None:
    enter = (stage.join, stage.resume, stage.resume)
    a = stage.rng.choice(enter)("a")
    a.send(*flow(a))
    b = stage.rng.choice(enter)("b", client_id=names.CLIENT_IDS[0])
    b.send(*b.publish())
    if stage.chance(0.4):
        b.send(b.say("UNSUBSCRIBE"))
        b.leave()


def _expiries(stage: Stage) -> None:
    """Several sessions and wills wait on timers of different lengths."""
    for name in "abc"[: stage.rng.randint(2, 3)]:
        seconds = [stage.interval * stage.rng.randint(1, 3) // 2 for _ in range(2)]
        client = stage.resume(
            name,
            5 if stage.chance(0.8) else 4,
            ["session_expiry", seconds[0]],
            will_topic=stage.topic,
            will_properties=[["will_delay", seconds[1]]],
        )
        if stage.chance(0.4):
            client.send(client.subscribe())
        if stage.chance(0.3):
            changed = [["session_expiry", stage.rng.choice((0, stage.interval, FOREVER))]]
            client.send(client.say("DISCONNECT", properties=changed))
        client.drop()
    stage.wait()
    if stage.chance(0.4):
        stage.resume("a")


def _keepalive(stage: Stage) -> None:
    a = (stage.resume if stage.chance(0.4) else stage.join)("a", keepalive=stage.interval)
    a.send(a.subscribe())
    if stage.chance(0.3):
        stage.steps.append(Open("b"))
    stage.wait()
    a.send(a.say("PINGREQ"))
    stage.wait()


def _window(stage: Stage) -> None:
    """More messages than the receiver lets be in flight, so that the rest must queue."""
    a = stage.resume("a", 0, ["receive_maximum", stage.rng.choice((1, 2, 5, None))])
    a.send(a.subscribe(qos=2))
    b = stage.join("b") if stage.chance(0.7) else a
    qos = stage.rng.choice((1, 2))
    times = stage.burst()
    b.send(*b.publish(qos=qos, properties=[["message_expiry", stage.interval]]), times=times)
    if stage.chance(0.4):
        b.send(*b.publish())
    if stage.chance(0.3):
        stage.wait()
    a.send(*a.acknowledge(qos, "oldest"), times=stage.rng.choice((1, min(times, BURSTS[-1]))))
    a.send(*a.acknowledge(qos))


def _unreleased(stage: Stage) -> None:
    """A publisher holds more QoS 2 ids than the server lets it."""
    a = stage.resume("a")
    times = stage.burst()
    expiry = [["message_expiry", stage.interval]]
    a.send(a.say("PUBLISH", topic=a.topic, qos=2, packet_id=1, properties=expiry), times=times)
    leaves = stage.chance(0.5)
    if leaves:
        a.drop()
    if stage.chance(0.5):
        stage.wait()
    if leaves:
        a = stage.resume("a")
    a.send(a.say("PUBREL", packet_id=1), times=stage.rng.choice((1, times)))
    a.send(*a.publish())


def _size_limit(stage: Stage) -> None:
    limit = stage.rng.choice((12, 20, 40, 100))
    a = stage.resume("a", 5, ["maximum_packet_size", limit])
    a.send(a.subscribe())
    b = stage.join("b")
    for size in stage.rng.sample((1, limit, limit * 2), 2):
        b.send(*b.publish(payload=filler(size)))
    a.send(*a.acknowledge(a.qos()))


def _slow_reader(stage: Stage) -> None:
    a = (stage.resume if stage.chance(0.5) else stage.join)("a", keepalive=stage.interval)
    a.send(a.subscribe())
    stage.steps.append(Stall("a"))
    b = stage.join("b")
    b.send(*b.publish(payload=filler(60_000), properties=[]), times=stage.rng.choice((2, 5)))
    if stage.chance(0.3):
        # Replies to its own requests pile up behind what it has not read.
        request = a.say(stage.rng.choice(("PINGREQ", "PUBLISH", "SUBSCRIBE")))
        a.send(request, times=stage.rng.choice((*BURSTS[-2:], *FLOODS)))
        a.send(a.say("PUBLISH"))
    else:
        b.send(*b.publish(qos=stage.rng.choice((0, 0, 1))), times=stage.burst())
    roll = stage.rng.random()
    if roll < 0.4:
        stage.steps.append(Stall("a", stalled=False))
        a.send(*a.acknowledge(1, "oldest"))
    elif roll < 0.6:
        stage.wait()
    elif roll < 0.8:
        a.leave()
    else:
        stage.resume("c", client_id=names.CLIENT_IDS[0])


def _statistics(stage: Stage) -> None:
    """A server reports on itself under $SYS as time passes."""
    a = stage.join("a")
    a.send(a.subscribe("$SYS/#"))
    stage.wait()
    b = stage.resume("b")
    b.send(*flow(b))
    b.leave()
    stage.wait()


def _authenticated(stage: Stage) -> None:
    a = stage.join("a", 5, properties=authentication(stage.rng))
    if stage.chance(0.25):
        # Nothing but AUTH and DISCONNECT is allowed until the server accepts.
        a.send(a.say(stage.rng.choice(KINDS)))
    a.send(*authenticate(a), *flow(a))


def _unrelated(stage: Stage) -> None:
    for name in "ab":
        client = Client(stage, name, generate_opening(stage.rng, stage.hints))
        client.send(*flow(client))
        if stage.chance(0.4):
            client.leave()
    if stage.chance(0.4):
        stage.wait()


_PLOTS: tuple[Callable[[Stage], None], ...] = (
    *(_delivery, _shared, _retained, _offline_queue, _interrupted, _will, _takeover, _window) * 2,
    *(_expiries, _keepalive, _unreleased, _size_limit, _slow_reader, _statistics),
    *(_authenticated, _unrelated),
)


def conversation(rng: Random, hints: Hints) -> list[Step]:
    stage = Stage(rng, hints)
    rng.choice(_PLOTS)(stage)
    return stage.steps
