"""--image and --pull, with a container engine that exists only in memory."""

import pytest
from installs.oci_archives import oci_archive
from unit.install.sample_installs import SERVER_IMAGE, read_plain, write
from unit.samples import configuration, empty_image, service, workload

from hookrace.core.errors import InputError
from hookrace.install import derived
from hookrace.install.user_images import find_image
from hookrace.machine import cache, engine, shell
from hookrace.manifests.strategic_merge import patch_for

OLD_IMAGE = "example.com/team/guard:0"


class Registry:
    """An engine that can pull the images of both releases."""

    name = "docker"

    def __init__(self):
        self.pulls = []
        self.local = {}
        self.omits_layer = False

    def pull(self, image):
        if image not in (SERVER_IMAGE, OLD_IMAGE):
            raise shell.Failed("pull failed", "Trying to pull\nmanifest unknown")
        self.pulls.append(image)
        self.local[image] = {"Id": f"id-of-{image}", "RepoTags": [image]}

    def inspect_image(self, image):
        return self.local.get(image)

    def run(self, verb, flag, file, image, timeout):
        oci_archive(file, image, without_layer_of="amd64" if self.omits_layer else "")


@pytest.fixture(autouse=True)
def registry(tmp_path, monkeypatch):
    fake = Registry()
    monkeypatch.setattr(engine, "find", lambda: fake)
    monkeypatch.setenv("HOOKRACE_CACHE", str(tmp_path / "cache"))
    return fake


def archived_names(install):
    names = []
    for image in install.real_images:
        with image.archive() as archive:
            names.append(find_image(str(archive)).name)
    return names


def test_each_image_is_pulled_once_for_an_install_and_all_that_is_derived_from_it(tmp_path, registry):
    old = write(tmp_path / "old.yaml", service(), workload(container={"image": OLD_IMAGE}), configuration())
    install = read_plain(tmp_path, pull=True, from_=[old]).install
    patched = derived.with_patches(install, [patch_for(workload(), {"spec": {"replicas": 2}})])
    assert registry.pulls == [SERVER_IMAGE, OLD_IMAGE]
    assert archived_names(patched) == [SERVER_IMAGE]
    assert OLD_IMAGE in archived_names(install.before_upgrade())
    assert all(server.runs_real_image for server in (*patched.servers, *install.before_upgrade().servers))


def test_every_image_that_cannot_be_pulled_is_named_with_its_place(tmp_path):
    with pytest.raises(InputError, match=r"(?s)install.yaml:\d+: .*/a:1: manifest unknown\n.*/b:1: manifest unknown"):
        read_plain(tmp_path, workload("a"), workload("b"), pull=True)


@pytest.mark.parametrize("name", ["IMAGE", "--quiet", "dir:/etc", "a b"])
def test_what_is_not_an_image_name_is_never_handed_to_the_engine(tmp_path, registry, name):
    with pytest.raises(InputError, match=r"--pull cannot get .*image name is not valid"):
        read_plain(tmp_path, workload(container={"image": name}), pull=True)
    assert registry.pulls == []


def test_a_note_names_the_pulled_workloads_that_have_access_to_the_node(tmp_path):
    server = workload(
        container={"securityContext": {"privileged": True, "capabilities": {"add": ["NET_ADMIN", "CHOWN"]}}},
        pod={"hostPID": True, "volumes": [{"name": "logs", "hostPath": {"path": "/var/log"}}]},
    )
    notes = read_plain(tmp_path, server, pull=True).install.notes
    assert any("Deployment/guard (privileged, NET_ADMIN, hostPID, hostPath /var/log)" in note for note in notes)


def test_an_image_in_the_engine_is_exported_when_it_is_needed(tmp_path, registry):
    registry.pull(SERVER_IMAGE)
    assert archived_names(read_plain(tmp_path, images=[SERVER_IMAGE]).install) == [SERVER_IMAGE]


def test_another_tag_in_the_earlier_release_gets_a_stand_in(tmp_path):
    old = write(tmp_path / "old.yaml", service(), workload(container={"image": OLD_IMAGE}), configuration())
    install = read_plain(tmp_path, real=True, from_=[old]).install
    assert [server.runs_real_image for server in (*install.servers, *install.before_upgrade().servers)] == [True, False]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("absent:1", "nor a tagged image"),
        ("--all", "nor the name of an image"),
        (__file__, "not an uncompressed archive"),
    ],
    ids=["unknown", "a flag", "no archive"],
)
def test_a_value_of_image_that_names_no_image_is_refused(tmp_path, given, message):
    with pytest.raises(InputError, match=message):
        read_plain(tmp_path, images=[given])


def test_a_pulled_archive_that_lacks_a_layer_is_not_cached(tmp_path, registry):
    registry.omits_layer = True
    with pytest.raises(InputError, match=r"(?s)guard:1: `docker save` wrote a damaged archive: it lacks .*docker rmi"):
        read_plain(tmp_path, pull=True)
    assert list(cache.root().rglob("image.tar")) == []
    registry.omits_layer = False
    assert archived_names(read_plain(tmp_path, pull=True).install) == [SERVER_IMAGE]


def test_a_damaged_archive_that_an_older_hookrace_cached_is_replaced(tmp_path):
    (image,) = read_plain(tmp_path, pull=True).install.real_images
    oci_archive(image.file, SERVER_IMAGE, without_layer_of="amd64")
    (image.file.parent / ".inventory.json").unlink()
    cache.write_inventory(image.file.parent)
    assert archived_names(read_plain(tmp_path, pull=True).install) == [SERVER_IMAGE]


def upgrade_from(tmp_path, *earlier_objects, built="controller:hookrace"):
    old = write(tmp_path / "old.yaml", service(), configuration(), *earlier_objects)
    images = [empty_image(tmp_path, built)] if built else []
    return read_plain(tmp_path, images=images, pull=True, from_=[old]).install


@pytest.mark.parametrize(
    ("earlier_image", "node_image", "note"),
    [
        (OLD_IMAGE, "localhost/hookrace-pulled:", None),
        ("controller:latest", None, "controller:latest cannot be pulled"),
        ("ko://example.com/guard", None, "ko://example.com/guard cannot be pulled"),
        (SERVER_IMAGE, "controller:hookrace", "also runs controller:hookrace"),
    ],
)
def test_what_the_earlier_version_of_a_built_image_runs(tmp_path, earlier_image, node_image, note):
    install = upgrade_from(tmp_path, workload(container={"image": earlier_image}))
    assert install.inputs.images.node_names == {SERVER_IMAGE: "controller:hookrace"}
    runs = install.before_upgrade().inputs.images.node_names.get(earlier_image)
    assert runs.startswith(node_image) if node_image else runs is None
    assert [note in text for text in install.notes if "earlier version" in text] == ([True] if note else [])


def test_other_images_of_the_earlier_version_must_still_be_pulled(tmp_path):
    with pytest.raises(InputError, match=r"cannot get \S+/other:1"):
        upgrade_from(tmp_path, workload(), workload("other"))
    with pytest.raises(InputError, match="cannot get controller:latest"):
        upgrade_from(tmp_path, workload(container={"image": "controller:latest"}), built="")
