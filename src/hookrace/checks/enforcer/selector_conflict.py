"""The finding `selector-conflict`: the install and AKS's enforcer both write the namespaceSelector."""

from collections.abc import Iterator

from hookrace.analysis import common_advice
from hookrace.checks.common.phrases import ONLY_ON_AKS
from hookrace.checks.common.timeouts import selector_changes_against_enforcer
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
    means="On AKS, the enforcer edits the namespaceSelector, and the install's next apply conflicts with that.",
    shown="A stand-in for the enforcer makes its edit, and the configuration is applied again on the server side.",
    fix='Annotate the configuration with admissions.enforcer/disabled: "true", or apply no namespaceSelector.',
)

_OPT_OUT = 'admissions.enforcer/disabled: "true"'
_ASSUMPTION = "the enforcer is a stand-in for AKS's"


@RULE.detects()
def server_undoes_the_enforcer(evidence: Evidence) -> Iterator[Problem]:
    if changes := selector_changes_against_enforcer(evidence):
        yield Problem(
            evidence.at_webhooks(_webhooks_in(evidence, changes[-1]) or evidence.webhooks),
            f"Its server and AKS's enforcer keep rewriting its namespaceSelector: {len(changes)} changes.",
            f"Have the server keep what others add there, or annotate it with {_OPT_OUT}.",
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
        "After AKS's enforcer adds to its namespaceSelector, a server-side apply of the file fails with a conflict."
    )
    for group in evidence.group_by_server(conflicts):
        changes = evidence.timeline.events(events.ConfigurationChanged, about=group.events[0].ref)
        selector_changes = [change for change in changes if change.webhook_field == "namespaceSelector"]
        configurations = " and ".join(refusal.subject for refusal in group.events)
        yield Problem(
            evidence.at_webhooks(group.webhooks),
            summary if "aks" in evidence.subject.platforms else f"{summary} {ONLY_ON_AKS}",
            common_advice.yield_field("namespaceSelector", f"annotate {configurations} with {_OPT_OUT}"),
            [*selector_changes[:1], *group.events],
            severity=_severity(evidence),
            assumption=_ASSUMPTION,
        )


def _webhooks_in(evidence: Evidence, event: events.Observed) -> list[Webhook]:
    """Return the webhooks of the configuration that the event is about."""
    return [webhook for webhook in evidence.webhooks if event.ref == webhook.configuration.ref]


def _severity(evidence: Evidence) -> Severity:
    return "warning" if "aks" in evidence.subject.platforms else "info"
