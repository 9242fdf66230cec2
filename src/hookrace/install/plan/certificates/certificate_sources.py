"""Finds the source of the serving certificate for a route (one port of a server container), and plans for it."""

from collections.abc import Sequence

from hookrace.core.kube import name_of, namespace_of
from hookrace.install.plan.certificates.ca_bundles import asks_for_injection, expired_ca, program_may_fill_bundle
from hookrace.install.plan.certificates.certificate_faults import SecretNotCreated
from hookrace.install.plan.certificates.from_cert_manager import (
    certificate_in_another_namespace,
    find_served_certificate,
    plan_from_cert_manager,
)
from hookrace.install.plan.certificates.from_generator import plan_from_generator
from hookrace.install.plan.certificates.from_static_secret import plan_from_static_secret
from hookrace.install.plan.certificates.route_certificate import BundleWrite, RouteCertificate, locate, secret_in
from hookrace.install.plan.certificates.secret_mounts import is_optional_mount, likeliest_serving_secret, secret_mounts
from hookrace.install.plan.install_facts import InstallFacts
from hookrace.install.plan.model import Credentials
from hookrace.install.plan.wiring.routes import Route
from hookrace.install.plan.workloads import workloads_in
from hookrace.manifests.manifest import Manifest
from hookrace.manifests.pod_templates import pod_spec_of, references


def plan_certificate(facts: InstallFacts, route: Route) -> RouteCertificate:
    """Plan the route's certificate from the first source that applies.

    The sources are tried in this order: cert-manager, a Secret in the manifests, kube-webhook-certgen, and any other
    program that generates a certificate.
    """
    manifest = facts.manifest
    if route.is_added:
        return _plan_for_added_server(manifest, route)
    if not route.verifying_callers:
        return RouteCertificate(route, Credentials("supplied"))
    if certificate := find_served_certificate(facts, route):
        return plan_from_cert_manager(facts, route, certificate)

    mounts = secret_mounts(route)
    certgen_secrets = [
        name_of(certgen.secret)
        for certgen in facts.certgens.values()
        if certgen.hosts and namespace_of(certgen.secret) == route.namespace
    ]
    secret = next((mount.secret for mount in mounts if mount.secret in certgen_secrets and mount.paths), "")
    secret = secret or likeliest_serving_secret(mounts, accept_any_mounted=facts.is_real(route.container))
    shipped = manifest.find("Secret", secret, route.namespace)
    if shipped and (static := plan_from_static_secret(manifest, route, shipped)):
        return static

    mounts_early = shipped is not None or is_optional_mount(mounts, secret)
    candidate_certgen_secrets = [
        name for name in certgen_secrets if name == secret or not _is_used_by_a_pod(manifest, name)
    ]
    if candidate_certgen_secrets:
        return _plan_from_certgen(facts, route, secret, candidate_certgen_secrets, mounts_early=mounts_early)
    if secret and not shipped and (fault := certificate_in_another_namespace(facts, route, secret)):
        return RouteCertificate(route, Credentials("missing", secret), [locate(manifest, fault, route.callers)])
    return plan_from_generator(facts, route, secret, mounts_early=mounts_early)


def _plan_for_added_server(manifest: Manifest, route: Route) -> RouteCertificate:
    """Redirect the webhooks to the stand-in server that hookrace adds.

    Their caBundle is replaced with that server's CA, unless replacing it would hide that the user's CA has expired.
    """
    bundle_writes, misconfigurations = [], []
    for caller in route.callers:
        is_bundle_replaced_at_runtime = asks_for_injection(caller.owner.obj) or program_may_fill_bundle(
            manifest, caller.owner
        )
        fault = expired_ca(caller) if caller.verifies_tls and not is_bundle_replaced_at_runtime else None
        if fault:
            misconfigurations.append(locate(manifest, fault, [caller]))
        bundle_writes.append(BundleWrite(None, [caller], redirect_to=route.added_service, keeps_its_ca=bool(fault)))
    return RouteCertificate(route, Credentials("supplied"), misconfigurations, bundle_writes)


def _plan_from_certgen(
    facts: InstallFacts, route: Route, mounted: str, created: Sequence[str], *, mounts_early: bool
) -> RouteCertificate:
    """Plan a certificate that kube-webhook-certgen generates.

    `mounted` is the Secret that the server mounts, if any. `created` lists the Secrets that kube-webhook-certgen
    creates.
    """
    if mounted and mounted not in created:
        misconfiguration = locate(
            facts.manifest, SecretNotCreated(route.workload.obj, created[0], mounted), route.callers
        )
        return RouteCertificate(route, Credentials("missing", mounted), [misconfiguration])
    secret = mounted or created[0]
    bundle_writes = []
    # No Job runs `patch`, so hookrace must fill the caBundles.
    if all(certgen.hosts for certgen in facts.certgens.values()):
        for _, callers in route.verifying_callers_by_owner:
            bundle_writes.append(BundleWrite(None, callers, from_secret=secret_in(route, secret)))
    credentials = Credentials("program", secret, mounts_early and bool(mounted))
    return RouteCertificate(route, credentials, bundle_writes=bundle_writes)


def _is_used_by_a_pod(manifest: Manifest, secret: str) -> bool:
    for workload in workloads_in(manifest):
        if any(
            (reference.kind, reference.name) == ("Secret", secret)
            for reference in references(pod_spec_of(workload.obj))
        ):
            return True
    return False
