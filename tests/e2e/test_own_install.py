"""The matrix, and a user's own scenarios, on a user's install. All these variants share one cluster."""

import re

import pytest
from e2e.outcome_queries import attempts, diagnosis, events, pods, when, writes
from installs.inputs import INSTALLS

from hookrace import Choice, scenario

MANIFESTS = INSTALLS / "manifests"
TAGGER = MANIFESTS / "tagger.yaml"
SPARES_ITSELF = MANIFESTS.with_name("cases") / "condition-spares-itself/good.yaml"
SLOW = {"startup_delay": 5, "cert_lag": 3}


def matrix(install=TAGGER, **values):
    return pytest.mark.hookrace("startup-matrix", install=install, **SLOW | values)


def assert_delays_were_real(outcome):
    assert when(outcome, "listening") - when(outcome, "server-started") >= 4.5
    assert when(outcome, "certificate-issued") - when(outcome, "certificate-requested") >= 2.5


@matrix(failure_policy="Fail", ordering="register-first")
def test_fail_refuses_pods_and_custom_resources_until_the_server_is_up(outcome):
    assert outcome.verdict == "delayed"
    refused = attempts(outcome, "refused")
    assert {(each.subject, each.data["webhook"]) for each in refused} == {
        ("pods", "pods.tagger.example.com"),
        ("palettes", "palettes.tagger.example.com"),
    }
    assert (outcome.admission.rejected, pods(outcome), outcome.restarts) == (len(refused), (1, 0), [])
    assert outcome.rollout.complete
    assert when(outcome, "listening") < when(outcome, "workload-written") <= outcome.rollout.workload_seconds + 0.1
    assert_delays_were_real(outcome)


@matrix(failure_policy="Ignore", ordering="register-first")
def test_ignore_lets_both_through_and_the_pod_stays_unmutated(outcome):
    assert outcome.verdict == "degraded"
    assert {each.subject for each in attempts(outcome, "failed-open")} == {"pods", "palettes"}
    assert (outcome.admission.rejected, pods(outcome)) == (0, (0, 1))
    assert outcome.rollout.complete
    assert_delays_were_real(outcome)


@matrix(ordering=["same-phase", "cert-first", "verified"])
def test_gates_keep_the_workload_out_of_the_gap(outcome):
    assert diagnosis(outcome) == ("healthy", None)
    assert (outcome.admission.rejected, pods(outcome)) == (0, (1, 0))
    assert outcome.rollout.workload_seconds > outcome.rollout.webhook_seconds >= 8
    assert_delays_were_real(outcome)


@matrix(failure_policy="Ignore", ordering=["cert-first", "verified"], ca_lag=6, startup_delay=0, cert_lag=0)
def test_only_verified_waits_for_a_call_that_really_went_through(outcome):
    """Under Ignore a dry run is admitted either way, so its success is no proof."""
    if outcome.params["ordering"] == "cert-first":
        assert diagnosis(outcome) == ("degraded", "ca-bundle-mismatch")
        return
    assert diagnosis(outcome) == ("healthy", None)
    assert when(outcome, "ca-injected") < when(outcome, "webhook-exercised")
    # By their order, since the workload can start in the same millisecond as the last proof.
    kinds = [each.kind for each in outcome.timeline if each.kind in ("webhook-exercised", "workload-started")]
    assert kinds == ["webhook-exercised", "webhook-exercised", "workload-started"]


@matrix(failure_policy="as-written", ordering="as-written")
def test_as_written_keeps_each_webhooks_policy_and_the_order_of_the_file(outcome):
    assert when(outcome, "configuration-in-force") < when(outcome, "certificate-requested")
    assert {each.subject for each in attempts(outcome, "failed-open")} == {"pods"}
    assert {each.subject for each in attempts(outcome, "refused")} == {"palettes"}


@matrix(failure_policy="Ignore", ordering=["register-first", "verified"], workload=MANIFESTS / "tagger-workload.yaml")
def test_a_workload_of_ones_own(outcome):
    created = {each.data["component"]: each for each in events(outcome, "pod-created", "workload")}
    assert created.keys() == {"shop", "spared"}
    assert pods(outcome) == ((2, 0) if outcome.params["ordering"] == "verified" else (0, 2))
    exempt = [each for each in events(outcome, "admission") if each.namespace == "exempt" and each.data["workload"]]
    assert [(each.data["result"], each.data["answered"]) for each in exempt] == [("admitted", [])]


@matrix(failure_policy="Fail", ordering="verified", workload_start="first", startup_delay=0, cert_lag=0)
def test_nothing_helps_a_workload_that_starts_first(outcome):
    assert when(outcome, "pod-created", "workload") < when(outcome, "configuration-written")
    assert (outcome.admission.mutated, outcome.verdict) == (0, "degraded")


@matrix(MANIFESTS / "widgets.yaml", failure_policy="Fail", ordering="register-first", rollout_deadline=30)
def test_an_install_that_guards_its_own_pod_deadlocks(outcome):
    """Its webhook takes every pod in the cluster, and the other variants' pods are admitted all the same."""
    assert diagnosis(outcome) == ("stuck", "self-deadlock")
    assert {each.namespace for each in attempts(outcome, "refused") if each.subject == "pods"} == {
        "widgets",
        "hookrace-probe",
    }


@pytest.mark.long
@pytest.mark.own_cluster
@matrix(SPARES_ITSELF, failure_policy="Fail", ordering="register-first", startup_delay=0, cert_lag=0)
def test_a_condition_that_names_the_servers_namespace_still_spares_it(outcome):
    """A renamed copy would deadlock, as the install above does."""
    assert (outcome.rollout.complete, outcome.verdict != "stuck") == (True, True)


@matrix(failure_policy="Fail", ordering="register-first")
def test_the_result_has_the_names_that_the_files_have(outcome):
    assert re.findall(r"hr[0-9a-f]{6}s-", outcome.model_dump_json()) == []
    assert {each.namespace for each in events(outcome, "pod-created", "webhook")} == {"tagger"}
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
def test_a_scenario_of_ones_own_uses_the_names_in_the_files(outcome):
    assert writes(outcome) == {"palette": "fail" if outcome.params["server"] == "stopped" else "pass"}
    assert outcome.rollout.complete


@scenario("late-install")
def late_install(lab, subject):
    """As the second install of an `uninstall` is, where the first and its removal were slow."""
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
