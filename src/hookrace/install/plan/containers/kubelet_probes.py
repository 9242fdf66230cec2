"""Copies a server's readiness, liveness and startup probes to its stand-in, with the same ports, schemes and timing."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from hookrace.core.kube import Object
from hookrace.install.plan.containers.probe_faults import misspelt_probe_port
from hookrace.install.plan.model import FailingProbe, Overrides, WrongProbeScheme
from hookrace.install.plan.wiring.serving_ports import ServingPort
from hookrace.install.plan.workloads import KUBELET_PROBES
from hookrace.manifests.manifest import Manifest
from hookrace.manifests.pod_templates import port_number

_HANDLERS = ("exec", "grpc", "httpGet", "tcpSocket")
_DEFAULT_PERIOD, _DEFAULT_FAILURE_THRESHOLD = 10, 3
# How long a stand-in may wait for its certificate. It opens no port until it has one, and the kubelet can take 90 s to
# refresh a mounted Secret.
_CERTIFICATE_WAIT_SECONDS = 120


@dataclass(frozen=True)
class StandInProbes:
    """The probes of a stand-in, and what it must serve to pass them."""

    probes: Mapping[str, Object]  # By the container's field, such as readinessProbe.
    health_ports: Mapping[int, str]  # HTTP or HTTPS, for each probed port that serves no webhook.
    failing_probes: Sequence[FailingProbe]  # The probes that the real container would fail too.
    changes: Sequence[str]  # For the user: how the probes differ from the real ones.


def plan_probes(
    manifest: Manifest, serving_port: ServingPort, webhook_ports: Sequence[int], overrides: Overrides
) -> StandInProbes:
    schemes = dict.fromkeys(webhook_ports, "HTTPS")
    probes: dict[str, Object] = {}
    failing: list[FailingProbe] = []
    changes = []
    # Handle httpGet probes first: they determine a port's scheme, while a tcpSocket probe works with either scheme.
    names = [name for name in KUBELET_PROBES if name in serving_port.container]
    for name in sorted(names, key=lambda name: "httpGet" not in serving_port.container[name]):
        original = serving_port.container[name]
        probes[name] = _timing(name, original, overrides) | _handler(original, serving_port.number)
        target = original.get("httpGet") or original.get("tcpSocket")
        if not target:
            changes.append(f"its {name} is replaced by a TCP check of port {serving_port.number}")
        elif misspelt := misspelt_probe_port(manifest, serving_port, name, target["port"]):
            failing.append(misspelt)
        elif port := port_number(serving_port.container, target["port"]):
            scheme = target.get("scheme", "HTTP")
            served_scheme = schemes.setdefault(port, scheme)
            if "httpGet" in original and served_scheme != scheme:
                failing.append(WrongProbeScheme(serving_port.workload.ref, name, port, served_scheme))

    startup_seconds = math.ceil(overrides.startup_delay_for(runs_real_image=False)) + _CERTIFICATE_WAIT_SECONDS
    restarting_probe = "startupProbe" if "startupProbe" in probes else "livenessProbe"
    if restarting_probe in probes and _seconds_until_restart(probes[restarting_probe]) < startup_seconds:
        probes[restarting_probe] = _with_startup_allowance(restarting_probe, probes[restarting_probe], startup_seconds)
        changes.append(
            f"its {restarting_probe} is extended to {startup_seconds} s, so that the kubelet does not restart the "
            "stand-in while it starts"
        )
    health_ports = {port: scheme for port, scheme in schemes.items() if port not in webhook_ports}
    return StandInProbes(probes, health_ports, failing, changes)


def _timing(name: str, original: Object, overrides: Overrides) -> Object:
    timing = {key: value for key, value in original.items() if key not in _HANDLERS}
    if overrides.prompt and name != "livenessProbe":
        # Probe every second, but keep the total time until the probe counts as failed.
        seconds = _period(original) * _failure_threshold(original)
        timing |= {"initialDelaySeconds": 0, "periodSeconds": 1, "successThreshold": 1, "failureThreshold": seconds}
    return timing


def _handler(original: Object, webhook_port: int) -> Object:
    """Return the stand-in's probe handler. `host` is dropped, because the kubelet would connect to it from the node."""
    target = original.get("httpGet") or original.get("tcpSocket")
    if not target:
        return {"tcpSocket": {"port": webhook_port}}
    if "tcpSocket" in original:
        return {"tcpSocket": {"port": target["port"]}}
    return {"httpGet": {"port": target["port"], "scheme": target.get("scheme", "HTTP")}}


def _seconds_until_restart(probe: Object) -> int:
    return int(probe.get("initialDelaySeconds", 0) + (_failure_threshold(probe) - 1) * _period(probe))


def _with_startup_allowance(name: str, probe: Object, seconds: int) -> Object:
    if name == "startupProbe":  # Raise failureThreshold, because a longer initial delay would also delay readiness.
        return probe | {"failureThreshold": math.ceil(seconds / _period(probe)) + 1}
    return probe | {"initialDelaySeconds": seconds}


def _period(probe: Object) -> int:
    return int(probe.get("periodSeconds") or _DEFAULT_PERIOD)


def _failure_threshold(probe: Object) -> int:
    return int(probe.get("failureThreshold") or _DEFAULT_FAILURE_THRESHOLD)
