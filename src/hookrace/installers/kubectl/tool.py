"""The declared properties of `kubectl apply`."""

from hookrace.installers.tool_definition import ToolDefinition
from hookrace.manifests.deploy_tool import DeployTool

KUBECTL = DeployTool(name="kubectl", display_name="kubectl")
KUBECTL_SERVER_SIDE = DeployTool(name="kubectl-server-side", display_name="kubectl")

DEFINITION = ToolDefinition(
    option="kubectl",
    for_manifests=KUBECTL,
    installers={KUBECTL: "hookrace.installers.kubectl.installer:KubectlInstaller"},
)
SERVER_SIDE_DEFINITION = ToolDefinition(
    option="kubectl-server-side",
    for_manifests=KUBECTL_SERVER_SIDE,
    installers={KUBECTL_SERVER_SIDE: "hookrace.installers.kubectl.installer:ServerSideInstaller"},
)
