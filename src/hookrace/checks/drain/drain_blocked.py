"""The finding `drain-blocked`: the server's pod can never be evicted."""

from collections.abc import Iterator

from hookrace.checks.framework.evidence import Evidence
from hookrace.checks.framework.problems import Patch, Problem, workload_title
from hookrace.checks.framework.rules import Rule
from hookrace.core import events
from hookrace.core.error_classifier import WriteError
from hookrace.install.lifecycle_settings import disruption_budgets_of
from hookrace.install.plan import Server
from hookrace.manifests.strategic_merge import patch_for

RULE = Rule(
    "drain-blocked",
    "warning",
    situations=["drain"],
    description="The webhook server's pod can never be evicted, so draining or upgrading its node hangs.",
    how_detected=(
        "hookrace requests an eviction while every replica is Ready, and the API server rejects the eviction three "
        "times."
    ),
    how_to_fix="Set maxUnavailable: 1 in the PodDisruptionBudget.",
)


@RULE.detects()
def refused_evictions(evidence: Evidence) -> Iterator[Problem]:
    for server in evidence.servers:
        refusals = [event for event in evidence.timeline.events(events.EvictionRefused) if event.server == server.key]
        if refusals:
            advice, patch = _remedy(evidence, server, refusals[0])
            affected = evidence.locate_at_workload(evidence.webhooks_of(server) or evidence.webhooks)
            yield Problem(affected, _summary(server, refusals[0]), advice, refusals, patch)


def _summary(server: Server, refusal: events.EvictionRefused) -> str:
    title = workload_title(server.ref)
    if refusal.has_no_room:
        return (
            f"A node drain hangs. With the node cordoned, the replacement for an evicted pod of {title} cannot be "
            f"scheduled, so the next pod cannot be evicted: {refusal.error}"
        )
    return (
        f"A pod of {title} cannot be evicted even when every replica is Ready, so draining or upgrading its node "
        f"hangs: {refusal.error}"
    )


def _remedy(evidence: Evidence, server: Server, refusal: events.EvictionRefused) -> tuple[str, Patch]:
    if refusal.has_no_room:
        advice = "Keep a spare node, or let the PodDisruptionBudget allow all the pods on one node to be unavailable."
        return advice, Patch(no_patch_reason="the eviction is blocked because there are too few nodes")
    if WriteError.SEVERAL_BUDGETS in refusal.classified.write_errors:
        advice = "Change the selectors so that only one PodDisruptionBudget selects the server's pods."
        return advice, Patch(no_patch_reason="only you can decide which PodDisruptionBudget to keep")
    if WriteError.DISRUPTION_BUDGET not in refusal.classified.write_errors:
        advice = "Make sure that admission control allows the eviction of the webhook server's own pods."
        return advice, Patch(no_patch_reason="the eviction is not blocked by a PodDisruptionBudget")
    advice = "Replace the PodDisruptionBudget's current limit with maxUnavailable: 1."
    if server.replicas <= 1:
        advice += " To keep the webhook answering during a drain, also run two replicas."
    return advice, _allow_one_disruption(evidence, server)


def _allow_one_disruption(evidence: Evidence, server: Server) -> Patch:
    budgets = disruption_budgets_of(evidence.manifest, evidence.workload_of(server))
    if len(budgets) != 1:
        return Patch(no_patch_reason="your manifests do not have exactly one PodDisruptionBudget that selects the pod")
    budget = budgets[0].obj
    old_bound = {"minAvailable": None} if "minAvailable" in budget["spec"] else {}
    if server.replicas > 1:
        gives_up = "A node drain can evict one of the server's pods at a time."
    else:
        gives_up = "A node drain can evict the server's only pod. The webhook is then down until the pod is replaced."
    return Patch([patch_for(budget, {"spec": old_bound | {"maxUnavailable": 1}})], gives_up)
