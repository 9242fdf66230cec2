"""The fields of an Application's `spec` that hookrace reads."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from hookrace.core.scenario_spec.parameters import parse_seconds
from hookrace.installers.gitops.declarations import SpecModel

_Seconds = Annotated[float, BeforeValidator(parse_seconds)]

# How a destination names the cluster on which Argo CD itself runs.
OWN_CLUSTER_NAME = "in-cluster"
OWN_CLUSTER_SERVER = "https://kubernetes.default.svc"


class HelmParameter(SpecModel):
    name: str
    value: str = ""
    force_string: bool = False


class HelmSource(SpecModel):
    release_name: str = ""
    value_files: list[str] = []
    ignore_missing_value_files: bool = False
    values: str = ""
    values_object: dict[str, Any] = {}
    parameters: list[HelmParameter] = []
    file_parameters: list[Any] = []
    skip_crds: bool = False
    skip_schema_validation: bool = False
    namespace: str = ""
    kube_version: str = ""
    api_versions: list[str] = []


class DirectorySource(SpecModel):
    recurse: bool = False
    include: str = ""
    exclude: str = ""


class ApplicationSource(SpecModel):
    repo_url: str = Field(default="", alias="repoURL")
    path: str = ""
    chart: str = ""
    target_revision: str = ""
    ref: str = ""
    helm: HelmSource = HelmSource()
    kustomize: dict[str, Any] = {}
    directory: DirectorySource = DirectorySource()
    plugin: Any = None


class AutomatedSync(SpecModel):
    enabled: bool = True
    prune: bool = False
    self_heal: bool = False


class RetryBackoff(SpecModel):
    duration: _Seconds = 5
    factor: int = 2
    max_duration: _Seconds = 180


class RetryStrategy(SpecModel):
    limit: int = 0
    backoff: RetryBackoff = RetryBackoff()


class NamespaceMetadata(SpecModel):
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}


class SyncPolicySpec(SpecModel):
    managed_namespace_metadata: NamespaceMetadata | None = None
    automated: AutomatedSync = AutomatedSync()
    retry: RetryStrategy | None = None
    sync_options: list[str] = []


class ResourceIgnoreDifferences(SpecModel):
    group: str = ""
    kind: str
    name: str = ""
    namespace: str = ""
    json_pointers: list[str] = []
    jq_path_expressions: list[str] = []
    managed_fields_managers: list[str] = []


class ApplicationDestination(SpecModel):
    namespace: str = ""


class ApplicationSpec(SpecModel):
    source: ApplicationSource | None = None
    sources: list[ApplicationSource] = []
    destination: ApplicationDestination = ApplicationDestination()
    sync_policy: SyncPolicySpec = SyncPolicySpec()
    ignore_differences: list[ResourceIgnoreDifferences] = []
