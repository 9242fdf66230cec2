"""The finding `never-answers`."""

from collections.abc import Iterator

from hookrace.analysis.deadlocks import own_refusals
from hookrace.analysis.diagnosis import diagnose
from hookrace.checks.findings import contradictions
from hookrace.checks.findings.evidence import Case, key_of, short
from hookrace.checks.findings.meaning import Meaning
from hookrace.checks.findings.real_servers import (
    KEEP_REGISTERED,
    UNREGISTERED,
    last_words,
    listens_elsewhere,
    what_to_correct,
)
from hookrace.checks.findings.rules import missing_object
from hookrace.checks.findings.stalled import stalled_start, what_it_prevents
from hookrace.checks.findings.wait_graph import has_a_cycle, waits_in
from hookrace.core import events
from hookrace.core.call_errors import BAD_CERTIFICATE, CallError
from hookrace.core.kube import CONFIGURATION_KINDS
from hookrace.core.result import Finding
from hookrace.install.plan import Server
from hookrace.manifests.manifest import Webhook

MEANING = Meaning(
    "",
    "The server crashes, never listens or is no longer registered. Under Ignore, nobody would be told.",
    "No call is answered before the wait ends, or a real container keeps exiting.",
    "Correct what its exit code and its log name.",
)


def find(case: Case) -> Iterator[Finding]:
    yield from contradictions.shown(case, "never-answers")
    yield from never_came_up(case)


def in_the_input(case: Case) -> Iterator[Finding]:
    """A stand-in's liveness probe is delayed, so no situation lasts long enough to show that one fails."""
    for server in case.servers:
        yield from _failing_probes(case, server)


def _failing_probes(case: Case, server: Server) -> Iterator[Finding]:
    webhooks = case.webhooks_of(server)
    for probe in case.plan.failing_probes:
        if probe.workload == server.ref and webhooks:
            effect = "is restarted again and again" if probe.name == "livenessProbe" else "never gets Ready"
            summary = f"{probe.problem} The probe always fails, so the pod {effect}."
            yield case.finding(
                "never-answers", "error", webhooks, summary, probe.fix, [], probe.assumption, at_server=True
            )


def _explained_by_the_input(case: Case, server: Server, missed: events.DeadlineMissed) -> Iterator[Finding]:
    causes = [missing_object.finding_for(case, absent) for absent in case.plan.missing if server.ref in absent.unready]
    for finding in causes or _failing_probes(case, server):
        yield finding.model_copy(update={"evidence": [missed.index], "untested": what_it_prevents(case)})


def never_came_up(case: Case) -> Iterator[Finding]:
    if not (missed := stalled_start(case)) or missed.reason == "sync" or _is_a_deadlock(case, missed):
        return
    failed, awaited = [each for each in case.timeline.of(events.Admission) if each.call_failed], case.awaited(missed)
    if awaited and awaited.cannot_get_ready:
        yield from _explained_by_the_input(case, awaited, missed)
        return
    webhook = case.webhook(failed[-1].webhook, error=failed[-1].error) if failed else case.webhook("")
    # A server whose pod another's webhook keeps out is not the one at fault.
    refused_pods = [each for each in failed if each.creates_a_pod and each.namespace == missed.namespace]
    if missed.reason == "server-pod" and refused_pods:
        webhook = case.webhook(refused_pods[-1].webhook, error=refused_pods[-1].error)
    elif awaited and webhook.key not in awaited.webhooks:
        webhook = case.webhook("", awaited.webhooks)
    server = case.server(webhook)
    if server and (moved := listens_elsewhere(case, server, [*failed[-1:], missed])):
        yield moved.model_copy(update={"untested": what_it_prevents(case) or moved.untested})
        return
    words, ending = last_words(case.timeline, server.ref) if server and server.real else ("", [])
    summary = f"The webhook did not start answering: {missed.text}. {words or diagnose(case.timeline).summary}"
    if words and failed and not case.timeline.of(events.ContainerExited):
        summary += f" The last call failed: {short(failed[-1].error)}"
    evidence, fix = [*ending, *failed[-1:], missed], "Read the saved logs and events."
    if server and words:
        fix = what_to_correct(case.timeline, server.ref)
    if missed.ref.kind in CONFIGURATION_KINDS and missed.reason == "answer" and case.timeline.of(events.PodTerminating):
        summary, fix = f"Once a pod is replaced, {UNREGISTERED}", KEEP_REGISTERED
    if case.timeline.action("restore") and webhook.configuration.origin.live:
        summary = f"Its server did not take over a restored configuration, which here has no caBundle: {missed.text}."
        summary = f"{summary} {words}".strip()
        fix = "Have the server bring an existing configuration up to date as it starts."
        finding = case.finding("not-exercised", "error", [webhook], summary, fix, evidence)
        yield finding.model_copy(update={"key": "restore", "untested": "restore"})
    else:
        assumption = case.assumed_of_the_certificate(server) if missed.reason in ("certificate", "ca-bundle") else None
        failing = {call.webhook for call in failed}
        beside = [other for other in case.webhooks_of(server) if other.name in failing] if server else []
        finding = case.finding("never-answers", "error", [webhook, *beside], summary, fix, evidence, assumption)
        if (
            missed.reason == "answer"
            and failed
            and not any(each.bad for each in case.timeline.of(events.ContainerExited))
        ):
            finding = _told_by_the_error(finding, webhook, failed[-1])
        yield finding.model_copy(update={"untested": what_it_prevents(case)})


def _is_a_deadlock(case: Case, missed: events.DeadlineMissed) -> bool:
    """One server's deadlock does not explain another that has its pods, and is not up for a reason of its own."""
    own, awaited = own_refusals(case.timeline), case.awaited(missed)
    is_held = not awaited or any(each.server == awaited for each in waits_in(case))
    is_its_own = any(case.server(case.webhook(each.webhook, error=each.error)) == awaited for each in own)
    return is_its_own or (is_held and (bool(own) or has_a_cycle(case)))


def _told_by_the_error(finding: Finding, webhook: Webhook, call: events.Admission) -> Finding:
    """The server runs, and its calls failed for the whole wait."""
    error = call.error
    if call.call_error is CallError.TIMED_OUT and not webhook.converts:
        fix = f"Have it answer within its timeoutSeconds of {webhook.timeout}, or raise that. The most is 30."
        return finding.model_copy(update={"fix": fix})
    if call.call_error in BAD_CERTIFICATE:
        name, fix = contradictions.why_calls_fail(webhook, call.call_error)
        summary = (
            finding.summary
            if short(error) in finding.summary
            else f"{finding.summary} The API server said: {short(error)}"
        )
        return finding.model_copy(
            update={"id": name, "summary": summary, "fix": fix, "earlier_keys": [key_of(finding, "")]}
        )
    return finding
