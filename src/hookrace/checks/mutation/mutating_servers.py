"""Links the situation's events to the servers whose webhooks changed the pod."""

from collections.abc import Sequence
from typing import TypeVar

from hookrace.checks.common.phrases import join_names
from hookrace.checks.framework.evidence import Evidence, ServerEvents
from hookrace.checks.mutation.pod_copies import PodMutatedAgain
from hookrace.checks.mutation.recent_fields import PodFieldsDropped

E = TypeVar("E", PodFieldsDropped, PodMutatedAgain)


def group_by_mutating_server(evidence: Evidence, faults: Sequence[E]) -> list[ServerEvents[E]]:
    """Group the events by each server that runs its real image and changed the pod."""
    pairs = [
        (webhook, fault)
        for fault in faults
        for webhook in evidence.webhooks
        if webhook.mutating and webhook.name in fault.webhooks and not evidence.stand_in_for(webhook)
    ]
    return evidence.group_by_server(pairs)


def name_other_suspects(group: ServerEvents[E]) -> str:
    """Return a sentence if another server changed the pod too. The audit log does not say which change was whose."""
    own = {webhook.name for webhook in group.webhooks}
    others = [name for fault in group.events for name in fault.webhooks if name not in own]
    return f" The pod was also changed by {join_names(others)}, which may be the cause." if others else ""
