"""Plays scenarios in confined workers, for commands and plugins that work outside a run."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Self

from attrs import frozen

from coverage_coach.interfaces.drivers import Subject
from coverage_coach.model.execution import Execution, Watch
from coverage_coach.model.scenario import Scenario
lazy from coverage_coach.composing.composition import Composition
lazy from coverage_coach.working.workers import Workers
lazy from coverage_coach.working.workshop import Workshop

#: Scenarios for each task: enough that sending them costs little beside playing them, and few
#: enough to spread over workers and to notice Ctrl-C.
BATCH = 32


def batches[T](items: Sequence[T]) -> list[Sequence[T]]:
    return [items[at : at + BATCH] for at in range(0, len(items), BATCH)]


@frozen(eq=False)
class Play:
    """A task for a worker."""

    scenarios: Sequence[Scenario]
    fast: bool = False
    binary: Path | None = None
    watch: Watch | None = None

    def __call__(self, shop: Workshop) -> list[Execution]:
        executor = shop.player.executor
        if self.fast:
            return [executor.search(scenario, self.watch) for scenario in self.scenarios]
        return [executor.replay(scenario, self.binary) for scenario in self.scenarios]


class Lab:
    """A context manager. It forks its workers at once, so make it before starting threads."""

    def __init__(self, composition: Composition, subject: Subject, jobs: int = 1) -> None:
        self.subject = subject
        self._workers = Workers(composition, subject, jobs)

    def search(
        self, scenarios: Sequence[Scenario], watch: Watch | None = None
    ) -> Iterator[Execution]:
        """On the fast path, in order. The results are hints, never evidence."""
        return self._play([Play(batch, fast=True, watch=watch) for batch in batches(scenarios)])

    def replay(
        self, scenarios: Sequence[Scenario], binary: Path | None = None
    ) -> Iterator[Execution]:
        """Each in a newly started process of the plain build, or of `binary`, in order."""
        binary = binary and binary.absolute()
        return self._play([Play(batch, binary=binary) for batch in batches(scenarios)])

    def call[T](self, task: Callable[[Workshop], T]) -> T:
        """For the core's own tasks, such as the verifier's."""
        return self._workers.call(task)

    def map[T](self, tasks: Sequence[Callable[[Workshop], T]]) -> Iterator[T]:
        """As `call`, on all workers at once. The results are in order."""
        return self._workers.map(tasks)

    def _play(self, tasks: Sequence[Play]) -> Iterator[Execution]:
        return (execution for batch in self._workers.map(tasks) for execution in batch)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._workers.close()
