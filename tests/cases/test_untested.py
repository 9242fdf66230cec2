"""An object that the API server rejects, and a webhook or a situation that could not be tested, is an error."""

from dataclasses import replace
from pathlib import Path

import pytest
from e2e.check_command import check_all
from installs.faults import BASE_INSTALL, add_document
from installs.inputs import THEN_SEPARATOR, Install, Run

INVALID = Install("cases/invalid-object/install.yaml")
CHART = Install("cases/helm-set-password/chart")
BAD_BUDGET = ("spec: {minAvailable: 1,", "spec: {minAvailable: 1, maxUnavailable: 0,")
BAD_MAP = add_document("{apiVersion: v1, kind: ConfigMap, metadata: {name: bad, namespace: acme}, data: {'a b': c}}")
WIDGET = ("", THEN_SEPARATOR + "{apiVersion: acme.example/v1, kind: Widget, metadata: {name: first, namespace: acme}}")
WRONG_GROUP = add_document(
    "{apiVersion: networking.k8s.io/v1, kind: HTTPRoute, metadata: {name: bad, namespace: acme}}"
)
BAD_DEFINITION = ("scope: Namespaced", "scope: Everywhere")
OTHER_SELECTOR = (
    ("selector: {matchLabels: {app: gate}}\n  template:", "selector: {matchLabels: {app: gate, a: b}}\n  template:"),
    ("metadata: {labels: {app: gate}}", "metadata: {labels: {app: gate, a: b}}"),
)
OLD = Install("cases/accept-hides/old.yaml")
SELF_REGISTERING = Install("cases/self-registered/bad.yaml")
REGISTERED = Install("cases/self-registered/runtime-dump.yaml")
CALLED_BY_URL = ("service: {name: gate, namespace: acme, path: /check}", "url: 'https://far.invalid'")
RUNS = {
    "own-server-left": Run(replace(SELF_REGISTERING, registered=REGISTERED), "uninstall"),
    "external-server-left": Run(replace(SELF_REGISTERING, registered=REGISTERED.edited(CALLED_BY_URL)), "uninstall"),
    "invalid": Run(INVALID.edited(BAD_MAP, WRONG_GROUP), "enforcer"),
    "valid": Run(INVALID.edited((", maxUnavailable: 0", ""), WIDGET), "enforcer"),
    "invalid-server": Run(
        BASE_INSTALL.edited(("metadata: {labels: {app: gate}}", "metadata: {labels: {app: b}}")), "enforcer"
    ),
    "invalid-definition": Run(BASE_INSTALL.edited(BAD_DEFINITION, WIDGET), "enforcer"),
    "invalid-chart": Run(CHART.edited(BAD_BUDGET, BAD_MAP), "cold-start"),
    "one-refusal": Run(Install("cases/accept-hides/new1.yaml").upgraded_from(OLD), "upgrade"),
    "two-refusals": Run(Install("cases/accept-hides/new2.yaml").upgraded_from(OLD), "upgrade"),
    "chart-refusals": Run(CHART.edited(*OTHER_SELECTOR, BAD_MAP).upgraded_from(CHART), "upgrade"),
    "untested": Run(
        Install("cases/untested/new-three.yaml").upgraded_from(Install("cases/untested/old.yaml")), "upgrade,uninstall"
    ),
}


@pytest.fixture(scope="module")
def checked(tmp_path_factory):
    return check_all(RUNS, tmp_path_factory.mktemp("inputs"), "untested")


@pytest.mark.parametrize(
    ("name", "errors"),
    [
        (
            "invalid",
            {
                "install-fails:PodDisruptionBudget/gate:acme",
                "install-fails:HTTPRoute/bad:acme",
                "install-fails:ConfigMap/bad:acme",
            },
        ),
        ("valid", set()),
        ("invalid-server", {"install-fails:Deployment/gate:acme"}),
        ("invalid-definition", {"install-fails:CustomResourceDefinition/widgets.acme.example"}),
        ("invalid-chart", {"install-fails:PodDisruptionBudget/gate:acme", "install-fails:ConfigMap/bad:acme"}),
        ("one-refusal", {"upgrade-fails:CustomResourceDefinition/widgets.acme.example:refused"}),
        (
            "two-refusals",
            {
                "upgrade-fails:CustomResourceDefinition/widgets.acme.example:refused",
                "upgrade-fails:Deployment/gate:refused/acme",
            },
        ),
        ("chart-refusals", {"upgrade-fails:Deployment/gate:refused/acme", "upgrade-fails:ConfigMap/bad:refused/acme"}),
        ("untested", {"not-exercised:the/upgrade", "not-exercised:Deployment/acme/gate:uninstall"}),
    ],
)
def test_each_rejection_and_each_untested_part_has_its_own_error(checked, name, errors):
    assert {finding.key for finding in checked[name].findings_at_least("error")} == errors


def test_a_rejection_points_at_its_object_and_quotes_the_api_server(checked):
    (budget,) = [finding for finding in checked["invalid"].findings if finding.webhook == "PodDisruptionBudget/gate"]
    assert Path(budget.file).read_text().splitlines()[budget.line] == "kind: PodDisruptionBudget"
    assert "minAvailable and maxUnavailable cannot be both set" in budget.summary


def test_the_rest_of_the_install_is_still_tested(checked):
    assert [webhook.exercised for webhook in checked["invalid"].webhooks] == [True]
    assert checked["untested"].only_finding("matches-nothing").webhook == "typo.acme.example"


def test_a_leftover_configuration_is_listed_as_untested_if_its_server_is_not_in_the_input(checked):
    external, own = checked["external-server-left"], checked["own-server-left"]
    assert list(external.check.not_tried) == ["whether ValidatingWebhookConfiguration/gate still has a server"]
    assert (own.check.not_tried, "orphaned-webhook" in own.ids("warning")) == ({}, True)
