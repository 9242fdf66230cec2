"""Webhooks whose calls keep failing although the install is complete."""

from collections.abc import Sequence

from hookrace.checks.common.closed_ports import closed_port
from hookrace.checks.common.phrases import join_names, quote_call_error
from hookrace.checks.framework.evidence import Evidence, ServerEvents
from hookrace.checks.framework.problems import Problem
from hookrace.checks.framework.rules import Reads
from hookrace.core import events, phases
from hookrace.core.error_classifier import BAD_CERTIFICATE, NOBODY_LISTENS, WRONG_ANSWER, CallError
from hookrace.core.migration import EarlierKey
from hookrace.manifests.manifest import conversion_key

# The timelines in which this release was installed from scratch, so that a failing call is its own fault.
OWN_INSTALL = Reads.INSTALL | Reads.UPGRADE_TO_ITSELF

# The errors of a call that does not reach the server's TLS port, or asks it for a path that it does not serve.
MISDIRECTED = NOBODY_LISTENS | {CallError.NOT_TLS, CallError.NO_SERVICE, CallError.NO_SUCH_PATH}

FailingCalls = ServerEvents[events.WebhookCallFailed]


def is_failed_conversion(failure: events.WebhookCallFailed) -> bool:
    """Return True if the server took a conversion request and did not convert. The call itself arrived."""
    is_wrong_answer = failure.call_error in WRONG_ANSWER and failure.call_error is not CallError.NOT_TLS
    return not failure.misconfiguration and failure.key.startswith(conversion_key("")) and is_wrong_answer


def unexplained_failing_calls(evidence: Evidence) -> list[FailingCalls]:
    """Return, by server, the failing calls that no misconfiguration in the input explains."""
    webhooks = {webhook.key: webhook for webhook in evidence.webhooks}
    return evidence.group_by_server(
        (webhooks[failure.key], failure)
        for failure in failures_before_upgrade(evidence)
        if not failure.misconfiguration and not is_failed_conversion(failure) and failure.key in webhooks
    )


def is_certificate_failure(evidence: Evidence, calls: FailingCalls) -> bool:
    """Return True if the calls reach the right port, and fail in the TLS handshake."""
    return calls.events[0].call_error in BAD_CERTIFICATE and not closed_port(evidence, calls.server)


def is_routing_failure(evidence: Evidence, calls: FailingCalls) -> bool:
    """Return True if the calls go to a Service, a port or a path where the webhook is not served."""
    return calls.events[0].call_error in MISDIRECTED or closed_port(evidence, calls.server) is not None


def every_call_failed(
    evidence: Evidence,
    calls: FailingCalls,
    advice: str,
    *,
    assumption: str | None = None,
    earlier_keys: Sequence[EarlierKey] = (),
) -> Problem:
    """Return the problem for calls whose failure only the API server's error explains."""
    affected = evidence.at_webhooks(calls.webhooks)
    return Problem(
        affected,
        f"With the install complete, every call failed: {quote_call_error(calls.events[0].error)}",
        advice,
        calls.events[:3],
        assumption=assumption,
        untested=join_names(affected.names),
        earlier_keys=earlier_keys,
    )


def failures_before_upgrade(evidence: Evidence) -> list[events.WebhookCallFailed]:
    """Return the failed test calls of the install itself. Later ones are the fault of the upgrade."""
    upgrade = evidence.timeline.phase(phases.UPGRADE)
    failures = evidence.timeline.events(events.WebhookCallFailed)
    return [failure for failure in failures if not upgrade or failure.index < upgrade.index]
