"""What substitution gives, and the draft that its steps work on."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from hookrace.kube import Object, ObjectRef, describe, reference
from hookrace.subject.manifest import Document, Manifest

# cert-manager: the file has a Certificate. static: it has the certificate itself. supplied: neither, so hookrace
# takes the place of whatever makes one. own: a real image that mounts none is left to make its own.
CertificateSource = Literal["cert-manager", "static", "supplied", "own"]

_STAND_IN_STARTUP_DELAY = 5


@dataclass(frozen=True)
class Overrides:
    """None leaves it as the files have it."""

    failure_policy: str | None = None
    startup_delay: float | None = None
    readiness: str | None = None  # the toy's

    def delay_for(self, *, real: bool) -> float:
        if self.startup_delay is not None:
            return self.startup_delay
        return 0 if real else _STAND_IN_STARTUP_DELAY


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
    secret_name: str = ""
    certificate_source: CertificateSource = "own"
    mounts_early: bool = False  # its pods can start before the Secret holds a certificate
    added: bool = False
    file: str = ""
    line: int = 0

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def workload(self) -> Object:
        return reference("apps/v1", self.kind, self.name, self.namespace)


@dataclass(frozen=True)
class Adapted:
    documents: list[Document]  # in file order, with hookrace's additions among them
    prerequisites: list[Object]  # not under test, so they go in first
    servers: list[Server]
    substitutions: list[str]
    unserved: dict[str, str]


@dataclass
class Draft:
    """A private copy of the manifest, which the steps change in place."""

    manifest: Manifest
    real_images: Mapping[str, str]
    overrides: Overrides = field(default_factory=Overrides)
    added: list[Object] = field(default_factory=list)
    certificates: list[Object] = field(default_factory=list)
    substitutions: list[str] = field(default_factory=list)
    unserved: dict[str, str] = field(default_factory=dict)
    left_out: set[ObjectRef] = field(default_factory=set)
    injected: set[ObjectRef] = field(default_factory=set)

    def objects(self, *kinds: str) -> list[Object]:
        """Those still in the install, all of them if no kind is given."""
        documents = self.manifest.of_kind(*kinds) if kinds else self.manifest.documents
        return [each.obj for each in documents if each.ref not in self.left_out]

    def note(self, obj: Object, change: str) -> None:
        self.substitutions.append(f"{describe(obj)}: {change}.")

    def leave_out(self, obj: Object, why: str) -> None:
        self.left_out.add(ObjectRef.of(obj))
        self.note(obj, f"left out, because {why}")

    def is_real(self, container: Object) -> bool:
        return container.get("image") in self.real_images
