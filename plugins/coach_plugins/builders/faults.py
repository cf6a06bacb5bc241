"""Fails the library call whose result the guard tests."""

from collections.abc import Iterable, Iterator

from attrs import evolve

from coach_plugins.builders.editing import with_launch, with_steps
from coach_plugins.builders.site import Site
from coverage_coach import (
    START_UP,
    Bench,
    Call,
    Candidate,
    Candidates,
    Fault,
    Intervention,
    Repair,
    Scenario,
    Source,
    Watch,
    hookimpl,
)

WITNESSES = 4
#: Faults to try in one witness; the nearest calls come first.
FAULTS_PER_WITNESS = 14
#: Faults at other calls in the same witness. Each is tried once, and often closes a neighbour.
BYCATCH = 10
#: Calls that are this many frames apart count as different places.
STACK_DEPTH = 3


@hookimpl
def coach_build(intervention: Intervention, bench: Bench) -> Candidates | None:
    if (
        intervention.kind == Repair.INJECT_FAULT
        and bench.subject.build.search != bench.subject.build.plain
    ):
        return _build(Site(intervention, bench))
    return None


def _build(site: Site) -> Candidates:
    tried: set[tuple[object, ...]] = site.note("faults tried", set)
    for entry in dict.fromkeys(site.witness() for _ in range(WITNESSES)):
        lines = site.watch.lines if site.watch else frozenset()
        execution = yield Candidate(
            entry.scenario, entry, Watch(lines, calls=True), exploratory=True
        )
        focus = site.lead(entry.scenario, entry, execution).focus
        ranked = sorted(
            (
                (distance, call)
                for call in execution.calls
                if (distance := _distance(site, call)) is not None
            ),
            key=lambda pair: (pair[0], pair[1].step not in focus),
        )
        aimed = list(_faults(call for _, call in ranked))[:FAULTS_PER_WITNESS]
        others = (pair for pair in _faults(reversed(execution.calls)) if _place(*pair) not in tried)
        for call, fault in (*aimed, *list(others)[: BYCATCH if site.guard else None]):
            tried.add(_place(call, fault))
            if scenario := _inject(entry.scenario, call.step, fault):
                yield Candidate(scenario, entry)


def _faults(calls: Iterable[Call]) -> Iterator[tuple[Call, Fault]]:
    return ((call, fault) for call in calls for fault in call.faults)


def _place(call: Call, fault: Fault) -> tuple[object, ...]:
    return call.stack[:STACK_DEPTH], evolve(fault, nth=1)


def _distance(site: Site, call: Call) -> float | None:
    """How far before the guard, in its own function, the call was made; None if it was not."""
    if site.guard is None:
        return None
    lines = site.program.lines
    guard = lines[site.guard.line]
    named = {origin.name for origin in site.origins if origin.source is Source.CALL}
    surprise = 0 if call.faults and call.faults[0].function in named else 4
    for depth, line in enumerate(call.stack):
        if line >= 0 and lines[line].function == guard.function:
            before = guard.number - lines[line].number
            return (before if before >= 0 else 20 - before) + surprise + depth / 10
    written_at = {origin.line for origin in site.origins}
    return 30 + surprise if written_at & {*call.stack} else None


def _inject(scenario: Scenario, step: int, fault: Fault) -> Scenario | None:
    if step != START_UP:
        return with_steps(scenario, step, step, fault)
    return None if scenario.launch.fault else with_launch(scenario, fault=fault)
