"""Certificates for tests. Every key follows from a name, so none of them is a secret.

The same arguments give the same bytes in any process: scenarios are addressed by their content.
"""

import base64
import hashlib
import ipaddress
import math
import textwrap
from datetime import UTC, datetime, timedelta
from functools import cache

from attrs import field, frozen
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import NameOID

from coach_plugins.tls import der
from coverage_coach import EPOCH

NOW = datetime.fromtimestamp(EPOCH, UTC)

#: Wide enough for the real clock, and for any amount of waiting on the virtual one.
VALID_FROM = NOW - timedelta(days=30 * 365)
VALID_UNTIL = NOW + timedelta(days=200 * 365)

#: What has expired did so before the real present too, so it is expired on either clock.
EXPIRED_AT = VALID_FROM + timedelta(days=365)


@frozen
class Identity:
    """A certificate and its private key, as PEM."""

    certificate: str
    key: str = field(repr=False)
    parsed: x509.Certificate = field(eq=False, repr=False)
    signer: ec.EllipticCurvePrivateKey = field(eq=False, repr=False)


@cache
def authority(name: str = "Test CA") -> Identity:
    """A self-signed certificate authority."""
    return _certify(name, None, (), VALID_UNTIL)


@cache
def issue(
    common_name: str | None,
    alt_names: tuple[str, ...] = (),
    *,
    issuer: Identity | None = None,
    expired: bool = False,
) -> Identity:
    """A certificate for a client or a server, from `authority()` unless told otherwise.

    Each alternative name is an IP address, a mail address or a host name, as its form says.
    """
    until = EXPIRED_AT if expired else VALID_UNTIL
    return _certify(common_name, issuer or authority(), alt_names, until)


@cache
def revocation_list(*revoked: Identity, issuer: Identity | None = None) -> str:
    issuer = issuer or authority()
    builder = x509.CertificateRevocationListBuilder(issuer.parsed.subject, VALID_FROM, VALID_UNTIL)
    for identity in revoked:
        entry = x509.RevokedCertificateBuilder(identity.parsed.serial_number, VALID_FROM)
        builder = builder.add_revoked_certificate(entry.build())
    signed = builder.sign(issuer.signer, hashes.SHA256(), ecdsa_deterministic=True)
    return signed.public_bytes(serialization.Encoding.PEM).decode()


@cache
def dh_parameters() -> str:
    """The group ffdhe2048, whose prime RFC 7919 defines from the digits of e."""
    terms = 400  # 400! is far above 2**1918, so the rest of the series changes no digit
    scaled_e = sum(math.perm(terms, k) for k in range(terms + 1)) * 2**1918 // math.factorial(terms)
    prime = 2**2048 - 2**1984 + (scaled_e + 560316) * 2**64 - 1
    encoded = base64.b64encode(der.element(der.SEQUENCE, der.natural(prime), der.natural(2)))
    body = textwrap.fill(encoded.decode(), 64)
    return f"-----BEGIN DH PARAMETERS-----\n{body}\n-----END DH PARAMETERS-----\n"


def _certify(
    common_name: str | None, issuer: Identity | None, alt_names: tuple[str, ...], until: datetime
) -> Identity:
    description = (common_name, issuer and issuer.certificate, alt_names, until.year)
    seed = hashlib.sha256(repr(description).encode()).digest()
    key = ec.derive_private_key(int.from_bytes(seed[:31]), ec.SECP256R1())
    attributes = [x509.NameAttribute(NameOID.ORGANIZATION_NAME, "Coverage Coach")]
    if common_name is not None:
        attributes.append(x509.NameAttribute(NameOID.COMMON_NAME, common_name))
    subject = x509.Name(attributes)
    builder = x509.CertificateBuilder(
        issuer_name=issuer.parsed.subject if issuer else subject,
        subject_name=subject,
        public_key=key.public_key(),
        serial_number=int.from_bytes(seed[:8]),
        not_valid_before=VALID_FROM.replace(tzinfo=None),
        not_valid_after=until.replace(tzinfo=None),
    ).add_extension(x509.BasicConstraints(ca=issuer is None, path_length=None), critical=True)
    if alt_names:
        names = x509.SubjectAlternativeName([_general_name(name) for name in alt_names])
        builder = builder.add_extension(names, critical=False)
    signer = issuer.signer if issuer else key
    certificate = builder.sign(signer, hashes.SHA256(), ecdsa_deterministic=True)
    pem = serialization.Encoding.PEM
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    return Identity(certificate.public_bytes(pem).decode(), private.decode(), certificate, key)


def _general_name(name: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(name))
    except ValueError:
        return x509.RFC822Name(name) if "@" in name else x509.DNSName(name)
