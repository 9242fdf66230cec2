"""Installs that lack something, or whose Jobs do not run, on real clusters and as they are written."""

from dataclasses import replace

import pytest
from e2e.check_command import check_all
from installs.inputs import Install, Run


def fault(path, *edits, namespace=None):
    install = Install(f"../faults/{path}").edited(*edits)
    return install.given(namespace=namespace) if namespace else install


def as_written(install, situation="cold-start"):
    return Run(install, situation)


def upgrade(new, old):
    return as_written(replace(new, earlier=old), "upgrade")


MISSING = ("sa", "claim", "namespace", "kindtypo", "clusterissuer", "selector")
HTTP_ON_THE_TLS_PORT = ("tcpSocket: {port: 9443}", "httpGet: {port: 9443}")
SAME_SELECTOR = fault("job-softens/old", namespace="acme")
WITH_A_PLACEHOLDER = fault("placeholder-put-back/old.yaml")
NEW_CA = Install("cases/new-ca-each-upgrade/bad").given(namespace="acme")
RESTARTS = ("metadata: {labels: {app: gate}", 'metadata: {annotations: {sum: "{{ randAlpha 8 }}"}, labels: {app: gate}')
RUNS = {
    **{
        name: as_written(fault(f"broken-but-green/{name}.yaml"))
        for name in (*MISSING, "probeport", "noservice", "control")
    },
    "scheme": as_written(fault("broken-but-green/control.yaml", HTTP_ON_THE_TLS_PORT)),
    "job-softens": upgrade(fault("job-softens/new", namespace="acme"), SAME_SELECTOR),
    "job-softens-control": upgrade(SAME_SELECTOR, SAME_SELECTOR),
    "crd-job": as_written(fault("servers/crd-job", namespace="stamp")),
    "put-back": upgrade(fault("placeholder-put-back/new.yaml"), WITH_A_PLACEHOLDER),
    "put-back-control": upgrade(fault("placeholder-put-back/good.yaml"), fault("placeholder-put-back/good.yaml")),
    "job-injects": as_written(fault("pre-install-job-injects/chart", namespace="demo"), "cold-start,upgrade"),
    "adds-a-monitor": upgrade(
        fault("upgrade-adds-a-monitor/good", namespace="acme"), fault("upgrade-adds-a-monitor/old")
    ),
    "new-ca": as_written(NEW_CA, "upgrade"),
    "new-ca-restarts": as_written(NEW_CA.edited(RESTARTS), "upgrade"),
}


@pytest.fixture(scope="module")
def checked(tmp_path_factory):
    return check_all(RUNS, tmp_path_factory.mktemp("inputs"), "closed-list")


def errors(checked):
    return [finding.id for finding in checked.at_least("error")]


def test_the_install_without_a_typo_has_no_error(checked):
    assert (errors(checked["control"]), checked["control"].webhooks[0].exercised) == ([], True)


@pytest.mark.parametrize("name", MISSING)
def test_a_missing_object_is_one_error_and_the_rest_is_still_tested(checked, name):
    assert (errors(checked[name]), checked[name].webhooks[0].exercised) == (["missing-object"], True)


@pytest.mark.parametrize(("name", "finding"), [("probeport", "missing-object"), ("scheme", "never-answers")])
def test_a_probe_that_cannot_pass_is_not_mended(checked, name, finding):
    (outcome,) = checked[name].variants
    assert errors(checked[name]) == [finding]
    assert [event for event in outcome.timeline if (event.kind, event.lane) == ("pod-ready", "webhook")] == []


def test_no_stand_in_answers_for_a_missing_service(checked):
    assert (errors(checked["noservice"]), checked["noservice"].webhooks[0].exercised) == (["wrong-service"], False)


def test_an_unrelated_job_leaves_an_error_as_it_is(checked):
    assert (errors(checked["job-softens"]), errors(checked["job-softens-control"])) == (["upgrade-fails"], [])
    assert errors(checked["crd-job"]) == ["wrong-certificate"]
    assert checked["job-softens"].the("upgrade-fails").basis == "observed"
    assert checked["crd-job"].the("wrong-certificate").basis == "observed"


def test_a_placeholder_that_an_upgrade_puts_back_is_found_although_hookrace_wrote_the_ca(checked):
    assert checked["put-back"].the("upgrade-gap").severity == "error"
    assert "upgrade-gap" not in checked["put-back-control"].ids("warning")


@pytest.mark.parametrize("name", ["job-injects", "adds-a-monitor"])
def test_an_install_that_works_has_no_error(checked, name):
    assert (errors(checked[name]), checked[name].webhooks[0].exercised) == ([], True)


def test_a_configuration_that_is_a_hook_loses_its_ca_bundle_in_an_upgrade(checked):
    assert "ValidatingWebhookConfiguration/hook" in checked["job-injects"].the("upgrade-gap").summary
    assert "ValidatingWebhookConfiguration/" not in checked["new-ca"].the("upgrade-gap").summary


def test_a_new_ca_says_what_it_assumes_of_the_server(checked):
    stays, restarts = (checked[name].the("upgrade-gap") for name in ("new-ca", "new-ca-restarts"))
    assert (stays.basis, restarts.basis) == ("stand-in", "stand-in")
    assert ("reloads" in stays.assumption, "reloads" in restarts.assumption) == (True, False)
