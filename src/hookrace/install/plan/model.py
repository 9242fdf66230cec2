"""A plan, and its parts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Self

from hookrace.core.kube import Object, ObjectRef, reference
from hookrace.install.lifecycle_settings import Conduct
from hookrace.manifests.manifest import Document, ServiceRef

CertificateSource = Literal[
    "cert-manager",  # the input has a Certificate
    "static",  # it has the certificate itself
    "program",  # one of its programs makes it, and a stand-in does so here
    "own",  # one of its programs makes it, and really runs
    "supplied",  # something outside the input must, so hookrace does
    "missing",  # the input is meant to, and cannot
]

_STAND_IN_STARTUP_DELAY = 5


@dataclass(frozen=True)
class Overrides:
    """None leaves it as the files have it."""

    failure_policy: str | None = None
    startup_delay: float | None = None
    readiness: str | None = None  # the toy's
    prompt: bool = False  # the stand-ins are ready as soon as they can be
    serve_only_their_own: frozenset[str] = frozenset()  # servers whose stand-ins refuse other paths and review versions

    def delay_for(self, *, real: bool) -> float:
        if self.startup_delay is not None:
            return self.startup_delay
        return 0 if real or self.prompt else _STAND_IN_STARTUP_DELAY


@dataclass(frozen=True)
class Credentials:
    """Where a server finds its certificate. Without a Secret, the real one has it in its image or its memory."""

    source: CertificateSource
    secret: str = ""
    mounts_early: bool = False  # its pods can start before the Secret holds a certificate
    self_signed: bool = False  # so each renewal brings a new CA


@dataclass(frozen=True)
class Server:
    """A workload that serves webhooks. An `added` one is not in the file, and stands in for a server elsewhere."""

    kind: str
    namespace: str
    name: str
    replicas: int
    selector: Object
    services: list[str]
    webhooks: list[str]
    real: bool = True
    startup_delay: float = 0
    has_readiness_probe: bool = True
    credentials: Sequence[Credentials] = ()
    containers: Sequence[str] = ()  # those that answer
    ports: Mapping[str, int] = field(default_factory=dict)  # of its pods, that each of its webhooks is called on
    other_ports: frozenset[int] = frozenset()  # that the input gives another use
    digest: str = ""  # of its pod template
    conduct: Conduct = field(default_factory=Conduct)
    added: bool = False
    cannot_get_ready: bool = False  # the input shows why, so the wait for it is short
    file: str = ""
    line: int = 0
    release: str = ""

    @classmethod
    def of(cls, workload: Document) -> Self:
        """With no webhook yet."""
        (_, kind, namespace, name), spec = workload.ref, workload.obj["spec"]
        replicas, selector = spec.get("replicas", 1), spec.get("selector", {})
        return cls(
            kind,
            namespace,
            name,
            replicas,
            selector,
            [],
            [],
            file=workload.file,
            line=workload.line,
            release=workload.origin.release,
        )

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def ref(self) -> ObjectRef:
        return ObjectRef("apps", self.kind, self.namespace, self.name)

    @property
    def workload(self) -> Object:
        return reference("apps/v1", self.kind, self.name, self.namespace)

    @property
    def sources(self) -> set[CertificateSource]:
        return {each.source for each in self.credentials}

    @property
    def self_signed(self) -> bool:
        return any(each.self_signed for each in self.credentials)


@dataclass(frozen=True)
class Fault:
    """What tells one contradiction from another, however it is worded. Users' accepted findings go by these names."""

    name: str
    obj: ObjectRef
    detail: str = ""  # such as a port, where one object can have several faults of a kind
    facts: Mapping[str, object] = field(default_factory=dict)

    @classmethod
    def of(cls, name: str, obj: Object, detail: object = "", /, **facts: object) -> Self:
        return cls(name, ObjectRef.of(obj), str(detail), facts)

    @property
    def key(self) -> str:
        return "/".join(filter(None, (self.name, *self.obj[1:], self.detail)))


