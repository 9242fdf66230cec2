"""Why the API server could not call a webhook."""

import re

from hookrace.outcome import chain
from hookrace.outcome.timeline import CALL_FAILED, Timeline, ends
from hookrace.result import Cause, Event

# Aggregator routing says "no endpoints"; without it kube-proxy's rules refuse or drop the connection.
_UNAVAILABLE = re.compile(r"no endpoints available|dial tcp|connection reset|broken pipe|\bEOF\b")
_TOLD_BY_THE_ERROR = {
    "service-missing": (
        r'service "[^"]*" not found|no service port',
        "The configuration points at a Service, or a port of one, that does not exist.",
        "Create the Service before the configuration, and delete the configuration first when you uninstall.",
    ),
    "certificate-expired": (
        r"certificate has expired",
        "The webhook served a certificate that had expired or was not yet valid.",
        "Renew the certificate in time, and make the server reload it when the file changes.",
    ),
    "certificate-wrong-name": (
        r"certificate is valid for|not valid for any names|contain any IP SANs|legacy Common Name",
        "The webhook's certificate does not carry the name by which the API server calls it.",
        "Add <service>.<namespace>.svc to the certificate's dnsNames.",
    ),
    "ca-bundle-mismatch": (
        r"unknown authority|unable to load root certificates",
        "The configuration's caBundle did not hold the CA that signed the webhook's certificate.",
        "Wait for a call to succeed before depending on the webhook, "
        "and keep both CAs in the bundle during a rotation.",
    ),
}
_TIMEOUT = re.compile(r"deadline exceeded|Client\.Timeout|handshake timeout")
_ORDER_FIX = "Register the configuration only once the webhook answers, and hold workloads until a dry run is mutated."
# Endpoints are withdrawn within seconds of a pod being told to stop.
_DRAIN_SECONDS = 10


def explain(timeline: Timeline) -> Cause | None:
    failures = timeline.requests(*CALL_FAILED)
    if not failures and timeline.of("deadline-missed"):
        failures = timeline.requests(*CALL_FAILED, probes=True)
    if not failures:
        return None
    # The fault that lasted longest is the one behind the last failure.
    last = next((each for each in reversed(failures) if each.data["error"]), failures[-1])
    error, evidence, harm = last.data["error"], [failures[0], last], list(chain.harm(timeline))
    for name, (pattern, summary, fix) in _TOLD_BY_THE_ERROR.items():
        if re.search(pattern, error):
            context = [
                each for kind in ("ca-injected", "certificate-issued", "service-deleted") for each in timeline.of(kind)
            ]
            return timeline.cause(name, summary, fix, [*evidence, *context[-4:]], harm)
    if _TIMEOUT.search(error) and _had_endpoints(timeline, last) and not _stopping(timeline, last):
        summary = f"The webhook did not answer within its timeout of {last.data['seconds']:.0f} s."
        fix = (
            "Make the handler answer sooner. Keep timeoutSeconds low: even under Ignore, every request waits that long."
        )
        return timeline.cause("webhook-timeout", summary, fix, evidence, harm)
    if not _UNAVAILABLE.search(error) and not _TIMEOUT.search(error):
        summary = f"Calls to the webhook failed, for a reason that hookrace cannot name: {error or 'none was logged'}"
        return timeline.cause("unknown", summary, "Read the webhook's log.", evidence, harm)
    if stopping := _stopping(timeline, last):
        summary = "A webhook pod stopped serving while calls were still being sent to it."
        fix = (
            "Keep serving for a few seconds after SIGTERM (a shutdown delay or a preStop sleep), "
            "with maxUnavailable: 0."
        )
        return timeline.cause("webhook-terminating", summary, fix, [*evidence, stopping], harm)
    return not_up(timeline, evidence)


def not_up(timeline: Timeline, evidence: list[Event]) -> Cause:
    """The webhook was not serving yet, or any more. Was that its certificate's doing or its own?"""
    if exits := [each for each in timeline.of("container-exited", lane="webhook") if each.bad]:
        summary = f"The webhook's own container exited with {exits[-1].data['exit_code']} ({exits[-1].data['reason']})."
        return timeline.cause(
            "webhook-not-ready", summary, "Read its log.", [*evidence, *ends(exits)], chain.harm(timeline)
        )
    late, backoff = chain.certificate_wait(timeline)
    links = [*chain.slow_start(timeline), *chain.harm(timeline)]
    milestones = [timeline.first(kind) for kind in ("configuration-in-force", "listening", "endpoints")]
    up = timeline.first("endpoints")
    went_down = [each for each in timeline.of("endpoints") if each.bad and up and up.t < each.t <= evidence[-1].t + 1]
    if went_down:
        summary = "The webhook had no ready pod while its configuration was in force."
        fix = "Run two replicas with a PodDisruptionBudget, and narrow the selectors to what must not pass unchecked."
        return timeline.cause("webhook-not-ready", summary, fix, [*evidence, went_down[-1]], chain.harm(timeline))
    if late >= 2 and late + backoff >= chain.startup_seconds(timeline):
        issued = timeline.first("certificate-issued")
        summary = (
            "The webhook could not start without its certificate, "
            f"which {f'came {late:.0f} s late' if issued else 'never came'}."
        )
        fix = (
            "Wait for the Certificate to be Ready before creating the Deployment. "
            f"{_ORDER_FIX if timeline.requests(*CALL_FAILED) else ''}"
        )
        mounts = ends(timeline.of("mount-failed"))
        shown = [*evidence, *milestones, *mounts, timeline.first("certificate-requested"), issued]
        return timeline.cause("certificate-late", summary, fix.strip(), shown, links)
    ready, listening = timeline.first("pod-ready", lane="webhook"), timeline.first("listening")
    if ready and timeline.of("server-started") and ready.t < evidence[-1].t < (listening or timeline.events[-1]).t:
        summary = "The webhook's pod was Ready before its TLS port was open."
        fix = "Point the readiness probe at the TLS port that the API server calls."
        return timeline.cause("webhook-not-ready", summary, fix, [*evidence, *milestones, ready], links)
    if timeline.of("configuration-written"):
        summary = "The configuration was in force before the webhook could answer."
        return timeline.cause("webhook-not-ready", summary, _ORDER_FIX, [*evidence, *milestones], links)
    summary, fix = "The webhook did not become ready in time.", "Start it sooner, or allow the rollout longer."
    return timeline.cause("webhook-not-ready", summary, fix, [*evidence, *milestones], links)


def _had_endpoints(timeline: Timeline, failure: Event) -> bool:
    began = failure.t - failure.data["seconds"]
    if not timeline.of("service-created"):  # called by URL
        return any(each.t <= began for each in timeline.of("listening"))
    earlier = [each for each in timeline.of("endpoints") if each.t <= began]
    return bool(earlier and earlier[-1].data["ready"])


def _stopping(timeline: Timeline, failure: Event) -> Event | None:
    """A pod that was just told to stop, while others were ready to take its calls."""
    began = failure.t - failure.data["seconds"]
    stops = [
        each
        for each in timeline.of("pod-terminating", lane="webhook")
        if began - _DRAIN_SECONDS <= each.t <= failure.t + 1
    ]
    return stops[-1] if stops and _had_endpoints(timeline, failure) else None
