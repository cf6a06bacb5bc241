"""Bridges: the broker dials another broker, which the player plays."""

from collections.abc import Sequence
from functools import cache
from random import Random

from attrs import evolve

from coach_mosquitto.access import USERS, psk_of
from coach_mosquitto.chance import FATAL, pick, times, usual
from coach_mosquitto.config import included
from coach_mosquitto.engines import engine_options
from coach_mosquitto.pem import at_times_spoilt, fitting_file, presenting, server, stranger
from coach_mqtt.names import FILTERS
from coach_plugins.tls import Identity, OcspAnswer, issue, ocsp_response
from coverage_coach import PEER_PORT, Option, Setup, Tls

_PEER = f"127.0.0.1:{PEER_PORT}"
_REFUSING = f"127.0.0.1:{PEER_PORT + 1}"

#: The broker moves on to the next address after a failure, and keeps trying the first.
_OTHER_ADDRESSES = (
    f"{_REFUSING} {_PEER}",
    f"{_PEER} {_PEER}",
    f"localhost:{PEER_PORT}",
    f"{_PEER} {_REFUSING}",
    f"::1:{PEER_PORT} {_PEER}",
    f"{_PEER} # comment",
)

_DIRECTIONS = ("both", "in", "out")
_PREFIXES = ('""', "a/", "x/", "a/b/", "/")
_ODD_TOPICS = ('"" both 1 a/b x/y', "a/# both # comment", "a/# in 1 # comment", "# out 1 a/ #")
_BAD_TOPICS = (
    "",
    "a/b sideways",
    "a/b both 3",
    "a/b both 0 +/ a/",
    "a/b both 0 a/ +/",
    "# both 0 a x/",
    "# both 0 a/ x",
    '"" both 0',
    '"" both 0 a/',
    "a/#/b both 0",
)


def peer_setup(rng: Random, plain: bool) -> Setup:
    if plain:
        options = Option("connection", "peer"), Option("address", _PEER)
        return Setup((*options, Option("topic", "# both 2")), dials=True)
    security = Setup()
    if rng.random() < 0.3:
        security = _psk(rng) if rng.random() < 0.15 else _certificates(rng)
    lines: list[Option] = []
    # Names must differ, also from those of another setup in the same launch.
    for number in rng.sample(range(100), 2 if rng.random() < 0.15 else 1):
        lines += (*_bridge(f"peer{number}", rng), *security.options)
    if rng.random() < FATAL:
        lines.append(Option("topic", pick(rng, _BAD_TOPICS)))
    setup = evolve(security, options=tuple(lines), dials=True)
    if security.files and rng.random() < 0.15:
        # Bridges use the engine of the default listener, in whose scope an included file starts.
        default_listener = Option("port", "1882"), *engine_options(rng)
        return included(evolve(setup, options=(*default_listener, *lines)), rng)
    return setup


def _bridge(name: str, rng: Random) -> list[Option]:
    address = usual(rng, _OTHER_ADDRESSES) if rng.random() < 0.3 else _PEER
    options = [Option("connection", name), Option("address", address)]
    options += [Option("topic", _topic(rng)) for _ in times(rng, 1, 3)]
    if rng.random() < 0.65:
        version = usual(rng, ("mqttv50", "mqttv31", "mqttv311"))
        options.append(Option("bridge_protocol_version", version))
    return options


def _topic(rng: Random) -> str:
    """`pattern [direction [qos [local-prefix [remote-prefix]]]]`"""
    if rng.random() < 0.08:
        return pick(rng, _ODD_TOPICS)
    pattern = "#" if rng.random() < 0.5 else usual(rng, FILTERS)
    words = pattern, usual(rng, _DIRECTIONS), pick(rng, "012")
    prefixes = usual(rng, _PREFIXES), usual(rng, _PREFIXES)
    return " ".join((*words, *prefixes)[: pick(rng, (1, 2, 3, 3, 3, 4, 5, 5, 5))])


def _psk(rng: Random) -> Setup:
    key = usual(rng, (psk_of(USERS[0]), b"\0" + psk_of(USERS[0])))
    options = Option("bridge_identity", USERS[0]), Option("bridge_psk", key.hex())
    theirs = key if rng.random() < 0.85 else psk_of("wrong")
    return Setup(options, tls=Tls(psk_identity=USERS[0], psk=theirs, max_version="1.2"))


def _certificates(rng: Random) -> Setup:
    files = {"bridge_cafile": fitting_file("ca")}
    if rng.random() < 0.5:
        files["bridge_certfile"] = fitting_file("certificate")
        files["bridge_keyfile"] = fitting_file("key")
    options = [Option(name, file.name) for name, file in files.items()]
    tls = presenting(server())
    if rng.random() < 0.4:
        options.append(Option("bridge_require_ocsp", "true"))
        answer = usual(rng, (*OcspAnswer, None))
        tls = evolve(tls, ocsp_response=ocsp_response(server(), answer) if answer else b"")
    elif rng.random() < 0.7:
        tls = presenting(pick(rng, _peer_identities()))
    if rng.random() < 0.3:
        tls = evolve(tls, max_version="1.2")
    return Setup(tuple(options), at_times_spoilt(list(files.values()), rng), tls)


@cache
def _peer_identities() -> Sequence[Identity]:
    """Each way to name a host, rightly and wrongly. A wildcard can stand for an address's start."""
    hosts = ("127.0.0.1", "*.0.0.1", "localhost", "elsewhere.test", "*.test", "*x.0.0.1")
    return (
        *(issue(host) for host in (*hosts, None)),
        *(issue("peer", (host,)) for host in (*hosts, "::1", "127.0.0.2", "peer@elsewhere.test")),
        issue("127.0.0.1", expired=True),
        stranger(),
    )
