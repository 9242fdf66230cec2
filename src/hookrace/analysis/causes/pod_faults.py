"""Root causes in which a pod is at fault, and the webhook is not."""

from hookrace.analysis.causes.chain import harm_links
from hookrace.analysis.crashes import crashes_in
from hookrace.analysis.workload_outcome import unmutated_pods
from hookrace.core import events
from hookrace.core.result import Cause
from hookrace.core.timeline import Timeline, event_indexes


def image_missing(timeline: Timeline) -> Cause | None:
    """Detect a wait that timed out while a pod's image was missing from the node."""
    missing = timeline.first(events.ImageMissing)
    if not missing or not timeline.events(events.DeadlineMissed):
        return None
    return Cause(
        id="image-missing",
        summary=f"{missing.text}.",
        fix="The test cluster cannot pull images. Use `lab.image` as the pod's image, or supply your own image with "
        "--install and --image.",
        evidence=event_indexes([missing]),
        chain=harm_links(timeline),
    )


def workload_crashes_by_itself(timeline: Timeline) -> Cause | None:
    """Detect a workload that crashes for a reason of its own.

    This cause takes precedence over failed webhook calls, which only delayed such a workload.
    """
    crashes = crashes_in(timeline)
    if not crashes or unmutated_pods(timeline):
        return None
    if any(crash.webhook_evidence or crash.exit.lane != "workload" for crash in crashes):
        return None
    last = crashes[-1]
    return Cause(
        id="unknown",
        summary=f"{last.component} exits with {last.exit.exit_code}, and there is no evidence that the webhook is the "
        "cause.",
        fix="Look at the workload's own log.",
        chain=harm_links(timeline),
    )
