"""Which scenarios the page lists and draws."""

import json

from coach_plugins.report.diagrams import Diagrams, StoredReply
from coach_plugins.report.secrets import Secrets
from coach_plugins.report.tables import queried
from coverage_coach import CampaignReader, Ending, Grammar, Record

#: Drawing is the dearest part of a page. The rest keep their entries and replay commands.
MOST_DRAWN = 5_000
#: There is one for nearly every rejection, so only the newest are drawn.
MOST_REJECTED_DRAWN = 1_000

_LISTED = """
SELECT corpus.scenario AS id, role, parent, intervention AS repair, new_lines,
    iif(injects_fault, 'injects a fault', 'no fault') AS fault, mostly_in
FROM corpus LEFT JOIN (
    SELECT scenario, file AS mostly_in, max(closed) FROM (
        SELECT scenario, file, count(*) AS closed FROM closures JOIN lines ON lines.id = line
        GROUP BY scenario, file
    ) GROUP BY scenario
) USING (scenario)
ORDER BY new_lines DESC, corpus.id
"""
_WORTH_DRAWING = """
SELECT scenario FROM current_findings
UNION ALL SELECT scenario FROM confirmations
UNION ALL SELECT scenario FROM failures JOIN executions ON executions.id = execution
UNION ALL SELECT * FROM (
    SELECT json_extract(verdict, '$.scenario') FROM decisions WHERE outcome = 'rejected'
    ORDER BY id DESC LIMIT ?
)
UNION ALL SELECT * FROM (SELECT scenario FROM corpus ORDER BY role = 'starting', new_lines DESC)
"""
#: The first execution of each scenario stands for the others.
_PLAYED = """
SELECT scenarios.id, record, execution, ending, detail FROM scenarios LEFT JOIN (
    SELECT min(rowid), scenario, id AS execution, ending, detail FROM executions
    WHERE scenario IN (SELECT value FROM json_each(?1)) GROUP BY scenario
) ON scenario = scenarios.id
WHERE scenarios.id IN (SELECT value FROM json_each(?1))
"""
_REPLIES = "SELECT step, connection, data, size FROM replies WHERE execution = ? ORDER BY position"


def scenarios(campaign: CampaignReader) -> Record:
    return {"scenarios": queried(campaign, _LISTED)}


def diagrams(campaign: CampaignReader, grammar: Grammar, secrets: Secrets) -> Record:
    drawing = Diagrams(grammar, secrets)
    wanted = dict.fromkeys(each for (each,) in campaign.rows(_WORTH_DRAWING, MOST_REJECTED_DRAWN))
    endings = {}
    for row in campaign.rows(_PLAYED, json.dumps(list(wanted)[:MOST_DRAWN])):
        replies = map(StoredReply._make, campaign.rows(_REPLIES, row["execution"]))
        drawing.draw(row["id"], row["record"], list(replies))
        if row["ending"] not in (None, Ending.FINISHED):
            endings[row["id"]] = row["ending"], secrets.scrub(row["detail"])
    ((launch,),) = campaign.rows("SELECT launch FROM campaign")
    return {"baseline": drawing.launch(json.loads(launch)), "endings": endings, **drawing.data()}
