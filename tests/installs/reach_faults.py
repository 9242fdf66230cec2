"""Servers that a platform's control plane cannot reach, and a webhook that keeps nodes from joining."""

from dataclasses import replace

from installs.faults import BASE_INSTALL, EXCLUDE_NAMESPACES, WIDGET_RULE, Fault, add_webhook_field, faulty_case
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

_LEASE_RULE = "{apiGroups: [coordination.k8s.io], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [leases]}"
_NODE_STATUS_RULE = "{apiGroups: [''], apiVersions: [v1], operations: [UPDATE], resources: [nodes, nodes/status]}"
_SPARE_KUBERNETES = (
    "matchConditions: [{name: people, expression: \"!request.userInfo.username.startsWith('system:')\"}]"
)
# These faults need worker nodes, and are not recorded.
NODE_LOSS_FAULTS = {
    "replacement-cannot-join": replace(FAULTS["nodes-cannot-join"], situation="node-loss", nodes=2),
    "leases-cannot-be-renewed": Fault(
        "deadlock",
        "error",
        "node-loss",
        BASE_INSTALL.edited((WIDGET_RULE, _LEASE_RULE)),
        (add_webhook_field(EXCLUDE_NAMESPACES % "kube-system, kube-node-lease"),),
        nodes=2,
    ),
    "node-cannot-be-marked": Fault(
        "deadlock",
        "error",
        "node-loss",
        BASE_INSTALL.edited((WIDGET_RULE, _NODE_STATUS_RULE)),
        (add_webhook_field(_SPARE_KUBERNETES),),
        nodes=2,
    ),
}
