"""Building a C or C++ server with gcc, and reading what gcc leaves beside each object."""

from coach_plugins.gcc.building import Recipe, build_server, is_build_input
from coach_plugins.gcc.commands import build_with_command, is_code_or_recipe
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
    "build_with_command",
    "compiled_units",
    "is_build_input",
    "is_code_or_recipe",
    "linked_units",
    "notes_moved_to",
    "read_notes",
    "run_tool",
]
