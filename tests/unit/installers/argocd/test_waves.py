"""The order of an Argo CD sync, and when a wave is healthy."""

import pytest
from unit.installers.bench import NAMESPACE, annotated, config_map, documents_of
from unit.samples import configuration, obj

from hookrace.installers.argocd.health_checks import is_healthy
from hookrace.installers.argocd.sync_annotations import HOOK, WAVE
from hookrace.installers.argocd.tool import ARGO_CD
from hookrace.installers.argocd.waves import group_into_prune_waves, group_into_waves


def names_by_wave(waves):
    return [(str(wave), [document.ref.name for document in documents]) for wave, documents in waves.items()]


def test_phases_come_before_waves_and_waves_before_kinds():
    documents = documents_of(
        config_map("after", {HOOK: "PostSync", WAVE: "-9"}),
        config_map("late", {WAVE: "1"}),
        obj("example.com/v1", "Widget", "a-widget", NAMESPACE),
        configuration() | {"metadata": {"name": "b-webhooks"}},
        obj("example.com/v1", "Widget", "c-widget", NAMESPACE),
        config_map("z-settings"),
        config_map("helms", {"helm.sh/hook": "pre-upgrade", "helm.sh/hook-weight": "3"}),
        config_map("overridden", {"helm.sh/hook": "pre-install", HOOK: "Sync", WAVE: "1"}),
        config_map("skipped", {HOOK: "Skip"}),
        config_map("on-rollback", {"helm.sh/hook": "post-rollback"}),
        tool=ARGO_CD,
    )
    assert names_by_wave(group_into_waves(documents)) == [
        ("wave 3 of PreSync", ["helms"]),
        ("wave 0", ["z-settings", "a-widget", "b-webhooks", "c-widget"]),
        ("wave 1", ["late", "overridden"]),
        ("wave -9 of PostSync", ["after"]),
    ]


@pytest.mark.parametrize(
    ("own", "helms", "hook_events"),
    [
        (None, None, []),
        (None, "crd-install", []),
        (None, "sync", ["never"]),
        ("Presync", None, ["never"]),
        ("Presync", "post-install", ["post-install", "post-upgrade"]),
        ("Skip", "post-install", ["never"]),
        ("Sync", "pre-install,pre-delete", ["sync", "pre-delete"]),
        ("PostDelete", "pre-upgrade", ["pre-install", "pre-upgrade", "post-delete"]),
    ],
)
def test_only_a_valid_sync_hook_of_argo_cd_hides_helms_sync_hooks(own, helms, hook_events):
    annotations = {key: value for key, value in ((HOOK, own), ("helm.sh/hook", helms)) if value}
    assert ARGO_CD.hooks_of(config_map("a", annotations)) == hook_events


def test_an_autoscaler_of_the_first_api_version_has_its_conditions_in_an_annotation():
    desired = obj("autoscaling/v1", "HorizontalPodAutoscaler", "a")
    conditions = {"autoscaling.alpha.kubernetes.io/conditions": '[{"type": "AbleToScale", "status": "True"}]'}
    assert [is_healthy(desired, live) for live in (desired, annotated(desired, conditions))] == [False, True]


def test_a_namespace_moves_ahead_of_the_first_object_in_it():
    namespace = annotated(obj("v1", "Namespace", NAMESPACE), {WAVE: "5"})
    documents = documents_of(namespace, config_map("hook", {HOOK: "PreSync"}), tool=ARGO_CD)
    assert names_by_wave(group_into_waves(documents)) == [("wave 0 of PreSync", [NAMESPACE, "hook"])]


@pytest.mark.parametrize(
    ("prune_all_last", "expected"),
    [(False, [("wave 2", ["early"]), ("wave -1", ["late"])]), (True, [("wave 4", ["early", "late"])])],
)
def test_what_came_last_is_pruned_first(prune_all_last, expected):
    dropped = documents_of(config_map("early", {WAVE: "-1"}), config_map("late", {WAVE: "2"}), tool=ARGO_CD)
    assert names_by_wave(group_into_prune_waves(dropped, 3, prune_all_last=prune_all_last)) == expected


@pytest.mark.parametrize(
    ("api_version", "kind", "condition"),
    [
        ("batch/v1", "Job", "Complete"),
        ("cert-manager.io/v1", "Certificate", "Ready"),
        ("apiextensions.k8s.io/v1", "CustomResourceDefinition", "Established"),
        ("apiregistration.k8s.io/v1", "APIService", "Available"),
        ("autoscaling/v2", "HorizontalPodAutoscaler", "AbleToScale"),
    ],
)
def test_health_is_the_kinds_own_condition(api_version, kind, condition):
    desired = obj(api_version, kind, "a")
    for status in (True, False):
        live = desired | {"status": {"conditions": [{"type": condition, "status": str(status)}]}}
        assert is_healthy(desired, live) == status
