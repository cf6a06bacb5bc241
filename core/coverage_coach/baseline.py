"""The start of a campaign: the starting corpus, what it covers, and the predictions."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from attrs import evolve, frozen
from structlog.typing import FilteringBoundLogger

from coverage_coach.attempt import Find
from coverage_coach.campaign import Campaign
from coverage_coach.case import Case
from coverage_coach.composition import Composition
from coverage_coach.diagnosis import Diagnosis, diagnose
from coverage_coach.drivers import Subject
from coverage_coach.errors import CoachError
from coverage_coach.execution import Ending
from coverage_coach.inputs import Input, MeasuredInput
from coverage_coach.lab import Play, batches
from coverage_coach.records import Evidence
from coverage_coach.rungs import first_message, in_baseline_harness
from coverage_coach.scenario import Message, Scenario
from coverage_coach.serial import digest, scenario_id
from coverage_coach.verifier import Replays, Trace
from coverage_coach.workers import Workers
from coverage_coach.workshop import Workshop

#: Classes are relative to the corpus's openings, so an input is kept for a new opening alone,
#: up to this many. A fuzzer's corpus holds thousands that differ in a byte.
MAX_OPENINGS = 200


@frozen
class StartingCorpus:
    inputs: Sequence[Input]
    #: The same for the same inputs, in whatever order and under whatever names.
    id: str


def starting_corpus(
    composition: Composition, subject: Subject, paths: Sequence[Path]
) -> StartingCorpus:
    distinct: dict[str, Input] = {}
    for found in _imported(composition, subject, paths) if paths else _default_inputs(subject):
        distinct.setdefault(scenario_id(found.scenario), found)
    if not distinct:
        raise CoachError(f"--corpus: no usable input in {', '.join(map(str, paths))}")
    return StartingCorpus(list(distinct.values()), digest(*sorted(distinct)))


def _default_inputs(subject: Subject) -> Iterator[Input]:
    for data in subject.grammar.default_corpus():
        messages = subject.grammar.decode(data)
        yield Input("default", in_baseline_harness(subject.target.baseline(), messages))


def _imported(composition: Composition, subject: Subject, paths: Sequence[Path]) -> Iterator[Input]:
    for path in paths:
        if not path.exists():
            raise CoachError(f"--corpus {path}: no such file or folder")
        offers = composition.implementations("coach_import", path=path, subject=subject)
        yield from next((found for _, call in offers if (found := call()) is not None), ())


@frozen(eq=False)
class _Verify:
    scenarios: Sequence[Scenario]

    def __call__(self, shop: Workshop) -> list[Replays]:
        return [Replays.of(each, shop.player.executor.replay) for each in self.scenarios]


def measure_baseline(
    campaign: Campaign, workers: Workers, inputs: Sequence[Input], log: FilteringBoundLogger
) -> list[MeasuredInput]:
    """Plays every input once on the fast path. Only those that matter are replayed and stored."""
    measured, chosen = [], []
    covered = died_with = 0
    openings: set[Message | None] = set()
    tasks = [Play([each.scenario for each in batch], fast=True) for batch in batches(inputs)]
    executions = (execution for batch in workers.map(tasks) for execution in batch)
    problem = "no coverage"
    for found, execution in zip(inputs, executions, strict=True):
        if workers.interrupted:
            raise KeyboardInterrupt
        scenario, ending = found.scenario, execution.ending
        adds = ending.counts and bool(execution.coverage & ~covered)
        measured.append(MeasuredInput(found.name, scenario, ending, execution.replies, adds))
        opening = first_message(scenario)
        if ending is not Ending.FINISHED:
            problem = f"{ending}: {execution.detail}"
            log.warning("a starting input did not finish", input=found.name, problem=problem)
        if not ending.counts:
            if execution.coverage & ~died_with:
                died_with |= execution.coverage
                campaign.keep_failure(Trace.of(execution, scenario_id(scenario)), scenario)
        elif adds or (opening not in openings and len(openings) < MAX_OPENINGS):
            covered |= execution.coverage
            openings.add(opening)
            chosen.append(scenario)
    campaign.executions += len(inputs)
    served = False
    for batch in workers.map([_Verify(batch) for batch in batches(chosen)]):
        for replays in batch:
            campaign.executions += len(replays.traces)
            campaign.store(Find(replays), "starting")
            served |= bool(replays.always) and replays.traces[0].ending is Ending.FINISHED
    if not served:
        raise CoachError(
            f"no starting input runs on this server ({problem}); `coach doctor` checks each step"
        )
    return measured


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
