"""A short random walk among scenarios that get as far as the guard."""

import math
from collections.abc import Callable, Generator, Mapping

from attrs import evolve

from coach_plugins.builders.site import Lead, Site
from coverage_coach import (
    Candidate,
    Candidates,
    Execution,
    Reconfigure,
    Repair,
    Restart,
    Scenario,
    Wait,
    Watch,
)

#: One change, or None where it does not apply.
Move = Callable[[Site, Lead], Scenario | None]
Moves = Mapping[Move, float]

MAX_OPTIONS = 48
#: Candidates from one lead before choosing again. A launch that repeats is played faster.
RUN_LENGTH = 5
FRESH_WITNESS_CHANCE = 0.3
#: Moves in a row that do not apply, after which the walk has nowhere to go.
MAX_MISFIRES = 60

#: Steps that many moves add, and that a target may be unable to run.
_REPAIR_OF: Mapping[type, str] = {
    Wait: Repair.WAIT,
    Restart: Repair.RESTART,
    Reconfigure: Repair.RELOAD,
}


def observe(site: Site) -> Generator[Candidate, Execution, Lead]:
    """Play a witness, to see when the guard runs and what the server says."""
    entry = site.witness()
    execution = yield Candidate(entry.scenario, entry, site.watch, exploratory=True)
    return site.lead(entry.scenario, entry, execution)


def apply(site: Site, lead: Lead, moves: Moves) -> Lead | None:
    move = site.rng.choices(list(moves), list(moves.values()))[0]
    changed = move(site, lead)
    if (
        changed is None
        or len(changed.steps) > site.max_steps
        or len(changed.launch.options) > MAX_OPTIONS
    ):
        return None
    cannot = site.bench.subject.cannot
    if cannot and any(_REPAIR_OF.get(type(step)) in cannot for step in changed.steps):
        return None
    same_steps = len(changed.steps) == len(lead.scenario.steps)
    return evolve(lead, scenario=changed, focus=lead.focus if same_steps else ())


def distance(site: Site, execution: Execution | None) -> float:
    """How near the guard came to one of its constants."""
    guard = site.guard
    return min(
        (
            abs(seen.left - seen.right)
            for seen in (execution.comparisons if execution and guard else ())
            if guard and seen.line == guard.line and seen.right in guard.numbers
            if isinstance(seen.left, int) and isinstance(seen.right, int) and abs(seen.right) > 1
        ),
        default=math.inf,
    )


def walk(site: Site, moves: Moves, extras: Moves, start: Lead | None = None) -> Candidates:
    """Candidates made by one of `moves`, at times with `extras` on top.

    A candidate that still reaches the guard is built on in turn, if it runs something that no
    other in this walk has or brings the operands nearer. That is how a walk gathers several
    ingredients which pay only together.
    """
    rng = site.rng
    leads = [start or (yield from observe(site))]
    seen = leads[0].execution.coverage if leads[0].execution else 0
    made = {id(leads[0]): False}
    misfires = 0
    counts = site.guard and any(abs(number) > 1 for number in site.guard.numbers)
    watch = Watch(frozenset({site.guard.line})) if site.guard and counts else None
    nearest, least = leads[0], distance(site, leads[0].execution)
    while misfires < MAX_MISFIRES:
        lead = leads[max(rng.randrange(len(leads)), rng.randrange(len(leads)))]
        lead = nearest if made[id(nearest)] and site.chance(0.5) else lead
        for _ in range(RUN_LENGTH):
            # A lead that the walk made holds the main ingredient already.
            changed = apply(site, lead, extras if made[id(lead)] and site.chance(0.5) else moves)
            if changed is None or changed.scenario == lead.scenario:
                misfires += 1
                continue
            misfires = 0
            while site.chance(0.35):
                changed = apply(site, changed, extras) or changed
            execution = yield Candidate(changed.scenario, lead.entry, watch)
            near = execution.coverage & site.doorstep or not site.doorstep
            gap = distance(site, execution) if watch else least
            if execution.ending.counts and near and (execution.coverage & ~seen or gap < least):
                seen |= execution.coverage
                leads.append(evolve(changed, execution=execution))
                made[id(leads[-1])] = True
                if gap < least:
                    nearest, least = leads[-1], gap
        if misfires or site.chance(FRESH_WITNESS_CHANCE):
            leads.append((yield from observe(site)))
            made[id(leads[-1])] = False
