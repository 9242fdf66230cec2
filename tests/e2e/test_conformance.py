"""What Kubernetes' own webhook conformance tests promise, as a check on the harness."""

import pytest
from e2e.outcome_queries import attempts, events, pods, writes

from hookrace import Choice, Seconds, scenario

POLICY = Choice("Fail", "Ignore")


def install(lab, webhook, **settling):
    lab.install(webhook.objects, "cert-first")
    lab.settle(webhook, **settling)


@scenario("no-ca-bundle", failure_policy=POLICY, expected_seconds=5)
def no_ca_bundle(lab, failure_policy):
    webhook = lab.webhook(failure_policy=failure_policy)
    del webhook.configuration["metadata"]["annotations"]
    install(lab, webhook)
    lab.try_write("pod", lab.pod())


@pytest.mark.hookrace(no_ca_bundle)
def test_a_webhook_that_cannot_be_trusted(outcome):
    if outcome.params["failure_policy"] == "Fail":
        assert writes(outcome) == {"pod": "fail"}
        assert outcome.writes[0].message.startswith("Internal error occurred: failed calling webhook")
        assert attempts(outcome, "refused")[0].data["code"] == 500
    else:
        assert writes(outcome) == {"pod": "pass"}
        assert "unknown authority" in attempts(outcome, "failed-open")[0].data["error"]


@scenario("slow-answer", failure_policy=POLICY, timeout=Seconds(1, 10), expected_seconds=10)
def slow_answer(lab, failure_policy, timeout):
    install(lab, lab.webhook(failure_policy=failure_policy, latency=5, timeout=timeout))
    if lab.try_write("pod", lab.pod()):
        lab.wait_for("pod-created", "workload")


@pytest.mark.hookrace(slow_answer)
def test_the_timeout_is_honoured(outcome):
    expected = {
        ("Fail", 1): ("fail", (0, 0)),
        ("Ignore", 1): ("pass", (0, 1)),
        ("Fail", 10): ("pass", (1, 0)),
        ("Ignore", 10): ("pass", (1, 0)),
    }
    assert (writes(outcome)["pod"], pods(outcome)) == expected[
        outcome.params["failure_policy"], outcome.params["timeout"]
    ]


@scenario("validation", expected_seconds=5)
def validation(lab):
    install(lab, lab.webhook(validating=True))
    for label, namespace, denied in [
        ("plain", lab.namespace, False),
        ("denied", lab.namespace, True),
        ("excluded", lab.webhook_namespace, True),
    ]:
        pod = lab.pod(label)
        pod["metadata"]["namespace"] = namespace
        if denied:
            pod["metadata"]["labels"]["hookrace.dev/deny"] = "true"
        lab.try_write(label, pod)


@pytest.mark.hookrace(validation)
def test_an_excluded_namespace_is_untouched(outcome):
    assert writes(outcome) == {"plain": "pass", "denied": "fail", "excluded": "pass"}


@pytest.mark.hookrace(validation)
def test_no_mutation_is_expected_of_a_validating_webhook(outcome):
    assert (outcome.verdict, outcome.cause.id, pods(outcome)) == ("delayed", "denied", (0, 0))


@scenario("guarded-configurations", expected_seconds=5)
def guarded_configurations(lab):
    """A webhook with no server behind it, and rules that name webhook configurations."""
    guard, victim = lab.webhook(validating=True), lab.webhook().configuration
    mark = {"hookrace.dev/guarded": lab.namespace}
    guard.entry["objectSelector"] = {"matchLabels": mark}
    guard.entry["rules"] = [
        {"apiGroups": ["*"], "apiVersions": ["*"], "resources": ["*"], "operations": ["*"], "scope": "*"}
    ]
    del guard.entry["namespaceSelector"]
    victim["metadata"]["labels"] = mark
    lab.install([guard.configuration], "register-first")
    lab.try_write(
        "cluster role",
        {
            "apiVersion": "rbac.authorization.k8s.io/v1",
            "kind": "ClusterRole",
            "metadata": {"name": lab.namespace, "labels": mark},
        },
    )
    lab.try_write("configuration", victim)
    lab.delete(victim)
    lab.wait_until_gone(victim)
    lab.wait_for("configuration-deleted")


@pytest.mark.hookrace(guarded_configurations)
def test_configurations_stay_deletable(outcome):
    assert writes(outcome) == {"cluster role": "fail", "configuration": "pass"}
    assert [each.subject.partition("/")[0] for each in events(outcome, "configuration-deleted")] == [
        "MutatingWebhookConfiguration"
    ]
