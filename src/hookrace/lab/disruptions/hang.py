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
    """A stand-in stops answering calls but not the kubelet. A real image has no such switch, and is frozen."""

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
        if self._scope.exclusive:
            self._connection.health.expect_harm()
        with self._waiter.blocking(timed=True):
            for server, pod in pods:
                self._suspend(server, pod)
        self._recorder.open_phase(phases.HANG, "the servers hang")
        yield
        with self._waiter.blocking(timed=True):
            for server, pod in pods:
                self._resume(server, pod)
        self._recorder.add(events.Action(text="the servers answer again"))

    def _suspend(self, server: Server, pod: Object) -> None:
        for container in running_container_ids(pod, server.containers):
            if not server.real:
                self._run(pod, _stand_in_hang_script(container))
                continue
            # A server that went on answering would pass the situation untested.
            if self._run(pod, freeze_script(container)).strip() != "frozen" and not is_terminating(pod):
                raise MachineError(
                    f"could not freeze the server in pod {name_of(pod)}, so its hang was not tested: "
                    "its container has exited, or a process of it did not stop. Run this situation again."
                )

    def _resume(self, server: Server, pod: Object) -> None:
        for container in running_container_ids(pod, server.containers):
            # A liveness probe may have ended the container meanwhile.
            self._run(pod, thaw_script(container) if server.real else f"{signal_script(container, 'SIGUSR2')} || true")

    def _run(self, pod: Object, script: str) -> str:
        return self._connection.cluster.engine.execute(node_of(pod), script)


def _stand_in_hang_script(container: str) -> str:
    """Return a script that tells a stand-in to hang, and ends once its log confirms that it does."""
    count = f"grep -c ' hanging$' /var/log/containers/*-{shlex.quote(container)}.log"
    return (
        f"before=$({count} || true); {signal_script(container, 'SIGUSR1')}\n"
        f"while [ $({count}) = $before ]; do sleep 0.05; done"
    )
