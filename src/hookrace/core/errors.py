"""The failures that users see as a message and an exit status, never as a traceback."""

import traceback


class HookraceError(Exception):
    exit_status = 3


class InputError(HookraceError):
    """A file, flag or value that the user can correct."""

    exit_status = 2


class RejectedInput(InputError):
    """A fault of the user's install or workload that only the API server could find."""


class NotInstallable(RejectedInput):
    """The API server rejects an object that the webhooks need. It is on the timeline."""


class MachineError(HookraceError):
    """The machine or the cluster failed. Never a statement about a webhook."""


class Interrupted(HookraceError):
    """The run was told to stop."""

    def __init__(self) -> None:
        super().__init__("the run was interrupted")


def own_fault(error: BaseException) -> str:
    """An exception that nothing expected, without its message: that may quote the input."""
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__} at {frame.filename}:{frame.lineno}"
