"""Which uncovered code the user does not want work spent on, and why."""

from collections.abc import Iterable, Set
from typing import NamedTuple

from coverage_coach.diagnosing.frontier import Gap
from coverage_coach.model.inputs import Exclusion
from coverage_coach.model.program import Program
from coverage_coach.model.records import Deficit


class Ruling(NamedTuple):
    plugin: str
    reason: str


class Exclusions:
    def __init__(self, program: Program, given: Iterable[tuple[str, Exclusion]]) -> None:
        """`given` pairs each exclusion with the plugin that gave it."""
        self._program = program
        self.lines: dict[int, Ruling] = {}
        self._branches: dict[int, Ruling] = {}
        self._regions: dict[str, Ruling] = {}
        for plugin, exclusion in given:
            line, ruling = exclusion.line, Ruling(plugin, exclusion.reason)
            if exclusion.extent != "branches":
                self.lines.setdefault(line, ruling)
            if exclusion.extent != "statement":
                self._branches.setdefault(line, ruling)
            if exclusion.extent == "region":
                self._regions.setdefault(str(program.lines[line]), ruling)

    def of_gap(self, gap: Gap, deficit: Deficit, unwanted: Set[int]) -> Ruling | None:
        """An excluded line that leads on to wanted ones still has to be reached."""
        if deficit.location in self._regions:
            return self._regions[deficit.location]
        if gap.behind:
            if not self.lines or not all(line in unwanted for line in gap.behind):
                return None
            return next((self.lines[line] for line in gap.behind if line in self.lines), None)
        if gap.arm is None:
            return None
        return self._branches.get(self._program.guards[self._program.arms[gap.arm].guard].line)
