import pytest
from unit.samples import configuration, crd, manifest_of, obj, rule, service, webhook, workload

from hookrace.install.probes.expressions import holds
from hookrace.manifests.pod_templates import pod_spec_of
from hookrace.manifests.renaming import Renaming
from hookrace.manifests.webhook_scoping import confine_to_lab

RBAC = "rbac.authorization.k8s.io/v1"
NAME_LABEL = "kubernetes.io/metadata.name"
ENTRY = webhook(
    rules=[rule("widgets", "example.com"), rule()],
    namespaceSelector={"matchExpressions": [{"key": NAME_LABEL, "operator": "NotIn", "values": ["guard", "foreign"]}]},
    objectSelector={"matchLabels": {NAME_LABEL: "guard"}},
)
OBJECTS = {
    "namespace": obj("v1", "Namespace", "guard"),
    "crd": crd(conversion={"strategy": "Webhook", "webhook": {"clientConfig": webhook()["clientConfig"]}}),
    "widget": obj("example.com/v1", "Widget", "a", "guard"),
    "class": obj("scheduling.k8s.io/v1", "PriorityClass", "high", value=1),
    "server": workload(pod={"priorityClassName": "high", "runtimeClassName": "foreign"}),
    "service": service(),
    "role": obj(RBAC, "ClusterRole", "reader", rules=[{"verbs": ["get"], "resourceNames": ["widgets.example.com"]}]),
    "binding": obj(
        RBAC,
        "ClusterRoleBinding",
        "reader",
        roleRef={"kind": "ClusterRole", "name": "reader"},
        subjects=[{"kind": "ServiceAccount", "name": "default", "namespace": "guard"}],
    ),
    "certificate": obj(
        "cert-manager.io/v1",
        "Certificate",
        "a",
        "guard",
        spec={"secretName": "a", "dnsNames": ["a.guard.svc", "a.guard"]},
    ),
    "configuration": configuration(ENTRY, metadata={"annotations": {"cert-manager.io/inject-ca-from": "guard/a"}}),
}


@pytest.fixture(scope="module")
def manifest():
    return manifest_of(*OBJECTS.values())


@pytest.fixture(scope="module")
def renaming(manifest):
    return Renaming.for_objects("one-", list(OBJECTS.values()), manifest.every_webhook)


def test_the_empty_renaming_changes_nothing(manifest):
    nothing = Renaming()
    assert [nothing.rename_object(item) for item in OBJECTS.values()] == list(OBJECTS.values())
    assert [nothing.webhook_name_on_cluster(hook) for hook in manifest.every_webhook] == [
        hook.name for hook in manifest.every_webhook
    ]
    assert (nothing.without_prefix("a name"), nothing.is_renamed("a name")) == ("a name", False)


def test_a_custom_kind_moves_to_a_group_of_its_own(renaming):
    definition = renaming.rename_object(OBJECTS["crd"])
    assert (definition["metadata"]["name"], definition["spec"]["group"]) == (
        "widgets.one-example.com",
        "one-example.com",
    )
    assert definition["spec"]["conversion"]["webhook"]["clientConfig"]["service"]["namespace"] == "one-guard"
    assert renaming.rename_object(OBJECTS["widget"]) == obj("one-example.com/v1", "Widget", "a", "one-guard")


def test_a_webhook_follows_the_installs_names_and_leaves_foreign_ones(renaming, manifest):
    renamed = renaming.rename_object(OBJECTS["configuration"])
    (entry,) = renamed["webhooks"]
    assert entry["name"] == renaming.webhook_name_on_cluster(manifest.webhooks[0]) == "one-guard.example.com"
    assert [item["apiGroups"] for item in entry["rules"]] == [["one-example.com"], [""]]
    assert entry["namespaceSelector"]["matchExpressions"][0]["values"] == ["one-guard", "foreign"]
    assert entry["objectSelector"]["matchLabels"] == {NAME_LABEL: "one-guard"}
    assert renamed["metadata"]["annotations"] == {"cert-manager.io/inject-ca-from": "one-guard/a"}


def test_references_follow_the_objects_that_they_name(renaming):
    binding, pod = renaming.rename_object(OBJECTS["binding"]), pod_spec_of(renaming.rename_object(OBJECTS["server"]))
    assert (binding["roleRef"]["name"], binding["subjects"][0]["namespace"]) == ("one-reader", "one-guard")
    assert (pod["priorityClassName"], pod["runtimeClassName"]) == ("one-high", "foreign")
    assert "widgets.one-example.com" in renaming.rename_object(OBJECTS["role"])["rules"][0]["resourceNames"]
    assert renaming.rename_object(OBJECTS["certificate"])["spec"]["dnsNames"] == ["a.one-guard.svc", "a.guard"]
    assert renaming.rename_object(OBJECTS["namespace"])["metadata"]["name"] == "one-guard"


def test_a_joined_renaming_has_the_names_of_both(renaming):
    joined = Renaming("one-", namespaces=frozenset({"older"})) | renaming
    assert [joined.rename_namespace(name) for name in ("older", "guard", "foreign")] == [
        "one-older",
        "one-guard",
        "foreign",
    ]
    assert joined.without_prefix("pod one-guard/a") == "pod guard/a"


@pytest.mark.parametrize(
    ("namespace", "labels", "is_ours"),
    [("hr1s-team", {}, True), ("hr2s-team", {}, False), ("", {"hookrace.dev/lab": "hr1"}, True), ("", {}, False)],
)
def test_a_webhook_without_a_selector_is_confined_without_gaining_one(namespace, labels, is_ours):
    entry = webhook(rules=[rule("*", "*")])
    confine_to_lab(entry, "hr1", [], add_selector=False)
    (condition,) = entry.pop("matchConditions")
    assert entry == webhook(rules=[rule("*", "*")])
    variables = {
        "request": {"namespace": namespace, "resource": {"group": ""}},
        "object": {"metadata": {"labels": labels}},
        "oldObject": None,
    }
    assert holds(condition["expression"], variables) is is_ours


@pytest.mark.parametrize(("resource", "needs_a_condition"), [("pods", False), ("nodes", True)])
def test_a_selector_confines_a_webhook_unless_it_matches_cluster_scoped_objects(resource, needs_a_condition):
    entry = webhook(rules=[rule(resource)])
    confine_to_lab(entry, "hr1", [], add_selector=True)
    assert entry["namespaceSelector"] == {"matchLabels": {"hookrace.dev/lab": "hr1"}}
    assert ("matchConditions" in entry) == needs_a_condition
