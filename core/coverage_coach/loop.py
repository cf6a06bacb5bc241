"""One run: baseline, diagnose, then repair until there is a reason to stop."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from attrs import frozen
from structlog.typing import FilteringBoundLogger

from coverage_coach.attempt import Find
from coverage_coach.baseline import Diagnose, Measure, starting_corpus
from coverage_coach.campaign import Campaign
from coverage_coach.composition import Composition
from coverage_coach.errors import CoachError
from coverage_coach.events import Observer, event_log
from coverage_coach.execution import Ending
from coverage_coach.ledger import writing
from coverage_coach.records import StopReason
from coverage_coach.regions import resolve_regions
from coverage_coach.repairs import Repairs
from coverage_coach.scenario import Scenario
from coverage_coach.settings import Settings
from coverage_coach.workers import Workers

#: Probes sharpen predictions. A run leaves nearly all of its time to repairs.
DIAGNOSE_PROBE_SECONDS, RUN_PROBE_SECONDS, RUN_PROBE_SHARE = 20.0, 2.0, 0.05
#: Starting inputs for each task: few enough to spread over workers and to notice Ctrl-C.
BASELINE_BATCH = 16


@frozen
class RunResult:
    stop_reason: StopReason
    #: FILE:LINE of each line that `regions` names and that is still uncovered.
    open_lines: tuple[str, ...] = ()


def run(settings: Settings, observer: Observer | None = None) -> RunResult:
    """Start or resume a campaign. Raises CoachError on bad input, with nothing lost."""
    composition = Composition(settings.target, settings.plugins, settings.without)
    with ExitStack() as stack:
        ledger = stack.enter_context(writing(settings.campaign))
        settings = settings.continuing(ledger)
        log = stack.enter_context(event_log(settings.campaign, composition, observer))
        log.info("building", target=settings.target)
        subject = composition.subject(settings.source, settings.build_arguments)
        deadline = time.monotonic() + settings.budget
        regions = resolve_regions(subject.program, settings.regions)
        workers = stack.enter_context(Workers(composition, subject, settings.jobs))
        stack.enter_context(_stopping_on_signals(workers))
        campaign = Campaign(ledger, subject, workers.corpus)
        plugins = [plugin.name for plugin in composition.describe() if plugin.active]
        number = campaign.begin_run(settings, plugins)
        if campaign.is_new or settings.corpus:
            corpus = starting_corpus(composition, subject, settings.corpus)
            if campaign.is_new:
                _measure_baseline(campaign, workers, list(corpus.values()), log)
                _predict(campaign, workers, settings, log)
            elif corpus.keys() != {entry.id for entry in campaign.corpus if entry.starting}:
                raise CoachError(
                    f"the campaign in {ledger.folder} started from another corpus, and its "
                    "diagnoses are relative to that; choose another --campaign for this one"
                )
        seed = f"{settings.seed}/{number}"
        repairs = Repairs(campaign, composition, workers, regions, seed, log)
        repairs.survey()
        campaign.note_progress()
        reason = repairs.work(deadline) if settings.repair else StopReason.DIAGNOSED
        campaign.end_run(reason)
        log.info("stopped", reason=reason, **campaign.totals())
        still_open = (line for line in regions if not campaign.frontier.lines[line])
        return RunResult(reason, tuple(str(subject.program.lines[line]) for line in still_open))


@contextmanager
def _stopping_on_signals(workers: Workers) -> Iterator[None]:
    """The first Ctrl-C lets attempts finish and be recorded; the second does not wait."""

    def stop(*_: object) -> None:
        if workers.interrupted:
            raise KeyboardInterrupt
        workers.interrupt()

    with ExitStack() as restore:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                restore.callback(signal.signal, number, signal.signal(number, stop))
        yield


def _measure_baseline(
    campaign: Campaign, workers: Workers, corpus: list[Scenario], log: FilteringBoundLogger
) -> None:
    log.info("measuring the baseline", inputs=len(corpus))
    batches = [corpus[at : at + BASELINE_BATCH] for at in range(0, len(corpus), BASELINE_BATCH)]
    measured, problem = [], ""
    for batch in workers.map([Measure(scenarios) for scenarios in batches]):
        if workers.interrupted:
            raise KeyboardInterrupt
        measured += batch
    for replays in measured:
        campaign.executions += len(replays.traces)
        campaign.store(Find(replays), "starting")
        if unwell := next((t for t in replays.traces if t.ending is not Ending.FINISHED), None):
            problem = f"{unwell.ending}: {unwell.detail}"
            log.warning("a starting input did not finish", scenario=replays.id, problem=problem)
    if not any(each.always and each.traces[0].ending is Ending.FINISHED for each in measured):
        raise CoachError(
            f"no starting input runs on this server ({problem or 'no coverage'}); "
            "`coach doctor` checks each step"
        )


def _predict(
    campaign: Campaign, workers: Workers, settings: Settings, log: FilteringBoundLogger
) -> None:
    log.info("diagnosing", **campaign.totals())
    if settings.repair:
        seconds = min(RUN_PROBE_SECONDS, settings.budget * RUN_PROBE_SHARE)
    else:
        seconds = min(DIAGNOSE_PROBE_SECONDS, settings.budget / 2)
    diagnosis, executions = workers.call(Diagnose(seconds))
    campaign.executions += executions
    campaign.record_predictions(settings, diagnosis)
