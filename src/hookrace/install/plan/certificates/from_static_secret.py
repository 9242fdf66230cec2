"""Builds the `CertificatePlan` of a server whose TLS Secret is in the manifests, with the certificate already in it.

A Helm chart has such a Secret if its template calls genSignedCert, which creates a certificate during rendering.
"""

from hookrace.core.kube import annotations_of
from hookrace.core.labels import ALLOW_DIRECT_INJECTION, INJECT_CA_FROM_SECRET
from hookrace.install.plan.certificates.ca_bundles import asks_for_injection, program_may_fill_bundle
from hookrace.install.plan.certificates.cert_manager_objects import is_valid_for_host
from hookrace.install.plan.certificates.certificate_faults import (
    CaBundleEmpty,
    CertificateExpired,
    IssuedWithoutDnsName,
    SecretForbidsInjection,
    SignedByAnotherCa,
    StaticTrustFault,
)
from hookrace.install.plan.certificates.certificate_plan import (
    WRITTEN_BY_HOOKRACE,
    BundleWrite,
    CertificatePlan,
    client_configs_for_hosts,
    misconfiguration_for,
    secret_in_server_namespace,
)
from hookrace.install.plan.certificates.secret_contents import files_in
from hookrace.install.plan.client_configs import ClientConfig
from hookrace.install.plan.misconfiguration import Misconfiguration
from hookrace.install.plan.model import CertificateSupply
from hookrace.install.plan.similar_names import namespaced_name
from hookrace.install.plan.wiring.serving_ports import ServingPort
from hookrace.manifests import pem
from hookrace.manifests.manifest import Document, Manifest


def plan_from_static_secret(manifest: Manifest, serving_port: ServingPort, secret: Document) -> CertificatePlan | None:
    """Plan for the certificate that is written in the Secret.

    Returns None if the Secret has no certificate, or if its certificate does not work but one of the install's programs
    may replace it at run time.
    """
    files = files_in(secret.obj)
    if not pem.certificates(files.get("tls.crt")) or "tls.key" not in files:
        return None
    supply = CertificateSupply("static", secret.ref.name)
    if _works_as_written(serving_port, files["tls.crt"]):
        return CertificatePlan(serving_port, supply)
    if any(
        program_may_fill_bundle(manifest, client_config.bundle_holder)
        for client_config in serving_port.tls_verifying_client_configs
    ):
        return None
    if misconfigurations := _misconfigurations(manifest, serving_port, secret, files["tls.crt"]):
        return CertificatePlan(serving_port, supply, misconfigurations)
    bundle_writes = [
        BundleWrite(
            WRITTEN_BY_HOOKRACE, client_configs, from_secret=secret_in_server_namespace(serving_port, secret.ref.name)
        )
        for bundle_holder, client_configs in serving_port.tls_verifying_client_configs_by_holder
        if INJECT_CA_FROM_SECRET not in annotations_of(bundle_holder.obj)
    ]
    return CertificatePlan(serving_port, supply, bundle_writes=bundle_writes)


def _works_as_written(serving_port: ServingPort, encoded_chain: str) -> bool:
    chain = pem.certificates(encoded_chain)
    return (
        not pem.has_expired(chain[0])
        and all(is_valid_for_host(pem.dns_names(chain[0]), host) for host in serving_port.hosts)
        and all(
            pem.is_trusted(chain, pem.certificates(client_config.ca_bundle))
            for client_config in serving_port.tls_verifying_client_configs
        )
    )


def _misconfigurations(
    manifest: Manifest, serving_port: ServingPort, secret: Document, encoded_chain: str
) -> list[Misconfiguration]:
    leaf = pem.certificates(encoded_chain)[0]
    names = pem.dns_names(leaf)
    missing_hosts = tuple(
        host
        for host in serving_port.hosts
        if not is_valid_for_host(names, host)
        and not is_valid_for_host(names, serving_port.host_that_webhooks_call(host))
    )
    if missing_hosts:
        return [
            misconfiguration_for(
                manifest,
                IssuedWithoutDnsName(secret.obj, missing_hosts),
                client_configs_for_hosts(serving_port, missing_hosts),
            )
        ]
    if pem.has_expired(leaf):
        return [
            misconfiguration_for(
                manifest, CertificateExpired(secret.obj, pem.expiry(leaf).date()), serving_port.client_configs
            )
        ]
    misconfigurations = []
    for client_config in serving_port.tls_verifying_client_configs:
        if fault := _trust_fault(client_config, secret, encoded_chain):
            misconfigurations.append(misconfiguration_for(manifest, fault, [client_config]))
    return misconfigurations


def _trust_fault(client_config: ClientConfig, secret: Document, encoded_chain: str) -> StaticTrustFault | None:
    bundle_holder = client_config.bundle_holder.obj
    if annotations_of(bundle_holder).get(INJECT_CA_FROM_SECRET) == namespaced_name(secret.obj):
        is_allowed = annotations_of(secret.obj).get(ALLOW_DIRECT_INJECTION) == "true"
        return None if is_allowed else SecretForbidsInjection(secret.obj, bundle_holder)
    if asks_for_injection(bundle_holder):
        return None
    if not client_config.ca_bundle:
        return CaBundleEmpty(secret.obj, bundle_holder)
    cas = pem.certificates(client_config.ca_bundle)
    if cas and not pem.is_trusted(pem.certificates(encoded_chain), cas):
        return SignedByAnotherCa(secret.obj, bundle_holder)
    return None
