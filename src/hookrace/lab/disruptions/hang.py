"""Makes an install's webhook servers accept calls and never answer them."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager

from hookrace.core import events, phases
from hookrace.core.errors import MachineError
from hookrace.core.kube import Object, name_of
from hookrace.driver.connection import Connection
from hookrace.driver.pods import is_terminating, node_of
from hookrace.driver.scope import LabScope
from hookrace.driver.waiter import Waiter
from hookrace.install.plan import Server
from hookrace.lab.servers.node_scripts import freeze_script, running_container_ids, signal_script, thaw_script
from hookrace.lab.servers.server_set import ServerSet
from hookrace.recording.recorder import Recorder


class Hang:
    """Makes the webhook servers hang.

    A stand-in server stops answering webhook calls, but still answers the kubelet's probes. A real image has no such
    mode, so its processes are frozen with SIGSTOP.
    """

    def __init__(
        self, connection: Connection, scope: LabScope, recorder: Recorder, waiter: Waiter, servers: ServerSet
    ) -> None:
        self._connection = connection
        self._scope = scope
        self._recorder = recorder
        self._waiter = waiter
        self._servers = servers

    @contextmanager
    def hanging(self) -> Iterator[None]:
        """Make the servers hang for as long as the block lasts."""
        pods = self._servers.pods
        if self._scope.has_cluster_to_itself:
            self._connection.health.expect_disruption()
        with self._waiter.blocking_call(has_own_timeout=True):
            for server, pod in pods:
                self._suspend(server, pod)
        self._recorder.open_phase(phases.HANG, "the webhook servers hang")
        yield
        with self._waiter.blocking_call(has_own_timeout=True):
            for server, pod in pods:
                self._resume(server, pod)
        self._recorder.add(events.Action(text="the webhook servers answer again"))

    def _suspend(self, server: Server, pod: Object) -> None:
        for container in running_container_ids(pod, server.container_names):
            if not server.runs_real_image:
                self._run(pod, _stand_in_hang_script(container))
                continue
            # If the freeze failed, the server would keep answering, and the hang test would pass by mistake.
            if self._run(pod, freeze_script(container)).strip() != "frozen" and not is_terminating(pod):
                raise MachineError(
                    f"could not freeze the server in pod {name_of(pod)}, so a hanging webhook was not tested: "
                    "the container has exited, or one of its processes did not stop. Run this situation again."
                )

    def _resume(self, server: Server, pod: Object) -> None:
        for container in running_container_ids(pod, server.container_names):
            # A failed liveness probe may have killed the container in the meantime, so errors are ignored.
            self._run(
                pod,
                thaw_script(container) if server.runs_real_image else f"{signal_script(container, 'SIGUSR2')} || true",
            )

    def _run(self, pod: Object, script: str) -> str:
        return self._connection.cluster.engine.execute(node_of(pod), script)


def _stand_in_hang_script(container: str) -> str:
    """Return a script that tells a stand-in server to hang, and waits until the server's log confirms the hang."""
    count = f"grep -c ' hanging$' /var/log/containers/*-{shlex.quote(container)}.log"
    return (
        f"before=$({count} || true); {signal_script(container, 'SIGUSR1')}\n"
        f"while [ $({count}) = $before ]; do sleep 0.05; done"
    )
