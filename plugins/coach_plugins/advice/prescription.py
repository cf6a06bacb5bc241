"""Shares out the lines that a campaign gained: each goes to the cheapest change that reaches it."""

import difflib
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

from attrs import frozen

from coach_plugins.advice.cover import Lines, LineSet, greedy_cover, union
from coach_plugins.advice.groups import Group
from coach_plugins.advice.needs import Need
from coverage_coach import Entry, Launch, Target
from coverage_coach.commands import counted, listing

SHOWN_FILES = 3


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
    #: Its place among the groups that a fuzzer export writes.
    group: int | None = None


def prescribe(
    target: Target,
    corpus: Sequence[Entry],
    needs: Mapping[str, Need | None],
    groups: Sequence[Group],
    lines: Lines,
) -> list[Advice]:
    """What the user's fuzzer can use, and then what it cannot; each part by gain."""
    covered = lines.of(union(entry.coverage for entry in corpus if entry.starting))
    advice = []
    for number, group in enumerate(groups):
        gained = lines.of(group.coverage) & ~covered
        covered |= gained
        if gained:
            advice.append(_for_group(target, number, group, gained, lines))
    for need in Need:
        reached = {
            entry.id: lines.of(entry.coverage)
            for entry in corpus
            if (needs[entry.id] or Need.OWN_LAUNCH) is need
        }
        gained = union(reached.values()) & ~covered
        if gained:
            shown = tuple(greedy_cover(reached, covered))
            detail = f"These scenarios need {need.noun}. {_places(gained, lines)}"
            advice.append(Advice("harness", need.advice, gained.bit_count(), detail, shown))
        covered |= gained
    return sorted(advice, key=lambda item: (item.kind == "harness", -item.lines))


def _for_group(target: Target, number: int, group: Group, gained: LineSet, lines: Lines) -> Advice:
    seeds, scenarios = counted(len(group.scenarios), "seed"), tuple(dict.fromkeys(group.scenarios))
    places, baseline = _places(gained, lines), target.baseline()
    if group.launch == baseline:
        title = f"Add {seeds} to your corpus"
        detail = f"They work under your config as it is. {places}"
        return Advice("seeds", title, gained.bit_count(), detail, scenarios, number)
    added = list(_added_lines(target, group.launch))
    files = [file.name for file in group.launch.files if file not in baseline.files]
    title = f"Fuzz with {counted(len(added), 'more line')} in the config, from {seeds}"
    detail = "\n".join([places, *(f"    {line}" for line in added)])
    if files:
        detail += f"\nIt comes with {listing(files)}."
    return Advice("config", title, gained.bit_count(), detail, scenarios, number)


def _added_lines(target: Target, launch: Launch) -> Iterator[str]:
    """The user's own lines are never shown: they may hold secrets."""

    def text(of: Launch) -> list[str]:
        files = target.config_files(of.options)
        return b"".join(file.data for file in files).decode(errors="replace").split("\n")

    after = text(launch)
    matcher = difflib.SequenceMatcher(None, text(target.baseline()), after)
    for change, _, _, start, end in matcher.get_opcodes():
        if change != "equal":
            yield from after[start:end]


def _places(gained: LineSet, lines: Lines) -> str:
    largest = lines.by_file(gained).most_common(SHOWN_FILES)
    return f"Most are in {', '.join(f'{file} ({count:,})' for file, count in largest)}."
