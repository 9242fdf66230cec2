"""What every installer does when it deletes an object."""

from hookrace.core import events
from hookrace.core.error_classifier import classify_error
from hookrace.core.kube import CONFIGURATION_KINDS, Object, describe
from hookrace.installers.context import InstallContext


def refused_deletion(obj: Object, message: str) -> events.DeleteRefused:
    """Return the event that says that a webhook failed or denied the deletion of the object."""
    return events.DeleteRefused(
        text=f"deleting {describe(obj)} is refused: {message}",
        bad=True,
        error=message,
        webhook=classify_error(message).webhook,
        **events.about(obj),
    )


def wait_until_deletion_is_effective(context: InstallContext, obj: Object, timeout: float) -> None:
    """Wait until a deleted webhook configuration or server is out of action.

    Without this wait, milliseconds would decide whether the next deletion meets the webhook.
    """
    if obj["kind"] in CONFIGURATION_KINDS:
        context.object_waits.wait_until_gone(obj, "uninstall", timeout)
    elif context.servers.includes(obj):
        context.servers.wait_until_stopped(obj, timeout)
