"""`coach diff`."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from coverage_coach import open_campaign
from coverage_coach.commands import CHECK_FAILED, as_json_text, counted, options, table
lazy from coach_plugins.checking.difference import Difference, Region, compare

SHOWN_REGIONS = 20

_HEADINGS = {
    "gained": "Gained: open in A, covered in B",
    "lost": "Lost: covered in A, open in B",
    "added_covered": "Code that only B has, covered",
    "added_open": "Code that only B has, open",
    "removed_covered": "Code that only A has, covered there",
}


@click.command("diff")
@click.argument("first", type=click.Path(path_type=Path), metavar="A")
@click.argument("second", type=click.Path(path_type=Path), metavar="B")
@click.option("--campaign", hidden=True, expose_value=False)
@click.option("--no-faults", is_flag=True, help="Count a line that needs a fault as open.")
@click.option("--fail-on-loss", is_flag=True, help="Exit with 1 if any line is lost.")
@click.option(
    "--limit",
    type=click.IntRange(0),
    default=SHOWN_REGIONS,
    metavar="N",
    show_default=True,
    help="How many regions of each kind to show; 0 for all. JSON has all.",
)
@options.as_json
def command(
    first: Path, second: Path, no_faults: bool, fail_on_loss: bool, limit: int, as_json: bool
) -> None:
    """List the regions gained and lost from campaign A to campaign B.

    The two may be for different versions of the source.
    """
    with open_campaign(first) as old, open_campaign(second) as new:
        difference = compare(old, new, faults=not no_faults)
    click.echo(as_json_text(difference) if as_json else "\n".join(_text(difference, limit)))
    if fail_on_loss and difference.lost:
        sys.exit(CHECK_FAILED)


def _text(difference: Difference, limit: int) -> Iterator[str]:
    for name, totals in (("A", difference.before), ("B", difference.after)):
        yield f"{name} covers {totals.covered:,} of {totals.total:,} lines."
    if not difference.gained and not difference.lost:
        yield "No line that both have is gained or lost."
    for kind, heading in _HEADINGS.items():
        regions: Sequence[Region] = getattr(difference, kind)
        if regions:
            lines = counted(sum(len(region.lines) for region in regions), "line")
            yield f"\n{heading}: {lines} in {counted(len(regions), 'region')}"
            yield table([_row(region) for region in regions[: limit or None]], "  ")
            if limit and len(regions) > limit:
                yield f"  and {len(regions) - limit:,} more; --limit 0 shows all"


def _row(region: Region) -> Sequence[object]:
    first, last = region.lines[0], region.lines[-1]
    place = f"{region.file}:{first}" + (f"-{last}" if last != first else "")
    was = f"was {region.was}" if region.was not in (None, f"{region.file}:{first}") else ""
    scenario = f"scenario {region.scenario}" if region.scenario else ""
    return len(region.lines), place, region.function, scenario, was
