"""The declared properties of OLM. A ClusterServiceVersion in the input selects it."""

from hookrace.installers.olm.generated_objects import CERTIFICATE_VOLUME
from hookrace.installers.tool_definition import ToolDefinition
from hookrace.manifests.deploy_tool import DeployTool

OLM = DeployTool(
    name="olm",
    display_name="OLM",
    generates_objects=True,
    certificate_volume=CERTIFICATE_VOLUME,
    ordering_advice="OLM decides the order within a bundle, so let the operator create the later objects.",
)

DEFINITION = ToolDefinition(for_manifests=OLM, installers={OLM: "hookrace.installers.olm.installer:OlmInstaller"})
