"""One end of a TLS connection, in memory: the caller moves the bytes."""

from contextlib import suppress
from functools import lru_cache
from typing import Any

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.bindings.openssl.binding import Binding
from cryptography.hazmat.primitives.serialization import load_pem_private_key
from OpenSSL import SSL

from coverage_coach import CoachError, Tls

#: A context takes about as long to make as a handshake. An adapter has some hundred settings.
CACHED_CONTEXTS = 512

#: The most plaintext that one TLS record holds.
RECORD_SIZE = 16384


class TlsEndpoint:
    """After a failed handshake or a broken record it sends its alert and then stays silent.

    Making one raises CoachError if the certificate or key cannot be used.
    """

    def __init__(self, tls: Tls, server_side: bool) -> None:
        self._connection = SSL.Connection(_context(tls, server_side))
        self._queued: list[bytes] = []
        self._established = False
        self._ended = False
        if server_side:
            self._connection.set_accept_state()
        else:
            self._connection.set_connect_state()
            self.feed(b"")

    def feed(self, ciphertext: bytes) -> bytes:
        """Take bytes from the socket, and return the plaintext that became readable."""
        if self._ended:
            return b""
        if ciphertext:
            self._connection.bio_write(ciphertext)
        records = []
        try:
            if not self._established:
                self._connection.do_handshake()
                self._established = True
                self._flush()
            while True:
                records.append(self._connection.recv(RECORD_SIZE))
        except SSL.WantReadError:
            pass
        except SSL.Error:
            self._ended = True
        return b"".join(records)

    def write(self, plaintext: bytes) -> None:
        """Send as one record where it fits, once the handshake is done."""
        if plaintext and not self._ended:
            self._queued.append(plaintext)
            if self._established:
                self._flush()

    def outgoing(self) -> bytes:
        """The ciphertext to put on the socket."""
        pieces: list[bytes] = []
        with suppress(SSL.WantReadError):
            while not pieces or len(pieces[-1]) == RECORD_SIZE:
                pieces.append(self._connection.bio_read(RECORD_SIZE))
        return b"".join(pieces)

    def shutdown(self) -> None:
        """Send close_notify. What the other end still sends can be read."""
        with suppress(SSL.Error):
            self._connection.shutdown()

    def _flush(self) -> None:
        with suppress(SSL.Error):  # as on a closed socket, a write after the end is lost
            for plaintext in self._queued:
                self._connection.sendall(plaintext)
        self._queued.clear()


@lru_cache(CACHED_CONTEXTS)
def _context(tls: Tls, server_side: bool) -> SSL.Context:
    context = _PskContext(tls, server_side) if tls.psk else SSL.Context(SSL.TLS_METHOD)
    if tls.max_version == "1.2":
        context.set_max_proto_version(SSL.TLS1_2_VERSION)
    # Connections that share a context must not resume each other's sessions.
    context.set_session_cache_mode(SSL.SESS_CACHE_OFF)
    if tls.certificate or tls.key:
        _present(context, tls)
    if server_side and tls.ocsp_response:
        context.set_ocsp_server_callback(lambda _connection, _data: tls.ocsp_response)
    if tls.psk and not tls.certificate:
        # The suites with finite-field Diffie-Hellman cost milliseconds and add nothing.
        context.set_cipher_list(b"PSK:!kDHEPSK:!kRSAPSK:!eNULL")
    return context


def _present(context: SSL.Context, tls: Tls) -> None:
    try:
        leaf, *chain = x509.load_pem_x509_certificates(tls.certificate.encode())
        key: Any = load_pem_private_key(tls.key.encode(), password=None)
        context.use_certificate(leaf)
        for certificate in chain:
            context.add_extra_chain_cert(certificate)
        context.use_privatekey(key)
        context.check_privatekey()
    except (ValueError, TypeError, UnsupportedAlgorithm, SSL.Error) as error:
        raise CoachError(
            f"a TLS step needs a PEM certificate with its unencrypted PEM key: {error}"
        ) from error


class _PskContext(SSL.Context):
    """pyOpenSSL has no call for pre-shared keys, but the bindings beneath it do."""

    def __init__(self, tls: Tls, server_side: bool) -> None:
        super().__init__(SSL.TLS_METHOD)
        ffi: Any = Binding.ffi
        lib: Any = Binding().lib
        identity = tls.psk_identity.encode(errors="surrogateescape") + b"\0"

        def give_key(_ssl: Any, _identity: Any, key: Any, room: int) -> int:
            ffi.memmove(key, tls.psk, min(room, len(tls.psk)))
            return min(room, len(tls.psk))

        def give_both(ssl: Any, _hint: Any, name: Any, name_room: int, key: Any, room: int) -> int:
            if len(identity) > name_room:
                return 0
            ffi.memmove(name, identity, len(identity))
            return give_key(ssl, name, key, room)

        # OpenSSL keeps only the callback's address, so the context must keep it alive.
        if server_side:
            signature = "unsigned (*)(SSL *, char *, unsigned char *, unsigned)"
            self._callback = ffi.callback(signature, give_key)
            lib.SSL_CTX_set_psk_server_callback(self._context, self._callback)
        else:
            signature = "unsigned (*)(SSL *, char *, char *, unsigned, unsigned char *, unsigned)"
            self._callback = ffi.callback(signature, give_both)
            lib.SSL_CTX_set_psk_client_callback(self._context, self._callback)
