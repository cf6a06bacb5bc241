"""A worker's way to the endpoint: a process that stays on the machine's network.

It is a new program, not a fork, so that it can open the ledger. It idles until the first errand,
and holds each conversation in a child, which can be ended at any moment by killing it.
"""

import multiprocessing
import os
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection

lazy from coach_plugins.agents.conversation import hold

#: The client would send the OPENAI_ keys to whichever endpoint is named. Ours go by the pipe.
_WITHHELD = ("COACH_LLM_", "OPENAI_")
_BEGIN, _END = b"b", b"e"


class Relay:
    """It ends with the process that made it."""

    def __init__(self) -> None:
        self._control, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                env={k: v for k, v in os.environ.items() if not k.startswith(_WITHHELD)},
                # Ctrl-C is for the run, which then ends the conversation.
                process_group=0,
            )

    @contextmanager
    def conversation(self) -> Iterator[Connection]:
        ours, theirs = multiprocessing.Pipe()
        with ours:
            with theirs:
                socket.send_fds(self._control, [_BEGIN], [theirs.fileno()])
            try:
                yield ours
            finally:
                with suppress(ConnectionError):
                    self._control.send(_END)


def _serve(control: socket.socket) -> None:
    while descriptors := socket.recv_fds(control, len(_BEGIN), 1)[1]:
        with Connection(descriptors[0]) as pipe:
            child = multiprocessing.get_context("fork").Process(target=hold, args=(pipe,))
            child.start()
        control.recv(len(_END))
        child.kill()
        child.join()


if __name__ == "__main__":
    _serve(socket.socket(fileno=os.dup(0)))
