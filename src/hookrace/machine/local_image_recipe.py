"""The contents of the local node image, which is built from conda-forge and Debian packages.

The image's tag is a hash of this file, of node/ and of the pins, so any edit to them causes a rebuild.
"""

from dataclasses import replace
from pathlib import Path

from hookrace.core import progress
from hookrace.machine import cache, conda, debian, pins, pod_image, shell
from hookrace.machine.image_archive import Image, Layer, write_archive

ETCD_LABEL = "dev.hookrace.etcd-tag"  # the image label that holds the tag of the included etcd image
TOY_LABEL = "dev.hookrace.toy"  # the image label that holds the name of the included sample webhook image

_FILES = Path(__file__).with_name("node")
STORAGE_CLASS = _FILES / "storage.yaml"
_PATH = "PATH=/usr/local/bin:/usr/sbin:/usr/bin"
_POD_PROGRAMS = ("kube-apiserver", "kube-controller-manager", "kube-scheduler", "kube-proxy")
_NODE_PROGRAMS = ("kubeadm", "kubelet", "kubectl")
_CNI_PLUGINS = ("ptp", "host-local", "loopback", "portmap")
_UNITS = ("containerd.service", "images.service", "kubelet.service")
# These systemd units are disabled, because they would change the host's terminals and kernel settings or slow down the
# boot.
_MASKED_UNITS = (
    "getty.target",
    "timers.target",
    "systemd-binfmt.service",
    "systemd-firstboot.service",
    "systemd-modules-load.service",
    "systemd-sysctl.service",
    "proc-sys-fs-binfmt_misc.automount",
    "sys-kernel-config.mount",
    "sys-kernel-debug.mount",
    "sys-kernel-tracing.mount",
)


def digest(kubernetes: str) -> str:
    """Return a hash of everything that goes into the image."""
    recipe = [path.read_bytes() for path in (Path(__file__), *sorted(_FILES.iterdir()))]
    debian_packages = [pins.pinned("debian", pin_set) for pin_set in ("node", "control-plane", "etcd")]
    return cache.digest(recipe, debian_packages, pins.pinned("conda", f"node-{kubernetes}"), pod_image.name())


def build(name: str, kubernetes: str, scratch: Path) -> Path:
    """Build the image in `scratch`, and return the path of its archive."""
    programs = fetch_programs(kubernetes, scratch)
    with progress.step("Building the node image from Debian packages"), Layer(scratch / "root.tar") as root:
        control_plane_images = add_node_files(root, f"v{pins.KUBERNETES[kubernetes]}", programs, scratch)
        _add_unpacked_images(root, [*control_plane_images, pod_image.from_pins(scratch)], scratch)
    write_archive(scratch / "node.tar", [node_image(name, root, {TOY_LABEL: pod_image.name()})])
    return scratch / "node.tar"


def fetch_programs(kubernetes: str, scratch: Path) -> Path:
    """Return a folder with the programs of Kubernetes in bin/, and the network plugins in lib/cni/."""
    wanted = [f"bin/{program}" for program in (*_POD_PROGRAMS, *_NODE_PROGRAMS)]
    wanted += [f"lib/cni/{plugin}" for plugin in _CNI_PLUGINS]
    with progress.step(f"Fetching Kubernetes v{pins.KUBERNETES[kubernetes]}"):
        conda.unpack(f"node-{kubernetes}", wanted, scratch / "programs")
    return scratch / "programs"


def add_node_files(root: Layer, version: str, programs: Path, scratch: Path) -> list[Image]:
    """Add everything that a node needs except container images, and return the images that kubeadm needs."""
    image_names = image_names_for_kubeadm(programs, version)
    _add_boot_files(root, version, image_names["pause"])
    _add_debian_packages(root, "node", scratch)
    for program in _NODE_PROGRAMS:
        root.add_file(f"usr/bin/{program}", programs / "bin" / program)
    for plugin in _CNI_PLUGINS:
        root.add_file(f"opt/cni/bin/{plugin}", programs / "lib/cni" / plugin)
    return _control_plane_images(image_names, programs, scratch)


def node_image(name: str, root: Layer, labels: dict[str, str]) -> Image:
    config = {
        "Entrypoint": ["/usr/local/bin/boot"],
        "Env": [_PATH, "container=docker"],
        "StopSignal": "SIGRTMIN+3",
        "Labels": {ETCD_LABEL: _etcd_tag(), **labels},
    }
    return Image(name, [root], config)


