"""Headers of HAProxy's PROXY protocol, versions 1 and 2. The addresses are only ever text."""

from ipaddress import ip_address
from random import Random

#: Source and destination, from the ranges that are set aside for documentation.
_IPV4, _IPV6 = ("192.0.2.1", "192.0.2.2"), ("2001:db8::1", "2001:db8::2")
_PORTS = (40000, 443)

_SIGNATURE = b"\r\n\r\n\0\r\nQUIT\n"
_LOCAL, _PROXY = 0x20, 0x21
_ALPN, _AUTHORITY, _NOOP, _SSL = 0x01, 0x02, 0x04, 0x20
_SSL_VERSION, _SSL_NAME, _SSL_CIPHER = 0x21, 0x22, 0x23
#: The client used TLS, and showed a certificate on this connection and in this session.
_CERTIFIED = 0x07

_SPOILT = 0.4


def proxy_header(version: int, rng: Random, plain: bool = False, name: str = "client") -> bytes:
    """A random header, often a wrong one. `name` is the common name of a client that used TLS."""
    return _text_header(rng, plain) if version == 1 else _binary_header(rng, plain, name)


def _text_header(rng: Random, plain: bool) -> bytes:
    families = (("TCP4", *_IPV4), ("TCP6", *_IPV6), ("UNKNOWN", *_IPV6))
    words = ["PROXY", *(families[0] if plain else rng.choice(families)), *map(str, _PORTS)]
    if not plain and rng.random() < _SPOILT:
        at = rng.randrange(len(words))
        words[at] = rng.choice(("", "x", "0", "65536", f"{words[at]} x", "x" * 120))
    return " ".join(filter(None, words)).encode() + b"\r\n"


def _binary_header(rng: Random, plain: bool, name: str) -> bytes:
    ports = b"".join(port.to_bytes(2) for port in _PORTS)
    ipv4, ipv6 = (b"".join(ip_address(a).packed for a in pair) + ports for pair in (_IPV4, _IPV6))
    unix = b"source".ljust(108, b"\0") + b"destination".ljust(108, b"\0")
    if plain:
        return _binary(_PROXY, 0x11, ipv4)
    family, body = rng.choice(((0x11, ipv4), (0x11, ipv4), (0x21, ipv6), (0x31, unix), (0, b"")))
    command = _PROXY if family else _LOCAL
    for _ in range(rng.randint(0, 2) if family else 0):
        body += _extension(rng, name)
    match rng.randrange(5) if rng.random() < _SPOILT else None:
        case 0:
            command = rng.choice((_LOCAL, _PROXY, 0x22, 0x11))
        case 1:
            family = rng.choice((0, 0x11, 0x12, 0x21, 0x41))
        case 2:
            body = body[: rng.choice((0, 4, -1, -4, rng.randint(0, len(body))))]
        case 3:
            body += rng.choice((b"\x04", _field(_NOOP, bytes(600))))
        case 4:
            header = _binary(command, family, body)
            return rng.choice((b"x" + header[1:], header[: rng.randrange(1, len(header))]))
    return _binary(command, family, body)


def _binary(command: int, family: int, body: bytes) -> bytes:
    return _SIGNATURE + bytes([command]) + _field(family, body)


def _field(kind: int, value: bytes) -> bytes:
    return bytes([kind]) + len(value).to_bytes(2) + value


def _extension(rng: Random, name: str) -> bytes:
    if rng.random() < 0.3:
        return _field(rng.choice((_ALPN, _AUTHORITY, _NOOP)), b"localhost")
    facts = {_SSL_VERSION: "TLSv1.3", _SSL_NAME: name, _SSL_CIPHER: "TLS_AES_128_GCM_SHA256"}
    client, verify_error = rng.choice((_CERTIFIED, _CERTIFIED, 1, 0)), rng.random() < 0.1
    value = bytes([client]) + verify_error.to_bytes(4)
    value += b"".join(
        _field(key, fact.encode()) for key, fact in facts.items() if rng.random() < 0.8
    )
    return _field(_SSL, value[: rng.randrange(len(value))] if rng.random() < 0.2 else value)
