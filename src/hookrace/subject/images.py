"""The user's own images, as archives that a node can load."""

import json
import tarfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hookrace.errors import InputError
from hookrace.machine import engine


@dataclass(frozen=True)
class RealImage:
    name: str
    archive: Path


def obtain(given: str, scratch: Path) -> RealImage:
    archive = Path(given).absolute()
    if not archive.is_file():
        runtime, archive = engine.find(), scratch / f"image-{len(list(scratch.iterdir()))}.tar"
        if runtime.inspect_image(given) is None:
            raise InputError(
                f"--image {given} is neither a file nor an image in {runtime.name}. "
                "Build or pull it first, or give the path of an archive from `docker save`."
            )
        runtime.run("save", "-o", archive, given, timeout=900)
    return RealImage(_name_in(archive, given), archive)


def _name_in(archive: Path, given: str) -> str:
    try:
        with tarfile.open(archive, "r:") as tar:
            if "manifest.json" in tar.getnames():
                return str(_read(tar, "manifest.json")[0]["RepoTags"][0])
            return str(_read(tar, "index.json")["manifests"][0]["annotations"]["io.containerd.image.name"])
    except (tarfile.TarError, OSError, ValueError, LookupError, TypeError) as error:
        raise InputError(
            f"--image {given} is not an uncompressed archive of a named image. "
            "Make one with `docker save -o FILE NAME:TAG`."
        ) from error


def _read(tar: tarfile.TarFile, name: str) -> Any:
    file = tar.extractfile(name)
    return json.load(file) if file else None
