"""Kinds of fault that were met in real operators and in public bug reports, each beside its control."""

from functools import partial

import pytest
from e2e.check_command import check_all
from installs import images
from installs.faults import BASE_INSTALL, Fault, add_document, runs_of
from installs.inputs import Install, Run
from installs.real_server_faults import OPERATOR_WITHOUT_CONFIGURATIONS, with_go_server
from installs.release_faults import chart

pytestmark = pytest.mark.long

CREATES_A_SERVER = """
import json, os, ssl, time, urllib.request
account = "/var/run/secrets/kubernetes.io/serviceaccount"
def create(path, spec=None):
    headers = {"Authorization": "Bearer " + open(account + "/token").read(), "Content-Type": "application/json"}
    body = json.dumps({"metadata": {"name": "gate"}, **({"spec": spec} if spec else {})}).encode()
    request = urllib.request.Request("https://" + os.environ["KUBERNETES_SERVICE_HOST"] + path, body, headers)
    urllib.request.urlopen(request, context=ssl.create_default_context(cafile=account + "/ca.crt"))
labels = {"app": "gate"}
server = {"name": "it", "image": "example.invalid/gate:1", "readinessProbe": {"tcpSocket": {"port": 9443}}}
template = {"metadata": {"labels": labels}, "spec": {"serviceAccountName": "gate", "containers": [server]}}
create("/api/v1/namespaces/acme/serviceaccounts")
create("/api/v1/namespaces/acme/services", {"selector": labels, "ports": [{"port": 443, "targetPort": 9443}]})
create("/apis/apps/v1/namespaces/acme/deployments", {"selector": {"matchLabels": labels}, "template": template})
time.sleep(1e9)
"""
SERVER_MADE_BY_OPERATOR = Install("manifests/server-made-by-operator.yaml").with_images(
    partial(images.python_script, "maker", CREATES_A_SERVER),
    partial(images.go_server, "-injects-after=0s", "-registers", "-mutates-secrets"),
)
_DENY_UPDATES = ("        ports: [{name: https", "        args: [-denies-updates]\n        ports: [{name: https")
_GUARD_NAMESPACES = add_document(
    """apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: namespaces}
webhooks:
- name: namespaces.acme.example
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig: {service: {name: gate, namespace: acme, path: /check}}
  rules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [namespaces]}]"""
)
# An input with a blank to fill in makes hookrace discover what the server registers.
_A_BLANK_CONFIGURATION = add_document(
    "{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: gate}}"
)
FAULTS = {
    # ai-dynamo/grove#416
    "denies-updates": Fault(
        "schema-tightened",
        "warning",
        "upgrade",
        with_go_server(BASE_INSTALL.edited(_DENY_UPDATES).upgraded_from(BASE_INSTALL)),
        with_go_server(BASE_INSTALL.upgraded_from(BASE_INSTALL)),
    ),
}
RUNS = runs_of(FAULTS) | {
    # kai-scheduler/KAI-Scheduler#751
    "made-by-operator": Run(SERVER_MADE_BY_OPERATOR, "cold-start,uninstall"),
    # cosmo-workspace/cosmo#273
    "retry-conflicts": Run(
        chart("release-admits-itself").edited(("clientConfig: {", "clientConfig: {caBundle: Cg==, ")), "cold-start"
    ),
    "guards-its-namespace": Run(
        with_go_server(OPERATOR_WITHOUT_CONFIGURATIONS.edited(_GUARD_NAMESPACES, _A_BLANK_CONFIGURATION), "-registers"),
        "restore",
    ),
}


@pytest.fixture(scope="module")
def checked(tmp_path_factory):
    return check_all(RUNS, tmp_path_factory.mktemp("inputs"), "real-server-reports")


@pytest.mark.parametrize("name", FAULTS)
def test_the_fault_is_found_and_its_control_is_clean(checked, name):
    FAULTS[name].assert_found_and_cleared(checked[name], checked[f"{name}-fixed"])


def test_a_server_that_an_operator_creates_is_tested_and_its_leftover_webhook_is_found(checked):
    result = checked["made-by-operator"]
    assert result.check.real_servers == ["Deployment acme/gate"]
    assert [webhook.exercised for webhook in result.webhooks] == [True, True]
    assert ("orphaned-webhook" in result.ids("warning"), result.ids("error")) == (True, set())


def test_a_second_helm_install_that_conflicts_is_not_blamed_on_the_server(checked):
    assert checked["retry-conflicts"].ids("error") == {"install-fails"}


def test_a_self_registering_server_whose_namespace_is_refused_is_a_deadlock_in_a_restore(checked):
    result = checked["guards-its-namespace"]
    assert "self-deadlock" in result.ids("warning")
