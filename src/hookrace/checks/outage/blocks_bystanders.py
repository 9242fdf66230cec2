"""The finding `blocks-bystanders`: while the server is down, requests for unrelated objects are rejected."""

from collections.abc import Iterator

from hookrace.checks.common.phrases import name_webhooks
from hookrace.checks.common.refused_probes import probe_labels, refused_in_outage
from hookrace.checks.framework.evidence import Evidence
from hookrace.checks.framework.problems import Problem
from hookrace.checks.framework.rules import Rule
from hookrace.core import phases
from hookrace.install.plan import Server

RULE = Rule(
    "blocks-bystanders",
    "warning",
    situations=["outage"],
    description=(
        "While the webhook server is down, requests for built-in objects that never opted in to the webhook are "
        "rejected."
    ),
    how_detected="hookrace scales the server to zero, and sends dry-run requests in an ordinary namespace.",
    how_to_fix=(
        "Limit the webhook with an objectSelector or a namespaceSelector, or run two replicas with a "
        "PodDisruptionBudget."
    ),
)


@RULE.detects(phase=phases.STOP)
def refused_bystanders(evidence: Evidence) -> Iterator[Problem]:
    for refused in refused_in_outage(evidence, "bystander"):
        steps = _high_availability_steps(refused.server)
        if steps:
            advice = (
                f"Limit {name_webhooks(refused.webhooks)} to objects that opt in, with an objectSelector or a "
                f"namespaceSelector. Alternatively, {' and '.join(steps)}, so that the server is rarely down."
            )
        else:
            advice = "No fix is needed: the server is set up for high availability, so it is rarely down."
        labels = probe_labels(refused.events)
        yield Problem(
            evidence.affected_at_configuration(refused.webhooks),
            f"While the webhook server is down, requests for unrelated built-in objects are rejected: {labels}.",
            advice,
            refused.events[:6],
            severity="warning" if steps else "info",
        )


def _high_availability_steps(server: Server | None) -> list[str]:
    """Return the steps that would make the server highly available. A server outside the input is assumed not to be."""
    steps = []
    if not server or server.added or (server.replicas <= 1 and server.kind != "DaemonSet"):
        steps.append("run two replicas")
    if not server or not (server.lifecycle.has_budget or server.kind == "DaemonSet"):
        steps.append("add a PodDisruptionBudget")
    return steps
