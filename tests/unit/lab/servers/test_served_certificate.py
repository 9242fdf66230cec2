"""The TLS handshake with a pod, and the check of its mounts. This machine is the node, and loopback is the pod."""

import hashlib
import socket
import ssl
import threading
from base64 import b64encode
from types import SimpleNamespace

import pytest
from unit.fakes.cluster import FakeEngine

from hookrace.lab.servers.mount_refresh import has_current_mounts
from hookrace.lab.servers.served_certificate import served_certificate
from hookrace.machine import shell
from hookrace.manifests import pem
from hookrace.stand_ins.pki import Authority, encoded

THIS_MACHINE = SimpleNamespace(stream=lambda _node, script: shell.start(["sh", "-c", script]))
ON_LOOPBACK = {"status": {"podIP": "127.0.0.1"}}


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_the_handshake_gives_the_certificate_and_ends_cleanly(tmp_path, version):
    certificate, key = Authority().issue(["gate.acme.svc"])
    (tmp_path / "pair.pem").write_bytes(certificate + key)
    context, seen = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), []
    context.load_cert_chain(tmp_path / "pair.pem")
    context.minimum_version = context.maximum_version = version
    context.sni_callback = lambda _connection, host, _context: seen.append(host)

    def serve():
        with context.wrap_socket(listener.accept()[0], server_side=True, suppress_ragged_eofs=False) as connection:
            seen.append(connection.recv(1))

    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = threading.Thread(target=serve, daemon=True)
        server.start()
        served = served_certificate(THIS_MACHINE, ON_LOOPBACK, listener.getsockname()[1], "gate.acme.svc")
        server.join(30)
    assert [served] == pem.certificates(encoded(certificate))
    assert seen == ["gate.acme.svc", b""]


def test_a_closed_port_gives_no_certificate():
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        assert served_certificate(THIS_MACHINE, ON_LOOPBACK, not_listening.getsockname()[1], "gate.acme.svc") is None


@pytest.mark.parametrize(
    ("volume", "path"),
    [
        ({"secret": {"secretName": "tls"}}, "secret/certs/tls.crt"),
        (
            {"projected": {"sources": [{"secret": {"name": "tls", "items": [{"key": "tls.crt", "path": "a/b"}]}}]}},
            "projected/certs/a/b",
        ),
    ],
)
@pytest.mark.parametrize("on_the_node", [b"old", b"new"])
def test_a_mount_is_current_only_if_the_node_has_the_secrets_content(volume, path, on_the_node):
    engine = FakeEngine()
    engine.on(f"/pods/1/volumes/kubernetes.io~{path}", hashlib.sha256(on_the_node).hexdigest())
    spec = {"containers": [{"volumeMounts": [{"name": "certs"}]}], "volumes": [{"name": "certs"} | volume]}
    secret = {"metadata": {"name": "tls"}, "data": {"tls.crt": b64encode(b"new").decode()}}
    assert has_current_mounts(engine, {"metadata": {"uid": "1"}, "spec": spec}, secret) == (on_the_node == b"new")
