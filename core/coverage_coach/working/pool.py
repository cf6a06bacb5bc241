"""Where tasks run. The default is processes on this machine; a plugin can offer a cluster."""

import multiprocessing
import select
import signal
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from multiprocessing.connection import Connection, wait
from typing import Any, Protocol, cast

from attrs import define

from coverage_coach.composing.composition import Composition
from coverage_coach.composing.plugin_set import NAME_BYTES
from coverage_coach.errors import CoachError
from coverage_coach.interfaces.bench import Entry
from coverage_coach.interfaces.drivers import Subject
from coverage_coach.working.workshop import Workshop

type Task[T] = Callable[[Workshop], T]

#: How long a worker gets to stop its servers before it is killed.
SHUTDOWN_SECONDS = 5

# Forking shares the program model and the loaded plugins, which are slow to send.
_CONTEXT = multiprocessing.get_context("fork")


class WorkerDied(CoachError):
    """A worker was lost, and its task with it."""


class Pool(Protocol):
    """The entry-point group `coverage_coach.pool` holds callables that take a run's `Settings`,
    `Composition` and `Subject`, and return one of these with at least one worker ready."""

    @property
    def size(self) -> int:
        """How many tasks it takes at once: at least one. It may change from call to call."""

    def start(self, task: Task[Any], corpus: Sequence[Entry]) -> None:
        """The corpus only ever grows. The task's worker gets the entries that it lacks."""

    def finished(self) -> tuple[Task[Any], Any]:
        """The next task to end, with its result or `WorkerDied`. Tasks do not raise."""

    def interrupt(self) -> None:
        """Ask this and later tasks to finish early. Safe to call from a signal handler."""

    def close(self) -> None: ...


def serve(
    pipe: Connection,
    composition: Composition,
    subject: Subject,
    counting: bool,
    stopping: Callable[[], bool],
) -> None:
    """Become a worker: confine this process, and answer each (task, new entries) on the pipe."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    # Nothing is sent during a task, so a pipe that stirs then has lost its other end.
    abandoned = select.poll()
    abandoned.register(pipe, select.POLLIN)
    composition.plugins.leave_reports_to_coordinator()
    composition.collect("coach_start_worker", object)
    composition.executor.isolate()
    workshop = Workshop(
        composition, subject, lambda: stopping() or bool(abandoned.poll(0)), counting
    )
    with closing(workshop), suppress(EOFError, OSError):
        while True:
            task, entries = pipe.recv()
            workshop.learn(entries)
            pipe.send(task(workshop))


@define(eq=False)
class _Worker:
    process: Any
    pipe: Connection
    running_plugin: Any
    entries_sent: int = 0
    task: Any = None


class LocalPool:
    def __init__(
        self, composition: Composition, subject: Subject, jobs: int, counting: bool
    ) -> None:
        self.size = jobs
        self._plugins = composition.plugins
        self._served = composition, subject, counting
        self._stop = _CONTEXT.RawValue("b", 0)
        self._workers: list[_Worker] = []
        for _ in range(jobs):
            self._add_worker()

    def _add_worker(self) -> None:
        ours, theirs = _CONTEXT.Pipe()
        running_plugin = _CONTEXT.RawArray("c", NAME_BYTES)
        process = _CONTEXT.Process(target=self._serve, args=(theirs, ours, running_plugin))
        process.start()
        theirs.close()
        self._workers.append(_Worker(process, ours, running_plugin))

    def _serve(self, pipe: Connection, coordinators_end: Connection, running_plugin: Any) -> None:
        self._plugins.running = running_plugin
        # With no copy of the other end left here, the coordinator's death reads as end of file.
        for inherited in (coordinators_end, *(worker.pipe for worker in self._workers)):
            inherited.close()
        serve(pipe, *self._served, stopping=lambda: bool(self._stop.value))

    def start(self, task: Task[Any], corpus: Sequence[Entry]) -> None:
        worker = next(worker for worker in self._workers if worker.task is None)
        worker.task = task
        with suppress(ConnectionError):  # `finished` reports a dead worker.
            worker.pipe.send((task, corpus[worker.entries_sent :]))
        worker.entries_sent = len(corpus)

    def finished(self) -> tuple[Task[Any], Any]:
        busy = {worker.pipe: worker for worker in self._workers if worker.task is not None}
        worker = busy[cast(Connection, wait(list(busy))[0])]
        task, worker.task = worker.task, None
        try:
            return task, worker.pipe.recv()
        except EOFError, OSError:  # the second, if it died while it was answering
            self._workers.remove(worker)
            self._end(worker)
            status, plugin = worker.process.exitcode, worker.running_plugin.value.decode()
            if plugin and status != -signal.SIGKILL:  # That one comes from outside.
                self._plugins.set_aside(plugin, f"it ended its worker with status {status}")
            self._add_worker()
            return task, WorkerDied(f"a worker died with status {status}")

    def interrupt(self) -> None:
        self._stop.value = 1

    @staticmethod
    def _end(worker: _Worker) -> None:
        worker.pipe.close()
        worker.process.join(SHUTDOWN_SECONDS)
        worker.process.kill()
        worker.process.join()

    def close(self) -> None:
        for worker in self._workers:
            self._end(worker)
