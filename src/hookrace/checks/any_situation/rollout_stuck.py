"""The finding `rollout-stuck`: a new pod of the webhook server cannot be scheduled on any node."""

from collections.abc import Iterator

from hookrace.checks.common.timeouts import SERVER_DOWN_SYMPTOMS, describe_what_is_untested
from hookrace.checks.framework.evidence import Evidence
from hookrace.checks.framework.problems import Patch, Problem, workload_title
from hookrace.checks.framework.rules import Reads, Rule
from hookrace.core import events, phases
from hookrace.install.plan import Server
from hookrace.manifests.strategic_merge import patch_for

RULE = Rule(
    "rollout-stuck",
    "error",
    description="A new pod of the webhook server cannot be scheduled on any node, so the rollout never finishes.",
    how_detected=(
        "With --nodes, the scheduler marks the pod as unschedulable, and no other pod is about to free a node."
    ),
    how_to_fix=(
        "Set maxUnavailable: 1, so that an old pod stops first. Alternatively, make the pod anti-affinity preferred "
        "instead of required."
    ),
    makes_redundant=SERVER_DOWN_SYMPTOMS,
)

_RELAX_SCHEDULING_CONSTRAINT = (
    "relax the scheduling constraint with preferredDuringSchedulingIgnoredDuringExecution or ScheduleAnyway"
)


@RULE.detects(Reads.INSTALL | Reads.UPGRADE | Reads.UNTIL_SERVER_GIVEN_UP)
def unschedulable_pod(evidence: Evidence) -> Iterator[Problem]:
    timeout = evidence.missed_deadline
    if not timeout or timeout.reason != "no-room" or not evidence.happened_under_current_version(timeout):
        return
    if not (server := evidence.server_in(timeout)):
        return
    unschedulable = evidence.pod_events(server, events.PodUnschedulable)[-1]
    is_rollout = evidence.has_phase(phases.RESTART) or evidence.has_phase(phases.UPGRADE)
    title = workload_title(server.ref)
    effect = (
        f"A rollout of {title} never finishes, because the new pod"
        if is_rollout
        else f"{title} never gets all its replicas, because one pod"
    )
    if is_rollout and server.kind != "StatefulSet":
        advice = (
            "Set maxSurge: 0 and maxUnavailable: 1, so that an old pod stops first. Alternatively, "
            f"{_RELAX_SCHEDULING_CONSTRAINT}."
        )
        patch = _stop_an_old_pod_first(evidence, server)
    else:
        advice = f"Run fewer replicas or more nodes, or {_RELAX_SCHEDULING_CONSTRAINT}."
        patch = Patch(
            no_patch_reason="only you can choose between more nodes, fewer replicas and a weaker scheduling constraint"
        )
    yield Problem(
        evidence.locate_at_workload(evidence.webhooks_of(server) or evidence.webhooks),
        f"{effect} cannot be scheduled on any node: {unschedulable.message} The node count includes the control plane "
        "node.",
        advice,
        [unschedulable, timeout],
        patch,
        what_is_untested=describe_what_is_untested(evidence),
    )


def _stop_an_old_pod_first(evidence: Evidence, server: Server) -> Patch:
    field = "updateStrategy" if server.kind == "DaemonSet" else "strategy"
    strategy = {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}
    gives_up = (
        "One pod fewer is available during a rollout."
        if server.replicas > 1
        else "The webhook is down during each rollout."
    )
    return Patch([patch_for(evidence.workload_of(server), {"spec": {field: strategy}})], gives_up)
