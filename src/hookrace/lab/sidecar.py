"""Adds a sidecar to the API server's static pod, and watches it from the node while the API is down."""

import json
import re
import shlex
from collections.abc import Mapping

import yaml

from hookrace.core import events
from hookrace.core.kube import Object, ObjectRef
from hookrace.core.polling import poll
from hookrace.driver.connection import Connection
from hookrace.driver.deadline import Deadline
from hookrace.driver.scenario_errors import WaitFailed
from hookrace.driver.waiter import Waiter
from hookrace.lab.nodes import Node
from hookrace.recording.recorder import Recorder

_MANIFEST = "/etc/kubernetes/manifests/kube-apiserver.yaml"
_POD_LOGS = "/var/log/pods/kube-system_kube-apiserver-*"
_POD = ObjectRef("", "Pod", "kube-system", "kube-apiserver")
_HOST_FOLDER = "/etc/hookrace-sidecar"
_SIDECAR_FOLDER = "/sidecar"
_API_SERVER_CONTAINERS = 'labels."io.kubernetes.container.name"==kube-apiserver'
_RESTART_SECONDS = 120
# The longest expected time between the start of the sidecar and the start of the API server's container. The kubelet
# normally needs about a second.
_START_SECONDS = 20


class ApiServerSidecar:
    """A container in the API server's own pod."""

    def __init__(self, recorder: Recorder, node: Node, name: str) -> None:
        self._recorder = recorder
        self._node = node
        self._name = name

    def remove_file(self, name: str) -> None:
        """Remove one of the files that the sidecar finds in /sidecar."""
        self._node.run(f"rm {_HOST_FOLDER}/{shlex.quote(name)}")

    def log(self) -> str:
        """Return the sidecar's log so far."""
        log = self._node.run(f"cat {_POD_LOGS}/{shlex.quote(self._name)}/*.log 2>/dev/null || true")
        log = re.sub(r" std(out|err) F ", " ", log)  # the container runtime adds this to each line
        if log:
            self._recorder.logs[_POD, self._name] = log
        return log


class SidecarInjector:
    """Replaces the API server's static pod, on the control plane's node, by one that has a sidecar."""

    def __init__(
        self, connection: Connection, recorder: Recorder, deadline: Deadline, waiter: Waiter, node: Node
    ) -> None:
        self._connection = connection
        self._recorder = recorder
        self._deadline = deadline
        self._waiter = waiter
        self._node = node

    def inject(self, container: Object, files: Mapping[str, bytes], *, native: bool) -> ApiServerSidecar:
        """Add the sidecar, and wait for the API server to come back.

        If the kubelet never starts the API server, restore the original static pod and raise WaitFailed.
        """
        name, original = container["name"], self._node.run(f"cat {_MANIFEST}")
        sidecar = ApiServerSidecar(self._recorder, self._node, name)
        self._node.run(f"mkdir -p {_HOST_FOLDER}")
        for file, content in files.items():
            self._node.run(f"cat >{_HOST_FOLDER}/{shlex.quote(file)}; chmod -R a+rX {_HOST_FOLDER}", content)
        self._deadline.start_timeline_at_first_install()
        self._replace_pod(_with_sidecar(yaml.safe_load(original), container, native))
        poll(sidecar.log, "the sidecar to start", _RESTART_SECONDS, interval=0.5)
        try:
            what = "the kubelet to start the API server"
            self._waiter.wait(lambda: self._api_server_started(name), _START_SECONDS, what=what, reason="ready", poll=1)
        except WaitFailed:
            self._record_static_pod(name, sidecar.log())
            self._recorder.add(events.Action(lane="cluster", text="the original static pod is put back"))
            self._write_manifest(original)
            self._wait_for_api()
            raise
        self._wait_for_api()
        return sidecar

    def _replace_pod(self, pod: Object) -> None:
        self._connection.health.outage_expected = True
        text = "the API server's static pod is replaced by one with the sidecar"
        self._recorder.add(events.ApiDown(lane="cluster", text=text))
        old_ids = self._node.run(f"ctr -n k8s.io containers ls -q '{_API_SERVER_CONTAINERS}'").split()
        self._write_manifest(json.dumps(pod))
        # Kill the old API server. A graceful shutdown would take so long that the controllers would lose their Leases,
        # which is not what this scenario tests.
        self._node.run(
            f"sleep 0.5; for id in {' '.join(old_ids)}; do ctr -n k8s.io tasks kill -s KILL $id || true; done"
        )

    def _wait_for_api(self) -> None:
        with self._waiter.blocking_call(has_own_timeout=True):
            poll(self._connection.api.is_ready, "the API server to come back", _RESTART_SECONDS, interval=0.25)
        self._recorder.add(events.ApiUp(lane="cluster", text="the API server answers again"))
        self._connection.health.outage_expected = False

    def _api_server_started(self, sidecar_name: str) -> bool:
        """Return True if the API server's container has started in the new pod, judging by its log folder."""
        return "kube-apiserver" in self._node.run(f"ls {_POD_LOGS}/{shlex.quote(sidecar_name)}/..").split()

    def _record_static_pod(self, sidecar_name: str, sidecar_log: str) -> None:
        init_containers = yaml.safe_load(self._node.run(f"cat {_MANIFEST}"))["spec"].get("initContainers", [])
        gating = next((container["name"] for container in init_containers if "startupProbe" in container), None)
        started, log = self._api_server_started(sidecar_name), sidecar_log.splitlines()[-3:]
        text = f"on the node, kube-apiserver has {'' if started else 'not '}been started; the sidecar says: {log[-1]}"
        self._recorder.add(
            events.ApiServerPodState(
                lane="cluster", text=text, bad=not started, gating=gating, api_server_started=started, log=log
            )
        )

    def _write_manifest(self, text: str) -> None:
        # Write to a temporary file and rename it, so that the kubelet never reads a partial manifest.
        self._node.run(f"cat >/etc/kubernetes/draft.yaml; mv /etc/kubernetes/draft.yaml {_MANIFEST}", text.encode())


def _with_sidecar(pod: Object, container: Object, native: bool) -> Object:
    """Return the pod with the container added, as a native sidecar (an init container) or as a regular container."""
    spec = dict(pod["spec"])
    sidecar = container | {"volumeMounts": [{"name": "sidecar", "mountPath": _SIDECAR_FOLDER}]}
    spec["volumes"] = [*spec["volumes"], {"name": "sidecar", "hostPath": {"path": _HOST_FOLDER}}]
    if native:
        spec["initContainers"] = [sidecar | {"restartPolicy": "Always"}]
    else:
        spec["containers"] = [*spec["containers"], sidecar]
    return pod | {"spec": spec}
