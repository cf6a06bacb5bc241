"""A WebSocket client (RFC 6455) that is free to break the rules, which libraries are not."""

from collections.abc import Iterator, Mapping
from random import Random

from coverage_coach import Framing

CONTINUATION, TEXT, BINARY, CLOSE, PING, PONG = 0, 1, 2, 8, 9, 10
FINAL = MASKED = 0x80

#: The page from which a well-behaved client says that it comes.
ORIGIN = "http://localhost"

_MASK = b"mask"
#: How many bytes follow with the real length, when the length field holds these values.
_LONG_LENGTHS = {126: 2, 127: 8}

#: The shares of random framings with a changed request, and with frames of their own.
_ODD_REQUEST, _ODD_FRAMES = 0.4, 0.5

_REQUEST_LINES = (
    *("HEAD / HTTP/1.1", "POST / HTTP/1.1", "GET /a?b=c HTTP/1.0", "\r\nGET  /  HTTP/1.1"),
    *("GET / HTTP/2", "GET / HTTP/1.x", "GET / FTP/1.1", "GET /", "GET", " / HTTP/1.1"),
    *("GET /\x7f HTTP/1.1", "G\x01T / HTTP/1.1", "GET / HTTP/1.1 x"),
)
_VALUES = (
    *("", "x", "8", "keep-alive, {}", "{}, keep-alive", "{} \t", "\t{}", "{}\r\n folded"),
    *("a\tb\u00e9", "\x7f", "x" * 20 + "\x01", "x" * 5000),
)
_EXTRA_HEADERS = (
    *(f"Origin: {ORIGIN}", "Origin: http://elsewhere.invalid", "X-Forwarded-For: 192.0.2.1"),
    *("Sec-WebSocket-Extensions: permessage-deflate", "No colon", ": no name", "Bad name: x"),
    "\r\n".join(["X: x"] * 120),
)


def frame(payload: bytes, first_byte: int = FINAL | BINARY, masked: bool = True) -> bytes:
    size = len(payload)
    code = size if size < 126 else 126 if size < 1 << 16 else 127
    length = size.to_bytes(_LONG_LENGTHS[code]) if code in _LONG_LENGTHS else b""
    if not masked:
        return bytes((first_byte, code)) + length + payload
    return bytes((first_byte, MASKED | code)) + length + _MASK + _toggled(payload, _MASK)


def _toggled(payload: bytes, mask: bytes) -> bytes:
    size = len(payload)
    key = (mask * (size // len(mask) + 1))[:size]
    return (int.from_bytes(payload) ^ int.from_bytes(key)).to_bytes(size)


def whole_frames(data: bytes, at: int = 0) -> Iterator[tuple[int, bytes, int]]:
    """Each as its first byte, its payload without the mask, and where it ends."""
    while at + 2 <= len(data):
        code = data[at + 1] & ~MASKED
        mask_at = at + 2 + _LONG_LENGTHS.get(code, 0)
        start = mask_at + (len(_MASK) if data[at + 1] & MASKED else 0)
        end = start + (int.from_bytes(data[at + 2 : mask_at]) if code in _LONG_LENGTHS else code)
        if end > len(data):
            return
        payload, mask = data[start:end], data[mask_at:start]
        yield data[at], _toggled(payload, mask) if mask else payload, end
        at = end


class WebSocketEnd:
    """Takes the messages out of what a server sends: its HTTP response, and then frames."""

    def __init__(self) -> None:
        self._unread = b""
        self._upgraded = False

    def feed(self, data: bytes) -> bytes:
        self._unread += data
        if not self._upgraded:
            head, blank_line, rest = self._unread.partition(b"\r\n\r\n")
            if not blank_line or head.split()[1:2] != [b"101"]:
                return b""
            self._unread, self._upgraded = rest, True
        frames = list(whole_frames(self._unread))
        self._unread = self._unread[frames[-1][2] if frames else 0 :]
        return b"".join(payload for first_byte, payload, _ in frames if first_byte & 0x0F < CLOSE)


def websocket(subprotocol: str, rng: Random, plain: bool = False) -> Framing:
    """A random way to begin, often a wrong one; with `plain`, the simplest that works."""
    headers = {
        "Host": "localhost",
        "Upgrade": "websocket",
        "Connection": "Upgrade",
        "Sec-WebSocket-Key": "Y292ZXJhZ2UtY29hY2gtMQ==",
        "Sec-WebSocket-Version": "13",
        "Sec-WebSocket-Protocol": subprotocol,
    }
    request = _request("GET / HTTP/1.1", headers)
    if not plain and rng.random() < _ODD_REQUEST:
        return Framing(upgrade=_odd_request(request, headers, rng))
    count = rng.randint(1, 2) if not plain and rng.random() < _ODD_FRAMES else 0
    frames = tuple(piece for _ in range(count) for piece in _odd_frame(rng))
    return Framing(upgrade=request, frames=frames)


def _request(line: str, headers: Mapping[str, str], *extra: str) -> str:
    lines = (line, *(f"{name}: {value}" for name, value in headers.items()), *extra)
    return "\r\n".join(lines) + "\r\n\r\n"


def _odd_request(request: str, headers: Mapping[str, str], rng: Random) -> str:
    line, name = request.partition("\r\n")[0], rng.choice(list(headers))
    at = rng.randrange(1, len(request))
    match rng.randrange(8):
        case 0:
            return _request(rng.choice(_REQUEST_LINES), headers)
        case 1:
            return _request(line, {key: value for key, value in headers.items() if key != name})
        case 2 | 3:
            return _request(line, {**headers, name: rng.choice(_VALUES).format(headers[name])})
        case 4 | 5:
            return _request(line, headers, rng.choice(_EXTRA_HEADERS))
        case 6:
            return request[:at]
    bare = request.replace("\r\n", "\n")
    return rng.choice((bare, f"\n{bare}", request + "body", request.replace("\r\n", "\r", 1)))


def _odd_frame(rng: Random) -> tuple[bytes, ...]:
    """A frame that carries no message, at times in two pieces."""
    opcode = rng.choice((PING, PING, PING, PONG, CLOSE, CLOSE, BINARY, CONTINUATION, TEXT, 3, 11))
    flags = rng.choice((*[FINAL] * 6, 0, FINAL | 0x40))
    size = 0 if opcode < CLOSE else rng.choice((0, 1, 2, 2, 5, 125, 126))
    # A close frame starts with a status code: this is that of a normal closure.
    whole = frame((b"\x03\xe8" + b"x" * size)[:size], flags | opcode, masked=rng.random() < 0.9)
    if rng.random() < 0.08:
        whole = (
            bytes((FINAL | BINARY, MASKED | 127))
            + (1 << rng.choice((17, 31, 63))).to_bytes(8)
            + _MASK
        )
    cut = rng.randrange(1, len(whole))
    return (whole[:cut], whole[cut:]) if rng.random() < 0.3 else (whole,)
