"""Findings from the calls that were lost under steady requests."""

from collections import defaultdict
from collections.abc import Iterator

from hookrace import events
from hookrace.outcome import advice
from hookrace.outcome.findings.case import Case
from hookrace.outcome.timeline import CALL_FAILED, ends
from hookrace.result import Finding
from hookrace.subject.manifest import Webhook


def rollout_gap(case: Case) -> Iterator[Finding]:
    for webhook, share, lost in _lost_calls(case, case.timeline.action("restart")):
        server, assumption = case.server(webhook), None
        if stand_in := case.stand_in(webhook):
            assumption = f"the stand-in exits on SIGTERM, and takes {stand_in.startup_delay:g} s to be ready"
        yield case.finding(
            "rollout-gap",
            "warning",
            webhook,
            f"A rolling restart lost {share}.",
            advice.keep_serving(server.kind if server else "Deployment"),
            [*ends(lost), *case.timeline.of(events.PodTerminating)[:3]],
            assumption,
            at_server=True,
        )


def rotation_gap(case: Case) -> Iterator[Finding]:
    if not (renewal := case.timeline.action("renew")):
        return
    watched = (case.timeline.first(events.CallsSent) or renewal).t - renewal.t
    for webhook, share, lost in _lost_calls(case, renewal):
        summary = (
            f"In the {int(watched)} s after its CA was replaced it lost {share}: "
            "the bundle changes at once, and the mounted Secret up to 90 s later."
        )
        assumption = "the stand-in issuer replaced the CA and the certificate in one step, as a self-signed Issuer does"
        evidence = [*ends(lost), *case.timeline.of(events.CaInjected)[-2:]]
        yield case.finding("rotation-gap", "warning", webhook, summary, advice.KEEP_BOTH_CAS, evidence, assumption)


def _lost_calls(case: Case, since: events.Action | None) -> Iterator[tuple[Webhook, str, list[events.Admission]]]:
    """For each server, the share of the steady requests that it lost."""
    sent = case.timeline.first(events.CallsSent)
    if not since or not sent:
        return
    by_server: dict[str, list[events.Admission]] = defaultdict(list)
    for call in case.timeline.requests(*CALL_FAILED):
        if call.dry_run and call.t >= since.t:
            server = case.server(case.webhook(call.webhook))
            if server and not server.added:  # how hookrace's own Deployment restarts says nothing of the install
                by_server[server.key].append(call)
    for key, lost in by_server.items():
        total = max(sent.calls.get(key, 0), len(lost))
        yield (
            _speaking_for(case, case.webhook(lost[0].webhook)),
            f"{len(lost)} of {total} calls ({len(lost) / total:.0%})",
            lost,
        )


def _speaking_for(case: Case, loser: Webhook) -> Webhook:
    """A gap is the server's. Chance decides which webhook loses a call first, so the first in the file is named."""
    exercised = {each.key for each in case.timeline.of(events.WebhookExercised)}
    return next(
        (each for each in case.webhooks if each.key in exercised and case.server(each) == case.server(loser)), loser
    )
