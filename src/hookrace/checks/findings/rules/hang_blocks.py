"""The finding `hang-blocks`."""

from collections.abc import Iterator, Sequence

from hookrace.checks.findings import common_patches
from hookrace.checks.findings.common_patches import Fix
from hookrace.checks.findings.evidence import Case, listed, these
from hookrace.checks.findings.meaning import Meaning
from hookrace.core import events
from hookrace.core.result import Finding
from hookrace.manifests.manifest import Webhook
from hookrace.manifests.strategic_merge import patch_for_webhook

MEANING = Meaning(
    "hang",
    "When the server takes calls and never answers, requests wait out its timeout, under Ignore too.",
    "The server is made to hang, and the time that each dry run loses is measured.",
    "Lower timeoutSeconds, or leave the system's requests out of its rules.",
)
# The scheduler and the controller manager give one lease renewal this long, and exit after two such.
_LEASE_SECONDS = 5
_DEFAULT_TIMEOUT = 10


def find(case: Case) -> Iterator[Finding]:
    if not (began := case.timeline.action("hang")):
        return
    held = [each for each in case.timeline.of(events.ProbeSent, after=began.t) if _matters(case, each)]
    for harm in case.by_server((webhook, each) for each in held for webhook in _holders(case, each)):
        worst = sorted(harm.events, key=lambda each: (each.audience != "system", -_lost(case, each)))
        who = listed(
            f"{each.label} ({_lost(case, each):.0f} s{', then timed out' if each.timed_out else ''})" for each in worst
        )
        too = ", under Ignore too" if any(each.skipped for each in worst) else ""
        summary = f"When it takes calls and never answers, requests wait out its timeout{too}: {who}."
        late = [
            each
            for each in case.timeline.of(events.Admission, after=began.t)
            if each.call_failed and each.user.startswith("system:")
        ]
        if late:
            summary += f" So did real requests of {listed(sorted(each.user for each in late))}."
        if any(each.resource == "leases" for each in worst):
            summary += " A leader that cannot renew its lease for 10 s exits."
        most = (_LEASE_SECONDS - 1) // max(_in_a_row(_holders(case, each)) for each in worst)
        slow = [each for each in harm.webhooks if each.timeout > most] or harm.webhooks
        fix = f"Set timeoutSeconds to {most} or less on {these(slow)}, or leave" if most else "Leave"
        fix += " those requests out of its rules."
        if any(webhook.failure_policy == "Fail" for webhook in slow):
            fix = "Leave those requests out of its rules."
            fix += f" Or, if it always answers sooner, set timeoutSeconds to {most} on {these(slow)}." if most else ""
        assumption = "the stand-in hangs, and still passes its probes" if case.stand_in(harm.webhooks[0]) else None
        finding = case.finding(
            "hang-blocks", "warning", harm.webhooks, summary, fix, [*worst[:5], *late[:2]], assumption
        )
        if all(each.audience == "system" and each.refused_by for each in worst):
            finding.repeats = ["blocks-system"]  # whose fix spares these very requests
        yield common_patches.with_fix(case, finding, _shorter_timeouts(slow, most))


def _holders(case: Case, probe: events.ProbeSent) -> list[Webhook]:
    names = {probe.refused_by, *probe.skipped}
    aimed = [each for each in case.webhooks if each.key in probe.aimed_at]
    return aimed if probe.timed_out or probe.refused_by else [each for each in aimed if each.name in names]


def _in_a_row(webhooks: Sequence[Webhook]) -> int:
    """Mutating webhooks are called one after another, and then the validating ones all at once."""
    ignored = [each for each in webhooks if each.failure_policy == "Ignore"]
    mutating = sum(each.mutating for each in ignored)
    return max(1, mutating + (len(webhooks) > mutating))


def _lost(case: Case, probe: events.ProbeSent) -> float:
    """As measured, but no more than the timeouts explain, so that a busy machine adds nothing."""
    holders, explained = _holders(case, probe), 0
    for webhook in (each for each in holders if each.mutating):
        explained += webhook.timeout
        if webhook.failure_policy == "Fail":
            return min(probe.seconds, explained)
    return min(probe.seconds, explained + max((each.timeout for each in holders if not each.mutating), default=0))


def _matters(case: Case, probe: events.ProbeSent) -> bool:
    """A bystander that is refused anyway is the outage's finding, unless it waits longer than is usual."""
    lost = _lost(case, probe)
    if probe.timed_out or probe.audience == "own":
        return probe.timed_out
    return lost > _DEFAULT_TIMEOUT if probe.refused_by and probe.audience == "bystander" else lost >= _LEASE_SECONDS


def _shorter_timeouts(webhooks: Sequence[Webhook], seconds: int) -> Fix:
    if not seconds:
        return Fix(why_none="so many of its webhooks are called in a row that no timeout is short enough")
    if any(webhook.failure_policy == "Fail" for webhook in webhooks):
        return Fix(why_none="under failurePolicy: Fail, a shorter timeout would refuse slow requests that pass today")
    patches = [patch_for_webhook(each, {"timeoutSeconds": seconds}) for each in webhooks]
    return Fix(patches, f"A request that takes it more than {seconds} s is admitted unchecked.")
