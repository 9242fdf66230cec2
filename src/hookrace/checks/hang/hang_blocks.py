"""The finding `hang-blocks`: requests wait out the timeout of a server that never answers."""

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
    means="When the server takes calls and never answers, requests wait out its timeout, under Ignore too.",
    shown="The server is made to hang, and the time that each dry run loses is measured.",
    fix="Lower timeoutSeconds, or leave the system's requests out of its rules.",
)

# The scheduler and the controller manager allow one lease renewal this long, and exit after two that fail.
_LEASE_RENEWAL_SECONDS = 5
_DEFAULT_TIMEOUT_SECONDS = 10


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
    most_in_a_row = max(_calls_in_a_row(_delaying_webhooks(evidence, probe)) for probe in probes)
    safe_timeout = (_LEASE_RENEWAL_SECONDS - 1) // most_in_a_row
    too_slow = [webhook for webhook in webhooks if webhook.timeout > safe_timeout] or webhooks
    advice, patch = _remedy(too_slow, safe_timeout)
    only_refuses_the_system = all(probe.audience == "system" and probe.refused_by for probe in probes)
    return Problem(
        evidence.at_webhooks(webhooks),
        _summary(evidence, probes, real_requests),
        advice,
        [*probes[:5], *real_requests[:2]],
        patch,
        assumption="the stand-in hangs, and still passes its probes" if evidence.stand_in_for(webhooks[0]) else None,
        symptoms=[Symptom.SYSTEM_REQUESTS_REFUSED] if only_refuses_the_system else [],
    )


def _summary(evidence: Evidence, probes: Sequence[ProbeSent], real_requests: Sequence[events.Admission]) -> str:
    delays = join_names(
        f"{probe.label} ({_delay(evidence, probe):.0f} s{', then timed out' if probe.timed_out else ''})"
        for probe in probes
    )
    under_ignore = ", under Ignore too" if any(probe.skipped for probe in probes) else ""
    summary = f"When it takes calls and never answers, requests wait out its timeout{under_ignore}: {delays}."
    if real_requests:
        summary += f" So did real requests of {join_names(sorted(request.user for request in real_requests))}."
    if any(probe.resource == "leases" for probe in probes):
        summary += " A leader that cannot renew its lease for 10 s exits."
    return summary


def _remedy(webhooks: Sequence[Webhook], safe_timeout: int) -> tuple[str, Patch]:
    narrow_the_rules = "Leave those requests out of its rules."
    if not safe_timeout:
        why_none = "so many of its webhooks are called in a row that no timeout is short enough"
        return narrow_the_rules, Patch(why_none=why_none)
    names = name_webhooks(webhooks)
    if any(webhook.failure_policy == "Fail" for webhook in webhooks):
        return (
            f"{narrow_the_rules} Or, if it always answers sooner, set timeoutSeconds to {safe_timeout} on {names}.",
            Patch(why_none="under failurePolicy: Fail, a shorter timeout would refuse slow requests that pass today"),
        )
    return (
        f"Set timeoutSeconds to {safe_timeout} or less on {names}, or leave those requests out of its rules.",
        Patch(
            [patch_for_webhook(webhook, {"timeoutSeconds": safe_timeout}) for webhook in webhooks],
            f"A request that takes it more than {safe_timeout} s is admitted unchecked.",
        ),
    )


def _delaying_webhooks(evidence: Evidence, probe: ProbeSent) -> list[Webhook]:
    matching = [webhook for webhook in evidence.webhooks if webhook.key in probe.aimed_at]
    if probe.timed_out or probe.refused_by:
        return matching
    return [webhook for webhook in matching if webhook.name in probe.skipped]


def _calls_in_a_row(webhooks: Sequence[Webhook]) -> int:
    """Mutating webhooks are called one after another, and then all validating webhooks at once."""
    ignored_mutating = sum(webhook.mutating and webhook.failure_policy == "Ignore" for webhook in webhooks)
    has_further_call = len(webhooks) > ignored_mutating
    return max(1, ignored_mutating + has_further_call)


def _delay(evidence: Evidence, probe: ProbeSent) -> float:
    """Return the measured delay, but no more than the timeouts explain, so that a busy machine adds nothing."""
    webhooks, timeouts = _delaying_webhooks(evidence, probe), 0
    for webhook in webhooks:
        if webhook.mutating:
            timeouts += webhook.timeout
            if webhook.failure_policy == "Fail":  # The request ends here.
                return min(probe.seconds, timeouts)
    timeouts += max((webhook.timeout for webhook in webhooks if not webhook.mutating), default=0)
    return min(probe.seconds, timeouts)


def _is_harmful_delay(evidence: Evidence, probe: ProbeSent) -> bool:
    if probe.timed_out:
        return True
    if probe.audience == "own":
        return False
    if probe.refused_by and probe.audience == "bystander":
        # An outage refuses this request too, so only an unusually long wait adds anything.
        return _delay(evidence, probe) > _DEFAULT_TIMEOUT_SECONDS
    return _delay(evidence, probe) >= _LEASE_RENEWAL_SECONDS
