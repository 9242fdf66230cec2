"""Nothing that was not tested reads as passed."""

import pytest
from installs.faults import BASE_INSTALL
from unit.checks.replay import (
    GATE_SERVER,
    GUARD_ANSWERED,
    found,
    ids_of,
    in_order,
    outcome_of,
    phase,
    subject_of,
    timeline_of,
    without,
)
from unit.samples import configuration, crd, obj, rule, service, webhook, workload

from hookrace.checks.findings import findings
from hookrace.checks.judging import judge_install_without_webhooks
from hookrace.core import events, phases

RBAC = "rbac.authorization.k8s.io/v1"


def role(name, *verbs, names=(), **fields):
    rules = [
        {
            "apiGroups": ["admissionregistration.k8s.io"],
            "resources": ["validatingwebhookconfigurations"],
            "verbs": list(verbs),
            "resourceNames": list(names),
        }
    ]
    return obj(RBAC, "ClusterRole", name, rules=rules, **fields)


def binding(name, account="other"):
    subjects = [{"kind": "ServiceAccount", "name": account, "namespace": "guard"}]
    return obj(RBAC, "ClusterRoleBinding", name, roleRef={"kind": "ClusterRole", "name": name}, subjects=subjects)


def second_workload(name="other", port="https"):
    spec = {"selector": {"app": name}, "ports": [{"name": port, "port": 443}]}
    return workload(name, pod={"serviceAccountName": "other"}), obj("v1", "Service", name, "guard", spec=spec)


@pytest.mark.parametrize(
    ("fields", "more"),
    [
        ({"rules": [rule("nodes/proxy", operations=["CONNECT"])]}, []),
        ({"matchConditions": [{"name": "real", "expression": "!request.dryRun"}]}, []),
        ({"rules": []}, [role("fills-them", "update")]),
        ({"rules": [rule("gadgets", "elsewhere.example")]}, []),
        ({"rules": [rule("gadgets", "example.com")]}, []),
        ({"rules": [rule("clustertrustbundles", "certificates.k8s.io", version="v1beta1")]}, []),
    ],
)
def test_a_webhook_that_a_request_could_match_but_no_probe_reaches_is_an_error(read_objects, fields, more):
    subject = read_objects(
        crd(), *more, service(), workload(), configuration(webhook(), webhook("missed.x.y", **fields))
    )
    (finding,) = findings([GUARD_ANSWERED], subject)
    assert (finding.id, finding.severity, finding.webhook) == ("not-exercised", "error", "missed.x.y")


def test_each_webhook_has_a_key_of_its_own(read_objects):
    missed = [webhook(f"{name}.example.com", rules=[rule("gadgets", f"{name}.example")]) for name in "ab"]
    subject = read_objects(service(), workload(), configuration(webhook(), *missed))
    assert [finding.key for finding in findings([GUARD_ANSWERED], subject)] == [
        f"not-exercised:Deployment/guard/guard:validating/guard/{name}.example.com" for name in "ab"
    ]


@pytest.mark.parametrize(
    ("more", "registers_webhooks"),
    [
        ([*second_workload(), role("a", "create"), binding("a")], True),
        (
            [
                *second_workload(),
                role("part", "create", metadata={"labels": {"of": "a"}}),
                obj(RBAC, "ClusterRole", "a", aggregationRule={"clusterRoleSelectors": [{"matchLabels": {"of": "a"}}]}),
                binding("a"),
            ],
            True,
        ),
        ([*second_workload(port="webhook"), binding("cluster-admin")], True),
        (
            [
                *second_workload(),
                role("a", "update"),
                binding("a"),
                obj("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "a"),
            ],
            True,
        ),
        ([*second_workload(), role("a", "update", "patch"), binding("a")], False),  # it fills in a caBundle
        ([*second_workload(), binding("cluster-admin")], False),
        ([*second_workload(), role("a", "*", names=["guard"]), binding("a")], False),
        ([*second_workload(), role("a", "create"), binding("a", "someone-else")], False),
        ([second_workload()[0], role("a", "create"), binding("a")], False),
    ],
)
def test_a_stand_in_for_a_workload_that_registers_webhooks_is_an_error(read_objects, more, registers_webhooks):
    account = obj("v1", "ServiceAccount", "other", "guard")
    shown = findings([GUARD_ANSWERED], read_objects(service(), workload(), configuration(), account, *more))
    expected = ["not-exercised:Deployment/guard/other:parked"] if registers_webhooks else []
    assert [finding.key for finding in shown] == expected


def test_a_situation_that_ends_for_no_known_reason_is_an_error():
    timeline = [*timeline_of("careful.uninstall"), events.DeadlineMissed(t=99, reason="uninstall")]
    (finding,) = findings([outcome_of(timeline, "uninstall")], subject_of("careful.uninstall"))
    assert (finding.key, finding.severity, finding.untested) == ("not-exercised:the/uninstall", "error", "uninstall")


def test_a_server_that_never_answers_gets_no_further_error_for_each_webhook():
    assert ids_of(findings([outcome_of(timeline_of("crashing"))], subject_of("crashing"))) == ["never-answers"]


def test_a_webhook_is_untested_only_if_no_situation_saw_a_call():
    unproved, proved = (
        outcome_of(without("careful.drain", "webhook-exercised")),
        outcome_of(timeline_of("careful.hang")),
    )
    subject = subject_of("careful.drain")
    assert set(ids_of(findings([unproved], subject))) == {"not-exercised"}
    assert findings([unproved, proved], subject) == []


def test_accepting_that_nothing_was_tested_hides_no_webhook_later(read_objects):
    subject = read_objects(service(), workload(), configuration())
    (nothing,) = findings([outcome_of([], "rotation").model_copy(update={"skipped": "no Certificate"})], subject)
    (unreached,) = findings([outcome_of(in_order(events.Action()), "drain")], subject)
    assert (nothing.untested, nothing.key in unreached.every_key) == ("any webhook", False)


def test_an_uninstall_that_hangs_with_no_refusal_is_not_blamed_on_the_webhook():
    shown = found("widgets.uninstall", without("widgets.uninstall", "admission", "delete-refused"))
    assert [(finding.id, finding.untested) for finding in shown if finding.evidence] == [("not-exercised", "uninstall")]


@pytest.mark.parametrize(
    ("reason", "more", "key"),
    [
        ("ready", [], "not-exercised:the/upgrade"),
        ("rejected", [events.ObjectRejected(error="no", **GATE_SERVER)], "install-fails:Deployment/gate:acme"),
    ],
)
def test_an_earlier_release_that_does_not_come_up_is_one_error(tmp_path, reason, more, key):
    timeline = in_order(phase(phases.EARLIER_RELEASE), *more, events.DeadlineMissed(reason=reason))
    assert [finding.key for finding in findings([outcome_of(timeline, "upgrade")], BASE_INSTALL.read(tmp_path))] == [
        key
    ]


@pytest.mark.parametrize(
    ("timeline", "key"),
    [
        ([events.ReleaseUp()], "not-exercised:all"),
        ([events.DeadlineMissed(reason="ready", **GATE_SERVER)], "never-answers:Deployment/acme/gate"),
    ],
)
def test_an_input_that_registers_no_webhook_is_an_error(tmp_path, timeline, key):
    judged = judge_install_without_webhooks(outcome_of(in_order(*timeline)), BASE_INSTALL.read(tmp_path))
    assert [(judgement.key, judgement.severity, judgement.basis) for judgement in judged.judgements] == [
        (key, "error", "observed")
    ]
