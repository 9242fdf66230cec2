"""The finding `not-idempotent`: a mutating webhook repeats its changes on a pod that already has them."""

from collections.abc import Iterator
from textwrap import shorten

from hookrace.checks.common.patches import NO_PATCH_NEEDS_CODE_CHANGE
from hookrace.checks.common.phrases import join_names
from hookrace.checks.framework.evidence import Evidence
from hookrace.checks.framework.problems import Problem
from hookrace.checks.framework.rules import Rule
from hookrace.checks.mutation.mutating_servers import group_by_mutating_server, name_other_suspects
from hookrace.checks.mutation.pod_copies import PodMutatedAgain

RULE = Rule(
    "not-idempotent",
    "warning",
    situations=["mutation"],
    description=(
        "A mutating webhook repeats its changes on a pod that already has them, and the pod is then rejected as "
        "invalid. The finding is info if the pod is admitted with the repeated items."
    ),
    how_detected=(
        "hookrace sends the real server a pod, and then sends the admitted pod again under another name. A restore "
        "from backup does the same, and so does reinvocationPolicy: IfNeeded."
    ),
    how_to_fix=(
        "Before the server adds a container, a volume, a mount or a variable, make it check whether the pod already "
        "has that item. Do not derive the item's name from the pod's name."
    ),
)


@RULE.detects()
def repeated_mutations(evidence: Evidence) -> Iterator[Problem]:
    for group in group_by_mutating_server(evidence, evidence.timeline.events(PodMutatedAgain)):
        rejections = [event for event in group.events if event.error]
        if rejections:
            effect = f"The API server then rejected the copy: {shorten(rejections[0].error, 400).rstrip('.')}."
        else:
            lists = join_names(name for event in group.events for name in event.longer_lists)
            effect = f"The copy was admitted, with more items in {lists}."
        yield Problem(
            evidence.locate_at_configuration(group.webhooks),
            "This webhook repeated its changes on the copy of a pod that it had already changed, as it would in a "
            f"restore from backup or a reinvocation. {effect}{name_other_suspects(group)}",
            RULE.how_to_fix,
            (rejections or group.events)[:3],
            NO_PATCH_NEEDS_CODE_CHANGE,
            severity="warning" if rejections else "info",
        )
