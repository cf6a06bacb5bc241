"""The commands that only read a campaign. They work while a run is going."""

import itertools
from pathlib import Path
lazy import json

import click

from coverage_coach.cli import options
from coverage_coach.cli.words import as_json_text
from coverage_coach.storage.opening import open_campaign
lazy from coverage_coach.cli import text
lazy from coverage_coach.cli.progress import log_to_stderr
lazy from coverage_coach.composing.composition import load_exporter
lazy from coverage_coach.storage import queries
lazy from coverage_coach.storage.ledger import reading

SHOWN_DEFICITS = 30
LINES_AT_ONCE = 500


@click.command()
@options.campaign
@options.as_json
def status(campaign: Path, as_json: bool) -> None:
    """Show totals, verdict counts and the stop reason."""
    with reading(campaign) as ledger:
        found = queries.status(ledger)
    click.echo(as_json_text(found) if as_json else text.status(found))


@click.command()
@options.campaign
@options.as_json
@click.option(
    "--limit",
    type=click.IntRange(0),
    metavar="N",
    help=f"How many to show; 0 for all.  [default: {SHOWN_DEFICITS}, or all with --json]",
)
def deficits(campaign: Path, as_json: bool, limit: int | None) -> None:
    """List open deficits, the largest payoff first."""
    if limit is None:
        limit = 0 if as_json else SHOWN_DEFICITS
    with reading(campaign) as ledger:
        found = list(itertools.islice(queries.open_deficits(ledger), limit or None))
    click.echo(as_json_text(found) if as_json else text.deficits(found))
    if limit and len(found) == limit and not as_json:
        click.echo(f"These are the {limit} largest; --limit 0 shows all.", err=True)


@click.command()
@click.argument("locations", nargs=-1, required=True, metavar="FILE:LINE...")
@options.campaign
@options.as_json
def explain(locations: tuple[str, ...], campaign: Path, as_json: bool) -> None:
    """Say what guards a line, why it was not reached, and what was tried."""
    with reading(campaign) as ledger:
        found = queries.explain(ledger, locations)
    click.echo(as_json_text(found) if as_json else text.explanations(found, campaign))


@click.command()
@options.campaign
@options.as_json
@click.option(
    "--outcome", type=click.Choice(["accepted", "rejected", "skipped"]), help="Only these."
)
def ledger(campaign: Path, as_json: bool, outcome: str | None) -> None:
    """List every decision, oldest first."""
    with reading(campaign) as opened:
        found = queries.decisions(opened, *(("outcome = ?", outcome) if outcome else ()))
        lines = map(json.dumps if as_json else text.decision, found)
        while some := list(itertools.islice(lines, LINES_AT_ONCE)):
            print("\n".join(some))


@click.command()
@click.argument("format")
@click.argument("destination", type=click.Path(path_type=Path), metavar="DEST")
@options.campaign
def export(format: str, destination: Path, campaign: Path) -> None:
    """Write the campaign for another tool. An unknown FORMAT lists those there are."""
    log_to_stderr()
    exporter = load_exporter(format)
    with open_campaign(campaign) as opened:
        click.echo(exporter(opened, destination))
