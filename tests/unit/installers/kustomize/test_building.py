"""Reading a kustomization with the real kustomize."""

import json

import pytest
from unit.installers.declarations import GATE

from hookrace.core.errors import InputError
from hookrace.installers.argocd.kustomize_options import EditedKustomization
from hookrace.installers.kustomize.build_options import BuildOptions
from hookrace.installers.reading.reader import read_release
from hookrace.installers.release_spec import ReleaseSpec
from hookrace.manifests.reading.limits import LimitError

FILES = {
    "base/kustomization.yaml": "resources: [all.yaml]",
    "base/all.yaml": GATE,
    "prod/kustomization.yaml": "{resources: [../base], namePrefix: prod-, commonAnnotations: {own: kept}}",
}


def test_edits_are_merged_into_the_kustomization_and_objects_point_at_their_base(write_files, kustomize):
    write_files(FILES)
    build = BuildOptions(builder=EditedKustomization({"namePrefix": "edited-", "commonAnnotations": {"added": "too"}}))
    (server,) = read_release(ReleaseSpec(("prod/kustomization.yaml",), build=build)).of_kind("Deployment")
    assert (server.ref.name, server.obj["metadata"]["annotations"]) == ("edited-guard", {"own": "kept", "added": "too"})
    assert (server.file, GATE.splitlines()[server.line - 1]) == ("base/all.yaml", "apiVersion: apps/v1")


def test_a_failed_build_shows_no_value_of_a_patch(write_files, kustomize):
    write_files(FILES)
    build = BuildOptions(builder=EditedKustomization({"patches": [{"patch": "password: Hunter2x"}]}))
    with pytest.raises(InputError, match="failed") as error:
        read_release(ReleaseSpec(("prod",), build=build))
    assert "Hunter2x" not in str(error.value)


def test_a_missing_kustomize_is_named(write_files, monkeypatch):
    write_files(FILES)
    monkeypatch.setenv("PATH", "")
    with pytest.raises(InputError, match="needs kustomize"):
        read_release(ReleaseSpec(("prod",)))


@pytest.mark.parametrize(
    ("field", "file"),
    [
        ("resources: [bomb.yaml]", "bomb.yaml"),
        ("patches: [{path: bomb.yaml}]", "bomb.yaml"),
        ("patches: [{path: bomb.patch}]", "bomb.patch"),
        ("patches: [{patch: BOMB}]", "kustomization.yaml"),
    ],
)
def test_aliases_past_the_limit_are_refused_before_kustomize_runs(write_files, monkeypatch, field, file):
    levels = [f"l{level}: &l{level} [{', '.join([f'*l{level - 1}'] * 9)}]" for level in range(1, 10)]
    bomb = "\n".join(["l0: &l0 x", *levels])
    write_files({f"app/{file}": bomb} | {"app/kustomization.yaml": field.replace("BOMB", json.dumps(bomb))})
    monkeypatch.setenv("PATH", "")
    with pytest.raises(LimitError, match=file):
        read_release(ReleaseSpec(("app",)))
