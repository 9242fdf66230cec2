"""Describes a server of which the caBundle trusts only some replicas."""

from collections.abc import Iterator

from hookrace.checks.common.patches import NO_PATCH_NEEDS_CODE_CHANGE
from hookrace.checks.framework.evidence import Evidence
from hookrace.checks.framework.problems import Problem
from hookrace.core import events


def problems_of_untrusted_replicas(evidence: Evidence) -> Iterator[Problem]:
    comparisons = evidence.timeline.events(events.ReplicasUntrusted)
    for group in evidence.group_by_server((evidence.webhook_with_key(event.key), event) for event in comparisons):
        first = group.events[0]
        yield Problem(
            evidence.locate_at_workload(group.webhooks),
            f"The server's {first.pods} replicas serve certificates from different CAs, and the caBundle does not "
            f"trust {first.untrusted} of them. Calls fail whenever the API server connects to such a replica.",
            "Keep one certificate in a Secret that every replica loads, and reloads when it changes. A server that "
            "makes its own CA at each start can have only one replica.",
            group.events,
            NO_PATCH_NEEDS_CODE_CHANGE,
            key_detail="replicas",
        )
