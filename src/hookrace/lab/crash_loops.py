"""Ends a wait for a real server that keeps crashing, long before its timeout would."""

import re
from collections.abc import Sequence

from hookrace.core import events
from hookrace.core.errors import MachineError
from hookrace.core.kube import ObjectRef, dig, has_condition, name_of, namespace_of
from hookrace.driver.state import LabState
from hookrace.install.plan import Server
from hookrace.lab.servers import Servers

# With the kubelet's backoff, the third exit comes after about 20 s, and the fourth after about 45 s.
_EXITS, _EXITS_AT_ONCE = 4, 3
_AT_ONCE_SECONDS = 5
_OUR_CODE = 'File "/app/webhook_server/'  # as a traceback names it


def give_up_on_one(state: LabState, servers: Servers) -> None:
    """It may be waiting for a certificate or for another pod, so it must also have crashed since the last of those."""
    recorder = state.recorder
    exits = [each for each in recorder.of(events.ContainerExited) if each.bad]
    crashing = {(each.namespace, each.ref.name) for each in exits}
    if not exits:
        return
    for server, pod in servers.pods:
        own = [each for each in recorder.observed if each.ref == ObjectRef("", "Pod", namespace_of(pod), name_of(pod))]
        if not server.real:
            _fail_if_it_is_our_bug(own)
        if not server.real or not has_had_its_chances(own):
            continue
        others = [each for each in recorder.every("Pod") if (namespace_of(each), name_of(each)) not in crashing]
        if any(dig(each, "status", "phase") == "Running" and not has_condition(each, "Ready") for each in others):
            continue
        ready = [each for each in recorder.of(events.PodReady) if (each.namespace, each.ref.name) not in crashing]
        progress = max((each.t for each in (*ready, *recorder.of(events.CertificateIssued))), default=0)
        is_down = any(not dig(each, "state", "running") for each in dig(pod, "status", "containerStatuses", default=[]))
        if is_down and any(each.t > progress + 1 for each in exits if each.ref.name == name_of(pod)):
            raise state.give_up(f"{server.name} keeps crashing", "ready", server.workload)


def _fail_if_it_is_our_bug(of_a_stand_in: Sequence[events.Observed]) -> None:
    for each in of_a_stand_in:
        if isinstance(each, events.ContainerExited) and any(_OUR_CODE in line for line in each.log):
            raise MachineError(f"hookrace's stand-in in {each.subject} crashed: {each.log[-1]}")


def has_had_its_chances(of_one_pod: Sequence[events.Observed]) -> bool:
    """One that does the very same each time, as soon as it starts, gets one chance less."""
    exits = [each for each in of_one_pod if isinstance(each, events.ContainerExited) and each.bad]
    starts = [each.t for each in of_one_pod if isinstance(each, events.ContainerStarted | events.ContainerRestarted)]
    endings = {(each.container, each.exit_code, re.sub(r"\d+", "", "".join(each.log[-1:]))) for each in exits}
    at_once = all(any(abs(each.t - start) <= _AT_ONCE_SECONDS for start in starts) for each in exits)
    return len(exits) >= (_EXITS_AT_ONCE if at_once and len(endings) == 1 else _EXITS)


def restarted(servers: Servers) -> Server | None:
    """One that has been restarted more than once."""
    for server, pod in servers.pods:
        if any(each["restartCount"] > 1 for each in dig(pod, "status", "containerStatuses", default=[])):
            return server
    return None
