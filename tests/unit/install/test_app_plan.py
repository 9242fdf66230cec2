import pytest
from unit.install.sample_installs import read_plain, write
from unit.samples import configuration, crd, obj, rule, webhook, workload

from hookrace.core.errors import InputError
from hookrace.core.kube import dig, labels_of, name_of, namespace_of

WEBHOOK_KEY = "validating/guard/guard.example.com"


def workload_beside(folder, webhook_fields, *objects):
    given = write(folder / "app.yaml", *objects)
    return read_plain(folder, configuration(webhook(**webhook_fields)), workload=given).install.test_app


def test_a_pod_webhook_gets_a_deployment_that_its_selectors_match(tmp_path):
    selectors = {"namespaceSelector": {"matchLabels": {"a": "1"}}, "objectSelector": {"matchLabels": {"app": "x"}}}
    install = read_plain(tmp_path, configuration(webhook(**selectors))).install
    (deployment,), (pods,) = install.test_app.writes, install.test_app.pods
    template = deployment.obj["spec"]["template"]
    assert (deployment.obj["kind"], labels_of(template)["app"]) == ("Deployment", "x")
    assert "nodeSelector" not in template["spec"]
    assert list(pods.target_webhook_keys) == [WEBHOOK_KEY]
    namespace_labels = {name_of(namespace): labels_of(namespace) for namespace in install.prerequisites}
    assert namespace_labels[namespace_of(deployment.obj)] == {"a": "1"}


def test_a_webhook_on_custom_resources_gets_writes_of_those(tmp_path):
    planned = read_plain(
        tmp_path, crd(), configuration(webhook(rules=[rule("widgets", "example.com")]))
    ).install.test_app
    assert ([write.obj["kind"] for write in planned.writes], list(planned.pods)) == (["Widget"], [])
    assert name_of(planned.writes[0].obj) != name_of(planned.dry_run_probes[0].obj)


def test_a_placeholder_for_a_workload_does_not_replace_its_labelled_namespace(tmp_path):
    app = workload("app", pod={"serviceAccountName": "robot"})
    del app["metadata"]["namespace"]
    planned = workload_beside(tmp_path, {"namespaceSelector": {"matchLabels": {"a": "1"}}}, app)
    assert (list(planned.setup_objects), [list(pods.target_webhook_keys) for pods in planned.pods]) == (
        [],
        [[WEBHOOK_KEY]],
    )


@pytest.mark.parametrize(("label", "is_matched"), [("app", True), ("other", False)])
def test_a_note_names_a_webhook_that_the_workload_does_not_reach(tmp_path, label, is_matched):
    planned = workload_beside(tmp_path, {"objectSelector": {"matchLabels": {"app": label}}}, workload("app"))
    assert any("guard.example.com" in note for note in planned.notes) != is_matched
    assert dig(planned.writes[0].obj, "spec", "template", "spec") == workload("app")["spec"]["template"]["spec"]
    assert [list(probe.target_webhook_keys) for probe in planned.dry_run_probes] == [[WEBHOOK_KEY]]


def test_pods_are_recognized_by_the_name_and_the_labels_of_their_owner(tmp_path):
    running, paused = workload_beside(tmp_path, {}, workload("app"), workload("later", paused=True)).pods
    pod = obj("v1", "Pod", "app-5d9c7-x2x4z", "guard", metadata={"labels": {"app": "app", "hash": "5d9c7"}})
    assert (running.includes(pod), paused.includes(pod)) == (True, False)
    assert (running.start_at_once, paused.start_at_once) == (True, False)


def test_an_empty_workload_file_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"--workload .* contains no Kubernetes object"):
        workload_beside(tmp_path, {})
