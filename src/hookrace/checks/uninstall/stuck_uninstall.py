"""The finding `stuck-uninstall`: the release cannot be removed, or cannot be installed again."""

from collections.abc import Iterator, Sequence

from hookrace.analysis import common_advice
from hookrace.checks.common.phrases import join_names
from hookrace.checks.common.uninstall_failures import UninstallFailures, uninstall_failures
from hookrace.checks.common.unrun_jobs import UnrunJobs
from hookrace.checks.framework.caveats import after_interrupted_install, simulated_deploy_tool
from hookrace.checks.framework.evidence import Evidence
from hookrace.checks.framework.problems import Problem, Symptom
from hookrace.checks.framework.rules import Rule
from hookrace.core import events, phases
from hookrace.core.kube import describe
from hookrace.core.timeline import first_and_last

RULE = Rule(
    "stuck-uninstall",
    "error",
    situations=["uninstall", "interrupted"],
    means="The server goes first, and its webhook then refuses the deletion of the rest.",
    shown="Objects are stored, and the release is removed as Helm or kubectl does it.",
    fix="Delete the configuration before anything else.",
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


def _refused_by_own_webhook(evidence: Evidence, failures: UninstallFailures) -> Problem:
    webhook = evidence.webhook_blamed_by(failures.blocking_refusals[-1])
    if webhook.converts:
        advice = "Delete the custom objects, or the CRD, before the server of its conversion webhook."
    else:
        advice = common_advice.delete_first(describe(webhook.configuration.obj))
    left_behind = join_names(event.subject for event in failures.left_behind)
    return Problem(
        evidence.at_webhooks([webhook]),
        f"The uninstall leaves {left_behind} behind: the server went first, and its webhook then refused the rest.",
        advice,
        [*first_and_last(failures.blocking_refusals), *failures.left_behind[:4]],
        makes_redundant=_explains_missing_probes(evidence),
    )


def _failed_in_hooks(
    evidence: Evidence, failure: events.ReleaseFailed, left_behind: Sequence[events.LeftBehind]
) -> Problem:
    if evidence.has_phase(phases.INTERRUPT) and left_behind:
        advice = "Have its delete hooks pass when their object is missing, as with kubectl's --ignore-not-found."
    else:
        advice = "See that its hooks can finish, and give each the delete policy before-hook-creation."
    return Problem(
        evidence.at_webhooks(evidence.webhooks[:1]),
        f"The release cannot be {'removed' if left_behind else 'installed again once removed'}: {failure.error}",
        advice,
        [failure, *left_behind[:4]],
        makes_redundant=_explains_missing_probes(evidence),
    )


def _explains_missing_probes(evidence: Evidence) -> list[Symptom]:
    """An interrupted install is removed before it was ever up, so a failure there leaves every webhook unprobed."""
    return [] if evidence.timeline.events(events.ReleaseUp) else [Symptom.NOTHING_PROBED]
