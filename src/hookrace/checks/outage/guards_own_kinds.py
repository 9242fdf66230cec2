"""The finding `guards-own-kinds`: while the server is down, the objects that the webhook checks are rejected."""

from collections.abc import Iterator

from hookrace.checks.common.phrases import NO_FIX_NEEDED
from hookrace.checks.common.refused_probes import probe_labels, probes_refused_in_outage
from hookrace.checks.framework.evidence import Evidence
from hookrace.checks.framework.problems import Problem, Symptom
from hookrace.checks.framework.rules import Rule
from hookrace.core import migration, phases

RULE = Rule(
    "guards-own-kinds",
    "info",
    situations=["outage"],
    description=(
        "While the webhook server is down, requests for the objects that the webhook exists to check are rejected. "
        "This is expected. Those objects are custom resources, objects that opted in, and specialized built-in kinds "
        "that the webhook's rules name, such as Ingress."
    ),
    how_detected="hookrace kills the server's pods, and sends dry-run requests for the webhook's own kinds.",
    how_to_fix=NO_FIX_NEEDED,
    makes_redundant=[Symptom.REFUSED_AS_IN_AN_OUTAGE],
)


@RULE.detects(phase=phases.STOP)
def refused_own_kinds(evidence: Evidence) -> Iterator[Problem]:
    for refused in probes_refused_in_outage(evidence, "own"):
        labels = probe_labels(refused.events)
        summary = (
            "While the webhook server is down, requests for the objects that the webhook exists to check are "
            f"rejected, as expected: {labels}."
        )
        if any(webhook.is_conversion for webhook in refused.webhooks):
            summary += (
                " Without the conversion webhook, the custom resources can be read and written only in their storage "
                "version."
            )
        has_built_in_kinds = any(probe.audience == "bystander" for probe in refused.events)
        yield Problem(
            evidence.locate_at_configuration(refused.webhooks),
            summary,
            NO_FIX_NEEDED,
            refused.events[:6],
            legacy_keys=[migration.LEGACY_KEY_BLOCKS_BYSTANDERS] if has_built_in_kinds else [],
        )
