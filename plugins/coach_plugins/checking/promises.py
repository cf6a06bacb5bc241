"""What a campaign covers, carried over to another version of its source."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, partial, reduce
from operator import or_
from typing import NamedTuple

from attrs import frozen

from coach_plugins.checking.matching import Listing, match_lines
from coverage_coach import (
    CampaignReader,
    Coverage,
    Deficit,
    DeficitMaker,
    Entry,
    Subject,
    coverage_of,
    from_json,
    source_lines,
)


class SourceLine(NamedTuple):
    file: str
    number: int
    function: str
    text: str


@frozen
class Promise:
    """A line or a branch arm of the new source, whose counterpart the campaign covers."""

    line: SourceLine
    probes: Coverage
    #: The scenario that closed it; one without a fault, if there is one.
    scenario: str
    #: The guard in front of it, if that is still there, and its text as it was.
    guard: SourceLine | None = None
    guard_was: str = ""
    #: Which arm, for a branch.
    arm: str = ""


class Versions:
    """The campaign's source beside the subject's. Lines go by their index in each program."""

    def __init__(self, campaign: CampaignReader, subject: Subject) -> None:
        self._campaign, self._program = campaign, subject.program
        rows = campaign.rows("SELECT file, number, function, text FROM lines ORDER BY id")
        self._old = [SourceLine(*row) for row in rows]
        maker, functions = DeficitMaker(subject), self._program.functions
        self._new = [
            SourceLine(line.file, line.number, functions[line.function].name, maker.text(index))
            for index, line in enumerate(self._program.lines)
        ]
        matched = match_lines(_listing(self._old), _listing(self._new))
        self._index_at = index_at = {line[:2]: index for index, line in enumerate(self._new)}
        self._now = {
            index: index_at[place]
            for index, line in enumerate(self._old)
            if (place := matched.get(line[:2]))
        }
        self._functions = {function.name: function for function in functions}
        self._old_texts = Counter((line.function, line.text) for line in self._old)
        self._read = cache(partial(source_lines, subject.build.source_root))

    def new_lines(self) -> list[int]:
        return sorted(set(range(len(self._new))) - set(self._now.values()))

    def promises(self, corpus: Sequence[Entry]) -> list[Promise]:
        return [*self._closed_lines(), *self._closed_arms(corpus)]

    def _closed_lines(self) -> Iterator[Promise]:
        now, new = self._now, self._new
        for line, scenario, guard in self._campaign.rows(
            "SELECT closures.line, coalesce(clean_closures.scenario, closures.scenario), arms.line"
            " FROM closures LEFT JOIN clean_closures USING (line)"
            " JOIN lines ON lines.id = closures.line LEFT JOIN arms ON arms.id = lines.arm"
        ):
            was = "" if guard is None else self._old[guard].text
            is_now = new[now[guard]] if guard in now else None
            if line in now:
                probes = coverage_of(self._program.lines[now[line]].probes)
                yield Promise(new[now[line]], probes, scenario, is_now, was)
            elif was and (dead := self._shut_off(self._old[line], was)):
                yield Promise(dead, 0, scenario, is_now, was)

    def _shut_off(self, line: SourceLine, guard: str) -> SourceLine | None:
        """The line, if it is still written but an edit such as `if (0)` leaves it without code.

        Where its guard stands as it was, both were taken out on purpose, as by `#if 0`.
        """
        function = self._functions.get(line.function)
        if function is None or not any(map(str.isalpha, line.text)):
            return None
        source = self._read(function.file)[function.first_line - 1 : function.last_line]
        texts = [text.strip() for text in source]
        if texts.count(guard) >= self._old_texts[line.function, guard]:
            return None
        places = (
            SourceLine(function.file, number, function.name, text)
            for number, text in enumerate(texts, function.first_line)
        )
        return next(
            (e for e in places if e.text == line.text and e[:2] not in self._index_at), None
        )

    def _closed_arms(self, corpus: Sequence[Entry]) -> Iterator[Promise]:
        """Deficits that were an arm with no line of its own.

        An arm is known by its place among those of its line, so their number must be the same.
        """
        program, now = self._program, self._now
        old_arms, new_arms = defaultdict(list), defaultdict(list)
        line_of = dict(map(tuple, self._campaign.rows("SELECT id, line FROM arms ORDER BY id")))
        for index, line in line_of.items():
            old_arms[line].append(index)
        for arm in program.arms:
            new_arms[program.guards[arm.guard].line].append(arm)
        clean_first = sorted(corpus, key=lambda entry: entry.injects_fault)
        covered = reduce(or_, (entry.coverage for entry in corpus), 0)
        for (record,) in self._campaign.rows("SELECT record FROM deficits WHERE kind = 'branch'"):
            deficit = from_json(record, Deficit)
            line, probes = line_of[deficit.arm], coverage_of(deficit.probes)
            if covered & probes and line in now and len(old_arms[line]) == len(new_arms[now[line]]):
                entry = next(each for each in clean_first if each.coverage & probes)
                arm = new_arms[now[line]][old_arms[line].index(deficit.arm)]
                guard, was = self._new[now[line]], self._old[line].text
                yield Promise(guard, 1 << arm.probe, entry.id, guard, was, arm.label or "one arm")


def _listing(lines: Sequence[SourceLine]) -> Listing:
    listing = defaultdict(list)
    for line in lines:
        listing[line.file].append(line[1:])
    return listing
