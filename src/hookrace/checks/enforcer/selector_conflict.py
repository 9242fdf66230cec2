"""The finding `selector-conflict`: the install and AKS's enforcer both write the namespaceSelector."""

from collections.abc import Iterator

from hookrace.analysis import common_advice
from hookrace.checks.common.phrases import ONLY_ON_AKS
from hookrace.checks.common.timeouts import selector_changes_if_enforcer_timed_out
from hookrace.checks.framework.evidence import Evidence
from hookrace.checks.framework.problems import Problem
from hookrace.checks.framework.rules import Rule
from hookrace.core import events
from hookrace.core.result import Severity
from hookrace.core.timeline import first_and_last
from hookrace.manifests.manifest import Webhook

RULE = Rule(
    "selector-conflict",
    "warning",
    situations=["enforcer"],
    basis="stand-in",
    description=(
        "On AKS, the admissions enforcer edits each webhook's namespaceSelector. The next server-side apply of the "
        "install then fails with a conflict."
    ),
    how_detected=(
        "hookrace's stand-in for the AKS admissions enforcer edits the namespaceSelector. hookrace then applies the "
        "webhook configuration again with server-side apply."
    ),
    how_to_fix=(
        'Annotate the webhook configuration with admissions.enforcer/disabled: "true", or remove namespaceSelector '
        "from the manifest."
    ),
)

_OPT_OUT = 'admissions.enforcer/disabled: "true"'
_ASSUMPTION = "the real AKS admissions enforcer behaves like hookrace's stand-in for it"


@RULE.detects()
def server_undoes_the_enforcer(evidence: Evidence) -> Iterator[Problem]:
    if changes := selector_changes_if_enforcer_timed_out(evidence):
        yield Problem(
            evidence.locate_at_configuration(_webhooks_in(evidence, changes[-1]) or evidence.webhooks),
            "The webhook server and the AKS admissions enforcer keep overwriting this webhook's namespaceSelector. "
            f"It changed {len(changes)} times.",
            "Make the server preserve the expressions that others add to the namespaceSelector, or annotate the "
            f"webhook configuration with {_OPT_OUT}.",
            first_and_last(changes),
            severity=_severity(evidence),
            assumption=_ASSUMPTION,
        )


@RULE.detects()
def apply_conflicts_with_the_enforcer(evidence: Evidence) -> Iterator[Problem]:
    conflicts = []
    for refusal in evidence.timeline.events(events.ReapplyRefused):
        webhooks = _webhooks_in(evidence, refusal)
        named = [webhook for webhook in webhooks if webhook.name in refusal.webhooks]
        conflicts += [(webhook, refusal) for webhook in named or webhooks[:1]]
    summary = (
        "After the AKS admissions enforcer adds an expression to this webhook's namespaceSelector, a server-side "
        "apply of your manifest fails with a conflict."
    )
    for group in evidence.group_by_server(conflicts):
        changes = evidence.timeline.events(events.ConfigurationChanged, about=group.events[0].ref)
        selector_changes = [change for change in changes if change.webhook_field == "namespaceSelector"]
        configurations = " and ".join(refusal.subject for refusal in group.events)
        yield Problem(
            evidence.locate_at_configuration(group.webhooks),
            summary if "aks" in evidence.subject.platforms else f"{summary} {ONLY_ON_AKS}",
            common_advice.stop_managing_field("namespaceSelector", f"annotate {configurations} with {_OPT_OUT}"),
            [*selector_changes[:1], *group.events],
            severity=_severity(evidence),
            assumption=_ASSUMPTION,
        )


def _webhooks_in(evidence: Evidence, event: events.TimelineEvent) -> list[Webhook]:
    """Return the webhooks of the configuration that the event is about."""
    return [webhook for webhook in evidence.webhooks if event.ref == webhook.configuration.ref]


def _severity(evidence: Evidence) -> Severity:
    return "warning" if "aks" in evidence.subject.platforms else "info"
