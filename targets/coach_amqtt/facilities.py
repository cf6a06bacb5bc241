"""How to switch on each facility of the broker."""

import json
from functools import cache
from importlib.metadata import entry_points
from random import Random

lazy from argon2 import PasswordHasher

from coach_amqtt.config import ALLOW_ANONYMOUS
from coach_amqtt.serve import DEBUG_OPTION
from coach_mqtt.names import CLIENT_IDS, CREDENTIALS, FILTERS, TOPICS
from coach_plugins.framing import websocket
from coverage_coach import File, Option, Setup, Tls
lazy from coach_plugins.tls import authority, issue

_ADDRESSES = ("127.0.0.1:1884", "1884", ":1884", "[::1]:1884", "[::1]", "[::1", "localhost", "a:b")
_PASSWORD_FILE = "amqtt.plugins.authentication.FileAuthPlugin.password_file"
_ACCESS_LISTS = "amqtt.plugins.topic_checking.TopicAccessControlListPlugin"
_STUB = "coach_stub.Stub"
_EVENTS = (
    "post_start",
    "client_connected",
    "client_subscribed",
    "client_disconnected",
    "pre_shutdown",
)
_AUDITED_EVENTS = ("mqtt_packet_received", "mqtt_packet_received", "mqtt_packet_sent")
#: The broker keeps no session of a client that it let in as anonymous.
_NAMED_CLIENTS = Option(ALLOW_ANONYMOUS, "false")


def socket_setup(rng: Random, plain: bool) -> Setup:
    if plain:
        return Setup((Option("listeners.second.bind", _ADDRESSES[0]),))
    address = rng.choice(_ADDRESSES) if rng.random() < 0.6 else _ADDRESSES[0]
    kind = "external" if rng.random() < 0.15 else "tcp"
    settings = {"bind": json.dumps(address), "type": kind, "max_connections": rng.choice("012")}
    return Setup(tuple(Option(f"listeners.second.{key}", text) for key, text in settings.items()))


def framing_setup(rng: Random, plain: bool) -> Setup:
    # A library reads the frames, so wrong ones seldom matter to the broker's own code.
    framing = websocket("mqtt", rng, plain or rng.random() < 0.8)
    return Setup((Option("listeners.default.type", "ws"),), framing=framing)


def tls_setup(rng: Random, plain: bool) -> Setup:
    server, client = issue("localhost", ("localhost", "127.0.0.1")), issue("client")
    pems = {
        "cafile": authority().certificate,
        "certfile": server.certificate,
        "keyfile": server.key,
    }
    return Setup(
        options=(
            Option("listeners.default.ssl", "true"),
            *(Option(f"listeners.default.{key}", f"{key}.pem") for key in pems),
        ),
        files=tuple(File(f"{key}.pem", pem.encode()) for key, pem in pems.items()),
        tls=Tls() if plain or rng.random() < 0.5 else Tls(client.certificate, client.key),
    )


def file_setup(rng: Random, plain: bool) -> Setup:
    """Clients without a user name still get in, unless the setup also says otherwise."""
    passwords = File("passwords", password_file(rng, plain), "password")
    named = () if plain or rng.random() < 0.4 else (_NAMED_CLIENTS,)
    return Setup((Option(_PASSWORD_FILE, passwords.name), *named), (passwords,))


def password_file(rng: Random, plain: bool = False) -> bytes:
    lines = [f"{user}:{_hashed(password)}" for user, password in CREDENTIALS]
    if not plain and rng.random() < 0.4:
        user = rng.choice(CREDENTIALS)[0]
        lines.append(rng.choice(("", "# comment", user, f"{user}:clear", f"{user}:$6$salt$hash")))
    return "\n".join(lines).encode() + b"\n"


@cache
def _hashed(password: str) -> str:
    """With the least work that Argon2 allows, since every login pays it."""
    hasher = PasswordHasher(time_cost=1, memory_cost=8, parallelism=1)
    return hasher.hash(password, salt=b"coverage")


def module_setup(rng: Random, plain: bool) -> Setup:
    """Plugins that come with the broker, and the stub."""
    if plain:
        return Setup((Option(_STUB),))
    options = [Option(name) for name in _packaged_plugins() if rng.random() < 0.2]
    if rng.random() < 0.2:
        user = rng.choice((*dict(CREDENTIALS), "anonymous"))
        key = rng.choice(("acl", "publish_acl"))
        options.append(Option(f"{_ACCESS_LISTS}.{key}.{user}", json.dumps(rng.sample(FILTERS, 3))))
    if rng.random() < 0.3:
        hook = rng.choice(("login", "subscribe", "publish", "receive"))
        options.append(Option(f"{_STUB}.answers.{hook}", rng.choice(("deny", "defer"))))
    if rng.random() < 0.5 or not options:
        options.append(Option(f"{_STUB}.on.broker_{rng.choice(_EVENTS)}", json.dumps(_action(rng))))
    if rng.random() < 0.25:
        options.append(Option(f"{_STUB}.on.{rng.choice(_AUDITED_EVENTS)}", '["audit"]'))
    extras = (_NAMED_CLIENTS, Option(DEBUG_OPTION, "true"))
    return Setup((*options, *(option for option in extras if rng.random() < 0.35)))


@cache
def _packaged_plugins() -> list[str]:
    return sorted(
        entry.value.replace(":", ".") for entry in entry_points(group="amqtt.broker.plugins")
    )


def _action(rng: Random) -> list[object]:
    topic, client = rng.choice(TOPICS[:2] + TOPICS[-2:]), rng.choice(CLIENT_IDS)
    qos = rng.choice((None, 0, 1, 2, 3))
    actions: tuple[list[object], ...] = (
        ["broadcast_message", topic, "m", qos],
        ["retain_message", topic, rng.choice(("m", "")), qos],
        ["add_subscription", client, rng.choice(FILTERS[:4]), qos],
        ["inspect", client],
    )
    return rng.choice(actions)
