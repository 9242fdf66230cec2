"""How sync options and the version of Argo CD decide what is written, and with which command."""

import pytest
from unit.installers.bench import NAMESPACE, TIMEOUT, annotated, config_map
from unit.samples import crd, obj, service, workload

from hookrace.core import events
from hookrace.installers.argocd.policy import ApplicationPolicy, IgnoredDifference
from hookrace.installers.argocd.sync_annotations import HOOK, SYNC_OPTIONS, WAVE
from hookrace.installers.argocd.tool import ARGO_CD

SERVER_SIDE = "apply --server-side --force-conflicts"


def commands(bench):
    lines = [" ".join(call.arguments) for call in bench.kubectl_calls]
    return [line.partition(" --field-manager")[0].partition(" --output")[0] for line in lines]


def binding(role):
    role_ref = {"kind": "Role", "name": role}
    return obj("rbac.authorization.k8s.io/v1", "RoleBinding", "a", NAMESPACE, roleRef=role_ref)


@pytest.mark.parametrize(
    ("own_options", "live_options", "application_options", "command"),
    [
        ("", None, [], "apply"),
        ("Force=true", None, [], "apply --force"),
        ("", "", ["Force=true"], "apply"),
        ("", "Force=true,Replace=true", [], "replace --force"),
        ("", None, ["ServerSideApply=true"], SERVER_SIDE),
        ("ServerSideApply=false", None, ["ServerSideApply=true"], "apply"),
        ("Replace=true", None, [], "create"),
        ("Replace=false", "", ["Replace=true"], "replace"),
    ],
)
def test_sync_options_choose_the_command(bench, own_options, live_options, application_options, command):
    if live_options is not None:
        bench.add(config_map("a", {SYNC_OPTIONS: live_options}))
    policy = ApplicationPolicy(sync_options=application_options)
    bench.install(bench.installer(ARGO_CD, config_map("a", {SYNC_OPTIONS: own_options}), sync_policy=policy))
    assert commands(bench) == [command]


@pytest.mark.parametrize("container", [crd(), obj("v1", "Namespace", "other")])
def test_what_holds_other_objects_is_never_recreated(bench, container):
    bench.add(container)
    bench.install(bench.installer(ARGO_CD, annotated(container, {SYNC_OPTIONS: "Force=true,Replace=true"})))
    assert commands(bench) == ["replace"]


@pytest.mark.parametrize(
    ("role", "options", "version", "expected"),
    [
        ("old", [], None, ["apply"]),
        ("new", [], None, ["auth reconcile", "apply"]),
        ("new", ["Replace=true"], None, ["replace"]),
        ("new", ["ServerSideApply=true"], None, [SERVER_SIDE]),
        ("new", ["ServerSideApply=true"], (3, 3), ["auth reconcile", SERVER_SIDE]),
    ],
)
def test_a_binding_with_another_role_is_reconciled_first(bench, role, options, version, expected):
    bench.add(binding("old"))
    policy = ApplicationPolicy(sync_options=options, version=version)
    assert bench.installer(ARGO_CD, binding(role), sync_policy=policy).upgrade([], TIMEOUT) == []
    assert commands(bench) == expected


def test_a_dry_run_leaves_out_what_would_be_recreated(bench):
    bench.add(binding("old"))
    forced = config_map("forced", {SYNC_OPTIONS: "Force=true"})
    bench.installer(ARGO_CD, binding("new"), forced, service()).dry_run(TIMEOUT)
    assert [call.objects for call in bench.kubectl_calls] == [["Service/guard"]]


OLD_DATA = {"injected": "placeholder", "own": "old"}
ONLY_OUT_OF_SYNC = ApplicationPolicy(
    ignore_rules=[IgnoredDifference(json_pointers=["/data/injected"])], sync_options=["ApplyOutOfSyncOnly=true"]
)


