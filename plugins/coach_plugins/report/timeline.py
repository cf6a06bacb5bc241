"""Coverage over time, and where it levels off."""

from collections.abc import Sequence
from typing import NamedTuple

from coverage_coach import CampaignReader, Record

#: More than a chart has room for.
MOST_POINTS = 500
#: Growth has levelled off once all but this share of the gain is made,
LATE_GAIN = 0.02
#: and that is a plateau if it then lasts for this share of the time.
PLATEAU_TIME = 0.25


class Point(NamedTuple):
    seconds: float
    lines: int
    lines_without_faults: int


def levelling_off(points: Sequence[Point]) -> Record:
    first, last = points[0], points[-1]
    nearly_all = last.lines - LATE_GAIN * (last.lines - first.lines)
    knee = next(point for point in points if point.lines >= nearly_all)
    return {
        "seconds": knee.seconds,
        "late_lines": last.lines - knee.lines,
        "share": 1 - LATE_GAIN,
        "is_plateau": last.seconds - knee.seconds >= PLATEAU_TIME * last.seconds,
    }


def timeline(campaign: CampaignReader) -> Record:
    rows = campaign.rows("SELECT seconds, lines, lines_without_faults FROM progress ORDER BY id")
    points = list(map(Point._make, rows))
    span = points[-1].seconds / MOST_POINTS or 1
    last_in_each_span = {point.seconds // span: point for point in points[1:]}
    return {"points": [points[0], *last_in_each_span.values()], "knee": levelling_off(points)}
