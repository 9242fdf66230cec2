"""Finds the nodes, schedulers and named ports without which a pod is never scheduled or never becomes Ready."""

import json
from collections.abc import Iterator

from hookrace.core.kube import Object, dig
from hookrace.install.plan.model import MissingObject
from hookrace.install.plan.similar_names import kind_and_name, nearest_name
from hookrace.install.plan.workloads import REQUIRED_NODE_AFFINITY, workloads_in
from hookrace.manifests.manifest import Document, Manifest
from hookrace.manifests.pod_templates import containers_of, pod_spec_of, port_number

_NEVER_SCHEDULED = "its pods are never scheduled"
_DEFAULT_SCHEDULER = "default-scheduler"
_POSSIBLE_NODE_LABELS = {
    "kubernetes.io/os": ("linux", "windows"),
    "kubernetes.io/arch": ("amd64", "arm64", "arm", "ppc64le", "s390x", "386", "riscv64"),
}


def missing_probe_ports(workload: Document) -> Iterator[MissingObject]:
    """Yield each undeclared port name in a startup or readiness probe.

    Liveness probes are skipped, because the kubelet ignores a liveness probe whose port name it cannot resolve.
    """
    for container in containers_of(pod_spec_of(workload.obj)):
        declared = [port["name"] for port in container.get("ports", []) if port.get("name")]
        for probe in ("startupProbe", "readinessProbe"):
            port = dig(container, probe, "httpGet", "port") or dig(container, probe, "tcpSocket", "port")
            if isinstance(port, str) and not port_number(container, port):
                yield MissingObject(
                    f"port {port} of container {container['name']} in {kind_and_name(workload.ref)}",
                    workload,
                    f"containers[{container['name']}].{probe}",
                    "its pods never become Ready",
                    nearest_name(port, declared),
                    frozenset([workload.ref]),
                )


def missing_nodes(workload: Document) -> Iterator[MissingObject]:
    """Yield each operating system or architecture that the pods require but that no Kubernetes node can have."""
    pod = pod_spec_of(workload.obj)
    selector = pod.get("nodeSelector", {})
    impossible = [("nodeSelector", key, value) for key, value in selector.items() if not _is_possible(key, value)]
    terms = [_impossible_labels(term) for term in dig(pod, *REQUIRED_NODE_AFFINITY, default=[])]
    if terms and all(terms):  # A node needs to match only one of the terms.
        impossible += [("affinity.nodeAffinity", key, value) for key, value in terms[0]]
    # hookrace removes the node selector from pods as they are created, so other workloads still run. That does not help
    # a DaemonSet, which creates no pod without a matching node.
    unready = frozenset([workload.ref] if workload.ref.kind == "DaemonSet" else [])
    for field, key, value in impossible:
        nearest = nearest_name(value.lower(), _POSSIBLE_NODE_LABELS[key.removeprefix("beta.")])
        title = f"Node with the label {key}={value}"
        yield MissingObject(title, workload, field, _NEVER_SCHEDULED, f"{key}={nearest}", unready)


def missing_scheduler(manifest: Manifest, workload: Document) -> Iterator[MissingObject]:
    """Yield the pods' custom scheduler, unless the install appears to run it.

    The install is assumed to run the scheduler if another workload's containers or a ConfigMap mention its name.
    """
    name = pod_spec_of(workload.obj).get("schedulerName") or _DEFAULT_SCHEDULER
    if name == _DEFAULT_SCHEDULER:
        return
    settings = [config_map.obj.get("data") for config_map in manifest.of_kind("ConfigMap")]
    settings += [pod_spec_of(other.obj)["containers"] for other in workloads_in(manifest) if other.ref != workload.ref]
    if name not in json.dumps(settings, default=str):
        yield MissingObject(f"scheduler {name}", workload, "schedulerName", _NEVER_SCHEDULED, _DEFAULT_SCHEDULER)


def _impossible_labels(term: Object) -> list[tuple[str, str]]:
    impossible = []
    for expression in term.get("matchExpressions", []):
        key, values = expression.get("key", ""), expression.get("values")
        if expression.get("operator") == "In" and values and not any(_is_possible(key, value) for value in values):
            impossible.append((key, values[0]))
    return impossible


def _is_possible(label: str, value: str) -> bool:
    possible_values = _POSSIBLE_NODE_LABELS.get(label.removeprefix("beta."))
    return possible_values is None or value in possible_values
