"""Adds a sidecar to the API server's static pod, and watches it from the node, where no API is needed."""

import json
import re
import shlex

import yaml

from hookrace.kube import Object
from hookrace.lab.rig import Rig
from hookrace.waiting import poll

_MANIFEST = "/etc/kubernetes/manifests/kube-apiserver.yaml"
_POD_LOGS = "/var/log/pods/kube-system_kube-apiserver-*"
_HOST_FOLDER = "/etc/hookrace-sidecar"
SIDECAR_FOLDER = "/sidecar"
_API_SERVER_CONTAINERS = 'labels."io.kubernetes.container.name"==kube-apiserver'
_RESTART_SECONDS = 120


class ApiServerPod:
    def __init__(self, rig: Rig, sidecar: Object, *, native: bool) -> None:
        self._rig, self._sidecar, self._native = rig, sidecar, native
        self._original = self._on_node(f"cat {_MANIFEST}")

    def put_file(self, name: str, content: bytes) -> None:
        self._on_node(f"mkdir -p {_HOST_FOLDER}; cat >{_HOST_FOLDER}/{name}; chmod -R a+rX {_HOST_FOLDER}", content)

    def remove_file(self, name: str) -> None:
        self._on_node(f"rm {_HOST_FOLDER}/{name}")

    def add_sidecar(self) -> None:
        """Returns once the old pod is gone and the sidecar runs in the new one."""
        pod = yaml.safe_load(self._original)
        sidecar = self._sidecar | {"volumeMounts": [{"name": "sidecar", "mountPath": SIDECAR_FOLDER}]}
        pod["spec"]["volumes"].append({"name": "sidecar", "hostPath": {"path": _HOST_FOLDER}})
        if self._native:
            pod["spec"]["initContainers"] = [sidecar | {"restartPolicy": "Always"}]
        else:
            pod["spec"]["containers"].append(sidecar)
        self._rig.observer.health.outage_expected = True
        self._rig.record("api-down", "the API server's static pod is replaced by one with the sidecar", "cluster")
        old = self._on_node(f"ctr -n k8s.io containers ls -q '{_API_SERVER_CONTAINERS}'").split()
        self._write_manifest(json.dumps(pod))
        # A graceful exit takes long enough to cost the controllers their leases, which is another story.
        self._on_node(
            f"sleep 0.5; for each in {' '.join(old)}; do ctr -n k8s.io tasks kill -s KILL $each || true; done"
        )
        poll(self.sidecar_log, "the sidecar to start", _RESTART_SECONDS, interval=0.5)

    def restore(self) -> None:
        self._rig.record("action", "the original static pod is put back", "cluster")
        self._write_manifest(self._original)
        self.wait_for_api()

    def wait_for_api(self) -> None:
        poll(self._rig.api.is_ready, "the API server to come back", _RESTART_SECONDS, interval=0.25)
        self._rig.record("api-up", "the API server answers again", "cluster")
        self._rig.observer.health.outage_expected = False

    def api_server_started(self) -> bool:
        return "kube-apiserver" in self._on_node(f"ls {_POD_LOGS}/{self._name}/..").split()

    def sidecar_log(self) -> str:
        log = self._on_node(f"cat {_POD_LOGS}/{self._name}/*.log 2>/dev/null || true")
        if log:
            self._rig.recorder.logs[f"kube-apiserver/{self._name}"] = log = re.sub(r" std(out|err) F ", " ", log)
        return log

    def record_state(self) -> None:
        live = yaml.safe_load(self._on_node(f"cat {_MANIFEST}"))["spec"]
        gating = next((each["name"] for each in live.get("initContainers", []) if "startupProbe" in each), None)
        started, log = self.api_server_started(), self.sidecar_log().splitlines()[-3:]
        text = f"on the node, kube-apiserver has {'' if started else 'not '}been started; the sidecar says: {log[-1]}"
        self._rig.record(
            "static-pod", text, "cluster", bad=not started, gating=gating, api_server_started=started, log=log
        )

    @property
    def _name(self) -> str:
        return shlex.quote(self._sidecar["name"])

    def _write_manifest(self, text: str) -> None:
        # The kubelet must never see half a file.
        self._on_node(f"cat >/etc/kubernetes/draft.yaml; mv /etc/kubernetes/draft.yaml {_MANIFEST}", text.encode())

    def _on_node(self, script: str, stdin: bytes | None = None) -> str:
        return self._rig.cluster.engine.execute(self._rig.cluster.control_plane, script, stdin)
