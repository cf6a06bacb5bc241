"""One program under the runtime: starting it, handing it the turn, and ending it."""

import ctypes
import mmap
import os
import select
import signal
import struct
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from coach_plugins.execution.binaries import Binary
from coach_plugins.execution.board import Board, Descriptor, Order, Report, Trait
from coach_plugins.execution.fallible import FALLIBLE
from coach_plugins.execution.launches import PreparedLaunch, pack
from coach_plugins.execution.limits import LOOK_UP_MILLISECONDS, Limits, Overtime, Stopwatch
from coach_plugins.execution.workspace import Workspace
from coach_plugins.lifeline import tie
from coverage_coach import Address, CoachError, Meter

_ORDERS = {order: bytes([order]) for order in Order}
_IDLE = bytes([Report.IDLE])
_PLAY = slice(0, Board.pid.offset)
_START = slice(Board.pid.offset, Board.step.offset)
_PLAY_ZEROS, _START_ZEROS = bytes(_PLAY.stop), bytes(_START.stop - _START.start)
#: For a server that ran out of time to hand in its counters. A stopped one never does.
_LAST_CHANCE_MILLISECONDS = 500
_LONGEST_LOG = 1 << 16
_CLOSE_ON_EXEC = 1
_libc = ctypes.CDLL(None, use_errno=True)

#: Nothing is read from the machine's own settings.
_VARIABLES = {"TZ": "UTC0", "OPENSSL_CONF": os.devnull}
_SANITIZER_VARIABLES = {
    "ASAN_OPTIONS": "abort_on_error=1:detect_leaks=0:allocator_may_return_null=1",
    "UBSAN_OPTIONS": "abort_on_error=1:print_stacktrace=1",
}


class ToolFailure(Exception):
    """Our own machinery broke."""


def _memory_file(name: bytes) -> int:
    """Portable builds of Python, such as conda-forge's, have no `os.memfd_create`."""
    descriptor: int = _libc.memfd_create(name, _CLOSE_ON_EXEC)
    if descriptor < 0:
        number = ctypes.get_errno()
        raise OSError(number, os.strerror(number))
    return descriptor


def _left_open() -> Iterator[int]:
    """What the user's shell left open would be a way out, and shift the server's own numbers."""
    for descriptor in set(map(int, os.listdir("/proc/self/fd"))) - {0, 1, 2, *Descriptor}:  # noqa: PTH208
        with suppress(OSError):  # the listing's own
            if os.get_inheritable(descriptor):
                yield descriptor


