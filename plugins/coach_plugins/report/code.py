"""What the page knows about each line, guard and open region."""

from itertools import takewhile

from coach_plugins.report.tables import Scrub, queried, table
from coverage_coach import CampaignReader, Record

_LINES = """
SELECT file, number, function, arm, blocker,
    CASE
        WHEN blocker IS NULL THEN 'start'
        WHEN clean.scenario IS NOT NULL THEN 'closed'
        WHEN first.scenario IS NOT NULL THEN 'fault'
        WHEN prediction = 'unreachable' THEN 'unreachable'
        ELSE 'open'
    END AS state,
    coalesce(confirmation.scenario, clean.scenario, first.scenario) AS scenario,
    first.scenario AS first,
    confirmation.class AS confirmed
FROM lines
LEFT JOIN blockers ON blockers.id = blocker
LEFT JOIN closures AS first ON first.line = lines.id
LEFT JOIN clean_closures AS clean ON clean.line = lines.id
LEFT JOIN confirmations AS confirmation
    ON confirmation.id = (SELECT max(id) FROM confirmations WHERE line = lines.id)
ORDER BY lines.id
"""
_ARMS = "SELECT line, condition, label FROM arms ORDER BY id"
_GAPS = """
SELECT deficit, arm, blocker, payoff, lines FROM gaps WHERE survey = (SELECT max(id) FROM surveys)
"""
_SHOWN_BLOCKERS = f"(SELECT blocker FROM lines UNION SELECT blocker FROM ({_GAPS}))"
_BLOCKERS = f"""
SELECT id, prediction,
    json_extract(record, '$.subtype') AS subtype,
    json_extract(record, '$.confidence') AS confidence,
    json_extract(record, '$.reason') AS reason,
    json_extract(record, '$.needs') AS needs
FROM blockers WHERE id IN {_SHOWN_BLOCKERS}
"""
_EVIDENCE = f"""
SELECT blockers.id AS blocker,
    json_extract(value, '$.blocker_class') AS class,
    json_extract(value, '$.subtype') AS subtype,
    round(json_extract(value, '$.weight'), 2) AS weight,
    json_extract(value, '$.reason') AS reason,
    json_extract(value, '$.location') AS location,
    json_extract(value, '$.plugin') AS plugin
FROM blockers, json_each(record, '$.evidence') WHERE blockers.id IN {_SHOWN_BLOCKERS}
"""
_REGION_FIELDS = (
    *("function", "payoff", "predicted", "subtype"),
    *("reason", "needs", "attempts", "open_because"),
)


def code(campaign: CampaignReader, scrub: Scrub) -> Record:
    regions = (
        (f"{region['file']}:{region['line']}", *map(region.get, _REGION_FIELDS))
        for region in takewhile(lambda region: region["payoff"], campaign.deficits())
    )
    return {
        "lines": queried(campaign, _LINES),
        "blockers": queried(campaign, _BLOCKERS, reason=scrub, needs=scrub),
        "regions": table(("place", *_REGION_FIELDS), regions, reason=scrub, needs=scrub),
    }


def guards(campaign: CampaignReader, scrub: Scrub) -> Record:
    """What only the annotated source needs."""
    return {
        "arms": queried(campaign, _ARMS),
        "gaps": queried(campaign, _GAPS),
        "evidence": queried(campaign, _EVIDENCE, reason=scrub),
    }
