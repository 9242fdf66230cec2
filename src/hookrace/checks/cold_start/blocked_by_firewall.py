"""The finding `blocked-by-firewall`: a private GKE cluster's firewall closes the server's port."""

import re
from collections.abc import Iterator
from typing import Any

from hookrace.checks.common.failing_calls import OWN_INSTALL
from hookrace.checks.common.patches import patch_for_pod, serving_container, workload_of
from hookrace.checks.common.phrases import join_names, quote_call_error
from hookrace.checks.framework.evidence import Evidence
from hookrace.checks.framework.problems import Patch, Problem
from hookrace.checks.framework.rules import Rule
from hookrace.core import events
from hookrace.core.kube import Object
from hookrace.install.firewall import GKE_PORTS
from hookrace.install.plan import Server
from hookrace.manifests.pod_templates import pod_of
from hookrace.manifests.strategic_merge import patch_for

RULE = Rule(
    "blocked-by-firewall",
    "warning",
    situations=["cold-start"],
    basis="stand-in",
    means=(
        "The control plane of a private GKE cluster reaches pods only on ports 443 and 10250. This server uses another."
    ),
    shown="With --platform gke, a stand-in for the firewall drops the other packets, and a real call fails.",
    fix="Serve on port 10250, or tell your users which port to open.",
)

_OPEN_PORT = GKE_PORTS[-1]
_FIELDS_THAT_SET_A_PORT = ("command", "args", "env")
_FIELDS_THAT_USE_A_PORT = ("ports", "readinessProbe", "livenessProbe", "startupProbe")


@RULE.detects(OWN_INSTALL)
def ports_that_gke_closes(evidence: Evidence) -> Iterator[Problem]:
    """With --platform gke a real call was dropped. Without that flag the port is only reported, as info."""
    blocked = [(evidence.webhook_with_key(event.key), event) for event in evidence.timeline.events(events.Firewalled)]
    for group in evidence.group_by_server(blocked):
        affected, ports = evidence.at_server(group.webhooks), join_names(str(event.port) for event in group.events)
        summary = (
            f"Its pods are called on port {ports}, but the control plane of a private GKE cluster reaches only "
            f"{' and '.join(map(str, GKE_PORTS))}."
        )
        advice = (
            f"Have the server listen on {_OPEN_PORT}, and target that from its Service. "
            f"Or tell your users to add a firewall rule from the control plane to TCP port {ports}."
        )
        if error := group.events[0].error:
            yield Problem(
                affected,
                f"{summary} With the others closed, a call failed: {quote_call_error(error)}",
                advice,
                group.events[:3],
                _move_to_open_port(evidence, group.server, {event.port for event in group.events}),
                assumption="a stand-in for GKE's default firewall dropped the packets",
            )
        else:  # The firewall's stand-in was not switched on.
            summary += " It matters only there, and is tested with --platform gke."
            yield Problem(affected, summary, advice, group.events[:3], severity="info", basis="read")


def _move_to_open_port(evidence: Evidence, server: Server | None, ports: set[int]) -> Patch:
    if server is None or server.added or len(ports) > 1:
        return Patch(why_none="it is not one port of one server in the input")
    if pod_of(workload_of(evidence, server)).get("hostNetwork"):
        return Patch(why_none=f"it is on the host's network, where the kubelet has port {_OPEN_PORT}")
    (port,) = ports
    container, changes = serving_container(evidence, server), {}
    for name in (*_FIELDS_THAT_SET_A_PORT, *_FIELDS_THAT_USE_A_PORT):
        changed = _with_open_port(container.get(name), port)
        if changed != container.get(name):
            changes[name] = changed
    if changes.keys().isdisjoint(_FIELDS_THAT_SET_A_PORT):
        return Patch(why_none="no argument or variable sets its port, so the change is in its program or its settings")
    return Patch(
        [patch_for_pod(evidence, server, changes), *_retarget_services(evidence, server, port)],
        f"Whatever else names port {port}, such as a NetworkPolicy, must be changed too.",
        is_private=True,  # It repeats all of the container's arguments and variables.
        moves_port=(port, _OPEN_PORT),
    )


def _retarget_services(evidence: Evidence, server: Server, port: int) -> Iterator[Object]:
    for service in evidence.manifest.of_kind("Service"):
        if service.ref.namespace != server.namespace or service.ref.name not in server.services:
            continue
        entries = [entry for entry in service.obj["spec"]["ports"] if entry.get("targetPort", entry["port"]) == port]
        if entries:
            retargeted = [{"port": entry["port"], "targetPort": _OPEN_PORT} for entry in entries]
            yield patch_for(service.obj, {"spec": {"ports": retargeted}})


def _with_open_port(value: Any, port: int) -> Any:
    """Return a copy of a field in which the port is replaced, as a number or as in "--port=9443" and ":9443"."""
    if isinstance(value, dict):
        return {key: _with_open_port(item, port) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_open_port(item, port) for item in value]
    if isinstance(value, str):
        return re.sub(rf"(?<![^=: ]){port}(?![^ ])", str(_OPEN_PORT), value)
    return _OPEN_PORT if value == port else value
