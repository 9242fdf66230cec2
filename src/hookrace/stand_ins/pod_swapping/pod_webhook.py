"""Runs the node's webhook, which puts stand-ins into pods as they are created, and gives it each variant's plan."""

import base64
import json
import posixpath
import shlex
from collections.abc import Iterable

from hookrace.cluster.cluster import Cluster
from hookrace.cluster.kind_config import SWAP_PORT
from hookrace.core import labels
from hookrace.core.kube import Object, dig, namespace_of, reference
from hookrace.driver import configuration_marker
from hookrace.driver.state import LabState
from hookrace.install import toy
from hookrace.machine import cache, locks, pod_image, scratch
from hookrace.machine.image_archive import Image, Layer, write_archive
from hookrace.manifests.pod_templates import is_workload
from hookrace.stand_ins.pki import Authority
from hookrace.stand_ins.pod_swapping import tasks

_FOLDER = "/var/lib/hookrace"
_CONFIGURATION = reference("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", labels.SWAP)
_IS_FOR_REAL = "!request.dryRun && (oldObject == null || object.spec != oldObject.spec)"
_IS_NO_MIRROR = "!('system:nodes' in request.userInfo.groups)"
_IS_A_COPYS = "request.namespace.matches('^hr[0-9a-f]{6}s-')"

# Some builds of kubectl need the node's.
_C_LIBRARY = ("/lib*/ld-linux*", *(f"/lib/*-gnu/lib{each}.so.?" for each in ("c", "dl", "pthread", "resolv")))


class Pods:
    def __init__(self, state: LabState) -> None:
        self._state, self._cluster = state, state.cluster
        self._plan: Object = {}
        self._trusted: set[str] = set()

    def follow(self, plan: Object) -> None:
        """During an upgrade, the earlier release may still ask for pods."""
        is_first, earlier = not self._plan, self._plan.get("containers", [])
        self._plan = plan | {"containers": [*plan["containers"], *earlier]}
        self._send()
        with locks.lock(self._cluster.record.folder / "stand-ins"):
            if is_first:
                self._start()
            if any(each["becomes"]["image"] == tasks.KUBECTL_IMAGE for each in plan["containers"]):
                self._load_kubectl()

    def spare(self, objects: Iterable[Object]) -> None:
        """A scenario's own pods run as they are. Where a cluster is shared, only those of the copies do not."""
        homes = {namespace_of(each) or self._state.namespace for each in objects if is_workload(each)}
        if self._state.exclusive and homes - self._trusted:
            self._trusted |= homes
            if self._plan:
                self._send()

    def _send(self) -> None:
        plan = tasks.unplanned() | self._plan | {"trusted": sorted(self._trusted)}
        file = f"{_FOLDER}/{self._state.id}"
        self._on_the_node(
            f"umask 022; mkdir -p {_FOLDER}; cat >{file}; mv {file} {file}.json\n"
            f"find {_FOLDER} -name 'hr*.json' -mmin +120 -delete",  # on a kept cluster
            json.dumps(plan, default=str).encode(),
        )

    def _start(self) -> None:
        api = self._cluster.api.as_agent(labels.MARKER_AGENT)
        if is_new := not api.find(_CONFIGURATION):
            self._keep_kube_proxy()
        launch(self._cluster)
        self._on_the_node(f"until grep -qs swapping /var/log/containers/{_name()}-*.log; do sleep 0.1; done")
        if is_new:
            ca = self._on_the_node(f"cat {_FOLDER}/ca.pem")
            api.create(_configuration(ca.encode(), whole_cluster=self._state.exclusive))
            configuration_marker.catch_up(self._state, _CONFIGURATION)

    def _keep_kube_proxy(self) -> None:
        """For after a restart. It is privileged, so it gets a copy of its settings that no input can change."""
        api = self._cluster.api
        if not self._state.exclusive:
            return
        spec = api.items(reference("v1", "Pod", namespace="kube-system"), "k8s-app=kube-proxy")[0]["spec"]
        files = api.get(reference("v1", "ConfigMap", "kube-proxy", "kube-system"))["data"]
        folder = f"{_FOLDER}/kube-proxy"
        writes = [f"printf %s {shlex.quote(text)} >{folder}/{name}" for name, text in files.items()]
        copy = {"hostPath": {"path": folder}}
        spec["volumes"] = [{"name": each["name"], **copy} if "configMap" in each else each for each in spec["volumes"]]
        kept = {"kube-proxy": {key: each for key, each in spec.items() if key not in ("nodeName", "affinity")}}
        writes.append(f"printf %s {shlex.quote(json.dumps(kept))} >{_FOLDER}/system.json")
        for node in self._cluster.record.nodes:
            self._cluster.engine.execute(node, "\n".join([f"umask 022; mkdir -p {folder}", *writes]))

    def _load_kubectl(self) -> None:
        """The node's own, which fits its Kubernetes and its processor."""
        cluster = self._cluster
        if self._on_the_node(f"ctr -n k8s.io images ls -q name=={shlex.quote(tasks.KUBECTL_IMAGE)}").strip():
            return
        node, path = cluster.control_plane, self._on_the_node("command -v kubectl").strip()
        libraries = self._on_the_node(f"ls {' '.join(_C_LIBRARY)} 2>/dev/null || true").split()
        architecture = dig(cluster.api.get(reference("v1", "Node", node)), "status", "nodeInfo", "architecture")
        with scratch.folder() as folder:
            with Layer(folder / "layer.tar") as layer:
                for name, source in {"/usr/bin/kubectl": path, **{each: each for each in libraries}}.items():
                    real = self._on_the_node(f"readlink -f {source}").strip()
                    cluster.engine.run("cp", f"{node}:{real}", folder / "file")
                    layer.add_file(posixpath.normpath(name).lstrip("/"), folder / "file")
            image = Image(tasks.KUBECTL_IMAGE, [layer], {"Env": ["PATH=/usr/bin"]}, architecture)
            write_archive(folder / "image.tar", [image])
            cluster.load_image(folder / "image.tar")

    def _on_the_node(self, script: str, stdin: bytes | None = None) -> str:
        return self._cluster.engine.execute(self._cluster.control_plane, script, stdin)


