"""Nothing that was not tested is green. tests/e2e/test_untested.py has the real runs."""

import base64
import io
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest
from unit.checks.test_findings import subject_of, timeline_of, without
from unit.report import samples
from unit.samples import configuration, crd, obj, rule, service, text_of, webhook, workload

from hookrace import Subject
from hookrace.analysis.coverage import coverage
from hookrace.analysis.judge import judge
from hookrace.checks.findings import findings
from hookrace.checks.pipeline import mark_accepted
from hookrace.checks.variants import choose, run_check, variants_of
from hookrace.cli.shared_options import exit_status
from hookrace.cluster.settings import Settings
from hookrace.core import events
from hookrace.core.config import Options
from hookrace.core.result import Check, Result
from hookrace.report import junit, markdown
from hookrace.report.terminal import print_result
from hookrace.runner.session import Session
from hookrace.stand_ins.pki import Authority

RBAC = "rbac.authorization.k8s.io/v1"
CONTRADICTORY = {"matchLabels": {"a": "b"}, "matchExpressions": [{"key": "a", "operator": "DoesNotExist"}]}


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def read(*objects):
        """Each server has its certificate in its image, so that the install lacks nothing."""
        objects = deepcopy(objects)
        for entry in (entry for one in objects for entry in one.get("webhooks", [])):
            entry["clientConfig"]["caBundle"] = base64.b64encode(Authority().pem).decode()
        Path("install.yaml").write_text(text_of(*objects))
        return Subject.read("install.yaml")

    return read


def ran(situation, timeline):
    return judge(timeline).model_copy(update={"id": situation, "scenario": "check", "params": {"situation": situation}})


def answered():
    key = "validating/guard/guard.example.com"
    return ran("cold-start", [events.WebhookExercised(t=0, key=key, label="create Pod").as_event()])


def result_of(subject, *outcomes, accepted=()):
    check = Check(webhooks=coverage(outcomes, subject), situations=["cold-start", "drain", "uninstall"])
    result = Result(variants=list(outcomes), findings=findings(outcomes, subject), check=check, fail_on="error")
    mark_accepted(result, Options.model_validate({"accepted": [{"key": each, "reason": "known"} for each in accepted]}))
    return result


def printed(result):
    print_result(result, Path("out"), file := io.StringIO())
    return file.getvalue()


def junit_cases(result):
    cases = ElementTree.fromstring(junit.render(result)).iter("testcase")
    return {each.get("name"): next((one.tag for one in each if one.tag != "system-out"), "passed") for each in cases}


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


def bound(name, account="other"):
    subjects = [{"kind": "ServiceAccount", "name": account, "namespace": "guard"}]
    return obj(RBAC, "ClusterRoleBinding", name, roleRef={"kind": "ClusterRole", "name": name}, subjects=subjects)


def other(name="other", port="https"):
    spec = {"selector": {"app": name}, "ports": [{"name": port, "port": 443}]}
    return workload(name, pod={"serviceAccountName": "other"}), obj("v1", "Service", name, "guard", spec=spec)


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"rules": []}, "it has no rules"),
        ({"rules": [rule("widgets", "example.com", version="v2")]}, "not served: v2, while widgets has v1, v1beta1"),
        ({"rules": [rule("deployments", "apps", version="v1beta1")]}, "not served: v1beta1"),
        ({"rules": [rule("pod")]}, "pod, which the core group does not have (but has pods)"),
        ({"rules": [rule("Pods")]}, "but has pods"),
        ({"rules": [rule("deployments")]}, "which the core group does not have"),
        ({"rules": [rule("deployments", "extensions")]}, "which extensions does not have"),
        ({"rules": [rule("widget", "example.com")]}, "(but has widgets)"),
        ({"rules": [rule() | {"scope": "Cluster"}]}, "the scope Cluster"),
        ({"rules": [rule("configmaps", operations=["CONNECT"])]}, "CONNECT"),
        ({"rules": [rule("*", "admissionregistration.k8s.io")]}, "never sends"),
        ({"objectSelector": CONTRADICTORY}, "objectSelector contradicts"),
        ({"namespaceSelector": CONTRADICTORY}, "namespaceSelector contradicts"),
    ],
)
def test_a_webhook_that_can_match_nothing_is_a_warning_and_alone_an_error_too(read, fields, words):
    dead = webhook("dead.example.com", **fields)
    (found,) = findings([answered()], read(crd(), service(), workload(), configuration(webhook(), dead)))
    assert (found.id, found.severity, found.webhook) == ("matches-nothing", "warning", "dead.example.com")
    assert words in found.summary
    alone = findings([answered()], read(crd(), service(), workload(), configuration(dead)))
    assert [(each.id, each.severity) for each in alone] == [("not-exercised", "error"), ("matches-nothing", "warning")]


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
def test_one_that_a_request_could_match_but_no_probe_reached_is_an_error(read, fields, more):
    missed = webhook("missed.example.com", **fields)
    result = result_of(read(crd(), *more, service(), workload(), configuration(webhook(), missed)), answered())
    assert [(each.id, each.severity, each.webhook) for each in result.findings] == [
        ("not-exercised", "error", "missed.example.com")
    ]
    assert printed(result).splitlines()[-1].startswith("Not tested: missed.example.com (not reached); drain, uninstall")


def test_each_is_accepted_alone_and_is_then_no_passing_case(read):
    missed = [webhook(f"{each}.example.com", rules=[rule("gadgets", f"{each}.example")]) for each in "ab"]
    subject = read(service(), workload(), configuration(webhook(), *missed))
    first, second = (each.key for each in result_of(subject, answered()).findings)
    one, both = (result_of(subject, answered(), accepted=keys) for keys in ([first], [first, second]))
    assert (exit_status(one), exit_status(both)) == (1, 0)
    assert junit_cases(one) == {first: "skipped", second: "failure", "cold-start": "passed"}
    for text in (printed(both).splitlines()[-1], markdown.render(both).replace("\\", "")):
        assert "Not tested: a.example.com, b.example.com (not reached)" in text


