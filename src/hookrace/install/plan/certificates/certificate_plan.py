"""The part of a plan that concerns the certificate of one serving port (a container port that webhooks call)."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from hookrace.core.kube import Object, ObjectRef, name_of, reference
from hookrace.install.plan.certificates.certificate_faults import CertificateFault, DnsNameMissing
from hookrace.install.plan.client_configs import ClientConfig
from hookrace.install.plan.misconfiguration import Misconfiguration
from hookrace.install.plan.model import BundleToFill, CertificateSupply, CertificateWrites, SecretToFill
from hookrace.install.plan.wiring.backends import service_host
from hookrace.install.plan.wiring.serving_ports import ServingPort
from hookrace.install.plan.workloads import ContainerRef
from hookrace.manifests.manifest import Document, Manifest

# What writes a Secret or caBundle at run time: the stand-in for this container, or hookrace itself if None.
CertificateWriter = ContainerRef | None
WRITTEN_BY_HOOKRACE: CertificateWriter = None


@dataclass(frozen=True)
class SecretWrite:
    """A certificate that `writer` puts into a Secret at run time."""

    writer: CertificateWriter
    secret: SecretToFill


@dataclass(frozen=True)
class BundleWrite:
    """A caBundle that `writer` fills at run time. All `client_configs` have the same bundle holder."""

    writer: CertificateWriter
    client_configs: Sequence[ClientConfig]
    from_secret: Object | None = None  # The Secret to copy the CA from. None means hookrace's test CA.
    redirect_to_service: Object | None = None  # The added Service to call instead of a server outside the install.
    keeps_expired_ca: bool = False  # Only redirect the calls, and leave the expired caBundle unchanged.

    @property
    def bundle_holder(self) -> Document:
        return self.client_configs[0].bundle_holder

    @property
    def bundle(self) -> BundleToFill:
        bundle_holder = reference(
            self.bundle_holder.obj["apiVersion"], self.bundle_holder.ref.kind, name_of(self.bundle_holder.obj)
        )
        webhooks = tuple(
            client_config.webhook_name for client_config in self.client_configs if client_config.webhook_name
        )
        return BundleToFill(bundle_holder, webhooks, self.from_secret, self.redirect_to_service, self.keeps_expired_ca)


@dataclass(frozen=True)
class CertificatePlan:
    """Where a port's certificate comes from, what must be written at run time for it, and what is wrong with it."""

    serving_port: ServingPort
    supply: CertificateSupply
    misconfigurations: Sequence[Misconfiguration] = ()
    bundle_writes: Sequence[BundleWrite] = ()
    secret_write: SecretWrite | None = None
    certificate: Object | None = None  # The cert-manager Certificate, if there is one.
    # A fault that takes effect only after the webhooks are corrected to call the intended Service.
    masked_fault: DnsNameMissing | None = None


def secret_in_server_namespace(serving_port: ServingPort, name: str) -> Object:
    """Return a reference to the Secret of that name in the server's namespace."""
    return reference("v1", "Secret", name, serving_port.namespace)


def misconfiguration_for(
    manifest: Manifest, fault: CertificateFault, client_configs: Sequence[ClientConfig]
) -> Misconfiguration:
    """Return the fault as a Misconfiguration, with the file and line of the faulty object."""
    document = manifest.find(fault.ref.kind, fault.ref.name, fault.ref.namespace, fault.ref.group)
    assert document, "a fault is always about an object of the manifest"
    return Misconfiguration(fault, tuple(client_configs), document.file, document.line)


def client_configs_for_hosts(serving_port: ServingPort, hosts: Sequence[str]) -> list[ClientConfig]:
    return [
        client_config
        for client_config in serving_port.client_configs
        if client_config.service and service_host(client_config.service) in hosts
    ]


def writes_by_writer(certificates: Iterable[CertificatePlan]) -> dict[CertificateWriter, CertificateWrites]:
    """Group the writes of all plans by writer. A shared Secret is written once, with the DNS names of all servers."""
    secret_writes: dict[ObjectRef, SecretWrite] = {}
    bundles: dict[CertificateWriter, list[BundleToFill]] = {}
    for certificate in certificates:
        if write := certificate.secret_write:
            ref = ObjectRef.of(write.secret.secret)
            first = secret_writes.get(ref, write)
            dns_names = tuple(dict.fromkeys([*first.secret.dns_names, *write.secret.dns_names]))
            secret_writes[ref] = SecretWrite(first.writer, replace(first.secret, dns_names=dns_names))
        for bundle_write in certificate.bundle_writes:
            bundles.setdefault(bundle_write.writer, []).append(bundle_write.bundle)
    secrets: dict[CertificateWriter, list[SecretToFill]] = {}
    for write in secret_writes.values():
        secrets.setdefault(write.writer, []).append(write.secret)
    return {
        writer: CertificateWrites(tuple(secrets.get(writer, ())), tuple(bundles.get(writer, ())))
        for writer in {*secrets, *bundles}
    }
