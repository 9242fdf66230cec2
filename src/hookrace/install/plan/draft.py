"""What the steps of planning have found so far."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from hookrace.core.kube import Object, ObjectRef, describe
from hookrace.install.plan.model import Certgen, ContainerRef, Contradiction, FailingProbe, Overrides, Work
from hookrace.manifests.manifest import Manifest, ServiceRef
from hookrace.manifests.pod_templates import containers_of, ends, is_workload, pod_of


@dataclass
class Draft:
    """`manifest` is a copy with its wiring as the author must have meant it. It finds the servers, and never runs."""

    as_read: Manifest
    real_images: Mapping[str, str]
    overrides: Overrides = field(default_factory=Overrides)
    manifest: Manifest = field(init=False)
    added: list[Object] = field(default_factory=list)  # the stand-ins for servers elsewhere
    substitutions: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    contradictions: list[Contradiction] = field(default_factory=list)
    strangers: set[ObjectRef] = field(default_factory=set)  # workloads that get calls and may not answer them
    misnamed: dict[str, str] = field(default_factory=dict)  # a Service's DNS name, and the one that was called instead
    undeclared: dict[ServiceRef, int] = field(default_factory=dict)  # a target port that its container does not name
    missing: set[ServiceRef] = field(default_factory=set)  # the input is meant to have them
    failing_probes: list[FailingProbe] = field(default_factory=list)
    signers: dict[str, str] = field(default_factory=dict)
    certgens: dict[ContainerRef, Certgen] = field(default_factory=dict)
    commands: dict[ContainerRef, list[str]] = field(default_factory=dict)  # of kubectl
    work: dict[ContainerRef | None, Work] = field(default_factory=dict)  # by its stand-in. None is hookrace's own

    def __post_init__(self) -> None:
        self.manifest = self.as_read.copy()

    @property
    def brings_issuer(self) -> bool:
        """Whether the release that defines Certificates really runs."""
        definition = self.manifest.find(
            "CustomResourceDefinition", "certificates.cert-manager.io", group="apiextensions.k8s.io"
        )
        if definition is None:
            return False
        workloads = [each for each in self.manifest.around(definition).documents if is_workload(each.obj)]
        controllers = [workload.obj for workload in workloads if not ends(workload.obj)]  # its Jobs issue nothing
        containers = [container for obj in controllers for container in containers_of(pod_of(obj))]
        return bool(containers) and all(map(self.is_real, containers))

    def objects(self, *kinds: str) -> list[Object]:
        """All of them if no kind is given."""
        return [each.obj for each in (self.manifest.of_kind(*kinds) if kinds else self.manifest.documents)]

    def note(self, obj: Object, change: str) -> None:
        self.substitutions.append(f"{describe(obj)}: {change}.")

    def rely_on_outside(self, obj: Object, what: str) -> None:
        self.notes.append(f"{describe(obj)}: {what}. Something outside the input must provide it, which is not tested.")

    def contradict(self, found: Contradiction) -> None:
        known = next((each for each in self.contradictions if each.fault.key == found.fault.key), None)
        if known and known.what == found.what:
            known.callers.extend(each for each in found.callers if each not in known.callers)
        else:
            self.contradictions.append(found)

    def work_of(self, container: ContainerRef | None) -> Work:
        return self.work.setdefault(container, Work())

    def is_real(self, container: Object) -> bool:
        return container.get("image") in self.real_images
