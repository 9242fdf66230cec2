"""A plan, and its parts. All of them are frozen."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from hookrace.core.kube import Object, ObjectRef, reference
from hookrace.core.migration import first_release_fault_ids
from hookrace.install.lifecycle_settings import Conduct
from hookrace.install.plan.known_commands import Certgen
from hookrace.install.plan.misconfiguration import Misconfiguration
from hookrace.manifests.manifest import Document

CertificateSource = Literal[
    "cert-manager",  # The install has a Certificate, and the stand-in for cert-manager issues it.
    "static",  # The manifests hold the certificate itself.
    "program",  # One of the install's programs generates it, and that program's stand-in does so here.
    "own",  # One of the install's programs generates it, and really runs.
    "supplied",  # Something outside the install must provide it, so hookrace does.
    "missing",  # The install is meant to provide it, and cannot.
]

_STAND_IN_STARTUP_DELAY = 5


@dataclass(frozen=True)
class Overrides:
    """What a scenario changes about an install. None leaves a setting as the manifests have it."""

    failure_policy: str | None = None
    startup_delay: float | None = None
    readiness: str | None = None  # This applies only to the toy webhook.
    prompt: bool = False  # The stand-ins become Ready as soon as they can.
    serve_only_their_own: frozenset[str] = frozenset()  # These servers' stand-ins refuse other paths and versions.

    def delay_for(self, *, real: bool) -> float:
        """Return how many seconds a real server, or a stand-in, waits before it listens."""
        if self.startup_delay is not None:
            return self.startup_delay
        return 0 if real or self.prompt else _STAND_IN_STARTUP_DELAY


@dataclass(frozen=True)
class Credentials:
    """Where a server finds its certificate. Without a Secret, the real program has it in its image or in memory."""

    source: CertificateSource
    secret: str = ""
    mounts_early: bool = False  # The pods can start before the Secret holds a certificate.
    self_signed: bool = False  # Each renewal brings a new CA.


@dataclass(frozen=True)
class Server:
    """A workload that serves webhooks, with the Services, containers and ports through which they reach it."""

    kind: str
    namespace: str
    name: str
    replicas: int
    selector: Object
    services: Sequence[str]
    webhooks: Sequence[str]  # Their keys.
    real: bool = True  # Every container that answers runs its own image.
    startup_delay: float = 0
    has_readiness_probe: bool = True
    credentials: Sequence[Credentials] = ()  # One for each port that is called.
    containers: Sequence[str] = ()  # The names of the containers that answer.
    ports: Mapping[str, int] = field(default_factory=dict)  # The pod's port that each webhook is called on.
    other_ports: frozenset[int] = frozenset()  # The pod's ports that have another use, such as metrics.
    digest: str = ""  # A hash of the pod template.
    conduct: Conduct = field(default_factory=Conduct)
    added: bool = False  # hookrace adds the workload, as a stand-in for a server outside the install.
    cannot_get_ready: bool = False  # The manifests show why, so it is not waited for long.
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
    def sources(self) -> set[CertificateSource]:
        return {credentials.source for credentials in self.credentials}

    @property
    def self_signed(self) -> bool:
        return any(credentials.self_signed for credentials in self.credentials)


@dataclass(frozen=True)
class MissingObject:
    """Something that the install needs, and that neither the manifests nor a plain cluster have."""

    title: str  # For example "Secret acme/tls", or "key token of Secret acme/tls".
    user: Document  # The first object that needs it.
    field: str  # The field of that object which names it.
    effect: str  # What happens on a cluster that lacks it.
    nearest: str = ""  # The most similar name that the manifests have.
    unready: frozenset[ObjectRef] = frozenset()  # These workloads cannot run here either, since no placeholder helps.


@dataclass(frozen=True)
class FailingProbe:
    """A kubelet probe of a server that the real program could not pass, so its stand-in does not pass it either."""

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
    keys: Mapping[str, str] = field(default_factory=dict)  # Maps further file names to tls.crt, tls.key or ca.crt.
    shipped: bool = False  # The install creates the Secret, empty or with a placeholder.


@dataclass(frozen=True)
class BundleToFill:
    """A caBundle that is filled at run time."""

    owner: Object  # A webhook configuration, a CRD or an APIService.
    webhooks: Sequence[str]  # The names of the configuration's webhooks that get it.
    from_secret: Object | None = None  # Without a Secret, it gets the CA that signs all generated certificates.
    redirect: Object | None = None  # The calls go to this added Service, in place of a server outside the install.
    keeps_its_ca: bool = False  # Its CA has expired, so the calls are redirected and the caBundle is left alone.


@dataclass(frozen=True)
class Work:
    """The Secrets and caBundles that one writer fills at run time."""

    secrets: Sequence[SecretToFill] = ()
    bundles: Sequence[BundleToFill] = ()


@dataclass(frozen=True)
class Listener:
    """A port on which a stand-in serves webhooks."""

    port: int
    dns_names: Sequence[str]
    paths: Sequence[str]  # The folders where its certificate is mounted. With none, it is handed a certificate.


@dataclass(frozen=True)
class StandIn:
    """What replaces one container. With nothing to do, it idles, or exits with success if it `ends`."""

    workload: Document
    container: Object
    ends: bool
    listeners: Sequence[Listener] = ()
    flags: Sequence[str] = ()  # The command line of the toy server.
    fields: Object = field(default_factory=dict)  # The container's probes, lifecycle hooks and added mounts.
    volumes: Sequence[Object] = ()  # These are added to the pod.
    work: Work | None = None
    certgen: Certgen | None = None
    kubectl: Sequence[str] = ()  # The real kubectl runs with these arguments.

    @property
    def runs_its_command(self) -> bool:
        """Return True if the stand-in does all that the real container would do."""
        return bool(self.certgen or self.kubectl)


@dataclass(frozen=True)
class Plan:
    """What must stand in and what must be supplied so that an install runs as written, and what is wrong with it."""

    servers: Sequence[Server]
    stand_ins: Sequence[StandIn] = ()
    real_images: Mapping[str, str] = field(default_factory=dict)  # Maps an image as written to its name on the node.
    real_workloads: Sequence[Server] = ()  # The long-running workloads with a real container, without their webhooks.
    supplies: Sequence[Object] = ()  # The install uses these objects and does not create them, so they go in first.
    supplied: Work = Work()  # hookrace writes this, in place of something outside the install.
    node_labels: Mapping[str, str] = field(default_factory=dict)
    signers: Mapping[str, str] = field(default_factory=dict)  # Who signs each Certificate, by its NAMESPACE/NAME.
    misconfigurations: Sequence[Misconfiguration] = ()
    missing: Sequence[MissingObject] = ()
    failing_probes: Sequence[FailingProbe] = ()
    not_run: Sequence[Document] = ()  # The Jobs and other run-to-completion workloads whose programs do not run.
    substitutions: Sequence[str] = ()  # For the user: what differs from a real install.
    notes: Sequence[str] = ()  # For the user: what the install relies on and what is therefore not tested.
    brings_issuer: bool = False  # The install has its own cert-manager, which really runs.

    def misconfiguration(self, misconfiguration_id: str, webhook_key: str) -> Misconfiguration | None:
        """Return the misconfiguration that an event names as the cause of a failed call to the webhook."""
        for misconfiguration in self.misconfigurations:
            ids = (misconfiguration.id, *first_release_fault_ids(misconfiguration.fault))
            if misconfiguration_id in ids and webhook_key in misconfiguration.webhooks:
                return misconfiguration
        return None
