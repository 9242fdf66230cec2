"""Why the API server could not call a webhook."""

import re
from collections.abc import Sequence

from hookrace.analysis import chain, common_advice
from hookrace.analysis.timeline import CALL_FAILED, Timeline, cause, ends
from hookrace.core import events
from hookrace.core.call_errors import NOBODY_LISTENS, CallError
from hookrace.core.events import Observed
from hookrace.core.result import Cause

# Aggregator routing says "no endpoints"; without it kube-proxy's rules refuse or drop the connection.
_UNAVAILABLE = NOBODY_LISTENS | {CallError.UNREACHABLE, CallError.CONNECTION_CLOSED, CallError.TIMED_OUT}
_TOLD_BY_THE_ERROR = {
    CallError.NO_SERVICE: (
        "service-missing",
        "The configuration points at a Service, or a port of one, that does not exist.",
        f"Create the Service before the configuration. {common_advice.delete_first('the configuration')}",
    ),
    CallError.CERTIFICATE_EXPIRED: (
        "certificate-expired",
        "The webhook served a certificate that had expired or was not yet valid.",
        "Renew the certificate in time, and make the server reload it when the file changes.",
    ),
    CallError.CERTIFICATE_WRONG_NAME: (
        "certificate-wrong-name",
        "The webhook's certificate does not carry the name by which the API server calls it.",
        "Add <service>.<namespace>.svc to the certificate's dnsNames.",
    ),
    CallError.UNKNOWN_AUTHORITY: (
        "ca-bundle-mismatch",
        "The configuration's caBundle did not hold the CA that signed the webhook's certificate.",
        f"Wait for a call to succeed before depending on the webhook. {common_advice.KEEP_BOTH_CAS}",
    ),
}
_ORDER_FIX = common_advice.register_last("the configuration", "the workloads")
# Endpoints are withdrawn within seconds of a pod being told to stop.
_DRAIN_SECONDS = 10


def explain(timeline: Timeline) -> Cause | None:
    failures = timeline.requests(*CALL_FAILED)
    if not failures and timeline.of(events.DeadlineMissed):
        failures = timeline.requests(*CALL_FAILED, uncounted=True)
    if not failures:
        return None
    # The fault that lasted longest is the one behind the last failure.
    last = next((each for each in reversed(failures) if each.error), failures[-1])
    error, evidence, harm = last.error, [failures[0], last], list(chain.harm(timeline))
    if last.call_error in _TOLD_BY_THE_ERROR:
        name, summary, fix = _TOLD_BY_THE_ERROR[last.call_error]
        changes = (events.CaInjected, events.CertificateIssued, events.ServiceDeleted)
        context = [each for each in timeline.events if isinstance(each, changes)]
        return cause(name, summary, fix, [*evidence, *context[-4:]], harm)
    if last.call_error is CallError.TIMED_OUT and _had_endpoints(timeline, last) and not _stopping(timeline, last):
        limit = re.search(r"[?&]timeout=(\d+)s", error)  # the request as a whole takes longer
        summary = f"The webhook did not answer within its timeout{f' of {limit[1]} s' if limit else ''}."
        fix = (
            "Make the handler answer sooner. Keep timeoutSeconds low: even under Ignore, every request waits that long."
        )
        return cause("webhook-timeout", summary, fix, evidence, harm)
    if last.call_error not in _UNAVAILABLE:
        summary = f"Calls to the webhook failed, for a reason that hookrace cannot name: {error or 'none was logged'}"
        return cause("unknown", summary, "Read the webhook's log.", evidence, harm)
    if stopping := _stopping(timeline, last):
        summary = "A webhook pod stopped serving while calls were still being sent to it."
        return cause("webhook-terminating", summary, common_advice.KEEP_SERVING, [*evidence, stopping], harm)
    return not_up(timeline, evidence)


def not_up(timeline: Timeline, evidence: Sequence[Observed]) -> Cause:
    """The webhook was not serving yet, or any more. Was that its certificate's doing or its own?"""
    if exits := [each for each in timeline.of(events.ContainerExited, lane="webhook") if each.bad]:
        summary = f"The webhook's own container exited with {exits[-1].exit_code} ({exits[-1].reason})."
        return cause("webhook-not-ready", summary, "Read its log.", [*evidence, *ends(exits)], chain.harm(timeline))
    if (seen := timeline.of(events.PortsSeen)) and seen[-1].with_tls:
        summary, fix = f"The webhook's port stays closed: {seen[-1].text}.", "Call it on the port that it listens on."
        return cause("webhook-not-ready", summary, fix, [*evidence, seen[-1]], chain.harm(timeline))
    late, backoff = chain.certificate_wait(timeline)
    links = [*chain.slow_start(timeline), *chain.harm(timeline)]
    up = timeline.first(events.Endpoints)
    milestones = [timeline.first(events.ConfigurationInForce), timeline.first(events.Listening), up]
    went_down = [
        each for each in timeline.of(events.Endpoints) if each.bad and up and up.t < each.t <= evidence[-1].t + 1
    ]
    if went_down:
        summary = "The webhook had no ready pod while its configuration was in force."
        fix = common_advice.STAY_UP_OR_NARROW
        return cause("webhook-not-ready", summary, fix, [*evidence, went_down[-1]], chain.harm(timeline))
    if late >= 2 and late + backoff >= chain.startup_seconds(timeline):
        issued = timeline.first(events.CertificateIssued)
        summary = (
            "The webhook could not start without its certificate, "
            f"which {f'came {late:.0f} s late' if issued else 'never came'}."
        )
        fix = (
            "Wait for the Certificate to be Ready before creating the Deployment. "
            f"{_ORDER_FIX if timeline.requests(*CALL_FAILED) else ''}"
        )
        mounts = ends(timeline.of(events.MountFailed))
        shown = [*evidence, *milestones, *mounts, timeline.first(events.CertificateRequested), issued]
        return cause("certificate-late", summary, fix.strip(), shown, links)
    ready, listening = timeline.first(events.PodReady, lane="webhook"), timeline.first(events.Listening)
    if ready and timeline.of(events.ServerStarted) and ready.t < evidence[-1].t < (listening or timeline.events[-1]).t:
        summary = "The webhook's pod was Ready before its TLS port was open."
        fix = "Point the readiness probe at the TLS port that the API server calls."
        return cause("webhook-not-ready", summary, fix, [*evidence, *milestones, ready], links)
    if timeline.of(events.ConfigurationWritten):
        summary = "The configuration was in force before the webhook could answer."
        return cause("webhook-not-ready", summary, _ORDER_FIX, [*evidence, *milestones], links)
    summary, fix = "The webhook did not become ready in time.", "Start it sooner, or allow the rollout longer."
    return cause("webhook-not-ready", summary, fix, [*evidence, *milestones], links)


def _had_endpoints(timeline: Timeline, failure: events.Admission) -> bool:
    began = failure.t - failure.seconds
    if not timeline.of(events.ServiceCreated):  # called by URL
        return any(each.t <= began for each in timeline.of(events.Listening))
    earlier = [each for each in timeline.of(events.Endpoints) if each.t <= began]
    return bool(earlier and earlier[-1].ready)


def _stopping(timeline: Timeline, failure: events.Admission) -> Observed | None:
    """A pod that was just told to stop, while others were ready to take its calls."""
    began = failure.t - failure.seconds
    stops = [
        each
        for each in timeline.of(events.PodTerminating, lane="webhook")
        if began - _DRAIN_SECONDS <= each.t <= failure.t + 1
    ]
    return stops[-1] if stops and _had_endpoints(timeline, failure) else None
