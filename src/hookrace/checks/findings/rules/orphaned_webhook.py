"""The finding `orphaned-webhook`."""

from collections.abc import Iterator

from hookrace.checks.findings.evidence import Case, about, key_of, short
from hookrace.checks.findings.meaning import Meaning
from hookrace.core import events
from hookrace.core.call_errors import CallError
from hookrace.core.result import Finding

MEANING = Meaning(
    "upgrade uninstall",
    "A configuration, or a CRD's conversion webhook, is left pointing at nothing.",
    "After the upgrade or the uninstall, a request is sent through what is left.",
    "Install it as an ordinary object and not as a hook, or give it an ownerReference to such an object.",
)
_OF_A_SECOND_INSTALL = ("never-answers", "self-deadlock", "stuck-uninstall")


def find(case: Case) -> Iterator[Finding]:
    when = "upgrade" if case.timeline.action("upgrade") else "uninstall"
    for each in case.timeline.of(events.Orphaned):
        harm = "What it takes is refused" if each.blocks else "Each request that it takes still tries it"
        summary = (
            f"After the {when}, {each.subject} is left pointing at nothing: {each.why}. {harm}: {short(each.error)}"
        )
        if each.ref.kind == "CustomResourceDefinition":
            fix = f"Have the {when} delete the CRD, or set its conversion strategy to None, before the server goes."
        elif when == "upgrade":
            fix = "Keep the configuration's name, so that the upgrade repoints it, or delete the old one as part of it."
        elif each.is_registered:
            fix = "Give it an ownerReference to a cluster-scoped object of the release, or ship it in the release."
        else:
            fix = "Make it an ordinary object of the release, or delete it in a pre-delete hook."
        finding = about(each, "orphaned-webhook", "warning", each.webhooks, summary, fix)
        finding.key = f"{each.subject}/{when}"
        if when == "upgrade" and case.webhooks:  # the earlier release's files are not the ones to change
            finding = finding.model_copy(
                update={"file": case.webhooks[0].file, "line": case.webhooks[0].configuration.line}
            )
        yield finding


def with_what_it_causes(case: Case, shown: list[Finding]) -> list[Finding]:
    """One that keeps the release from being installed again is an error, and that failure is no finding of its own."""
    missed, failed = case.timeline.first(events.DeadlineMissed), case.timeline.requests("refused")
    orphan = next(
        (each for each in shown if each.id == "orphaned-webhook" and failed and failed[-1].webhook in each.webhooks),
        None,
    )
    if (
        not orphan
        or not missed
        or missed.index < min(orphan.evidence)
        or failed[-1].call_error is not CallError.NO_SERVICE
    ):
        return shown
    caused = [each for each in shown if each.id in _OF_A_SECOND_INSTALL]
    worse = {
        "severity": "error",
        "summary": f"{orphan.summary} So the release cannot be installed again.",
        "earlier_keys": [key_of(each, each.key) for each in caused],
        "evidence": [*orphan.evidence, failed[-1].index, missed.index],
    }
    return (
        [orphan.model_copy(update=worse) if each is orphan else each for each in shown if each not in caused]
        if caused
        else shown
    )
