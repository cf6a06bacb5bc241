"""Small pieces of text that any command may need."""

import os
from collections.abc import Sequence
from pathlib import Path
lazy import json
lazy import shlex

lazy from attrs import asdict

lazy from coverage_coach.settings import DEFAULT_CAMPAIGN


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listing(names: Sequence[str], most: int = 10) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def table(rows: Sequence[Sequence[object]], indent: str = "") -> str:
    """Numbers go to the right of their columns, text to the left."""
    cells = [[f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    numeric = [any(isinstance(cell, int) for cell in column) for column in zip(*rows, strict=True)]
    return "\n".join(
        indent
        + "  ".join(
            cell.rjust(width) if right else cell.ljust(width)
            for cell, width, right in zip(row, widths, numeric, strict=True)
        ).rstrip()
        for row in cells
    )


def command_line(words: str, campaign: Path) -> str:
    elsewhere = "" if campaign == DEFAULT_CAMPAIGN else f" --campaign {shlex.quote(str(campaign))}"
    # The checkout's own script says how it was called, since `coach` is not on the PATH then.
    return f"{os.environ.get('COACH_COMMAND', 'coach')} {words}{elsewhere}"


def as_json_text(value: object) -> str:
    """Records become objects."""
    return json.dumps(value, default=asdict)
