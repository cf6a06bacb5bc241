"""Checks, one by one, each thing that a run needs of a target."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from attrs import frozen

from coverage_coach.composition import Composition
from coverage_coach.corpus import starting_corpus
from coverage_coach.drivers import Subject
from coverage_coach.errors import CoachError
from coverage_coach.execution import Ending, Execution
from coverage_coach.frontier import Frontier
from coverage_coach.scenario import Scenario
from coverage_coach.workers import Workers
from coverage_coach.workshop import Workshop

#: How much of the server's own output to show beside a failed check.
LOG_LINES = 5


@frozen
class Check:
    name: str
    passed: bool
    detail: str


@frozen(eq=False)
class _Examine:
    scenario: Scenario

    def __call__(self, shop: Workshop) -> tuple[Execution, Execution, Execution]:
        idle = shop.player.replay(Scenario(self.scenario.launch))
        return idle, shop.player.replay(self.scenario), shop.player.search(self.scenario)


def examine(target: str, source: Path | None, build_arguments: Sequence[str]) -> Iterator[Check]:
    """Stops at the first check that fails, since each rests on those before it."""
    composition = Composition(target)
    try:
        subject = composition.subject(source, build_arguments)
    except CoachError as error:
        yield Check("build", False, str(error))
        return
    program = subject.program
    yield Check("build", True, f"{len(program.lines):,} lines, {len(program.arms):,} branches")
    scenario = starting_corpus(composition, subject, ()).inputs[0].scenario(subject)
    with Workers(composition, subject, jobs=1) as workers:
        executions = workers.call(_Examine(scenario))
    for check in _judge(subject, *executions):
        yield check
        if not check.passed:
            return


def _judge(
    subject: Subject, idle: Execution, served: Execution, fast: Execution
) -> Iterator[Check]:
    def check(name: str, passed: object, good: str, bad: str, execution: Execution) -> Check:
        said = execution.log.strip().splitlines()[-LOG_LINES:]
        return Check(name, bool(passed), good if passed else "\n".join((bad, *said)))

    def lines(execution: Execution) -> int:
        return len(Frontier(subject.program).add(execution.coverage)[0])

    started = idle.ending is Ending.FINISHED
    yield check("start", started, "starts and stops", f"{idle.ending}: {idle.detail}", idle)
    sockets = f"on {idle.listeners} socket{'' if idle.listeners == 1 else 's'}"
    yield check("listen", idle.listeners, sockets, "it opened no listening socket", idle)
    answer = subject.grammar.decode(b"".join(reply.data for reply in served.replies))
    described = ", ".join(map(subject.grammar.describe, answer))
    yield check("reply", answer, described, f"no reply to an opening ({served.ending})", served)
    counts = f"{lines(idle):,} lines when idle, {lines(served):,} with a client"
    yield check("counters", 0 < lines(idle) < lines(served), counts, counts, served)
    counts = f"{lines(fast):,} lines in the search build, {lines(served):,} in the plain build"
    yield check("search", fast.coverage & served.coverage & ~idle.coverage, counts, counts, fast)
