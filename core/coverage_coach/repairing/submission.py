"""Repairs that come from outside a run, such as from an agent. They get the same verifier."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce
from math import inf
from operator import or_
from pathlib import Path
from weakref import WeakKeyDictionary

from attrs import evolve, frozen

from coverage_coach.diagnosing.regions import resolve_regions
from coverage_coach.errors import CoachError
from coverage_coach.model.program import Coverage
from coverage_coach.model.records import (
    Closest,
    Deficit,
    Intervention,
    Outcome,
    Repair,
    StopReason,
    Verdict,
)
from coverage_coach.model.scenario import Scenario
from coverage_coach.repairing.attempt import MINIMISE_ACCEPTED, Find, minimise
from coverage_coach.repairing.campaign import Campaign
from coverage_coach.repairing.verifier import Replays, Verifier
from coverage_coach.storage.ledger import Ledger, writing
from coverage_coach.storage.progress import Progress
from coverage_coach.storage.reader import CampaignReader
from coverage_coach.working.lab import Lab
from coverage_coach.working.workshop import Workshop


@frozen(eq=False)
class _Judge:
    """A task for a worker."""

    deficit: Deficit
    scenario: Scenario
    parent: Scenario | None
    baseline: Coverage
    #: What the scenario must go beyond to be worth storing.
    known: Coverage

    def __call__(self, shop: Workshop) -> tuple[Verdict, Replays, Replays | None, int]:
        verifier = Verifier(shop.subject, shop.player.replay, self.baseline)
        replays = verifier.replay(self.scenario)
        if new := replays.always & ~self.known:
            simpler = minimise(
                shop, self.scenario, lambda _, ran: ran & new == new, MINIMISE_ACCEPTED, inf
            )
            if simpler != self.scenario and (again := verifier.replay(simpler)).always & new == new:
                replays = again
        control = verifier.control(self.parent) if self.parent else None
        verdict = verifier.judge(self.deficit, replays, control)
        return verdict, replays, control, shop.player.take_count()


class _Resumable(Campaign):
    def resume(self, ledger: Ledger) -> None:
        """Go on in a ledger that is as this campaign left it. The pause does not count."""
        self.ledger = ledger
        self._earlier_seconds = Progress(ledger).last["seconds"]
        self._started = time.monotonic()


#: Loading a campaign takes many times as long as a verdict. So it is kept for a lab's next
#: submission, with the seal that shows whether anyone else has written since.
_loaded = WeakKeyDictionary[Lab, tuple[str, _Resumable]]()


@contextmanager
def _campaign(folder: Path, lab: Lab) -> Iterator[Campaign]:
    with writing(folder) as ledger:
        # After an error it would know of rows that were never committed, so then it is lost.
        seal, campaign = _loaded.pop(lab, ("", None))
        if campaign and seal == ledger.seal:
            campaign.resume(ledger)
        else:
            campaign = _Resumable(ledger, lab.subject, [])
        yield campaign
        _loaded[lab] = ledger.seal, campaign


def submit(
    folder: Path,
    lab: Lab,
    deficit: Deficit,
    proposal: Scenario | CoachError,
    author: str,
    parent: str = "",
    closest: Closest | None = None,
) -> Verdict:
    """Verify a scenario against an open deficit, and record the verdict under `author`.

    A proposal that could not be read or played is given as its error, and recorded as malformed.
    `parent` is the id of the stored scenario that it was derived from, if any. `closest` is noted
    with a rejection, and has no bearing on the verdict.
    """
    subject = lab.subject
    with _campaign(folder, lab) as campaign:
        reader = CampaignReader(campaign.ledger)
        # The source and the numbering were checked just now, so the binding carries over.
        deficit = evolve(deficit, build=subject.build.id)
        (line,) = resolve_regions(subject.program, [deficit.location])
        blocker = campaign.blocker_of(deficit.arm, line)
        campaign.register(deficit, blocker)
        if not campaign.is_open(deficit):
            raise CoachError(f"the deficit {deficit.id} at {deficit.location} is covered already")

        earlier_stop = StopReason(reader.stop_reason() or StopReason.INTERRUPTED)
        campaign.begin_run(reader.settings, [author])
        if isinstance(proposal, CoachError):
            verdict, find = Verdict.malformed(deficit.id, str(proposal)), None
        else:
            origin = reader.scenario(parent) if parent else None
            verdict, find = _verify(campaign, lab, deficit, proposal, origin)
        accepted = verdict.outcome is Outcome.ACCEPTED
        if closest and closest.guard and not accepted:
            operands = f" with {', '.join(closest.operands)}" if closest.operands else ""
            detail = f"{verdict.detail}; it came to the guard at {closest.guard}{operands}"
            verdict = evolve(verdict, detail=detail, closest=closest)
        intervention = Intervention(Repair.SUBMITTED, deficit.id)
        campaign.decide(deficit, blocker, verdict, intervention, [author])
        if find:
            role, accepted_for = ("accepted", deficit.id) if accepted else ("kept", "")
            campaign.store(evolve(find, plugins=(author,)), role, Repair.SUBMITTED, accepted_for)
            campaign.record_survey(campaign.frontier.gaps())
        campaign.end_run(earlier_stop)
        return verdict


def _verify(
    campaign: Campaign, lab: Lab, deficit: Deficit, scenario: Scenario, parent: Scenario | None
) -> tuple[Verdict, Find | None]:
    """Keeps the evidence. There is a find if the scenario adds coverage, wherever it aimed."""
    baseline = reduce(or_, (entry.coverage for entry in campaign.corpus if entry.starting), 0)
    known = (campaign.frontier if scenario.injects_fault else campaign.clean_frontier).coverage
    verdict, replays, control, executions = lab.call(
        _Judge(deficit, scenario, parent, baseline, known)
    )
    campaign.executions += executions
    campaign.keep_scenario(replays.id, replays.scenario)
    campaign.keep_traces((*replays.traces, *(control.traces if control else ())))
    if failure := replays.failure:
        campaign.keep_failure(failure, replays.scenario)
    find = Find(replays, control.id if control else "")
    return verdict, find if campaign.adds_coverage(replays) else None
