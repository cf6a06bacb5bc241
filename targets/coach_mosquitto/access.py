"""The files that say who may connect and what they may do: ACL, password and PSK."""

import hashlib
from base64 import b64encode
from collections.abc import Sequence
from functools import cache
from random import Random

from coach_mosquitto.chance import FATAL, pick, times, usual
from coach_mosquitto.config import included, text_file
from coach_mqtt.names import CREDENTIALS, FILTERS
from coverage_coach import File, Hints, Option, Setup

USERS = tuple(user for user, _ in CREDENTIALS)

#: Longer than any MQTT string.
_OVERLONG = "a" * 65536

_ACCESS = ("", "readwrite ", "read ", "write ", "deny ", "readwrite   ")
_PATTERNS = ("client/%c", "user/%u", "%u/%c/#", "+/%c", "+/%u", "a/#", "#", "%c/%c/%u/%u", "a/%x/%")
_BAD_ACL_LINES = (
    "topic",
    "pattern",
    "user",
    "topic never a/b",
    "topic read a/#/b",
    "pattern write a+/%c",
    "group staff",
    "topic\tread\ta/b",
)
_SALT = b"twelve bytes"


def file_setup(rng: Random, plain: bool) -> Setup:
    if plain:
        passwords = "".join(f"{user}:{_hashes(password)[0]}\n" for user, password in CREDENTIALS)
        return Setup(
            (Option("acl_file", "acl"), Option("password_file", "password")),
            (
                File("acl", b"pattern readwrite #\n", "acl"),
                File("password", passwords.encode(), "password"),
            ),
        )
    options, files = [], []
    both = (("acl", acl_file), ("password", password_file))
    for kind, write in pick(rng, (both, both[:1], both[1:])):
        options.append(Option(f"{kind}_file", kind))
        files.append(File(kind, write(rng, Hints()), kind))
    setup = Setup(tuple(options), tuple(files))
    return included(setup, rng) if rng.random() < 0.1 else setup


def acl_file(rng: Random, hints: Hints) -> bytes:
    """Rules before the first `user` line are for anonymous clients; patterns are for all."""
    lines = []
    sections = [f"user {pick(rng, (*USERS, 'nobody'))}" for _ in times(rng, 0, 3)]
    for heading in ("", *sections):
        lines.append(heading)
        for _ in times(rng, 0, 3):
            lines.append(f"topic {pick(rng, _ACCESS)}{usual(rng, FILTERS)}")
        if rng.random() < 0.4:
            lines.append("topic #")
    if rng.random() < 0.6:
        lines += [f"pattern {pick(rng, _ACCESS)}{pick(rng, _PATTERNS)}" for _ in times(rng, 1, 4)]
    if rng.random() < FATAL:
        lines.append(pick(rng, _BAD_ACL_LINES))
    elif hints.words and rng.random() < FATAL:
        word = pick(rng, hints.words).decode(errors="surrogateescape")
        lines.append(pick(rng, ("{} a/b", "topic {} a/b", "topic {}", "user {}")).format(word))
    return text_file(lines, rng)


def password_file(rng: Random, hints: Hints) -> bytes:
    lines = []
    for user, password in CREDENTIALS:
        if rng.random() < 0.93:
            stored = _hashes(password if rng.random() < 0.95 else "another")
            lines.append(f"{user}:{pick(rng, stored)}")
    if rng.random() < 0.12:
        # Release 2.0 warns about an entry that it cannot use, and starts without it.
        for _ in times(rng, 1, 6):
            lines.append(f"{pick(rng, ('carol', 'dave', *USERS))}:{pick(rng, _bad_hashes())}")
    return _entries(lines, rng)


def psk_file(rng: Random, hints: Hints) -> bytes:
    lines = []
    for user in USERS:
        key = psk_of(user).hex()
        if rng.random() < FATAL:
            key = pick(rng, (key.upper(), "00" + key, key * 40, ""))
        lines.append(f"{user}:{key}")
    if rng.random() < FATAL / 2:
        lines.append("carol:not hex")
    return _entries(lines, rng)


def psk_of(identity: str) -> bytes:
    return hashlib.sha256(identity.encode()).digest()[:16]


def _entries(lines: list[str], rng: Random) -> bytes:
    """Password and PSK files share one syntax, `name:value`."""
    if rng.random() < 0.1:
        odd = ("no colon", "empty:", ":", ":00", "blank: ", " spaced : 00 ", "three:00:00")
        lines.append(pick(rng, (*odd, *lines)))
    if rng.random() < 0.02:
        lines.append(pick(rng, (f"{_OVERLONG}:00", f"long:{_OVERLONG}")))
    return text_file(lines, rng)


@cache
def _hashes(password: str) -> Sequence[str]:
    """Salted SHA-512, then PBKDF2 with few iterations, since every login computes them."""
    secret, salt = password.encode(), _base64(_SALT)
    return (
        f"$6${salt}${_base64(hashlib.sha512(secret + _SALT).digest())}",
        *(
            f"$7${n}${salt}${_base64(hashlib.pbkdf2_hmac('sha512', secret, _SALT, n))}"
            for n in (1, 3)
        ),
    )


@cache
def _bad_hashes() -> Sequence[str]:
    """The clear text, and each kind of hash with one part spoilt or cut off there."""
    password = CREDENTIALS[0][1]
    bad = [password]
    for good in _hashes(password)[:2]:
        parts = good.split("$")
        for at in range(1, len(parts)):
            bad.append("$".join([*parts[:at], ""]))
            bad += ["$".join([*parts[:at], wrong, *parts[at + 1 :]]) for wrong in ("!", "AAAA")]
    return bad


def _base64(data: bytes) -> str:
    return b64encode(data).decode()
