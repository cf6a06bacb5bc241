"""Worker processes. Each is confined, holds one executor, and does one task at a time."""

import multiprocessing
import signal
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from multiprocessing.connection import Connection, wait
from typing import Any, Self, TypeVar, cast

from attrs import define, field

from coverage_coach.bench import Entry
from coverage_coach.composition import Composition
from coverage_coach.drivers import Subject
from coverage_coach.errors import CoachError
from coverage_coach.workshop import Workshop

T = TypeVar("T")
Task = Callable[[Workshop], T]

#: How long a worker gets to stop its servers before it is killed.
SHUTDOWN_SECONDS = 5

# Forking shares the program model and the loaded plugins, which are slow to send.
_CONTEXT = multiprocessing.get_context("fork")


class WorkerFailed(Exception):
    """A task raised, or its worker died."""


@define(eq=False)
class _Worker:
    process: Any
    pipe: Connection
    entries_sent: int = 0
    task: Any = field(default=None)


class Workers:
    def __init__(
        self, composition: Composition, subject: Subject, jobs: int, counting: bool = False
    ) -> None:
        """With `counting`, tasks measure their time in executions."""
        self._counting = counting
        self._composition = composition
        self._subject = subject
        self._stop = _CONTEXT.RawValue("b", 0)
        #: Append-only. Workers get what they lack with their next task.
        self.corpus: list[Entry] = []
        self._workers: list[_Worker] = []
        for _ in range(jobs):
            self._workers.append(self._start())

    def _start(self) -> _Worker:
        ours, theirs = _CONTEXT.Pipe()
        process = _CONTEXT.Process(target=self._serve, args=(theirs, ours))
        process.start()
        theirs.close()
        return _Worker(process, ours)

    def _serve(self, pipe: Connection, coordinators_end: Connection) -> None:
        # With no copy of the other end left here, the coordinator's death reads as end of file.
        for inherited in (coordinators_end, *(worker.pipe for worker in self._workers)):
            inherited.close()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: None)
        plugins = self._composition.plugins
        plugins.leave_reports_to_coordinator()
        self._composition.collect("coach_start_worker", object)
        self._composition.executor.isolate()
        workshop = Workshop(
            self._composition, self._subject, lambda: self.interrupted, self._counting
        )
        with closing(workshop), suppress(EOFError, ConnectionError):
            while True:
                task, entries, problems = pipe.recv()
                plugins.adopt(problems)
                workshop.learn(entries)
                try:
                    result = task(workshop)
                except CoachError as error:
                    result = error
                except Exception:
                    result = WorkerFailed(traceback.format_exc())
                pipe.send((result, plugins.problems))

    def interrupt(self) -> None:
        """Ask running tasks to finish early. Safe to call from a signal handler."""
        self._stop.value = 1

    @property
    def interrupted(self) -> bool:
        return bool(self._stop.value)

    @property
    def idle(self) -> int:
        return sum(worker.task is None for worker in self._workers)

    @property
    def busy(self) -> int:
        return len(self._workers) - self.idle

    def submit(self, task: Task[Any]) -> None:
        worker = next(worker for worker in self._workers if worker.task is None)
        worker.task = task
        with suppress(ConnectionError):  # `finished` reports a dead worker.
            problems = self._composition.plugins.problems
            worker.pipe.send((task, self.corpus[worker.entries_sent :], problems))
        worker.entries_sent = len(self.corpus)

    def finished(self) -> tuple[Any, Any]:
        """The next task to finish, and its result or the exception that it ended with."""
        busy = {worker.pipe: worker for worker in self._workers if worker.task is not None}
        worker = busy[cast(Connection, wait(list(busy))[0])]
        task, worker.task = worker.task, None
        try:
            result, problems = worker.pipe.recv()
        except (EOFError, ConnectionError):
            self._workers.remove(worker)
            self._end(worker)
            self._workers.append(self._start())
            return task, WorkerFailed(f"a worker died with status {worker.process.exitcode}")
        self._composition.plugins.adopt(problems)
        return task, result

    def map(self, tasks: Sequence[Task[T]]) -> Iterator[T]:
        """Results in the order of the tasks. Raises what a task raised."""
        while self.busy:  # left over from a map that was abandoned
            self.finished()
        positions = {id(task): position for position, task in enumerate(tasks)}
        results: dict[int, T] = {}
        submitted = 0
        for position in range(len(tasks)):
            while position not in results:
                while self.idle and submitted < len(tasks):
                    self.submit(tasks[submitted])
                    submitted += 1
                task, result = self.finished()
                if isinstance(result, Exception):
                    raise result
                results[positions[id(task)]] = result
            yield results.pop(position)

    def call(self, task: Task[T]) -> T:
        return next(self.map([task]))

    @staticmethod
    def _end(worker: _Worker) -> None:
        worker.pipe.close()
        worker.process.join(SHUTDOWN_SECONDS)
        worker.process.kill()
        worker.process.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.interrupt()
        for worker in self._workers:
            self._end(worker)
