"""The `llm` builder, and the planner that turns to it when the others have nothing new to try.

What the model writes is a candidate like any other. What it says about it is never read.
"""

import os
import time
from collections.abc import Generator, Iterator
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path

import structlog

from coach_plugins.agents.errands import Ended, Errand, Malformed, Proposed
from coach_plugins.agents.relay import Relay
from coach_plugins.agents.settings import PREFIX, LlmSettings, key_from
from coverage_coach import (
    Bench,
    Candidate,
    Candidates,
    CoachError,
    Execution,
    Goal,
    Intervention,
    Reason,
    hookimpl,
)
lazy from coach_plugins.coveragepy.building import require_module

SETTINGS = LlmSettings
OPT_IN = "url"

ASK_A_MODEL = "ask a model"
FOLDER = "conversations"
#: After this many failed conversations in a row, a worker leaves the endpoint alone.
MAX_FAILURES = 3
#: How soon Ctrl-C and the end of the budget are noticed.
LOOK_UP_SECONDS = 0.1

_FAILURES = "llm failures"
log = structlog.get_logger()
#: Each worker has its own.
_relay: Relay | None = None


@hookimpl
def coach_start() -> None:
    key_from(os.environ)
    require_module("openai", "llm")


@hookimpl
def coach_start_worker() -> None:
    global _relay
    _relay = Relay()


@hookimpl
def coach_plan(goal: Goal, own_settings: LlmSettings) -> Iterator[Intervention]:
    others = [a.intervention for a in goal.attempts if a.intervention.kind != ASK_A_MODEL]
    own = [a.verdict for a in goal.attempts if a.intervention.kind == ASK_A_MODEL]
    if any(verdict.reason is not Reason.TOOL_FAILED for verdict in own):
        return
    waiting = any(each.kind != ASK_A_MODEL for each in goal.untried)
    repeats = len(others) - len(set(others))
    if not own_settings.after or (repeats >= own_settings.after and not waiting):
        yield Intervention(ASK_A_MODEL, goal.deficit.id, seconds=own_settings.seconds)


@hookimpl
def coach_build(
    intervention: Intervention, bench: Bench, own_settings: LlmSettings
) -> Candidates | None:
    """Declining once takes this kind of intervention off the plan for the rest of the run."""
    if intervention.kind != ASK_A_MODEL or not _relay or not bench.campaign:
        return None
    if bench.notes.get(_FAILURES, 0) >= MAX_FAILURES:
        log.warning("the llm builder gives up on its endpoint for this run")
        return None
    campaign = bench.campaign.absolute()
    record = _claim_record(campaign / FOLDER, own_settings.conversations)
    if record is None:
        log.warning(f"the llm builder has had its conversations; {PREFIX}CONVERSATIONS allows more")
        return None
    errand = Errand(own_settings, key_from(os.environ), campaign, bench.deficit, record)
    return _candidates(_relay, errand, bench)


def _claim_record(folder: Path, most: int) -> Path | None:
    """Making the file is the claim, so the cap holds across workers and across runs."""
    folder.mkdir(exist_ok=True)
    for number in range(1, most + 1):
        with suppress(FileExistsError):
            (record := folder / f"{number}.jsonl").touch(exist_ok=False)
            return record
    return None


def _candidates(relay: Relay, errand: Errand, bench: Bench) -> Candidates:
    failures, bench.notes[_FAILURES] = bench.notes.get(_FAILURES, 0), 0
    try:
        with relay.conversation() as pipe:
            failure = yield from _follow(pipe, errand, bench)
    except EOFError, ConnectionError:
        failure = "the conversation's process died"
    # One that got no answer, as with a wrong address or key, does not count toward the cap.
    if not errand.record.stat().st_size:
        errand.record.unlink()
    if failure:
        bench.notes[_FAILURES] = failures + 1
        log.warning("the llm builder failed", problem=failure)
        raise CoachError(failure)


def _follow(pipe: Connection, errand: Errand, bench: Bench) -> Generator[Candidate, Execution, str]:
    """Returns what went wrong, if anything did."""
    deadline = time.monotonic() + errand.settings.seconds
    pipe.send(errand)
    while not bench.out_of_time():
        if time.monotonic() > deadline:
            answered = errand.record.stat().st_size
            return "" if answered else f"no answer in {errand.settings.seconds} s"
        match pipe.recv() if pipe.poll(LOOK_UP_SECONDS) else None:
            case Proposed(scenario, base):
                parent = next((entry for entry in bench.corpus if entry.id == base), None)
                # The conversation has its own caps, in place of a count of candidates.
                yield Candidate(scenario, parent, exploratory=True)
                pipe.send(None)
            case Malformed(why):
                bench.malformed.append(why)
            case Ended(failure):
                return failure
    return ""
