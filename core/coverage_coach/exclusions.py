"""Which uncovered code the user does not want work spent on, and why."""

from collections.abc import Iterable, Set
from typing import NamedTuple

from coverage_coach.frontier import Gap
from coverage_coach.inputs import Exclusion
from coverage_coach.program import Program


class Ruling(NamedTuple):
    plugin: str
    reason: str


class Exclusions:
    def __init__(self, program: Program, given: Iterable[tuple[str, Exclusion]]) -> None:
        """`given` pairs each exclusion with the plugin that gave it."""
        self._program = program
        self.lines: dict[int, Ruling] = {}
        self._branches: dict[int, Ruling] = {}
        self._regions: dict[int, Ruling] = {}
        tables = {
            "statement": (self.lines,),
            "branches": (self._branches,),
            "line": (self.lines, self._branches),
            "region": (self.lines, self._branches, self._regions),
        }
        for plugin, exclusion in given:
            for table in tables[exclusion.extent]:
                table.setdefault(exclusion.line, Ruling(plugin, exclusion.reason))

    def of_gap(self, gap: Gap, unwanted: Set[int]) -> Ruling | None:
        """An excluded line that leads on to wanted ones still has to be reached."""
        if gap.behind:
            if gap.behind[0] in self._regions:
                return self._regions[gap.behind[0]]
            if not self.lines or not all(line in unwanted for line in gap.behind):
                return None
            return next((self.lines[line] for line in gap.behind if line in self.lines), None)
        if gap.arm is None:
            return None
        return self._branches.get(self._program.guards[self._program.arms[gap.arm].guard].line)
