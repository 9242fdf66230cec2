"""The stand-in for kube-webhook-certgen, from its flags to its requests. A function stands in for the API server."""

import base64
import json
import zlib

import pytest
from cryptography import x509
from unit.samples import configuration, manifest_of, service, workload

from hookrace.install.plan import plan_for
from hookrace.stand_ins.pki import GeneratorCa
from hookrace.stand_ins.pod_swapping.instructions import container_instructions
from hookrace.stand_ins.schedule import Delays
from webhook_server import api, certificates


def task_for(arguments):
    """Return what the stand-in is told to do in a Job with these arguments."""
    job = workload("certgen", "Job", {"args": arguments}, {"restartPolicy": "Never"})
    plan = plan_for(manifest_of(job, service(), workload(), configuration()))
    instruction = container_instructions(plan, GeneratorCa(), Delays(), {})["containers"][0]
    return json.loads(zlib.decompress(base64.b64decode(instruction["becomes"]["args"][-1])))["certgen"]


def writes_of(monkeypatch, verb, *flags, policy="Fail"):
    writes = []

    def call(method, path, body=None, _headers=None):
        if method != "GET":
            writes.append((method, body))
            return 200, body
        if "/secrets/" in path:
            return (404, {}) if verb == "create" else (200, {"data": {"ca": "Y2E="}})
        webhooks = [{"name": "a", "clientConfig": {}, "failurePolicy": policy}]
        return 200, {
            "apiVersion": "v1",
            "kind": "WebhookConfiguration",
            "metadata": {"name": "w"},
            "webhooks": webhooks,
        }

    monkeypatch.setattr(api, "call", call)
    certificates.certgen(task_for([verb, "--namespace=acme", "--secret-name=tls", *flags]))
    return writes


@pytest.mark.parametrize(("written", "flag", "result"), [("Fail", "Ignore", "Fail"), ("Ignore", "Fail", "Fail")])
def test_certgen_can_set_the_policy_fail_but_not_ignore(monkeypatch, written, flag, result):
    writes = writes_of(monkeypatch, "patch", "--webhook-name=w", f"--patch-failure-policy={flag}", policy=written)
    assert [body["webhooks"][0]["failurePolicy"] for _, body in writes] == [result] * 2


@pytest.mark.parametrize(
    ("flags", "methods"),
    [([], ["PUT"]), (["--patch-mode=patch"], ["PATCH"]), (["--patch-mode=update"], ["PUT", "PATCH"])],
)
def test_the_patch_mode_decides_the_verbs(monkeypatch, flags, methods):
    writes = writes_of(monkeypatch, "patch", "--webhook-name=w", "--patch-mutating=false", *flags)
    assert [method for method, _ in writes] == methods
    assert all(body["webhooks"][0]["clientConfig"] == {"caBundle": "Y2E="} for _, body in writes)


def test_certgen_fails_if_it_has_nothing_to_patch(monkeypatch):
    with pytest.raises(SystemExit):
        writes_of(monkeypatch, "patch", "--webhook-name=w", "--patch-mutating=false", "--patch-validating=false")


def test_a_switch_takes_no_value_after_a_space(monkeypatch):
    assert len(writes_of(monkeypatch, "patch", "--webhook-name=w", "--patch-mutating", "false")) == 2


@pytest.mark.parametrize("flag", ["--patch-mode=apply", "--patch-failure-policy=fail"])
def test_certgen_fails_on_a_value_that_the_real_program_refuses(monkeypatch, flag):
    with pytest.raises(SystemExit):
        writes_of(monkeypatch, "patch", "--webhook-name=w", flag)


def test_hosts_are_taken_as_they_are_written(monkeypatch):
    ((_, secret),) = writes_of(monkeypatch, "create", "--host=a, b,::1,1.2", "--secret-type=example.com/tls")
    certificate = x509.load_pem_x509_certificate(base64.b64decode(secret["data"]["cert"]))
    names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    assert (names.get_values_for_type(x509.DNSName), secret["type"]) == (["a", " b", "1.2"], "example.com/tls")
