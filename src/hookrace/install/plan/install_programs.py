"""An install's manifest and the programs in its containers, which every step of planning starts from."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

from hookrace.core.kube import Object, namespace_of
from hookrace.install.plan.certificates.issuer_graph import IssuerGraph
from hookrace.install.plan.known_commands import CertgenCommand, read_certgen, read_kubectl
from hookrace.install.plan.workloads import ContainerRef, workloads_in
from hookrace.manifests.manifest import Document, Manifest
from hookrace.manifests.pod_templates import containers_of, pod_spec_of, runs_to_completion


@dataclass(frozen=True)
class InstallPrograms:
    """The manifest as the user wrote it, and what is known about the programs in its containers."""

    manifest: Manifest
    real_images: Mapping[str, str] = field(default_factory=dict)  # Image name in the manifest -> name on the node.
    certgens: Mapping[ContainerRef, CertgenCommand] = field(default_factory=dict)
    kubectl_arguments: Mapping[ContainerRef, tuple[str, ...]] = field(default_factory=dict)

    @classmethod
    def read(cls, manifest: Manifest, real_images: Mapping[str, str]) -> Self:
        """Recognise kube-webhook-certgen and kubectl in the containers that run to completion."""
        certgens, kubectl_arguments = {}, {}
        for workload in workloads_in(manifest):
            pod, namespace = pod_spec_of(workload.obj), namespace_of(workload.obj)
            for container in containers_of(pod):
                if not runs_to_completion(workload.obj, container):
                    continue
                ref = ContainerRef(workload.ref, container["name"])
                if certgen := read_certgen(container, namespace):
                    certgens[ref] = certgen
                elif arguments := read_kubectl(container, pod, namespace):
                    kubectl_arguments[ref] = tuple(arguments)
        return cls(manifest, real_images, certgens, kubectl_arguments)

    def runs_real_image(self, container: Object) -> bool:
        """Return True if the container runs its own image, and False if a stand-in replaces it."""
        return container.get("image") in self.real_images

    def has_real_container(self, workload: Document) -> bool:
        return any(self.runs_real_image(container) for container in pod_spec_of(workload.obj)["containers"])

    @cached_property
    def issuers(self) -> IssuerGraph:
        return IssuerGraph(self.manifest)

    @cached_property
    def runs_cert_manager(self) -> bool:
        """Return True if the install includes cert-manager, and all of its controllers run their real images."""
        crd = self.manifest.find(
            "CustomResourceDefinition", "certificates.cert-manager.io", group="apiextensions.k8s.io"
        )
        if crd is None:
            return False
        containers = []
        for workload in workloads_in(self.manifest.of_same_release_as(crd)):
            if not runs_to_completion(
                workload.obj
            ):  # Skip cert-manager's Jobs, which are not needed to issue certificates.
                containers += containers_of(pod_spec_of(workload.obj))
        return bool(containers) and all(self.runs_real_image(container) for container in containers)
