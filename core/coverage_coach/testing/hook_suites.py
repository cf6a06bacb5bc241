"""Suites for the plugins that implement hooks. They are called, and checked, as in a run."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path
from random import Random
from typing import Any, ClassVar

import pytest
from attrs import evolve

from coverage_coach.composing.choice import Choice, Given
from coverage_coach.composing.contributions import checked_scenario
from coverage_coach.composing.installed import installed, load
from coverage_coach.composing.plugin_set import PluginSet
from coverage_coach.errors import CoachError
from coverage_coach.interfaces.bench import Attempt, Candidate, Goal
from coverage_coach.interfaces.case import Case, Observation, Probe
from coverage_coach.interfaces.drivers import Subject
from coverage_coach.model.execution import Ending, Execution
from coverage_coach.model.inputs import Input
from coverage_coach.model.records import (
    Blocker,
    BlockerClass,
    Intervention,
    Reason,
    Repair,
    Verdict,
)
from coverage_coach.settings import Settings
from coverage_coach.storage.reader import CampaignReader
from coverage_coach.testing.fixtures import (
    Suite,
    arms_by_source,
    make_bench,
    make_case,
    make_goal,
    starting_scenario,
)

#: Calls one hook of the plugin with keyword arguments, and returns the checked items.
Ask = Callable[..., list[Any]]

_GUARDS, _CANDIDATES = 3, 8


class HookSuite(Suite):
    #: The plugin's own settings, as in coach.toml.
    settings: ClassVar[Mapping[str, object]] = {}

    @pytest.fixture
    def plugins(self) -> PluginSet:
        """The plugin alone. It is asked for by name, so that any fault raises CoachError."""
        load(self.kind, self.name, asked_for=True)
        given = {key: Given(value, key) for key, value in self.settings.items()}
        plugins = PluginSet(Choice([self.name], from_file={self.name: given}))
        plugins.add(next(each for each in installed(self.kind) if each.name == self.name))
        return plugins

    @pytest.fixture
    def ask(self, plugins: PluginSet) -> Ask:
        return lambda hook, **offered: [
            item for _, items in plugins.answers(hook, **offered) for item in items
        ]

    def test_it_loads(self, plugins: PluginSet) -> None:
        assert any(map(plugins.is_active, installed(self.kind)))


class ClassifierSuite(HookSuite):
    kind = "classifier"

    @pytest.fixture
    def cases(self, subject: Subject) -> list[Case]:
        """An arm for each source: unreached by probes, reached, and taken."""
        probe = Probe(starting_scenario(subject), BlockerClass.STATE, "", "a probe", "a probe")
        visits = {BlockerClass.STATE: 1}
        seen = (Observation(), Observation(visits), Observation(visits, probe, probe, ("1 vs 2",)))
        plain = [make_case(subject, source) for source in arms_by_source(subject)]
        return [evolve(case, observation=each) for case in plain for each in seen]

    def test_its_evidence_is_explained_and_repeats(self, ask: Ask, cases: list[Case]) -> None:
        for case in cases:
            given = ask("coach_classify", case=case)
            assert all(evidence.reason.strip() for evidence in given)
            assert given == ask("coach_classify", case=case)


class PlannerSuite(HookSuite):
    kind = "planner"

    @pytest.fixture
    def goals(self, subject: Subject) -> list[Goal]:
        blockers = [Blocker(each, "a plugin's subtype", 0.5, "A reason.") for each in BlockerClass]
        plain = [make_goal(subject, source) for source in arms_by_source(subject)]
        return [evolve(goal, blocker=blocker) for goal in plain for blocker in blockers]

    def test_its_plans_repeat(self, ask: Ask, goals: list[Goal]) -> None:
        for goal in goals:
            assert ask("coach_plan", goal=goal) == ask("coach_plan", goal=goal)

    def test_it_copes_with_rejections_of_any_kind(self, ask: Ask, goals: list[Goal]) -> None:
        for goal in goals:
            tried = [*ask("coach_plan", goal=goal), Intervention("foreign", goal.deficit.id)]
            verdict = Verdict(goal.deficit.id, Reason.DID_NOT_REACH, "did not reach")
            ask("coach_plan", goal=evolve(goal, attempts=[Attempt(i, verdict) for i in tried]))


class BuilderSuite(HookSuite):
    kind = "builder"
    #: The kinds of intervention to offer it. It must serve one at least.
    kinds: ClassVar[Sequence[str]] = tuple(Repair)

    @pytest.fixture
    def interventions(self, subject: Subject) -> list[tuple[Goal, Intervention]]:
        """Each kind, at a few guards with different sources."""
        found, rng, arms = [], Random(0), list(arms_by_source(subject).items())
        for source, arm in rng.sample(arms, min(len(arms), _GUARDS)):
            goal = make_goal(subject, source)
            origin = next(iter(subject.program.arms[arm].origins), None)
            found += [(goal, Intervention(kind, goal.deficit.id, origin)) for kind in self.kinds]
        return found

    @staticmethod
    def candidates(
        plugins: PluginSet, goal: Goal, intervention: Intervention, ending: Ending = Ending.FINISHED
    ) -> Iterator[Candidate]:
        """Its first few. Each is told that it got as far as the guard, and then ended so."""
        bench = make_bench(goal)
        for _, offer in plugins.offers(intervention, bench):
            with closing(offer), suppress(StopIteration):
                yield next(offer)
                for _ in range(_CANDIDATES - 1):
                    yield offer.send(Execution(ending, bench.doorstep, listeners=1))

    def test_it_serves_some_kinds_and_declines_others(
        self, plugins: PluginSet, interventions: list[tuple[Goal, Intervention]]
    ) -> None:
        assert any(plugins.offers(each, make_bench(goal)) for goal, each in interventions)
        goal, intervention = interventions[0]
        assert not plugins.offers(evolve(intervention, kind="foreign"), make_bench(goal))

    @pytest.mark.parametrize("ending", [Ending.FINISHED, Ending.CRASHED])
    def test_its_candidates_are_valid_and_follow_the_seed(
        self, plugins: PluginSet, interventions: list[tuple[Goal, Intervention]], ending: Ending
    ) -> None:
        for goal, intervention in interventions:
            first, again = (
                [
                    checked_scenario(candidate.scenario, goal.subject.grammar)
                    for candidate in self.candidates(plugins, goal, intervention, ending)
                ]
                for _ in range(2)
            )
            assert first == again, "take all chance from bench.rng"


class ImporterSuite(HookSuite):
    kind = "importer"
    #: Files that it reads, by name. Each holds an input.
    samples: ClassVar[Mapping[str, bytes]] = {}

    def test_it_reads_its_samples(self, ask: Ask, subject: Subject, tmp_path: Path) -> None:
        for name, data in self.samples.items():
            (path := tmp_path / name).write_bytes(data)
            found = ask("coach_import", path=path, subject=subject)
            assert any(isinstance(each, Input) for each in found)
            assert path.read_bytes() == data

    def test_it_survives_damaged_files(
        self, plugins: PluginSet, ask: Ask, subject: Subject, tmp_path: Path
    ) -> None:
        """It may skip them or refuse them with CoachError, but must not break."""
        paths = [tmp_path]
        for name, data in {"foreign": b"text", **self.samples}.items():
            for at, damaged in enumerate((b"", data[: len(data) // 2], Random(0).randbytes(99))):
                paths.append(tmp_path / f"{at}-{name}")
                paths[-1].write_bytes(damaged)
        for path in paths:
            with suppress(CoachError):
                ask("coach_import", path=path, subject=subject)
            assert not plugins.problems


class ScopeSuite(HookSuite):
    kind = "scope"

    @pytest.mark.parametrize("hook", ["coach_select", "coach_exclude"])
    def test_its_choice_repeats(self, ask: Ask, subject: Subject, hook: str) -> None:
        offered = {"settings": Settings("toy"), "subject": subject}
        assert ask(hook, **offered) == ask(hook, **offered)


class ObserverSuite(HookSuite):
    kind = "observer"

    def test_it_follows_a_run(self, ask: Ask, campaign: CampaignReader) -> None:
        before, settings = campaign.status(), campaign.settings
        ask("coach_start", settings=settings)
        ask("coach_observe", event={"event": "an event of a later release", "level": "info"})
        offered = {"campaign": campaign, "settings": settings, "subject": campaign.subject()}
        ask("coach_finish", **offered, deadline=time.monotonic() + 1)
        assert campaign.status()["lines"] == before["lines"]
