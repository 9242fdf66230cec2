"""Builds an image of CoreDNS from its pinned package."""

import tempfile
from pathlib import Path

from hookrace.machine import cache, conda, pod_image
from hookrace.machine.image_archive import Image, Layer, write_archive

NAME = "localhost/hookrace-dns:pinned"


def entry_name() -> str:
    return f"image-of-{conda.entry_name('coredns')}"


def archive() -> Path:
    """Return the image's archive from the cache, and build it if it is not there."""

    def build(folder: Path) -> None:
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            conda.unpack("coredns", ["bin/coredns"], Path(scratch))
            with Layer(Path(scratch, "layer.tar")) as layer:
                pod_image.add_c_library(layer)
                layer.add_file("coredns", Path(scratch, "bin/coredns"))
            write_archive(folder / "image.tar", [Image(NAME, [layer], {"Entrypoint": ["/coredns"]})])

    return cache.entry(entry_name(), "Building the image of the cluster's DNS", build) / "image.tar"
