"""Random scripts for the stub. docs/mosquitto.md describes their language."""

from collections.abc import Mapping, Sequence
from random import Random

from attrs import evolve

from coach_mosquitto.access import USERS, psk_of
from coach_mosquitto.chance import FATAL, pick, times, usual
from coach_mosquitto.listeners import IDENTITY_AS_NAME, PSK_HINT, certificate_setup, psk_client
from coach_mosquitto.modules.library import ENTRY_POINTS, TWIN, module_name
from coach_mqtt.names import CLIENT_IDS, TOPICS
from coverage_coach import MODULES_FOLDER, Option, Setup

_EVENTS = (
    "reload",
    "access",
    "login",
    "auth_start",
    "auth_continue",
    "control",
    "message",
    "psk",
    "tick",
    "disconnect",
)

_DECISIONS = ("allow", "defer", "deny", "error")
_EXCHANGES = ("continue", "allow", "deny", "defer", "unsupported", "error")

#: The answers that make sense to each hook, and how often a script gives any.
_ANSWERS: Mapping[str, tuple[Sequence[str], float]] = {
    "login": (_DECISIONS, 0.12),
    "read": (_DECISIONS, 0.3),
    "write": (_DECISIONS, 0.3),
    "subscribe": (_DECISIONS, 0.3),
    "unsubscribe": (_DECISIONS, 0.3),
    "message": (_DECISIONS, 0.2),
    "control": (_DECISIONS, 0.3),
    "auth_start": (_EXCHANGES, 0.6),
    "auth_continue": (_EXCHANGES, 0.6),
    "reload": (("allow", "defer", "allow", "error"), 0.15),
    "suspend": (("error",), 0.04),
}

#: Where the broker can bear to lose a client, as it is in the middle of nothing else.
_QUIET_HOOKS = ("tick", "reload", "control")
_CLIENT_HOOKS = ("login", "message", "write", "subscribe", "read", "disconnect", "auth_start")

#: Clients' topics become control topics when they are mounted here.
_CONTROL_ROOT = "$CONTROL/stub/"
_MOUNTED = Option("mount_point", _CONTROL_ROOT)
_CONTROL_TOPICS = (_CONTROL_ROOT + TOPICS[0], "$CONTROL/", TOPICS[0], "-", '""', "long")

_NEW_NAMES = ("-", *USERS, "malformed", "a+b")

_BROKEN_MODULES = (
    "missing.so",
    module_name(99),
    *(module_name(v, entry) for v, entries in ENTRY_POINTS.items() for entry in entries),
)
_OPTIONAL_IN_V4 = ("auth_unpwd_check", "auth_psk_key_get", "auth_start")


def module_setup(rng: Random, plain: bool) -> Setup:
    if plain:
        return Setup((_load(module_name(5)),))
    if rng.random() < FATAL:
        return Setup((_load(pick(rng, _BROKEN_MODULES)),))
    setup = _listener(rng)
    options = list(setup.options)
    for name in (module_name(5), TWIN)[: 2 if rng.random() < 0.2 else 1]:
        version = pick(rng, (5, 5, 5, 5, 5, 4, 4, 3, 2))
        lacking = pick(rng, _OPTIONAL_IN_V4) if version == 4 and rng.random() < 0.2 else ""
        options.append(_load(name if version == 5 else module_name(version, lacking)))
        script = _script(version, setup, rng)
        options += [Option(f"plugin_opt_{key}", value) for key, value in script]
    return evolve(setup, options=tuple(options))


def _load(name: str) -> Option:
    return Option("plugin", f"{MODULES_FOLDER}/{name}")


def _listener(rng: Random) -> Setup:
    """Some hooks are called only for clients of a certain kind of listener."""
    kind = rng.random()
    if kind < 0.12:
        return Setup((PSK_HINT, IDENTITY_AS_NAME)[: pick(rng, (1, 2))], tls=psk_client(rng))
    if kind < 0.15:
        return certificate_setup()
    if kind < 0.25:
        return Setup((_MOUNTED,))
    return Setup()


def _script(version: int, listener: Setup, rng: Random) -> list[tuple[str, str]]:
    lines = []
    if version == 5 and rng.random() < 0.3:
        lines.append(("events", " ".join(e for e in _EVENTS if rng.random() < 0.6) or "none"))
    for hook, (answers, odds) in _ANSWERS.items():
        if rng.random() < odds:
            lines.append((hook, _answers(answers, rng)))
    if rng.random() < FATAL / 2:
        lines.append((pick(rng, ("init", "resume")), pick(rng, ("error", "allow error"))))
    if listener.tls and listener.tls.psk:
        key = psk_of(listener.tls.psk_identity).hex()
        lines.append(("key", key if rng.random() < 0.85 else pick(rng, ("zz", "00" + key))))
        if rng.random() < 0.3:
            lines.append(("psk", _answers(_DECISIONS, rng)))
    elif _MOUNTED in listener.options:
        lines += [("on_init", f"register control {_CONTROL_ROOT}{topic}") for topic in TOPICS[:3]]
    if IDENTITY_AS_NAME in listener.options and rng.random() < 0.3:
        # Such a listener skips the login hook, so the module names its clients later.
        lines.append(("on_write", f"rename {usual(rng, _NEW_NAMES)}"))
    if rng.random() < 0.3:
        lines.append(("data", pick(rng, ("0", "1", "300"))))
    for _ in times(rng, 0, 3):
        hooks, action = _action(rng)
        lines.append((f"on_{usual(rng, hooks)}", action))
    return lines


def _answers(answers: Sequence[str], rng: Random) -> str:
    return " ".join([usual(rng, answers) for _ in times(rng, 1, 3)])


def _action(rng: Random) -> tuple[Sequence[str], str]:
    """Something to do, and the hooks in which the interface allows it."""
    anywhere = (*_CLIENT_HOOKS, *_QUIET_HOOKS, "init")
    kind = rng.random()
    if kind < 0.3:
        topic = usual(rng, (*TOPICS[:4], "-"))
        qos, size = usual(rng, ("1", "2", "0", "3")), usual(rng, ("5", "0", "300", "-1"))
        client = usual(rng, ("-", *CLIENT_IDS, "nobody"))
        verb = pick(rng, ("publish", "publish_copy"))
        return (
            anywhere,
            f"{verb} {topic} {qos} {size} {client} {pick(rng, '01')} {pick(rng, '0123')}",
        )
    if kind < 0.45:
        verb, names = pick(rng, (("kick_id", CLIENT_IDS), ("kick_user", USERS)))
        return _QUIET_HOOKS, f"{verb} {pick(rng, ('-', *names, 'nobody'))} {pick(rng, '01')}"
    if kind < 0.53:
        return ("login", "write", "auth_start", "tick"), f"rename {pick(rng, _NEW_NAMES)}"
    if kind < 0.65:
        change = pick(rng, (f"topic {usual(rng, TOPICS)}", "payload 5", "properties 3", "retain 1"))
        return ("message",), f"rewrite {change}"
    if kind < 0.8:
        verb = pick(rng, ("register", "unregister"))
        event = "control" if rng.random() < 0.4 else pick(rng, (*_EVENTS, "unknown"))
        return ("init", "cleanup"), f"{verb} {event} {usual(rng, _CONTROL_TOPICS)}"
    if kind < 0.85:
        return anywhere, f"log {pick(rng, (1, 2, 4, 8, 16, 32, 64, 128, 0))} {pick(rng, (5, 2000))}"
    return anywhere, usual(rng, ("inspect", "properties", "topics", "text", "memory", "misuse"))
