"""The lines gained and lost from one campaign to another. It reads their ledgers alone."""

from collections import defaultdict
from itertools import groupby
from typing import NamedTuple

from attrs import frozen

from coach_plugins.checking.matching import Listing, Place, match_lines
from coverage_coach import CampaignReader, CoachError


@frozen
class Region:
    """Executable lines that follow each other in one function."""

    file: str
    function: str
    lines: tuple[int, ...]
    #: Covers its first line, in the campaign that covers it.
    scenario: str | None
    #: FILE:LINE of its first line in the older campaign, if both have that line.
    was: str | None


@frozen
class Totals:
    covered: int
    total: int


@frozen
class Difference:
    """Regions are the largest first. Only removed ones are numbered as in the older source."""

    before: Totals
    after: Totals
    gained: list[Region]
    lost: list[Region]
    added_covered: list[Region]
    added_open: list[Region]
    removed_covered: list[Region]


class _Line(NamedTuple):
    function: str
    text: str
    #: None if it is open.
    scenario: str | None


class _Change(NamedTuple):
    kind: str
    scenario: str | None
    was: Place | None = None


def compare(old: CampaignReader, new: CampaignReader, faults: bool = True) -> Difference:
    before, after = _lines(old, faults), _lines(new, faults)
    listings = _listing(before), _listing(after)
    matches = {place: place for place in before}
    if listings[0] != listings[1]:
        matches = match_lines(*listings)
    if not matches:
        raise CoachError(f"{old.folder} and {new.folder} have no source in common")
    origins = {now: then for then, now in matches.items()}
    changes: dict[Place, _Change] = {}
    for place, line in after.items():
        if (was := origins.get(place)) is None:
            changes[place] = _Change(
                "added_covered" if line.scenario else "added_open", line.scenario
            )
        elif line.scenario and not before[was].scenario:
            changes[place] = _Change("gained", line.scenario, was)
        elif before[was].scenario and not line.scenario:
            changes[place] = _Change("lost", before[was].scenario, was)
    removals = {
        place: _Change("removed_covered", line.scenario)
        for place, line in before.items()
        if line.scenario and place not in matches
    }
    regions = _regions(after, changes) | _regions(before, removals)
    kinds = ("gained", "lost", "added_covered", "added_open", "removed_covered")
    largest = {kind: sorted(regions[kind], key=lambda r: -len(r.lines)) for kind in kinds}
    return Difference(_totals(before), _totals(after), **largest)


def _lines(campaign: CampaignReader, faults: bool) -> dict[Place, _Line]:
    rows = campaign.rows(
        "SELECT file, number, function, text,"
        " coalesce(clean_closures.scenario, CASE WHEN ? THEN closures.scenario END) FROM lines"
        " LEFT JOIN closures ON closures.line = id"
        " LEFT JOIN clean_closures ON clean_closures.line = id ORDER BY file, number",
        faults,
    )
    return {(file, number): _Line(*rest) for file, number, *rest in rows}


def _listing(lines: dict[Place, _Line]) -> Listing:
    listing = defaultdict(list)
    for (file, number), line in lines.items():
        listing[file].append((number, line.function, line.text))
    return listing


def _totals(lines: dict[Place, _Line]) -> Totals:
    return Totals(sum(line.scenario is not None for line in lines.values()), len(lines))


def _regions(
    lines: dict[Place, _Line], changes: dict[Place, _Change]
) -> defaultdict[str, list[Region]]:
    def key(place: Place) -> tuple[str, str, str | None]:
        return place[0], lines[place].function, changes[place].kind if place in changes else None

    regions: defaultdict[str, list[Region]] = defaultdict(list)
    for (file, function, kind), run in groupby(lines, key):
        if kind:
            places = list(run)
            _, scenario, was = changes[places[0]]
            numbers = tuple(number for _, number in places)
            earlier = f"{was[0]}:{was[1]}" if was else None
            regions[kind].append(Region(file, function, numbers, scenario, earlier))
    return regions
