"""The fields that hookrace needs an object to have, and the values that it accepts. `field_types` checks the types.

Each model is named after the Kubernetes type that it checks, and lists only the fields that hookrace reads.

A server-side dry run cannot replace these models, because errors must be reported before a cluster starts. The
kubernetes-validate package is not used either: it takes 68 MB, adds a second to a large install, stops at an object's
first error, and knows neither the allowed values nor cert-manager's kinds.
"""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel

NonEmpty = Annotated[str, Field(min_length=1)]
Port = Annotated[int, Field(ge=1, le=65535)]


class Fields(BaseModel):
    """The base of all the models. Fields are spelled in camel case, and no value is converted."""

    model_config = ConfigDict(strict=True, alias_generator=to_camel, defer_build=True)


class ObjectFields(Fields):
    """What every Kubernetes object has."""

    api_version: NonEmpty
    kind: NonEmpty
    metadata: dict[str, Any]


# Webhook configurations


class SelectorExpression(Fields):
    key: NonEmpty
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"]
    values: list[str] = []

    @model_validator(mode="after")
    def _has_values_that_suit_the_operator(self) -> Self:
        if bool(self.values) != (self.operator in ("In", "NotIn")):
            raise ValueError(f"{self.operator} {'takes no' if self.values else 'needs'} values")
        return self


class LabelSelector(Fields):
    match_labels: dict[str, str] = {}
    match_expressions: list[SelectorExpression] = []


class ServiceReference(Fields):
    name: NonEmpty
    namespace: NonEmpty
    port: Port = 443


class ClientConfigFields(Fields):
    service: ServiceReference | None = None
    url: NonEmpty | None = None

    @model_validator(mode="after")
    def _has_one_target(self) -> Self:
        if (self.service is None) == (self.url is None):
            raise ValueError("exactly one of service and url must be set")
        return self


class WebhookRule(Fields):
    api_groups: Annotated[list[str], Field(min_length=1)]
    api_versions: Annotated[list[NonEmpty], Field(min_length=1)]
    resources: Annotated[list[NonEmpty], Field(min_length=1)]
    operations: list[Literal["CREATE", "UPDATE", "DELETE", "CONNECT", "*"]]
    scope: Literal["Cluster", "Namespaced", "*"] = "*"


class MatchCondition(Fields):
    expression: NonEmpty


class WebhookEntry(Fields):
    # Reject unknown fields. Otherwise hookrace would silently test the default in place of a misspelt selector or
    # policy.
    model_config = ConfigDict(extra="forbid")

    name: NonEmpty
    client_config: ClientConfigFields
    side_effects: Literal["None", "NoneOnDryRun"]
    admission_review_versions: list[str]
    rules: list[WebhookRule] = []
    failure_policy: Literal["Fail", "Ignore"] = "Fail"
    match_policy: Literal["Exact", "Equivalent"] = "Equivalent"
    timeout_seconds: Annotated[int, Field(ge=1, le=30)] = 10
    namespace_selector: LabelSelector | None = None
    object_selector: LabelSelector | None = None
    reinvocation_policy: Literal["Never", "IfNeeded"] = "Never"
    match_conditions: list[MatchCondition] = []


class ConfigurationFields(ObjectFields):
    webhooks: list[WebhookEntry] = []


# Workloads and Services


class ContainerPort(Fields):
    container_port: Port


class HandlerTarget(Fields):
    port: int | str


class Handler(Fields):
    http_get: HandlerTarget | None = None
    tcp_socket: HandlerTarget | None = None
    grpc: HandlerTarget | None = None


class Lifecycle(Fields):
    pre_stop: Handler | None = None
    post_start: Handler | None = None


class NamedItem(Fields):
    name: NonEmpty


class VolumeMount(NamedItem):
    mount_path: NonEmpty


class ContainerFields(NamedItem):
    ports: list[ContainerPort] = []
    volume_mounts: list[VolumeMount] = []
    lifecycle: Lifecycle | None = None
    readiness_probe: Handler | None = None
    liveness_probe: Handler | None = None
    startup_probe: Handler | None = None


class PodSpec(Fields):
    containers: Annotated[list[ContainerFields], Field(min_length=1)]
    init_containers: list[ContainerFields] = []
    volumes: list[NamedItem] = []
    affinity: dict[str, dict[str, Any]] = {}


class PodTemplate(Fields):
    spec: PodSpec


class WorkloadSpec(Fields):
    replicas: Annotated[int, Field(ge=0)] = 1
    template: PodTemplate
    volume_claim_templates: list[dict[str, Any]] = []


class WorkloadFields(ObjectFields):
    spec: WorkloadSpec


class JobTemplate(Fields):
    spec: WorkloadSpec


