"""Plans for a server whose certificate comes from a cert-manager Certificate."""

import json
from collections.abc import Sequence

from hookrace.core.kube import Object, annotations_of, dig, namespace_of
from hookrace.core.labels import INJECT_FROM, INJECT_FROM_SECRET
from hookrace.install.plan.certificates.ca_bundles import injection_fault, injects_ca_of, program_may_fill_bundle
from hookrace.install.plan.certificates.cert_manager_objects import SELF_SIGNED, covers, signing_chain
from hookrace.install.plan.certificates.certificate_faults import (
    CertificateFault,
    CertificateInAnotherNamespace,
    ClientAuthOnly,
    DnsNameMissing,
    IssuerInAnotherNamespace,
    IssuerMisnamed,
    SecretNotMounted,
)
from hookrace.install.plan.certificates.issuer_graph import IssuerGraph
from hookrace.install.plan.certificates.route_certificate import (
    BundleWrite,
    RouteCertificate,
    callers_of_hosts,
    locate,
    secret_in,
)
from hookrace.install.plan.certificates.secret_mounts import is_optional_mount, likeliest_serving_secret, secret_mounts
from hookrace.install.plan.install_facts import InstallFacts
from hookrace.install.plan.model import Credentials
from hookrace.install.plan.similar_names import namespaced_name
from hookrace.install.plan.wiring.routes import Route
from hookrace.manifests.pod_templates import pod_spec_of


def find_served_certificate(facts: InstallFacts, route: Route) -> Object | None:
    """Return the Certificate in the server's namespace that the server most likely serves."""
    mounts = secret_mounts(route)
    serving_secret = likeliest_serving_secret(mounts)
    injected = {annotations_of(caller.owner.obj).get(INJECT_FROM) for caller in route.verifying_callers}

    def evidence(certificate: Object) -> tuple[bool, ...]:
        spec = certificate["spec"]
        # A CA's Certificate can be the source of a caBundle, but no server presents it.
        is_ca_only = spec.get("isCA") and not spec.get("dnsNames")
        is_valid = _is_valid_for(certificate, route, route.hosts[:1])
        is_injected = namespaced_name(certificate) in injected and not is_ca_only
        is_mounted = any(mount.secret == spec["secretName"] for mount in mounts)
        fills_serving_secret = spec["secretName"] == serving_secret and not is_ca_only
        return (
            is_valid and is_mounted,
            is_injected and is_mounted,
            is_valid,
            fills_serving_secret,
            is_injected and not mounts,
        )

    local = [certificate for certificate in facts.issuers.certificates if namespace_of(certificate) == route.namespace]
    best = max(local, key=evidence, default=None)
    if best is None or not any(evidence(best)):
        return None
    if best["spec"]["secretName"] != serving_secret and _may_generate_own_certificate(facts, route, best):
        return None
    return best


def plan_from_cert_manager(facts: InstallFacts, route: Route, certificate: Object) -> RouteCertificate:
    manifest, secret = facts.manifest, certificate["spec"]["secretName"]
    issuing_faults = _issuing_faults(facts.issuers, certificate)
    misconfigurations = [locate(manifest, fault, route.callers) for fault in issuing_faults]

    masked_fault = None
    dns_names = certificate["spec"].get("dnsNames", [])
    missing_hosts = tuple(host for host in route.hosts if not covers(dns_names, host))
    missing_called_hosts = tuple(host for host in missing_hosts if not covers(dns_names, route.as_called(host)))
    if missing_called_hosts:
        name_fault = DnsNameMissing(certificate, missing_called_hosts, hosts_to_add=missing_hosts)
        misconfigurations.append(locate(manifest, name_fault, callers_of_hosts(route, missing_called_hosts)))
    elif missing_hosts:
        masked_fault = DnsNameMissing(certificate, missing_hosts, hosts_to_add=missing_hosts)
    usages = set(certificate["spec"].get("usages", []))
    if "client auth" in usages and not usages & {"server auth", "any"}:
        misconfigurations.append(locate(manifest, ClientAuthOnly(certificate), route.callers))

    bundle_writes = []
    for owner, callers in route.verifying_callers_by_owner:
        if bundle_fault := injection_fault(facts.issuers, owner, callers, certificate):
            misconfigurations.append(locate(manifest, bundle_fault, callers))
        elif not injects_ca_of(facts.issuers, owner.obj, certificate) and not owner.origin.live:
            bundle_writes.append(BundleWrite(None, callers, from_secret=secret_in(route, secret)))

    if issuing_faults:
        credentials = Credentials("missing", secret)
    elif mount_fault := _mount_fault(facts, route, certificate):
        misconfigurations.append(locate(manifest, mount_fault, route.callers))
        credentials = Credentials("missing", mount_fault.mounted_secret)
    else:
        credentials = _credentials(facts, route, certificate)
    return RouteCertificate(
        route, credentials, misconfigurations, bundle_writes, certificate=certificate, masked_fault=masked_fault
    )


