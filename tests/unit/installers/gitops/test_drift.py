"""Which differences between a manifest and a live object count as drift."""

import pytest
from unit.installers.bench import documents_of
from unit.samples import obj

from hookrace.installers.argocd.policy import IgnoredDifference
from hookrace.installers.gitops.drift import drift_of, with_ignored_fields_from
from hookrace.installers.gitops.sync_policy import IgnoreRule, SyncPolicy


def with_bundles(**bundles):
    webhooks = [
        {"name": name, "clientConfig": {} if bundle is None else {"caBundle": bundle}}
        for name, bundle in bundles.items()
    ]
    return obj("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "gate", webhooks=webhooks)


LIVE = with_bundles(b="live", a="live")
LIVE["metadata"]["managedFields"] = [
    {"manager": "injector", "fieldsV1": {"f:webhooks": {'k:{"name":"a"}': {"f:clientConfig": {"f:caBundle": {}}}}}},
    {"manager": "other", "fieldsV1": {"f:webhooks": {'k:{"name":"a"}': {"f:rules": {}}}}},
]


def drifts(desired, live=LIVE, rules=()):
    found = drift_of(*documents_of(desired), live, SyncPolicy(ignore_rules=rules))
    return [(drift.field, drift.managers) for drift in found]


@pytest.mark.parametrize(("bundle", "is_drift"), [("Cg==", True), ("", True), (None, False), ("live", False)])
def test_only_a_field_that_the_manifest_sets_can_drift(bundle, is_drift):
    expected = [("webhooks[a].clientConfig.caBundle", ["injector"])] if is_drift else []
    assert drifts(with_bundles(a=bundle, b=None)) == expected


@pytest.mark.parametrize(
    ("desired", "live", "fields"),
    [
        ({"stringData": {"key": "a"}}, {"data": {"key": "YQ=="}}, []),
        ({"stringData": {"key": "b"}}, {"data": {"key": "YQ=="}}, ["data.key"]),
        ({"data": {"key": ""}, "list": [], "flag": False}, {}, []),
        ({"list": [1]}, {"list": [1, 2]}, ["list"]),
        ({"list": [{"name": "a"}]}, {}, ["list"]),
    ],
)
def test_the_api_servers_own_respellings_are_no_drift(desired, live, fields):
    found = drifts(obj("v1", "Secret", "a", **desired), obj("v1", "Secret", "a", **live))
    assert [field for field, _ in found] == fields


@pytest.mark.parametrize(
    ("rule", "covers"),
    [
        (IgnoreRule(json_pointers=["/webhooks/1/clientConfig"]), True),
        (IgnoreRule(json_pointers=["/webhooks/0/clientConfig"]), False),
        (IgnoreRule(json_pointers=[""]), True),
        (IgnoreRule({"kind": "Mutating.*"}, [""]), False),
        (IgnoredDifference(jq_expressions=['.webhooks[] | select(.name == "a").clientConfig.caBundle']), True),
        (IgnoredDifference(jq_expressions=['.webhooks[] | select(.name == "b")', ".kind[]"]), False),
        (IgnoredDifference(managers=["injector"]), True),
        (IgnoredDifference(managers=["other"]), False),
        (IgnoredDifference({"name": "another"}, managers=["injector"]), False),
    ],
)
def test_an_ignored_difference_is_no_drift_and_keeps_its_live_value(rule, covers):
    desired = with_bundles(a="Cg==", b=None)
    merged = with_ignored_fields_from(LIVE, desired, SyncPolicy(ignore_rules=[rule]))
    assert merged == with_bundles(a="live" if covers else "Cg==", b=None)
    assert bool(drifts(desired, rules=[rule])) != covers
