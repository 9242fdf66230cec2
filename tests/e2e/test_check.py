"""A whole `hookrace check` through the command line, on an install with many faults."""

import re
from pathlib import Path

import pytest
from e2e.machine import Machine
from e2e.outcome_queries import events, reused_the_install
from installs.faults import HARDENED_INSTALL
from installs.inputs import INSTALLS

from hookrace.checks import shards
from hookrace.machine import cache

MANIFESTS = INSTALLS / "manifests"
WIDGETS = (MANIFESTS / "widgets.yaml").read_text()


def ids_and_webhooks(result):
    return {(finding.id, finding.webhook) for finding in result.findings}


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    machine = Machine(tmp_path_factory.mktemp("check"), cache.root())
    yield machine
    machine.stop_runs()


@pytest.fixture(scope="module")
def widgets_check(machine):
    return machine.hookrace("check", MANIFESTS / "widgets.yaml", env={"GITHUB_ACTIONS": "true"})


def test_the_wait_ends_early_for_a_server_that_blocks_its_own_pods(widgets_check):
    (outage,) = [
        outcome for outcome in widgets_check.expect_exit(1).result.variants if outcome.params["situation"] == "outage"
    ]
    (missed,) = [event for event in outage.timeline if event.kind == "deadline-missed"]
    assert (missed.data["reason"], missed.data["waited"]) == ("server-pod", 0)


def test_each_fault_is_reported_with_its_webhook_and_line(widgets_check):
    run = widgets_check.expect_exit(1)
    assert ids_and_webhooks(run.result) == {
        ("ready-too-early", "pods.example.com"),
        ("guards-own-kinds", "widgets.example.com"),
        ("install-fails", "CustomResourceDefinition/widgets.example.com"),
        ("install-race", "pods.example.com"),
        ("self-deadlock", "pods.example.com"),
        ("blocks-system", "pods.example.com"),
        ("blocks-bystanders", "pods.example.com"),
        ("silent-skip", "maps.example.com"),
        ("selector-conflict", "maps.example.com"),
        ("stuck-uninstall", "precious.example.com"),
        ("orphaned-webhook", "pods.example.com"),
        ("not-exercised", "never.example.com"),
        ("missing-object", "Secret widgets/webhook-cert"),
    }
    assert {
        finding.server for finding in run.result.findings if finding.id not in ("missing-object", "install-fails")
    } == {"Deployment widgets/webhook"}
    by_id = {finding.id: finding for finding in run.result.findings}
    assert sorted(finding.id for finding in run.result.findings if finding.severity == "error") == [
        "install-fails",
        "install-race",
        "missing-object",
        "not-exercised",
        "self-deadlock",
        "stuck-uninstall",
    ]
    assert WIDGETS.splitlines()[by_id["self-deadlock"].line - 1] == "  - name: pods.example.com"
    assert by_id["self-deadlock"].replay.endswith("widgets.yaml --only outage")
    assert re.search(r"calls failed for [\d.]+ m?s", by_id["ready-too-early"].summary)
    assert by_id["ready-too-early"].assumption and not by_id["self-deadlock"].assumption
    assert by_id["install-race"].webhooks == ["pods.example.com", "widgets.example.com"]
    assert by_id["selector-conflict"].severity == by_id["orphaned-webhook"].severity == "info"
    may_lack_evidence = ("not-exercised", "missing-object", "install-fails")
    assert all(finding.evidence for finding in run.result.findings if finding.id not in may_lack_evidence)
    assert re.search(r"^  skipped +node-loss ", run.output, re.MULTILINE)
    assert re.search(r"^::error .*widgets\.yaml,line=\d+", run.output, re.MULTILINE)


def test_clusters_are_reused_and_no_situation_counts_an_earlier_situations_pods(widgets_check):
    variants = [outcome for outcome in widgets_check.expect_exit(1).result.variants if not outcome.skipped]
    pods = [{pod.subject for pod in events(outcome, "pod-created", "webhook") if pod.t >= 0} for outcome in variants]
    reusing = [outcome for outcome in variants if reused_the_install(outcome)]
    skipped = [outcome.params["situation"] for outcome in widgets_check.result.variants if outcome.skipped]
    assert (sorted(skipped), len(reusing) >= 3) == (["mutation", "node-loss"], True)
    assert len(set().union(*pods)) == sum(map(len, pods))


def test_a_webhook_that_no_probe_reaches_is_not_reported_as_exercised(widgets_check):
    coverage = widgets_check.expect_exit(1).result.check.webhooks
    assert [webhook.name for webhook in coverage if not webhook.exercised] == ["never.example.com"]


def test_the_pytest_fixture_takes_the_commands_options(hookrace_check, tmp_path):
    first, _, second = (
        (INSTALLS / HARDENED_INSTALL.path).read_text().replace("admissions.enforcer/", "").rpartition("---\n")
    )
    (tmp_path / "first.yaml").write_text(first)
    (tmp_path / "second.yaml").write_text(second)
    result = hookrace_check(tmp_path / "first.yaml", then=[tmp_path / "second.yaml"], only=["enforcer"], platform="aks")
    assert [(finding.id, finding.severity, Path(finding.file).name) for finding in result.findings] == [
        ("selector-conflict", "warning", "second.yaml")
    ]
    assert "--then" in result.findings[0].replay


def test_verbose_times_cover_every_situation_that_ran(widgets_check):
    result = widgets_check.expect_exit(1).result
    situations = [outcome.params["situation"] for outcome in result.variants if not outcome.skipped]
    assert [name for name in situations if not any(name in span.name for span in result.spans)] == []
    assert result.spans[0].name == "reading the input"
    assert all(span.start + span.seconds <= result.wall_seconds + 0.2 for span in result.spans)


@pytest.mark.long
def test_merged_shards_give_the_findings_of_the_whole_check(widgets_check, machine):
    whole = widgets_check.expect_exit(1).result
    parts = [machine.hookrace("check", MANIFESTS / "widgets.yaml", "--fail-on=never", f"--shard={n}/2") for n in (1, 2)]
    results = [shard.expect_exit(0).result for shard in parts]
    assert any(ids_and_webhooks(result) != ids_and_webhooks(whole) for result in results)
    expected = sorted((finding.key, finding.severity) for finding in whole.findings)
    for order in (results, results[::-1]):  # one shard may happen to get every finding
        assert sorted((finding.key, finding.severity) for finding in shards.merge_shards(order).findings) == expected
