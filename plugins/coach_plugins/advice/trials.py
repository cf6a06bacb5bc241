"""Plays seeds in the baseline harness, under the user's launch with something added."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache

from coach_plugins.advice.additions import Addition
from coach_plugins.advice.cover import LineSet
from coach_plugins.advice.portability import Portability
from coach_plugins.advice.seeds import Seed
from coach_plugins.advice.survey import Survey
from coverage_coach import (
    CoachError,
    Coverage,
    Execution,
    Lab,
    Scenario,
    Watch,
    in_baseline_harness,
)

_LOOKUPS = Watch(lookups=True)


class Trials:
    def __init__(self, survey: Survey, lab: Lab) -> None:
        self._survey, self._lab = survey, lab
        self._messages = cache(survey.subject.grammar.decode)
        #: None for a seed that the server did not survive.
        self._known: defaultdict[Addition, dict[Seed, Coverage | None]] = defaultdict(dict)
        (own,) = lab.search([in_baseline_harness(survey.baseline, ())], _LOOKUPS)
        self._portability = Portability(survey, own)

    def search(self, addition: Addition, seeds: Sequence[Seed]) -> dict[Seed, Coverage]:
        """Hints. Nothing at all if the launch is unfit for the user's machine."""
        known = self._known[addition]
        if new := [seed for seed in seeds if seed not in known]:
            if (played := self.watched(addition, new, _LOOKUPS)) is None:
                return {}
            known |= dict.fromkeys(new) | {seed: each.coverage for seed, each in played.items()}
        return {seed: coverage for seed in seeds if (coverage := known[seed]) is not None}

    def watched(
        self, addition: Addition, seeds: Sequence[Seed], watch: Watch
    ) -> dict[Seed, Execution] | None:
        """None if the launch is unfit."""
        try:
            executions = list(self._lab.search(self._scenarios(addition, seeds), watch))
        except CoachError:  # The files of two launches can clash.
            return None
        played = {s: e for s, e in zip(seeds, executions, strict=True) if e.ending.counts}
        fit = all(self._portability.allows(addition, execution) for execution in played.values())
        return played if fit or addition == Addition() else None

    def lines(self, addition: Addition, seeds: Sequence[Seed]) -> dict[Seed, LineSet]:
        played = self.search(addition, seeds)
        return {seed: self._survey.lines.of(coverage) for seed, coverage in played.items()}

    def replay(self, addition: Addition, seeds: Sequence[Seed]) -> dict[Seed, Execution]:
        """Evidence. A seed that crashes or hangs the server is left out: fuzzers refuse those."""
        executions = self._lab.replay(self._scenarios(addition, seeds))
        return {s: e for s, e in zip(seeds, executions, strict=True) if e.ending.counts}

    def _scenarios(self, addition: Addition, seeds: Sequence[Seed]) -> list[Scenario]:
        launch = addition.to(self._survey.baseline)
        return [in_baseline_harness(launch, self._messages(seed.data)) for seed in seeds]
