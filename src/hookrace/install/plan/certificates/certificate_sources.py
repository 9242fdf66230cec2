"""Finds the source of a serving port's certificate, and plans for it."""

from collections.abc import Sequence

from hookrace.core.kube import name_of, namespace_of
from hookrace.install.plan.certificates.ca_bundles import asks_for_injection, expired_ca, program_may_fill_bundle
from hookrace.install.plan.certificates.certificate_faults import SecretNotCreated
from hookrace.install.plan.certificates.certificate_plan import (
    WRITTEN_BY_HOOKRACE,
    BundleWrite,
    CertificatePlan,
    SecretWrite,
    misconfiguration_for,
    secret_in_server_namespace,
)
from hookrace.install.plan.certificates.from_cert_manager import (
    certificate_in_another_namespace,
    find_server_certificate,
    plan_from_cert_manager,
)
from hookrace.install.plan.certificates.from_generator import plan_from_generator
from hookrace.install.plan.certificates.from_static_secret import plan_from_static_secret
from hookrace.install.plan.certificates.secret_mounts import is_optional_mount, likeliest_serving_secret, secret_mounts
from hookrace.install.plan.install_programs import InstallPrograms
from hookrace.install.plan.model import CertificateSupply, SecretToFill
from hookrace.install.plan.wiring.serving_ports import ServingPort
from hookrace.install.plan.workloads import workloads_in
from hookrace.manifests.manifest import Manifest
from hookrace.manifests.pod_templates import pod_spec_of, references


def plan_certificate(programs: InstallPrograms, serving_port: ServingPort) -> CertificatePlan:
    """Plan the serving port's certificate from the first source that applies.

    The sources are tried in this order: the deploy tool, cert-manager, a Secret in the manifests, kube-webhook-certgen,
    and any other program that generates a certificate.
    """
    manifest = programs.manifest
    if serving_port.replaces_external_server:
        return _plan_for_added_server(manifest, serving_port)
    if not serving_port.tls_verifying_client_configs:
        return CertificatePlan(serving_port, CertificateSupply("supplied"))
    if secret := _secret_from_deploy_tool(serving_port):
        return _plan_from_deploy_tool(serving_port, secret)
    if certificate := find_server_certificate(programs, serving_port):
        return plan_from_cert_manager(programs, serving_port, certificate)

    mounts = secret_mounts(serving_port)
    certgen_secrets = [
        name_of(certgen.secret)
        for certgen in programs.certgens.values()
        if certgen.hosts and namespace_of(certgen.secret) == serving_port.namespace
    ]
    secret = next((mount.secret for mount in mounts if mount.secret in certgen_secrets and mount.paths), "")
    secret = secret or likeliest_serving_secret(
        mounts, accept_any_mounted=programs.runs_real_image(serving_port.container)
    )
    secret_in_input = manifest.find("Secret", secret, serving_port.namespace)
    if secret_in_input and (static := plan_from_static_secret(manifest, serving_port, secret_in_input)):
        return static

    pods_start_without_certificate = secret_in_input is not None or is_optional_mount(mounts, secret)
    candidate_certgen_secrets = [
        name for name in certgen_secrets if name == secret or not _is_used_by_a_pod(manifest, name)
    ]
    if candidate_certgen_secrets:
        return _plan_from_certgen(
            programs,
            serving_port,
            secret,
            candidate_certgen_secrets,
            pods_start_without_certificate=pods_start_without_certificate,
        )
    if secret and not secret_in_input and (fault := certificate_in_another_namespace(programs, serving_port, secret)):
        return CertificatePlan(
            serving_port,
            CertificateSupply("missing", secret),
            [misconfiguration_for(manifest, fault, serving_port.client_configs)],
        )
    return plan_from_generator(
        programs, serving_port, secret, pods_start_without_certificate=pods_start_without_certificate
    )


