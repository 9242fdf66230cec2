"""The issuers, certificates and caBundles that nothing in the input provides."""

from collections.abc import Iterator, Sequence

from hookrace.core.kube import Object, ObjectRef, annotations_of, dig, name_of, namespace_of, reference
from hookrace.core.labels import INJECT_FROM_SECRET
from hookrace.install.plan.bundles import by_owner
from hookrace.install.plan.called_ports import Route
from hookrace.install.plan.cert_manager_validation import GROUP, refusals
from hookrace.install.plan.draft import Draft
from hookrace.install.plan.issuers import certificates_in
from hookrace.install.plan.model import Credentials, MissingObject
from hookrace.install.plan.names import nearest_object, title_of
from hookrace.install.plan.writers import Writers
from hookrace.manifests import pem
from hookrace.manifests.manifest import Document

_ISSUER_KINDS = ("Issuer", "ClusterIssuer")
_INJECT_API_SERVER_CA = "cert-manager.io/inject-apiserver-ca"
_CALLS_FAIL = "the API server cannot verify the server's certificate, so every call fails"


def missing(
    draft: Draft, writers: Writers, served: Sequence[tuple[Route, Credentials]], of_pods: Sequence[MissingObject]
) -> Iterator[MissingObject]:
    yield from _issuers(draft)
    yield from _secrets_of_ca_issuers(draft, writers)
    reported = {absent.title for absent in of_pods}
    for route, credentials in served:
        secret = reference("v1", "Secret", credentials.secret, route.namespace)
        # Whatever provides a missing certificate provides its CA too, so that is one finding.
        if route.added or title_of(ObjectRef.of(secret)) in reported:
            continue
        if _is_left_empty(draft, writers, secret):
            title = f"certificate in {title_of(ObjectRef.of(secret))}"
            yield MissingObject(title, route.workload, "volumes", "its server has no certificate to serve")
        else:
            yield from _ca_bundles(draft, writers, route, secret)


def _issuers(draft: Draft) -> Iterator[MissingObject]:
    # Where the server's own Certificate only just misses its Issuer, the finding wrong-certificate says so.
    explained = {found.fault.obj for found in draft.contradictions if found.fault.name.startswith("issuer-")}
    for certificate in draft.manifest.of_kind("Certificate"):
        named = dig(certificate.obj, "spec", "issuerRef")
        if certificate.ref.group != GROUP or not dig(named, "name") or certificate.ref in explained:
            continue
        if any(reason.startswith("spec.issuerRef") for reason in refusals(certificate.obj)):
            continue  # cert-manager would not even look for it
        group, kind, name = named.get("group") or GROUP, named.get("kind") or "Issuer", named["name"]
        namespace = "" if "Cluster" in kind else certificate.ref.namespace
        if not any(draft.manifest.find(kind, name, home, group) for home in (certificate.ref.namespace, "")):
            ref = ObjectRef(group, kind, namespace, name)
            nearest = nearest_object(draft.manifest, ref, *_ISSUER_KINDS)
            yield MissingObject(title_of(ref), certificate, "spec.issuerRef", "it is never issued", nearest)


def _secrets_of_ca_issuers(draft: Draft, writers: Writers) -> Iterator[MissingObject]:
    """A ClusterIssuer's lies in a namespace that is a setting of cert-manager, so any namespace counts."""
    present = {(namespace_of(obj), obj["spec"]["secretName"]) for obj in certificates_in(draft)}
    present |= {(namespace_of(obj), name_of(obj)) for obj in draft.objects("Secret")}
    for issuer in draft.manifest.of_kind(*_ISSUER_KINDS):
        name, namespace = dig(issuer.obj, "spec", "ca", "secretName"), issuer.ref.namespace
        if issuer.ref.group != GROUP or not name:
            continue
        secret = reference("v1", "Secret", name, namespace or "cert-manager")
        is_present = any(other == name and namespace in ("", home) for home, other in present)
        if not is_present and not writers.may_create(secret) and not writers.is_a_product(secret):
            ref = ObjectRef("", "Secret", namespace, name)
            nearest = nearest_object(draft.manifest, ref)
            yield MissingObject(title_of(ref), issuer, "spec.ca.secretName", "it issues no certificate", nearest)


def _is_left_empty(draft: Draft, writers: Writers, secret: Object) -> bool:
    """True if the input has the Secret without a certificate, and only hookrace would put one in."""
    is_filled_here = any(filled.shipped and filled.secret == secret for filled in draft.work_of(None).secrets)
    return is_filled_here and not writers.may_update(secret) and not writers.is_a_product(secret)


def _ca_bundles(draft: Draft, writers: Writers, route: Route, secret: Object) -> Iterator[MissingObject]:
    filled_here = {ObjectRef.of(bundle.owner) for bundle in draft.work_of(None).bundles if not bundle.redirect}
    for owner, callers in by_owner(route):
        lacking = [caller for caller in callers if not pem.certificates(caller.client.get("caBundle"))]
        if not lacking or owner.ref not in filled_here or not owner.is_in_the_files:
            continue
        if not writers.may_update(owner.obj) and not _cert_manager_injects(writers, owner, secret):
            field = "".join(f"webhooks[{name}].clientConfig." for name in lacking[0].webhooks) + "caBundle"
            yield MissingObject(f"caBundle of {title_of(owner.ref)}", owner, field, _CALLS_FAIL)


def _cert_manager_injects(writers: Writers, owner: Document, served: Object) -> bool:
    """From the server's own Secret, from one that a program of the input may create, or from the API server."""
    annotations = annotations_of(owner.obj)
    namespace, _, name = annotations.get(INJECT_FROM_SECRET, "").partition("/")
    source = reference("v1", "Secret", name, namespace)
    has_a_source = bool(name) and (source == served or writers.may_create(source) or writers.is_a_product(source))
    return has_a_source or annotations.get(_INJECT_API_SERVER_CA) == "true"
