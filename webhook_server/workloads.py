"""The built-in sample workloads, and the commands `dial` and `sleep` for exec probes and lifecycle hooks."""

import os
import sys
import time
from collections.abc import Callable

from webhook_server.protocol import IDENTITY_LABEL, IDENTITY_VARIABLE, WORKLOAD_PORT, log


def tolerant() -> None:
    """Run with or without the environment variable that the sample webhook injects."""
    log(f"running {'with' if IDENTITY_VARIABLE in os.environ else 'without'} an identity")
    time.sleep(1e9)


def needs_injection() -> None:
    """Exit with an error unless the sample webhook has injected its environment variable."""
    if IDENTITY_VARIABLE not in os.environ:
        log(f"fatal: {IDENTITY_VARIABLE} is not set")
        sys.exit(3)
    _stay_ready()


def crashes() -> None:
    log("fatal: this workload has a bug of its own")
    sys.exit(7)


def creates_pods(image: str) -> None:
    """Act as a controller that exits if it cannot create a pod, as many controllers do during startup."""
    from webhook_server import api

    container = {"name": "app", "image": image, "command": ["python3", "-m", "webhook_server", "tolerant"]}
    pod = {
        "metadata": {"generateName": "child-", "labels": {"app": "child", IDENTITY_LABEL: "true"}},
        "spec": {"containers": [container], "automountServiceAccountToken": False},
    }
    status, answer = api.call("POST", f"/api/v1/namespaces/{api.own_namespace()}/pods", pod)
    if status != 201:
        log(f"fatal: cannot create a pod: {answer['message']}")
        sys.exit(1)
    log(f"created {answer['metadata']['name']}")
    _stay_ready()


def approver() -> None:
    """Approve the CertificateSigningRequests of kubelets that are joining the cluster."""
    from webhook_server import api

    requests = "/apis/certificates.k8s.io/v1/certificatesigningrequests"
    while True:
        for csr in api.call("GET", requests)[1]["items"]:
            if csr["spec"]["signerName"].endswith("apiserver-client-kubelet") and not csr["status"]:
                csr["status"] = {"conditions": [{"type": "Approved", "status": "True", "reason": "ToyApprover"}]}
                status, _ = api.call("PUT", f"{requests}/{csr['metadata']['name']}/approval", csr)
                log(f"approving {csr['metadata']['name']}: {status}")
        time.sleep(1)


def dial(port: str) -> None:
    """Open a TCP connection to a port of this pod, and fail if nothing listens there."""
    import socket

    socket.create_connection(("127.0.0.1", int(port)), timeout=1).close()


def _stay_ready() -> None:
    import socket

    listener = socket.create_server(("", WORKLOAD_PORT))
    log("ready")
    while True:
        listener.accept()[0].close()


COMMANDS: dict[str, Callable[..., None]] = {
    "tolerant": tolerant,
    "needs-injection": needs_injection,
    "crashes": crashes,
    "creates-pods": creates_pods,
    "approver": approver,
    "dial": dial,
    "sleep": lambda seconds: time.sleep(float(seconds)),
}
