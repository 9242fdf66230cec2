"""Finds lost calls: the webhook calls that failed while hookrace sent a steady stream of dry-run requests."""

from collections.abc import Iterator, Sequence

from hookrace.checks.framework.evidence import Evidence
from hookrace.core import events
from hookrace.core.error_classifier import NO_LISTENER_ERRORS, CallError
from hookrace.install.plan import Server
from hookrace.manifests.manifest import Webhook


def lost_calls_by_server(evidence: Evidence, since: float) -> Iterator[tuple[Server, list[events.Admission]]]:
    """Yield each of the user's servers that lost calls after the time `since`, with those calls."""
    if not evidence.timeline.first(events.CallsSent):
        return
    calls = [(evidence.webhook_called_by(call), call) for call in lost_calls(evidence, since)]
    for group in evidence.group_by_server(calls):
        # Skip a server that hookrace supplied, because its behaviour says nothing about the user's install.
        if group.server and not group.server.replaces_external_server:
            yield group.server, group.events


def lost_calls(evidence: Evidence, since: float) -> list[events.Admission]:
    """Return the dry-run requests whose webhook call failed after `since`.

    Calls to a webhook that was already broken are left out, and so are failures that are due to a slow machine.
    """
    already_broken = {key for up in evidence.timeline.events(events.ReleaseUp) if up.t <= since for key in up.broken}
    failed = [
        call
        for call in evidence.timeline.requests(*events.CALL_FAILED)
        if call.dry_run and call.t >= since and evidence.webhook_called_by(call).key not in already_broken
    ]
    changes = [
        *evidence.timeline.events(events.PodTerminating),
        *evidence.timeline.events(events.ServiceCreated, after=since),
    ]
    first_change = min((change.t for change in changes), default=float("inf"))
    unready = evidence.timeline.events(events.PodUnready, lane="webhook", after=since)

    def is_due_to_slow_machine(call: events.Admission) -> bool:
        # A stand-in server answers immediately. If no pod or Service has changed yet, only overload explains a timeout.
        # The same goes for a pod that stops being Ready, because the kubelet's probes of it then time out.
        stand_in = evidence.stand_in_for(evidence.webhook_called_by(call))
        if stand_in is None or call.t >= first_change:
            return False
        became_unready = any(event.t <= call.t for event in unready)
        return call.call_error is CallError.TIMED_OUT or (became_unready and call.call_error in NO_LISTENER_ERRORS)

    return [call for call in failed if not is_due_to_slow_machine(call)]


def failed_calls_to(evidence: Evidence, webhooks: Sequence[Webhook], since: float) -> list[events.Admission]:
    """Return every request whose call to one of the webhooks failed after `since`, whichever client sent it."""
    names = {webhook.name for webhook in webhooks}
    return [
        call for call in evidence.timeline.requests(*events.CALL_FAILED) if call.t >= since and call.webhook in names
    ]


def count_calls_sent_to(evidence: Evidence, server: Server) -> int:
    """Return how many steady requests were sent through the server."""
    return max((sent.calls.get(server.key, 0) for sent in evidence.timeline.events(events.CallsSent)), default=0)


def exercised_webhooks(evidence: Evidence, server: Server) -> list[Webhook]:
    """Return the server's webhooks that were called. All are reported, because which one loses a call is random."""
    exercised_keys = {event.key for event in evidence.timeline.events(events.WebhookExercised)}
    webhooks = evidence.webhooks_of(server)
    return [webhook for webhook in webhooks if webhook.key in exercised_keys] or webhooks
