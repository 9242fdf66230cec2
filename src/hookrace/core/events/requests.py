"""Events for requests to the API server, and for the webhook calls that they led to."""

from typing import Literal

from pydantic import Field

from hookrace.core.events.base import EventWithError, TimelineEvent

# "refused": the API server could not call a webhook, and rejected the request. "failed-open": the call failed, but
# failurePolicy: Ignore let the request through. "denied": a webhook answered, and denied the request.
AdmissionResult = Literal["admitted", "failed-open", "refused", "denied", "invalid", "conflict", "forbidden"]
CALL_FAILED: tuple[AdmissionResult, ...] = ("refused", "failed-open")
NOT_ADMITTED: tuple[AdmissionResult, ...] = ("refused", "denied", "invalid", "conflict", "forbidden")
# Whose requests a probe (a dry-run test request) represents. "own": requests that the webhook is meant to handle.
# "system": requests that Kubernetes itself depends on. "bystander": requests of unrelated applications.
Audience = Literal["own", "system", "bystander"]


class Admission(EventWithError, kind="admission"):
    """A request went through admission. The audit log has no kinds, so `subject` is the resource, such as `pods`."""

    repeats_namespace_in_data = True

    result: AdmissionResult
    webhook: str = ""  # the webhook responsible for `result`, if any
    code: int = 0  # the HTTP status code of the response
    failed_open: list[str] = Field(default_factory=list)  # webhooks skipped because the call to them failed
    mutated: bool = False  # True if a mutating webhook changed the object
    mutated_by: list[str] = Field(default_factory=list)  # the names of the webhooks that changed it
    verb: str  # the Kubernetes API verb, such as create
    resource: str  # such as `pods` or `pods/eviction`
    name: str = ""  # the name of the object; empty if the request used generateName
    audit_id: str = Field(default="", exclude=True)  # lets the sender find the event for its own request
    user: str = ""  # the username that sent the request
    dry_run: bool = False
    probe: bool = False  # True for hookrace's own diagnostic requests, which the request counts exclude
    seconds: float = 0  # how long the API server took to respond
    # The mutating webhooks that answered. The audit log does not show when a validating webhook allows a request.
    answered: list[str] = Field(default_factory=list)
    workload: bool = False  # True if the request writes an object of the test app deployed beside the install
    missing: str | None = None  # describes the expected mutation that this write of the test app did not get

    @property
    def call_failed(self) -> bool:
        return self.result in CALL_FAILED

    @property
    def creates_a_pod(self) -> bool:
        return (self.verb, self.resource, self.dry_run) == ("create", "pods", False)


class Write(TimelineEvent, kind="write"):
    """The scenario attempted a write once, and asked for the result to be recorded under a label."""

    label: str  # the name that the scenario gave this write
    result: Literal["pass", "warn", "fail"]  # admitted, admitted with a warning, or rejected
    message: str = ""  # the API server's warning or error


class ProbeSent(TimelineEvent, kind="probe"):
    """hookrace sent a probe (a dry-run test request) to see which webhooks reject it or are skipped."""

    label: str  # a short description of the request
    audience: Audience
    aimed_at: list[str]  # the keys of the webhooks that the request is expected to reach
    refused_by: str  # the webhook whose failed call caused the request to be rejected; empty if there is none
    skipped: list[str]  # the webhooks that were skipped because the call to them failed
    resource: str = ""  # the API resource of the request, such as `pods`
    user: str = ""  # the username that the request impersonates, if any
    seconds: float = 0  # how long the request took
    timed_out: bool = False  # the API server gave up on the whole request


class WebhookCallFailed(EventWithError, kind="webhook-call-failed"):
    """The last test request to a webhook failed, and hookrace stopped waiting for that webhook to answer."""

    key: str  # the webhook's key, which identifies it within the install
    probe: str = ""  # the label of the test request
    misconfiguration: str = ""  # the id of the suspected misconfiguration that the request was testing, if any


class WebhookExercised(TimelineEvent, kind="webhook-exercised"):
    """The API server's metrics show that a test request reached a webhook."""

    key: str  # the webhook's key, which identifies it within the install
    label: str  # the label of the test request


class WebhookNotReached(TimelineEvent, kind="webhook-not-reached"):
    """No test request reached a webhook."""

    key: str  # the webhook's key, which identifies it within the install
    message: str  # why no request reached the webhook


class ConversionLostFields(TimelineEvent, kind="conversion-loses"):
    """An object lost fields as it was converted to another version and back."""

    key: str  # the conversion webhook's key, which identifies it within the install
    written_in: str  # the API version in which the object was written
    by_way_of: str  # the API version to which the object was converted, before it was converted back
    fields: list[str]  # the paths of the lost fields


class EvictionRefused(EventWithError, kind="eviction-refused"):
    """The API server kept refusing to evict a webhook server's pod, even after a wait for all replicas to be ready."""

    server: str  # the server's workload, as namespace/name
    has_no_room: bool = False  # True if a replica never became ready because its pod could not be scheduled


class SteadyRequestsEnded(TimelineEvent, kind="steady-ended"):
    """hookrace stopped sending a continuous stream of requests."""

    sent: int  # the number of requests that were sent


class CallsSent(TimelineEvent, kind="calls-sent"):
    """hookrace stopped sending a rapid stream of test requests. Only the failed calls have events of their own."""

    calls: dict[str, int]  # the number of requests for each webhook server, by the server's namespace/name


class PodApiRequest(TimelineEvent, kind="asked"):
    """A pod that runs its real image sent a list or watch request, or a request that failed. The subject is the pod."""

    verb: str  # the Kubernetes API verb, such as list
    resource: str  # such as `secrets` or `pods/eviction`
    name: str  # the name of the requested object; empty for a whole collection
    within: str  # the namespace of the request; empty for all namespaces or a cluster-scoped resource
    code: int  # the HTTP status code of the response


class LeaseRequest(TimelineEvent, kind="lease-request"):
    """A pod that runs its real image first found that a Lease exists, or first wrote it. The subject is the pod."""

    lease: str  # as namespace/name
    is_acquired: bool  # True if the pod wrote the Lease
