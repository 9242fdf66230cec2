"""Gives a server's stand-in the kubelet probes of the real container: the same ports, schemes and timing."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from hookrace.core.kube import Object
from hookrace.install.plan.containers.probe_faults import misspelt_probe_port
from hookrace.install.plan.model import FailingProbe, Overrides, WrongProbeScheme
from hookrace.install.plan.wiring.routes import Route
from hookrace.install.plan.workloads import KUBELET_PROBES
from hookrace.manifests.manifest import Manifest
from hookrace.manifests.pod_templates import port_number

_HANDLERS = ("exec", "grpc", "httpGet", "tcpSocket")
_DEFAULT_PERIOD, _DEFAULT_FAILURE_THRESHOLD = 10, 3
# The toy opens no port until it has a certificate, and the kubelet can take 90 s to refresh a mounted Secret.
_CERTIFICATE_SECONDS = 120


@dataclass(frozen=True)
class StandInProbes:
    """The probes of a stand-in, and what it must serve to pass them."""

    probes: Mapping[str, Object]  # By the container's field, such as readinessProbe.
    health_ports: Mapping[int, str]  # HTTP or HTTPS, for each probed port that serves no webhook.
    failing: Sequence[FailingProbe]
    changes: Sequence[str]  # For the user: how the probes differ from the real ones.


def plan_probes(manifest: Manifest, route: Route, webhook_ports: Sequence[int], overrides: Overrides) -> StandInProbes:
    schemes = dict.fromkeys(webhook_ports, "HTTPS")
    probes: dict[str, Object] = {}
    failing: list[FailingProbe] = []
    changes = []
    # A TCP probe is content with either scheme, so the HTTP probes choose the scheme of a port first.
    names = [name for name in KUBELET_PROBES if name in route.container]
    for name in sorted(names, key=lambda name: "httpGet" not in route.container[name]):
        written = route.container[name]
        probes[name] = _timing(name, written, overrides) | _handler(written, route.port)
        target = written.get("httpGet") or written.get("tcpSocket")
        if not target:
            changes.append(f"its {name} dials port {route.port} instead of running its own check")
        elif misspelt := misspelt_probe_port(manifest, route, name, target["port"]):
            failing.append(misspelt)
        elif port := port_number(route.container, target["port"]):
            scheme = target.get("scheme", "HTTP")
            served_scheme = schemes.setdefault(port, scheme)
            if "httpGet" in written and served_scheme != scheme:
                failing.append(WrongProbeScheme(route.workload.ref, name, port, served_scheme))

    startup_seconds = math.ceil(overrides.delay_for(real=False)) + _CERTIFICATE_SECONDS
    killer = "startupProbe" if "startupProbe" in probes else "livenessProbe"
    if killer in probes and _seconds_until_restart(probes[killer]) < startup_seconds:
        probes[killer] = _allowing(killer, probes[killer], startup_seconds)
        changes.append(f"its {killer} allows {startup_seconds} s, so that it does not kill the stand-in as it starts")
    health_ports = {port: scheme for port, scheme in schemes.items() if port not in webhook_ports}
    return StandInProbes(probes, health_ports, failing, changes)


def _timing(name: str, written: Object, overrides: Overrides) -> Object:
    timing = {key: value for key, value in written.items() if key not in _HANDLERS}
    if overrides.prompt and name != "livenessProbe":
        # Probe every second, and give up after as many seconds as before.
        seconds = _period(written) * _failure_threshold(written)
        timing |= {"initialDelaySeconds": 0, "periodSeconds": 1, "successThreshold": 1, "failureThreshold": seconds}
    return timing


def _handler(written: Object, webhook_port: int) -> Object:
    """The probe's `host` is left out, since the kubelet would dial that from the node."""
    target = written.get("httpGet") or written.get("tcpSocket")
    if not target:
        return {"tcpSocket": {"port": webhook_port}}
    if "tcpSocket" in written:
        return {"tcpSocket": {"port": target["port"]}}
    return {"httpGet": {"port": target["port"], "scheme": target.get("scheme", "HTTP")}}


def _seconds_until_restart(probe: Object) -> int:
    return int(probe.get("initialDelaySeconds", 0) + (_failure_threshold(probe) - 1) * _period(probe))


def _allowing(name: str, probe: Object, seconds: int) -> Object:
    if name == "startupProbe":  # A longer initial delay would hold back readiness too.
        return probe | {"failureThreshold": math.ceil(seconds / _period(probe)) + 1}
    return probe | {"initialDelaySeconds": seconds}


def _period(probe: Object) -> int:
    return int(probe.get("periodSeconds") or _DEFAULT_PERIOD)


def _failure_threshold(probe: Object) -> int:
    return int(probe.get("failureThreshold") or _DEFAULT_FAILURE_THRESHOLD)
