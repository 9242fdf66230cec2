"""Determines what fills a caBundle, and whether that caBundle will trust the server's certificate.

A "bundle holder" is the object that contains the caBundle: a webhook configuration, a CRD or an APIService.
"""

import re
from collections.abc import Sequence

from hookrace.core.kube import Object, annotations_of, dig, namespace_of
from hookrace.core.labels import ALLOW_DIRECT_INJECTION, INJECT_CA_FROM, INJECT_CA_FROM_SECRET
from hookrace.install.plan.certificates.cert_manager_objects import EXTERNAL_CA
from hookrace.install.plan.certificates.certificate_faults import (
    CaBundleHardCoded,
    CaExpired,
    InjectionFault,
    InjectionNotAllowed,
    InjectionSourceMissing,
    InjectsAnotherCa,
    NotInjected,
)
from hookrace.install.plan.certificates.issuer_graph import IssuerGraph
from hookrace.install.plan.client_configs import ClientConfig
from hookrace.install.plan.similar_names import namespaced_name
from hookrace.manifests import pem
from hookrace.manifests.manifest import Document, Manifest
from hookrace.manifests.rbac import binds_cluster_admin, roles_that_write

_NAMESPACE_NAME = re.compile(r"[a-z0-9]([-a-z0-9]*[a-z0-9])?")


def asks_for_injection(bundle_holder: Object) -> bool:
    """Return True if an annotation asks cert-manager, or any other injector, to fill the caBundle."""
    return any("inject" in key for key in annotations_of(bundle_holder))


def program_may_fill_bundle(manifest: Manifest, bundle_holder: Document) -> bool:
    """Return True if RBAC in the holder's release allows a program, such as the server or a Job, to update it."""
    if not bundle_holder.is_in_the_files:
        return True
    release = manifest.of_same_release_as(bundle_holder)
    roles = roles_that_write(release, bundle_holder.ref.group, f"{bundle_holder.ref.kind.lower()}s")
    return binds_cluster_admin(release) or any(role.ref.kind == "ClusterRole" for role in roles)


def expired_ca(client_config: ClientConfig) -> CaExpired | None:
    """Return a fault if every CA in the caBundle has expired, so that it trusts no certificate at all."""
    cas = pem.certificates(client_config.ca_bundle)
    if not cas or not all(pem.has_expired(ca) for ca in cas):
        return None
    return CaExpired(client_config.bundle_holder.obj, max(pem.expiry(ca) for ca in cas).date())


def injects_ca_of(issuers: IssuerGraph, bundle_holder: Object, server_certificate: Object) -> bool:
    """Return True if the holder's CA injection annotation names a Certificate with the server's root CA."""
    source = _injection_source(issuers, bundle_holder)
    return source is not None and issuers.root_of(source) == issuers.root_of(server_certificate)


def injection_fault(
    issuers: IssuerGraph, bundle_holder: Document, client_configs: Sequence[ClientConfig], server_certificate: Object
) -> InjectionFault | None:
    """Return why the caBundle of the clientConfigs will not trust the server's Certificate."""
    annotations = annotations_of(bundle_holder.obj)
    # An external CA may also be available from a source outside the install.
    has_external_ca = issuers.root_of(server_certificate).startswith(EXTERNAL_CA)

    if source := _injection_source(issuers, bundle_holder.obj):
        may_share_a_ca = has_external_ca and issuers.root_of(source).startswith(EXTERNAL_CA)
        if issuers.root_of(source) != issuers.root_of(server_certificate) and not may_share_a_ca:
            return InjectsAnotherCa(bundle_holder.obj, server_certificate, source)
        is_injected_from_secret = annotations.get(INJECT_CA_FROM) != namespaced_name(source)
        if is_injected_from_secret and not _allows_direct_injection(issuers.manifest, source):
            return InjectionNotAllowed(bundle_holder.obj, server_certificate, source)
        return None

    if source_name := annotations.get(INJECT_CA_FROM) or annotations.get(INJECT_CA_FROM_SECRET):
        namespace, slash, _ = source_name.partition("/")
        is_in_another_namespace = (
            slash and _NAMESPACE_NAME.fullmatch(namespace) and namespace != namespace_of(server_certificate)
        )
        if has_external_ca and (is_in_another_namespace or INJECT_CA_FROM not in annotations):
            return None
        return InjectionSourceMissing(bundle_holder.obj, server_certificate, source_name)

    if program_may_fill_bundle(issuers.manifest, bundle_holder) or asks_for_injection(bundle_holder.obj):
        return None
    if not all(client_config.ca_bundle for client_config in client_configs):
        return NotInjected(bundle_holder.obj, server_certificate)
    if not has_external_ca and all(pem.certificates(client_config.ca_bundle) for client_config in client_configs):
        return CaBundleHardCoded(bundle_holder.obj, server_certificate)
    return None


def _injection_source(issuers: IssuerGraph, bundle_holder: Object) -> Object | None:
    """Return the install's Certificate that the holder's annotation names, directly or through its Secret."""
    annotations = annotations_of(bundle_holder)
    for certificate in issuers.certificates:
        secret = f"{namespace_of(certificate)}/{certificate['spec']['secretName']}"
        if (
            annotations.get(INJECT_CA_FROM) == namespaced_name(certificate)
            or annotations.get(INJECT_CA_FROM_SECRET) == secret
        ):
            return certificate
    return None


def _allows_direct_injection(manifest: Manifest, certificate: Object) -> bool:
    annotations = dig(certificate, "spec", "secretTemplate", "annotations", default={})
    if secret_in_input := manifest.find("Secret", certificate["spec"]["secretName"], namespace_of(certificate)):
        annotations = annotations | annotations_of(secret_in_input.obj)
    return bool(annotations.get(ALLOW_DIRECT_INJECTION) == "true")
