"""What hookrace has Helm do, and what it makes of Helm's failures."""

from contextlib import nullcontext

import pytest
from unit.installers.bench import NAMESPACE, TIMEOUT, HelmRun, config_map, documents_of, pod_created
from unit.samples import configuration, crd, obj, service, workload

from hookrace.core import events, labels, phases
from hookrace.core.errors import NotInstallable
from hookrace.driver.scenario_errors import WaitFailed
from hookrace.installers.helm.tool import HELM
from hookrace.installers.kubectl.tool import KUBECTL

CALL_FAILED = 'Error: INSTALLATION FAILED: failed calling webhook "guard.example.com": connection refused'
POST_UPGRADE = {"helm.sh/hook": "post-upgrade"}
JOB = workload("setup", kind="Job")


def refused_request(resource, name=""):
    return events.Admission(
        result="refused", resource=resource, name=name, verb="create", error='failed calling webhook "a"'
    )


def test_helm_gets_the_users_own_chart(bench, tmp_path):
    (tmp_path / "chart").mkdir()
    (tmp_path / "chart/Chart.yaml").write_text("name: mine")
    bench.install(bench.installer(HELM, *documents_of(service(), tool=HELM, chart=tmp_path / "chart")))
    (call,) = bench.helm_calls
    assert (call.arguments[:2], call.chart_files) == (["install", "release"], {"Chart.yaml": "name: mine"})
    assert {"--create-namespace", f"--namespace={NAMESPACE}"} <= set(call.arguments)


def test_rendered_objects_are_wrapped_in_a_chart_that_runs_none_of_their_text(bench):
    in_crds = documents_of(crd(), tool=HELM, is_in_crds_folder=True)
    bench.install(bench.installer(HELM, *in_crds, config_map("a", data={"text": "{{ fail }}"})))
    files = {name.removeprefix("charts/objects/"): text for name, text in bench.helm_calls[0].chart_files.items()}
    assert set(files) == {"Chart.yaml", "crds/00000.json", "objects/00001.json", "templates/00001.yaml"}
    assert [name for name, text in files.items() if "{{ fail }}" in text] == ["objects/00001.json"]


def test_a_chart_that_has_its_own_namespace_finds_it_marked_as_helms(bench):
    bench.install(bench.installer(HELM, obj("v1", "Namespace", NAMESPACE), obj("v1", "Namespace", "other")))
    annotations = bench.server.find("Namespace", NAMESPACE)["metadata"]["annotations"]
    assert annotations["meta.helm.sh/release-name"] == "release"
    assert bench.server.find("Namespace", "other") is None


def test_a_refused_install_has_failed_and_is_repeated_with_the_same_render(bench):
    refuse = lambda: bench.recorder.add(refused_request("configmaps", "b"))  # noqa: E731
    bench.helm_runs = [HelmRun(CALL_FAILED, action=refuse), HelmRun("Error: another operation is in progress")]
    bench.stored_manifest = "first render"
    bench.install(bench.installer(HELM, config_map("a"), config_map("b")))
    first, second, third = bench.helm_calls
    assert ["--replace" in call.arguments for call in bench.helm_calls] == [False, True, True]
    assert min(second.at - first.at, third.at - second.at) >= 8
    assert "first render" in third.chart_files["charts/objects/rendered.txt"]
    assert [(failure.tool, failure.ref.name) for failure in bench.events(events.ToolFailed)] == [("helm install", "b")]


def test_a_refusal_that_the_audit_log_does_not_show_is_the_releases(bench):
    bench.helm_runs = [HelmRun(CALL_FAILED)]
    bench.install(bench.installer(HELM, config_map("a")))
    assert [refused.subject for refused in bench.events(events.DocumentRefused)] == ["Release/release"]


def test_an_invalid_chart_is_not_installable_and_a_dry_run_finds_its_other_errors(bench):
    bench.helm_runs = [HelmRun('Error: INSTALLATION FAILED: ConfigMap "b" is invalid')]
    bench.add(config_map("a"))
    bench.server.fail("apply", "ConfigMap", code=422, message="is invalid")
    with pytest.raises(NotInstallable):
        bench.install(bench.installer(HELM, *map(config_map, "abc")))
    assert [rejected.ref.name for rejected in bench.events(events.ObjectRejected)] == ["b", "c"]


def test_the_time_inside_helm_is_counted_once(bench):
    bench.helm_runs = [HelmRun(seconds=40)]
    bench.install(bench.installer(HELM, config_map("a")))
    ((what, seconds),) = [wait for wait in bench.rig.waiter.seconds_waited.items() if wait[1] >= 1]
    assert (what.split()[-1], seconds) == ("install", pytest.approx(40, abs=1))


def test_helm_is_stopped_once_its_hook_keeps_failing(bench):
    bench.helm_runs = [HelmRun(seconds=300)]
    bench.clock.call_later(15, lambda: bench.record_exits(JOB, "forbidden", 1, 1, 1))
    with pytest.raises(NotInstallable, match="forbidden"):
        bench.install(bench.installer(HELM, service(), JOB))
    assert [(rejected.line, rejected.by) for rejected in bench.events(events.ObjectRejected)] == [
        (2, "its own container")
    ]
    assert bench.clock.elapsed < 16


@pytest.mark.parametrize(("server_is_starting", "seconds"), [(False, 25), (True, 60)])
def test_helm_is_stopped_if_its_hooks_pod_stays_refused_and_no_server_is_starting(bench, server_is_starting, seconds):
    def refuse_pod():
        bench.recorder.add(refused_request("pods"))
        if server_is_starting:
            bench.recorder.add(pod_created("Deployment/guard", lane="webhook"))

    bench.helm_runs = [HelmRun(seconds=60, action=refuse_pod)]
    errors = bench.installer(HELM, JOB).roll_back([], TIMEOUT)
    assert [error.classified.call_failed for error in errors] == ([] if server_is_starting else [True])
    assert seconds <= bench.clock.elapsed < seconds + 1


