"""What hooks are given, made for any subject without playing anything."""

from collections.abc import Iterator
from pathlib import Path
from random import Random
from typing import ClassVar

import pytest
from attrs import evolve

from coverage_coach.diagnosing.deficits import DeficitMaker
from coverage_coach.interfaces.bench import Bench, Entry, Goal
from coverage_coach.interfaces.case import Case, Observation
from coverage_coach.interfaces.drivers import Subject
from coverage_coach.model.program import Source, coverage_of
from coverage_coach.model.records import NO_DIAGNOSIS, Blocker
from coverage_coach.model.rungs import Ladder, in_baseline_harness
from coverage_coach.model.scenario import Scenario
from coverage_coach.model.serial import scenario_id
from coverage_coach.storage.reader import CampaignReader
from coverage_coach.testing.toy import toy_campaign, toy_subject


def arms_by_source(subject: Subject) -> dict[Source | None, int]:
    """One arm for each source that some arm most likely depends on; under None, one with none."""
    arms = subject.program.arms
    return {arm.origins[0].source if arm.origins else None: at for at, arm in enumerate(arms)}


def make_case(subject: Subject, source: Source | None = None) -> Case:
    """An arm that depends on `source`, which no probe has reached. `attrs.evolve` changes it."""
    arm = subject.program.arms[arms_by_source(subject)[source]]
    guard = subject.program.guards[arm.guard]
    return Case(subject, guard, arm, DeficitMaker(subject).text(guard.line), Observation(), 0, {})


def make_goal(
    subject: Subject, source: Source | None = None, blocker: Blocker = NO_DIAGNOSIS
) -> Goal:
    """Getting past a guard that depends on `source`."""
    program, index = subject.program, arms_by_source(subject)[source]
    arm = program.arms[index]
    deficit = DeficitMaker(subject).for_line(program.guards[arm.guard].line)
    return Goal(subject, evolve(deficit, arm=index, probes=(arm.probe,)), blocker)


def starting_scenario(subject: Subject) -> Scenario:
    messages = subject.grammar.decode(subject.grammar.default_corpus()[0])
    return in_baseline_harness(subject.target.baseline(), messages)


def make_bench(goal: Goal, seed: int = 0) -> Bench:
    """Its corpus is the protocol's default input, which is taken to get as far as the guard."""
    subject, deficit = goal.subject, goal.deficit
    program, scenario = subject.program, starting_scenario(subject)
    doorstep = 0
    if deficit.arm is not None:
        guard = program.guards[program.arms[deficit.arm].guard]
        doorstep = coverage_of(program.blocks[guard.block].probes) & ~coverage_of(deficit.probes)
    entry = Entry(scenario_id(scenario), scenario, doorstep, injects_fault=False, starting=True)
    ladder = Ladder(scenario.launch, [scenario])
    return Bench(subject, deficit, doorstep, Random(seed), [entry], doorstep, ladder, {})


class Suite:
    #: The plugin's name among the entry points. Its package must be installed.
    name: ClassVar[str]
    kind: ClassVar[str]

    @pytest.fixture
    def subject(self, tmp_path_factory: pytest.TempPathFactory) -> Subject:
        return toy_subject(tmp_path_factory.mktemp("toy"))

    @pytest.fixture
    def campaign(self, tmp_path: Path) -> Iterator[CampaignReader]:
        with toy_campaign(tmp_path / "campaign") as opened:
            yield opened
