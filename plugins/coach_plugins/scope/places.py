"""Finds a program's lines by file and number."""

from coverage_coach import Program


def line_indexes(program: Program) -> dict[str, dict[int, int]]:
    indexes: dict[str, dict[int, int]] = {}
    for index, line in enumerate(program.lines):
        indexes.setdefault(line.file, {})[line.number] = index
    return indexes
