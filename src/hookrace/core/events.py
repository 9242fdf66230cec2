"""A model for each kind of event. In result.json, a kind's own fields are the event's `data`."""

import time
from typing import Any, ClassVar, Literal, Self, TypedDict

from pydantic import BaseModel, ConfigDict, Field, model_validator

from hookrace.core.call_errors import CallError, classify
from hookrace.core.errors import InputError
from hookrace.core.kube import Object, ObjectRef, describe, namespace_of
from hookrace.core.result import Event, Lane

AdmissionResult = Literal["admitted", "failed-open", "refused", "denied", "invalid", "conflict", "forbidden"]
# Whom a probe speaks for: what the webhook is there to guard, the cluster itself, or anyone else.
Audience = Literal["own", "system", "bystander"]
WaitReason = Literal[
    "condition",  # a scenario's own
    "event",
    "write",
    "server-pod",
    "certificate",
    "ca-bundle",
    "ready",
    "endpoints",
    "answer",
    "stop",
    "deletion",
    "uninstall",
    "broken",  # no call gets through to any webhook
    "sync",  # a GitOps tool does not get past a step
    "no-room",  # a server's pod fits on no node
    "system",  # a part of Kubernetes itself does not come back
    "rejected",  # the API server rejects an object that the scenario needs
]

Verb = Literal[
    "restart",
    "renew",
    "stop",
    "uninstall",
    "hang",
    "evict",
    "restore",
    "repair",
    "earlier",
    "upgrade",
    "interrupt",
    "roll-back",
    "reboot",
    "lose",
    "heal",
    "other",
]

_COMMON = ("t", "lane", "subject", "namespace", "text", "bad")
_KINDS: dict[str, type["Observed"]] = {}


class Observed(BaseModel):
    """`t` is the time of day until the timeline's clock has its zero."""

    model_config = ConfigDict(extra="forbid", defer_build=True)
    kind: ClassVar[str]
    namespace_is_data: ClassVar[bool] = False

    t: float = Field(default_factory=time.time)
    lane: Lane = "install"
    subject: str = ""
    namespace: str = ""
    text: str = ""
    bad: bool = False
    index: int = -1  # its place in a finished timeline

    def __init_subclass__(cls, kind: str = "", **config: Any) -> None:
        super().__init_subclass__(**config)
        if kind:
            cls.kind, _KINDS[kind] = kind, cls

    @property
    def ref(self) -> ObjectRef:
        """The object concerned. A timeline does not keep its group."""
        kind, _, name = self.subject.partition("/")
        return ObjectRef("", kind, self.namespace, name)

    def as_event(self, zero: float = 0) -> Event:
        data = self.model_dump(mode="json", exclude={"index"})
        common = {name: data.pop(name) for name in _COMMON}
        if self.namespace_is_data:
            data["namespace"] = self.namespace
        return Event.model_validate(common | {"t": round(self.t - zero, 3), "kind": self.kind, "data": data})


class WithCallError(Observed):
    """`error` is only for people to read. A result of an earlier release has no `call_error`, and gets one here."""

    error: str = ""
    call_error: CallError = CallError.OTHER

    @model_validator(mode="after")
    def _classify_once(self) -> Self:
        if self.error and "call_error" not in self.model_fields_set:
            self.call_error = classify(self.error)
        return self


class About(TypedDict):
    subject: str
    namespace: str


def about(obj: Object) -> About:
    return {"subject": describe(obj), "namespace": namespace_of(obj)}


def model_of(kind: str) -> type[Observed]:
    if kind not in _KINDS:
        raise InputError(f"there is no event of the kind {kind!r}. Accepted: {', '.join(sorted(_KINDS))}.")
    return _KINDS[kind]


def typed(event: Event) -> Observed:
    common = {name: getattr(event, name) for name in _COMMON}
    return model_of(event.kind).model_validate(common | event.data)


# What the scenario did.


