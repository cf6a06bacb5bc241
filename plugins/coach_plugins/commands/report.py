"""`coach report`"""

from pathlib import Path

import click

from coverage_coach import open_campaign
from coverage_coach.commands import log_to_stderr, options
lazy from coach_plugins.report.writing import write_report


@click.command("report")
@click.argument("destination", type=click.Path(path_type=Path), metavar="DEST.html")
@options.campaign
def command(destination: Path, campaign: Path) -> None:
    """Write one self-contained page about the campaign."""
    log_to_stderr()
    with open_campaign(campaign) as opened:
        write_report(opened, destination)
    click.echo(f"Wrote {destination}")
