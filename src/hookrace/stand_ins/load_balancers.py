"""A stand-in for a cloud's load balancer controller, without which `helm --wait` would wait forever."""

from contextlib import suppress

from hookrace.cluster.api import Api, RequestRefused
from hookrace.core.kube import dig
from hookrace.recording.recorder import Recorder

_ADDRESS = "192.0.2.1"  # This range is reserved for documentation.


def assign_load_balancer_addresses(api: Api, recorder: Recorder) -> None:
    """Give each Service of type LoadBalancer an address, once the lab has an install with a webhook server."""
    if not recorder.servers:
        return
    for service in recorder.objects_of_kind("Service"):
        if dig(service, "spec", "type") == "LoadBalancer" and not dig(service, "status", "loadBalancer", "ingress"):
            with suppress(RequestRefused):  # The next pass tries again.
                api.patch(service, {"status": {"loadBalancer": {"ingress": [{"ip": _ADDRESS}]}}}, subresource="status")
