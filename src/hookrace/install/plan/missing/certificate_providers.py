"""Finds the issuers, certificates and caBundles that nothing in the install provides."""

from collections.abc import Iterator, Sequence

from hookrace.core.kube import Object, ObjectRef, annotations_of, dig, name_of, namespace_of, reference
from hookrace.core.labels import INJECT_CA_FROM_SECRET
from hookrace.core.unknown_values import is_unknown_value_in_base64
from hookrace.install.plan.certificates.cert_manager_objects import CERT_MANAGER_GROUP, ISSUER_KINDS
from hookrace.install.plan.certificates.cert_manager_validation import issuer_ref_errors
from hookrace.install.plan.certificates.certificate_faults import IssuerRefFault
from hookrace.install.plan.certificates.certificate_plan import CertificatePlan, secret_in_server_namespace
from hookrace.install.plan.certificates.secret_contents import is_encrypted
from hookrace.install.plan.missing.required_objects import secret_filled_by, secret_ref
from hookrace.install.plan.missing.runtime_writers import RuntimeWriters
from hookrace.install.plan.model import CertificateWrites, MissingObject
from hookrace.install.plan.similar_names import kind_and_name, nearest_object
from hookrace.install.plan.wiring.serving_ports import ServingPort
from hookrace.manifests import pem
from hookrace.manifests.manifest import Document, Manifest, converted_versions

_INJECT_API_SERVER_CA = "cert-manager.io/inject-apiserver-ca"
_CALLS_FAIL = "the API server cannot verify the server's certificate, so every call fails"


def missing_certificate_providers(
    writers: RuntimeWriters,
    certificate_plans: Sequence[CertificatePlan],
    writes_by_hookrace: CertificateWrites,
    already_missing: Sequence[MissingObject],
) -> Iterator[MissingObject]:
    yield from _missing_issuers(writers.programs.manifest, certificate_plans)
    yield from _missing_ca_secrets(writers)
    reported = {missing.title for missing in already_missing}
    for certificate in certificate_plans:
        serving_port = certificate.serving_port
        secret = secret_in_server_namespace(serving_port, certificate.supply.secret_name)
        title = kind_and_name(ObjectRef.of(secret))
        # If the certificate is already reported as missing, do not report its caBundle too: one provider would supply
        # both.
        if serving_port.replaces_external_server or title in reported:
            continue
        if _stays_empty(writers, writes_by_hookrace, secret):
            effect = "the webhook server has no serving certificate"
            yield MissingObject(f"certificate in {title}", serving_port.workload, "volumes", effect)
        else:
            yield from _missing_ca_bundles(writers, writes_by_hookrace, serving_port, secret)


def _missing_issuers(manifest: Manifest, certificate_plans: Sequence[CertificatePlan]) -> Iterator[MissingObject]:
    # Skip a Certificate whose issuerRef nearly matches an issuer, because `wrong-certificate` already reports it.
    faults = [
        misconfiguration.fault
        for certificate in certificate_plans
        for misconfiguration in certificate.misconfigurations
    ]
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
    manifest = writers.programs.manifest
    present = {secret_filled_by(certificate) for certificate in writers.programs.issuers.certificates}
    present |= {secret.ref for secret in manifest.of_kind("Secret")}
    for issuer in manifest.of_kind(*ISSUER_KINDS):
        name, namespace = dig(issuer.obj, "spec", "ca", "secretName"), issuer.ref.namespace
        if issuer.ref.group != CERT_MANAGER_GROUP or not name:
            continue
        if any(other.name == name and namespace in ("", other.namespace) for other in present):
            continue
        secret = reference("v1", "Secret", name, namespace or "cert-manager")
        if not writers.may_create(secret) and not writers.is_created_from_custom_object(secret):
            ref = secret_ref(namespace, name)
            nearest = nearest_object(manifest, ref)
            yield MissingObject(
                kind_and_name(ref), issuer, "spec.ca.secretName", "the issuer cannot issue any certificate", nearest
            )


def _stays_empty(writers: RuntimeWriters, writes_by_hookrace: CertificateWrites, secret: Object) -> bool:
    """Return True if the install's Secret has no certificate, and nothing but hookrace would write one into it."""
    is_filled_by_hookrace = any(
        to_fill.is_in_the_input and to_fill.secret == secret for to_fill in writes_by_hookrace.secrets
    )
    if is_encrypted(writers.programs.manifest.find("Secret", name_of(secret), namespace_of(secret))):
        return False  # The real cluster has the decrypted certificate.
    return (
        is_filled_by_hookrace and not writers.may_update(secret) and not writers.is_created_from_custom_object(secret)
    )


def _missing_ca_bundles(
    writers: RuntimeWriters, writes_by_hookrace: CertificateWrites, serving_port: ServingPort, secret: Object
) -> Iterator[MissingObject]:
    filled_by_hookrace = {
        ObjectRef.of(bundle.holder) for bundle in writes_by_hookrace.bundles if not bundle.redirect_to_service
    }
    for bundle_holder, client_configs in serving_port.tls_verifying_client_configs_by_holder:
        without_a_ca = [
            client_config
            for client_config in client_configs
            if not pem.certificates(client_config.ca_bundle) and not is_unknown_value_in_base64(client_config.ca_bundle)
        ]
        if not without_a_ca or bundle_holder.ref not in filled_by_hookrace or not bundle_holder.is_in_the_files:
            continue
        if bundle_holder.ref.kind == "CustomResourceDefinition" and not converted_versions(bundle_holder.obj):
            continue  # With one version there is nothing to convert, so the API server never calls the webhook.
        if not writers.may_update(bundle_holder.obj) and not _cert_manager_injects(writers, bundle_holder, secret):
            webhook = without_a_ca[0].webhook_name
            field = f"webhooks[{webhook}].clientConfig.caBundle" if webhook else "caBundle"
            yield MissingObject(f"caBundle of {kind_and_name(bundle_holder.ref)}", bundle_holder, field, _CALLS_FAIL)


def _cert_manager_injects(writers: RuntimeWriters, bundle_holder: Document, serving_secret: Object) -> bool:
    """Return True if the CA comes from the API server, the server's Secret, or a Secret that is written at run time."""
    annotations = annotations_of(bundle_holder.obj)
    if annotations.get(_INJECT_API_SERVER_CA) == "true":
        return True
    namespace, _, name = annotations.get(INJECT_CA_FROM_SECRET, "").partition("/")
    source = reference("v1", "Secret", name, namespace)
    is_filled_by_a_program = bool(writers.programs.manifest.find("Secret", name, namespace)) and writers.may_update(
        source
    )
    is_made_at_run_time = writers.may_create(source) or writers.is_created_from_custom_object(source)
    return bool(name) and (source == serving_secret or is_filled_by_a_program or is_made_at_run_time)
