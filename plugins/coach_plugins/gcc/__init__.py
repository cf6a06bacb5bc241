"""Building a C server with gcc and make, and reading what gcc leaves beside each object."""

from coach_plugins.gcc.building import Recipe, build_server, is_build_input
from coach_plugins.gcc.notes import (
    ENTRY,
    EXIT,
    Arc,
    FunctionNotes,
    Notes,
    notes_moved_to,
    read_notes,
)
from coach_plugins.gcc.tools import run_tool
from coach_plugins.gcc.units import Unit, compiled_units, linked_units

__all__ = [
    "ENTRY",
    "EXIT",
    "Arc",
    "FunctionNotes",
    "Notes",
    "Recipe",
    "Unit",
    "build_server",
    "compiled_units",
    "is_build_input",
    "linked_units",
    "notes_moved_to",
    "read_notes",
    "run_tool",
]
