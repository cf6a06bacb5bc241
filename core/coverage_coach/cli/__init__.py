"""The `coach` command. Commands import lazily, so that each starts fast."""

import gc
import os
import sys
from functools import cache
from typing import Any
lazy from importlib.metadata import EntryPoint, entry_points

import click

from coverage_coach.cli import auditing, reading, running
from coverage_coach.errors import CoachError
lazy from coverage_coach.storage.ledger import NO_ROOM

BAD_INPUT = 2
#: The others load many records and then end, so looking for cycles often only slows them.
_LONG_LIVED = ("run", "mcp")
_OBJECTS_BETWEEN_COLLECTIONS = 50_000


@cache
def _plugin_commands() -> dict[str, EntryPoint]:
    return {entry.name: entry for entry in entry_points(group="coverage_coach.command")}


class _Commands(click.Group):
    def __call__(self, *arguments: Any, **options: Any) -> Any:
        # What has been imported lives as long as the process, so the collector need not visit it.
        gc.freeze()
        # numpy would start a spinning thread on each core, for algebra that nothing here does.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        return super().__call__(*arguments, **options)

    def invoke(self, context: click.Context) -> object:
        try:
            return super().invoke(context)
        except CoachError as error:
            click.echo(f"Error: {error}", err=True)
            sys.exit(BAD_INPUT)
        except OSError as error:
            if not error.filename and error.errno not in NO_ROOM:
                raise
            click.echo(f"Error: {error.filename or 'cannot write'}: {error.strerror}", err=True)
            sys.exit(BAD_INPUT)
        except KeyboardInterrupt:
            click.echo("Interrupted. Whatever was recorded is kept.", err=True)
            sys.exit(130)

    def list_commands(self, context: click.Context) -> list[str]:
        return [*self.commands, *sorted(_plugin_commands().keys() - self.commands.keys())]

    def get_command(self, context: click.Context, name: str) -> click.Command | None:
        if name in self.commands or name not in _plugin_commands():
            return self.commands.get(name)
        try:
            command: click.Command = _plugin_commands()[name].load()
        except Exception as error:
            click.echo(f"warning: the command {name!r} does not load: {error}", err=True)
            return None
        return command


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="coverage-coach")
@click.pass_context
def main(context: click.Context) -> None:
    """Says why code in a stateful server stays uncovered, repairs it, and proves it by replay.

    Start with `coach run TARGET`. Exit status: 0 done, 1 a check failed, 2 bad usage or input.
    """
    if context.invoked_subcommand not in _LONG_LIVED:
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)


for _command in (
    running.run,
    running.diagnose,
    reading.status,
    reading.deficits,
    reading.explain,
    running.confirm,
    reading.ledger,
    running.replay,
    auditing.audit,
    reading.export,
    running.plugins,
    running.doctor,
):
    main.add_command(_command)
