"""The entry for webhook configurations that no deploy tool installs, because their server creates them."""

from hookrace.installers.tool_definition import ToolDefinition
from hookrace.manifests.deploy_tool import REGISTERED_BY_SERVER

DEFINITION = ToolDefinition(
    for_manifests=REGISTERED_BY_SERVER,
    installers={REGISTERED_BY_SERVER: "hookrace.installers.direct.installer:SelfRegistrationInstaller"},
)
