"""A campaign's coverage by file, as coverage formats want it. A hit is a scenario."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from attrs import Factory, define, frozen

from coach_plugins.advice.cover import Lines
from coverage_coach import CampaignReader, Subject


@frozen
class LineHits:
    number: int
    hits: int
    #: For each guard on the line, the hits of each of its arms.
    guards: list[list[int]]

    @property
    def arms(self) -> list[int]:
        return [hits for guard in self.guards for hits in guard]


@define
class FunctionHits:
    name: str
    first_line: int
    lines: list[LineHits] = Factory(list)

    @property
    def hits(self) -> int:
        return max(line.hits for line in self.lines)


@define
class FileHits:
    name: str
    lines: list[LineHits] = Factory(list)
    functions: list[FunctionHits] = Factory(list)


@frozen
class Totals:
    lines: int
    lines_hit: int
    arms: int
    arms_hit: int

    @classmethod
    def of(cls, lines: Iterable[LineHits]) -> Totals:
        lines = list(lines)
        arms = [hits for line in lines for hits in line.arms]
        return cls(
            len(lines), sum(line.hits > 0 for line in lines), len(arms), sum(map(bool, arms))
        )


def tally(campaign: CampaignReader, subject: Subject) -> list[FileHits]:
    program, lines = subject.program, Lines(subject.program)
    probe_hits, line_hits = np.zeros(program.probe_count, int), np.zeros(len(program.lines), int)
    for coverage in campaign.coverages():
        probes = lines.probe_flags(coverage)
        probe_hits += probes
        line_hits += lines.flags(probes)
    counts = [
        LineHits(line.number, hits, [])
        for line, hits in zip(program.lines, line_hits.tolist(), strict=True)
    ]
    for guard in program.guards:
        arms = [int(probe_hits[program.arms[arm].probe]) for arm in guard.arms]
        counts[guard.line].guards.append(arms)

    files: dict[str, FileHits] = {}
    functions: dict[tuple[str, str], FunctionHits] = {}
    pairs = zip(program.lines, counts, strict=True)
    for line, count in sorted(pairs, key=lambda pair: (pair[0].file, pair[0].number)):
        file = files.setdefault(line.file, FileHits(line.file))
        file.lines.append(count)
        name = program.functions[line.function].name
        if (line.file, name) not in functions:
            file.functions.append(FunctionHits(name, line.number))
            functions[line.file, name] = file.functions[-1]
        functions[line.file, name].lines.append(count)
    return list(files.values())


def source_root(campaign: CampaignReader, subject: Subject) -> Path:
    """Where a tool can find the files: the user's own tree if it has them, or the build's copy."""
    own, first = campaign.settings.source, subject.program.lines[0].file
    return own if own and (own / first).is_file() else subject.build.source_root


def summary(campaign: CampaignReader, destination: Path) -> str:
    status = campaign.status()
    lines, branches = status["lines"], status["branches"]
    text = (
        f"Wrote {destination}: {lines['covered']:,} of {lines['total']:,} lines, "
        f"{branches['covered']:,} of {branches['total']:,} branches."
    )
    if faulty := lines["covered"] - lines["covered_without_faults"]:
        text += f" {faulty:,} of those lines need an injected fault."
    return text
