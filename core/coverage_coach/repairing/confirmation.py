"""Finds the lowest rung on which a covered line can be reached."""

from collections.abc import Iterator, Mapping
from contextlib import suppress

from attrs import define, field, frozen

from coverage_coach.model.program import Coverage, coverage_of
from coverage_coach.model.records import BlockerClass, Deficit, Intervention, Repair
from coverage_coach.model.scenario import Json, Scenario
from coverage_coach.repairing.attempt import (
    MAX_SECONDS,
    MINIMISE_ACCEPTED,
    BuilderFailed,
    Find,
    minimise,
    play_all,
)
from coverage_coach.working.workshop import Workshop

#: Candidates for each rung. The search is shared, so each further line adds only a little.
CANDIDATES_AT_LEAST, CANDIDATES_PER_LINE, CANDIDATES_AT_MOST = 2000, 700, 25_000
#: As how many lines one counts on a rung where it was predicted to be.
EXPECTED = 20

_RUNGS = (BlockerClass.GRAMMAR, BlockerClass.SEED, BlockerClass.STATE, BlockerClass.HARNESS)


@frozen
class Witness:
    rung: BlockerClass
    scenario: str


@define
class Confirmations:
    """A witness for each deficit id, and the scenarios among them that are new."""

    witnesses: dict[str, Witness] = field(factory=dict)
    finds: list[Find] = field(factory=list)
    executions: int = 0


@frozen(eq=False)
class Confirm:
    """A task for a worker. Every deficit's region must be covered already."""

    deficits: tuple[Deficit, ...]
    #: By deficit id. A rung that a prediction allows is searched harder.
    predictions: Mapping[str, BlockerClass]
    seconds: float
    seed: str

    def __call__(self, shop: Workshop) -> Confirmations:
        search = _Descent(shop, self)
        for deficit in self.deficits:
            search.strip(deficit)
        for position, rung in enumerate(_RUNGS):
            needs = [sum(search.weights(each)) for each in _RUNGS[position:]]
            share = (search.deadline - shop.player.now()) * needs[0] / (sum(needs) or 1)
            with suppress(BuilderFailed):
                search.search_on(rung, shop.player.now() + min(share, 4 * MAX_SECONDS))
        search.result.executions = shop.player.take_count()
        return search.result


class _Descent:
    def __init__(self, shop: Workshop, task: Confirm) -> None:
        self.shop, self.task, self.result = shop, task, Confirmations()
        self.deadline = shop.player.now() + task.seconds
        self.regions = {deficit.id: coverage_of(deficit.probes) for deficit in task.deficits}

    def _above(self, rung: BlockerClass) -> Iterator[Deficit]:
        found = self.result.witnesses
        return (d for d in self.task.deficits if found[d.id].rung.rung > rung.rung)

    def weights(self, rung: BlockerClass) -> list[int]:
        predictions = self.task.predictions
        return [EXPECTED if predictions[d.id].rung <= rung.rung else 1 for d in self._above(rung)]

    def strip(self, deficit: Deficit) -> None:
        """Start from the lowest stored scenario, and remove its ingredients one at a time."""
        ladder, region = self.shop.ladder, self.regions[deficit.id]
        entry = min(
            (entry for entry in self.shop.corpus if entry.coverage & region),
            key=lambda entry: (ladder.rung(entry.scenario).rung, len(entry.scenario.steps)),
        )
        rung = ladder.rung(entry.scenario)
        known = self.result.witnesses.get(deficit.id)
        if known is None or known.rung.rung > rung.rung:
            self.result.witnesses[deficit.id] = Witness(rung, entry.id)
        if known is None and rung is not BlockerClass.GRAMMAR and not self._over(self.deadline):
            self._consider(entry.scenario, deficit, entry.id)

    def search_on(self, rung: BlockerClass, deadline: float) -> None:
        above = list(self._above(rung))
        if not above or self._over(deadline):
            return
        shop, weights = self.shop, self.weights(rung)
        left = min(CANDIDATES_AT_MOST, CANDIDATES_AT_LEAST + CANDIDATES_PER_LINE * sum(weights))
        regions = [deficit.probes for deficit in above]
        wanted: Coverage = coverage_of(probe for probes in regions for probe in probes)
        details: dict[str, Json] = {"rung": rung.value, "regions": regions, "weights": weights}
        intervention = Intervention(Repair.LOWER, above[0].id, details=details)
        offer = shop.build(intervention, above[0], wanted, f"{self.task.seed}/{rung}")
        if offer is None:
            return

        def on_rung(scenario: Scenario) -> bool:
            return shop.ladder.rung(scenario).rung <= rung.rung

        for candidate, execution in play_all(shop, offer[1], on_rung):
            if execution.ending.counts and execution.coverage & wanted:
                for deficit in self._above(rung):
                    if execution.coverage & self.regions[deficit.id]:
                        parent = candidate.parent.id if candidate.parent else ""
                        self._consider(candidate.scenario, deficit, parent)
                wanted = coverage_of(p for deficit in self._above(rung) for p in deficit.probes)
            left -= 1
            if not wanted or not left or self._over(deadline):
                return

    def _over(self, deadline: float) -> bool:
        return self.shop.player.now() > deadline or self.shop.interrupted()

    def _consider(self, scenario: Scenario, deficit: Deficit, parent: str) -> None:
        shop, region, witnesses = self.shop, self.regions[deficit.id], self.result.witnesses
        ceiling = shop.ladder.rung(scenario).rung

        def holds(simpler: Scenario, coverage: Coverage) -> bool:
            nonlocal ceiling
            rung = shop.ladder.rung(simpler).rung
            if rung > ceiling or not coverage & region:
                return False
            ceiling = rung
            return True

        scenario = minimise(shop, scenario, holds, MINIMISE_ACCEPTED, self.deadline)
        rung = shop.ladder.rung(scenario)
        if rung.rung >= witnesses[deficit.id].rung.rung:
            return
        replays = shop.verifier.replay(scenario)
        lowered = [
            identity
            for identity, probes in self.regions.items()
            if replays.always & probes
            and (identity not in witnesses or witnesses[identity].rung.rung > rung.rung)
        ]
        if lowered:
            self.result.finds.append(Find(replays, parent))
            witnesses.update(dict.fromkeys(lowered, Witness(rung, replays.id)))
