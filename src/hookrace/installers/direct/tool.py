"""The tool definition for webhook configurations that their server creates, and that no deploy tool installs."""

from hookrace.installers.tool_definition import ToolDefinition
from hookrace.manifests.deploy_tool import REGISTERED_BY_SERVER

DEFINITION = ToolDefinition(
    for_manifests=REGISTERED_BY_SERVER,
    installers={REGISTERED_BY_SERVER: "hookrace.installers.direct.installer:SelfRegistrationInstaller"},
)
