"""TLS for any server: reproducible certificates, and the player's end of a connection."""

from coach_plugins.tls.certificates import (
    Identity,
    authority,
    dh_parameters,
    issue,
    revocation_list,
)
from coach_plugins.tls.endpoint import TlsEndpoint
from coach_plugins.tls.stapling import OcspAnswer, ocsp_response

__all__ = [
    "Identity",
    "OcspAnswer",
    "TlsEndpoint",
    "authority",
    "dh_parameters",
    "issue",
    "ocsp_response",
    "revocation_list",
]
