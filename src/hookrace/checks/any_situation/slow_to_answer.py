"""The finding `slow-to-answer`: every pod of the server is Ready, but calls keep failing for a long time."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from hookrace.checks.common.phrases import READ_THE_LOGS, join_names, quote_call_error
from hookrace.checks.framework.evidence import Evidence
from hookrace.checks.framework.problems import Problem, Symptom, workload_title
from hookrace.checks.framework.rules import Reads, Rule
from hookrace.core import events, phases
from hookrace.core.error_classifier import NO_LISTENER_ERRORS
from hookrace.core.timeline import first_and_last
from hookrace.install.plan import Server
from hookrace.manifests.manifest import Webhook
from hookrace.recording.unanswered_periods import (
    LONG_SECONDS,
    RETRY_SECONDS,
    UnansweredPeriod,
    awaited_leases,
    long_unanswered_periods,
)

RULE = Rule(
    "slow-to-answer",
    "warning",
    description=(
        f"Every pod of the webhook server is Ready, but calls fail for {LONG_SECONDS} s or more before the webhook "
        "answers. A deploy tool that waits for Ready pods goes on too early."
    ),
    how_detected=(
        "With real images, hookrace calls the webhooks after each install and each replacement of the pods, until "
        "they answer. It records which Lease, caBundle or Secret arrives as the failures end."
    ),
    how_to_fix=(
        "Shorten the wait that the finding names, such as that for a leader election Lease. Let the readinessProbe "
        "pass only once the caBundle trusts the served certificate."
    ),
)

_READY_ONLY_WHEN_TRUSTED = "let the readinessProbe pass only once the caBundle trusts the served certificate"


class _Wait(NamedTuple):
    """Something that the install waited for."""

    description: str  # Completes the sentence "The install waited for ...".
    advice: str
    shown_by: Sequence[events.TimelineEvent] = ()


@RULE.detects(Reads.INSTALL | Reads.UPGRADE_TO_ITSELF)
def calls_failing_while_pods_are_ready(evidence: Evidence) -> Iterator[Problem]:
    # Without a real program, the only waits are those of hookrace's stand-ins.
    if not evidence.install.real_images:
        return
    timeline = evidence.timeline
    broken = {failure.key for failure in timeline.events(events.WebhookCallFailed)}
    broken |= {key for up in timeline.events(events.ReleaseUp) for key in up.broken}
    for server in evidence.servers:
        webhooks = [webhook for webhook in evidence.webhooks_of(server) if webhook.key not in broken]
        periods = long_unanswered_periods(timeline, server.ref, {webhook.name for webhook in webhooks})
        # A webhook that never answered has an error of its own.
        ended = [period for period in periods if not _lasted_until_a_timeout(evidence, period)]
        if ended and not server.replaces_external_server:
            yield _problem(evidence, server, webhooks, max(ended, key=lambda period: period.end - period.start))


def _lasted_until_a_timeout(evidence: Evidence, period: UnansweredPeriod) -> bool:
    timeout = evidence.missed_deadline
    return timeout is not None and timeout.t <= period.end + RETRY_SECONDS


def _problem(evidence: Evidence, server: Server, webhooks: Sequence[Webhook], period: UnansweredPeriod) -> Problem:
    last_call = period.calls[-1]
    found = (
        _wait_for_leases(evidence, period),
        _wait_for_secret(evidence, server, period),
        _wait_for_ca_bundle(evidence, webhooks, period),
    )
    waits = [wait for wait in found if wait]
    # A Secret that was written early is to blame only if nothing came later. The kubelet may be slow to mount it.
    waits = [wait for wait in waits if _ends(period, wait.shown_by[-1])] or waits
    is_not_listening = last_call.call_error in NO_LISTENER_ERRORS
    if not waits and is_not_listening:
        waits = [_Wait("the server to listen", "Point the readinessProbe at the port that serves the webhook.")]
    summary = (
        f"Every pod of {workload_title(server.ref)} was Ready, but calls failed for {period.end - period.start:.0f} s. "
    )
    if waits:
        summary += f"The install waited for {', and for '.join(wait.description for wait in waits)}. "
    return Problem(
        evidence.locate_at_workload(webhooks),
        f"{summary}The API server reported: {quote_call_error(last_call.error)}"
        if last_call.error
        else summary.strip(),
        waits[0].advice if waits else READ_THE_LOGS,
        [*first_and_last(period.calls), *(event for wait in waits for event in wait.shown_by)],
        symptoms=[Symptom.READY_BEFORE_LISTENING] if is_not_listening else [],
    )


def _ends(period: UnansweredPeriod, event: events.TimelineEvent) -> bool:
    """Return True if the event came late enough, and early enough, to be what ended the failures."""
    return period.middle < event.t <= period.end + RETRY_SECONDS


def _wait_for_leases(evidence: Evidence, period: UnansweredPeriod) -> _Wait | None:
    requests = [
        request
        for found, acquired in awaited_leases(evidence.timeline, period)
        if acquired and _ends(period, acquired)
        for request in (found, acquired)
    ]
    if not requests:
        return None
    leases = f"the Lease {join_names(request.lease for request in requests)}"
    shorten = "shorten the Lease's duration, or set up the webhook and its caBundle without waiting to be the leader."
    uninstall = evidence.timeline.phase(phases.UNINSTALL)
    if uninstall and uninstall.t < period.start:
        return _Wait(
            f"{leases}, which a pod of the earlier install still held",
            "Delete the Lease after an uninstall, or keep it in a namespace that is deleted with the install. A pod "
            f"cannot release its Lease once the uninstall has removed its RBAC. Alternatively, {shorten}",
            requests,
        )
    return _Wait(
        f"{leases}, which a stopped pod still held",
        "Make the leader release the Lease when it stops, as controller-runtime does with "
        f"LeaderElectionReleaseOnCancel. Alternatively, {shorten}",
        requests,
    )


def _wait_for_secret(evidence: Evidence, server: Server, period: UnansweredPeriod) -> _Wait | None:
    mounted = {supply.secret_name for supply in server.certificate_supplies}
    issued = [
        certificate
        for certificate in evidence.timeline.events(events.CertificateIssued)
        if certificate.namespace == server.namespace
        and certificate.secret in mounted
        and certificate.t <= period.end + RETRY_SECONDS
    ]
    # A pod whose volume is not optional starts only once the Secret is filled, and so has the certificate already.
    starts = [start.t for start in evidence.pod_events(server, events.ContainerStarted) if start.t <= period.start]
    if not issued or issued[-1].t < max(starts, default=period.start):
        return None
    return _Wait(
        f"the certificate in the mounted Secret {server.namespace}/{issued[-1].secret}, which was written after the "
        "pods had started",
        "Issue the certificate before the server's pods start, and do not mark its volume as optional. "
        f"Alternatively, {_READY_ONLY_WHEN_TRUSTED}.",
        issued[-1:],
    )


def _wait_for_ca_bundle(evidence: Evidence, webhooks: Sequence[Webhook], period: UnansweredPeriod) -> _Wait | None:
    configurations = {webhook.configuration.ref for webhook in webhooks}
    injections = [
        injection
        for injection in evidence.timeline.events(events.CaInjected)
        if injection.ref in configurations and _ends(period, injection)
    ]
    if not injections:
        return None
    return _Wait(
        f"the caBundle of {join_names(injection.subject for injection in injections)}",
        f"Write the caBundle as soon as the certificate exists. Alternatively, {_READY_ONLY_WHEN_TRUSTED}.",
        injections[:2],
    )
