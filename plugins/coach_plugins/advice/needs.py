"""What a scenario asks of a harness, beyond one connection's bytes and a half-close."""

from collections.abc import Iterator, Sequence
from enum import Enum

from coach_plugins.advice.seeds import fits
from coverage_coach import (
    Accept,
    CampaignReader,
    Close,
    Ending,
    Entry,
    Grammar,
    Open,
    Reconfigure,
    Restart,
    Scenario,
    Send,
    Signal,
    Stall,
    Wait,
    WriteFile,
)


class Need(Enum):
    """In order of how much a harness has to change. Each has a noun and a piece of advice."""

    OWN_LAUNCH = "a launch of its own", "Try more configs, flags and variables, one by one"
    BAD_LAUNCH = "a launch that the server refuses", "Test configs and files that are invalid"
    LONG = "a very long input", "Send longer inputs than a fuzzer makes"
    LEFT_OPEN = "a connection left open", "Stop the server while the client is still connected"
    SOCKET = "control of the socket", "Split writes, stop reading and reset connections"
    CLIENTS = "a second connection", "Add a second client, or reconnect"
    TIME = "time to pass", "Let time pass"
    SIGNAL = "a signal", "Send signals, and change files before a reload"
    LISTENER = "another listener", "Connect to further listeners"
    FRAMING = "a wrapped connection", "Connect through WebSocket or a proxy header"
    RESTART = "a restart", "Restart the server on the same data"
    TLS = "a TLS client", "Connect with TLS"
    PEER = "a peer that the server dials", "Play the peer that the server dials"
    FAULT = "an injected fault", "Make allocations and system calls fail"

    def __init__(self, noun: str, advice: str) -> None:
        self.noun, self.advice = noun, advice


_ORDER = list(Need)


def needs(
    campaign: CampaignReader, corpus: Sequence[Entry], grammar: Grammar
) -> dict[str, Need | None]:
    """The greatest need of each scenario, by id. None if a fuzzer can play it, given its launch."""
    query = (
        "SELECT scenario FROM executions WHERE ending = ?"
        " AND scenario IN (SELECT scenario FROM corpus)"
    )
    refused = {scenario for (scenario,) in campaign.rows(query, Ending.REFUSED_TO_START)}

    def greatest(entry: Entry) -> Need | None:
        if entry.id in refused and not entry.injects_fault:
            return Need.BAD_LAUNCH
        if need := max(_needs(entry.scenario), key=_ORDER.index, default=None):
            return need
        sends = [step for step in entry.scenario.steps if type(step) is Send]
        return None if fits(sends, grammar) else Need.LONG

    return {entry.id: greatest(entry) for entry in corpus}


def _needs(scenario: Scenario) -> Iterator[Need]:
    steps = scenario.steps
    if scenario.injects_fault:
        yield Need.FAULT
    if sum(type(step) is Open for step in steps) > 1:
        yield Need.CLIENTS
    if steps and type(steps[-1]) is not Close:
        yield Need.LEFT_OPEN
    for step in steps:
        match step:
            case Open(tls=tls) if tls:
                yield Need.TLS
            case Open(framing=framing) if framing:
                yield Need.FRAMING
            case Open(listener=listener) if listener:
                yield Need.LISTENER
            case Send(split_at=offset) if offset:
                yield Need.SOCKET
            case Stall() | Close(how="reset"):
                yield Need.SOCKET
            case Wait():
                yield Need.TIME
            case Signal() | Reconfigure() | WriteFile():
                yield Need.SIGNAL
            case Restart():
                yield Need.RESTART
            case Accept():
                yield Need.PEER
