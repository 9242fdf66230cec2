"""The causes that lie in a pod, and not in the webhook."""

from hookrace.analysis.causes.chain import harm_links
from hookrace.analysis.crashes import crashes_in
from hookrace.analysis.workload_outcome import unmutated_pods
from hookrace.core import events
from hookrace.core.result import Cause
from hookrace.core.timeline import Timeline, indexes


def image_missing(timeline: Timeline) -> Cause | None:
    """A wait ran out, and the node lacks a pod's image."""
    missing = timeline.first(events.ImageMissing)
    if not missing or not timeline.events(events.DeadlineMissed):
        return None
    return Cause(
        id="image-missing",
        summary=f"{missing.text}.",
        fix="The cluster pulls no images. Run lab.image, or give your own with --install and --image.",
        evidence=indexes([missing]),
        chain=harm_links(timeline),
    )


def workload_crashes_by_itself(timeline: Timeline) -> Cause | None:
    """The workload would have crashed anyway. That outranks a webhook whose refusals merely delayed it."""
    crashes = crashes_in(timeline)
    if not crashes or unmutated_pods(timeline):
        return None
    if any(crash.webhook_evidence or crash.exit.lane != "workload" for crash in crashes):
        return None
    last = crashes[-1]
    return Cause(
        id="unknown",
        summary=f"{last.component} exits with {last.exit.exit_code}, and nothing ties that to the webhook.",
        fix="Look at the workload's own log.",
        chain=harm_links(timeline),
    )
