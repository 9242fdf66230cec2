"""The toy server's container, shaped like the one that it replaces."""

import math

from hookrace.kube import Object, dig, name_of
from hookrace.subject import toy
from hookrace.subject.adapt.conduct import pre_stop_seconds, shutdown_delay
from hookrace.subject.adapt.draft import Draft
from hookrace.subject.adapt.pods import port_number
from hookrace.subject.adapt.routing import Route

VOLUME = "hookrace-tls"
_FOLDER = "/hookrace-tls"
_PROBES = ("readinessProbe", "livenessProbe", "startupProbe")
# The toy opens no port until it has a certificate, and the kubelet can take 90 s to refresh a mounted Secret.
_CERTIFICATE_SECONDS = 120


def stand_in_for(draft: Draft, route: Route, ports: list[Object]) -> Object:
    original = route.container
    kept: Object = {"ports": ports, "volumeMounts": [{"name": VOLUME, "mountPath": _FOLDER, "readOnly": True}]}
    schemes = dict.fromkeys(route.ports, "HTTPS")
    probes = {name: original[name] for name in _PROBES if name in original}
    # A TCP probe is content with either scheme, so HTTP probes choose first.
    for name in sorted(probes, key=lambda name: "httpGet" not in probes[name]):
        kept[name] = _probe(draft, route, name, schemes)
    if draft.overrides.prompt:
        _probe_at_once(draft, route, kept)
    _allow_slow_start(draft, route, kept)
    if hook := _pre_stop(draft, route):
        kept["lifecycle"] = {"preStop": hook}
    for_health = {port: scheme for port, scheme in schemes.items() if port not in route.ports}
    stand_in = toy.container(
        original["name"],
        "webhook",
        cert=f"{_FOLDER}/tls.crt",
        key=f"{_FOLDER}/tls.key",
        mode="allow",
        **_its_own(route)
        if f"{route.namespace}/{name_of(route.workload.obj)}" in draft.overrides.serve_only_their_own
        else {},
        port=route.ports,
        tls_health_port=[port for port, scheme in for_health.items() if scheme == "HTTPS"],
        health_port=[port for port, scheme in for_health.items() if scheme != "HTTPS"],
        startup_delay=draft.overrides.delay_for(real=False),
        shutdown_delay=f"{delay:g}" if (delay := shutdown_delay(original)) else None,
    )
    return toy.restricted(stand_in) | kept


def _its_own(route: Route) -> dict[str, list[str]]:
    conversions = [crd["spec"]["conversion"]["webhook"] for crd in route.conversions]
    callers = [*(each.spec for each in route.webhooks), *conversions]
    paths = {dig(each, "clientConfig", "service", "path") or "/" for each in callers}
    versions = {
        version
        for each in callers
        for version in each.get("admissionReviewVersions") or each.get("conversionReviewVersions", [])
    }
    return {"path": sorted(paths), "review_version": sorted(versions)}


def lowest_port(stand_in: Object) -> int:
    flags = (each.partition("=") for each in stand_in["args"])
    return min(int(value) for flag, _, value in flags if flag.endswith("-port"))


def _probe(draft: Draft, route: Route, name: str, schemes: dict[int, str]) -> Object:
    probe: Object = route.container[name]
    socket = probe.get("httpGet") or probe.get("tcpSocket")
    if socket and (port := port_number(route.container, socket["port"])):
        socket.pop("host", None)
        wanted = socket.get("scheme", "HTTP")
        if schemes.setdefault(port, wanted) != wanted and "httpGet" in probe:
            socket["scheme"] = schemes[port]
            draft.note(route.workload.obj, f"its {name} uses {schemes[port]}, as the stand-in does on port {port}")
        return probe
    draft.note(route.workload.obj, f"its {name} dials port {route.ports[0]} instead of running its own check")
    timing = {key: value for key, value in probe.items() if key not in ("exec", "grpc", "httpGet", "tcpSocket")}
    # Python can take over the default second to start on a busy node.
    return timing | {"exec": {"command": [*toy.RUN, "dial", str(route.ports[0])]}, "timeoutSeconds": 5}


def _probe_at_once(draft: Draft, route: Route, stand_in: Object) -> None:
    for name in (each for each in ("readinessProbe", "startupProbe") if each in stand_in):
        probe = stand_in[name]
        patience = (probe.get("periodSeconds") or 10) * (probe.get("failureThreshold") or 3)
        probe |= {"initialDelaySeconds": 0, "periodSeconds": 1, "successThreshold": 1, "failureThreshold": patience}
        draft.note(route.workload.obj, f"its {name} runs each second from the start")


def _allow_slow_start(draft: Draft, route: Route, stand_in: Object) -> None:
    needed = math.ceil(draft.overrides.delay_for(real=False)) + _CERTIFICATE_SECONDS
    name = "startupProbe" if "startupProbe" in stand_in else "livenessProbe"
    probe = stand_in.get(name, {})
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
        draft.note(workload, "its postStart hook is removed")
    hook: Object | None = dig(route.container, "lifecycle", "preStop")
    if not hook or "sleep" in hook:
        return hook
    if seconds := pre_stop_seconds(route.container):
        draft.note(workload, f"its preStop hook is the stand-in's own sleep of {seconds:g} s")
        return {"exec": {"command": [*toy.RUN, "sleep", f"{seconds:g}"]}}
    draft.note(workload, "its preStop hook is removed, because how long it takes is not known")
    return None
