"""The settings of a cluster that a user can choose."""

from dataclasses import dataclass
from typing import Self

from hookrace.core.config import Config, Topic, replay_flags
from hookrace.machine import binaries, node_image, pins


@dataclass(frozen=True)
class ClusterSettings:
    """The validated settings of a cluster. The constructor raises InputError if they contradict each other."""

    # The minor version. If empty, it is taken from the node image, or else is the default version.
    kubernetes_version: str = ""
    node_image: str | None = None
    kind_bin: str | None = None
    kubectl_bin: str | None = None
    aggregator_routing: bool = True
    keep_cluster: bool = False  # If True, the cluster keeps running after the run ends.

    def __post_init__(self) -> None:
        object.__setattr__(
            self,
            "kubernetes_version",
            node_image.resolve_kubernetes_version(self.kubernetes_version or None, self.node_image),
        )
        node_image.check_choice(self.kubernetes_version, self.node_image)
        if self.kind_bin:
            binaries.require_executable("kind", self.kind_bin)
        if self.kubectl_bin:
            binaries.require_executable("kubectl", self.kubectl_bin)

    @classmethod
    def from_config(cls, config: Config, *, may_pull: bool = True) -> Self:
        """Build the settings. If `may_pull` is False, the node image is not pulled to find its Kubernetes version."""
        kubernetes = node_image.resolve_kubernetes_version(
            config.kubernetes_version, config.kind_image, may_pull=may_pull
        )
        return cls(kubernetes, config.kind_image, config.kind_bin, config.kind_kubectl_bin, config.aggregator_routing)

    @property
    def reuse_key(self) -> str:
        """A key that identifies compatible settings. A running cluster can be reused by settings with the same key."""
        return f"{self.kubernetes_version} {self.node_image or 'default'} routing={self.aggregator_routing}"

    def flags(self) -> list[str]:
        """Return the command-line flags that create a cluster with these settings."""
        config = Config(
            kubernetes_version=None if self.kubernetes_version == pins.DEFAULT_KUBERNETES else self.kubernetes_version,
            kind_image=self.node_image,
            aggregator_routing=self.aggregator_routing,
        )
        return replay_flags(config, Topic.CLUSTER)
