"""The finding `node-loss-gap`: calls fail when the node of the server dies."""

from collections.abc import Iterator

from hookrace.checks.common.lost_calls import failed_calls_to
from hookrace.checks.common.phrases import NO_FIX_NEEDED
from hookrace.checks.common.refused_probes import probe_labels, refused_probes_by_server
from hookrace.checks.framework.evidence import Evidence
from hookrace.checks.framework.problems import Patch, Problem, workload_title
from hookrace.checks.framework.rules import Rule
from hookrace.core import events
from hookrace.core.timeline import first_and_last
from hookrace.install.plan import Server
from hookrace.manifests.pod_templates import pod_spec_of
from hookrace.manifests.strategic_merge import patch_for

RULE = Rule(
    "node-loss-gap",
    "warning",
    situations=["node-loss"],
    description=(
        "When the webhook server's node fails, calls to the webhook fail. The finding is a warning if unrelated "
        "requests are still rejected after Kubernetes has marked the node as unreachable."
    ),
    how_detected=(
        "With --nodes, hookrace kills a worker node while it sends test requests continuously. After Kubernetes marks "
        "the node as unreachable, hookrace sends dry-run requests."
    ),
    how_to_fix="Run at least two replicas, on different nodes.",
)

_HOSTNAME = "kubernetes.io/hostname"


@RULE.detects()
def calls_lost_with_the_node(evidence: Evidence) -> Iterator[Problem]:
    """Yield a problem for every server that had a pod on the lost node, with how long its calls failed."""
    timeline = evidence.timeline
    killed, marked_lost = timeline.first(events.NodeLost), timeline.first(events.NodeMarkedLost)
    if not killed or not marked_lost:
        return
    servers = [server for server in evidence.servers if server.key in killed.servers and evidence.webhooks_of(server)]
    down = [server for server in servers if not evidence.count_ready_pods(server)]
    probes = timeline.events(events.ProbeSent, after=marked_lost.t)
    refused_probes = {
        group.server.key: group.events
        for group in refused_probes_by_server(evidence, probes, down, "system", "bystander")
        if group.server and group.server in down
    }
    for server in servers:
        webhooks, refused = evidence.webhooks_of(server), refused_probes.get(server.key, [])
        failed = failed_calls_to(evidence, webhooks, killed.t)
        summary = (
            f"A node that ran a pod of {workload_title(server.ref)} was stopped. Kubernetes marked the node as "
            f"unreachable after {marked_lost.t - killed.t:.0f} s. "
        )
        if server in down:
            summary += (
                f"Webhook calls failed during all that time, and keep failing {_describe_recovery(server, killed)}."
            )
        elif failed:
            summary += (
                f"Some webhook calls failed for {failed[-1].t - killed.t:.0f} s. After that, the remaining pods "
                "answered all calls."
            )
        else:
            summary += "No webhook call failed."
        if refused:
            summary += f" Until then, these requests are rejected: {probe_labels(refused)}."
        yield Problem(
            evidence.locate_at_workload(webhooks),
            summary,
            "Run at least two replicas, and spread them across nodes." if server in down else NO_FIX_NEEDED,
            [killed, marked_lost, *first_and_last(failed), *refused[:4]],
            _spread_over_nodes(evidence, server) if refused else None,
            severity="warning" if refused else "info",
        )


def _describe_recovery(server: Server, killed: events.NodeLost) -> str:
    toleration_seconds = killed.tolerated[server.key]
    if toleration_seconds is None or server.kind == "StatefulSet":
        return "until someone deletes the pod or the Node object"
    return f"until the pod is replaced, which the pod's tolerationSeconds delays by another {toleration_seconds:g} s"


def _spread_over_nodes(evidence: Evidence, server: Server) -> Patch:
    if server.kind == "DaemonSet":
        return Patch(no_patch_reason="a DaemonSet has one pod on each node that it selects, and has no replica count")
    workload = evidence.workload_of(server)
    present = pod_spec_of(workload).get("topologySpreadConstraints", [])
    constraints = [constraint for constraint in present if constraint.get("topologyKey") != _HOSTNAME]
    constraints.append(
        {"maxSkew": 1, "topologyKey": _HOSTNAME, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": server.selector}
    )
    spec = {"replicas": max(server.replicas, 2), "template": {"spec": {"topologySpreadConstraints": constraints}}}
    return Patch(
        [patch_for(workload, {"spec": spec})],
        "At least two pods run at the same time, so the server must support multiple replicas.",
    )
