"""The finding `self-deadlock`."""

from collections.abc import Iterator, Sequence

from hookrace.analysis import common_advice
from hookrace.analysis.deadlocks import own_refusals
from hookrace.analysis.timeline import ends
from hookrace.checks.findings import common_patches
from hookrace.checks.findings.common_patches import Fix
from hookrace.checks.findings.evidence import Case, these
from hookrace.checks.findings.meaning import Meaning
from hookrace.checks.findings.real_servers import last_words
from hookrace.checks.findings.stalled import stalled_start, what_it_prevents
from hookrace.checks.findings.wait_graph import has_a_cycle, waits_in
from hookrace.core import events
from hookrace.core.result import Finding, Severity

MEANING = Meaning(
    "",
    "The webhook must admit something that its own server needs, so once the server is down it stays down.",
    "The server is stopped, or comes after its configuration, and what it needs is refused.",
    "Leave the server's namespace out with a namespaceSelector.",
)


def find(case: Case) -> Iterator[Finding]:
    if not (missed := stalled_start(case)) or not (refusals := own_refusals(case.timeline)):
        return
    for harm in case.by_server((case.webhook(each.webhook, error=each.error), each) for each in refusals):
        server = case.server(harm.webhooks[0])
        # Two servers in one namespace may each spare itself, and hold up the other.
        if not has_a_cycle(case) or any(each.server == each.on == server for each in waits_in(case)):
            yield _finding(case, missed, harm.events)


def _finding(case: Case, missed: events.DeadlineMissed, refusals: Sequence[events.Admission]) -> Finding:
    last, restored = refusals[-1], case.timeline.action("restore")
    webhook = case.webhook(last.webhook, error=last.error)
    when = "once that is down it never comes back"
    if restored:
        when = "that never comes back if a restore brings the configuration first"
    elif not case.timeline.of(events.PodReady, lane="webhook"):
        when = "that can never start"
    summary = f"It must admit the {last.resource} that its own server needs, so {when}."
    server = case.server(webhook)
    words, ending = last_words(case.timeline, server.ref) if server and server.real else ("", [])
    # The first to refuse hides the others that would.
    webhooks = [each for each in case.webhooks if each == webhook or case.would_refuse(each, last)]
    webhooks.sort(key=lambda each: each != webhook)
    fix = common_advice.exclude_namespaces([last.namespace or last.name], webhooks, these(webhooks))
    patch = common_patches.sparing_namespaces(webhooks, [last.namespace or last.name])
    if webhook.converts:
        summary = f"It must convert the {last.resource} that its own server reads as it starts, so {when}."
        fix = "Have the server read the stored version, or serve conversions and be Ready before it reads any."
        patch = Fix(why_none="the change is in the server's program")
    severity: Severity = "warning" if restored else "error"
    evidence = [*ends(refusals), *ending, missed]
    finding = case.finding("self-deadlock", severity, webhooks, f"{summary} {words}".strip(), fix, evidence)
    finding.untested = "" if restored else what_it_prevents(case)
    return common_patches.with_fix(case, finding, patch)
