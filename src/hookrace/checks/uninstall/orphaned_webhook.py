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
    description=(
        "After an upgrade or an uninstall, a webhook configuration or a CRD's conversion webhook remains, but its "
        "server is gone."
    ),
    how_detected="After the upgrade or the uninstall, hookrace sends a request that matches each remaining webhook.",
    how_to_fix=(
        "Install the webhook configuration as a regular object of the release and not as a Helm hook, or give it an "
        "ownerReference to such an object."
    ),
    caveats=[simulated_deploy_tool],
)

# The rules that can report a failed reinstall when the real cause is an orphaned webhook.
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
    """Yield an error that replaces the warning from `orphaned_configurations`, because both have the same key."""
    refusals, timeout = evidence.timeline.requests("refused"), evidence.timeout
    if not timeout or not refusals or refusals[-1].call_error is not CallError.NO_SERVICE:
        return
    orphan = next((orphan for orphan in orphans(evidence) if refusals[-1].webhook in orphan.webhook_names), None)
    if orphan and orphan.event.index <= timeout.index:
        yield Problem(
            _affected(evidence, orphan),
            f"{_summary(evidence, orphan)} As a result, the release cannot be installed again.",
            _advice(evidence, orphan),
            [orphan.event, refusals[-1], timeout],
            severity="error",
            key_detail=_key_detail(evidence, orphan),
            makes_redundant=_FAILURES_OF_A_SECOND_INSTALL,
            report_only_if_root_cause=True,
        )


def _operation(evidence: Evidence) -> str:
    return "upgrade" if evidence.has_phase(phases.UPGRADE) else "uninstall"


def _key_detail(evidence: Evidence, orphan: Orphan) -> str:
    return f"{orphan.event.subject}/{_operation(evidence)}"


def _affected(evidence: Evidence, orphan: Orphan) -> Affected:
    if evidence.has_phase(phases.UPGRADE) and evidence.webhooks:
        # The orphan is defined in the earlier version's files. Point at the current version, where the fix belongs.
        configuration = evidence.webhooks[0].configuration
        return Affected(orphan.webhook_names, configuration.file, configuration.line, release=orphan.event.release)
    return Affected.from_event(orphan.event, *orphan.webhook_names)


def _summary(evidence: Evidence, orphan: Orphan) -> str:
    effect = (
        "Matching requests are rejected"
        if orphan.refuses_requests
        else "The API server still tries to call the webhook for each matching request"
    )
    return (
        f"After the {_operation(evidence)}, {orphan.event.subject} remains but has no working server: "
        f"{orphan.event.why}. "
        f"{effect}: {quote_call_error(orphan.error)}"
    )


def _advice(evidence: Evidence, orphan: Orphan) -> str:
    operation = _operation(evidence)
    if orphan.event.ref.kind == "CustomResourceDefinition":
        return (
            f"Make the {operation} delete the CRD, or set the CRD's conversion strategy to None, before the server is "
            "removed."
        )
    if operation == "upgrade":
        return (
            "Keep the webhook configuration's name, so that the upgrade updates it, or delete the old configuration "
            "during the upgrade."
        )
    if orphan.event.is_registered:
        return (
            "Make the server set an ownerReference on the webhook configuration, to a cluster-scoped object of the "
            "release. Alternatively, include the configuration in the release."
        )
    return "Make the webhook configuration a regular object of the release, or delete it in a pre-delete hook."
