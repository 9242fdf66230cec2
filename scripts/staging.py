"""Prepares what a run needs in a place that has no network: a private Docker daemon, or an emulated machine."""

import os
import shutil
import signal
import sys
import tarfile
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from hookrace.core import progress
from hookrace.core.errors import HookraceError
from hookrace.machine import binaries, debian, dns_image, engine, local_image, pins, pod_image
from hookrace.machine.image_archive import Layer


def unpack_debian(pin_sets: Sequence[str], folder: Path, wanted: Callable[[str], object] = bool) -> None:
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        with Layer(Path(scratch) / "all.tar") as layer:
            for pin_set in pin_sets:
                layer.add_members(member for member in debian.files(pin_set, Path(scratch)) if wanted(member[0].name))
        with tarfile.open(layer.path) as tar:
            tar.extractall(folder, [member for member in tar if not member.linkname.startswith("/")], filter="tar")


def save_node_image(to: Path) -> str:
    """Write the local node image to an archive, and return its name."""
    podman = engine.named("private")
    name = local_image.ensure(podman, pins.DEFAULT_KUBERNETES)
    podman.run("save", "-o", to, name, timeout=600)
    return name


def copy_tools(other_cache: Path, *more_entries: Path) -> None:
    """Fill another cache with kind, kubectl, and the images of the toy and the DNS."""
    entries = [binaries.find(program, pins.DEFAULT_KUBERNETES).parents[1] for program in ("kind", "kubectl")]
    entries += [pod_image.archive(engine.named("private"), "amd64").parent, dns_image.archive().parent]
    for entry in (*entries, *more_entries):
        shutil.copytree(entry, other_cache / "tools" / entry.name, symlinks=True)


def run_as_script(main: Callable[[list[str]], int], alternative: str) -> None:
    if len(sys.argv) < 3:
        sys.exit(f"Usage: {sys.argv[0]} OUTPUT_FOLDER PYTEST_COMMAND...")
    if not pins.supports_this_machine() or os.geteuid():
        sys.exit(f"This needs root on x86-64 Linux. {alternative}")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it cleans up
    try:
        with progress.shown_by(lambda text: print(text, flush=True)):
            sys.exit(main(sys.argv[1:]))
    except HookraceError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)
