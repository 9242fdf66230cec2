"""The finding `node-loss-gap`."""

from collections.abc import Iterator

from hookrace.analysis.timeline import CALL_FAILED, ends
from hookrace.checks.findings import common_patches, outages
from hookrace.checks.findings.common_patches import Fix, workload_of
from hookrace.checks.findings.evidence import Case, listed
from hookrace.checks.findings.meaning import Meaning
from hookrace.core import events
from hookrace.core.result import Finding
from hookrace.install.plan import Server
from hookrace.manifests.pod_templates import pod_of
from hookrace.manifests.strategic_merge import patch_for

MEANING = Meaning(
    "node-loss",
    "When the server's node dies, calls fail. It is a warning if others are still refused once it is marked as lost.",
    "With --nodes, a worker is killed under steady requests. Once it is marked as lost, dry runs are sent.",
    "Run two replicas, on different nodes.",
)


def find(case: Case) -> Iterator[Finding]:
    timeline = case.timeline
    lost, marked = timeline.first(events.NodeLost), timeline.first(events.NodeMarkedLost)
    if not lost or not marked:
        return
    servers = [each for each in case.servers if each.key in lost.servers and case.webhooks_of(each)]
    down = [each for each in servers if not _has_a_ready_pod(case, each)]
    sent = [each for each in timeline.of(events.ProbeSent, after=marked.t) if each.audience != "own"]
    harms = outages.refused_among(case, sent, down)
    for server in servers:
        names = {each.name for each in case.webhooks_of(server)}
        failed = [each for each in timeline.requests(*CALL_FAILED) if each.t >= lost.t and each.webhook in names]
        summary = f"Its node stopped, and Kubernetes marked that as lost after {marked.t - lost.t:.0f} s. "
        if server in down:
            summary += f"Calls failed all that time, and go on failing {_until(server, lost.tolerated[server.key])}."
        elif failed:
            summary += f"Some calls failed for {failed[-1].t - lost.t:.0f} s, and then its other pods took all."
        else:
            summary += "No call failed."
        harmed = [
            one for each in harms if server in down and case.server(each.webhooks[0]) == server for one in each.events
        ]
        summary += f" Meanwhile it refuses {listed(each.label for each in harmed)}." if harmed else ""
        fix = "Run two replicas, and spread them over nodes." if server in down else "None is needed."
        evidence = [lost, marked, *ends(failed), *harmed[:4]]
        finding = case.finding(
            "node-loss-gap",
            "warning" if harmed else "info",
            case.webhooks_of(server),
            summary,
            fix,
            evidence,
            at_server=True,
        )
        yield common_patches.with_fix(case, finding, _spread(case, server)) if harmed else finding


def _has_a_ready_pod(case: Case, server: Server) -> bool:
    changes = (events.PodReady, events.PodUnready, events.PodTerminating, events.PodDeleted)
    last = {each.ref: each for each in case.timeline.events if isinstance(each, changes)}
    return any(
        isinstance(each, events.PodReady) and case.timeline.is_pod_of(each, server.ref) for each in last.values()
    )


def _until(server: Server, tolerated: float | None) -> str:
    if tolerated is None or server.kind == "StatefulSet":
        return "until someone deletes its pod or the node"
    return f"until its pod is replaced, which its toleration puts off for {tolerated:g} s more"


def _spread(case: Case, server: Server) -> Fix:
    workload = workload_of(case, server)
    rule = {
        "maxSkew": 1,
        "topologyKey": "kubernetes.io/hostname",
        "whenUnsatisfiable": "DoNotSchedule",
        "labelSelector": server.selector,
    }
    present = pod_of(workload).get("topologySpreadConstraints", [])
    rules = [*(each for each in present if each.get("topologyKey") != rule["topologyKey"]), rule]
    spec = {"replicas": max(server.replicas, 2), "template": {"spec": {"topologySpreadConstraints": rules}}}
    return Fix([patch_for(workload, {"spec": spec})], "It runs at least two pods, which its program must allow for.")
