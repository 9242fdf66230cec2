"""The finding `blocked-by-firewall`."""

import re
from collections.abc import Iterator
from typing import Any

from hookrace.checks.findings import common_patches
from hookrace.checks.findings.common_patches import Fix
from hookrace.checks.findings.evidence import Case, listed, short
from hookrace.checks.findings.meaning import Meaning
from hookrace.core import events
from hookrace.core.result import Finding, Severity
from hookrace.install.firewall import GKE_PORTS
from hookrace.install.plan import Server
from hookrace.manifests.pod_templates import pod_of
from hookrace.manifests.strategic_merge import patch_for

MEANING = Meaning(
    "cold-start",
    "The control plane of a private GKE cluster reaches pods only on ports 443 and 10250. This server uses another.",
    "With --platform gke, a stand-in for the firewall drops the other packets, and a real call fails.",
    "Serve on port 10250, or tell your users which port to open.",
)
_MAY_NAME_IT = ("command", "args", "env", "ports", "readinessProbe", "livenessProbe", "startupProbe")
_ONLY_THERE = "It matters only there, and is tested with --platform gke."


def find(case: Case) -> Iterator[Finding]:
    for harm in case.by_server((case.webhook("", [each.key]), each) for each in case.timeline.of(events.Firewalled)):
        ports, error = listed(str(each.port) for each in harm.events), harm.events[0].error
        summary = (
            f"Its pods are called on port {ports}, but the control plane of a private GKE cluster reaches only "
            f"{' and '.join(map(str, GKE_PORTS))}. "
        )
        summary += f"With the others closed, a call failed: {short(error)}" if error else _ONLY_THERE
        fix = (
            f"Have the server listen on {GKE_PORTS[-1]}, and target that from its Service. "
            f"Or tell your users to add a firewall rule from the control plane to TCP port {ports}."
        )
        assumption = "a stand-in for GKE's default firewall dropped the packets" if error else None
        severity: Severity = "warning" if error else "info"
        finding = case.finding(
            "blocked-by-firewall", severity, harm.webhooks, summary, fix, harm.events[:3], assumption, at_server=True
        )
        if not error:
            yield finding.model_copy(update={"basis": "read"})
            continue
        fix_it = _on_an_open_port(case, case.server(harm.webhooks[0]), {each.port for each in harm.events})
        finding = common_patches.with_fix(case, finding, fix_it)
        finding.moves_port = (harm.events[0].port, GKE_PORTS[-1]) if finding.patch else None
        yield finding.model_copy(update={"patch": None, "private_patch": finding.patch})  # it has all the arguments


def _on_an_open_port(case: Case, server: Server | None, ports: set[int]) -> Fix:
    if server is None or server.added or len(ports) > 1:
        return Fix(why_none="it is not one port of one server in the input")
    if pod_of(common_patches.workload_of(case, server)).get("hostNetwork"):
        return Fix(why_none=f"it is on the host's network, where the kubelet has port {GKE_PORTS[-1]}")
    (port,), container = ports, common_patches.container_of(case, server)
    moved = {key: new for key in _MAY_NAME_IT if (new := _moved(container.get(key), port)) != container.get(key)}
    if not moved.keys() & {"command", "args", "env"}:
        return Fix(why_none="no argument or variable sets its port, so the change is in its program or its settings")
    patches = [common_patches.on_the_pod(case, server, moved)]
    for each in case.written.of_kind("Service"):
        if each.ref.namespace == server.namespace and each.ref.name in server.services:
            own = [one for one in each.obj["spec"]["ports"] if one.get("targetPort", one["port"]) == port]
            change = [{"port": one["port"], "targetPort": GKE_PORTS[-1]} for one in own]
            patches += [patch_for(each.obj, {"spec": {"ports": change}})] if change else []
    return Fix(patches, f"Whatever else names port {port}, such as a NetworkPolicy, must be changed too.")


def _moved(value: Any, port: int) -> Any:
    if isinstance(value, dict):
        return {key: _moved(each, port) for key, each in value.items()}
    if isinstance(value, list):
        return [_moved(each, port) for each in value]
    if isinstance(value, str):
        return re.sub(rf"(?<![^=: ]){port}(?![^ ])", str(GKE_PORTS[-1]), value)
    return GKE_PORTS[-1] if value == port else value
