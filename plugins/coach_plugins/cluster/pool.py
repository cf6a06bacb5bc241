"""The coordinator's side: one seat for each thread of each dask worker, for as long as it lives.

Tasks go by `Client.run`, not `submit`: a task needs its seat's warm server and corpus, so there is
nothing to schedule, and dask's batched task stream would only add to its latency.
"""

import asyncio
import pickle
import time
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import structlog
from distributed import Client

from coach_plugins.cluster import seats
from coach_plugins.cluster.recipe import write_recipe
from coverage_coach import CoachError, Entry, Settings, Subject
from coverage_coach.running import Composition, Task, WorkerDied

log = structlog.get_logger()

CONNECT_SECONDS = 10
#: A worker that is silent for this long is given up. It covers sending a large source tree.
SILENCE_SECONDS = 60
#: How long a run waits on a cluster that has no worker for it. Batch queues are slow to give one.
EMPTY_SECONDS = 300
LOOK_SECONDS = 0.5


class DaskPool:
    """It has no thread: its event loop runs only while the coordinator waits for it."""

    def __init__(self, settings: Settings, composition: Composition, subject: Subject) -> None:
        self._address = settings.cluster
        self._recipe, self._trees = write_recipe(settings, composition, subject)
        self._corpus: Sequence[Entry] = ()
        self._waiting: asyncio.Queue[Task[Any]] = asyncio.Queue()
        self._ended: asyncio.Queue[tuple[Task[Any], Any]] = asyncio.Queue()
        #: By a worker's address and the number of its thread.
        self._seats: dict[tuple[str, int], asyncio.Task[None]] = {}
        self._refusals: dict[str, str] = {}
        self._ready = 0
        self._stop = False
        self._runner = asyncio.Runner()
        self._loop = self._runner.get_loop()
        try:
            self._client = self._loop.run_until_complete(self._connect())
        except BaseException:
            self._runner.close()
            raise
        self._watcher = self._loop.create_task(self._watch())
        try:
            self._until(self._first_seat())
        except BaseException:
            self.close()
            raise

    @property
    def size(self) -> int:
        return max(1, self._ready)

    def start(self, task: Task[Any], corpus: Sequence[Entry]) -> None:
        self._corpus = corpus
        self._waiting.put_nowait(task)

    def finished(self) -> tuple[Task[Any], Any]:
        ended: tuple[Task[Any], Any] = self._until(self._ended.get())
        return ended

    def interrupt(self) -> None:
        self._stop = True

    def close(self) -> None:
        async def leave() -> None:
            running = [self._watcher, *self._seats.values()]
            for each in running:
                each.cancel()
            await asyncio.gather(*running, return_exceptions=True)
            await self._client.close()

        with self._runner:
            self._loop.run_until_complete(leave())

    def _until(self, goal: Any) -> Any:
        """Raises what the watcher raises, if that comes first."""
        waiting = self._loop.create_task(goal)
        either = asyncio.wait([waiting, self._watcher], return_when=asyncio.FIRST_COMPLETED)
        self._loop.run_until_complete(either)
        return (waiting if waiting.done() else self._watcher).result()

    async def _connect(self) -> Any:
        try:
            return await Client(  # type: ignore[no-untyped-call]
                self._address, asynchronous=True, set_as_default=False, timeout=CONNECT_SECONDS
            )
        except (OSError, ValueError) as error:
            raise CoachError(f"no dask scheduler answers at {self._address}: {error}") from None

    async def _first_seat(self) -> None:
        while not self._ready:
            await asyncio.sleep(LOOK_SECONDS / 10)

    async def _watch(self) -> None:
        """Seats every worker that joins. It ends only by raising, when the run cannot go on."""
        last_seated, warned = time.monotonic(), False
        while True:
            workers = await self._workers()
            for address in workers.keys() - self._refusals.keys():
                for thread in range(workers[address]):
                    if (address, thread) not in self._seats:
                        self._seats[address, thread] = asyncio.create_task(self._sit(address))
            if self._seats:
                last_seated, warned = time.monotonic(), False
            elif workers:
                raise CoachError(f"no worker can take part: {self._refusals[min(workers)]}")
            elif self._stop or time.monotonic() - last_seated > EMPTY_SECONDS:
                raise CoachError(f"the cluster at {self._address} has no workers")
            elif not warned:
                warned = True
                log.warning(f"waiting for a worker to join {self._address}")
            await asyncio.sleep(LOOK_SECONDS)
            for place, seat in list(self._seats.items()):
                if seat.done():
                    self._seats.pop(place).result()

    async def _workers(self) -> dict[str, int]:
        """The threads of each, by its address."""
        try:
            return dict(await asyncio.wait_for(self._client.nthreads(), SILENCE_SECONDS))
        except Exception:  # dask raises all sorts once it has lost its scheduler.
            raise CoachError(
                f"lost the scheduler at {self._address}. Whatever was recorded is kept"
            ) from None

    async def _sit(self, address: str) -> None:
        name = uuid.uuid4().hex
        try:
            await self._call(address, seats.take, name)
            answer = await self._ask(address, name, self._recipe)
            while isinstance(answer, str):
                answer = await self._ask(address, name, self._trees[answer])
        except WorkerDied as error:
            answer = error
        except asyncio.CancelledError:
            await self._leave(address, name)
            raise
        try:
            if answer is None:
                await self._work(address, name)
            elif address not in self._refusals:
                self._refusals[address] = f"{address}: {answer}"
                log.warning(f"going on without {self._refusals[address]}")
        except WorkerDied as error:
            log.warning(str(error))
        finally:
            await self._leave(address, name)

    async def _work(self, address: str, name: str) -> None:
        self._ready += 1
        entries_sent = 0
        try:
            while True:
                try:
                    async with asyncio.timeout(seats.LEASE_SECONDS / 3):
                        task = await self._waiting.get()
                except TimeoutError:
                    await self._call(address, seats.exchange, name, None, self._stop)
                    continue
                entries, entries_sent = self._corpus[entries_sent:], len(self._corpus)
                try:
                    self._ended.put_nowait((task, await self._ask(address, name, (task, entries))))
                except WorkerDied as error:
                    self._ended.put_nowait((task, error))
                    raise
        finally:
            self._ready -= 1

    async def _ask(self, address: str, name: str, message: object) -> Any:
        answer = await self._call(address, seats.exchange, name, pickle.dumps(message), self._stop)
        while answer is None:
            answer = await self._call(address, seats.exchange, name, None, self._stop)
        if not answer:
            raise WorkerDied(f"lost a worker at {address}: its process ended")
        return pickle.loads(answer)

    async def _leave(self, address: str, name: str) -> None:
        with suppress(WorkerDied, TimeoutError):  # Its lease runs out in any case.
            async with asyncio.timeout(seats.SHUTDOWN_SECONDS + 1):
                await self._call(address, seats.leave, name)

    async def _call(self, address: str, function: Callable[..., Any], *arguments: object) -> Any:
        try:
            async with asyncio.timeout(SILENCE_SECONDS):
                return (await self._client.run(function, *arguments, workers=[address]))[address]
        except Exception as error:  # Either dask's own, or one that it brings from the worker.
            raise WorkerDied(f"lost a worker at {address}: {error!r:.200}") from None
