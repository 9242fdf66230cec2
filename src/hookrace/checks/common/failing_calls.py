"""Webhooks whose calls keep failing although the install is complete."""

from collections.abc import Sequence

from hookrace.checks.common.closed_ports import closed_port
from hookrace.checks.common.phrases import join_names, quote_call_error
from hookrace.checks.framework.evidence import Evidence, ServerEvents
from hookrace.checks.framework.problems import Problem
from hookrace.checks.framework.rules import Reads
from hookrace.core import events, phases
from hookrace.core.error_classifier import CERTIFICATE_ERRORS, NO_LISTENER_ERRORS, WRONG_ANSWER_ERRORS, CallError
from hookrace.core.migration import LegacyKey
from hookrace.manifests.manifest import conversion_key

# The timelines in which the current version was installed from scratch, so an earlier version cannot be at fault.
FRESH_INSTALL_TIMELINES = Reads.INSTALL | Reads.UPGRADE_TO_ITSELF

# The errors of a call that does not reach the server's TLS port, or that asks for a path that is not served.
MISDIRECTED = NO_LISTENER_ERRORS | {CallError.NOT_TLS, CallError.NO_SERVICE, CallError.NO_SUCH_PATH}

FailingCalls = ServerEvents[events.WebhookCallFailed]


def is_failed_conversion(failure: events.WebhookCallFailed) -> bool:
    """Return True if a conversion request reached the server, but the server did not return a converted object."""
    is_wrong_answer = failure.call_error in WRONG_ANSWER_ERRORS and failure.call_error is not CallError.NOT_TLS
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
    return calls.events[0].call_error in CERTIFICATE_ERRORS and not closed_port(evidence, calls.server)


def is_routing_failure(evidence: Evidence, calls: FailingCalls) -> bool:
    """Return True if the calls go to a Service, a port or a path where the webhook is not served."""
    return calls.events[0].call_error in MISDIRECTED or closed_port(evidence, calls.server) is not None


def problem_for_failing_calls(
    evidence: Evidence,
    calls: FailingCalls,
    advice: str,
    *,
    assumption: str | None = None,
    legacy_keys: Sequence[LegacyKey] = (),
) -> Problem:
    """Return the problem for failing calls where the API server's error is the only clue to the cause."""
    affected = evidence.locate_at_configuration(calls.webhooks)
    return Problem(
        affected,
        "Every call to this webhook failed, even after the install was complete: "
        f"{quote_call_error(calls.events[0].error)}",
        advice,
        calls.events[:3],
        assumption=assumption,
        what_is_untested=join_names(affected.names),
        legacy_keys=legacy_keys,
    )


def failures_before_upgrade(evidence: Evidence) -> list[events.WebhookCallFailed]:
    """Return the test calls that failed before any upgrade began. The upgrade rules report later failures."""
    upgrade = evidence.timeline.phase(phases.UPGRADE)
    failures = evidence.timeline.events(events.WebhookCallFailed)
    return [failure for failure in failures if not upgrade or failure.index < upgrade.index]
