"""The declared properties of Flux's kustomize-controller and helm-controller."""

from hookrace.installers.flux.reader import FluxResourceReader
from hookrace.installers.helm.tool import HELM, HelmDeployTool
from hookrace.installers.tool_definition import ToolDefinition
from hookrace.manifests.deploy_tool import DeployTool

FLUX_KUSTOMIZATION = DeployTool(
    name="flux",
    display_name="Flux",
    is_simulated_controller=True,
    ordering_advice="Put each step in its own Kustomization with wait: true, and name the previous step in dependsOn.",
    release_order_advice="Name {earlier} in the dependsOn of {later}, and set wait: true on {earlier}.",
    delete_first_advice=(
        "Move {configuration} to its own Kustomization, and delete that Kustomization before the webhook server's."
    ),
    ignore_drift_advice="list it under the Kustomization's spec.ignore",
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
    ordering_advice="Put each step in its own HelmRelease, and name the previous step in dependsOn.",
    release_order_advice="Name {earlier} in the dependsOn of {later}.",
    delete_first_advice=HELM.delete_first_advice,
    keep_certificate_advice=HELM.keep_certificate_advice,
    ignore_drift_advice="list it under the HelmRelease's driftDetection.ignore",
)

DEFINITION = ToolDefinition(
    option="flux",
    for_manifests=FLUX_KUSTOMIZATION,
    for_charts=FLUX_HELM_RELEASE,
    installers={
        FLUX_KUSTOMIZATION: "hookrace.installers.flux.kustomize_controller:KustomizationInstaller",
        FLUX_HELM_RELEASE: "hookrace.installers.flux.helm_controller:HelmReleaseInstaller",
    },
    declaration_reader=FluxResourceReader(),
)
