"""The sync loop of the stand-in for Argo CD."""

import pytest
from unit.fakes.api import call_failure
from unit.installers.bench import ROLLED_OUT, TIMEOUT, annotated, config_map
from unit.samples import configuration, crd, service, workload

from hookrace.core import events
from hookrace.driver.scenario_errors import WaitFailed
from hookrace.installers.argocd.policy import ApplicationPolicy, IgnoredDifference
from hookrace.installers.argocd.sync_annotations import HOOK, WAVE
from hookrace.installers.argocd.tool import ARGO_CD
from hookrace.installers.steps import YieldReason

OPTIONS = "argocd.argoproj.io/sync-options"
LATE = config_map("late", {WAVE: "1"})


def test_a_wave_begins_once_the_one_before_is_healthy_and_the_last_is_not_waited_for(bench):
    bench.clock.call_later(20, lambda: bench.server.set_status(workload(), **ROLLED_OUT))
    bench.install(bench.installer(ARGO_CD, annotated(workload("never-ready"), {WAVE: "1"}), workload()))
    assert bench.kubectl_runs() == [["Deployment/guard"], ["Deployment/never-ready"]]
    assert 20 <= bench.kubectl_calls[1].at < 21


def test_the_caller_may_probe_between_a_configuration_and_the_next_wave(bench):
    steps = bench.installer(ARGO_CD, configuration(), LATE).install(TIMEOUT)
    assert next(steps) is YieldReason.CONFIGURATIONS_IN_FORCE
    assert (len(bench.events(events.ConfigurationInForce)), bench.server.names("ConfigMap")) == (1, [])


def test_a_wave_that_never_gets_healthy_stalls_the_sync_before_its_timeout(bench):
    with pytest.raises(WaitFailed):
        bench.install(bench.installer(ARGO_CD, workload(), LATE))
    (stalled,) = bench.events(events.SyncStalled)
    assert (stalled.program, stalled.where, stalled.subject) == ("Argo CD", "wave 0", "Deployment/guard")
    assert 35 < bench.clock.elapsed < 50


def test_a_hook_that_keeps_failing_stalls_the_sync_at_once(bench):
    job = annotated(workload("setup", kind="Job"), {HOOK: "PreSync"})
    bench.record_exits(job, "forbidden", 1, 1, 1)
    with pytest.raises(WaitFailed, match="forbidden"):
        bench.install(bench.installer(ARGO_CD, job, service()))
    assert bench.clock.elapsed < 3


@pytest.mark.parametrize(("retry_seconds", "has_failed"), [(155, False), (3, True)])
def test_a_refused_sync_is_repeated_and_fails_only_if_argo_cd_would_have_given_up(bench, retry_seconds, has_failed):
    bench.server.fail("apply", "ConfigMap", call_failure(), times=4)
    bench.install(bench.installer(ARGO_CD, config_map("a"), sync_policy=ApplicationPolicy(retry_seconds=retry_seconds)))
    assert bench.server.names("ConfigMap") == ["a"]
    assert 8 <= bench.clock.elapsed < 10
    assert bool(bench.events(events.ToolFailed)) == has_failed


def test_a_sync_that_stays_refused_stalls(bench):
    bench.server.fail("apply", "ConfigMap", call_failure())
    with pytest.raises(WaitFailed):
        bench.install(bench.installer(ARGO_CD, config_map("a")))
    assert [stalled.classified.call_failed for stalled in bench.events(events.SyncStalled)] == [True]


def test_a_hook_is_recreated_and_deleted_as_its_policy_says(bench):
    recreated = config_map("recreated", {HOOK: "PreSync"})
    removed = config_map("removed", {HOOK: "PreSync", "helm.sh/hook-delete-policy": "hook-succeeded"})
    bench.add(recreated | {"data": {"from": "the last sync"}})
    bench.install(bench.installer(ARGO_CD, recreated, removed))
    assert [(hook["metadata"]["name"], hook.get("data")) for hook in bench.server.objects("ConfigMap")] == [
        ("recreated", None)
    ]


@pytest.mark.parametrize(("prunes", "left"), [(True, ["kept", "spared"]), (False, ["dropped", "kept", "spared"])])
def test_an_upgrade_prunes_as_the_policy_says_but_never_a_crd(bench, prunes, left):
    objects = [config_map("dropped"), config_map("kept"), config_map("spared", {OPTIONS: "Prune=false"}), crd()]
    earlier = bench.installer(ARGO_CD, *objects)
    bench.install(earlier)
    new = bench.installer(ARGO_CD, config_map("kept"), sync_policy=ApplicationPolicy(prunes=prunes))
    assert new.upgrade([earlier], TIMEOUT) == []
    assert (sorted(bench.server.names("ConfigMap")), len(bench.server.names("CustomResourceDefinition"))) == (left, 1)


def test_a_lasting_error_fails_an_upgrade_before_its_next_wave(bench):
    bench.server.fail("apply", "Service", code=422, message="field is immutable")
    (error,) = bench.installer(ARGO_CD, service(), LATE).upgrade([], TIMEOUT)
    assert (error.document.line, bench.server.names("ConfigMap")) == (1, [])


def test_an_uninstall_runs_its_hook_and_deletes_from_the_highest_wave_down(bench):
    kept = [crd(), config_map("marked", {OPTIONS: "Delete=false"})]
    installer = bench.installer(
        ARGO_CD, service(), configuration(), LATE, config_map("bye", {HOOK: "PreDelete"}), *kept
    )
    bench.add(service(), configuration(), LATE, *kept)
    installer.uninstall(TIMEOUT)
    assert [call.objects for call in bench.kubectl_calls if call.objects] == [
        ["ConfigMap/bye"],
        ["ConfigMap/late"],
        ["ValidatingWebhookConfiguration/guard"],
        ["Service/guard", "ConfigMap/bye"],
    ]
    assert bench.server.names("ConfigMap") == ["marked"]


def test_an_uninstall_does_not_get_past_a_wave_that_stays(bench):
    bench.add(service(), LATE)
    bench.server.fail("delete", "ConfigMap", call_failure())
    bench.installer(ARGO_CD, service(), LATE).uninstall(5)
    assert "guard" in bench.server.names("Service")


def test_an_interrupted_sync_stops_at_the_first_configuration_in_its_own_order(bench):
    bench.installer(ARGO_CD, LATE, configuration(), service()).install_halfway(TIMEOUT)
    assert bench.kubectl_runs() == [["Service/guard"]]


@pytest.mark.parametrize(("options", "port"), [([], 8443), (["RespectIgnoreDifferences=true"], 1)])
def test_a_sync_keeps_an_ignored_field_only_if_it_is_told_to(bench, options, port):
    bench.add(service(target=1))
    policy = ApplicationPolicy(ignore_rules=[IgnoredDifference(json_pointers=["/spec/ports"])], sync_options=options)
    bench.install(bench.installer(ARGO_CD, service(), sync_policy=policy))
    assert bench.server.find("Service", "guard")["spec"]["ports"][0]["targetPort"] == port


def test_drift_is_found_and_corrected_only_in_what_a_webhook_depends_on(bench):
    installer = bench.installer(ARGO_CD, service(), config_map("a", data={"key": "mine"}))
    bench.add(service(target=1), config_map("a", data={"key": "theirs"}))
    drifts = installer.find_drift()
    assert [drift.field for drift in drifts] == ["spec.ports[0].targetPort"]
    assert bench.installer(ARGO_CD, service(), sync_policy=ApplicationPolicy(corrects_drift=False)).find_drift() == []
    installer.correct_drift(drifts, TIMEOUT)
    assert installer.find_drift() == []
