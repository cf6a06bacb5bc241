"""The open deficits and their diagnoses as SARIF 2.1.0, for code scanning and editors."""

import json
from importlib.metadata import version
from pathlib import Path
from urllib.parse import quote

from coach_plugins.exporters.destination import write_text
from coverage_coach import BlockerClass, CampaignReader, Reason, Record
from coverage_coach.commands import counted

SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)
TOOL = "Coverage Coach"
#: GitHub refuses a run with more. The largest payoffs come first.
MOST_RESULTS = 25_000

#: One rule for each prediction.
RULES = {
    BlockerClass.GRAMMAR: "Uncovered: it takes a message of another shape",
    BlockerClass.SEED: "Uncovered: it takes another opening message",
    BlockerClass.STATE: "Uncovered: it takes earlier messages on the same connection",
    BlockerClass.HARNESS: "Uncovered: it takes more than one connection can express",
    BlockerClass.ENVIRONMENT: "Uncovered: it takes another launch",
    BlockerClass.UNKNOWN: "Uncovered, with no supported diagnosis",
    "unreachable": "No input can reach it",
}


def export(campaign: CampaignReader, destination: Path) -> str:
    deficits = list(campaign.deficits())
    results = [_result(deficit) for deficit in deficits[:MOST_RESULTS]]
    rules = [
        {"id": name, "shortDescription": {"text": text}, "properties": {"tags": ["coverage"]}}
        for name, text in RULES.items()
    ]
    driver = {"name": TOOL, "version": version("coverage-coach"), "rules": rules}
    run = {"tool": {"driver": driver}, "results": results}
    log = {"$schema": SCHEMA, "version": "2.1.0", "runs": [run]}
    write_text(destination, json.dumps(log) + "\n", f'"name": "{TOOL}"')
    of = f", the largest of {len(deficits):,}" if len(deficits) > len(results) else ""
    return f"Wrote {counted(len(results), 'open deficit')} to {destination}{of}."


def _result(deficit: Record) -> Record:
    size = (
        counted(deficit["payoff"], "uncovered line") if deficit["payoff"] else "An untaken branch"
    )
    text = f"{size} in {deficit['function']}. {deficit['reason']}"
    if deficit["needs"]:
        text += f" It needs {deficit['needs']}."
    result = {
        "ruleId": deficit["predicted"],
        "ruleIndex": list(RULES).index(deficit["predicted"]),
        "level": "warning"
        if deficit["payoff"] and deficit["predicted"] != "unreachable"
        else "note",
        "message": _message(text),
        "locations": [_location(deficit)],
        "partialFingerprints": {"deficit/v1": deficit["deficit"]},
        "properties": {
            name: deficit[name] for name in ("payoff", "subtype", "attempts", "open_because")
        },
    }
    if guard := deficit["guard"]:
        test = guard["condition"] or guard["text"].strip()
        result["relatedLocations"] = [_location(guard) | {"message": _message(f"Guard: {test}")}]
    if deficit["open_because"] == Reason.EXCLUDED:
        result["suppressions"] = [{"kind": "external"}]
    return result


def _message(text: str) -> Record:
    # Single braces would be placeholders.
    return {"text": text.replace("{", "{{").replace("}", "}}")}


def _location(place: Record) -> Record:
    artifact = {"uri": quote(place["file"], errors="surrogateescape"), "uriBaseId": "%SRCROOT%"}
    return {
        "physicalLocation": {"artifactLocation": artifact, "region": {"startLine": place["line"]}}
    }
