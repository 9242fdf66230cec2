"""The fields that hookrace needs present, and the values that it accepts. field_types.py checks the types.

A dry run cannot do this, as errors must come before a cluster starts. kubernetes-validate unpacks to 68 MB, adds a
second to a large install, stops at an object's first error, and knows neither allowed values nor cert-manager's kinds.
"""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel

Text = Annotated[str, Field(min_length=1)]
Port = Annotated[int, Field(ge=1, le=65535)]


class Shape(BaseModel):
    model_config = ConfigDict(strict=True, alias_generator=to_camel, defer_build=True)


class Resource(Shape):
    api_version: Text
    kind: Text
    metadata: dict[str, Any]


class Requirement(Shape):
    key: Text
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"]
    values: list[str] = []

    @model_validator(mode="after")
    def _values_suit_operator(self) -> Self:
        if bool(self.values) != (self.operator in ("In", "NotIn")):
            raise ValueError(f"{self.operator} {'takes no' if self.values else 'needs'} values")
        return self


class Selector(Shape):
    match_labels: dict[str, str] = {}
    match_expressions: list[Requirement] = []


class ServiceReference(Shape):
    name: Text
    namespace: Text
    port: Port = 443


class ClientConfig(Shape):
    service: ServiceReference | None = None
    url: Text | None = None

    @model_validator(mode="after")
    def _one_target(self) -> Self:
        if (self.service is None) == (self.url is None):
            raise ValueError("it needs exactly one of service and url")
        return self


class Rule(Shape):
    api_groups: Annotated[list[str], Field(min_length=1)]
    api_versions: Annotated[list[Text], Field(min_length=1)]
    resources: Annotated[list[Text], Field(min_length=1)]
    operations: list[Literal["CREATE", "UPDATE", "DELETE", "CONNECT", "*"]]
    scope: Literal["Cluster", "Namespaced", "*"] = "*"


class Condition(Shape):
    expression: Text


class WebhookEntry(Shape):
    # A misspelt selector or policy would otherwise be checked as its default.
    model_config = ConfigDict(extra="forbid")

    name: Text
    client_config: ClientConfig
    side_effects: Literal["None", "NoneOnDryRun"]
    admission_review_versions: list[str]
    rules: list[Rule] = []
    failure_policy: Literal["Fail", "Ignore"] = "Fail"
    match_policy: Literal["Exact", "Equivalent"] = "Equivalent"
    timeout_seconds: Annotated[int, Field(ge=1, le=30)] = 10
    namespace_selector: Selector | None = None
    object_selector: Selector | None = None
    reinvocation_policy: Literal["Never", "IfNeeded"] = "Never"
    match_conditions: list[Condition] = []


class ContainerPort(Shape):
    container_port: Port


class Socket(Shape):
    port: int | str


class Handler(Shape):
    http_get: Socket | None = None
    tcp_socket: Socket | None = None
    grpc: Socket | None = None


class Lifecycle(Shape):
    pre_stop: Handler | None = None
    post_start: Handler | None = None


class Named(Shape):
    name: Text


class Mount(Named):
    mount_path: Text


class Container(Named):
    ports: list[ContainerPort] = []
    volume_mounts: list[Mount] = []
    lifecycle: Lifecycle | None = None
    readiness_probe: Handler | None = None
    liveness_probe: Handler | None = None
    startup_probe: Handler | None = None


class PodSpec(Shape):
    containers: Annotated[list[Container], Field(min_length=1)]
    init_containers: list[Container] = []
    volumes: list[Named] = []
    affinity: dict[str, dict[str, Any]] = {}


class Template(Shape):
    spec: PodSpec


class WorkloadSpec(Shape):
    replicas: Annotated[int, Field(ge=0)] = 1
    template: Template
    volume_claim_templates: list[dict[str, Any]] = []


class Workload(Resource):
    spec: WorkloadSpec


class JobTemplate(Shape):
    spec: WorkloadSpec


class CronJobSpec(Shape):
    job_template: JobTemplate


class CronJob(Resource):
    spec: CronJobSpec


class Pod(Resource):
    spec: PodSpec


class ServicePort(Shape):
    port: Port


class ServiceSpec(Shape):
    ports: list[ServicePort] = []


class Service(Resource):
    spec: ServiceSpec


class Names(Shape):
    kind: Text
    plural: Text


class ConversionWebhook(Shape):
    client_config: ClientConfig | None = None


class Conversion(Shape):
    webhook: ConversionWebhook | None = None


