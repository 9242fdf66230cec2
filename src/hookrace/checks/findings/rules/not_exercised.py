"""The finding `not-exercised`: what was not tested does not read as passed.

Each rule looks at one situation, or at the input alone. `still_open` then drops what another situation settled, in the
same way for a whole run and for merged shards.
"""

from collections.abc import Iterator, Sequence

from hookrace.analysis.coverage import NEVER_UP
from hookrace.analysis.timeline import indexes
from hookrace.checks.findings.evidence import Case, key_of, title_of
from hookrace.checks.findings.meaning import Meaning
from hookrace.checks.findings.stalled import THE_OTHER_SITUATIONS, enforcer_was_undone
from hookrace.core import events
from hookrace.core.result import Finding, Outcome, WebhookCoverage
from hookrace.install.files import Files
from hookrace.install.probes.obstacles import GIVE_A_PROBE
from hookrace.manifests.manifest import Webhook

MEANING = Meaning(
    "",
    "A webhook, a server or a part of a situation was not tested. So nothing is known of it.",
    "The API server's call counter for the webhook never rose, the server did not run, or a wait ran out.",
    "Give an object that the webhook takes with --probe, run the server with --image, or read the saved events.",
)


# In the key of the finding that nothing was tested, now and in the first release.
_NOTHING, _ALL = "nothing", "all"
_KEEP_A_SERVER_DOWN = ("never-answers", "self-deadlock", "deadlock", "rollout-stuck", "missing-object")
_EXPLAIN_FAILING_CALLS = ("wrong-certificate", "wrong-service", "conversion-fails", "upgrade-gap")
_END_A_SITUATION = (*_KEEP_A_SERVER_DOWN, "stuck-uninstall", "upgrade-fails", "not-exercised")


def unfinished(case: Case, situation: str, shown: Sequence[Finding]) -> Iterator[Finding]:
    """For a situation that could not go on, where no other finding says why."""
    missed = case.timeline.first(events.DeadlineMissed)
    if not missed or enforcer_was_undone(case) or any(_ends_a_situation(each, missed) for each in shown):
        return
    if missed.reason == "rejected" and any(each.id == "install-fails" for each in shown):
        return
    if missed.reason == "broken" and any(
        each.severity == "error" and each.id in _EXPLAIN_FAILING_CALLS for each in shown
    ):
        return
    located = next(each for each in case.documents if each.file and case.timeline.focus in ("", each.origin.release))
    yield Finding(
        id="not-exercised",
        severity="error",
        webhook=f"the {situation}",
        webhooks=[f"the {situation}"],
        untested=situation,
        variant="",
        summary=f"The situation {situation} could not finish, so what follows was not tested: {missed.text}.",
        fix="Read the saved logs and events.",
        file=located.file,
        line=located.line,
        evidence=indexes([missed]),
    )


def _ends_a_situation(finding: Finding, missed: events.DeadlineMissed) -> bool:
    if finding.id in _END_A_SITUATION:
        return finding.severity == "error" or not finding.untested
    # One that rests on the wait itself says why that ran out.
    return finding.severity == "error" and missed.index in finding.evidence


def not_reached(case: Case, files: Files, shown: Sequence[Finding]) -> Iterator[Finding]:
    """Each webhook that this situation did not reach, unless another of its findings says what kept it from asking."""
    ends_the_release = any(each.id in ("upgrade-fails", "not-exercised") and not each.server for each in shown)
    ends_the_release |= any(each.id == "stuck-uninstall" for each in shown) and not case.timeline.of(events.ReleaseUp)
    if ends_the_release or any(
        each.reason in ("rejected", "broken", "sync") for each in case.timeline.of(events.DeadlineMissed)
    ):
        return
    down = {
        each.server or each.webhook
        for each in shown
        if each.id in _KEEP_A_SERVER_DOWN or each.untested in ("restore", THE_OTHER_SITUATIONS)
    }
    down |= {name for each in shown if each.id == "deadlock" for name in each.webhooks}
    broken = {key for each in case.timeline.of(events.ReleaseUp) for key in each.broken}
    for webhook in (each for each in case.webhooks if each.key not in broken):
        server = case.server(webhook)
        if (
            webhook.key in files.without_overrides.probes.unreachable
            or {webhook.name, server and title_of(server)} & down
        ):
            continue
        evidence = [each for each in case.timeline.of(events.WebhookNotReached) if each.key == webhook.key]
        why, fix = NEVER_UP, "Correct what kept the install from coming up."
        if evidence:
            why, fix = evidence[-1].message, GIVE_A_PROBE
        summary = f"No request reached it, so it was not tested: {why}."
        yield about_one(case, "not-exercised", webhook, summary, fix, evidence[-1:])


