"""The finding `hang-blocks`: requests are delayed until the timeout when the webhook server hangs."""

from collections.abc import Iterator, Sequence

from hookrace.checks.common.phrases import join_names, name_webhooks
from hookrace.checks.framework.evidence import Evidence
from hookrace.checks.framework.problems import Patch, Problem, Symptom
from hookrace.checks.framework.rules import Rule
from hookrace.core import events, phases
from hookrace.core.events import ProbeSent
from hookrace.manifests.manifest import Webhook
from hookrace.manifests.strategic_merge import patch_for_webhook

RULE = Rule(
    "hang-blocks",
    "warning",
    situations=["hang"],
    description=(
        "When the webhook server accepts calls but never answers, each matching request is delayed until "
        "timeoutSeconds has passed, even with failurePolicy: Ignore. The finding is a warning if that makes a "
        "request time out, or makes a request of a Kubernetes component fail. A delay alone is info."
    ),
    how_detected="hookrace makes the server hang, and measures how long each dry-run request is delayed.",
    how_to_fix="Lower timeoutSeconds, or exclude the requests of Kubernetes components from the webhook's rules.",
)

# kube-scheduler and kube-controller-manager allow this long for a lease renewal, and exit after two failed renewals.
_LEASE_RENEWAL_SECONDS = 5
_DEFAULT_TIMEOUT_SECONDS = 10  # Kubernetes' default for a webhook's timeoutSeconds.


@RULE.detects(phase=phases.HANG)
def delayed_requests(evidence: Evidence) -> Iterator[Problem]:
    delayed = [probe for probe in evidence.events_since(phases.HANG, ProbeSent) if _is_harmful_delay(evidence, probe)]
    pairs = [(webhook, probe) for probe in delayed for webhook in _delaying_webhooks(evidence, probe)]
    for group in evidence.group_by_server(pairs):
        yield _problem(evidence, group.webhooks, group.events)


def _problem(evidence: Evidence, webhooks: Sequence[Webhook], probes: Sequence[ProbeSent]) -> Problem:
    probes = sorted(probes, key=lambda probe: (probe.audience != "system", -_delay(evidence, probe)))
    requests = evidence.events_since(phases.HANG, events.Admission)
    real_requests = [request for request in requests if request.call_failed and request.user.startswith("system:")]
    max_sequential_calls = max(_count_sequential_calls(_delaying_webhooks(evidence, probe)) for probe in probes)
    safe_timeout = (_LEASE_RENEWAL_SECONDS - 1) // max_sequential_calls
    too_slow = [webhook for webhook in webhooks if webhook.timeout > safe_timeout] or webhooks
    advice, patch = _remedy(too_slow, safe_timeout)
    failed = [probe for probe in probes if _fails(probe)]
    only_refuses_the_system = bool(failed) and all(probe.audience == "system" and probe.refused_by for probe in failed)
    return Problem(
        evidence.locate_at_configuration(webhooks),
        _summary(evidence, probes, real_requests),
        advice,
        [*probes[:5], *real_requests[:2]],
        patch,
        severity="warning" if failed else "info",
        assumption="the real server can hang and still pass its readiness and liveness probes, as its stand-in did"
        if evidence.stand_in_for(webhooks[0])
        else None,
        symptoms=[Symptom.SYSTEM_REQUESTS_REFUSED] if only_refuses_the_system else [],
    )


def _fails(probe: ProbeSent) -> bool:
    """Return True if the hang does more than delay the request. A lease renewal that is delayed for long fails."""
    return probe.timed_out or (probe.audience == "system" and (bool(probe.refused_by) or probe.resource == "leases"))


def _summary(evidence: Evidence, probes: Sequence[ProbeSent], real_requests: Sequence[events.Admission]) -> str:
    delays = join_names(
        f"{probe.label} ({_delay(evidence, probe):.0f} s{', then timed out' if probe.timed_out else ''})"
        for probe in probes
    )
    under_ignore = ", even with failurePolicy: Ignore" if any(probe.skipped for probe in probes) else ""
    summary = (
        "When the webhook server accepts calls but never answers, requests are delayed until the webhook times "
        f"out{under_ignore}: {delays}."
    )
    if real_requests:
        summary += (
            f" Real requests from {join_names(sorted(request.user for request in real_requests))} were delayed too."
        )
    if any(probe.resource == "leases" for probe in probes):
        summary += " A controller that cannot renew its leader election lease for 10 s exits."
    return summary


def _remedy(webhooks: Sequence[Webhook], safe_timeout: int) -> tuple[str, Patch]:
    narrow_the_rules = "Exclude these requests from the webhook's rules."
    if not safe_timeout:
        no_patch_reason = (
            "so many webhooks are called in sequence that even timeoutSeconds: 1 would delay requests too long"
        )
        return narrow_the_rules, Patch(no_patch_reason=no_patch_reason)
    names = name_webhooks(webhooks)
    if any(webhook.failure_policy == "Fail" for webhook in webhooks):
        return (
            f"{narrow_the_rules} Alternatively, if the server always answers within {safe_timeout} s, set "
            f"timeoutSeconds to {safe_timeout} on {names}.",
            Patch(
                no_patch_reason=(
                    "with failurePolicy: Fail, a shorter timeout would reject slow requests that succeed today"
                )
            ),
        )
    return (
        f"Set timeoutSeconds to {safe_timeout} or less on {names}, or exclude these requests from the webhook's rules.",
        Patch(
            [patch_for_webhook(webhook, {"timeoutSeconds": safe_timeout}) for webhook in webhooks],
            f"If the webhook takes more than {safe_timeout} s to answer, the request is admitted unchecked.",
        ),
    )


def _delaying_webhooks(evidence: Evidence, probe: ProbeSent) -> list[Webhook]:
    matching = [webhook for webhook in evidence.webhooks if webhook.key in probe.aimed_at]
    if probe.timed_out or probe.refused_by:
        return matching
    return [webhook for webhook in matching if webhook.name in probe.skipped]


def _count_sequential_calls(webhooks: Sequence[Webhook]) -> int:
    """Return how many timeouts a request can wait through in sequence.

    The API server calls mutating webhooks one after another, and then all validating webhooks in parallel.
    """
    ignored_mutating = sum(webhook.mutating and webhook.failure_policy == "Ignore" for webhook in webhooks)
    has_further_call = len(webhooks) > ignored_mutating
    return max(1, ignored_mutating + has_further_call)


def _delay(evidence: Evidence, probe: ProbeSent) -> float:
    """Return the measured delay, capped at the sum of the webhook timeouts so that a busy machine cannot inflate it."""
    webhooks, timeouts = _delaying_webhooks(evidence, probe), 0
    for webhook in webhooks:
        if webhook.mutating:
            timeouts += webhook.timeout
            if webhook.failure_policy == "Fail":  # The request is rejected here, so no later webhook is called.
                return min(probe.seconds, timeouts)
    timeouts += max((webhook.timeout for webhook in webhooks if not webhook.mutating), default=0)
    return min(probe.seconds, timeouts)


def _is_harmful_delay(evidence: Evidence, probe: ProbeSent) -> bool:
    if probe.timed_out:
        return True
    if probe.audience == "own":
        return False
    if probe.refused_by and probe.audience == "bystander":
        # `blocks-bystanders` already reports that this request is rejected, so report only an unusually long delay.
        return _delay(evidence, probe) > _DEFAULT_TIMEOUT_SECONDS
    return _delay(evidence, probe) >= _LEASE_RENEWAL_SECONDS
