"""`coach init`."""

import shlex
from pathlib import Path

import click

from coverage_coach import CoachError
from coverage_coach.commands import options
lazy from coach_plugins.described.starter import starter
lazy from coach_plugins.described.target import FILE_NAME


@click.command("init")
@click.argument(
    "folder", default=".", type=click.Path(exists=True, file_okay=False, path_type=Path)
)
@options.campaign
def command(folder: Path, campaign: Path) -> None:
    """Write a coach.toml for the C or C++ server whose source is in FOLDER."""
    path, text = folder / FILE_NAME, starter(folder)
    try:
        with path.open("x") as file:
            file.write(text)
    except FileExistsError:
        raise CoachError(f"{path} exists already, and is left as it is") from None
    click.echo(f"Wrote {path}. Check `build` and `launch` in it, then:")
    click.echo(f"  coach doctor {shlex.quote(str(path))}")
