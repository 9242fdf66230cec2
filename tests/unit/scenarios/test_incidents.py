"""Each incident differs from its fix in the intended way, and takes its steps in the order that exposes the fault."""

import pytest
from unit.scenarios.harness import run, server_args

from hookrace.analysis.judge import judge
from hookrace.core import events
from hookrace.core.timeline import Timeline
from hookrace.driver.scenario_errors import WaitFailed


def test_a_webhook_that_matches_its_own_pods_does_not_recover_from_zero_replicas(bench):
    run("self-deadlock", bench.lab, selector="matches-itself")
    with pytest.raises(WaitFailed):
        bench.lab.wait_for_rollouts()
    outcome = judge(Timeline(bench.recorder.recorded_events))
    assert (outcome.verdict, outcome.cause.id) == ("stuck", "self-deadlock")
    assert [pod.lane for pod in bench.events(events.PodCreated)] == ["webhook", "workload"]


def test_a_webhook_that_excludes_its_own_pods_recovers_from_zero_replicas(bench):
    run("self-deadlock", bench.lab, selector="excludes-itself")
    bench.lab.wait_for_rollouts()
    assert bench.events(events.Admission) == []
    assert [pod.lane for pod in bench.events(events.PodCreated)] == ["webhook", "workload", "webhook"]


@pytest.mark.parametrize("readiness", ["early", "tls"])
def test_ready_too_early_applies_the_workload_as_soon_as_the_pod_is_ready(recording, readiness):
    run("ready-too-early", recording.lab, readiness=readiness, startup_delay=15)
    assert recording.steps == ["install", "settle", "apply"]
    # The ordering "verified" would wait until the webhook answers, and so would hide the fault.
    assert recording.calls("install")[0].args[1] == "cert-first"
    assert {f"--readiness={readiness}", "--startup-delay=15"} <= set(server_args(recording.installed[0]))


@pytest.mark.parametrize("ordering", ["cert-first", "verified"])
def test_ca_injected_late_leaves_waiting_for_the_ca_bundle_to_the_ordering(recording, ordering):
    run("ca-injected-late", recording.lab, ordering=ordering, ca_lag=7)
    assert recording.steps == ["delay_ca_injection", "install", "settle", "apply"]
    assert recording.calls("delay_ca_injection")[0].args == [7]
    assert recording.calls("install")[0].args[1] == ordering
    assert recording.calls("settle")[0].kwargs == {"with_bundle": False}


@pytest.mark.parametrize(("bundle", "keeps_old_ca"), [("new-ca-only", False), ("both-cas", True)])
def test_ca_rotation_sends_requests_from_the_renewal_until_the_server_has_reloaded(recording, bundle, keeps_old_ca):
    run("ca-rotation", recording.lab, bundle=bundle)
    assert recording.steps[2:] == [
        "observe",
        "steady_requests",
        "renew_certificates",
        "wait_until",
        "wait_until_mutating",
        "end_steady_requests",
    ]
    assert recording.calls("renew_certificates")[0].kwargs == {"new_ca": True, "keep_old_ca": keeps_old_ca}
    (has_reloaded,) = recording.conditions
    recording.lab.webhook_logs.return_value = ["loaded the certificate"]
    assert not has_reloaded()
    recording.lab.webhook_logs.return_value = ["loaded the certificate\nreloaded the certificate"]
    assert has_reloaded()


@pytest.mark.parametrize(
    ("server", "flags"),
    [("reads-once", {"--read-once"}), ("reloads", set()), ("reads-once-pooled", {"--read-once", "--keep-alive"})],
)
def test_certificate_read_once_renews_in_time_and_applies_the_workload_after_the_expiry(recording, server, flags):
    recording.add_event("certificate-issued", t=4)
    recording.add_event("certificate-issued", t=9)
    recording.lab.now = 10
    run("certificate-read-once", recording.lab, server=server, lifetime=45)
    assert recording.steps == ["install", "renew_certificates", "refresh_mounts", "observe", "set_deadline", "apply"]
    assert set(server_args(recording.installed[0])) & {"--read-once", "--keep-alive"} == flags
    first_expiry = 4 + 45
    assert first_expiry < 10 + recording.calls("observe")[0].args[0] < first_expiry + 5


@pytest.mark.parametrize(("delay", "flags"), [(0, []), (10, ["--shutdown-delay=10"])])
def test_rolling_restart_sends_requests_until_both_old_pods_are_gone(recording, delay, flags):
    run("rolling-restart", recording.lab, shutdown_delay=delay)
    assert recording.steps[2:] == ["steady_requests", "restart", "wait_for", "end_steady_requests"]
    (deployment,) = recording.calls("restart")[0].args
    assert recording.calls("wait_for")[0].kwargs["count"] == deployment["spec"]["replicas"] == 2
    assert [flag for flag in server_args([deployment]) if "shutdown" in flag] == flags


@pytest.mark.parametrize(
    ("uninstall", "deleted_first"),
    [("leaves-configuration", []), ("configuration-first", ["ValidatingWebhookConfiguration"])],
)
def test_orphaned_configuration_removes_the_finalizer_after_the_server_is_gone(recording, uninstall, deleted_first):
    run("orphaned-configuration", recording.lab, uninstall=uninstall)
    deleted = [obj["kind"] for call in recording.calls("delete") for obj in call.args]
    assert deleted == [*deleted_first, "Issuer", "Certificate", "Service", "Deployment", "Namespace"]
    assert recording.steps[-6:] == ["delete", "wait_for", "set_deadline", "delete", "patch", "wait_until_gone"]
    (rule,) = recording.installed[0][-1]["webhooks"][0]["rules"]
    assert rule["resources"] == ["configmaps"] and "UPDATE" in rule["operations"]


@pytest.mark.parametrize(
    ("design", "hangs", "timeout"), [("hangs", True, 10), ("short-timeout", True, 3), ("answers", False, 10)]
)
def test_hanging_webhook_fails_open_in_every_design(recording, design, hangs, timeout):
    run("hanging-webhook", recording.lab, design=design)
    (objects,) = recording.installed
    (webhook,) = objects[-1]["webhooks"]
    assert (webhook["failurePolicy"], webhook["timeoutSeconds"]) == ("Ignore", timeout)
    assert ("--latency=60" in server_args(objects)) == hangs
