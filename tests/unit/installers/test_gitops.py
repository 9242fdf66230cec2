"""What the stand-ins for Argo CD and Flux decide: the order of a sync, health, and drift."""

import pytest
from unit.samples import configuration, crd, obj, service, workload

from hookrace.installers.argocd import argocd_installer, sync_annotations
from hookrace.installers.flux import flux_installer
from hookrace.installers.gitops import drift
from hookrace.installers.gitops.sync_policy import Ignored, Sync
from hookrace.manifests.manifest import Document, Origin, ToolName


def document(made, **annotations):
    keys = {
        "wave": sync_annotations.WAVE,
        "hook": sync_annotations.HOOK,
        "helm": "helm.sh/hook",
        "weight": "helm.sh/hook-weight",
    }
    made["metadata"]["annotations"] = {keys[name]: value for name, value in sync_annotations.items()}
    return Document(made, "a.yaml", 1, origin=Origin(ToolName.ARGOCD))


def named(waves):
    return {str(wave): [each.obj["metadata"]["name"] for each in members] for wave, members in waves.items()}


def config_map(name, **annotations):
    return document(obj("v1", "ConfigMap", name, "guard"), **sync_annotations)


def test_phases_come_before_waves_and_waves_before_kinds():
    documents = [
        config_map("after", hook="PostSync", wave="-9"),
        config_map("late", wave="1"),
        document(obj("example.com/v1", "Widget", "a-widget", "guard")),
        document(configuration() | {"metadata": {"name": "b-webhooks"}}),
        document(obj("example.com/v1", "Widget", "c-widget", "guard")),
        config_map("z-settings"),
        config_map("helms", helm="pre-upgrade", weight="3"),
        config_map("overridden", helm="pre-install", hook="Sync", wave="1"),
        config_map("skipped", hook="Skip"),
        config_map("on-rollback", helm="post-rollback"),
    ]
    assert list(named(argocd_installer.waves_of(documents)).items()) == [
        ("wave 3 of PreSync", ["helms"]),
        ("wave 0", ["z-settings", "a-widget", "b-webhooks", "c-widget"]),
        ("wave 1", ["late", "overridden"]),
        ("wave -9 of PostSync", ["after"]),
    ]


def test_a_namespace_moves_ahead_of_the_first_object_in_it():
    documents = [document(obj("v1", "Namespace", "guard"), wave="5"), config_map("hook", hook="PreSync")]
    assert named(argocd_installer.waves_of(documents)) == {"wave 0 of PreSync": ["guard", "hook"]}


def test_what_came_last_is_pruned_first():
    dropped = [config_map("early", wave="-1"), config_map("late", wave="2")]
    assert named(argocd_installer.prunes_of(dropped, 3, all_last=False)) == {"wave 2": ["early"], "wave -1": ["late"]}
    assert named(argocd_installer.prunes_of(dropped, 3, all_last=True)) == {"wave 4": ["early", "late"]}


@pytest.mark.parametrize(
    ("api_version", "kind", "condition"),
    [("batch/v1", "Job", "Complete"), ("cert-manager.io/v1", "Certificate", "Ready")],
)
def test_health_is_the_kinds_own_condition(api_version, kind, condition):
    made = document(obj(api_version, kind, "a", "guard"))
    lives = [made.obj | {"status": {"conditions": [{"type": condition, "status": each}]}} for each in ("True", "False")]
    assert [argocd_installer.is_healthy(made, each) for each in lives] == [True, False]


def test_flux_applies_definitions_then_classes_and_configurations_last():
    objects = [configuration(), obj("example.com/v1", "Widget", "a", "guard"), workload(), service(), crd()]
    objects += [obj("scheduling.k8s.io/v1", "PriorityClass", "high"), obj("v1", "Namespace", "guard")]
    assert [
        [each.obj["kind"] for each in stage] for stage in flux_installer.stages_of(list(map(document, objects)))
    ] == [
        ["CustomResourceDefinition", "Namespace"],
        ["PriorityClass"],
        ["Service", "Deployment", "Widget", configuration()["kind"]],
    ]


def with_bundles(*bundles):
    entries = [{"name": name, "clientConfig": {"caBundle": each} if each is not None else {}} for name, each in bundles]
    return obj("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "gate", webhooks=entries)


LIVE = with_bundles(("b", "live"), ("a", "live"))
LIVE["metadata"]["managedFields"] = [
    {"manager": "injector", "fieldsV1": {"f:webhooks": {'k:{"name":"a"}': {"f:clientConfig": {"f:caBundle": {}}}}}},
    {"manager": "other", "fieldsV1": {"f:webhooks": {'k:{"name":"a"}': {"f:rules": {}}}}},
]


def drifts(wanted, *ignored):
    found = drift.drift_of(Document(wanted, "", 0), LIVE, Sync(ignored=ignored).ignores)
    return [(each.field, each.managers) for each in found]


@pytest.mark.parametrize(("bundle", "is_drift"), [("Cg==", True), ("", True), (None, False), ("live", False)])
def test_only_a_field_that_the_manifest_sets_can_drift(bundle, is_drift):
    expected = [("webhooks[a].clientConfig.caBundle", ["injector"])] if is_drift else []
    assert drifts(with_bundles(("a", bundle), ("b", None))) == expected


@pytest.mark.parametrize(
    ("ignored", "covers"),
    [
        (Ignored(pointers=["/webhooks/1/clientConfig"]), True),
        (Ignored(pointers=["/webhooks/0/clientConfig"]), False),
        (Ignored(pointers=[""]), True),
        (Ignored(expressions=['.webhooks[] | select(.name == "a").clientConfig.caBundle']), True),
        (Ignored(expressions=['.webhooks[] | select(.name == "b")', ".kind[]"]), False),
        (Ignored(managers=["injector"]), True),
        (Ignored(managers=["other"]), False),
        (Ignored({"kind": "Mutating.*"}, [""]), False),
    ],
)
def test_an_ignored_difference_is_no_drift_and_keeps_its_live_value(ignored, covers):
    wanted = with_bundles(("a", "Cg=="), ("b", None))
    kept = drift.keeping(wanted, LIVE, Sync(ignored=[ignored]).ignores)["webhooks"][0]["clientConfig"]["caBundle"]
    assert (drifts(wanted, ignored) == [], kept) == (covers, "live" if covers else "Cg==")


def test_flux_sends_a_placeholder_of_a_configuration_but_no_empty_bundle():
    sent = flux_installer.as_applied(Document(with_bundles(("a", ""), ("b", "Cg==")), "", 0)).obj
    assert sent == with_bundles(("a", None), ("b", "Cg=="))