def in_the_input(case: Case, files: Files, outcomes: Sequence[Outcome]) -> Iterator[Finding]:
    foreseen = files.without_overrides.probes.unreachable
    for webhook in (each for each in case.webhooks if each.key in foreseen):
        why, fix, matches_nothing, _ = foreseen[webhook.key]
        if not matches_nothing:
            yield about_one(case, "not-exercised", webhook, f"No request reached it, so it was not tested: {why}.", fix)
    dead = [foreseen[each.key] for each in case.webhooks if each.key in foreseen and foreseen[each.key].matches_nothing]
    if dead and len(dead) == len(case.webhooks):
        yield _nothing(case, f"No request can match any webhook, so nothing was tested: {dead[0].why}.", dead[0].fix)
    elif len(foreseen) < len(case.webhooks) and not any(each.timeline for each in outcomes):
        why = "; ".join(f"{each.params.get('situation')} was skipped, because {each.skipped}" for each in outcomes)
        yield _nothing(
            case, f"Nothing was tested: {why}.", "Name another situation with --only, or leave the flag out."
        )
    for workload, why, fix in files.parked_servers:
        title = f"{workload.ref.kind} {workload.ref.namespace}/{workload.ref.name}"
        yield Finding(
            id="not-exercised",
            severity="error",
            webhook="the webhooks",
            server=title,
            key="parked",
            untested=title,
            variant="",
            summary=f"It did not run here, so the webhooks that it serves were not tested: {why}.",
            fix=fix,
            file=workload.file,
            line=workload.line,
        )


def still_open(shown: Sequence[Finding], covered: Sequence[WebhookCoverage]) -> list[Finding]:
    """Not so a webhook that some situation reached."""
    reached = {each.key for each in covered if each.exercised}
    settled = {*reached, _NOTHING, _ALL} if reached else set()

    def is_open(key: str) -> bool:
        return not key.startswith(("not-exercised:", "matches-nothing:")) or key.rpartition(":")[2] not in settled

    return [
        each.model_copy(update={"earlier_keys": list(filter(is_open, each.earlier_keys))})
        for each in shown
        if is_open(each.key)
    ]


def about_one(
    case: Case, name: str, webhook: Webhook, summary: str, fix: str, evidence: Sequence[events.Observed] = ()
) -> Finding:
    finding = case.finding(name, "error" if name == "not-exercised" else "warning", [webhook], summary, fix, evidence)
    # The first release had only not-exercised, and one finding for all if it reached no webhook.
    own = finding.model_copy(update={"id": "not-exercised"})
    earlier = [key_of(own, webhook.key)] if name != own.id else []
    earlier += _nothing(case, "", "").earlier_keys
    facts = {"key": webhook.key, "earlier_keys": earlier, "untested": f"the webhook {webhook.name}"}
    return finding.model_copy(update=facts)


def _nothing(case: Case, summary: str, fix: str) -> Finding:
    finding = case.finding("not-exercised", "error", case.webhooks, summary, fix, [])
    return finding.model_copy(
        update={"key": _NOTHING, "earlier_keys": [key_of(finding, _ALL)], "untested": "any webhook"}
    )
