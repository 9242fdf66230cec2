"""Runs kubectl or Helm against the lab's cluster."""

from collections.abc import Iterator
from contextlib import contextmanager

from hookrace.installers.context import InstallContext
from hookrace.machine import helm_binary, scratch, shell


@contextmanager
def running_tool(context: InstallContext, command: shell.CommandLine, timeout: float) -> Iterator[shell.Process]:
    """Start a command with an empty home folder and the lab's kubeconfig. It is ended when the block is left."""
    with scratch.folder() as home, context.waiter.blocking(timed=True):
        environment = helm_binary.environment(home, context.connection.kubeconfig)
        with shell.running(command, env=environment, timeout=timeout) as process:
            yield process


def failure_of(context: InstallContext, process: shell.Process) -> shell.Failed | None:
    """Return how an ended command failed, or None if it succeeded. Its refused requests are then on the timeline."""
    try:
        process.output()
    except shell.Failed as failure:
        context.connection.audit.catch_up()
        return failure
    return None
