"""Root causes in which the API server could not call a webhook."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from hookrace.analysis import common_advice, startup
from hookrace.analysis.causes.chain import harm_links, slow_start_links
from hookrace.core import events
from hookrace.core.error_classifier import NO_LISTENER_ERRORS, CallError
from hookrace.core.events import TimelineEvent
from hookrace.core.result import Cause
from hookrace.core.timeline import Timeline, event_indexes, first_and_last


class _CauseText(NamedTuple):
    id: str
    summary: str
    fix: str


# For these errors, the API server's error message alone identifies the cause.
_CAUSE_TEXT_BY_ERROR = {
    CallError.NO_SERVICE: _CauseText(
        "service-missing",
        "The webhook configuration refers to a Service or a Service port that does not exist.",
        "Create the Service before the webhook configuration. "
        "Delete the webhook configuration before anything else when you uninstall.",
    ),
    CallError.CERTIFICATE_EXPIRED: _CauseText(
        "certificate-expired",
        "The webhook served a certificate that had expired or was not yet valid.",
        "Renew the certificate in time, and make the server reload the certificate when the file changes.",
    ),
    CallError.CERTIFICATE_WRONG_NAME: _CauseText(
        "certificate-wrong-name",
        "The webhook's certificate does not include the DNS name that the API server uses to call the webhook.",
        "Add <service>.<namespace>.svc to the certificate's dnsNames.",
    ),
    CallError.UNKNOWN_AUTHORITY: _CauseText(
        "ca-bundle-mismatch",
        "The caBundle of the webhook configuration did not contain the CA that signed the webhook's certificate.",
        f"Wait for a call to succeed before depending on the webhook. {common_advice.KEEP_BOTH_CAS}",
    ),
}
_NO_CA_BUNDLE_YET = _CauseText(
    "ca-bundle-mismatch",
    "The webhook configuration took effect before its caBundle was filled in.",
    "Wait for a call to succeed before depending on the webhook.",
)
# The errors that occur when no server is available. With --enable-aggregator-routing, the API server reports "no
# endpoints". Without that flag, kube-proxy's rules refuse or drop the connection.
_SERVER_UNAVAILABLE = NO_LISTENER_ERRORS | {CallError.UNREACHABLE, CallError.CONNECTION_CLOSED, CallError.TIMED_OUT}
_REGISTER_LAST = common_advice.register_webhook_after_server("the webhook configuration", "the workloads")
# A terminating pod is removed from its Service's endpoints within this time.
_ENDPOINT_REMOVAL_SECONDS = 10
# The events of one write to a webhook configuration are at most this far apart.
_SAME_WRITE_SECONDS = 0.05
_RELOAD_SECONDS = 2


def call_failed(timeline: Timeline) -> Cause | None:
    """Detect failed calls to a webhook. The last failure determines the cause, because its fault lasted longest."""
    failures = timeline.requests(*events.CALL_FAILED)
    if not failures and timeline.events(events.DeadlineMissed):
        failures = timeline.requests(*events.CALL_FAILED, diagnostic=True)
    if not failures:
        return None
    last = next((failure for failure in reversed(failures) if failure.error), failures[-1])
    evidence = [failures[0], last]

    def cause(cause_text: _CauseText, *more_evidence: TimelineEvent) -> Cause:
        return Cause(
            **cause_text._asdict(), evidence=event_indexes([*evidence, *more_evidence]), chain=harm_links(timeline)
        )

    if last.call_error is CallError.UNKNOWN_AUTHORITY and (written := _written_without_ca_bundle(timeline, last)):
        return cause(_NO_CA_BUNDLE_YET, written)
    if last.call_error in _CAUSE_TEXT_BY_ERROR:
        changes = timeline.events(events.CaInjected, events.CertificateIssued, events.ServiceDeleted)
        return cause(_CAUSE_TEXT_BY_ERROR[last.call_error], *changes[-4:])
    if last.call_error not in _SERVER_UNAVAILABLE:
        reason = last.error or "no error was logged"
        summary = f"Calls to the webhook failed, for a reason that hookrace does not recognize: {reason}"
        return cause(_CauseText("unknown", summary, "Read the webhook's log."))
    if _had_endpoints(timeline, last):
        stopping_pod = _pod_terminating_during(timeline, last)
        if stopping_pod:
            summary = "A webhook pod stopped serving while calls were still being sent to it."
            return cause(_CauseText("webhook-terminating", summary, common_advice.KEEP_SERVING), stopping_pod)
        if last.call_error is CallError.TIMED_OUT:
            return cause(_timeout_cause_text(last))
    return _server_unavailable_cause(timeline, evidence)


def webhook_late(timeline: Timeline) -> Cause | None:
    """Detect a wait that timed out before the webhook's rollout completed, without any call to the webhook."""
    missed = timeline.first(events.DeadlineMissed)
    has_begun = timeline.first(events.CertificateRequested) or timeline.first(events.RolloutStarted, lane="webhook")
    if not missed or not has_begun:
        return None
    completed = timeline.first(events.RolloutComplete, lane="webhook")
    return _server_unavailable_cause(timeline, [missed]) if completed is None or completed.t > missed.t else None


def _written_without_ca_bundle(timeline: Timeline, call: events.Admission) -> events.ConfigurationWritten | None:
    """Return the creation of the called webhook's configuration, if that had got no caBundle by the call."""
    for written in reversed(timeline.events(events.ConfigurationWritten)):
        if written.t <= call.t and any(webhook.name == call.webhook for webhook in written.webhooks):
            injected = timeline.first(events.CaInjected, about=written.ref, after=written.t)
            # The API server uses a new caBundle only after a moment.
            is_late = injected is None or injected.t > max(written.t + _SAME_WRITE_SECONDS, call.t - _RELOAD_SECONDS)
            return written if is_late else None
    return None


