"""Controls when the kubelet refreshes the Secrets that the servers' pods have mounted."""

import base64
import hashlib
import shlex
from collections.abc import Sequence

from hookrace.core import clock, events
from hookrace.core.kube import Object, dig, name_of
from hookrace.driver.pods import node_of
from hookrace.driver.waiter import Waiter
from hookrace.driver.writer import Writer
from hookrace.install.plan import Server
from hookrace.lab.servers.server_set import ServerSet
from hookrace.machine.engine import Engine
from hookrace.manifests.pod_templates import secret_sources
from hookrace.recording.audit import AuditLog
from hookrace.recording.recorder import Recorder

# The kubelet has its own watch on each Secret, which may lag behind hookrace's watch. So each pod is annotated twice,
# after these delays.
_TOUCH_AFTER_SECONDS = (0.2, 2)
_RETOUCH_SECONDS = 2
# The time from a pod becoming Ready to the end of the kubelet sync that follows.
_LAST_SYNC_SECONDS = 3


def has_current_mounts(engine: Engine, pod: Object, secret: Object) -> bool:
    """Return True if the pod's volumes on its node hold this version of the Secret, or if the pod does not mount it.

    A container that mounts a volume with subPath keeps the old file even so.
    """
    mounted = {
        mount["name"]
        for container in (*pod["spec"]["containers"], *pod["spec"].get("initContainers", []))
        for mount in container.get("volumeMounts", [])
    }
    data = dig(secret, "data", default={})
    contents_by_path = {}
    for volume in pod["spec"].get("volumes", []):
        plugin = "secret" if "secret" in volume else "projected"
        folder = f"/var/lib/kubelet/pods/{pod['metadata']['uid']}/volumes/kubernetes.io~{plugin}/{volume['name']}"
        for name, source in secret_sources(volume):
            if name == name_of(secret) and volume["name"] in mounted:
                for item in source.get("items") or [{"key": key, "path": key} for key in data]:
                    if item["key"] in data:
                        contents_by_path[f"{folder}/{item['path']}"] = base64.b64decode(data[item["key"]])
    if not contents_by_path:
        return True
    listing = engine.execute(node_of(pod), f"sha256sum {shlex.join(contents_by_path)} 2>/dev/null || true")
    return all(hashlib.sha256(content).hexdigest() in listing for content in contents_by_path.values())


class MountRefresher:
    """Forces the kubelet to refresh mounted Secrets, by annotating the pods.

    Without a change to the pod, the kubelet refreshes a mount only at its next periodic sync, 60 to 90 s later.
    """

    def __init__(self, audit: AuditLog, recorder: Recorder, waiter: Waiter, writer: Writer, servers: ServerSet) -> None:
        self._audit = audit
        self._recorder = recorder
        self._waiter = waiter
        self._writer = writer
        self._servers = servers
        # The times at which to annotate each server's pods, by server key. A server is added once it has a certificate.
        self._touches_due: dict[str, list[float]] = {}
        self._last_touch = 0.0

    def refresh_now(self) -> None:
        """Make the kubelet refresh the mounts of every server's pods."""
        self._writer.touch(pod for _, pod in self._servers.pods)

    def refresh(self, pods: Sequence[Object]) -> None:
        """Make the kubelet refresh the mounts of these pods. `has_current_mounts` tells when it has."""
        if not pods or clock.now() < self._last_touch + _RETOUCH_SECONDS:
            return
        text = f"{', '.join(map(name_of, pods))}: annotated, so that the kubelet refreshes the mounts"
        self._recorder.add(events.MountsRefreshed(text=text))
        self._writer.touch(pods)
        self._last_touch = clock.now()

    def reconcile(self) -> float | None:
        """Once a Secret contains its certificate, refresh the pods that mounted the Secret while it was empty."""
        for server in self._servers.expected_to_work:
            if server.key not in self._touches_due and self._servers.has_certificate(server):
                self._touches_due[server.key] = self._schedule_touches(server)
            due = self._touches_due.get(server.key)
            if due and due[0] <= clock.monotonic():
                due.pop(0)
                self._writer.touch(self._servers.pods_of(server))
                self._last_touch = clock.now()
        return 0.1 if any(self._touches_due.values()) else None

    def wait_out_the_last_sync(self) -> None:
        """Wait until the kubelet has finished the sync that follows a pod's last change."""
        last_change = self._last_touch
        for _, pod in self._servers.pods:
            for condition in dig(pod, "status", "conditions", default=[]):
                if stamp := condition.get("lastTransitionTime"):
                    # Add 1 s, because Kubernetes timestamps are rounded down to the second.
                    last_change = max(last_change, self._audit.local_time(stamp) + 1)
        self._waiter.sleep(_LAST_SYNC_SECONDS - max(clock.now() - last_change, 0))

    def _schedule_touches(self, server: Server) -> list[float]:
        mounts_early = any(credentials.pods_start_without_certificate for credentials in server.certificate_supplies)
        if not mounts_early or not self._servers.pods_of(server):
            return []
        text = f"the pods of {server.name} are annotated, so that the kubelet refreshes their mounts"
        self._recorder.add(events.MountsRefreshed(text=text))
        return [clock.monotonic() + seconds for seconds in _TOUCH_AFTER_SECONDS]
