"""The records that data flows through: Deficit, Blocker, Intervention and Verdict."""

from collections.abc import Mapping
from enum import StrEnum

from attrs import field, frozen

from coverage_coach.model.program import Origin
from coverage_coach.model.scenario import Json


class DeficitKind(StrEnum):
    LINE = "line"
    BRANCH = "branch"
    HANDLER = "handler"


@frozen
class Deficit:
    """An uncovered region, bound to its source and its build."""

    #: Made from the region's text and function, so it survives rebuilds and edits elsewhere.
    id: str
    kind: DeficitKind
    file: str
    line: int
    function: str
    #: The region ran if any of these did.
    probes: tuple[int, ...]
    #: A hash of the function's source.
    source_hash: str
    build: str
    #: The untaken arm of the executed guard that shuts the region off, if a guard does.
    arm: int | None = None
    #: The uncovered lines behind that guard.
    payoff: int = 0
    #: For a handler: the calls that lead to it, outermost first.
    call_chain: tuple[str, ...] = ()

    @property
    def location(self) -> str:
        return f"{self.file}:{self.line}"


class BlockerClass(StrEnum):
    """The rungs, lowest first. Each includes those before it."""

    GRAMMAR = "grammar"
    SEED = "seed"
    STATE = "state"
    HARNESS = "harness"
    ENVIRONMENT = "environment"
    UNKNOWN = "unknown"

    @property
    def rung(self) -> int:
        return _RUNGS[self]


_RUNGS = {blocker_class: rung for rung, blocker_class in enumerate(BlockerClass)}


@frozen
class Evidence:
    """One classifier's reason to believe in one class."""

    blocker_class: BlockerClass
    subtype: str
    #: From 0 to 1.
    weight: float
    #: One plain sentence: why the guard has not gone this way.
    reason: str
    #: What an input would need, as a phrase.
    needs: str = ""
    #: FILE:LINE
    location: str = ""
    #: Filled in by the core.
    plugin: str = ""


@frozen(cache_hash=True)
class Blocker:
    blocker_class: BlockerClass
    subtype: str
    confidence: float
    reason: str
    needs: str = ""
    evidence: tuple[Evidence, ...] = ()
    #: True only with an argument, which is then the `reason`. Failing to reach is no argument.
    unreachable: bool = False

    @property
    def prediction(self) -> str:
        return "unreachable" if self.unreachable else self.blocker_class.value


NO_DIAGNOSIS = Blocker(BlockerClass.UNKNOWN, "", 0, "No classifier has an answer.")


class Repair(StrEnum):
    """The built-in kinds of intervention. A plugin may plan and build kinds of its own."""

    SET_FIELD = "set a field"
    MALFORM = "malform a message"
    SOLVE = "solve a comparison"
    CHANGE_OPENING = "change the opening"
    INSERT_MESSAGES = "insert messages"
    REPEAT = "repeat a step"
    ADD_CLIENT = "add a client"
    WAIT = "let time pass"
    SIGNAL = "send a signal"
    SOCKET = "change how a socket behaves"
    RESTART = "restart"
    SET_OPTION = "set an option"
    RELOAD = "reload a changed config"
    SET_FLAG = "set a flag"
    SET_VARIABLE = "set a variable"
    SUPPLY_FILE = "supply a file"
    PLAY_PEER = "play a peer"
    USE_TLS = "use TLS"
    FRAME = "frame a connection"
    LOAD_MODULE = "load a module"
    INJECT_FAULT = "inject a fault"
    COMBINE = "combine two scenarios"
    EXPLORE = "explore near the guard"
    LOWER = "find a lower rung"
    SUBMITTED = "submitted from outside"


@frozen
class Intervention:
    """A typed action. It names its deficit before anything is built."""

    kind: str
    deficit: str
    #: What the guard is thought to depend on: the option to set, the write to bring about.
    origin: Origin | None = None
    #: From 0 to 1: how likely the planner thinks it is to work.
    weight: float = field(default=1.0, eq=False)
    #: False to work on the whole corpus and ignore the guard.
    aimed: bool = True
    #: For a builder that is slow by nature: how long it may take, in place of the usual limit.
    seconds: float = field(default=0, eq=False)
    #: Whatever else a planner wants to tell a builder.
    details: Mapping[str, Json] = field(factory=dict, hash=False)

    def __str__(self) -> str:
        about = self.origin and (self.origin.name or self.origin.through)
        return f"{self.kind} ({about})" if about else str(self.kind)


class Outcome(StrEnum):
    ACCEPTED = "accepted"
    REJECTED = "rejected"
    SKIPPED = "skipped"


class Reason(StrEnum):
    REACHED = "reached"
    DID_NOT_REACH = "did not reach"
    FLAKY = "flaky"
    CONTROL_REACHED = "the control reached it too"
    STALE = "stale"
    CRASHED = "crashed"
    TIMED_OUT = "timed out"
    TOOL_FAILED = "the tool failed"
    MALFORMED = "malformed"
    CLOSED_BY_OTHER = "closed by scenario"
    UNREACHABLE = "unreachable"
    NO_BUILDER = "no builder"
    EXCLUDED = "excluded"
    UNSUPPORTED = "the target cannot"

    @property
    def outcome(self) -> Outcome:
        if self is Reason.REACHED:
            return Outcome.ACCEPTED
        skipped = self in (Reason.CLOSED_BY_OTHER, Reason.UNSUPPORTED) or self in LEFT_OPEN
        return Outcome.SKIPPED if skipped else Outcome.REJECTED


#: The reasons for which a deficit is skipped and stays uncovered.
LEFT_OPEN = (Reason.EXCLUDED, Reason.UNREACHABLE, Reason.NO_BUILDER)


@frozen
class Closest:
    """How near a failed attempt came."""

    candidates: int
    #: FILE:LINE of the last guard that a candidate reached; empty if none reached it.
    guard: str = ""
    #: What that guard's line compared, such as `1 vs 10`.
    operands: tuple[str, ...] = ()


@frozen
class Verdict:
    deficit: str
    reason: Reason
    #: The reason in full, as one sentence that starts with its type.
    detail: str
    scenario: str = ""
    #: The ids of the executions that back it.
    executions: tuple[str, ...] = ()
    closest: Closest | None = None

    @classmethod
    def malformed(cls, deficit: str, why: str) -> Verdict:
        """For a proposal from outside that could not be played at all."""
        return cls(deficit, Reason.MALFORMED, f"{Reason.MALFORMED}: {why}")

    @property
    def outcome(self) -> Outcome:
        return self.reason.outcome


class StopReason(StrEnum):
    CLOSED = "closed"
    EXHAUSTED = "interventions exhausted"
    NO_PROGRESS = "no progress"
    BUDGET_SPENT = "budget spent"
    INTERRUPTED = "interrupted"
    DIAGNOSED = "diagnosed"