def image_names_for_kubeadm(programs: Path, version: str) -> dict[str, str]:
    """Map each component to the image name that kubeadm expects. If these images exist, kubeadm pulls nothing."""
    images = shell.run([programs / "bin/kubeadm", "config", "images", "list", "--kubernetes-version", version]).split()
    return {image.rsplit("/")[-1].split(":")[0]: image for image in images}


def _etcd_tag() -> str:
    return pins.pinned("debian", "etcd")[0]["version"].split("-")[0] + "-0"


def _add_debian_packages(layer: Layer, pin_set: str, scratch: Path) -> None:
    """Add a set of packages, and the few files and links that their maintainer scripts would have created."""
    for folder in ("bin", "sbin", "lib", "lib64"):
        layer.add_link(folder, f"usr/{folder}")
    for program in ("iptables", "ip6tables"):
        for suffix in ("", "-save", "-restore"):
            layer.add_link(f"usr/sbin/{program}{suffix}", "xtables-nft-multi")
    layer.add_link("var/run", "/run")
    layer.add_folder("run")
    layer.add_bytes("etc/passwd", b"root:x:0:0:root:/root:/bin/sh\n")
    layer.add_bytes("etc/group", b"root:x:0:\n")
    layer.add_members(debian.files(pin_set, scratch))


def _add_boot_files(root: Layer, version: str, pause_image: str) -> None:
    root.add_bytes("kind/version", version.encode())
    root.add_file("usr/local/bin/boot", _FILES / "boot.sh")
    root.add_file("usr/local/bin/import-images", _FILES / "images.sh")
    # Do not read the kernel log, which belongs to the host.
    root.add_bytes("etc/systemd/journald.conf", b"[Journal]\nReadKMsg=no\n")
    containerd_config = (_FILES / "containerd.toml").read_text().format(pause=pause_image)
    root.add_bytes("etc/containerd/config.toml", containerd_config.encode())
    for unit in _UNITS:
        root.add_file(f"etc/systemd/system/{unit}", _FILES / unit, 0o644)
        root.add_link(f"etc/systemd/system/multi-user.target.wants/{unit}", f"../{unit}")
    for unit in _MASKED_UNITS:
        root.add_link(f"etc/systemd/system/{unit}", "/dev/null")
    root.add_link("etc/systemd/system/default.target", "/usr/lib/systemd/system/multi-user.target")
    root.add_folder("etc/kubernetes/manifests")


def _control_plane_images(image_names: dict[str, str], programs: Path, scratch: Path) -> list[Image]:
    """Return the pause image and the control plane images. The latter share two layers, and differ only in name."""
    with Layer(scratch / "base.tar") as base:
        _add_debian_packages(base, "control-plane", scratch)
    with Layer(scratch / "control-plane.tar") as components:
        etcd_files = debian.files("etcd", scratch)
        components.add_members((member, content) for member, content in etcd_files if member.name == "usr/bin/etcd")
        for program in _POD_PROGRAMS:
            components.add_file(f"usr/local/bin/{program}", programs / "bin" / program)
    etcd_repository = image_names["etcd"].rsplit(":", 1)[0]
    names = [f"{etcd_repository}:{_etcd_tag()}", *(image_names[program] for program in _POD_PROGRAMS)]
    pause = Image(image_names["pause"], [base], {"Entrypoint": ["/usr/bin/busybox", "sleep", "2147483647"]})
    return [pause, *(Image(name, [base, components], {"Env": [_PATH]}) for name in names)]


def _add_unpacked_images(root: Layer, images: list[Image], scratch: Path) -> None:
    """Add the images in a form that the node can import instantly. A normal import would add seconds to each boot.

    The files of each layer are unpacked into a folder of the node image. containerd imports only a stub layer that
    contains the path of that folder, and node/images.sh then replaces the stub with a link to the folder.
    """
    stubs: dict[Layer, Layer] = {}
    stub_images = []
    for image in images:
        for layer in image.layers:
            if layer not in stubs:
                stubs[layer] = _unpack_and_make_stub(root, layer)
        stub_images.append(replace(image, layers=[stubs[layer] for layer in image.layers]))
    write_archive(scratch / "images.tar", stub_images)
    root.add_file("kind/images.tar", scratch / "images.tar", 0o644)


def _unpack_and_make_stub(root: Layer, layer: Layer) -> Layer:
    folder = f"kind/layers/{layer.path.stem}"
    root.add_unpacked(folder, layer)
    with Layer(layer.path.with_suffix(".stub")) as stub:
        stub.add_bytes("unpacked-in", f"/{folder}\n".encode())
    return stub
