"""Reads and verifies the PEM certificates that are written into the input, in a Secret or a caBundle."""

import base64
import datetime
import re
from collections.abc import Sequence
from typing import NamedTuple

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, padding, rsa

_PEM_BLOCK = re.compile(rb"-----BEGIN CERTIFICATE-----([^-]*)-----END CERTIFICATE-----")
# The DER tag of a certificate's optional version field, which precedes the serial number.
_VERSION_TAG = 0xA0


class Certificate(NamedTuple):
    """An X.509 certificate, kept in a form in which its signature can be checked."""

    parsed: x509.Certificate  # its serial number may differ from the real one: see _load
    signed_bytes: bytes  # exactly what its issuer signed


def certificates(encoded: object) -> list[Certificate]:
    """Return the certificates in a base64-encoded PEM field. A placeholder or invalid field gives []."""
    try:
        return [_load(base64.b64decode(block)) for block in _PEM_BLOCK.findall(base64.b64decode(str(encoded)))]
    except (ValueError, IndexError, x509.InvalidVersion):
        return []


def with_certificate(encoded: str, certificate: bytes) -> bytes:
    """Return a base64-encoded PEM field's content with this certificate in place of its own. A private key stays."""
    return certificate + _PEM_BLOCK.sub(b"", base64.b64decode(encoded)).lstrip()


def dns_names(certificate: Certificate) -> list[str]:
    """Return the DNS names among the certificate's subject alternative names."""
    try:
        names = certificate.parsed.extensions.get_extension_for_class(x509.SubjectAlternativeName)
    except (x509.ExtensionNotFound, ValueError):
        return []
    return names.value.get_values_for_type(x509.DNSName)


def is_ca(certificate: Certificate) -> bool:
    """Return True if the certificate may sign other certificates."""
    try:
        return certificate.parsed.extensions.get_extension_for_class(x509.BasicConstraints).value.ca
    except (x509.ExtensionNotFound, ValueError):
        return False


def expiry(certificate: Certificate) -> datetime.datetime:
    """Return the end of the certificate's validity, in UTC."""
    return certificate.parsed.not_valid_after_utc


def has_expired(certificate: Certificate) -> bool:
    """Return True if the certificate's validity has ended."""
    return expiry(certificate) < datetime.datetime.now(datetime.UTC)


def is_trusted(chain: Sequence[Certificate], bundle: Sequence[Certificate]) -> bool:
    """Return True if a certificate of the chain is in the CA bundle, or is signed by a certificate in the bundle."""
    return any(link == ca or _is_signed_by(link, ca.parsed) for link in chain for ca in bundle)


def _load(der: bytes) -> Certificate:
    """Parse a copy of the certificate that has a positive serial number.

    Go programs write and accept the serial number 0, which the cryptography package deprecates. Nothing here needs
    the serial number.
    """
    signed_start, _ = _content_range(der, 0)
    field, signed_end = _content_range(der, signed_start)
    if der[field] == _VERSION_TAG:
        _, field = _content_range(der, field)
    serial, _ = _content_range(der, field)
    parsed = x509.load_der_x509_certificate(der[:serial] + b"\x01" + der[serial + 1 :])
    return Certificate(parsed, der[signed_start:signed_end])


def _content_range(der: bytes, offset: int) -> tuple[int, int]:
    """Return where the content of the DER element at this offset starts and ends."""
    start, length = offset + 2, der[offset + 1]
    if length & 0x80:  # In DER's long form, the low seven bits give the number of length bytes.
        start += length & 0x7F
        length = int.from_bytes(der[offset + 2 : start])
    return start, start + length


def _is_signed_by(certificate: Certificate, ca: x509.Certificate) -> bool:
    parsed, signed = certificate
    try:
        key = ca.public_key()
        scheme, digest = parsed.signature_algorithm_parameters, parsed.signature_hash_algorithm
        if isinstance(key, rsa.RSAPublicKey) and isinstance(scheme, padding.AsymmetricPadding) and digest:
            key.verify(parsed.signature, signed, scheme, digest)
        elif isinstance(key, ec.EllipticCurvePublicKey) and digest:
            key.verify(parsed.signature, signed, ec.ECDSA(digest))
        elif isinstance(key, ed25519.Ed25519PublicKey):
            key.verify(parsed.signature, signed)
        else:
            return False
        return parsed.issuer == ca.subject
    except (ValueError, TypeError, InvalidSignature, UnsupportedAlgorithm):
        return False
