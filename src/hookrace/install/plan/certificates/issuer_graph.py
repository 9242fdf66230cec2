"""Follows each cert-manager Certificate of an install to its issuer, and from there to its root CA."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from hookrace.core.kube import Object, annotations_of, dig, name_of, namespace_of
from hookrace.core.labels import INJECT_CA_FROM
from hookrace.install.plan.certificates.cert_manager_objects import (
    CERT_MANAGER_GROUP,
    EXTERNAL_CA,
    ISSUER_KINDS,
    NEVER_ISSUED,
    SELF_SIGNED,
    requested_issuer,
    signing_chain,
)
from hookrace.install.plan.certificates.cert_manager_validation import refused_by_cert_manager
from hookrace.install.plan.certificates.certificate_faults import (
    AcmeForAService,
    CaInAnotherNamespace,
    CaNeedsItself,
    CertificateFault,
    NotACa,
)
from hookrace.install.plan.certificates.secret_contents import secret_data
from hookrace.install.plan.similar_names import namespaced_name
from hookrace.install.plan.workloads import workloads_in
from hookrace.manifests import pem
from hookrace.manifests.manifest import Manifest
from hookrace.manifests.pod_templates import command_line, containers_of, pod_spec_of

_DEFAULT_RESOURCE_NAMESPACE = "cert-manager"
_RESOURCE_NAMESPACE_FLAG = re.compile(r"--cluster-resource-namespace[= ](\S+)")
_CLUSTER_INTERNAL_NAME = re.compile(r"[^.]+|.*\.(svc|local)")


@dataclass(frozen=True)
class IssuerGraph:
    """The Certificates and issuers of a manifest, and which CA signs each Certificate."""

    manifest: Manifest

    @cached_property
    def certificates(self) -> Sequence[Object]:
        return self._cert_manager_objects("Certificate")

    @cached_property
    def signers(self) -> Mapping[str, str]:
        """Map each Certificate's NAMESPACE/NAME to its signer.

        The stand-in for cert-manager needs this map. At run time, it cannot distinguish an Issuer that has not been
        applied yet from an Issuer that is not part of the install.
        """
        return {namespaced_name(certificate): self._signer_of(certificate) for certificate in self.certificates}

    def issuer_of(self, certificate: Object) -> Object | None:
        """Return the install's issuer that the Certificate's issuerRef names."""
        for issuer in self._issuers:
            if (issuer["kind"], name_of(issuer)) == requested_issuer(certificate) and _is_usable_by(
                issuer, certificate
            ):
                return issuer
        return None

    def intended_issuer(self, certificate: Object) -> Object | None:
        """Return the issuer that a wrong issuerRef probably meant: a near match that no other Certificate uses."""
        group = dig(certificate, "spec", "issuerRef", "group")
        if self.issuer_of(certificate) or group not in (None, "", CERT_MANAGER_GROUP):
            return None
        kind, name = requested_issuer(certificate)
        used = [self.issuer_of(other) for other in self.certificates]
        for issuer in self._issuers:
            is_local_issuer = kind == issuer["kind"] == "Issuer" and _is_usable_by(issuer, certificate)
            if issuer not in used and (name_of(issuer) == name or is_local_issuer):
                return issuer
        return None

    def why_never_issued(self, certificate: Object) -> CertificateFault | None:
        """Return the fault of the Certificate, or of its issuer, that keeps cert-manager from issuing it."""
        issuer, refusal = self.issuer_of(certificate), refused_by_cert_manager(certificate)
        if refusal or issuer is None:
            return refusal
        if refusal := refused_by_cert_manager(issuer):
            return refusal
        if "acme" in issuer["spec"]:
            return self._acme_fault(certificate, issuer)
        return self._ca_fault(certificate, issuer)

    def root_of(self, certificate: Object) -> str:
        """Return a name for the Certificate's root CA, which starts with EXTERNAL_CA if the install lacks that CA."""
        top = signing_chain(namespaced_name(certificate), self.signers)[-1]
        signer = self.signers[top]
        # Continue with the intended CA. Otherwise the same fault would also be reported as a CA mismatch.
        if signer == NEVER_ISSUED:
            unissued = next(other for other in self.certificates if namespaced_name(other) == top)
            ca = self._ca_of(self.issuer_of(unissued))
            if ca and ca["kind"] == "Certificate" and not self._is_its_own_ca(unissued):
                return self.root_of(ca)
        return top if signer in (SELF_SIGNED, NEVER_ISSUED) else signer

    def only_names_trusted_by(self, bundle_holder: Object) -> list[str]:
        """If the holder's caBundle is injected from a self-signed leaf certificate, return its DNS names.

        Such a caBundle trusts only that certificate, so the holder's webhooks can call a server only under these names.
        """
        for certificate in self.certificates:
            if namespaced_name(certificate) != annotations_of(bundle_holder).get(INJECT_CA_FROM):
                continue
            if not certificate["spec"].get("isCA") and _is_self_signing(self.issuer_of(certificate)):
                return list(certificate["spec"].get("dnsNames", []))
        return []

    @cached_property
    def _issuers(self) -> Sequence[Object]:
        return self._cert_manager_objects(*ISSUER_KINDS)

    @cached_property
    def _cluster_resource_namespace(self) -> str | None:
        """Return the namespace in which cert-manager looks for a ClusterIssuer's Secret, or None if it is unknown."""
        for workload in workloads_in(self.manifest):
            for container in containers_of(pod_spec_of(workload.obj)):
                flag = _RESOURCE_NAMESPACE_FLAG.search(command_line(container))
                if flag and "cert-manager" in f"{container['name']} {container.get('image')}":
                    return workload.ref.namespace if flag[1].startswith("$(") else flag[1]
        installs_cert_manager = any(group == CERT_MANAGER_GROUP for group, _ in self.manifest.crds)
        return None if installs_cert_manager else _DEFAULT_RESOURCE_NAMESPACE

    def _cert_manager_objects(self, *kinds: str) -> tuple[Object, ...]:
        documents = self.manifest.of_kind(*kinds)
        return tuple(document.obj for document in documents if document.ref.group == CERT_MANAGER_GROUP)

    def _signer_of(self, certificate: Object) -> str:
        """Return the Certificate's signer.

        If the issuer or its CA is not in the install, hookrace signs with a test CA so that the test can continue. The
        missing issuer or CA is reported separately, as `missing-object`.
        """
        if self.why_never_issued(certificate):
            return NEVER_ISSUED
        issuer = self.issuer_of(certificate) or self.intended_issuer(certificate)
        if _is_self_signing(issuer):
            return SELF_SIGNED
        ca = self._ca_of(issuer)
        if ca and ca["kind"] == "Certificate":
            return namespaced_name(ca)
        return "/".join((EXTERNAL_CA, *requested_issuer(certificate)))

    def _ca_of(self, issuer: Object | None) -> Object | None:
        """Return the Certificate that fills a CA issuer's Secret, or else the Secret itself.

        For a ClusterIssuer, the result may be in a namespace where cert-manager does not look. `_ca_fault` reports
        that.
        """
        secret_name = dig(issuer, "spec", "ca", "secretName")
        if issuer is None or not secret_name:
            return None
        candidates = [other for other in self.certificates if other["spec"]["secretName"] == secret_name]
        candidates += [secret.obj for secret in self.manifest.of_kind("Secret") if secret.ref.name == secret_name]
        for candidate in candidates:
            if namespace_of(candidate) == (namespace_of(issuer) or self._cluster_resource_namespace):
                return candidate
        return candidates[0] if candidates and not namespace_of(issuer) else None

    def _ca_fault(self, certificate: Object, issuer: Object) -> CertificateFault | None:
        ca = self._ca_of(issuer)
        if ca is None:
            return None
        if self._is_its_own_ca(certificate):
            return CaNeedsItself(issuer, ca)
        expected_namespace = namespace_of(issuer) or self._cluster_resource_namespace
        if expected_namespace and namespace_of(ca) != expected_namespace:
            return CaInAnotherNamespace(issuer, namespace_of(ca), expected_namespace)
        cannot_sign = _holds_no_ca(ca) if ca["kind"] == "Secret" else not ca["spec"].get("isCA")
        return NotACa(ca, issuer) if cannot_sign else None

    def _is_its_own_ca(self, certificate: Object) -> bool:
        """Return True if following the CAs upwards from the Certificate leads back to it."""
        ancestors: list[Object] = []
        ca = self._ca_of(self.issuer_of(certificate))
        while ca and ca["kind"] == "Certificate" and ca not in ancestors:
            ancestors.append(ca)
            ca = self._ca_of(self.issuer_of(ca))
        return certificate in ancestors

    def _acme_fault(self, certificate: Object, issuer: Object) -> AcmeForAService | None:
        """Return a fault if an ACME issuer cannot provide a usable certificate for a cluster-internal DNS name.

        Only a self-hosted ACME server, recognized by its custom TLS settings, can validate such a name. Even then, it
        provides no ca.crt to inject.
        """
        dns_names = certificate["spec"].get("dnsNames", [])
        internal_names = [name for name in dns_names if _CLUSTER_INTERNAL_NAME.fullmatch(name)]
        is_private = bool(dig(issuer, "spec", "acme", "caBundle") or dig(issuer, "spec", "acme", "skipTLSVerify"))
        injected = {annotations_of(document.obj).get(INJECT_CA_FROM) for document in self.manifest.documents}
        if not internal_names or (is_private and namespaced_name(certificate) not in injected):
            return None
        return AcmeForAService(certificate, issuer, internal_names[0], is_private)


def _is_usable_by(issuer: Object, certificate: Object) -> bool:
    return namespace_of(issuer) in ("", namespace_of(certificate))


def _is_self_signing(issuer: Object | None) -> bool:
    return "selfSigned" in dig(issuer, "spec", default={})


def _holds_no_ca(secret: Object) -> bool:
    """Return True if the Secret contains certificates, but no CA certificate in tls.crt with a key in tls.key."""
    data = secret_data(secret)
    if not any(pem.certificates(value) for value in data.values()):
        return False  # The Secret is a placeholder, which may be filled at run time.
    chain = pem.certificates(data.get("tls.crt"))
    return not (chain and pem.is_ca(chain[0]) and data.get("tls.key"))
