"""The startup matrix and custom scenarios on a user's install. All these variants share one cluster."""

import re

import pytest
from e2e.outcome_queries import (
    admission_attempts,
    events,
    mutated_and_unmutated,
    server_startup_seconds,
    time_of,
    verdict_and_cause,
    write_results,
)
from installs.inputs import INSTALLS

from hookrace import Choice, scenario

MANIFESTS = INSTALLS / "manifests"
TAGGER = MANIFESTS / "tagger.yaml"
EXCLUDES_OWN_NAMESPACE = MANIFESTS.with_name("cases") / "condition-spares-itself/good.yaml"
SLOW = {"startup_delay": 5, "cert_lag": 3}


def matrix(install=TAGGER, **values):
    return pytest.mark.hookrace("startup-matrix", install=install, **SLOW | values)


def assert_delays_were_real(outcome):
    assert server_startup_seconds(outcome) >= SLOW["startup_delay"]
    assert time_of(outcome, "certificate-issued") - time_of(outcome, "certificate-requested") >= 2.5


@matrix(failure_policy="Fail", ordering="register-first")
def test_fail_refuses_pods_and_custom_resources_until_the_server_is_up(outcome):
    assert outcome.verdict == "delayed"
    refused = admission_attempts(outcome, "refused")
    assert {(request.subject, request.data["webhook"]) for request in refused} == {
        ("pods", "pods.tagger.example.com"),
        ("palettes", "palettes.tagger.example.com"),
    }
    assert (outcome.admission.rejected, mutated_and_unmutated(outcome), outcome.restarts) == (len(refused), (1, 0), [])
    assert outcome.rollout.complete
    assert (
        time_of(outcome, "listening") < time_of(outcome, "workload-written") <= outcome.rollout.workload_seconds + 0.1
    )
    assert_delays_were_real(outcome)


@matrix(failure_policy="Ignore", ordering="register-first")
def test_ignore_admits_pods_and_custom_resources_and_the_pod_stays_unmutated(outcome):
    assert outcome.verdict == "degraded"
    assert {request.subject for request in admission_attempts(outcome, "failed-open")} == {"pods", "palettes"}
    assert (outcome.admission.rejected, mutated_and_unmutated(outcome)) == (0, (0, 1))
    assert outcome.rollout.complete
    assert_delays_were_real(outcome)


@matrix(ordering=["same-phase", "cert-first", "verified"])
def test_gated_orderings_start_the_workload_after_the_webhook_answers(outcome):
    assert verdict_and_cause(outcome) == ("healthy", None)
    assert (outcome.admission.rejected, mutated_and_unmutated(outcome)) == (0, (1, 0))
    assert outcome.rollout.workload_seconds > outcome.rollout.webhook_seconds >= 8
    assert_delays_were_real(outcome)


@matrix(failure_policy="Ignore", ordering=["cert-first", "verified"], ca_lag=6, startup_delay=0, cert_lag=0)
def test_only_verified_waits_for_a_call_that_really_went_through(outcome):
    """Under Ignore a dry run is admitted either way, so its success is no proof."""
    if outcome.params["ordering"] == "cert-first":
        assert verdict_and_cause(outcome) == ("degraded", "ca-bundle-mismatch")
        return
    assert verdict_and_cause(outcome) == ("healthy", None)
    assert time_of(outcome, "ca-injected") < time_of(outcome, "webhook-exercised")
    # By their order, since the workload can start in the same millisecond as the last proof.
    kinds = [event.kind for event in outcome.timeline if event.kind in ("webhook-exercised", "workload-started")]
    assert kinds == ["webhook-exercised", "webhook-exercised", "workload-started"]


@matrix(failure_policy="as-written", ordering="as-written")
def test_as_written_keeps_each_webhooks_policy_and_the_order_of_the_file(outcome):
    assert time_of(outcome, "configuration-in-force") < time_of(outcome, "certificate-requested")
    assert {request.subject for request in admission_attempts(outcome, "failed-open")} == {"pods"}
    assert {request.subject for request in admission_attempts(outcome, "refused")} == {"palettes"}


