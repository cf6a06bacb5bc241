"""What the probes have seen: which of them reached what, and which moved a guard's operands."""

from collections import defaultdict
from collections.abc import Hashable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from coverage_coach.interfaces.case import Observation, Probe
from coverage_coach.interfaces.drivers import Subject
from coverage_coach.model.execution import Comparison, Execution
from coverage_coach.model.program import Arm, Coverage, Guard, probes_in
from coverage_coach.model.records import BlockerClass
from coverage_coach.model.scenario import Scenario
from coverage_coach.probes.ingredients import Ingredient, subtype, summary

_NOTHING = Observation()
_RUNGS = tuple(BlockerClass)[:-1]


class _Sighting(NamedTuple):
    ingredient: Ingredient
    comparison: Comparison
    scenario: Scenario


class Notebook:
    def __init__(self, subject: Subject) -> None:
        self._subject, self._program = subject, subject.program
        #: For each ingredient, what probes with nothing harder have covered.
        self._covered: list[Coverage] = [0] * len(Ingredient)
        self._finds: list[tuple[Ingredient, Scenario, Coverage]] = []
        self._visits = np.zeros((len(_RUNGS), self._program.probe_count), np.int32)
        #: By line and constant operand: the simplest sightings of two different operands.
        self._sightings: dict[int, dict[Hashable, list[_Sighting]]] = defaultdict(dict)
        self._probes: dict[int, Probe] = {}
        self._guard_visits: dict[tuple[int, bool], dict[BlockerClass, int]] = {}

    @property
    def coverage(self) -> Coverage:
        return self._covered[-1]

    def covered_with(self, ingredient: Ingredient) -> Coverage:
        """By the probes that hold nothing harder."""
        return self._covered[ingredient]

    def note(self, scenario: Scenario, ingredient: Ingredient, execution: Execution) -> bool:
        """Returns whether the probe reached or moved anything that none as simple has."""
        coverage = execution.coverage
        self._visits[ingredient.rung.rung] += self._bits(coverage)
        moved = [self._sight(_Sighting(ingredient, c, scenario)) for c in execution.comparisons]
        if not coverage & ~self._covered[ingredient]:
            return any(moved)
        self._finds.append((ingredient, scenario, coverage))
        for harder in range(ingredient, len(Ingredient)):
            self._covered[harder] |= coverage
        return True

    def _bits(self, coverage: Coverage) -> np.typing.NDArray[np.uint8]:
        size = self._program.probe_count
        packed = np.frombuffer(coverage.to_bytes(size // 8 + 1, "little"), np.uint8)
        return np.unpackbits(packed, count=size, bitorder="little")

    def _sight(self, new: _Sighting) -> bool:
        """Returns whether it is among the simplest, and so worth taking apart."""
        comparison = new.comparison
        if not comparison.constant:
            return False
        kept = self._sightings[comparison.line].setdefault(comparison.right, [])
        if len(kept) < 2 or new.ingredient < kept[1].ingredient:
            distinct: dict[Hashable, _Sighting] = {}
            for each in sorted((*kept, new), key=lambda each: each.ingredient):
                distinct.setdefault((each.comparison.left, each.comparison.right), each)
            kept[:] = list(distinct.values())[:2]
        return any(each is new for each in kept)

    def lines_to_watch(self) -> frozenset[int]:
        """Those of guards with an arm still to take, whose operands could yet tell something."""
        taken = self._bits(self.coverage).tolist()
        return frozenset(
            guard.line
            for guard, probes in self._telling
            if not all(taken[probe] for probe in probes) and not self._is_settled(guard)
        )

    @cached_property
    def _telling(self) -> list[tuple[Guard, list[int]]]:
        """A flag or a result that moves takes the other arm, so its operands add nothing."""
        return [
            (guard, [self._program.arms[arm].probe for arm in guard.arms])
            for guard in self._program.guards
            if not guard.boilerplate and (guard.awaits_a_value or not guard.condition)
        ]

    def _is_settled(self, guard: Guard) -> bool:
        seen = self._operands(guard)
        return len(seen) == 2 and seen[1].ingredient is Ingredient.MESSAGE

    def _operands(self, guard: Guard) -> list[_Sighting]:
        """Operands are recorded by line; its constants tell a guard from others on that line."""
        on_line = self._sightings.get(guard.line, {})
        if not guard.condition:
            return next(iter(on_line.values())) if len(on_line) == 1 else []
        if not guard.awaits_a_value:
            return []
        keys = (*guard.strings, *(number for number in reversed(guard.numbers) if number > 1))
        return next((on_line[key] for key in keys if key in on_line), [])

    @cached_property
    def _takers(self) -> dict[int, tuple[Ingredient, Scenario]]:
        takers, covered = dict[int, tuple[Ingredient, Scenario]](), 0
        finds = sorted(self._finds, key=lambda find: (find[0], len(find[1].steps)))
        for ingredient, scenario, coverage in finds:
            takers |= dict.fromkeys(probes_in(coverage & ~covered), (ingredient, scenario))
            covered |= coverage
        return takers

    @cached_property
    def rungs(self) -> dict[int, BlockerClass]:
        """For each line that a probe ran, the lowest rung on which one did."""
        takers = self._takers
        return {
            index: min(found).rung
            for index, line in enumerate(self._program.lines)
            if (found := [takers[probe][0] for probe in line.probes if probe in takers])
        }

    def _visits_to(self, guard: Guard, arm: Arm) -> dict[BlockerClass, int]:
        """Worked out once for all of a guard's arms, of which a switch can have thousands."""
        key = self._program.arms[guard.arms[0]].probe if guard.arms else arm.probe, bool(guard.arms)
        if key not in self._guard_visits:
            probes = [self._program.arms[each].probe for each in guard.arms] or [arm.probe]
            counts = self._visits[:, probes].max(axis=1).tolist()
            self._guard_visits[key] = {r: n for r, n in zip(_RUNGS, counts, strict=True) if n}
        return self._guard_visits[key]

    def observation(self, guard: Guard, arm: Arm) -> Observation:
        """For use once all probes have been noted."""
        if not (visits := self._visits_to(guard, arm)):
            return _NOTHING
        taker, seen = self._takers.get(arm.probe), self._operands(guard) if guard.arms else []
        return Observation(
            visits,
            self._probe(*taker) if taker else None,
            self._probe(seen[1].ingredient, seen[1].scenario) if len(seen) == 2 else None,
            tuple(str(each.comparison) for each in seen),
        )

    def _probe(self, ingredient: Ingredient, scenario: Scenario) -> Probe:
        if id(scenario) not in self._probes:
            grammar, launch = self._subject.grammar, self._subject.target.baseline()
            self._probes[id(scenario)] = Probe(
                scenario,
                ingredient.rung,
                subtype(scenario, ingredient, launch),
                summary(scenario, ingredient, grammar.describe, launch),
                summary(scenario, ingredient, lambda message: message.kind, launch),
            )
        return self._probes[id(scenario)]
