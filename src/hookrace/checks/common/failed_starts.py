"""Classifies why a webhook server did not start. Each cause is reported by exactly one rule."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from hookrace.analysis.blocked_servers import refusals_by_own_webhook
from hookrace.analysis.causes import diagnose
from hookrace.checks.common.closed_ports import closed_port
from hookrace.checks.common.container_failures import ContainerFailure, container_failure
from hookrace.checks.common.phrases import NO_LONGER_REGISTERED, quote_call_error
from hookrace.checks.common.server_dependencies import server_dependencies, servers_wait_in_a_cycle
from hookrace.checks.common.timeouts import server_start_timeout
from hookrace.checks.framework.evidence import Evidence
from hookrace.core import events, phases
from hookrace.core.error_classifier import CERTIFICATE_ERRORS, CallError
from hookrace.core.kube import CONFIGURATION_KINDS
from hookrace.install.plan import Server
from hookrace.manifests.manifest import Webhook


class StartFailure(Enum):
    """The reasons why a server does not start, other than a deadlock."""

    MISSING_OBJECT = auto()  # Its pod needs an object that the input lacks.
    FAILING_PROBE = auto()  # A readiness, liveness or startup probe has the wrong port or scheme.
    CLOSED_PORT = auto()  # The server runs, but does not listen on the Service's targetPort.
    # The server registers its own webhooks, but did not update a restored configuration.
    RESTORED_CONFIGURATION = auto()
    BAD_CERTIFICATE = auto()  # It runs, and the API server does not trust its certificate.
    OTHER = auto()


@dataclass(frozen=True)
class FailedStart:
    """A wait for a server that timed out, with what the timeline shows of the reason."""

    cause: StartFailure
    missed_deadline: events.DeadlineMissed
    server: Server | None
    webhooks: Sequence[Webhook]  # The webhook at fault, followed by the same server's other webhooks that failed.
    last_failed_call: events.Admission | None = None
    container_failure: ContainerFailure = field(default_factory=ContainerFailure)
    lasting_error: CallError | None = None  # Set if the server kept running, and its calls failed for the whole wait.
    is_unregistered: bool = False  # True if the webhook configuration was missing after a pod had been replaced.

    @property
    def events(self) -> list[events.TimelineEvent]:
        last_call = [self.last_failed_call] if self.last_failed_call else []
        return [*self.container_failure.events, *last_call, self.missed_deadline]


def failed_start(evidence: Evidence, cause: StartFailure) -> FailedStart | None:
    """Return the server start that timed out, if it failed for the given cause."""
    timeout = server_start_timeout(evidence)
    if not timeout or timeout.reason == events.GITOPS_SYNC_STALLED or _is_deadlocked(evidence, timeout):
        return None
    start = _classify(evidence, timeout)
    return start if start.cause is cause else None


def describe_failed_start(evidence: Evidence, start: FailedStart) -> str:
    """Return the finding's summary for a server that did not answer before the timeout."""
    if start.is_unregistered:
        return f"After a pod of the webhook server was replaced, {NO_LONGER_REGISTERED}"
    explanation = start.container_failure.description or diagnose(evidence.timeline).summary
    summary = f"The webhook did not start answering: {start.missed_deadline.text}. {explanation}"
    if start.last_failed_call and quotes_last_call(evidence, start):
        summary += f" The last call failed: {quote_call_error(start.last_failed_call.error)}"
    return summary


def quotes_last_call(evidence: Evidence, start: FailedStart) -> bool:
    """Return True if `describe_failed_start` quotes the API server's error."""
    is_still_running = bool(start.container_failure.events) and not evidence.timeline.events(events.ContainerExited)
    return is_still_running and not start.is_unregistered


def _is_deadlocked(evidence: Evidence, timeout: events.DeadlineMissed) -> bool:
    """Return True if a deadlock explains the timeout.

    A deadlock of one server does not count if the awaited server is a different one that no webhook blocks.
    """
    refusals, awaited = refusals_by_own_webhook(evidence.timeline), evidence.server_in(timeout)
    if any(evidence.server_of(evidence.webhook_called_by(refusal)) == awaited for refusal in refusals):
        return True
    is_blocked = not awaited or any(
        dependency.waiting_server == awaited for dependency in server_dependencies(evidence)
    )
    return is_blocked and (bool(refusals) or servers_wait_in_a_cycle(evidence))


def _classify(evidence: Evidence, timeout: events.DeadlineMissed) -> FailedStart:
    """Find the webhook that is to blame for the timeout, and the most specific cause that fits."""
    timeline, awaited = evidence.timeline, evidence.server_in(timeout)
    if awaited and awaited.cannot_get_ready:
        lacks_an_object = any(awaited.ref in missing.unready_workloads for missing in evidence.plan.missing_objects)
        cause = StartFailure.MISSING_OBJECT if lacks_an_object else StartFailure.FAILING_PROBE
        return FailedStart(cause, timeout, awaited, evidence.webhooks_of(awaited))

    failed_calls = [call for call in timeline.events(events.Admission) if call.call_failed]
    last_call = failed_calls[-1] if failed_calls else None
    webhook = _blamed_webhook(evidence, timeout, failed_calls)
    server = evidence.server_of(webhook)
    has_crashed = any(event.bad for event in timeline.events(events.ContainerExited))
    lasting_error = last_call.call_error if last_call and timeout.reason == "answer" and not has_crashed else None

    if closed_port(evidence, server):
        cause = StartFailure.CLOSED_PORT
    elif evidence.has_phase(phases.RESTORE) and webhook.configuration.origin.was_seen_on_cluster:
        cause = StartFailure.RESTORED_CONFIGURATION
    elif lasting_error in CERTIFICATE_ERRORS:
        cause = StartFailure.BAD_CERTIFICATE
    else:
        cause = StartFailure.OTHER

    failed_names = {call.webhook for call in failed_calls}
    siblings = evidence.webhooks_of(server) if server else []
    awaits_configuration = timeout.ref.kind in CONFIGURATION_KINDS and timeout.reason == "answer"
    return FailedStart(
        cause,
        timeout,
        server,
        [webhook, *(sibling for sibling in siblings if sibling.name in failed_names)],
        last_call,
        container_failure(timeline, server.ref) if server and server.runs_real_image else ContainerFailure(),
        lasting_error,
        is_unregistered=awaits_configuration and bool(timeline.events(events.PodTerminating)),
    )


def _blamed_webhook(
    evidence: Evidence, timeout: events.DeadlineMissed, failed_calls: Sequence[events.Admission]
) -> Webhook:
    # If another server's webhook rejects the pods of the awaited server, that other server is at fault.
    refused_pods = [call for call in failed_calls if call.creates_a_pod and call.namespace == timeout.namespace]
    if timeout.reason == "server-pod" and refused_pods:
        return evidence.webhook_called_by(refused_pods[-1])
    webhook = evidence.webhook_called_by(failed_calls[-1]) if failed_calls else evidence.webhook_with_key()
    awaited = evidence.server_in(timeout)
    if awaited and webhook.key not in awaited.webhook_keys:
        return evidence.webhook_with_key(*awaited.webhook_keys)
    return webhook
