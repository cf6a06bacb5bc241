"""The adapter's setups and files, judged by what the real broker makes of them."""

import hashlib
import os
import subprocess
import sys
from random import Random

import pytest
from attrs import evolve

from coach_mosquitto import Mosquitto, access, persistence
from coach_mosquitto.modules import build_modules, has_stub
from coach_mosquitto.modules.library import ENTRY_POINTS, module_name
from coach_mosquitto.pem import fitting_file, presenting, revoked_client, server, stranger
from coach_mqtt.names import CREDENTIALS
from coach_plugins.tls import OcspAnswer, issue, ocsp_response
from coverage_coach import (
    Accept,
    CoachError,
    Ending,
    File,
    Hints,
    Open,
    Option,
    Scenario,
    Send,
    Setup,
    Source,
    Tls,
    Wait,
)

TARGET = Mosquitto()
USER, PASSWORD = CREDENTIALS[0]
ACCEPTED, RESUMED, NOT_AUTHORISED = b"\x20\x02\x00\x00", b"\x20\x02\x01\x00", b"\x20\x02\x00\x05"
SUBSCRIBED = b"\x90\x03\x00\x01\x00"


def string(text):
    return len(text).to_bytes(2) + text.encode()


def packet(first, *parts):
    body = b"".join(parts)
    return bytes([first, len(body)]) + body


def connect(password=PASSWORD, clean=True):
    head = string("MQTT") + bytes([4, 0xC0 | clean << 1, 0, 0])
    return packet(0x10, head, string("c1"), string(USER), string(password))


def connect_v5(properties=b""):
    return packet(
        0x10, string("MQTT"), bytes([5, 2, 0, 0, len(properties)]), properties, string("c1")
    )


def publish(topic, payload):
    return packet(0x30, string(topic), payload)


SUBSCRIBE = packet(0x82, b"\x00\x01", string("#"), b"\x00")


def options(*lines):
    return tuple(Option(*line.split(" ", 1)) for line in lines)


def launch(setup):
    baseline = TARGET.baseline()
    return evolve(baseline, options=baseline.options + setup.options, files=setup.files)


def stub(*script, name="v5.so"):
    return Setup(options(f"plugin modules/{name}", *(f"plugin_opt_{line}" for line in script)))


@pytest.fixture
def talk(mosquitto, executor):
    """What one client reads after sending some packets."""

    def talk(setup, *packets, then=()):
        sends = [Send("a", m) for m in mosquitto.grammar.decode(b"".join(packets))]
        opened = Open("a", tls=None if setup.dials else setup.tls)
        execution = executor.search(Scenario(launch(setup), (opened, *sends, *then)))
        return b"".join(reply.data for reply in execution.replies)

    return talk


@pytest.fixture
def is_dialled(executor):
    """Whether a bridge gets as far as sending its CONNECT."""

    def is_dialled(setup):
        execution = executor.search(Scenario(launch(setup), (Accept("peer", setup.tls),)))
        return b"".join(reply.data for reply in execution.replies).startswith(b"\x10")

    return is_dialled


@pytest.mark.parametrize("facility", TARGET.facilities)
def test_the_plain_setup_and_most_random_ones_serve_a_client(talk, facility):
    rng = Random(1)
    assert talk(TARGET.setup(facility, rng, plain=True), connect()).startswith(ACCEPTED)
    answered = [talk(TARGET.setup(facility, rng), connect())[:4] == ACCEPTED for _ in range(400)]
    assert 0.8 <= sum(answered) / len(answered) < 1


def test_a_seed_gives_the_same_bytes_in_any_process():
    script = """
from random import Random
from coach_mosquitto import Mosquitto
from coverage_coach import Hints
target, rng = Mosquitto(), Random(1)
for _ in range(100):
    print([target.setup(facility, rng) for facility in target.facilities])
    print([target.side_file(format, "f", rng, Hints([b"w"])) for format in target.file_formats])
"""

    def digest(hash_seed):
        variables = {**os.environ, "PYTHONHASHSEED": hash_seed}
        output = subprocess.check_output([sys.executable, "-c", script], env=variables)
        return hashlib.sha256(output).digest()

    assert digest("1") == digest("2")


@pytest.mark.parametrize("format", TARGET.file_formats)
def test_side_files_vary_and_take_any_hints(format):
    rng, hints = Random(1), Hints([b"", b"\xff{}", b"a\nb"], [-1])
    files = {TARGET.side_file(format, "name", rng, hints) for _ in range(300)}
    assert len(files) > 1
    assert {(file.name, file.format) for file in files} == {("name", format)}


