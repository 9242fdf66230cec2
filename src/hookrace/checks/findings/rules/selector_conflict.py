"""The finding `selector-conflict`."""

from collections.abc import Iterator

from hookrace.analysis import common_advice
from hookrace.analysis.timeline import ends
from hookrace.checks.findings.evidence import Case
from hookrace.checks.findings.meaning import Meaning
from hookrace.checks.findings.stalled import enforcer_was_undone
from hookrace.core import events
from hookrace.core.kube import describe
from hookrace.core.result import Finding, Severity

MEANING = Meaning(
    "enforcer",
    "On AKS, the enforcer edits the namespaceSelector, and the install's next apply conflicts with that.",
    "A stand-in for the enforcer makes its edit, and the configuration is applied again on the server side.",
    'Annotate the configuration with admissions.enforcer/disabled: "true", or apply no namespaceSelector.',
)


def find(case: Case) -> Iterator[Finding]:
    severity: Severity = "warning" if "aks" in case.platforms else "info"
    assumption = "the enforcer is a stand-in for AKS's"
    if changes := enforcer_was_undone(case):
        fought = [each for each in case.webhooks if describe(each.configuration.obj) == changes[-1].subject]
        summary = f"Its server and AKS's enforcer keep rewriting its namespaceSelector: {len(changes)} changes."
        fix = 'Have the server keep what others add there, or annotate it with admissions.enforcer/disabled: "true".'
        yield case.finding(
            "selector-conflict", severity, fought or case.webhooks, summary, fix, ends(changes), assumption
        )
    conflicts = []
    for refusal in case.timeline.of(events.ReapplyRefused):
        members = [each for each in case.webhooks if describe(each.configuration.obj) == refusal.subject]
        conflicts += [(each, refusal) for each in [w for w in members if w.name in refusal.webhooks] or members[:1]]
    for harm in case.by_server(conflicts):
        summary = (
            "After AKS's enforcer adds to its namespaceSelector, a server-side apply of the file fails with a conflict."
        )
        summary += "" if "aks" in case.platforms else " It matters only on AKS, and is a warning with --platform aks."
        opt_out = (
            f'annotate {" and ".join(each.subject for each in harm.events)} with admissions.enforcer/disabled: "true"'
        )
        changes = case.timeline.of(events.ConfigurationChanged, about=harm.events[0].ref)
        evidence = [*[each for each in changes if each.field.endswith(".namespaceSelector")][:1], *harm.events]
        fix = common_advice.yield_field("namespaceSelector", opt_out)
        yield case.finding("selector-conflict", severity, harm.webhooks, summary, fix, evidence, assumption)
