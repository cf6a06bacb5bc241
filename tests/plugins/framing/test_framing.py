"""WebSocket framing against the `websockets` library, and PROXY headers against their layout."""

from random import Random

import pytest
from websockets.server import ServerProtocol

from coach_plugins.framing import WebSocketEnd, frame, proxy_header, websocket

SIZES = [1, 125, 126, 65535, 65536]


@pytest.fixture
def server():
    server = ServerProtocol(subprotocols=["mqtt"])
    server.receive_data(websocket("mqtt", Random(0), plain=True).upgrade.encode())
    (request,) = server.events_received()
    response = server.accept(request)
    assert response.status_code == 101
    server.send_response(response)
    return server


@pytest.mark.parametrize("size", SIZES)
def test_a_server_reads_what_is_framed(server, size):
    payload = Random(size).randbytes(size)
    server.receive_data(frame(payload))
    assert [each.data for each in server.events_received()] == [payload]


@pytest.mark.parametrize("seed", range(5))
def test_messages_come_out_whole_however_the_stream_is_cut(server, seed):
    rng = Random(seed)
    payloads = [rng.randbytes(size) for size in rng.sample(SIZES, 3)]
    for payload in payloads:
        server.send_ping(b"no message")
        server.send_binary(payload)
    stream, end, read = b"".join(server.data_to_send()), WebSocketEnd(), b""
    while stream:
        size = rng.choice((1, 2, 3, 100, 30000))
        read, stream = read + end.feed(stream[:size]), stream[size:]
    assert read == b"".join(payloads)


def test_the_body_of_a_refusal_is_no_message():
    assert WebSocketEnd().feed(b"HTTP/1.1 400 Bad Request\r\n\r\n\x82\x01x") == b""


def test_plain_proxy_headers():
    text, binary = (proxy_header(version, Random(0), plain=True) for version in (1, 2))
    assert text == b"PROXY TCP4 192.0.2.1 192.0.2.2 40000 443\r\n"
    assert binary.hex(" ", 4).split() == [
        *("0d0a0d0a", "000d0a51", "5549540a", "2111000c", "c0000201", "c0000202", "9c4001bb")
    ]


@pytest.mark.parametrize(
    "make",
    [lambda r: websocket("mqtt", r), lambda r: proxy_header(1, r), lambda r: proxy_header(2, r)],
)
def test_random_framings_vary_and_follow_their_seed(make):
    made = [make(Random(seed)) for seed in range(500)]
    assert made == [make(Random(seed)) for seed in range(500)]
    assert len(set(made)) > 30
