"""What an execution shows of a bug, and the signatures by which one bug is told from another."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from itertools import takewhile

from attrs import evolve, frozen

from coach_plugins.findings.records import Frame, Kind, Stack, Symptom
from coach_plugins.findings.reports import Report, read_reports
from coach_plugins.findings.stacks import STUB, TOOL, Stacks
from coverage_coach import Ending, Execution, Scenario, Signal

IN_THE_TOOL = "it died in this tool's runtime or stub module, not in the server"
SIGNALLED = "it died of a signal that the scenario sent"
SLOW = "it was slow, but not stuck"

_OUT_OF_BOUNDS = re.compile(r"overflow \(|underflow|out of bounds|param-overlap|negative-size")
_FREED = re.compile(r"use-after|double.free")
_ALLOCATORS = ("malloc", "calloc", "realloc", "free", "cfree", "malloc_usable_size")
#: What the C library says when the pointer that it was given is at fault, rather than its heap.
_BAD_POINTER = re.compile(
    r"^(?:free|realloc|munmap_chunk)\(\): (double free|invalid pointer)", re.M
)


@frozen
class Observation:
    execution: Execution
    #: The gravest first.
    symptoms: tuple[Symptom, ...] = ()
    #: Why an execution that failed is not held against the server.
    dismissal: str = ""

    def showing(self, wanted: Symptom) -> Symptom | None:
        return next((symptom for symptom in self.symptoms if symptom.matches(wanted)), None)

    @property
    def fatal(self) -> Symptom | None:
        return next((s for s in self.symptoms if s.kind in (Kind.CRASH, Kind.HANG)), None)


def signature(*parts: object) -> str:
    return hashlib.sha256("\0".join(map(str, parts)).encode()).hexdigest()[:8]


def observe(scenario: Scenario, execution: Execution, stacks: Stacks) -> Observation:
    reports = list(read_reports(execution.log))
    fatal = _fatal(scenario, execution, reports, stacks)
    symptoms = [fatal] if isinstance(fatal, Symptom) else []
    # A null pointer is first reported as undefined, and then crashes a line or two later.
    crashed_in = symptoms and symptoms[0].site and symptoms[0].site.function
    for report in reports:
        symptom = _reported(report, stacks) if report.kind is Kind.UNDEFINED else None
        if symptom and symptom.site and symptom.site.function != crashed_in:
            symptoms.append(symptom)
    # A server that gives up on its config need not tidy up before it exits.
    if execution.ending is Ending.FINISHED:
        symptoms += _leaks([report for report in reports if report.kind is Kind.LEAK], stacks)
    return Observation(execution, tuple(symptoms), fatal if isinstance(fatal, str) else "")


def _fatal(
    scenario: Scenario, execution: Execution, reports: Sequence[Report], stacks: Stacks
) -> Symptom | str:
    """The symptom, or why there is none."""
    if execution.ending is Ending.TIMED_OUT:
        return _hang(execution, stacks)
    if execution.ending is Ending.TOOL_FAILED:
        return f"{execution.ending}: {execution.detail}"
    if execution.ending is not Ending.CRASHED:
        return ""
    if report := next((each for each in reports if each.kind is Kind.CRASH), None):
        return _reported(report, stacks) or IN_THE_TOOL
    sent = ["SIGTERM", *(step.name for step in scenario.steps if isinstance(step, Signal))]
    return SIGNALLED if execution.detail in sent else _crash(execution, stacks)


def _above_the_server(frames: Sequence[Frame]) -> list[Frame]:
    return list(takewhile(lambda frame: not frame.line, frames))


def _shown(label: str, frames: Sequence[Frame]) -> Stack:
    """Without what lies below main, and without frames that have no name to offer."""
    end = max((at for at, frame in enumerate(frames) if frame.line), default=len(frames))
    return Stack(label, tuple(f for f in frames[: end + 1] if f.function and f.file not in TOOL))


def _crash(execution: Execution, stacks: Stacks) -> Symptom | str:
    frames, error = stacks.frames(execution.stack), execution.detail
    above, shown = _above_the_server(frames), (_shown("at", frames),)
    names = (frame.function.removeprefix("__libc_") for frame in above)
    entered = [name for name in names if name in _ALLOCATORS]
    if entered and (message := _BAD_POINTER.search(execution.log)):
        error = message[1]
    elif entered and (error == "SIGABRT" or entered[-1] in ("malloc", "calloc")):
        # The stack shows who noticed, and says nothing of who did it.
        error = "the heap was corrupted earlier (--sanitize address shows where)"
        return Symptom(Kind.CRASH, error, (signature("heap"),), None, shown)
    elif not entered and any(frame.file in TOOL for frame in above):
        return IN_THE_TOOL
    if frames and frames[-1].line and not stacks.recursion(frames):
        error = f"stack-buffer-overflow ({error}, with the return address overwritten)"
    return _located(Kind.CRASH, error, shown, stacks)


def _reported(report: Report, stacks: Stacks) -> Symptom | None:
    found = {label: stacks.frames(addresses) for label, addresses in report.stacks.items()}
    if any(frame.file in TOOL for frame in _above_the_server(next(iter(found.values())))):
        return None
    shown = tuple(_shown(label, frames) for label, frames in found.items())
    return _located(report.kind, report.error, shown, stacks)


def _located(kind: Kind, error: str, shown: tuple[Stack, ...], stacks: Stacks) -> Symptom:
    if site := stacks.recursion(shown[0].frames):
        once = Stack("at", tuple(dict.fromkeys(shown[0].frames)))
        return Symptom(
            kind, "endless recursion", (signature("deep", site.function),), site, (once,)
        )
    site = stacks.culprit(shown[0].frames)
    if site is None:
        return Symptom(kind, error, (signature(kind, error),), None, shown)
    # A line's text outlasts its number. Whatever goes wrong on one line is one bug.
    signatures = [signature(kind is Kind.LEAK, site.function, stacks.text(site))]
    # One bad length or one stale pointer is used on several lines, of which any may come first.
    for family in (_OUT_OF_BOUNDS, _FREED):
        if family.search(error):
            signatures.insert(0, signature(family.pattern, site.function))
    # A free that comes too early breaks every later use. One that every play makes is innocent.
    for stack in shown[1:]:
        freed = stacks.culprit(stack.frames) if stack.label == "freed at" else None
        if freed and not stacks.runs_every_day(freed):
            signatures.append(signature("freed", freed.function, stacks.text(freed)))
    return Symptom(kind, error, tuple(signatures), site, shown)


def _hang(execution: Execution, stacks: Stacks) -> Symptom | str:
    frames, detail = stacks.frames(execution.stack), execution.detail
    site = stacks.loop(frames)
    # On a busy machine a limit on a whole scenario can come before that on one step.
    whole = detail.startswith(("the scenario took", "it sent more"))
    if whole and (not site or stacks.runs_every_day(site)):
        return SLOW
    if "did not exit" in detail:
        return Symptom(Kind.HANG, detail, (signature("no exit"),))
    error = "blocking call" if "blocked" in detail else "endless loop"
    signatures = (signature(Kind.HANG, site.function if site else error),)
    return Symptom(Kind.HANG, error, signatures, site, (_shown("at", frames),))


def _leaks(reports: Sequence[Report], stacks: Stacks) -> Iterator[Symptom]:
    direct = [report for report in reports if not report.indirect]
    symptoms = [
        symptom
        for report in direct or reports
        if not _is_for_a_module(report, stacks)
        and (symptom := _reported(report, stacks))
        and symptom.site
    ]
    if direct:
        yield from symptoms
    elif symptoms:
        # The parts of a lost ring, such as a doubly linked list, all point to each other.
        every = dict.fromkeys(each for symptom in symptoms for each in symptom.signatures)
        yield evolve(symptoms[0], signatures=tuple(every))


def _is_for_a_module(report: Report, stacks: Stacks) -> bool:
    """What a stub asks the server to allocate is the stub's to free."""
    return any(frame.file == STUB for frame in stacks.frames(report.stacks["allocated at"]))
