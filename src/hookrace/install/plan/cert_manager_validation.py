"""Why cert-manager's own webhook would refuse a Certificate or an Issuer. shapes.py has checked types and enums."""

import ipaddress
import re
from collections.abc import Iterator

import durationpy

from hookrace.core.kube import Object, dig, group_of
from hookrace.core.labels import DIRECT_INJECTION

GROUP = "cert-manager.io"
DEFAULT_DURATION = "2160h"
_ISSUER_TYPES = ("selfSigned", "ca", "acme", "vault", "venafi")
_NAME_FIELDS = ("commonName", "literalSubject", "dnsNames", "ipAddresses", "uris", "emailAddresses", "otherNames")
_DNS_SUBDOMAIN = re.compile(r"[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*")
_GO_UNITS = {"ns", "us", "µs", "μs", "ms", "s", "m", "h"}  # durationpy also knows days, weeks, months and years
_HOUR, _SHORTEST_RENEW_BEFORE = 3600, 300
_LONGEST_COMMON_NAME, _LONGEST_SECRET_NAME = 64, 253
_RSA_SIZES, _ECDSA_SIZES = range(2048, 8193), (256, 384, 521)


def refusals(obj: Object) -> list[str]:
    """Each reason starts with its field. There are none for a valid object, or for one of another kind."""
    if group_of(obj) != GROUP:
        return []
    spec = dig(obj, "spec", default={})
    if obj["kind"] == "Certificate":
        return [*_names(spec), *_durations(spec), *_private_key(spec), *_issuer_ref(spec), *_secret(spec)]
    if obj["kind"] in ("Issuer", "ClusterIssuer") and sum(name in spec for name in _ISSUER_TYPES) != 1:
        return [f"spec must have exactly one of {', '.join(_ISSUER_TYPES)}"]
    return []


def seconds_in(duration: str) -> float | None:
    """None if Go cannot parse the duration."""
    try:
        seconds = float(durationpy.from_str(duration).total_seconds())
    except ValueError:
        return None
    return seconds if set(re.findall(r"[^\d.+-]+", duration)) <= _GO_UNITS else None


def _names(spec: Object) -> Iterator[str]:
    if not any(spec.get(field) for field in _NAME_FIELDS):
        yield "spec needs a commonName, dnsNames or another name"
    if (length := len(spec.get("commonName", "").encode())) > _LONGEST_COMMON_NAME:
        yield f"spec.commonName has {length} bytes, and may have at most {_LONGEST_COMMON_NAME}"
    if spec.get("literalSubject") and (spec.get("commonName") or any(spec.get("subject", {}).values())):
        yield "spec.literalSubject cannot be combined with commonName or subject"
    for index, address in enumerate(spec.get("ipAddresses", [])):
        try:
            ipaddress.ip_address(address)
        except ValueError:
            yield f"spec.ipAddresses[{index}] is not an IP address"


def _durations(spec: Object) -> Iterator[str]:
    for field in ("duration", "renewBefore"):
        if field in spec and seconds_in(spec[field]) is None:
            yield f"spec.{field} is not a Go duration, whose largest unit is h (90 days are 2160h)"
            return
    duration = seconds_in(spec.get("duration", DEFAULT_DURATION)) or 0
    if duration < _HOUR:
        yield "spec.duration must be at least 1h"
    if "renewBefore" in spec:
        if "renewBeforePercentage" in spec:
            yield "spec.renewBefore cannot be combined with renewBeforePercentage"
        if not _SHORTEST_RENEW_BEFORE <= (seconds_in(spec["renewBefore"]) or 0) < duration:
            yield f"spec.renewBefore must be at least 5m, and less than the duration of {duration / _HOUR:g}h"
    elif "renewBeforePercentage" in spec and "duration" in spec:  # cert-manager checks it only then
        renew_before = duration * (100 - spec["renewBeforePercentage"]) / 100
        if not _SHORTEST_RENEW_BEFORE <= renew_before < duration:
            yield "spec.renewBeforePercentage must be above 0, and leave at least 5m of the duration"


def _private_key(spec: Object) -> Iterator[str]:
    algorithm, size = dig(spec, "privateKey", "algorithm", default="RSA"), dig(spec, "privateKey", "size", default=0)
    if algorithm == "RSA" and size > 0 and size not in _RSA_SIZES:
        yield "spec.privateKey.size must be between 2048 and 8192 for RSA"
    if algorithm == "ECDSA" and size > 0 and size not in _ECDSA_SIZES:
        yield "spec.privateKey.size must be 256, 384 or 521 for ECDSA"
    if algorithm not in spec.get("signatureAlgorithm", algorithm):  # such as SHA256WithRSA or PureEd25519
        yield f"spec.signatureAlgorithm does not suit a key of type {algorithm}"


def _issuer_ref(spec: Object) -> Iterator[str]:
    ref = spec.get("issuerRef", {})
    if not ref.get("name"):
        yield "spec.issuerRef.name is required"
    if ref.get("group", "") in ("", GROUP) and ref.get("kind", "") not in ("", "Issuer", "ClusterIssuer"):
        yield "spec.issuerRef.kind must be Issuer or ClusterIssuer, unless issuerRef.group names an external issuer"


def _secret(spec: Object) -> Iterator[str]:
    name = spec.get("secretName", "")
    if len(name) > _LONGEST_SECRET_NAME or not _DNS_SUBDOMAIN.fullmatch(name):
        yield "spec.secretName is not a valid name for a Secret"
    for key in dig(spec, "secretTemplate", "annotations", default={}):
        if key.startswith(f"{GROUP}/") and key != DIRECT_INJECTION:
            yield f"spec.secretTemplate.annotations may not have {key}"
    for kind in ("jks", "pkcs12"):
        store = dig(spec, "keystores", kind)
        if store is not None and bool(store.get("password")) == bool(dig(store, "passwordSecretRef", "name")):
            yield f"spec.keystores.{kind} must have exactly one of password and passwordSecretRef"
    if spec.get("revisionHistoryLimit", 1) < 1:
        yield "spec.revisionHistoryLimit must be at least 1"
