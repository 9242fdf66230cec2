"""Writes container images in the docker-archive format, which Docker, Podman and containerd all load."""

import copy
import io
import json
import tarfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Any, Self

from hookrace.core import stop
from hookrace.machine.cache import file_sha256


class Layer:
    """A tar file that is written to `path` in a `with` block.

    Parent folders are added as they are needed. If a name is added twice, the first entry is kept.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._names = {"."}

    def __enter__(self) -> Self:
        self._tar = tarfile.open(self.path, "w", copybufsize=1 << 20)  # type: ignore[call-overload]
        return self

    def __exit__(self, *_: object) -> None:
        self._tar.close()

    @cached_property
    def sha256(self) -> str:
        return file_sha256(self.path)

    def add_members(self, members: Iterable[tuple[tarfile.TarInfo, bytes]]) -> None:
        for member, content in members:
            self._add(member, io.BytesIO(content))

    def add_unpacked(self, folder: str, other: "Layer") -> None:
        """Add the files of another layer under `folder`."""
        with tarfile.open(other.path) as tar:
            for member in tar.getmembers():
                moved = copy.copy(member)
                moved.name, moved.pax_headers = f"{folder}/{member.name}", {}
                moved.linkname = f"{folder}/{member.linkname}" if member.islnk() else member.linkname
                self._add(moved, tar.extractfile(member) if member.isfile() else None)

    def add_folder(self, name: str, mode: int = 0o755) -> None:
        self._add(_member(name, mode, kind=tarfile.DIRTYPE))

    def add_bytes(self, name: str, content: bytes, mode: int = 0o644) -> None:
        self._add(_member(name, mode, len(content)), io.BytesIO(content))

    def add_file(self, name: str, source: Path, mode: int = 0o755) -> None:
        with source.open("rb") as file:
            self._add(_member(name, mode, source.stat().st_size), file)

    def add_link(self, name: str, target: str) -> None:
        member = _member(name, 0o777, kind=tarfile.SYMTYPE)
        member.linkname = target
        self._add(member)

    def _add(self, member: tarfile.TarInfo, content: IO[bytes] | None = None) -> None:
        if member.name in self._names:
            return
        self._names.add(member.name)
        stop.raise_if_requested()
        self.add_folder(str(Path(member.name).parent))
        self._tar.addfile(member, content)


@dataclass(frozen=True)
class Image:
    """A container image. `config` is the `config` object of its OCI configuration."""

    name: str
    layers: Sequence[Layer]
    config: dict[str, Any]
    architecture: str = "amd64"


def write_archive(path: Path, images: Sequence[Image]) -> None:
    """Write the images to one archive. A layer that several images share is stored once."""
    manifest = []
    with Layer(path) as archive:
        for image in images:
            for layer in image.layers:
                archive.add_file(f"{layer.sha256}.tar", layer.path, 0o644)
        for number, image in enumerate(images):
            config = {
                "architecture": image.architecture,
                "os": "linux",
                "config": image.config,
                "rootfs": {"type": "layers", "diff_ids": [f"sha256:{layer.sha256}" for layer in image.layers]},
            }
            archive.add_bytes(f"config-{number}.json", json.dumps(config).encode())
            layers = [f"{layer.sha256}.tar" for layer in image.layers]
            manifest.append({"Config": f"config-{number}.json", "RepoTags": [image.name], "Layers": layers})
        archive.add_bytes("manifest.json", json.dumps(manifest).encode())


def _member(name: str, mode: int, size: int = 0, kind: bytes = tarfile.REGTYPE) -> tarfile.TarInfo:
    member = tarfile.TarInfo(name)
    member.mode, member.size, member.type = mode, size, kind
    return member
