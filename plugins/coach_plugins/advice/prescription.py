"""Shares out the lines that a campaign gained: each goes to the cheapest change that reaches it."""

import difflib
from collections.abc import Iterator, Sequence
from typing import Literal

from attrs import frozen

from coach_plugins.advice.cover import Lines, LineSet, greedy_cover, union
from coach_plugins.advice.groups import Group, folder_name
from coach_plugins.advice.needs import Need
from coach_plugins.advice.survey import Survey
from coverage_coach import Entry, Launch, Target, coverage_of
from coverage_coach.commands import counted, listing

SHOWN_FILES = 3
#: Stands for the user's own config, which is never shown: it may hold secrets.
OWN_LINES = "[your own lines]"


@frozen
class Advice:
    #: `seeds` and `config` work in the user's harness as it is; `harness` takes a change to it.
    kind: Literal["seeds", "config", "harness"]
    title: str
    #: Lines that neither the starting corpus nor any other item is credited with.
    lines: int
    detail: str
    #: The scenarios that show it, or that its seeds come from.
    scenarios: tuple[str, ...]
    #: Where a fuzzer export puts its seeds and files.
    folder: str | None = None


def prescribe(survey: Survey, groups: Sequence[Group]) -> list[Advice]:
    """What the user's fuzzer can use, and then what it cannot; each part by gain."""
    covered, advice = survey.starting, []
    for number, group in enumerate(groups):
        if gained := coverage_of(group.lines) & ~covered:
            advice.append(_for_group(survey, group, folder_name(number), gained))
            covered |= gained
    for need in Need:
        entries = [e for e in survey.corpus if (survey.needs[e.id] or Need.OWN_LAUNCH) is need]
        reached = {entry: survey.lines.of(entry.coverage) for entry in entries}
        if gained := union(reached.values()) & ~covered:
            advice.append(_for_need(survey, need, greedy_cover(reached, covered), gained))
            covered |= gained
    return sorted(advice, key=lambda item: (item.kind == "harness", -item.lines))


def _for_group(survey: Survey, group: Group, folder: str, gained: LineSet) -> Advice:
    seeds, places = counted(len(group.seeds), "seed"), _places(gained, survey.lines)
    scenarios = tuple(dict.fromkeys(seed.scenario for seed in group.seeds))
    if group.launch == survey.baseline:
        title = f"Add {seeds} to your corpus"
        detail = f"They work under your config as it is. {places}"
        return Advice("seeds", title, gained.bit_count(), detail, scenarios, folder)
    added = list(_added_lines(survey.subject.target, group.launch))
    count = len(added) - added.count(OWN_LINES)
    title = f"Fuzz with {counted(count, 'more line')} in the config, from {seeds}"
    files = [file.name for file in group.launch.files if file not in survey.baseline.files]
    if files := [*files, *group.modules]:
        places += f" It comes with {listing(files)}."
    detail = "\n".join([places, *(f"    {line}" for line in added)])
    return Advice("config", title, gained.bit_count(), detail, scenarios, folder)


def _for_need(survey: Survey, need: Need, entries: Sequence[Entry], gained: LineSet) -> Advice:
    detail = f"It takes {need.noun}"
    relaunched = sum(entry.scenario.launch != survey.baseline for entry in entries)
    if relaunched and need not in (Need.OWN_LAUNCH, Need.BAD_LAUNCH):
        detail += f", and another launch in {relaunched:,} of {counted(len(entries), 'scenario')}"
    detail += f". {_places(gained, survey.lines)}"
    scenarios = tuple(entry.id for entry in entries)
    return Advice("harness", need.advice, gained.bit_count(), detail, scenarios)


def _added_lines(target: Target, launch: Launch) -> Iterator[str]:
    def text(of: Launch) -> list[str]:
        files = target.config_files(of.options)
        return b"".join(file.data for file in files).decode(errors="replace").splitlines()

    after = text(launch)
    matcher = difflib.SequenceMatcher(None, text(target.baseline()), after)
    for change, _, _, start, end in matcher.get_opcodes():
        yield from [OWN_LINES] if change == "equal" else after[start:end]


def _places(gained: LineSet, lines: Lines) -> str:
    largest = lines.by_file(gained).most_common(SHOWN_FILES)
    return f"Most in {', '.join(f'{file} ({count:,})' for file, count in largest)}."
