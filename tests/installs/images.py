"""Builds the server images that tests pass to --image: OPA, kopf, the test operator, and toy webhooks with faults."""

import os
import subprocess
import sys
import tarfile
import tempfile
from base64 import b64encode
from functools import cache
from pathlib import Path

from hookrace.machine import conda, engine, pod_image
from hookrace.machine.cache import digest, entry
from hookrace.machine.image_archive import Image, Layer, write_archive
from hookrace.stand_ins import pki

KOPF_OPERATOR = b"""
import os, socket
import kopf

REGISTERS = os.environ.get("REGISTERS")

class Server(kopf.WebhookServer):
    # A pooled connection outlives the pod's endpoint, and a call on it is lost when the pod stops at last.
    @staticmethod
    async def _serve(fn, request):
        response = await kopf.WebhookServer._serve(fn, request)
        response.force_close()
        return response

    async def __call__(self, fn):
        async for client in super().__call__(fn):
            yield {"caBundle": client["caBundle"], "service": {"name": "kopf", "namespace": "operators", "port": 443}}

@kopf.on.startup()
def configure(settings, **_):
    files = {"certfile": "/certs/tls.crt", "pkeyfile": "/certs/tls.key", "cafile": "/certs/ca.crt"}
    settings.admission.server = Server(addr="0.0.0.0", port=9443, **files)
    settings.admission.managed = "kopf.example.com" if REGISTERS else None
    settings.scanning.disabled = not REGISTERS
    print("its own Service is at", socket.gethostbyname("kopf"), flush=True)

ONLY = {"labels": {"kopf": "enabled"}, "persistent": REGISTERS == "for-good"} if REGISTERS else {}

@kopf.on.validate("v1", "configmaps", operations=["CREATE"], **ONLY)
def judge(name, **_):
    print("kopf judged", name, flush=True)
"""
PIP_PLATFORM_FLAGS = [
    "--python-version=3.12",
    "--only-binary=:all:",
    "--platform=manylinux2014_x86_64",
    "--platform=manylinux_2_28_x86_64",
]
OPERATOR_SOURCE = Path(__file__).with_name("operator")
# Without inlining and debug information, the build is quicker and the image is smaller.
GO_BUILD_FLAGS = ["-trimpath", "-buildvcs=false", "-gcflags=all=-l -dwarf=false", "-ldflags=-s -w"]
_TEMPORARY_FOLDER = tempfile.TemporaryDirectory(prefix="hookrace-test-images-")
FOLDER = Path(_TEMPORARY_FOLDER.name)


@cache
def _python_layer():
    layer = Layer(FOLDER / "python.tar")
    with tarfile.open(pod_image.archive(engine.find(), "amd64")) as toy:
        layer.path.write_bytes(toy.extractfile(next(name for name in toy.getnames() if name.endswith(".tar"))).read())
    return layer


def _write_image(name, layers, *entrypoint, env=(), file=""):
    config = {"Env": ["PATH=/usr/bin", *env], "User": "65532", "Entrypoint": entrypoint}
    write_archive(archive := FOLDER / f"{file or name}-image.tar", [Image(f"example.invalid/{name}:1", layers, config)])
    return archive


@cache
def kopf():
    site = FOLDER / "site"
    subprocess.run(
        [
            sys.executable,
            "-m",
            "pip",
            "install",
            "-q",
            "--no-compile",
            "--target",
            site,
            *PIP_PLATFORM_FLAGS,
            "kopf==1.45.2",
        ],
        check=True,
    )
    with Layer(FOLDER / "kopf.tar") as layer:
        for path in site.rglob("*"):
            if path.is_file():
                layer.add_file(f"site/{path.relative_to(site)}", path)
        layer.add_bytes("operator_.py", KOPF_OPERATOR)
        layer.add_bytes("etc/passwd", b"kopf:x:65532:65532::/tmp:/\n")
    command = ("python3", "-m", "kopf", "run", "--standalone", "--all-namespaces", "/operator_.py")
    return _write_image("kopf-webhook", [_python_layer(), layer], *command, env=["PYTHONPATH=/site"])


@cache
def opa():
    with Layer(FOLDER / "opa.tar") as layer:
        pod_image.add_c_library(layer)
        layer.add_folder("tmp", 0o1777)
        layer.add_file("opa", conda.cached("opa", ["bin/opa"]) / "bin/opa")
    return _write_image("opa", [layer], "/opa")


