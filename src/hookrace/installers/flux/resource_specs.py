"""The fields of a Kustomization's and a HelmRelease's `spec` that hookrace reads."""

from typing import Any

from hookrace.installers.gitops.declarations import SpecModel


class CrossNamespaceReference(SpecModel):
    kind: str = "GitRepository"
    name: str
    namespace: str = ""


class DataReference(SpecModel):
    """An entry of `valuesFrom` or `substituteFrom`, which names a ConfigMap or a Secret."""

    kind: str
    name: str
    optional: bool = False
    values_key: str = "values.yaml"
    target_path: str = ""


class IgnoreRuleSpec(SpecModel):
    paths: list[str] = []
    target: dict[str, str] = {}


class PostBuild(SpecModel):
    substitute: dict[str, str] = {}
    substitute_from: list[DataReference] = []


class CommonMetadata(SpecModel):
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}


class KustomizationSpec(SpecModel):
    source_ref: CrossNamespaceReference
    path: str = "."
    depends_on: list[CrossNamespaceReference] = []
    prune: bool = False
    force: bool = False
    wait: bool = False
    health_checks: list[Any] = []
    target_namespace: str = ""
    name_prefix: str = ""
    name_suffix: str = ""
    patches: list[Any] = []
    images: list[Any] = []
    components: list[str] = []
    common_metadata: CommonMetadata = CommonMetadata()
    post_build: PostBuild = PostBuild()
    ignore: list[IgnoreRuleSpec] = []


class HelmChartSpec(SpecModel):
    chart: str
    source_ref: CrossNamespaceReference
    values_files: list[str] = []


class HelmChartTemplate(SpecModel):
    spec: HelmChartSpec


class ActionStrategy(SpecModel):
    name: str = ""


class Remediation(SpecModel):
    retries: int = 0  # A negative number means no limit.


class HelmAction(SpecModel):
    """A HelmRelease's `install` or `upgrade` section."""

    strategy: ActionStrategy = ActionStrategy()
    remediation: Remediation = Remediation()
    crds: str = ""
    disable_wait: bool = False
    disable_hooks: bool = False

    @property
    def retries_on_failure(self) -> bool:
        return self.strategy.name == "RetryOnFailure"


class DriftDetection(SpecModel):
    mode: str = "disabled"
    ignore: list[IgnoreRuleSpec] = []


class HelmReleaseSpec(SpecModel):
    chart: HelmChartTemplate | None = None
    release_name: str = ""
    target_namespace: str = ""
    depends_on: list[CrossNamespaceReference] = []
    values: dict[str, Any] = {}
    values_from: list[DataReference] = []
    install: HelmAction = HelmAction()
    upgrade: HelmAction = HelmAction()
    drift_detection: DriftDetection = DriftDetection()
    post_renderers: list[Any] = []
