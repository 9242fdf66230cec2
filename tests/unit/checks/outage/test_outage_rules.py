"""What is refused or skipped while the server is down, and the patches that spare it."""

import pytest
from installs.faults import (
    BASE_INSTALL,
    EXCLUDE_NAMESPACES,
    EXTRA_FAULTS,
    add_document,
    add_webhook_field,
    match_resource,
)
from installs.inputs import INSTALLS
from unit.checks.replay import GATE, found, found_in, in_order, patched, phase, probe

from hookrace.core import phases

NODES = {"resource": "nodes", "user": "system:node:worker", "refused_by": GATE}
PODS = {"resource": "pods", "namespace": "kube-system", "refused_by": GATE}
IGNORE, MUTATING = ("Policy: Fail", "Policy: Ignore"), ("kind: Validating", "kind: Mutating")
EVERY_KIND = (("apiGroups: [acme.example]", "apiGroups: ['*']"), ("[widgets]", "['*']"))
TWO_REPLICAS = ("replicas: 1", "replicas: 2")
ORDINARY_PODS = (match_resource("pods"), add_webhook_field(EXCLUDE_NAMESPACES % "acme, kube-system"))


def in_outage(subject, *probes):
    return found_in(in_order(phase(phases.STOP), *probes), subject)


def test_a_webhook_that_matches_only_nodes_excludes_the_systems_users_and_keeps_guarding_nodes(tmp_path):
    subject = BASE_INSTALL.edited(match_resource("nodes", "UPDATE")).read(tmp_path)
    (finding,) = in_outage(subject, probe("system", **NODES))
    assert [sent.audience for sent in subject.install.probe_plan.probes] == ["system"]
    assert [(sent.audience, sent.resource) for sent in patched(subject, finding).install.probe_plan.probes] == [
        ("own", "nodes")
    ]


def test_an_administrators_request_is_no_finding_once_the_systems_users_are_excluded(tmp_path):
    subject, by_an_admin = (
        BASE_INSTALL.edited(match_resource("nodes", "DELETE")).read(tmp_path),
        probe("system", **NODES | {"user": ""}),
    )
    (finding,) = in_outage(subject, by_an_admin)
    assert in_outage(patched(subject, finding), by_an_admin) == []


@pytest.mark.parametrize(
    ("request_fields", "expression"),
    [
        (NODES, "!(request.resource.resource in ['nodes'])"),
        (NODES | {"user": "system:apiserver"}, "request.userInfo.username != 'system:apiserver'"),
    ],
)
def test_a_webhook_that_matches_every_kind_gets_a_match_condition(tmp_path, request_fields, expression):
    (finding,) = in_outage(BASE_INSTALL.edited(*EVERY_KIND).read(tmp_path), probe("system", **request_fields))
    assert [condition["expression"] for condition in finding.patch["webhooks"][0]["matchConditions"]] == [expression]


def test_each_webhook_is_changed_only_for_the_requests_that_it_matches(tmp_path):
    second = (INSTALLS / BASE_INSTALL.path).read_text().partition("webhooks:\n")[2].replace("gate.acme", "pods.acme")
    subject = BASE_INSTALL.edited(
        match_resource("nodes", "UPDATE"), ("", second.replace(*match_resource("pods")))
    ).read(tmp_path)
    for_pods = PODS | {"refused_by": "pods.acme.example", "aimed_at": ["validating/gate/pods.acme.example"]}
    (finding,) = in_outage(subject, probe("system", **NODES), probe("system", **for_pods))
    assert {webhook.pop("name"): list(webhook) for webhook in finding.patch["webhooks"]} == {
        GATE: ["matchConditions"],
        "pods.acme.example": ["namespaceSelector"],
    }


@pytest.mark.parametrize(("namespaces", "has_a_patch"), [("kube-system", False), ("kube-system, shop", True)])
def test_no_patch_excludes_the_only_namespace_that_a_webhook_matches(tmp_path, namespaces, has_a_patch):
    expression = f"{{key: kubernetes.io/metadata.name, operator: In, values: [{namespaces}]}}"
    install = BASE_INSTALL.edited(
        match_resource("pods"), add_webhook_field(f"namespaceSelector: {{matchExpressions: [{expression}]}}")
    )
    (finding,) = in_outage(install.read(tmp_path), probe("system", **PODS))
    assert (bool(finding.patch), bool(finding.proof)) == (has_a_patch, not has_a_patch)


@pytest.mark.parametrize(
    ("edits", "severity"),
    [
        ((MUTATING, *ORDINARY_PODS), "warning"),
        (ORDINARY_PODS, "info"),
        ((MUTATING,), "info"),
        ((MUTATING, match_resource("pods")), "info"),
        ((MUTATING, *ORDINARY_PODS, *EXTRA_FAULTS["bystanders"].control), "info"),
        (EVERY_KIND, "info"),
    ],
    ids=["injector", "validator", "own-kinds", "needs-ignore", "highly-available", "every-kind"],
)
def test_ignore_is_the_authors_choice_unless_a_drain_leaves_pods_unmodified_for_no_reason(tmp_path, edits, severity):
    (finding,) = in_outage(BASE_INSTALL.edited(IGNORE, *edits).read(tmp_path), probe("bystander", skipped=[GATE]))
    assert (finding.id, finding.severity) == ("silent-skip", severity)


@pytest.mark.parametrize(
    ("edits", "resource", "expected"),
    [
        ((match_resource("namespaces"),), "namespaces", "guards-own-kinds"),
        ((match_resource("services"),), "services", "blocks-bystanders"),
        (EVERY_KIND, "namespaces", "blocks-bystanders"),
    ],
)
def test_a_specialized_built_in_kind_that_the_rules_name_is_the_webhooks_own(tmp_path, edits, resource, expected):
    refused = probe("bystander", resource=resource, refused_by=GATE)
    (finding,) = in_outage(BASE_INSTALL.edited(*edits).read(tmp_path), refused)
    assert (finding.id, "blocks-bystanders:Deployment/acme/gate" in finding.every_key) == (expected, True)


def test_a_server_with_replicas_and_a_budget_may_block_bystanders():
    (finding,) = found("careful.outage")
    assert (finding.id, finding.severity, finding.server) == ("blocks-bystanders", "info", "Deployment tagger/tagger")


@pytest.mark.parametrize(("app", "unused", "severity"), [("gate", "", "info"), ("gait", "keep-one", "warning")])
def test_a_budget_that_selects_no_pod_is_named_and_does_not_count(tmp_path, app, unused, severity):
    budget = add_document(
        "apiVersion: policy/v1\nkind: PodDisruptionBudget\nmetadata: {name: keep-one, namespace: acme}\n"
        f"spec: {{maxUnavailable: 1, selector: {{matchLabels: {{app: {app}}}}}}}"
    )
    subject = BASE_INSTALL.edited(*ORDINARY_PODS, TWO_REPLICAS, budget).read(tmp_path)
    (finding,) = in_outage(subject, probe("bystander", resource="pods", refused_by=GATE))
    assert (subject.install.servers[0].lifecycle.unused_disruption_budget, finding.severity) == (unused, severity)


@pytest.mark.parametrize(("edits", "severity"), [((), "warning"), ((TWO_REPLICAS,), "info")])
def test_blocking_bystanders_is_a_warning_only_if_one_drain_can_stop_the_server(tmp_path, edits, severity):
    subject = BASE_INSTALL.edited(*ORDINARY_PODS, *edits).read(tmp_path)
    (finding,) = in_outage(subject, probe("bystander", resource="pods", refused_by=GATE))
    assert (finding.id, finding.severity) == ("blocks-bystanders", severity)