class Action(Observed, kind="action"):
    """Only stored results have the verb `repair`."""

    verb: Verb = "other"
    release: str = ""  # if it is done to only that one


class BundlesReplaced(Observed, kind="bundles-replaced"):
    """A renewal after which no caBundle keeps the earlier CA."""


class PhaseStarted(Observed, kind="phase-started"): ...


class GatePassed(Observed, kind="gate-passed"): ...


class DeadlineSet(Observed, kind="deadline-set"):
    at: float


class DeadlineMissed(Observed, kind="deadline-missed"):
    reason: WaitReason = "condition"
    waited: float = 0  # seconds; 0 where the answer was no, and no time ran out


class Racy(Observed, kind="racy"): ...


class Write(Observed, kind="write"):
    label: str
    result: Literal["pass", "warn", "fail"]
    message: str = ""


class SteadyEnded(Observed, kind="steady-ended"):
    sent: int


class CallsSent(Observed, kind="calls-sent"):
    calls: dict[str, int]  # by the server's namespace/name


# The install's own documents.


class AboutDocument(Observed):
    file: str = ""
    line: int = 0
    release: str = ""  # two releases of one chart share the file and the line


class DocumentRefused(AboutDocument, kind="document-refused"):
    error: str
    webhook: str = ""  # the error does not give that of a conversion webhook
    call_failed: bool = True


class DocumentLeftOut(AboutDocument, kind="document-left-out"):
    """One that hookrace made up."""


Rejecter = Literal["the API server", "Pod Security admission", "OLM", "its own container"]


class ObjectRejected(AboutDocument, kind="object-rejected"):
    """For good: another try would not get it in."""

    error: str
    by: Rejecter = "the API server"


FailureReason = Literal["webhook-call", "kind-not-served", "object-not-found"]


class ToolFailed(AboutDocument, kind="tool-failed"):
    """The user's tool has no retry left, and ends in failure. hookrace tries again, so that the rest is tested."""

    tool: str
    reason: FailureReason
    error: str


class ReapplyRefused(Observed, kind="reapply-refused"):
    error: str
    webhooks: list[str] = []


class DeleteRefused(Observed, kind="delete-refused"):
    error: str
    webhook: str = ""


class LeftBehind(AboutDocument, kind="left-behind"): ...


class ReleaseFailed(AboutDocument, kind="release-failed"):
    """Helm or kubectl gave up."""

    verb: Literal["install", "upgrade", "rollback", "uninstall"]
    error: str


class SyncStalled(AboutDocument, kind="sync-stalled"):
    program: str
    where: str
    error: str


class FieldTakenBack(AboutDocument, kind="field-taken-back"):
    """A GitOps tool has put a field back, and another writer has changed it again."""

    field: str
    program: str
    managers: list[str]  # of that writer
    seconds: float  # until it did


class NotRolledBack(Observed, kind="not-rolled-back"):
    """After a rollback, a webhook guards less than it did before the upgrade."""

    key: str
    is_gone: bool


class Orphaned(AboutDocument, kind="orphaned"):
    """A configuration or a conversion webhook is left, and has no server."""

    webhooks: list[str]
    why: str  # it was left
    is_registered: bool = False  # by its server
    error: str
    blocks: bool = True  # it is not under Ignore


class Tightened(AboutDocument, kind="tightened"):
    """The later release refuses an object, or an update, that the earlier one took."""

    field: str
    obj: str  # as JSON
    error: str
    reason: str = ""  # the error without the object, the field and the value
    update: bool = False
    stored_can_change: bool | None = None  # None where that was not tried


class DefaultChanged(AboutDocument, kind="default-changed"): ...


class Contradicted(WithCallError, kind="contradicted"):
    """A call failed where the input contradicts itself."""

    what: str
    key: str  # of the caller


class CallsFail(WithCallError, kind="calls-fail"):
    """With all in place that will come, and with nothing in the input to say why."""

    key: str


