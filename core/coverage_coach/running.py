"""For programs and plugins that drive the loop themselves. Slower to import than the rest."""

from coverage_coach.composition import Composition, Request
from coverage_coach.loop import RunResult, run
from coverage_coach.pool import Pool, Task, WorkerDied, serve
from coverage_coach.submission import submit

__all__ = [
    "Composition",
    "Pool",
    "Request",
    "RunResult",
    "Task",
    "WorkerDied",
    "run",
    "serve",
    "submit",
]
