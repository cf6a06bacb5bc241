"""Plays the steps of one scenario."""

import os
import select
import signal
from _socket import socket
from collections.abc import Callable, Sequence
from contextlib import suppress
from socket import MSG_NOSIGNAL, SHUT_WR
from typing import Any

from coach_plugins.execution.board import DIALLED, Order
from coach_plugins.execution.connections import Connection, dial, take_waiting
from coach_plugins.execution.launches import PreparedLaunch, checked
from coach_plugins.execution.limits import Overtime
from coach_plugins.execution.server import Server, ToolFailure
from coach_plugins.execution.workspace import Workspace
from coach_plugins.framing import WebSocketEnd, frame
from coverage_coach import (
    START_UP,
    Accept,
    Close,
    CoachError,
    Ending,
    Fault,
    Framing,
    Open,
    Reconfigure,
    Reply,
    Restart,
    Send,
    Signal,
    Stall,
    Step,
    Subject,
    Wait,
    WriteFile,
)

#: Fits a new connection's window, so that the server sees the same pieces in every play.
_PIECE = 1 << 15
_READ_SIZE = 1 << 16
#: No kernel buffer fills with less. After more, the server may have been waiting for room.
_COULD_HAVE_BLOCKED = 256
#: Rounds of reading and running in one step: ends it if the server never stops talking.
_MOST_ROUNDS = 4096
#: Virtual time that a server gets, piece by piece, to finish its shutdown.
_SHUTDOWN_WAITS = (1, 4, 16, 64)
#: The clock counts nanoseconds in 63 bits.
_LONGEST_WAIT = 1 << 32

_RUN = Order.RUN


class Crash(Exception):
    """The server died of a signal."""


