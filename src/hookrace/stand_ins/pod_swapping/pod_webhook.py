"""Runs hookrace's own mutating webhook, which swaps containers for stand-ins, and sends it each lab's instructions.

The webhook runs as a static pod on the control plane node.
"""

import json
import shlex
from collections.abc import Iterable

from hookrace.cluster.cluster import Cluster
from hookrace.cluster.kind_config import SWAP_PORT
from hookrace.core import labels
from hookrace.core.kube import Object, describe, namespace_of, reference
from hookrace.driver.configuration_marker import wait_for_earlier_writes
from hookrace.driver.connection import Connection
from hookrace.driver.scope import LabScope
from hookrace.driver.waiter import Waiter
from hookrace.install import toy
from hookrace.machine import cache, locks, pod_image
from hookrace.manifests.pod_templates import is_workload
from hookrace.stand_ins.pki import Authority, encoded
from hookrace.stand_ins.pod_swapping.instructions import default_replacements
from hookrace.stand_ins.pod_swapping.kubectl_image import KUBECTL_IMAGE, load_kubectl_image

HOLD_CONTAINER = "hookrace-hold"
# A directory on the control plane node, with the webhook's certificate and one instruction file per lab.
_FOLDER = "/var/lib/hookrace"
_STATIC_POD_MANIFEST = "/etc/kubernetes/manifests/hookrace.json"
_CONFIGURATION = reference("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", labels.STAND_IN_WEBHOOK)
_CHANGES_A_REAL_POD = "!request.dryRun && (oldObject == null || object.spec != oldObject.spec)"
_IS_NOT_A_MIRROR_POD = "!('system:nodes' in request.userInfo.groups)"
_IS_IN_A_RENAMED_NAMESPACE = "request.namespace.matches('^hr[0-9a-f]{6}s-')"


class PodWebhook:
    """Configures the pod-swapping webhook for one lab. All labs on a cluster share the same webhook."""

    def __init__(self, connection: Connection, scope: LabScope, waiter: Waiter) -> None:
        self._cluster = connection.cluster
        self._api = connection.unrecorded_api
        self._scope = scope
        self._waiter = waiter
        self._instructions: Object = {}
        self._exempt_namespaces: set[str] = set()

    def send_instructions(self, instructions: Object) -> None:
        """Send an install's instructions. Keep the old ones too, as an earlier version may still create pods."""
        is_first = not self._instructions
        earlier_containers = self._instructions.get("containers", [])
        self._instructions = instructions | {"containers": [*instructions["containers"], *earlier_containers]}
        self._send_instructions()
        with locks.lock(self._cluster.record.folder / "stand-ins"):
            if is_first:
                self._start()
            if any(container["becomes"]["image"] == KUBECTL_IMAGE for container in instructions["containers"]):
                load_kubectl_image(self._cluster)

    def hold_new_pods(self, workloads: Iterable[Object]) -> None:
        """From now on, give the new pods of exactly these workloads an init container that waits for SIGTERM."""
        hold = toy.with_restricted_settings(toy.container(HOLD_CONTAINER, "sleep", "1e9"))
        held = {f"{namespace_of(workload)}/{describe(workload)}": hold for workload in workloads}
        self.send_instructions(self._instructions | {"containers": [], "held": held})

    def exempt(self, objects: Iterable[Object]) -> None:
        """Do not swap containers in these workloads' namespaces.

        This is needed only on an exclusive cluster. On a shared cluster, the webhook does not match those namespaces.
        """
        namespaces = {namespace_of(obj) or self._scope.namespace for obj in objects if is_workload(obj)}
        if self._scope.has_cluster_to_itself and not namespaces <= self._exempt_namespaces:
            self._exempt_namespaces |= namespaces
            if self._instructions:
                self._send_instructions()

    def _send_instructions(self) -> None:
        content = default_replacements() | self._instructions | {"trusted": sorted(self._exempt_namespaces)}
        file = f"{_FOLDER}/{self._scope.lab_id}"
        self._on_the_node(
            f"umask 022; mkdir -p {_FOLDER}; cat >{file}; mv {file} {file}.json\n"
            f"find {_FOLDER} -name 'hr*.json' -mmin +120 -delete",  # A kept cluster has the files of earlier runs.
            json.dumps(content, default=str).encode(),
        )

    def _start(self) -> None:
        """Wait until the webhook is running, and register it unless another lab has already done so."""
        is_registered = self._api.find(_CONFIGURATION) is not None
        if not is_registered and self._scope.has_cluster_to_itself:
            _save_kube_proxy(self._cluster)
        launch(self._cluster)
        self._on_the_node(f"until grep -qs swapping /var/log/containers/{_pod_name()}-*.log; do sleep 0.1; done")
        if not is_registered:
            ca = self._on_the_node(f"cat {_FOLDER}/ca.pem")
            self._api.create(_configuration(ca.encode(), whole_cluster=self._scope.has_cluster_to_itself))
            with self._waiter.blocking_call(has_own_timeout=True):
                wait_for_earlier_writes(self._api, self._scope.labels, self._waiter, _CONFIGURATION)

    def _on_the_node(self, script: str, stdin: bytes | None = None) -> str:
        return self._cluster.engine.execute(self._cluster.control_plane, script, stdin)


