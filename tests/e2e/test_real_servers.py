"""Real images. `make test` pulls kopf from a registry on loopback. `make e2e-real` runs those marked long too."""

import re

import pytest
from e2e import registry
from e2e.check_command import check_all
from e2e.machine import Machine
from e2e.outcome_queries import attempts, diagnosis, events, when
from installs import images, real_server_faults
from installs.faults import document, runs_of
from installs.inputs import INSTALLS, Run

from hookrace import Subject
from hookrace.checks.registry import SITUATIONS
from hookrace.machine import cache

MANIFESTS = INSTALLS / "manifests"
OPA = (MANIFESTS / "opa.yaml").read_text()


def found(result, *severities):
    return {each.id for each in result.findings if not severities or each.severity in severities}


def assert_every_situation_ran(result, but=()):
    assert len(result.variants) == len(SITUATIONS)
    assert [each.params["situation"] for each in result.variants if each.skipped] == [*but, "node-loss"]
    assert [each.id for each in result.variants if each.verdict in ("stuck", "error")] == []
    assert [each.exercised for each in result.check.webhooks] == [True]
    assert [each.id for each in result.findings if each.assumption and each.severity != "info"] == []


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    made = Machine(tmp_path_factory.mktemp("real"), cache.root())
    yield made
    made.stop_runs()


@pytest.fixture(scope="module")
def loopback(tmp_path_factory):
    with registry.running(tmp_path_factory.mktemp("registry")) as running:
        yield running


@pytest.fixture(scope="module")
def opa(loopback):
    return OPA.replace("example.invalid/opa:1", loopback.push(images.opa(), "team/opa:1"))


def test_a_pulled_server_that_registers_itself_is_probed_and_finds_its_service_by_name(machine, loopback):
    pushed = loopback.push(images.kopf(), "team/kopf:1")
    text = (
        (INSTALLS / real_server_faults.REGISTERING.path).read_text().replace("example.invalid/kopf-webhook:1", pushed)
    )
    run = machine.hookrace("check", "-", "--pull", "--only=outage", stdin=text.encode(), env=loopback.logged_in)
    result = run.ends_with(0).result
    assert re.search(r"^\[\.+\] 0/1 Pulling 127", run.output, re.MULTILINE)
    assert [(each.name, each.exercised) for each in result.check.webhooks] == [("judge.kopf.example.com", True)]
    assert found(result) == {"guards-own-kinds"}
    assert any("its own Service is at 10.96." in each for each in result.variants[0].files.values())


@pytest.mark.long
def test_every_situation_runs_on_a_pulled_opa(machine, loopback, opa):
    run = machine.hookrace("check", "-", "--pull", stdin=opa.encode(), env=loopback.logged_in).ends_with(0, 900)
    assert_every_situation_ran(run.result)
    assert found(run.result, "warning") <= {"install-race", "rollout-gap", "upgrade-gap"}
    outcomes = {each.params["situation"]: each for each in run.result.variants}
    assert next(each.data["sent"] for each in outcomes["rollout"].timeline if each.kind == "steady-ended") > 10
    assert [each.data["seconds"] >= 10 for each in events(outcomes["hang"], "probe")] == [True]
    assert any("Initializing server" in text for text in outcomes["outage"].files.values())


def test_an_image_that_cannot_be_had_stops_the_run_before_any_cluster(machine, loopback, opa):
    privileged = opa.replace("          args:", "          securityContext: {privileged: true}\n          args:")
    unknown = privileged.replace("team/opa:1", "team/opa:2").encode()
    missing = machine.hookrace("check", "-", "--pull", stdin=unknown, env=loopback.logged_in).ends_with(2)
    assert re.search(r"<stdin>:\d+: --pull cannot get \S+team/opa:2", missing.output)
    assert "access to the node: Deployment/opa (privileged)" in missing.output
    nobody = dict.fromkeys(loopback.logged_in, str(machine.folder / "no-logins"))
    refused = machine.hookrace("check", "-", "--pull", stdin=opa.encode(), env=nobody).ends_with(2)
    assert re.search("auth", refused.output, re.IGNORECASE)
    assert not (missing.out / "result.json").exists()


def test_an_image_that_is_pinned_by_digest_is_pulled_once(tmp_path, monkeypatch):
    with registry.running(tmp_path) as private:
        for name, value in private.logged_in.items():
            monkeypatch.setenv(name, value)
        pinned = f"{private.push(images.opa(), 'opa:1')}@{private.digest_of('opa', '1')}"
        (file := tmp_path / "opa.yaml").write_text(OPA.replace("example.invalid/opa:1", pinned))
        first = Subject.read(file, pull=True).substitutions
    assert f"Deployment/opa: container opa runs the pulled image {pinned}." in first
    assert Subject.read(file, pull=True).substitutions == first  # with the registry gone


@pytest.fixture(scope="module")
def checked(tmp_path_factory):
    runs = {name: Run(each.install, each.situation) for name, each in real_server_faults.FIRST.items()}
    runs["sound"] = Run(real_server_faults.FIRST["crashing"].followed, "cold-start")
    return check_all(runs, tmp_path_factory.mktemp("inputs"), "images")


