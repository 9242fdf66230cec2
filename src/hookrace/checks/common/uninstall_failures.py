"""Finds the objects that an uninstall left behind, and the rejected requests that blocked it."""

from dataclasses import dataclass

from hookrace.checks.framework.evidence import Evidence
from hookrace.core import events, phases


@dataclass(frozen=True)
class UninstallFailures:
    """Everything that went wrong from the start of an uninstall. After a clean uninstall, it is empty."""

    left_behind: list[events.LeftBehind]
    refusals: list[events.Admission]  # Every deletion or update that a webhook refused during the uninstall.
    blocking_refusals: list[events.Admission | events.DeleteRefused]  # The refusals that held the uninstall up.
    tool_failure: events.ReleaseFailed | None  # A failure of the uninstall, or of the reinstall that followed it.


def uninstall_failures(evidence: Evidence) -> UninstallFailures:
    timeline = evidence.timeline
    refusals = [
        request for request in evidence.events_since(phases.UNINSTALL, events.Admission) if _is_refusal(request)
    ]
    tool_failure = next(iter(evidence.events_since(phases.UNINSTALL, events.ReleaseFailed)), None)

    def is_blocking(refusal: events.Admission) -> bool:
        if tool_failure and not refusal.user.startswith("system:"):
            return True
        # Controllers retry, so a rejected request does no harm if the webhook configuration is deleted afterwards.
        configuration = evidence.webhook_blamed_by(refusal).configuration.ref
        deletions = timeline.events(events.ConfigurationDeleted, after=refusal.t - 1)
        return not any(deletion.ref == configuration for deletion in deletions)

    # A conversion webhook's refusals appear only as DeleteRefused.
    blocking: list[events.Admission | events.DeleteRefused] = [
        *(refusal for refusal in refusals if is_blocking(refusal)),
        *timeline.events(events.DeleteRefused),
    ]
    return UninstallFailures(timeline.events(events.LeftBehind), refusals, blocking, tool_failure)


def _is_refusal(request: events.Admission) -> bool:
    is_delete_or_update = request.verb not in ("create", "get", "list", "watch")
    is_refused = request.result == "refused" and not request.probe
    return is_refused and is_delete_or_update and not request.resource.endswith("/status")
