"""The finding `stuck-uninstall`."""

from collections.abc import Iterator

from hookrace.analysis import common_advice
from hookrace.analysis.timeline import ends
from hookrace.checks.findings.evidence import Case, key_of, listed
from hookrace.checks.findings.meaning import Meaning
from hookrace.core import events
from hookrace.core.kube import describe
from hookrace.core.result import Finding

MEANING = Meaning(
    "uninstall interrupted",
    "The server goes first, and its webhook then refuses the deletion of the rest.",
    "Objects are stored, and the release is removed as Helm or kubectl does it.",
    "Delete the configuration before anything else.",
)


def find(case: Case) -> Iterator[Finding]:
    if not (begun := case.timeline.action("uninstall")):
        return
    refused = [
        each
        for each in case.timeline.requests("refused")
        if each.t >= begun.t
        and each.verb not in ("create", "get", "list", "watch")
        and not each.resource.endswith("/status")
    ]
    failed = case.timeline.first(events.ReleaseFailed, after=begun.t)
    refusals: list[events.Admission | events.DeleteRefused] = [
        each for each in refused if (failed and not each.user.startswith("system:")) or not _is_gone_after(case, each)
    ]
    refusals += case.timeline.of(events.DeleteRefused)  # a conversion webhook's refusals are only here
    if (left := case.timeline.of(events.LeftBehind)) and refusals:
        webhook = case.blamed_for(refusals[-1].error)
        summary = (
            f"The uninstall leaves {listed(each.subject for each in left)} behind: "
            "the server went first, and its webhook then refused the rest."
        )
        fix = common_advice.delete_first(describe(webhook.configuration.obj))
        if "conversion webhook for" in refusals[-1].error:
            fix = "Delete the custom objects, or the CRD, before the server of its conversion webhook."
        yield case.finding("stuck-uninstall", "error", [webhook], summary, fix, [*ends(refusals), *left[:4]])
    elif failed and (left or failed.verb == "install"):
        summary = f"The release cannot be {'removed' if left else 'installed again once removed'}: {failed.error}"
        fix = "See that its hooks can finish, and give each the delete policy before-hook-creation."
        if case.timeline.action("interrupt") and left:
            fix = "Have its delete hooks pass when their object is missing, as with kubectl's --ignore-not-found."
        yield case.finding("stuck-uninstall", "error", case.webhooks[:1], summary, fix, [failed, *left[:4]])
    elif left:
        stayed = listed(each.subject for each in left)
        summary = (
            f"The uninstall did not finish, though no webhook refused anything: {stayed} "
            "stayed. What follows it was not tested."
        )
        fix = "Read the saved events for the finalizer that holds it, and see that its controller goes last."
        finding = case.finding("not-exercised", "error", case.webhooks[:1], summary, fix, left[:4])
        # The first release blamed any refusal.
        finding.earlier_keys = [key_of(finding.model_copy(update={"id": "stuck-uninstall"}), "")] if refused else []
        yield finding.model_copy(update={"key": "uninstall", "untested": "uninstall"})


def _is_gone_after(case: Case, refusal: events.Admission) -> bool:
    """A controller that was refused tries again, so a webhook that then went is not what holds anything up."""
    configuration = describe(case.blamed_for(refusal.error).configuration.obj)
    deleted = case.timeline.of(events.ConfigurationDeleted, after=refusal.t - 1)
    return any(each.subject == configuration for each in deleted)
