"""Webhooks that no request can match."""

import pytest
from unit.checks.replay import GUARD_ANSWERED, ids_of
from unit.samples import configuration, crd, rule, service, webhook, workload

from hookrace.checks.findings import findings

CONTRADICTORY = {"matchLabels": {"a": "b"}, "matchExpressions": [{"key": "a", "operator": "DoesNotExist"}]}


@pytest.mark.parametrize(
    "fields",
    [
        {"rules": []},
        {"rules": [rule("widgets", "example.com", version="v2")]},
        {"rules": [rule("deployments", "apps", version="v1beta1")]},
        {"rules": [rule("pod")]},
        {"rules": [rule("Pods")]},
        {"rules": [rule("deployments")]},
        {"rules": [rule("deployments", "extensions")]},
        {"rules": [rule("widget", "example.com")]},
        {"rules": [rule() | {"scope": "Cluster"}]},
        {"rules": [rule("configmaps", operations=["CONNECT"])]},
        {"rules": [rule("*", "admissionregistration.k8s.io")]},
        {"objectSelector": CONTRADICTORY},
        {"namespaceSelector": CONTRADICTORY},
    ],
)
def test_it_is_a_warning_and_without_another_webhook_nothing_was_tested(read_objects, fields):
    dead = webhook("dead.example.com", **fields)
    (finding,) = findings([GUARD_ANSWERED], read_objects(crd(), service(), workload(), configuration(webhook(), dead)))
    assert (finding.id, finding.severity, finding.webhook) == ("matches-nothing", "warning", "dead.example.com")
    (alone,) = findings([GUARD_ANSWERED], read_objects(crd(), service(), workload(), configuration(dead)))
    assert (alone.id, alone.severity, alone.patch) == ("not-exercised", "error", finding.patch)


def test_if_nothing_was_tested_for_several_reasons_each_reason_is_reported(read_objects):
    dead = [webhook("a.example.com", rules=[]), webhook("b.example.com", rules=[rule("pod")])]
    found = findings([GUARD_ANSWERED], read_objects(crd(), service(), workload(), configuration(*dead)))
    assert ids_of(found) == ["not-exercised", "matches-nothing", "matches-nothing"]


def test_webhooks_that_match_nothing_for_one_reason_are_one_finding_with_all_their_keys(read_objects):
    dead = [
        webhook(f"{name}.example.com", rules=[rule("widgets", "example.com", version=version)])
        for name, version in [("a", "v7"), ("b", "v7"), ("c", "v8")]
    ]
    first, second = findings(
        [GUARD_ANSWERED], read_objects(crd(), service(), workload(), configuration(webhook(), *dead))
    )
    assert (first.webhooks, second.webhooks) == (["a.example.com", "b.example.com"], ["c.example.com"])
    assert "matches-nothing:Deployment/guard/guard:validating/guard/b.example.com" in first.earlier_keys
