"""The fields that hookrace needs a ClusterServiceVersion to have."""

from typing import Any, Literal

from pydantic import Field

from hookrace.manifests.reading.required_fields import (
    Fields,
    LabelSelector,
    NamedItem,
    NonEmpty,
    ObjectFields,
    PodTemplate,
    Port,
)


class CsvDeploymentSpec(Fields):
    selector: LabelSelector
    template: PodTemplate


class CsvDeployment(NamedItem):
    spec: CsvDeploymentSpec
    label: dict[str, str] = Field(default_factory=dict)


class CsvPermission(Fields):
    service_account_name: NonEmpty
    rules: list[dict[str, Any]] = Field(default_factory=list)


class CsvStrategy(Fields):
    deployments: list[CsvDeployment] = Field(default_factory=list)
    permissions: list[CsvPermission] = Field(default_factory=list)
    cluster_permissions: list[CsvPermission] = Field(default_factory=list)


class CsvInstall(Fields):
    spec: CsvStrategy | None = None


class CsvRule(Fields):
    api_groups: list[str] = Field(default_factory=list)
    resources: list[str] = Field(default_factory=list)


class CsvWebhookDefinition(Fields):
    type: Literal["MutatingAdmissionWebhook", "ValidatingAdmissionWebhook", "ConversionWebhook"]
    generate_name: NonEmpty
    deployment_name: NonEmpty
    admission_review_versions: list[str]
    container_port: Port = 443
    target_port: Any = None  # It is validated as a part of the generated Service.
    webhook_path: str = ""
    rules: list[CsvRule] = Field(default_factory=list)
    conversion_crds: list[str] = Field(default_factory=list, alias="conversionCRDs")


class CsvCrd(NamedItem):
    version: NonEmpty


class CsvCrds(Fields):
    owned: list[CsvCrd] = Field(default_factory=list)
    required: list[CsvCrd] = Field(default_factory=list)


class CsvApiService(Fields):
    group: NonEmpty
    version: NonEmpty


class CsvOwnedApiService(CsvApiService):
    deployment_name: NonEmpty
    container_port: Port = 443


class CsvApiServices(Fields):
    owned: list[CsvOwnedApiService] = Field(default_factory=list)
    required: list[CsvApiService] = Field(default_factory=list)


class CsvInstallMode(Fields):
    type: NonEmpty
    supported: bool = False


class CsvSpec(Fields):
    install_modes: list[CsvInstallMode] = Field(default_factory=list)
    install: CsvInstall | None = None
    min_kube_version: str = ""
    customresourcedefinitions: CsvCrds | None = None
    apiservicedefinitions: CsvApiServices | None = None
    webhookdefinitions: list[CsvWebhookDefinition] = Field(default_factory=list)


class ClusterServiceVersion(ObjectFields):
    spec: CsvSpec
