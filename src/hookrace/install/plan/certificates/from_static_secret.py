"""Plans for a server whose certificate is written in the manifests, as Helm's genSignedCert does."""

from hookrace.core.kube import annotations_of
from hookrace.core.labels import DIRECT_INJECTION, INJECT_FROM_SECRET
from hookrace.install.plan.callers import Caller
from hookrace.install.plan.certificates.ca_bundles import asks_for_injection, program_may_fill_bundle
from hookrace.install.plan.certificates.cert_manager_objects import covers
from hookrace.install.plan.certificates.certificate_faults import (
    CaBundleEmpty,
    CertificateExpired,
    IssuedWithoutDnsName,
    SecretWithheld,
    SignedByAnotherCa,
    StaticTrustFault,
)
from hookrace.install.plan.certificates.route_certificate import (
    BundleWrite,
    RouteCertificate,
    callers_of_hosts,
    locate,
    secret_in,
)
from hookrace.install.plan.certificates.secret_contents import files_in
from hookrace.install.plan.misconfiguration import Misconfiguration
from hookrace.install.plan.model import Credentials
from hookrace.install.plan.similar_names import namespaced_name
from hookrace.install.plan.wiring.routes import Route
from hookrace.manifests import pem
from hookrace.manifests.manifest import Document, Manifest


def plan_from_static_secret(manifest: Manifest, route: Route, secret: Document) -> RouteCertificate | None:
    """Plan for the certificate that is written in the Secret.

    Returns None if the Secret has no certificate, or if its certificate does not work but one of the install's programs
    may replace it at run time.
    """
    files = files_in(secret.obj)
    if not pem.certificates(files.get("tls.crt")) or "tls.key" not in files:
        return None
    credentials = Credentials("static", secret.ref.name)
    if _works_as_written(route, files["tls.crt"]):
        return RouteCertificate(route, credentials)
    if any(program_may_fill_bundle(manifest, caller.owner) for caller in route.verifying_callers):
        return None
    if misconfigurations := _misconfigurations(manifest, route, secret, files["tls.crt"]):
        return RouteCertificate(route, credentials, misconfigurations)
    bundle_writes = [
        BundleWrite(None, callers, from_secret=secret_in(route, secret.ref.name))
        for owner, callers in route.verifying_callers_by_owner
        if INJECT_FROM_SECRET not in annotations_of(owner.obj)
    ]
    return RouteCertificate(route, credentials, bundle_writes=bundle_writes)


def _works_as_written(route: Route, encoded_chain: str) -> bool:
    chain = pem.certificates(encoded_chain)
    return (
        not pem.has_expired(chain[0])
        and all(covers(pem.dns_names(chain[0]), host) for host in route.hosts)
        and all(pem.is_trusted(chain, pem.certificates(caller.ca_bundle)) for caller in route.verifying_callers)
    )


def _misconfigurations(
    manifest: Manifest, route: Route, secret: Document, encoded_chain: str
) -> list[Misconfiguration]:
    leaf = pem.certificates(encoded_chain)[0]
    names = pem.dns_names(leaf)
    missing_hosts = tuple(
        host for host in route.hosts if not covers(names, host) and not covers(names, route.as_called(host))
    )
    if missing_hosts:
        return [
            locate(manifest, IssuedWithoutDnsName(secret.obj, missing_hosts), callers_of_hosts(route, missing_hosts))
        ]
    if pem.has_expired(leaf):
        return [locate(manifest, CertificateExpired(secret.obj, pem.expiry(leaf).date()), route.callers)]
    misconfigurations = []
    for caller in route.verifying_callers:
        if fault := _trust_fault(caller, secret, encoded_chain):
            misconfigurations.append(locate(manifest, fault, [caller]))
    return misconfigurations


def _trust_fault(caller: Caller, secret: Document, encoded_chain: str) -> StaticTrustFault | None:
    owner = caller.owner.obj
    if annotations_of(owner).get(INJECT_FROM_SECRET) == namespaced_name(secret.obj):
        is_allowed = annotations_of(secret.obj).get(DIRECT_INJECTION) == "true"
        return None if is_allowed else SecretWithheld(secret.obj, owner)
    if asks_for_injection(owner):
        return None
    if not caller.ca_bundle:
        return CaBundleEmpty(secret.obj, owner)
    cas = pem.certificates(caller.ca_bundle)
    if cas and not pem.is_trusted(pem.certificates(encoded_chain), cas):
        return SignedByAnotherCa(secret.obj, owner)
    return None
