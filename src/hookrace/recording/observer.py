"""One set of watches and logs for a whole cluster, which feeds the recorders of all the variants on it."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import partial

from hookrace.cluster.cluster import Cluster
from hookrace.core import clock, events
from hookrace.core.kube import CONFIGURATION_KINDS, Object, ObjectRef, dig, name_of
from hookrace.core.polling import poll
from hookrace.machine import pod_image
from hookrace.recording import logs, pod_events
from hookrace.recording.admissions import admission
from hookrace.recording.audit import AuditLog
from hookrace.recording.health import ClusterHealth
from hookrace.recording.heartbeat import Heartbeat
from hookrace.recording.recorder import Recorder
from hookrace.recording.watch import Watch

_WATCHED = {
    "v1": ("Namespace", "Node", "Pod", "Service", "Secret", "Event"),
    "apps/v1": ("Deployment", "StatefulSet", "DaemonSet"),
    "discovery.k8s.io/v1": ("EndpointSlice",),
    "certificates.k8s.io/v1": ("CertificateSigningRequest",),
    "admissionregistration.k8s.io/v1": CONFIGURATION_KINDS,
    "cert-manager.io/v1": ("Issuer", "ClusterIssuer", "Certificate"),
}
# Objects of these kinds can hold a caBundle, so hookrace needs to know when they change. Only their metadata is
# watched, because a CRD can be a megabyte in size.
_METADATA_WATCHED = {"CustomResourceDefinition": "apiextensions.k8s.io/v1", "APIService": "apiregistration.k8s.io/v1"}
_LOG_FETCH_SECONDS = 15
# After any of these events, a new pod is no longer waiting for the kubelet to get to it.
_LEFT_THE_QUEUE = (events.ContainerStarted, events.MountFailed, events.ClusterWarning, events.PodDeleted)
_RECENT_EVENTS = 60  # how many of a variant's latest events to search for pods that are waiting to start
_STUCK_POD_SECONDS = 20  # a pod that takes longer to start is stuck, so it is no measure of the kubelet's backlog


def is_watched(obj: Object) -> bool:
    """Return True if recorders see objects of this kind in full."""
    return obj["kind"] in _WATCHED.get(obj["apiVersion"], ())


class Observer:
    """Watches one cluster from `start` to `close`. A variant attaches its recorder for as long as it runs."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.health = ClusterHealth(cluster)
        self.heartbeat = Heartbeat(cluster, self.health.stalls)
        self._lock = threading.Lock()
        self._objects: dict[ObjectRef, Object] = {}
        self._log_fetches: dict[Recorder, list[Future[None]]] = {}  # the pending log reads of each attached recorder
        self._log_fetcher = ThreadPoolExecutor(4)
        self.audit_log = AuditLog(cluster, self.health, self._on_audit_entry)

    def start(self) -> None:
        """Start the background threads, and wait until every kind has been listed."""
        watches = {}
        for api_version, kinds in _WATCHED.items():
            for kind in kinds:
                watches[kind] = Watch(self.cluster.api, api_version, kind, self)
        for kind, api_version in _METADATA_WATCHED.items():
            watches[kind] = Watch(self.cluster.api, api_version, kind, self, only_metadata=True)
        self.health.in_background("watching the cluster's health", self.health.run)
        self.health.in_background("sending the node's heartbeat", partial(self.heartbeat.send, self.health.closed))
        self.health.in_background("reading the node's heartbeat", self.heartbeat.receive)
        for kind, watch in watches.items():
            self.health.in_background(f"watching {kind} objects", partial(watch.run, self.health.closed))
        self.audit_log.start()

        def all_are_listed() -> bool:
            self.health.raise_if_failed()
            return all(watch.synced.is_set() for watch in watches.values())

        poll(all_are_listed, "the first listing of the cluster", 60, 0.02)

    def close(self) -> None:
        """Stop the background threads."""
        with self._lock:
            self.health.closed.set()
        self._log_fetcher.shutdown(wait=False, cancel_futures=True)
        self.audit_log.close()

    def attach(self, recorder: Recorder) -> None:
        """Start sending changes to a recorder. Call this again after adding namespaces, to deliver their objects."""
        with self._lock:
            self._log_fetches.setdefault(recorder, [])
            for obj in self._objects.values():
                if recorder.wants(obj) and not recorder.latest_state(obj):
                    recorder.record_object_state(obj, gone=False, is_inherited=True)

    def detach(self, recorder: Recorder) -> None:
        """Stop feeding a recorder."""
        with self._lock:
            self._log_fetches.pop(recorder, None)

    def finish_recording(self, recorder: Recorder) -> None:
        """Detach a recorder, and add its remaining data: late audit entries, container logs and fail-open errors."""
        self.audit_log.catch_up()
        with self._lock:
            fetches = self._log_fetches.pop(recorder, [])
        for pod in recorder.objects_of_kind("Pod"):
            # The control plane's logs are long and slow to redact, and matter only if something did not come up.
            if not pod_events.is_static(pod) or recorder.events(events.DeadlineMissed):
                self.keep_logs(recorder, pod)
        wait(fetches, timeout=_LOG_FETCH_SECONDS)
        for (pod_ref, _), log in list(recorder.logs.items()):
            recorder.add(*logs.toy_webhook_events(pod_ref, log, self.audit_log.local_time))
        if recorder.events(events.DeadlineMissed):
            for pod in recorder.objects_of_kind("Pod"):
                recorder.add(*self._last_logs(pod, recorder.lane_of(pod)))
        for request in recorder.events(events.Admission):
            if request.result == "failed-open" and not request.error:
                recorder.explain_failed_open(
                    request, self.audit_log.reason_for_failing_open(request.webhook, request.t)
                )

    def keep_logs(self, recorder: Recorder, pod: Object) -> None:
        """Save the logs of a pod's containers in the recorder."""
        if dig(pod, "spec", "nodeName") in self.cluster.killed_workers:
            return
        for container in pod_events.container_statuses(pod):
            log = logs.start_and_end(self.cluster.api, ObjectRef.of(pod), container)
            if log:
                recorder.logs[ObjectRef.of(pod), container] = log

    def stalls_since(self, began: float) -> Iterator[events.NodeStalled]:
        """Yield an event for each stall of the cluster since that wall-clock time, including an ongoing stall."""
        self.heartbeat.note_if_overdue()
        self.health.note_if_overdue()
        for stall in self.health.stalls.since(began):
            start = max(stall.start, began)
            seconds = round(stall.end - start, 2)
            text = f"{stall.component} is stalled for {seconds:.1f} s"
            yield events.NodeStalled(t=start, lane="cluster", text=text, seconds=seconds)

    def longest_pod_start(self) -> float:
        """Return the kubelet's backlog in seconds: the age of the oldest new pod that the kubelet has yet to start."""
        now, ages = clock.now(), [0.0]
        for recorder in list(self._log_fetches):
            recent = recorder.recorded_events[-_RECENT_EVENTS:]
            not_queued = {event.ref for event in recent if isinstance(event, _LEFT_THE_QUEUE)}
            new_pods = [event for event in recent if isinstance(event, events.PodCreated)]
            ages += [now - pod.t for pod in new_pods if pod.ref not in not_queued]
        return max(age for age in ages if age < _STUCK_POD_SECONDS)

    def deliver_change(self, obj: Object, *, gone: bool) -> None:
        """Pass a change that a watch has seen to the recorders that want it."""
        with self._lock:
            if gone:
                self._objects.pop(ObjectRef.of(obj), None)
            elif obj["kind"] != "Event":
                self._objects[ObjectRef.of(obj)] = obj
            if self.health.closed.is_set():
                return
            for recorder in self._log_fetches:
                if recorder.wants(obj):
                    self._deliver_change(recorder, obj, gone=gone)

    def report_watch_gap(self, kind: str, since: float, why: str) -> None:
        """Tell every recorder that a watch was down, unless a scenario had stopped the API server."""
        if self.health.was_outage_expected(since):
            return
        seconds = round(clock.now() - since, 1)
        text = (
            f"the watch on {kind} objects was down for {seconds} s, so changes during that time have late timestamps: "
            f"{why}"
        )
        with self._lock:
            for recorder in self._log_fetches:
                recorder.add(events.WatchGap(t=since, lane="cluster", subject=kind, text=text, seconds=seconds))

    def _deliver_change(self, recorder: Recorder, obj: Object, *, gone: bool) -> None:
        """Pass a change to one recorder, and fetch any logs that would be gone by the end of the variant."""
        for event in recorder.record_object_state(obj, gone=gone, awaits_logs=True):
            if isinstance(event, events.PodTerminating):
                self._fetch_in_background(recorder, partial(self.keep_logs, recorder, obj))
            elif isinstance(event, events.ContainerExited) and not event.log:
                self._fetch_in_background(recorder, partial(self._add_exit_with_log, recorder, event))

    def _fetch_in_background(self, recorder: Recorder, fetch: Callable[[], None]) -> None:
        future = self._log_fetcher.submit(self.health.run_and_record_failure, "reading a container's log", fetch)
        self._log_fetches[recorder].append(future)

    def _add_exit_with_log(self, recorder: Recorder, exited: events.ContainerExited) -> None:
        recorder.add_exit(exited, logs.last_lines_before_exit(self.cluster.api, exited, pod_events.LOG_LINES))

    def _last_logs(self, pod: Object, lane: events.Lane) -> Iterator[events.LastLog]:
        """Yield the last log lines of each container that runs its real image, and not a stand-in."""
        for container in pod["spec"]["containers"]:
            if container["image"] == pod_image.name():
                continue
            name = container["name"]
            log = logs.last_lines(self.cluster.api, ObjectRef.of(pod), name, pod_events.LOG_LINES)
            if log:
                text = f"the log of {name_of(pod)}/{name} ends: {log[-1]}"
                yield events.LastLog(lane=lane, text=text, container=name, log=log, **events.about(pod))

    def _on_audit_entry(self, entry: Object) -> None:
        self.health.inspect_audit_entry(entry)
        received = self.audit_log.local_time(entry["requestReceivedTimestamp"])
        answered = self.audit_log.local_time(entry["stageTimestamp"])
        with self._lock:
            for recorder in self._log_fetches:
                if not recorder.wants_request(entry):
                    continue
                recorder.record_pod_request(entry, answered)
                lane = recorder.namespaces.get(dig(entry, "objectRef", "namespace", default=""), "workload")
                request = admission(entry, lane, received, answered)
                if request:
                    recorder.add(request)
