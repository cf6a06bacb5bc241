"""Coverage over time, and where it levels off."""

from coverage_coach import CampaignReader, Progress, Record

#: More than a chart has room for.
MOST_POINTS = 500
#: A plateau adds no more than this share of the whole gain,
PLATEAU_GAIN = 0.02
#: and lasts for at least this share of the time.
PLATEAU_TIME = 0.25


def last_stretch(progress: Progress) -> Record:
    """The plateau; or without one, the stretch of time that would have been the shortest."""
    first, last = progress.first, progress.last
    nearly_all = last["lines"] - PLATEAU_GAIN * (last["lines"] - first["lines"])
    levelled = progress.first_with(nearly_all)["seconds"]
    start = min(levelled, (1 - PLATEAU_TIME) * last["seconds"])
    gain = last["lines"] - progress.at(start)["lines"]
    return {"start": start, "lines": gain, "is_plateau": start == levelled}


def timeline(campaign: CampaignReader) -> Record:
    progress = campaign.progress()
    span = progress.last["seconds"] / MOST_POINTS
    rows = (progress.first, *(progress.at(n * span) for n in range(MOST_POINTS)), progress.last)
    points = {r["id"]: (r["seconds"], r["lines"], r["lines_without_faults"]) for r in rows}
    return {"points": list(points.values()), "stretch": last_stretch(progress)}
