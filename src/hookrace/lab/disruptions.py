"""What befalls a running server: it hangs, or turns its callers away."""

import shlex
from collections.abc import Sequence

from hookrace.core.errors import MachineError
from hookrace.core.kube import Object, dig, name_of
from hookrace.driver.state import LabState
from hookrace.install.plan import Server
from hookrace.lab.processes import freezing, task_of, tasks_of, thawing

_SIGNAL = "ctr -n k8s.io task kill"


def hang(state: LabState, pods: Sequence[tuple[Server, Object]], *, on: bool) -> None:
    """The toy stops answering calls but not its probes. A real image has no such switch, so it is frozen whole."""
    if on and state.exclusive:
        state.observer.health.expect_harm()
    for server, pod in pods:
        if server.real:
            _freeze(state, server, pod, on=on)
            continue
        for task in map(shlex.quote, tasks_of(pod, server.containers)):
            if on:
                log = f"/var/log/containers/*-{task}.log"
                script = (
                    f"before=$(grep -c ' hanging$' {log} || true); {_SIGNAL} -s SIGUSR1 {task}\n"
                    f"while [ $(grep -c ' hanging$' {log}) = $before ]; do sleep 0.05; done"
                )
            else:
                script = f"{_SIGNAL} -s SIGUSR2 {task}"
            # Its liveness probe may have ended it meanwhile.
            state.cluster.engine.execute(pod["spec"]["nodeName"], script if on else f"{script} || true")


def _freeze(state: LabState, server: Server, pod: Object, *, on: bool) -> None:
    """A server that went on answering would pass the situation untested, so that is an error."""
    for task in tasks_of(pod, server.containers):
        said = state.cluster.engine.execute(pod["spec"]["nodeName"], freezing(task) if on else thawing(task))
        if on and said.strip() != "frozen" and not dig(pod, "metadata", "deletionTimestamp"):
            raise MachineError(
                f"could not freeze the server in pod {name_of(pod)}, so its hang was not tested: "
                "its container has exited, or a process of it did not stop. Run this situation again."
            )


def turn_away(state: LabState, pods: Sequence[Object], *, on: bool) -> None:
    """The toy drops each connection."""
    for pod in pods:
        for status in dig(pod, "status", "containerStatuses", default=[]):
            task = shlex.quote(task_of(status))
            state.cluster.engine.execute(
                pod["spec"]["nodeName"], f"{_SIGNAL} -s {'SIGHUP' if on else 'SIGCONT'} {task}"
            )
