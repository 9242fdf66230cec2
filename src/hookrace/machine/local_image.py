"""Builds a kind node image from conda-forge and Debian packages, for machines that reach no image registry."""

from dataclasses import replace
from pathlib import Path

from hookrace.core import progress
from hookrace.core.errors import MachineError
from hookrace.machine import cache, conda, debian, pins, pod_image, shell
from hookrace.machine.engine import Engine
from hookrace.machine.image_archive import Image, Layer, write_archive

ETCD_LABEL = "dev.hookrace.etcd-tag"
TOY_LABEL = "dev.hookrace.toy"

_FILES = Path(__file__).with_name("node")
_PATH = "PATH=/usr/local/bin:/usr/sbin:/usr/bin"
_POD_PROGRAMS = ("kube-apiserver", "kube-controller-manager", "kube-scheduler", "kube-proxy")
_NODE_PROGRAMS = ("kubeadm", "kubelet", "kubectl")
_CNI_PLUGINS = ("ptp", "host-local", "loopback", "portmap")
_UNITS = ("containerd.service", "images.service", "kubelet.service")
# These would reach the host's terminals and kernel settings, or only waste time.
_MASKED = (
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


def name_for(kubernetes: str) -> str:
    recipe = [path.read_bytes() for path in (Path(__file__), *sorted(_FILES.iterdir()))]
    packages = [pins.pinned("debian", each) for each in ("node", "control-plane", "etcd")]
    tag = cache.digest(recipe, packages, pins.pinned("conda", f"node-{kubernetes}"), pod_image.name())
    return f"localhost/hookrace-node:v{pins.KUBERNETES[kubernetes]}-{tag}"


def ensure(engine: Engine, kubernetes: str) -> str:
    if not pins.run_here():
        raise MachineError("the local node image can be built only on x86-64 Linux. Use the official one here.")
    name = name_for(kubernetes)
    if not _is_whole(engine, name):
        with cache.workshop(f"node-{kubernetes}") as scratch:
            if not _is_whole(engine, name):
                engine.discard_damaged(name)
                archive = _build(name, kubernetes, scratch)
                with progress.step(f"Loading the node image into {engine.name}"):
                    engine.run("load", "-i", archive, timeout=600)
                    if files := engine.private_files(name):
                        cache.write_inventory(files, _inventory(files))
    return name


def _is_whole(engine: Engine, name: str) -> bool:
    """The private engine keeps its images in the cache, so they are checked like the rest of it."""
    if files := engine.private_files(name):
        return cache.is_intact(files, _inventory(files))
    return engine.inspect_image(name) is not None


def _inventory(files: Path) -> Path:
    return files.with_name("hookrace-inventory.json")


def _etcd_tag() -> str:
    return pins.pinned("debian", "etcd")[0]["version"].split("-")[0] + "-0"


def _build(name: str, kubernetes: str, scratch: Path) -> Path:
    version, programs = f"v{pins.KUBERNETES[kubernetes]}", scratch / "programs"
    wanted = [f"bin/{each}" for each in (*_POD_PROGRAMS, *_NODE_PROGRAMS)]
    wanted += [f"lib/cni/{each}" for each in _CNI_PLUGINS]
    with progress.step(f"Fetching Kubernetes {version}"):
        conda.unpack(f"node-{kubernetes}", wanted, programs)
    listed = shell.run([programs / "bin/kubeadm", "config", "images", "list", "--kubernetes-version", version])
    names = {each.rsplit("/")[-1].split(":")[0]: each for each in listed.split()}
    with progress.step("Building the node image from Debian packages"), Layer(scratch / "root.tar") as root:
        _add_start_up(root, version, names["pause"])
        _add_debian(root, "node", scratch)
        for program in _NODE_PROGRAMS:
            root.add_file(f"usr/bin/{program}", programs / "bin" / program)
        for plugin in _CNI_PLUGINS:
            root.add_file(f"opt/cni/bin/{plugin}", programs / "lib/cni" / plugin)
        _add_images(root, [*_control_plane(names, programs, scratch), pod_image.from_pins(scratch)], scratch)
    config = {
        "Entrypoint": ["/usr/local/bin/boot"],
        "Env": [_PATH, "container=docker"],
        "StopSignal": "SIGRTMIN+3",
        "Labels": {ETCD_LABEL: _etcd_tag(), TOY_LABEL: pod_image.name()},
    }
    write_archive(scratch / "node.tar", [Image(name, [root], config)])
    return scratch / "node.tar"


def _add_debian(layer: Layer, pin_set: str, scratch: Path) -> None:
    """The packages, and the little that their maintainer scripts would have done."""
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


def _add_start_up(root: Layer, version: str, pause: str) -> None:
    root.add_bytes("kind/version", version.encode())
    # kind insists on installing a storage class; this image has no provisioner to offer.
    root.add_file("kind/manifests/default-storage.yaml", _FILES / "storage.yaml", 0o644)
    root.add_file("usr/local/bin/boot", _FILES / "boot.sh")
    root.add_file("usr/local/bin/import-images", _FILES / "images.sh")
    root.add_bytes("etc/systemd/journald.conf", b"[Journal]\nReadKMsg=no\n")  # the kernel is the host's
    root.add_bytes("etc/containerd/config.toml", (_FILES / "containerd.toml").read_text().format(pause=pause).encode())
    for unit in _UNITS:
        root.add_file(f"etc/systemd/system/{unit}", _FILES / unit, 0o644)
        root.add_link(f"etc/systemd/system/multi-user.target.wants/{unit}", f"../{unit}")
    for unit in _MASKED:
        root.add_link(f"etc/systemd/system/{unit}", "/dev/null")
    root.add_link("etc/systemd/system/default.target", "/usr/lib/systemd/system/multi-user.target")
    root.add_folder("etc/kubernetes/manifests")


def _control_plane(names: dict[str, str], programs: Path, scratch: Path) -> list[Image]:
    with Layer(scratch / "base.tar") as base:
        _add_debian(base, "control-plane", scratch)
    with Layer(scratch / "control-plane.tar") as own:
        own.add_members(each for each in debian.files("etcd", scratch) if each[0].name == "usr/bin/etcd")
        for program in _POD_PROGRAMS:
            own.add_file(f"usr/local/bin/{program}", programs / "bin" / program)
    etcd = f"{names['etcd'].rsplit(':', 1)[0]}:{_etcd_tag()}"
    return [
        Image(names["pause"], [base], {"Entrypoint": ["/usr/bin/busybox", "sleep", "2147483647"]}),
        *(Image(each, [base, own], {"Env": [_PATH]}) for each in (etcd, *map(names.__getitem__, _POD_PROGRAMS))),
    ]


def _add_images(root: Layer, images: list[Image], scratch: Path) -> None:
    """Unpacked, for images.sh. Importing their files would cost every boot seconds."""
    notes: dict[Layer, Layer] = {}
    for layer in dict.fromkeys(layer for each in images for layer in each.layers):
        folder = f"kind/layers/{layer.path.stem}"
        root.add_unpacked(folder, layer)
        with Layer(layer.path.with_suffix(".note")) as notes[layer]:
            notes[layer].add_bytes("unpacked-in", f"/{folder}\n".encode())
    write_archive(
        scratch / "images.tar", [replace(each, layers=[notes[one] for one in each.layers]) for each in images]
    )
    root.add_file("kind/images.tar", scratch / "images.tar", 0o644)
