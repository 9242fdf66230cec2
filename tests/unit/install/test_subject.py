import dataclasses

import pytest
from unit.install.plan.test_contradictions import static
from unit.samples import configuration, crd, obj, rule, service, text_of, webhook, workload

from hookrace import Subject
from hookrace.core.errors import InputError
from hookrace.core.kube import describe, dig, labels_of, name_of, namespace_of
from hookrace.install.probes.expressions import holds
from hookrace.install.shared_cluster.renaming import Renaming
from hookrace.install.shared_cluster.webhook_scoping import confine
from hookrace.machine.image_archive import Image, write_archive
from hookrace.runner import variants
from hookrace.runner.sweep import Plan
from hookrace.scenarios import catalog

MATRIX = catalog.BUILT_IN["startup-matrix"]
IMAGE = "example.com/team/guard:1"
TLS = {
    "container": {"volumeMounts": [{"name": "tls", "mountPath": "/tls"}]},
    "pod": {"volumes": [{"name": "tls", "secret": {"secretName": "serving"}}]},
}
WIDGETS = rule("widgets", "example.com")


@pytest.fixture
def read(tmp_path):
    """Later objects replace the plain Service, Deployment and configuration."""

    def subject(*objects, beside=(), real=False):
        (tmp_path / "install.yaml").write_text(text_of(service(), workload(), configuration(), *objects))
        options = {}
        if beside:
            (tmp_path / "app.yaml").write_text(text_of(*beside))
            options["workload"] = tmp_path / "app.yaml"
        if real:
            write_archive(tmp_path / "image.tar", [Image(IMAGE, [], {})])
            options["images"] = [tmp_path / "image.tar"]
        return Subject.read(tmp_path / "install.yaml", **options)

    return subject


def with_condition(expression):
    return configuration(webhook(matchConditions=[{"name": "c", "expression": expression}]))


def find(install, kind):
    return next(each.obj for each in install.documents if each.obj["kind"] == kind)


def test_a_subject_cannot_be_changed(read):
    subject = read()
    with pytest.raises(dataclasses.FrozenInstanceError):
        subject.name = "other"
    subject.documents[0]["spec"].clear()
    overridden = subject.with_overrides(failure_policy="Ignore", startup_delay=7)
    assert subject.documents == overridden.documents == [service(), workload(), configuration()]
    assert "failurePolicy" not in subject.installable.configurations[0]["webhooks"][0]
    assert overridden.installable.configurations[0]["webhooks"][0]["failurePolicy"] == "Ignore"
    assert overridden.with_overrides(failure_policy="as-written") == subject.with_overrides(startup_delay=7)


@pytest.mark.parametrize("real", [False, True])
def test_the_startup_delay_reaches_a_stand_in_and_a_real_image(read, real):
    subject = read(real=real)
    assert [each.startup_delay for each in subject.with_overrides(startup_delay=7).installable.servers] == [7]
    assert [each.startup_delay for each in subject.installable.servers] == [0 if real else 5]


@pytest.mark.parametrize(("real", "why"), [(False, "in the files"), (True, "makes its own certificate")])
def test_an_axis_that_cannot_apply_is_said_so_and_run_once(read, tmp_path, real, why):
    subject = read(real=True) if real else static().read(tmp_path)
    chosen = variants.repeated(variants.expand([MATRIX], {}, subject), 1, 3, seed=1)
    assert (len(chosen), {each.values["cert_lag"] for each in chosen}) == (16, {0})
    (note,) = chosen[0].not_varied
    assert note.startswith("cert_lag cannot apply") and why in note
    batches = []
    Plan(MATRIX, "cert_lag=0..40", {"startup_delay": 0}, None, subject)(batches.append)
    assert list(map(len, batches)) == [8]


def test_an_issued_certificate_can_be_late(read):
    chosen = variants.expand([MATRIX], {}, read(workload(**TLS)))
    assert (len(chosen), chosen[0].not_varied) == (32, ())


def test_a_pod_webhook_gets_a_deployment_that_its_selectors_take(read):
    selectors = {"namespaceSelector": {"matchLabels": {"a": "1"}}, "objectSelector": {"matchLabels": {"app": "x"}}}
    install = read(configuration(webhook(**selectors))).installable
    (write,), (pods,) = install.workload.writes, install.workload.pods
    template = write.obj["spec"]["template"]
    assert (write.obj["kind"], labels_of(template)["app"]) == ("Deployment", "x")
    assert "nodeSelector" not in template["spec"]
    assert pods.aimed_at == ["validating/guard/guard.example.com"]
    assert {name_of(each): labels_of(each) for each in install.prerequisites}[namespace_of(write.obj)] == {"a": "1"}


def test_a_placeholder_for_a_workload_leaves_its_namespace_its_labels(read):
    picky = configuration(webhook(namespaceSelector={"matchLabels": {"a": "1"}}))
    app = workload("app", pod={"serviceAccountName": "robot"})
    del app["metadata"]["namespace"]
    work = read(picky, beside=[app]).installable.workload
    assert (work.setup, [each.aimed_at for each in work.pods]) == ([], [["validating/guard/guard.example.com"]])


