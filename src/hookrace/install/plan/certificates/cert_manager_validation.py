"""Validates a Certificate or an Issuer as cert-manager's webhook does.

Field types and enum values are not checked here, because they were checked when the manifest was read.
"""

import ipaddress
import re
from collections.abc import Iterator

from hookrace.core.kube import Object, dig, group_of
from hookrace.core.labels import ALLOW_DIRECT_INJECTION
from hookrace.install.plan.certificates.cert_manager_objects import (
    CERT_MANAGER_GROUP,
    DEFAULT_DURATION,
    ISSUER_KINDS,
    KEYSTORE_FORMATS,
    duration_seconds,
)
from hookrace.install.plan.certificates.certificate_faults import RefusedByCertManager

_ISSUER_TYPES = ("selfSigned", "ca", "acme", "vault", "venafi")
_COMMON_NAME_IN_A_SUBJECT = re.compile(r"(?:^|(?<!\\)[,+])\s*(?:CN|2\.5\.4\.3)=((?:\\.|[^,+\\])*)")
_EMAIL_ADDRESS = re.compile(r"[^\s<>@]+@[^\s<>@]+")
_ALTERNATIVE_NAME_FIELDS = ("dnsNames", "ipAddresses", "uris", "emailAddresses", "otherNames")
_DNS_SUBDOMAIN = re.compile(r"[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*")
_HOUR_SECONDS, _MIN_RENEW_BEFORE_SECONDS = 3600, 300
_MAX_COMMON_NAME_BYTES, _MAX_SECRET_NAME_LENGTH = 64, 253
_RSA_SIZES, _ECDSA_SIZES = range(2048, 8193), (256, 384, 521)


def refused_by_cert_manager(obj: Object) -> RefusedByCertManager | None:
    """Return why cert-manager would reject the object, or None if the object is valid or is not cert-manager's."""
    if group_of(obj) != CERT_MANAGER_GROUP:
        return None
    spec = dig(obj, "spec", default={})
    reasons: list[str] = []
    if obj["kind"] == "Certificate":
        for check in (_name_errors, _duration_errors, _private_key_errors, issuer_ref_errors, _secret_errors):
            reasons += check(spec)
    elif obj["kind"] in ISSUER_KINDS and sum(issuer_type in spec for issuer_type in _ISSUER_TYPES) != 1:
        reasons.append(f"spec must have exactly one of {', '.join(_ISSUER_TYPES)}")
    return RefusedByCertManager(obj, tuple(reasons)) if reasons else None


def _name_errors(spec: Object) -> Iterator[str]:
    literal_common_names = _COMMON_NAME_IN_A_SUBJECT.findall(spec.get("literalSubject", ""))
    common_name = (
        re.sub(r"\\(.)", r"\1", literal_common_names[0]) if literal_common_names else spec.get("commonName", "")
    )
    if not common_name and not any(spec.get(field) for field in _ALTERNATIVE_NAME_FIELDS):
        yield "spec needs a commonName, dnsNames or another name"
    if (length := len(common_name.encode())) > _MAX_COMMON_NAME_BYTES:
        field = "the CN of spec.literalSubject" if literal_common_names else "spec.commonName"
        yield f"{field} has {length} bytes, and may have at most {_MAX_COMMON_NAME_BYTES}"
    if spec.get("literalSubject") and (spec.get("commonName") or any(spec.get("subject", {}).values())):
        yield "spec.literalSubject cannot be combined with commonName or subject"
    for index, address in enumerate(spec.get("ipAddresses", [])):
        try:
            ipaddress.ip_address(address)
        except ValueError:
            yield f"spec.ipAddresses[{index}] is not an IP address"
    for index, address in enumerate(spec.get("emailAddresses", [])):
        if not _EMAIL_ADDRESS.fullmatch(address):
            yield f"spec.emailAddresses[{index}] is not a plain email address"
    if "nameConstraints" in spec and not spec.get("isCA"):
        yield "spec.nameConstraints needs isCA: true"


def _duration_errors(spec: Object) -> Iterator[str]:
    for field in ("duration", "renewBefore"):
        if field in spec and duration_seconds(spec[field]) is None:
            yield f"spec.{field} is not a Go duration: the largest unit is h, so write 90 days as 2160h"
            return
    duration = duration_seconds(spec.get("duration", DEFAULT_DURATION)) or 0
    if duration < _HOUR_SECONDS:
        yield "spec.duration must be at least 1h"
    if "renewBefore" in spec:
        if "renewBeforePercentage" in spec:
            yield "spec.renewBefore cannot be combined with renewBeforePercentage"
        if not _MIN_RENEW_BEFORE_SECONDS <= (duration_seconds(spec["renewBefore"]) or 0) < duration:
            yield f"spec.renewBefore must be at least 5m, and less than the duration of {duration / _HOUR_SECONDS:g}h"
    # cert-manager validates the percentage only if spec.duration is set.
    elif "renewBeforePercentage" in spec and "duration" in spec:
        renew_before = duration * (100 - spec["renewBeforePercentage"]) / 100
        if not _MIN_RENEW_BEFORE_SECONDS <= renew_before < duration:
            yield "spec.renewBeforePercentage must be above 0, and leave at least 5m of the duration"


def _private_key_errors(spec: Object) -> Iterator[str]:
    algorithm, size = dig(spec, "privateKey", "algorithm", default="RSA"), dig(spec, "privateKey", "size", default=0)
    if algorithm == "RSA" and size > 0 and size not in _RSA_SIZES:
        yield "spec.privateKey.size must be between 2048 and 8192 for RSA"
    if algorithm == "ECDSA" and size > 0 and size not in _ECDSA_SIZES:
        yield "spec.privateKey.size must be 256, 384 or 521 for ECDSA"
    if algorithm not in spec.get("signatureAlgorithm", algorithm):  # For example SHA256WithRSA or PureEd25519.
        yield f"spec.signatureAlgorithm does not suit a key of type {algorithm}"


def issuer_ref_errors(spec: Object) -> Iterator[str]:
    ref = spec.get("issuerRef", {})
    if not ref.get("name"):
        yield "spec.issuerRef.name is required"
    if ref.get("group", "") in ("", CERT_MANAGER_GROUP) and ref.get("kind", "") not in ("", *ISSUER_KINDS):
        yield "spec.issuerRef.kind must be Issuer or ClusterIssuer, unless issuerRef.group names an external issuer"


def _secret_errors(spec: Object) -> Iterator[str]:
    name = spec.get("secretName", "")
    if len(name) > _MAX_SECRET_NAME_LENGTH or not _DNS_SUBDOMAIN.fullmatch(name):
        yield "spec.secretName is not a valid name for a Secret"
    for key in dig(spec, "secretTemplate", "annotations", default={}):
        if key.startswith(f"{CERT_MANAGER_GROUP}/") and key != ALLOW_DIRECT_INJECTION:
            yield f"spec.secretTemplate.annotations may not have {key}"
    for kind in KEYSTORE_FORMATS:
        store = dig(spec, "keystores", kind)
        if store is not None and bool(store.get("password")) == bool(dig(store, "passwordSecretRef", "name")):
            yield f"spec.keystores.{kind} must have exactly one of password and passwordSecretRef"
    formats = [output["type"] for output in spec.get("additionalOutputFormats", [])]
    if len(set(formats)) < len(formats):
        yield "spec.additionalOutputFormats lists a type twice"
    if spec.get("revisionHistoryLimit", 1) < 1:
        yield "spec.revisionHistoryLimit must be at least 1"
