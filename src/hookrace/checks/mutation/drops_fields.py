"""The finding `drops-fields`: a mutating webhook removes the fields of a pod that its server does not know."""

from collections.abc import Iterator

from hookrace.checks.common.patches import NO_PATCH_NEEDS_CODE_CHANGE
from hookrace.checks.common.phrases import join_names
from hookrace.checks.framework.evidence import Evidence
from hookrace.checks.framework.problems import Problem
from hookrace.checks.framework.rules import Rule
from hookrace.checks.mutation.mutating_servers import group_by_mutating_server, name_other_suspects
from hookrace.checks.mutation.recent_fields import PodFieldsDropped

RULE = Rule(
    "drops-fields",
    "warning",
    situations=["mutation"],
    description=(
        "A mutating webhook silently removes fields from pods. Without restartPolicy, a sidecar becomes an ordinary "
        "init container, and its pod never starts."
    ),
    how_detected=(
        "hookrace sends the real server a pod with a sidecar container, an AppArmor profile and a scheduling gate, "
        "and compares the admitted pod with the pod that it sent."
    ),
    how_to_fix=(
        "Make the patch add only what the webhook changes. A patch that replaces a whole list, or that is the "
        "difference between the request and a decoded pod, loses each field that the server's k8s.io/api lacks. "
        "Updating that library helps until Kubernetes adds the next field."
    ),
)


@RULE.detects()
def dropped_fields(evidence: Evidence) -> Iterator[Problem]:
    for group in group_by_mutating_server(evidence, evidence.timeline.events(PodFieldsDropped)):
        fields = join_names(field for event in group.events for field in event.fields)
        yield Problem(
            evidence.locate_at_configuration(group.webhooks),
            f"This webhook changed a pod, and the pod was then admitted without its {fields}. Nothing tells the "
            f"pod's owner.{name_other_suspects(group)}",
            RULE.how_to_fix,
            group.events[:3],
            NO_PATCH_NEEDS_CODE_CHANGE,
        )
