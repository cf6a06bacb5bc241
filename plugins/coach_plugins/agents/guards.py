"""The guard trace: where an execution turned away from a region, and what was compared there."""

from collections.abc import Iterator, Sequence

from attrs import frozen

from coach_plugins.agents.approach import Stop
from coach_plugins.agents.desk import Desk, Played
from coach_plugins.agents.views import NOTHING_MEASURED, arm_in_words
from coverage_coach import (
    START_UP,
    Closest,
    Comparison,
    Deficit,
    Program,
    Scenario,
    Watch,
    coverage_of,
)
from coverage_coach.commands import counted

SHOWN_STOPS = 3
SHOWN_COMPARISONS = 8
SHOWN_AHEAD = 6
SHOWN_BYTES = 64


@frozen
class GuardTrace:
    lines: tuple[str, ...]
    #: For the ledger.
    closest: Closest


def guard_trace(desk: Desk, played: Played, deficit: Deficit) -> GuardTrace:
    if played.coverage & coverage_of(deficit.probes):
        return GuardTrace((f"It reached {deficit.location}.",), Closest(1))
    if not played.coverage:
        return GuardTrace((NOTHING_MEASURED,), Closest(1))
    program = desk.subject.program
    stops = desk.routes.stops(deficit, played.coverage)[:SHOWN_STOPS]
    lines = [f"It did not reach {deficit.location}."]
    if not stops:
        lines.append("Nothing that ran is known to lead there.")
        return GuardTrace(tuple(lines), Closest(1))
    places = [_line_of(program, stop) for stop in stops]
    seen: Sequence[Comparison] = ()
    if played.scenario:
        (watched,) = desk.lab.search([played.scenario], Watch(lines=frozenset(places)))
        seen = watched.comparisons
    for position, (stop, place) in enumerate(zip(stops, places, strict=True)):
        line = program.lines[place]
        opening = "A longer way starts at" if position else "It came as far as"
        lines += ("", f"{opening} {line} in {program.functions[line.function].name}:")
        lines += desk.views.excerpt(played.coverage, line.file, [line.number])
        if stop.arm is None:
            lines.append("A call here did not return, or did not go to the function on the way.")
        else:
            lines.append(f"Needed: {arm_in_words(program, stop.arm)}")
            if played.scenario:
                lines += _comparisons([c for c in seen if c.line == place], played.scenario)
        lines += _ahead(program, stop)
    operands = dict.fromkeys(_operands(each) for each in reversed(seen) if each.line == places[0])
    closest = Closest(1, str(program.lines[places[0]]), tuple(operands)[:SHOWN_COMPARISONS])
    return GuardTrace(tuple(lines), closest)


def _line_of(program: Program, stop: Stop) -> int:
    if stop.arm is not None:
        return program.guards[program.arms[stop.arm].guard].line
    block = program.blocks[stop.block]
    own = (index for index, line in enumerate(program.lines) if line.function == block.function)
    return block.lines[-1] if block.lines else next(own)


def _operands(seen: Comparison) -> str:
    return " vs ".join(
        str(each) if isinstance(each, int) else repr(each[:SHOWN_BYTES])[1:]
        for each in (seen.left, seen.right)
    )


def _comparisons(seen: Sequence[Comparison], scenario: Scenario) -> Iterator[str]:
    if not seen:
        yield "No operands were recorded: only comparisons of integers and strings in C are."
        return
    yield "Compared on that line:"
    if earlier := len(seen[:-SHOWN_COMPARISONS]):
        yield f"  ({counted(earlier, 'earlier comparison')})"
    moments = {START_UP: "start-up", len(scenario.steps): "shutdown"}
    for each in seen[-SHOWN_COMPARISONS:]:
        yield f"  {moments.get(each.step, f'step {each.step}')}: {_operands(each)}"


def _ahead(program: Program, stop: Stop) -> Iterator[str]:
    guards = ((arm, program.guards[program.arms[arm].guard]) for arm in stop.ahead)
    ahead = [(arm, guard.line) for arm, guard in guards if not guard.boilerplate]
    if ahead:
        yield "Further guards on the shortest way:"
    for arm, line in ahead[:SHOWN_AHEAD]:
        yield f"  {program.lines[line]}  {arm_in_words(program, arm)}"
    if more := len(ahead[SHOWN_AHEAD:]):
        yield f"  and {more} more"