def _plan_for_added_server(manifest: Manifest, serving_port: ServingPort) -> CertificatePlan:
    """Redirect the webhooks to the stand-in server that hookrace adds.

    Their caBundle is replaced with that server's CA, unless replacing it would hide that the user's CA has expired.
    """
    bundle_writes, misconfigurations = [], []
    for client_config in serving_port.client_configs:
        is_bundle_replaced_at_runtime = asks_for_injection(client_config.bundle_holder.obj) or program_may_fill_bundle(
            manifest, client_config.bundle_holder
        )
        fault = expired_ca(client_config) if client_config.verifies_tls and not is_bundle_replaced_at_runtime else None
        if fault:
            misconfigurations.append(misconfiguration_for(manifest, fault, [client_config]))
        bundle_writes.append(
            BundleWrite(
                WRITTEN_BY_HOOKRACE,
                [client_config],
                redirect_to_service=serving_port.added_service,
                keeps_expired_ca=bool(fault),
            )
        )
    return CertificatePlan(serving_port, CertificateSupply("supplied"), misconfigurations, bundle_writes)


def _secret_from_deploy_tool(serving_port: ServingPort) -> str:
    """Return the Secret in which the deploy tool itself provides the certificate, as OLM does, or an empty string."""
    tool = serving_port.workload.origin.deploy_tool
    if any(config.bundle_holder.origin.deploy_tool != tool for config in serving_port.client_configs):
        return ""
    return next(
        (mount.secret for mount in secret_mounts(serving_port) if mount.volume_name == tool.certificate_volume), ""
    )


def _plan_from_deploy_tool(serving_port: ServingPort, secret: str) -> CertificatePlan:
    """Write the Secret and the caBundles in the tool's place, whatever the install's own programs may write."""
    to_fill = SecretToFill(
        secret_in_server_namespace(serving_port, secret), tuple(serving_port.hosts), {}, is_in_the_input=False
    )
    bundle_writes = [
        BundleWrite(WRITTEN_BY_HOOKRACE, client_configs)
        for _, client_configs in serving_port.tls_verifying_client_configs_by_holder
    ]
    return CertificatePlan(
        serving_port,
        CertificateSupply("supplied", secret),
        [],
        bundle_writes,
        SecretWrite(WRITTEN_BY_HOOKRACE, to_fill),
    )


def _plan_from_certgen(
    programs: InstallPrograms,
    serving_port: ServingPort,
    mounted: str,
    created: Sequence[str],
    *,
    pods_start_without_certificate: bool,
) -> CertificatePlan:
    """Plan a certificate that kube-webhook-certgen generates.

    `mounted` is the Secret that the server mounts, if any. `created` lists the Secrets that kube-webhook-certgen
    creates.
    """
    if mounted and mounted not in created:
        misconfiguration = misconfiguration_for(
            programs.manifest,
            SecretNotCreated(serving_port.workload.obj, created[0], mounted),
            serving_port.client_configs,
        )
        return CertificatePlan(serving_port, CertificateSupply("missing", mounted), [misconfiguration])
    secret = mounted or created[0]
    bundle_writes = []
    # No Job runs `patch`, so hookrace must fill the caBundles.
    if all(certgen.hosts for certgen in programs.certgens.values()):
        for _, client_configs in serving_port.tls_verifying_client_configs_by_holder:
            bundle_writes.append(
                BundleWrite(
                    WRITTEN_BY_HOOKRACE, client_configs, from_secret=secret_in_server_namespace(serving_port, secret)
                )
            )
    supply = CertificateSupply(
        "program", secret, pods_start_without_certificate and bool(mounted), is_generated_by_job=True
    )
    return CertificatePlan(serving_port, supply, bundle_writes=bundle_writes)


def _is_used_by_a_pod(manifest: Manifest, secret: str) -> bool:
    for workload in workloads_in(manifest):
        if any(
            (reference.kind, reference.name) == ("Secret", secret)
            for reference in references(pod_spec_of(workload.obj))
        ):
            return True
    return False
