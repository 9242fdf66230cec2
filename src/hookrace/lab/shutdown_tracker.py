"""How long a real server listens and runs once its pod is told to stop."""

import time
from contextlib import suppress
from functools import partial

from hookrace.core import events
from hookrace.core.errors import MachineError
from hookrace.core.kube import Object, dig, name_of
from hookrace.driver.state import LabState
from hookrace.install.plan import Server
from hookrace.lab.processes import tasks_of, until_it_exits
from hookrace.lab.servers import Servers


class Stops:
    """Follows each pod of a real server from when it is told to stop until its program has exited."""

    def __init__(self, state: LabState, servers: Servers) -> None:
        self._state = state
        self._pods = {name_of(pod): (server, pod) for server, pod in servers.pods if server.real}
        self.told: dict[str, tuple[Server, float]] = {}  # each pod that is stopping, and since when

    def __bool__(self) -> bool:
        return bool(self._pods)

    def look(self) -> None:
        for name, (server, pod) in list(self._pods.items()):
            if dig(self._state.recorder.latest(pod), "metadata", "deletionTimestamp"):
                del self._pods[name]
                self.told[name] = server, time.time()
                self._state.in_background(partial(self._follow, server, pod))

    def _follow(self, server: Server, pod: Object) -> None:
        state, told = self._state, self.told[name_of(pod)][1]
        with suppress(MachineError):
            script, timeout = (
                until_it_exits(tasks_of(pod, server.containers), server),
                server.conduct.grace_seconds + 30,
            )
            stamps = state.cluster.engine.execute(pod["spec"]["nodeName"], script, timeout=timeout).split()
            listened, ran = (round(float(each) - state.observer.audit.clock_offset - told, 1) for each in stamps)
            text = f"{name_of(pod)} listened for {listened:g} s after it was told to stop, and exited after {ran:g} s"
            state.record(
                events.ServerStopped(
                    t=told + ran, lane="webhook", text=text, listened=listened, ran=ran, **events.about(pod)
                )
            )
        del self.told[name_of(pod)]
