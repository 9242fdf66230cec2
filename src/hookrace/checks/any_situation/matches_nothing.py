"""The finding `matches-nothing`: no request can match the webhook's rules and selectors."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from hookrace.checks.common.patches import correct_the_rules
from hookrace.checks.framework.evidence import Evidence
from hookrace.checks.framework.problems import Problem
from hookrace.checks.framework.rules import Reads, Rule
from hookrace.core import migration
from hookrace.core.migration import LegacyKey
from hookrace.manifests.manifest import Webhook

RULE = Rule(
    "matches-nothing",
    "warning",
    basis="read",
    description="No request can match the webhook's rules and selectors, so the webhook is never called.",
    how_detected=(
        "hookrace reads the webhook configuration. The webhook has no rules, its rules name an API version or a "
        "resource that is not served, or one of its selectors contradicts itself."
    ),
    how_to_fix="Correct the webhook's rules or selectors, or remove the webhook.",
    caveats=[],
    cancelled_if_webhook_called=True,
)


@RULE.detects(Reads.INPUT)
def webhooks_that_match_nothing(evidence: Evidence) -> Iterator[Problem]:
    """Yield one problem for all the webhooks of a server that match nothing for the same reason."""
    obstacles = evidence.install.probe_plan.obstacle_by_webhook
    by_cause: dict[tuple[str, str], list[Webhook]] = defaultdict(list)
    for webhook in evidence.webhooks:
        obstacle = obstacles.get(webhook.key)
        if obstacle and obstacle.matches_nothing:
            by_cause[evidence.locate_at_configuration([webhook]).server_title, obstacle.why].append(webhook)
    for webhooks in by_cause.values():
        first = webhooks[0]
        yield Problem(
            evidence.locate_at_configuration(webhooks),
            f"This webhook is never called, because no request can match it: {obstacles[first.key].why}.",
            obstacles[first.key].fix,
            patch=correct_the_rules(evidence, webhooks),
            what_is_untested=f"the webhook {first.name}",
            key_detail=first.key,
            legacy_keys=list(_legacy_keys(evidence, webhooks)),
        )


def _legacy_keys(evidence: Evidence, webhooks: Sequence[Webhook]) -> Iterator[LegacyKey]:
    """Yield the keys from older hookrace versions, which reported a separate finding for each webhook."""
    for webhook in webhooks:
        owner = evidence.locate_at_configuration([webhook]).object_part_of_key(release="")
        if webhook is not webhooks[0]:
            yield LegacyKey(detail_part=webhook.key, object_part=owner)
        yield replace(migration.legacy_key_for_unreached_webhook(webhook.key), object_part=owner)
        yield migration.legacy_key_for_nothing_reached(
            evidence.locate_at_configuration(evidence.webhooks[:1]).object_part_of_key(release="")
        )
