"""Repairs that come from outside a run, such as from an agent. They get the same verifier."""

from pathlib import Path

from attrs import evolve, frozen

from coverage_coach.attempt import Find
from coverage_coach.campaign import Campaign
from coverage_coach.composition import Composition
from coverage_coach.drivers import Subject
from coverage_coach.errors import CoachError
from coverage_coach.ledger import writing
from coverage_coach.queries import resolve_deficit, stop_reason
from coverage_coach.reader import CampaignReader
from coverage_coach.records import Deficit, Intervention, Outcome, Repair, StopReason, Verdict
from coverage_coach.regions import resolve_regions, split_location
from coverage_coach.scenario import Scenario
from coverage_coach.serial import from_json
from coverage_coach.verifier import Replays
from coverage_coach.workers import Workers
from coverage_coach.workshop import Workshop


@frozen(eq=False)
class _Judge:
    deficit: Deficit
    scenario: Scenario
    parent: Scenario | None

    def __call__(self, shop: Workshop) -> tuple[Verdict, Replays, Replays | None]:
        replays = shop.verifier.replay(self.scenario)
        control = shop.verifier.control(self.parent) if self.parent else None
        return shop.verifier.judge(self.deficit, replays, control), replays, control


def submit(
    folder: Path, subject: Subject, deficit: str, scenario: Scenario, author: str, parent: str = ""
) -> Verdict:
    """Verify a scenario against an open deficit, named by id or as FILE:LINE, and record it.

    `parent` is the id of the stored scenario that it was derived from, if any.
    """
    with writing(folder) as ledger:
        reader = CampaignReader(ledger)
        composition = Composition(reader.settings.target)
        with Workers(composition, subject, jobs=1) as workers:
            campaign = Campaign(ledger, subject, workers.corpus)
            if split_location(deficit):
                (line,) = resolve_regions(subject.program, [deficit])
                aimed_at = campaign.maker.for_line(line)
            else:
                aimed_at = from_json(resolve_deficit(ledger, deficit)["record"], Deficit)
                (line,) = resolve_regions(subject.program, [aimed_at.location])
                # The source and the numbering were checked just now, so the binding carries over.
                aimed_at = evolve(aimed_at, build=subject.build.id)
            blocker = campaign.blocker_of(aimed_at.arm, line)
            campaign.register(aimed_at, blocker)
            if not campaign.is_open(aimed_at):
                raise CoachError(f"{deficit} is covered already")
            origin = reader.scenario(parent) if parent else None
            verdict, replays, control = workers.call(_Judge(aimed_at, scenario, origin))

            earlier_stop = StopReason(stop_reason(ledger) or StopReason.INTERRUPTED)
            campaign.begin_run(reader.settings, [author])
            traces = (*replays.traces, *(control.traces if control else ()))
            campaign.executions += len(traces)
            campaign.keep_scenario(replays.id, scenario)
            campaign.keep_traces(traces)
            if failure := replays.failure:
                campaign.keep_failure(failure, scenario)
            campaign.decide(
                aimed_at, blocker, verdict, Intervention(Repair.SUBMITTED, aimed_at.id), [author]
            )
            if campaign.adds_coverage(replays):
                accepted_for = aimed_at.id if verdict.outcome is Outcome.ACCEPTED else ""
                find = Find(replays, control.id if control else "", (author,))
                campaign.store(
                    find, "accepted" if accepted_for else "kept", Repair.SUBMITTED, accepted_for
                )
                campaign.record_survey(campaign.frontier.gaps())
            campaign.end_run(earlier_stop)
            return verdict
