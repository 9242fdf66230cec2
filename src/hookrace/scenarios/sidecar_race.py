"""HyperShift runs its identity webhook inside the API server's pod, where it must start second (OCPBUGS-83790)."""

import base64

from hookrace import Choice, Lab, Seconds, scenario
from hookrace.kube import Object
from hookrace.lab.lab import rig_of
from hookrace.lab.pki import Authority
from hookrace.lab.rig import DeadlineMissed
from hookrace.lab.static_pod import SIDECAR_FOLDER, ApiServerPod

_HEALTH_PORT = 9440
# From the sidecar's start to the API server container's. The kubelet needs about a second.
_START_SECONDS = 20


@scenario(
    "sidecar-race",
    design=Choice("fail", "ignore", "native-sidecar", "native-sidecar-gated", "register-when-ready"),
    startup_delay=Seconds(5),
    workload_start=Choice("after-registration", "at-once", default="after-registration"),
    exclusive=True,
    expected_seconds=lambda params: 35 if params["design"] == "register-when-ready" else 50,
)
def sidecar_race(lab: Lab, design: str, startup_delay: float, workload_start: str) -> None:
    """The webhook is a sidecar of the API server, and waits for the API server that is already calling it."""
    authority = Authority()
    configuration = _configuration(lab, authority, "Ignore" if design == "ignore" else "Fail")
    pod = ApiServerPod(rig_of(lab), _sidecar(lab, design, startup_delay), native=design.startswith("native"))
    _restart_api_server(lab, pod, authority)

    # The controllers and the kubelet take their own time to reconnect. The sidecar is held until they have,
    # or that, and not the design, would decide whether any pod meets the window.
    lab.set_deadline(150, from_now=True)
    lab.install(lab.workload(name="warm-up", labelled=False), "cert-first")
    workloads = [
        *lab.workload("tolerant"),
        *lab.workload("creates-pods"),
        *lab.workload(name="control", labelled=False),
    ]
    registers_first = design != "register-when-ready"
    if registers_first:
        lab.install([configuration], "register-first")
    if registers_first or workload_start == "at-once":
        lab.apply(*workloads)
        lab.wait_until(lambda: _all_have_tried(lab), "each workload's first try")
    pod.remove_file("hold")
    lab.wait_until(lambda: "listening" in pod.sidecar_log(), "the sidecar to listen", poll=1)
    if not registers_first:
        lab.install([configuration], "register-first")
        lab.apply(*workloads)
    if design == "ignore":
        lab.observe(10)  # time for a controller to replace the unmutated pods, if one were going to


def _restart_api_server(lab: Lab, pod: ApiServerPod, authority: Authority) -> None:
    cert, key = authority.issue([], ["127.0.0.1"])
    for name, content in {"tls.crt": cert, "tls.key": key, "hold": b""}.items():
        pod.put_file(name, content)
    rig_of(lab).start_clock("install")
    pod.add_sidecar()
    lab.set_deadline(_START_SECONDS, from_now=True)
    try:
        lab.wait_until(pod.api_server_started, "the kubelet to start the API server", poll=1)
    except DeadlineMissed:
        pod.record_state()
        pod.restore()
        raise
    pod.wait_for_api()


def _all_have_tried(lab: Lab) -> bool:
    created = {each.data["component"] for each in lab.events("pod-created")}
    refused = {
        each.data["user"].rpartition(":")[2] for each in lab.events("admission") if each.data["result"] == "refused"
    }
    tolerant = "tolerant" in created or "replicaset-controller" in refused
    return "control" in created and tolerant and ("child" in created or "creates-pods" in refused)


def _sidecar(lab: Lab, design: str, startup_delay: float) -> Object:
    flags = {
        "bind": "127.0.0.1",
        "port": 9443,
        "health-port": _HEALTH_PORT,
        "cert": f"{SIDECAR_FOLDER}/tls.crt",
        "key": f"{SIDECAR_FOLDER}/tls.key",
        "wait-for-api": 6443,
        "hold-while": f"{SIDECAR_FOLDER}/hold",
        "startup-delay": startup_delay,
    }
    sidecar: Object = {
        "name": "identity-webhook",
        "image": lab.image,
        "imagePullPolicy": "Never",
        "command": [
            "python3",
            "-m",
            "webhook_server",
            "webhook",
            *(f"--{flag}={value}" for flag, value in flags.items()),
        ],
    }
    if design == "native-sidecar-gated":
        health = {"host": "127.0.0.1", "port": _HEALTH_PORT, "path": "/healthz"}
        sidecar["startupProbe"] = {"httpGet": health, "periodSeconds": 1, "failureThreshold": 300}
    return sidecar


def _configuration(lab: Lab, authority: Authority, failure_policy: str) -> Object:
    webhook = lab.webhook(failure_policy=failure_policy)
    del webhook.configuration["metadata"]["annotations"], webhook.entry["namespaceSelector"]
    bundle = base64.b64encode(authority.pem).decode()
    webhook.entry["clientConfig"] = {"url": "https://127.0.0.1:9443/mutate-v1-pod", "caBundle": bundle}
    return webhook.configuration
