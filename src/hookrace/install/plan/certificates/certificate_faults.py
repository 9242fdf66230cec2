"""The reasons why the API server may not trust a webhook server. They are reported as `wrong-certificate`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date

from hookrace.core.kube import Object, annotations_of, describe, dig, namespace_of
from hookrace.core.labels import ALLOW_DIRECT_INJECTION, INJECT_CA_FROM_SECRET
from hookrace.install.plan.certificates.cert_manager_objects import requested_issuer
from hookrace.install.plan.misconfiguration import Fault
from hookrace.install.plan.similar_names import namespaced_name


@dataclass(frozen=True)
class CertificateFault(Fault):
    """The base class of the faults in this module."""


def _title(obj: Object) -> str:
    return f"{obj['kind']} {namespaced_name(obj)}"


def _ca_secret(issuer: Object) -> str:
    return str(dig(issuer, "spec", "ca", "secretName"))


# Faults that stop cert-manager from issuing the Certificate.


@dataclass(frozen=True)
class RefusedByCertManager(CertificateFault):
    """cert-manager's webhook rejects `obj`, a Certificate or an issuer."""

    name = "refused-by-cert-manager"
    reasons: Sequence[str]

    @property
    def description(self) -> str:
        return f"cert-manager rejects {describe(self.obj)}: {'; '.join(self.reasons)}."


@dataclass(frozen=True)
class CaNeedsItself(CertificateFault):
    """`obj` is a CA issuer that would have to sign its own CA."""

    name = "ca-needs-itself"
    ca_certificate: Object

    @property
    def description(self) -> str:
        return (
            f"{describe(self.obj)} can never sign a certificate: it needs the CA in Secret {_ca_secret(self.obj)}, "
            "but that CA can be issued only after this issuer is ready."
        )


@dataclass(frozen=True)
class CaInAnotherNamespace(CertificateFault):
    """`obj` is a ClusterIssuer whose CA is not in cert-manager's cluster resource namespace."""

    name = "ca-in-another-namespace"
    actual_namespace: str
    expected_namespace: str

    @property
    def description(self) -> str:
        return (
            f"{describe(self.obj)} can never sign a certificate: its CA, Secret {_ca_secret(self.obj)}, is in "
            f"namespace {self.actual_namespace}, but cert-manager looks for a ClusterIssuer's Secret only in "
            f"namespace {self.expected_namespace}."
        )


@dataclass(frozen=True)
class NotACa(CertificateFault):
    """`obj` is the Certificate or Secret that a CA issuer signs with, but it is not a CA."""

    name = "not-a-ca"
    issuer: Object

    @property
    def description(self) -> str:
        if self.obj["kind"] == "Certificate":
            why = f"{_title(self.obj)}, which fills its Secret {_ca_secret(self.issuer)}, is not a CA"
        else:
            why = f"{_title(self.obj)} does not hold a CA certificate in tls.crt with its key in tls.key"
        return f"{describe(self.issuer)} can never sign a certificate: {why}."


@dataclass(frozen=True)
class AcmeForAService(CertificateFault):
    """`obj` is a Certificate that asks an ACME issuer for a name inside the cluster."""

    name = "acme-for-a-service"
    issuer: Object
    dns_name: str
    issuer_is_private: bool  # The issuer uses a self-hosted ACME server, and not a public one.

    @property
    def description(self) -> str:
        why = f"cannot validate {self.dns_name}, a name inside the cluster"
        if self.issuer_is_private:
            why = "provides no ca.crt to inject into the caBundle"
        return f"{_title(self.obj)} uses the ACME issuer {describe(self.issuer)}, which {why}."


@dataclass(frozen=True)
class IssuerRefFault(CertificateFault):
    """The issuerRef of the Certificate `obj` matches no issuer, but nearly matches one of the install's issuers."""

    intended_issuer: Object

    @property
    def requested_issuer_title(self) -> str:
        return "/".join(requested_issuer(self.obj))


@dataclass(frozen=True)
class IssuerMisnamed(IssuerRefFault):
    """The issuerRef has the wrong kind or the wrong name."""

    name = "issuer-missing"

    @property
    def description(self) -> str:
        return (
            f"{_title(self.obj)} is never issued, because its issuerRef names {self.requested_issuer_title}, "
            f"but the issuer in the input is {describe(self.intended_issuer)}."
        )


@dataclass(frozen=True)
class IssuerInAnotherNamespace(IssuerRefFault):
    """The Issuer is not in the Certificate's namespace."""

    name = "issuer-elsewhere"

    @property
    def description(self) -> str:
        return (
            f"{_title(self.obj)} is never issued, because its issuerRef names {self.requested_issuer_title}, "
            f"which is in a different namespace ({namespace_of(self.intended_issuer)})."
        )


