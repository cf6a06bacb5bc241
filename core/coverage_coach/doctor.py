"""Checks, one by one, each thing that a run needs of a target."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from attrs import evolve, frozen

from coverage_coach.composing.composition import Composition, Request
from coverage_coach.diagnosing.frontier import Frontier
from coverage_coach.errors import CoachError
from coverage_coach.interfaces.drivers import Subject
from coverage_coach.model.execution import Ending, Execution
from coverage_coach.model.scenario import Scenario
from coverage_coach.repairing.corpus import starting_corpus
from coverage_coach.working.workers import Workers
from coverage_coach.working.workshop import Workshop

#: How much of the server's own output to show beside a failed check.
LOG_LINES = 8
#: Enough plays of one scenario to show a race that would often spoil a verdict.
REPEATS = 5


@frozen
class Check:
    name: str
    passed: bool
    detail: str


@frozen(eq=False)
class _Plays:
    idle: Execution
    served: Sequence[Execution]
    fast: Execution


@frozen(eq=False)
class _Examine:
    scenario: Scenario

    def __call__(self, shop: Workshop) -> _Plays:
        idle = shop.player.replay(Scenario(self.scenario.launch))
        if idle.ending is not Ending.FINISHED:
            return _Plays(idle, [idle], idle)
        served = [shop.player.replay(self.scenario) for _ in range(REPEATS)]
        return _Plays(idle, served, shop.player.search(self.scenario))


def examine(target: str, source: Path | None, build_arguments: Sequence[str]) -> Iterator[Check]:
    """Stops at the first check that fails, since each rests on those before it."""
    composition = Composition(target, Request())
    advice = composition.target.advice
    for check in _checks(composition, source, build_arguments):
        if check.passed:
            yield check
        else:
            yield evolve(check, detail=f"{check.detail}\n{advice.get(check.name, '')}".rstrip())
            return


def _checks(
    composition: Composition, source: Path | None, build_arguments: Sequence[str]
) -> Iterator[Check]:
    try:
        subject = composition.subject(source, build_arguments)
    except CoachError as error:
        yield Check("build", False, str(error))
        return
    program = subject.program
    yield Check("build", True, f"{len(program.lines):,} lines, {len(program.arms):,} branches")
    yield _model(subject)
    scenario = starting_corpus(composition, subject, ()).inputs[0].scenario(subject)
    with Workers(composition, subject, jobs=1) as workers:
        plays = workers.call(_Examine(scenario))
    yield from _judge(subject, plays)


def _model(subject: Subject) -> Check:
    """Never fails: a run does without a model, and without a root."""
    program = subject.program
    traced = sum(bool(arm.origins) for arm in program.arms)
    detail = (
        f"{traced:,} branches traced to a cause" if traced else "none; diagnosis rests on probes"
    )
    defined = {function.name for function in program.functions}
    for role, names in subject.target.roots.items():
        if names and defined.isdisjoint(names):
            detail += f"\nthe build has no function {' or '.join(names)} for the root `{role}`"
    return Check("model", True, detail)


def _judge(subject: Subject, plays: _Plays) -> Iterator[Check]:
    def check(name: str, passed: object, good: str, bad: str, execution: Execution) -> Check:
        said = (f"| {line}" for line in execution.log.strip().splitlines()[-LOG_LINES:])
        return Check(name, bool(passed), good if passed else "\n".join((bad, *said)))

    def lines(execution: Execution) -> set[int]:
        return set(Frontier(subject.program).add(execution.coverage)[0])

    def outcome(execution: Execution) -> str:
        return f"{execution.ending}: {execution.detail}" if execution.detail else execution.ending

    idle, served, fast = plays.idle, plays.served[0], plays.fast
    stops = idle.ending is Ending.FINISHED
    yield check("start", stops or idle.listeners, "starts", outcome(idle), idle)
    sockets = f"on {idle.listeners} socket{'' if idle.listeners == 1 else 's'}"
    yield check("listen", idle.listeners, sockets, "it opened no listening socket", idle)
    yield check("stop", stops, "exits when told to", outcome(idle), idle)

    answer = subject.grammar.decode(b"".join(reply.data for reply in served.replies))
    described = ", ".join(map(subject.grammar.describe, answer))
    if served.ending is Ending.FINISHED:
        yield check("reply", answer, described, "no reply to an opening", served)
    else:
        yield check("reply", False, "", f"with a client: {outcome(served)}", served)

    before, after = len(lines(idle)), len(lines(served))
    counts = f"{before:,} lines when idle, {after:,} with a client"
    yield check("counters", 0 < before < after, counts, counts, served)
    counts = f"{len(lines(fast)):,} lines in the search build, {after:,} in the plain build"
    agrees = fast.ending.counts and fast.coverage & served.coverage & ~idle.coverage
    yield check("search", agrees, counts, f"{outcome(fast)}; {counts}", fast)

    each = [lines(execution) for execution in plays.served]
    varying = len(set.union(*each) - set.intersection(*each))
    detail = f"the same lines in {REPEATS} replays"
    if varying:
        detail = f"{varying:,} lines vary between replays, and count only when all of them agree"
    yield Check("repeat", True, detail)
