"""Takes a client's bytes out of their WebSocket frames (RFC 6455)."""

import re

from coach_plugins.framing.websocket import CLOSE, whole_frames
from coach_plugins.importers.stream import Stream

_UPGRADE = re.compile(rb"^upgrade:[ \t]*websocket", re.IGNORECASE | re.MULTILINE)
_END_OF_HEADERS = b"\r\n\r\n"
_COMPRESSED, _OPCODE = 0x40, 0x0F


def unwrapped(stream: Stream) -> Stream:
    """The stream itself if it is no WebSocket. A compressed message counts as missing."""
    data = stream.data
    headers_end = data.find(_END_OF_HEADERS) if data.startswith(b"GET ") else -1
    if headers_end < 0 or not _UPGRADE.search(data, 0, headers_end):
        return stream
    inner, position = Stream(), headers_end + len(_END_OF_HEADERS)
    for first_byte, payload, end in whole_frames(bytes(data), position):
        if first_byte & _COMPRESSED:
            break
        position = end
        if first_byte & _OPCODE < CLOSE:
            inner.add(len(inner.data), payload, stream.frame_with(end))
    if stream.has_gap or position < len(data):
        inner.end = len(inner.data) + 1
    return inner
