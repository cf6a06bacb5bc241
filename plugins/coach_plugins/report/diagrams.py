"""Scenarios as the events of a sequence diagram, and their launches as lines of text."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from coach_plugins.masking import MASK, shown_settings
from coach_plugins.report.secrets import Secrets, is_secret
from coverage_coach import START_UP, Field, Grammar, Message, Record
from coverage_coach.commands import counted

#: Nobody reads further, and one long session must not fill the page.
MOST_EVENTS = 400
SHOWN_BYTES = 200


class Event(NamedTuple):
    kind: str
    connection: str
    text: str
    #: Paths and values, or the lines of a new config.
    details: tuple[tuple[str, str], ...] = ()


class StoredReply(NamedTuple):
    step: int
    connection: str
    data: bytes
    size: int


class _Packet(NamedTuple):
    message: Message
    text: str
    fields: tuple[tuple[str, str], ...]
    is_opening: bool


def _value(field: Field) -> str:
    if isinstance(field.value, int):
        return str(field.value)
    if is_secret(field):
        return MASK
    start = field.value[:SHOWN_BYTES]
    text = start.decode(errors="replace")
    shown = text if text.isprintable() and "\ufffd" not in text else f"hex {start.hex()}"
    return shown if start == field.value else f"{shown}… ({counted(len(field.value), 'byte')})"


def _file(file: Record) -> str:
    size = len(file["hex"]) // 2 if "hex" in file else len(file["text"].encode())
    return (
        f"{file['name']} ({', '.join(filter(None, (file.get('format'), counted(size, 'byte'))))})"
    )


def _fault(fault: Record) -> str:
    error = f" with {fault['errno']}" if fault.get("errno") else ""
    return f"call {fault.get('nth', 1)} of {fault['function']}() fails{error}"


def _words(step: Record) -> str:
    """For any step but a send."""
    secured = " over TLS" if step.get("tls") is not None else ""
    match step["step"]:
        case "open":
            listener = f" to listener {step['listener']}" if "listener" in step else ""
            return f"connects{listener}{secured}"
        case "accept":
            return f"the server dials this peer{secured}"
        case "stall":
            return "stops reading" if step.get("stalled", True) else "reads again"
        case "close":
            return "resets the connection" if step.get("how") == "reset" else "closes"
        case "wait":
            return f"{step['seconds']:,} s later"
        case "signal":
            return str(step["name"])
        case "reconfigure":
            return "the config is rewritten"
        case "write":
            return f"{_file(step['file'])} is written"
        case "fault":
            return f"in the next step, {_fault(step)}"
        case kind:
            return str(kind)


class Diagrams:
    """Scenarios share most of their steps and settings, so each is stored once, by number."""

    def __init__(self, grammar: Grammar, secrets: Secrets) -> None:
        self._grammar, self._secrets = grammar, secrets
        self._events: dict[Event, int] = {}
        self._settings: dict[tuple[str, str], int] = {}
        self._packets: dict[str, _Packet] = {}
        self._decoded: dict[tuple[bytes, str], list[_Packet]] = {}
        self._drawn: dict[str, tuple[list[int], list[int]]] = {}

    def draw(self, identity: str, record: str, replies: Sequence[StoredReply]) -> None:
        scenario = json.loads(record)
        numbers: list[int] = []
        for event in self._play(scenario, replies):
            if full := len(numbers) == MOST_EVENTS:
                event = Event("cut", "", "the rest is left out; a replay prints it all")
            numbers.append(self._events.setdefault(event, len(self._events)))
            if full:
                break
        self._drawn[identity] = self.launch(scenario["launch"]), numbers

    def launch(self, launch: Record) -> list[int]:
        lines = list(shown_settings(launch))
        lines += (("files", _file(file)) for file in launch.get("files", ()))
        if fault := launch.get("fault"):
            lines.append(("fault", _fault(fault)))
        return [self._settings.setdefault(line, len(self._settings)) for line in lines]

    def data(self) -> Record:
        scrub = self._secrets.scrub
        return {
            "events": [
                (kind, connection, scrub(text), [(path, scrub(value)) for path, value in details])
                for kind, connection, text, details in self._events
            ],
            "settings": [(part, scrub(text)) for part, text in self._settings],
            "drawn": self._drawn,
        }

    def _play(self, scenario: Record, replies: Sequence[StoredReply]) -> Iterator[Event]:
        after = defaultdict(list)
        for reply in replies:
            after[reply.step].append(reply)
        openings: dict[str, _Packet] = {}
        received: defaultdict[str, bytes] = defaultdict(bytes)
        shutdown = {"step": "signal", "name": "SIGTERM ends the scenario"}
        steps: list[Record] = [{}, *scenario.get("steps", ()), shutdown]
        for number, step in enumerate(steps, START_UP):
            match step:
                case {"step": "send", "connection": name}:
                    yield self._send(step, openings, received[name])
                case {"step": "reconfigure"}:
                    lines = (("", text) for _, text in shown_settings(step))
                    yield Event("reconfigure", "", _words(step), tuple(lines))
                case {"step": kind}:
                    if kind in ("open", "accept"):
                        received.pop(step["connection"], None)
                    yield Event(kind, step.get("connection", ""), _words(step))
            for reply in after.get(number, ()):
                received[reply.connection] += reply.data
                yield from self._replies(reply, openings.get(reply.connection))

    def _send(self, step: Record, openings: dict[str, _Packet], received: bytes) -> Event:
        name, packet = step["connection"], self._packet(Message(**step["message"]))
        if packet.is_opening:
            openings[name] = packet
        text, fields = packet.text, packet.fields
        # A message may echo a value from the server, so its fields are those that went out.
        sent = self._grammar.encode(packet.message, received)
        if sent != self._grammar.encode(packet.message):
            fields = self._decode(sent, openings.get(name))[0].fields
        if "times" in step:
            text += f" ({step['times']:,} times)"
        if "split_at" in step:
            text += f" (split after {counted(step['split_at'], 'byte')})"
        return Event("send", name, text, fields)

    def _replies(self, reply: StoredReply, opening: _Packet | None) -> Iterator[Event]:
        name = reply.connection
        if not reply.size:
            yield Event("closed", name, "the server closes it")
            return
        packets = self._decode(reply.data, opening)
        cut_short = reply.size > len(reply.data)
        for packet in packets[:-1] if cut_short else packets:
            yield Event("reply", name, packet.text, packet.fields)
        if cut_short:
            yield Event("reply", name, f"… {counted(reply.size, 'byte')} in all")

    def _decode(self, data: bytes, opening: _Packet | None) -> list[_Packet]:
        key = data, opening.text if opening else ""
        if key not in self._decoded:
            messages = self._grammar.decode(data, opening.message if opening else None)
            self._decoded[key] = list(map(self._packet, messages))
        return self._decoded[key]

    def _packet(self, message: Message) -> _Packet:
        grammar, key = self._grammar, f"{message.kind} {message.fields}"
        if key not in self._packets:
            fields = tuple(
                (field.path, _value(field))
                for field in grammar.fields(message)
                if field.value and not field.computed
            )
            described = grammar.describe(message)
            self._packets[key] = _Packet(message, described, fields, grammar.is_opening(message))
        return self._packets[key]
