import re
from pathlib import Path

import pytest
from e2e import kopf_image
from e2e.faults import CAREFUL
from e2e.machine import Machine
from e2e.reading import attempts, diagnosis, events, when
from e2e.together import HERE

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
        ("ready-too-early", "pods.example.com"),
        ("guards-own-kinds", "widgets.example.com"),
        ("install-race", "pods.example.com"),
        ("self-deadlock", "pods.example.com"),
        ("blocks-system", "pods.example.com"),
        ("blocks-bystanders", "pods.example.com"),
        ("hang-blocks", "pods.example.com"),
        ("silent-skip", "maps.example.com"),
        ("selector-conflict", "maps.example.com"),
        ("stuck-uninstall", "precious.example.com"),
        ("not-exercised", "never.example.com"),
    }
    assert {each.server for each in run.result.findings} == {"Deployment widgets/webhook"}
    by_id = {each.id: each for each in run.result.findings}
    assert [each.id for each in run.result.findings if each.severity == "error"] == ["self-deadlock", "stuck-uninstall"]
    assert WIDGETS.splitlines()[by_id["self-deadlock"].line - 1] == "  - name: pods.example.com"
    assert by_id["self-deadlock"].replay.endswith("widgets.yaml --only outage")
    assert re.search(r"\d+ of \d+ calls", by_id["ready-too-early"].summary)
    assert by_id["ready-too-early"].assumption and not by_id["self-deadlock"].assumption
    assert by_id["install-race"].webhooks == ["pods.example.com", "widgets.example.com"]
    assert by_id["selector-conflict"].severity == "info"
    assert all(each.evidence for each in run.result.findings if each.id != "not-exercised")
    assert "rotation was not run: no Certificate" in " ".join(run.result.check.notes)
    assert re.search(r"^::error .*widgets\.yaml,line=\d+", run.output, re.MULTILINE)


def test_no_situation_meets_the_pods_of_another(runs):
    """So none depends on another, and none counts another's restarts."""
    variants = [each for each in runs[0].ends_with(1).result.variants if not each.skipped]
    pods = [{each.subject for each in events(outcome, "pod-created", "webhook")} for outcome in variants]
    assert [each.params["situation"] for each, seen in zip(variants, pods, strict=True) if not seen] == ["restore"]
    assert len(pods) == 9
    assert len(set().union(*pods)) == sum(map(len, pods))


def test_a_webhook_that_no_probe_reaches_is_not_passed(runs):
    coverage = runs[0].ends_with(1).result.check.webhooks
    assert [each.name for each in coverage if not each.exercised] == ["never.example.com"]


def test_the_fixture_takes_what_the_command_does(hookrace_check, tmp_path):
    first, _, second = (HERE / CAREFUL.path).read_text().replace("admissions.enforcer/", "").rpartition("---\n")
    (tmp_path / "first.yaml").write_text(first)
    (tmp_path / "second.yaml").write_text(second)
    result = hookrace_check(tmp_path / "first.yaml", then=[tmp_path / "second.yaml"], only=["enforcer"], platform="aks")
    assert [(each.id, each.severity, Path(each.file).name) for each in result.findings] == [
        ("selector-conflict", "warning", "second.yaml")
    ]
    assert "--then" in result.findings[0].replay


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
