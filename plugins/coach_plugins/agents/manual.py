"""The scenario format, described from the records, the grammar and the target in use."""

import inspect
import json
from collections.abc import Iterator
from random import Random

from attrs import NOTHING, evolve, fields

from coach_plugins.agents.desk import Desk
from coverage_coach import (
    PEER_PORT,
    Accept,
    Close,
    CoachError,
    Fault,
    File,
    Message,
    Open,
    Reconfigure,
    Restart,
    Scenario,
    Send,
    Signal,
    Source,
    Stall,
    Step,
    Subject,
    Wait,
    WriteFile,
    format_scenario,
    to_data,
)

_FORMAT = """\
A scenario is a JSON object: a launch of the server, and steps on named connections. After each \
step the server runs until it is idle. After the last it gets SIGTERM. This one is the simplest:

{example}
Leave "launch" out to get that launch. With `base`, whatever you leave out comes from that \
scenario: "steps", "launch", or any key of the launch.

"launch" has "options" (lines of the config, in order), "files", "arguments", "variables" (an \
object) and "fault" (like the step, for the start-up). A file has a "name" and "text" or "hex". \
Paths are relative to a scratch folder. A server that dials 127.0.0.1:{peer_port} reaches \
`accept`; other addresses refuse. Time is virtual, so waiting is free.

Steps:"""


def describe_format(desk: Desk, topic: str) -> Iterator[str]:
    subject, topic = desk.subject, topic.strip()
    grammar = subject.grammar
    kinds: dict[str, dict[str, None]] = {}
    for opening in grammar.openings():
        for message in (opening, *grammar.catalogue(opening)):
            kinds.setdefault(message.kind, {})[_json(message)] = None
    facilities = {facility.value: facility for facility in subject.target.facilities}
    topics = (
        f"For examples of a message, give its kind as the topic: {', '.join(kinds)}.",
        f"For a working launch, give one of: {', '.join(facilities) or '(none for this server)'}.",
    )
    if not topic:
        yield from _overview(subject)
        yield from ("", *topics)
    elif topic.lower() in facilities:
        yield from _facility(desk, facilities[topic.lower()])
    elif kind := next((kind for kind in kinds if kind.lower() == topic.lower()), None):
        yield "Simplest first. A field that has its default is left out."
        yield from kinds[kind]
    else:
        raise CoachError(f"unknown topic {topic!r}. {' '.join(topics)}")


def _json(message: Message) -> str:
    return json.dumps(to_data(message))


def _overview(subject: Subject) -> Iterator[str]:
    baseline, opening = subject.target.baseline(), subject.grammar.openings()[0]
    example = Scenario(baseline, (Open("a"), Send("a", opening)))
    yield from _FORMAT.format(example=format_scenario(example), peer_port=PEER_PORT).split("\n")
    signals = subject.target.signals
    steps: tuple[Step, ...] = (
        *(Open("a"), Send("a", opening), Close("a"), Stall("a"), Accept("peer"), Wait(60)),
        *(Signal(signals[0] if signals else "SIGTERM"), Restart(), Reconfigure(baseline.options)),
        *(WriteFile(File("name", b"content")), Fault("malloc", errno="ENOMEM")),
    )
    for step, data in zip(steps, to_data(Scenario(baseline, steps))["steps"], strict=True):
        yield json.dumps(data)
        # A class without a docstring of its own would get its parent's from `getdoc`.
        about = " ".join(inspect.cleandoc(type(step).__doc__ or "").split())
        defaults = [
            f"{field.name}={json.dumps(field.default)}"
            for field in fields(type(step))
            if field.default is not NOTHING and field.name not in data
        ]
        if defaults:
            about += f" Optional: {', '.join(defaults)}."
        if about:
            yield f"    {about.strip()}"
    yield f"The server handles the signals {', '.join(signals) or '(none)'}."


def _facility(desk: Desk, facility: Source) -> Iterator[str]:
    """Nobody can type a certificate, so the example is played and can then be built on."""
    target = desk.subject.target
    baseline, setup = target.baseline(), target.setup(facility, Random(0), plain=True)
    launch = evolve(
        baseline,
        options=(*baseline.options, *setup.options),
        files=(*baseline.files, *setup.files),
    )
    step = Accept("peer", setup.tls) if setup.dials else Open("a", 0, setup.tls, setup.framing)
    scenario = Scenario(launch, (step,))
    yield f"Build on this with base={desk.play(scenario).id}"
    yield from format_scenario(scenario).splitlines()
