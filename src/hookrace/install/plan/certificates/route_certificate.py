"""The part of a plan that concerns the serving certificate of one route (one port of a server container)."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from hookrace.core.kube import Object, ObjectRef, name_of, reference
from hookrace.install.plan.callers import Caller
from hookrace.install.plan.certificates.certificate_faults import CertificateFault, DnsNameMissing
from hookrace.install.plan.misconfiguration import Misconfiguration
from hookrace.install.plan.model import BundleToFill, CertificateWrites, Credentials, SecretToFill
from hookrace.install.plan.wiring.backends import service_host
from hookrace.install.plan.wiring.routes import Route
from hookrace.install.plan.workloads import ContainerRef
from hookrace.manifests.manifest import Document, Manifest

# What writes a Secret or caBundle at run time: the stand-in for this container, or hookrace itself if None.
CertificateWriter = ContainerRef | None


@dataclass(frozen=True)
class SecretWrite:
    """A certificate that `writer` puts into a Secret at run time."""

    writer: CertificateWriter
    secret: SecretToFill


@dataclass(frozen=True)
class BundleWrite:
    """A caBundle that `writer` fills at run time. All `callers` are in one webhook configuration, CRD or APIService."""

    writer: CertificateWriter
    callers: Sequence[Caller]
    from_secret: Object | None = None  # The Secret to copy the CA from. None means hookrace's test CA.
    redirect_to: Object | None = None  # The added Service to call instead of a server outside the install.
    keeps_its_ca: bool = False  # Only redirect the calls, and leave the expired caBundle unchanged.

    @property
    def owner(self) -> Document:
        return self.callers[0].owner

    @property
    def bundle(self) -> BundleToFill:
        owner = reference(self.owner.obj["apiVersion"], self.owner.ref.kind, name_of(self.owner.obj))
        webhooks = tuple(caller.webhook_name for caller in self.callers if caller.webhook_name)
        return BundleToFill(owner, webhooks, self.from_secret, self.redirect_to, self.keeps_its_ca)


@dataclass(frozen=True)
class RouteCertificate:
    """Where a route's certificate comes from, what must be written at run time for it, and what is wrong with it."""

    route: Route
    credentials: Credentials
    misconfigurations: Sequence[Misconfiguration] = ()
    bundle_writes: Sequence[BundleWrite] = ()
    secret_write: SecretWrite | None = None
    certificate: Object | None = None  # The cert-manager Certificate, if there is one.
    # A fault that takes effect only after the webhooks are corrected to call the intended Service.
    masked_fault: DnsNameMissing | None = None


def secret_in(route: Route, name: str) -> Object:
    """Return a reference to the Secret of that name in the server's namespace."""
    return reference("v1", "Secret", name, route.namespace)


def locate(manifest: Manifest, fault: CertificateFault, callers: Sequence[Caller]) -> Misconfiguration:
    """Return the fault as a Misconfiguration, with the file and line of the faulty object."""
    document = manifest.find(fault.ref.kind, fault.ref.name, fault.ref.namespace, fault.ref.group)
    assert document, "a fault is always about an object of the manifest"
    return Misconfiguration(fault, tuple(callers), document.file, document.line)


def callers_of_hosts(route: Route, hosts: Sequence[str]) -> list[Caller]:
    return [caller for caller in route.callers if caller.service and service_host(caller.service) in hosts]


def work_by_writer(certificates: Iterable[RouteCertificate]) -> dict[CertificateWriter, CertificateWrites]:
    """Group the writes of all routes by writer. A shared Secret is written once, with the DNS names of all servers."""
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
