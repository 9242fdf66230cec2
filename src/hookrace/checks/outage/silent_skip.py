"""The finding `silent-skip`: during an outage, failurePolicy: Ignore lets requests bypass the webhook."""

from collections.abc import Iterator

from hookrace.checks.common.phrases import name_webhooks
from hookrace.checks.common.refused_probes import probe_labels, stopped_servers, webhooks_masked_by_refusal
from hookrace.checks.common.rule_assumptions import BEST_EFFORT_NOTE, is_best_effort
from hookrace.checks.framework.evidence import Evidence, ServerEvents
from hookrace.checks.framework.problems import Problem
from hookrace.checks.framework.rules import Rule
from hookrace.core import events, phases
from hookrace.manifests.manifest import Webhook

RULE = Rule(
    "silent-skip",
    "warning",
    situations=["outage"],
    description=(
        "While the webhook server is down, failurePolicy: Ignore admits requests without validation or mutation, and "
        "the client sees no error or warning."
    ),
    how_detected=(
        'hookrace scales the server to zero and sends dry-run requests. The audit log marks those requests as "failed '
        'open".'
    ),
    how_to_fix=(
        "Set failurePolicy: Fail, with selectors that exclude system namespaces and the server's own namespace. If "
        "skipping the webhook is acceptable, accept the finding."
    ),
)


@RULE.detects(phase=phases.STOP)
def skipped_webhooks(evidence: Evidence) -> Iterator[Problem]:
    skips = _skips(evidence)
    best_effort = {webhook for webhook in evidence.webhooks if is_best_effort(evidence, [webhook])}
    unwanted = [(webhook, probe) for webhook, probe in skips if webhook not in best_effort]
    # If a server gets a warning, its best-effort webhooks do not get a separate info finding.
    warned_servers = [evidence.server_of(webhook) for webhook in dict(unwanted)]
    warned_keys = {key for server in warned_servers if server for key in server.webhooks}
    others = [(webhook, probe) for webhook, probe in skips if webhook.key not in warned_keys]
    for skipped in evidence.group_by_server([*unwanted, *others]):
        yield _problem(evidence, skipped)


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


def _problem(evidence: Evidence, skipped: ServerEvents[events.ProbeSent]) -> Problem:
    effects = dict.fromkeys("mutation" if webhook.mutating else "validation" for webhook in skipped.webhooks)
    labels = probe_labels(skipped.events)
    summary = (
        "While the webhook server is down, failurePolicy: Ignore admits these requests without "
        f"{' or '.join(effects)}, and the client sees no error: {labels}."
    )
    advice = f"If that is not acceptable, set failurePolicy: Fail on {name_webhooks(skipped.webhooks)}"
    audiences = {probe.audience for probe in skipped.events}
    if "system" in audiences:
        advice += ", with selectors that exclude the requests of Kubernetes components and the server's own namespace"
    elif "bystander" in audiences:
        advice += ", and make sure that the server's own namespace is excluded"
    is_intentional = is_best_effort(evidence, skipped.webhooks)
    return Problem(
        evidence.affected_at_configuration(skipped.webhooks),
        f"{summary} {BEST_EFFORT_NOTE}" if is_intentional else summary,
        f"{advice}.",
        skipped.events[:6],
        severity="info" if is_intentional else "warning",
    )
