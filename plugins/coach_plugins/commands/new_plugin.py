"""`coach new-plugin`."""

import shlex
import sys
from pathlib import Path

import click

from coverage_coach.commands import options
lazy from coach_plugins.scaffold import write_package

KINDS = (
    *("classifier", "planner", "builder", "importer", "scope", "observer"),
    *("target", "protocol", "reader", "exporter"),
)


@click.command("new-plugin")
@click.argument("kind", type=click.Choice(KINDS), metavar="KIND")
@click.argument("name", type=click.Path(path_type=Path))
@options.campaign
def command(kind: str, name: Path, campaign: Path) -> None:
    """Write a plugin package, with tests, in the new folder NAME.

    KIND is classifier, planner, builder, importer, scope, observer, target, protocol, reader or
    exporter.
    """
    write_package(kind, name)
    python, folder = shlex.quote(sys.executable), shlex.quote(str(name.absolute()))
    click.echo(f"Wrote the {kind} {name.name!r}. Install it beside Coverage Coach, and test it:")
    click.echo(f"  {python} -m pip install --editable {folder} pytest")
    click.echo(f"  {python} -m pytest {folder}")
