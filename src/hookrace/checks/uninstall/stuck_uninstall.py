"""The finding `stuck-uninstall`: the release cannot be removed, or cannot be installed again."""

from collections.abc import Iterator, Sequence

from hookrace.checks.common.phrases import join_names
from hookrace.checks.common.uninstall_failures import UninstallFailures, uninstall_failures
from hookrace.checks.common.unrun_jobs import UnrunJobs
from hookrace.checks.framework.caveats import after_interrupted_install, simulated_deploy_tool
from hookrace.checks.framework.evidence import Evidence
from hookrace.checks.framework.problems import Problem, Symptom
from hookrace.checks.framework.rules import Rule
from hookrace.checks.namespace_deleted import events as namespace_deleted
from hookrace.checks.namespace_deleted.stuck_objects import deletions_that_cannot_finish
from hookrace.core import events, phases
from hookrace.core.kube import describe
from hookrace.core.timeline import first_and_last

RULE = Rule(
    "stuck-uninstall",
    "error",
    situations=["uninstall", "namespace-deleted", "interrupted"],
    description=(
        "The release cannot be uninstalled, or cannot be installed again. Usually the webhook server is deleted "
        "first, and its webhook then blocks the deletion of the remaining objects. After `kubectl delete namespace`, "
        "the finding is a warning, or info if no change to the install would help."
    ),
    how_detected=(
        "hookrace creates some objects, and then uninstalls the release as Helm or kubectl does. It also deletes the "
        "servers' namespace without an uninstall, and then tries to remove the finalizers that remain."
    ),
    how_to_fix=(
        "Delete the webhook configuration before any other object. Use matchConditions to exclude the updates of "
        "objects that are being deleted."
    ),
    makes_redundant=[Symptom.UNFINISHED_SITUATION],
    caveats=[simulated_deploy_tool, after_interrupted_install, UnrunJobs(hooks=["pre-delete", "post-delete"])],
)


@RULE.detects(phase=phases.UNINSTALL)
def failed_uninstall(evidence: Evidence) -> Iterator[Problem]:
    failures = uninstall_failures(evidence)
    left_behind, tool_failure = failures.left_behind, failures.tool_failure
    if left_behind and failures.blocking_refusals:
        yield _refused_by_own_webhook(evidence, failures)
    elif tool_failure and (left_behind or tool_failure.verb == "install"):
        yield _failed_in_hooks(evidence, tool_failure, left_behind)


@RULE.detects(phase=namespace_deleted.PHASE, caveats=())
def stuck_after_namespace_deletion(evidence: Evidence) -> Iterator[Problem]:
    yield from deletions_that_cannot_finish(evidence)


def _refused_by_own_webhook(evidence: Evidence, failures: UninstallFailures) -> Problem:
    webhook = evidence.webhook_blamed_by(failures.blocking_refusals[-1])
    if webhook.is_conversion:
        advice = "Delete the custom resources, or the CRD, before the server of the conversion webhook is removed."
    else:
        tool = evidence.deploy_tool_of(webhook.configuration.ref)
        advice = tool.delete_first_advice.format(configuration=describe(webhook.configuration.obj))
    left_behind = join_names(event.subject for event in failures.left_behind)
    return Problem(
        evidence.locate_at_configuration([webhook]),
        f"The uninstall leaves {left_behind} behind. The webhook server was deleted first, and the webhook "
        f"{webhook.name} then blocked the deletion of the remaining objects.",
        advice,
        [*first_and_last(failures.blocking_refusals), *failures.left_behind[:4]],
        makes_redundant=_explains_missing_probes(evidence),
    )


def _failed_in_hooks(
    evidence: Evidence, failure: events.ReleaseFailed, left_behind: Sequence[events.LeftBehind]
) -> Problem:
    if evidence.has_phase(phases.INTERRUPT) and left_behind:
        advice = (
            "Make the release's delete hooks succeed when their target object does not exist, for example with "
            "kubectl's --ignore-not-found."
        )
    else:
        advice = (
            "Make sure that the release's hooks can finish, and give each hook the delete policy before-hook-creation."
        )
    return Problem(
        evidence.locate_at_configuration(evidence.webhooks[:1]),
        f"The release cannot be {'uninstalled' if left_behind else 'installed again after an uninstall'}: "
        f"{failure.error}",
        advice,
        [failure, *left_behind[:4]],
        makes_redundant=_explains_missing_probes(evidence),
    )


def _explains_missing_probes(evidence: Evidence) -> list[Symptom]:
    """Return NOTHING_PROBED if the install was interrupted and never became healthy, so that no webhook was tested."""
    return [] if evidence.timeline.events(events.ReleaseUp) else [Symptom.NOTHING_PROBED]
