"""For plugins in the entry-point group `coverage_coach.command`, each a click command.

`coach --help` loads them all, so a command's module imports what it needs with `lazy`.
"""

from coverage_coach.cli import options
from coverage_coach.cli.running import CHECK_FAILED
from coverage_coach.cli.words import as_json_text, command_line, counted, listing, table
lazy from coverage_coach.cli import progress
lazy from coverage_coach.cli.text import decision, dialogue, explanations

__all__ = [
    "CHECK_FAILED",
    "as_json_text",
    "command_line",
    "counted",
    "decision",
    "dialogue",
    "explanations",
    "listing",
    "log_to_stderr",
    "options",
    "table",
]


def log_to_stderr() -> None:
    """Show structlog's events as plain lines, and keep them out of the command's own output."""
    progress.log_to_stderr()
