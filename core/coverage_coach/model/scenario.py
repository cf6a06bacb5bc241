"""The artifact: a launch, and ordered steps on named connections.

Every scenario ends the same way: after its last step the server gets SIGTERM, with the
connections as the steps left them, and runs its own shutdown code.

Ports are virtual. Whatever port a launch names, the executor gives the server a free loopback
port in its place. Paths are relative to a scratch folder, which is the server's working directory.
"""

from collections.abc import Mapping, Sequence
from typing import ClassVar, Literal

from attrs import field, frozen

type Json = bool | int | float | str | Sequence[Json] | Mapping[str, Json] | None

#: A server that dials this loopback port reaches the player (see `Accept`). Apart from the
#: server's own listeners, every other address refuses.
PEER_PORT = 11883

#: The scratch folder shows the modules that the adapter built under this name.
MODULES_FOLDER = "modules"

#: The wall clock at which every scenario starts: 2030-01-01 00:00:00 UTC.
EPOCH = 1_893_456_000


@frozen(cache_hash=True, unsafe_hash=True)
class Message:
    """One protocol message. Only the grammar gives `fields` a meaning, and nobody changes them."""

    kind: str
    fields: Mapping[str, Json] = field(factory=dict, hash=False)
    #: The grammar's own notes, such as the encoded bytes. Never stored or compared.
    memo: dict[str, object] = field(factory=dict, init=False, eq=False, repr=False)


@frozen
class Option:
    """One config setting. Order matters: many servers scope an option by those before it."""

    name: str
    value: str = ""


@frozen
class File:
    """A file in the scratch folder. `format` names the adapter's side-file format, if any."""

    name: str
    data: bytes
    format: str = ""


@frozen
class Tls:
    """The player's end of a TLS connection. It never checks the server's certificate."""

    certificate: str = ""
    key: str = ""
    psk_identity: str = ""
    psk: bytes = b""
    max_version: Literal["1.2", "1.3"] = "1.3"
    ocsp_response: bytes = b""


@frozen
class Framing:
    """What a client wraps around its messages. The server runs after each piece."""

    #: Sent first, before any TLS, as a PROXY header is.
    header: bytes = b""
    #: An HTTP request. With one, each later send is a binary WebSocket frame.
    upgrade: str = ""
    #: Sent as they are after the upgrade, such as pings or frames that break the rules.
    frames: tuple[bytes, ...] = ()


@frozen
class Step:
    """One action. After each, the server runs until it has nothing left to do.

    A step that cannot apply, such as a send on a connection that is closed, does nothing.
    """

    kind: ClassVar[str]


@frozen
class ConnectionStep(Step):
    connection: str


@frozen
class Open(ConnectionStep):
    """Connect to the server's nth listening socket, counted in the order it opened them."""

    kind = "open"
    listener: int = 0
    tls: Tls | None = None
    framing: Framing | None = None


@frozen
class Accept(ConnectionStep):
    """Play a peer: take the newest connection that the server made to `PEER_PORT`."""

    kind = "accept"
    tls: Tls | None = None


@frozen
class Send(ConnectionStep):
    """Send a message `times` times; the grammar gives each copy its own identifier.

    With `split_at`, the server runs once between the bytes before that offset and the rest.
    """

    kind = "send"
    message: Message
    times: int = 1
    split_at: int = 0


@frozen
class Stall(ConnectionStep):
    """Stop reading, so that the server's writes soon block; or start reading again."""

    kind = "stall"
    stalled: bool = True


@frozen
class Close(ConnectionStep):
    """`drain` half-closes, reads the last replies and closes. `reset` aborts the connection."""

    kind = "close"
    how: Literal["drain", "reset"] = "drain"


@frozen
class Wait(Step):
    """Let virtual time pass."""

    kind = "wait"
    seconds: int


@frozen
class Signal(Step):
    kind = "signal"
    name: str


@frozen
class Restart(Step):
    """Stop the server with SIGTERM if it still runs, and start it again on the same folder."""

    kind = "restart"


@frozen
class Reconfigure(Step):
    """Rewrite the config. The server notices only when it reloads or restarts."""

    kind = "reconfigure"
    options: tuple[Option, ...]


@frozen
class WriteFile(Step):
    kind = "write"
    file: File


@frozen
class Fault(Step):
    """Fail the nth call that the server's own code makes to `function` during the next step.

    As the last step it applies to the shutdown; in a launch, to the start-up.
    """

    kind = "fault"
    function: str
    nth: int = 1
    returns: int = 0
    errno: str = ""


@frozen(cache_hash=True)
class Launch:
    """How the server starts. `arguments` follow the program's name."""

    options: tuple[Option, ...] = ()
    files: tuple[File, ...] = ()
    arguments: tuple[str, ...] = ()
    variables: tuple[tuple[str, str], ...] = ()
    fault: Fault | None = None


@frozen
class Scenario:
    launch: Launch
    steps: tuple[Step, ...] = ()

    @property
    def injects_fault(self) -> bool:
        return self.launch.fault is not None or any(type(step) is Fault for step in self.steps)
