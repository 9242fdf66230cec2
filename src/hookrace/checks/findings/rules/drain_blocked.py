"""The finding `drain-blocked`."""

from collections.abc import Iterator

from hookrace.checks.findings import common_patches
from hookrace.checks.findings.common_patches import Fix, workload_of
from hookrace.checks.findings.evidence import Case
from hookrace.checks.findings.meaning import Meaning
from hookrace.core import events
from hookrace.core.result import Finding
from hookrace.install.lifecycle_settings import budgets_of
from hookrace.install.plan import Server
from hookrace.manifests.strategic_merge import patch_for

MEANING = Meaning(
    "drain",
    "The server's pod can never be evicted, so draining or upgrading its node hangs.",
    "With every replica ready, an eviction is refused three times.",
    "Give the PodDisruptionBudget maxUnavailable: 1.",
)


def find(case: Case) -> Iterator[Finding]:
    for server in case.servers:
        refusals = [each for each in case.timeline.of(events.EvictionRefused) if each.server == server.key]
        if not refusals:
            continue
        error = refusals[0].error
        summary = f"With every replica ready, its pod cannot be evicted, so a node drain or upgrade hangs: {error}"
        patch = Fix(why_none="it is not one PodDisruptionBudget's bound that holds the pod")
        if refusals[0].has_no_room:
            summary = f"With its node cordoned, a new pod fits nowhere, so the next cannot be evicted: {error}"
            fix = "Keep a node to spare, or let its PodDisruptionBudget allow for the pods of one node."
            patch = Fix(why_none="it is the number of nodes that holds the pod")
        elif "more than one" in error:
            fix = "Let only one PodDisruptionBudget select its pods."
        elif "disruption budget" not in error:
            fix = "Let the eviction of its own pods pass admission."
        else:
            fix = "Give its PodDisruptionBudget maxUnavailable: 1 in place of its present bound"
            fix += "." if server.replicas > 1 else ", or have no budget for one replica."
            patch = _evictable(case, server)
        webhooks = case.webhooks_of(server) or case.webhooks
        finding = case.finding("drain-blocked", "warning", webhooks, summary, fix, refusals, at_server=True)
        yield common_patches.with_fix(case, finding, patch)


def _evictable(case: Case, server: Server) -> Fix:
    budgets = budgets_of(case.written, workload_of(case, server))
    if len(budgets) != 1:
        return Fix(why_none="it is not one PodDisruptionBudget's bound that holds the pod")
    bound = {"minAvailable": None} if "minAvailable" in budgets[0].obj["spec"] else {}
    cost = "A drain may take its only pod, and it is down until that is replaced."
    cost = "A drain may take one of its pods at a time." if server.replicas > 1 else cost
    return Fix([patch_for(budgets[0].obj, {"spec": bound | {"maxUnavailable": 1}})], cost)
