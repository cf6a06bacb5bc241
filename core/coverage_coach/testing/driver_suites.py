"""Suites for the plugins that are loaded by name."""

from contextlib import suppress
from itertools import islice
from pathlib import Path
from random import Random
from typing import ClassVar

import pytest

from coverage_coach.composing.composition import Composition, load_exporter
from coverage_coach.composing.contributions import checked_scenario
from coverage_coach.composing.installed import load
from coverage_coach.doctor import examine
from coverage_coach.errors import CoachError
from coverage_coach.interfaces.drivers import Build, CoverageReader, Subject
from coverage_coach.interfaces.grammar import Grammar, Hints
from coverage_coach.model.execution import Ending
from coverage_coach.model.program import Program
from coverage_coach.model.scenario import Launch, Message, Scenario, Send
from coverage_coach.storage.reader import CampaignReader, shape_of
from coverage_coach.testing.fixtures import Suite, starting_scenario

_ROUNDS = 50
#: Far more steps than any chain of strictly simpler messages has.
_MOST_SIMPLIFICATIONS = 10_000


def _check_indexes(program: Program) -> None:
    def within(indexes: tuple[int, ...], count: int) -> bool:
        return all(0 <= index < count for index in indexes)

    assert program.lines
    for line in program.lines:
        assert within(line.probes, program.probe_count), line
        assert within((line.function,), len(program.functions)), line
    for block in program.blocks:
        assert within(block.probes, program.probe_count), block
        assert within(block.lines, len(program.lines)), block
        assert within(block.successors, len(program.blocks)), block
        assert within((block.function, *block.calls), len(program.functions)), block
    assert within(tuple(function.entry for function in program.functions), len(program.blocks))
    for index, arm in enumerate(program.arms):
        guard = program.guards[arm.guard]
        assert index in guard.arms and within((guard.line,), len(program.lines)), arm
        assert within((arm.probe,), program.probe_count), arm
        assert all(0 <= origin.weight <= 1 for origin in arm.origins), arm


class TargetSuite(Suite):
    """It builds and starts the real server."""

    kind = "target"

    @pytest.fixture
    def subject(self) -> Subject:
        return Composition(self.name).subject(None, (), analyse=False)

    def test_it_passes_coach_doctor(self) -> None:
        assert [check for check in examine(self.name, None, ()) if not check.passed] == []

    def test_it_builds_the_same_again(self, subject: Subject) -> None:
        assert subject.target.build(None, ()).id == subject.build.id

    def test_it_has_each_facility_and_format_that_it_lists(self, subject: Subject) -> None:
        target = subject.target
        for facility in target.facilities:
            for plain in (True, False):
                setup = target.setup(facility, Random(0), plain)
                checked_scenario(Scenario(Launch(setup.options, setup.files)), subject.grammar)
                assert target.config_files((*target.baseline().options, *setup.options))
        for format in target.file_formats:
            assert target.side_file(format, "a-file", Random(0), Hints()).name == "a-file"


