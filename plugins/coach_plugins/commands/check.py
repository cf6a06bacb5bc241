"""`coach check`"""

import math
import sys
from pathlib import Path

import click

from coverage_coach import CoachError, open_campaign
from coverage_coach.commands import CHECK_FAILED, as_json_text, log_to_stderr, options
lazy from coach_plugins.checking import gate, output

_FILE = click.Path(dir_okay=False, writable=True, path_type=Path)


def _percent(_context: click.Context, _option: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    try:
        percent = float(text.strip().removesuffix("%"))
    except ValueError:
        percent = math.nan
    if not 0 <= percent <= 100:
        raise click.BadParameter(f"{text!r} is not a percentage from 0 to 100")
    return percent


@click.command(name="check")
@options.campaign
@click.option(
    "--source",
    type=click.Path(exists=True, path_type=Path),
    metavar="DIR|TARBALL",
    help="The new source.  [default: the campaign's own, as it is now]",
)
@click.option(
    "--fail-under",
    callback=_percent,
    metavar="PERCENT",
    help="Fail if the replay covers a smaller share of the lines.",
)
@options.sanitize
@click.option("--junit", type=_FILE, metavar="FILE", help="[default: check.xml in the campaign]")
@click.option("--markdown", type=_FILE, metavar="FILE", help="[default: check.md in the campaign]")
@options.jobs
@options.as_json
def command(
    campaign: Path,
    source: Path | None,
    fail_under: float | None,
    sanitize: tuple[str, ...],
    junit: Path | None,
    markdown: Path | None,
    jobs: int,
    as_json: bool,
) -> None:
    """Replay the campaign on new source, as a gate for CI.

    It fails if a closed region reopens, a new crash or hang appears, or coverage is too low.
    """
    log_to_stderr()
    junit, markdown = junit or campaign / "check.xml", markdown or campaign / "check.md"
    if junit.resolve() == markdown.resolve():
        raise CoachError("--junit and --markdown name the same file")
    with open_campaign(campaign) as opened:
        for path in (junit, markdown):
            path.parent.mkdir(parents=True, exist_ok=True)
        click.echo("building", err=True)
        result = gate.check(opened, opened.subject(source, same=False), fail_under, sanitize, jobs)
    junit.write_bytes(output.as_junit(result))
    markdown.write_text(output.as_markdown(result), "utf-8")
    click.echo(as_json_text(output.as_record(result)) if as_json else output.as_text(result))
    click.echo(f"Wrote {junit} and {markdown}", err=True)
    if not result.passed:
        sys.exit(CHECK_FAILED)
