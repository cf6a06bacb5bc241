"""The ledger's decisions. Only rejections go on piling up, so only those are ever left out."""

from coach_plugins.report.tables import Scrub, queried
from coverage_coach import CampaignReader, Record

#: Before these, the newest decision on a deficit for a reason stands for the others.
NEWEST_LISTED = 20_000

_DECISIONS = """
WITH shown (id, stands_for) AS (
    -- The plus sign leaves SQLite to the index that has these groups in order.
    SELECT max(id), count(*) FROM decisions WHERE +id < ?1 AND reason != 'reached'
    GROUP BY deficit, reason, arm
    UNION ALL SELECT id, 1 FROM decisions WHERE id < ?1 AND outcome = 'accepted'
    UNION ALL SELECT id, 1 FROM decisions WHERE id >= ?1
)
SELECT decisions.id AS number, CAST(seconds AS INTEGER) AS seconds, deficit, arm, outcome, reason,
    prediction, plugins, stands_for,
    json_extract(intervention, '$.kind') AS repair,
    coalesce(
        json_extract(intervention, '$.origin.name'), json_extract(intervention, '$.origin.through')
    ) AS about,
    json_extract(verdict, '$.scenario') AS scenario,
    iif(reason = 'closed by scenario', reason, json_extract(verdict, '$.detail')) AS detail
FROM shown JOIN decisions USING (id) LEFT JOIN blockers ON blockers.id = blocker
ORDER BY decisions.id
"""
_DEFICITS = """
SELECT id, kind, file || ':' || number AS place, function FROM deficits
WHERE EXISTS (SELECT 1 FROM decisions WHERE deficit = deficits.id)
"""


def decisions(campaign: CampaignReader, scrub: Scrub) -> Record:
    (newest,) = next(campaign.rows("SELECT max(id) FROM decisions"))
    oldest = (newest or 0) - NEWEST_LISTED + 1
    return {
        "decisions": queried(campaign, _DECISIONS, oldest, detail=scrub),
        "deficits": queried(campaign, _DEFICITS),
    }
