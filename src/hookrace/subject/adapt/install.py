"""What substitution gives, and the draft that its steps work on."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from hookrace.kube import Object, describe
from hookrace.subject.manifest import Document, Manifest

# cert-manager: the file has a Certificate. static: it has the certificate itself. supplied: neither, so hookrace
# takes the place of whatever makes one. own: a real image that mounts none is left to make its own.
CertificateSource = Literal["cert-manager", "static", "supplied", "own"]


@dataclass(frozen=True)
class Backend:
    """A workload that serves webhooks. An `added` one is not in the file, and stands in for a server elsewhere."""

    kind: str
    namespace: str
    name: str
    replicas: int
    services: list[str]
    webhooks: list[str]
    real: bool
    secret_name: str
    dns_names: list[str]
    certificate_source: CertificateSource
    added: bool
    file: str
    line: int


@dataclass(frozen=True)
class Install:
    documents: list[Document]
    prerequisites: list[Object]
    backends: list[Backend]
    certificates: list[Object]
    substitutions: list[str]
    unserved: dict[str, str]


@dataclass
class Draft:
    """A private copy of the manifest, which the steps change in place."""

    manifest: Manifest
    toy_image: str
    real_images: Mapping[str, str]
    startup_delay: float
    added: list[Object] = field(default_factory=list)
    certificates: list[Object] = field(default_factory=list)
    substitutions: list[str] = field(default_factory=list)
    unserved: dict[str, str] = field(default_factory=dict)
    left_out: set[int] = field(default_factory=set)
    injected: set[int] = field(default_factory=set)

    def objects(self, *kinds: str) -> list[Object]:
        """Those still in the install, all of them if no kind is given."""
        documents = self.manifest.of_kind(*kinds) if kinds else self.manifest.documents
        return [each.obj for each in documents if id(each.obj) not in self.left_out]

    def note(self, obj: Object, change: str) -> None:
        self.substitutions.append(f"{describe(obj)}: {change}.")

    def leave_out(self, obj: Object, why: str) -> None:
        self.left_out.add(id(obj))
        self.note(obj, f"left out, because {why}")

    def is_real(self, container: Object) -> bool:
        return container.get("image") in self.real_images
