import subprocess
from pathlib import Path

import pytest

from hookrace.core.errors import InputError
from hookrace.manifests.git import repository


def git(*arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    return subprocess.run(["git", *identity, *arguments], capture_output=True, check=True).stdout


@pytest.fixture
def top(tmp_path, monkeypatch):
    folder = tmp_path.resolve() / "repository"
    folder.mkdir()
    monkeypatch.chdir(folder)
    for name, text in {"moves.yaml": "a: 1\n", "goes.yaml": "b: 2\n", ".gitignore": "made.yaml\n"}.items():
        Path(name).write_text(text)
    for command in (["init"], ["add", "."], ["commit", "-m", "first"]):
        git(*command)
    return folder


def test_a_revision_knows_what_has_happened_to_its_files(top, tmp_path):
    git("mv", "moves.yaml", "moved.yaml")
    git("rm", "goes.yaml")
    Path("made.yaml").touch()
    revision = repository.GitRevision(repository.repository_root(top, "."), "HEAD")
    assert (revision.old_paths_of_renamed_files, revision.deleted_files) == (
        {Path("moved.yaml"): Path("moves.yaml")},
        [Path("goes.yaml")],
    )
    assert (revision.ignored_in(Path()), revision.submodules) == ([Path("made.yaml")], {})
    revision.write_to(tmp_path / "copy", tmp_path / "index")
    assert (tmp_path / "copy/goes.yaml").read_text() == "b: 2\n"


def test_a_diff_is_applied_to_a_copy(top, tmp_path):
    repository.GitRevision(top, "HEAD").write_to(tmp_path / "copy", tmp_path / "index")
    Path("moves.yaml").write_text("a: 2\n")
    (tmp_path / "change.diff").write_bytes(git("diff"))
    repository.apply(tmp_path / "change.diff", tmp_path / "copy", tmp_path / "copy")
    assert (tmp_path / "copy/moves.yaml").read_text() == "a: 2\n"


def test_the_remotes_are_listed(top):
    git("remote", "add", "origin", "https://git.invalid/a.git")
    assert set(repository.remotes_of(top)) == {"https://git.invalid/a.git"}


def test_an_unknown_revision_or_a_missing_git_is_bad_input(top, monkeypatch):
    with pytest.raises(InputError, match="has no revision 'v9'"):
        repository.GitRevision(top, "v9")
    monkeypatch.setenv("PATH", str(top))
    with pytest.raises(InputError, match="needs git"):
        repository.GitRevision(top, "HEAD")
