"""The fields of Flux's custom resources that hookrace reads."""

from typing import Any, Literal

from pydantic import Field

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
    literal: bool = False


class IgnoreRuleSpec(SpecModel):
    paths: list[str] = []
    target: dict[str, str] = {}


class PostBuild(SpecModel):
    substitute: dict[str, str] = {}
    substitute_from: list[DataReference] = []
    substitute_strategy: str = ""


class CommonMetadata(SpecModel):
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}


class HealthCheck(SpecModel):
    api_version: str = ""
    kind: str
    name: str
    namespace: str = ""


class KustomizationSpec(SpecModel):
    source_ref: CrossNamespaceReference
    path: str = "."
    depends_on: list[CrossNamespaceReference] = []
    prune: bool = False
    force: bool = False
    wait: bool = False
    health_checks: list[HealthCheck] = []
    deletion_policy: Literal["MirrorPrune", "Delete", "WaitForTermination", "Orphan"] = "MirrorPrune"
    decryption: dict[str, Any] | None = None
    target_namespace: str = ""
    # `flux build` applies the next six fields. They are declared here so that a wrong type gets a clear error.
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
    version: str = ""
    values_files: list[str] = []
    ignore_missing_values_files: bool = False


class HelmChartTemplate(SpecModel):
    spec: HelmChartSpec


class ActionStrategy(SpecModel):
    name: str = ""


class Remediation(SpecModel):
    retries: int = 0  # A negative number means no limit.
    remediate_last_failure: bool | None = None
    strategy: Literal["rollback", "uninstall"] = "rollback"  # of an upgrade. An install is always uninstalled

    def allows_retry_after(self, failures: int) -> bool:
        return self.retries < 0 or failures <= self.retries


class HelmAction(SpecModel):
    """A HelmRelease's `install`, `upgrade`, `rollback` or `uninstall` section."""

    strategy: ActionStrategy = ActionStrategy()
    remediation: Remediation = Remediation()
    crds: str = ""
    disable_wait: bool = False
    disable_wait_for_jobs: bool = False
    disable_hooks: bool = False
    disable_schema_validation: bool = False
    disable_openapi_validation: bool = Field(default=False, alias="disableOpenAPIValidation")
    disable_take_ownership: bool = False
    # An install has a boolean here. An upgrade and a rollback have one of the three words.
    server_side_apply: Literal["enabled", "disabled", "auto"] | bool = "auto"
    force: bool = False
    preserve_values: bool = False
    cleanup_on_fail: bool = False
    deletion_propagation: Literal["background", "foreground", "orphan"] = "background"
    skip_crds: bool = Field(default=False, alias="skipCRDs")  # what `crds: Skip` was called before

    @property
    def retries_on_failure(self) -> bool:
        return self.strategy.name == "RetryOnFailure"

    @property
    def remediates_first_failure(self) -> bool:
        """True if the controller undoes a failed upgrade. Otherwise the release stays as the failure left it."""
        is_enabled = self.remediation.retries != 0 or bool(self.remediation.remediate_last_failure)
        return is_enabled and not self.retries_on_failure


class DriftDetection(SpecModel):
    mode: str = "disabled"
    ignore: list[IgnoreRuleSpec] = []


class KustomizeEdits(SpecModel):
    patches: list[Any] = []
    images: list[Any] = []


class PostRenderer(SpecModel):
    kustomize: KustomizeEdits = KustomizeEdits()


class HelmReleaseSpec(SpecModel):
    chart: HelmChartTemplate | None = None
    chart_ref: CrossNamespaceReference | None = None
    release_name: str = ""
    target_namespace: str = ""
    depends_on: list[CrossNamespaceReference] = []
    values: dict[str, Any] = {}
    values_from: list[DataReference] = []
    install: HelmAction = HelmAction()
    upgrade: HelmAction = HelmAction()
    drift_detection: DriftDetection = DriftDetection()
    rollback: HelmAction = HelmAction()
    uninstall: HelmAction = HelmAction()
    post_renderers: list[PostRenderer] = []
    common_metadata: CommonMetadata = CommonMetadata()


class GeneratorSource(CrossNamespaceReference):
    alias: str


class CopyOperation(SpecModel):
    from_: str = Field(alias="from")
    to: str
    exclude: list[str] = []
    strategy: str = "Overwrite"


class GeneratedArtifact(SpecModel):
    name: str
    copy_operations: list[CopyOperation] = Field(alias="copy")


class ArtifactGeneratorSpec(SpecModel):
    sources: list[GeneratorSource]
    artifacts: list[GeneratedArtifact]
