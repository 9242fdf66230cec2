import re
from pathlib import Path

import pytest
from e2e.machine import Machine
from e2e.outcome_queries import events, reused_the_install
from installs.faults import CAREFUL
from installs.inputs import INSTALLS

from hookrace.checks import shards
from hookrace.machine import cache

MANIFESTS = INSTALLS / "manifests"
WIDGETS = (MANIFESTS / "widgets.yaml").read_text()


def found(result):
    return {(each.id, each.webhook) for each in result.findings}


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    made = Machine(tmp_path_factory.mktemp("check"), cache.root())
    yield made
    made.stop_runs()


@pytest.fixture(scope="module")
def flawed(machine):
    return machine.hookrace("check", MANIFESTS / "widgets.yaml", env={"GITHUB_ACTIONS": "true"})


def test_a_server_that_locks_itself_out_is_not_waited_for_to_the_end(flawed):
    (outage,) = [each for each in flawed.ends_with(1).result.variants if each.params["situation"] == "outage"]
    (ended,) = [each for each in outage.timeline if each.kind == "deadline-missed"]
    assert (ended.data["reason"], ended.data["waited"]) == ("server-pod", 0)


def test_each_flaw_is_found_where_it_is(flawed):
    run = flawed.ends_with(1)
    assert found(run.result) == {
        ("ready-too-early", "pods.example.com"),
        ("guards-own-kinds", "widgets.example.com"),
        ("install-fails", "CustomResourceDefinition/widgets.example.com"),
        ("install-race", "pods.example.com"),
        ("self-deadlock", "pods.example.com"),
        ("blocks-system", "pods.example.com"),
        ("blocks-bystanders", "pods.example.com"),
        ("blocked-by-firewall", "pods.example.com"),
        ("silent-skip", "maps.example.com"),
        ("selector-conflict", "maps.example.com"),
        ("stuck-uninstall", "precious.example.com"),
        ("not-exercised", "never.example.com"),
        ("missing-object", "Secret widgets/webhook-cert"),
    }
    assert {each.server for each in run.result.findings if each.id not in ("missing-object", "install-fails")} == {
        "Deployment widgets/webhook"
    }
    by_id = {each.id: each for each in run.result.findings}
    assert sorted(each.id for each in run.result.findings if each.severity == "error") == [
        "install-fails",
        "install-race",
        "missing-object",
        "not-exercised",
        "self-deadlock",
        "stuck-uninstall",
    ]
    assert WIDGETS.splitlines()[by_id["self-deadlock"].line - 1] == "  - name: pods.example.com"
    assert by_id["self-deadlock"].replay.endswith("widgets.yaml --only outage")
    assert re.search(r"\d+ of \d+", by_id["ready-too-early"].summary)
    assert by_id["ready-too-early"].assumption and not by_id["self-deadlock"].assumption
    assert by_id["install-race"].webhooks == ["pods.example.com", "widgets.example.com"]
    assert by_id["selector-conflict"].severity == "info"
    may_be_read = ("not-exercised", "missing-object", "install-fails")
    assert all(each.evidence for each in run.result.findings if each.id not in may_be_read)
    assert any("rotation" in note and "Certificate" in note for note in run.result.check.notes)
    assert re.search(r"^::error .*widgets\.yaml,line=\d+", run.output, re.MULTILINE)


def test_a_cluster_is_handed_on_and_no_situation_counts_the_pods_of_the_one_before(flawed):
    variants = [each for each in flawed.ends_with(1).result.variants if not each.skipped]
    pods = [{each.subject for each in events(outcome, "pod-created", "webhook") if each.t >= 0} for outcome in variants]
    handed = [each for each in variants if reused_the_install(each)]
    assert (len(variants), len(handed) >= 3) == (11, True)
    assert len(set().union(*pods)) == sum(map(len, pods))


def test_a_webhook_that_no_probe_reaches_is_not_passed(flawed):
    coverage = flawed.ends_with(1).result.check.webhooks
    assert [each.name for each in coverage if not each.exercised] == ["never.example.com"]


def test_the_fixture_takes_what_the_command_does(hookrace_check, tmp_path):
    first, _, second = (INSTALLS / CAREFUL.path).read_text().replace("admissions.enforcer/", "").rpartition("---\n")
    (tmp_path / "first.yaml").write_text(first)
    (tmp_path / "second.yaml").write_text(second)
    result = hookrace_check(tmp_path / "first.yaml", then=[tmp_path / "second.yaml"], only=["enforcer"], platform="aks")
    assert [(each.id, each.severity, Path(each.file).name) for each in result.findings] == [
        ("selector-conflict", "warning", "second.yaml")
    ]
    assert "--then" in result.findings[0].replay


def test_verbose_times_cover_every_situation_that_ran(flawed):
    result = flawed.ends_with(1).result
    ran = [each.params["situation"] for each in result.variants if not each.skipped]
    assert [name for name in ran if not any(name in each.name for each in result.spans)] == []
    assert result.spans[0].name == "reading the input"
    assert all(each.start + each.seconds <= result.wall_seconds + 0.2 for each in result.spans)


@pytest.mark.long
def test_merged_shards_find_what_the_whole_does(flawed, machine):
    whole = flawed.ends_with(1).result
    parts = [machine.hookrace("check", MANIFESTS / "widgets.yaml", "--fail-on=never", f"--shard={n}/2") for n in (1, 2)]
    results = [each.ends_with(0).result for each in parts]
    assert any(found(each) != found(whole) for each in results)
    expected = sorted((each.key, each.severity) for each in whole.findings)
    for order in (results, results[::-1]):  # the deal may give one shard every finding
        assert sorted((each.key, each.severity) for each in shards.merge_shards(order).findings) == expected
