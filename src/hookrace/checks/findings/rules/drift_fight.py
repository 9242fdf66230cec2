"""The finding `drift-fight`."""

import re
from collections.abc import Iterator, Sequence

from hookrace.analysis.timeline import CALL_FAILED, ends
from hookrace.checks.findings import common_patches
from hookrace.checks.findings.common_patches import Fix
from hookrace.checks.findings.evidence import Case, listed, short
from hookrace.checks.findings.meaning import Meaning
from hookrace.core import events
from hookrace.core.kube import describe
from hookrace.core.labels import ENFORCER
from hookrace.core.result import Finding
from hookrace.manifests.manifest import Webhook

MEANING = Meaning(
    "cold-start enforcer upgrade",
    "A GitOps tool and another writer keep taking a field from each other. Calls may fail each time.",
    "The stand-in for the tool corrects the drift three times under steady requests, and it comes back each time.",
    "Leave the field out of the manifest, or have the tool ignore it.",
)
_IGNORING = {
    "Argo CD": "list it under the Application's ignoreDifferences, with the sync option RespectIgnoreDifferences=true",
    "Flux": "list it under spec.ignore of a Kustomization, or driftDetection.ignore of a HelmRelease",
}


def find(case: Case) -> Iterator[Finding]:
    taken = case.timeline.of(events.FieldTakenBack)
    again = [each for each in taken if sum((one.ref, one.field) == (each.ref, each.field) for one in taken) > 1]
    for by_the_enforcer in (False, True):
        own = [each for each in again if (ENFORCER in each.managers) == by_the_enforcer]
        for harm in case.by_server((webhook, each) for each in own for webhook in _resting_on(case, each)):
            finding = _finding(case, harm.webhooks, harm.events)
            if by_the_enforcer:
                finding.key = "enforcer"
                finding.fix += ' Or annotate the configuration with admissions.enforcer/disabled: "true".'
            if by_the_enforcer and "aks" not in case.platforms:
                finding.severity = "info"
                finding.summary += " It matters only on AKS, and is a warning with --platform aks."
            yield finding


def _finding(case: Case, webhooks: Sequence[Webhook], taken: Sequence[events.FieldTakenBack]) -> Finding:
    first, began = taken[0], case.timeline.action("heal")
    names = {each.name for each in webhooks}
    lost = [
        each for each in case.timeline.requests(*CALL_FAILED) if began and each.t >= began.t and each.webhook in names
    ]
    rounds = sum((each.ref, each.field) == (first.ref, first.field) for each in taken)
    summary = (
        f"{first.program} and another writer ({listed(name for each in taken for name in each.managers)}) keep taking "
        f"{listed(f'{each.field} of {each.subject}' for each in taken)} from each other. "
    )
    if lost:
        summary += f"In {rounds} rounds, that lost {len(lost)} calls: {short(lost[0].error)}"
    else:
        summary += f"In {rounds} rounds, that lost no call here."
    fix = f"Leave that field out of the manifest, or {_IGNORING[first.program]}."
    finding = case.finding("drift-fight", "warning", webhooks, summary, fix, [*taken[:4], *ends(lost)])
    finding.assumption = case.assumed_of_the_certificate(case.server(webhooks[0]))
    if describe(webhooks[0].configuration.obj) != first.subject:
        finding.file, finding.line = first.file, first.line
    fields = {each.field for each in taken}
    patch = common_patches.without_placeholders(
        [each for each in webhooks if f"webhooks[{each.name}].clientConfig.caBundle" in fields]
    )
    return common_patches.with_fix(
        case, finding, patch if patch.patches else Fix(why_none="either writer may be the right one")
    )


def _resting_on(case: Case, taken: events.FieldTakenBack) -> list[Webhook]:
    held = [each for each in case.webhooks if describe(each.configuration.obj) == taken.subject]
    if named := re.match(r"webhooks\[(.+?)\]", taken.field):
        held = [each for each in held if each.name == named[1]]
    for server in (each for each in case.servers if each.namespace == taken.namespace):
        if taken.ref.name in (server.name, *server.services, *(each.secret for each in server.credentials)):
            held += case.webhooks_of(server)
    return held
