"""Compatibility code, so that results and settings written by older hookrace versions still work."""

from collections.abc import Mapping
from dataclasses import dataclass
from hashlib import sha256
from string import Formatter
from typing import Any, ClassVar, Protocol

from hookrace.core.kube import describe, name_of, namespace_of

# Events.

VERB_OF_NO_PHASE = "other"  # the stored `verb` of an action that starts no phase
_RENAMED_EVENT_KINDS = {
    "calls-fail": "webhook-call-failed",
    "contradicted": "webhook-call-failed",
    "orphaned": "configuration-left",
}
# Older hookrace versions stored no API group. These are the kinds outside the core group that they watched.
_GROUPS_BY_KIND = {
    "Deployment": "apps",
    "StatefulSet": "apps",
    "DaemonSet": "apps",
    "ReplicaSet": "apps",
    "Job": "batch",
    "EndpointSlice": "discovery.k8s.io",
    "MutatingWebhookConfiguration": "admissionregistration.k8s.io",
    "ValidatingWebhookConfiguration": "admissionregistration.k8s.io",
    "CustomResourceDefinition": "apiextensions.k8s.io",
    "APIService": "apiregistration.k8s.io",
    "CertificateSigningRequest": "certificates.k8s.io",
    "Certificate": "cert-manager.io",
    "Issuer": "cert-manager.io",
    "ClusterIssuer": "cert-manager.io",
}


def current_event_kind(kind: str) -> str:
    """Return the current name of a kind of event, which may have been renamed since it was stored."""
    return _RENAMED_EVENT_KINDS.get(kind, kind)


def current_event_fields(kind: str, stored: Mapping[str, Any]) -> dict[str, Any]:
    """Convert the fields of a stored event of this kind to the fields that the current event class expects."""
    fields = dict(stored)
    object_kind, _, name = fields["subject"].partition("/")
    if name and not fields["group"]:
        fields["group"] = _GROUPS_BY_KIND.get(object_kind, "")
    if kind == "contradicted":
        fields["misconfiguration"] = _hash_of(fields.pop("what"))  # the same hash as `first_release_fault_ids`
    if kind == "orphaned":
        shared = {"error": fields.pop("error"), "failure_policy": "Fail" if fields.pop("blocks", True) else "Ignore"}
        fields["webhooks"] = [{"name": name, **shared} for name in fields["webhooks"]]
    return fields


def with_verb_as_phase(action: Mapping[str, Any]) -> dict[str, Any]:
    """Return the fields of an action with `verb` renamed to `phase`. Older hookrace versions stored only `verb`."""
    fields = dict(action)
    verb = fields.pop("verb", VERB_OF_NO_PHASE)
    if verb != VERB_OF_NO_PHASE:
        fields["phase"] = verb
    return fields


# The keys of findings. Users accept findings by key in their settings, so keys from older versions must keep matching.


@dataclass(frozen=True)
class LegacyKey:
    """The parts from which an older hookrace version built a finding's key. None means that the part is unchanged."""

    finding_id: str | None = None
    detail_part: str = ""
    object_part: str | None = None


# hookrace's first version reported a real server's wrong certificate or closed port as never-answers.
LEGACY_KEY_NEVER_ANSWERS = LegacyKey("never-answers")
# The first version reported stuck-uninstall for any refused request during an unfinished uninstall.
LEGACY_KEY_STUCK_UNINSTALL = LegacyKey("stuck-uninstall")
# Older versions reported blocks-bystanders for every built-in kind, even for a kind that the webhook exists to check.
LEGACY_KEY_BLOCKS_BYSTANDERS = LegacyKey("blocks-bystanders")
# In the first version, the key of upgrade-fails had no detail part.
LEGACY_KEY_WITHOUT_DETAIL = LegacyKey()


def legacy_key_for_unreached_webhook(webhook_key: str) -> LegacyKey:
    """Return the key that hookrace's first version gave a webhook whose rules match nothing.

    That version had no separate finding for this case, and reported not-exercised.
    """
    return LegacyKey("not-exercised", webhook_key)


def legacy_key_for_nothing_reached(object_part: str) -> LegacyKey:
    """Return the key of the single finding that hookrace's first version reported if no webhook was reached."""
    return LegacyKey("not-exercised", "all", object_part)


class NamedFault(Protocol):
    """A misconfiguration from hookrace.install.plan. The templates below also read its other attributes."""

    name: ClassVar[str]


