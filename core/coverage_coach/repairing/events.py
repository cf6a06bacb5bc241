"""A run's events go to `events.jsonl` in the campaign, to observer plugins and to the caller."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import structlog
from structlog.typing import EventDict, FilteringBoundLogger

from coverage_coach.composing.composition import Composition

Observer = Callable[[Mapping[str, Any]], None]


def _drop_torn_line(path: Path) -> None:
    """A full disk can stop a write anywhere."""
    with path.open("a+b") as file:
        file.seek(0)
        file.truncate(sum(len(line) for line in file if line.endswith(b"\n")))


@contextmanager
def event_log(
    folder: Path, composition: Composition, observer: Observer | None
) -> Iterator[FilteringBoundLogger]:
    def announce(_logger: object, _level: str, event: EventDict) -> EventDict:
        composition.collect("coach_observe", object, event=dict(event))
        if observer:
            observer(event)
        return event

    processors: list[Any] = [
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        announce,
        structlog.processors.JSONRenderer(),
    ]
    path = folder / "events.jsonl"
    _drop_torn_line(path)
    with path.open("a") as file:
        yield structlog.wrap_logger(
            structlog.WriteLogger(file), processors, structlog.make_filtering_bound_logger(0)
        )
