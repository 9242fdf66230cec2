"""The fields that hookrace itself reads. The API server judges all others."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel

Text = Annotated[str, Field(min_length=1)]
Port = Annotated[int, Field(ge=1, le=65535)]
Fields = dict[str, Any]


class Shape(BaseModel):
    model_config = ConfigDict(strict=True, alias_generator=to_camel, defer_build=True)


class Metadata(Shape):
    name: str = ""
    generate_name: str = ""
    namespace: str = ""
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}


class Resource(Shape):
    api_version: Text
    kind: Text
    metadata: Metadata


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


class Configuration(Resource):
    webhooks: list[Any] = []


class ContainerPort(Shape):
    container_port: Port
    name: str = ""


class Socket(Shape):
    port: int | str


class Command(Shape):
    command: list[str] = []


class Handler(Shape):
    http_get: Socket | None = None
    tcp_socket: Socket | None = None
    grpc: Socket | None = None
    exec: Command | None = None
    initial_delay_seconds: int = 0
    period_seconds: int = 10
    failure_threshold: int = 3


class Lifecycle(Shape):
    pre_stop: Handler | None = None
    post_start: Handler | None = None


class Named(Shape):
    name: Text


class Mount(Named):
    mount_path: Text
    sub_path: str = ""


class Resources(Shape):
    requests: Fields = {}
    limits: Fields = {}


class Container(Named):
    image: str = ""
    command: list[str] = []
    args: list[str] = []
    ports: list[ContainerPort] = []
    env: list[Fields] = []
    env_from: list[Fields] = []
    volume_mounts: list[Mount] = []
    resources: Resources | None = None
    security_context: Fields = {}
    lifecycle: Lifecycle | None = None
    readiness_probe: Handler | None = None
    liveness_probe: Handler | None = None
    startup_probe: Handler | None = None


class Source(Shape):
    name: str = ""
    secret_name: str = ""
    items: list[Fields] = []


class Sources(Shape):
    secret: Source | None = None
    config_map: Source | None = None


class Projected(Shape):
    sources: list[Sources] = []


class Volume(Named, Sources):
    projected: Projected | None = None


class PodSpec(Shape):
    containers: Annotated[list[Container], Field(min_length=1)]
    init_containers: list[Container] = []
    volumes: list[Volume] = []
    security_context: Fields = {}
    node_selector: dict[str, str] = {}
    affinity: dict[str, Fields] = {}
    topology_spread_constraints: list[Fields] = []
    service_account_name: str = ""
    priority_class_name: str = ""


class Template(Shape):
    metadata: Metadata | None = None
    spec: PodSpec


class WorkloadSpec(Shape):
    replicas: Annotated[int, Field(ge=0)] = 1
    template: Template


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
    target_port: int | str = 0


class ServiceSpec(Shape):
    selector: dict[str, str] = {}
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


class CertificateSpec(Shape):
    secret_name: Text
    dns_names: list[str] = []


class Certificate(Resource):
    spec: CertificateSpec


class WithSpec(Resource):
    spec: Fields = {}


class Data(Resource):
    data: dict[str, str] = {}
    string_data: dict[str, str] = {}


SHAPES: dict[tuple[str, str], type[Resource]] = {
    ("admissionregistration.k8s.io", "MutatingWebhookConfiguration"): Configuration,
    ("admissionregistration.k8s.io", "ValidatingWebhookConfiguration"): Configuration,
    ("apiextensions.k8s.io", "CustomResourceDefinition"): Definition,
    ("apiregistration.k8s.io", "APIService"): WithSpec,
    ("cert-manager.io", "Certificate"): Certificate,
    **{("apps", kind): Workload for kind in ("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet")},
    ("batch", "Job"): Workload,
    ("batch", "CronJob"): CronJob,
    ("", "ReplicationController"): Workload,
    ("", "Pod"): Pod,
    ("", "Service"): Service,
    ("", "Secret"): Data,
    ("", "ResourceQuota"): WithSpec,
    ("", "PersistentVolume"): WithSpec,
}
