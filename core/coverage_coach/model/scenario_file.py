"""Scenario files: written for people to read, and checked as people may have edited them."""

import json
import signal
from errno import errorcode
from pathlib import Path
from typing import Any, cast

import attrs
lazy import cattrs
lazy from cattrs.errors import ForbiddenExtraKeysError

from coverage_coach.errors import CoachError
from coverage_coach.interfaces.grammar import Grammar
from coverage_coach.model.scenario import Fault, Open, Scenario, Send, Signal, Step, Wait
from coverage_coach.model.serial import json_converter, suggestion, to_data

#: Far above any scenario that the search makes, and small enough to refuse a wrong file at once.
MAX_SCENARIO_BYTES = 64 << 20
#: Enough to use up every 16-bit identifier.
MAX_TIMES = 100_000
#: The player holds what it sends in memory, and a short file can ask for any amount.
MAX_SENT_BYTES = 1 << 30
#: Ten years: servers do work for each second that passes.
MAX_WAIT_SECONDS = 315_360_000


_MISSING = "this key is missing"


def format_scenario(scenario: Scenario) -> str:
    """JSON with one step on each line."""
    data = to_data(scenario)
    launch = json.dumps(data["launch"], indent=2).replace("\n", "\n  ")
    steps = ",".join(f"\n    {json.dumps(step)}" for step in data.get("steps", ()))
    return f'{{\n  "launch": {launch},\n  "steps": [{steps}\n  ]\n}}\n'


def _explain(error: BaseException, _: type | None) -> str:
    if isinstance(error, ForbiddenExtraKeysError):
        key = min(error.extra_fields)
        known = attrs.fields_dict(cast("type[attrs.AttrsInstance]", error.cl))
        return f"unknown key {key!r}; {suggestion(key, known)}"
    return _MISSING if isinstance(error, KeyError) else str(error)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result: dict[str, Any] = {}
    for key, value in pairs:
        if key in result:
            raise CoachError(f"the key {key!r} appears twice in one object")
        result[key] = value
    return result


def _check_step(step: Step | None, grammar: Grammar) -> None:
    def within(name: str, value: int, low: int, high: int) -> None:
        if not low <= value <= high:
            raise CoachError(f'"{name}" must be from {low} to {high}, not {value}')

    match step:
        case Send():
            grammar.check(step.message)
            within("times", step.times, 1, MAX_TIMES)
            within("split_at", step.split_at, 0, 2**31)
        case Open():
            within("listener", step.listener, 0, 2**16)
        case Wait():
            within("seconds", step.seconds, 0, MAX_WAIT_SECONDS)
        case Signal() if step.name not in signal.Signals.__members__:
            hint = suggestion(step.name.upper(), signal.Signals.__members__)
            raise CoachError(f"unknown signal {step.name!r}; {hint}")
        case Fault():
            within("nth", step.nth, 1, 2**31 - 1)
            within("returns", step.returns, -(2**63), 2**63 - 1)
            if step.errno and step.errno not in errorcode.values():
                raise CoachError(f"unknown errno {step.errno!r}")


def parse_scenario(content: bytes, grammar: Grammar, name: str) -> Scenario:
    """Raises CoachError with the place and the cause of the first mistake."""
    place = ""
    try:
        data = json.loads(content, object_pairs_hook=_without_repeats)
        scenario = json_converter().structure(data, Scenario)
        place = "launch.fault: "
        _check_step(scenario.launch.fault, grammar)
        sent = 0
        for index, step in enumerate(scenario.steps):
            place = f"steps[{index}]: "
            _check_step(step, grammar)
            sent += len(grammar.encode(step.message)) * step.times if type(step) is Send else 0
            if sent > MAX_SENT_BYTES:
                raise CoachError(f"a scenario may send at most {MAX_SENT_BYTES >> 20} MiB in all")
    except cattrs.BaseValidationError as error:
        found = cattrs.transform_error(error, "", _explain)
        # A misspelt key also leaves the right one missing; the misspelling says more.
        cause, _, path = min(found, key=lambda text: text.startswith(_MISSING)).rpartition(" @ ")
        place = f"{path.lstrip('.')}: " if path else ""
        raise CoachError(f"{name}: {place}{cause}") from None
    except (ValueError, RecursionError) as error:
        raise CoachError(f"{name}: not valid JSON: {error}") from None
    except CoachError as error:
        raise CoachError(f"{name}: {place}{error}") from None
    return scenario


def read_input(path: Path, limit: int = MAX_SCENARIO_BYTES) -> bytes:
    """A file that a user has named. It may be a pipe, whose size nobody knows."""
    try:
        with path.open("rb") as file:
            size = path.stat().st_size
            # A read reserves as much as it asks for, so only a pipe is asked for the limit.
            if size > limit or len(content := file.read(-1 if size else limit + 1)) > limit:
                raise CoachError(f"{path}: larger than the limit of {limit >> 20} MiB")
    except OSError as error:
        raise CoachError(f"{path}: {error.strerror}") from None
    return content


def read_text(path: Path, limit: int = MAX_SCENARIO_BYTES) -> str:
    """UTF-8, UTF-16 or UTF-32, with or without a BOM. Other bytes become surrogate escapes."""
    content = read_input(path, limit)
    try:
        return content.decode(json.detect_encoding(content), "surrogateescape")
    except UnicodeDecodeError:
        raise CoachError(f"{path}: not a text file") from None
