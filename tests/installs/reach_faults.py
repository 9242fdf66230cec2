"""Servers that a platform's control plane cannot reach, and a webhook that keeps nodes from joining."""

from installs.faults import Fault, faulty_case
from installs.inputs import Install
from installs.release_faults import chart

# The unit tests replay the recorded timelines of these faults.
FAULTS = {
    # piraeusdatastore/helm-charts#42. The short timeout only makes the check faster.
    "overlay": Fault(
        "unreachable-from-control-plane",
        "warning",
        "cold-start",
        chart("pod-network-out-of-reach", namespace="acme").edited(
            ("Policy: Fail", "Policy: Fail\n  timeoutSeconds: 2")
        ),
        chart("pod-network-out-of-reach", "good", namespace="acme", helm_set=["hostNetwork=true"]),
        platform="eks-overlay",
    ),
    # kubeflow/spark-operator#3090
    "mesh": Fault(
        "unreachable-from-control-plane",
        "warning",
        "cold-start",
        faulty_case("mesh-takes-the-port"),
        Install("cases/mesh-takes-the-port/good.yaml"),
        platform="istio",
    ),
    # kyverno/kyverno#16177
    "nodes-cannot-join": Fault(
        "deadlock",
        "error",
        "restart",
        faulty_case("new-nodes-cannot-join"),
        Install("cases/new-nodes-cannot-join/good.yaml"),
    ),
}
