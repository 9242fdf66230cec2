"""Finds the issuers, certificates and caBundles that nothing in the install provides."""

from collections.abc import Iterator, Sequence

from hookrace.core.kube import Object, ObjectRef, annotations_of, dig, reference
from hookrace.core.labels import INJECT_FROM_SECRET
from hookrace.install.plan.certificates.cert_manager_objects import CERT_MANAGER_GROUP, ISSUER_KINDS
from hookrace.install.plan.certificates.cert_manager_validation import issuer_ref_errors
from hookrace.install.plan.certificates.certificate_faults import IssuerRefFault
from hookrace.install.plan.certificates.route_certificate import RouteCertificate, secret_in
from hookrace.install.plan.missing.required_objects import secret_filled_by, secret_ref
from hookrace.install.plan.missing.runtime_writers import RuntimeWriters
from hookrace.install.plan.model import CertificateWrites, MissingObject
from hookrace.install.plan.similar_names import kind_and_name, nearest_object
from hookrace.install.plan.wiring.routes import Route
from hookrace.manifests import pem
from hookrace.manifests.manifest import Document, Manifest

_INJECT_API_SERVER_CA = "cert-manager.io/inject-apiserver-ca"
_CALLS_FAIL = "the API server cannot verify the server's certificate, so every call fails"


def missing_certificate_providers(
    writers: RuntimeWriters,
    served: Sequence[RouteCertificate],
    supplied_by_hookrace: CertificateWrites,
    already_missing: Sequence[MissingObject],
) -> Iterator[MissingObject]:
    yield from _missing_issuers(writers.facts.manifest, served)
    yield from _missing_ca_secrets(writers)
    reported = {missing.title for missing in already_missing}
    for certificate in served:
        route = certificate.route
        secret = secret_in(route, certificate.credentials.secret)
        title = kind_and_name(ObjectRef.of(secret))
        # If the certificate is already reported as missing, do not report its caBundle too: one provider would supply
        # both.
        if route.is_added or title in reported:
            continue
        if _stays_empty(writers, supplied_by_hookrace, secret):
            effect = "the webhook server has no serving certificate"
            yield MissingObject(f"certificate in {title}", route.workload, "volumes", effect)
        else:
            yield from _missing_ca_bundles(writers, supplied_by_hookrace, route, secret)


def _missing_issuers(manifest: Manifest, served: Sequence[RouteCertificate]) -> Iterator[MissingObject]:
    # Skip a Certificate whose issuerRef nearly matches an issuer, because `wrong-certificate` already reports it.
    faults = [misconfiguration.fault for certificate in served for misconfiguration in certificate.misconfigurations]
    explained = {fault.ref for fault in faults if isinstance(fault, IssuerRefFault)}
    for certificate in manifest.of_kind("Certificate"):
        issuer_ref = dig(certificate.obj, "spec", "issuerRef")
        if certificate.ref.group != CERT_MANAGER_GROUP or not dig(issuer_ref, "name") or certificate.ref in explained:
            continue
        if any(issuer_ref_errors(certificate.obj["spec"])):
            continue  # cert-manager rejects the Certificate before it looks for the issuer.
        group, kind = issuer_ref.get("group") or CERT_MANAGER_GROUP, issuer_ref.get("kind") or "Issuer"
        name, namespace = issuer_ref["name"], certificate.ref.namespace
        if not manifest.find(kind, name, namespace, group) and not manifest.find(kind, name, "", group):
            issuer = ObjectRef(group, kind, "" if "Cluster" in kind else namespace, name)
            nearest = nearest_object(manifest, issuer, *ISSUER_KINDS)
            yield MissingObject(
                kind_and_name(issuer), certificate, "spec.issuerRef", "the Certificate is never issued", nearest
            )


def _missing_ca_secrets(writers: RuntimeWriters) -> Iterator[MissingObject]:
    """Yield each CA issuer's Secret that nothing provides.

    A ClusterIssuer's Secret is accepted in any namespace, because a cert-manager setting decides where it must be.
    """
    manifest = writers.facts.manifest
    present = {secret_filled_by(certificate) for certificate in writers.facts.issuers.certificates}
    present |= {secret.ref for secret in manifest.of_kind("Secret")}
    for issuer in manifest.of_kind(*ISSUER_KINDS):
        name, namespace = dig(issuer.obj, "spec", "ca", "secretName"), issuer.ref.namespace
        if issuer.ref.group != CERT_MANAGER_GROUP or not name:
            continue
        if any(other.name == name and namespace in ("", other.namespace) for other in present):
            continue
        secret = reference("v1", "Secret", name, namespace or "cert-manager")
        if not writers.may_create(secret) and not writers.is_controller_output(secret):
            ref = secret_ref(namespace, name)
            nearest = nearest_object(manifest, ref)
            yield MissingObject(
                kind_and_name(ref), issuer, "spec.ca.secretName", "the issuer cannot issue any certificate", nearest
            )


def _stays_empty(writers: RuntimeWriters, supplied_by_hookrace: CertificateWrites, secret: Object) -> bool:
    """Return True if the install's Secret has no certificate, and nothing but hookrace would write one into it."""
    is_filled_by_hookrace = any(
        to_fill.shipped and to_fill.secret == secret for to_fill in supplied_by_hookrace.secrets
    )
    return is_filled_by_hookrace and not writers.may_update(secret) and not writers.is_controller_output(secret)


def _missing_ca_bundles(
    writers: RuntimeWriters, supplied_by_hookrace: CertificateWrites, route: Route, secret: Object
) -> Iterator[MissingObject]:
    filled_by_hookrace = {ObjectRef.of(bundle.owner) for bundle in supplied_by_hookrace.bundles if not bundle.redirect}
    for owner, callers in route.verifying_callers_by_owner:
        without_a_ca = [caller for caller in callers if not pem.certificates(caller.ca_bundle)]
        if not without_a_ca or owner.ref not in filled_by_hookrace or not owner.is_in_the_files:
            continue
        if not writers.may_update(owner.obj) and not _cert_manager_injects(writers, owner, secret):
            webhook = without_a_ca[0].webhook_name
            field = f"webhooks[{webhook}].clientConfig.caBundle" if webhook else "caBundle"
            yield MissingObject(f"caBundle of {kind_and_name(owner.ref)}", owner, field, _CALLS_FAIL)


def _cert_manager_injects(writers: RuntimeWriters, owner: Document, serving_secret: Object) -> bool:
    """Return True if the CA comes from the API server, the server's Secret, or a Secret that is made at run time."""
    annotations = annotations_of(owner.obj)
    if annotations.get(_INJECT_API_SERVER_CA) == "true":
        return True
    namespace, _, name = annotations.get(INJECT_FROM_SECRET, "").partition("/")
    source = reference("v1", "Secret", name, namespace)
    return bool(name) and (
        source == serving_secret or writers.may_create(source) or writers.is_controller_output(source)
    )
