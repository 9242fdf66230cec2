"""A node image that stands in for kindest/node in `make e2e-docker`, which reaches no image registry.

Like the official image, it has containerd 2, runc, the systemd cgroup driver, real image layers, a storage
Deployment and a rewrite of DNS, and it lacks the image of the sample webhook. The local image that users get has
none of that, because it boots in less processor time without.
"""

import tempfile
from pathlib import Path

from hookrace.machine import cache, conda, debian, local_image_recipe, pins
from hookrace.machine.image_archive import Layer, write_archive

_FILES = Path(__file__).parent
_KUBERNETES = max(pins.KUBERNETES, key=pins.major_minor)
_VERSION = f"v{pins.KUBERNETES[_KUBERNETES]}"


def name() -> str:
    return f"localhost/official-like/hookrace-node:{_VERSION}-{_digest()}"


def archive() -> Path:
    """Return the image's archive from the cache, and build it if it is not there."""
    return cache.entry(f"official-like-node-{_digest()}", "Building a node image like kind's", _build) / "node.tar"


def _digest() -> str:
    files = [path.read_bytes() for path in sorted(_FILES.iterdir()) if path.is_file()]
    packages = [pins.pinned("debian", "official-like-node"), pins.pinned("conda", "runc")]
    return cache.digest(files, packages, local_image_recipe.digest(_KUBERNETES))


def _build(folder: Path) -> None:
    with tempfile.TemporaryDirectory(dir=folder.parent) as temporary_folder:
        scratch = Path(temporary_folder)
        programs = local_image_recipe.fetch_programs(_KUBERNETES, scratch)
        # A layer keeps the first file of each name, so the files that differ from the local image's come first.
        with Layer(scratch / "root.tar") as root:
            _add_container_runtime(root, scratch)
            _add_boot_files(root, local_image_recipe.image_names_for_kubeadm(programs, _VERSION)["pause"])
            images = local_image_recipe.add_node_files(root, _VERSION, programs, scratch)
            write_archive(scratch / "images.tar", images)
            root.add_file("kind/images.tar", scratch / "images.tar", 0o644)
        image = local_image_recipe.node_image(name(), root, labels={})
        image.config["Entrypoint"] = ["/usr/local/bin/entrypoint"]
        write_archive(folder / "node.tar", [image])


def _add_container_runtime(root: Layer, scratch: Path) -> None:
    for member, content in debian.files("official-like-node", scratch):
        path = Path(member.name)
        if member.isfile() and path.parent == Path("usr/bin"):
            root.add_bytes(member.name, content, 0o755)
        elif member.isfile() and path.parent == Path("usr/lib/cni"):
            root.add_bytes(f"opt/cni/bin/{path.name}", content, 0o755)
    runc = conda.cached("runc", ["bin/runc", "lib/libseccomp.so*"])
    root.add_file("usr/bin/runc", runc / "bin/runc")
    # This runc needs a newer libseccomp than Debian 12 has.
    root.add_file("usr/lib/x86_64-linux-gnu/libseccomp.so.2", runc / "lib/libseccomp.so.2")


def _add_boot_files(root: Layer, pause_image: str) -> None:
    root.add_file("usr/local/bin/entrypoint", _FILES / "entrypoint.sh")
    root.add_file("usr/local/bin/import-images", _FILES / "images.sh")
    root.add_file("usr/local/bin/create-kubelet-cgroups", _FILES / "kubelet_cgroups.sh")
    root.add_file("etc/systemd/system/kubelet.service", _FILES / "kubelet.service", 0o644)
    containerd_config = (_FILES / "containerd.toml").read_text().replace("PAUSE_IMAGE", pause_image)
    root.add_bytes("etc/containerd/config.toml", containerd_config.encode())
    storage = (_FILES / "storage.yaml").read_text().replace("PAUSE_IMAGE", pause_image)
    root.add_bytes("kind/manifests/default-storage.yaml", storage.encode())
