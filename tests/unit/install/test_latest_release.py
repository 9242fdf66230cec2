"""Which tag --from git:latest stands for."""

from pathlib import Path

import pytest
from unit.install.test_git_history import HOOKS, SERVER, git, write

from hookrace import Subject
from hookrace.core.errors import InputError


@pytest.fixture(autouse=True)
def repository(tmp_path, monkeypatch):
    (tmp_path / "origin").mkdir()
    monkeypatch.chdir(tmp_path / "origin")
    git("init", "-b", "main")


def commit(*tags):
    """Commit the chart `gate`, with a ConfigMap that names the tags."""
    marker = f"{{apiVersion: v1, kind: ConfigMap, metadata: {{name: tags}}, data: {{tags: '{' '.join(tags)}'}}}}"
    templates = {"chart/templates/a.yaml": f"{SERVER}---\n{HOOKS}", "chart/templates/b.yaml": marker}
    write({"chart/Chart.yaml": "{apiVersion: v2, name: gate, version: 1.0.0}", **templates})
    git("add", ".")
    git("commit", "--allow-empty", "-m", "a change")
    for tag in tags:
        git("tag", "-a", "-m", "a release", tag)


def latest(**options):
    documents = Subject.read("chart", from_=["git:latest"], **options).earlier.documents
    return next(document["data"]["tags"] for document in documents if document["kind"] == "ConfigMap")


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        (["v1.9.0", "v1.10.0", "v2.0.0-rc.1", "nightly", ""], "v1.10.0"),
        (["v1.0.0", "v1.1.0"], "v1.0.0"),
        (["v1.0.0"], "v1.0.0"),
        (["gate-0.3.0", "v5.0.0", "other-9.0.0", ""], "gate-0.3.0"),
        (["charts/gate/v0.3.0", "gate-crds-4.0.0", ""], "charts/gate/v0.3.0"),
    ],
)
@pytest.mark.parametrize("is_shallow", [False, True])
def test_the_newest_release_before_this_commit_is_taken(tmp_path, monkeypatch, tags, expected, is_shallow):
    for tag in tags:
        commit(*filter(None, [tag]))
    if is_shallow:
        git("clone", "--depth=1", "--no-tags", (tmp_path / "origin").as_uri(), tmp_path / "clone")
        monkeypatch.chdir(tmp_path / "clone")
    before = sorted(Path(".git").rglob("*"))
    assert latest() == expected
    assert sorted(Path(".git").rglob("*")) == before


def test_a_release_on_its_own_branch_counts_but_not_for_an_older_maintenance_branch():
    commit("v1.0.0")
    git("switch", "-c", "release-1.0")
    commit("v1.0.1")
    commit()
    git("switch", "main")
    commit()
    git("switch", "-c", "release-2.0")
    commit("v2.0.0")
    git("switch", "main")
    commit("nightly")
    assert latest() == "v2.0.0"
    git("switch", "release-1.0")
    assert latest() == "v1.0.1"


def test_without_a_release_tag_the_error_says_which_tags_count():
    commit("nightly")
    with pytest.raises(InputError, match="no release tag"):
        latest()
