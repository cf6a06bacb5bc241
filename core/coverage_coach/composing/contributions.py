"""Checks what plugins give, before any of it can steer a run or reach the ledger."""

import pickle
from collections.abc import Callable, Mapping
from functools import cache
from operator import attrgetter
from typing import Any

import attrs
from attrs import evolve

from coverage_coach.composing.installed import Nonsense
from coverage_coach.errors import CoachError
from coverage_coach.interfaces.bench import Candidate, Entry
from coverage_coach.interfaces.grammar import Grammar
from coverage_coach.model.custom_steps import expanded
from coverage_coach.model.execution import Watch
from coverage_coach.model.inputs import Exclusion, Input, Skipped
from coverage_coach.model.program import Origin, Source
from coverage_coach.model.records import BlockerClass, Evidence, Intervention
from coverage_coach.model.scenario import Launch, Scenario
from coverage_coach.model.scenario_file import parse_scenario
from coverage_coach.model.serial import from_json, to_json

Offered = Mapping[str, Any]

#: Each builder's first candidates are checked in full. That costs more than playing them, so
#: later ones are checked only if they hold a step with new types of values, or cannot be played.
FULLY_CHECKED = 10


def _expect(value: object, wanted: Any, what: str) -> None:
    if not isinstance(value, wanted):
        raise Nonsense(f"it gave a value of the type {type(value).__name__} as {what}")


def _weight(weight: float) -> None:
    if not isinstance(weight, int | float) or not 0 <= weight <= 1:
        raise Nonsense(f"it gave the weight {weight!r:.40}, which is not from 0 to 1")


def _line(line: Any, offered: Offered) -> int:
    _expect(line, int, "a line's index")
    subject = offered.get("subject") or offered["goal"].subject
    if not 0 <= line < len(subject.program.lines):
        raise Nonsense(f"it gave the line {line}, which is no index in `program.lines`")
    return int(line)


def _evidence(given: Evidence, _: Offered) -> Evidence:
    _expect(given, Evidence, "Evidence")
    _expect(given.blocker_class, BlockerClass, "a BlockerClass")
    _weight(given.weight)
    for text in (given.subtype, given.reason, given.needs, given.location):
        _expect(text, str, "the text of Evidence")
    return given


def _intervention(given: Intervention, offered: Offered) -> Intervention:
    _expect(given, Intervention, "an Intervention")
    _expect(given.kind, str, "an intervention's kind")
    _expect(given.aimed, bool, "`aimed`")
    _weight(given.weight)
    if given.deficit != offered["goal"].deficit.id:
        raise Nonsense("it planned for another deficit than `goal.deficit.id`")
    if not 0 <= given.seconds < float("inf"):
        raise Nonsense(f"it asked for {given.seconds} seconds")
    if (origin := given.origin) is not None:
        _expect(origin, Origin, "an Origin")
        _expect(origin.source, Source, "a Source")
        _expect(origin.name, str, "an origin's name")
        if origin.line is not None:
            _line(origin.line, offered)
    if given.details != {} or type(given) is not Intervention:
        # It travels to a worker, and must be read back from the ledger without its plugin.
        hash(given), pickle.dumps(given), from_json(to_json(given), Intervention)
    return given


def _input(given: Input | Skipped, offered: Offered) -> Input | Skipped:
    _expect(given, Input | Skipped, "an Input")
    _expect(given.name, str, "an input's name")
    if isinstance(given, Skipped):
        _expect(given.reason, str, "a reason")
    elif not isinstance(given.content, bytes):
        return Input(given.name, checked_scenario(given.content, offered["subject"].grammar))
    return given


def _exclusion(given: Exclusion, offered: Offered) -> Exclusion:
    _expect(given, Exclusion, "an Exclusion")
    _expect(given.reason, str, "a reason")
    _line(given.line, offered)
    if given.extent not in ("statement", "branches", "line", "region"):
        raise Nonsense(f"it gave the extent {given.extent!r:.40}")
    return given


def _sentence(given: str, _: Offered) -> str:
    _expect(given, str, "a sentence")
    return given


#: For each hook that gives anything: raises Nonsense, or returns the item as the core is to use it.
CHECKS: Mapping[str, Callable[[Any, Offered], Any]] = {
    "coach_import": _input,
    "coach_review": _sentence,
    "coach_select": _line,
    "coach_exclude": _exclusion,
    "coach_classify": _evidence,
    "coach_plan": _intervention,
    "coach_finish": _sentence,
}


def checked_scenario(scenario: Scenario, grammar: Grammar) -> Scenario:
    """As it would be read back from its file, which is checked as if a person had written it."""
    _expect(scenario, Scenario, "a Scenario")
    _expect(scenario.launch, Launch, "a Launch")
    try:
        return parse_scenario(to_json(expanded(scenario)).encode(), grammar, "malformed scenario")
    except CoachError as error:
        raise Nonsense(str(error)) from None
    except (AttributeError, TypeError) as error:
        raise Nonsense(f"malformed scenario: {error}") from None


@cache
def _values_of(record: Any) -> Callable[[Any], tuple[Any, ...]]:
    names = attrs.fields_dict(record) if attrs.has(record) else {}
    # With fewer than two names it would give no tuple.
    return attrgetter("__class__", "__class__", *names)


class CandidateCheck:
    """For the candidates of one builder."""

    def __init__(self) -> None:
        self._checked = 0
        #: For each launch or built-in step that has passed in full: its type and its values' types.
        self._shapes: set[tuple[type, ...]] = set()

    def __call__(self, candidate: Candidate, grammar: Grammar) -> Candidate:
        _expect(candidate, Candidate, "a Candidate")
        _expect(candidate.parent, Entry | None, "a parent")
        _expect(candidate.watch, Watch | None, "a Watch")
        scenario = candidate.scenario
        _expect(scenario, Scenario, "a Scenario")
        usual = self._checked >= FULLY_CHECKED and type(scenario.steps) is tuple
        if usual and self._shapes.issuperset(_shapes(scenario)):
            return candidate
        self._checked += 1
        read_back = checked_scenario(scenario, grammar)
        self._shapes.update(_shapes(read_back))
        return evolve(candidate, scenario=read_back)


def _shapes(scenario: Scenario) -> list[tuple[type, ...]]:
    parts: tuple[Any, ...] = (scenario.launch, *scenario.steps)
    return [(type(part), *map(type, _values_of(part.__class__)(part))) for part in parts]