def test_an_unknown_facility_or_format_is_named():
    with pytest.raises(CoachError, match="no facility 'clock'"):
        TARGET.setup(Source.CLOCK, Random())
    with pytest.raises(CoachError, match="no file format 'yaml'"):
        TARGET.side_file("yaml", "f", Random(), Hints())


def test_a_config_holds_any_bytes():
    (config,) = TARGET.config_files((Option("bare"), Option("name", "a \udcff")))
    assert (config.name, config.data) == (TARGET.baseline().arguments[-1], b"bare\nname a \xff\n")


def test_only_a_sound_hash_of_the_right_password_admits(talk):
    def storing(stored):
        return Setup(options("password_file p"), (File("p", f"{USER}:{stored}\n".encode()),))

    for stored in access._hashes(PASSWORD):
        assert talk(storing(stored), connect()) == ACCEPTED
        assert talk(storing(stored), connect("wrong")) == NOT_AUTHORISED
    for stored in access._bad_hashes():
        assert talk(storing(stored), connect()) == NOT_AUTHORISED


def test_random_acls_both_allow_and_deny_what_clients_send(talk):
    rng, delivered = Random(1), 0
    for _ in range(100):
        setup = Setup(options("acl_file acl"), (TARGET.side_file("acl", "acl", rng, Hints()),))
        delivered += b"hello" in talk(setup, connect(), SUBSCRIBE, publish("a/b", b"hello"))
    assert 15 < delivered < 85


@pytest.mark.parametrize("version", persistence.VERSIONS)
def test_each_database_version_restores_sessions_and_messages(talk, version):
    rng, replies = Random(version), []
    for _ in range(30):
        writer = persistence._Writer(version, rng)
        writer.fill()
        database = File(persistence.DATABASE_NAME, b"".join(writer.pieces))
        setup = Setup(options("persistence true"), (database,))
        replies.append(talk(setup, connect(clean=False), SUBSCRIBE))
    assert sum(reply[:4] in (RESUMED, ACCEPTED) for reply in replies) > 25
    assert any(b"saved" in reply.partition(SUBSCRIBED)[2] for reply in replies)
    # Before version 5 a session has no expiry interval, and the broker resumes none without one.
    queued = any(r.startswith(RESUMED) and b"saved" in r.partition(SUBSCRIBED)[0] for r in replies)
    assert queued == (version >= 5)


def test_only_a_trusted_client_certificate_admits(talk):
    plain = TARGET.setup(Source.TLS, Random(), plain=True)
    strict = Setup(
        plain.options + options("require_certificate true", "crlfile crl.pem"),
        (*plain.files, fitting_file("crl")),
    )
    assert talk(evolve(strict, tls=plain.tls), connect()) == ACCEPTED
    untrusted = revoked_client(), stranger(), issue(USER, expired=True)
    for tls in (Tls(), *map(presenting, untrusted)):
        assert talk(evolve(strict, tls=tls), connect()) == b""


@pytest.mark.parametrize(
    ("engine", "reply"),
    [("engine", ACCEPTED), ("engine-without-pin", b""), ("engine-without-commands", b"")],
)
def test_an_engine_holds_the_key(talk, engine, reply):
    plain = TARGET.setup(Source.TLS, Random(), plain=True)
    more = options(
        f"tls_engine {engine}", "tls_keyform engine", "tls_engine_kpass_sha1 " + "5a" * 20
    )
    assert talk(evolve(plain, options=plain.options + more), connect()) == reply


def test_most_bridges_reach_the_player_at_once(is_dialled):
    rng = Random(1)
    assert is_dialled(TARGET.setup(Source.PEER, rng, plain=True))
    setups = [TARGET.setup(Source.PEER, rng) for _ in range(150)]
    reached = [setup.tls for setup in setups if is_dialled(setup)]
    assert len(reached) > 90
    assert {bool(tls.psk) for tls in reached if tls} == {False, True}


@pytest.mark.parametrize("answer", OcspAnswer)
def test_a_bridge_takes_only_a_good_ocsp_response(is_dialled, answer):
    plain = TARGET.setup(Source.PEER, Random(), plain=True)
    setup = Setup(
        plain.options + options("bridge_cafile ca.pem", "bridge_require_ocsp true"),
        (fitting_file("ca"),),
        evolve(presenting(server()), ocsp_response=ocsp_response(server(), answer)),
    )
    assert is_dialled(setup) == (answer is OcspAnswer.GOOD)


