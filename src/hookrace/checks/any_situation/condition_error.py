"""The finding `condition-error`: a matchCondition cannot be evaluated for ordinary objects."""

from collections import defaultdict
from collections.abc import Iterator

from hookrace.checks.common.phrases import join_names
from hookrace.checks.framework.evidence import Evidence
from hookrace.checks.framework.problems import Problem
from hookrace.checks.framework.rules import Rule
from hookrace.core import events
from hookrace.manifests.manifest import Webhook

RULE = Rule(
    "condition-error",
    "warning",
    means="A matchCondition ends in an error for ordinary objects, so Fail refuses them while the server is healthy.",
    shown="A dry run is refused with the expression's error.",
    fix="Test that a field is there before you read it, with has().",
)


@RULE.detects()
def failing_match_conditions(evidence: Evidence) -> Iterator[Problem]:
    refused: dict[tuple[Webhook, str], list[events.Admission]] = defaultdict(list)
    for request in evidence.timeline.events(events.Admission):
        for expression, _ in request.classified.condition_errors:
            for webhook, condition_name in _conditions_with(evidence, expression):
                refused[webhook, condition_name].append(request)
    for (webhook, condition_name), requests in refused.items():
        _, reason = requests[0].classified.condition_errors[0]
        kinds_of_request = join_names(sorted(f"{request.verb} {request.resource}" for request in requests))
        yield Problem(
            evidence.at_webhooks([webhook]),
            f"Its matchCondition {condition_name} ends in an error ({reason}), so under Fail such requests are refused "
            f"even while the server is healthy: {kinds_of_request}.",
            "Test that a field is there before you read it, with has(object.FIELD) or 'KEY' in object.FIELD.",
            requests[:3],
            key_detail=f"{webhook.name}/{condition_name}",
        )


def _conditions_with(evidence: Evidence, expression: str) -> Iterator[tuple[Webhook, str]]:
    """Yield each webhook with failurePolicy: Fail that has this expression, with the name of the condition."""
    for webhook in evidence.webhooks:
        for condition in webhook.spec.get("matchConditions", []):
            if webhook.failure_policy == "Fail" and condition["expression"].strip() == expression.strip():
                yield webhook, condition["name"]
