"""The commands that load plugins and start servers."""

import sys
from pathlib import Path
from typing import Any

import click

from coverage_coach.cli import options
from coverage_coach.cli.words import as_json_text, counted, listing, table
lazy from coverage_coach.cli import text
lazy from coverage_coach.cli.progress import log_to_stderr, progress_display
lazy from coverage_coach.composing.composition import Request, describe_plugins
lazy from coverage_coach.doctor import examine
lazy from coverage_coach.repairing import loop
lazy from coverage_coach.repairing.loop import RunResult
lazy from coverage_coach.settings import Settings
lazy from coverage_coach.storage import queries
lazy from coverage_coach.storage.ledger import reading
lazy from coverage_coach.storage.replay import Replay

CHECK_FAILED = 1


def _run(**chosen: Any) -> tuple[Settings, RunResult]:
    settings = Settings(**chosen)
    with progress_display() as observer:
        return settings, loop.run(settings, observer)


def _summarise(settings: Settings, result: RunResult, as_json: bool) -> None:
    with reading(settings.campaign) as ledger:
        click.echo(
            as_json_text(queries.status(ledger))
            if as_json
            else text.summary(ledger, settings, result.remarks)
        )


def _fail_if_open(lines: tuple[str, ...]) -> None:
    if lines:
        click.echo(f"Still open: {listing(lines)}", err=True)
        sys.exit(CHECK_FAILED)


@click.command()
@options.run
def run(as_json: bool, **chosen: Any) -> None:
    """Diagnose, repair and verify. Resumes an existing campaign."""
    settings, result = _run(**chosen)
    _summarise(settings, result, as_json)
    _fail_if_open(result.open_lines)


@click.command()
@options.run
def diagnose(as_json: bool, **chosen: Any) -> None:
    """Predict why each region is uncovered. Makes no repairs."""
    _summarise(*_run(**chosen, repair=False), as_json)


@click.command()
@click.argument("locations", nargs=-1, required=True, metavar="FILE:LINE...")
@options.campaign
@options.budget
def confirm(locations: tuple[str, ...], campaign: Path, budget: float) -> None:
    """Find the lowest class of input that reaches these lines."""
    with reading(campaign) as ledger:
        queries.explain(ledger, locations)
        target = queries.last_seen(ledger, "target")
    _, result = _run(target=target, campaign=campaign, regions=locations, budget=budget)
    with reading(campaign) as ledger:
        click.echo(text.explanations(queries.explain(ledger, locations), campaign))
    _fail_if_open(result.open_lines)


@click.command()
@click.argument("scenarios", nargs=-1, metavar="[SCENARIO]...")
@options.campaign
@click.option(
    "--binary",
    type=click.Path(exists=True, dir_okay=False, executable=True, path_type=Path),
    metavar="PATH",
    help="A server that you built. Its counters land where that build puts them.",
)
@click.option("--no-faults", is_flag=True, help="Leave out scenarios that inject a fault.")
@options.moved
@options.jobs
def replay(
    scenarios: tuple[str, ...],
    campaign: Path,
    binary: Path | None,
    no_faults: bool,
    target: str | None,
    source: Path | None,
    jobs: int,
) -> None:
    """Play the stored scenarios again, or the scenarios, files or findings named."""
    log_to_stderr()
    replaying = Replay(campaign, scenarios, binary, not no_faults, target, source)
    failed = 0
    for played in replaying.play(jobs):
        if played.edited:
            click.echo(f"{played.name} has been edited; playing the file as it is now", err=True)
        if scenarios:
            click.echo(text.transcript(played, replaying.subject.grammar))
        if played.problem:
            failed += 1
            click.echo(f"FAILED {played.name}: {played.problem}")
    summary = f"{counted(len(replaying), 'scenario')} replayed, {failed:,} failed"
    if not replaying.binary:
        lines, arms = replaying.frontier.lines, replaying.frontier.arms
        summary += f"; {lines.count(1):,} of {len(lines):,} lines"
        summary += f", {arms.count(1):,} of {len(arms):,} branches"
    click.echo(summary)
    if failed:
        sys.exit(CHECK_FAILED)


@click.command()
@click.argument("target", required=False)
@options.campaign
@options.plugin_set
@options.as_json
def plugins(
    target: str | None,
    campaign: Path,
    plugins: tuple[str, ...],
    without: tuple[str, ...],
    assignments: tuple[str, ...],
    as_json: bool,
) -> None:
    """List what is installed, and what a run of TARGET would use."""
    log_to_stderr()
    found = describe_plugins(target, Request(plugins, without, assignments))
    if as_json:
        click.echo(as_json_text(found))
        return
    rows = [
        (p.kind, p.name, "yes" if p.active else "no", f"{p.distribution} {p.version}", p.problem)
        for p in found
    ]
    click.echo(table([("kind", "name", "active", "from", ""), *rows]))


@click.command()
@click.argument("target")
@options.campaign
@options.build
def doctor(
    target: str, campaign: Path, source: Path | None, build_arguments: tuple[str, ...]
) -> None:
    """Check build, start, listen, reply and counters, one by one."""
    log_to_stderr()
    for check in examine(target, source, build_arguments):
        detail = check.detail.replace("\n", "\n" + " " * 17)
        click.echo(f"{'ok' if check.passed else 'FAILED':7}{check.name:10}{detail}")
        if not check.passed:
            sys.exit(CHECK_FAILED)
