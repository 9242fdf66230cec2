"""How a release goes in, is upgraded and is removed. No other code asks which tool a release has."""

from hookrace.installers.batches import Batch
from hookrace.installers.direct.direct_installer import Registering
from hookrace.installers.helm.helm_installer import Helm
from hookrace.installers.installer import Context, Tool
from hookrace.installers.kubectl.kubectl_installer import Kubectl, ServerSide
from hookrace.installers.olm.olm_installer import Olm
from hookrace.manifests.manifest import ToolName

_TOOLS: dict[ToolName, type[Tool]] = {
    ToolName.KUBECTL: Kubectl,
    ToolName.SERVER_SIDE: ServerSide,
    ToolName.HELM: Helm,
    ToolName.OLM: Olm,
    ToolName.SERVER: Registering,
}


def tool_for(batch: Batch, context: Context) -> Tool:
    return _TOOLS[batch.tool](batch, context)