@matrix(failure_policy="Ignore", ordering=["register-first", "verified"], workload=MANIFESTS / "tagger-workload.yaml")
def test_a_users_own_workload_is_mutated_only_under_the_verified_ordering(outcome):
    created = {pod.data["component"]: pod for pod in events(outcome, "pod-created", "workload")}
    assert created.keys() == {"shop", "spared"}
    assert mutated_and_unmutated(outcome) == ((2, 0) if outcome.params["ordering"] == "verified" else (0, 2))
    exempt = [
        request
        for request in events(outcome, "admission")
        if request.namespace == "exempt" and request.data["workload"]
    ]
    assert [(request.data["result"], request.data["answered"]) for request in exempt] == [("admitted", [])]


@matrix(failure_policy="Fail", ordering="verified", workload_start="first", startup_delay=0, cert_lag=0)
def test_a_workload_that_starts_before_the_install_is_never_mutated(outcome):
    assert time_of(outcome, "pod-created", "workload") < time_of(outcome, "configuration-written")
    assert (outcome.admission.mutated, outcome.verdict) == (0, "degraded")


@matrix(MANIFESTS / "widgets.yaml", failure_policy="Fail", ordering="register-first", rollout_deadline=30)
def test_an_install_that_guards_its_own_pod_deadlocks(outcome):
    """The webhook matches every pod in the cluster, and yet the other variants' pods are admitted."""
    assert verdict_and_cause(outcome) == ("stuck", "self-deadlock")
    assert {request.namespace for request in admission_attempts(outcome, "refused") if request.subject == "pods"} == {
        "widgets",
        "hookrace-probe",
    }


@pytest.mark.long
@pytest.mark.own_cluster
@matrix(EXCLUDES_OWN_NAMESPACE, failure_policy="Fail", ordering="register-first", startup_delay=0, cert_lag=0)
def test_a_match_condition_on_the_servers_namespace_still_excludes_it(outcome):
    """A renamed copy would deadlock, as the install above does."""
    assert (outcome.rollout.complete, outcome.verdict != "stuck") == (True, True)


@matrix(failure_policy="Fail", ordering="register-first")
def test_the_result_uses_the_object_names_from_the_manifests(outcome):
    assert re.findall(r"hr[0-9a-f]{6}s-", outcome.model_dump_json()) == []
    assert {pod.namespace for pod in events(outcome, "pod-created", "webhook")} == {"tagger"}
    assert f"--install {TAGGER} " in outcome.rerun


@scenario("palette-in-an-outage", server=Choice("stopped", "running"))
def palette_in_an_outage(lab, subject, server):
    palette = {
        "apiVersion": "tagger.example.com/v1",
        "kind": "Palette",
        "metadata": {"name": "p"},
        "spec": {"colours": 2},
    }
    app = lab.install(subject.with_overrides(startup_delay=0))
    if server == "stopped":
        app.stop()
    lab.try_write("palette", palette)
    app.start()
    app.wait_until_answering()


@pytest.mark.hookrace(palette_in_an_outage, install=TAGGER)
def test_a_custom_scenario_uses_the_object_names_from_the_manifests(outcome):
    assert write_results(outcome) == {"palette": "fail" if outcome.params["server"] == "stopped" else "pass"}
    assert outcome.rollout.complete


@scenario("late-install")
def late_install(lab, subject):
    """Install after the deadline, as `uninstall` does the second time if the first install and removal were slow."""
    lab.set_deadline(0)
    lab.install(subject.with_overrides(prompt=True), "as-written").wait_until_answering()


@pytest.mark.hookrace(late_install, install=TAGGER)
def test_an_install_that_begins_after_the_deadline_is_not_blamed_for_it(outcome):
    assert (events(outcome, "deadline-missed"), outcome.rollout.complete) == ([], True)


@pytest.mark.long
@pytest.mark.hookrace("outage")
def test_a_situation_runs_on_the_toy_too(outcome):
    (probe,) = events(outcome, "probe")
    assert probe.data["refused_by"].startswith("identity.")
    assert outcome.rollout.complete
