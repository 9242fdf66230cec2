"""The finding `orphaned-webhook`: a webhook is still registered after its server has gone."""

from collections.abc import Iterator

from hookrace.checks.common.orphans import Orphan, orphans
from hookrace.checks.common.phrases import quote_call_error
from hookrace.checks.framework.caveats import simulated_deploy_tool
from hookrace.checks.framework.evidence import Evidence
from hookrace.checks.framework.problems import Affected, Problem
from hookrace.checks.framework.rules import Reads, Rule
from hookrace.core import phases
from hookrace.core.error_classifier import CallError

RULE = Rule(
    "orphaned-webhook",
    "warning",
    situations=["upgrade", "uninstall"],
    means="A configuration, or a CRD's conversion webhook, is left pointing at nothing.",
    shown="After the upgrade or the uninstall, a request is sent through what is left.",
    fix="Install it as an ordinary object and not as a hook, or give it an ownerReference to such an object.",
    caveats=[simulated_deploy_tool],
)

# How a second install fails if an orphaned webhook refuses its objects.
_FAILURES_OF_A_SECOND_INSTALL = ("never-answers", "self-deadlock", "stuck-uninstall")


@RULE.detects(Reads.INSTALL | Reads.UPGRADE)
def orphaned_configurations(evidence: Evidence) -> Iterator[Problem]:
    for orphan in orphans(evidence):
        yield Problem(
            _affected(evidence, orphan),
            _summary(evidence, orphan),
            _advice(evidence, orphan),
            [orphan.event],
            key_detail=_key_detail(evidence, orphan),
        )


@RULE.detects(Reads.INSTALL | Reads.UPGRADE)
def orphan_blocks_second_install(evidence: Evidence) -> Iterator[Problem]:
    """The error has the same key as the orphan's warning, and so takes its place."""
    refusals, timeout = evidence.timeline.requests("refused"), evidence.timeout
    if not timeout or not refusals or refusals[-1].call_error is not CallError.NO_SERVICE:
        return
    orphan = next((orphan for orphan in orphans(evidence) if refusals[-1].webhook in orphan.webhook_names), None)
    if orphan and orphan.event.index <= timeout.index:
        yield Problem(
            _affected(evidence, orphan),
            f"{_summary(evidence, orphan)} So the release cannot be installed again.",
            _advice(evidence, orphan),
            [orphan.event, refusals[-1], timeout],
            severity="error",
            key_detail=_key_detail(evidence, orphan),
            makes_redundant=_FAILURES_OF_A_SECOND_INSTALL,
            only_as_root_cause=True,
        )


def _operation(evidence: Evidence) -> str:
    return "upgrade" if evidence.has_phase(phases.UPGRADE) else "uninstall"


def _key_detail(evidence: Evidence, orphan: Orphan) -> str:
    return f"{orphan.event.subject}/{_operation(evidence)}"


def _affected(evidence: Evidence, orphan: Orphan) -> Affected:
    if evidence.has_phase(phases.UPGRADE) and evidence.webhooks:
        # The orphan is in the earlier release's files, which are not the ones to change.
        configuration = evidence.webhooks[0].configuration
        return Affected(orphan.webhook_names, configuration.file, configuration.line, release=orphan.event.release)
    return Affected.from_event(orphan.event, *orphan.webhook_names)


def _summary(evidence: Evidence, orphan: Orphan) -> str:
    effect = "What it takes is refused" if orphan.refuses_requests else "Each request that it takes still tries it"
    return (
        f"After the {_operation(evidence)}, {orphan.event.subject} is left pointing at nothing: {orphan.event.why}. "
        f"{effect}: {quote_call_error(orphan.error)}"
    )


def _advice(evidence: Evidence, orphan: Orphan) -> str:
    operation = _operation(evidence)
    if orphan.event.ref.kind == "CustomResourceDefinition":
        return f"Have the {operation} delete the CRD, or set its conversion strategy to None, before the server goes."
    if operation == "upgrade":
        return "Keep the configuration's name, so that the upgrade repoints it, or delete the old one as part of it."
    if orphan.event.is_registered:
        return "Give it an ownerReference to a cluster-scoped object of the release, or ship it in the release."
    return "Make it an ordinary object of the release, or delete it in a pre-delete hook."
