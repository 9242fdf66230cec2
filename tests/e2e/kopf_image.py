"""An image whose webhook server is kopf's, and none of ours."""

import subprocess
import sys
import tarfile

from hookrace.machine import engine, pod_image
from hookrace.machine.archive import Image, Layer, write_archive

OPERATOR = b"""
import kopf

class Server(kopf.WebhookServer):
    # A pooled connection outlives the pod's endpoint, and a call on it is lost when the pod stops at last.
    @staticmethod
    async def _serve(fn, request):
        response = await kopf.WebhookServer._serve(fn, request)
        response.force_close()
        return response

@kopf.on.startup()
def configure(settings, **_):
    files = {"certfile": "/certs/tls.crt", "pkeyfile": "/certs/tls.key"}
    settings.admission.server = Server(addr="0.0.0.0", port=9443, **files)
    settings.scanning.disabled = True

@kopf.on.validate("v1", "configmaps")
def judge(name, **_):
    print("kopf judged", name, flush=True)
"""
WHEELS = [
    "--python-version=3.12",
    "--only-binary=:all:",
    "--platform=manylinux2014_x86_64",
    "--platform=manylinux_2_28_x86_64",
]


def build(folder):
    site = folder / "site"
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "-q", "--no-compile", "--target", site, *WHEELS, "kopf==1.45.2"],
        check=True,
    )
    python = Layer(folder / "python.tar")
    with tarfile.open(pod_image.archive(engine.find(), "amd64")) as toy:
        python.path.write_bytes(toy.extractfile(next(name for name in toy.getnames() if name.endswith(".tar"))).read())
    with Layer(folder / "kopf.tar") as layer:
        for path in site.rglob("*"):
            if path.is_file():
                layer.add_file(f"site/{path.relative_to(site)}", path)
        layer.add_bytes("operator_.py", OPERATOR)
        layer.add_bytes("etc/passwd", b"kopf:x:65532:65532::/tmp:/\n")
    config = {
        "Env": ["PATH=/usr/bin", "PYTHONPATH=/site"],
        "User": "65532",
        "Entrypoint": ["python3", "-m", "kopf", "run", "--standalone", "--all-namespaces", "/operator_.py"],
    }
    write_archive(folder / "image.tar", [Image("example.invalid/kopf-webhook:1", [python, layer], config)])
    return folder / "image.tar"
