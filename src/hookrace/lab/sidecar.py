"""Adds a sidecar to the API server's static pod, and watches it from the node, where no API is needed."""

import json
import re
import shlex
from collections.abc import Mapping

import yaml

from hookrace.core import events
from hookrace.core.kube import Object, ObjectRef
from hookrace.core.polling import poll
from hookrace.driver.state import LabState, OutOfTime
from hookrace.lab.nodes import Node

_MANIFEST = "/etc/kubernetes/manifests/kube-apiserver.yaml"
_POD_LOGS = "/var/log/pods/kube-system_kube-apiserver-*"
_POD = ObjectRef("", "Pod", "kube-system", "kube-apiserver")
_HOST_FOLDER = "/etc/hookrace-sidecar"
_SIDECAR_FOLDER = "/sidecar"
_API_SERVER_CONTAINERS = 'labels."io.kubernetes.container.name"==kube-apiserver'
_RESTART_SECONDS = 120
# From the sidecar's start to the API server container's. The kubelet needs about a second.
_START_SECONDS = 20


class ApiServerSidecar:
    """A container in the API server's own pod."""

    def __init__(
        self, state: LabState, node: Node, container: Object, files: Mapping[str, bytes], native: bool
    ) -> None:
        self._state, self._node, self._name = state, node, container["name"]
        self._original = node.run(f"cat {_MANIFEST}")
        node.run(f"mkdir -p {_HOST_FOLDER}")
        for name, content in files.items():
            node.run(f"cat >{_HOST_FOLDER}/{shlex.quote(name)}; chmod -R a+rX {_HOST_FOLDER}", content)
        state.start_clock("install")
        self._replace_pod(container, native)
        try:
            state.wait(
                self._api_server_started, "the kubelet to start the API server", "ready", timeout=_START_SECONDS, poll=1
            )
        except OutOfTime:
            self._record_state()
            state.record(events.Action(lane="cluster", text="the original static pod is put back"))
            self._write_manifest(self._original)
            self._wait_for_api()
            raise
        self._wait_for_api()

    def remove_file(self, name: str) -> None:
        self._node.run(f"rm {_HOST_FOLDER}/{shlex.quote(name)}")

    def log(self) -> str:
        log = self._node.run(f"cat {_POD_LOGS}/{shlex.quote(self._name)}/*.log 2>/dev/null || true")
        if log:
            self._state.recorder.logs[_POD, self._name] = log = re.sub(r" std(out|err) F ", " ", log)
        return log

    def _replace_pod(self, container: Object, native: bool) -> None:
        """Returns once the old pod is gone and the sidecar runs in the new one."""
        pod = yaml.safe_load(self._original)
        sidecar = container | {"volumeMounts": [{"name": "sidecar", "mountPath": _SIDECAR_FOLDER}]}
        pod["spec"]["volumes"].append({"name": "sidecar", "hostPath": {"path": _HOST_FOLDER}})
        if native:
            pod["spec"]["initContainers"] = [sidecar | {"restartPolicy": "Always"}]
        else:
            pod["spec"]["containers"].append(sidecar)
        self._state.observer.health.outage_expected = True
        text = "the API server's static pod is replaced by one with the sidecar"
        self._state.record(events.ApiDown(lane="cluster", text=text))
        old = self._node.run(f"ctr -n k8s.io containers ls -q '{_API_SERVER_CONTAINERS}'").split()
        self._write_manifest(json.dumps(pod))
        # A graceful exit takes long enough to cost the controllers their leases, which is another story.
        self._node.run(
            f"sleep 0.5; for each in {' '.join(old)}; do ctr -n k8s.io tasks kill -s KILL $each || true; done"
        )
        poll(self.log, "the sidecar to start", _RESTART_SECONDS, interval=0.5)

    def _wait_for_api(self) -> None:
        with self._state.busy(timed=True):
            poll(self._state.api.is_ready, "the API server to come back", _RESTART_SECONDS, interval=0.25)
        self._state.record(events.ApiUp(lane="cluster", text="the API server answers again"))
        self._state.observer.health.outage_expected = False

    def _api_server_started(self) -> bool:
        return "kube-apiserver" in self._node.run(f"ls {_POD_LOGS}/{shlex.quote(self._name)}/..").split()

    def _record_state(self) -> None:
        live = yaml.safe_load(self._node.run(f"cat {_MANIFEST}"))["spec"]
        gating = next((each["name"] for each in live.get("initContainers", []) if "startupProbe" in each), None)
        started, log = self._api_server_started(), self.log().splitlines()[-3:]
        text = f"on the node, kube-apiserver has {'' if started else 'not '}been started; the sidecar says: {log[-1]}"
        self._state.record(
            events.StaticPod(
                lane="cluster", text=text, bad=not started, gating=gating, api_server_started=started, log=log
            )
        )

    def _write_manifest(self, text: str) -> None:
        # The kubelet must never see half a file.
        self._node.run(f"cat >/etc/kubernetes/draft.yaml; mv /etc/kubernetes/draft.yaml {_MANIFEST}", text.encode())
