import pytest
from unit.install.sample_installs import object_of_kind, read_plain, write
from unit.samples import configuration, crd, obj, rule, service, webhook, workload

from hookrace.core.errors import InputError
from hookrace.core.kube import describe, namespace_of
from hookrace.install.sharing import renamed_for_shared_cluster, why_not_shared

POLICY = obj("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy", "all")
CONVERTED_CRD = crd(conversion={"strategy": "Webhook", "webhook": {"clientConfig": webhook()["clientConfig"]}})


def with_condition(expression):
    return configuration(webhook(matchConditions=[{"name": "c", "expression": expression}]))


@pytest.mark.parametrize(
    ("objects", "obstacle"),
    [
        ([POLICY], "ValidatingAdmissionPolicy/all"),
        ([obj("scheduling.k8s.io/v1", "PriorityClass", "all", value=1, globalDefault=True)], "PriorityClass/all"),
        ([crd(group="cert-manager.io"), obj("cert-manager.io/v1", "Widget", "a", "guard")], "cert-manager.io"),
        ([obj("v1", "Namespace", "a" * 60)], "a" * 60),
        ([with_condition("authorizer.x()")], "guard.example.com"),
        ([with_condition("request.namespace != 'guard'")], "guard.example.com"),
        ([with_condition("object.metadata.labels['home'] != 'guard'")], "guard.example.com"),
    ],
)
def test_what_keeps_an_install_from_sharing_a_cluster_is_named(tmp_path, objects, obstacle):
    install = read_plain(tmp_path, *objects).install
    assert obstacle in why_not_shared(install)
    with pytest.raises(InputError, match="exclusive=True"):
        renamed_for_shared_cluster(install, "one-")


@pytest.mark.parametrize(
    "objects",
    [
        [crd(), obj("rbac.authorization.k8s.io/v1", "ClusterRole", "guard")],
        [crd(group="cert-manager.io")],
        [with_condition("has(object.metadata.labels)")],
    ],
)
def test_an_install_whose_names_can_all_change_may_share_a_cluster(tmp_path, objects):
    assert why_not_shared(read_plain(tmp_path, *objects).install) is None


def test_a_real_image_or_an_obstacle_in_the_earlier_release_prevents_sharing(tmp_path):
    assert "guard:1" in why_not_shared(read_plain(tmp_path, real=True).install)
    old = write(tmp_path / "old.yaml", service(), workload(), configuration(), POLICY)
    assert describe(POLICY) in why_not_shared(read_plain(tmp_path, from_=[old]).install)


def test_two_copies_have_no_name_in_common_and_each_refers_to_its_own(tmp_path):
    entry = webhook(rules=[rule("widgets", "example.com"), rule()])
    install = read_plain(tmp_path, CONVERTED_CRD, configuration(entry)).install
    one, two = renamed_for_shared_cluster(install, "one-"), renamed_for_shared_cluster(install, "two-")

    def names(copy):
        return {(item["apiVersion"], namespace_of(item), describe(item)) for item in copy.objects}

    assert names(one) & names(two) == set()
    assert [one.renaming.rename_object(item) for item in one.objects] == one.objects
    (renamed_entry,) = one.configurations[0]["webhooks"]
    assert renamed_entry["clientConfig"]["service"]["namespace"] == namespace_of(object_of_kind(one, "Service"))
    assert one.plan.stand_ins[0].listeners[0].dns_names == ["guard.one-guard.svc"]
    assert one.without_overrides is install


def test_an_error_on_a_shared_cluster_is_traced_to_the_webhook_of_that_copy(tmp_path):
    copy = renamed_for_shared_cluster(read_plain(tmp_path, CONVERTED_CRD).install, "one-")
    errors = {
        'failed calling webhook "one-guard.example.com": EOF': {"validating/guard/guard.example.com"},
        'failed calling webhook "two-guard.example.com": EOF': set(),
        "conversion webhook for one-example.com/v1, Kind=WidgetList failed": {"conversion/widgets.example.com"},
        "": set(),
    }
    assert {text: copy.webhooks_named_in(text) for text in errors} == errors
