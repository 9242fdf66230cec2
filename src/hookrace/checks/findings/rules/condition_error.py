"""The finding `condition-error`."""

import re
from collections.abc import Iterator

from hookrace.checks.findings.evidence import Case, listed
from hookrace.checks.findings.meaning import Meaning
from hookrace.core import events
from hookrace.core.result import Finding
from hookrace.manifests.manifest import Webhook

MEANING = Meaning(
    "",
    "A matchCondition ends in an error for ordinary objects, so Fail refuses them while the server is healthy.",
    "A dry run is refused with the expression's error.",
    "Test that a field is there before you read it, with has().",
)
_CONDITION_FAILED = re.compile(r"expression '(.*?)' resulted in error: ([^\]\n]*)", re.S)


def find(case: Case) -> Iterator[Finding]:
    refusals: dict[tuple[Webhook, str], list[events.Admission]] = {}
    for attempt in case.timeline.of(events.Admission):
        for expression, _ in _CONDITION_FAILED.findall(attempt.error):
            for webhook in case.webhooks:
                for condition in webhook.spec.get("matchConditions", []):
                    if condition["expression"].strip() == expression.strip() and webhook.failure_policy == "Fail":
                        refusals.setdefault((webhook, condition["name"]), []).append(attempt)
    for (webhook, name), attempts in refusals.items():
        why = _CONDITION_FAILED.findall(attempts[0].error)[0][1]
        summary = (
            f"Its matchCondition {name} ends in an error ({why}), so under Fail such requests are refused "
            f"even while the server is healthy: {listed(sorted(f'{each.verb} {each.resource}' for each in attempts))}."
        )
        fix = "Test that a field is there before you read it, with has(object.FIELD) or 'KEY' in object.FIELD."
        finding = case.finding("condition-error", "warning", [webhook], summary, fix, attempts[:3])
        yield finding.model_copy(update={"key": f"{webhook.name}/{name}"})
