"""Resolves the packages that hookrace fetches and rewrites src/hookrace/machine/pins/*.json.

With names of sets as arguments, it resolves only those.
"""

import asyncio
import json
import lzma
import sys
import urllib.request
from functools import cache
from pathlib import Path

import rattler
from debian.deb822 import Packages

from hookrace.machine import debian, pins
from hookrace.machine.pins import Pin

CHANNEL = "conda-forge"
# For each set: what to solve for, and which packages of the solution to keep (all, if none are named).
CONDA = {
    "kind": ("kubernetes-kind=0.31.0", "kubernetes-kind"),
    "helm": ("kubernetes-helm=4.2.0", "kubernetes-helm"),
    "helm-3": ("kubernetes-helm=3.15.1", "kubernetes-helm"),  # for the tests
    "flux": ("flux=2.8.8", "flux"),
    "coredns": ("coredns=1.8.4", "coredns"),
    "opa": ("opa=1.17", "opa"),  # for the tests
    "go": ("go-nocgo=1.26", "go"),  # for the tests
    "actionlint": ("actionlint=1.7.12", "actionlint"),
    "runc": ("runc=1.4.1", "runc libseccomp"),  # for the tests
    "podman": ("podman=5.8.2 aardvark-dns libsqlite", ""),
    "python": ("python=3.12 sysroot_linux-64=2.28", "python openssl libzlib libgcc sysroot_linux-64"),
}
for minor, patch in pins.KUBERNETES.items():
    CONDA[f"kubectl-{minor}"] = (f"kubernetes-client={patch}", "kubernetes-client")
    CONDA[f"node-{minor}"] = (
        f"kubernetes-server={patch} kubernetes-client={patch} cni-plugins",
        "kubernetes-server kubernetes-node kubernetes-client cni-plugins",
    )

BASE = "base-files bash coreutils dash findutils grep hostname mount sed tar util-linux"
# For each set: the suite, the packages, and whether to follow their dependencies.
DEBIAN = {
    "node": ("bookworm", f"{BASE} systemd containerd crun iptables iproute2 conntrack ethtool procps", True),
    "control-plane": ("bookworm", "busybox-static iptables conntrack", True),
    "etcd": ("trixie", "etcd-server", False),
    # For `make e2e-docker`. Debian's testing suite replaces its files often, so no user's run may depend on these.
    "docker": ("forky", "docker.io docker-cli containerd kind", False),
    "official-like-node": ("forky", "containerd containernetworking-plugins", False),
    "registry": ("bookworm", "docker-registry", False),  # for the tests
    "qemu": ("bookworm", "qemu-system-x86", True),
    "guest": ("bookworm", "linux-image-amd64 busybox-static", True),
}
# Only maintainer scripts need these, and none is run.
SKIPPED = {"adduser", "debconf", "dpkg", "init-system-helpers", "passwd", "awk", "runc", "debianutils", "perl"}
SKIPPED |= {"initramfs-tools", "kmod", "linux-base"}


async def resolve_conda(specs: str, keep: str) -> list[Pin]:
    oldest_host = [
        rattler.GenericVirtualPackage(rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0"))
        for name, version in (("__glibc", "2.28"), ("__linux", "4.18"), ("__unix", "0"))
    ]
    records = await rattler.solve(
        [CHANNEL], specs.split(), platforms=["linux-64", "noarch"], virtual_packages=oldest_host
    )
    return [
        {
            "channel": CHANNEL,
            "subdir": record.subdir,
            "package": record.name.normalized,
            "version": str(record.version),
            "build": str(record.build),
            "format": "conda" if record.file_name.endswith(".conda") else "tar.bz2",
            "sha256": (record.sha256 or b"").hex(),
        }
        for record in sorted(records, key=lambda record: record.name.normalized)
        if not keep or record.name.normalized in keep.split()
    ]


@cache
def debian_index(suite: str) -> dict[str, Packages]:
    with urllib.request.urlopen(f"{debian.mirror()}/dists/{suite}/main/binary-amd64/Packages.xz") as response:
        text = lzma.decompress(response.read()).decode()
    return {package["Package"]: package for package in Packages.iter_paragraphs(text, use_apt_pkg=False)}


def resolve_debian(suite: str, roots: str, follow: bool) -> list[Pin]:
    found: dict[str, Packages] = {}
    queue = roots.split()
    while queue:
        name = queue.pop()
        if name not in found and name not in SKIPPED:
            package = found[name] = debian_index(suite)[name]
            if follow:
                queue += [
                    alternatives[0]["name"]
                    for kind in ("depends", "pre-depends")
                    for alternatives in package.relations[kind] or []
                ]
    return [
        {
            "suite": suite,
            "package": name,
            "version": package["Version"],
            "file": package["Filename"],
            "sha256": package["SHA256"],
        }
        for name, package in sorted(found.items())
    ]


def write(source: str, names: list[str], resolved: dict[str, list[Pin]]) -> None:
    sets = {name: resolved.get(name) or pins.pinned(source, name) for name in names}
    blocks = [
        f' "{name}": [\n' + ",\n".join(f"  {json.dumps(pin)}" for pin in members) + "\n ]"
        for name, members in sets.items()
    ]
    Path(pins.__file__).with_name(f"{source}.json").write_text("{\n" + ",\n".join(blocks) + "\n}\n")


if __name__ == "__main__":
    chosen = set(sys.argv[1:]) or {*CONDA, *DEBIAN}
    if unknown := chosen - {*CONDA, *DEBIAN}:
        sys.exit(f"There is no set {', '.join(sorted(unknown))}. Accepted: {', '.join([*CONDA, *DEBIAN])}.")
    write("conda", list(CONDA), {name: asyncio.run(resolve_conda(*CONDA[name])) for name in chosen & CONDA.keys()})
    write("debian", list(DEBIAN), {name: resolve_debian(*DEBIAN[name]) for name in chosen & DEBIAN.keys()})
