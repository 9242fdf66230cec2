"""Plans for a server whose certificate comes from a cert-manager Certificate."""

import json
from collections.abc import Sequence

from hookrace.core.kube import Object, annotations_of, dig, namespace_of
from hookrace.core.labels import INJECT_CA_FROM, INJECT_CA_FROM_SECRET
from hookrace.install.plan.certificates.ca_bundles import injection_fault, injects_ca_of, program_may_fill_bundle
from hookrace.install.plan.certificates.cert_manager_objects import SELF_SIGNED, is_valid_for_host, signing_chain
from hookrace.install.plan.certificates.certificate_faults import (
    CertificateFault,
    CertificateInAnotherNamespace,
    ClientAuthOnly,
    DnsNameMissing,
    IssuerInAnotherNamespace,
    IssuerMisnamed,
    SecretNotMounted,
)
from hookrace.install.plan.certificates.certificate_plan import (
    WRITTEN_BY_HOOKRACE,
    BundleWrite,
    CertificatePlan,
    client_configs_for_hosts,
    misconfiguration_for,
    secret_in_server_namespace,
)
from hookrace.install.plan.certificates.issuer_graph import IssuerGraph
from hookrace.install.plan.certificates.secret_mounts import is_optional_mount, likeliest_serving_secret, secret_mounts
from hookrace.install.plan.install_programs import InstallPrograms
from hookrace.install.plan.model import CertificateSupply
from hookrace.install.plan.similar_names import namespaced_name
from hookrace.install.plan.wiring.serving_ports import ServingPort
from hookrace.manifests.pod_templates import pod_spec_of


def find_server_certificate(programs: InstallPrograms, serving_port: ServingPort) -> Object | None:
    """Return the Certificate in the server's namespace that the server most likely serves."""
    mounts = secret_mounts(serving_port)
    serving_secret = likeliest_serving_secret(mounts)
    injected = {
        annotations_of(client_config.bundle_holder.obj).get(INJECT_CA_FROM)
        for client_config in serving_port.tls_verifying_client_configs
    }

    def evidence(certificate: Object) -> tuple[bool, ...]:
        spec = certificate["spec"]
        # A CA's Certificate can be the source of a caBundle, but no server presents it.
        is_ca_only = spec.get("isCA") and not spec.get("dnsNames")
        is_valid = _is_valid_for(certificate, serving_port, serving_port.hosts[:1])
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

    local = [
        certificate
        for certificate in programs.issuers.certificates
        if namespace_of(certificate) == serving_port.namespace
    ]
    best = max(local, key=evidence, default=None)
    if best is None or not any(evidence(best)):
        return None
    if best["spec"]["secretName"] != serving_secret and _may_generate_own_certificate(programs, serving_port, best):
        return None
    return best


def plan_from_cert_manager(
    programs: InstallPrograms, serving_port: ServingPort, certificate: Object
) -> CertificatePlan:
    manifest, secret = programs.manifest, certificate["spec"]["secretName"]
    issuing_faults = _issuing_faults(programs.issuers, certificate)
    misconfigurations = [misconfiguration_for(manifest, fault, serving_port.client_configs) for fault in issuing_faults]

    masked_fault = None
    dns_names = certificate["spec"].get("dnsNames", [])
    missing_hosts = tuple(host for host in serving_port.hosts if not is_valid_for_host(dns_names, host))
    missing_called_hosts = tuple(
        host for host in missing_hosts if not is_valid_for_host(dns_names, serving_port.host_that_webhooks_call(host))
    )
    if missing_called_hosts:
        name_fault = DnsNameMissing(certificate, missing_called_hosts, hosts_to_add=missing_hosts)
        misconfigurations.append(
            misconfiguration_for(manifest, name_fault, client_configs_for_hosts(serving_port, missing_called_hosts))
        )
    elif missing_hosts:
        masked_fault = DnsNameMissing(certificate, missing_hosts, hosts_to_add=missing_hosts)
    usages = set(certificate["spec"].get("usages", []))
    if "client auth" in usages and not usages & {"server auth", "any"}:
        misconfigurations.append(
            misconfiguration_for(manifest, ClientAuthOnly(certificate), serving_port.client_configs)
        )

    bundle_writes = []
    for bundle_holder, client_configs in serving_port.tls_verifying_client_configs_by_holder:
        if bundle_fault := injection_fault(programs.issuers, bundle_holder, client_configs, certificate):
            misconfigurations.append(misconfiguration_for(manifest, bundle_fault, client_configs))
        elif (
            not injects_ca_of(programs.issuers, bundle_holder.obj, certificate)
            and not bundle_holder.origin.was_seen_on_cluster
        ):
            bundle_writes.append(
                BundleWrite(
                    WRITTEN_BY_HOOKRACE, client_configs, from_secret=secret_in_server_namespace(serving_port, secret)
                )
            )

    if issuing_faults:
        supply = CertificateSupply("missing", secret)
    elif mount_fault := _mount_fault(programs, serving_port, certificate):
        misconfigurations.append(misconfiguration_for(manifest, mount_fault, serving_port.client_configs))
        supply = CertificateSupply("missing", mount_fault.mounted_secret)
    else:
        supply = _credentials(programs, serving_port, certificate)
    return CertificatePlan(
        serving_port, supply, misconfigurations, bundle_writes, certificate=certificate, masked_fault=masked_fault
    )


