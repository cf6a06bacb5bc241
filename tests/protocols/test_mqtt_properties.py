"""What holds for every message, whichever way it was made."""

import copy
import json
from itertools import islice
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coach_mqtt import Mqtt
from coverage_coach import CoachError, Hints, Message, Open, Send, Wait

MQTT = Mqtt()
HINTS = Hints(
    words=[b"$magic", b"", b"a+#", b"\xff\0", b"w" * 70_000], numbers=[0, 7, -1, 999, 1 << 40]
)
V4, V5, V3 = MQTT.openings()[:3]

seeded = settings(max_examples=100, derandomize=True, deadline=None, database=None)
rngs = st.integers(0, 1 << 32).map(Random)


@st.composite
def messages(draw):
    rng = draw(rngs)
    opening = MQTT.generate_opening(rng, Hints())
    message = rng.choice(
        [opening, MQTT.generate(rng, Hints(), opening), rng.choice(MQTT.catalogue(opening))]
    )
    for _ in range(draw(st.integers(0, 8))):
        message = MQTT.mutate(message, rng, HINTS)
    return message


def assert_sound(message):
    MQTT.check(message)
    stored = Message(message.kind, json.loads(json.dumps(message.fields, sort_keys=True)))
    assert stored == message
    assert MQTT.encode(stored) == MQTT.encode(message)
    assert "\n" not in MQTT.describe(message)


def assert_round_trip(data, opening):
    decoded = MQTT.decode(data, opening)
    for message in decoded:
        assert_sound(message)
    assert b"".join(MQTT.encode(Message(m.kind, m.fields)) for m in decoded) == data


@seeded
@given(st.binary(max_size=60), st.sampled_from([None, V4, V5]))
def test_any_bytes_encode_back_unchanged(data, opening):
    assert_round_trip(data, opening)


@seeded
@given(st.lists(messages(), min_size=1, max_size=3), rngs)
def test_damaged_streams_encode_back_unchanged(sent, rng):
    stream = bytearray(b"".join(map(MQTT.encode, sent)))
    for _ in range(10):
        assert_round_trip(bytes(stream), sent[0])
        if stream:
            stream[rng.randrange(min(len(stream), 80))] = rng.choice((0, 1, 0x80, 0xFF, 38))


@pytest.mark.parametrize("opening", [V3, V4, V5], ids=["3", "4", "5"])
def test_the_catalogue_decodes_to_itself(opening):
    for message in (*MQTT.openings(), *MQTT.catalogue(opening)):
        assert_sound(message)
        (decoded,) = MQTT.decode(MQTT.encode(message), opening)
        assert decoded.kind == message.kind
        assert MQTT.fields(decoded) == MQTT.fields(message)


@seeded
@given(messages(), rngs)
def test_mutation_is_sound_and_leaves_its_input_alone(message, rng):
    before = copy.deepcopy(message.fields)
    mutants = [MQTT.mutate(message, rng, HINTS) for _ in range(20)]
    for mutant in [*mutants, MQTT.adapt(message, V3), MQTT.adapt(message, V5)]:
        assert_sound(mutant)
    assert message.fields == before
    assert sum(mutant != message for mutant in mutants) >= 12


def test_every_defect_can_move_to_another_level():
    for opening, other in ((V3, V5), (V5, V3)):
        for message in {each.kind: each for each in MQTT.catalogue(opening)}.values():
            for defect in MQTT.malformations(message):
                assert_sound(MQTT.adapt(defect, other))


@settings(seeded, max_examples=40)
@given(messages())
def test_sweeps_are_sound_and_never_repeat(message):
    for sweep in (MQTT.variants(message, Hints([b"$w"], [9])), MQTT.malformations(message)):
        swept = list(sweep)
        assert len({repr(m) for m in [message, *swept]}) == len(swept) + 1
        for changed in swept:
            assert_sound(changed)


@seeded
@given(rngs)
def test_generators_are_sound(rng):
    opening = MQTT.generate_opening(rng, HINTS)
    peer = MQTT.peer_conversation(rng, HINTS, MQTT.encode(opening))
    assert peer[0].kind == "CONNACK"
    assert MQTT.is_opening(peer[0])
    for first in (opening, peer[0]):
        for message in [first, MQTT.generate(rng, HINTS, first), *MQTT.exchange(rng, HINTS, first)]:
            assert_sound(message)
            assert MQTT.adapt(message, first) == message
    for message in peer:
        assert_sound(message)


def test_conversations_open_their_connections_and_keep_to_their_dialects():
    for seed in range(400):
        steps = MQTT.conversation(Random(seed), HINTS)
        assert steps == MQTT.conversation(Random(seed), HINTS)
        openings = {}
        for step in steps:
            if isinstance(step, Wait):
                assert 0 < step.seconds < 7300
            elif isinstance(step, Open):
                openings[step.connection] = None
            elif isinstance(step, Send):
                assert_sound(step.message)
                opening = openings[step.connection] = openings[step.connection] or step.message
                assert MQTT.is_opening(opening)
                assert MQTT.adapt(step.message, opening) == step.message


@seeded
@given(messages(), rngs)
def test_simplifications_come_to_an_end(message, rng):
    for _ in range(500):
        simpler = list(islice(MQTT.simplifications(message), 30))
        if not simpler:
            return
        message = rng.choice(simpler)
        assert_sound(message)
    pytest.fail(f"still simplifying {message}")


@seeded
@given(messages())
def test_every_field_can_be_set_to_itself_and_to_a_neighbour(message):
    fields = MQTT.fields(message)
    assert len({field.path for field in fields}) == len(fields)
    for path, value, *_ in fields[:60]:
        same = MQTT.with_field(message, path, value)
        assert same is not None, path
        if not path.endswith("reason"):  # Setting an implied reason writes it out.
            assert MQTT.encode(same) == MQTT.encode(message), path
        near = value ^ 1 if isinstance(value, int) else value[:20] + b"\xff"
        changed = MQTT.with_field(message, path, near)
        assert_sound(changed)
        if not path.endswith((".id", "level", "level_byte")):
            assert (path, near) in [field[:2] for field in MQTT.fields(changed)]


json_values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-1, 70_000)
    | st.floats()
    | st.sampled_from(["", "00", "newest", "topic", "user_property", "topic_alias", "\ud800"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(
            st.sampled_from(["hex", "repeat", "times", "echo", "of", "topic", "qos", "cut"]),
            inner,
            max_size=2,
        )
    ),
    max_leaves=5,
)


@settings(seeded, max_examples=400)
@given(messages(), rngs, json_values)
def test_an_edited_message_is_refused_or_works(message, rng, value):
    key = rng.choice([*message.fields, "overrides", "level", "properties"])
    edited = Message(message.kind, {**message.fields, key: value})
    try:
        MQTT.check(edited)
    except CoachError as error:
        assert str(error).startswith(message.kind)
    else:
        assert_sound(edited)
        assert_sound(MQTT.mutate(edited, rng, HINTS))
