"""Checks with real server images. `make test` runs the short tests, and `make e2e-real` also those marked long."""

import re

import pytest
from e2e import registry
from e2e.check_command import check_all
from e2e.machine import Machine
from e2e.outcome_queries import admission_attempts, events, time_of, verdict_and_cause
from installs import images, real_server_faults
from installs.faults import add_document, runs_of
from installs.inputs import INSTALLS, THEN_SEPARATOR, Run

from hookrace import Subject
from hookrace.checks.registry import SITUATIONS
from hookrace.machine import cache

MANIFESTS = INSTALLS / "manifests"
OPA = (MANIFESTS / "opa.yaml").read_text()


def finding_ids(result, *severities):
    return {finding.id for finding in result.findings if not severities or finding.severity in severities}


def assert_every_situation_ran(result, also_skipped=()):
    assert len(result.variants) == len(SITUATIONS)
    assert [outcome.params["situation"] for outcome in result.variants if outcome.skipped] == [
        *also_skipped,
        "node-loss",
    ]
    assert [outcome.id for outcome in result.variants if outcome.verdict in ("stuck", "error")] == []
    assert [webhook.exercised for webhook in result.check.webhooks] == [True]
    assert [finding.id for finding in result.findings if finding.assumption and finding.severity != "info"] == []


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    machine = Machine(tmp_path_factory.mktemp("real"), cache.root())
    yield machine
    machine.stop_runs()


@pytest.fixture(scope="module")
def local_registry(tmp_path_factory):
    with registry.serve(tmp_path_factory.mktemp("registry")) as running:
        yield running


@pytest.fixture(scope="module")
def opa_manifest(local_registry):
    return OPA.replace("example.invalid/opa:1", local_registry.push(images.opa(), "team/opa:1"))


def test_a_pulled_server_that_registers_itself_is_probed_and_finds_its_service_by_name(machine, local_registry):
    pushed = local_registry.push(images.kopf(), "team/kopf:1")
    text = (
        (INSTALLS / real_server_faults.SELF_REGISTERING_KOPF.path)
        .read_text()
        .replace("example.invalid/kopf-webhook:1", pushed)
    )
    run = machine.hookrace("check", "-", "--pull", "--only=outage", stdin=text.encode(), env=local_registry.logged_in)
    result = run.expect_exit(0).result
    assert re.search(r"^\[\.+\] 0/1 Pulling 127", run.output, re.MULTILINE)
    assert [(webhook.name, webhook.exercised) for webhook in result.check.webhooks] == [
        ("judge.kopf.example.com", True)
    ]
    assert finding_ids(result) == {"guards-own-kinds"}
    assert any("its own Service is at 10.96." in log for log in result.variants[0].files.values())


@pytest.mark.long
def test_every_situation_runs_on_a_pulled_opa(machine, local_registry, opa_manifest):
    run = machine.hookrace(
        "check", "-", "--pull", stdin=opa_manifest.encode(), env=local_registry.logged_in
    ).expect_exit(0, 900)
    assert_every_situation_ran(run.result)
    assert finding_ids(run.result, "warning") <= {"install-race", "rollout-gap", "upgrade-gap"}
    outcomes = {outcome.params["situation"]: outcome for outcome in run.result.variants}
    assert next(event.data["sent"] for event in outcomes["rollout"].timeline if event.kind == "steady-ended") > 10
    assert [probe.data["seconds"] >= 10 for probe in events(outcomes["hang"], "probe")] == [True]
    assert any("Initializing server" in text for text in outcomes["outage"].files.values())


