"""Cobertura's XML, valid under coverage-04.dtd. A folder is a package, and a file is a class."""

import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from pathlib import Path, PurePosixPath
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from coach_plugins.exporters.destination import write_text
from coach_plugins.exporters.tally import FileHits, LineHits, Totals, source_root, summary, tally
from coverage_coach import CampaignReader

PROLOGUE = (
    '<?xml version="1.0" encoding="UTF-8"?>\n'
    '<!DOCTYPE coverage SYSTEM "http://cobertura.sourceforge.net/xml/coverage-04.dtd">\n'
)
MAKER = "coverage-coach"


def export(campaign: CampaignReader, destination: Path) -> str:
    subject = campaign.subject(analyse=False)
    files = tally(campaign, subject)
    totals = Totals.of(_lines_of(files))
    figures = {
        "version": f"{MAKER} {version(MAKER)}",
        "timestamp": int(time.time()),
        "lines-covered": totals.lines_hit,
        "lines-valid": totals.lines,
        "branches-covered": totals.arms_hit,
        "branches-valid": totals.arms,
    }
    root = Element("coverage", {name: str(value) for name, value in figures.items()})
    root.attrib |= _rates(_lines_of(files))
    SubElement(SubElement(root, "sources"), "source").text = str(source_root(campaign, subject))
    folders: dict[str, list[FileHits]] = defaultdict(list)
    for file in files:
        folders[".".join(PurePosixPath(file.name).parent.parts)].append(file)
    packages = SubElement(root, "packages")
    for name, members in folders.items():
        package = SubElement(packages, "package", _rates(_lines_of(members)), name=name)
        SubElement(package, "classes").extend(map(_class, members))
    indent(root, " ")
    write_text(destination, f"{PROLOGUE}{tostring(root, 'unicode')}\n", f'version="{MAKER} ')
    return summary(campaign, destination)


def _lines_of(files: Iterable[FileHits]) -> list[LineHits]:
    return [line for file in files for line in file.lines]


def _rates(lines: Sequence[LineHits]) -> dict[str, str]:
    totals = Totals.of(lines)
    return {
        "line-rate": f"{totals.lines_hit / totals.lines:.6f}",
        "branch-rate": f"{totals.arms_hit / totals.arms if totals.arms else 1:.6f}",
        "complexity": "0",
    }


def _class(file: FileHits) -> Element:
    # Readers take a dot in a name for the end of a package.
    name = PurePosixPath(file.name).name.replace(".", "_")
    element = Element("class", _rates(file.lines), name=name, filename=file.name)
    methods = SubElement(element, "methods")
    for function in file.functions:
        rates = _rates(function.lines)
        method = SubElement(methods, "method", rates, name=function.name, signature="()")
        SubElement(method, "lines").extend(map(_line, function.lines))
    SubElement(element, "lines").extend(map(_line, file.lines))
    return element


def _line(line: LineHits) -> Element:
    element = Element("line", number=str(line.number), hits=str(line.hits), branch="false")
    if arms := line.arms:
        taken = sum(map(bool, arms))
        element.set("branch", "true")
        element.set("condition-coverage", f"{100 * taken // len(arms)}% ({taken}/{len(arms)})")
    return element
