"""What a user may choose about a cluster."""

from dataclasses import dataclass
from typing import Self

from hookrace.core.config import Config, Topic, replay_flags
from hookrace.machine import binaries, node_image, pins


@dataclass(frozen=True)
class Settings:
    """The validated choices for a cluster. Creating one raises InputError if they contradict each other."""

    kubernetes: str = ""  # The minor version. If it is left empty, it becomes the image's or else the default.
    image: str | None = None
    kind_bin: str | None = None
    kubectl_bin: str | None = None
    aggregator_routing: bool = True
    keep: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "kubernetes", node_image.kubernetes_for(self.kubernetes or None, self.image))
        node_image.check_choice(self.kubernetes, self.image)
        if self.kind_bin:
            binaries.require_executable("kind", self.kind_bin)
        if self.kubectl_bin:
            binaries.require_executable("kubectl", self.kubectl_bin)

    @classmethod
    def from_config(cls, config: Config, *, may_pull: bool = True) -> Self:
        """Without `may_pull`, a node image is not pulled only to learn its version of Kubernetes."""
        kubernetes = node_image.kubernetes_for(config.kubernetes_version, config.kind_image, may_pull=may_pull)
        return cls(kubernetes, config.kind_image, config.kind_bin, config.kind_kubectl_bin, config.aggregator_routing)

    @property
    def reuse_key(self) -> str:
        """A text that is equal for all settings which the same running cluster can serve."""
        return f"{self.kubernetes} {self.image or 'default'} routing={self.aggregator_routing}"

    def flags(self) -> list[str]:
        """Return the command-line flags that give the same cluster again."""
        config = Config(
            kubernetes_version=None if self.kubernetes == pins.DEFAULT_KUBERNETES else self.kubernetes,
            kind_image=self.image,
            aggregator_routing=self.aggregator_routing,
        )
        return replay_flags(config, Topic.CLUSTER)
