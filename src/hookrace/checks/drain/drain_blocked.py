"""The finding `drain-blocked`: the server's pod can never be evicted."""

from collections.abc import Iterator

from hookrace.checks.common.patches import workload_of
from hookrace.checks.framework.evidence import Evidence
from hookrace.checks.framework.problems import Patch, Problem
from hookrace.checks.framework.rules import Rule
from hookrace.core import events
from hookrace.core.error_classifier import WriteError
from hookrace.install.lifecycle_settings import budgets_of
from hookrace.install.plan import Server
from hookrace.manifests.strategic_merge import patch_for

RULE = Rule(
    "drain-blocked",
    "warning",
    situations=["drain"],
    means="The server's pod can never be evicted, so draining or upgrading its node hangs.",
    shown="With every replica ready, an eviction is refused three times.",
    fix="Give the PodDisruptionBudget maxUnavailable: 1.",
)

_NOT_ONE_BUDGET = Patch(why_none="it is not one PodDisruptionBudget's bound that holds the pod")


@RULE.detects()
def refused_evictions(evidence: Evidence) -> Iterator[Problem]:
    for server in evidence.servers:
        refusals = [event for event in evidence.timeline.events(events.EvictionRefused) if event.server == server.key]
        if refusals:
            advice, patch = _remedy(evidence, server, refusals[0])
            affected = evidence.at_server(evidence.webhooks_of(server) or evidence.webhooks)
            yield Problem(affected, _summary(refusals[0]), advice, refusals, patch)


def _summary(refusal: events.EvictionRefused) -> str:
    if refusal.has_no_room:
        return f"With its node cordoned, a new pod fits nowhere, so the next cannot be evicted: {refusal.error}"
    return f"With every replica ready, its pod cannot be evicted, so a node drain or upgrade hangs: {refusal.error}"


def _remedy(evidence: Evidence, server: Server, refusal: events.EvictionRefused) -> tuple[str, Patch]:
    if refusal.has_no_room:
        advice = "Keep a node to spare, or let its PodDisruptionBudget allow for the pods of one node."
        return advice, Patch(why_none="it is the number of nodes that holds the pod")
    if WriteError.SEVERAL_BUDGETS in refusal.classified.write_errors:
        return "Let only one PodDisruptionBudget select its pods.", _NOT_ONE_BUDGET
    if WriteError.DISRUPTION_BUDGET not in refusal.classified.write_errors:
        return "Let the eviction of its own pods pass admission.", _NOT_ONE_BUDGET
    advice = "Give its PodDisruptionBudget maxUnavailable: 1 in place of its present bound"
    advice += "." if server.replicas > 1 else ", or have no budget for one replica."
    return advice, _allow_one_disruption(evidence, server)


def _allow_one_disruption(evidence: Evidence, server: Server) -> Patch:
    budgets = budgets_of(evidence.manifest, workload_of(evidence, server))
    if len(budgets) != 1:
        return _NOT_ONE_BUDGET
    budget = budgets[0].obj
    old_bound = {"minAvailable": None} if "minAvailable" in budget["spec"] else {}
    if server.replicas > 1:
        gives_up = "A drain may take one of its pods at a time."
    else:
        gives_up = "A drain may take its only pod, and it is down until that is replaced."
    return Patch([patch_for(budget, {"spec": old_bound | {"maxUnavailable": 1}})], gives_up)
