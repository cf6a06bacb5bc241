"""Takes a client's bytes out of their WebSocket frames (RFC 6455)."""

import re

from coach_plugins.importers.stream import Stream

_UPGRADE = re.compile(rb"^upgrade:[ \t]*websocket", re.IGNORECASE | re.MULTILINE)
_END_OF_HEADERS = b"\r\n\r\n"
_COMPRESSED, _CONTROL, _MASKED = 0x40, 0x08, 0x80
#: These two lengths announce a longer length field.
_LENGTH_BYTES = {126: 2, 127: 8}


def unwrapped(stream: Stream) -> Stream:
    """The stream itself if it is no WebSocket. A compressed message counts as missing."""
    data = stream.data
    headers_end = data.find(_END_OF_HEADERS) if data.startswith(b"GET ") else -1
    if headers_end < 0 or not _UPGRADE.search(data, 0, headers_end):
        return stream
    inner, position = Stream(), headers_end + len(_END_OF_HEADERS)
    while position + 2 <= len(data) and not data[position] & _COMPRESSED:
        kind, size = data[position], data[position + 1] & ~_MASKED
        mask_at = position + 2 + _LENGTH_BYTES.get(size, 0)
        start = mask_at + (4 if data[position + 1] & _MASKED else 0)
        if size in _LENGTH_BYTES:
            size = int.from_bytes(data[position + 2 : mask_at])
        if start + size > len(data):
            break
        position = start + size
        if not kind & _CONTROL:
            payload = _unmasked(data[start:position], data[mask_at:start])
            inner.add(len(inner.data), payload, stream.frame_with(position))
    if stream.has_gap or position < len(data):
        inner.end = len(inner.data) + 1
    return inner


def _unmasked(payload: bytearray, mask: bytearray) -> bytes:
    size = len(payload)
    key = (mask * (size // 4 + 1))[:size]
    return (int.from_bytes(payload) ^ int.from_bytes(key)).to_bytes(size)
