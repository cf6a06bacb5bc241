"""More listeners, and TLS or framing on the listener that was declared last."""

from collections.abc import Sequence
from functools import cache
from random import Random

from attrs import evolve

from coach_mosquitto.access import USERS, psk_file, psk_of
from coach_mosquitto.chance import FATAL, pick, times, usual
from coach_mosquitto.engines import engine_options
from coach_mosquitto.pem import (
    at_times_spoilt,
    fitting_file,
    presenting,
    revoked_client,
    server,
    stranger,
)
from coach_plugins.framing import ORIGIN, proxy_header, websocket
from coach_plugins.tls import issue
from coverage_coach import File, Framing, Hints, Option, Setup, Tls

#: Enough for two setups in one launch to collide only rarely.
_PORTS = range(1884, 1984)

_LISTENERS = ("{} 127.0.0.1", "{} ::1", "{}", "0 {}.sock", "{} localhost", "{} # any address")
_BAD_LISTENERS = ("0", "65536", "1883 127.0.0.1", "0 missing/a.sock", "0 " + "a" * 108)

PSK_HINT = Option("psk_hint", "hint")
IDENTITY_AS_NAME = Option("use_identity_as_username", "true")
_SUBJECT_AS_NAME = Option("use_subject_as_username", "true")

#: Whether clients upgrade to WebSocket, and the version of their PROXY header, if any.
_FRAMINGS = ((True, 0),) * 7 + ((False, 1),) * 2 + ((False, 2),) * 4 + ((True, 1), (True, 2))
_TRUSTING_THE_PROXY = (
    Option("proxy_protocol_v2_require_tls", "true"),
    Option("require_certificate", "true"),
    IDENTITY_AS_NAME,
)


def socket_setup(rng: Random, plain: bool) -> Setup:
    if plain:
        return Setup((Option("listener", _LISTENERS[0].format(_PORTS[0])),))
    if rng.random() < FATAL / 2:
        return Setup((Option("listener", pick(rng, _BAD_LISTENERS)),))
    ports = rng.sample(_PORTS, len(times(rng, 1, 2)))
    return Setup(tuple(Option("listener", usual(rng, _LISTENERS).format(port)) for port in ports))


def framing_setup(rng: Random, plain: bool) -> Setup:
    """WebSocket, a PROXY header of either version, or both. At most one of them is odd."""
    upgraded, version = (True, 0) if plain else pick(rng, _FRAMINGS)
    options = [Option("protocol", "websockets" if upgraded else "mqtt")]
    framing = Framing()
    if upgraded:
        framing = websocket(usual(rng, ("mqtt", "mqttv3.1")), rng, plain or bool(version))
        if not plain and rng.random() < 0.2:
            options.append(Option("websockets_origin", ORIGIN))
    if version:
        options.append(Option("enable_proxy_protocol", str(version)))
        framing = evolve(framing, header=proxy_header(version, rng, upgraded, usual(rng, USERS)))
    if version == 2:
        # The header says what the proxy saw of the client's TLS.
        options += [option for option in _TRUSTING_THE_PROXY if rng.random() < 0.2]
    return Setup(tuple(options), framing=framing)


def tls_setup(rng: Random, plain: bool) -> Setup:
    if plain:
        # The client's certificate is asked for only once an option requires it.
        return certificate_setup()
    return _psk_setup(rng) if rng.random() < 0.3 else _varied_certificate_setup(rng)


@cache
def certificate_setup() -> Setup:
    files = tuple(fitting_file(format) for format in ("ca", "certificate", "key"))
    names = ("cafile", "certfile", "keyfile")
    options = tuple(Option(name, file.name) for name, file in zip(names, files, strict=True))
    return Setup(options, files, presenting(issue(USERS[0])))


def psk_client(rng: Random) -> Tls:
    identity = usual(rng, USERS)
    key = psk_of(identity)
    if rng.random() < 0.08:
        identity, key = pick(rng, ((identity, psk_of("wrong")), ("unknown", key), ("\x01", key)))
    return Tls(psk_identity=identity, psk=key, max_version="1.2" if rng.random() < 0.7 else "1.3")


def _psk_setup(rng: Random) -> Setup:
    options = [PSK_HINT, Option("psk_file", "psk")]
    if rng.random() < 0.5:
        options.append(IDENTITY_AS_NAME if rng.random() > FATAL else _SUBJECT_AS_NAME)
    return Setup(tuple(options), (File("psk", psk_file(rng, Hints()), "psk"),), psk_client(rng))


def _varied_certificate_setup(rng: Random) -> Setup:
    base = certificate_setup()
    options, files = list(base.options), list(base.files)
    required = rng.random() < 0.7
    if required:
        options.append(Option("require_certificate", "true"))
    # A client that is not asked for its certificate has no name, and is refused.
    if rng.random() < (0.7 if required else 0.08):
        options.append(usual(rng, (IDENTITY_AS_NAME, _SUBJECT_AS_NAME)))
    for option, format, odds in (("crlfile", "crl", 0.35), ("dhparamfile", "dhparam", 0.05)):
        if rng.random() < odds:
            files.append(fitting_file(format))
            options.append(Option(option, files[-1].name))
    if rng.random() < 0.1:
        options += engine_options(rng)
    client = (
        pick(rng, _odd_clients()) if rng.random() < 0.13 else presenting(issue(pick(rng, USERS)))
    )
    if rng.random() < 0.4:
        client = evolve(client, max_version="1.2")
    return Setup(tuple(options), at_times_spoilt(files, rng), client)


@cache
def _odd_clients() -> Sequence[Tls]:
    unusable_names = (issue(name) for name in (None, "a\0b", "a\x01b", "a+b"))
    untrusted = (issue(USERS[0], expired=True), revoked_client(), stranger())
    return (Tls(), *map(presenting, (*unusable_names, *untrusted, server())))