@dataclass(frozen=True)
class Contradiction:
    """Where the input disagrees with itself. It explains a call that is seen to fail there."""

    id: Literal["wrong-certificate", "wrong-service", "blocked-by-network-policy"]
    fault: Fault
    what: str
    fix: str
    callers: list[str]  # webhook keys, and those of `conversion_key`
    file: str
    line: int
    certain: bool = True  # no real server could make it work
    on_paper: bool = False  # it depends on a program that does not run, so its stand-in lets the calls through
    some_calls: bool = False  # the others arrive
    dropped: ServiceRef | None = None  # a network plugin would drop the calls to it
    assumption: str | None = None
    patches: list[Object] = field(default_factory=list)  # for the user's own objects
    earlier_faults: Sequence[Fault] = ()  # those that an earlier release may have keyed it by


@dataclass(frozen=True)
class MissingObject:
    """Something that the install needs, and that neither the input nor a plain cluster has."""

    title: str  # such as "Secret acme/tls", or "key token of Secret acme/tls"
    user: Document  # the first object that needs it
    field: str  # of that object
    effect: str  # on a cluster that lacks it
    nearest: str = ""  # the most similar name that the input has
    unready: frozenset[ObjectRef] = frozenset()  # workloads that cannot run here either, as no placeholder can help


@dataclass(frozen=True)
class FailingProbe:
    """A probe of a server that contradicts the rest of its container. The stand-in does not make it pass."""

    workload: ObjectRef
    name: str  # such as readinessProbe
    problem: str
    fix: str
    assumption: str


class ContainerRef(NamedTuple):
    workload: ObjectRef
    name: str


@dataclass(frozen=True)
class SecretToFill:
    secret: Object
    dns_names: list[str]
    keys: Mapping[str, str] = field(default_factory=dict)  # more names for tls.crt, tls.key and ca.crt
    shipped: bool = False  # the input creates it, empty or with a placeholder


@dataclass(frozen=True)
class BundleToFill:
    owner: Object  # a configuration, a CRD or an APIService
    webhooks: list[str]  # of a configuration
    from_secret: Object | None = None  # or else from the CA that signs all that is made at run time
    redirect: Object | None = None  # the Service that its calls go to, in place of a server elsewhere
    keeps_its_ca: bool = False  # it has expired, so it is only redirected


@dataclass
class Work:
    """What is written at run time."""

    secrets: list[SecretToFill] = field(default_factory=list)
    bundles: list[BundleToFill] = field(default_factory=list)


@dataclass(frozen=True)
class Listener:
    port: int
    dns_names: list[str]
    paths: list[str]  # where its certificate is mounted. With none, it is given one


@dataclass(frozen=True)
class Certgen:
    """What the flags of kube-webhook-certgen say."""

    secret: Object
    hosts: list[str]  # with these it creates the Secret
    keys: Mapping[str, str]  # the name in the Secret of tls.crt, tls.key and ca.crt
    patches: list[Object]
    failure_policy: str = ""
    patch_mode: str = "update"  # "patch" is a server-side apply
    secret_type: str = "Opaque"


@dataclass(frozen=True)
class StandIn:
    """For one container. One with nothing to do idles, or succeeds if it `ends`."""

    workload: Document
    container: Object
    ends: bool
    listeners: Sequence[Listener] = ()
    flags: Sequence[str] = ()  # of the toy server
    fields: Object = field(default_factory=dict)  # its probes, hooks and added mounts
    volumes: Sequence[Object] = ()
    work: Work | None = None
    certgen: Certgen | None = None
    kubectl: Sequence[str] = ()  # the arguments of the real one

    @property
    def runs_its_command(self) -> bool:
        return bool(self.certgen or self.kubectl)


@dataclass(frozen=True)
class Plan:
    servers: Sequence[Server]
    stand_ins: Sequence[StandIn] = ()
    real_images: Mapping[str, str] = field(default_factory=dict)  # each loaded name, by the written one
    supplies: Sequence[Object] = ()  # what the input uses and does not create. They go in first
    supplied: Work = field(default_factory=Work)  # by hookrace, for what lies outside the input
    node_labels: Mapping[str, str] = field(default_factory=dict)
    signers: Mapping[str, str] = field(default_factory=dict)  # of each Certificate, by namespace/name
    contradictions: Sequence[Contradiction] = ()
    missing: Sequence[MissingObject] = ()
    failing_probes: Sequence[FailingProbe] = ()
    not_run: Sequence[Document] = ()  # Jobs, and pods that end
    substitutions: Sequence[str] = ()
    notes: Sequence[str] = ()
    brings_issuer: bool = False  # a cert-manager that really runs