class DefinitionSpec(Shape):
    group: Text
    names: Names
    versions: Annotated[list[Named], Field(min_length=1)]
    conversion: Conversion | None = None


class Definition(Resource):
    spec: DefinitionSpec


class IssuerReference(Named):
    kind: str = ""
    group: str = ""


class SecretTemplate(Shape):
    annotations: dict[str, str] = {}
    labels: dict[str, str] = {}


class PrivateKey(Shape):
    algorithm: Literal["RSA", "ECDSA", "Ed25519"] = "RSA"
    encoding: Literal["PKCS1", "PKCS8"] = "PKCS1"
    rotation_policy: Literal["Never", "Always"] = "Always"
    size: int = 0


class CertificateSubject(Shape):
    countries: list[str] = []
    provinces: list[str] = []
    localities: list[str] = []
    street_addresses: list[str] = []
    postal_codes: list[str] = []
    organizations: list[str] = []
    organizational_units: list[str] = []
    serial_number: str = ""


class SecretKeyReference(Shape):
    name: str = ""
    key: str = ""


class Keystore(Shape):
    create: bool
    password: str = ""
    password_secret_ref: SecretKeyReference | None = None
    alias: str = ""
    profile: str = ""


class Keystores(Shape):
    jks: Keystore | None = None
    pkcs12: Keystore | None = None


class OutputFormat(Shape):
    type: Literal["DER", "CombinedPEM"]


Usage = Literal[
    "signing", "digital signature", "content commitment", "key encipherment", "key agreement", "data encipherment",
    "cert sign", "crl sign", "encipher only", "decipher only", "any", "server auth", "client auth", "code signing",
    "email protection", "s/mime", "ipsec end system", "ipsec tunnel", "ipsec user", "timestamping", "ocsp signing",
    "microsoft sgc", "netscape sgc",
]  # fmt: skip


class CertificateSpec(Shape):
    secret_name: Text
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
    private_key: PrivateKey | None = None
    signature_algorithm: str = ""
    keystores: Keystores | None = None
    additional_output_formats: list[OutputFormat] = []
    is_ca: bool = Field(default=False, alias="isCA")
    secret_template: SecretTemplate | None = None
    issuer_ref: IssuerReference | None = None


class Certificate(Resource):
    spec: CertificateSpec


class Authority(Shape):
    secret_name: Text


class IssuerSpec(Shape):
    self_signed: dict[str, Any] = {}
    ca: Authority | None = None


class Issuer(Resource):
    spec: IssuerSpec | None = None


class LabelledSpec(Shape):
    selector: Selector
    template: Template


class OlmDeployment(Named):
    spec: LabelledSpec


class OlmPermission(Shape):
    service_account_name: Text
    rules: list[dict[str, Any]] = []


class OlmStrategy(Shape):
    deployments: list[OlmDeployment] = []
    permissions: list[OlmPermission] = []
    cluster_permissions: list[OlmPermission] = []


class OlmInstall(Shape):
    spec: OlmStrategy | None = None


class OlmWebhook(Shape):
    type: Literal["MutatingAdmissionWebhook", "ValidatingAdmissionWebhook", "ConversionWebhook"]
    generate_name: Text
    deployment_name: Text
    admission_review_versions: list[str]
    container_port: Port = 443
    target_port: Any = None  # the Service that is made of it is checked
    webhook_path: str = ""
    conversion_crds: list[str] = Field(default=[], alias="conversionCRDs")


class InstallMode(Shape):
    type: Text
    supported: bool = False


class ServiceVersionSpec(Shape):
    install_modes: list[InstallMode] = []
    install: OlmInstall | None = None
    webhookdefinitions: list[OlmWebhook] = []


class ServiceVersion(Resource):
    spec: ServiceVersionSpec


SHAPES: dict[tuple[str, str], type[Resource]] = {
    ("apiextensions.k8s.io", "CustomResourceDefinition"): Definition,
    ("cert-manager.io", "Certificate"): Certificate,
    ("cert-manager.io", "Issuer"): Issuer,
    ("cert-manager.io", "ClusterIssuer"): Issuer,
    ("operators.coreos.com", "ClusterServiceVersion"): ServiceVersion,
    **{("apps", kind): Workload for kind in ("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet")},
    ("batch", "Job"): Workload,
    ("batch", "CronJob"): CronJob,
    ("", "ReplicationController"): Workload,
    ("", "Pod"): Pod,
    ("", "Service"): Service,
}
