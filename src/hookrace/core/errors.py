"""The failures that users see as a message and an exit status, never as a traceback."""

import traceback


class HookraceError(Exception):
    """The base class of all errors that hookrace reports without a traceback."""

    exit_status = 3


class InputError(HookraceError):
    """A file, a flag or a value is wrong, and the user can correct it."""

    exit_status = 2


class RejectedInput(InputError):
    """The user's install or workload has a fault that only the API server could find."""


class NotInstallable(RejectedInput):
    """The API server rejects an object that the webhooks need. The rejection is recorded on the timeline."""


class MachineError(HookraceError):
    """The machine or the cluster failed. This never says anything about a webhook."""


class Interrupted(HookraceError):
    """The run was told to stop."""

    def __init__(self) -> None:
        super().__init__("the run was interrupted")


def describe_internal_error(error: BaseException) -> str:
    """Return the type and location of an unexpected exception.

    The message is omitted, because it may contain secrets.
    """
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__} at {frame.filename}:{frame.lineno}"
