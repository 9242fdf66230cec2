"""The finding `matches-nothing`: no request can match the webhook's rules and selectors."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from hookrace.checks.framework.evidence import Evidence
from hookrace.checks.framework.problems import Patch, Problem
from hookrace.checks.framework.rules import Reads, Rule
from hookrace.core import migration
from hookrace.core.migration import EarlierKey
from hookrace.manifests.manifest import Webhook
from hookrace.manifests.strategic_merge import patch_for_webhook

RULE = Rule(
    "matches-nothing",
    "warning",
    basis="read",
    means="No request can match the webhook's rules and selectors, so it is never called.",
    shown="It has no rules, they name a version or a resource that is not served, or a selector contradicts itself.",
    fix="Correct its rules or its selector, or remove the webhook.",
    caveats=[],
    disproved_by_a_call=True,
)


@RULE.detects(Reads.INPUT)
def webhooks_that_match_nothing(evidence: Evidence) -> Iterator[Problem]:
    """The webhooks of one server that match nothing for the same reason are one problem."""
    obstacles = evidence.install.probes.unreachable
    by_cause: dict[tuple[str, str], list[Webhook]] = defaultdict(list)
    for webhook in evidence.webhooks:
        obstacle = obstacles.get(webhook.key)
        if obstacle and obstacle.matches_nothing:
            by_cause[evidence.at_webhooks([webhook]).server_title, obstacle.why].append(webhook)
    for webhooks in by_cause.values():
        first = webhooks[0]
        yield Problem(
            evidence.at_webhooks(webhooks),
            f"No request can match it, so it is never called: {obstacles[first.key].why}.",
            obstacles[first.key].fix,
            patch=_correct_the_rules(evidence, webhooks),
            untested=f"the webhook {first.name}",
            key_detail=first.key,
            earlier_keys=list(_earlier_keys(evidence, webhooks)),
        )


def _correct_the_rules(evidence: Evidence, webhooks: Sequence[Webhook]) -> Patch:
    objects = []
    for webhook in webhooks:
        if rules := evidence.install.probes.unreachable[webhook.key].rules:
            objects.append(patch_for_webhook(webhook, {"rules": rules}))
    if not objects:
        return Patch(why_none="only you know what it is meant to match")
    return Patch(objects, "Requests now go to it, so it can deny them, or fail them while it is down.")


def _earlier_keys(evidence: Evidence, webhooks: Sequence[Webhook]) -> Iterator[EarlierKey]:
    """Each webhook once had a finding of its own."""
    for webhook in webhooks:
        owner = evidence.at_webhooks([webhook]).key_owner(release="")
        if webhook is not webhooks[0]:
            yield EarlierKey(detail=webhook.key, owner=owner)
        yield replace(migration.as_unreached_webhook(webhook.key), owner=owner)
        yield migration.as_nothing_reached(evidence.at_webhooks(evidence.webhooks[:1]).key_owner(release=""))
