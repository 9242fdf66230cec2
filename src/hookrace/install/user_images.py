"""Finds the images that --image names, and the archives from which a node loads them."""

import json
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hookrace.core.errors import InputError, RejectedInput
from hookrace.machine import engine, scratch
from hookrace.machine.image_archive_contents import find_damage, read_images

# Pulled images get a tag in this repository on the node, because an image that is pinned by digest has no tag.
PULLED_IMAGE_PREFIX = "localhost/hookrace-pulled:"
SAVE_SECONDS = 900  # the timeout for exporting an image from the container engine
# With the containerd image store, Docker does not download a layer that it has already unpacked for another image. If
# the two images compress that layer differently, `docker save` then omits the layer, and reports no error.
INCOMPLETE_EXPORT_ADVICE = (
    "Docker can omit a layer that another image shares. Remove the image and the images that share its layers with "
    "`docker rmi`, and then pull or build it again"
)


@dataclass(frozen=True)
class RealImage:
    """One of the user's own images, which runs instead of a stand-in."""

    name: str  # the image's name on the node
    file: Path | None  # the image archive, or None if the image is in the container engine
    pulled_for_manifest_name: str = ""  # its name in the manifest, if --pull fetched it

    @contextmanager
    def archive(self) -> Iterator[Path]:
        """Yield the path of an image archive.

        An archive that is exported here from the engine is deleted afterwards.
        """
        if self.file:
            yield self.file
            return
        with scratch.folder() as folder:
            engine.find().run("save", "-o", folder / "image.tar", self.name, timeout=SAVE_SECONDS)
            yield folder / "image.tar"

    def require_usable(self, archive: Path, node_architecture: str) -> None:
        """Raise RejectedInput unless the image's archive has an intact image for the nodes.

        containerd imports an image for another architecture without an error, and the pods then never start.
        """
        images, name = read_images(archive), self.pulled_for_manifest_name or self.name
        if damage := find_damage(images, node_architecture):
            raise RejectedInput(f"the archive of the image {name} is damaged: {damage}. {INCOMPLETE_EXPORT_ADVICE}.")
        if not any(image.runs_on(node_architecture) for image in images):
            platforms = ", ".join(dict.fromkeys(f"{image.os}/{image.architecture}" for image in images))
            raise RejectedInput(
                f"the image {name} is for {platforms}, but the cluster's nodes are linux/{node_architecture}. Build it "
                f"with `docker build --platform linux/{node_architecture}` and pass it with --image, or run hookrace "
                "on a machine of the image's architecture."
            )


def find_image(given: str) -> RealImage:
    """Return the image for one value of --image: the path of an archive, or a name in the container engine."""
    archive = Path(given).absolute()
    if archive.is_file():
        name = _image_name_in(archive, given)
        if damage := find_damage(read_images(archive)):
            raise InputError(
                f"--image {given} is damaged: {damage}. Make it again with `docker save -o FILE {name}`. "
                f"{INCOMPLETE_EXPORT_ADVICE}."
            )
        return RealImage(name, archive)
    if not given[:1].isalnum():  # the container engine could parse such a name as a flag
        raise InputError(
            f"--image {given!r} is neither a file nor the name of an image. Pass a name such as my-webhook:dev."
        )
    container_engine = engine.find()
    tags = (container_engine.inspect_image(given) or {}).get("RepoTags")
    if not tags:
        raise InputError(
            f"--image {given} is neither a file nor a tagged image in {container_engine.name}. "
            "Build or pull it first, or give the path of an archive from `docker save`."
        )
    # The engine adds a registry and a tag to a short name, so find the full name that corresponds to `given`.
    matching = [tag for tag in tags if f"/{tag}".endswith((f"/{given}", f"/{given}:latest"))]
    return RealImage((matching or tags)[0], None)


def _image_name_in(archive: Path, given: str) -> str:
    """Read the image name from an archive in Docker format or OCI format."""
    try:
        with tarfile.open(archive, "r:") as tar:
            if "manifest.json" in tar.getnames():
                return str(_read_json(tar, "manifest.json")[0]["RepoTags"][0])
            return str(_read_json(tar, "index.json")["manifests"][0]["annotations"]["io.containerd.image.name"])
    except (tarfile.TarError, OSError, ValueError, LookupError, TypeError) as error:
        raise InputError(
            f"--image {given} is not an uncompressed archive of a named image, or is cut short. "
            "Make one with `docker save -o FILE NAME:TAG`."
        ) from error


def _read_json(tar: tarfile.TarFile, name: str) -> Any:
    file = tar.extractfile(name)
    return json.load(file) if file else None
