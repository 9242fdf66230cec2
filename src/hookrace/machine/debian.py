"""Downloads and unpacks pinned packages from Debian. No maintainer script runs, so root is not needed."""

import io
import os
import re
import tarfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from hookrace.core import stop
from hookrace.core.errors import MachineError
from hookrace.machine.download import download, in_parallel
from hookrace.machine.pins import Pin, pinned

_ADVICE = "Check the network and HOOKRACE_DEBIAN_MIRROR. If Debian has replaced this version, run `make pins`."
_UNWANTED_FILES = re.compile(r"usr/share/(doc|man|info|locale|lintian|bash-completion|zsh)/|usr/lib/[^/]+/gconv/")
_MERGED_INTO_USR = ("bin", "sbin", "lib", "lib64")


def mirror() -> str:
    """Return the URL of a Debian mirror: HOOKRACE_DEBIAN_MIRROR, or else the first mirror in apt's sources."""
    if chosen := os.environ.get("HOOKRACE_DEBIAN_MIRROR"):
        return chosen.rstrip("/")
    apt_sources = [*Path("/etc/apt").glob("sources.list"), *sorted(Path("/etc/apt/sources.list.d").glob("debian*"))]
    # Ubuntu has no Debian source of its own, but ships python-apt's description of Debian.
    for path in [*apt_sources, *Path("/usr/share/python-apt/templates").glob("[Dd]ebian.info")]:
        if address := re.search(r"^[^#\n]*?(https?://\S+/debian)/?(\s|$)", path.read_text(), re.MULTILINE):
            return address[1]
    raise MachineError(
        "the local node image is built from Debian packages, but apt's sources list no Debian mirror. "
        "Set HOOKRACE_DEBIAN_MIRROR to the URL of a Debian mirror, ending in /debian."
    )


def files(pin_set: str, scratch: Path) -> Iterator[tuple[tarfile.TarInfo, bytes]]:
    """Yield every file of a set of packages with its content, and with /bin, /sbin and /lib moved into /usr."""
    mirror_url = mirror()
    for package in in_parallel(lambda pin: _download_and_read(mirror_url, pin, scratch), pinned("debian", pin_set)):
        yield from package


def _download_and_read(mirror_url: str, pin: Pin, scratch: Path) -> list[tuple[tarfile.TarInfo, bytes]]:
    from debian.arfile import ArFile

    archive = scratch / Path(pin["file"]).name
    if not archive.exists():
        download(f"{mirror_url}/{pin['file']}", pin["sha256"], archive, _ADVICE)
    contents = []
    payload = next(part for part in ArFile(archive).getmembers() if part.name.startswith("data.tar"))
    with closing(payload), tarfile.open(fileobj=io.BytesIO(payload.read())) as data:
        for member in data:
            stop.raise_if_requested()
            reader = data.extractfile(member) if member.isfile() else None
            member.name = _usr_merged_path(member.name)
            if member.islnk():
                member.linkname = _usr_merged_path(member.linkname)
            if member.name and not _UNWANTED_FILES.match(member.name):
                contents.append((member, reader.read() if reader else b""))
    return contents


def _usr_merged_path(name: str) -> str:
    path = name.removeprefix(".").strip("/")
    return f"usr/{path}" if path.split("/")[0] in _MERGED_INTO_USR else path
