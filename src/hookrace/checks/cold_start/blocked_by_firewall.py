"""The finding `blocked-by-firewall`: a private GKE cluster's firewall closes the server's port."""

import re
from collections.abc import Iterator
from typing import Any

from hookrace.checks.common.failing_calls import FRESH_INSTALL_TIMELINES
from hookrace.checks.common.patches import patch_for_pod, serving_container
from hookrace.checks.common.phrases import join_names, quote_call_error
from hookrace.checks.framework.evidence import Evidence
from hookrace.checks.framework.problems import Patch, Problem
from hookrace.checks.framework.rules import Rule
from hookrace.core.kube import Object
from hookrace.install.plan import Server
from hookrace.lab.probing.blocked_ports import GKE_PORTS, BlockedByFirewall
from hookrace.manifests.pod_templates import pod_spec_of
from hookrace.manifests.strategic_merge import patch_for

RULE = Rule(
    "blocked-by-firewall",
    "warning",
    situations=["cold-start"],
    basis="stand-in",
    description=(
        "By default, the control plane of a private GKE cluster can reach pods only on ports 443 and 10250. The "
        "webhook server listens on a different port."
    ),
    how_detected=(
        "With --platform gke, hookrace imitates the GKE firewall by dropping packets to any other port, and a "
        "webhook call fails."
    ),
    how_to_fix="Serve the webhook on port 10250, or tell your users which port to open in their firewall.",
)

_OPEN_PORT = GKE_PORTS[-1]  # 10250. Unlike 443, a server can bind this port without privileges.
_FIELDS_THAT_SET_A_PORT = ("command", "args", "env")
_FIELDS_THAT_USE_A_PORT = ("ports", "readinessProbe", "livenessProbe", "startupProbe")


@RULE.detects(FRESH_INSTALL_TIMELINES)
def ports_that_gke_closes(evidence: Evidence) -> Iterator[Problem]:
    calls = [call for call in evidence.timeline.events(BlockedByFirewall) if call.platform == "gke"]
    blocked = [(evidence.webhook_with_key(call.key), call) for call in calls]
    for group in evidence.group_by_server(blocked):
        affected, ports = (
            evidence.locate_at_workload(group.webhooks),
            join_names(str(event.port) for event in group.events),
        )
        summary = (
            f"The API server calls the webhook's pods on port {ports}, but the control plane of a private GKE cluster "
            "can reach only ports "
            f"{' and '.join(map(str, GKE_PORTS))}."
        )
        advice = (
            f"Make the server listen on port {_OPEN_PORT}, and set the Service's targetPort to {_OPEN_PORT}. "
            f"Alternatively, tell your users to add a firewall rule from the control plane to TCP port {ports}."
        )
        yield Problem(
            affected,
            f"{summary} With that port blocked, a call failed: {quote_call_error(group.events[0].error)}",
            advice,
            group.events[:3],
            _move_to_open_port(evidence, group.server, {event.port for event in group.events}),
            assumption="GKE's default firewall drops the same packets as hookrace's stand-in for it",
        )


def _move_to_open_port(evidence: Evidence, server: Server | None, ports: set[int]) -> Patch:
    if server is None or server.replaces_external_server:
        return Patch(no_patch_reason="the webhook server's workload is not in your manifests")
    if len(ports) > 1:
        return Patch(
            no_patch_reason=f"the server is called on several blocked ports, and only one can move to {_OPEN_PORT}"
        )
    if pod_spec_of(evidence.workload_of(server)).get("hostNetwork"):
        return Patch(
            no_patch_reason=f"the pod uses hostNetwork, and the kubelet already listens on the node's port {_OPEN_PORT}"
        )
    (port,) = ports
    container, changes = serving_container(evidence, server), {}
    for name in (*_FIELDS_THAT_SET_A_PORT, *_FIELDS_THAT_USE_A_PORT):
        changed = _with_open_port(container.get(name), port)
        if changed != container.get(name):
            changes[name] = changed
    if changes.keys().isdisjoint(_FIELDS_THAT_SET_A_PORT):
        return Patch(
            no_patch_reason=(
                "the port is not set in the container's command, args or env, so it must be changed in the server's "
                "code or configuration file"
            )
        )
    return Patch(
        [patch_for_pod(evidence, server, changes), *_retarget_services(evidence, server, port)],
        f"You must also update anything else that refers to port {port}, such as a NetworkPolicy.",
        is_private=True,  # The patch copies args and env, which may contain secrets.
        old_and_new_port=(port, _OPEN_PORT),
    )


def _retarget_services(evidence: Evidence, server: Server, port: int) -> Iterator[Object]:
    for service in evidence.manifest.of_kind("Service"):
        if service.ref.namespace != server.namespace or service.ref.name not in server.service_names:
            continue
        entries = [entry for entry in service.obj["spec"]["ports"] if entry.get("targetPort", entry["port"]) == port]
        if entries:
            retargeted = [{"port": entry["port"], "targetPort": _OPEN_PORT} for entry in entries]
            yield patch_for(service.obj, {"spec": {"ports": retargeted}})


def _with_open_port(value: Any, port: int) -> Any:
    """Return a copy of a field with `port` replaced, both as a number and in strings like "--port=9443" or ":9443"."""
    if isinstance(value, dict):
        return {key: _with_open_port(item, port) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_open_port(item, port) for item in value]
    if isinstance(value, str):
        return re.sub(rf"(?<![^=: ]){port}(?![^ ])", str(_OPEN_PORT), value)
    return _OPEN_PORT if value == port else value
