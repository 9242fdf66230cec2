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
    description=(
        "A matchCondition fails to evaluate for ordinary objects. With failurePolicy: Fail, the API server rejects "
        "those requests even while the webhook server is healthy."
    ),
    how_detected="A dry-run request is rejected with the CEL expression's error.",
    how_to_fix="Use has() to check that a field exists before the expression reads it.",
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
            evidence.locate_at_configuration([webhook]),
            f"The matchCondition {condition_name} of the webhook {webhook.name} fails to evaluate ({reason}). With "
            "failurePolicy: Fail, the API server rejects these requests even while the webhook server is healthy: "
            f"{kinds_of_request}.",
            "Check that a field exists before the expression reads it, with has(object.FIELD) or 'KEY' in "
            "object.FIELD.",
            requests[:3],
            key_detail=f"{webhook.name}/{condition_name}",
        )


def _conditions_with(evidence: Evidence, expression: str) -> Iterator[tuple[Webhook, str]]:
    """Yield each webhook with failurePolicy: Fail that has this expression, with the name of the condition."""
    for webhook in evidence.webhooks:
        for condition in webhook.spec.get("matchConditions", []):
            if webhook.failure_policy == "Fail" and condition["expression"].strip() == expression.strip():
                yield webhook, condition["name"]
