"""The toy server's container, shaped like the one that it replaces."""

import math
import re

from hookrace.kube import Object, dig
from hookrace.machine import pod_image
from hookrace.subject.adapt.install import Draft
from hookrace.subject.adapt.pods import command_line, port_number
from hookrace.subject.adapt.routing import Server

VOLUME = "hookrace-tls"
_FOLDER = "/hookrace-tls"
_RUN = ("python3", "-m", "webhook_server")
_PROBES = ("readinessProbe", "livenessProbe", "startupProbe")
# The toy opens no port until it has a certificate, and the kubelet can take 90 s to refresh a mounted Secret.
_CERTIFICATE_SECONDS = 120
_DURATION = r"(\d+(?:\.\d+)?)(ms|m|s|)(?![\w.])"


def toy_container(draft: Draft, server: Server, ports: list[Object]) -> Object:
    original = server.container
    toy: Object = {"name": original["name"], "image": draft.toy_image, "imagePullPolicy": "Never", "ports": ports}
    schemes = dict.fromkeys(server.ports, "HTTPS")
    probes = {name: original[name] for name in _PROBES if name in original}
    # A TCP probe is content with either scheme, so HTTP probes choose first.
    for name in sorted(probes, key=lambda name: "httpGet" not in probes[name]):
        toy[name] = _probe(draft, server, name, schemes)
    _allow_slow_start(draft, server, toy)
    args = ["--cert", f"{_FOLDER}/tls.crt", "--key", f"{_FOLDER}/tls.key", "--mode", "allow", "--readiness", "tls"]
    for port, scheme in schemes.items():
        flag = "--port" if port in server.ports else "--tls-health-port" if scheme == "HTTPS" else "--health-port"
        args += [flag, str(port)]
    args += ["--startup-delay", f"{draft.startup_delay:g}"]
    if delay := _seconds(r"-shutdown-delay(?:-duration)?[= ]", command_line(original)):
        args += ["--shutdown-delay", delay]
    if hook := _pre_stop(draft, server):
        toy["lifecycle"] = {"preStop": hook}
    return toy | {
        "command": [*_RUN, "webhook"],
        "args": args,
        "volumeMounts": [{"name": VOLUME, "mountPath": _FOLDER, "readOnly": True}],
        # No CPU limit: a small one would slow Python's start and its answers, and be blamed on the user.
        "resources": {"requests": {"cpu": "10m", "memory": "32Mi"}, "limits": {"memory": "128Mi"}},
        "securityContext": pod_image.security_context(),
    }


def lowest_port(toy: Object) -> int:
    args = toy["args"]
    return min(int(args[at + 1]) for at, flag in enumerate(args) if flag.endswith("-port"))


def _probe(draft: Draft, server: Server, name: str, schemes: dict[int, str]) -> Object:
    probe: Object = server.container[name]
    socket = probe.get("httpGet") or probe.get("tcpSocket")
    if socket and (port := port_number(server.container, socket["port"])):
        socket.pop("host", None)
        wanted = socket.get("scheme", "HTTP")
        if schemes.setdefault(port, wanted) != wanted and "httpGet" in probe:
            socket["scheme"] = schemes[port]
            draft.note(server.workload.obj, f"its {name} uses {schemes[port]}, as the stand-in does on port {port}")
        return probe
    draft.note(server.workload.obj, f"its {name} dials port {server.ports[0]} instead of running its own check")
    timing = {key: value for key, value in probe.items() if key not in ("exec", "grpc", "httpGet", "tcpSocket")}
    # Python can take over the default second to start on a busy node.
    return timing | {"exec": {"command": [*_RUN, "dial", str(server.ports[0])]}, "timeoutSeconds": 5}


def _allow_slow_start(draft: Draft, server: Server, toy: Object) -> None:
    needed = math.ceil(draft.startup_delay) + _CERTIFICATE_SECONDS
    name = "startupProbe" if "startupProbe" in toy else "livenessProbe"
    probe = toy.get(name, {})
    period, failures = probe.get("periodSeconds") or 10, probe.get("failureThreshold") or 3
    if not probe or probe.get("initialDelaySeconds", 0) + (failures - 1) * period >= needed:
        return
    if name == "startupProbe":
        probe["failureThreshold"] = math.ceil(needed / period) + 1  # a longer delay would hold back readiness
    else:
        probe["initialDelaySeconds"] = needed
    draft.note(server.workload.obj, f"its {name} allows {needed} s, so that it does not kill the stand-in as it starts")


def _pre_stop(draft: Draft, server: Server) -> Object | None:
    workload = server.workload.obj
    if dig(server.container, "lifecycle", "postStart"):
        draft.note(workload, "its postStart hook is removed")
    hook: Object | None = dig(server.container, "lifecycle", "preStop")
    if not hook or "sleep" in hook:
        return hook
    if seconds := _seconds(r"\bsleep\s+", " ".join(dig(hook, "exec", "command", default=[]))):
        draft.note(workload, f"its preStop hook is the stand-in's own sleep of {seconds} s")
        return {"exec": {"command": [*_RUN, "sleep", seconds]}}
    draft.note(workload, "its preStop hook is removed, because how long it takes is not known")
    return None


def _seconds(prefix: str, text: str) -> str | None:
    found = re.search(prefix + _DURATION, text)
    return f"{float(found[1]) * {'ms': 0.001, 'm': 60}.get(found[2], 1):g}" if found else None
