"""Hands attempts to workers, and records what comes back."""

import time
from collections.abc import Hashable, Sequence

from attrs import evolve
from structlog.typing import FilteringBoundLogger

from coverage_coach.composing.composition import Composition
from coverage_coach.diagnosing.exclusions import Exclusions
from coverage_coach.errors import CoachError
from coverage_coach.model.program import coverage_of
from coverage_coach.model.records import Outcome, Reason, Repair, StopReason, Verdict
from coverage_coach.repairing.agenda import Agenda, Item, Prospect
from coverage_coach.repairing.attempt import Find, Order, Report
from coverage_coach.repairing.campaign import Campaign
from coverage_coach.repairing.confirmation import Confirm
from coverage_coach.repairing.prospects import Prospector, history_key
from coverage_coach.working.clock import Clock
from coverage_coach.working.workers import Workers

#: Finding the frontier again may take one part in this many of the time.
REFRESH_RATIO = 25
#: No clock that counts executions sees what that costs.
LEAST_REFRESH_SECONDS = 0.01
#: The share of the budget that open regions leave for confirming those that have closed.
CONFIRMING_SHARE = 0.15
#: A run that has found nothing for this long, and for half its life, has stalled.
STALLED_SECONDS = 600
PROGRESS_SECONDS = 0.25
FIRST_SURVEY_SECONDS = 30
#: What a new branch is worth beside a new line, and a first run without a fault beside either.
BRANCH_WORTH, CLEAN_WORTH = 0.5, 0.5


