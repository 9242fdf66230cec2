"""The finding `blocks-bystanders`: an outage of the server refuses objects that never opted in."""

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
    means="While the server is down, built-in objects that never opted in are refused.",
    shown="The server is scaled to zero, and dry runs are sent in an ordinary namespace.",
    fix="Narrow it with a selector, or run two replicas with a PodDisruptionBudget.",
)


@RULE.detects(phase=phases.STOP)
def refused_bystanders(evidence: Evidence) -> Iterator[Problem]:
    for refused in refused_in_outage(evidence, "bystander"):
        steps = _steps_to_stay_up(refused.server)
        if steps:
            advice = (
                f"Narrow {name_webhooks(refused.webhooks)} to what opts in, with an objectSelector or a "
                f"namespaceSelector, or {' and '.join(steps)} so that it is rarely down."
            )
        else:
            advice = "None is needed: it has replicas and a PodDisruptionBudget, so it is rarely down."
        labels = probe_labels(refused.events)
        yield Problem(
            evidence.at_webhooks(refused.webhooks),
            f"While it is down, it refuses built-in objects that have nothing to do with it: {labels}.",
            advice,
            refused.events[:6],
            severity="warning" if steps else "info",
        )


def _steps_to_stay_up(server: Server | None) -> list[str]:
    """Return what the server lacks for high availability. Nothing is known of a server outside the input."""
    steps = []
    if not server or server.added or (server.replicas <= 1 and server.kind != "DaemonSet"):
        steps.append("run two replicas")
    if not server or not (server.conduct.has_budget or server.kind == "DaemonSet"):
        steps.append("add a PodDisruptionBudget")
    return steps
