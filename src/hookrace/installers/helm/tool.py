"""The declared properties of Helm."""

from hookrace.core.kube import Object
from hookrace.installers.helm.annotations import HOOK, annotation_list
from hookrace.installers.kubectl.tool import KUBECTL
from hookrace.installers.tool_definition import ToolDefinition
from hookrace.manifests.deploy_tool import DeployTool


class HelmDeployTool(DeployTool):
    """A tool that runs hooks as Helm does."""

    def hooks_of(self, obj: Object) -> list[str]:
        return annotation_list(obj, HOOK)


HELM = HelmDeployTool(
    name="helm",
    display_name="Helm",
    installs_chart=True,
    ordering_advice="Put each step in a separate chart, and install the charts in order with `helm install --wait`.",
    delete_first_advice="Add a pre-delete hook Job to the chart that deletes {configuration}.",
    keep_certificate_advice=(
        "Keep the certificate and its CA across upgrades: reuse the existing Secret with `lookup` in the chart. "
        "Upgrades then no longer renew the certificate, so give it a long lifetime."
    ),
    chart_race_advice=(
        "Move {objects} to a second release that is installed after `helm install --wait`, "
        "or to a post-install hook that runs after a hook Job that waits for the webhook server."
    ),
)

DEFINITION = ToolDefinition(
    option="helm",
    for_manifests=KUBECTL,  # for plain manifests that are given along with the chart
    for_charts=HELM,
    requires_chart=True,
    installers={HELM: "hookrace.installers.helm.installer:HelmInstaller"},
)
