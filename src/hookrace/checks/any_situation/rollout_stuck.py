"""The finding `rollout-stuck`: a new pod of the server fits on no node."""

from collections.abc import Iterator

from hookrace.checks.common.patches import workload_of
from hookrace.checks.common.timeouts import EXPLAINS_A_SERVER_THAT_IS_DOWN, left_untested
from hookrace.checks.framework.evidence import Evidence
from hookrace.checks.framework.problems import Patch, Problem
from hookrace.checks.framework.rules import Reads, Rule
from hookrace.core import events, phases
from hookrace.install.plan import Server
from hookrace.manifests.strategic_merge import patch_for

RULE = Rule(
    "rollout-stuck",
    "error",
    means="A new pod of the server fits on no node, so its rollout never ends.",
    shown="With --nodes, the scheduler finds no node for the pod, and no other pod is about to leave one.",
    fix="Let an old pod go first, with maxUnavailable: 1. Or make the anti-affinity a preference.",
    makes_redundant=EXPLAINS_A_SERVER_THAT_IS_DOWN,
)

_WEAKEN_THE_RULE = (
    "make its rule a preference, as with preferredDuringSchedulingIgnoredDuringExecution or ScheduleAnyway"
)


@RULE.detects(Reads.INSTALL | Reads.UPGRADE | Reads.ABANDONED_START)
def unschedulable_pod(evidence: Evidence) -> Iterator[Problem]:
    timeout = evidence.timeout
    if not timeout or timeout.reason != "no-room" or not evidence.happened_under_this_release(timeout):
        return
    if not (server := evidence.server_in(timeout)):
        return
    unschedulable = evidence.pod_events(server, events.PodUnschedulable)[-1]
    is_rollout = evidence.has_phase(phases.RESTART) or evidence.has_phase(phases.UPGRADE)
    effect = "A rollout never ends, since its new pod" if is_rollout else "It never has all its replicas, since one"
    if is_rollout and server.kind != "StatefulSet":
        advice = f"Let an old pod go first, with maxSurge: 0 and maxUnavailable: 1. Or {_WEAKEN_THE_RULE}."
        patch = _stop_an_old_pod_first(evidence, server)
    else:
        advice = f"Run fewer replicas or more nodes, or {_WEAKEN_THE_RULE}."
        patch = Patch(why_none="it needs more nodes, or a weaker rule")
    yield Problem(
        evidence.at_server(evidence.webhooks_of(server) or evidence.webhooks),
        f"{effect} fits on no node: {unschedulable.message} One of those is the control plane.",
        advice,
        [unschedulable, timeout],
        patch,
        untested=left_untested(evidence),
    )


def _stop_an_old_pod_first(evidence: Evidence, server: Server) -> Patch:
    field = "updateStrategy" if server.kind == "DaemonSet" else "strategy"
    strategy = {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}
    gives_up = "A rollout runs with one pod less." if server.replicas > 1 else "It is down during each rollout."
    return Patch([patch_for(workload_of(evidence, server), {"spec": {field: strategy}})], gives_up)