class Player:
    def __init__(
        self, subject: Subject, workspace: Workspace, server: Server, prepared: PreparedLaunch
    ) -> None:
        self._subject, self._workspace = subject, workspace
        self._server, self._prepared = server, prepared
        self._board = server.board
        self._ports: Sequence[int] = subject.target.ports
        self._step = START_UP
        self._named: dict[str, Connection] = {}
        self._open: dict[int, Connection] = {}
        self._readable = select.poll()
        #: Connections that the server made and no step has taken, each with its ordinal.
        self._unclaimed: list[tuple[int, socket]] = []
        self._dials_seen = self._bytes_read = 0
        self._served = self._sent_kill = False
        #: Only TLS and large messages leave anything to send later.
        self._may_have_unsent = False
        self.replies: list[Reply] = []
        self.listeners = 0

    def play(self, steps: tuple[Step, ...]) -> tuple[Ending, str]:
        server, board = self._server, self._board
        try:
            board.step = START_UP
            self._start(first=True)
            self.listeners = board.listener_count if server.running else 0
            for number, step in enumerate(steps):
                board.step = self._step = number
                _ACTIONS.get(type(step), Player._refuse)(self, step)
            board.step = self._step = len(steps)
            self._shut_down()
        except Crash as crash:
            return Ending.CRASHED, str(crash)
        except Overtime as overtime:
            server.interrupt()
            return Ending.TIMED_OUT, str(overtime)
        finally:
            self._hang_up()
        if self._served:
            return Ending.FINISHED, ""
        return Ending.REFUSED_TO_START, f"exit status {board.status >> 8}"

    def _start(self, first: bool) -> None:
        self._server.start(self._prepared, first)
        if self._server.running:
            self._served = True
        else:
            self._check_exit()

    def _check_exit(self) -> None:
        number = self._board.fatal_signal or self._board.status & 0x7F
        if number == signal.SIGKILL and not self._sent_kill:
            raise ToolFailure("something else killed the server")
        if number:
            raise Crash(signal.Signals(number).name if number < 32 else f"signal {number}")

    def _shut_down(self) -> None:
        server, stop = self._server, self._subject.target.stop
        if server.running:
            self._turn(Order.SIGNAL, 0 if stop is signal.SIGKILL else stop)
        if server.running:
            for seconds in _SHUTDOWN_WAITS:
                self._turn(Order.WAIT, seconds)
                if not server.running:
                    return
            raise Overtime(f"it did not exit after {stop.name}")

    def _hang_up(self) -> None:
        for connection in self._open.values():
            connection.socket.close()
        if self._board.dials:
            self._collect_dials()
            for _, end in self._unclaimed:
                end.close()
            self._unclaimed.clear()

    def _turn(self, order: Order = _RUN, argument: int = 0) -> None:
        """Let the server run, and read what it says, until neither side has more to do."""
        server = self._server
        for _ in range(_MOST_ROUNDS):
            server.run(order, argument)
            size = self._read(events) if (events := self._readable.poll(0)) else 0
            if not server.running:
                self._check_exit()
                return
            argument = self._write() if self._may_have_unsent else 0
            if not argument and size < _COULD_HAVE_BLOCKED:
                return
            order = _RUN
            server.check_deadline()

    def _read(self, events: list[tuple[int, int]]) -> int:
        """Reading acknowledges, which can release more: so go on until nothing is left."""
        total = 0
        pieces: dict[Connection, list[bytes]] = {}
        closed = []
        while events:
            for fd, _ in events:
                connection = self._open[fd]
                try:
                    data = os.read(fd, _READ_SIZE)
                except ConnectionError, TimeoutError:
                    data = b""
                if data:
                    total += len(data)
                    pieces.setdefault(connection, []).append(data)
                else:
                    closed.append(connection)
                    self._drop(connection)
            events = self._readable.poll(0)
        replies, step = self.replies, self._step
        for connection, parts in pieces.items():
            data = b"".join(parts)
            if connection.tls and not (data := connection.tls.feed(data)):
                continue
            if connection.websocket and not (data := connection.websocket.feed(data)):
                continue
            connection.keep(data)
            replies.append(Reply(step, connection.name, data))
        for connection in closed:
            replies.append(Reply(step, connection.name, b""))
        self._bytes_read += total
        if self._bytes_read > (most := self._server.limits.reply_mebibytes) << 20:
            replies.clear()  # Each process that they were handed to would hold them again.
            raise Overtime(f"it sent more than {most} MiB")
        return total

    def _write(self) -> int:
        total = 0
        for connection in self._open.values():
            if connection.tls:
                connection.unsent += connection.tls.outgoing()
            if connection.unsent:
                total += self._write_piece(connection)
        return total

    def _write_piece(self, connection: Connection) -> int:
        unsent = connection.unsent
        try:
            size = connection.socket.send(unsent[:_PIECE], MSG_NOSIGNAL)
        except BlockingIOError:
            size = 0
        except ConnectionError:
            unsent.clear()
            return 0
        del unsent[:size]
        if unsent:
            self._may_have_unsent = True
        return size

    def _drop(self, connection: Connection) -> None:
        if not connection.stalled:
            self._readable.unregister(connection.fd)
        del self._open[connection.fd]
        if self._named.get(connection.name) is connection:
            del self._named[connection.name]
        connection.socket.close()

    def _adopt(self, step: Open | Accept, end: socket, identity: int) -> None:
        """An earlier connection of the same name stays open, out of reach of later steps."""
        connection = Connection(step.connection, end, identity, step.tls, type(step) is Accept)
        self._named[step.connection] = self._open[connection.fd] = connection
        self._readable.register(connection.fd, select.POLLIN)
        if step.tls:
            self._may_have_unsent = True
        if type(step) is Open and step.framing:
            self._begin_framing(connection, step.framing)
        else:
            self._turn()

    def _begin_framing(self, connection: Connection, framing: Framing) -> None:
        connection.unsent += framing.header
        self._may_have_unsent = True
        self._turn()
        if framing.upgrade:
            connection.websocket = WebSocketEnd()
            for piece in (framing.upgrade.encode(errors="replace"), *framing.frames):
                if connection.name in self._named:
                    self._transmit(connection, piece)

    def _connect(self, step: Open) -> None:
        if self._server.running and 0 <= step.listener < self._board.listener_count:
            index = step.listener
            if self._ports:
                index = self._server.listener_index(index, self._ports)
            listener = self._board.listeners[index]
            if end := dial(listener.port, listener.path, self._workspace.folder):
                ordinal = listener.connections
                listener.connections = ordinal + 1
                self._adopt(step, end, index << 16 | ordinal)

    def _collect_dials(self) -> None:
        waiting = take_waiting(self._workspace.peer)
        self._unclaimed += enumerate(waiting, self._dials_seen)
        self._dials_seen = self._board.dials

    def _accept(self, step: Accept) -> None:
        if self._server.running:
            if self._board.dials != self._dials_seen:
                self._collect_dials()
            if self._unclaimed:
                ordinal, end = self._unclaimed.pop()
                self._adopt(step, end, DIALLED << 16 | ordinal)

    def _send(self, step: Send) -> None:
        connection = self._named.get(step.connection)
        if connection is None:
            return
        encode, message = self._subject.grammar.encode, step.message
        received = connection.received()
        data = encode(message, received)
        if step.times != 1:
            if len(data) * step.times > (most := self._server.limits.flood_mebibytes) << 20:
                raise ToolFailure(f"the copies of one message would take over {most} MiB")
            data = b"".join(encode(message, received, n) if n else data for n in range(step.times))
        if connection.websocket:
            data = frame(data)
        if 0 < step.split_at < len(data):
            self._transmit(connection, data[: step.split_at])
            data = data[step.split_at :]
            if step.connection not in self._named:
                return
        self._transmit(connection, data)

    def _transmit(self, connection: Connection, data: bytes) -> None:
        if not self._server.running:
            return
        if connection.tls:
            connection.tls.write(data)
            data = connection.tls.outgoing()
        connection.unsent += data
        self._turn(_RUN, self._write_piece(connection))

    def _stall(self, step: Stall) -> None:
        if connection := self._named.get(step.connection):
            self._set_stalled(connection, step.stalled)

    def _set_stalled(self, connection: Connection, stalled: bool) -> None:
        if connection.stalled == stalled:
            return
        connection.stalled = stalled
        if stalled:
            self._readable.unregister(connection.fd)
        else:
            self._readable.register(connection.fd, select.POLLIN)
        if self._server.running:
            self._turn(Order.STALL if stalled else Order.UNSTALL, connection.identity)

    def _close(self, step: Close) -> None:
        connection = self._named.get(step.connection)
        if connection is None or not self._server.running:
            return
        if step.how == "drain":
            self._set_stalled(connection, False)
            if connection.tls and step.connection in self._named:
                connection.tls.shutdown()
                self._write()
            if step.connection in self._named and self._server.running:
                with suppress(OSError):  # it is already reset
                    connection.socket.shutdown(SHUT_WR)
                self._turn()
        if step.connection in self._named and self._server.running:
            self._drop(connection)
            self._turn()

    def _wait(self, step: Wait) -> None:
        if not 0 <= step.seconds <= _LONGEST_WAIT - self._board.elapsed_ns // 10**9:
            raise CoachError(f"cannot wait {step.seconds} s: a scenario spans 0 to 2**32 s")
        if self._server.running:
            self._turn(Order.WAIT, step.seconds)

    def _signal(self, step: Signal) -> None:
        if step.name not in signal.Signals.__members__:
            raise CoachError(f"there is no signal named {step.name!r}; one is SIGHUP")
        if self._server.running:
            self._sent_kill = step.name == "SIGKILL"
            self._turn(Order.SIGNAL, signal.Signals[step.name])

    def _restart(self, step: Restart) -> None:
        self._shut_down()
        for connection in list(self._open.values()):
            self._drop(connection)
        self._hang_up()
        self._start(first=False)

    def _reconfigure(self, step: Reconfigure) -> None:
        self._write_files(checked(self._subject.target.config_files(step.options)))

    def _write_file(self, step: WriteFile) -> None:
        self._write_files(checked([step.file]))

    def _write_files(self, files: dict[str, bytes]) -> None:
        for name, data in files.items():
            with suppress(OSError):  # a folder or a socket is in its way
                self._workspace.write(name, data)

    def _skip(self, step: Fault) -> None:
        """The runtime has had the faults since the start."""

    def _refuse(self, step: Step) -> None:
        raise CoachError(f"this executor cannot play a step of the type {type(step).__name__}")


_ACTIONS: dict[type[Step], Callable[[Player, Any], None]] = {
    Open: Player._connect,
    Accept: Player._accept,
    Send: Player._send,
    Stall: Player._stall,
    Close: Player._close,
    Wait: Player._wait,
    Signal: Player._signal,
    Restart: Player._restart,
    Reconfigure: Player._reconfigure,
    WriteFile: Player._write_file,
    Fault: Player._skip,
}
