"""What befalls a running server: it hangs, or turns its callers away."""

import shlex
from collections.abc import Sequence

from hookrace.drive.state import LabState
from hookrace.kube import Object, dig
from hookrace.lab.processes import task_of, tasks_of
from hookrace.subject.plan import Server

_SIGNAL = "ctr -n k8s.io task kill"


def hang(state: LabState, pods: Sequence[tuple[Server, Object]], *, on: bool) -> None:
    """The toy stops answering calls but not its probes. A real image has no such switch, so it is frozen whole."""
    if on and state.exclusive:
        state.observer.health.expect_harm()
    for server, pod in pods:
        for task in map(shlex.quote, tasks_of(pod, server.containers)):
            if server.real:
                script = f"{_SIGNAL} --all -s {'SIGSTOP' if on else 'SIGCONT'} {task}"
            elif on:
                log = f"/var/log/containers/*-{task}.log"
                script = (
                    f"before=$(grep -c ' hanging$' {log} || true); {_SIGNAL} -s SIGUSR1 {task}\n"
                    f"while [ $(grep -c ' hanging$' {log}) = $before ]; do sleep 0.05; done"
                )
            else:
                script = f"{_SIGNAL} -s SIGUSR2 {task}"
            # Its liveness probe may have ended it meanwhile.
            state.cluster.engine.execute(pod["spec"]["nodeName"], script if on else f"{script} || true")


def turn_away(state: LabState, pods: Sequence[Object], *, on: bool) -> None:
    """The toy drops each connection."""
    for pod in pods:
        for status in dig(pod, "status", "containerStatuses", default=[]):
            task = shlex.quote(task_of(status))
            state.cluster.engine.execute(
                pod["spec"]["nodeName"], f"{_SIGNAL} -s {'SIGHUP' if on else 'SIGCONT'} {task}"
            )