# Faults in which the Certificate is issued, but the server cannot use it. `obj` is the Certificate.


@dataclass(frozen=True)
class DnsNameMissing(CertificateFault):
    """The Certificate is not valid for the names under which the server is called."""

    name = "dns-name-missing"
    hosts: Sequence[str]
    # The DNS names that the fix adds. A webhook may also call the wrong Service. Correcting that mistake changes the
    # name that the API server verifies, so this list has the right Service's name as well as `hosts`.
    hosts_to_add: Sequence[str] = field(compare=False)

    @property
    def id_suffix(self) -> str:
        return ",".join(self.hosts)

    @property
    def listed_hosts(self) -> str:
        return ", ".join(self.hosts)

    @property
    def description(self) -> str:
        return (
            f"{_title(self.obj)} lacks the DNS name {self.listed_hosts}, which the API server verifies when it calls "
            "the webhook."
        )


@dataclass(frozen=True)
class ClientAuthOnly(CertificateFault):
    """The Certificate's `usages` allow client authentication, but not server authentication."""

    name = "client-auth-only"

    @property
    def description(self) -> str:
        return (
            f"{_title(self.obj)} has the usage client auth but not server auth, so the API server rejects it as a "
            "serving certificate."
        )


@dataclass(frozen=True)
class SecretNotMounted(CertificateFault):
    """The Certificate fills one Secret, and the server mounts another."""

    name = "secret-not-mounted"
    server: Object
    mounted_secret: str

    @property
    def id_suffix(self) -> str:
        return self.mounted_secret

    @property
    def description(self) -> str:
        return (
            f"{_title(self.obj)} is issued into Secret {self.obj['spec']['secretName']}, but {describe(self.server)} "
            f"mounts Secret {self.mounted_secret}, which nothing creates."
        )


@dataclass(frozen=True)
class CertificateInAnotherNamespace(CertificateFault):
    """The Certificate fills a Secret of the right name, in a namespace where the server cannot mount it."""

    name = "in-another-namespace"
    server_namespace: str = field(compare=False)

    @property
    def description(self) -> str:
        secret = self.obj["spec"]["secretName"]
        return (
            f"{_title(self.obj)} is issued into Secret {secret} in a different namespace from the server, so the "
            "server cannot mount the Secret."
        )


# Faults in which the caBundle does not get the CA of the server's Certificate. `obj` is the webhook configuration, the
# CRD or the APIService.


@dataclass(frozen=True)
class InjectionFault(CertificateFault):
    """Nothing puts the CA of the server's Certificate into the caBundle."""

    server_certificate: Object


@dataclass(frozen=True)
class InjectsAnotherCa(InjectionFault):
    """The CA injection annotation names a Certificate that has a different CA."""

    name = "injects-another-ca"
    source: Object

    @property
    def description(self) -> str:
        return (
            f"{describe(self.obj)} takes its caBundle from {_title(self.source)}, "
            f"whose CA did not sign the server's {_title(self.server_certificate)}."
        )


@dataclass(frozen=True)
class InjectionNotAllowed(InjectionFault):
    """The CA injection annotation names a Secret from which cert-manager refuses to copy the CA.

    cert-manager copies only from a Secret with the allow-direct-injection annotation. The Certificate `source` creates
    the Secret without that annotation.
    """

    name = "injection-not-allowed"
    server_certificate: Object = field(compare=False)
    source: Object

    @property
    def secret(self) -> str:
        return annotations_of(self.obj)[INJECT_CA_FROM_SECRET]

    @property
    def description(self) -> str:
        return (
            f"{describe(self.obj)} takes its caBundle from Secret {self.secret}, which lacks the annotation "
            f"{ALLOW_DIRECT_INJECTION}, so cert-manager does not inject the CA."
        )


@dataclass(frozen=True)
class InjectionSourceMissing(InjectionFault):
    """The CA injection annotation names a Certificate or Secret that is not in the install."""

    name = "injection-source-missing"
    source_name: str

    @property
    def description(self) -> str:
        return (
            f"{describe(self.obj)} takes its caBundle from {self.source_name}, which is not in the input. The server "
            f"uses {_title(self.server_certificate)}."
        )


@dataclass(frozen=True)
class NotInjected(InjectionFault):
    """There is neither a caBundle nor a CA injection annotation."""

    name = "not-injected"

    @property
    def description(self) -> str:
        return f"{describe(self.obj)} has no caBundle, and nothing injects the CA of {_title(self.server_certificate)}."