def certificate_in_another_namespace(
    programs: InstallPrograms, serving_port: ServingPort, secret: str
) -> CertificateInAnotherNamespace | None:
    """Return a fault if the Certificate for the server's Secret is in a different namespace from the server."""
    for certificate in programs.issuers.certificates:
        spec = certificate["spec"]
        # Tools that copy Secrets between namespaces are configured with annotations, so any annotation may be for one.
        may_be_replicated = dig(spec, "secretTemplate", "annotations")
        is_for_the_server = any(is_valid_for_host(spec.get("dnsNames", []), host) for host in serving_port.hosts)
        if spec["secretName"] == secret and is_for_the_server and not may_be_replicated:
            return CertificateInAnotherNamespace(certificate, serving_port.namespace)
    return None


def _credentials(programs: InstallPrograms, serving_port: ServingPort, certificate: Object) -> CertificateSupply:
    secret = certificate["spec"]["secretName"]
    is_in_the_input = programs.manifest.find("Secret", secret, serving_port.namespace) is not None
    pods_start_without_certificate = is_in_the_input or is_optional_mount(secret_mounts(serving_port), secret)
    if programs.runs_cert_manager:
        return CertificateSupply("own", secret, pods_start_without_certificate)
    self_signed = programs.issuers.signers[namespaced_name(certificate)] == SELF_SIGNED
    return CertificateSupply("cert-manager", secret, pods_start_without_certificate, self_signed)


def _is_valid_for(certificate: Object, serving_port: ServingPort, hosts: Sequence[str]) -> bool:
    """Return True if the Certificate covers one of the hosts, or a mistaken name that a webhook calls instead."""
    dns_names = certificate["spec"].get("dnsNames", [])
    return any(
        is_valid_for_host(dns_names, host) or is_valid_for_host(dns_names, serving_port.host_that_webhooks_call(host))
        for host in hosts
    )


def _may_generate_own_certificate(programs: InstallPrograms, serving_port: ServingPort, certificate: Object) -> bool:
    """Return True if nothing ties the Certificate to the webhooks, and the server may fill their caBundles itself."""
    if _is_valid_for(certificate, serving_port, serving_port.hosts):
        return False
    return all(
        program_may_fill_bundle(programs.manifest, bundle_holder)
        and not annotations_of(bundle_holder.obj).keys() & {INJECT_CA_FROM, INJECT_CA_FROM_SECRET}
        for bundle_holder, _ in serving_port.tls_verifying_client_configs_by_holder
    )


def _issuing_faults(issuers: IssuerGraph, server_certificate: Object) -> list[CertificateFault]:
    """Return why the Certificate is never issued. The fault may be in the Certificate, or in a CA or issuer above."""
    chain = signing_chain(namespaced_name(server_certificate), issuers.signers)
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


def _mount_fault(programs: InstallPrograms, serving_port: ServingPort, certificate: Object) -> SecretNotMounted | None:
    """Return a fault if the server does not mount the Certificate's Secret, and requires a Secret that never exists."""
    mounts, filled = secret_mounts(serving_port), certificate["spec"]["secretName"]
    if any(mount.secret == filled for mount in mounts):
        return None
    required = likeliest_serving_secret([mount for mount in mounts if mount.paths and not mount.is_optional])
    is_issued = any(other["spec"]["secretName"] == required for other in programs.issuers.certificates)
    if not required or is_issued or programs.manifest.find("Secret", required, serving_port.namespace):
        return None
    pod_text = json.dumps(pod_spec_of(serving_port.workload.obj))
    # The pod spec names the Secret, so the server probably reads it without a volume.
    if f'"{filled}"' in pod_text or f"={filled}" in pod_text:
        return None
    return SecretNotMounted(certificate, serving_port.workload.obj, required)