class Firewalled(Observed, kind="firewalled"):
    """A webhook is called on a pod's port that a platform's firewall keeps closed."""

    key: str
    port: int
    error: str  # of a call while the stand-in for that firewall was up. Empty if it was not


class ConversionLoses(Observed, kind="conversion-loses"):
    """An object is not the same after the trip to another version and back."""

    key: str
    written_in: str
    by_way_of: str
    fields: list[str]


class NotTried(Observed, kind="not-tried"):
    """A question that could not be asked, although the situation went on."""

    what: str
    why: str  # in a few words. The text has more


class ReleaseUp(Observed, kind="release-up"):
    """The install is in, and all of it answers that can."""

    broken: list[str] = []  # the keys of the webhooks that cannot


class EvictionRefused(Observed, kind="eviction-refused"):
    """For good: the server was at full strength."""

    server: str  # namespace/name
    error: str
    has_no_room: bool = False  # or else it cannot get there, as an evicted pod's successor fits on no other node


class WorkloadStarted(Observed, kind="workload-started"): ...


class WorkloadWritten(Observed, kind="workload-written"): ...


# Requests.


class Admission(WithCallError, kind="admission"):
    namespace_is_data = True
    result: AdmissionResult
    webhook: str = ""
    code: int = 0
    failed_open: list[str] = []
    mutated: bool = False
    verb: str
    resource: str
    name: str = ""
    audit_id: str = Field(default="", exclude=True)  # by which a probe finds its own
    user: str = ""
    dry_run: bool = False
    probe: bool = False  # the harness was finding something out, so it is not counted
    seconds: float = 0
    answered: list[str] = []  # by mutating webhooks; a validating one's approval leaves no trace
    workload: bool = False  # a write of the workload's own objects
    missing: str | None = None  # the mutation that such a write should have had, and did not

    @property
    def call_failed(self) -> bool:
        return self.result in ("refused", "failed-open")

    @property
    def creates_a_pod(self) -> bool:
        return (self.verb, self.resource, self.dry_run) == ("create", "pods", False)


class ProbeSent(Observed, kind="probe"):
    label: str
    audience: Audience
    aimed_at: list[str]
    refused_by: str
    skipped: list[str]
    resource: str = ""
    user: str = ""  # whom it impersonates
    seconds: float = 0
    timed_out: bool = False  # the API server gave up on the whole request


class WebhookExercised(Observed, kind="webhook-exercised"):
    key: str
    label: str  # of the probe that reached it


class WebhookNotReached(Observed, kind="webhook-not-reached"):
    key: str
    message: str


# Certificates.


class CertificateRequested(Observed, kind="certificate-requested"):
    secret: str | None


class CertificateIssued(Observed, kind="certificate-issued"):
    secret: str = ""
    renewal: bool = False


class MountFailed(Observed, kind="mount-failed"):
    secret: str | None


class CaInjected(Observed, kind="ca-injected"): ...


class CaRemoved(Observed, kind="ca-removed"): ...


# Webhook configurations.


class RegisteredWebhook(BaseModel):
    name: str
    policy: str = "Fail"
    timeout: int = 10
    service: str | None = None  # namespace/name


class ConfigurationWritten(Observed, kind="configuration-written"):
    webhooks: list[RegisteredWebhook]


class ConfigurationInForce(Observed, kind="configuration-in-force"): ...


class ConfigurationChanged(Observed, kind="configuration-changed"):
    field: str
    manager: str


class ConfigurationDeleted(Observed, kind="configuration-deleted"): ...


# Services and rollouts.


class ServiceCreated(Observed, kind="service-created"): ...


class ServiceDeleted(Observed, kind="service-deleted"): ...


class Endpoints(Observed, kind="endpoints"):
    service: str  # namespace/name
    ready: int


class RolloutChange(Observed):
    replicas: int


class RolloutStarted(RolloutChange, kind="rollout-started"): ...


class RolloutComplete(RolloutChange, kind="rollout-complete"): ...


