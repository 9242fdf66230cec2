"""The finding `silent-skip`: during an outage, failurePolicy: Ignore lets requests bypass the webhook."""

from collections.abc import Iterator

from hookrace.checks.common.availability import missing_high_availability_steps
from hookrace.checks.common.phrases import name_webhooks
from hookrace.checks.common.refused_probes import probe_labels, stopped_servers, webhooks_masked_by_refusal
from hookrace.checks.common.rule_assumptions import mutates_pods
from hookrace.checks.framework.evidence import Evidence, ServerEvents
from hookrace.checks.framework.problems import Problem
from hookrace.checks.framework.rules import Rule
from hookrace.core import events, phases
from hookrace.core.result import Severity
from hookrace.manifests.manifest import Webhook

RULE = Rule(
    "silent-skip",
    "info",
    situations=["outage"],
    description=(
        "While the webhook server is down, failurePolicy: Ignore admits requests without validation or mutation, and "
        "the client sees no error or warning. Ignore is the author's choice, so the finding is usually info. It is a "
        "warning if the webhook mutates pods and its server is not highly available: a node drain then stops the "
        "server, and the evicted pods are recreated without their mutation. The finding stays info if the webhook also "
        "intercepts Kubernetes' own requests, because such a webhook needs Ignore."
    ),
    how_detected=(
        "hookrace kills the server's pods and sends dry-run requests. The audit log marks those requests as \"failed "
        'open".'
    ),
    how_to_fix=(
        "Run two replicas with a PodDisruptionBudget. Alternatively, set failurePolicy: Fail, with selectors that "
        "exclude system namespaces and the server's own namespace."
    ),
)


@RULE.detects(phase=phases.STOP)
def skipped_webhooks(evidence: Evidence) -> Iterator[Problem]:
    skips = _skips(evidence)
    harmful = [(webhook, probe) for webhook, probe in skips if _leaves_pods_unmodified(evidence, webhook)]
    warnings = evidence.group_by_server(harmful)
    for skipped in warnings:
        yield _problem(evidence, skipped, "warning")
    # If a server gets a warning, its other webhooks do not get a separate info finding.
    warned_servers = [skipped.server for skipped in warnings]
    for skipped in evidence.group_by_server(skips):
        if skipped.server not in warned_servers:
            yield _problem(evidence, skipped, "info")


def _leaves_pods_unmodified(evidence: Evidence, webhook: Webhook) -> bool:
    """Return True if a node drain lets pods bypass their mutation, and nothing shows that the author accepts that.

    A webhook that also intercepts Kubernetes' own requests needs failurePolicy: Ignore, so its author has chosen it.
    """
    probes = evidence.install.probe_plan.probes
    needs_ignore = any(probe.audience == "system" and webhook.key in probe.target_webhook_keys for probe in probes)
    is_down_in_a_drain = bool(missing_high_availability_steps(evidence.server_of(webhook)))
    return mutates_pods(evidence, webhook) and is_down_in_a_drain and not needs_ignore


def _skips(evidence: Evidence) -> list[tuple[Webhook, events.ProbeSent]]:
    """Return each (webhook, probe) pair where the test request bypassed the webhook.

    This includes a webhook that would have been bypassed if another server's webhook had not rejected the request
    first.
    """
    probes, stopped = evidence.events_since(phases.STOP, events.ProbeSent), stopped_servers(evidence)
    skips = [(evidence.webhook_named(name, probe.aimed_at), probe) for probe in probes for name in probe.skipped]
    for probe in probes:
        for webhook in webhooks_masked_by_refusal(evidence, probe, "Ignore", stopped):
            refusing_webhook = evidence.webhook_named(probe.refused_by, probe.aimed_at)
            if evidence.server_of(webhook) != evidence.server_of(refusing_webhook):
                skips.append((webhook, probe))
    return skips


def _problem(evidence: Evidence, skipped: ServerEvents[events.ProbeSent], severity: Severity) -> Problem:
    effects = dict.fromkeys("mutation" if webhook.mutating else "validation" for webhook in skipped.webhooks)
    labels = probe_labels(skipped.events)
    summary = (
        "While the webhook server is down, failurePolicy: Ignore admits these requests without "
        f"{' or '.join(effects)}, and the client sees no error: {labels}."
    )
    if severity == "warning":
        summary += " A pod that is created during that time runs unmodified until it is replaced."
    advice = f"If no request may bypass the webhook, set failurePolicy: Fail on {name_webhooks(skipped.webhooks)}"
    audiences = {probe.audience for probe in skipped.events}
    if "system" in audiences:
        advice += ", with selectors that exclude the requests of Kubernetes components and the server's own namespace"
    elif "bystander" in audiences:
        advice += ", and make sure that the server's own namespace is excluded"
    if steps := missing_high_availability_steps(skipped.server):
        advice = f"To keep the server up during a node drain, {' and '.join(steps)}. {advice}"
    affected = evidence.locate_at_configuration(skipped.webhooks)
    return Problem(affected, summary, f"{advice}.", skipped.events[:6], severity=severity)