def test_an_image_that_cannot_be_pulled_stops_the_run_before_any_cluster_boots(machine, local_registry, opa_manifest):
    privileged = opa_manifest.replace(
        "          args:", "          securityContext: {privileged: true}\n          args:"
    )
    unknown = privileged.replace("team/opa:1", "team/opa:2").encode()
    missing = machine.hookrace("check", "-", "--pull", stdin=unknown, env=local_registry.logged_in).expect_exit(2)
    assert re.search(r"<stdin>:\d+: --pull cannot get \S+team/opa:2", missing.output)
    assert "access to the node: Deployment/opa (privileged)" in missing.output
    no_login = dict.fromkeys(local_registry.logged_in, str(machine.folder / "no-logins"))
    refused = machine.hookrace("check", "-", "--pull", stdin=opa_manifest.encode(), env=no_login).expect_exit(2)
    assert re.search("auth", refused.output, re.IGNORECASE)
    assert not (missing.out / "result.json").exists()


def test_an_image_that_is_pinned_by_digest_is_pulled_once(tmp_path, monkeypatch):
    with registry.serve(tmp_path) as own_registry:
        for name, value in own_registry.logged_in.items():
            monkeypatch.setenv(name, value)
        pinned = f"{own_registry.push(images.opa(), 'opa:1')}@{own_registry.digest_of('opa', '1')}"
        (file := tmp_path / "opa.yaml").write_text(OPA.replace("example.invalid/opa:1", pinned))
        first = Subject.read(file, pull=True).substitutions
    assert f"Deployment/opa: container opa runs the pulled image {pinned}." in first
    assert Subject.read(file, pull=True).substitutions == first  # with the registry gone


@pytest.fixture(scope="module")
def checked(tmp_path_factory):
    runs = {name: Run(fault.install, fault.situation) for name, fault in real_server_faults.BASIC_FAULTS.items()}
    runs["sound"] = Run(real_server_faults.BASIC_FAULTS["crashing"].control, "cold-start")
    return check_all(runs, tmp_path_factory.mktemp("inputs"), "images")


@pytest.mark.long
@pytest.mark.parametrize("name", real_server_faults.BASIC_FAULTS)
def test_a_crash_is_found_and_a_healthy_image_passes(checked, name):
    real_server_faults.BASIC_FAULTS[name].assert_found_and_cleared(checked[name], checked["sound"])


@pytest.mark.long
def test_a_crash_loop_is_reported_with_its_exit_code_and_log_before_any_timeout(checked):
    summary = checked["crashing"].only_finding("never-answers").summary
    assert "exit code 7" in summary and "unknown flag --no-such-flag" in summary
    assert events(checked["crashing"].variants[0], "deadline-missed")[0].data["waited"] == 0
    assert "no lease yet" in checked["crashing-once"].only_finding("restarts-while-starting").summary


@pytest.fixture(scope="module")
def extra_checks(tmp_path_factory):
    runs = runs_of(real_server_faults.EXTRA_FAULTS)
    crds, namespace = (INSTALLS.parents[1] / "fixtures/issuer/crds.yaml").read_text(), "apiVersion: v1\nkind: Namespace"
    with_own_issuer = real_server_faults.TAGGER_WITH_READINESS_PROBE.edited(
        (namespace, f"{crds}{THEN_SEPARATOR}{namespace}"),
        add_document(real_server_faults.ISSUER_DEPLOYMENT),
    )
    runs["own-issuer"] = Run(with_own_issuer.with_images(images.healthy, images.issuer), "cold-start")
    runs["idle-issuer"] = Run(
        with_own_issuer.edited(("issuer:1", "deaf:1")).with_images(images.healthy, images.never_listening), "cold-start"
    )
    return check_all(runs, tmp_path_factory.mktemp("inputs"), "more")


@pytest.mark.long
@pytest.mark.parametrize("name", real_server_faults.EXTRA_FAULTS)
def test_the_fault_is_found_and_the_advice_fixes_it(extra_checks, name):
    real_server_faults.EXTRA_FAULTS[name].assert_found_and_cleared(extra_checks[name], extra_checks[f"{name}-fixed"])
    assert extra_checks[name].only_finding(real_server_faults.EXTRA_FAULTS[name].finding).assumption is None


