"""The player's end of a connection."""

import os
import struct
from _socket import socket  # the wrapper in `socket` triples the cost of opening one
from errno import EINPROGRESS
from socket import (
    AF_INET,
    AF_UNIX,
    IPPROTO_TCP,
    SO_LINGER,
    SOCK_NONBLOCK,
    SOCK_STREAM,
    SOL_SOCKET,
    SOMAXCONN,
    TCP_CONGESTION,
    TCP_NODELAY,
)

from coach_plugins.framing import WebSocketEnd
from coverage_coach import Tls
lazy from coach_plugins.tls import TlsEndpoint

_LOOPBACK = "127.0.0.1"
_RESET_ON_CLOSE = struct.pack("ii", 1, 0)


class Connection:
    __slots__ = (
        "_pieces",
        "fd",
        "identity",
        "name",
        "socket",
        "stalled",
        "tls",
        "unsent",
        "websocket",
    )

    def __init__(
        self, name: str, end: socket, identity: int, tls: Tls | None, accepted: bool
    ) -> None:
        self.name, self.socket, self.fd = name, end, end.fileno()
        #: What the runtime knows it by: its listener, and its place among that one's connections.
        self.identity = identity
        self.stalled = False
        self.unsent = bytearray()
        self._pieces: list[bytes] = []
        self.websocket: WebSocketEnd | None = None
        self.tls: TlsEndpoint | None = None
        if tls:
            self.tls = TlsEndpoint(tls, server_side=accepted)

    def keep(self, data: bytes) -> None:
        self._pieces.append(data)

    def received(self) -> bytes:
        """Joined only when asked for: a flood comes in thousands of pieces."""
        whole = b"".join(self._pieces)
        self._pieces = [whole]
        return whole


def _tcp_socket() -> socket:
    """One that never waits for a timer, and leaves no port in TIME_WAIT."""
    made = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK)
    made.setsockopt(IPPROTO_TCP, TCP_NODELAY, 1)
    made.setsockopt(IPPROTO_TCP, TCP_CONGESTION, b"reno")
    made.setsockopt(SOL_SOCKET, SO_LINGER, _RESET_ON_CLOSE)
    return made


def listening_socket() -> socket:
    made = _tcp_socket()
    made.bind((_LOOPBACK, 0))
    made.listen(SOMAXCONN)
    return made


def dial(port: int, path: bytes, folder: int) -> socket | None:
    """Connect to a loopback port or, if that is 0, to a unix socket. None if nobody answers."""
    if port:
        made = _tcp_socket()
        error = made.connect_ex((_LOOPBACK, port))
    elif path:
        # The full path may be too long for an address.
        try:
            file = os.open(path, os.O_PATH, dir_fd=folder)
        except OSError:
            return None
        made = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK)
        error = made.connect_ex(f"/proc/self/fd/{file}")
        os.close(file)
    else:
        return None
    if error in (0, EINPROGRESS):
        return made
    made.close()
    return None


def take_waiting(listener: socket) -> list[socket]:
    waiting: list[socket] = []
    while True:
        try:
            fd, _ = listener._accept()  # type: ignore[attr-defined]
        except BlockingIOError:
            return waiting
        taken = socket(AF_INET, SOCK_STREAM, 0, fd)
        taken.setblocking(False)
        waiting.append(taken)
