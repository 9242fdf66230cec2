"""The probes that were sent while servers were down, and the webhooks that refused them."""

from collections.abc import Sequence

from hookrace.checks.common.phrases import join_names
from hookrace.checks.framework.evidence import Evidence, ServerEvents
from hookrace.core import phases
from hookrace.core.events import Audience, ProbeSent
from hookrace.install.plan import Server
from hookrace.manifests.manifest import Webhook


def stopped_servers(evidence: Evidence) -> list[Server]:
    """Return the servers that an outage scales to zero."""
    return [server for server in evidence.servers if evidence.timeline.focus in ("", server.release)]


def refused_in_outage(evidence: Evidence, audience: Audience) -> list[ServerEvents[ProbeSent]]:
    """Return the probes of one audience that each stopped server's webhooks refused."""
    probes = [probe for probe in evidence.events_since(phases.STOP, ProbeSent) if probe.audience == audience]
    return refused_by_server(evidence, probes, stopped_servers(evidence))


def refused_by_server(
    evidence: Evidence, probes: Sequence[ProbeSent], down: Sequence[Server]
) -> list[ServerEvents[ProbeSent]]:
    """Group the refused probes by server. A probe counts for every webhook that would have refused it."""
    refusals = []
    for probe in probes:
        if probe.refused_by:
            first = evidence.webhook_named(probe.refused_by, probe.aimed_at)
            refusals += [(webhook, probe) for webhook in (first, *hidden_by_refusal(evidence, probe, "Fail", down))]
    return evidence.group_by_server(refusals)


def hidden_by_refusal(evidence: Evidence, probe: ProbeSent, policy: str, down: Sequence[Server]) -> list[Webhook]:
    """Return the webhooks with this failurePolicy that are down, and that a refused probe reached while all were up.

    The API server names only the first webhook that refuses a request.
    """
    if not probe.refused_by:
        return []
    return [
        webhook
        for webhook in evidence.webhooks
        if webhook.key in probe.aimed_at and webhook.failure_policy == policy and evidence.server_of(webhook) in down
    ]


def probe_labels(probes: Sequence[ProbeSent]) -> str:
    return join_names(probe.label for probe in probes)
