"""The finding `rollout-gap`."""

from collections.abc import Iterator

from hookrace.analysis.timeline import ends
from hookrace.checks.findings import common_patches, losses
from hookrace.checks.findings.common_patches import Fix
from hookrace.checks.findings.evidence import Case, as_chosen
from hookrace.checks.findings.meaning import Meaning
from hookrace.checks.findings.rollouts import rollouts_in, seamless_rollout, steps_to_a_seamless_rollout
from hookrace.checks.findings.stopping import how_it_stopped
from hookrace.core import events
from hookrace.core.result import Finding
from hookrace.install.plan import Server

MEANING = Meaning(
    "rollout",
    "A rolling restart loses calls, as the old pod stops before callers know that it has gone.",
    "The server is restarted under steady requests.",
    "Keep serving for 5 s with lifecycle.preStop.sleep, and roll with maxUnavailable: 0.",
)


def find(case: Case) -> Iterator[Finding]:
    for each in rollouts_in(case):
        if each.rest or (not each.is_ready_too_early and _stopped_with_no_cover(case, each.server, each.restart)):
            yield _rollout_gap(case, each.server, each.rest)


def _stopped_with_no_cover(case: Case, server: Server, restart: events.Action) -> bool:
    """Such a stand-in's gap can be a few milliseconds long, so whether a call meets it must not decide the finding."""
    conduct, told = server.conduct, case.timeline.of(events.PodTerminating, after=restart.t)
    is_covered = conduct.overlaps and conduct.lingers and not conduct.stops_at_once
    return (
        not (server.real or is_covered)
        and losses.calls(case, server) > 0
        and any(case.timeline.is_pod_of(each, server.ref) for each in told)
    )


def _rollout_gap(case: Case, server: Server, lost: list[events.Admission]) -> Finding:
    conduct, summary = server.conduct, f"A rolling restart lost {losses.share(case, server, lost)}"
    steps = steps_to_a_seamless_rollout(server)
    why = conduct.stops_at_once if conduct.overlaps else "its rollout stops the last pod before a new one is ready"
    if why and not lost:
        summary = f"A rolling restart can lose calls, though this one spared all {losses.calls(case, server)}"
    stopping = how_it_stopped(case, server, lost) if conduct.overlaps else None
    if stopping:
        steps = [stopping.fix]
    elif server.real:
        steps = steps or ["Read the saved logs and events."]
    elif not why:
        summary += " with the stand-in, which says little of the real server"
        steps = ["Pass --pull or --image to test the real server."]
    summary += f": {why}." if why and (not server.real or not conduct.overlaps) else "."
    summary += f" {stopping.seen}" if stopping else ""
    assumption = (
        None if server.real else f"the stand-in exits on SIGTERM, and takes {server.startup_delay:g} s to be ready"
    )
    evidence = [*ends(lost), *case.timeline.of(events.PodTerminating)[:3], *(stopping.evidence if stopping else [])]
    finding = case.finding(
        "rollout-gap",
        "warning" if server.real or why else "info",
        losses.exercised(case, server),
        summary,
        " ".join(steps),
        evidence,
        assumption,
        at_server=True,
    )
    if finding.severity == "warning" and case.is_best_effort(case.webhooks_of(server)):
        finding = as_chosen(finding)
    if stopping and not stopping.needs_time:
        return common_patches.with_fix(case, finding, Fix(why_none="the change is in the server's program"))
    unseen = Fix(why_none="only the real server can show whether it needs one")
    return common_patches.with_fix(case, finding, seamless_rollout(case, server) if server.real or why else unseen)
