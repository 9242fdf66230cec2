"""The toy as a real process on loopback."""

import base64
import http.client
import json
import runpy
import socket
import ssl
import subprocess
import sys
from contextlib import closing

import pytest

from hookrace.core import labels
from hookrace.core.bundled import bundled
from hookrace.stand_ins.pki import Authority

POD = {"kind": "Pod", "metadata": {}, "spec": {"containers": [{"name": "app", "env": [{"name": "KEPT"}]}]}}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Toy:
    def __init__(self, folder, *flags):
        self.folder, self.port, self.health = folder, free_port(), free_port()
        self.trusted = self.renew()
        files = [f"--cert={folder}/crt", f"--key={folder}/key", f"--port={self.port}", f"--health-port={self.health}"]
        command = [sys.executable, "-m", "webhook_server", "webhook", "--bind=127.0.0.1", *files, *flags]
        self.process = subprocess.Popen(
            command, cwd=bundled("webhook_server").parent, stdout=subprocess.PIPE, text=True
        )

    def renew(self):
        authority = Authority()
        cert, key = authority.issue([], ["127.0.0.1"])
        (self.folder / "key").write_bytes(key)
        (self.folder / "crt").write_bytes(cert)
        return authority

    def until(self, words):
        assert any(line.startswith(words) for line in self.process.stdout)
        return self

    def review(self, path, obj, trusting=None):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(cadata=(trusting or self.trusted).pem.decode())
        body = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {"uid": "7", "object": obj}}
        with closing(http.client.HTTPSConnection("127.0.0.1", self.port, context=context)) as connection:
            connection.request("POST", path, json.dumps(body))
            return json.load(connection.getresponse())["response"]


@pytest.fixture
def start(tmp_path):
    started = []
    yield lambda *flags: started.append(Toy(tmp_path, *flags)) or started[-1]
    for toy in started:
        toy.process.kill()
        toy.process.communicate()


def test_it_injects_an_identity_and_keeps_what_was_there(start):
    response = start().until("listening").review("/mutate", POD)
    patch = {operation["path"]: operation["value"] for operation in json.loads(base64.b64decode(response["patch"]))}
    assert (response["uid"], response["allowed"]) == ("7", True)
    assert [variable["name"] for variable in patch["/spec/containers/0/env"]] == ["KEPT", labels.IDENTITY_VARIABLE]
    assert "serviceAccountToken" in patch["/spec/volumes"][0]["projected"]["sources"][0]


def test_it_validates(start):
    toy = start().until("listening")
    assert toy.review("/validate", POD) == {"uid": "7", "allowed": True}
    assert not toy.review("/validate", POD | {"metadata": {"labels": {"hookrace.dev/deny": ""}}})["allowed"]


def test_it_reloads_its_certificate(start):
    toy = start().until("listening")
    renewed = toy.renew()
    assert toy.until("reloaded").review("/validate", POD, renewed)["allowed"]
    with pytest.raises(ssl.SSLCertVerificationError):
        toy.review("/validate", POD)


def test_the_toy_and_the_harness_use_the_same_names():
    toys = runpy.run_path(str(bundled("webhook_server") / "protocol.py"))
    shared = [toys[name] for name in ("IDENTITY_LABEL", "IDENTITY_VARIABLE")]
    assert shared == [labels.IDENTITY, labels.IDENTITY_VARIABLE]
