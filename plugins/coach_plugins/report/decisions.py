"""The ledger's decisions, every one."""

from coach_plugins.report.tables import Scrub, queried
from coverage_coach import CampaignReader, Record

_DECISIONS = """
SELECT decisions.id AS number, CAST(seconds AS INTEGER) AS seconds, deficit, arm, outcome, reason,
    prediction, plugins,
    json_extract(intervention, '$.kind') AS repair,
    coalesce(
        json_extract(intervention, '$.origin.name'), json_extract(intervention, '$.origin.through')
    ) AS about,
    json_extract(verdict, '$.scenario') AS scenario,
    iif(reason = 'closed by scenario', reason, json_extract(verdict, '$.detail')) AS detail
FROM decisions LEFT JOIN blockers ON blockers.id = blocker ORDER BY decisions.id
"""
_DEFICITS = """
SELECT id, kind, file || ':' || number AS place, function FROM deficits
WHERE id IN (SELECT deficit FROM decisions)
"""


def decisions(campaign: CampaignReader, scrub: Scrub) -> Record:
    return {
        "decisions": queried(campaign, _DECISIONS, detail=scrub),
        "deficits": queried(campaign, _DEFICITS),
    }
