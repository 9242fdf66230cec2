"""The finding `guards-own-kinds`: an outage of the server refuses the objects that it exists to guard."""

from collections.abc import Iterator

from hookrace.checks.common.phrases import NO_FIX_NEEDED
from hookrace.checks.common.refused_probes import probe_labels, refused_in_outage
from hookrace.checks.framework.evidence import Evidence
from hookrace.checks.framework.problems import Problem
from hookrace.checks.framework.rules import Rule
from hookrace.core import phases

RULE = Rule(
    "guards-own-kinds",
    "info",
    situations=["outage"],
    means="While the server is down, what it is there to guard is refused. That is its job.",
    shown="The server is scaled to zero, and dry runs of its own kinds are sent.",
    fix=NO_FIX_NEEDED,
)


@RULE.detects(phase=phases.STOP)
def refused_own_kinds(evidence: Evidence) -> Iterator[Problem]:
    for refused in refused_in_outage(evidence, "own"):
        labels = probe_labels(refused.events)
        summary = f"While it is down, it refuses what it is there to guard, which is its job: {labels}."
        if any(webhook.converts for webhook in refused.webhooks):
            summary += " Its kinds can then be read and written only in their stored versions."
        yield Problem(evidence.at_webhooks(refused.webhooks), summary, NO_FIX_NEEDED, refused.events[:6])
