"""The least that a timeline must show for each cause. tests/e2e/test_causes.py stages them on a cluster."""

import pytest
from unit.checks.replay import timeline_of

from hookrace.analysis.blocked_servers import refusals_by_own_webhook
from hookrace.analysis.common_advice import KEEP_BOTH_CAS
from hookrace.analysis.judge import judge
from hookrace.core import events
from hookrace.core.timeline import Timeline

POD = {"subject": "Pod/web", "namespace": "app"}
MISSED = events.DeadlineMissed()
REGISTERED = events.ConfigurationWritten(webhooks=[events.RegisteredWebhook(name="w", service="guard/guard")])
SERVING = [events.ServiceCreated(), events.EndpointsChanged(service="guard/guard", ready=1)]


def request(result, error="", resource="pods", namespace="app", **fields):
    fields = {"webhook": "w"} | fields
    return events.Admission(result=result, error=error, verb="create", resource=resource, namespace=namespace, **fields)


def pod(missing=None, lane="workload", **about):
    return events.PodCreated(lane=lane, component="web", account="a", mutated=False, missing=missing, **(about or POD))


def exited(lane):
    return events.ContainerExited(lane=lane, container="c", exit_code=1, reason="Error", log=[], bad=True, **POD)


def one_a_second(observed):
    return Timeline.numbered(event.model_copy(update={"t": t}) for t, event in enumerate(observed))


BOOTSTRAP = [
    events.CsrFiled(subject="CertificateSigningRequest/node"),
    events.CsrApprovalPermitted(account="app:approver"),
    request("denied", "there are no nodes"),
    events.RolloutCondition(type="ReplicaFailure", status="True", message="", account="app:approver", bad=True),
]
CASES = {
    "a sidecar holds the API server back": (
        "startup-deadlock",
        [events.ApiServerPodState(gating="sidecar", api_server_started=False, log=["GET /version failed"]), MISSED],
    ),
    "its own pod is refused": ("self-deadlock", [REGISTERED, request("refused", namespace="guard"), MISSED]),
    "the approver is denied": ("bootstrap-deadlock", [*BOOTSTRAP, MISSED]),
    "but the node is approved anyway": (
        "denied",
        [*BOOTSTRAP, events.CsrApproved(subject="CertificateSigningRequest/node"), MISSED],
    ),
    "an apply conflicts": ("field-conflict", [request("conflict", 'conflict with "enforcer": .webhooks')]),
    "an image is missing": ("image-missing", [events.ImageMissing(image="web:1"), MISSED]),
    "the workload crashes by itself": (
        "unknown",
        [
            request("refused", "no endpoints"),
            pod(),
            exited("workload"),
            events.ContainerRestarted(lane="workload", container="c", count=1, **POD),
        ],
    ),
    "a pod comes first": ("not-registered", [request("admitted", webhook=""), pod("TOKEN"), REGISTERED]),
    "a pod is passed unchanged": ("not-mutated", [REGISTERED, request("admitted"), pod("TOKEN")]),
    "the Service is missing": ("service-missing", [request("refused", 'service "guard" not found')]),
    "the certificate has expired": ("certificate-expired", [request("failed-open", "certificate has expired")]),
    "the server is slow": ("webhook-timeout", [*SERVING, request("refused", "context deadline exceeded")]),
    "a pod is stopping": (
        "webhook-terminating",
        [*SERVING, events.PodTerminating(lane="webhook"), request("refused", "context deadline exceeded")],
    ),
    "the server crashes": ("webhook-not-ready", [exited("webhook"), request("refused", "no endpoints")]),
    "a write is invalid": ("schema-rejected", [request("invalid", "spec.size: Required value")]),
    "the rollout is slow": ("webhook-not-ready", [events.RolloutStarted(lane="webhook", replicas=1), MISSED]),
    "the Secret never comes": (
        "certificate-late",
        [events.CertificateRequested(secret="tls"), events.MountFailed(secret="tls", **POD), MISSED],
    ),
    "nothing shows why": ("unknown", [MISSED]),
}


@pytest.mark.parametrize("case", CASES)
def test_the_cause(case):
    cause, observed = CASES[case]
    assert judge(one_a_second(observed)).cause.id == cause


@pytest.mark.parametrize(("recording", "cause"), [("mutual", "deadlock"), ("mutual-fixed", None), ("ring", "deadlock")])
def test_servers_that_wait_for_each_other(recording, cause):
    outcome = judge(timeline_of(recording))
    assert (outcome.cause.id if outcome.verdict == "stuck" else None) == cause


def test_of_several_refusals_only_that_of_the_servers_next_need_keeps_it_down():
    refusals = [request("refused", resource=resource, namespace="guard") for resource in ("configmaps", "replicasets")]
    with_a_pod = [pod(lane="webhook", subject="Pod/guard", namespace="guard")]
    for before, resource in (([], "replicasets"), (with_a_pod, "configmaps")):
        timeline = one_a_second([REGISTERED, *before, *refusals, MISSED])
        assert [refusal.resource for refusal in refusals_by_own_webhook(timeline)] == [resource]


def test_a_refusal_from_before_the_webhook_last_answered_is_no_deadlock():
    answered = events.WebhookExercised(key="w", label="")
    assert (
        refusals_by_own_webhook(one_a_second([REGISTERED, request("refused", namespace="guard"), answered, MISSED]))
        == []
    )


@pytest.mark.parametrize("had_a_ca_bundle", [True, False])
def test_a_long_lived_ca_is_advised_only_if_the_configuration_had_a_ca_bundle(had_a_ca_bundle):
    refused = request("refused", "x509: certificate signed by unknown authority", t=10)
    observed = [REGISTERED.model_copy(update={"t": 0}), refused, events.CaInjected(t=0 if had_a_ca_bundle else 10.5)]
    cause = judge(Timeline.numbered(sorted(observed, key=lambda event: event.t))).cause
    assert (cause.id, KEEP_BOTH_CAS in cause.fix) == ("ca-bundle-mismatch", had_a_ca_bundle)