class Repairs:
    def __init__(
        self,
        campaign: Campaign,
        composition: Composition,
        workers: Workers,
        regions: Sequence[int] | None,
        excluded: Exclusions,
        seed: str,
        now: Clock,
        log: FilteringBoundLogger,
    ) -> None:
        """`regions` are the lines to work on; None means all that are not excluded."""
        self._campaign, self._workers, self._log = campaign, workers, log
        self._regions, self._seed, self._now = regions, seed, now
        self._prospector = Prospector(campaign, excluded)
        self._agenda = Agenda(
            composition,
            campaign.subject,
            self._is_done,
            campaign.attempt,
            follow_yield=regions is None,
        )
        self._running: dict[Order, tuple[Item, Prospect]] = {}
        self._verdicts = dict.fromkeys((Outcome.ACCEPTED, Outcome.REJECTED), 0)
        self._orders = 0
        self._refreshed_with = -1
        self._next_refresh = self._next_progress = 0.0
        self._last_find = self._now()

    def _is_done(self, prospect: Prospect) -> bool:
        campaign = self._campaign
        if prospect.needs_clean_run:
            return campaign.clean_frontier.ran_any(prospect.aim)
        return campaign.frontier.ran_any(prospect.aim) or not campaign.is_open(prospect.deficit)

    def _open_regions(self) -> list[int]:
        return [line for line in self._regions or () if not self._campaign.frontier.lines[line]]

    def survey(self) -> None:
        """Record the open deficits for the commands that read a campaign."""
        gaps = self._campaign.frontier.gaps()
        self._campaign.record_survey(gaps, self._prospector.payoff)
        if self._regions is None:
            self._prospector.skip_excluded_lines(self._prospector.worth_working_on(gaps))

    def _refresh(self) -> None:
        campaign, started = self._campaign, self._now()
        gaps = campaign.frontier.gaps()
        if self._regions:
            reachable = []
            for line in self._open_regions():
                deficit, blocker = (
                    campaign.maker.for_line(line),
                    self._prospector.line_blocker(line),
                )
                campaign.register(deficit, blocker)
                if blocker.unreachable:
                    campaign.skip(deficit, blocker, Reason.UNREACHABLE, blocker.reason)
                else:
                    reachable.append(line)
            found = self._prospector.toward(reachable, gaps)
        else:
            differs = campaign.clean_frontier.coverage != campaign.frontier.coverage
            found = self._prospector.everywhere(gaps, campaign.clean_frontier if differs else None)
        prospects: list[tuple[Hashable, Prospect]] = []
        for key, prospect in found:
            if not prospect.blocker.unreachable:
                campaign.register(prospect.deficit, prospect.blocker)
                prospects.append((key, prospect))
        self._agenda.update(prospects)
        self._refreshed_with = len(campaign.corpus)
        now = self._now()
        self._next_refresh = now + max(now - started, LEAST_REFRESH_SECONDS) * REFRESH_RATIO

    def work(self, deadline: float) -> StopReason:
        for decision, deficit, arm, intervention in self._campaign.earlier_attempts():
            key = (deficit, arm) if self._regions else history_key(deficit, arm)
            self._agenda.remember(key, decision, intervention)
        reserve = CONFIRMING_SHARE * (deadline - self._now()) if self._regions else 0
        reason = self._repair(deadline - reserve, deadline)
        if self._regions and not self._workers.interrupted:
            self._confirm(deadline)
        self.survey()
        return reason

    def _repair(self, deadline: float, run_ends: float) -> StopReason:
        started, workers = self._now(), self._workers
        wall_start = time.monotonic()
        next_survey = started + FIRST_SURVEY_SECONDS
        reason = None
        while True:
            now = self._now()
            reason = reason or self._reason_to_stop(now, started, deadline)
            while not reason and workers.idle and (item := self._next_item()):
                self._submit(item, deadline)
            self._skip_unserved()
            if not workers.busy:
                return reason or StopReason.EXHAUSTED
            order, result = workers.finished()
            self._record(*self._running.pop(order), order, result)
            if isinstance(result, Report) and result.out_of_time:
                deadline = now
            if now > next_survey:
                self.survey()
                next_survey = now + (now - started)
            self._campaign.note_progress()
            if now > self._next_progress:
                self._next_progress = now + PROGRESS_SECONDS
                self._announce(
                    time.monotonic() - wall_start, (self._now() - started) / (run_ends - started)
                )

    def _reason_to_stop(self, now: float, started: float, deadline: float) -> StopReason | None:
        frontier = self._campaign.frontier
        anything_open = 0 in frontier.lines or 0 in frontier.arms
        if not (anything_open if self._regions is None else self._open_regions()):
            return StopReason.CLOSED
        if self._workers.interrupted:
            return StopReason.INTERRUPTED
        if now >= deadline:
            return StopReason.BUDGET_SPENT
        if now - self._last_find > max(STALLED_SECONDS, (now - started) / 2):
            return StopReason.NO_PROGRESS
        return None

    def _next_item(self) -> Item | None:
        outdated = self._refreshed_with != len(self._campaign.corpus)
        item = None if outdated and self._now() >= self._next_refresh else self._agenda.take()
        if item is None and outdated:
            self._refresh()
            return self._agenda.take()
        return item

    def _submit(self, item: Item, deadline: float) -> None:
        self._orders += 1
        prospect, seed = item.prospect, f"{self._seed}/{self._orders}"
        order = Order(
            prospect.deficit,
            item.intervention,
            coverage_of(prospect.doorstep),
            item.patience,
            deadline - self._now(),
            seed,
            self._campaign.ledger.folder,
        )
        self._running[order] = item, prospect
        self._workers.submit(order)

    def _skip_unserved(self) -> None:
        while self._agenda.impossible:
            prospect, item = self._agenda.impossible.pop()
            kind = item.intervention.kind
            why = f"{kind}, as {self._campaign.subject.cannot[kind]}"
            self._campaign.skip(
                prospect.deficit, prospect.blocker, Reason.UNSUPPORTED, why, [item.planner]
            )
        while self._agenda.unserved:
            prospect, items = self._agenda.unserved.pop()
            kinds = ", ".join(dict.fromkeys(item.intervention.kind for item in items))
            why = f"none serves {kinds}" if items else "no planner has an intervention for it"
            planners = (item.planner for item in items)
            self._campaign.skip(
                prospect.deficit, prospect.blocker, Reason.NO_BUILDER, why, planners
            )

    def _record(
        self, item: Item, prospect: Prospect, order: Order, report: Report | Exception
    ) -> None:
        campaign, deficit, intervention = self._campaign, order.deficit, order.intervention
        if isinstance(report, Exception):
            self._log.warning("an attempt failed", deficit=deficit.id, problem=str(report))
            cause = (
                report if isinstance(report, CoachError) else str(report).strip().split("\n")[-1]
            )
            failed = Verdict(deficit.id, Reason.TOOL_FAILED, f"{Reason.TOOL_FAILED}: {cause}")
            report = Report(failed, exhausted=True, seconds=PROGRESS_SECONDS)
        campaign.executions += report.executions
        for failure in report.failures:
            campaign.keep_failure(failure, report.scenarios[failure.scenario])
        if (verdict := report.verdict) is None:
            self._agenda.refuse(item)
            return
        plugins = (item.planner, report.builder)
        # Another worker may have closed it meanwhile; then it has its verdict already.
        current = not self._is_done(prospect) or campaign.is_open(deficit)
        winner = verdict.scenario if current and verdict.outcome is Outcome.ACCEPTED else ""
        decision = None
        if current:
            for identity, scenario in report.scenarios.items():
                campaign.keep_scenario(identity, scenario)
            campaign.keep_traces(report.traces)
            for each in (
                *(Verdict.malformed(deficit.id, why) for why in report.malformed),
                verdict,
            ):
                decision = campaign.decide(deficit, prospect.blocker, each, intervention, plugins)
                self._verdicts[each.outcome] += 1
        worth, lines_before = 0.0, campaign.frontier.lines.count(1)
        for find in report.finds:
            if find.replays.id == winner or campaign.adds_coverage(find.replays):
                aimed_at = deficit.id if find.replays.id == winner else ""
                worth += self._store(evolve(find, plugins=plugins), str(intervention), aimed_at)
        new_lines = campaign.frontier.lines.count(1) - lines_before
        campaign.keep_attempt(item.planner, report, bool(winner), new_lines)
        if winner:
            self._log.info(
                "accepted", location=deficit.location, repair=str(intervention), scenario=winner
            )
        self._agenda.record(item, decision, worth, report.seconds, report.exhausted)

    def _store(self, find: Find, intervention: str, accepted_for: str = "") -> float:
        campaign = self._campaign
        gain = campaign.store(
            find, "accepted" if accepted_for else "kept", intervention, accepted_for
        )
        self._last_find = self._now()
        for line in gain.lines:
            if self._prospector.line_blocker(line).unreachable:
                self._log.error(
                    "analysis error: a line called unreachable was reached",
                    location=str(campaign.subject.program.lines[line]),
                    scenario=find.replays.id,
                )
        clean = gain.clean_lines + BRANCH_WORTH * gain.clean_branches
        return len(gain.lines) + BRANCH_WORTH * gain.branches + CLEAN_WORTH * clean

    def _announce(self, elapsed: float, share_spent: float) -> None:
        program = self._campaign.subject.program
        self._log.info(
            "progress",
            elapsed=round(elapsed, 1),
            budget=round(elapsed / (share_spent or 1), 1),
            total_lines=len(program.lines),
            total_branches=len(program.arms),
            open_region_lines=len(self._open_regions()) if self._regions else None,
            **{outcome.value: count for outcome, count in self._verdicts.items()},
            **self._campaign.totals(),
        )

    def _confirm(self, deadline: float) -> None:
        campaign = self._campaign
        lines = [
            line
            for line in self._regions or ()
            if campaign.frontier.lines[line] and line in campaign.diagnosis.lines
        ]
        if not lines:
            return
        self._log.info("confirming", lines=len(lines))
        deficits = tuple(campaign.maker.for_line(line) for line in lines)
        predictions = {
            deficit.id: campaign.diagnosis.lines[line].blocker_class
            for line, deficit in zip(lines, deficits, strict=True)
        }
        task = Confirm(deficits, predictions, deadline - self._now(), self._seed)
        result = self._workers.call(task)
        campaign.executions += result.executions
        for find in result.finds:
            self._store(find, Repair.LOWER)
        for line, deficit in zip(lines, deficits, strict=True):
            witness = result.witnesses[deficit.id]
            columns = {"line": line, "class": witness.rung, "scenario": witness.scenario}
            campaign.ledger.append("confirmations", **columns)
