"""Reproduces OCPBUGS-83790: HyperShift's identity webhook is a sidecar that starts listening after the API server."""

import base64

from hookrace import Choice, Lab, Object, Seconds, scenario

_HEALTH_PORT = 9440


@scenario(
    "sidecar-race",
    design=Choice("fail", "ignore", "native-sidecar", "native-sidecar-gated", "register-when-ready"),
    startup_delay=Seconds(5),
    workload_start=Choice("after-registration", "at-once", default="after-registration"),
    exclusive=True,
    expected_seconds=lambda params: 35 if params["design"] == "register-when-ready" else 50,
)
def sidecar_race(lab: Lab, design: str, startup_delay: float, workload_start: str) -> None:
    """The webhook is a sidecar of the API server. The API server calls the webhook before the sidecar is listening."""
    issued = lab.issue_certificate(addresses=["127.0.0.1"])
    configuration = _webhook_configuration(lab, issued.ca, "Ignore" if design == "ignore" else "Fail")
    files = {"tls.crt": issued.certificate, "tls.key": issued.key, "hold": b""}
    container = _sidecar_container(lab, design, startup_delay)
    sidecar = lab.add_api_server_sidecar(container, files, native=design.startswith("native"))

    # After the API server restarts, the controllers and the kubelet need an unpredictable time to reconnect. The
    # sidecar does not listen while the file "hold" exists, and the warm-up workload shows when they have reconnected.
    # Without this, their timing would decide whether a pod is created before the sidecar listens.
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
        lab.wait_until(lambda: _all_workloads_attempted_a_pod(lab), "each workload's first try")
    sidecar.remove_file("hold")
    lab.wait_until(lambda: "listening" in sidecar.log(), "the sidecar to listen", poll=1)
    if not registers_first:
        lab.install([configuration], "register-first")
        lab.apply(*workloads)
    if design == "ignore":
        lab.observe(10)  # Show that no controller replaces the unmutated pods.


def _all_workloads_attempted_a_pod(lab: Lab) -> bool:
    """Return True once each of the three workloads has tried to create a pod, successfully or not."""
    created = {event.data["component"] for event in lab.events("pod-created")}
    refusals = [event for event in lab.events("admission") if event.data["result"] == "refused"]
    refused_accounts = {refusal.data["user"].rpartition(":")[2] for refusal in refusals}
    tolerant_has_tried = "tolerant" in created or "replicaset-controller" in refused_accounts
    pod_creator_has_tried = "child" in created or "creates-pods" in refused_accounts
    return "control" in created and tolerant_has_tried and pod_creator_has_tried


def _sidecar_container(lab: Lab, design: str, startup_delay: float) -> Object:
    sidecar = lab.container(
        "identity-webhook",
        "webhook",
        bind="127.0.0.1",
        port=9443,
        health_port=_HEALTH_PORT,
        cert="/sidecar/tls.crt",
        key="/sidecar/tls.key",
        wait_for_api=6443,
        hold_while="/sidecar/hold",
        startup_delay=startup_delay,
    )
    if design == "native-sidecar-gated":
        health = {"host": "127.0.0.1", "port": _HEALTH_PORT, "path": "/healthz"}
        sidecar["startupProbe"] = {"httpGet": health, "periodSeconds": 1, "failureThreshold": 300}
    return sidecar


def _webhook_configuration(lab: Lab, ca: bytes, failure_policy: str) -> Object:
    webhook = lab.webhook(failure_policy=failure_policy)
    del webhook.configuration["metadata"]["annotations"], webhook.entry["namespaceSelector"]
    bundle = base64.b64encode(ca).decode()
    webhook.entry["clientConfig"] = {"url": "https://127.0.0.1:9443/mutate-v1-pod", "caBundle": bundle}
    return webhook.configuration
