"""What a budget is spent by: the wall clock, or a count of executions, which repeats exactly."""

import time
from collections.abc import Callable

#: Seconds from some fixed start.
type Clock = Callable[[], float]

#: When executions are counted, each passes for this long, so that one set of limits serves both.
EXECUTION_SECONDS = 0.001


def budget_clock(executions: Callable[[], int] | None) -> Clock:
    return (lambda: executions() * EXECUTION_SECONDS) if executions else time.monotonic
