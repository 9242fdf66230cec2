"""Downloads and unpacks pinned packages from conda-forge."""

import itertools
import os
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from hookrace.core import stop
from hookrace.core.errors import MachineError
from hookrace.machine import cache, pins
from hookrace.machine.download import download, in_parallel
from hookrace.machine.pins import Pin, pinned

_ADVICE = "Check the network, or set HOOKRACE_CONDA_MIRROR to the address of a mirror of conda-forge."


def entry_name(pin_set: str) -> str:
    return f"{pin_set}-{cache.digest(pinned('conda', pin_set))}"


def cached(pin_set: str, keep: Sequence[str]) -> Path:
    """Return a cache folder that has the files of the pinned packages `pin_set` that match a glob in `keep`."""
    return cache.entry(entry_name(pin_set), f"Fetching {pin_set}", lambda folder: unpack(pin_set, keep, folder))


def unpack(pin_set: str, keep: Sequence[str], folder: Path) -> None:
    """Download a set of packages, and move their files that match a glob in `keep` into `folder`."""
    with tempfile.TemporaryDirectory(dir=folder.parent, ignore_cleanup_errors=True) as scratch:
        packages = in_parallel(lambda pin: _download_and_extract(pin, Path(scratch)), pinned("conda", pin_set))
        for package, pattern in itertools.product(packages, keep):
            for path in list(package.glob(pattern)):
                target = folder / path.relative_to(package)
                target.parent.mkdir(parents=True, exist_ok=True)
                path.rename(target)


def _download_and_extract(pin: Pin, scratch: Path) -> Path:
    # Imported here because it is needed only when a package is missing from the cache.
    from rattler import Channel
    from rattler.package_streaming import extract, extract_tar_bz2

    stem = f"{pin['package']}-{pin['version']}-{pin['build']}"
    mirror = os.environ.get("HOOKRACE_CONDA_MIRROR") or Channel(pin["channel"]).base_url
    file = f"{stem}.{pin['format']}"
    archive = download(f"{mirror.rstrip('/')}/{pin['subdir']}/{file}", pin["sha256"], scratch / file, _ADVICE)
    stop.raise_if_requested()
    try:
        if pin["format"] == "conda":
            extract(archive, scratch / stem)
        else:
            with archive.open("rb") as stream:
                extract_tar_bz2(stream, str(scratch / stem))  # type: ignore[arg-type]  # its annotations are wrong
    except Exception as error:  # rattler's errors share no base class.
        free_megabytes = shutil.disk_usage(scratch).free >> 20
        raise MachineError(f"cannot unpack {file} in {cache.root()} ({free_megabytes} MB free): {error}") from error
    archive.unlink()
    return scratch / stem


def pinned_or_on_path(program: str) -> Path | None:
    """Return the pinned program or, on a machine for which none is pinned, the one on PATH, if there is one."""
    if pins.supports_this_machine():
        return cached(program, [f"bin/{program}"]) / "bin" / program
    on_path = shutil.which(program)
    return Path(on_path).absolute() if on_path else None
