import contextlib
import ssl

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from OpenSSL import SSL

from coach_plugins.tls import OcspAnswer, TlsEndpoint, authority, issue, ocsp_response
from coverage_coach import CoachError, Tls

SERVER = issue("localhost", ("localhost",))


def presenting(identity, **more):
    return Tls(identity.certificate, identity.key, **more)


def shuttle(client, server, piece=1 << 30):
    """Move bytes until both are quiet. Returns what the server and the client read."""
    read = {client: b"", server: b""}
    for _ in range(5):
        for sender, receiver in ((client, server), (server, client)):
            data = sender.outgoing()
            for at in range(0, len(data), piece):
                read[receiver] += receiver.feed(data[at : at + piece])
    return read[server], read[client]


def greet(client_tls, server_tls, piece=1 << 30, payload=b"ping"):
    client, server = TlsEndpoint(client_tls, False), TlsEndpoint(server_tls, True)
    client.write(payload)
    server.write(b"pong")
    return shuttle(client, server, piece)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.sampled_from(["1.2", "1.3"]), st.integers(1, 20_000), st.integers(0, 70_000))
def test_early_writes_arrive_however_the_stream_is_cut(version, piece, size):
    payload = bytes(range(256)) * (size // 256)
    result = greet(Tls(max_version=version), presenting(SERVER), piece, payload)
    assert result == (payload, b"pong")


@pytest.mark.parametrize("version", ["1.2", "1.3"])
def test_only_the_same_pre_shared_key_connects(version):
    right = Tls(psk_identity="alice", psk=b"0123456789abcdef", max_version=version)
    wrong = Tls(psk_identity="alice", psk=b"fedcba9876543210", max_version=version)
    assert greet(right, right) == (b"ping", b"pong")
    assert greet(wrong, right) == (b"", b"")


@pytest.mark.parametrize("server_side", [False, True])
def test_an_end_that_got_nonsense_stays_silent(server_side):
    end = TlsEndpoint(presenting(SERVER), server_side)
    assert end.feed(b"this is no TLS record") == b""
    end.outgoing()
    end.write(b"lost")
    end.shutdown()
    assert (end.feed(b"more"), end.outgoing()) == (b"", b"")


def test_replies_are_still_read_after_shutdown():
    client, server = TlsEndpoint(Tls(), False), TlsEndpoint(presenting(SERVER), True)
    shuttle(client, server)
    server.write(b"last words")
    client.shutdown()
    assert client.outgoing()
    assert client.feed(server.outgoing()) == b"last words"


def test_the_standard_library_accepts_the_client_certificate(tmp_path):
    (tmp_path / "server.pem").write_text(SERVER.certificate + SERVER.key)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "server.pem")
    context.load_verify_locations(cadata=authority().certificate)
    context.verify_mode = ssl.CERT_REQUIRED
    incoming, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
    server = context.wrap_bio(incoming, outgoing, server_side=True)
    client = TlsEndpoint(presenting(issue("alice")), False)
    client.write(b"ping")
    for _ in range(2):
        incoming.write(client.outgoing())
        with contextlib.suppress(ssl.SSLWantReadError):
            server.do_handshake()
        client.feed(outgoing.read())
    assert server.read() == b"ping"
    assert (("commonName", "alice"),) in server.getpeercert()["subject"]


@pytest.mark.parametrize("answer", OcspAnswer)
def test_a_server_staples_its_response(answer):
    response, seen = ocsp_response(SERVER, answer), []
    context = SSL.Context(SSL.TLS_METHOD)
    context.set_ocsp_client_callback(lambda _connection, data, _: seen.append(data) or True)
    client = SSL.Connection(context)
    client.set_connect_state()
    client.request_ocsp()
    server = TlsEndpoint(presenting(SERVER, ocsp_response=response), True)
    with contextlib.suppress(SSL.WantReadError):
        client.do_handshake()
    server.feed(client.bio_read(1 << 16))
    client.bio_write(server.outgoing())
    client.do_handshake()
    assert seen == [response]


@pytest.mark.parametrize(
    "tls",
    [Tls("nonsense", SERVER.key), Tls(SERVER.certificate), Tls(SERVER.certificate, issue("x").key)],
)
def test_an_unusable_certificate_is_bad_input(tls):
    with pytest.raises(CoachError, match="PEM certificate"):
        TlsEndpoint(tls, False)
