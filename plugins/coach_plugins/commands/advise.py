"""`coach advise`."""

import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from coverage_coach import open_campaign
from coverage_coach.commands import as_json_text, log_to_stderr, options
lazy from coach_plugins.advice import Advice, Survey, prescribe, tuned_groups

WIDTH = 100
_INDENT = " " * 10


@click.command("advise")
@options.campaign
@options.as_json
def command(campaign: Path, as_json: bool) -> None:
    """Rank changes to your own fuzzing set-up by the lines that each gains.

    It merges the campaign's configs and replays seeds under each, which is slow the first time.
    """
    log_to_stderr()
    with open_campaign(campaign) as opened:
        survey = Survey(opened, opened.subject(analyse=False))
        advice = prescribe(survey, tuned_groups(survey))
    if as_json:
        click.echo(as_json_text(advice))
    else:
        click.echo("\n".join(_text(advice, survey.starting.bit_count())))


def _text(advice: Sequence[Advice], start: int) -> Iterator[str]:
    yield f"Your starting corpus covers {start:,} lines."
    if not advice:
        yield "The campaign has found nothing more yet; `coach run` searches."
        return
    usable = [item for item in advice if item.kind != "harness"]
    beyond = [item for item in advice if item.kind == "harness"]
    for heading, items in (("With your harness as it is", usable), ("Beyond it", beyond)):
        if items:
            yield f"\n{heading}: {sum(item.lines for item in items):+,} lines"
        for item in items:
            yield f"{item.lines:+8,}  {item.title}" + (f" ({item.folder})" if item.folder else "")
            prose, *config = item.detail.split("\n")
            yield textwrap.fill(prose, WIDTH, initial_indent=_INDENT, subsequent_indent=_INDENT)
            yield from (_INDENT + line for line in config)
    total = start + sum(item.lines for item in advice)
    yield f"\nEach line is counted once, under the cheapest change: {total:,} in all."
    if usable:
        yield "`coach export afl|aflnet|libfuzzer DIR` writes the folders named in brackets."