def _timeout_cause_text(call: events.Admission) -> _CauseText:
    seconds = call.classified.timeout_seconds  # the request as a whole takes longer than this
    return _CauseText(
        "webhook-timeout",
        f"The webhook did not answer within its timeout{'' if seconds is None else f' of {seconds} s'}.",
        "Make the handler answer sooner. Keep timeoutSeconds low: even with failurePolicy: Ignore, every "
        "request waits that long.",
    )


def _server_unavailable_cause(timeline: Timeline, evidence: Sequence[TimelineEvent]) -> Cause:
    """Return the reason why the server was not serving at the time of the last event in `evidence`."""
    return _server_failure_cause(timeline, evidence) or _late_start_cause(timeline, evidence)


def _server_failure_cause(timeline: Timeline, evidence: Sequence[TimelineEvent]) -> Cause | None:
    """Return a cause if the server crashed, listens on the wrong port, or lost all of its ready pods."""

    def not_ready(summary: str, fix: str, *more_evidence: TimelineEvent) -> Cause:
        return _not_ready_cause(summary, fix, [*evidence, *more_evidence], harm_links(timeline))

    crashes = [exited for exited in timeline.events(events.ContainerExited, lane="webhook") if exited.bad]
    if crashes:
        summary = f"The webhook's own container exited with {crashes[-1].exit_code} ({crashes[-1].reason})."
        return not_ready(summary, "Read the log of that container.", *first_and_last(crashes))
    ports = timeline.last(events.PortsSeen)
    if ports and ports.with_tls:
        summary = f"The webhook's port stays closed: {ports.text}."
        return not_ready(
            summary,
            "Send the calls to the port that the server listens on, usually by changing the Service's targetPort.",
            ports,
        )
    changes = timeline.events(events.EndpointsChanged)
    outages = [change for change in changes if change.bad and changes[0].t < change.t <= evidence[-1].t + 1]
    if outages:
        summary = "The webhook had no ready pod while its webhook configuration was in effect."
        fix = "Run two replicas with a PodDisruptionBudget, so that the webhook is rarely down."
        if any(probe.refused_by and probe.audience != "own" for probe in timeline.events(events.ProbeSent)):
            fix += " Alternatively, limit the webhook to objects or namespaces that opt in with a label."
        return not_ready(summary, fix, outages[-1])
    return None


def _late_start_cause(timeline: Timeline, evidence: Sequence[TimelineEvent]) -> Cause:
    """Return the cause of a late start: a late certificate, a wrong readiness probe, or the order of installation."""
    listening = timeline.first(events.ServerListening)
    cited = [*evidence, timeline.first(events.ConfigurationInForce), listening, timeline.first(events.EndpointsChanged)]
    chain = slow_start_links(timeline) + harm_links(timeline)

    delay = startup.certificate_delay(timeline)
    if delay.issuing_seconds >= 2 and delay.issuing_seconds + delay.mount_backoff_seconds >= startup.startup_seconds(
        timeline
    ):
        issued = timeline.first(events.CertificateIssued)
        arrival = f"came {delay.issuing_seconds:.0f} s late" if issued else "never came"
        fix = "Wait for the Certificate to be Ready before creating the Deployment."
        mounts = first_and_last(timeline.events(events.MountFailed))
        return Cause(
            id="certificate-late",
            summary=f"The webhook could not start without its certificate, which {arrival}.",
            fix=f"{fix} {_REGISTER_LAST}" if timeline.requests(*events.CALL_FAILED) else fix,
            evidence=event_indexes([*cited, *mounts, timeline.first(events.CertificateRequested), issued]),
            chain=chain,
        )

    ready = timeline.first(events.PodReady, lane="webhook")
    logs_when_listening = timeline.first(events.ServerStarted)  # Only the built-in sample webhook logs this.
    if ready and logs_when_listening and ready.t < evidence[-1].t < (listening or timeline[-1]).t:
        summary = "The webhook's pod was Ready before its TLS port was open."
        fix = "Point the readiness probe at the TLS port that the API server calls."
        return _not_ready_cause(summary, fix, [*cited, ready], chain)
    if timeline.first(events.ConfigurationWritten):
        summary = "The webhook configuration took effect before the webhook server could answer."
        return _not_ready_cause(summary, _REGISTER_LAST, cited, chain)
    summary = "The webhook did not become ready in time."
    return _not_ready_cause(
        summary, "Start the webhook server sooner, or allow more time for the rollout.", cited, chain
    )


def _not_ready_cause(summary: str, fix: str, evidence: Iterable[TimelineEvent | None], chain: list[str]) -> Cause:
    return Cause(id="webhook-not-ready", summary=summary, fix=fix, evidence=event_indexes(evidence), chain=chain)


def _had_endpoints(timeline: Timeline, call: events.Admission) -> bool:
    """Return True if a server was available to receive the call when the call began."""
    began = call.t - call.seconds
    if not timeline.first(events.ServiceCreated):  # the webhook is called by its URL
        return any(listening.t <= began for listening in timeline.events(events.ServerListening))
    earlier = [change for change in timeline.events(events.EndpointsChanged) if change.t <= began]
    return bool(earlier and earlier[-1].ready)


def _pod_terminating_during(timeline: Timeline, call: events.Admission) -> events.PodTerminating | None:
    """Return the last webhook pod that began terminating shortly before the call or during the call."""
    stops = timeline.events(
        events.PodTerminating, lane="webhook", after=call.t - call.seconds - _ENDPOINT_REMOVAL_SECONDS
    )
    return next((stop for stop in reversed(stops) if stop.t <= call.t + 1), None)
