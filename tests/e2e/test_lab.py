"""The behaviour of `Lab` that a scenario's author relies on."""

import pytest
from e2e.outcome_queries import (
    assert_healthy,
    assert_refused_then_mutated,
    events,
    time_of,
    verdict_and_cause,
    write_results,
)

from hookrace import Choice, scenario

RBAC = "rbac.authorization.k8s.io"


@scenario("one-list", ordering=Choice("verified", "register-first"), expected_seconds=10)
def one_list(lab, ordering):
    lab.install([*lab.webhook(startup_delay=3).objects, *lab.workload()], ordering)


@pytest.mark.hookrace(one_list)
def test_a_workload_in_the_same_list_follows_the_last_gate(outcome):
    (assert_healthy if outcome.params["ordering"] == "verified" else assert_refused_then_mutated)(outcome)


@scenario("any-scope", expected_seconds=8)
def any_scope(lab):
    webhook = lab.webhook()
    webhook.entry["rules"][0]["scope"] = "*"
    lab.install(webhook.objects, "cert-first")
    lab.settle(webhook)
    lab.apply(*lab.workload())


@pytest.mark.hookrace(any_scope)
def test_a_rule_with_any_scope_still_matches_a_deployments_pods(outcome):
    assert_healthy(outcome)


@scenario("guarded-roles", resource=Choice("clusterroles", "clusterrolebindings"), expected_seconds=3)
def guarded_roles(lab, resource):
    """Install a webhook that has no server, so that every matching request is refused."""
    guard = lab.webhook(validating=True)
    del guard.entry["namespaceSelector"], guard.entry["objectSelector"]
    guard.entry["rules"] = [{"apiGroups": [RBAC], "apiVersions": ["v1"], "resources": [resource], "operations": ["*"]}]
    lab.install([guard.configuration], "register-first")
    lab.try_write("role", {"apiVersion": f"{RBAC}/v1", "kind": "ClusterRole", "metadata": {"name": lab.namespace}})


@pytest.mark.hookrace(guarded_roles)
def test_a_rule_with_no_scope_matches_cluster_scoped_objects(outcome):
    assert write_results(outcome) == {"role": "fail" if outcome.params["resource"] == "clusterroles" else "pass"}


@scenario("absent-image", expected_seconds=5)
def absent_image(lab):
    webhook = lab.webhook()
    webhook.deployment["spec"]["template"]["spec"]["containers"][0]["image"] = "example.invalid/absent:1"
    lab.install(webhook.objects)


@pytest.mark.hookrace(absent_image)
def test_an_image_that_the_node_lacks_is_named_without_waiting_for_the_deadline(outcome):
    assert verdict_and_cause(outcome) == ("stuck", "image-missing")
    assert "example.invalid/absent:1" in outcome.cause.summary
    assert time_of(outcome, "deadline-missed") < 120


@scenario("odd-objects", expected_seconds=3)
def odd_objects(lab):
    involved_object = {"kind": "Pod", "name": "nobody", "namespace": lab.namespace}
    for name, fields in {"bare": {}, "whole": {"reason": "Later"}}.items():
        lab.apply(
            {
                "apiVersion": "v1",
                "kind": "Event",
                "metadata": {"name": name},
                "type": "Warning",
                "involvedObject": involved_object,
                **fields,
            }
        )
    copied = {"name": "copied", "annotations": {"example.com/original": '{"pw": "CANARY"}'}}
    lab.try_write("secret", {"apiVersion": "v1", "kind": "Secret", "metadata": copied, "stringData": {"pw": "CANARY"}})
    lab.wait_for("warning", count=2)


@pytest.mark.hookrace(odd_objects)
def test_an_event_with_no_reason_does_not_end_the_watch(outcome):
    assert [event.text for event in events(outcome, "warning")] == ["Pod/nobody", "Pod/nobody: Later"]


@pytest.mark.hookrace(odd_objects)
def test_a_secrets_annotations_stay_out_of_the_result(outcome):
    assert write_results(outcome) == {"secret": "pass"}
    assert '"copied"' in outcome.files["objects.json"]
    assert "CANARY" not in outcome.model_dump_json()


@scenario("own-timeout", expected_seconds=3)
def own_timeout(lab):
    lab.wait_for_endpoints(lab.webhook().service, timeout=1)


@pytest.mark.hookrace(own_timeout)
def test_a_wait_has_its_own_timeout_and_a_typed_reason(outcome):
    (missed,) = events(outcome, "deadline-missed")
    assert (outcome.verdict, missed.subject, missed.data["reason"]) == ("stuck", "Service/webhook", "endpoints")
    assert missed.t < 120
