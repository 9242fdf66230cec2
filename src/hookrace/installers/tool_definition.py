"""What a tool's folder declares, so that the rest of hookrace can use the tool without naming it."""

from collections.abc import Mapping
from dataclasses import dataclass

from hookrace.installers.gitops.declarations import DeclarationReader
from hookrace.manifests.deploy_tool import DeployTool


@dataclass(frozen=True)
class ToolDefinition:
    """One entry in the list of tools."""

    # The tool that installs plain manifests and kustomizations.
    for_manifests: DeployTool
    # The installer class of each DeployTool that this entry defines, as "module:Class". The classes are named and not
    # imported, so that reading an input does not load the Kubernetes client.
    installers: Mapping[DeployTool, str]
    # The value of --tool that selects the tool. Empty if the tool is only detected from the input.
    option: str = ""
    # The tool that installs a chart as a Helm release. If None, a chart is rendered and installed as manifests.
    for_charts: DeployTool | None = None
    requires_chart: bool = False
    # Reads the custom resources that declare releases to the tool's GitOps controller.
    declaration_reader: DeclarationReader | None = None
    # Annotations that only this tool honors, and the phrase that describes them in a note to the user.
    exclusive_annotations: frozenset[str] = frozenset()
    exclusive_annotations_text: str = ""
