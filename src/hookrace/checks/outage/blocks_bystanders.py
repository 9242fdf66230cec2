"""The finding `blocks-bystanders`: while the server is down, requests for unrelated objects are rejected."""

from collections.abc import Iterator

from hookrace.checks.common.availability import may_be_down_in_a_drain, missing_high_availability_steps
from hookrace.checks.common.phrases import name_webhooks
from hookrace.checks.common.refused_probes import probe_labels, probes_refused_in_outage
from hookrace.checks.framework.evidence import Evidence, ServerEvents
from hookrace.checks.framework.problems import Problem, Symptom
from hookrace.checks.framework.rules import Rule
from hookrace.core import phases
from hookrace.core.events import ProbeSent

RULE = Rule(
    "blocks-bystanders",
    "warning",
    situations=["outage"],
    description=(
        "While the webhook server is down, requests that every application needs, such as the creation of Pods or "
        "Services, are rejected although they never opted in to the webhook. The finding is info if the server has "
        "several replicas, unless its PodDisruptionBudget selects no pod."
    ),
    how_detected="hookrace kills the server's pods, and sends dry-run requests in an ordinary namespace.",
    how_to_fix=(
        "Limit the webhook with an objectSelector or a namespaceSelector, or run two replicas with a "
        "PodDisruptionBudget."
    ),
    makes_redundant=[Symptom.REFUSED_AS_IN_AN_OUTAGE],
)


@RULE.detects(phase=phases.STOP)
def refused_bystanders(evidence: Evidence) -> Iterator[Problem]:
    for refused in probes_refused_in_outage(evidence, "bystander"):
        labels = probe_labels(refused.events)
        yield Problem(
            evidence.locate_at_configuration(refused.webhooks),
            f"While the webhook server is down, requests for unrelated built-in objects are rejected: {labels}.",
            _advice(refused),
            refused.events[:6],
            severity="warning" if may_be_down_in_a_drain(refused.server) else "info",
        )


def _advice(refused: ServerEvents[ProbeSent]) -> str:
    steps = missing_high_availability_steps(refused.server)
    if not steps:
        return "No fix is needed: the server is set up for high availability, so it is rarely down."
    advice = f"To keep the server up while nodes are drained, {' and '.join(steps)}."
    # Anyone could bypass a validating webhook that objects must opt in to.
    if all(webhook.mutating for webhook in refused.webhooks):
        advice += (
            f" If not every such object needs the mutation, you can instead limit {name_webhooks(refused.webhooks)} "
            "to the objects that opt in with a label."
        )
    return advice
