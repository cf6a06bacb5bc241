"""Looks for a way to the same lines on a lower rung, so that a confirmed class is the lowest."""

from collections.abc import Iterator, Sequence

from attrs import evolve

from coach_plugins.builders.editing import connection_names, over, send_at, sends, with_message
from coach_plugins.builders.moves import messages as message_moves
from coach_plugins.builders.repertoire import TRAFFIC, mixture
from coach_plugins.builders.site import Lead, Site
from coach_plugins.builders.walk import Moves, apply
from coverage_coach import (
    Accept,
    Bench,
    BlockerClass,
    Candidate,
    Candidates,
    Close,
    Coverage,
    Hints,
    Intervention,
    Message,
    Open,
    Repair,
    Scenario,
    Send,
    Signal,
    Stall,
    Wait,
    coverage_of,
    hookimpl,
    in_baseline_harness,
)

#: Stored scenarios to bring down to the rung, for each line.
WITNESSES_PER_LINE = 6

_ONE_MESSAGE = mixture({Repair.SET_FIELD: 6, Repair.MALFORM: 1})
_MOVES: dict[BlockerClass, Moves] = {
    BlockerClass.GRAMMAR: _ONE_MESSAGE,
    BlockerClass.SEED: mixture({Repair.CHANGE_OPENING: 4}, *_ONE_MESSAGE.items()),
    BlockerClass.STATE: mixture(
        {Repair.CHANGE_OPENING: 2, Repair.INSERT_MESSAGES: 6, Repair.REPEAT: 1.5},
        *_ONE_MESSAGE.items(),
    ),
    BlockerClass.HARNESS: mixture(
        {Repair.SOCKET: 1}, (message_moves.drop_step, 1), *TRAFFIC.items()
    ),
}


@hookimpl
def coach_build(intervention: Intervention, bench: Bench) -> Candidates | None:
    if intervention.kind != Repair.LOWER:
        return None
    rung, probes = intervention.details["rung"], intervention.details["probes"]
    assert isinstance(rung, str) and isinstance(probes, list)
    return _search(Site(evolve(intervention, aimed=False), bench), BlockerClass(rung), probes)


def _search(site: Site, rung: BlockerClass, probes: Sequence[int]) -> Candidates:
    """Coverage-guided within the rung, favouring what runs the functions of the wanted lines."""
    program, wanted = site.program, set(probes)
    functions = {line.function for line in program.lines if wanted.intersection(line.probes)}
    nearby: Coverage = coverage_of(
        probe for block in program.blocks if block.function in functions for probe in block.probes
    )
    own = [
        word
        for f in functions
        for guard in site.index.guards_of.get(f, ())
        for word in guard.strings
    ]
    leads: list[Lead] = []
    near_leads: list[Lead] = []
    seen = 0

    def play(lead: Lead) -> Candidates:
        nonlocal seen
        execution = yield Candidate(lead.scenario, lead.entry)
        if execution.ending.counts and (new := execution.coverage & ~seen):
            seen |= new
            (near_leads if new & nearby else leads).append(evolve(lead, execution=execution))

    starts: dict[Scenario, Lead] = {}
    for probe in probes:
        if found := site.bench.witnesses(1 << probe):
            for entry in dict.fromkeys(site.pick(found) for _ in range(WITNESSES_PER_LINE)):
                starts |= {
                    each: Lead(each, entry) for each in _brought_down(site, entry.scenario, rung)
                }
    for lead in (*starts.values(), *(Lead(each) for each in _plain_starts(site, rung))):
        yield from play(lead)
    while True:
        site.hints = Hints(
            [
                *site.rng.sample(own, min(4, len(own))),
                *site.rng.choices(site.index.words or [b""], k=3),
            ]
        )
        pools = [pool for pool in (near_leads, near_leads, leads, list(starts.values())) if pool]
        if not pools:
            return
        lead = site.rng.choice(site.rng.choice(pools))
        for _ in range(8):
            changed = _change(site, lead, rung)
            while site.chance(0.4):
                changed = _change(site, changed, rung)
            yield from play(changed)


def _change(site: Site, lead: Lead, rung: BlockerClass) -> Lead:
    places = sends(lead.scenario)
    if rung is BlockerClass.GRAMMAR and len(places) == 2:
        # The opening must stay as it is.
        message = send_at(lead.scenario, places[1]).message
        mutated = site.grammar.mutate(message, site.rng, site.hints)
        return evolve(lead, scenario=with_message(site, lead.scenario, places[1], mutated))
    return apply(site, lead, _MOVES[rung]) or lead


def _plain_starts(site: Site, rung: BlockerClass) -> Iterator[Scenario]:
    grammar = site.grammar
    if rung is BlockerClass.GRAMMAR:
        for opening in site.bench.ladder.openings:
            yield from (
                in_baseline_harness(site.baseline, (opening, m)) for m in grammar.catalogue(opening)
            )
    elif rung is BlockerClass.SEED:
        yield from (in_baseline_harness(site.baseline, [opening]) for opening in grammar.openings())


def _brought_down(site: Site, scenario: Scenario, rung: BlockerClass) -> Iterator[Scenario]:
    """The scenario, without whatever the rung does not allow."""
    peers = {step.connection for step in scenario.steps if type(step) is Accept}
    steps = [
        step
        for step in over(None, scenario.steps)
        if isinstance(step, Open | Send | Stall | Close | Wait | Signal)
        and getattr(step, "connection", None) not in peers
    ]
    if rung is BlockerClass.HARNESS:
        yield Scenario(site.baseline, tuple(steps))
        return
    said = [step for step in scenario.steps if type(step) is Send]
    openings = [step.message for step in said if site.grammar.is_opening(step.message)]
    rest = [step for step in said if not site.grammar.is_opening(step.message)]

    def after(opening: Message, chosen: Sequence[Send]) -> Scenario:
        adapted = (Send("a", site.grammar.adapt(s.message, opening), s.times) for s in chosen)
        return Scenario(site.baseline, (Open("a"), Send("a", opening), *adapted, Close("a")))

    for opening in dict.fromkeys((*site.bench.ladder.openings, *openings)):
        if rung is BlockerClass.STATE:
            yield after(opening, rest)
            for name in connection_names(rest):
                yield after(opening, [step for step in rest if step.connection == name])
        elif rung is BlockerClass.SEED or opening in site.bench.ladder.openings:
            yield after(opening, ())
            yield from (after(opening, [evolve(step, times=1)]) for step in said)