@dataclass(frozen=True)
class CaBundleHardCoded(InjectionFault):
    """The caBundle is written in the manifest, although the CA does not exist before the install."""

    name = "ca-bundle-fixed"  # "Fixed" means hard-coded, not repaired. The name is part of stored finding keys.

    @property
    def description(self) -> str:
        return (
            f"{describe(self.obj)} has a hard-coded caBundle, but the CA of {_title(self.server_certificate)} "
            "is generated only at install time, so the caBundle cannot contain that CA."
        )


# Faults of a certificate that is written in the manifests. `obj` is its Secret, except in CaExpired.


@dataclass(frozen=True)
class IssuedWithoutDnsName(CertificateFault):
    """The certificate is not valid for the names under which the server is called."""

    name = "issued-without-dns-name"
    hosts: Sequence[str]

    @property
    def id_suffix(self) -> str:
        return ",".join(self.hosts)

    @property
    def listed_hosts(self) -> str:
        return ", ".join(self.hosts)

    @property
    def description(self) -> str:
        return (
            f"The certificate in {_title(self.obj)} lacks the DNS name {self.listed_hosts}, "
            "which the API server verifies when it calls the webhook."
        )


@dataclass(frozen=True)
class CertificateExpired(CertificateFault):
    """The certificate has expired."""

    name = "expired"
    expiry: date

    @property
    def description(self) -> str:
        return f"The certificate in {_title(self.obj)} expired on {self.expiry}."


@dataclass(frozen=True)
class CaExpired(CertificateFault):
    """Every CA in the caBundle of `obj`, a webhook configuration or a CRD, has expired."""

    name = "ca-expired"
    expiry: date

    @property
    def description(self) -> str:
        return f"The CA in the caBundle of {describe(self.obj)} expired on {self.expiry}."


@dataclass(frozen=True)
class StaticTrustFault(CertificateFault):
    """The caBundle of a webhook configuration, a CRD or an APIService does not trust the certificate."""

    bundle_holder: Object

    @property
    def id_suffix(self) -> str:
        return describe(self.bundle_holder)


@dataclass(frozen=True)
class SecretForbidsInjection(StaticTrustFault):
    """The caBundle is to be injected from the Secret, which does not allow injection."""

    name = "secret-withheld"

    @property
    def description(self) -> str:
        return (
            f"{describe(self.bundle_holder)} takes its caBundle from {describe(self.obj)}, which lacks the annotation "
            f"{ALLOW_DIRECT_INJECTION}, so cert-manager does not inject the CA."
        )


@dataclass(frozen=True)
class SignedByAnotherCa(StaticTrustFault):
    """The caBundle does not contain the CA that signed the certificate."""

    name = "signed-by-another-ca"

    @property
    def description(self) -> str:
        return (
            f"The certificate in {_title(self.obj)} is not signed by a CA in the caBundle of "
            f"{describe(self.bundle_holder)}."
        )


@dataclass(frozen=True)
class CaBundleEmpty(StaticTrustFault):
    """There is neither a caBundle nor a CA injection annotation."""

    name = "ca-bundle-empty"

    @property
    def description(self) -> str:
        webhooks = self.bundle_holder.get("webhooks", [])
        without_a_ca = [webhook["name"] for webhook in webhooks if not dig(webhook, "clientConfig", "caBundle")]
        which = f" for {', '.join(without_a_ca)}" if len(without_a_ca) < len(webhooks) else ""
        return f"{describe(self.bundle_holder)} has no caBundle{which}, and nothing injects one."


# Faults in which one of the install's programs generates the certificate, but cannot put it where it is needed.


@dataclass(frozen=True)
class NobodyMayFillBundle(CertificateFault):
    """No ServiceAccount of the install may update `obj`, a webhook configuration without a caBundle."""

    name = "may-not-inject"

    @property
    def description(self) -> str:
        return (
            f"{describe(self.obj)} has no caBundle, and RBAC allows no ServiceAccount in the input to update the "
            "object."
        )


@dataclass(frozen=True)
class NobodyMayFillSecret(CertificateFault):
    """No ServiceAccount of the install may update `obj`, the server's empty Secret."""

    name = "may-not-fill"

    @property
    def description(self) -> str:
        return f"{_title(self.obj)} is empty, and RBAC allows no ServiceAccount in the input to update the Secret."


@dataclass(frozen=True)
class SecretNotCreated(CertificateFault):
    """kube-webhook-certgen creates one Secret, and `obj`, the server, mounts another."""

    name = "secret-not-created"
    created_secret: str
    mounted_secret: str

    @property
    def id_suffix(self) -> str:
        return self.mounted_secret

    @property
    def description(self) -> str:
        return (
            f"kube-webhook-certgen creates Secret {self.created_secret}, but {describe(self.obj)} mounts Secret "
            f"{self.mounted_secret}, which nothing fills."
        )
