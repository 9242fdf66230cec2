"""What a tool's folder declares, so that the rest of hookrace can use the tool without naming it."""

from collections.abc import Mapping
from dataclasses import dataclass

from hookrace.installers.gitops.declarations import DeclarationReader
from hookrace.manifests.deploy_tool import DeployTool


@dataclass(frozen=True)
class ToolDefinition:
    """One entry in the list of tools."""

    # What installs plain manifests and kustomizations.
    for_manifests: DeployTool
    # The installer class of each DeployTool that this entry brings, as "module:Class". The classes are named and not
    # imported, so that reading an input does not load the Kubernetes client.
    installers: Mapping[DeployTool, str]
    # The value of --tool that selects the tool. Empty if the input alone selects it.
    option: str = ""
    # What installs a chart as a Helm release. If None, a chart is rendered and installed like plain manifests.
    for_charts: DeployTool | None = None
    requires_chart: bool = False
    # Reads the custom resources by which a user hands releases to the tool's controller.
    declarations: DeclarationReader | None = None
    # Annotations that no other tool heeds, and the words by which a note refers to them.
    exclusive_annotations: frozenset[str] = frozenset()
    exclusive_annotations_text: str = ""
