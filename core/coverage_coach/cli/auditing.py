"""The command that checks a campaign."""

import sys
from pathlib import Path

import click

from coverage_coach.cli import options
from coverage_coach.cli.running import CHECK_FAILED
from coverage_coach.cli.words import as_json_text, counted
lazy from coverage_coach.cli.progress import log_to_stderr
lazy from coverage_coach.storage import audit as auditing

SHOWN_PROBLEMS = 40


@click.command()
@options.campaign
@options.moved
@click.option("--seal", metavar="HASH", help="A seal from an earlier audit, which must be there.")
@click.option("--records-only", is_flag=True, help="Build and replay nothing.")
@options.jobs
@options.as_json
def audit(
    campaign: Path,
    target: str | None,
    source: Path | None,
    seal: str | None,
    records_only: bool,
    jobs: int,
    as_json: bool,
) -> None:
    """Re-derive every accepted verdict, and find what has changed."""
    log_to_stderr()
    seal = seal and seal.strip().lower()
    found = auditing.audit(campaign, target, source, seal, not records_only, jobs)
    if as_json:
        click.echo(as_json_text(found))
    else:
        for problem in found.problems[:SHOWN_PROBLEMS]:
            click.echo(f"FAILED {problem}")
        if len(found.problems) > SHOWN_PROBLEMS:
            click.echo(f"and {len(found.problems) - SHOWN_PROBLEMS:,} more; --json lists them all")
        if found.seal:
            checked = (
                counted(found.commits, "commit"),
                counted(found.scenarios, "scenario"),
            )
            accepted = counted(found.accepted, "accepted verdict")
            derived = f"{found.upheld:,} of {accepted} re-derived"
            if found.replayed < found.accepted:
                derived = f"{accepted} not replayed"
            click.echo(f"{' and '.join(checked)} checked; {derived}\nSeal: {found.seal}")
    if found.problems:
        sys.exit(CHECK_FAILED)
