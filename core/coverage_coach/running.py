"""For programs and plugins that drive the loop themselves. Slower to import than the rest."""

from coverage_coach.composing.composition import Composition, Request
from coverage_coach.repairing.loop import RunResult, run
from coverage_coach.repairing.submission import submit
from coverage_coach.working.pool import Pool, Task, WorkerDied, serve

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
