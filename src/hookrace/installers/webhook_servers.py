"""Tracks the workloads that serve an install's webhooks, so that installers can wait for them."""

from collections.abc import Iterable
from dataclasses import dataclass

from hookrace.core import clock, events
from hookrace.core.kube import Object, ObjectRef, has_condition, name_of
from hookrace.driver.pods import is_running, pods_of
from hookrace.driver.waiter import Waiter
from hookrace.recording.recorder import Recorder

# An install counts as stalled after this long without progress. It exceeds the back-off delays of the kubelet and of
# the ReplicaSet controller during their first minute.
STANDSTILL_SECONDS = 35
_SIGNS_OF_PROGRESS = (
    events.PodCreated,
    events.ContainerStarted,
    events.PodReady,
    events.CertificateIssued,
    events.CaInjected,
)


@dataclass(frozen=True)
class ServerWorkload:
    """A workload that serves webhooks, under its name on the cluster."""

    workload: Object
    selector: Object  # the label selector of its pods
    runs_real_image: bool = False  # True if the user's real image runs, and not hookrace's stand-in container


class WebhookServers:
    """Answers questions about an install's webhook servers from what the recorder has seen."""

    def __init__(self, recorder: Recorder, waiter: Waiter, servers: Iterable[ServerWorkload]) -> None:
        self._recorder = recorder
        self._waiter = waiter
        self._servers = {ObjectRef.of(server.workload): server for server in servers}
        self._broken: set[ObjectRef] = set()

    def includes(self, obj: Object) -> bool:
        """Return True if the object is the workload of a webhook server."""
        return ObjectRef.of(obj) in self._servers

    def give_up_on(self, server: ObjectRef) -> None:
        """Record that a server cannot work, so that its pods are not treated as still starting."""
        self._broken.add(server)

    def wait_until_stopped(self, workload: Object, timeout: float | None) -> None:
        """Wait until a deleted server's pods are gone, or until a webhook refuses a request.

        A refusal most likely means that the deleted server has already stopped answering.
        """
        server = self._servers[ObjectRef.of(workload)]
        event_count_before = len(self._recorder.recorded_events)

        def has_settled() -> bool:
            requests = self._recorder.events(events.Admission, event_count_before)
            return any(request.result in ("refused", "denied") for request in requests) or not self._pods_of(server)

        what = f"the pods of {name_of(workload)} to stop"
        self._waiter.wait(has_settled, timeout, what=what, reason="uninstall", about=workload)

    def is_at_a_standstill(self, since: float) -> bool:
        """Return True if waiting longer is pointless: nothing has advanced for a while, and no server is starting.

        `since` is the wall-clock time at which the wait began.
        """
        progress_times = [event.t for event in self._recorder.recorded_events if isinstance(event, _SIGNS_OF_PROGRESS)]
        if clock.now() - max([since, *progress_times]) <= STANDSTILL_SECONDS:
            return False
        return not any(
            self._may_be_starting(server) for ref, server in self._servers.items() if ref not in self._broken
        )

    def _may_be_starting(self, server: ServerWorkload) -> bool:
        # A real program may still be setting itself up after its pod has become Ready.
        running_pods = filter(is_running, self._pods_of(server))
        return any(server.runs_real_image or not has_condition(pod, "Ready") for pod in running_pods)

    def _pods_of(self, server: ServerWorkload) -> list[Object]:
        return pods_of(self._recorder, server.workload | {"spec": {"selector": server.selector}})
