"""How near an execution came to a region, by the program's own control flow."""

from collections import defaultdict
from collections.abc import Sequence

from attrs import frozen

from coverage_coach import Coverage, Deficit, DeficitKind, Entry, Program, coverage_of, probes_in


@frozen
class Stop:
    """A block that ran, from which the way to the region was not taken."""

    block: int
    #: The untaken arm. None at a call that was not made, or that did not return.
    arm: int | None
    #: The further arms on the shortest way from there.
    ahead: tuple[int, ...]


class Routes:
    def __init__(self, program: Program) -> None:
        self._program = program
        arms = {
            (program.guards[arm.guard].block, arm.target): index
            for index, arm in enumerate(program.arms)
        }
        #: For each block, the blocks that lead or call to it, each with the arm that does.
        self._ways_in: defaultdict[int, list[tuple[int, int | None]]] = defaultdict(list)
        self._blocks_with: defaultdict[int, list[int]] = defaultdict(list)
        for index, block in enumerate(program.blocks):
            for onward in block.successors:
                self._ways_in[onward].append((index, arms.get((index, onward))))
            for callee in block.calls:
                self._ways_in[program.functions[callee].entry].append((index, None))
            for probe in block.probes:
                self._blocks_with[probe].append(index)

    def stops(self, deficit: Deficit, coverage: Coverage) -> list[Stop]:
        """Where an execution that missed the region turned away from it, nearest first.

        The guard that the campaign is stuck at comes before all others.
        """
        program, ran = self._program, set(probes_in(coverage))
        if deficit.kind is DeficitKind.BRANCH:
            arms = (index for index, arm in enumerate(program.arms) if arm.probe in deficit.probes)
            queue = [Stop(program.guards[program.arms[arm].guard].block, arm, ()) for arm in arms]
        else:
            inside = {block for probe in deficit.probes for block in self._blocks_with[probe]}
            queue = [Stop(block, None, ()) for block in sorted(inside)]
        stops, seen = [], set()
        # Backwards from the region, through code that did not run.
        for way in queue:
            if way.block not in seen:
                seen.add(way.block)
                if ran.isdisjoint(program.blocks[way.block].probes):
                    ahead = way.ahead if way.arm is None else (way.arm, *way.ahead)
                    queue += (Stop(*each, ahead) for each in self._ways_in[way.block])
                else:
                    stops.append(way)

        def doubt(stop: Stop) -> tuple[bool, bool]:
            dead = any(
                program.arms[a].unreachable for a in (stop.arm, *stop.ahead) if a is not None
            )
            return stop.arm is None or stop.arm != deficit.arm, dead

        return sorted(stops, key=doubt)

    def closest(self, deficit: Deficit, corpus: Sequence[Entry], covered: Coverage) -> Entry | None:
        """Of those that get equally far, the simplest. None if nothing leads to the region."""
        goal = coverage_of(deficit.probes)
        if not covered & goal:
            stops = self.stops(deficit, covered)
            goal = coverage_of(self._program.blocks[stops[0].block].probes) if stops else 0
        return min(
            (entry for entry in corpus if entry.coverage & goal),
            key=lambda e: (e.injects_fault, len(e.scenario.launch.files), len(e.scenario.steps)),
            default=None,
        )
