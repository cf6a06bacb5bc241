"""A real broker agrees with the grammar about what is valid."""

from random import Random

from coach_mqtt import Mqtt
from coach_mqtt.generation import held
from coverage_coach import Hints, Message, Open, Scenario, Send

MQTT = Mqtt()


def heard(mosquitto, executor, opening, *sends):
    steps = (Open("a"), Send("a", opening), *sends)
    replies = executor.search(Scenario(mosquitto.target.baseline(), steps)).replies
    return MQTT.decode(b"".join(r.data for r in replies if r.step < len(steps)), opening)


def test_the_broker_accepts_every_opening(mosquitto, executor):
    rng, hints = Random(0), Hints([b"word", b"a+#", b"\xff"], [0, 70_000])
    for opening in (*MQTT.openings(), *(MQTT.generate_opening(rng, hints) for _ in range(200))):
        connack = heard(mosquitto, executor, opening)[0]
        assert connack.kind == "CONNACK"
        # Without a module, the broker knows no authentication method.
        refusal = 0x8C if held(opening, "authentication_method") else None
        assert connack.fields.get("reason") == refusal, opening


def test_echoed_ids_finish_a_burst_at_qos_2_in_both_directions(mosquitto, executor):
    def send(kind, times=3, **fields):
        return Send("a", Message(kind, {"level": 5, **fields}), times)

    replies = heard(
        mosquitto,
        executor,
        Message("CONNECT", {"level": 5}),
        send("SUBSCRIBE", times=1, filters=[{"topic": "t", "qos": 2}]),
        send("PUBLISH", topic="t", qos=2, packet_id=50),
        send("PUBREL", packet_id={"echo": "oldest", "of": "PUBREC"}),
        send("PUBREC", packet_id={"echo": "oldest", "of": "PUBLISH"}),
    )

    def ids(kind):
        return [reply.fields.get("packet_id", 1) for reply in replies if reply.kind == kind]

    assert ids("PUBREC") == ids("PUBCOMP") == [50, 51, 52]
    assert len(set(ids("PUBLISH"))) == 3
    assert ids("PUBREL") == ids("PUBLISH")


def test_most_conversations_are_never_cut_short(mosquitto, executor):
    cut_short = 0
    for seed in range(300):
        steps = tuple(MQTT.conversation(Random(seed), Hints()))
        replies = executor.search(Scenario(mosquitto.target.baseline(), steps)).replies
        closed = {(reply.step, reply.connection) for reply in replies if not reply.data}
        cut_short += any(
            (number, step.connection) in closed and step.message.kind != "DISCONNECT"
            for number, step in enumerate(steps)
            if isinstance(step, Send)
        )
    # Some break the rules on purpose.
    assert 0 < cut_short < 45
