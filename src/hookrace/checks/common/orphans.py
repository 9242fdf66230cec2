"""Finds the webhook configurations that remain after an upgrade or an uninstall, but no longer have a server."""

from collections.abc import Iterator
from dataclasses import dataclass

from hookrace.checks.framework.evidence import Evidence
from hookrace.core import events


@dataclass(frozen=True)
class OrphanedConfiguration:
    """A webhook configuration, or a CRD with a conversion webhook, whose calls fail."""

    event: events.ConfigurationLeft
    webhook_names: list[str]
    error: str
    refuses_requests: bool  # False if all the failing webhooks have failurePolicy: Ignore.


def find_orphaned_configurations(evidence: Evidence) -> Iterator[OrphanedConfiguration]:
    """Yield each remaining configuration that has a webhook whose call failed or whose Service is gone."""
    for event in evidence.timeline.events(events.ConfigurationLeft):
        failing = [webhook for webhook in event.webhooks if webhook.error or webhook.missing_service]
        if failing:
            yield OrphanedConfiguration(
                event,
                [webhook.name for webhook in failing],
                failing[0].error or f"the Service {failing[0].missing_service} no longer exists",
                refuses_requests=any(webhook.failure_policy != "Ignore" for webhook in failing),
            )
