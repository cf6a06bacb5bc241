"""Just enough DER for the structures that `cryptography` cannot write reproducibly."""

INTEGER, BIT_STRING, OCTET_STRING, OBJECT_ID, ENUMERATED = 0x02, 0x03, 0x04, 0x06, 0x0A
SEQUENCE, EXPLICIT_0 = 0x30, 0xA0


def element(tag: int, *contents: bytes) -> bytes:
    body = b"".join(contents)
    if len(body) < 0x80:
        return bytes([tag, len(body)]) + body
    length = len(body).to_bytes((len(body).bit_length() + 7) // 8)
    return bytes([tag, 0x80 | len(length)]) + length + body


def natural(value: int) -> bytes:
    return element(INTEGER, value.to_bytes(value.bit_length() // 8 + 1))
