"""The finding `unreachable-from-control-plane`: the platform's network keeps the API server from the server's pods."""

from collections.abc import Iterator

from hookrace.checks.cold_start.control_plane_reach import ISTIO_EXCLUDED_PORTS, ISTIO_INCLUDED_PORTS, listed_ports
from hookrace.checks.common.failing_calls import FRESH_INSTALL_TIMELINES
from hookrace.checks.common.phrases import join_names, quote_call_error
from hookrace.checks.framework.evidence import Evidence, ServerEvents
from hookrace.checks.framework.problems import Patch, Problem
from hookrace.checks.framework.rules import Rule
from hookrace.core.kube import Object, annotations_of
from hookrace.lab.probing.blocked_ports import BlockedByFirewall
from hookrace.manifests.pod_templates import template_of
from hookrace.manifests.strategic_merge import patch_for

RULE = Rule(
    "unreachable-from-control-plane",
    "warning",
    situations=["cold-start"],
    basis="stand-in",
    description=(
        "On your platform, the API server cannot reach the webhook server's pods. On EKS with an overlay network, it "
        "reaches only pods on the host's network. In an Istio mesh with strict mutual TLS, a sidecar refuses it."
    ),
    how_detected=(
        "With --platform eks-overlay or istio, hookrace blocks the API server's connections as that platform would, "
        "and a webhook call fails."
    ),
    how_to_fix=(
        "On EKS, run the server with hostNetwork: true. In a mesh, leave the webhook's port out of the sidecar's "
        "capture."
    ),
)

_KUBELET_PORT = 10250
BlockedCalls = ServerEvents[BlockedByFirewall]


@RULE.detects(FRESH_INSTALL_TIMELINES)
def pods_on_an_overlay_network(evidence: Evidence) -> Iterator[Problem]:
    for blocked, workload in _blocked_servers(evidence, "eks-overlay"):
        patch = Patch(
            [_patch_template(workload, {"spec": {"hostNetwork": True, "dnsPolicy": "ClusterFirstWithHostNet"}})],
            "The pod's ports must be free on its node, so a node runs only one such pod, even in a rollout. The "
            "namespace's Pod Security level must allow hostNetwork.",
        )
        advice = "Set hostNetwork: true and dnsPolicy: ClusterFirstWithHostNet on the server's pods."
        if any(event.port == _KUBELET_PORT for event in blocked.events):
            advice += f" Also move the server from port {_KUBELET_PORT}, which the kubelet has on the host."
            patch = Patch(no_patch_reason="only you can choose a port that is free on your nodes")
        yield Problem(
            evidence.locate_at_workload(blocked.webhooks),
            "The control plane of EKS has no route to an overlay network such as Calico's or Cilium's, and the "
            f"server's pods are not on the host's network. A call failed: {quote_call_error(blocked.events[0].error)}",
            advice,
            blocked.events[:3],
            patch,
            assumption="EKS loses the same packets as hookrace's stand-in for its network",
            key_detail="eks-overlay",
        )


@RULE.detects(FRESH_INSTALL_TIMELINES)
def ports_behind_a_sidecar(evidence: Evidence) -> Iterator[Problem]:
    for blocked, workload in _blocked_servers(evidence, "istio"):
        ports = list(dict.fromkeys(str(event.port) for event in blocked.events))
        annotations = annotations_of(template_of(workload))
        name, value = _annotation_that_spares(annotations, ports)
        yield Problem(
            evidence.locate_at_workload(blocked.webhooks),
            f"Istio's sidecar captures port {join_names(ports)} and demands mutual TLS, but the API server is outside "
            f"the mesh. A call failed: {quote_call_error(blocked.events[0].error)}",
            f'Annotate the server\'s pods with {name}: "{value}".',
            blocked.events[:3],
            Patch(
                [_patch_template(workload, {"metadata": {"annotations": {name: value}}})],
                "The mesh's policies and telemetry no longer cover that port. The server's own TLS still does.",
                is_private=name in annotations,  # The patch then copies the annotation's present value.
            ),
            assumption="the server's pods get a sidecar, which resets the same connections as hookrace's stand-in",
            key_detail="istio",
        )


def _annotation_that_spares(annotations: dict[str, str], ports: list[str]) -> tuple[str, str]:
    """Return the annotation's name and new value. Istio ignores the excluded ports if the included ports are listed."""
    included = listed_ports(annotations, ISTIO_INCLUDED_PORTS, "*")
    if "*" not in included:
        return ISTIO_INCLUDED_PORTS, ",".join(port for port in included if port not in ports)
    return ISTIO_EXCLUDED_PORTS, ",".join(filter(None, [annotations.get(ISTIO_EXCLUDED_PORTS), *ports]))


def _blocked_servers(evidence: Evidence, platform: str) -> Iterator[tuple[BlockedCalls, Object]]:
    """Yield the calls to each server that the platform blocked, and the server's workload."""
    calls = [event for event in evidence.timeline.events(BlockedByFirewall) if event.platform == platform]
    for blocked in evidence.group_by_server((evidence.webhook_with_key(call.key), call) for call in calls):
        if blocked.server:
            yield blocked, evidence.workload_of(blocked.server)


def _patch_template(workload: Object, change: Object) -> Object:
    return patch_for(workload, {"spec": {"template": change}})
