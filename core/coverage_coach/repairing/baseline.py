"""The start of a campaign: what the starting corpus covers, and the predictions."""

import math
import time
from collections.abc import Iterator, Sequence
from functools import lru_cache

from attrs import evolve, frozen
from structlog.typing import FilteringBoundLogger

from coverage_coach.diagnosing.diagnosis import Diagnosis, diagnose
from coverage_coach.errors import CoachError
from coverage_coach.interfaces.case import Case
from coverage_coach.model.execution import Ending, Execution
from coverage_coach.model.inputs import Input, MeasuredInput, Reach
from coverage_coach.model.records import Evidence
from coverage_coach.model.rungs import first_message
from coverage_coach.model.scenario import Message, Scenario
from coverage_coach.model.serial import scenario_id
from coverage_coach.repairing.attempt import Find, failure_place
from coverage_coach.repairing.campaign import Campaign
from coverage_coach.repairing.corpus import MAX_NAMED
from coverage_coach.repairing.reach import reach_of, without_long_dead_end
from coverage_coach.repairing.verifier import Replays, Trace
from coverage_coach.working.lab import Play, batches
from coverage_coach.working.workers import Workers
from coverage_coach.working.workshop import Workshop

#: Classes are relative to the corpus's openings, so an input is kept for a new opening alone,
#: up to this many. A fuzzer's corpus holds thousands that differ in a byte.
MAX_OPENINGS = 200
PROGRESS_SECONDS = 10
#: A server that refuses to start says why in its last few lines.
QUOTED_LOG_LINES = 4


@frozen(eq=False)
class _Measure:
    inputs: Sequence[Input]

    def __call__(self, shop: Workshop) -> list[tuple[Execution, Reach, Message | None]]:
        results = []
        for found in self.inputs:
            scenario = found.scenario(shop.subject)
            execution = shop.player.search(scenario)
            reach = reach_of(scenario, execution.replies, shop.subject.grammar)
            opening = first_message(scenario) if reach.past_opening else None
            results.append((execution, reach, opening))
        shop.player.take_count()
        return results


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
    covered = died_with = unfinished = 0
    openings: set[Message | None] = {None}
    shared = lru_cache(maxsize=None)(lambda reach: reach)  # most inputs get equally far
    died_at: set[tuple[object, ...]] = set()
    problem = "no coverage"
    for found, execution, reach, opening in _play(workers, inputs, log):
        ending = execution.ending
        adds = ending.counts and bool(execution.coverage & ~covered)
        measured.append(MeasuredInput(found.name, ending, shared(reach), adds))
        if ending is Ending.REFUSED_TO_START:
            _check_launch(campaign, workers, found.scenario(campaign.subject))
        if ending is not Ending.FINISHED:
            problem = f"{ending}: {execution.detail}"
            if (unfinished := unfinished + 1) <= MAX_NAMED:
                log.warning("a starting input did not finish", input=found.name, problem=problem)
        if not ending.counts:
            place = failure_place(execution)
            if execution.coverage & ~died_with or place not in died_at:
                died_with |= execution.coverage
                died_at.add(place)
                scenario = found.scenario(campaign.subject)
                campaign.keep_failure(Trace.of(execution, scenario_id(scenario)), scenario)
        elif adds or (len(openings) <= MAX_OPENINGS and opening not in openings):
            covered |= execution.coverage
            openings.add(opening)
            scenario = found.scenario(campaign.subject)
            chosen.append(without_long_dead_end(scenario, execution.replies))
    campaign.executions += len(inputs)
    if not _store(campaign, workers, chosen):
        raise CoachError(
            f"no starting input runs on this server ({problem}); `coach doctor` checks each step"
        )
    return measured


def _play(
    workers: Workers, inputs: Sequence[Input], log: FilteringBoundLogger
) -> Iterator[tuple[Input, Execution, Reach, Message | None]]:
    tasks = [_Measure(batch) for batch in batches(inputs)]
    results = (result for batch in workers.map(tasks) for result in batch)
    started = reported = time.monotonic()
    for done, (found, result) in enumerate(zip(inputs, results, strict=True)):
        if workers.interrupted:
            raise KeyboardInterrupt
        if time.monotonic() - reported > PROGRESS_SECONDS:
            reported = time.monotonic()
            left = (reported - started) * (len(inputs) / (done + 1) - 1)
            # Part of a corpus would give wrong classes, and nothing rewrites a prediction.
            log.info(
                "measuring the baseline, which takes every input whatever the budget",
                played=done,
                inputs=len(inputs),
                seconds_left=round(left),
            )
        yield found, *result


def _check_launch(campaign: Campaign, workers: Workers, refused: Scenario) -> None:
    """A scenario may stop the server on purpose, but the baseline launch has to work."""
    if refused.launch == campaign.subject.target.baseline():
        (replay,) = workers.call(Play([Scenario(refused.launch)]))
        said = replay.log.splitlines()[-QUOTED_LOG_LINES:]
        headline = f"the server does not start with this config ({replay.detail})"
        raise CoachError("\n  ".join([headline, *said]))


def _store(campaign: Campaign, workers: Workers, scenarios: Sequence[Scenario]) -> bool:
    """Whether the server served any of them in every replay."""
    served = False
    for batch in workers.map([_Verify(batch) for batch in batches(scenarios)]):
        for replays in batch:
            campaign.executions += len(replays.traces)
            campaign.store(Find(replays), "starting")
            served |= bool(replays.always) and replays.traces[0].ending is Ending.FINISHED
    return served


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
            shop.subject,
            corpus,
            shop.covered,
            classify,
            shop.player.search,
            self.probe_seconds,
            lambda: math.inf if shop.interrupted() else shop.player.now(),
        )
        return diagnosis, shop.player.take_count()
