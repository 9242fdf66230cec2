"""The immutable data types of a `Plan`. A stand-in is a substitute for a program whose real image does not run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from hookrace.core.kube import Object, ObjectRef, reference
from hookrace.core.migration import first_release_fault_ids
from hookrace.install.lifecycle_settings import LifecycleSettings
from hookrace.install.plan.known_commands import CertgenCommand
from hookrace.install.plan.misconfiguration import Misconfiguration
from hookrace.manifests.manifest import Document

CertificateSource = Literal[
    "cert-manager",  # The install has a Certificate, and the stand-in for cert-manager issues it.
    "static",  # The manifests hold the certificate itself.
    "program",  # One of the install's programs generates it, and a stand-in does that program's work.
    "own",  # One of the install's programs generates it, and that program runs its real image.
    "supplied",  # Something outside the install must provide it, so hookrace does.
    "missing",  # The install should provide it, but a misconfiguration prevents that.
]

_STAND_IN_STARTUP_DELAY_SECONDS = 5


@dataclass(frozen=True)
class Overrides:
    """What a scenario changes about an install. None leaves a setting as the manifests have it."""

    failure_policy: str | None = None
    startup_delay: float | None = None
    readiness: str | None = None  # Applies only to the built-in sample webhook.
    prompt: bool = False  # If True, the stand-ins become Ready as soon as they can.
    # The keys of the servers whose stand-ins reject URL paths and review versions that their webhooks do not use.
    servers_limited_to_own_paths: frozenset[str] = frozenset()

    def startup_delay_for(self, *, runs_real_image: bool) -> float:
        """Return how many seconds a real server, or a stand-in, waits before it listens."""
        if self.startup_delay is not None:
            return self.startup_delay
        return 0 if runs_real_image or self.prompt else _STAND_IN_STARTUP_DELAY_SECONDS


@dataclass(frozen=True)
class CertificateSupply:
    """Where a server gets its serving certificate.

    If `secret_name` is empty, the real program has the certificate in its image or generates it in memory.
    """

    source: CertificateSource
    secret_name: str = ""
    pods_start_without_certificate: bool = False  # True if the pods can start before the Secret holds a certificate.
    self_signed: bool = False  # True if the certificate is its own CA, so each renewal changes the CA.
    is_generated_by_job: bool = False  # True if a Job generates the certificate, so no running program renews it.


@dataclass(frozen=True)
class Server:
    """A workload that serves webhooks, with the Services, containers and ports through which they reach it."""

    kind: str
    namespace: str
    name: str
    replicas: int
    selector: Object
    service_names: Sequence[str]
    webhook_keys: Sequence[str]  # The keys of the webhooks that the workload serves.
    runs_real_image: bool = True  # True if every serving container runs its real image, and not a stand-in.
    startup_delay: float = 0
    has_readiness_probe: bool = True
    certificate_supplies: Sequence[CertificateSupply] = ()  # One for each port that is called.
    container_names: Sequence[str] = ()  # The names of the containers that serve webhooks.
    port_by_webhook: Mapping[str, int] = field(default_factory=dict)  # Webhook key -> the pod port that is called.
    other_ports: frozenset[int] = frozenset()  # The pod's ports that have another use, such as metrics.
    pod_template_hash: str = ""  # A hash of the pod template.
    lifecycle: LifecycleSettings = field(default_factory=LifecycleSettings)  # How the pods start, stop and roll out.
    # True if hookrace adds this workload as a stand-in for a server outside the install.
    replaces_external_server: bool = False
    # True if the manifests show that the pods cannot become Ready, so hookrace waits only briefly.
    cannot_get_ready: bool = False
    file: str = ""
    line: int = 0
    release: str = ""

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def ref(self) -> ObjectRef:
        return ObjectRef("apps", self.kind, self.namespace, self.name)

    @property
    def workload(self) -> Object:
        """Return an object with only the workload's kind and name, for requests to the API server."""
        return reference("apps/v1", self.kind, self.name, self.namespace)

    @property
    def certificate_sources(self) -> set[CertificateSource]:
        return {supply.source for supply in self.certificate_supplies}

    @property
    def has_self_signed_certificate(self) -> bool:
        return any(supply.self_signed for supply in self.certificate_supplies)


@dataclass(frozen=True)
class MissingObject:
    """Something that the install needs, and that neither the manifests nor a plain cluster have."""

    title: str  # For example "Secret acme/tls", or "key token of Secret acme/tls".
    needed_by: Document  # The first object that refers to the missing object.
    field: str  # The field of `user` that refers to the missing object.
    effect: str  # What happens on a cluster that lacks it.
    nearest_name: str = ""  # The most similar name that the manifests have.
    # The workloads that cannot become Ready in the test either, because no placeholder can replace the object.
    unready_workloads: frozenset[ObjectRef] = frozenset()


@dataclass(frozen=True)
class FailingProbe:
    """A readiness, liveness or startup probe that the real server would fail. The stand-in fails it too."""

    workload: ObjectRef
    name: str  # readinessProbe, livenessProbe or startupProbe
    port: int


