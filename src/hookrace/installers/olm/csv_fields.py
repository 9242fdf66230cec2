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


class CsvPermission(Fields):
    service_account_name: NonEmpty
    rules: list[dict[str, Any]] = Field(default_factory=list)


class CsvStrategy(Fields):
    deployments: list[CsvDeployment] = Field(default_factory=list)
    permissions: list[CsvPermission] = Field(default_factory=list)
    cluster_permissions: list[CsvPermission] = Field(default_factory=list)


class CsvInstall(Fields):
    spec: CsvStrategy | None = None


class CsvWebhookDefinition(Fields):
    type: Literal["MutatingAdmissionWebhook", "ValidatingAdmissionWebhook", "ConversionWebhook"]
    generate_name: NonEmpty
    deployment_name: NonEmpty
    admission_review_versions: list[str]
    container_port: Port = 443
    target_port: Any = None  # It is validated as a part of the generated Service.
    webhook_path: str = ""
    conversion_crds: list[str] = Field(default_factory=list, alias="conversionCRDs")


class CsvInstallMode(Fields):
    type: NonEmpty
    supported: bool = False


class CsvSpec(Fields):
    install_modes: list[CsvInstallMode] = Field(default_factory=list)
    install: CsvInstall | None = None
    webhookdefinitions: list[CsvWebhookDefinition] = Field(default_factory=list)


class ClusterServiceVersion(ObjectFields):
    spec: CsvSpec
