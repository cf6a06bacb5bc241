"""Gathers the starting corpus from the importers, and tells the user what became of it."""

import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from attrs import evolve, frozen

from coverage_coach.composing.composition import Composition
from coverage_coach.errors import CoachError
from coverage_coach.interfaces.drivers import Subject
from coverage_coach.model.execution import Ending
from coverage_coach.model.inputs import INPUT_LIST, Input, MeasuredInput, Skipped
from coverage_coach.model.serial import digest, scenario_id

#: A screenful. The list in the campaign's folder names the rest.
MAX_NAMED = 30


@frozen
class StartingCorpus:
    inputs: Sequence[Input]
    #: The same for the same inputs, in whatever order and under whatever names.
    id: str
    skipped: Sequence[Skipped]
    #: Each input that repeats an earlier one, and the name of that one.
    copies: Sequence[tuple[str, str]]

    def describe_skipped(self) -> list[str]:
        named = [f"{each.name}: {each.reason}" for each in self.skipped[:MAX_NAMED]]
        more = len(self.skipped) - MAX_NAMED
        return [*named, f"{more:,} more"] if more > 0 else named

    def write_list(self, folder: Path, measured: Sequence[MeasuredInput]) -> None:
        with (folder / INPUT_LIST).open("w", encoding="utf-8") as file:
            file.write("input\toutcome\tdetail\n")
            file.writelines(f"{each.name}\t{_outcome(each)}\n" for each in measured)
            file.writelines(f"{name}\tcopy\t{original}\n" for name, original in self.copies)
            file.writelines(f"{each.name}\tskipped\t{each.reason}\n" for each in self.skipped)


def _outcome(measured: MeasuredInput) -> str:
    if measured.ending is not Ending.FINISHED:
        return f"{measured.ending}\t"
    outcome = "adds coverage" if measured.adds_coverage else "adds nothing"
    return f"{outcome}\t{'' if measured.reach.past_opening else 'dies in its opening'}"


def starting_corpus(
    composition: Composition, subject: Subject, paths: Sequence[Path]
) -> StartingCorpus:
    distinct: dict[str, Input] = {}
    skipped, copies = [], []
    for found in _imported(composition, subject, paths) if paths else _default_inputs(subject):
        if not found.name.isprintable():
            found = evolve(found, name=_printable(found.name))
        if isinstance(found, Skipped):
            skipped.append(evolve(found, reason=_printable(found.reason)))
        elif (first := distinct.setdefault(_identity(found), found)) is not found:
            copies.append((found.name, first.name))
    corpus = StartingCorpus(list(distinct.values()), digest(*sorted(distinct)), skipped, copies)
    if not distinct:
        headline = f"--corpus: no usable input in {', '.join(map(str, paths[:MAX_NAMED]))}"
        raise CoachError("\n  skipped ".join([headline, *corpus.describe_skipped()]))
    return corpus


def _printable(text: str) -> str:
    """A file's name can hold anything, such as a terminal's control codes."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def _identity(found: Input) -> str:
    if isinstance(found.content, bytes):
        return hashlib.sha256(found.content).hexdigest()
    return scenario_id(found.content)


def _default_inputs(subject: Subject) -> Iterator[Input]:
    return (Input("default", data) for data in subject.grammar.default_corpus())


def _imported(
    composition: Composition, subject: Subject, paths: Sequence[Path]
) -> Iterator[Input | Skipped]:
    for path in paths:
        if not path.exists():
            raise CoachError(f"--corpus {path}: no such file or folder")
        offers = composition.plugins.answers("coach_import", path=path, subject=subject)
        unread = [Skipped(str(path), "no active importer reads it")]
        yield from next((found for _, found in offers), unread)
