"""Installs that refer to a missing object, or that depend on a Job which does not run."""

from dataclasses import replace

import pytest
from e2e.check_command import check_all
from installs.inputs import Install, Run


def install_from(path, *edits, namespace=None):
    install = Install(f"../faults/{path}").edited(*edits)
    return install.with_options(namespace=namespace) if namespace else install


def run_of(install, situation="cold-start"):
    return Run(install, situation)


def upgrade_run(new, old):
    return run_of(replace(new, earlier=old), "upgrade")


MISSING_OBJECT_CASES = ("sa", "claim", "namespace", "kindtypo", "clusterissuer", "selector")
HTTP_ON_THE_TLS_PORT = ("tcpSocket: {port: 9443}", "httpGet: {port: 9443}")
SAME_SELECTOR = install_from("job-softens/old", namespace="acme")
WITH_A_PLACEHOLDER = install_from("placeholder-put-back/old.yaml")
NEW_CA = Install("cases/new-ca-each-upgrade/bad").with_options(namespace="acme")
RESTART_ON_UPGRADE = (
    "metadata: {labels: {app: gate}",
    'metadata: {annotations: {sum: "{{ randAlpha 8 }}"}, labels: {app: gate}',
)
RUNS = {
    **{
        name: run_of(install_from(f"broken-but-green/{name}.yaml"))
        for name in (*MISSING_OBJECT_CASES, "probeport", "noservice", "control")
    },
    "scheme": run_of(install_from("broken-but-green/control.yaml", HTTP_ON_THE_TLS_PORT)),
    "job-softens": upgrade_run(install_from("job-softens/new", namespace="acme"), SAME_SELECTOR),
    "job-softens-control": upgrade_run(SAME_SELECTOR, SAME_SELECTOR),
    "crd-job": run_of(install_from("servers/crd-job", namespace="stamp")),
    "put-back": upgrade_run(install_from("placeholder-put-back/new.yaml"), WITH_A_PLACEHOLDER),
    "put-back-control": upgrade_run(
        install_from("placeholder-put-back/good.yaml"), install_from("placeholder-put-back/good.yaml")
    ),
    "job-injects": run_of(install_from("pre-install-job-injects/chart", namespace="demo"), "cold-start,upgrade"),
    "adds-a-monitor": upgrade_run(
        install_from("upgrade-adds-a-monitor/good", namespace="acme"), install_from("upgrade-adds-a-monitor/old")
    ),
    "new-ca": run_of(NEW_CA, "upgrade"),
    "new-ca-restarts": run_of(NEW_CA.edited(RESTART_ON_UPGRADE), "upgrade"),
}


@pytest.fixture(scope="module")
def checked(tmp_path_factory):
    return check_all(RUNS, tmp_path_factory.mktemp("inputs"), "closed-list")


def error_ids(checked):
    return [finding.id for finding in checked.findings_at_least("error")]


def test_the_install_without_a_typo_has_no_error(checked):
    assert (error_ids(checked["control"]), checked["control"].webhooks[0].exercised) == ([], True)


@pytest.mark.parametrize("name", MISSING_OBJECT_CASES)
def test_a_missing_object_is_one_error_and_the_rest_is_still_tested(checked, name):
    assert (error_ids(checked[name]), checked[name].webhooks[0].exercised) == (["missing-object"], True)


@pytest.mark.parametrize(("name", "finding"), [("probeport", "missing-object"), ("scheme", "never-answers")])
def test_a_readiness_probe_that_cannot_pass_keeps_the_pod_unready(checked, name, finding):
    (outcome,) = checked[name].variants
    assert error_ids(checked[name]) == [finding]
    assert [event for event in outcome.timeline if (event.kind, event.lane) == ("pod-ready", "webhook")] == []


def test_no_stand_in_answers_for_a_missing_service(checked):
    assert (error_ids(checked["noservice"]), checked["noservice"].webhooks[0].exercised) == (["wrong-service"], False)


def test_an_unrelated_job_does_not_lower_an_errors_severity(checked):
    assert (error_ids(checked["job-softens"]), error_ids(checked["job-softens-control"])) == (["upgrade-fails"], [])
    assert error_ids(checked["crd-job"]) == ["wrong-certificate"]
    assert checked["job-softens"].only_finding("upgrade-fails").basis == "observed"
    assert checked["crd-job"].only_finding("wrong-certificate").basis == "observed"


def test_a_placeholder_that_an_upgrade_puts_back_is_found_although_hookrace_wrote_the_ca(checked):
    assert checked["put-back"].only_finding("upgrade-gap").severity == "error"
    assert "upgrade-gap" not in checked["put-back-control"].ids("warning")


@pytest.mark.parametrize("name", ["job-injects", "adds-a-monitor"])
def test_an_install_that_works_has_no_error(checked, name):
    assert (error_ids(checked[name]), checked[name].webhooks[0].exercised) == ([], True)


def test_a_configuration_that_is_a_hook_loses_its_ca_bundle_in_an_upgrade(checked):
    assert "ValidatingWebhookConfiguration/hook" in checked["job-injects"].only_finding("upgrade-gap").summary
    assert "ValidatingWebhookConfiguration/" not in checked["new-ca"].only_finding("upgrade-gap").summary


def test_a_new_ca_finding_states_its_assumption_about_the_server(checked):
    without_restart, with_restart = (
        checked[name].only_finding("upgrade-gap") for name in ("new-ca", "new-ca-restarts")
    )
    assert (without_restart.basis, with_restart.basis) == ("stand-in", "stand-in")
    assert ("reloads" in without_restart.assumption, "reloads" in with_restart.assumption) == (True, False)
