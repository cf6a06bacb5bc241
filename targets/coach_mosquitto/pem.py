"""PEM files. Unless one is odd on purpose, any of them fit together."""

from collections.abc import Callable, Mapping
from random import Random

from attrs import evolve

from coach_mosquitto.access import USERS
from coach_mosquitto.chance import FATAL, pick
from coach_plugins.tls import Identity, authority, dh_parameters, issue, revocation_list
from coverage_coach import File, Hints, Tls


def server() -> Identity:
    """Valid under each name by which loopback can be dialled."""
    return issue("localhost", ("localhost", "127.0.0.1", "::1"))


def revoked_client() -> Identity:
    return issue(USERS[0], ("revoked.test",))


def stranger() -> Identity:
    return issue(USERS[0], issuer=authority("Another CA"))


def presenting(identity: Identity) -> Tls:
    return Tls(identity.certificate, identity.key)


#: For each format: the file that fits the others, and one that is well-formed but does not.
_CONTENTS: Mapping[str, tuple[Callable[[], str], Callable[[], str]]] = {
    "certificate": (lambda: server().certificate, lambda: stranger().certificate),
    "key": (lambda: server().key, lambda: stranger().key),
    "ca": (lambda: authority().certificate, lambda: authority("Another CA").certificate),
    "crl": (
        lambda: revocation_list(revoked_client()),
        lambda: revocation_list(issuer=authority("Another CA")),
    ),
    "dhparam": (dh_parameters, lambda: server().key),
}
PEM_FORMATS = tuple(_CONTENTS)


def fitting_file(format: str) -> File:
    return File(f"{format}.pem", _CONTENTS[format][0]().encode(), format)


def pem_file(format: str, rng: Random, hints: Hints) -> bytes:
    return _spoilt(format, rng) if rng.random() < 2 * FATAL else fitting_file(format).data


def at_times_spoilt(files: list[File], rng: Random) -> tuple[File, ...]:
    victim = pick(rng, files) if rng.random() < FATAL / 2 else None
    return tuple(evolve(f, data=_spoilt(f.format, rng)) if f is victim else f for f in files)


def _spoilt(format: str, rng: Random) -> bytes:
    fitting, unfitting = _CONTENTS[format]
    return pick(rng, (unfitting(), fitting()[:100])).encode()
