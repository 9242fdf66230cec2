"""The stand-in for OLM on a cluster: which bundles it installs, and which upgrades it refuses."""

import pytest
from e2e.check_command import check_all
from installs.inputs import Install, Run

BUNDLE = Install("cases/olm-widgets/bundle.yaml")
EARLIER = BUNDLE.edited(("v2.0.0", "v1.0.0"))
MAXIMUM = "maximum: 10"


def cold_start(fault, *edits):
    return Run(Install(f"../faults/gitops/{fault}/c.yaml").edited(("[pods]", "[configmaps]"), *edits), "cold-start")


def upgrade(*edits):
    return Run(BUNDLE.edited(*edits).upgraded_from(EARLIER), "upgrade")


SECOND_NAME = "MutatingAdmissionWebhook, generateName: "
INSTALLS = {
    "repeated-name": cold_start("olm_duplicate_names"),
    "distinct-names": cold_start("olm_duplicate_names", (f"{SECOND_NAME}a.", f"{SECOND_NAME}b.")),
    # OLM's mount takes the place of the bundle's own, whose Secret does not exist.
    "replaced-mount": cold_start(
        "olm_deployment", ("name: webhook-cert", "name: cert"), ("/certs", "/tmp/k8s-webhook-server/serving-certs")
    ),
    "api-service": cold_start("olm_apiservice"),
    "single-namespace": cold_start("olm_single_namespace"),
}
UPGRADES = {
    "lower-maximum": upgrade((MAXIMUM, "maximum: 5")),
    "cel-rule": upgrade((MAXIMUM, f"{MAXIMUM}, x-kubernetes-validations: [{{rule: self <= 5}}]")),
    "no-negative-numbers": upgrade((MAXIMUM, f"{MAXIMUM}, minimum: 0")),
    "stored-version-dropped": upgrade(("name: v1\n", "name: v2\n"), ("version: v1}", "version: v2}")),
}


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    return check_all(INSTALLS, tmp_path_factory.mktemp("inputs"), "olm")


@pytest.fixture(scope="module")
def upgraded(tmp_path_factory):
    return check_all(UPGRADES, tmp_path_factory.mktemp("inputs"), "olm-upgrades")


def test_a_bundle_that_olm_refuses_is_one_error(installed):
    (error,) = installed["repeated-name"].findings_at_least("error")
    assert (error.id, error.basis, "generateName" in error.summary) == ("install-fails", "observed", True)


@pytest.mark.parametrize("name", ["distinct-names", "replaced-mount", "api-service", "single-namespace"])
def test_the_webhooks_of_a_valid_install_answer(installed, name):
    assert installed[name].ids("error") == set()
    assert {webhook.exercised for webhook in installed[name].webhooks} == {True}


@pytest.mark.parametrize(("name", "named"), [("lower-maximum", "spec.size"), ("stored-version-dropped", "removes v1")])
def test_olm_refuses_an_upgrade_that_the_stored_objects_do_not_survive(upgraded, name, named):
    (error,) = upgraded[name].findings_at_least("error")
    assert (error.id, named in error.summary) == ("upgrade-fails", True)


@pytest.mark.parametrize(("name", "severity"), [("cel-rule", "warning"), ("no-negative-numbers", "info")])
def test_an_upgrade_is_not_refused_for_a_cel_rule_or_for_a_value_that_nobody_stores(upgraded, name, severity):
    assert upgraded[name].ids("error") == set()
    assert upgraded[name].only_finding("schema-tightened").severity == severity
