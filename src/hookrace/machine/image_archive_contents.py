"""Reads an image archive as containerd does, to learn which platforms it has and whether its blobs are intact."""

import hashlib
import json
import posixpath
import tarfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from hookrace.core import stop

# containerd accepts an image of these architectures on a node. An image may also leave its architecture empty.
_ARCHITECTURES_BY_NODE = {
    "amd64": ("amd64", "x86_64", "x86-64", "386", "i386"),
    "arm64": ("arm64", "aarch64", "arm", "armhf", "armel"),
}
_ATTESTATION_PLATFORM = {"architecture": "unknown", "os": "unknown"}
_COMPRESSION_MAGIC_NUMBERS = (b"\x1f\x8b", b"\x28\xb5\x2f\xfd")  # gzip and zstd


@dataclass(frozen=True)
class ArchivedImage:
    """The image for one platform. The platform is empty if the damage hides it."""

    os: str = ""
    architecture: str = ""
    damage: str = ""  # what is wrong with the image's blobs, or "" if they are intact

    def runs_on(self, node_architecture: str) -> bool:
        accepted = _ARCHITECTURES_BY_NODE.get(node_architecture, (node_architecture,))
        return self.os in ("", "linux") and self.architecture in ("", *accepted)


class _DamagedBlob(Exception):
    """A blob is missing, or has other content than its digest says."""


def read_images(archive: Path) -> list[ArchivedImage]:
    """Return the archive's images, and at least one. An index gives one for each platform that was saved."""
    try:
        with tarfile.open(archive, "r:") as tar:
            reader = _ArchiveReader(tar)
            return list(reader.images()) or [ArchivedImage(damage="it has the manifest of no platform")]
    except _DamagedBlob as damage:
        return [ArchivedImage(damage=str(damage))]
    except (tarfile.TarError, EOFError):
        return [ArchivedImage(damage="it is not a whole tar file")]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return [ArchivedImage(damage="its manifests cannot be read")]


def find_damage(images: Sequence[ArchivedImage], node_architecture: str = "") -> str:
    """Say what is wrong with the image that such a node would run, or return "".

    An index may list platforms whose layers were never pulled. So without an architecture, one intact image is enough.
    """
    if for_the_node := [image for image in images if node_architecture and image.runs_on(node_architecture)]:
        return next((image.damage for image in for_the_node if image.damage), "")
    return images[0].damage if all(image.damage for image in images) else ""


class _ArchiveReader:
    def __init__(self, tar: tarfile.TarFile) -> None:
        self._tar = tar
        self._members = {posixpath.normpath(member.name): member for member in tar.getmembers()}

    def images(self) -> Iterator[ArchivedImage]:
        # `docker save` writes both formats into one archive, and containerd then reads the OCI layout.
        if "oci-layout" in self._members:
            yield from self._images_in_index(json.load(self._open("index.json")))
            return
        for entry in json.load(self._open("manifest.json")):
            config = json.load(self._open(entry["Config"]))
            layers = zip(entry["Layers"] or [], config["rootfs"]["diff_ids"] or [], strict=True)
            # The configuration has the digests of the uncompressed layers only.
            yield self._image(config, [(name, "" if self._is_compressed(name) else digest) for name, digest in layers])

    def _images_in_index(self, index: Any) -> Iterator[ArchivedImage]:
        for descriptor in index["manifests"]:
            platform = descriptor.get("platform") or {}
            if platform == _ATTESTATION_PLATFORM or _blob_name(descriptor) not in self._members:
                continue
            try:
                manifest = self._read_blob(descriptor)
                if "manifests" in manifest:
                    yield from self._images_in_index(manifest)
                    continue
                layers = [(_blob_name(layer), layer["digest"]) for layer in manifest["layers"] or []]
                yield self._image(self._read_blob(manifest["config"]) | platform, layers)
            except _DamagedBlob as damage:
                yield ArchivedImage(platform.get("os", ""), platform.get("architecture", ""), str(damage))

    def _image(self, config: Any, layers: Sequence[tuple[str, str]]) -> ArchivedImage:
        os, architecture = str(config.get("os") or ""), str(config.get("architecture") or "")
        try:
            for name, digest in layers:
                self._verify(name, digest)
        except _DamagedBlob as damage:
            return ArchivedImage(os, architecture, str(damage))
        return ArchivedImage(os, architecture)

    def _read_blob(self, descriptor: Any) -> Any:
        self._verify(_blob_name(descriptor), descriptor["digest"])
        return json.load(self._open(_blob_name(descriptor)))

    def _verify(self, name: str, digest: str) -> None:
        stop.raise_if_requested()
        file = self._open(name)
        algorithm, _, expected = digest.partition(":")
        if digest and hashlib.file_digest(file, algorithm).hexdigest() != expected:  # type: ignore[call-overload]
            raise _DamagedBlob(f"the content of {name} does not match its digest")

    def _is_compressed(self, name: str) -> bool:
        try:
            return self._open(name).read(4).startswith(_COMPRESSION_MAGIC_NUMBERS)
        except _DamagedBlob:
            return False

    def _open(self, name: str) -> IO[bytes]:
        try:
            file = self._tar.extractfile(self._members[posixpath.normpath(name)])
        except KeyError:  # also raised for a link whose target is missing
            file = None
        if file is None:
            raise _DamagedBlob(f"it lacks {name}")
        return file


def _blob_name(descriptor: Any) -> str:
    return "blobs/" + str(descriptor["digest"]).replace(":", "/")
