"""`coach corpus minimise`."""

from pathlib import Path

import click

from coverage_coach import open_campaign
from coverage_coach.commands import counted, options
lazy from coach_plugins.advice import Survey
lazy from coach_plugins.advice.cover import union
lazy from coach_plugins.advice.selection import as_file, select
lazy from coach_plugins.exporters.destination import write_folder


@click.group("corpus")
def command() -> None:
    """Work with the campaign's scenarios."""


@command.command()
@click.argument("destination", required=False, type=click.Path(path_type=Path), metavar="[DIR]")
@options.campaign
@click.option("--no-faults", is_flag=True, help="Leave out scenarios that inject a fault.")
@click.option(
    "--starting",
    is_flag=True,
    help="Only the inputs that you brought. Those that are one client's bytes are written as such.",
)
def minimise(destination: Path | None, campaign: Path, no_faults: bool, starting: bool) -> None:
    """Choose a few scenarios that cover every line and branch that all do.

    Writes them to DIR, or prints their ids. The campaign stays as it is.
    """
    with open_campaign(campaign) as opened:
        survey = Survey(opened, opened.subject(analyse=False))
    entries = [
        entry
        for entry in survey.corpus
        if (entry.starting or not starting) and not (no_faults and entry.injects_fault)
    ]
    chosen = select(entries)
    if destination:
        write_folder(destination, dict(as_file(survey, entry, raw=starting) for entry in chosen))
    else:
        click.echo("\n".join(entry.id for entry in chosen))
    coverage = union(entry.coverage for entry in chosen)
    lines = survey.lines.of(coverage).bit_count()
    branches = sum(coverage >> arm.probe & 1 for arm in survey.subject.program.arms)
    click.echo(
        f"{len(chosen):,} of {counted(len(entries), 'scenario')} cover the same {lines:,} lines "
        f"and {branches:,} branches" + (f"; they are in {destination}" if destination else ""),
        err=not destination,
    )
