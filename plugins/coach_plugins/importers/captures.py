"""Turns what the clients in a capture sent into a scenario. Their addresses are not kept."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from string import ascii_lowercase

from attrs import frozen

from coach_plugins.importers.clients import OTHER_TRAFFIC, Flow, Recogniser, Unread
from coach_plugins.importers.connections import connections_in
from coach_plugins.importers.frames import frames_in
from coach_plugins.importers.limits import Unusable
from coach_plugins.importers.segments import FIN, LINK_TYPES, Dissector, Segment
from coverage_coach import (
    Close,
    Grammar,
    Input,
    Message,
    Open,
    Scenario,
    Send,
    Skipped,
    Step,
    Subject,
)

#: For one scenario, which has to play in seconds. Further clients go into another.
MAX_CLIENTS, MAX_MESSAGES, MAX_BYTES = 250, 50_000, 16 << 20
#: Connections that are left out for one reason are named up to this many.
_NAMED = 3
_AFTER_ALL = 2**63


@frozen
class _Client:
    flow: Flow
    #: Each with the frame that completed it.
    messages: Sequence[tuple[int, Message]]
    size: int


def read_capture(name: str, content: bytes, subject: Subject) -> list[Input | Skipped]:
    foreign_links: Counter[int] = Counter()
    connections = connections_in(_segments(content, foreign_links))
    recogniser = Recogniser(subject.grammar)
    clients, unread = [], []
    for found in recogniser.clients(connections):
        if isinstance(found, Unread):
            unread.append(found)
            continue
        client, cut = _decoded(found, subject.grammar, recogniser)
        clients += [client] if client.messages else []
        unread += [Unread(found, cut)] if cut else []
    if clients:
        unread = [each for each in unread if each.why != OTHER_TRAFFIC]
    problems = list(_summaries(unread))
    problems += (
        f"link type {link_type} is not supported ({count:,} frames)"
        for link_type, count in foreign_links.items()
    )
    if not clients:
        raise Unusable("; ".join(problems) or "it holds no data sent over TCP")
    groups = list(_grouped(clients))
    inputs = [
        Input(
            f"{name} (part {number:0{len(str(len(groups)))}})" if len(groups) > 1 else name,
            Scenario(subject.target.baseline(), _steps(group)),
        )
        for number, group in enumerate(groups, 1)
    ]
    return [*inputs, *(Skipped(f"{name} (in part)", problem) for problem in problems)]


def _segments(content: bytes, foreign_links: Counter[int]) -> Iterator[tuple[int, Segment]]:
    dissector = Dissector()
    for number, (link_type, frame) in enumerate(frames_in(content), 1):
        if link_type not in LINK_TYPES:
            foreign_links[link_type] += 1
        elif segment := dissector.segment(link_type, frame):
            yield number, segment


def _decoded(flow: Flow, grammar: Grammar, recogniser: Recogniser) -> tuple[_Client, str]:
    """The client, and why it is cut short, if it is."""
    stream = flow.stream
    messages = grammar.decode(bytes(stream.data[:MAX_BYTES]))
    cut = ""
    if len(stream.data) > MAX_BYTES or len(messages) > MAX_MESSAGES:
        cut = f"is used up to the limit of {MAX_MESSAGES:,} messages or {MAX_BYTES >> 20} MiB"
    elif stream.has_gap:
        cut = "lacks bytes that were not captured, and is used up to the gap"
    if cut and not recogniser.is_well_formed(messages[-1]):
        messages.pop()
    timed, size = [], 0
    for message in messages[:MAX_MESSAGES]:
        size += len(grammar.encode(message))
        timed.append((stream.frame_with(size), message))
    return _Client(flow, timed, size), cut


def _summaries(unread: Iterable[Unread]) -> Iterator[str]:
    by_reason: dict[str, list[Flow]] = {}
    for flow, why in unread:
        by_reason.setdefault(why, []).append(flow)
    for why, flows in by_reason.items():
        more = f", and {len(flows) - _NAMED:,} more" if len(flows) > _NAMED else ""
        subject = "a stream" if len(flows) == 1 else f"each of {len(flows):,} streams"
        yield f"{subject} {why} ({', '.join(map(str, flows[:_NAMED]))}{more})"


def _grouped(clients: Sequence[_Client]) -> Iterator[list[_Client]]:
    group: list[_Client] = []
    messages = size = 0
    for client in clients:
        messages, size = messages + len(client.messages), size + client.size
        if len(group) == MAX_CLIENTS or messages > MAX_MESSAGES or size > MAX_BYTES:
            yield group
            group, messages, size = [], len(client.messages), client.size
        group.append(client)
    yield group


def _steps(clients: Sequence[_Client]) -> tuple[Step, ...]:
    """In the order in which the server would have seen them. No time passes between them."""
    timed: list[tuple[int, Step]] = []
    for number, client in enumerate(clients):
        lap, letter = divmod(number, len(ascii_lowercase))
        name = f"{ascii_lowercase[letter]}{lap or ''}"
        flow = client.flow
        timed.append((flow.connection.first_frame, Open(name)))
        timed += ((frame, Send(name, message)) for frame, message in client.messages)
        frame, flag = flow.sender.closing or flow.receiver.closing or (_AFTER_ALL, FIN)
        is_orderly = flag & FIN or not flow.sender.closing
        timed.append((max(frame, timed[-1][0]), Close(name, "drain" if is_orderly else "reset")))
    return tuple(step for _, step in sorted(timed, key=lambda pair: pair[0]))
