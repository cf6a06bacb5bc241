import base64
import subprocess
import sys

import pytest
from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509 import ocsp

from coach_plugins.tls import (
    OcspAnswer,
    authority,
    dh_parameters,
    issue,
    ocsp_response,
    revocation_list,
)
from coverage_coach import EPOCH


def test_another_process_makes_the_same_bytes():
    script = """
from coach_plugins.tls import *
leaf = issue("a", ("::1",))
print(leaf.certificate, leaf.key, revocation_list(leaf), ocsp_response(leaf, OcspAnswer.GOOD))
"""
    theirs = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    leaf = issue("a", ("::1",))
    response = ocsp_response(leaf, OcspAnswer.GOOD)
    assert theirs == f"{leaf.certificate} {leaf.key} {revocation_list(leaf)} {response}\n"
    assert ocsp.load_der_ocsp_response(response).produced_at_utc.year == 2000


def test_validity_and_issuer():
    valid, expired = issue("a").parsed, issue("a", expired=True).parsed
    valid.verify_directly_issued_by(authority().parsed)
    assert valid.not_valid_before_utc.timestamp() < EPOCH < valid.not_valid_after_utc.timestamp()
    assert expired.not_valid_after_utc.timestamp() < EPOCH
    with pytest.raises(ValueError, match="issuer"):
        issue("a", issuer=authority("Other")).parsed.verify_directly_issued_by(authority().parsed)


def test_alternative_names_take_their_kind_from_their_form():
    extensions = issue(None, ("*.a.test", "::1", "a@a.test")).parsed.extensions
    names = extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    assert [type(name) for name in names] == [x509.DNSName, x509.IPAddress, x509.RFC822Name]


def test_a_revocation_list_names_only_the_revoked():
    crl = x509.load_pem_x509_crl(revocation_list(issue("a")).encode())
    assert crl.is_signature_valid(authority().parsed.public_key())
    assert [entry.serial_number for entry in crl] == [issue("a").parsed.serial_number]
    assert issue("a").parsed.serial_number != issue("b").parsed.serial_number


def test_ocsp_responses_say_what_they_are_named_for():
    def load(answer):
        return ocsp.load_der_ocsp_response(ocsp_response(issue("a"), answer))

    def verify(response):
        key = authority().parsed.public_key()
        key.verify(response.signature, response.tbs_response_bytes, ec.ECDSA(hashes.SHA256()))

    for answer in (OcspAnswer.GOOD, OcspAnswer.REVOKED, OcspAnswer.UNKNOWN):
        verify(load(answer))
        assert load(answer).certificate_status.name == answer.name
    assert load(OcspAnswer.EXPIRED).next_update_utc.timestamp() < EPOCH
    assert load(OcspAnswer.TRY_LATER).response_status.name == "TRY_LATER"
    with pytest.raises(InvalidSignature):
        verify(load(OcspAnswer.FORGED))
    with pytest.raises(ValueError, match="asn1"):
        load(OcspAnswer.GARBAGE)


def test_the_dh_modulus_is_a_safe_prime():
    encoded = base64.b64decode("".join(dh_parameters().splitlines()[1:-1]))
    modulus = int.from_bytes(encoded[8:-3])
    assert modulus.bit_length() == 2048
    assert [pow(3, n - 1, n) for n in (modulus, modulus // 2)] == [1, 1]