# hookrace's first version identified a misconfiguration by a hash of its message. These sentences are therefore a
# stored format: they are never shown, and must not change when the messages that users see are reworded.
_ENFORCED = (
    "It applies where the network plugin enforces NetworkPolicy (such as Calico, Cilium or GKE Dataplane V2) "
    "and the API server is not on the pod's own node"
)
_ALLOWANCE = "cert-manager.io/allow-direct-injection"
# In these templates, !d gives an object's Kind/name and !n gives its namespace/name.
_FIRST_RELEASE_SENTENCES = {
    "not-called": "It calls Service {0.id_suffix}, but the input's own is {0.obj!n}.",
    "selector-misses": "Service {0.obj!n} selects {0.selector}, which misses the pods of {0.server!d}.",
    "port-missing": (
        "Service {0.obj!n} has no TCP port {0.port}, which is the one that is called: it has {0.existing_ports}."
    ),
    "target-port-undeclared": "Service {0.obj!n} targets a port named {0.target_port}, which no container declares.",
    "target-port-differs": (
        "Service {0.obj!n} targets port {0.target_port}, but the container names {0.container_port}."
    ),
    "selects-others": (
        "Service {0.obj!n} also selects the pods of {0.unintended_names}, so only some calls reach {0.server!d}."
    ),
    "open-only-to-pods": (
        "{0.obj!d} opens port {0.port} of {0.server!d} only to pods, and the API server is none. "
        f"{_ENFORCED}, unless its calls leave through an agent pod that the policy admits (konnectivity)."
    ),
    "port-closed": "{0.obj!d} isolates {0.server!d}, and no rule opens the pod's port {0.port}. " + _ENFORCED + ".",
    "issuer-missing": (
        "Certificate {0.obj!n} asks for {0.requested_issuer_title}, so it is never issued: "
        "the input has {0.intended_issuer!d}."
    ),
    "issuer-elsewhere": (
        "Certificate {0.obj!n} asks for {0.requested_issuer_title}, so it is never issued: "
        "that Issuer is in namespace {0.intended_issuer[metadata][namespace]}."
    ),
    "dns-name-missing": "Certificate {0.obj!n} lacks the DNS name {0.listed_hosts}, which the API server checks.",
    "client-auth-only": "Certificate {0.obj!n} is for client auth alone, so no caller takes it from a server.",
    "secret-not-mounted": (
        "Certificate {0.obj!n} fills Secret {0.obj[spec][secretName]}, "
        "but {0.server!d} mounts {0.mounted_secret}, which nothing fills."
    ),
    "in-another-namespace": (
        "Certificate {0.obj!n} fills Secret {0.obj[spec][secretName]} in another namespace than the server's."
    ),
    "issued-without-dns-name": (
        "The certificate in Secret {0.obj!n} lacks the DNS name {0.listed_hosts}, which the API server checks."
    ),
    "expired": "The certificate in Secret {0.obj!n} expired on {0.expiry}.",
    "secret-withheld": "{0.bundle_holder!d} takes its caBundle from {0.obj!d}, which lacks " + _ALLOWANCE + ".",
    "signed-by-another-ca": (
        "The certificate in Secret {0.obj!n} is not signed by a CA in the caBundle of {0.bundle_holder!d}."
    ),
    "ca-bundle-empty": "{0.bundle_holder!d} has no caBundle, and nothing injects one.",
    "injects-another-ca": (
        "{0.obj!d} takes its caBundle from Certificate {0.source!n}, "
        "whose CA did not sign the server's Certificate {0.server_certificate!n}."
    ),
    "injection-not-allowed": "{0.obj!d} takes its caBundle from Secret {0.secret}, which lacks " + _ALLOWANCE + ".",
    "injection-source-missing": (
        "{0.obj!d} takes its caBundle from {0.source_name}, which the input does not have: "
        "the server's is Certificate {0.server_certificate!n}."
    ),
    "not-injected": "{0.obj!d} has no caBundle, and nothing injects the CA of Certificate {0.server_certificate!n}.",
    "ca-bundle-fixed": (
        "{0.obj!d} has a fixed caBundle, "
        "but the CA of Certificate {0.server_certificate!n} is made only when it is installed."
    ),
}


class _ObjectFormatter(Formatter):
    def convert_field(self, value: Any, conversion: str | None) -> Any:
        if conversion == "d":
            return describe(value)
        if conversion == "n":
            return f"{namespace_of(value)}/{name_of(value)}"
        return value


def first_release_fault_ids(fault: NamedFault) -> list[str]:
    """Return the hash by which hookrace's first version identified the fault, or [] if it did not detect the fault."""
    if fault.name not in _FIRST_RELEASE_SENTENCES:
        return []
    sentence = _ObjectFormatter().format(_FIRST_RELEASE_SENTENCES[fault.name], fault)
    return [_hash_of(sentence)]


def _hash_of(sentence: str) -> str:
    return sha256(sentence.encode()).hexdigest()[:8]
