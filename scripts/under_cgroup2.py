"""Runs pytest on cgroup v2, in an emulated machine that has no network and sees this one's files read-only."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import staging

from hookrace.core import progress
from hookrace.core.errors import MachineError
from hookrace.machine import cache, pins, private_podman, shell

_TIMEOUT_SECONDS = 3600
# Each of these spares the emulator work. The clock matters most, as Go programs read it all the time.
_FAST_KERNEL_FLAGS = "tsc=reliable clocksource=tsc no5lvl mitigations=off init_on_alloc=0 audit=0 apparmor=0"
_MODULES = (
    r"net/|lib/|crypto/|drivers/(virtio/|block/virtio|net/veth)|fs/(9p|ext4|fscache|jbd2|mbcache|netfs|overlayfs)"
)
_GUEST_FILES = re.compile(rf"boot/vmlinuz|usr/bin/busybox|usr/lib/modules/[^/]+/(modules\.|kernel/({_MODULES}))")
_LOAD_IMAGE = "import sys; from hookrace.machine import engine; engine.named('private').run('load', '-i', sys.argv[1])"


def fetch(pin_set: str, wanted: re.Pattern[str]) -> Path:
    name = f"{pin_set}-{cache.digest(pins.pinned('debian', pin_set), wanted.pattern)}"
    return cache.entry(name, f"Fetching {pin_set}", lambda to: staging.unpack_debian([pin_set], to, wanted.match))


def make_disk(scratch: Path) -> str:
    """Write a disk with Podman's storage and the node image, and return the image's name.

    Loading the image inside the emulated machine would be far slower.
    """
    image = staging.save_node_image(scratch / "node.tar")
    staging.copy_tools(scratch / "cache", private_podman.packages())
    env = os.environ | {"HOOKRACE_CACHE": str(scratch / "cache")}
    try:
        shell.run([sys.executable, "-c", _LOAD_IMAGE, scratch / "node.tar"], env=env, timeout=600)
    finally:
        shell.run([sys.executable, "-m", "hookrace", "down"], env=env, interruptible=False)
    shell.run(["mkfs.ext4", "-q", "-d", scratch / "cache/podman", scratch / "disk", "12G"], timeout=600)
    return image


def make_initrd(scratch: Path, guest: Path, out: Path, command: list[str]) -> None:
    root, busybox = scratch / "initrd", guest / "usr/bin/busybox"
    shutil.copytree(guest / "usr/lib/modules", root / "lib/modules")
    (release,) = (root / "lib/modules").iterdir()
    shell.run([busybox, "depmod", "-b", root, release.name])
    (root / "vm").mkdir()
    shutil.copy(busybox, root / "vm")
    shutil.copy(Path(__file__).with_name("guest_init.sh"), root / "init")
    (root / "init").chmod(0o755)
    settings = {"HOOKRACE_CACHE": scratch / "cache", "OUT": out, "STATUS": scratch / "status"}
    exports = [f"export {name}={shlex.quote(str(value))}\n" for name, value in settings.items()]
    (root / "vm/job.env").write_text("".join(exports))
    variables = [f"PATH={os.environ['PATH']}", "HOME=/run", "HOOKRACE_ENGINE=private", "LANG=C.UTF-8"]
    job = [
        "mount --make-rshared /",
        f"cd {shlex.quote(str(Path.cwd()))}",
        f"env {shlex.join([*variables, *command])} 2>&1",
        'echo $? >"$STATUS/exit"',
        '[ ! -d "$HOOKRACE_CACHE/failed-boots" ] || cp -r "$HOOKRACE_CACHE/failed-boots" "$OUT"',
        "sync",
        "poweroff -f",
    ]
    (root / "vm/job.sh").write_text("\n".join(job))
    shell.run([busybox, "sh", "-ec", '"$0" find . | "$0" cpio -o -H newc >../initrd.cpio', busybox], cwd=root)


def boot(scratch: Path, qemu: Path, guest: Path, out: Path) -> None:
    libraries = qemu / "usr/lib/x86_64-linux-gnu"
    (kernel,) = guest.glob("boot/vmlinuz-*")
    command: list[str | Path] = [libraries / "ld-linux-x86-64.so.2", "--library-path", libraries]
    command += [qemu / "usr/bin/qemu-system-x86_64", "-L", qemu / "usr/share/qemu", "-L", qemu / "usr/share/seabios"]
    command += ["-accel", "tcg", "-cpu", "max", "-smp", "1", "-m", "6144", "-nic", "none"]
    # The guest's clock counts instructions, so Kubernetes' own time limits hold however slow or busy this host is.
    command += ["-icount", "shift=0"]
    command += ["-nodefaults", "-display", "none", "-serial", "stdio", "-no-reboot"]
    command += ["-kernel", kernel, "-initrd", scratch / "initrd.cpio"]
    command += ["-append", f"console=ttyS0 loglevel=1 panic=-1 cgroup_no_v1=all {_FAST_KERNEL_FLAGS}"]
    command += ["-drive", f"file={scratch / 'disk'},format=raw,if=virtio,cache=unsafe"]
    for tag, path in (("host", "/,readonly=on"), ("out", out), ("status", scratch / "status")):
        command += ["-virtfs", f"local,mount_tag={tag},security_model=none,multidevs=remap,path={path}"]
    env = os.environ | {"QEMU_MODULE_DIR": str(libraries / "qemu")}
    try:
        subprocess.run(command, env=env, stdin=subprocess.DEVNULL, timeout=_TIMEOUT_SECONDS)
    except subprocess.TimeoutExpired as error:
        raise MachineError(f"the emulated machine did not finish in {_TIMEOUT_SECONDS} s") from error


def main(arguments: list[str]) -> int:
    if not shutil.which("mkfs.ext4"):
        raise MachineError("This needs mkfs.ext4. Install e2fsprogs.")
    out, command = Path(arguments[0]).resolve(), arguments[1:]
    out.mkdir(parents=True, exist_ok=True)
    qemu = fetch("qemu", re.compile(r"usr/(bin/qemu-system-x86_64|lib/x86_64-linux-gnu/|share/(qemu|seabios)/)"))
    guest = fetch("guest", _GUEST_FILES)
    with tempfile.TemporaryDirectory(prefix="hookrace-cgroup2-") as folder:
        scratch = Path(folder).resolve()
        (scratch / "status").mkdir()
        with progress.step("Making the emulated machine's disk"):
            image = make_disk(scratch)
            make_initrd(scratch, guest, out, [*command, f"--kind-image={image}", "-p", "no:cacheprovider"])
        progress.say("Booting it. Its clock, and so the times below, run several times slower than yours.")
        boot(scratch, qemu, guest, out)
        if not (scratch / "status/exit").exists():
            raise MachineError("the emulated machine stopped before the tests ended")
        return int((scratch / "status/exit").read_text())


if __name__ == "__main__":
    staging.run_as_script(main, "If your machine has cgroup v2, plain `make e2e` runs on it.")
