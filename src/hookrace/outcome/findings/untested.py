"""What was not tested does not read as passed."""

from collections.abc import Iterator, Sequence

from hookrace import events
from hookrace.outcome.coverage import coverage
from hookrace.outcome.findings.case import Case
from hookrace.result import Finding, Outcome
from hookrace.subject.manifest import Webhook
from hookrace.subject.subject import Subject


def not_exercised(outcomes: Sequence[Outcome], subject: Subject, shown: Sequence[Finding]) -> Iterator[Finding]:
    """An error if no webhook was. One whose server never came up has its own error already."""
    if not outcomes:
        return
    outcome = next((each for each in outcomes if not each.skipped), outcomes[0])
    case, covered = Case(subject, outcome.timeline), coverage(outcomes, subject)
    was_up = any(each.exercised for each in covered)
    if not covered or (
        not was_up and any(each.id in ("self-deadlock", "never-answers", "upgrade-fails") for each in shown)
    ):
        return
    missed = [
        (webhook, each.detail) for webhook, each in zip(case.webhooks, covered, strict=True) if not each.exercised
    ]
    for group in [[each] for each in missed] if was_up else [missed]:
        webhooks, why = [each for each, _ in group], group[0][1]
        keys = {each.key for each in webhooks}
        evidence = [each for each in case.timeline.of(events.WebhookNotReached) if each.key in keys]
        summary = (
            "No request reached it, so it was not tested"
            if was_up
            else "No request reached any webhook, so nothing was tested"
        )
        finding = case.finding(
            "not-exercised",
            "warning" if was_up else "error",
            webhooks,
            f"{summary}: {why}.",
            _fix(webhooks[0], why),
            evidence[:3],
        )
        yield finding.model_copy(
            update={"key": webhooks[0].key if was_up else "all", "variant": outcome.id, "replay": outcome.rerun}
        )


def _fix(webhook: Webhook, why: str) -> str:
    if not webhook.spec.get("rules"):
        return (
            "Give it its rules. If its server writes them at run time, take the configuration from a cluster where it "
            "runs: kubectl get mutatingwebhookconfigurations,validatingwebhookconfigurations -o yaml."
        )
    if "is not served" in why:
        return "Name a served version in its apiVersions. Until then it is never called, on any cluster."
    if "contradicts itself" in why:
        return "Correct the selector, since no request can reach the webhook on any cluster."
    if "can make no request" in why and "--probe" not in why:
        return (
            "Check its rules for a misspelt resource. If they are right, test this webhook in a scenario of your own."
        )
    return "Pass an object that it takes, and that the API server accepts, with --probe FILE."