@pytest.mark.parametrize(
    ("new_data", "is_applied"),
    [
        (OLD_DATA, False),
        (OLD_DATA | {"injected": "another placeholder"}, False),
        ({"own": "old"}, False),
        (OLD_DATA | {"own": "new"}, True),
        ({"injected": "placeholder"}, True),
    ],
)
@pytest.mark.parametrize("is_rollback", [False, True])
def test_only_what_is_out_of_sync_is_applied_but_every_hook_is(bench, new_data, is_applied, is_rollback):
    old, hook = config_map("a", data=OLD_DATA), config_map("hook", {HOOK: "PreSync"})
    bench.add(config_map("a", data=OLD_DATA | {"injected": "real", "added": "by another"}), hook)
    earlier = bench.installer(ARGO_CD, old, hook)
    new = bench.installer(ARGO_CD, config_map("a", data=new_data), hook, sync_policy=ONLY_OUT_OF_SYNC)
    assert (new.roll_back if is_rollback else new.upgrade)([earlier], TIMEOUT) == []
    assert bench.kubectl_runs() == [["ConfigMap/hook"], *([["ConfigMap/a"]] if is_applied else [])]


def test_a_wave_that_is_in_sync_is_not_waited_for(bench):
    bench.add(workload())
    earlier = bench.installer(ARGO_CD, workload())
    new = bench.installer(ARGO_CD, workload(), config_map("late", {WAVE: "1"}), sync_policy=ONLY_OUT_OF_SYNC)
    assert (new.upgrade([earlier], TIMEOUT), bench.kubectl_runs()) == ([], [["ConfigMap/late"]])


def test_an_object_that_argo_cd_did_not_apply_is_out_of_sync(bench):
    bench.add(service())
    bench.install(bench.installer(ARGO_CD, service(), sync_policy=ONLY_OUT_OF_SYNC))
    assert bench.kubectl_runs() == [["Service/guard"]]


@pytest.mark.parametrize(
    ("own_options", "version", "is_kept"), [("", None, True), ("Delete=true", None, False), ("", (3, 3), False)]
)
def test_an_application_can_keep_its_objects_in_newer_versions(bench, own_options, version, is_kept):
    settings = config_map("a", {SYNC_OPTIONS: own_options})
    bench.add(settings)
    policy = ApplicationPolicy(sync_options=["Delete=false"], version=version)
    bench.installer(ARGO_CD, settings, sync_policy=policy).uninstall(TIMEOUT)
    assert bool(bench.server.names("ConfigMap")) == is_kept


@pytest.mark.parametrize(
    ("version", "runs", "not_tried"),
    [((3, 3), True, []), ((3, 2), False, ["PreDelete hooks"]), (None, True, ["a deletion by Argo CD before 3.3"])],
)
def test_a_pre_delete_hook_runs_only_in_newer_versions(bench, version, runs, not_tried):
    hook = config_map("bye", {"helm.sh/hook": "pre-delete"})
    bench.installer(ARGO_CD, hook, sync_policy=ApplicationPolicy(version=version)).uninstall(TIMEOUT)
    assert (bool(bench.kubectl_runs()), [event.what for event in bench.events(events.NotTried)]) == (runs, not_tried)


@pytest.mark.parametrize(
    ("annotations", "stays"),
    [
        ({HOOK: "PostDelete"}, True),
        ({HOOK: "PostDelete", "helm.sh/hook-delete-policy": "hook-succeeded"}, False),
        ({HOOK: "PreDelete"}, False),
        ({HOOK: "PreDelete", SYNC_OPTIONS: "Delete=false"}, True),
        ({HOOK: "PreDelete", SYNC_OPTIONS: "Delete=false", "helm.sh/hook-delete-policy": "hook-succeeded"}, False),
    ],
)
def test_a_deletion_hook_goes_with_the_application_or_by_its_policy(bench, annotations, stays):
    installer = bench.installer(ARGO_CD, config_map("hook", annotations))
    installer.uninstall(TIMEOUT)
    assert bench.kubectl_runs() == [["ConfigMap/hook"]]
    assert (bool(bench.server.names("ConfigMap")), not installer.removed_documents) == (stays, stays)


def test_a_deletion_hook_that_a_sync_left_behind_is_not_run_again(bench):
    hook = config_map("hook", {HOOK: "PreSync,PreDelete"})
    bench.add(hook)
    bench.installer(ARGO_CD, hook).uninstall(TIMEOUT)
    assert (bench.kubectl_runs(), bench.server.names("ConfigMap")) == ([], [])
