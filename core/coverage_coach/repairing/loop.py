"""One run: baseline, diagnose, then repair until there is a reason to stop."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from attrs import evolve, frozen
from structlog.typing import FilteringBoundLogger

from coverage_coach.composing.composition import Composition, Request
from coverage_coach.diagnosing.exclusions import Exclusions
from coverage_coach.diagnosing.regions import resolve_regions
from coverage_coach.errors import CoachError
from coverage_coach.interfaces.drivers import Subject
from coverage_coach.model.inputs import Exclusion
from coverage_coach.model.records import StopReason
from coverage_coach.repairing.baseline import Diagnose, measure_baseline
from coverage_coach.repairing.campaign import Campaign
from coverage_coach.repairing.corpus import starting_corpus
from coverage_coach.repairing.events import Observer, event_log
from coverage_coach.repairing.repairs import Repairs
from coverage_coach.settings import Settings
from coverage_coach.storage.ledger import Ledger, writing
from coverage_coach.storage.reader import CampaignReader
from coverage_coach.working.clock import EXECUTION_SECONDS, budget_clock
from coverage_coach.working.workers import Workers, cluster_pool

#: Probes sharpen predictions. A run leaves nearly all of its time to repairs.
DIAGNOSE_PROBE_SECONDS, RUN_PROBE_SECONDS, RUN_PROBE_SHARE = 28.0, 2.0, 0.05
#: Kept back from the budget for what plugins do at the end, such as writing the report.
FINISHING_SECONDS, FINISHING_SHARE = 3.0, 0.03
#: Kept back as well for replaying the corpus under sanitizers, which are slow.
SANITIZING_SECONDS, SANITIZING_SHARE = 180.0, 0.3
#: Kept back for the last survey.
CLOSING_SECONDS = 0.4


@frozen
class RunResult:
    stop_reason: StopReason
    #: FILE:LINE of each chosen line that is still uncovered.
    open_lines: tuple[str, ...] = ()
    #: What plugins had to say at the end.
    remarks: tuple[str, ...] = ()


def run(settings: Settings, observer: Observer | None = None) -> RunResult:
    """Start or resume a campaign. Raises CoachError on bad input, with nothing lost."""
    request = Request(settings.plugins, settings.without, settings.assignments)
    composition = Composition(settings.target, request)
    composition.collect("coach_start", object, settings=settings)
    with (
        writing(settings.campaign) as ledger,
        event_log(ledger.folder, composition, observer) as log,
    ):
        settings = evolve(settings, target=composition.argument).continuing(ledger)
        if composition.choice.file:
            log.info(f"choosing plugins as {composition.choice.file} says")
        log.info("building", target=settings.target)
        subject = _with_baseline_launch(
            composition.subject(settings.source, settings.build_arguments), settings, ledger
        )
        # An executor may have something of its own to build, which the budget is not for.
        composition.executor(subject).close()
        if settings.sanitize:
            log.info("building", sanitizers=",".join(settings.sanitize))
            subject.build.sanitized(settings.sanitize)
        started = time.monotonic()
        regions = _chosen_lines(composition, subject, settings)
        exclusions = composition.collect(
            "coach_exclude", Exclusion, settings=settings, subject=subject
        )
        excluded = Exclusions(subject.program, exclusions)
        counting = settings.executions is not None
        pool = None
        if settings.cluster:
            log.info("building", cluster=settings.cluster)
            pool = cluster_pool(settings, composition, subject)
            started = time.monotonic()
        with (
            Workers(composition, subject, settings.jobs, counting, pool) as workers,
            _stopping_on_signals(workers),
        ):
            campaign = Campaign(ledger, subject, workers.corpus)
            now = budget_clock((lambda: campaign.executions) if counting else None)
            if settings.executions:
                settings = evolve(settings, budget=settings.executions * EXECUTION_SECONDS)
                deadline = now() + settings.budget
            else:
                reserve = min(FINISHING_SECONDS, FINISHING_SHARE * settings.budget)
                if settings.sanitize:
                    reserve += min(SANITIZING_SECONDS, SANITIZING_SHARE * settings.budget)
                deadline = started + settings.budget - reserve - CLOSING_SECONDS
            seed = f"{settings.seed}/{_begin_run(campaign, composition, settings)}"
            _start(campaign, composition, workers, settings, log)
            repairs = Repairs(campaign, composition, workers, regions, excluded, seed, now, log)
            repairs.survey()
            campaign.note_progress()
            reason = repairs.work(deadline) if settings.repair else StopReason.DIAGNOSED
            campaign.end_run(reason)
        log.info("stopped", reason=reason, **campaign.totals())
        said = composition.collect(
            "coach_finish",
            str,
            campaign=CampaignReader(ledger),
            settings=settings,
            subject=subject,
            deadline=started + settings.budget,
        )
        ledger.commit()
    lines = subject.program.lines
    remarks = [remark for _, remark in said]
    remarks += [_set_aside(*each) for each in composition.plugins.problems.items()]
    still_open = (str(lines[line]) for line in regions or () if not campaign.frontier.lines[line])
    return RunResult(reason, tuple(still_open), tuple(remarks))


def _set_aside(plugin: str, problem: str) -> str:
    return f"The plugin {plugin!r} was set aside: {problem}"


def _begin_run(campaign: Campaign, composition: Composition, settings: Settings) -> int:
    """Record the plugins and their settings, and from now on each one that is set aside."""
    active = [plugin.name for plugin in composition.describe() if plugin.active]
    run = campaign.begin_run(evolve(settings, assignments=composition.recorded_settings()), active)

    def note(plugin: str, problem: str) -> None:
        campaign.keep_note(_set_aside(plugin, problem))

    for each in composition.plugins.problems.items():
        note(*each)
    composition.plugins.listeners.append(note)
    return run


def _with_baseline_launch(subject: Subject, settings: Settings, ledger: Ledger) -> Subject:
    given = subject.target.read_config(settings.config) if settings.config else None
    if not ledger.row("SELECT 1 FROM campaign"):
        return subject.launched_with(given) if given else subject
    stored = CampaignReader(ledger).baseline_launch
    if given not in (None, stored):
        raise _started_otherwise(ledger, "with another config")
    return subject.launched_with(stored)


def _started_otherwise(ledger: Ledger, how: str) -> CoachError:
    return CoachError(
        f"the campaign in {ledger.folder} started {how}, and its diagnoses are relative to that; "
        "choose another --campaign for this one"
    )


def _chosen_lines(
    composition: Composition, subject: Subject, settings: Settings
) -> list[int] | None:
    """None if the whole program is to be worked on."""
    answers = composition.plugins.answers("coach_select", settings=settings, subject=subject)
    choices = [choice for _, choice in answers]
    if settings.regions:
        choices.append(resolve_regions(subject.program, settings.regions))
    return list({line: 0 for choice in choices for line in choice}) if choices else None


def _start(
    campaign: Campaign,
    composition: Composition,
    workers: Workers,
    settings: Settings,
    log: FilteringBoundLogger,
) -> None:
    """Measure and diagnose a new campaign; check that an old one is being continued as it began."""
    if not campaign.is_new and not settings.corpus:
        return
    subject, ledger = campaign.subject, campaign.ledger
    corpus = starting_corpus(composition, subject, settings.corpus)
    if not campaign.is_new:
        if corpus.id != ledger.value("SELECT corpus_id FROM campaign"):
            raise _started_otherwise(ledger, "from another corpus")
        return
    for problem in corpus.describe_skipped():
        campaign.keep_note(f"Skipped {problem}")
        log.warning(f"skipped {problem}")
    log.info("measuring the baseline", inputs=len(corpus.inputs))
    measured = measure_baseline(campaign, workers, corpus.inputs, log)
    if settings.corpus:
        corpus.write_list(ledger.folder, measured)
        for _, note in composition.collect("coach_review", str, inputs=measured, subject=subject):
            campaign.keep_note(note)
            log.info(note)
    totals = campaign.totals()
    log.info("diagnosing", lines=totals["lines"], branches=totals["branches"])
    if settings.repair:
        # A server that cannot be forked plays far fewer probes in a second.
        most = RUN_PROBE_SECONDS if subject.build.forkable else DIAGNOSE_PROBE_SECONDS
        seconds = min(most, settings.budget * RUN_PROBE_SHARE)
    else:
        seconds = min(DIAGNOSE_PROBE_SECONDS, settings.budget / 2)
    diagnosis, executions = workers.call(Diagnose(seconds))
    campaign.executions += executions
    campaign.record_predictions(settings, corpus.id, diagnosis)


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
