from dataclasses import replace
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from unit.samples import rule, webhook

from hookrace.manifests.selectors import RequestAttributes, labels_matching, selector_matches, webhook_matches

SEEDED = settings(derandomize=True, deadline=None, max_examples=150, database=None)
POD = RequestAttributes("CREATE", "", "v1", "pods")
keys, words = st.sampled_from("ab"), st.sampled_from(["true", "x", ""])
labels = st.dictionaries(keys, words)
expressions = st.fixed_dictionaries(
    {"key": keys, "operator": st.sampled_from(["In", "NotIn"]), "values": st.lists(words, min_size=1, max_size=3)}
) | st.fixed_dictionaries({"key": keys, "operator": st.sampled_from(["Exists", "DoesNotExist"])})
selectors = st.fixed_dictionaries(
    {}, optional={"matchLabels": labels, "matchExpressions": st.lists(expressions, max_size=4)}
)
EVERY_LABELLING = [
    {key: value for key, value in zip("ab", pair, strict=True) if value is not None}
    for pair in product([None, "true", "x", "", "other"], repeat=2)
]


@SEEDED
@given(selectors)
def test_labels_are_found_exactly_when_some_exist(selector):
    found = labels_matching(selector)
    assert (found is not None) == any(selector_matches(selector, item) for item in EVERY_LABELLING)
    assert found is None or selector_matches(selector, found)


@SEEDED
@given(expressions, labels)
def test_each_operator_is_the_opposite_of_its_twin(expression, given_labels):
    twin = {"In": "NotIn", "NotIn": "In", "Exists": "DoesNotExist", "DoesNotExist": "Exists"}[expression["operator"]]
    results = {
        selector_matches({"matchExpressions": [e]}, given_labels) for e in (expression, expression | {"operator": twin})
    }
    assert results == {True, False}


@SEEDED
@given(labels, labels)
def test_match_labels_is_a_subset_test(wanted, held):
    assert selector_matches({"matchLabels": wanted}, held) == (wanted.items() <= held.items())


@pytest.mark.parametrize(
    ("pattern", "takes"),
    [
        ("pods", [""]),
        ("*", [""]),
        ("pods/*", ["", "status"]),
        ("*/*", ["", "status"]),
        ("*/status", ["status"]),
        ("nodes", []),
    ],
)
def test_resource_wildcards(pattern, takes):
    spec = webhook(rules=[rule(pattern)])
    assert [item for item in ("", "status") if webhook_matches(spec, replace(POD, subresource=item))] == takes


@pytest.mark.parametrize(
    "change", [{"scope": "Cluster"}, {"operations": ["DELETE"]}, {"apiGroups": ["apps"]}, {"apiVersions": ["v2"]}]
)
def test_every_part_of_a_rule_must_match(change):
    assert webhook_matches(webhook(), POD)
    assert not webhook_matches(webhook(rules=[rule() | change]), POD)


def test_another_served_version_matches_unless_the_policy_is_exact():
    request, rules = replace(POD, other_versions=("v2",)), [rule(version="v2")]
    assert webhook_matches(webhook(rules=rules), request)
    assert not webhook_matches(webhook(rules=rules, matchPolicy="Exact"), request)


def test_a_namespace_selector_sees_namespaces_own_labels_and_ignores_other_cluster_kinds():
    spec = webhook(rules=[rule("*", "*")], namespaceSelector={"matchLabels": {"a": "x"}})
    namespace = replace(POD, resource="namespaces", namespaced=False)
    assert not webhook_matches(spec, replace(POD, labels={"a": "x"}))
    assert webhook_matches(spec, replace(POD, namespace_labels={"a": "x"}))
    assert not webhook_matches(spec, namespace)
    assert webhook_matches(spec, replace(namespace, labels={"a": "x"}))
    assert webhook_matches(spec, replace(namespace, resource="nodes"))
    assert not webhook_matches(spec, replace(namespace, group="admissionregistration.k8s.io", resource="any"))
