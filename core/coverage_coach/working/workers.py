"""The workers of a run. Each is confined, holds one executor, and does one task at a time."""

import traceback
from collections.abc import Iterator, Mapping, Sequence
from importlib.metadata import entry_points
from typing import Any, Self

from attrs import frozen

from coverage_coach.composing.composition import Composition
from coverage_coach.errors import CoachError
from coverage_coach.interfaces.bench import Entry
from coverage_coach.interfaces.drivers import Subject
from coverage_coach.settings import Settings
from coverage_coach.working.pool import LocalPool, Pool, Task, WorkerDied
from coverage_coach.working.workshop import Workshop

CLUSTER_PLUGIN = "dask"
#: A task whose worker dies is given to another, unless it seems to be what kills them.
MOST_DEATHS = 3


class WorkerFailed(Exception):
    """A task raised."""


@frozen(eq=False)
class _Errand:
    """A task, with word in both directions of the plugins that have been set aside."""

    task: Task[Any]
    problems: Mapping[str, str]
    #: How many workers have died under it.
    deaths: int

    def __call__(self, shop: Workshop) -> tuple[Any, Mapping[str, str]]:
        plugins = shop.composition.plugins
        plugins.adopt(self.problems)
        try:
            result = self.task(shop)
        except CoachError as error:
            result = error
        except Exception:
            result = WorkerFailed(traceback.format_exc())
        return result, plugins.problems


def cluster_pool(settings: Settings, composition: Composition, subject: Subject) -> Pool:
    try:
        plugin = entry_points(group="coverage_coach.pool")[CLUSTER_PLUGIN].load()
    except KeyError, ImportError:
        raise CoachError.missing_extra("dask, which --cluster needs,", "cluster") from None
    pool: Pool = plugin(settings, composition, subject)
    return pool


class Workers:
    def __init__(
        self,
        composition: Composition,
        subject: Subject,
        jobs: int,
        counting: bool = False,
        pool: Pool | None = None,
    ) -> None:
        """With `counting`, tasks measure their time in executions. A `pool` replaces `jobs`."""
        self._pool = pool or LocalPool(composition, subject, jobs, counting)
        #: Append-only. Workers get what they lack with their next task.
        self.corpus: list[Entry] = []
        self.interrupted = False
        self.busy = 0
        self._plugins = composition.plugins

    def interrupt(self) -> None:
        """Ask running tasks to finish early. Safe to call from a signal handler."""
        self.interrupted = True
        self._pool.interrupt()

    @property
    def idle(self) -> int:
        return max(0, self._pool.size - self.busy)

    def submit(self, task: Task[Any], deaths: int = 0) -> None:
        self.busy += 1
        self._pool.start(_Errand(task, self._plugins.problems, deaths), self.corpus)

    def finished(self) -> tuple[Any, Any]:
        """The next task to finish, and its result or the exception that it ended with."""
        while True:
            errand, answer = self._pool.finished()
            assert isinstance(errand, _Errand)
            self.busy -= 1
            if not isinstance(answer, WorkerDied):
                result, problems = answer
                self._plugins.adopt(problems)
                return errand.task, result
            if errand.deaths + 1 == MOST_DEATHS:
                return errand.task, answer
            self.submit(errand.task, errand.deaths + 1)

    def map[T](self, tasks: Sequence[Task[T]]) -> Iterator[T]:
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

    def call[T](self, task: Task[T]) -> T:
        return next(self.map([task]))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.interrupt()
        self._pool.close()
