"""The finding `drift-fight`: a GitOps tool and another writer keep overwriting the same field."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from hookrace.checks.common.lost_calls import failed_calls_to
from hookrace.checks.common.patches import remove_ca_bundles
from hookrace.checks.common.phrases import ONLY_ON_AKS, join_names, quote_call_error
from hookrace.checks.common.rule_assumptions import certificate_assumption
from hookrace.checks.framework.caveats import DEPLOY_TOOL_CAVEATS
from hookrace.checks.framework.evidence import Evidence, ServerEvents
from hookrace.checks.framework.problems import Patch, Problem
from hookrace.checks.framework.rules import Reads, Rule
from hookrace.core import events, phases
from hookrace.core.labels import ENFORCER_FIELD_MANAGER
from hookrace.core.timeline import first_and_last
from hookrace.manifests.manifest import Webhook

RULE = Rule(
    "drift-fight",
    "warning",
    situations=["cold-start", "enforcer", "upgrade"],
    basis="stand-in",
    description=(
        "A GitOps tool and another controller keep overwriting each other's value for the same field. Webhook calls "
        "may fail each time the field changes."
    ),
    how_detected=(
        "hookrace's stand-in for the GitOps tool reverts the drift three times while test requests are sent "
        "continuously. The other controller changes the field again each time."
    ),
    how_to_fix="Remove the field from the manifest, or configure the GitOps tool to ignore the field.",
    caveats=DEPLOY_TOOL_CAVEATS,
)


@RULE.detects(Reads.INSTALL | Reads.UPGRADE)
def contested_fields(evidence: Evidence) -> Iterator[Problem]:
    overwrites = evidence.timeline.events(events.FieldTakenBack)
    rounds = Counter((overwrite.ref, overwrite.field) for overwrite in overwrites)
    repeated = [overwrite for overwrite in overwrites if rounds[overwrite.ref, overwrite.field] > 1]
    for is_enforcer in (False, True):
        by_writer = [
            overwrite for overwrite in repeated if (ENFORCER_FIELD_MANAGER in overwrite.managers) == is_enforcer
        ]
        pairs = [(webhook, event) for event in by_writer for webhook in _webhooks_depending_on(evidence, event)]
        for fight in evidence.group_by_server(pairs):
            yield _problem(evidence, fight, is_enforcer=is_enforcer)


def _problem(evidence: Evidence, fight: ServerEvents[events.FieldTakenBack], *, is_enforcer: bool) -> Problem:
    first, healing = fight.events[0], evidence.timeline.phase(phases.SELF_HEAL)
    lost = failed_calls_to(evidence, fight.webhooks, healing.t) if healing else []
    summary = _summary(fight.events, lost)
    advice = f"Remove the field from the manifest, or {_ignore_drift_advice(evidence, first)}."
    if is_enforcer:
        advice += ' Alternatively, annotate the webhook configuration with admissions.enforcer/disabled: "true".'
    is_irrelevant = is_enforcer and "aks" not in evidence.subject.platforms
    affected = evidence.locate_at_configuration(fight.webhooks)
    if first.ref != fight.webhooks[0].configuration.ref:
        affected = replace(affected, file=first.file, line=first.line)
    return Problem(
        affected,
        f"{summary} {ONLY_ON_AKS}" if is_irrelevant else summary,
        advice,
        [*fight.events[:4], *first_and_last(lost)],
        _patch(fight),
        severity="info" if is_irrelevant else "warning",
        assumption=certificate_assumption(fight.server),
        key_detail="enforcer" if is_enforcer else "",
    )


def _summary(overwrites: Sequence[events.FieldTakenBack], lost: Sequence[events.Admission]) -> str:
    first = overwrites[0]
    managers = join_names(manager for overwrite in overwrites for manager in overwrite.managers)
    fields = join_names(f"{overwrite.field} of {overwrite.subject}" for overwrite in overwrites)
    rounds = sum((overwrite.ref, overwrite.field) == (first.ref, first.field) for overwrite in overwrites)
    losses = (
        f"{len(lost)} webhook calls failed: {quote_call_error(lost[0].error)}" if lost else "no webhook call failed."
    )
    return (
        f"{first.program} and another field manager ({managers}) keep overwriting each other's value for {fields}. "
        f"During {rounds} rounds of overwriting, {losses}"
    )


def _ignore_drift_advice(evidence: Evidence, overwrite: events.FieldTakenBack) -> str:
    tools = (document.origin.deploy_tool for document in evidence.documents)
    advice = (tool.ignore_drift_advice for tool in tools if tool.display_name == overwrite.program)
    return next(advice, "configure the GitOps tool to ignore the field")


def _patch(fight: ServerEvents[events.FieldTakenBack]) -> Patch:
    contested = {overwrite.webhook for overwrite in fight.events if overwrite.webhook_field == "clientConfig.caBundle"}
    patch = remove_ca_bundles([webhook for webhook in fight.webhooks if webhook.name in contested])
    return (
        patch if patch.objects else Patch(no_patch_reason="only you can decide which controller should own the field")
    )


def _webhooks_depending_on(evidence: Evidence, overwrite: events.FieldTakenBack) -> list[Webhook]:
    """Return the webhooks whose configuration entry, workload, Service or Secret has the overwritten field."""
    webhooks = [
        webhook
        for webhook in evidence.webhooks
        if overwrite.ref == webhook.configuration.ref and overwrite.webhook in ("", webhook.name)
    ]
    for server in evidence.servers:
        names = (
            server.name,
            *server.service_names,
            *(credentials.secret_name for credentials in server.certificate_supplies),
        )
        if server.namespace == overwrite.namespace and overwrite.ref.name in names:
            webhooks += evidence.webhooks_of(server)
    return webhooks
