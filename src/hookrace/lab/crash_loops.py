"""Ends a wait for a real server that keeps crashing, long before its timeout would."""

from collections import Counter

from hookrace import events
from hookrace.kube import dig, has_condition, name_of, namespace_of
from hookrace.lab.servers import Servers
from hookrace.lab.state import LabState
from hookrace.subject.adapt import Server

# With the kubelet's backoff, the fourth exit comes after about 40 s.
_EXITS = 4


def give_up_on_one(state: LabState, servers: Servers) -> None:
    """It may be waiting for a certificate or for another pod, so it must also have crashed since the last of those."""
    recorder = state.recorder
    exits = [each for each in recorder.of(events.ContainerExited) if each.bad]
    counts = Counter((each.namespace, each.ref.name) for each in exits)
    for server, pod in servers.pods if exits else ():
        if not server.real or counts[namespace_of(pod), name_of(pod)] < _EXITS:
            continue
        others = [each for each in recorder.every("Pod") if (namespace_of(each), name_of(each)) not in counts]
        if any(dig(each, "status", "phase") == "Running" and not has_condition(each, "Ready") for each in others):
            continue
        ready = [each for each in recorder.of(events.PodReady) if (each.namespace, each.ref.name) not in counts]
        progress = max((each.t for each in (*ready, *recorder.of(events.CertificateIssued))), default=0)
        is_down = any(not dig(each, "state", "running") for each in dig(pod, "status", "containerStatuses", default=[]))
        if is_down and any(each.t > progress + 1 for each in exits if each.ref.name == name_of(pod)):
            raise state.give_up(f"{server.name} keeps crashing", "ready", server.workload)


def restarted(servers: Servers) -> Server | None:
    """One that has been restarted more than once."""
    for server, pod in servers.pods:
        if any(each["restartCount"] > 1 for each in dig(pod, "status", "containerStatuses", default=[])):
            return server
    return None
