"""Measures how long a real webhook server keeps listening and running after its pod starts terminating."""

from contextlib import suppress
from functools import partial
from typing import NamedTuple

from hookrace.core import clock, events
from hookrace.core.errors import MachineError
from hookrace.core.kube import Object, name_of
from hookrace.driver.background import BackgroundTasks
from hookrace.driver.connection import Connection
from hookrace.driver.pods import is_terminating, node_of
from hookrace.install.plan import Server
from hookrace.lab.servers.node_scripts import await_exit_script, running_container_ids
from hookrace.lab.servers.server_set import ServerSet
from hookrace.recording.recorder import Recorder

_SECONDS_PAST_THE_GRACE_PERIOD = 30


class Shutdown(NamedTuple):
    """A pod's shutdown that is under way."""

    server: Server
    start_time: float


class ShutdownTracker:
    """Tracks the real servers' pods that exist when the tracker is created, until each pod's process has exited."""

    def __init__(
        self, connection: Connection, recorder: Recorder, background: BackgroundTasks, servers: ServerSet
    ) -> None:
        self._connection = connection
        self._recorder = recorder
        self._background = background
        self._running = {name_of(pod): (server, pod) for server, pod in servers.pods if server.runs_real_image}
        self._shutdowns: dict[str, Shutdown] = {}  # by pod name

    @property
    def is_any_pod_running(self) -> bool:
        return bool(self._running)

    @property
    def shutdowns(self) -> list[Shutdown]:
        return list(self._shutdowns.values())

    def follow_terminating_pods(self) -> None:
        """Start tracking each pod that has begun terminating since the last call. This method does not block."""
        for name, (server, pod) in list(self._running.items()):
            if is_terminating(self._recorder.latest_state(pod)):
                del self._running[name]
                self._shutdowns[name] = Shutdown(server, clock.now())
                self._background.start(partial(self._follow, pod))

    def _follow(self, pod: Object) -> None:
        with suppress(MachineError):
            self._recorder.add(self._measure(pod, self._shutdowns[name_of(pod)]))
        del self._shutdowns[name_of(pod)]

    def _measure(self, pod: Object, shutdown: Shutdown) -> events.ServerStopped:
        server = shutdown.server
        script = await_exit_script(running_container_ids(pod, server.container_names), server.port_by_webhook.values())
        timeout = server.lifecycle.grace_seconds + _SECONDS_PAST_THE_GRACE_PERIOD
        node_times = self._connection.cluster.engine.execute(node_of(pod), script, timeout=timeout).split()
        began_on_the_node = shutdown.start_time + self._connection.audit_log.clock_offset
        listening_seconds, running_seconds = (
            round(float(node_time) - began_on_the_node, 1) for node_time in node_times
        )
        text = (
            f"{name_of(pod)} listened for {listening_seconds:g} s after it started terminating, "
            f"and exited after {running_seconds:g} s"
        )
        return events.ServerStopped(
            t=shutdown.start_time + running_seconds,
            lane="webhook",
            text=text,
            listened=listening_seconds,
            ran=running_seconds,
            **events.about(pod),
        )
