"""The tool definition for webhook configurations that their server creates, and that no deploy tool installs."""

from hookrace.installers.tool_definition import ToolDefinition
from hookrace.manifests.deploy_tool import SELF_REGISTRATION_TOOL

DEFINITION = ToolDefinition(
    for_manifests=SELF_REGISTRATION_TOOL,
    installers={SELF_REGISTRATION_TOOL: "hookrace.installers.direct.installer:SelfRegistrationInstaller"},
)
