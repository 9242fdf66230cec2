"""The declared properties of Argo CD."""

from hookrace.core.kube import Object
from hookrace.installers.argocd import sync_annotations
from hookrace.installers.argocd.application import ApplicationReader
from hookrace.installers.tool_definition import ToolDefinition
from hookrace.manifests.deploy_tool import DeployTool


class ArgoCdDeployTool(DeployTool):
    """Argo CD runs its own hooks and Helm's, and applies objects in waves."""

    def hooks_of(self, obj: Object) -> list[str]:
        return sync_annotations.hooks_of(obj)

    def wave_of(self, obj: Object) -> int:
        return sync_annotations.wave_of(obj)


ARGO_CD = ArgoCdDeployTool(
    name="argocd",
    display_name="Argo CD",
    is_simulated_controller=True,
    supports_lookup=False,
    wave_annotation=sync_annotations.WAVE,
    ordering_advice=f"Give each later step a higher {sync_annotations.WAVE}.",
    release_order_advice=(
        "Sync {later} after {earlier} is healthy, for example from a parent Application with a higher sync wave."
    ),
    delete_first_advice=(
        "Give {configuration} a higher sync wave than the webhook server. Argo CD deletes higher waves first."
    ),
    keep_certificate_advice=(
        "Argo CD renders charts without access to the cluster, so `lookup` finds nothing. Let cert-manager issue the "
        "certificate, or list the Secret's data and the caBundle under ignoreDifferences, with "
        "RespectIgnoreDifferences=true."
    ),
    unknown_kind_advice=(
        "Check the apiVersion. If the CRD is created while the Application syncs, annotate the objects with "
        f"{sync_annotations.SYNC_OPTIONS}: SkipDryRunOnMissingResource=true, and give them a later sync wave than "
        "what creates the CRD."
    ),
    ignore_drift_advice=(
        "list it under the Application's ignoreDifferences, with the sync option RespectIgnoreDifferences=true"
    ),
)

DEFINITION = ToolDefinition(
    option="argocd",
    for_manifests=ARGO_CD,
    installers={ARGO_CD: "hookrace.installers.argocd.installer:ArgoCdInstaller"},
    declaration_reader=ApplicationReader(),
    exclusive_annotations=frozenset({sync_annotations.WAVE, sync_annotations.HOOK}),
    exclusive_annotations_text="a sync wave or a hook of Argo CD",
)
