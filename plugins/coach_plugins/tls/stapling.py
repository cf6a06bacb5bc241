"""OCSP responses (RFC 6960) for a server to staple to its handshake."""

from enum import StrEnum
from functools import cache

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509 import ocsp

from coach_plugins.tls import der
from coach_plugins.tls.certificates import (
    EXPIRED_AT,
    VALID_FROM,
    VALID_UNTIL,
    Identity,
    authority,
)

_BASIC_RESPONSE = der.element(der.OBJECT_ID, bytes.fromhex("2b0601050507300101"))
_ECDSA_WITH_SHA256 = der.element(der.OBJECT_ID, bytes.fromhex("2a8648ce3d040302"))
_GENERALIZED_TIME = "%Y%m%d%H%M%SZ"


class OcspAnswer(StrEnum):
    GOOD = "good"
    REVOKED = "revoked"
    UNKNOWN = "unknown"
    EXPIRED = "expired"
    #: Good, but not signed with the authority's key.
    FORGED = "forged"
    #: The responder's refusal, with no status in it.
    TRY_LATER = "try later"
    #: A sound envelope around bytes that are no response.
    GARBAGE = "garbage"


@cache
def ocsp_response(subject: Identity, answer: OcspAnswer) -> bytes:
    """What `authority()` says about `subject`, as DER."""
    if answer is OcspAnswer.TRY_LATER:
        return _envelope(ocsp.OCSPResponseStatus.TRY_LATER)
    body = b"garbage" if answer is OcspAnswer.GARBAGE else _signed_status(subject, answer)
    typed = der.element(der.SEQUENCE, _BASIC_RESPONSE, der.element(der.OCTET_STRING, body))
    return _envelope(ocsp.OCSPResponseStatus.SUCCESSFUL, der.element(der.EXPLICIT_0, typed))


def _envelope(status: ocsp.OCSPResponseStatus, *rest: bytes) -> bytes:
    return der.element(der.SEQUENCE, der.element(der.ENUMERATED, bytes([status.value])), *rest)


def _signed_status(subject: Identity, answer: OcspAnswer) -> bytes:
    issuer = authority()
    revoked = answer is OcspAnswer.REVOKED
    statuses = {
        OcspAnswer.REVOKED: ocsp.OCSPCertStatus.REVOKED,
        OcspAnswer.UNKNOWN: ocsp.OCSPCertStatus.UNKNOWN,
    }
    draft = (
        ocsp.OCSPResponseBuilder()
        .add_response(
            cert=subject.parsed,
            issuer=issuer.parsed,
            algorithm=hashes.SHA1(),
            cert_status=statuses.get(answer, ocsp.OCSPCertStatus.GOOD),
            this_update=VALID_FROM,
            next_update=EXPIRED_AT if answer is OcspAnswer.EXPIRED else VALID_UNTIL,
            revocation_time=VALID_FROM if revoked else None,
            revocation_reason=x509.ReasonFlags.key_compromise if revoked else None,
        )
        .responder_id(ocsp.OCSPResponderEncoding.NAME, issuer.parsed)
        .sign(issuer.signer, hashes.SHA256())
    )
    # The library stamps the real time and signs with a random nonce; both are redone here.
    status = draft.tbs_response_bytes.replace(
        draft.produced_at_utc.strftime(_GENERALIZED_TIME).encode(),
        VALID_FROM.strftime(_GENERALIZED_TIME).encode(),
    )
    signer = subject.signer if answer is OcspAnswer.FORGED else issuer.signer
    signature = signer.sign(status, ec.ECDSA(hashes.SHA256(), deterministic_signing=True))
    chain = der.element(der.SEQUENCE, issuer.parsed.public_bytes(serialization.Encoding.DER))
    return der.element(
        der.SEQUENCE,
        status,
        der.element(der.SEQUENCE, _ECDSA_WITH_SHA256),
        der.element(der.BIT_STRING, b"\0", signature),
        der.element(der.EXPLICIT_0, chain),
    )
