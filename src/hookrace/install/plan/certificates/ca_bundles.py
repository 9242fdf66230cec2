"""Determines what fills a caBundle, and whether that caBundle will trust the server's certificate.

An "owner" is the object that contains the caBundle: a webhook configuration, a CRD or an APIService.
"""

import re
from collections.abc import Sequence

from hookrace.core.kube import Object, annotations_of, dig, namespace_of
from hookrace.core.labels import DIRECT_INJECTION, INJECT_FROM, INJECT_FROM_SECRET
from hookrace.install.plan.callers import Caller
from hookrace.install.plan.certificates.cert_manager_objects import EXTERNAL_CA
from hookrace.install.plan.certificates.certificate_faults import (
    CaBundleFixed,
    CaExpired,
    InjectionFault,
    InjectionNotAllowed,
    InjectionSourceMissing,
    InjectsAnotherCa,
    NotInjected,
)
from hookrace.install.plan.certificates.issuer_graph import IssuerGraph
from hookrace.install.plan.similar_names import namespaced_name
from hookrace.manifests import pem
from hookrace.manifests.manifest import Document, Manifest
from hookrace.manifests.rbac import binds_cluster_admin, roles_that_write

_NAMESPACE_NAME = re.compile(r"[a-z0-9]([-a-z0-9]*[a-z0-9])?")


def asks_for_injection(owner: Object) -> bool:
    """Return True if an annotation asks cert-manager, or any other injector, to fill the caBundle."""
    return any("inject" in key for key in annotations_of(owner))


def program_may_fill_bundle(manifest: Manifest, owner: Document) -> bool:
    """Return True if RBAC in the owner's release allows a program, such as the server or a Job, to update the owner."""
    if not owner.is_in_the_files:
        return True
    release = manifest.of_same_release_as(owner)
    roles = roles_that_write(release, owner.ref.group, f"{owner.ref.kind.lower()}s")
    return binds_cluster_admin(release) or any(role.ref.kind == "ClusterRole" for role in roles)


def expired_ca(caller: Caller) -> CaExpired | None:
    """Return a fault if every CA in the caller's caBundle has expired, so that it trusts no certificate at all."""
    cas = pem.certificates(caller.ca_bundle)
    if not cas or not all(pem.has_expired(ca) for ca in cas):
        return None
    return CaExpired(caller.owner.obj, max(pem.expiry(ca) for ca in cas).date())


def injects_ca_of(issuers: IssuerGraph, owner: Object, served: Object) -> bool:
    """Return True if the owner's CA injection annotation names a Certificate with the same root CA as `served`."""
    source = _injection_source(issuers, owner)
    return source is not None and issuers.root_of(source) == issuers.root_of(served)


def injection_fault(
    issuers: IssuerGraph, owner: Document, callers: Sequence[Caller], served: Object
) -> InjectionFault | None:
    """Return why the callers' caBundle will not trust `served`, the server's Certificate."""
    annotations = annotations_of(owner.obj)
    # An external CA may also be available from a source outside the install.
    has_external_ca = issuers.root_of(served).startswith(EXTERNAL_CA)

    if source := _injection_source(issuers, owner.obj):
        may_share_a_ca = has_external_ca and issuers.root_of(source).startswith(EXTERNAL_CA)
        if issuers.root_of(source) != issuers.root_of(served) and not may_share_a_ca:
            return InjectsAnotherCa(owner.obj, served, source)
        is_injected_from_secret = annotations.get(INJECT_FROM) != namespaced_name(source)
        if is_injected_from_secret and not _allows_direct_injection(issuers.manifest, source):
            return InjectionNotAllowed(owner.obj, served, source)
        return None

    if source_name := annotations.get(INJECT_FROM) or annotations.get(INJECT_FROM_SECRET):
        namespace, slash, _ = source_name.partition("/")
        is_in_another_namespace = slash and _NAMESPACE_NAME.fullmatch(namespace) and namespace != namespace_of(served)
        if has_external_ca and (is_in_another_namespace or INJECT_FROM not in annotations):
            return None
        return InjectionSourceMissing(owner.obj, served, source_name)

    if program_may_fill_bundle(issuers.manifest, owner) or asks_for_injection(owner.obj):
        return None
    if not all(caller.ca_bundle for caller in callers):
        return NotInjected(owner.obj, served)
    if not has_external_ca and all(pem.certificates(caller.ca_bundle) for caller in callers):
        return CaBundleFixed(owner.obj, served)
    return None


def _injection_source(issuers: IssuerGraph, owner: Object) -> Object | None:
    """Return the install's Certificate that the owner's annotation names, directly or through its Secret."""
    annotations = annotations_of(owner)
    for certificate in issuers.certificates:
        secret = f"{namespace_of(certificate)}/{certificate['spec']['secretName']}"
        if (
            annotations.get(INJECT_FROM) == namespaced_name(certificate)
            or annotations.get(INJECT_FROM_SECRET) == secret
        ):
            return certificate
    return None


def _allows_direct_injection(manifest: Manifest, certificate: Object) -> bool:
    annotations = dig(certificate, "spec", "secretTemplate", "annotations", default={})
    if shipped := manifest.find("Secret", certificate["spec"]["secretName"], namespace_of(certificate)):
        annotations = annotations | annotations_of(shipped.obj)
    return bool(annotations.get(DIRECT_INJECTION) == "true")
