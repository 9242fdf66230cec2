"""Finds the probes (dry-run test requests) that were rejected while servers were down, and the webhooks at fault."""

from collections.abc import Sequence

from hookrace.checks.common.audiences import audience_for
from hookrace.checks.common.phrases import join_names
from hookrace.checks.framework.evidence import Evidence, ServerEvents
from hookrace.core import phases
from hookrace.core.events import Audience, ProbeSent
from hookrace.install.plan import Server
from hookrace.manifests.manifest import Webhook


def stopped_servers(evidence: Evidence) -> list[Server]:
    """Return the servers that an outage stops."""
    return [server for server in evidence.servers if evidence.timeline.targeted_release in ("", server.release)]


def probes_refused_in_outage(evidence: Evidence, audience: Audience) -> list[ServerEvents[ProbeSent]]:
    """Return the probes that the webhooks of each stopped server rejected.

    `audience` selects the probes: requests of Kubernetes components ("system"), of unrelated users ("bystander"), or
    for the objects that the webhook exists to check ("own").
    """
    probes = evidence.events_since(phases.STOP, ProbeSent)
    return refused_probes_by_server(evidence, probes, stopped_servers(evidence), audience)


def refused_probes_by_server(
    evidence: Evidence, probes: Sequence[ProbeSent], stopped: Sequence[Server], *audiences: Audience
) -> list[ServerEvents[ProbeSent]]:
    """Group these audiences' refused probes by server. A probe counts for every webhook that would have refused it."""
    refusals = []
    for probe in probes:
        if probe.refused_by:
            first = evidence.webhook_named(probe.refused_by, probe.aimed_at)
            refusals += [
                (webhook, probe) for webhook in (first, *webhooks_masked_by_refusal(evidence, probe, "Fail", stopped))
            ]
    return evidence.group_by_server(pair for pair in refusals if audience_for(*pair) in audiences)


def webhooks_masked_by_refusal(
    evidence: Evidence, probe: ProbeSent, policy: str, stopped: Sequence[Server]
) -> list[Webhook]:
    """Return the webhooks with this failurePolicy whose servers are down, and that also match the rejected probe.

    The API server's error names only the first webhook that rejects a request, so it does not show these webhooks.
    """
    if not probe.refused_by:
        return []
    return [
        webhook
        for webhook in evidence.webhooks
        if webhook.key in probe.aimed_at and webhook.failure_policy == policy and evidence.server_of(webhook) in stopped
    ]


def probe_labels(probes: Sequence[ProbeSent]) -> str:
    return join_names(probe.label for probe in probes)
