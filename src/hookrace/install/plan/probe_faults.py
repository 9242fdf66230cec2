"""Probes of a server's container that the real program could not pass, as far as the input tells."""

import json
import re

from hookrace.core.kube import Object, dig, namespace_of
from hookrace.install.plan.called_ports import Route
from hookrace.install.plan.draft import Draft
from hookrace.install.plan.model import FailingProbe
from hookrace.install.plan.names import differ_by_a_typo
from hookrace.manifests.pod_templates import pod_of

_HEALTH = re.compile(r"health|probe|ready|live")


def wrong_scheme(route: Route, name: str, port: int, served: str) -> FailingProbe:
    return FailingProbe(
        route.workload.ref,
        name,
        f"Its {name} does not use {served}, which port {port} must speak.",
        f"Set the {name}'s scheme to {served}, or point it at another port.",
        f"the server speaks only {served} on port {port}",
    )


def misspelt_port(draft: Draft, route: Route, name: str, port: int | str) -> FailingProbe | None:
    """A program may have a health port by default, so a probe is believed unless it just misses a known port."""
    if not isinstance(port, int) or port == route.port or _times_named(draft, route, port) > 1:
        return None
    known = [route.port, *_health_ports(draft, route)]
    if not (meant := next((one for one in known if differ_by_a_typo(str(one), str(port), characters=1)), None)):
        return None
    return FailingProbe(
        route.workload.ref,
        name,
        f"Its {name} dials port {port}, which nothing else in the input names. The container has port {meant}.",
        f"Set the {name}'s port to {meant}. If the server does listen on {port}, declare that containerPort.",
        f"the server does not listen on port {port}",
    )


def _health_ports(draft: Draft, route: Route) -> list[int]:
    """Those that are declared under such a name, or that a probe and something else agree on."""
    declared: list[Object] = route.container.get("ports", [])
    probed = [
        dig(route.container, probe, check, "port")
        for probe in ("readinessProbe", "livenessProbe", "startupProbe")
        for check in ("httpGet", "tcpSocket")
    ]
    return [
        *(port["containerPort"] for port in declared if _HEALTH.search(port.get("name", ""))),
        *(port for port in probed if isinstance(port, int) and _times_named(draft, route, port) > 1),
    ]


def _times_named(draft: Draft, route: Route, port: int) -> int:
    """In the server's pod, and in the ConfigMaps and Services of its namespace."""
    beside = [obj for obj in draft.objects("ConfigMap", "Service") if namespace_of(obj) == route.namespace]
    text = json.dumps([pod_of(route.workload.obj), *beside], default=str)
    return len(re.findall(rf"(?<!\d){port}(?!\d)", text))
