"""The finding `restarts-while-starting`."""

from collections.abc import Iterator

from hookrace.analysis.timeline import ends
from hookrace.checks.findings.evidence import Case
from hookrace.checks.findings.meaning import Meaning
from hookrace.checks.findings.real_servers import last_words, what_to_correct
from hookrace.core import events
from hookrace.core.result import Finding

MEANING = Meaning(
    "",
    "The real server exits, or is killed, before it stays up. Each restart waits longer than the last.",
    "The kubelet counts a restart of its container.",
    "Have it wait for what it needs. If its livenessProbe ends it, add a startupProbe.",
)


def find(case: Case) -> Iterator[Finding]:
    timeline = case.timeline
    if timeline.of(events.DeadlineMissed) or timeline.action("restore") or timeline.action("interrupt"):
        return
    # Once it hangs, a liveness probe is right to restart it.
    hung = timeline.action("hang") or timeline.action("lose")
    for server in (each for each in case.servers if each.real and case.webhooks_of(each)):
        restarts = [
            each
            for each in timeline.of(events.ContainerRestarted, lane="webhook")
            if timeline.is_pod_of(each, server.ref) and (hung is None or each.t < hung.t)
        ]
        if not restarts:
            continue
        words, exits = last_words(timeline, server.ref, until=restarts[-1].t)
        summary = f"It is restarted before it stays up, and each restart waits longer than the last. {words}"
        fix = (
            "Have it wait for what it needs instead of exiting, or wait for that in an init container. "
            "If its livenessProbe ends it, add a startupProbe."
        )
        fix = what_to_correct(timeline, server.ref, fix, until=restarts[-1].t)
        evidence = [*exits, *ends(restarts)]
        yield case.finding(
            "restarts-while-starting", "warning", case.webhooks_of(server), summary, fix, evidence, at_server=True
        )
