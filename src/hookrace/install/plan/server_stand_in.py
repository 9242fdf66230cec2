"""The stand-in for a container that is called: the toy, on its ports and with its probes' timing."""

import math
import posixpath
from collections.abc import Sequence

from hookrace.core.kube import Object, dig, name_of
from hookrace.core.labels import MOUNTS
from hookrace.install import toy
from hookrace.install.lifecycle_settings import pre_stop_seconds, shutdown_delay
from hookrace.install.plan import probe_faults
from hookrace.install.plan.called_ports import Route
from hookrace.install.plan.draft import Draft
from hookrace.install.plan.model import Credentials, Listener, StandIn
from hookrace.install.plan.mounts import mounts_of
from hookrace.manifests.pod_templates import port_number

_PROBES = ("readinessProbe", "livenessProbe", "startupProbe")
_CHECKS = ("exec", "grpc", "httpGet", "tcpSocket")
# The toy opens no port until it has a certificate, and the kubelet can take 90 s to refresh a mounted Secret.
_CERTIFICATE_SECONDS = 120


def serving(draft: Draft, routes: Sequence[tuple[Route, Credentials]]) -> StandIn:
    """The routes are those of one container."""
    first, overrides = routes[0][0], draft.overrides
    listeners: list[Listener] = []
    volumes: list[Object] = []
    for route, credentials in routes:
        paths = [path for each in mounts_of(route) if each.secret == credentials.secret for path in each.paths]
        if credentials.secret and not paths:  # the real one reads it through the API
            volumes.append({"name": f"hookrace-{route.port}", "secret": {"secretName": credentials.secret}})
            paths = [f"/{volumes[-1]['name']}"]
        paths = [MOUNTS + posixpath.normpath(f"/{each.lstrip('/')}") for each in paths]
        guessed = {
            draft.undeclared[each.service]
            for each in route.callers
            if each.service in draft.undeclared and each.service
        }
        listeners += [Listener(port, route.hosts, paths) for port in (route.port, *sorted(guessed))]
    schemes = {each.port: "HTTPS" for each in listeners}
    fields = _probes(draft, first, schemes)
    fields["volumeMounts"] = [{"name": each["name"], "mountPath": f"/{each['name']}"} for each in volumes]
    if hook := _pre_stop(draft, first):
        fields["lifecycle"] = {"preStop": hook}
    for_health = {port: scheme for port, scheme in schemes.items() if all(port != each.port for each in listeners)}
    is_rebuilt = f"{first.namespace}/{name_of(first.workload.obj)}" in overrides.serve_only_their_own
    flags = toy.flags(
        mode="allow",
        tls_health_port=[port for port, scheme in for_health.items() if scheme == "HTTPS"],
        health_port=[port for port, scheme in for_health.items() if scheme != "HTTPS"],
        startup_delay=overrides.delay_for(real=False),
        shutdown_delay=f"{delay:g}" if (delay := shutdown_delay(first.container)) else None,
        **(_its_own([route for route, _ in routes]) if is_rebuilt else {}),
    )
    return StandIn(first.workload, first.container, False, listeners, flags, fields, volumes)


def _its_own(routes: Sequence[Route]) -> dict[str, list[str]]:
    callers = [each for route in routes for each in route.callers if each.key]
    paths = {dig(each.client, "service", "path") or "/" for each in callers}
    versions = {
        version
        for each in callers
        for version in each.spec.get("admissionReviewVersions") or each.spec.get("conversionReviewVersions", [])
    }
    return {"path": sorted(paths), "review_version": sorted(versions)}


def _probes(draft: Draft, route: Route, schemes: dict[int, str]) -> Object:
    names = [name for name in _PROBES if name in route.container]
    # A TCP probe is content with either scheme, so HTTP probes choose first.
    names.sort(key=lambda name: "httpGet" not in route.container[name])
    probes = {name: _probe(draft, route, name, schemes) for name in names}
    for name, probe in probes.items():
        if draft.overrides.prompt and name != "livenessProbe":
            patience = (probe.get("periodSeconds") or 10) * (probe.get("failureThreshold") or 3)
            probe |= {"initialDelaySeconds": 0, "periodSeconds": 1, "successThreshold": 1, "failureThreshold": patience}
    _allow_slow_start(draft, route, probes)
    return probes


def _probe(draft: Draft, route: Route, name: str, schemes: dict[int, str]) -> Object:
    written: Object = route.container[name]
    timing = {key: value for key, value in written.items() if key not in _CHECKS}
    socket = written.get("httpGet") or written.get("tcpSocket")
    if not socket:
        draft.note(route.workload.obj, f"its {name} dials port {route.port} instead of running its own check")
        return timing | {"tcpSocket": {"port": route.port}}
    scheme = socket.get("scheme", "HTTP")
    if misspelt := probe_faults.misspelt_port(draft, route, name, socket["port"]):
        draft.failing_probes.append(misspelt)
    elif port := port_number(route.container, socket["port"]):
        served = schemes.setdefault(port, scheme)
        if "httpGet" in written and served != scheme:
            draft.failing_probes.append(probe_faults.wrong_scheme(route, name, port, served))
    # Its host is left out, since the kubelet would dial that from the node.
    if "tcpSocket" in written:
        return timing | {"tcpSocket": {"port": socket["port"]}}
    return timing | {"httpGet": {"port": socket["port"], "scheme": scheme}}


def _allow_slow_start(draft: Draft, route: Route, probes: Object) -> None:
    needed = math.ceil(draft.overrides.delay_for(real=False)) + _CERTIFICATE_SECONDS
    name = "startupProbe" if "startupProbe" in probes else "livenessProbe"
    probe = probes.get(name, {})
    period, failures = probe.get("periodSeconds") or 10, probe.get("failureThreshold") or 3
    if not probe or probe.get("initialDelaySeconds", 0) + (failures - 1) * period >= needed:
        return
    if name == "startupProbe":
        probe["failureThreshold"] = math.ceil(needed / period) + 1  # a longer delay would hold back readiness
    else:
        probe["initialDelaySeconds"] = needed
    draft.note(route.workload.obj, f"its {name} allows {needed} s, so that it does not kill the stand-in as it starts")


def _pre_stop(draft: Draft, route: Route) -> Object | None:
    workload = route.workload.obj
    if dig(route.container, "lifecycle", "postStart"):
        draft.note(workload, "its postStart hook is not run")
    hook: Object | None = dig(route.container, "lifecycle", "preStop")
    if not hook or "sleep" in hook:
        return hook and {"sleep": hook["sleep"]}
    if seconds := pre_stop_seconds(route.container):
        draft.note(workload, f"its preStop hook is the stand-in's own sleep of {seconds:g} s")
        return {"exec": {"command": [*toy.RUN, "sleep", f"{seconds:g}"]}}
    draft.note(workload, "its preStop hook is not run, because how long it takes is not known")
    return None