def test_an_install_that_outran_its_own_crd_has_failed_and_is_repeated_at_once(bench):
    not_served = 'Error: resource mapping not found: no matches for kind "Widget"'
    bench.helm_runs = [HelmRun(not_served, action=lambda: bench.add(crd()))]
    bench.install(bench.installer(HELM, crd(), obj("example.com/v1", "Widget", "first", NAMESPACE)))
    assert [call.at for call in bench.helm_calls] == [0, 0]
    assert [failure.reason for failure in bench.events(events.ToolFailed)] == ["kind-not-served"]


def test_a_leftover_that_blocks_the_second_install_is_the_uninstalls_fault(bench):
    bench.recorder.open_phase(phases.UNINSTALL)
    bench.helm_runs = [HelmRun('Error: secrets "a" already exists')]
    with pytest.raises(WaitFailed):
        bench.install(bench.installer(HELM, service()))
    assert [failure.verb for failure in bench.events(events.ReleaseFailed)] == ["install"]


def test_helm_upgrades_only_its_own_release_and_kubectl_applies_over_any_other(bench):
    new = bench.installer(HELM, service(), config_map("hook", POST_UPGRADE))
    assert new.upgrade([bench.installer(HELM, service())], TIMEOUT) == []
    assert new.upgrade([bench.installer(KUBECTL, service())], TIMEOUT) == []
    assert ([call.verb for call in bench.helm_calls], bench.kubectl_runs()) == (["upgrade"], [["Service/guard"]])


def test_a_failed_upgrade_also_reports_the_errors_that_helm_did_not_reach(bench):
    bench.helm_runs = [HelmRun('Error: UPGRADE FAILED: cannot patch "guard" with kind Service: field is immutable')]
    bench.server.fail("apply", "*", code=422, message="is invalid")
    installer = bench.installer(HELM, service(), config_map("a"))
    errors = installer.upgrade([installer], TIMEOUT)
    assert [(error.document.line, error.changes_immutable_field) for error in errors] == [(1, True), (2, False)]


def test_an_interrupted_upgrade_is_no_failure_and_leaves_no_webhook_of_hookraces(bench):
    during = []
    note_webhooks = lambda: during.extend(bench.server.names("MutatingWebhookConfiguration"))  # noqa: E731
    bench.helm_runs = [HelmRun(f'Error: failed calling webhook "{labels.INTERRUPTED_HELM_USER}"', action=note_webhooks)]
    installer = bench.installer(HELM, configuration(), config_map("hook", POST_UPGRADE))
    assert installer.upgrade_halfway([installer], TIMEOUT) == []
    assert (len(during), bench.server.names("MutatingWebhookConfiguration")) == (1, [])
    assert f"--kube-as-group={labels.NO_LAST_HOOKS_GROUP}" in bench.helm_calls[0].arguments
    assert f"--kube-as-group={labels.NO_CONFIGURATIONS_GROUP}" not in bench.helm_calls[0].arguments


def test_an_interrupted_install_may_not_write_configurations(bench):
    bench.installer(HELM, service(), configuration()).install_halfway(TIMEOUT)
    assert f"--kube-as-group={labels.NO_CONFIGURATIONS_GROUP}" in bench.helm_calls[0].arguments


@pytest.mark.parametrize("is_restore", [False, True])
def test_a_retry_that_keeps_failing_in_one_way_fails_the_install_except_in_a_restore(bench, is_restore):
    if is_restore:
        bench.recorder.open_phase(phases.RESTORE)
    bench.helm_runs = [HelmRun(CALL_FAILED), *(HelmRun("Error: invalid ownership metadata") for _ in range(3))]
    with nullcontext() if is_restore else pytest.raises(NotInstallable):
        bench.install(bench.installer(HELM, config_map("a")))
    assert (len(bench.helm_calls), bool(bench.recorder.events(events.NotTried))) == (4, is_restore)


def test_after_a_restore_helm_adopts_the_configuration_and_does_not_render_again(bench, tmp_path):
    installer = bench.installer(HELM, *documents_of(configuration(), tool=HELM, chart=tmp_path))
    installer.restore_configurations(TIMEOUT)
    bench.install(installer)
    restored = bench.server.find("ValidatingWebhookConfiguration", "guard")
    assert restored["metadata"]["labels"]["app.kubernetes.io/managed-by"] == "Helm"
    assert "charts/objects/objects/00000.json" in bench.helm_calls[0].chart_files


def test_an_uninstall_keeps_crds_hooks_and_what_is_marked(bench):
    kept = [config_map("hook", POST_UPGRADE), config_map("marked", {"helm.sh/resource-policy": "keep"})]
    installer = bench.installer(HELM, *documents_of(crd(), tool=HELM, is_in_crds_folder=True), *kept, service())
    assert [document.obj for document in installer.removed_documents] == [service()]


def test_a_failed_uninstall_is_recorded_with_the_output_of_its_hook(bench):
    bench.helm_runs = [HelmRun("Error: job failed", action=lambda: bench.record_exits(JOB, "forbidden", 1))]
    bench.installer(HELM, JOB).uninstall(TIMEOUT)
    (failure,) = bench.events(events.ReleaseFailed)
    assert (failure.verb, "forbidden" in failure.error) == ("uninstall", True)
