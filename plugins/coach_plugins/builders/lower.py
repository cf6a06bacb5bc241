"""Looks for a way to the same lines on a lower rung, so that a confirmed class is the lowest."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice, zip_longest

from attrs import define, evolve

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
    Guard,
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
WITNESSES_PER_LINE, STARTS_PER_LINE = 6, 40
#: Lines to prepare before any is searched for. A whole file's would take many seconds.
LINES_AT_ONCE = 200
#: Where one packet has to do, it pays to go through its fields before changing it at random.
_ONE_PACKET = (BlockerClass.GRAMMAR, BlockerClass.SEED)
SWEPT_STARTS, SWEEP_PER_LINE = 4, 400

_ONE_MESSAGE = mixture({Repair.SET_FIELD: 6, Repair.MALFORM: 1})
_MOVES: dict[BlockerClass, Moves] = {
    BlockerClass.GRAMMAR: _ONE_MESSAGE,
    BlockerClass.SEED: mixture({Repair.CHANGE_OPENING: 4}, *_ONE_MESSAGE.items()),
    BlockerClass.STATE: mixture(
        {Repair.CHANGE_OPENING: 2, Repair.INSERT_MESSAGES: 6, Repair.REPEAT: 1.5},
        *_ONE_MESSAGE.items(),
    ),
    BlockerClass.HARNESS: mixture(
        {Repair.SOCKET: 1, Repair.WAIT: 3, Repair.ADD_CLIENT: 2},
        (message_moves.drop_step, 1),
        *TRAFFIC.items(),
    ),
}


@hookimpl
def coach_build(intervention: Intervention, bench: Bench) -> Candidates | None:
    if intervention.kind != Repair.LOWER:
        return None
    rung, regions, weights = (intervention.details[key] for key in ("rung", "regions", "weights"))
    assert isinstance(rung, str) and isinstance(regions, list) and isinstance(weights, list)
    site, rung = Site(evolve(intervention, aimed=False), bench), BlockerClass(rung)
    owners = {probe: line.function for line in site.program.lines[::-1] for probe in line.probes}
    wanted = sorted(zip(regions, weights, strict=True), key=lambda pair: -pair[1])
    return _search(
        site, rung, (_quarry(site, rung, owners[probes[0]], probes, n) for probes, n in wanted)
    )


@define(eq=False)
class _Quarry:
    """One wanted line."""

    region: Coverage
    weight: int
    #: Its whole function.
    nearby: Coverage
    guards: list[Guard]
    #: Its witnesses, brought down to the rung, and whatever else gets far in its function.
    leads: list[Lead]
    seen: Coverage = 0


def _quarry(
    site: Site, rung: BlockerClass, function: int, probes: Sequence[int], weight: int
) -> _Quarry:
    region = coverage_of(probes)
    lines = (site.program.lines[line] for line in site.index.lines_of[function])
    found = site.bench.witnesses(region)
    drawn = [site.pick(found) for _ in range(WITNESSES_PER_LINE) if found]
    entries = sorted(drawn, key=lambda entry: site.bench.ladder.rung(entry.scenario).rung)
    starts = {
        scenario: Lead(scenario, entry)
        for entry in dict.fromkeys(entries)
        for scenario in _brought_down(site, entry.scenario, rung)
    }
    return _Quarry(
        region,
        weight,
        coverage_of(probe for line in lines for probe in line.probes),
        site.index.guards_of.get(function, []),
        list(starts.values())[:STARTS_PER_LINE],
    )


def _search(site: Site, rung: BlockerClass, wanted: Iterator[_Quarry]) -> Candidates:
    """Coverage-guided within the rung, with a turn for each line that is still wanted."""
    rng = site.rng
    quarries: list[_Quarry] = []
    anywhere: list[Lead] = []
    seen = 0

    def play(lead: Lead) -> Candidates:
        nonlocal seen
        execution = yield Candidate(lead.scenario, lead.entry)
        coverage = execution.coverage if execution.ending.counts else 0
        if coverage & ~seen:
            seen |= coverage
            anywhere.append(lead := evolve(lead, execution=execution))
            for each in quarries:
                if new := coverage & each.nearby & ~each.seen:
                    each.seen |= new
                    each.leads.append(lead)
            quarries[:] = [each for each in quarries if not coverage & each.region]

    played: set[Scenario] = set()
    while group := list(islice(wanted, LINES_AT_ONCE)):
        quarries += (each for each in group if not seen & each.region)
        starts = {lead.scenario: lead for each in group for lead in each.leads}
        # One at least, since a builder that is silent for long is taken to have hung.
        fresh = [lead for lead in starts.values() if lead.scenario not in played]
        for lead in fresh or [Lead(Scenario(site.baseline))]:
            yield from play(lead)
        played.update(starts)
    for scenario in _plain_starts(site, rung):
        yield from play(Lead(scenario))
    for quarry in list(quarries) if rung in _ONE_PACKET else ():
        for lead in islice(_sweep(site, quarry, rung), SWEEP_PER_LINE):
            if quarry in quarries:
                yield from play(lead)
    while quarries and anywhere:
        (quarry,) = rng.choices(quarries, [each.weight for each in quarries])
        own = _hints(rng.sample(quarry.guards, min(8, len(quarry.guards))))
        site.hints = Hints([*own.words, *rng.choices(site.index.words or [b""], k=3)], own.numbers)
        lead = rng.choice(quarry.leads if quarry.leads and site.chance(0.8) else anywhere)
        for _ in range(8):
            changed = _change(site, lead, rung)
            while site.chance(0.4):
                changed = _change(site, changed, rung)
            yield from play(changed)


def _hints(guards: Sequence[Guard]) -> Hints:
    return Hints([w for g in guards for w in g.strings], [n for g in guards for n in g.numbers])


def _sweep(site: Site, quarry: _Quarry, rung: BlockerClass) -> Iterator[Lead]:
    """Each field in turn of the last message of its first few leads."""
    sweeps = []
    for lead in quarry.leads[:SWEPT_STARTS]:
        # On the lowest rung the opening must stay as it is.
        for at in sends(lead.scenario)[rung is BlockerClass.GRAMMAR :][-1:]:
            variants = site.grammar.variants(
                send_at(lead.scenario, at).message, Hints(_hints(quarry.guards).words)
            )
            sweeps.append([(lead, at, message) for message in islice(variants, SWEEP_PER_LINE)])
    for lead, at, message in filter(None, chain(*zip_longest(*sweeps))):
        yield evolve(lead, scenario=with_message(site, lead.scenario, at, message))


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
            yield from (after(opening, [evolve(step, times=1)]) for step in reversed(rest))
            yield after(opening, ())
