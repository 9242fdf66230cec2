"""The finding `silent-skip`: during an outage, failurePolicy: Ignore lets requests bypass the webhook."""

from collections.abc import Iterator

from hookrace.checks.common.phrases import name_webhooks
from hookrace.checks.common.refused_probes import hidden_by_refusal, probe_labels, stopped_servers
from hookrace.checks.common.rule_assumptions import CHOSEN_BY_AUTHOR, is_best_effort
from hookrace.checks.framework.evidence import Evidence, ServerEvents
from hookrace.checks.framework.problems import Problem
from hookrace.checks.framework.rules import Rule
from hookrace.core import events, phases
from hookrace.manifests.manifest import Webhook

RULE = Rule(
    "silent-skip",
    "warning",
    situations=["outage"],
    means="While the server is down, Ignore lets requests pass unchecked or unmutated, and nobody is told.",
    shown="The server is scaled to zero, and the audit log marks the dry runs as failed open.",
    fix="Set failurePolicy: Fail, with selectors that spare the system and its own namespace. Or accept the finding.",
)


@RULE.detects(phase=phases.STOP)
def skipped_webhooks(evidence: Evidence) -> Iterator[Problem]:
    skips = _skips(evidence)
    best_effort = {webhook for webhook in evidence.webhooks if is_best_effort(evidence, [webhook])}
    unwanted = [(webhook, probe) for webhook, probe in skips if webhook not in best_effort]
    # A server that gets a warning gets no second finding for its best-effort webhooks.
    warned_servers = [evidence.server_of(webhook) for webhook in dict(unwanted)]
    warned_keys = {key for server in warned_servers if server for key in server.webhooks}
    others = [(webhook, probe) for webhook, probe in skips if webhook.key not in warned_keys]
    for skipped in evidence.group_by_server([*unwanted, *others]):
        yield _problem(evidence, skipped)


def _skips(evidence: Evidence) -> list[tuple[Webhook, events.ProbeSent]]:
    """Return each webhook that a probe skipped, or would have skipped if another server had not refused it first."""
    probes, stopped = evidence.events_since(phases.STOP, events.ProbeSent), stopped_servers(evidence)
    skips = [(evidence.webhook_named(name, probe.aimed_at), probe) for probe in probes for name in probe.skipped]
    for probe in probes:
        for webhook in hidden_by_refusal(evidence, probe, "Ignore", stopped):
            refusing_webhook = evidence.webhook_named(probe.refused_by, probe.aimed_at)
            if evidence.server_of(webhook) != evidence.server_of(refusing_webhook):
                skips.append((webhook, probe))
    return skips


def _problem(evidence: Evidence, skipped: ServerEvents[events.ProbeSent]) -> Problem:
    effects = dict.fromkeys("unmutated" if webhook.mutating else "unchecked" for webhook in skipped.webhooks)
    labels = probe_labels(skipped.events)
    summary = f"While it is down, requests pass {' or '.join(effects)}, and nobody is told: {labels}."
    advice = f"If that is not acceptable, set failurePolicy: Fail on {name_webhooks(skipped.webhooks)}"
    audiences = {probe.audience for probe in skipped.events}
    if "system" in audiences:
        advice += ", with selectors that leave out the system's requests and its own namespace"
    elif "bystander" in audiences:
        advice += ", and see that it skips its own namespace"
    is_chosen = is_best_effort(evidence, skipped.webhooks)
    return Problem(
        evidence.at_webhooks(skipped.webhooks),
        f"{summary} {CHOSEN_BY_AUTHOR}" if is_chosen else summary,
        f"{advice}.",
        skipped.events[:6],
        severity="info" if is_chosen else "warning",
    )
