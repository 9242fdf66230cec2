"""The declared properties of Flux's kustomize-controller and helm-controller."""

from hookrace.installers.flux.resources import FluxResourceReader
from hookrace.installers.helm.tool import HelmDeployTool
from hookrace.installers.tool_definition import ToolDefinition
from hookrace.manifests.deploy_tool import DeployTool

_IGNORE_DRIFT_ADVICE = "list it under spec.ignore of a Kustomization, or driftDetection.ignore of a HelmRelease"

FLUX_KUSTOMIZATION = DeployTool(
    name="flux",
    display_name="Flux",
    is_simulated_controller=True,
    ordering_advice="Put each step in its own Kustomization with wait: true, and name the previous step in dependsOn.",
    ignore_drift_advice=_IGNORE_DRIFT_ADVICE,
)
FLUX_HELM_RELEASE = HelmDeployTool(
    name="flux-helm",
    display_name="Flux",
    is_simulated_controller=True,
    installs_chart=True,
    chart_race_advice=(
        "Move {objects} to a second HelmRelease that names this HelmRelease in dependsOn, or set "
        "strategy.name: RetryOnFailure under both spec.install and spec.upgrade. "
        "remediation.retries does not help, since each retry uninstalls the webhook server."
    ),
    ignore_drift_advice=_IGNORE_DRIFT_ADVICE,
)

DEFINITION = ToolDefinition(
    option="flux",
    for_manifests=FLUX_KUSTOMIZATION,
    for_charts=FLUX_HELM_RELEASE,
    installers={
        FLUX_KUSTOMIZATION: "hookrace.installers.flux.kustomize_controller:KustomizationInstaller",
        FLUX_HELM_RELEASE: "hookrace.installers.flux.helm_controller:HelmReleaseInstaller",
    },
    declarations=FluxResourceReader(),
)
