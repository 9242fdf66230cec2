import re
from pathlib import Path

import pytest
from e2e import kopf_image
from e2e.machine import Machine
from e2e.reading import attempts, diagnosis, events, when

from hookrace.machine import cache

MANIFESTS = Path(__file__).with_name("manifests")
WIDGETS = (MANIFESTS / "widgets.yaml").read_text()


def found(result):
    return {(each.id, each.webhook) for each in result.findings}


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    return kopf_image.build(tmp_path_factory.mktemp("kopf"))


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    made = Machine(tmp_path_factory.mktemp("check"), cache.root())
    yield made
    made.stop_runs()


@pytest.fixture(scope="module")
def runs(machine, image):
    """Started together, since each mostly waits."""
    flawed = machine.hookrace("check", MANIFESTS / "widgets.yaml", env={"GITHUB_ACTIONS": "true"})
    careful = (MANIFESTS / "kopf.yaml").read_bytes()
    only = "--only=rollout,outage,enforcer"
    return flawed, machine.hookrace("check", "-", "--namespace=operators", f"--image={image}", only, stdin=careful)


def test_each_flaw_is_found_where_it_is(runs):
    run = runs[0].ends_with(1)
    assert found(run.result) == {
        ("rollout-gap", "pods.example.com"),
        ("rotation-gap", "pods.example.com"),
        ("guards-own-kinds", "precious.example.com"),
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


def test_no_situation_meets_the_pods_of_another(runs):
    """So none depends on another, and none counts another's restarts."""
    variants = runs[0].ends_with(1).result.variants
    pods = [{each.subject for each in events(outcome, "pod-created", "webhook")} for outcome in variants]
    assert (len(pods), all(pods)) == (6, True)
    assert len(set().union(*pods)) == sum(map(len, pods))


def test_a_webhook_that_no_probe_reaches_is_not_passed(runs):
    coverage = runs[0].ends_with(1).result.check.webhooks
    assert [each.name for each in coverage if not each.exercised] == ["never.example.com"]


def test_the_suggested_fix_clears_the_deadlock(runs, hookrace_check, tmp_path):
    (deadlock,) = [each for each in runs[0].ends_with(1).result.findings if each.id == "self-deadlock"]
    fixed = tmp_path / "fixed.yaml"
    fixed.write_text(WIDGETS.replace("    # FIX", "    " + re.search(r"namespaceSelector: \{.*\}", deadlock.fix)[0]))
    result = hookrace_check(fixed, only=["outage"])
    of_the_outage = {(each.id, each.webhook) for each in runs[0].result.findings if each.variant == "check/outage"}
    assert found(result) == of_the_outage - {("self-deadlock", "pods.example.com")}
    assert result.variants[-1].rollout.complete


def test_unusual_servers(hookrace_check):
    probes = [MANIFESTS / "servers-probe.yaml"]
    result = hookrace_check(MANIFESTS / "servers.yaml", only=["rollout", "outage"], namespace="servers", probes=probes)
    assert found(result) == {
        *(("rollout-gap", f"{each}.example.com") for each in ("east", "west")),
        *(("blocks-bystanders", f"{each}.example.com") for each in ("east", "west")),
        ("rollout-gap", "stateful.example.com"),
        ("rollout-gap", "daemon.example.com"),
        ("blocks-bystanders", "stateful.example.com"),
        ("silent-skip", "daemon.example.com"),
        ("blocks-bystanders", "elsewhere.example.com"),
    }
    assert [each for each in result.findings if each.severity == "error"] == []
    fixes = {each.webhook: each.fix for each in result.findings if each.id == "rollout-gap"}
    assert "two replicas" in fixes["stateful.example.com"] and "maxSurge" in fixes["daemon.example.com"]
    assert [each.exercised for each in result.check.webhooks] == [True] * 5
    assert "servers-probe.yaml:1" in result.check.webhooks[-1].detail


def test_a_careful_install_of_someone_elses_server_raises_no_alarm(runs):
    result = runs[1].ends_with(0).result
    assert found(result) == {("guards-own-kinds", "maps.example.com")}
    assert [each.exercised for each in result.check.webhooks] == [True]
    rollout = next(each for each in result.variants if each.params["situation"] == "rollout")
    assert next(each.data["sent"] for each in rollout.timeline if each.kind == "steady-ended") > 10
    assert any("kopf judged" in text for each in result.variants for text in each.files.values())


@pytest.mark.long
def test_it_raises_none_as_it_comes_and_goes_either(machine, image):
    options = ("--namespace=operators", f"--image={image}", "--only=cold-start,uninstall")
    result = machine.hookrace("check", MANIFESTS / "kopf.yaml", *options).ends_with(0).result
    assert found(result) == set()
    assert [each.exercised for each in result.check.webhooks] == [True]


@pytest.mark.long
def test_the_matrix_on_someone_elses_server(machine, image):
    values = ("ordering=register-first,verified", "startup_delay=4", "cert_lag=3")
    install = (f"--install={MANIFESTS / 'kopf.yaml'}", "--namespace=operators", f"--image={image}")
    run = machine.hookrace("run", "startup-matrix", *install, *(f"--set={each}" for each in values)).ends_with(0)
    assert re.match(r"This install cannot share a cluster: .* about \d+ min.\n\[\.+\] 0/4\n", run.output)
    outcomes = {(each.params["failure_policy"], each.params["ordering"]): each for each in run.result.variants}
    refused, failed_open = outcomes["Fail", "register-first"], outcomes["Ignore", "register-first"]
    assert (refused.verdict, refused.admission.rejected) == ("delayed", len(attempts(refused, "refused")))
    assert (failed_open.verdict, failed_open.requests.failed_open, failed_open.admission.rejected) == ("degraded", 1, 0)
    assert any("kopf judged workload" in text for text in refused.files.values())
    for policy in ("Fail", "Ignore"):
        verified = outcomes[policy, "verified"]
        assert diagnosis(verified) == ("healthy", None)
        assert 7 <= verified.rollout.webhook_seconds <= when(verified, "webhook-exercised") + 0.1
