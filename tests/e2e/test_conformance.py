"""Checks the lab against the behaviour that Kubernetes' own webhook conformance tests require."""

import pytest
from e2e.outcome_queries import admission_attempts, events, mutated_and_unmutated, write_results

from hookrace import Choice, Seconds, scenario

POLICY = Choice("Fail", "Ignore")


def install(lab, webhook, **settle_options):
    lab.install(webhook.objects, "cert-first")
    lab.settle(webhook, **settle_options)


@scenario("no-ca-bundle", failure_policy=POLICY, expected_seconds=5)
def no_ca_bundle(lab, failure_policy):
    webhook = lab.webhook(failure_policy=failure_policy)
    del webhook.configuration["metadata"]["annotations"]
    install(lab, webhook)
    lab.try_write("pod", lab.pod())


@pytest.mark.hookrace(no_ca_bundle)
def test_a_webhook_without_a_ca_bundle_follows_its_failure_policy(outcome):
    if outcome.params["failure_policy"] == "Fail":
        assert write_results(outcome) == {"pod": "fail"}
        assert outcome.writes[0].message.startswith("Internal error occurred: failed calling webhook")
        assert admission_attempts(outcome, "refused")[0].data["code"] == 500
    else:
        assert write_results(outcome) == {"pod": "pass"}
        assert "unknown authority" in admission_attempts(outcome, "failed-open")[0].data["error"]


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
    assert (write_results(outcome)["pod"], mutated_and_unmutated(outcome)) == expected[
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
    assert write_results(outcome) == {"plain": "pass", "denied": "fail", "excluded": "pass"}


@pytest.mark.hookrace(validation)
def test_no_mutation_is_expected_of_a_validating_webhook(outcome):
    assert (outcome.verdict, outcome.cause.id, mutated_and_unmutated(outcome)) == ("delayed", "denied", (0, 0))


@scenario("guarded-configurations", expected_seconds=5)
def guarded_configurations(lab):
    """Install a webhook that has no server, with rules that match webhook configurations too."""
    guard, other_configuration = lab.webhook(validating=True), lab.webhook().configuration
    guarded_label = {"hookrace.dev/guarded": lab.namespace}
    guard.entry["objectSelector"] = {"matchLabels": guarded_label}
    guard.entry["rules"] = [
        {"apiGroups": ["*"], "apiVersions": ["*"], "resources": ["*"], "operations": ["*"], "scope": "*"}
    ]
    del guard.entry["namespaceSelector"]
    other_configuration["metadata"]["labels"] = guarded_label
    lab.install([guard.configuration], "register-first")
    lab.try_write(
        "cluster role",
        {
            "apiVersion": "rbac.authorization.k8s.io/v1",
            "kind": "ClusterRole",
            "metadata": {"name": lab.namespace, "labels": guarded_label},
        },
    )
    lab.try_write("configuration", other_configuration)
    lab.delete(other_configuration)
    lab.wait_until_gone(other_configuration)
    lab.wait_for("configuration-deleted")


@pytest.mark.hookrace(guarded_configurations)
def test_configurations_stay_deletable(outcome):
    assert write_results(outcome) == {"cluster role": "fail", "configuration": "pass"}
    assert [event.subject.partition("/")[0] for event in events(outcome, "configuration-deleted")] == [
        "MutatingWebhookConfiguration"
    ]