def _compile_operator(folder):
    root = conda.cached("go", ["go"]) / "go"
    # The rest of the environment says where the modules come from, and go.sum pins them.
    pinned = {"GOROOT": root, "GOTOOLCHAIN": "local", "GOFLAGS": "-mod=readonly", "GOWORK": "off", "CGO_ENABLED": "0"}
    subprocess.run(
        [root / "bin/go", "build", *GO_BUILD_FLAGS, "-o", folder / "gate", "."],
        cwd=OPERATOR_SOURCE,
        env={**os.environ, **pinned, "GOCACHE": root.parent / "built"},
        check=True,
    )


@cache
def _operator_layer():
    sources = [path.read_bytes() for path in sorted(OPERATOR_SOURCE.iterdir())]
    name = f"test-operator-{digest(conda.entry_name('go'), GO_BUILD_FLAGS, sources)}"
    with Layer(FOLDER / "gate.tar") as layer:
        layer.add_file("gate", entry(name, "Compiling the test operator", _compile_operator) / "gate")
    return layer


@cache
def go_server(*flags):
    """Build the test operator into an image. operator/flags.go lists the flags, which choose its faults."""
    return _write_image("gate", [_operator_layer()], "/gate", *flags, file=f"gate-{digest(flags)}")


def python_script(name, text):
    """Build an image that runs this Python source."""
    return _write_image(name, [_python_layer()], "python3", "-u", "-c", text, env=["PYTHONPATH=/app"])


def _toy_server_script(folder, *flags):
    files = (f"--cert={folder}/tls.crt", f"--key={folder}/tls.key")
    command = ["python3", "-m", "webhook_server", "webhook", "--mode=allow", *files, *flags]
    return f"import os; os.execvp('python3', {command})"


@cache
def crashing():
    return python_script("crashing", "import sys, time; time.sleep(3); print('unknown flag', sys.argv[1]); sys.exit(7)")


@cache
def never_listening():
    return python_script("deaf", "import time; print('waiting for a database'); time.sleep(9999)")


@cache
def healthy():
    return python_script("sound", _toy_server_script("/certs", "--port=8443"))


@cache
def behind_a_wrapper():
    """Build a server that is the child of PID 1, as a server behind tini or a shell is."""
    server = ["python3", "-c", _toy_server_script("/certs", "--port=8443")]
    return python_script("wrapped", f"import subprocess; subprocess.call({server})")


@cache
def crashing_once():
    """Build a server that crashes only on its first start. A pod's /dev/shm outlives its containers."""
    crash_on_first_start = (
        "import os, sys\nif not os.path.exists('/dev/shm/ran'): os.mkdir('/dev/shm/ran'); sys.exit('no lease yet')"
    )
    return python_script("crashing-once", f"{crash_on_first_start}\n{_toy_server_script('/certs', '--port=8443')}")


@cache
def slow_to_listen():
    flags = ("--port=9443", "--health-port=8080", "--readiness=early", "--startup-delay=12")
    return python_script("slow", _toy_server_script("/tls", *flags))


_ISSUER_SCRIPT = """
import json, ssl, time, urllib.error, urllib.request
account = "/var/run/secrets/kubernetes.io/serviceaccount"
def send(method, path, body, kind="application/json"):
    headers = {"Authorization": "Bearer " + open(account + "/token").read(), "Content-Type": kind}
    request = urllib.request.Request("https://kubernetes.default.svc" + path, json.dumps(body).encode(), headers)
    request.method = method
    try:
        urllib.request.urlopen(request, context=ssl.create_default_context(cafile=account + "/ca.crt"))
    except urllib.error.HTTPError as error:
        print(error)
while True:
    send("POST", "/api/v1/namespaces/tagger/secrets", {"metadata": {"name": "tagger-tls"}, "data": FILES})
    bundle = {"op": "add", "path": "/webhooks/0/clientConfig/caBundle", "value": FILES["ca.crt"]}
    path = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/tagger"
    send("PATCH", path, [bundle], "application/json-patch+json")
    time.sleep(1)
"""


@cache
def issuer():
    """Build an image that acts as an install's own cert-manager, for one server."""
    ca = pki.Authority()
    cert, key = ca.issue(["tagger.tagger.svc"], [], 86_400)
    files = {"tls.crt": cert, "tls.key": key, "ca.crt": ca.root}
    return python_script(
        "issuer", f"FILES = { ({name: b64encode(pem).decode() for name, pem in files.items()}) }{_ISSUER_SCRIPT}"
    )