@pytest.mark.parametrize(
    ("more", "is_parked"),
    [
        ([*other(), role("a", "create"), bound("a")], True),
        (
            [
                *other(),
                role("part", "create", metadata={"labels": {"of": "a"}}),
                obj(RBAC, "ClusterRole", "a", aggregationRule={"clusterRoleSelectors": [{"matchLabels": {"of": "a"}}]}),
                bound("a"),
            ],
            True,
        ),
        ([*other(port="webhook"), bound("cluster-admin")], True),
        (
            [
                *other(),
                role("a", "update"),
                bound("a"),
                obj("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "a"),
            ],
            True,
        ),
        ([*other(), role("a", "update", "patch"), bound("a")], False),  # it fills in a caBundle
        ([*other(), bound("cluster-admin")], False),
        ([*other(), role("a", "*", names=["guard"]), bound("a")], False),
        ([*other(), role("a", "create"), bound("a", "someone-else")], False),
        ([other()[0], role("a", "create"), bound("a")], False),
    ],
)
def test_a_workload_that_registers_its_own_webhooks_is_not_parked_in_silence(read, more, is_parked):
    account = obj("v1", "ServiceAccount", "other", "guard")
    result = result_of(read(service(), workload(), configuration(), account, *more), answered())
    expected = [("not-exercised", "error", "Deployment guard/other")] if is_parked else []
    assert [(each.id, each.severity, each.server) for each in result.findings] == expected
    assert ("Deployment guard/other (its stand-in only idled)" in printed(result).splitlines()[-1]) == is_parked


@pytest.mark.parametrize(("host", "is_parked"), [("guard.guard.svc:443", True), ("far.invalid", False)])
def test_nor_is_one_that_a_webhook_calls_by_url(read, host, is_parked):
    subject = read(service(), workload(), configuration(webhook(clientConfig={"url": f"https://{host}/check"})))
    assert bool(subject.files.parked_servers) == is_parked


def test_a_situation_that_ends_for_no_known_reason_is_an_error_and_no_passing_case():
    subject, timeline = subject_of("careful.uninstall"), timeline_of("careful.uninstall")
    missed = events.DeadlineMissed(t=99, reason="uninstall", text="waited in vain").as_event()
    assert junit_cases(result_of(subject, ran("uninstall", timeline))) == {"uninstall": "passed"}
    result = result_of(subject, stuck := ran("uninstall", [*timeline, missed]))
    (found,) = result.findings
    assert (found.id, found.severity, junit_cases(result)) == ("not-exercised", "error", {"uninstall": "failure"})
    accepted = result_of(subject, stuck, accepted=[found.key])
    assert (exit_status(accepted), junit_cases(accepted)) == (0, {"uninstall": "skipped"})
    assert "uninstall (did not finish)" in printed(accepted).splitlines()[-1]


def test_a_server_that_never_answers_has_one_error_and_not_one_more_for_each_webhook():
    assert [each.id for each in findings([ran("cold-start", timeline_of("crashing"))], subject_of("crashing"))] == [
        "never-answers"
    ]
    never_asked = ran("drain", without("careful.drain", "webhook-exercised"))
    assert {each.id for each in findings([never_asked], subject_of("careful.drain"))} == {"not-exercised"}


def test_only_a_skipped_situation_is_an_error_that_says_why(read):
    with Session(Settings()) as session:
        result = run_check(read(service(), workload(), configuration()), choose(["rotation"]), session)
    (found,) = result.findings
    assert (found.severity, "--probe" in found.fix) == ("error", False)
    assert "rotation was skipped, because no Certificate" in found.summary


def test_accepting_that_nothing_was_tested_hides_no_webhook_later(read):
    subject = read(service(), workload(), configuration())
    (nothing,) = findings([ran("rotation", []).model_copy(update={"skipped": "no Certificate"})], subject)
    unreached = ran("drain", [events.Action(t=0).as_event()])
    assert exit_status(result_of(subject, unreached, accepted=[nothing.key])) == 1


def test_a_rejected_object_is_reported_whatever_its_name(read):
    rejected = ran("drain", [events.ObjectRejected(t=0, subject="ClusterRole/acme:all", error="no").as_event()])
    found = findings([answered(), rejected], read(service(), workload(), configuration()))
    assert [each.key for each in found] == ["install-fails:ClusterRole/acme:all"]


def test_a_run_of_scenarios_ends_with_what_it_skipped_if_anything():
    ok, skipped = samples.outcome("healthy"), samples.outcome("healthy", {"startup_delay": 1}, skipped="no issuer")
    assert "Not tested" not in printed(Result(variants=[ok]))
    assert printed(Result(variants=[ok, skipped])).splitlines()[-1] == "Not tested: 1 variant (skipped)."


@pytest.mark.parametrize(("platform", "severity"), [([], "info"), (["gke"], "info"), (["gke", "aks"], "warning")])
def test_the_replay_of_a_selector_conflict_keeps_its_severity(platform, severity):
    subject = replace(subject_of("widgets.enforcer"), platforms=choose(platform=platform).platforms)
    words = next(each for each in variants_of(subject, choose()) if "enforcer" in each.id).command.split()
    again = choose(["enforcer"], [words[at + 1] for at, each in enumerate(words) if each == "--platform"])
    found = findings([ran("enforcer", timeline_of("widgets.enforcer"))], replace(subject, platforms=again.platforms))
    assert [each.severity for each in found if each.id == "selector-conflict"] == [severity]
