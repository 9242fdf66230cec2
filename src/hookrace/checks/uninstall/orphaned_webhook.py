"""The finding `orphaned-webhook`: a webhook is still registered after its server has gone."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from hookrace.checks.common.orphans import OrphanedConfiguration, find_orphaned_configurations
from hookrace.checks.common.phrases import join_names, quote_call_error
from hookrace.checks.framework.caveats import simulated_deploy_tool
from hookrace.checks.framework.evidence import Evidence
from hookrace.checks.framework.problems import Affected, Problem
from hookrace.checks.framework.rules import Reads, Rule
from hookrace.checks.namespace_deleted import events as namespace_deleted
from hookrace.checks.namespace_deleted.leftovers import webhooks_without_a_namespace
from hookrace.core import phases
from hookrace.core.error_classifier import CallError
from hookrace.core.migration import LegacyKey

RULE = Rule(
    "orphaned-webhook",
    "warning",
    situations=["upgrade", "uninstall", "namespace-deleted"],
    description=(
        "After an upgrade or an uninstall, a webhook configuration or a CRD's conversion webhook remains, but its "
        "server is gone. The finding is info if a chart keeps its CRDs on purpose, and an error if the release cannot "
        "be installed again. It is also info after `kubectl delete namespace`, which leaves every configuration behind."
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
    for group in _orphans_by_cause(evidence):
        yield _problem(evidence, group)


@RULE.detects(Reads.INSTALL | Reads.UPGRADE)
def orphan_blocks_second_install(evidence: Evidence) -> Iterator[Problem]:
    """Yield an error that replaces the problem from `orphaned_configurations`, because both have the same key."""
    refusals, timeout = evidence.timeline.requests("refused"), evidence.missed_deadline
    if not timeout or not refusals or refusals[-1].call_error is not CallError.NO_SERVICE:
        return
    for group in _orphans_by_cause(evidence):
        orphan = next((orphan for orphan in group if refusals[-1].webhook in orphan.webhook_names), None)
        if orphan and orphan.event.index <= timeout.index:
            problem = _problem(evidence, group)
            yield replace(
                problem,
                summary=f"{problem.summary} As a result, the release cannot be installed again.",
                events=[orphan.event, refusals[-1], timeout],
                severity="error",
                makes_redundant=_FAILURES_OF_A_SECOND_INSTALL,
                report_only_if_root_cause=True,
            )


@RULE.detects(phase=namespace_deleted.PHASE, caveats=())
def orphaned_by_namespace_deletion(evidence: Evidence) -> Iterator[Problem]:
    yield from webhooks_without_a_namespace(evidence)


def _orphans_by_cause(evidence: Evidence) -> list[list[OrphanedConfiguration]]:
    """Group the orphans of a release that were left for the same reason, and that the same change would remove."""
    groups: dict[tuple[str, str, bool], list[OrphanedConfiguration]] = {}
    for orphan in find_orphaned_configurations(evidence):
        groups.setdefault((orphan.event.release, orphan.event.why, _is_crd(orphan)), []).append(orphan)
    return list(groups.values())


def _problem(evidence: Evidence, group: Sequence[OrphanedConfiguration]) -> Problem:
    first, *others = group
    # Helm keeps a CRD only if the chart's author asks for that, in order to protect the users' objects.
    is_kept_on_purpose = (
        _is_crd(first)
        and _operation(evidence) == "uninstall"
        and evidence.deploy_tool_of(first.event.ref).installs_chart
    )
    names = [name for orphan in group for name in orphan.webhook_names]
    return Problem(
        replace(_affected(evidence, first), names=list(dict.fromkeys(names))),
        _summary(evidence, group),
        _advice(evidence, first),
        [orphan.event for orphan in group[:6]],
        severity="info" if is_kept_on_purpose else "warning",
        key_detail=_key_detail(evidence, first),
        # Older hookrace versions reported a separate finding for each object.
        legacy_keys=[
            LegacyKey(
                detail_part=_key_detail(evidence, other),
                object_part=_affected(evidence, other).object_part_of_key(other.event.release),
            )
            for other in others
        ],
    )


def _is_crd(orphan: OrphanedConfiguration) -> bool:
    return orphan.event.ref.kind == "CustomResourceDefinition"


def _operation(evidence: Evidence) -> str:
    return "upgrade" if evidence.has_phase(phases.UPGRADE) else "uninstall"


def _key_detail(evidence: Evidence, orphan: OrphanedConfiguration) -> str:
    return f"{orphan.event.subject}/{_operation(evidence)}"


def _affected(evidence: Evidence, orphan: OrphanedConfiguration) -> Affected:
    if evidence.has_phase(phases.UPGRADE) and evidence.webhooks:
        # The orphan is defined in the earlier version's files. Point at the current version, where the fix belongs.
        configuration = evidence.webhooks[0].configuration
        return Affected(orphan.webhook_names, configuration.file, configuration.line, release=orphan.event.release)
    return Affected.from_event(orphan.event, *orphan.webhook_names)


def _summary(evidence: Evidence, group: Sequence[OrphanedConfiguration]) -> str:
    worst = max(group, key=lambda orphan: orphan.refuses_requests)
    if _is_crd(worst):
        effect = "Requests that need a conversion fail"
    elif worst.refuses_requests:
        effect = "Matching requests are rejected"
    else:
        effect = "The API server still tries to call the webhook for each matching request"
    objects = join_names(orphan.event.subject for orphan in group)
    remain = "remains" if len(group) == 1 else "each remain"
    return (
        f"After the {_operation(evidence)}, {objects} {remain} without a working webhook server: {worst.event.why}. "
        f"{effect}: {quote_call_error(worst.error)}"
    )


def _advice(evidence: Evidence, orphan: OrphanedConfiguration) -> str:
    operation, tool = _operation(evidence), evidence.deploy_tool_of(orphan.event.ref)
    if _is_crd(orphan):
        where = " in a pre-delete hook Job" if tool.installs_chart and operation == "uninstall" else ""
        return (
            f"Before the server is removed, set each CRD's spec.conversion.strategy to None{where}. Stored objects are "
            "then no longer converted between versions. Deleting a CRD also works, but that deletes all of the "
            "users' objects of its kind."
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
    advice = "Make the webhook configuration a regular object of the release, which the uninstall deletes."
    return f"{advice} Alternatively, delete it in a pre-delete hook Job." if tool.installs_chart else advice
