"""The finding `rollout-stuck`."""

from collections.abc import Iterator

from hookrace.checks.findings import common_patches
from hookrace.checks.findings.common_patches import Fix, workload_of
from hookrace.checks.findings.evidence import Case
from hookrace.checks.findings.meaning import Meaning
from hookrace.checks.findings.stalled import what_it_prevents
from hookrace.core import events
from hookrace.core.result import Finding
from hookrace.install.plan import Server
from hookrace.manifests.strategic_merge import patch_for

MEANING = Meaning(
    "",
    "A new pod of the server fits on no node, so its rollout never ends.",
    "With --nodes, the scheduler finds no node for the pod, and no other pod is about to leave one.",
    "Let an old pod go first, with maxUnavailable: 1. Or make the anti-affinity a preference.",
)
_PREFER = "make its rule a preference, as with preferredDuringSchedulingIgnoredDuringExecution or ScheduleAnyway"


def find(case: Case) -> Iterator[Finding]:
    missed = case.timeline.first(events.DeadlineMissed)
    if not missed or missed.reason != "no-room" or not (server := case.awaited(missed)):
        return
    if not case.is_of_this_release(missed):
        return
    unplaced = [each for each in case.timeline.of(events.PodUnschedulable) if case.timeline.is_pod_of(each, server.ref)]
    is_replacing = bool(case.timeline.action("restart") or case.timeline.action("upgrade"))
    what = "A rollout never ends, since its new pod" if is_replacing else "It never has all its replicas, since one"
    summary = f"{what} fits on no node: {unplaced[-1].message} One of those is the control plane."
    fix, patch = (
        f"Run fewer replicas or more nodes, or {_PREFER}.",
        Fix(why_none="it needs more nodes, or a weaker rule"),
    )
    if is_replacing and server.kind != "StatefulSet":
        fix, patch = (
            f"Let an old pod go first, with maxSurge: 0 and maxUnavailable: 1. Or {_PREFER}.",
            _old_first(case, server),
        )
    webhooks = case.webhooks_of(server) or case.webhooks
    finding = case.finding("rollout-stuck", "error", webhooks, summary, fix, [unplaced[-1], missed], at_server=True)
    yield common_patches.with_fix(case, finding.model_copy(update={"untested": what_it_prevents(case)}), patch)


def _old_first(case: Case, server: Server) -> Fix:
    field = "updateStrategy" if server.kind == "DaemonSet" else "strategy"
    change = {field: {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}}
    cost = "A rollout runs with one pod less." if server.replicas > 1 else "It is down during each rollout."
    return Fix([patch_for(workload_of(case, server), {"spec": change})], cost)