@dataclass(frozen=True)
class WrongProbeScheme(FailingProbe):
    """The probe speaks HTTP to a port that serves HTTPS, or the reverse."""

    served_scheme: str


@dataclass(frozen=True)
class MisspeltProbePort(FailingProbe):
    """The probe's port appears nowhere else, and differs in one digit from a port of the container."""

    intended_port: int


@dataclass(frozen=True)
class SecretToFill:
    """A Secret that gets a serving certificate at run time."""

    secret: Object
    dns_names: Sequence[str]
    keys: Mapping[str, str] = field(default_factory=dict)  # Extra data key -> tls.crt, tls.key or ca.crt.
    is_in_the_input: bool = False  # True if the install creates the Secret, empty or with placeholder data.


@dataclass(frozen=True)
class BundleToFill:
    """A caBundle that is filled at run time."""

    holder: Object  # A webhook configuration, a CRD or an APIService.
    webhook_names: Sequence[str]  # The names of the webhooks in `holder` whose caBundle is filled.
    # The Secret to copy the CA from. If None, the CA that signs all generated certificates is used.
    from_secret: Object | None = None
    redirect_to_service: Object | None = None  # The added Service to call instead of a server outside the install.
    # True if the CA has expired. The calls are redirected, but the caBundle is kept so that the fault still shows.
    keeps_expired_ca: bool = False


@dataclass(frozen=True)
class CertificateWrites:
    """The Secrets and caBundles that one stand-in, or hookrace itself, fills at run time."""

    secrets: Sequence[SecretToFill] = ()
    bundles: Sequence[BundleToFill] = ()


@dataclass(frozen=True)
class Listener:
    """A port on which a stand-in serves webhooks."""

    port: int
    dns_names: Sequence[str]
    # The folders where the certificate is mounted. If empty, hookrace passes a certificate to the stand-in.
    certificate_folders: Sequence[str]


@dataclass(frozen=True)
class StandIn:
    """The substitute for one container. If it has no task, it idles, or exits with 0 if it `runs_to_completion`."""

    workload: Document
    container: Object
    runs_to_completion: bool  # True if the container runs to completion, as in a Job or an init container.
    listeners: Sequence[Listener] = ()
    flags: Sequence[str] = ()  # The command-line flags of the built-in sample webhook server.
    container_fields: Object = field(default_factory=dict)  # The container's probes, lifecycle hooks and added mounts.
    volumes: Sequence[Object] = ()  # The volumes to add to the pod.
    pod_labels: Mapping[str, str] = field(default_factory=dict)  # The labels that the real program adds to its pod.
    certificate_writes: CertificateWrites | None = None  # The Secrets and caBundles that the stand-in fills.
    certgen: CertgenCommand | None = None  # Set if the stand-in replaces kube-webhook-certgen.
    kubectl_arguments: Sequence[str] = ()  # The real kubectl runs with these arguments.

    @property
    def runs_its_command(self) -> bool:
        """Return True if the stand-in does all that the real container would do."""
        return bool(self.certgen or self.kubectl_arguments)


@dataclass(frozen=True)
class Plan:
    """The stand-ins and extra objects that an install needs in order to run, and the faults in its manifests."""

    servers: Sequence[Server]
    stand_ins: Sequence[StandIn] = ()
    real_images: Mapping[str, str] = field(default_factory=dict)  # Image name in the manifest -> name on the node.
    # The long-running workloads that have a container with a real image. Their `webhook_keys` field is empty.
    real_workloads: Sequence[Server] = ()
    prerequisite_objects: Sequence[
        Object
    ] = ()  # Objects that the install uses but does not create. hookrace creates them first.
    writes_by_hookrace: CertificateWrites = (
        CertificateWrites()
    )  # The Secrets and caBundles that hookrace fills, in place of an external program.
    node_labels: Mapping[str, str] = field(default_factory=dict)  # The labels that DaemonSets need on the node.
    signers: Mapping[str, str] = field(default_factory=dict)  # Certificate's NAMESPACE/NAME -> its signer.
    misconfigurations: Sequence[Misconfiguration] = ()
    missing_objects: Sequence[MissingObject] = ()
    failing_probes: Sequence[FailingProbe] = ()
    unrun_jobs: Sequence[Document] = ()  # The Jobs and other run-to-completion workloads whose programs do not run.
    substitutions: Sequence[str] = ()  # For the user: what differs from a real install.
    notes: Sequence[str] = ()  # For the user: the install's external dependencies, which are not tested.
    runs_own_cert_manager: bool = False  # True if the install includes cert-manager, and runs its real images.

    def misconfiguration(self, misconfiguration_id: str, webhook_key: str) -> Misconfiguration | None:
        """Return the misconfiguration that an event names as the cause of a failed call to the webhook."""
        for misconfiguration in self.misconfigurations:
            ids = (misconfiguration.id, *first_release_fault_ids(misconfiguration.fault))
            if misconfiguration_id in ids and webhook_key in misconfiguration.webhook_keys:
                return misconfiguration
        return None
