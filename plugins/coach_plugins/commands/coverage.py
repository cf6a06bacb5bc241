"""`coach coverage`"""

from collections.abc import Iterable
from pathlib import Path

import click

from coverage_coach.commands import log_to_stderr, options
lazy from coach_plugins.agents.desk import Desk
lazy from coach_plugins.agents.guards import guard_trace
lazy from coach_plugins.agents.views import LEGEND, MISSED, PARTLY, RAN
lazy from coverage_coach import match_file, parse_scenario, read_input, split_location


@click.command("coverage")
@click.argument("identity", metavar="ID")
@click.argument("file", required=False, metavar="[FILE[:LINE]]")
@options.campaign
@click.option(
    "--function",
    "functions",
    multiple=True,
    metavar="NAME",
    help="Show only this function of FILE. Repeatable.",
)
@click.option(
    "--toward",
    metavar="DEFICIT|FILE:LINE",
    help="Show where the execution turned away from this region, and the operands there.",
)
def command(
    identity: str, file: str | None, campaign: Path, functions: tuple[str, ...], toward: str | None
) -> None:
    """Show what one execution covered: its files, or the source of FILE.

    ID is that of an execution or a scenario, a scenario's .json file to play, or `campaign` for
    all that is covered.
    """
    if functions and not file:
        raise click.UsageError("--function needs a FILE")
    if toward and file:
        raise click.UsageError("give either FILE or --toward")
    log_to_stderr()
    with Desk(campaign) as desk:
        if identity.lower().endswith(".json"):
            scenario = parse_scenario(read_input(Path(identity)), desk.subject.grammar, identity)
            trial = desk.play(scenario)
            identity = trial.id
            click.echo(f"{identity}: {trial.ending} {trial.detail}".rstrip(), err=True)
        played = desk.played(identity)
        if toward:
            _show(guard_trace(desk, played, desk.deficit(toward)).lines)
        elif file:
            name, line = split_location(file) or (file, 0)
            name = match_file(name, desk.views.files) or name
            _show(desk.views.annotated(played.coverage, name, functions, line))
        else:
            _show(desk.views.overview(played.coverage))


def _show(lines: Iterable[str]) -> None:
    colours = {RAN: "green", PARTLY: "yellow", MISSED: "red"}
    click.echo(
        "\n".join(
            line if line == LEGEND else click.style(line, colours.get(line[:1])) for line in lines
        )
    )
