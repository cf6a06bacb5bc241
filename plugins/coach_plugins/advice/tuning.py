"""Finds the seeds and the merged configs that pay most in the user's harness, and replays them."""

import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import PurePosixPath

from attrs import evolve

from coach_plugins.advice.additions import Addition, peer_options
from coach_plugins.advice.cover import LineSet, greedy_cover, minimal_cover, union
from coach_plugins.advice.groups import MOST_CONFIGS, Group
from coach_plugins.advice.merging import Donor, Merger
from coach_plugins.advice.needs import Need
from coach_plugins.advice.plain import PlainValues
from coach_plugins.advice.seeds import Seed, flattened
from coach_plugins.advice.survey import Survey
from coach_plugins.advice.trials import Trials
from coverage_coach import (
    START_UP,
    Coverage,
    Entry,
    Execution,
    Lab,
    Scenario,
    Watch,
    coverage_of,
    probes_in,
    scenario_id,
)

#: Below this gain a config is not worth a fuzzer instance.
LEAST_GAIN = 20
#: Seeds with which each launch is first tried: some of its own, and the richest of all.
OWN_SEEDS, RICH_SEEDS = 6, 3
#: Recording every string comparison is slow, and the richest seeds make nearly all of them.
WATCHED_SEEDS = 32
#: A compiled server needs about ten seconds. One that starts slowly gets the best found by then.
MERGING_SECONDS = 60

_NOTHING = Addition()


class Tuner:
    def __init__(self, survey: Survey, lab: Lab) -> None:
        self._survey, self._lab = survey, lab
        self._trials = Trials(survey, lab)
        self._usable = [
            entry
            for entry in survey.corpus
            if survey.needs[entry.id] not in (Need.BAD_LAUNCH, Need.FAULT)
        ]
        #: Every seed, with its coverage under the user's own launch; and each scenario's seeds.
        self._pool: dict[Seed, Coverage] = {}
        self._seeds_of: dict[str, list[Seed]] = {}
        self._fill_pool()

    def groups(self) -> Iterator[Group]:
        """The user's own launch; the best config to use in its place; others to use beside it."""
        own = minimal_cover(self._pool, cost=Seed.cost)
        yield (group := self._verified(_NOTHING, own))
        covered = self._survey.starting | _line_set(group)
        deadline = time.monotonic() + MERGING_SECONDS
        rich = own[:RICH_SEEDS]
        donors = list(self._donors(rich, covered, deadline))
        plain = PlainValues(entry.scenario.launch for entry in self._usable)
        for number in range(MOST_CONFIGS if donors else 0):
            # The first has to keep what the user's own launch reaches, and gets a whole corpus.
            seeds, ignored = (rich, covered) if number else (own, 0)
            merger = Merger(self._trials, seeds, ignored)
            merger.merge(donors, deadline)
            if (merger.lines & ~covered).bit_count() < LEAST_GAIN:
                return
            merger.make_plain(plain, deadline)
            seeds = [*rich, *merger.reached] if number else self._corpus_for(merger)
            group = self._verified(merger.addition, list(dict.fromkeys(seeds)))
            if _line_set(group) & ~covered:
                yield group
            covered |= _line_set(group)

    def _fill_pool(self) -> None:
        survey, grammar = self._survey, self._survey.subject.grammar
        origins: dict[str, tuple[Scenario, list[Entry]]] = {}
        for entry in self._usable:
            for scenario in flattened(entry.scenario, survey.baseline, grammar):
                origins.setdefault(scenario_id(scenario), (scenario, []))[1].append(entry)
        executions = self._lab.search([scenario for scenario, _ in origins.values()])
        for (scenario, entries), execution in zip(origins.values(), executions, strict=True):
            seed = Seed.of(entries[0].id, scenario, grammar, execution.replies)
            if seed.data and execution.ending.counts:
                self._pool.setdefault(seed, execution.coverage)
                for entry in entries:
                    self._seeds_of.setdefault(entry.id, []).append(seed)

    def _donors(self, rich: Sequence[Seed], covered: LineSet, deadline: float) -> Iterator[Donor]:
        """The launches that brought new lines, as far as those need nothing but the launch."""
        survey, target = self._survey, self._survey.subject.target
        peers = peer_options(target)
        offered: dict[Addition, dict[str, LineSet]] = {}
        seen = covered
        for entry in self._usable:
            if entry.scenario.launch == survey.baseline:
                continue
            lines = survey.lines.of(entry.coverage)
            addition = Addition.of(entry.scenario.launch, target, peers)
            if addition in offered or ((lines & ~seen).bit_count() > 1 and addition != _NOTHING):
                offered.setdefault(addition, {})[entry.id] = lines
            seen |= lines
        for addition, entries in offered.items():
            best = greedy_cover(entries, covered)
            own = [seed for identity in best for seed in self._seeds_of.get(identity, ())]
            seeds = list(dict.fromkeys([*own[:OWN_SEEDS], *rich]))
            reached = self._trials.lines(addition, seeds)
            if needed := minimal_cover(reached, covered, Seed.cost):
                yield Donor(addition, needed, union(reached.values()))
            if time.monotonic() > deadline:
                return

    def _corpus_for(self, merger: Merger) -> list[Seed]:
        coverages = self._trials.search(merger.addition, list(self._pool))
        return minimal_cover(coverages, cost=Seed.cost) or list(merger.reached)

    def _verified(self, addition: Addition, seeds: Sequence[Seed]) -> Group:
        watch = Watch(strings=True, lookups=True)
        watched = (self._trials.watched(addition, seeds[:WATCHED_SEEDS], watch) or {}).values()
        used = _looked_up(watched, "read", "folder", "write")
        paths = {file: PurePosixPath(file.name) for file in addition.files}
        files = tuple(file for file, path in paths.items() if used & {path, *path.parents[:-1]})
        addition = evolve(addition, files=files)
        replayed = self._trials.replay(addition, seeds)
        lines = self._survey.lines.of(union(each.coverage for each in replayed.values()))
        words = {
            comparison.right
            for execution in watched
            for comparison in execution.comparisons
            if comparison.constant and comparison.step != START_UP
        }
        return Group(
            addition.to(self._survey.baseline),
            tuple(replayed),
            tuple(probes_in(lines)),
            tuple(sorted(word for word in words if isinstance(word, bytes))),
            modules=tuple(sorted(map(str, _looked_up(watched, "module")))),
            writes=tuple(sorted(map(str, _looked_up(watched, "write")))),
        )


def _looked_up(executions: Iterable[Execution], *kinds: str) -> set[PurePosixPath]:
    names = {each.name for e in executions for each in e.lookups if each.kind in kinds}
    return set(map(PurePosixPath, names))


def _line_set(group: Group) -> LineSet:
    return coverage_of(group.lines)