@pytest.mark.long
@pytest.mark.parametrize("name", real_server_faults.FIRST)
def test_a_crash_is_found_and_a_sound_image_has_none(checked, name):
    real_server_faults.FIRST[name].assert_found_and_cleared(checked[name], checked["sound"])


@pytest.mark.long
def test_a_crash_loop_under_ignore_is_told_with_its_code_and_log_before_any_wait_runs_out(checked):
    summary = checked["crashing"].the("never-answers").summary
    assert "exit code 7" in summary and "unknown flag --no-such-flag" in summary
    assert events(checked["crashing"].variants[0], "deadline-missed")[0].data["waited"] == 0
    assert "no lease yet" in checked["crashing-once"].the("restarts-while-starting").summary


@pytest.fixture(scope="module")
def more(tmp_path_factory):
    runs = runs_of(real_server_faults.MORE)
    own = real_server_faults.PROBED.edited(
        document((INSTALLS.parents[1] / "fixtures/issuer/crds.yaml").read_text()), document(real_server_faults.ISSUER)
    )
    runs["own-issuer"] = Run(own.running(images.sound, images.issuer), "cold-start")
    runs["idle-issuer"] = Run(own.edited(("issuer:1", "deaf:1")).running(images.sound, images.deaf), "cold-start")
    return check_all(runs, tmp_path_factory.mktemp("inputs"), "more")


@pytest.mark.long
@pytest.mark.parametrize("name", real_server_faults.MORE)
def test_it_is_found_and_its_advice_clears_it(more, name):
    real_server_faults.MORE[name].assert_found_and_cleared(more[name], more[f"{name}-fixed"])
    assert more[name].the(real_server_faults.MORE[name].finding).assumption is None


@pytest.mark.long
def test_a_server_that_never_listens_is_told_with_its_log(more):
    assert "waiting for a database" in more["deaf"].the("never-answers").summary


@pytest.mark.long
def test_an_install_that_brings_its_own_issuer_gets_no_help_from_the_stand_in(more):
    assert ([each.exercised for each in more["own-issuer"].webhooks], more["own-issuer"].ids("error")) == (
        [True],
        set(),
    )
    assert more["idle-issuer"].ids("error") == {"never-answers"}
    assert events(more["idle-issuer"].variants[0], "certificate-issued") == []


@pytest.mark.long
@pytest.mark.parametrize(("image", "finding"), [(images.crashing, "never-answers"), (images.deaf, "not-exercised")])
def test_an_input_with_no_webhook_whose_image_registers_none_does_not_pass(machine, image, finding):
    without = (INSTALLS / real_server_faults.TAGGER.path).read_bytes().rpartition(b"---")[0]
    run = machine.hookrace("check", "-", f"--image={image()}", stdin=without).ends_with(1)
    assert found(run.result) == {finding}


@pytest.mark.long
@pytest.mark.parametrize("file", ["kopf.yaml", "kopf-registering.yaml"])
def test_every_situation_runs_on_kopf(machine, file):
    options = ("--namespace=operators", f"--image={images.kopf()}")
    result = machine.hookrace("check", MANIFESTS / file, *options).ends_with(0, 900).result
    assert_every_situation_ran(result, [])
    # What it registers for good has no owner, and so outlives it.
    assert found(result, "warning") - {"install-race"} == ({"orphaned-webhook"} if "registering" in file else set())
    assert any("kopf judged" in text for each in result.variants for text in each.files.values())


@pytest.mark.long
def test_the_matrix_delays_a_real_server_and_sees_its_mutation(machine):
    values = ("ordering=register-first,verified", "startup_delay=4", "cert_lag=3")
    install = (f"--install={MANIFESTS / 'opa.yaml'}", f"--image={images.opa()}")
    run = machine.hookrace("run", "startup-matrix", *install, *(f"--set={each}" for each in values)).ends_with(0)
    assert re.match(r"This install cannot share a cluster: .* about \d+ min.\n\[\.+\] 0/4\n", run.output)
    outcomes = {(each.params["failure_policy"], each.params["ordering"]): each for each in run.result.variants}
    refused, failed_open = outcomes["Fail", "register-first"], outcomes["Ignore", "register-first"]
    assert (refused.verdict, refused.admission.rejected) == ("delayed", len(attempts(refused, "refused")))
    assert (failed_open.verdict, failed_open.admission.unmutated, failed_open.admission.mutated) == ("degraded", 1, 0)
    for policy in ("Fail", "Ignore"):
        verified = outcomes[policy, "verified"]
        assert (diagnosis(verified), verified.admission.mutated) == (("healthy", None), 1)
        assert 7 <= verified.rollout.webhook_seconds <= when(verified, "webhook-exercised") + 0.1


@pytest.mark.long
def test_the_matrix_on_a_server_that_registers_itself(machine):
    values = ("ordering=register-first,verified", "startup_delay=4", "cert_lag=0")
    install = (f"--install={MANIFESTS / 'kopf-registering.yaml'}", f"--image={images.kopf()}")
    run = machine.hookrace("run", "startup-matrix", *install, *(f"--set={each}" for each in values)).ends_with(0)
    assert "failure_policy cannot apply" in run.output
    assert {each.params["ordering"]: each.verdict for each in run.result.variants} == {
        "register-first": "delayed",
        "verified": "healthy",
    }
