"""A real server that issues its own certificate, for the right name and for a wrong one."""

from base64 import b64encode

import pytest
from e2e.check_command import check_all
from installs import images, real_server_faults
from installs.inputs import Install, Run

from hookrace.stand_ins.pki import Authority

SELF_ISSUING_SERVER = """
import base64, json, os, ssl, time, urllib.error, urllib.request
account = "/var/run/secrets/kubernetes.io/serviceaccount"
def patch(path, operations):
    token = open(account + "/token").read()
    headers = {"Authorization": "Bearer " + token, "Content-Type": "application/json-patch+json"}
    request = urllib.request.Request("https://kubernetes.default.svc" + path, json.dumps(operations).encode(), headers)
    request.method = "PATCH"
    while True:
        try:
            return urllib.request.urlopen(request, context=ssl.create_default_context(cafile=account + "/ca.crt"))
        except OSError:
            time.sleep(0.5)
patch("/api/v1/namespaces/acme/secrets/gate-tls", [{"op": "add", "path": "/data", "value": FILES}])
bundles = [{"op": "add", "path": f"/webhooks/{n}/clientConfig/caBundle", "value": FILES["ca.crt"]} for n in (0, 1)]
patch("/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/gate", bundles)
for name, content in FILES.items():
    open("/dev/shm/" + name, "wb").write(base64.b64decode(content))
flags = ["--mode=allow", "--port=9443", "--cert=/dev/shm/tls.crt", "--key=/dev/shm/tls.key"]
os.execvp("python3", ["python3", "-m", "webhook_server", "webhook", *flags])
"""


def run_with_certificate_for(service):
    authority = Authority()
    certificate, key = authority.issue([f"{service}.acme.svc"])
    pems = {"tls.crt": certificate, "tls.key": key, "ca.crt": authority.pem}
    files = {name: b64encode(pem).decode() for name, pem in pems.items()}
    install = Install("cases/issues-its-own/install.yaml")
    return Run(
        install.with_images(lambda: images.python_script(service, f"FILES = {files}{SELF_ISSUING_SERVER}")),
        "cold-start",
    )


@pytest.fixture(scope="module")
def checked(tmp_path_factory):
    runs = {"wrong": run_with_certificate_for("another"), "right": run_with_certificate_for("gate")}
    return check_all(runs, tmp_path_factory.mktemp("inputs"), "issued-names")


def test_a_wrong_name_is_one_error_for_all_webhooks_before_any_timeout(checked):
    (error,), (outcome,) = checked["wrong"].findings_at_least("error"), checked["wrong"].variants
    assert (error.id, error.webhooks) == ("wrong-certificate", ["maps.acme.example", "services.acme.example"])
    assert [event.data["waited"] for event in outcome.timeline if event.kind == "deadline-missed"] == [0]


def test_the_right_name_has_no_error(checked):
    assert (
        checked["right"].findings_at_least("error"),
        [webhook.exercised for webhook in checked["right"].webhooks],
    ) == (
        [],
        [True] * 2,
    )


def test_a_program_that_was_not_told_of_its_renamed_service_has_the_wrong_certificate(tmp_path):
    name = "service-renamed-program-not-told"
    fault = real_server_faults.PUBLICLY_REPORTED_FAULTS[name]
    checked = check_all(fault.runs(name), tmp_path, "issued-names")
    fault.assert_found_and_cleared(checked[name], checked[f"{name}-fixed"])
