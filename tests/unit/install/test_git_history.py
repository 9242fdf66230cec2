"""--from git:REF gives the whole earlier release, or says what keeps it from that."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from unit.samples import configuration, crd, obj, service, text_of, workload

from hookrace import Subject
from hookrace.core.errors import InputError

SERVER, HOOKS, CRD = text_of(service(), workload()), text_of(configuration()), text_of(crd())
WHOLE = ["CustomResourceDefinition", "Deployment", "Service", "ValidatingWebhookConfiguration"]


def git(*arguments, where="."):
    settings = ["user.name=test", "user.email=test@example.invalid", "protocol.file.allow=always"]
    options = [word for setting in settings for word in ("-c", setting)]
    return subprocess.run(["git", "-C", where, *options, *arguments], capture_output=True, check=True).stdout


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def release(files, where="."):
    write(files)
    for command in (["init"], ["add", "."], ["commit", "-m", "first"], ["tag", "v1"]):
        git(*command, where=where)


def earlier(*paths):
    return sorted(document["kind"] for document in Subject.read(*paths, from_=["git:v1"]).earlier.documents)


def notes(*paths):
    return " ".join(Subject.read(*paths, from_=["git:v1"]).install.notes)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "repository").mkdir()
    monkeypatch.chdir(tmp_path / "repository")


def test_a_git_revision_is_the_earlier_release_and_the_repository_is_only_read():
    release({"install.yaml": f"{SERVER}---\n{HOOKS}"})
    write({"install.yaml": f"{SERVER}---\n{HOOKS}".replace("guard:1", "guard:2")})
    before = {file: file.read_bytes() for file in Path().glob("**/*") if file.is_file()}
    subject = Subject.read("install.yaml", from_=["git:v1"])
    assert ["guard:1" in str(side.documents) for side in (subject.earlier, subject)] == [True, False]
    assert {file: file.read_bytes() for file in Path().glob("**/*") if file.is_file()} == before


@pytest.mark.parametrize("revision", ["v2", "--help", ""])
def test_an_unknown_revision_is_named(revision):
    release({"install.yaml": HOOKS})
    with pytest.raises(InputError, match=f"has no revision '{revision}'"):
        Subject.read("install.yaml", from_=[f"git:{revision}"])


def test_a_file_that_is_newer_than_the_revision_is_named():
    release({"hooks.yaml": HOOKS})
    write({"newer.yaml": HOOKS, "server.yaml": SERVER})
    with pytest.raises(InputError, match=r"newer\.yaml did not exist at that revision"):
        earlier("newer.yaml")
    assert "server.yaml did not exist at that revision" in notes("hooks.yaml", "server.yaml")


@pytest.mark.parametrize(
    ("old", "new", "given"),
    [
        ("a/server.yaml", "a/manager.yaml", ["a/manager.yaml", "a/hooks.yaml", "crds"]),
        ("a", "deploy", ["deploy", "crds"]),
        ("crds/widgets.yaml", "a/widgets.yaml", ["a"]),
        ("a/server.yaml", "crds/server.yaml", ["a", "crds"]),
    ],
)
def test_what_has_moved_since_is_followed(old, new, given):
    release({"a/server.yaml": SERVER, "a/hooks.yaml": HOOKS, "crds/widgets.yaml": CRD})
    git("mv", old, new)
    assert earlier(*given) == WHOLE


def test_a_file_that_git_cannot_follow_is_found_by_its_objects():
    release({"a/server.yaml": SERVER, "a/hooks.yaml": HOOKS, "a/widgets.yaml": CRD})
    Path("a/server.yaml").rename("a/manager.yaml")
    assert earlier("a/manager.yaml", "a/hooks.yaml") == WHOLE[1:]
    assert "a/server.yaml no longer exists, and is included" in notes("a/manager.yaml", "a/hooks.yaml")


@pytest.mark.parametrize("given", ["deploy", "deploy/install.yaml"])
def test_files_that_were_merged_into_one_are_found_by_their_objects(given):
    release({"a/server.yaml": SERVER, "a/hooks.yaml": HOOKS, "a/widgets.yaml": CRD})
    shutil.rmtree("a")
    write({"deploy/install.yaml": "---\n".join([CRD, SERVER, HOOKS])})
    git("add", "--all")
    assert earlier(given) == WHOLE


def test_a_dropped_file_is_taken_if_its_whole_folder_is_given_but_another_flavour_is_not():
    release({"a/server.yaml": SERVER, "a/hooks.yaml": HOOKS, "a/widgets.yaml": CRD, "a/legacy.yaml": SERVER + "a: 1"})
    git("rm", "a/legacy.yaml")
    git("mv", "a/widgets.yaml", "unused.yaml")
    assert earlier("a/server.yaml", "a/hooks.yaml") == WHOLE
    assert "a/widgets.yaml no longer exists, and is not included" in notes("a/hooks.yaml")


def test_a_given_link_leads_where_it_did_then():
    write({"1.yaml": HOOKS, "2.yaml": f"{SERVER}---\n{HOOKS}"})
    Path("current.yaml").symlink_to("1.yaml")
    release({})
    Path("current.yaml").unlink()
    Path("current.yaml").symlink_to("2.yaml")
    assert earlier("current.yaml") == WHOLE[-1:]


def test_a_submodule_is_read_at_its_commit_of_then_or_else_named():
    release({"../base/server.yaml": SERVER, "../base/widgets.yaml": CRD}, "../base")
    git("init")
    git("submodule", "add", str(Path("../base").resolve()), "a/base")
    release({"a/hooks.yaml": HOOKS})
    git("rm", "widgets.yaml", where="a/base")
    git("commit", "-m", "second", where="a/base")
    assert earlier("a") == earlier("a/hooks.yaml", "a/base") == WHOLE
    git("submodule", "deinit", "--force", "a/base")
    with pytest.raises(
        InputError, match=r"the submodule a/base was at commit \w+, which is not available.*--from ../earlier/a"
    ):
        earlier("a")


@pytest.mark.parametrize("target", ["elsewhere/server.yaml", "../outside.yaml"])
def test_an_absolute_link_does_not_lead_to_todays_file(target):
    write({target: SERVER, "a/hooks.yaml": HOOKS})
    Path("a/server.yaml").symlink_to(Path(target).resolve())
    release({})
    write({target: f"{SERVER}---\n{CRD}"})
    if target.startswith(".."):
        with pytest.raises(InputError, match=r"a/server.yaml is a symbolic link to a path that is not in git"):
            earlier("a")
    else:
        assert earlier("a") == WHOLE[1:]


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({".gitignore": "made.yaml", "a/made.yaml": SERVER}, "git ignores a/made.yaml"),
        ({"a/large.yaml": "version https://git-lfs.invalid/spec/v1\nsize 1\n"}, "a/large.yaml is stored in Git LFS"),
        ({"a/broken.yaml": "apiVersion: [\n"}, r"\nv1:a/broken.yaml:\d"),
    ],
)
def test_a_part_that_git_does_not_have_is_named_and_no_temporary_folder_is(files, words):
    release({"a/hooks.yaml": HOOKS, **files})
    write({name: SERVER for name in files if name.endswith(".yaml")})
    with pytest.raises(InputError, match=words) as raised:
        earlier("a")
    assert f"{tempfile.gettempdir()}/hookrace" not in str(raised.value)


def chart(folder, name, template, *dependencies):
    described = {"apiVersion": "v2", "name": name, "version": "1.0.0", "dependencies": list(dependencies)}
    return {f"{folder}/Chart.yaml": text_of(described), f"{folder}/templates/all.yaml": template}


@pytest.mark.parametrize("packed", [False, True])
def test_ignored_dependencies_are_todays_if_they_are_the_same_and_else_must_be_fetched(packed):
    needed = {"name": "server", "version": "1.0.0", "repository": "https://charts.invalid"}
    release(
        {
            ".gitignore": "charts/",
            **chart("a/example", "b", "", needed),
            **chart("a", "a", HOOKS, needed),
            **chart("a/charts/server", "server", SERVER),
        }
    )
    if packed:
        Path(shutil.make_archive("packed", "gztar", "a/charts", "server")).rename("a/charts/server-1.0.0.tgz")
        shutil.rmtree("a/charts/server")
    write({"a/Chart.lock": text_of({"dependencies": [needed]})})
    assert earlier("a") == earlier("a/Chart.yaml") == WHOLE[1:]
    write(chart("a", "a", HOOKS, needed | {"version": "1.0.1"}))
    with pytest.raises(InputError, match=r"the chart server 1\.0\.0 from https://charts\.invalid"):
        earlier("a")


def test_a_dependency_in_the_repository_is_taken_as_it_was():
    needed = {"name": "server", "version": "1.0.0", "repository": "file://../server"}
    release({".gitignore": "charts/", **chart("a", "a", HOOKS, needed), **chart("server", "server", SERVER)})
    write(chart("a/charts/server", "server", text_of(service(), workload(), obj("v1", "ConfigMap", "new"))))
    assert earlier("a") == WHOLE[1:]
