"""Reads cert-manager's Certificates and Issuers. The plan and the stand-in for cert-manager share these functions."""

import re
from collections.abc import Mapping, Sequence

import durationpy

from hookrace.core.kube import Object, dig

CERT_MANAGER_GROUP = "cert-manager.io"
DEFAULT_DURATION = "2160h"
ISSUER_KINDS = ("Issuer", "ClusterIssuer")
KEYSTORE_FORMATS = ("jks", "pkcs12")

# A Certificate's signer is one of these three constants, or the NAMESPACE/NAME of the Certificate of its CA.
SELF_SIGNED = "self-signed"
EXTERNAL_CA = "Outside"  # A prefix, followed by /KIND/NAME of an issuer whose CA is not in the install.
NEVER_ISSUED = "nobody"

_GO_DURATION_UNITS = {"ns", "us", "µs", "μs", "ms", "s", "m", "h"}  # durationpy also knows days, weeks and years.


def is_valid_for_host(dns_names: Sequence[str], host: str) -> bool:
    """Return True if a certificate with these DNS names is valid for the host, exactly or by a wildcard."""
    wildcard = f"*.{host.partition('.')[2]}"
    return any(str(name).lower() in (host, wildcard) for name in dns_names)


def requested_issuer(certificate: Object) -> tuple[str, str]:
    """Return the kind and the name in the Certificate's issuerRef."""
    issuer_ref = dig(certificate, "spec", "issuerRef")
    return dig(issuer_ref, "kind") or "Issuer", str(dig(issuer_ref, "name"))


def requested_keystores(spec: Object) -> dict[str, Object]:
    """Return the settings of each keystore that a Certificate's spec asks for, by its format."""
    return {name: spec["keystores"][name] for name in KEYSTORE_FORMATS if dig(spec, "keystores", name, "create")}


def signing_chain(certificate_name: str, signers: Mapping[str, str]) -> list[str]:
    """Return the NAMESPACE/NAME of the Certificate, and then of each CA Certificate above it in the install."""
    chain = [certificate_name]
    while True:
        signer = signers.get(chain[-1], "")
        if signer not in signers or signer in chain:
            return chain
        chain.append(signer)


def duration_seconds(duration: str) -> float | None:
    """Parse a duration as Go does, and return None if Go would reject it."""
    try:
        seconds = float(durationpy.from_str(duration).total_seconds())
    except ValueError:
        return None
    return seconds if set(re.findall(r"[^\d.+-]+", duration)) <= _GO_DURATION_UNITS else None
