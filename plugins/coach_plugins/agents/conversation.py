"""One conversation with a model about one deficit, held in a child of the relay."""

import inspect
import json
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any, cast

from pydantic import TypeAdapter, ValidationError

from coach_plugins.agents.desk import Desk
from coach_plugins.agents.endpoint import Endpoint, Function, Said
from coach_plugins.agents.errands import Ended, Errand, Malformed, Proposed
from coach_plugins.agents.paging import clipped, printable
from coach_plugins.agents.toolbox import INSTRUCTIONS, Proposal, Toolbox
from coach_plugins.agents.trials import Trial
from coverage_coach import Closest, CoachError, Deficit, Reason, Scenario, Verdict
from coverage_coach.commands import log_to_stderr

#: For a request that is not sent yet, and for an endpoint that does not count. On the low side,
#: since code and JSON take more tokens than prose.
CHARACTERS_PER_TOKEN = 3
#: Each answer is sent back in every later request.
MAX_CALLS_PER_TURN = 6

_JSON_OBJECT = TypeAdapter(dict[str, Any])
_NOT_DONE = "Replay has not reached the region. Call `execute_scenario` with a scenario that does."


def hold(pipe: Connection) -> None:
    log_to_stderr()
    # The worker may hang up at any moment.
    with suppress(EOFError, ConnectionError):
        errand: Errand = pipe.recv()
        try:
            with Desk(errand.campaign, errand.deficit) as desk:
                _Conversation(errand, _ProposingToolbox(desk, errand.deficit, pipe)).run()
        except CoachError as error:
            pipe.send(Ended(str(error)))
        else:
            pipe.send(Ended())


class _ProposingToolbox(Toolbox):
    """The run holds the ledger, so each scenario goes to its worker as a candidate.

    The worker ends the conversation as soon as one gets past the guard.
    """

    def __init__(self, desk: Desk, deficit: Deficit, pipe: Connection) -> None:
        super().__init__(desk, "llm")
        self._deficit, self._pipe = deficit, pipe

    def note_malformed(self, why: str) -> None:
        self._pipe.send(Malformed(clipped(why)))

    def _play(self, proposal: Proposal, base: str) -> Trial:
        try:
            trial = super()._play(proposal, base)
        except CoachError as mistake:
            self.note_malformed(str(mistake))
            raise
        self._pipe.send(Proposed(trial.scenario, base.strip()))
        self._pipe.recv()
        return trial

    def _submit(
        self,
        aim: Deficit,
        proposal: Scenario | CoachError,
        parent: str = "",
        closest: Closest | None = None,
    ) -> Verdict:
        why = f"this conversation is about {self._deficit.location}, which is still open"
        return Verdict(aim.id, Reason.DID_NOT_REACH, why)


class _Conversation:
    def __init__(self, errand: Errand, toolbox: _ProposingToolbox) -> None:
        self._errand, self._toolbox = errand, toolbox
        self._endpoint = Endpoint(errand.settings, errand.key)
        #: Validating arguments with one of these calls its tool.
        self._tools: dict[str, TypeAdapter[Any]] = {}
        self._schemas: list[dict[str, Any]] = []
        for tool in toolbox.tools():
            self._offer(tool)
        self._messages: list[dict[str, Any]] = []
        self._written = self._tokens = 0

    def _offer(self, tool: Callable[..., object]) -> None:
        # pydantic validates a function's arguments too, though its annotations do not say so.
        adapter = self._tools[tool.__name__] = TypeAdapter[Any](cast(Any, tool))
        described = {
            "name": tool.__name__,
            "description": inspect.getdoc(tool),
            "parameters": adapter.json_schema(),
        }
        self._schemas.append({"type": "function", "function": described})

    def run(self) -> None:
        toolbox, deficit = self._toolbox, self._errand.deficit
        briefing = (
            f"Make the server run {deficit.location}, the deficit {deficit.id}.",
            toolbox.explain(deficit.id),
            toolbox.describe_scenario_format(),
            toolbox.get_scenario(deficit.id),
        )
        self._add("system", INSTRUCTIONS)
        self._add("user", "\n\n".join(briefing))
        reminded = False
        for turn in range(self._errand.settings.turns):
            said = self._ask()
            if said is None:
                return
            self._answer(said, turn)
            if said.tool_calls:
                reminded = False
            elif reminded:
                return
            else:
                reminded = True
                self._add("user", _NOT_DONE)

    def _ask(self) -> Said | None:
        """None if the request would not fit within the cap on tokens."""
        settings = self._errand.settings
        size = len(json.dumps([self._messages, self._schemas])) // CHARACTERS_PER_TOKEN
        room = min(settings.reply_tokens, settings.tokens - self._tokens - size)
        if room <= 0:
            if not self._tokens:
                raise CoachError(
                    f"the first request alone takes about {size:,} tokens, over the cap"
                )
            return None
        said, billed = self._endpoint.ask(self._messages, self._schemas, room)
        self._tokens += billed or size + len(json.dumps(said.model_dump())) // CHARACTERS_PER_TOKEN
        return said

    def _answer(self, said: Said, turn: int) -> None:
        calls = {
            call.id or f"call_{turn}_{at}": call.function
            for at, call in enumerate((said.tool_calls or ())[:MAX_CALLS_PER_TURN])
        }
        echoed = [
            {"id": identity, "type": "function", "function": _echo(function)}
            for identity, function in calls.items()
        ]
        self._add("assistant", said.content or "", **({"tool_calls": echoed} if calls else {}))
        # Now, since a call that succeeds does not return.
        self._write_down()
        for identity, function in calls.items():
            self._add("tool", self._call(function), tool_call_id=identity)
        self._write_down()

    def _call(self, function: Function) -> str:
        if function.name not in self._tools:
            return f"Error: no such tool. There are {', '.join(self._tools)}."
        try:
            result = self._tools[function.name].validate_python(_arguments(function))
        except CoachError as mistake:
            return f"Error: {clipped(str(mistake))}"
        except ValidationError as error:
            why = clipped(f"the arguments of {function.name}: {_in_words(error)}")
            if function.name in ("execute_scenario", "submit_repair"):
                self._toolbox.note_malformed(why)
            return f"Error: {why}"
        return result if isinstance(result, str) else json.dumps(result)

    def _add(self, role: str, content: str, **more: object) -> None:
        self._messages.append({"role": role, "content": printable(content), **more})

    def _write_down(self) -> None:
        with self._errand.record.open("a") as record:
            for message in self._messages[self._written :]:
                print(json.dumps(message | {"tokens_so_far": self._tokens}), file=record)
        self._written = len(self._messages)


def _arguments(function: Function) -> dict[str, Any]:
    """Raises ValidationError unless they are a JSON object."""
    if isinstance(function.arguments, dict):
        return function.arguments
    return _JSON_OBJECT.validate_json(function.arguments or "{}")


def _echo(function: Function) -> dict[str, str]:
    """Servers refuse a history in which a call's arguments are not JSON."""
    try:
        arguments = _arguments(function)
    except ValidationError:
        arguments = {}
    return {"name": printable(function.name), "arguments": json.dumps(arguments)}


def _in_words(error: ValidationError) -> str:
    return "; ".join(
        ": ".join((*map(str, each["loc"][:1]), each["msg"])) for each in error.errors()
    )
