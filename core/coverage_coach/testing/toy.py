"""A server that exists only in memory, with one guard for each `Source` of a value.

The message `SAY clock` gets past the guard that depends on the clock, and so on.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from coverage_coach.diagnosing.diagnosis import Diagnosis
from coverage_coach.errors import CoachError
from coverage_coach.interfaces.basic_grammar import BasicGrammar
from coverage_coach.interfaces.drivers import Build, Meter, Subject, Target
from coverage_coach.interfaces.grammar import Grammar
from coverage_coach.model.execution import Ending, Execution
from coverage_coach.model.program import (
    Arm,
    Block,
    Function,
    Guard,
    Line,
    Origin,
    Program,
    Source,
    coverage_of,
)
from coverage_coach.model.records import StopReason
from coverage_coach.model.rungs import in_baseline_harness
from coverage_coach.model.scenario import Launch, Message, Scenario, Send
from coverage_coach.repairing.attempt import Find
from coverage_coach.repairing.campaign import Campaign
from coverage_coach.repairing.verifier import Replays
from coverage_coach.settings import Settings
from coverage_coach.storage.ledger import Ledger, reading, writing
from coverage_coach.storage.reader import CampaignReader

_FILE = "toy.c"
_SOURCES = tuple(Source)
#: Guard n has the lines, blocks, arms and probes 2n (taken) and 2n + 1. This is the return's.
_END = 2 * len(_SOURCES)


class _Grammar(BasicGrammar):
    port = 7
    examples = (Message("HELLO", {"word": "me"}), Message("SAY", {"word": "something"}))

    def read(self, data: bytes) -> Message | None:
        kind, _, word = data.decode("latin-1").partition("\n")[0].partition(" ")
        return Message(kind, {"word": word}) if kind in ("HELLO", "SAY") else None

    def write(self, message: Message) -> bytes:
        return f"{message.kind} {message.fields['word']}\n".encode("latin-1")


class _Target(Target):
    protocol = reader = "toy"

    def build(self, source: Path | None, arguments: Sequence[str]) -> Build:
        assert source is not None
        guards = (f'  if (is(word, "{each}"))\n    served++;\n' for each in _SOURCES)
        text = f"int serve(char *word) {{\n{''.join(guards)}  return served;\n}}\n"
        (source / _FILE).write_text(text)
        return Build("toy", "toy", source, source, plain=(), search=())

    def baseline(self) -> Launch:
        return Launch()


class _Reader:
    def program(self, build: Build) -> Program:
        lines, blocks, guards, arms = [], [], [], []
        for guard, source in enumerate(_SOURCES):
            at, body, after = range(2 * guard, 2 * guard + 3)
            lines += [Line(_FILE, at + 2, 0, (at, body)), Line(_FILE, at + 3, 0, (at,))]
            blocks += [
                Block(0, (at,), (at, body), (body, after)),
                Block(0, (body,), (at,), (after,)),
            ]
            condition = f'is(word, "{source}")'
            guards.append(Guard(at, at, (at, body), condition, strings=(source.encode(),)))
            origins = (Origin(source, through="word"),)
            arms += [Arm(guard, body, at, "true", origins), Arm(guard, after, body, "false")]
        lines.append(Line(_FILE, _END + 2, 0, (_END,)))
        blocks.append(Block(0, (_END,), (_END,), ()))
        serve = Function("serve", _FILE, 1, _END + 3, entry=0)
        return Program(tuple(lines), (serve,), tuple(blocks), tuple(guards), tuple(arms), _END + 1)

    def meter(self, build: Build, command: Sequence[str]) -> Meter:
        raise CoachError("the toy server has no process; use `toy_play`")


def toy_subject(folder: Path) -> Subject:
    """Writes the toy's source into `folder`."""
    target, reader = _Target(), _Reader()
    build = target.build(folder, ())
    return Subject(target, _Grammar(), reader, build, reader.program(build))


def toy_play(scenario: Scenario) -> Execution:
    sent = [step.message for step in scenario.steps if isinstance(step, Send)]
    said = {message.fields["word"] for message in sent if message.kind == "SAY"}
    taken = (2 * guard for guard, source in enumerate(_SOURCES) if source in said)
    return Execution(Ending.FINISHED, coverage_of([*taken, *range(1, _END, 2), _END]), listeners=1)


@contextmanager
def toy_campaign(folder: Path) -> Iterator[CampaignReader]:
    """A finished campaign in `folder`, with one starting scenario and one that was kept."""
    folder.mkdir(parents=True, exist_ok=True)
    subject, settings = toy_subject(folder), Settings("toy", folder)
    hello = _Grammar.examples[0]

    def find(*messages: Message) -> Find:
        return Find(Replays.of(in_baseline_harness(Launch(), messages), toy_play))

    with writing(folder) as ledger:
        campaign = Campaign(ledger, subject, [])
        campaign.begin_run(settings, ())
        campaign.store(find(hello), "starting")
        campaign.record_predictions(settings, "toy", Diagnosis({}, {}))
        campaign.record_survey(campaign.frontier.gaps())
        campaign.note_progress()
        campaign.store(find(hello, Message("SAY", {"word": Source.MESSAGE.value})), "kept")
        campaign.record_survey(campaign.frontier.gaps())
        campaign.end_run(StopReason.BUDGET_SPENT)
    with reading(folder) as ledger:
        yield _ToyCampaign(ledger, subject)


class _ToyCampaign(CampaignReader):
    def __init__(self, ledger: Ledger, subject: Subject) -> None:
        super().__init__(ledger)
        self._subject = subject

    @property
    def grammar(self) -> Grammar:
        return self._subject.grammar

    def subject(
        self, source: Path | None = None, analyse: bool = True, same: bool = True
    ) -> Subject:
        return self._subject
