"""The finding `never-answers`: the server crashes, never listens, or is no longer registered."""

from collections.abc import Iterator

from hookrace.checks.common.container_failures import container_failure
from hookrace.checks.common.failed_starts import FailedStart, StartFailure, describe_failed_start, failed_start
from hookrace.checks.common.failing_calls import (
    FRESH_INSTALL_TIMELINES,
    is_certificate_failure,
    is_routing_failure,
    problem_for_failing_calls,
    unexplained_failing_calls,
)
from hookrace.checks.common.phrases import KEEP_WEBHOOK_REGISTERED, READ_THE_LOGS
from hookrace.checks.common.rule_assumptions import certificate_assumption
from hookrace.checks.common.timeouts import SERVER_DOWN_SYMPTOMS, describe_what_is_untested
from hookrace.checks.common.unrun_jobs import UnrunJobs
from hookrace.checks.framework.caveats import USUAL_CAVEATS
from hookrace.checks.framework.evidence import Evidence
from hookrace.checks.framework.problems import Affected, Problem, workload_title
from hookrace.checks.framework.rules import Reads, Rule
from hookrace.core import events
from hookrace.core.error_classifier import CallError
from hookrace.install.plan import FailingProbe, MisspeltProbePort, Server, WrongProbeScheme

RULE = Rule(
    "never-answers",
    "error",
    description=(
        "The webhook server crashes, never starts listening, or is no longer registered. With failurePolicy: Ignore, "
        "requests then bypass the webhook without any error."
    ),
    how_detected="The webhook answers no call before the timeout, or the real server's container keeps exiting.",
    how_to_fix="Find the cause in the container's exit code and log, which the finding quotes.",
    makes_redundant=SERVER_DOWN_SYMPTOMS,
    caveats=[*USUAL_CAVEATS, UnrunJobs()],
)


@RULE.detects(FRESH_INSTALL_TIMELINES)
def calls_failing_for_no_known_reason(evidence: Evidence) -> Iterator[Problem]:
    for calls in unexplained_failing_calls(evidence):
        if not is_certificate_failure(evidence, calls) and not is_routing_failure(evidence, calls):
            yield problem_for_failing_calls(evidence, calls, READ_THE_LOGS)


@RULE.detects(Reads.INSTALL | Reads.UNTIL_SERVER_GIVEN_UP)
def server_that_does_not_come_up(evidence: Evidence) -> Iterator[Problem]:
    if start := failed_start(evidence, StartFailure.OTHER):
        waited_for_certificate = start.missed_deadline.reason in ("certificate", "ca-bundle")
        yield Problem(
            evidence.locate_at_configuration(start.webhooks),
            describe_failed_start(evidence, start),
            _advice(start),
            start.events,
            assumption=certificate_assumption(start.server) if waited_for_certificate else None,
            what_is_untested=describe_what_is_untested(evidence),
        )


@RULE.detects(Reads.INSTALL | Reads.UNTIL_SERVER_GIVEN_UP)
def server_that_never_gets_ready(evidence: Evidence) -> Iterator[Problem]:
    start = failed_start(evidence, StartFailure.FAILING_PROBE)
    if start and start.server:
        yield from _failing_probes(evidence, start.server, start.missed_deadline)


@RULE.detects(Reads.INPUT, caveats=[])
def kubelet_probes_that_cannot_pass(evidence: Evidence) -> Iterator[Problem]:
    """Read failing probes from the input. A stand-in's livenessProbe is delayed, so no situation would see it fail."""
    for server in evidence.servers:
        yield from _failing_probes(evidence, server)


@RULE.detects(Reads.NOTHING_REGISTERED, caveats=[])
def server_that_registered_nothing(evidence: Evidence) -> Iterator[Problem]:
    if not (timeout := evidence.missed_deadline):
        return
    container = container_failure(evidence.timeline, timeout.ref)
    documents = [document for document in evidence.documents if document.ref == timeout.ref]
    documents += [document for document in evidence.documents if document.file]
    yield Problem(
        Affected.in_document(documents[0], "the install", server=timeout.ref),
        (
            f"{timeout.subject or 'The install'} did not start, and registered no webhook: {timeout.text}. "
            f"{container.description}"
        ).strip(),
        container.advice(),
        [*container.events, timeout],
        what_is_untested="any webhook",
    )


def _advice(start: FailedStart) -> str:
    webhook = start.webhooks[0]
    if start.lasting_error is CallError.TIMED_OUT and not webhook.is_conversion:
        return (
            f"Make the server answer within the webhook's timeoutSeconds ({webhook.timeout}), or raise timeoutSeconds. "
            "The maximum is 30."
        )
    if start.is_unregistered:
        return KEEP_WEBHOOK_REGISTERED
    return start.container_failure.advice() if start.container_failure.events else READ_THE_LOGS


def _failing_probes(
    evidence: Evidence, server: Server, timeout: events.DeadlineMissed | None = None
) -> Iterator[Problem]:
    webhooks = evidence.webhooks_of(server)
    for probe in evidence.plan.failing_probes:
        if probe.workload == server.ref and webhooks:
            mistake, advice, assumption = _explain_probe(probe)
            effect = "is restarted repeatedly" if probe.name == "livenessProbe" else "never becomes Ready"
            yield Problem(
                evidence.locate_at_workload(webhooks),
                f"{mistake} The probe always fails, so the pod {effect}.",
                advice,
                [timeout] if timeout else [],
                assumption=assumption,
                what_is_untested=describe_what_is_untested(evidence) if timeout else "",
            )


def _explain_probe(probe: FailingProbe) -> tuple[str, str, str]:
    """Return what is wrong with the probe, the advice and the assumption."""
    workload = workload_title(probe.workload)
    name, port = probe.name, probe.port
    if isinstance(probe, WrongProbeScheme):
        return (
            f"The {name} of {workload} does not use {probe.served_scheme}, but port {port} serves "
            f"{probe.served_scheme}.",
            f"Set the {name}'s scheme to {probe.served_scheme}, or point the {name} at another port.",
            f"the server accepts only {probe.served_scheme} on port {port}",
        )
    assert isinstance(probe, MisspeltProbePort)
    intended = probe.intended_port
    return (
        f"The {name} of {workload} uses port {port}, which appears nowhere else in your manifests. The container's "
        f"port is {intended}.",
        f"Set the {name}'s port to {intended}. If the server does listen on {port}, declare {port} as a containerPort.",
        f"the server does not listen on port {port}",
    )
