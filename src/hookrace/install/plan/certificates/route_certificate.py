"""The part of a plan that concerns the certificate of one route."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from hookrace.core.kube import Object, ObjectRef, name_of, reference
from hookrace.install.plan.callers import Caller
from hookrace.install.plan.certificates.certificate_faults import CertificateFault, DnsNameMissing
from hookrace.install.plan.misconfiguration import Misconfiguration
from hookrace.install.plan.model import BundleToFill, Credentials, SecretToFill, Work
from hookrace.install.plan.wiring.backends import service_host
from hookrace.install.plan.wiring.routes import Route
from hookrace.install.plan.workloads import ContainerRef
from hookrace.manifests.manifest import Document, Manifest

# Who writes an object at run time: the stand-in for a container, or None for hookrace itself.
CertificateWriter = ContainerRef | None


@dataclass(frozen=True)
class SecretWrite:
    """A certificate that `writer` puts into a Secret at run time."""

    writer: CertificateWriter
    secret: SecretToFill


@dataclass(frozen=True)
class BundleWrite:
    """A caBundle that `writer` fills at run time, for some callers of one configuration, CRD or APIService."""

    writer: CertificateWriter
    callers: Sequence[Caller]
    from_secret: Object | None = None
    redirect_to: Object | None = None
    keeps_its_ca: bool = False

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
    masked_fault: DnsNameMissing | None = None  # It shows only once the webhooks call the intended Service.


def secret_in(route: Route, name: str) -> Object:
    """Return a reference to the Secret of that name in the server's namespace."""
    return reference("v1", "Secret", name, route.namespace)


def locate(manifest: Manifest, fault: CertificateFault, callers: Sequence[Caller]) -> Misconfiguration:
    """Return the fault as a misconfiguration at the faulty object's place in the user's files."""
    document = manifest.find(fault.ref.kind, fault.ref.name, fault.ref.namespace, fault.ref.group)
    assert document, "a fault is always about an object of the manifest"
    return Misconfiguration(fault, tuple(callers), document.file, document.line)


def callers_of_hosts(route: Route, hosts: Sequence[str]) -> list[Caller]:
    return [caller for caller in route.callers if caller.service and service_host(caller.service) in hosts]


def work_by_writer(certificates: Iterable[RouteCertificate]) -> dict[CertificateWriter, Work]:
    """Collect the writes of all routes. A Secret that several servers share is written once, with all their names."""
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
        writer: Work(tuple(secrets.get(writer, ())), tuple(bundles.get(writer, ()))) for writer in {*secrets, *bundles}
    }
