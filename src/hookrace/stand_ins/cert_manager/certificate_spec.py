"""Turns a Certificate's spec into a key, a signing request and the files of its Secret, as cert-manager does."""

import ipaddress
from collections.abc import Callable, Mapping
from contextlib import suppress

from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from hookrace.core.kube import Object, dig
from hookrace.install.plan.certificates.cert_manager_objects import (
    DEFAULT_DURATION,
    duration_seconds,
    requested_keystores,
)
from hookrace.stand_ins.cert_manager import keystores
from hookrace.stand_ins.pki import PrivateKey, SigningRequest

_CURVES = {384: ec.SECP384R1(), 521: ec.SECP521R1()}
_SUBJECT_FIELDS = {
    "countries": NameOID.COUNTRY_NAME,
    "provinces": NameOID.STATE_OR_PROVINCE_NAME,
    "localities": NameOID.LOCALITY_NAME,
    "streetAddresses": NameOID.STREET_ADDRESS,
    "postalCodes": NameOID.POSTAL_CODE,
    "organizations": NameOID.ORGANIZATION_NAME,
    "organizationalUnits": NameOID.ORGANIZATIONAL_UNIT_NAME,
}
_DEFAULT_USAGES = ("digital signature", "key encipherment")
_EXTENDED_USAGES = {
    "any": ExtendedKeyUsageOID.ANY_EXTENDED_KEY_USAGE,
    "server auth": ExtendedKeyUsageOID.SERVER_AUTH,
    "client auth": ExtendedKeyUsageOID.CLIENT_AUTH,
    "code signing": ExtendedKeyUsageOID.CODE_SIGNING,
    "email protection": ExtendedKeyUsageOID.EMAIL_PROTECTION,
    "s/mime": ExtendedKeyUsageOID.EMAIL_PROTECTION,
    "timestamping": ExtendedKeyUsageOID.TIME_STAMPING,
    "ocsp signing": ExtendedKeyUsageOID.OCSP_SIGNING,
}


def signing_request(spec: Object, seconds: float | None = None) -> SigningRequest:
    """Return the request for a certificate with a new key. `seconds` overrides the spec's duration."""
    is_ca, usages = bool(spec.get("isCA")), spec.get("usages") or _DEFAULT_USAGES
    extensions: list[x509.ExtensionType] = [x509.BasicConstraints(is_ca, None), _key_usage(set(usages), is_ca)]
    if extended := dict.fromkeys(_EXTENDED_USAGES[usage] for usage in usages if usage in _EXTENDED_USAGES):
        extensions.append(x509.ExtendedKeyUsage(extended))
    if names := _alternative_names(spec):
        extensions.append(x509.SubjectAlternativeName(names))
    lifetime = seconds or duration_seconds(spec.get("duration", DEFAULT_DURATION)) or 0
    return SigningRequest(_subject(spec), _new_key(spec), lifetime, extensions)


def secret_files(
    spec: Object, key: PrivateKey, chain: bytes, ca: bytes, passwords: Mapping[str, bytes]
) -> dict[str, bytes]:
    """Return the Secret's files. `chain` and `ca` are PEM, and `passwords` has one entry for each keystore."""
    is_pkcs8 = dig(spec, "privateKey", "encoding") == "PKCS8" or isinstance(key, ed25519.Ed25519PrivateKey)
    key_format = serialization.PrivateFormat.PKCS8 if is_pkcs8 else serialization.PrivateFormat.TraditionalOpenSSL
    key_pem = key.private_bytes(serialization.Encoding.PEM, key_format, serialization.NoEncryption())
    files = {"tls.crt": chain, "tls.key": key_pem, "ca.crt": ca}
    formats = {output["type"] for output in spec.get("additionalOutputFormats", [])}
    stores = requested_keystores(spec)
    if "DER" in formats:
        files["key.der"] = key.private_bytes(serialization.Encoding.DER, key_format, serialization.NoEncryption())
    if "CombinedPEM" in formats:
        files["tls-combined.pem"] = key_pem + b"\n" + chain
    if "pkcs12" in stores:
        files |= keystores.pkcs12_files(key, chain, ca, passwords["pkcs12"], stores["pkcs12"].get("profile", ""))
    if "jks" in stores:
        files |= keystores.jks_files(key, chain, ca, passwords["jks"], stores["jks"].get("alias", "certificate"))
    return files


def _new_key(spec: Object) -> PrivateKey:
    algorithm, size = dig(spec, "privateKey", "algorithm"), dig(spec, "privateKey", "size", default=0)
    if algorithm == "Ed25519":
        return ed25519.Ed25519PrivateKey.generate()
    if algorithm == "ECDSA":
        return ec.generate_private_key(_CURVES.get(size, ec.SECP256R1()))
    return rsa.generate_private_key(65537, max(size, 2048))


def _subject(spec: Object) -> x509.Name:
    """Return the certificate's subject.

    Values that Go accepts but the cryptography library rejects, such as a three-letter country, are omitted.
    """
    if literal := spec.get("literalSubject"):
        with suppress(ValueError):
            return x509.Name.from_rfc4514_string(literal.replace(", ", ","))
    values = [(oid, text) for field, oid in _SUBJECT_FIELDS.items() for text in dig(spec, "subject", field, default=[])]
    values += [
        (NameOID.COMMON_NAME, spec.get("commonName")),
        (NameOID.SERIAL_NUMBER, dig(spec, "subject", "serialNumber")),
    ]
    attributes = []
    for oid, text in values:
        if text:
            with suppress(ValueError):
                attributes.append(x509.NameAttribute(oid, text))
    return x509.Name(attributes)


def _alternative_names(spec: Object) -> list[x509.GeneralName]:
    """Return the subject alternative names. Non-ASCII names are omitted, because X.509 does not allow them."""
    kinds: dict[str, Callable[[str], x509.GeneralName]] = {
        "dnsNames": x509.DNSName,
        "uris": x509.UniformResourceIdentifier,
        "emailAddresses": x509.RFC822Name,
    }
    names: list[x509.GeneralName] = [x509.IPAddress(ipaddress.ip_address(text)) for text in spec.get("ipAddresses", [])]
    for field, kind in kinds.items():
        for text in spec.get(field, []):
            with suppress(ValueError):
                names.append(kind(text))
    return names


def _key_usage(usages: set[str], is_ca: bool) -> x509.KeyUsage:
    """Return the key usage. If the Certificate lists only extended usages, the default usages apply."""
    usages = usages - _EXTENDED_USAGES.keys() or set(_DEFAULT_USAGES)
    return x509.KeyUsage(
        digital_signature=bool(usages & {"digital signature", "signing"}),
        content_commitment="content commitment" in usages,
        key_encipherment="key encipherment" in usages,
        data_encipherment="data encipherment" in usages,
        key_agreement="key agreement" in usages,
        key_cert_sign=is_ca or "cert sign" in usages,
        crl_sign="crl sign" in usages,
        encipher_only=False,
        decipher_only=False,
    )
