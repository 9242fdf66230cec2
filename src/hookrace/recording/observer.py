"""One set of watches and logs for a whole cluster, shared out to the recorders of the variants on it."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import partial

from hookrace.cluster.cluster import Cluster
from hookrace.core import events
from hookrace.core.call_errors import classify
from hookrace.core.kube import Object, ObjectRef, dig, name_of, namespace_of
from hookrace.core.polling import poll
from hookrace.machine import pod_image
from hookrace.recording import logs, pod_events
from hookrace.recording.admissions import admission
from hookrace.recording.audit import AuditLog
from hookrace.recording.health import Health
from hookrace.recording.heartbeat import Pulse
from hookrace.recording.recorder import Recorder
from hookrace.recording.watch import Watch

_WATCHED = {
    "v1": ("Namespace", "Node", "Pod", "Service", "Secret", "Event"),
    "apps/v1": ("Deployment", "StatefulSet", "DaemonSet"),
    "discovery.k8s.io/v1": ("EndpointSlice",),
    "certificates.k8s.io/v1": ("CertificateSigningRequest",),
    "admissionregistration.k8s.io/v1": ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"),
    "cert-manager.io/v1": ("Issuer", "ClusterIssuer", "Certificate"),
}
# These hold a caBundle, and a CRD can be a megabyte.
_WATCHED_IN_BRIEF = {"CustomResourceDefinition": "apiextensions.k8s.io/v1", "APIService": "apiregistration.k8s.io/v1"}
_NO_LONGER_QUEUED = (events.ContainerStarted, events.MountFailed, events.ClusterWarning, events.PodDeleted)


def is_watched(obj: Object) -> bool:
    return obj["kind"] in _WATCHED.get(obj["apiVersion"], ())


class Observer:
    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.health = Health(cluster)
        self.pulse = Pulse(cluster, self.health.stalls)
        self._lock = threading.Lock()
        self._objects: dict[ObjectRef, Object] = {}
        self._recorders: dict[Recorder, list[Future[None]]] = {}  # each with the logs being fetched for it
        self._fetcher = ThreadPoolExecutor(4)
        self.audit = AuditLog(cluster, self.health, self._audited)

    def start(self) -> None:
        watches = {
            kind: Watch(self.cluster.api, group, kind, self) for group, kinds in _WATCHED.items() for kind in kinds
        }
        for kind, group in _WATCHED_IN_BRIEF.items():
            watches[kind] = Watch(self.cluster.api, group, kind, self, only_metadata=True)
        self.health.in_background("watching the cluster's health", self.health.run)
        self.health.in_background("sending the node's pulse", partial(self.pulse.send, self.health.closed))
        self.health.in_background("reading the node's pulse", self.pulse.receive)
        for kind, watch in watches.items():
            self.health.in_background(f"watching {kind} objects", partial(watch.run, self.health.closed))
        self.audit.start()

        def listed() -> bool:
            self.health.check()
            return all(watch.synced.is_set() for watch in watches.values())

        poll(listed, "the first listing of the cluster", 60, 0.02)

    def close(self) -> None:
        with self._lock:
            self.health.closed.set()
        self._fetcher.shutdown(wait=False, cancel_futures=True)
        self.audit.close()

    def attach(self, recorder: Recorder) -> None:
        """Start feeding a recorder, or show it what is in namespaces that it has just taken on."""
        with self._lock:
            self._recorders.setdefault(recorder, [])
            for obj in self._objects.values():
                if recorder.wants(obj) and not recorder.latest(obj):
                    recorder.see(obj, gone=False, is_inherited=True)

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
        for (ref, _), log in list(recorder.logs.items()):
            recorder.add(*logs.server_events(ref, log, self.audit.local_time))
        if recorder.of(events.DeadlineMissed):
            recorder.add(*(each for pod in recorder.every("Pod") for each in self._last_logs(recorder, pod)))
        for attempt in recorder.of(events.Admission):
            if attempt.result == "failed-open" and not attempt.error:
                attempt.error = self.audit.reason_for_failing_open(attempt.webhook, attempt.t)
                attempt.call_error = classify(attempt.error)
                attempt.text += f": {attempt.error}" if attempt.error else ""
        recorder.settle_mutations()

    def keep_logs(self, recorder: Recorder, pod: Object) -> None:
        if dig(pod, "spec", "nodeName") in self.cluster.lost:
            return
        for container in pod_events.statuses(pod):
            if log := logs.start_and_end(self.cluster.api, namespace_of(pod), name_of(pod), container):
                recorder.logs[ObjectRef.of(pod), container] = log

    def stalls_since(self, began: float) -> Iterator[events.NodeStalled]:
        self.pulse.note_if_overdue()
        self.health.note_if_overdue()
        for start, end, what in self.health.stalls.since(began):
            seconds = round(end - max(start, began), 2)
            text = f"{what} is stalled for {seconds:.1f} s"
            yield events.NodeStalled(t=max(start, began), lane="cluster", text=text, seconds=seconds)

    def longest_pod_start(self) -> float:
        """How far behind the kubelet is: the age of the oldest new pod that waits for nothing but the node."""
        now, ages = time.time(), [0.0]
        for recorder in list(self._recorders):
            recent = recorder.observed[-60:]
            moved_on = {each.ref for each in recent if isinstance(each, _NO_LONGER_QUEUED)}
            ages += [
                now - each.t for each in recent if isinstance(each, events.PodCreated) and each.ref not in moved_on
            ]
        return max(age for age in ages if age < 20)  # beyond that it is stuck, and no measure of anything

    def changed(self, obj: Object, *, gone: bool) -> None:
        with self._lock:
            if gone:
                self._objects.pop(ObjectRef.of(obj), None)
            elif obj["kind"] != "Event":
                self._objects[ObjectRef.of(obj)] = obj
            for recorder, fetching in self._recorders.items():
                if recorder.wants(obj) and not self.health.closed.is_set():
                    for event in recorder.see(obj, gone=gone):
                        if isinstance(event, events.PodTerminating):
                            fetching.append(self._fetch(partial(self.keep_logs, recorder, obj)))
                        elif isinstance(event, events.ContainerExited) and not event.log:
                            fetching.append(self._fetch(partial(self._add_last_lines, event)))

    def gap(self, kind: str, since: float, why: str) -> None:
        if self.health.was_expected(since):
            return
        seconds = round(time.time() - since, 1)
        text = f"the watch on {kind} objects was down for {seconds} s, so changes then are dated late: {why}"
        with self._lock:
            for recorder in self._recorders:
                recorder.add(events.WatchGap(t=since, lane="cluster", subject=kind, text=text, seconds=seconds))

    def _fetch(self, work: Callable[[], None]) -> Future[None]:
        return self._fetcher.submit(self.health.guarded, "reading a container's log", work)

    def _last_logs(self, recorder: Recorder, pod: Object) -> Iterator[events.LastLog]:
        for container in (each["name"] for each in pod["spec"]["containers"] if each["image"] != pod_image.name()):
            if log := logs.last_lines(
                self.cluster.api, namespace_of(pod), name_of(pod), container, pod_events.LOG_LINES
            ):
                text, lane = f"the log of {name_of(pod)}/{container} ends: {log[-1]}", recorder.lane_of(pod)
                yield events.LastLog(lane=lane, text=text, container=container, log=log, **events.about(pod))

    def _add_last_lines(self, ended: events.ContainerExited) -> None:
        ended.log = logs.before_the_exit(self.cluster.api, ended, pod_events.LOG_LINES)

    def _audited(self, entry: Object) -> None:
        self.health.audited(entry)
        times = [self.audit.local_time(entry[stamp]) for stamp in ("requestReceivedTimestamp", "stageTimestamp")]
        with self._lock:
            for recorder in self._recorders:
                lane = recorder.namespaces.get(dig(entry, "objectRef", "namespace", default=""), "workload")
                if not recorder.wants_request(entry):
                    continue
                recorder.see_request(entry, times[1])
                if attempt := admission(entry, lane, *times):
                    recorder.add(attempt)
