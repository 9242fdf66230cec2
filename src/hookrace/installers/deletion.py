"""Helpers that all installers use when they delete an object."""

from hookrace.core import events
from hookrace.core.error_classifier import classify_error
from hookrace.core.kube import CONFIGURATION_KINDS, Object, describe
from hookrace.installers.context import InstallContext


def refused_deletion(obj: Object, message: str) -> events.DeleteRefused:
    """Return the event for a deletion that failed because a webhook call failed or was denied."""
    return events.DeleteRefused(
        text=f"deleting {describe(obj)} is refused: {message}",
        bad=True,
        error=message,
        webhook=classify_error(message).webhook,
        **events.about(obj),
    )


def wait_until_deletion_is_effective(context: InstallContext, obj: Object, timeout: float) -> None:
    """Wait until a deleted webhook configuration is gone, or a deleted webhook server has stopped.

    Without this wait, whether the next deletion calls the webhook would depend on a race of a few milliseconds.
    """
    if obj["kind"] in CONFIGURATION_KINDS:
        context.object_waits.wait_until_gone(obj, "uninstall", timeout)
    elif context.servers.includes(obj):
        context.servers.wait_until_stopped(obj, timeout)
