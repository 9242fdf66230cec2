"""Images that a node cannot run, and the check that the workflow of `hookrace init` makes with a built image."""

import base64
import json
import shlex
import subprocess
import sys
import tarfile
from urllib.request import ProxyHandler, Request, build_opener

import pytest
import yaml
from e2e import registry
from e2e.machine import Machine, RunningCommand
from installs import images
from installs.inputs import INSTALLS
from installs.oci_archives import oci_archive

from hookrace.machine import cache
from hookrace.machine.image_archive import Layer

pytestmark = pytest.mark.long

IMAGE = "example.test/tagger:v1"
TAGGER = (INSTALLS / "cases/careful/good.yaml").read_text()
OTHER_ARCHITECTURE = "linux/s390x, but the cluster's nodes are linux/"


@pytest.fixture
def machine(tmp_path):
    machine = Machine(tmp_path, cache.root())
    yield machine
    machine.stop_runs()


@pytest.fixture(scope="module")
def local_registry(tmp_path_factory):
    with registry.serve(tmp_path_factory.mktemp("registry")) as running:
        yield running


def upload(local_registry, archive, repository):
    """Put an OCI archive into the registry as it is. A container engine would push only one platform of an index."""
    base, opener = f"http://{local_registry.host}/v2/{repository}", build_opener(ProxyHandler({}))

    def send(method, url, content=b"", media_type="application/octet-stream"):
        login = base64.b64encode(registry.LOGIN.encode()).decode()
        headers = {"Authorization": f"Basic {login}", "Content-Type": media_type}
        with opener.open(Request(url, content, headers, method=method)) as response:
            return response.headers

    def put(descriptor, reference):
        content = tar.extractfile(f"blobs/{descriptor['digest'].replace(':', '/')}").read()
        if not descriptor["mediaType"].endswith(("index.v1+json", "manifest.v1+json")):
            send("PUT", f"{send('POST', f'{base}/blobs/uploads/')['Location']}&digest={reference}", content)
            return
        manifest = json.loads(content)
        for child in manifest.get("manifests") or [manifest["config"], *manifest["layers"]]:
            put(child, child["digest"])
        send("PUT", f"{base}/manifests/{reference}", content, descriptor["mediaType"])

    with tarfile.open(archive) as tar:
        put(json.load(tar.extractfile("index.json"))["manifests"][0], "1")
    return f"{local_registry.host}/{repository}:1"


@pytest.mark.parametrize("is_index", [False, True], ids=["single", "index"])
def test_a_given_image_for_another_architecture_is_bad_input(machine, tmp_path, is_index):
    archive = oci_archive(tmp_path / "image.tar", IMAGE, ["s390x"], is_index=is_index)
    run = machine.hookrace("check", "-", f"--image={archive}", "--only=cold-start", stdin=TAGGER.encode())
    assert f"the image {IMAGE} is for {OTHER_ARCHITECTURE}" in run.expect_exit(2).output


@pytest.mark.parametrize("is_index", [False, True], ids=["single", "index"])
def test_a_pulled_image_for_another_architecture_is_bad_input(machine, tmp_path, local_registry, is_index):
    archive = oci_archive(tmp_path / "image.tar", IMAGE, ["s390x"], is_index=is_index)
    name = upload(local_registry, archive, f"foreign-{is_index:d}")
    text = TAGGER.replace(IMAGE, name).encode()
    run = machine.hookrace("check", "-", "--pull", "--only=cold-start", stdin=text, env=local_registry.logged_in)
    # The container engine itself refuses an index that lacks its architecture.
    expected = f"--pull cannot get {name}: " if is_index else f"the image {name} is for {OTHER_ARCHITECTURE}"
    assert expected in run.expect_exit(2).output


def test_the_built_image_replaces_a_placeholder_and_the_release_tag_is_upgraded_from(machine, tmp_path):
    def git(*arguments):
        subprocess.run(["git", "-C", project, "-c", "user.name=a", "-c", "user.email=a@b", *arguments], check=True)

    def hookrace(*arguments):
        return RunningCommand([sys.executable, "-m", "hookrace", *arguments], project, machine.env).expect_exit(0)

    (project := tmp_path / "tagger").mkdir()
    (project / "Dockerfile").write_text("FROM scratch\nCOPY . /source\n")
    (project / "install.yaml").write_text(TAGGER.replace(IMAGE, "SERVER_IMAGE"))
    for command in ("init -q", "add .", "commit -qm first", "tag v1.0.0"):
        git(*command.split())
    (project / "install.yaml").write_text(TAGGER.replace(IMAGE, "controller:latest"))
    hookrace("init")
    steps = yaml.safe_load((project / ".github/workflows/hookrace.yml").read_text())["jobs"]["check"]["steps"]
    built = shlex.split(steps[1]["run"])[3]

    # No Dockerfile is built here, so a ready-made server gets the name that `docker build` would give it.
    with tarfile.open(images.healthy()) as original, Layer(tmp_path / "built.tar") as renamed:
        for member in original:
            content = original.extractfile(member).read()
            if member.name == "manifest.json":
                content = json.dumps([json.loads(content)[0] | {"RepoTags": [built]}]).encode()
            renamed.add_bytes(member.name, content)
    result = hookrace("check", f"--image={renamed.path}", "--pull", "--only=cold-start,upgrade").result

    assert any("runs the given image controller:hookrace" in text for text in result.check.substitutions)
    assert any("SERVER_IMAGE cannot be pulled" in note for note in result.check.notes)
    assert [outcome.skipped for outcome in result.variants] == [None, None]
    assert [finding.id for finding in result.findings if finding.severity != "info"] == []
