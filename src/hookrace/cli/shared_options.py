"""The exit status of a result."""

from hookrace.core.result import Result


def exit_status(result: Result) -> int:
    return result.exit_status