def launch(cluster: Cluster) -> None:
    """Has the kubelet start it, unless it runs. It is not waited for, and gets no call yet."""
    authority, manifest = Authority(), "/etc/kubernetes/manifests/hookrace.json"
    serving, pod = b"".join(authority.issue([], ["127.0.0.1"])).decode(), json.dumps(_static_pod(_name()))
    script = f"""
        umask 022; mkdir -p {_FOLDER}; cd {_FOLDER}
        [ -e serving.pem ] || {{ echo '{authority.pem.decode()}' >ca.pem; echo '{serving}' >serving.pem; }}
        grep -qs {_name()} {manifest} || {{ printf %s {shlex.quote(pod)} >pod; mv pod {manifest}; }}
    """
    cluster.engine.execute(cluster.control_plane, "exec sh -e", script.encode())  # so that no key is an argument


def _name() -> str:
    return f"hookrace-{cache.digest(pod_image.name())}"


def _static_pod(name: str) -> Object:
    """No write to the API can stop or change it."""
    container = toy.restricted(toy.container("swapper", "swapper", str(SWAP_PORT), _FOLDER))
    container["volumeMounts"] = [{"name": "plans", "mountPath": _FOLDER, "readOnly": True}]
    container["resources"] = {"requests": {"cpu": "100m"}}
    volumes = [{"name": "plans", "hostPath": {"path": _FOLDER}}]
    spec = {"hostNetwork": True, "containers": [container], "volumes": volumes, "terminationGracePeriodSeconds": 1}
    metadata = {"name": name, "namespace": "kube-system", "labels": {labels.MARKER: "stand-ins"}}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def _configuration(ca: bytes, *, whole_cluster: bool) -> Object:
    conditions = [_IS_FOR_REAL, _IS_NO_MIRROR, *([] if whole_cluster else [_IS_A_COPYS])]
    resources = ["pods", "pods/ephemeralcontainers"]
    webhook = {
        "name": labels.SWAP,
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "timeoutSeconds": 30,
        "reinvocationPolicy": "IfNeeded",
        "clientConfig": {"url": f"https://127.0.0.1:{SWAP_PORT}/", "caBundle": base64.b64encode(ca).decode()},
        "rules": [
            {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE", "UPDATE"], "resources": resources}
        ],
        "matchConditions": [{"name": f"is-{at}", "expression": each} for at, each in enumerate(conditions)],
    }
    return _CONFIGURATION | {
        "metadata": {"name": labels.SWAP, "labels": {labels.MARKER: "stand-ins"}},
        "webhooks": [webhook],
    }
