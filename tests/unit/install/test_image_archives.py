"""An image's archive must be whole, and must have an image for the nodes' architecture."""

import gzip
import tarfile

import pytest
from installs.oci_archives import oci_archive

from hookrace.core.errors import InputError, RejectedInput
from hookrace.install.user_images import RealImage, find_image
from hookrace.machine.image_archive import Image, Layer, write_archive

NAME = "example.com/gate:1"


@pytest.fixture
def file(tmp_path):
    return tmp_path / "image.tar"


def docker_archive(file, architecture="amd64"):
    with Layer(file.with_name("layer.tar")) as layer:
        layer.add_bytes("program", b"the program's content")
    write_archive(file, [Image(NAME, [layer], {}, architecture)])
    return file


def rewrite(file, change):
    """Replace the content of each layer. None removes the layer."""
    with tarfile.open(file) as tar:
        contents = {member.name: tar.extractfile(member).read() for member in tar if member.isfile()}
    with Layer(file) as archive:
        for name, content in contents.items():
            if changed := (content if content[:1] in b"[{" else change(content)):
                archive.add_bytes(name, changed)


def use(file, node="amd64"):
    image = find_image(str(file))
    image.require_usable(file, node)
    return image.name


@pytest.mark.parametrize("write", [docker_archive, lambda file: oci_archive(file, NAME)], ids=["docker", "oci"])
@pytest.mark.parametrize(
    ("change", "message"), [(lambda _: None, "it lacks"), (lambda content: content + b"x", "does not match its digest")]
)
def test_an_archive_with_a_missing_or_changed_layer_is_refused_as_it_is_read(file, write, change, message):
    assert use(write(file)) == NAME
    rewrite(file, change)
    with pytest.raises(InputError, match=f"is damaged: .*{message}.*docker save"):
        find_image(str(file))


@pytest.mark.parametrize("kept_fraction", [0.1, 0.3, 0.5])
def test_an_archive_that_is_cut_short_is_refused(file, kept_fraction):
    content = oci_archive(file, NAME).read_bytes().rstrip(b"\0")
    file.write_bytes(content[: int(len(content) * kept_fraction)])
    with pytest.raises(InputError, match="docker save"):
        find_image(str(file))


def test_a_docker_archive_may_have_compressed_layers(file):
    rewrite(docker_archive(file), gzip.compress)
    assert use(file) == NAME


@pytest.mark.parametrize(
    "write",
    [
        lambda file: docker_archive(file, "arm64"),
        lambda file: oci_archive(file, NAME, ["arm64"], is_index=False),
        lambda file: oci_archive(file, NAME, ["arm64", "s390x"]),
        lambda file: oci_archive(file, NAME, ["arm64"], not_pulled=["amd64"]),
    ],
    ids=["docker", "oci", "index", "index that lists more than it has"],
)
def test_an_image_for_another_architecture_is_refused(file, write):
    assert use(write(file), "arm64") == NAME
    with pytest.raises(RejectedInput, match=r"is for linux/arm64(, linux/s390x)?, but .* are linux/amd64") as refusal:
        use(file, "amd64")
    assert refusal.value.exit_status == 2


@pytest.mark.parametrize(("image", "node"), [("386", "amd64"), ("arm", "arm64"), ("aarch64", "arm64"), ("", "amd64")])
def test_an_architecture_that_containerd_accepts_is_accepted(file, image, node):
    assert use(docker_archive(file, image), node) == NAME


def test_only_the_layers_for_the_nodes_architecture_are_needed(file):
    oci_archive(file, NAME, ["amd64", "arm64"], without_layer_of="amd64")
    assert use(file, "arm64") == NAME
    with pytest.raises(RejectedInput, match="is damaged: it lacks blobs/"):
        use(file, "amd64")


def test_a_pulled_image_is_named_as_in_the_manifest(file):
    image = RealImage("localhost/hookrace-pulled:1", docker_archive(file, "arm64"), pulled_for_manifest_name=NAME)
    with pytest.raises(RejectedInput, match=f"the image {NAME} is for"):
        image.require_usable(file, "amd64")
