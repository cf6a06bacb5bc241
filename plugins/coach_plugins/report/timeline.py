"""Coverage over time, and where it levels off."""

from collections.abc import Sequence
from typing import NamedTuple

from coverage_coach import CampaignReader, Record

#: More than a chart has room for.
MOST_POINTS = 500
#: A plateau adds no more than this share of the whole gain,
PLATEAU_GAIN = 0.02
#: and lasts for at least this share of the time.
PLATEAU_TIME = 0.25


class Point(NamedTuple):
    seconds: float
    lines: int
    lines_without_faults: int


def last_stretch(points: Sequence[Point]) -> Record:
    """The plateau; or without one, the stretch of time that would have been the shortest."""
    first, last = points[0], points[-1]
    nearly_all = last.lines - PLATEAU_GAIN * (last.lines - first.lines)
    levelled = next(point.seconds for point in points if point.lines >= nearly_all)
    start = min(levelled, (1 - PLATEAU_TIME) * last.seconds)
    before = max((point.lines for point in points if point.seconds <= start), default=first.lines)
    return {"start": start, "lines": last.lines - before, "is_plateau": start == levelled}


def timeline(campaign: CampaignReader) -> Record:
    rows = campaign.rows("SELECT seconds, lines, lines_without_faults FROM progress ORDER BY id")
    points = list(map(Point._make, rows))
    span = points[-1].seconds / MOST_POINTS or 1
    last_in_each_span = {point.seconds // span: point for point in points[1:]}
    return {"points": [points[0], *last_in_each_span.values()], "stretch": last_stretch(points)}