class Server:
    """Starts a new process each time. Whatever the program forks shares its process group."""

    def __init__(
        self,
        workspace: Workspace,
        command: Sequence[str],
        binary: Binary,
        variables: Mapping[str, str],
        meter: Meter | None,
        traits: Trait,
        limits: Limits,
        logs: bool = False,
    ) -> None:
        self.meter, self.code, self.limits = meter, binary.code, limits
        self._command = tuple(command)
        self._variables = {
            **_VARIABLES,
            **(_SANITIZER_VARIABLES if binary.sanitized else {}),
            **variables,
            **(meter.variables(workspace.coverage_folder) if meter else {}),
            "LD_PRELOAD": ":".join([*binary.preloads, str(workspace.library)]),
        }
        self._shared = _memory_file(b"board")
        os.ftruncate(self._shared, ctypes.sizeof(Board))
        self.memory = mmap.mmap(self._shared, 0)
        self.board = board = Board.from_buffer(self.memory)
        board.traits = traits | Trait.SANITIZED if binary.sanitized else traits
        board.scratch = bytes(workspace.scratch)
        board.coverage_folder = bytes(workspace.coverage_folder)
        board.peer_port = workspace.peer.getsockname()[1]
        board.closed_port = workspace.closed.getsockname()[1]
        spans = meter.spans if meter else ()
        board.span_count = len(spans)
        self.put(Board.spans.offset, b"".join(struct.pack("=QQ", *span) for span in spans))
        self.put(Board.fallible.offset, pack(list(FALLIBLE)))
        self._log = _memory_file(b"log") if logs else os.open(os.devnull, os.O_WRONLY)
        self._logs = logs
        #: Whether it is between a start and an exit.
        self.running = False
        #: The first process, whose number is also the group's; 0 when there is none.
        self._leader = 0
        self._held: list[int] = []
        self._closings = [(os.POSIX_SPAWN_CLOSE, descriptor) for descriptor in _left_open()]

    def put(self, offset: int, data: bytes) -> None:
        self.memory[offset : offset + len(data)] = data

    def begin_play(self) -> None:
        self.memory[_PLAY] = _PLAY_ZEROS
        self.board.play += 1
        self._deadline = time.monotonic() + self.limits.play_seconds
        if self._logs:
            os.ftruncate(self._log, 0)
            os.lseek(self._log, 0, os.SEEK_SET)

    def start(self, prepared: PreparedLaunch, first: bool) -> None:
        """Run it until it is first idle, or exits."""
        self._clear_start()
        launch, board = prepared.launch, self.board
        variables = dict(launch.variables)
        if board.watching or board.fault_count:
            variables["LD_BIND_NOW"] = "1"
        self._spawn(launch.arguments, variables)
        self.running = True
        self._await_turn()

    def _clear_start(self) -> None:
        self.memory[_START] = _START_ZEROS
        self.board.failure = b""
        self.board.starts += 1

    def _spawn(self, arguments: Sequence[str], variables: Mapping[str, str]) -> None:
        # Pipes, because a turn costs nearly twice as much on a socket pair.
        orders, self._orders = os.pipe()
        self._reports, reports = os.pipe()
        lifeline, held = os.pipe()
        # With the reading end kept open, an order to a dead server cannot raise SIGPIPE.
        self._held = [orders, self._orders, self._reports, held]
        self._reported = select.poll()
        self._reported.register(self._reports, select.POLLIN)
        try:
            self._leader = os.posix_spawn(
                self._command[0],
                [*self._command, *arguments],
                {**self._variables, **variables},
                file_actions=[
                    (os.POSIX_SPAWN_DUP2, orders, Descriptor.ORDERS),
                    (os.POSIX_SPAWN_DUP2, reports, Descriptor.REPORTS),
                    (os.POSIX_SPAWN_DUP2, self._shared, Descriptor.BOARD),
                    (os.POSIX_SPAWN_DUP2, lifeline, Descriptor.LIFELINE),
                    (os.POSIX_SPAWN_DUP2, self._log, 1),
                    (os.POSIX_SPAWN_DUP2, self._log, 2),
                    (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0),
                    *self._closings,
                ],
                setpgroup=0,
                setsigmask=(),
                setsigdef=range(1, 32),
            )
            tie(lifeline, self._leader, signal.SIGKILL)
        except (FileNotFoundError, PermissionError) as error:
            raise CoachError(f"cannot start {self._command[0]}: {error.strerror}") from None
        finally:
            os.close(reports)
            os.close(lifeline)

    def run(self, order: Order = Order.RUN, argument: int = 0) -> None:
        """Give it the turn, and come back when it is idle again or has exited."""
        self.board.argument = argument
        os.write(self._orders, _ORDERS[order])
        self._await_turn()

    def _await_turn(self) -> None:
        if not self._reported.poll(LOOK_UP_MILLISECONDS):
            stopwatch = Stopwatch(self.limits)
            while True:
                alive = stopwatch.check(self.board.pid or self._leader, self.board.conducted)
                self.check_deadline()
                if self._reported.poll(LOOK_UP_MILLISECONDS):
                    break
                if not alive and self.board.served and not self.board.traits & Trait.INTERPRETED:
                    # A child that it left behind is holding the pipe open.
                    self.running = False
                    self._reap()
                    return
        report = os.read(self._reports, 1)
        if report != _IDLE:
            self.running = False
            self._ended(report)
            if self.board.failure:
                raise ToolFailure(self.board.failure.decode(errors="replace"))

    def check_deadline(self) -> None:
        if time.monotonic() > self._deadline:
            raise Overtime(f"the scenario took more than {self.limits.play_seconds:g} s")

    def _ended(self, report: bytes) -> None:
        self._reap()
        if not self.board.pid:
            raise ToolFailure(f"{self._command[0]} did not start: {self.log().strip()}")

    def listener_index(self, nth: int, ports: Sequence[int]) -> int:
        """Those on `ports` count first: a server may open a control socket earlier."""
        named = [each.named_port for each in self.board.listeners[: self.board.listener_count]]
        return sorted(range(len(named)), key=lambda i: [named[i] != port for port in ports])[nth]

    def _reap(self) -> None:
        status = self.stop()
        if os.WIFSIGNALED(status) or not self.board.status:
            self.board.status = status

    def interrupt(self) -> None:
        """End a server that ran out of time, but let it hand in its counters first."""
        if self.running and self.board.pid and self.board.span_count:
            with suppress(ProcessLookupError):
                os.kill(self.board.pid, signal.SIGXCPU)
            while self._reported.poll(_LAST_CHANCE_MILLISECONDS):
                if os.read(self._reports, 1) != _IDLE:
                    break
        self.stop()

    def stop(self) -> int:
        """Kill whatever is left, and return the first process's wait status."""
        self.running = False
        leader, self._leader = self._leader, 0
        while self._held:
            os.close(self._held.pop())
        if not leader:
            return 0
        os.killpg(leader, signal.SIGKILL)
        _, status = os.waitpid(leader, 0)
        with suppress(ChildProcessError):  # orphans come to a worker that is isolated
            while True:
                os.waitpid(-leader, 0)
        return status

    def log(self) -> str:
        if not self._logs:
            return ""
        start = max(0, os.fstat(self._log).st_size - _LONGEST_LOG)
        return os.pread(self._log, _LONGEST_LOG, start).decode(errors="replace")

    def stack(self) -> list[Address]:
        start = Board.stack.offset
        lines = os.fsdecode(self.memory[start : start + self.board.stack_size]).split("\n")[:-1]
        return [
            Address(file or self._command[0], int(offset, 16), symbol)
            for offset, symbol, file in (line.split("\t", 2) for line in lines)
        ]

    def close(self) -> None:
        self.stop()
        os.close(self._shared)
        os.close(self._log)
