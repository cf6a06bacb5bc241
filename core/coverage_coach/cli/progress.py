"""Shows a run's events on stderr: live on a terminal, as plain lines elsewhere."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import structlog
from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.text import Text

from coverage_coach.repairing.events import Observer

PLAIN_LINE_SECONDS = 10
_BOOKKEEPING = ("event", "level", "timestamp")


def _sentence(event: Mapping[str, Any]) -> str:
    prefix = "" if event["level"] == "info" else f"{event['level']}: "
    details = ", ".join(f"{key} {value}" for key, value in event.items() if key not in _BOOKKEEPING)
    return f"{prefix}{event['event']}" + (f" ({details})" if details else "")


def log_to_stderr() -> None:
    structlog.configure(
        [structlog.processors.add_log_level, lambda _, __, event: _sentence(event)],
        logger_factory=structlog.PrintLoggerFactory(sys.stderr),
    )


def _figures(event: Mapping[str, Any]) -> str:
    figures = (
        "{elapsed:.0f}/{budget:.0f} s  {lines:,}/{total_lines:,} lines  "
        "{branches:,}/{total_branches:,} branches  {accepted:,} accepted  {rejected:,} rejected"
    ).format_map(event)
    open_lines = event["open_region_lines"]
    return figures if open_lines is None else f"{figures}  {open_lines:,} chosen lines open"


class _Display:
    def __init__(self) -> None:
        self._console = Console(stderr=True, highlight=False, markup=False, soft_wrap=True)
        # No refresh thread: workers are forked from this process.
        self.live = Live(console=self._console, auto_refresh=False, transient=True)
        self._latest_repair = ""
        self._next_line = PLAIN_LINE_SECONDS

    def __call__(self, event: Mapping[str, Any]) -> None:
        match event["event"]:
            case "accepted":
                self._latest_repair = "closed {location}: {repair}".format_map(event)
            case "progress" if self._console.is_interactive:
                self.live.start()
                bar = ProgressBar(event["budget"], event["elapsed"])
                latest = Text(self._latest_repair, "dim", no_wrap=True, overflow="ellipsis")
                self.live.update(Group(Text(_figures(event)), bar, Text(), latest), refresh=True)
            case "progress" if event["elapsed"] >= self._next_line:
                self._next_line = (event["elapsed"] // PLAIN_LINE_SECONDS + 1) * PLAIN_LINE_SECONDS
                self._console.print(_figures(event))
            case "progress" | "stopped":
                pass
            case _:
                self._console.print(_sentence(event))


@contextmanager
def progress_display() -> Iterator[Observer]:
    log_to_stderr()
    display = _Display()
    try:
        yield display
    finally:
        display.live.stop()