class RolloutDeleted(Observed, kind="rollout-deleted"): ...


class RolloutCondition(Observed, kind="rollout-condition"):
    type: str
    status: str
    message: str
    account: str


# Pods.


class PodCreated(Observed, kind="pod-created"):
    namespace_is_data = True
    component: str
    account: str
    mutated: bool
    missing: str | None
    owner: str = ""  # its workload, as Kind/name


class PodReady(Observed, kind="pod-ready"): ...


class PodUnready(Observed, kind="pod-unready"): ...


class PodTerminating(Observed, kind="pod-terminating"): ...


class PodDeleted(Observed, kind="pod-deleted"): ...


class PodUnschedulable(Observed, kind="pod-unschedulable"):
    message: str


class ImageMissing(Observed, kind="image-missing"):
    image: str


class ContainerStarted(Observed, kind="container-started"):
    container: str = ""


class ContainerExited(Observed, kind="container-exited"):
    namespace_is_data = True
    container: str
    exit_code: int
    reason: str
    log: list[str]
    previous: bool = False
    may_restart_at_once: bool = Field(default=False, exclude=True)  # only the first restart has no backoff


class ContainerRestarted(Observed, kind="container-restarted"):
    container: str
    count: int


class LastLog(Observed, kind="last-log"):
    """How the log of a real image ends, where a wait was missed."""

    container: str
    log: list[str]


class PortsSeen(Observed, kind="ports-seen"):
    """That a real server's pod listens on."""

    ports: list[int]
    on_loopback: list[int]
    with_tls: list[int]  # of those that the input gives no use, where one that is called is closed


class ReadyAndClosed(Observed, kind="ready-and-closed"):
    """A real server's pod has turned Ready, and the port that is called is not open."""


class ServerStopped(Observed, kind="server-stopped"):
    """A real server's program has exited. The seconds count from when its pod was told to stop."""

    listened: float
    ran: float


class Asked(Observed, kind="asked"):
    """A real program listed or watched something, or made a request that failed. The subject is its pod."""

    verb: str
    resource: str
    name: str
    within: str  # the namespace; empty for all
    code: int


class ServerStarted(Observed, kind="server-started"): ...


class Listening(Observed, kind="listening"): ...


class CertificateReloaded(Observed, kind="certificate-reloaded"): ...


# The cluster.


class ClusterWarning(Observed, kind="warning"): ...


class NamespaceTerminating(Observed, kind="namespace-terminating"): ...


class NamespaceDeleted(Observed, kind="namespace-deleted"): ...


class NodeJoined(Observed, kind="node-joined"): ...


class NodeDeleted(Observed, kind="node-deleted"): ...


class NodeMarkedLost(Observed, kind="node-marked-lost"):
    """Its Ready condition has turned Unknown."""


class NodeLost(Observed, kind="node-lost"):
    """Its container is killed."""

    servers: list[str]  # that had a pod on it, as namespace/name
    tolerated: dict[str, float | None] = {}  # for how many seconds each pod then stays. None is for ever


class CsrFiled(Observed, kind="csr-filed"): ...


class CsrApproved(Observed, kind="csr-approved"): ...


class CanApprove(Observed, kind="can-approve"):
    account: str  # namespace:name


class ApiDown(Observed, kind="api-down"): ...


class ApiUp(Observed, kind="api-up"): ...


class StaticPod(Observed, kind="static-pod"):
    gating: str | None
    api_server_started: bool
    log: list[str]


# The harness.


class WatchGap(Observed, kind="gap"):
    seconds: float


class NodeStalled(Observed, kind="node-stalled"):
    """From `t` on, a pod or the control plane was kept waiting by the machine."""

    seconds: float


class RanLate(Observed, kind="ran-late"): ...


class HarnessError(Observed, kind="harness-error"):
    interrupted: bool = False
    bad_input: bool = False  # the user can correct it, so the run exits 2
    of_the_machine: bool = False  # a request or a command failed, on a cluster that is still alive
