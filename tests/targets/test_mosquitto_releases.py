"""Other releases through the same adapter, and the listeners that 2.1 adds."""

from random import Random

import pytest
from attrs import evolve

from coach_mosquitto import source
from coverage_coach import (
    CoachError,
    Ending,
    Message,
    Open,
    Option,
    Scenario,
    Send,
    Source,
    Wait,
    format_scenario,
    parse_scenario,
)
from coverage_coach.composing.composition import Composition

CONNECT = Send("a", Message("CONNECT", {"client_id": "a"}))
CONNACK = b"\x20\x02\x00\x00"


@pytest.fixture(scope="module")
def newer():
    return Composition("mosquitto@2.1.2").subject(None, (), analyse=False)


@pytest.fixture(scope="module")
def player(newer):
    executor = Composition("mosquitto@2.1.2").executor(newer)
    yield executor
    executor.close()


def framed(subject, seed, *steps, plain=False):
    setup, launch = (
        subject.target.setup(Source.FRAMING, Random(seed), plain),
        subject.target.baseline(),
    )
    launch = evolve(launch, options=launch.options + setup.options)
    return Scenario(launch, (Open("a", framing=setup.framing), CONNECT, *steps))


def test_only_a_release_with_built_in_framing_offers_it(newer, mosquitto):
    assert Source.FRAMING in newer.target.facilities
    assert Source.FRAMING not in mosquitto.target.facilities


@pytest.mark.parametrize("size", [1, 200, 70_000])
def test_a_message_comes_back_over_websocket(newer, player, size):
    subscribe = Send("a", Message("SUBSCRIBE", {"filters": [{"topic": "t"}]}))
    publish = Send(
        "a", Message("PUBLISH", {"topic": "t", "payload": "x" * size}), split_at=8 + size
    )
    replies = player.replay(framed(newer, 0, subscribe, publish, plain=True)).replies
    echo = b"".join(reply.data for reply in replies if reply.step == 3)
    assert replies[0].data == CONNACK
    assert echo == newer.grammar.encode(publish.message)


def test_every_kind_of_framing_lets_some_clients_in_and_not_others(newer, player):
    outcomes = set()
    for seed in range(200):
        scenario = framed(newer, seed)
        assert parse_scenario(format_scenario(scenario).encode(), newer.grammar, "") == scenario
        execution, framing = player.search(scenario), scenario.steps[0].framing
        assert execution.ending is not Ending.REFUSED_TO_START
        version = framing.header and (1 if framing.header.endswith(b"\r\n") else 2)
        served = any(reply.data == CONNACK for reply in execution.replies)
        outcomes.add((bool(framing.upgrade), version or 0, served))
    alone = {(*kind, served) for kind in ((True, 0), (False, 1), (False, 2)) for served in (0, 1)}
    assert outcomes >= alone | {(True, 1, True), (True, 2, True)}


def scripted(subject, script, *steps):
    launch, plain = subject.target.baseline(), subject.target.setup(Source.MODULE, Random(0), True)
    lines = tuple(Option(f"plugin_opt_{key}", value) for key, value in script.items())
    return Scenario(evolve(launch, options=launch.options + plain.options + lines), steps)


def test_a_module_restores_a_session(newer, player):
    resume = Send("a", Message("CONNECT", {"client_id": "a", "clean_start": False}))
    for verb, present in (("restore", 1), ("restore_and_undo", 0)):
        scenario = scripted(newer, {"on_restore": f"{verb} a t 1 1"}, Open("a"), resume)
        assert player.replay(scenario).replies[0].data[:4] == bytes((0x20, 2, present, 0))


def test_a_module_puts_off_a_login(newer, player):
    script = {"login": "delay", "on_tick": "complete a 0"}
    replies = player.replay(scripted(newer, script, Open("a"), CONNECT, Wait(2))).replies
    assert (replies[0].step, replies[0].data) == (2, CONNACK)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["mosquitto@0.0.1"], "no checksum is known for mosquitto 0.0.1, only for 2.0.11"),
        (["mosquitto@../x"], "'../x' is no version of mosquitto"),
        (["mosquitto@"], "'' is no version of mosquitto"),
        (["mosquitto@2.1.2", "--source", "."], "either mosquitto@2.1.2 or --source"),
    ],
)
def test_a_bad_version_is_refused(coach, arguments, cause):
    assert cause in coach.refusal("run", *arguments)


def test_apts_index_gives_the_hash_of_a_version_not_known_here(monkeypatch):
    name = "mosquitto_2.0.99.orig.tar.gz"
    sums = {name: "2" * 64, f"{name}.asc": "1" * 64}
    index = f"Files:\n {'0' * 32} 9 {name}\nChecksums-Sha256:\n"
    index += "".join(f" {sha256} 9 {file}\n" for file, sha256 in reversed(sums.items()))
    answers = {"apt-cache": index, "apt-get": "file:/mirror/debian/"}
    monkeypatch.setattr(source, "_apt", lambda program, *_: answers[program])
    ((_, address, sha256),) = source._places("2.0.99")
    assert (address, sha256) == (f"file:/mirror/debian/pool/main/m/mosquitto/{name}", "2" * 64)
    with pytest.raises(CoachError, match="no checksum is known"):
        source._places("2.0.9")
