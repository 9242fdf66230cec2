"""One set of watches and logs for a whole cluster, shared out to the recorders of the variants on it."""

import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor, wait

from hookrace.cluster.cluster import Cluster
from hookrace.kube import Object, dig, name_of, namespace_of
from hookrace.observe import logs, pods
from hookrace.observe.admissions import admission
from hookrace.observe.audit import AuditLog
from hookrace.observe.health import Health
from hookrace.observe.note import Note
from hookrace.observe.recorder import Key, Recorder, key_of
from hookrace.observe.watch import Watch
from hookrace.waiting import poll

_WATCHED = {
    "v1": ("Namespace", "Node", "Pod", "Service", "Secret", "Event"),
    "apps/v1": ("Deployment", "StatefulSet", "DaemonSet"),
    "discovery.k8s.io/v1": ("EndpointSlice",),
    "certificates.k8s.io/v1": ("CertificateSigningRequest",),
    "admissionregistration.k8s.io/v1": ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"),
    "cert-manager.io/v1": ("Issuer", "ClusterIssuer", "Certificate"),
}
_NO_LONGER_QUEUED = ("container-started", "mount-failed", "warning", "pod-deleted")
WATCHED_KINDS = {kind for kinds in _WATCHED.values() for kind in kinds}


class Observer:
    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.health = Health(cluster)
        self._lock = threading.Lock()
        self._objects: dict[Key, Object] = {}
        self._recorders: dict[Recorder, list[Future[None]]] = {}  # each with the logs being fetched for it
        self._closed = threading.Event()
        self._fetcher = ThreadPoolExecutor(4)
        self.audit = AuditLog(cluster, self._audited)

    def start(self) -> None:
        watches = [Watch(self.cluster.api, group, kind, self) for group, kinds in _WATCHED.items() for kind in kinds]
        for follow in (self.health.run, *(watch.run for watch in watches)):
            threading.Thread(target=follow, args=(self._closed,), daemon=True).start()
        self.audit.start()
        poll(lambda: all(watch.synced.is_set() for watch in watches), "the first listing of the cluster", 60, 0.02)

    def close(self) -> None:
        self._closed.set()
        self._fetcher.shutdown(wait=False, cancel_futures=True)
        self.audit.close()

    def attach(self, recorder: Recorder) -> None:
        """Start feeding a recorder, or show it what is in namespaces that it has just taken on."""
        with self._lock:
            self._recorders.setdefault(recorder, [])
            for obj in self._objects.values():
                if obj["kind"] != "Event" and recorder.wants(obj) and not recorder.latest(obj):
                    recorder.see(obj, gone=False)

    def detach(self, recorder: Recorder) -> None:
        with self._lock:
            self._recorders.pop(recorder, None)

    def complete(self, recorder: Recorder) -> None:
        """Detach a recorder, and add what arrives late or must be asked for."""
        self.audit.catch_up()
        with self._lock:
            fetching = self._recorders.pop(recorder, [])
        for pod in recorder.every("Pod"):
            self.keep_logs(recorder, pod)
        wait(fetching, timeout=15)
        for name, log in list(recorder.logs.items()):
            recorder.add(*logs.server_notes(name.split("/")[0], log, self.audit.local_time))
        self.explain_failing_open(recorder)

    def explain_failing_open(self, recorder: Recorder) -> None:
        for note in list(recorder.notes):
            if note.data.get("result") == "failed-open" and not note.data["error"]:
                note.data["error"] = error = self.audit.reason_for_failing_open(note.data["webhook"], note.at)
                note.text += f": {error}" if error else ""

    def keep_logs(self, recorder: Recorder, pod: Object) -> None:
        for container in pods.statuses(pod):
            if log := logs.start_and_end(self.cluster.api, namespace_of(pod), name_of(pod), container):
                recorder.logs[f"{name_of(pod)}/{container}"] = log

    def longest_pod_start(self) -> float:
        """How far behind the kubelet is: the age of the oldest new pod that waits for nothing but the node."""
        now, ages = time.time(), [0.0]
        for recorder in list(self._recorders):
            notes = recorder.notes[-60:]
            moved_on = {note.subject for note in notes if note.kind in _NO_LONGER_QUEUED}
            ages += [now - note.at for note in notes if note.kind == "pod-created" and note.subject not in moved_on]
        return max(age for age in ages if age < 20)  # beyond that it is stuck, and no measure of anything

    def changed(self, obj: Object, *, gone: bool) -> None:
        with self._lock:
            if gone:
                self._objects.pop(key_of(obj), None)
            elif obj["kind"] != "Event":
                self._objects[key_of(obj)] = obj
            for recorder, fetching in self._recorders.items():
                if recorder.wants(obj) and not self._closed.is_set():
                    for note in recorder.see(obj, gone=gone):
                        if note.kind == "pod-terminating":
                            fetching.append(self._fetcher.submit(self.keep_logs, recorder, obj))
                        elif note.kind == "container-exited" and not note.data["log"]:
                            fetching.append(self._fetcher.submit(self._add_last_lines, note, obj))

    def gap(self, kind: str, since: float, why: str) -> None:
        seconds = time.time() - since
        text = f"the watch on {kind} objects was down for {seconds:.1f} s, so changes then are dated late: {why}"
        with self._lock:
            for recorder in self._recorders:
                recorder.add(Note("cluster", "gap", kind, text, {"seconds": round(seconds, 1)}, at=since))

    def _add_last_lines(self, note: Note, pod: Object) -> None:
        where = (namespace_of(pod), name_of(pod), note.data["container"])
        note.data["log"] = logs.last_lines(self.cluster.api, *where, pods.LOG_LINES, previous=note.data["previous"])

    def _audited(self, entry: Object) -> None:
        times = [self.audit.local_time(entry[stamp]) for stamp in ("requestReceivedTimestamp", "stageTimestamp")]
        with self._lock:
            for recorder in self._recorders:
                lane = recorder.namespaces.get(dig(entry, "objectRef", "namespace", default=""), "workload")
                if recorder.wants_request(entry) and (note := admission(entry, lane, *times)):
                    recorder.add(note)