def certificate_in_another_namespace(
    facts: InstallFacts, route: Route, secret: str
) -> CertificateInAnotherNamespace | None:
    """Return a fault if the Certificate for the server's Secret is in a different namespace from the server."""
    for certificate in facts.issuers.certificates:
        spec = certificate["spec"]
        # Tools that copy Secrets between namespaces are configured with annotations, so any annotation may be for one.
        may_be_replicated = dig(spec, "secretTemplate", "annotations")
        is_for_the_server = any(covers(spec.get("dnsNames", []), host) for host in route.hosts)
        if spec["secretName"] == secret and is_for_the_server and not may_be_replicated:
            return CertificateInAnotherNamespace(certificate, route.namespace)
    return None


def _credentials(facts: InstallFacts, route: Route, certificate: Object) -> Credentials:
    secret = certificate["spec"]["secretName"]
    is_shipped = facts.manifest.find("Secret", secret, route.namespace) is not None
    mounts_early = is_shipped or is_optional_mount(secret_mounts(route), secret)
    if facts.runs_cert_manager:
        return Credentials("own", secret, mounts_early)
    self_signed = facts.issuers.signers[namespaced_name(certificate)] == SELF_SIGNED
    return Credentials("cert-manager", secret, mounts_early, self_signed)


def _is_valid_for(certificate: Object, route: Route, hosts: Sequence[str]) -> bool:
    """Return True if the Certificate covers one of the hosts, or a mistaken name that a webhook calls instead."""
    dns_names = certificate["spec"].get("dnsNames", [])
    return any(covers(dns_names, host) or covers(dns_names, route.as_called(host)) for host in hosts)


def _may_generate_own_certificate(facts: InstallFacts, route: Route, certificate: Object) -> bool:
    """Return True if nothing ties the Certificate to the webhooks, and the server may fill their caBundles itself."""
    if _is_valid_for(certificate, route, route.hosts):
        return False
    return all(
        program_may_fill_bundle(facts.manifest, owner)
        and not annotations_of(owner.obj).keys() & {INJECT_FROM, INJECT_FROM_SECRET}
        for owner, _ in route.verifying_callers_by_owner
    )


def _issuing_faults(issuers: IssuerGraph, served: Object) -> list[CertificateFault]:
    """Return why the Certificate is never issued. The fault may be in the Certificate, or in a CA or issuer above."""
    chain = signing_chain(namespaced_name(served), issuers.signers)
    faults: list[CertificateFault] = []
    for certificate in issuers.certificates:
        if namespaced_name(certificate) not in chain:
            continue
        if fault := issuers.why_never_issued(certificate):
            return [*faults, fault]
        if intended := issuers.intended_issuer(certificate):
            is_usable_from_namespace = namespace_of(intended) in ("", namespace_of(certificate))
            fault_type = IssuerMisnamed if is_usable_from_namespace else IssuerInAnotherNamespace
            faults.append(fault_type(certificate, intended))
    return faults


def _mount_fault(facts: InstallFacts, route: Route, certificate: Object) -> SecretNotMounted | None:
    """Return a fault if the server does not mount the Certificate's Secret, and requires a Secret that never exists."""
    mounts, filled = secret_mounts(route), certificate["spec"]["secretName"]
    if any(mount.secret == filled for mount in mounts):
        return None
    required = likeliest_serving_secret([mount for mount in mounts if mount.paths and not mount.is_optional])
    is_issued = any(other["spec"]["secretName"] == required for other in facts.issuers.certificates)
    if not required or is_issued or facts.manifest.find("Secret", required, route.namespace):
        return None
    pod_text = json.dumps(pod_spec_of(route.workload.obj))
    # The pod spec names the Secret, so the server probably reads it without a volume.
    if f'"{filled}"' in pod_text or f"={filled}" in pod_text:
        return None
    return SecretNotMounted(certificate, route.workload.obj, required)
