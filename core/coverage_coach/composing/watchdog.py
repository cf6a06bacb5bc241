"""Interrupts a plugin that does not return.

Hooks are called tens of thousands of times, so a call only notes its allowance. One timer counts
that down, and lapses when it finds no call in progress. A thread could not do it: workers fork.
"""

import atexit
import math
import os
import signal
import threading
from collections.abc import Callable
from typing import Any

from coverage_coach.errors import CoachError

PATIENCE_VARIABLE = "COACH_PATIENCE"
#: For a call that should take a millisecond, but may first import a library on a busy machine.
DEFAULT_PATIENCE = 10.0
#: Counting ticks, and not reading a clock, forgives the time that a process spends suspended.
_TICK = 0.25


class Hung(BaseException):
    """No `Exception`, which a plugin's own retry loop would swallow."""


def patience() -> float:
    """The seconds that a quick hook may take."""
    text = os.environ.get(PATIENCE_VARIABLE, "").strip()
    try:
        seconds = float(text or DEFAULT_PATIENCE)
    except ValueError:
        seconds = math.nan
    if not seconds > 0:
        raise CoachError(f"{PATIENCE_VARIABLE} must be a number of seconds, not {text!r}")
    return seconds


class _Watchdog:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._left: float | None = None
        self._ticking = False
        #: Only the main thread runs signal handlers.
        self._thread = threading.main_thread().ident

    def call[T](self, seconds: float, function: Callable[..., T], *arguments: Any) -> T:
        """Raises Hung in the function once it has run for that long."""
        if threading.get_ident() != self._thread:
            return function(*arguments)
        outer, self._left = self._left, seconds
        try:
            if not self._ticking:
                self._start()
            return function(*arguments)
        finally:
            self._left = outer

    def _start(self) -> None:
        # A program that embeds the loop may have its own use for the alarm.
        if signal.getsignal(signal.SIGALRM) in (signal.SIG_DFL, self._tick):
            signal.signal(signal.SIGALRM, self._tick)
            self._ticking = True
            signal.setitimer(signal.ITIMER_REAL, _TICK, _TICK)

    def _tick(self, *_: object) -> None:
        if self._left is None:
            self.stop()
            return
        self._left -= _TICK
        if self._left < 0:
            raise Hung

    def stop(self) -> None:
        if self._ticking:
            self._ticking = False
            signal.setitimer(signal.ITIMER_REAL, 0)


_watchdog = _Watchdog()
watched = _watchdog.call
os.register_at_fork(after_in_child=_watchdog.reset)
atexit.register(_watchdog.stop)