class CronJobSpec(Fields):
    job_template: JobTemplate


class CronJobFields(ObjectFields):
    spec: CronJobSpec


class PodFields(ObjectFields):
    spec: PodSpec


class ServicePort(Fields):
    port: Port


class ServiceSpec(Fields):
    ports: list[ServicePort] = []


class ServiceFields(ObjectFields):
    spec: ServiceSpec


# CustomResourceDefinitions


class CrdNames(Fields):
    kind: NonEmpty
    plural: NonEmpty


class ConversionWebhook(Fields):
    client_config: ClientConfigFields | None = None


class CrdConversion(Fields):
    webhook: ConversionWebhook | None = None


class CrdSpec(Fields):
    group: NonEmpty
    names: CrdNames
    versions: Annotated[list[NamedItem], Field(min_length=1)]
    conversion: CrdConversion | None = None


class CrdFields(ObjectFields):
    spec: CrdSpec


# cert-manager


class IssuerReference(NamedItem):
    kind: str = ""
    group: str = ""


class SecretTemplate(Fields):
    annotations: dict[str, str] = {}
    labels: dict[str, str] = {}


class PrivateKeyFields(Fields):
    algorithm: Literal["RSA", "ECDSA", "Ed25519"] = "RSA"
    encoding: Literal["PKCS1", "PKCS8"] = "PKCS1"
    rotation_policy: Literal["Never", "Always"] = "Always"
    size: int = 0


class CertificateSubject(Fields):
    countries: list[str] = []
    provinces: list[str] = []
    localities: list[str] = []
    street_addresses: list[str] = []
    postal_codes: list[str] = []
    organizations: list[str] = []
    organizational_units: list[str] = []
    serial_number: str = ""


class SecretKeyReference(Fields):
    name: str = ""
    key: str = ""


class KeystoreFields(Fields):
    create: bool
    password: str = ""
    password_secret_ref: SecretKeyReference | None = None
    alias: str = ""
    profile: str = ""


class Keystores(Fields):
    jks: KeystoreFields | None = None
    pkcs12: KeystoreFields | None = None


class OutputFormat(Fields):
    type: Literal["DER", "CombinedPEM"]


Usage = Literal[
    "signing", "digital signature", "content commitment", "key encipherment", "key agreement", "data encipherment",
    "cert sign", "crl sign", "encipher only", "decipher only", "any", "server auth", "client auth", "code signing",
    "email protection", "s/mime", "ipsec end system", "ipsec tunnel", "ipsec user", "timestamping", "ocsp signing",
    "microsoft sgc", "netscape sgc",
]  # fmt: skip


class CertificateSpecFields(Fields):
    secret_name: NonEmpty
    dns_names: list[str] = []
    ip_addresses: list[str] = []
    uris: list[str] = []
    email_addresses: list[str] = []
    duration: str = ""
    renew_before: str = ""
    renew_before_percentage: int = 0
    revision_history_limit: int = 1
    common_name: str = ""
    literal_subject: str = ""
    subject: CertificateSubject | None = None
    usages: list[Usage] = []
    private_key: PrivateKeyFields | None = None
    signature_algorithm: str = ""
    keystores: Keystores | None = None
    additional_output_formats: list[OutputFormat] = []
    is_ca: bool = Field(default=False, alias="isCA")
    secret_template: SecretTemplate | None = None
    issuer_ref: IssuerReference | None = None


class CertificateFields(ObjectFields):
    spec: CertificateSpecFields


class CaIssuer(Fields):
    secret_name: NonEmpty


class IssuerSpec(Fields):
    self_signed: dict[str, Any] = {}
    ca: CaIssuer | None = None


class IssuerFields(ObjectFields):
    spec: IssuerSpec | None = None


# By group and kind. Any other kind needs only ObjectFields.
REQUIRED_FIELDS: dict[tuple[str, str], type[ObjectFields]] = {
    ("admissionregistration.k8s.io", "MutatingWebhookConfiguration"): ConfigurationFields,
    ("admissionregistration.k8s.io", "ValidatingWebhookConfiguration"): ConfigurationFields,
    ("apiextensions.k8s.io", "CustomResourceDefinition"): CrdFields,
    ("cert-manager.io", "Certificate"): CertificateFields,
    ("cert-manager.io", "Issuer"): IssuerFields,
    ("cert-manager.io", "ClusterIssuer"): IssuerFields,
    **{("apps", kind): WorkloadFields for kind in ("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet")},
    ("batch", "Job"): WorkloadFields,
    ("batch", "CronJob"): CronJobFields,
    ("", "ReplicationController"): WorkloadFields,
    ("", "Pod"): PodFields,
    ("", "Service"): ServiceFields,
}
