"""The `coach` command. Commands import what they need when they run, so that each starts fast."""

import sys

import click

from coverage_coach.cli import reading, running
from coverage_coach.errors import CoachError

BAD_INPUT = 2


class _Commands(click.Group):
    def invoke(self, context: click.Context) -> object:
        try:
            return super().invoke(context)
        except CoachError as error:
            click.echo(f"Error: {error}", err=True)
            sys.exit(BAD_INPUT)
        except KeyboardInterrupt:
            click.echo("Interrupted. Whatever was recorded is kept.", err=True)
            sys.exit(130)

    def list_commands(self, context: click.Context) -> list[str]:
        return list(self.commands)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="coverage-coach")
def main() -> None:
    """Says why code in a stateful server stays uncovered, repairs it, and proves it by replay.

    Start with `coach run TARGET`. Exit status: 0 done, 1 a check failed, 2 bad usage or input.
    """


for _command in (
    running.run,
    running.diagnose,
    reading.status,
    reading.deficits,
    reading.explain,
    running.confirm,
    reading.ledger,
    running.replay,
    running.plugins,
    running.doctor,
):
    main.add_command(_command)
