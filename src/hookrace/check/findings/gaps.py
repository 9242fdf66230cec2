"""Findings from the calls that were lost under steady requests."""

from collections import defaultdict
from collections.abc import Iterator

from hookrace.check.findings.case import Case
from hookrace.check.situations import ROTATION_SECONDS, STARTUP_DELAY
from hookrace.outcome.timeline import CALL_FAILED, ends
from hookrace.result import Event, Finding
from hookrace.subject.manifest import Webhook

# How each kind keeps one pod serving while another is replaced.
_OVERLAP = {
    "Deployment": "roll with maxUnavailable: 0",
    "DaemonSet": "roll with maxSurge: 1 and maxUnavailable: 0",
    "StatefulSet": "run at least two replicas",
}


def rollout_gap(case: Case) -> Iterator[Finding]:
    for webhook, share, lost in _lost_calls(case):
        backend = case.backend(webhook)
        overlap = _OVERLAP[backend.kind if backend else "Deployment"]
        fix = f"Keep serving for 5 s after SIGTERM (a shutdown delay, or lifecycle.preStop.sleep), and {overlap}."
        assumption = (
            None if case.is_real(webhook) else f"the stand-in exits on SIGTERM, and takes {STARTUP_DELAY} s to be ready"
        )
        evidence = [*ends(lost), *case.timeline.of("pod-terminating")[:3]]
        yield case.finding(
            "rollout-gap",
            "warning",
            webhook,
            f"A rolling restart lost {share}.",
            fix,
            evidence,
            assumption,
            at_server=True,
        )


def rotation_gap(case: Case) -> Iterator[Finding]:
    for webhook, share, lost in _lost_calls(case):
        summary = (
            f"In the {ROTATION_SECONDS} s after its CA was replaced it lost {share}: "
            "the bundle changes at once, and the mounted Secret up to 90 s later."
        )
        fix = "Sign with a long-lived CA, and keep the old CA in caBundle until every pod serves the new certificate."
        assumption = "the stand-in issuer replaced the CA and the certificate in one step, as a self-signed Issuer does"
        yield case.finding(
            "rotation-gap",
            "warning",
            webhook,
            summary,
            fix,
            [*ends(lost), *case.timeline.of("ca-injected")[-2:]],
            assumption,
        )


def _lost_calls(case: Case) -> Iterator[tuple[Webhook, str, list[Event]]]:
    """For each server, the share of the steady requests that it lost."""
    calls = [each for each in case.timeline.of("admission") if each.data["dry_run"] and not each.data["probe"]]
    sent = case.timeline.first("calls-sent")
    by_server: dict[str, list[Event]] = defaultdict(list)
    for call in calls:
        if call.data["result"] in CALL_FAILED:
            backend = case.backend(case.webhook(call.data["webhook"]))
            by_server[backend.name if backend else ""].append(call)
    for server, lost in by_server.items():
        total = max(sent.data["calls"].get(server, 0) if sent else 0, len(lost))
        yield (case.webhook(lost[0].data["webhook"]), f"{len(lost)} of {total} calls ({len(lost) / total:.0%})", lost)