class ProtocolSuite(Suite):
    kind = "protocol"

    @pytest.fixture
    def grammar(self) -> Grammar:
        grammar: Grammar = load(self.kind, self.name, asked_for=True)()
        return grammar

    @pytest.fixture
    def messages(self, grammar: Grammar) -> list[Message]:
        opening = grammar.openings()[0]
        return [opening, *grammar.catalogue(opening)]

    def test_it_has_every_method(self, grammar: Grammar) -> None:
        wanted = [name for name in ("port", *vars(Grammar)) if not name.startswith("_")]
        assert [name for name in wanted if not hasattr(grammar, name)] == []

    def test_connections_start_with_an_opening(self, grammar: Grammar) -> None:
        assert grammar.is_opening(grammar.decode(grammar.default_corpus()[0])[0])
        assert all(map(grammar.is_opening, grammar.openings()))
        assert grammar.is_opening(grammar.generate_opening(Random(0), Hints()))

    def test_any_bytes_encode_back(self, grammar: Grammar, messages: list[Message]) -> None:
        rng, wires = Random(0), [grammar.encode(message) for message in messages]
        for _ in range(_ROUNDS):
            whole = wires[0] + b"".join(rng.choices(wires, k=2))
            for data in (whole, whole[: rng.randrange(len(whole))], rng.randbytes(20)):
                assert b"".join(map(grammar.encode, grammar.decode(data))) == data

    def test_what_it_makes_can_be_stored(self, grammar: Grammar, messages: list[Message]) -> None:
        rng, hints = Random(0), Hints([b"word", b"\xff\n"], [-1, 7, 2**40])
        for message in messages:
            made = [message, grammar.mutate(message, rng, hints)]
            made += islice(grammar.variants(message, hints), _ROUNDS)
            made += islice(grammar.malformations(message), _ROUNDS)
            made += grammar.exchange(rng, hints, messages[0])
            steps = (*(Send("a", each) for each in made), *grammar.conversation(rng, hints))
            scenario = Scenario(Launch(), steps)
            assert checked_scenario(scenario, grammar) == scenario
            assert not any("\n" in grammar.describe(each) for each in made)

    def test_simplifying_ends(self, grammar: Grammar, messages: list[Message]) -> None:
        for message in messages:
            seen = [message]
            while simpler := next(grammar.simplifications(seen[-1]), None):
                assert simpler not in seen and len(seen) < _MOST_SIMPLIFICATIONS
                seen.append(simpler)

    def test_it_refuses_an_unknown_kind(self, grammar: Grammar) -> None:
        with pytest.raises(CoachError):
            grammar.check(Message("no such kind"))


class ReaderSuite(Suite):
    """Override the fixture `build` with one that the reader can measure."""

    kind = "reader"

    @pytest.fixture
    def build(self, subject: Subject) -> Build:
        return subject.build

    @pytest.fixture
    def reader(self) -> CoverageReader:
        reader: CoverageReader = load(self.kind, self.name, asked_for=True)()
        return reader

    def test_its_program_holds_together(self, reader: CoverageReader, build: Build) -> None:
        program = reader.program(build)
        _check_indexes(program)
        assert shape_of(reader.program(build)) == shape_of(program)
        for file in {line.file for line in program.lines}:
            assert not Path(file).is_absolute() and (build.source_root / file).is_file()

    def test_a_server_that_left_nothing_covered_nothing(
        self, reader: CoverageReader, build: Build, tmp_path: Path
    ) -> None:
        meter = reader.meter(build, build.plain)
        assert all(isinstance(value, str) for value in meter.variables(tmp_path).values())
        assert meter.read(tmp_path, []) == 0


class AnalyserSuite(Suite):
    """Override the fixture `subject` with one that the analyser can read."""

    kind = "analyser"

    def test_it_keeps_the_numbering(self, subject: Subject) -> None:
        plain = subject.reader.program(subject.build)
        analyser = load(self.kind, self.name, asked_for=True)()
        analysed = analyser.analyse(subject.build, plain, subject.target.roots)
        _check_indexes(analysed)
        assert shape_of(analysed) == shape_of(plain)


class ExecutorSuite(Suite):
    """Override the fixture `subject` with a real server."""

    kind = "executor"

    def test_a_client_covers_more_than_none_each_time(self, subject: Subject) -> None:
        executor = load(self.kind, self.name, asked_for=True)(subject)
        scenario = starting_scenario(subject)
        try:
            idle = executor.replay(Scenario(scenario.launch))
            plays = [play(scenario) for play in (executor.replay, executor.search) * 2]
        finally:
            executor.close()
        for execution in plays:
            assert execution.ending is Ending.FINISHED and execution.replies
            assert execution.coverage & ~idle.coverage
        assert plays[0].coverage == plays[2].coverage


class ExporterSuite(Suite):
    kind = "exporter"
    #: The name of the file or folder to export to.
    destination: ClassVar[str] = "export"

    def test_it_writes_and_says_so(self, campaign: CampaignReader, tmp_path: Path) -> None:
        assert load_exporter(self.name)(campaign, tmp_path / self.destination).strip()
        assert (tmp_path / self.destination).exists()

    def test_it_spares_a_users_file(self, campaign: CampaignReader, tmp_path: Path) -> None:
        (path := tmp_path / self.destination).write_text("the user's own")
        with suppress(CoachError, FileExistsError):
            load_exporter(self.name)(campaign, path)
        assert path.read_text() == "the user's own"