def launch(cluster: Cluster) -> None:
    """Make the kubelet start the webhook's pod, if it is not running yet. Do not wait for it or register it."""
    authority = Authority()
    certificate, key = authority.issue([], ["127.0.0.1"])
    serving_pem, pod = (certificate + key).decode(), json.dumps(_static_pod())
    manifest = _STATIC_POD_MANIFEST
    script = f"""
        umask 022; mkdir -p {_FOLDER}; cd {_FOLDER}
        [ -e serving.pem ] || {{ echo '{authority.pem.decode()}' >ca.pem; echo '{serving_pem}' >serving.pem; }}
        grep -qs {_pod_name()} {manifest} || {{ printf %s {shlex.quote(pod)} >pod; mv pod {manifest}; }}
    """
    # The script goes through stdin, so that the private key is in no process's arguments.
    cluster.engine.execute(cluster.control_plane, "exec sh -e", script.encode())


def _save_kube_proxy(cluster: Cluster) -> None:
    """Save kube-proxy's pod spec on the nodes, so that the webhook can let kube-proxy run after a cluster restart.

    kube-proxy is privileged, so it mounts a copy of its ConfigMap that the user's manifests cannot modify.
    """
    spec = cluster.api.items(reference("v1", "Pod", namespace="kube-system"), "k8s-app=kube-proxy")[0]["spec"]
    config_files = cluster.api.get(reference("v1", "ConfigMap", "kube-proxy", "kube-system"))["data"]
    folder = f"{_FOLDER}/kube-proxy"
    saved = {field: value for field, value in spec.items() if field not in ("nodeName", "affinity")}
    saved["volumes"] = [
        {"name": volume["name"], "hostPath": {"path": folder}} if "configMap" in volume else volume
        for volume in spec["volumes"]
    ]
    commands = [f"umask 022; mkdir -p {folder}"]
    commands += [f"printf %s {shlex.quote(text)} >{folder}/{name}" for name, text in config_files.items()]
    commands.append(f"printf %s {shlex.quote(json.dumps({'kube-proxy': saved}))} >{_FOLDER}/system.json")
    for node in cluster.record.nodes:
        cluster.engine.execute(node, "\n".join(commands))


def _pod_name() -> str:
    """Return the pod's name. It includes a hash of the image name, so a reused cluster gets the current webhook."""
    return f"hookrace-{cache.digest(pod_image.name())}"


def _static_pod() -> Object:
    """Return the webhook's pod. It is a static pod, so that no API request can stop or modify it."""
    container = toy.with_restricted_settings(toy.container("swapper", "swapper", str(SWAP_PORT), _FOLDER))
    container["volumeMounts"] = [{"name": "plans", "mountPath": _FOLDER, "readOnly": True}]
    container["resources"] = {"requests": {"cpu": "100m"}}
    volumes = [{"name": "plans", "hostPath": {"path": _FOLDER}}]
    spec = {"hostNetwork": True, "containers": [container], "volumes": volumes, "terminationGracePeriodSeconds": 1}
    metadata = {"name": _pod_name(), "namespace": "kube-system", "labels": {labels.MARKER: "stand-ins"}}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def _configuration(ca: bytes, *, whole_cluster: bool) -> Object:
    conditions = [_CHANGES_A_REAL_POD, _IS_NOT_A_MIRROR_POD]
    if not whole_cluster:
        conditions.append(_IS_IN_A_RENAMED_NAMESPACE)
    resources = ["pods", "pods/ephemeralcontainers"]
    webhook = {
        "name": labels.STAND_IN_WEBHOOK,
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "timeoutSeconds": 30,
        "reinvocationPolicy": "IfNeeded",
        "clientConfig": {"url": f"https://127.0.0.1:{SWAP_PORT}/", "caBundle": encoded(ca)},
        "rules": [
            {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE", "UPDATE"], "resources": resources}
        ],
        "matchConditions": [
            {"name": f"is-{number}", "expression": expression} for number, expression in enumerate(conditions)
        ],
    }
    return _CONFIGURATION | {
        "metadata": {"name": labels.STAND_IN_WEBHOOK, "labels": {labels.MARKER: "stand-ins"}},
        "webhooks": [webhook],
    }