@pytest.mark.parametrize("version", [2, 3, 4, 5])
class TestEachInterface:
    def test_login(self, talk, version):
        assert talk(stub("login deny", name=module_name(version)), connect()) == NOT_AUTHORISED

    def test_answers_come_in_turn(self, talk, version):
        sent = [publish("a", bytes([digit])) for digit in b"123"]
        reply = talk(
            stub("write allow deny", name=module_name(version)), connect(), SUBSCRIBE, *sent
        )
        assert reply == ACCEPTED + SUBSCRIBED + sent[0] + sent[2]

    def test_pre_shared_key(self, talk, version):
        tls = Tls(psk_identity="x", psk=b"\x11" * 16, max_version="1.2")
        for key, reply in (("11", ACCEPTED), ("22", b"")):
            script = stub(f"key {key * 16}", name=module_name(version)).options
            assert talk(Setup(options("psk_hint h") + script, tls=tls), connect()) == reply

    def test_only_optional_entry_points_may_be_missing(self, executor, version):
        def starts(entry):
            scenario = Scenario(launch(stub(name=module_name(version, entry))))
            return executor.search(scenario).ending is Ending.FINISHED

        optional = {"auth_unpwd_check", "auth_psk_key_get", "auth_start"} if version == 4 else set()
        assert set(filter(starts, ENTRY_POINTS[version])) == optional


@pytest.mark.parametrize("name", ["v4.so", "v5.so"])
def test_extended_authentication_takes_two_rounds(talk, name):
    method = b"\x15" + string("M")
    more = packet(0xF0, b"\x18\x04", method)
    reply = talk(stub("auth_start continue", "data 2", name=name), connect_v5(method), more)
    challenge = packet(0xF0, b"\x18\x09", method, b"\x16", string("xx"))
    assert reply.startswith(challenge)
    assert reply[len(challenge)] == 0x20
    assert reply[len(challenge) + 3] == 0


def test_the_stub_rewrites_publishes_and_kicks(talk):
    script = stub("on_message rewrite topic b", "on_message rewrite payload 2")
    assert talk(script, connect(), SUBSCRIBE, publish("a", b"1")).endswith(publish("b", b"xx"))
    script = stub("on_control publish answer 0 1 c1")
    assert talk(script, connect(), publish("$CONTROL/stub/v1", b"")) == ACCEPTED + publish(
        "answer", b"x"
    )
    script, administrative_action = stub("on_tick kick_id c1 0"), b"\xe0\x01\x98"
    assert not talk(script, connect_v5()).endswith(administrative_action)
    assert talk(script, connect_v5(), then=[Wait(2)]).endswith(administrative_action)


def test_an_action_that_sets_off_its_own_hook_comes_to_an_end(talk):
    script = stub("on_read publish a 0 1")
    reply = talk(script, connect(), SUBSCRIBE, publish("a", b""), then=[Wait(1)] * 12)
    assert reply.count(publish("a", b"x")) == 8


def test_no_script_line_breaks_the_stub(talk):
    verbs = "publish publish_copy rename rewrite log inspect properties topics text memory misuse"
    rng, words = Random(1), ["-", '""', "long", "malformed", "-1", "1", "99999", "topic", "payload"]
    for verb in [*verbs.split(), "register", "unregister", "nonsense"] * 8:
        action = " ".join([verb, *rng.choices(words, k=rng.randrange(15))])
        script = stub(f"on_init {action}", f"on_message {action}")
        assert talk(script, connect(), publish("a", b"1"), b"\xc0\x00") == ACCEPTED + b"\xd0\x00"


def test_headers_that_the_stub_cannot_use_cost_only_that_facility(mosquitto, tmp_path, monkeypatch):
    monkeypatch.setenv("COACH_CACHE", str(tmp_path / "cache"))
    (tmp_path / "include").mkdir()
    (tmp_path / "include" / "mosquitto.h").write_text("#error another interface\n")
    foreign = evolve(mosquitto.build, source_root=tmp_path)
    monkeypatch.setattr("coach_mosquitto.target.build_broker", lambda *_: foreign)
    target = Mosquitto()
    assert not has_stub(build_modules(target.build(None, ())))
    assert set(TARGET.facilities) - set(target.facilities) == {Source.MODULE}
