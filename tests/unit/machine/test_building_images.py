"""Building the node image, the toy and CoreDNS, from tiny stand-ins for their packages."""

import io
import json
import platform
import struct
import subprocess
import sys
import tarfile

import pytest

from hookrace.machine import (
    conda,
    debian,
    dns_image,
    local_image,
    pod_image,
)


def test_the_toys_image_for_arm_has_bytecode(tmp_path):
    class Builder:
        """Runs the recipe's RUN step on a small library."""

        def pull(self, image):
            pass

        def run(self, command, *arguments, stdin=b"", **_):
            for step in stdin.decode().splitlines():
                if step.startswith("RUN "):
                    _, *words = json.loads(step[4:])
                    words = [str(library) if word.startswith("/") else word for word in words]
                    subprocess.run([sys.executable, *words], check=True, cwd=library)

    library = tmp_path / "library"
    library.mkdir()
    (library / "module.py").write_text("answer = 1")
    pod_image.archive(Builder(), "arm64")
    assert list(library.glob("__pycache__/module.*.pyc"))


# An ELF header and one program header for a segment that ends after them, and then debugging information.
ELF = struct.pack("<32xQ14xHH6x", 64, 56, 1) + struct.pack("<8xQ16xQ16x", 0, 120) + b"symbols" * 100
GLIBC = "ld-linux-x86-64.so.2 libc.so.6 libm.so.6 libdl.so.2 libpthread.so.0 librt.so.1 libutil.so.1 libnss_files.so.2"
PYTHON_FILES = [
    "bin/python3.12",
    "lib/python3.12/json.py",
    "lib/python3.12/tkinter/window.py",
    *(f"lib/{name}" for name in ("libssl.so.3", "libcrypto.so.3", "libz.so.1", "libgcc_s.so.1")),
    *(f"x86_64-conda-linux-gnu/sysroot/lib64/{name}" for name in [*GLIBC.split(), "libnss_dns.so.2", "libresolv.so.2"]),
]
COMPONENTS = ["etcd", "kube-apiserver", "kube-controller-manager", "kube-proxy", "kube-scheduler", "pause"]


@pytest.fixture
def tiny_packages(monkeypatch):
    def unpack(pin_set, keep, folder):
        for name in PYTHON_FILES if pin_set == "python" else keep:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(ELF)
        if "bin/kubeadm" in keep:
            (folder / "bin/kubeadm").write_text(f"#!/bin/sh\necho {' '.join(f'k8s/{name}:1' for name in COMPONENTS)}")
            (folder / "bin/kubeadm").chmod(0o755)

    monkeypatch.setattr(conda, "unpack", unpack)
    monkeypatch.setattr(debian, "files", lambda pin_set, folder: [(tarfile.TarInfo(f"usr/bin/{pin_set}"), b"")])
    monkeypatch.setattr(platform, "system", lambda: "Linux")
    monkeypatch.setattr(platform, "machine", lambda: "x86_64")


def files_in(archive):
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        return {member.name: tar.extractfile(member).read() for member in tar if member.isfile()}


def images_in(archive):
    """Return the files of each image's top layer, by the image's name."""
    files = files_in(archive)
    return {image["RepoTags"][0]: files_in(files[image["Layers"][-1]]) for image in json.loads(files["manifest.json"])}


class LoadingEngine:
    """An engine that keeps the archives which it is asked to load."""

    name = "docker"

    def __init__(self):
        self.archives = []

    def run(self, *arguments, timeout):
        self.archives.append(arguments[-1].read_bytes())

    def inspect_image(self, image):
        return {} if self.archives else None

    def unpacked_image_folder(self, image):
        return None

    def discard_damaged_image(self, image):
        pass


def test_the_toy_has_the_server_and_no_needless_bytes(tiny_packages):
    files = images_in(pod_image.archive(None, "amd64").read_bytes())[pod_image.name()]
    assert {"app/webhook_server/__init__.py", "usr/lib/python3.12/json.py"} <= files.keys()
    assert "usr/lib/python3.12/tkinter/window.py" not in files
    assert len(files["usr/bin/python3"]) == 120


def test_coredns_comes_with_a_c_library(tiny_packages):
    assert {"coredns", "lib64/libc.so.6"} <= images_in(dns_image.archive().read_bytes())[dns_image.NAME].keys()


def test_the_node_image_is_built_once_and_holds_every_image_that_a_boot_needs(tiny_packages):
    container_engine = LoadingEngine()
    (name,) = {local_image.ensure(container_engine, "1.34") for _ in range(2)}
    (archive,) = container_engine.archives
    node_files = images_in(archive)[name]
    stubs = {image.rpartition(":")[0]: files for image, files in images_in(node_files["kind/images.tar"]).items()}
    assert stubs.keys() == {*(f"k8s/{component}" for component in COMPONENTS), "localhost/hookrace-toy"}
    unpacked_in = stubs["k8s/kube-apiserver"]["unpacked-in"].decode().strip("/\n")
    assert f"{unpacked_in}/usr/local/bin/kube-apiserver" in node_files
