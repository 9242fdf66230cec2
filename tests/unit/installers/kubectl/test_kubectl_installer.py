"""Installing, upgrading and removing with kubectl."""

from dataclasses import replace

import pytest
from unit.fakes.api import call_failure, denial
from unit.installers.bench import NAMESPACE, TIMEOUT, config_map, documents_of
from unit.samples import configuration, crd, obj, service, workload

from hookrace.core import events
from hookrace.installers.kubectl.tool import KUBECTL, KUBECTL_SERVER_SIDE
from hookrace.installers.kustomize.build_options import BuildOptions

MUTATING = configuration(kind="MutatingWebhookConfiguration")
WIDGET = obj("example.com/v1", "Widget", "first", NAMESPACE)


@pytest.mark.parametrize(
    ("objects", "run_lengths"),
    [
        ([service(), workload(), config_map("a")], [3]),
        ([service(), workload(), configuration(), MUTATING, config_map("a")], [2, 2, 1]),
        ([service(), configuration(), workload()], [2, 1]),
    ],
)
def test_a_run_ends_only_where_something_must_take_effect_first(bench, objects, run_lengths):
    bench.install(bench.installer(KUBECTL, *objects))
    assert [len(run) for run in bench.kubectl_runs()] == run_lengths


def test_kubectl_gets_the_users_own_text_plus_the_namespace(bench):
    (document,) = documents_of(config_map("a"), tool=KUBECTL_SERVER_SIDE)
    as_written = obj("v1", "ConfigMap", "a", unknownField=1)
    bench.install(bench.installer(KUBECTL_SERVER_SIDE, replace(document, uncleaned_object=as_written)))
    assert bench.server.find("ConfigMap", "a", NAMESPACE)["unknownField"] == 1
    assert "--server-side" in bench.kubectl_calls[0].arguments


def test_only_a_refused_object_is_applied_again_and_the_users_command_has_failed(bench):
    bench.server.fail("apply", "ConfigMap", call_failure(), name="b", times=3)
    bench.install(bench.installer(KUBECTL, config_map("a"), config_map("b")))
    assert bench.kubectl_runs() == [["ConfigMap/a", "ConfigMap/b"], *[["ConfigMap/b"]] * 3]
    assert 6 <= bench.kubectl_calls[-1].at <= 10
    assert [(failure.ref.name, failure.reason) for failure in bench.events(events.ToolFailed)] == [
        ("b", "webhook-call")
    ]


def test_objects_beside_gitops_declarations_are_not_taken_for_a_command_of_the_users(bench):
    bench.server.fail("apply", "ConfigMap", call_failure(), times=1)
    bench.install(bench.installer(KUBECTL, config_map("a"), build=BuildOptions(declares_releases=True)))
    assert (len(bench.events(events.DocumentRefused)), bench.events(events.ToolFailed)) == (1, [])


def test_an_object_before_its_crd_fails_the_command_and_goes_in_later(bench):
    bench.install(bench.installer(KUBECTL, WIDGET, crd()))
    assert [failure.reason for failure in bench.events(events.ToolFailed)] == ["kind-not-served"]
    assert bench.server.names("Widget") == ["first"]


def test_an_invalid_object_is_left_out_and_not_tried_again(bench):
    bench.server.fail("apply", "ConfigMap", code=422, message="is invalid", name="a")
    bench.install(bench.installer(KUBECTL, config_map("a"), config_map("b")))
    assert [rejected.line for rejected in bench.events(events.ObjectRejected)] == [1]
    assert (len(bench.kubectl_runs()), bench.server.names("ConfigMap")) == (1, ["b"])


def test_an_interrupted_install_and_a_restore_divide_at_the_configuration(bench):
    installer = bench.installer(KUBECTL, service(), configuration(), config_map("a"))
    installer.install_halfway(TIMEOUT)
    installer.restore_configurations(TIMEOUT)
    assert bench.kubectl_runs() == [["Service/guard"], ["ValidatingWebhookConfiguration/guard"]]


def test_an_upgrade_outlasts_a_transient_error(bench):
    bench.server.fail("apply", "ConfigMap", call_failure(), times=2)
    assert bench.installer(KUBECTL, config_map("a")).upgrade([], TIMEOUT) == []
    assert (len(bench.kubectl_runs()), len(bench.events(events.ToolFailed))) == (3, 1)


def test_an_upgrade_gives_up_at_its_timeout(bench):
    bench.server.fail("apply", "ConfigMap", call_failure())
    (error,) = bench.installer(KUBECTL, config_map("a")).upgrade([], 10)
    assert error.classified.call_failed
    assert 10 <= bench.clock.elapsed < 11


def test_a_lasting_error_fails_an_upgrade_at_once_and_is_the_only_one_reported(bench):
    bench.server.fail("apply", "ConfigMap", call_failure())
    bench.server.fail("apply", "Service", code=422, message="field is immutable")
    errors = bench.installer(KUBECTL, config_map("a"), service()).upgrade([], TIMEOUT)
    assert ([error.document.ref.kind for error in errors], bench.clock.elapsed) == (["Service"], 0)


def test_a_dry_run_writes_nothing_and_reports_only_what_the_api_server_itself_rejects(bench):
    bench.server.fail("apply", "ConfigMap", call_failure(), name="a")
    bench.server.fail("apply", "ConfigMap", denial(), name="b")
    bench.server.fail("apply", "ConfigMap", code=422, message="is invalid", name="c")
    errors = bench.installer(KUBECTL, *map(config_map, "abcd")).dry_run(TIMEOUT)
    assert ([error.document.ref.name for error in errors], bench.server.names("ConfigMap")) == (["c"], [])


def test_an_uninstall_spares_system_namespaces_and_records_a_refused_deletion(bench):
    installer = bench.installer(KUBECTL, obj("v1", "Namespace", "kube-system"), config_map("a"), workload(), MUTATING)
    bench.install(installer)
    bench.server.fail("delete", "ConfigMap", call_failure("guard.example.com"))
    installer.uninstall(TIMEOUT)
    assert bench.kubectl_runs("delete") == [["ConfigMap/a", "Deployment/guard"], ["MutatingWebhookConfiguration/guard"]]
    assert [(refused.ref.name, refused.webhook) for refused in bench.events(events.DeleteRefused)] == [
        ("a", "guard.example.com")
    ]
