"""`coach findings`"""

import time
from pathlib import Path

import click

from coverage_coach import CoachError, open_campaign
from coverage_coach.commands import as_json_text, log_to_stderr, options
lazy from coach_plugins.findings import stored_findings, text
lazy from coach_plugins.findings.store import Store
lazy from coach_plugins.findings.triage import triage
lazy from coverage_coach import Record


@click.command(name="findings", context_settings={"default_map": {"budget": "30m"}})
@click.argument("ids", nargs=-1, metavar="[ID]...")
@options.campaign
@options.sanitize
@options.budget
@click.option("--recorded", is_flag=True, help="Show what is recorded, and play nothing.")
@options.jobs
@options.as_json
def command(
    ids: tuple[str, ...],
    campaign: Path,
    sanitize: tuple[str, ...],
    budget: float,
    recorded: bool,
    jobs: int,
    as_json: bool,
) -> None:
    """List crashes, hangs and leaks, or show those named in full.

    It first finishes whatever triage the run had no time for.
    """
    if recorded and sanitize:
        raise CoachError("--sanitize plays scenarios, so it cannot go with --recorded")
    log_to_stderr()
    with open_campaign(campaign) as opened:
        unfinished = Store(opened).backlog() and not recorded and not ids
    if sanitize or unfinished:
        _triage(campaign, sanitize, budget, jobs)
    with open_campaign(campaign) as opened:
        found = stored_findings(opened)
        if ids:
            found = [_named(found, name, campaign) for name in ids]
        if as_json:
            click.echo(as_json_text(found))
        elif ids:
            click.echo("\n\n".join(text.finding(each, campaign, whole=True) for each in found))
        else:
            click.echo(text.findings(found, Store(opened), campaign))


def _triage(campaign: Path, sanitizers: tuple[str, ...], budget: float, jobs: int) -> None:
    try:
        with open_campaign(campaign, write=True) as opened:
            subject = opened.subject()
            if sanitizers:
                click.echo(f"building (sanitizers {','.join(sanitizers)})", err=True)
                subject.build.sanitized(sanitizers)
            triage(opened, subject, sanitizers, time.monotonic() + budget, jobs)
    except CoachError as error:
        if sanitizers:
            raise
        # A run may be going, or the user may be fixing the source: what is recorded still counts.
        click.echo(f"warning: triage cannot go on: {error}", err=True)


def _named(found: list[Record], name: str, campaign: Path) -> Record:
    matches = [each for each in found if name and each["id"].startswith(name.strip())]
    if len(matches) != 1:
        raise CoachError(f"{name!r} is not the id of one finding in {campaign}")
    return matches[0]
