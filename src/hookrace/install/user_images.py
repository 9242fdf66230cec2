"""The user's own images, and the archives from which a node loads them."""

import json
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hookrace.core.errors import InputError
from hookrace.machine import engine, scratch

# An image that is pinned by digest has no tag to be loaded under.
PULLED = "localhost/hookrace-pulled:"


@dataclass(frozen=True)
class RealImage:
    name: str  # on the node
    file: Path | None  # or else it is in the container engine
    pulled_as: str = ""

    @contextmanager
    def archive(self) -> Iterator[Path]:
        if self.file:
            yield self.file
            return
        with scratch.folder() as folder:
            engine.find().run("save", "-o", folder / "image.tar", self.name, timeout=900)
            yield folder / "image.tar"


def find(given: str) -> RealImage:
    archive = Path(given).absolute()
    if archive.is_file():
        return RealImage(_name_in(archive, given), archive)
    if not given[:1].isalnum():  # the engine would take it for a flag
        raise InputError(
            f"--image {given!r} is neither a file nor the name of an image. Give one, such as my-webhook:dev."
        )
    runtime = engine.find()
    tags = (runtime.inspect_image(given) or {}).get("RepoTags")
    if not tags:
        raise InputError(
            f"--image {given} is neither a file nor a tagged image in {runtime.name}. "
            "Build or pull it first, or give the path of an archive from `docker save`."
        )
    # An engine completes a short name with a registry and a tag.
    spellings = (f"/{given}", f"/{given}:latest")
    return RealImage(next((each for each in tags if f"/{each}".endswith(spellings)), tags[0]), None)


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
