"""The result of a check as text, as JUnit XML and as Markdown."""

import re
from collections.abc import Iterator
from typing import NamedTuple
from xml.etree import ElementTree

from attrs import asdict

from coach_plugins.checking.gate import Reopened, Result, Sighting
from coverage_coach import Record
from coverage_coach.commands import counted, listing, table

#: The rest are in the JUnit file. A job's summary on GitHub may not pass 1 MiB.
SHOWN_PROBLEMS = 20
SHOWN_FRAMES = 8

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff\ufffe\uffff]")


class Problem(NamedTuple):
    group: str
    name: str
    message: str
    details: str = ""


def _reopened(region: Reopened) -> Problem:
    what = counted(region.lines, "line") if region.lines else f"a branch ({region.arm})"
    rows = [("source", region.text)]
    if region.guard:
        rows.append(("guard", f"{region.guard}  {region.guard_text}"))
    if region.guard_was != region.guard_text:
        rows.append(("guard was", region.guard_was))
    rows.append(("closed by", f"scenario {region.scenario}"))
    message = f"reopened: {what} in {region.function}"
    return Problem("regions", f"{region.file}:{region.line}", message, table(rows))


def _new_finding(sighting: Sighting) -> Problem:
    symptom = sighting.symptom
    frames = symptom.stacks[0].frames[:SHOWN_FRAMES] if symptom.stacks else ()
    lines = table([(frame.function, str(frame)) for frame in frames]).splitlines()
    lines.append(f"in scenario {listing(sighting.scenarios, 3)}")
    name = str(symptom.site or symptom.signatures[0])
    return Problem("findings", name, f"new {symptom.kind}: {symptom.title}", "\n".join(lines))


def problems(result: Result) -> Iterator[Problem]:
    yield from map(_new_finding, result.new_findings)
    if result.played < result.scenarios:
        message = f"stopped after {result.played:,} of {result.scenarios:,}, because they hang"
        yield Problem("findings", "scenarios", message)
    elif result.under_threshold:
        message = f"{result.percent:.2f}% of lines, which is under {result.fail_under:g}%"
        yield Problem("coverage", "coverage", message)
    yield from map(_reopened, result.reopened)


def _figures(result: Result) -> list[tuple[str, str]]:
    covered = f"{result.covered:,} of {result.total:,}, {result.percent:.1f}%"
    rows = [
        ("Scenarios replayed", f"{result.played:,}"),
        ("Lines covered", f"{covered} (the campaign has {result.percent_before:.1f}%)"),
        ("Regions reopened", f"{len(result.reopened):,}"),
        ("New findings", f"{len(result.new_findings):,}"),
    ]
    if result.new_lines:
        rows.append(("New lines covered", f"{result.new_lines_covered:,} of {result.new_lines:,}"))
    if known := result.known_findings:
        gone = [finding.id for finding, shows in known if not shows]
        note = f"; no longer shown: {listing(gone)}" if gone else ""
        rows.append(("Known findings", f"{len(known) - len(gone):,} still there{note}"))
    return rows


def _verdict(result: Result) -> str:
    return "passed" if result.passed else "failed"


def _listed(result: Result) -> str:
    found = list(problems(result))
    parts = [
        "\n    ".join((f"{each.name}: {each.message}", *each.details.splitlines()))
        for each in found[:SHOWN_PROBLEMS]
    ]
    if more := len(found[SHOWN_PROBLEMS:]):
        parts.append(f"... and {more:,} more, in the JUnit file")
    return _CONTROL.sub("?", "\n\n".join(parts))


def as_text(result: Result) -> str:
    parts = (_listed(result), table(_figures(result)), f"The check {_verdict(result)}.")
    return "\n\n".join(filter(None, parts))


def as_markdown(result: Result) -> str:
    rows = "".join(f"| {name} | {value} |\n" for name, value in _figures(result))
    page = f"## Coverage Coach: the check {_verdict(result)}\n\n| | |\n|---|---|\n{rows}"
    if listed := _listed(result):
        # Longer than any run of backticks in the source, so that all of it stays text.
        fence = "`" * max(3, 1 + max(map(len, re.findall("`*", listed))))
        page += f"\n{fence}text\n{listed}\n{fence}\n"
    return page


def as_junit(result: Result) -> bytes:
    """A failing case for each problem, and a passing one for each file and rule without any."""
    failed = list(problems(result))
    troubled = {region.file for region in result.reopened} | {each.group for each in failed}
    passing = [("regions", file) for file in result.files if file not in troubled]
    if result.played < result.scenarios:
        passing = []
    if "findings" not in troubled:
        passing.append(("findings", "no new findings"))
        if result.fail_under is not None and "coverage" not in troubled:
            passing.append(("coverage", "coverage"))
    counts = {"tests": str(len(failed) + len(passing)), "failures": str(len(failed)), "errors": "0"}
    root = ElementTree.Element("testsuites", counts)
    suite = ElementTree.SubElement(root, "testsuite", counts, name="coach check", skipped="0")
    for problem in failed:
        group, name, message, details = (_CONTROL.sub("?", text) for text in problem)
        case = ElementTree.SubElement(suite, "testcase", classname=group, name=name)
        ElementTree.SubElement(case, "failure", message=message).text = details
    for group, name in passing:
        ElementTree.SubElement(suite, "testcase", classname=group, name=name)
    ElementTree.indent(root)
    written: bytes = ElementTree.tostring(root, "utf-8", xml_declaration=True)
    return written + b"\n"


def as_record(result: Result) -> Record:
    return {
        "passed": result.passed,
        "scenarios": result.played,
        "lines": {"covered": result.covered, "total": result.total, "percent": result.percent},
        "new_lines": {"covered": result.new_lines_covered, "total": result.new_lines},
        "under_threshold": result.under_threshold,
        "reopened": list(map(asdict, result.reopened)),
        "new_findings": list(map(asdict, result.new_findings)),
        "known_findings": [{"id": f.id, "shows": shows} for f, shows in result.known_findings],
    }
