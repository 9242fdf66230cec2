"""What a user may choose about a cluster."""

from dataclasses import dataclass

from hookrace.machine import binaries, node_image, pins


@dataclass(frozen=True)
class Settings:
    kubernetes: str = ""  # if empty, that of the image, or else the default
    image: str | None = None
    kind_bin: str | None = None
    kubectl_bin: str | None = None
    aggregator_routing: bool = True
    keep: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "kubernetes", node_image.kubernetes_for(self.kubernetes or None, self.image))
        node_image.check_choice(self.kubernetes, self.image)
        for program, given in (("kind", self.kind_bin), ("kubectl", self.kubectl_bin)):
            if given:
                binaries.checked(program, given)

    @property
    def shape(self) -> str:
        """Equal for settings that one running cluster can serve."""
        return f"{self.kubernetes} {self.image or 'default'} routing={self.aggregator_routing}"

    def flags(self) -> list[str]:
        """The command-line flags that give the same cluster again."""
        flags = [] if self.kubernetes == pins.DEFAULT_KUBERNETES else ["--kubernetes-version", self.kubernetes]
        flags += ["--kind-image", self.image] if self.image else []
        return flags if self.aggregator_routing else [*flags, "--no-aggregator-routing"]