@pytest.mark.long
def test_a_server_that_never_listens_is_reported_with_its_log(extra_checks):
    assert "waiting for a database" in extra_checks["deaf"].only_finding("never-answers").summary


@pytest.mark.long
def test_an_install_that_brings_its_own_issuer_gets_no_help_from_the_stand_in(extra_checks):
    assert (
        [webhook.exercised for webhook in extra_checks["own-issuer"].webhooks],
        extra_checks["own-issuer"].ids("error"),
    ) == (
        [True],
        set(),
    )
    assert extra_checks["idle-issuer"].ids("error") == {"never-answers"}
    assert events(extra_checks["idle-issuer"].variants[0], "certificate-issued") == []


@pytest.mark.long
@pytest.mark.parametrize(
    ("image", "finding"), [(images.crashing, "never-answers"), (images.never_listening, "not-exercised")]
)
def test_an_input_with_no_webhook_whose_image_registers_none_does_not_pass(machine, image, finding):
    without_configuration = (INSTALLS / real_server_faults.TAGGER.path).read_bytes().rpartition(b"---")[0]
    run = machine.hookrace("check", "-", f"--image={image()}", stdin=without_configuration).expect_exit(1)
    assert finding_ids(run.result) == {finding}


@pytest.mark.long
@pytest.mark.parametrize("file", ["kopf.yaml", "kopf-registering.yaml"])
def test_every_situation_runs_on_kopf(machine, file):
    options = ("--namespace=operators", f"--image={images.kopf()}")
    result = machine.hookrace("check", MANIFESTS / file, *options).expect_exit(0, 900).result
    assert_every_situation_ran(result, ["mutation"])
    # The configuration that kopf registers has no owner reference, so the uninstall leaves it behind.
    # kopf reads its certificate only once.
    assert finding_ids(result, "warning") - {"install-race"} == {
        "certificate-not-reloaded",
        *(["orphaned-webhook"] if "registering" in file else []),
    }
    assert any("kopf judged" in text for outcome in result.variants for text in outcome.files.values())


@pytest.mark.long
def test_the_matrix_delays_a_real_server_and_sees_its_mutation(machine):
    values = ("ordering=register-first,verified", "startup_delay=4", "cert_lag=3")
    install = (f"--install={MANIFESTS / 'opa.yaml'}", f"--image={images.opa()}")
    run = machine.hookrace("run", "startup-matrix", *install, *(f"--set={setting}" for setting in values)).expect_exit(
        0
    )
    assert re.match(r"This install cannot share a cluster: .* about \d+ min.\n\[\.+\] 0/4\n", run.output)
    outcomes = {
        (outcome.params["failure_policy"], outcome.params["ordering"]): outcome for outcome in run.result.variants
    }
    refused, failed_open = outcomes["Fail", "register-first"], outcomes["Ignore", "register-first"]
    assert (refused.verdict, refused.admission.rejected) == ("delayed", len(admission_attempts(refused, "refused")))
    assert (failed_open.verdict, failed_open.admission.unmutated, failed_open.admission.mutated) == ("degraded", 1, 0)
    for policy in ("Fail", "Ignore"):
        verified = outcomes[policy, "verified"]
        assert (verdict_and_cause(verified), verified.admission.mutated) == (("healthy", None), 1)
        assert 7 <= verified.rollout.webhook_seconds <= time_of(verified, "webhook-exercised") + 0.1


@pytest.mark.long
def test_the_matrix_on_a_server_that_registers_itself(machine):
    values = ("ordering=register-first,verified", "startup_delay=4", "cert_lag=0")
    install = (f"--install={MANIFESTS / 'kopf-registering.yaml'}", f"--image={images.kopf()}")
    run = machine.hookrace("run", "startup-matrix", *install, *(f"--set={setting}" for setting in values)).expect_exit(
        0
    )
    assert "failure_policy cannot apply" in run.output
    assert {outcome.params["ordering"]: outcome.verdict for outcome in run.result.variants} == {
        "register-first": "delayed",
        "verified": "healthy",
    }
