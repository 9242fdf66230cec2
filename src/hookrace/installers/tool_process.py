"""Runs kubectl or Helm against the test cluster."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hookrace.installers.context import InstallContext
from hookrace.machine import helm_binary, scratch, shell


@contextmanager
def running_tool(context: InstallContext, command: shell.CommandLine, timeout: float) -> Iterator[shell.Process]:
    """Start a command with an empty home folder and the test cluster's kubeconfig. Stop it when the block exits."""
    tool_and_verb = f"{Path(command[0]).name} {command[1]}"
    with (
        scratch.folder() as home,
        context.waiter.blocking_call(has_own_timeout=True),
        context.waiter.measuring(tool_and_verb),
    ):
        environment = helm_binary.environment(home, context.connection.kubeconfig)
        with shell.running(command, env=environment, timeout=timeout) as process:
            yield process


def failure_of(context: InstallContext, process: shell.Process) -> shell.Failed | None:
    """Return the failure of a finished command, or None if it succeeded.

    After a failure, this also waits for the audit log, so that the command's refused requests are on the timeline.
    """
    try:
        process.output()
    except shell.Failed as failure:
        context.connection.audit_log.catch_up()
        return failure
    return None