def test_a_webhook_on_custom_resources_gets_writes_of_those(read):
    work = read(crd(), configuration(webhook(rules=[WIDGETS]))).installable.workload
    assert ([each.obj["kind"] for each in work.writes], work.pods) == (["Widget"], [])
    assert name_of(work.writes[0].obj) != name_of(work.proofs[0].obj)


@pytest.mark.parametrize(("label", "reached"), [("app", True), ("other", False)])
def test_a_workload_that_no_webhook_takes_is_said_so(read, label, reached):
    picky = configuration(webhook(objectSelector={"matchLabels": {"app": label}}))
    work = read(picky, beside=[workload("app")]).installable.workload
    assert any("Nothing in the workload goes through guard.example.com" in each for each in work.notes) != reached
    assert dig(work.writes[0].obj, "spec", "template", "spec") == workload("app")["spec"]["template"]["spec"]


@pytest.mark.parametrize(
    ("objects", "real", "why"),
    [
        ([crd(), obj("rbac.authorization.k8s.io/v1", "ClusterRole", "guard")], False, None),
        ([], True, "its own names"),
        ([obj("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy", "all")], False, "whole cluster"),
        ([obj("scheduling.k8s.io/v1", "PriorityClass", "all", value=1, globalDefault=True)], False, "whole cluster"),
        ([crd(group="cert-manager.io")], False, None),
        ([crd(group="cert-manager.io"), obj("cert-manager.io/v1", "Widget", "a", "guard")], False, "stand-in issuer"),
        ([obj("v1", "Namespace", "a" * 60)], False, "too long"),
        ([with_condition("authorizer.x()")], False, "matchCondition"),
        ([with_condition("request.namespace != 'guard'")], False, "matchCondition"),
        ([with_condition("object.metadata.labels['home'] != 'guard'")], False, "matchCondition"),
        ([with_condition("has(object.metadata.labels)")], False, None),
    ],
)
def test_what_keeps_an_install_from_sharing_a_cluster(read, objects, real, why):
    subject = read(*objects, real=real)
    assert variants.expand([MATRIX], {}, subject)[0].exclusive == bool(why)
    assert (why or "None") in str(subject.files.why_not_shared)


def test_two_copies_have_no_name_in_common_and_each_refers_to_its_own(read):
    exclusion = {"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": ["guard", "elsewhere"]}
    entry = webhook(rules=[WIDGETS, rule()], namespaceSelector={"matchExpressions": [exclusion]})
    conversion = {"strategy": "Webhook", "webhook": {"clientConfig": webhook()["clientConfig"]}}
    install = read(crd(conversion=conversion), configuration(entry)).installable
    renaming = Renaming(install, "one-")
    one, two = renaming.installable(install), Renaming(install, "two-").installable(install)

    def names(copy):
        return {(each["apiVersion"], namespace_of(each), describe(each)) for each in copy.objects}

    assert names(one) & names(two) == set()
    assert [renaming.obj(each) for each in one.objects] == one.objects
    (entry,), definition = one.configurations[0]["webhooks"], find(one, "CustomResourceDefinition")
    assert entry["clientConfig"]["service"] == definition["spec"]["conversion"]["webhook"]["clientConfig"]["service"]
    assert entry["clientConfig"]["service"]["namespace"] == namespace_of(find(one, "Service")) == "one-guard"
    assert [each["apiGroups"] for each in entry["rules"]] == [[definition["spec"]["group"]], [""]]
    assert entry["namespaceSelector"]["matchExpressions"][0]["values"] == ["one-guard", "elsewhere"]
    assert one.plan.stand_ins[0].listeners[0].dns_names == ["guard.one-guard.svc"]


@pytest.mark.parametrize(
    ("namespace", "labels", "ours"),
    [("hr1s-team", {}, True), ("hr2s-team", {}, False), ("", {"hookrace.dev/lab": "hr1"}, True), ("", {}, False)],
)
def test_a_webhook_without_a_selector_is_confined_without_gaining_one(namespace, labels, ours):
    entry = webhook(rules=[rule("*", "*")])
    confine(entry, "hr1", [], add_selector=False)
    (condition,) = entry.pop("matchConditions")
    assert entry == webhook(rules=[rule("*", "*")])
    request = {"namespace": namespace, "resource": {"group": ""}}
    assert (
        holds(
            condition["expression"], {"request": request, "object": {"metadata": {"labels": labels}}, "oldObject": None}
        )
        is ours
    )


def test_a_scenario_that_cannot_take_an_install_names_those_that_can():
    with pytest.raises(InputError, match=r"^cert-phase cannot take an install. These can: startup-matrix, cold-start"):
        catalog.require_subjects([MATRIX, catalog.BUILT_IN["cert-phase"]])
