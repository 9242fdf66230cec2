"""Events for requests to the API server, and for the webhook calls that they led to."""

from typing import Literal

from pydantic import Field

from hookrace.core.events.observed import Observed, WithError

# "refused" means that the API server could not call a webhook. "denied" means that a webhook answered no.
AdmissionResult = Literal["admitted", "failed-open", "refused", "denied", "invalid", "conflict", "forbidden"]
CALL_FAILED: tuple[AdmissionResult, ...] = ("refused", "failed-open")
NOT_ADMITTED: tuple[AdmissionResult, ...] = ("refused", "denied", "invalid", "conflict", "forbidden")
# Whom a probe speaks for: what the webhook is there to guard, the cluster itself, or anyone else.
Audience = Literal["own", "system", "bystander"]


class Admission(WithError, kind="admission"):
    """A request met admission. The audit log gives no kind, so `subject` is the resource."""

    repeats_namespace_in_data = True

    result: AdmissionResult
    webhook: str = ""
    code: int = 0
    failed_open: list[str] = Field(default_factory=list)
    mutated: bool = False
    verb: str
    resource: str
    name: str = ""
    audit_id: str = Field(default="", exclude=True)  # lets a probe find its own request
    user: str = ""
    dry_run: bool = False
    probe: bool = False  # hookrace sent it to find something out, so it is not counted
    seconds: float = 0
    answered: list[str] = Field(
        default_factory=list
    )  # the mutating webhooks that answered; a validating webhook's approval leaves no trace
    workload: bool = False  # it writes one of the workload's own objects
    missing: str | None = None  # the mutation that such a write should have had, and did not

    @property
    def call_failed(self) -> bool:
        return self.result in CALL_FAILED

    @property
    def creates_a_pod(self) -> bool:
        return (self.verb, self.resource, self.dry_run) == ("create", "pods", False)


class Write(Observed, kind="write"):
    """The scenario tried a write once, under a label."""

    label: str
    result: Literal["pass", "warn", "fail"]
    message: str = ""


class ProbeSent(Observed, kind="probe"):
    """hookrace sent one probe, to see which webhook refuses it or is skipped."""

    label: str
    audience: Audience
    aimed_at: list[str]
    refused_by: str
    skipped: list[str]
    resource: str = ""
    user: str = ""  # whom the probe impersonates
    seconds: float = 0
    timed_out: bool = False  # the API server gave up on the whole request


class WebhookCallFailed(WithError, kind="webhook-call-failed"):
    """The lab's last test call to a webhook failed, and the lab stopped waiting for that webhook."""

    key: str  # of the webhook
    probe: str = ""  # the label of the request
    misconfiguration: str = ""  # the id of the plan's misconfiguration that the call was testing, if any


class WebhookExercised(Observed, kind="webhook-exercised"):
    """The API server's counters show that a probe reached a webhook."""

    key: str
    label: str  # of the probe


class WebhookNotReached(Observed, kind="webhook-not-reached"):
    """No probe reached a webhook."""

    key: str
    message: str


class Firewalled(WithError, kind="firewalled"):
    """A webhook is called on a pod's port that a platform's firewall keeps closed.

    `error` is that of a call through the stand-in for the firewall. It is empty if no such call was made.
    """

    key: str
    port: int


class ConversionLoses(Observed, kind="conversion-loses"):
    """An object lost fields as it was converted to another version and back."""

    key: str
    written_in: str
    by_way_of: str
    fields: list[str]


class EvictionRefused(WithError, kind="eviction-refused"):
    """The API server kept refusing to evict a server's pod, although all its replicas were ready."""

    server: str  # namespace/name
    has_no_room: bool = False  # they were not all ready, because an evicted pod's successor fits on no other node


class SteadyEnded(Observed, kind="steady-ended"):
    """A stream of steady requests ended."""

    sent: int


class CallsSent(Observed, kind="calls-sent"):
    """A stream of probes ended, of which only the failed calls are recorded one by one."""

    calls: dict[str, int]  # how many went to each server, by its namespace/name


class Asked(Observed, kind="asked"):
    """A real program listed or watched something, or made a request that failed. The event refers to its pod."""

    verb: str
    resource: str
    name: str
    within: str  # the namespace of the request; empty for all namespaces
    code: int
