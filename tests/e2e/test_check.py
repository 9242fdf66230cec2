import re
from pathlib import Path

import pytest
from e2e import kopf_image
from e2e.machine import Machine

from hookrace.machine import cache

MANIFESTS = Path(__file__).with_name("manifests")
WIDGETS = (MANIFESTS / "widgets.yaml").read_text()


def found(result):
    return {(each.id, each.webhook) for each in result.findings}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Started together, since each mostly waits."""
    folder = tmp_path_factory.mktemp("check")
    machine, image = Machine(folder, cache.root()), kopf_image.build(folder)
    flawed = machine.hookrace("check", MANIFESTS / "widgets.yaml", env={"GITHUB_ACTIONS": "true"})
    careful = (MANIFESTS / "kopf.yaml").read_bytes()
    only = "--only=cold-start,rollout,outage,enforcer,uninstall"
    yield flawed, machine.hookrace("check", "-", "--namespace=operators", f"--image={image}", only, stdin=careful)
    machine.stop_runs()


def test_each_flaw_is_found_where_it_is(runs):
    run = runs[0].ends_with(1)
    assert found(run.result) >= {
        ("install-race", "widgets.example.com"),
        ("install-race", "pods.example.com"),
        ("self-deadlock", "pods.example.com"),
        ("blocks-system", "pods.example.com"),
        ("blocks-bystanders", "pods.example.com"),
        ("silent-skip", "maps.example.com"),
        ("guards-own-kinds", "widgets.example.com"),
        ("selector-conflict", "maps.example.com"),
        ("stuck-uninstall", "precious.example.com"),
    }
    by_id = {each.id: each for each in run.result.findings}
    assert [each.id for each in run.result.findings if each.severity == "error"] == ["self-deadlock", "stuck-uninstall"]
    assert WIDGETS.splitlines()[by_id["self-deadlock"].line - 1] == "  - name: pods.example.com"
    assert by_id["self-deadlock"].replay.endswith("widgets.yaml --only outage")
    assert re.search(r"\d+ of \d+ calls", by_id["rollout-gap"].summary)
    assert (
        by_id["rollout-gap"].assumption and by_id["rotation-gap"].assumption and not by_id["self-deadlock"].assumption
    )
    assert all(each.evidence for each in run.result.findings)
    assert re.search(r"^::error .*widgets\.yaml,line=\d+", run.output, re.MULTILINE)


def test_a_webhook_that_no_probe_reaches_is_not_passed(runs):
    coverage = runs[0].ends_with(1).result.check.webhooks
    assert [each.name for each in coverage if not each.exercised] == ["never.example.com"]


def test_the_suggested_fix_clears_the_deadlock(runs, hookrace_check, tmp_path):
    (deadlock,) = [each for each in runs[0].ends_with(1).result.findings if each.id == "self-deadlock"]
    fixed = tmp_path / "fixed.yaml"
    fixed.write_text(WIDGETS.replace("    # FIX", "    " + re.search(r"namespaceSelector: \{.*\}", deadlock.fix)[0]))
    result = hookrace_check(fixed, only=["outage"])
    assert ("blocks-system", "pods.example.com") in found(result)
    assert [each for each in result.findings if each.severity == "error"] == []
    assert result.variants[-1].rollout.complete


def test_servers_that_are_no_deployment(hookrace_check):
    probes = [MANIFESTS / "servers-probe.yaml"]
    result = hookrace_check(MANIFESTS / "servers.yaml", only=["rollout", "outage"], namespace="servers", probes=probes)
    assert found(result) >= {
        ("rollout-gap", "stateful.example.com"),
        ("rollout-gap", "daemon.example.com"),
        ("blocks-bystanders", "stateful.example.com"),
        ("silent-skip", "daemon.example.com"),
        ("blocks-bystanders", "elsewhere.example.com"),
    }
    assert [each for each in result.findings if each.severity == "error"] == []
    fixes = {each.webhook: each.fix for each in result.findings if each.id == "rollout-gap"}
    assert "two replicas" in fixes["stateful.example.com"] and "maxSurge" in fixes["daemon.example.com"]
    assert [each.exercised for each in result.check.webhooks] == [True] * 3
    assert "servers-probe.yaml:1" in result.check.webhooks[-1].detail


def test_a_careful_install_of_someone_elses_server_raises_no_alarm(runs):
    result = runs[1].ends_with(0).result
    assert found(result) == {("guards-own-kinds", "maps.example.com")}
    assert [each.exercised for each in result.check.webhooks] == [True]
    rollout = next(each for each in result.variants if each.params["situation"] == "rollout")
    assert next(each.data["sent"] for each in rollout.timeline if each.kind == "steady-ended") > 10
    assert any("kopf judged" in text for each in result.variants for text in each.files.values())
