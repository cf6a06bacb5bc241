"""The only code that can accept a repair."""

from collections import OrderedDict
from collections.abc import Callable
from functools import reduce
from operator import and_, or_

from attrs import frozen

from coverage_coach.diagnosing.deficits import source_hash, source_lines
from coverage_coach.interfaces.drivers import Subject
from coverage_coach.model.execution import Ending, Execution
from coverage_coach.model.program import Coverage, coverage_of
from coverage_coach.model.records import Deficit, Reason, Verdict
from coverage_coach.model.scenario import Scenario
from coverage_coach.model.serial import digest, scenario_id

REPLAYS = 3
#: A few parents recur. Each takes some 10 KB to keep, and one replay to get back.
CACHED_CONTROLS = 512
#: As much of one reply as a person would read.
KEPT_REPLY_BYTES = 1024

FAILURES = {
    Ending.CRASHED: Reason.CRASHED,
    Ending.TIMED_OUT: Reason.TIMED_OUT,
    Ending.TOOL_FAILED: Reason.TOOL_FAILED,
}


@frozen
class Trace:
    """What is kept of an execution that backs a verdict."""

    id: str
    scenario: str
    ending: Ending
    coverage: Coverage
    detail: str
    #: Each as its step, its connection, its first bytes and its whole size.
    replies: tuple[tuple[int, str, bytes, int], ...] = ()

    @classmethod
    def of(cls, execution: Execution, scenario: str) -> Trace:
        ending, coverage = execution.ending, execution.coverage
        identity = digest(scenario, ending, hex(coverage))
        replies = tuple(
            (step, connection, data[:KEPT_REPLY_BYTES], len(data))
            for step, connection, data in execution.replies
        )
        return cls(identity, scenario, ending, coverage, execution.detail, replies)


@frozen
class Replays:
    """One scenario, played in newly started processes of the plain build."""

    id: str
    scenario: Scenario
    traces: tuple[Trace, ...]

    @classmethod
    def of(
        cls, scenario: Scenario, play: Callable[[Scenario], Execution], times: int = REPLAYS
    ) -> Replays:
        identity = scenario_id(scenario)
        return cls(
            identity, scenario, tuple(Trace.of(play(scenario), identity) for _ in range(times))
        )

    @property
    def failure(self) -> Trace | None:
        return next((trace for trace in self.traces if not trace.ending.counts), None)

    @property
    def always(self) -> Coverage:
        """What ran every time. Nothing, if any replay crashed or timed out."""
        return 0 if self.failure else reduce(and_, (trace.coverage for trace in self.traces))

    @property
    def ever(self) -> Coverage:
        return reduce(or_, (trace.coverage for trace in self.traces))


class Verifier:
    def __init__(
        self, subject: Subject, play: Callable[[Scenario], Execution], baseline: Coverage
    ) -> None:
        """`play` starts a new process of the plain build each time."""
        self._subject = subject
        self._play = play
        self._baseline = baseline
        self._controls: OrderedDict[str, Replays] = OrderedDict()

    def replay(self, scenario: Scenario, times: int = REPLAYS) -> Replays:
        """Done once for each scenario, however many deficits it is then judged against."""
        replays = Replays.of(scenario, self._play, times)
        self._controls[replays.id] = replays
        if len(self._controls) > CACHED_CONTROLS:
            self._controls.popitem(last=False)
        return replays

    def control(self, parent: Scenario) -> Replays:
        if (identity := scenario_id(parent)) not in self._controls:
            return self.replay(parent, times=1)
        self._controls.move_to_end(identity)
        return self._controls[identity]

    def judge(self, deficit: Deficit, replays: Replays, control: Replays | None) -> Verdict:
        """`control` is the scenario's parent. Without one, the baseline stands in."""
        traces = (*replays.traces, *(control.traces[:1] if control else ()))
        reason, detail = self._decide(deficit, replays, control)
        backing = tuple(trace.id for trace in traces)
        return Verdict(deficit.id, reason, f"{reason}: {detail}", replays.id, backing)

    def _decide(
        self, deficit: Deficit, replays: Replays, control: Replays | None
    ) -> tuple[Reason, str]:
        if stale := self._staleness(deficit):
            return Reason.STALE, stale
        if failure := replays.failure:
            return FAILURES[failure.ending], failure.detail or "in a replay"
        region = coverage_of(deficit.probes)
        hits = sum(bool(trace.coverage & region) for trace in replays.traces)
        tally = f"{hits} of {REPLAYS} replays"
        if hits < REPLAYS:
            return Reason.FLAKY if hits else Reason.DID_NOT_REACH, tally
        name = f"scenario {control.id}" if control else "the baseline"
        if control and (failure := control.failure):
            return FAILURES[failure.ending], f"in the control, {name}: {failure.detail}"
        if region & (control.ever if control else self._baseline):
            return Reason.CONTROL_REACHED, f"{tally}, but so does {name}"
        return Reason.REACHED, f"{tally}, control missed"

    def _staleness(self, deficit: Deficit) -> str:
        build = self._subject.build
        if deficit.build != build.id:
            return "the deficit is bound to another build"
        hashes = (
            source_hash(source_lines(build.source_root, function.file), function)
            for function in self._subject.program.functions
            if function.name == deficit.function
        )
        return "" if deficit.source_hash in hashes else f"{deficit.function} has changed"
