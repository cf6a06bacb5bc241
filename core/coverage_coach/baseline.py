"""The start of a campaign: the starting corpus, what it covers, and the predictions."""

from collections.abc import Sequence
from pathlib import Path

from attrs import evolve, frozen

from coverage_coach.composition import Composition
from coverage_coach.diagnosis import Case, Diagnosis, diagnose
from coverage_coach.drivers import Subject
from coverage_coach.errors import CoachError
from coverage_coach.records import Evidence
from coverage_coach.rungs import in_baseline_harness
from coverage_coach.scenario import Scenario
from coverage_coach.serial import scenario_id
from coverage_coach.verifier import Replays
from coverage_coach.workshop import Workshop


def starting_corpus(
    composition: Composition, subject: Subject, paths: Sequence[Path]
) -> dict[str, Scenario]:
    """By id, without repeats."""
    launch, grammar = subject.target.baseline(), subject.grammar
    scenarios: list[Scenario] = []
    for path in paths:
        if not path.exists():
            raise CoachError(f"--corpus {path}: no such file or folder")
        offers = composition.implementations("coach_import", path=path, subject=subject)
        found = next((found for _, call in offers if (found := call()) is not None), ())
        if not (found := list(found)):
            raise CoachError(f"--corpus {path}: no input there that an importer can read")
        scenarios += found
    if not paths:
        scenarios = [
            in_baseline_harness(launch, grammar.decode(d)) for d in grammar.default_corpus()
        ]
    return {scenario_id(scenario): scenario for scenario in scenarios}


@frozen(eq=False)
class Measure:
    """A task: replay some of the starting corpus."""

    scenarios: Sequence[Scenario]

    def __call__(self, shop: Workshop) -> list[Replays]:
        return [Replays.of(each, shop.player.executor.replay) for each in self.scenarios]


@frozen(eq=False)
class Diagnose:
    """A task: predict what blocks everything that the starting corpus leaves uncovered."""

    probe_seconds: float

    def __call__(self, shop: Workshop) -> tuple[Diagnosis, int]:
        def classify(case: Case) -> list[Evidence]:
            given = shop.composition.collect("coach_classify", Evidence, case=case)
            return [evolve(evidence, plugin=plugin) for plugin, evidence in given]

        corpus = [entry.scenario for entry in shop.corpus]
        diagnosis = diagnose(
            shop.subject, corpus, shop.covered, classify, shop.player.search, self.probe_seconds
        )
        return diagnosis, shop.player.take_count()
