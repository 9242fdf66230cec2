"""Detects a real webhook server (one that runs its own image) in a crash loop that will not end."""

import re
from collections.abc import Collection, Sequence

from hookrace.core import events
from hookrace.core.errors import MachineError
from hookrace.core.kube import ObjectRef, dig, has_condition
from hookrace.driver.pods import container_statuses, is_running
from hookrace.driver.waiter import AbortReason
from hookrace.install.plan import Server
from hookrace.lab.servers.server_set import ServerSet
from hookrace.recording.recorder import Recorder

# With the kubelet's backoff, the third exit comes after about 20 s, and the fourth after about 45 s.
_CRASH_LOOP_THRESHOLD = 4
_IDENTICAL_IMMEDIATE_CRASHES = 3
_IMMEDIATE_SECONDS = 5
_STAND_IN_TRACEBACK = 'File "/app/webhook_server/'


def find_crash_loop(recorder: Recorder, servers: ServerSet) -> AbortReason | None:
    """Return an AbortReason for a real server that keeps crashing. Raise MachineError if a stand-in has crashed.

    A server may crash temporarily while it waits for a certificate or for another pod. So a crash loop counts only if
    the server has crashed since the last certificate was issued or pod became Ready, and no other pod is starting.
    """
    crashes = [container_exit for container_exit in recorder.events(events.ContainerExited) if container_exit.bad]
    if not crashes:
        return None
    crashed_pods = {crash.ref for crash in crashes}
    for server, pod in servers.pods:
        ref = ObjectRef.of(pod)
        pod_events = [event for event in recorder.recorded_events if event.ref == ref]
        if not server.runs_real_image:
            _raise_if_stand_in_crashed(pod_events)
        elif is_crash_looping(pod_events) and not _has_starting_pod(recorder, crashed_pods):
            last_progress = _last_progress(recorder, crashed_pods)
            has_crashed_since = any(crash.ref == ref and crash.t > last_progress + 1 for crash in crashes)
            is_down = any(not dig(status, "state", "running") for status in container_statuses(pod))
            if is_down and has_crashed_since:
                return crash_loop_abort_reason(server)
    return None


def crash_loop_abort_reason(server: Server) -> AbortReason:
    return AbortReason(f"{server.name} keeps crashing", "ready", server.workload)


def is_crash_looping(pod_events: Sequence[events.TimelineEvent]) -> bool:
    """Return True if a pod has crashed four times, or three times in the same way right after it started."""
    crashes = [event for event in pod_events if isinstance(event, events.ContainerExited) and event.bad]
    starts = [event.t for event in pod_events if isinstance(event, events.ContainerStarted | events.ContainerRestarted)]

    def is_immediate(crash: events.ContainerExited) -> bool:
        return any(abs(crash.t - start) <= _IMMEDIATE_SECONDS for start in starts)

    are_identical = len(set(map(_signature, crashes))) == 1
    if are_identical and all(map(is_immediate, crashes)):
        return len(crashes) >= _IDENTICAL_IMMEDIATE_CRASHES
    return len(crashes) >= _CRASH_LOOP_THRESHOLD


def repeatedly_restarted_server(servers: ServerSet) -> Server | None:
    """Return a server with a container that has been restarted more than once."""
    for server, pod in servers.pods:
        if any(status["restartCount"] > 1 for status in container_statuses(pod)):
            return server
    return None


def _signature(crash: events.ContainerExited) -> tuple[str, int, str]:
    """Return what two crashes with the same cause have in common. Digits are dropped, as they may be a timestamp."""
    last_line = crash.log[-1] if crash.log else ""
    return crash.container, crash.exit_code, re.sub(r"\d+", "", last_line)


def _has_starting_pod(recorder: Recorder, crashed_pods: Collection[ObjectRef]) -> bool:
    healthy_pods = [pod for pod in recorder.objects_of_kind("Pod") if ObjectRef.of(pod) not in crashed_pods]
    return any(is_running(pod) and not has_condition(pod, "Ready") for pod in healthy_pods)


def _last_progress(recorder: Recorder, crashed_pods: Collection[ObjectRef]) -> float:
    """Return when a certificate was last issued, or a pod that has not crashed last turned Ready."""
    times = [ready.t for ready in recorder.events(events.PodReady) if ready.ref not in crashed_pods]
    times += [issued.t for issued in recorder.events(events.CertificateIssued)]
    return max(times, default=0)


def _raise_if_stand_in_crashed(pod_events: Sequence[events.TimelineEvent]) -> None:
    for event in pod_events:
        if isinstance(event, events.ContainerExited) and any(_STAND_IN_TRACEBACK in line for line in event.log):
            raise MachineError(f"hookrace's stand-in in {event.subject} crashed: {event.log[-1]}")
