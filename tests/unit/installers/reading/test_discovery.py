"""Which releases an input stands for, and in which order."""

import subprocess

import pytest
from unit.installers.declarations import (
    GATE,
    SETTINGS_CHART,
    application,
    discovered,
    helm_release,
    kustomization,
    objects_in,
    settings,
)

from hookrace.core.errors import InputError
from hookrace.core.kube import name_of
from hookrace.installers.reading.discovery import discover_releases
from hookrace.installers.release_spec import ReleaseSpec

SOURCES = {f"{name}/all.yaml": settings(name) for name in ("a", "b", "c")}


def stages(path="apps.yaml"):
    """Return the names of the releases that install anything, grouped into those that go in together."""
    groups = []
    for name, release in discovered(path).items():
        if release.waits_for_earlier_releases:
            groups.append([])
        if objects_in(release):
            groups[-1].append(name)
    return groups


@pytest.mark.parametrize("path", ["root.yaml", "."])
def test_applications_go_in_by_their_waves_and_no_source_is_read_twice(write_files, path):
    apps = application("c", "c", wave=2) + application("a", "a") + application("b", "b")
    write_files(SOURCES | {"root.yaml": application("root", "apps"), "apps/all.yaml": apps})
    assert stages(path) == [["a", "b"], ["c"]]


@pytest.mark.parametrize(
    ("more", "expected"),
    [("wait: true", [["a"], ["b"]]), ("healthChecks: [{name: a}]", [["a"], ["b"]]), ("", [["a", "b"]])],
)
def test_depends_on_waits_only_for_a_kustomization_that_waits(write_files, more, expected):
    write_files(
        SOURCES | {"apps.yaml": kustomization("b", "b", "dependsOn: [{name: a}]") + kustomization("a", "a", more)}
    )
    assert stages() == expected


def test_what_lies_beside_the_declarations_is_a_release_that_goes_in_first(write_files):
    write_files(SOURCES | {"apps.yaml": kustomization("a", "a") + settings("beside")})
    releases = discovered()
    assert [(name, release.tool) for name, release in releases.items()] == [("manifests", None), ("a", "flux")]
    assert list(map(name_of, objects_in(releases["manifests"]))) == ["beside"]


def test_a_release_that_shares_its_parents_name_keeps_it(write_files):
    write_files(SETTINGS_CHART | {"apps.yaml": kustomization("a", "a"), "a/release.yaml": helm_release("a", "chart")})
    assert list(discovered()) == ["manifests", "a-kustomization", "a"]


@pytest.mark.parametrize("path", ["clusters/prod", "."])
def test_a_declaration_whose_source_holds_itself_is_read_once(write_files, kustomize, path):
    write_files(
        {
            "clusters/prod/flux-system/sync.yaml": kustomization("flux-system", "./clusters/prod"),
            "clusters/prod/infra.yaml": kustomization("gate", "./infra/prod"),
            "infra/prod/kustomization.yaml": "resources: [../base]",
            "infra/base/kustomization.yaml": "resources: [all.yaml]",
            "infra/base/all.yaml": GATE,
        }
    )
    assert stages(path) == [["gate"]]


def test_piped_declarations_are_found_and_a_dependency_that_is_absent_gets_a_note(write_files):
    write_files(SOURCES)
    piped = kustomization("a", "a", "dependsOn: [{name: elsewhere}]").encode()
    releases, notes = discover_releases(ReleaseSpec(("-",)), piped)
    assert releases[-1].paths == ("a",)
    assert ["Kustomization/elsewhere" in note for note in notes] == [True, False]


def test_a_cycle_is_refused_with_its_members(write_files):
    apps = kustomization("a", "a", "dependsOn: [{name: b}]") + kustomization("b", "b", "dependsOn: [{name: a}]")
    write_files(SOURCES | {"apps.yaml": apps})
    with pytest.raises(InputError, match="Kustomization/a -> Kustomization/b -> Kustomization/a"):
        discovered()


def test_a_source_is_remote_if_no_git_remote_has_its_name(write_files):
    write_files(SOURCES | {"apps.yaml": application("a", "a")})
    subprocess.run(["git", "init", "-q"], check=True)
    subprocess.run(["git", "remote", "add", "origin", "git@git.example:a-fork/platform.git"], check=True)
    assert stages() == [["a"]]
    subprocess.run(["git", "remote", "set-url", "origin", "https://git.example/acme/other"], check=True)
    with pytest.raises(InputError, match="has a remote source"):
        discovered()


def test_kubectl_only_stores_a_declaration(write_files):
    write_files({"apps.yaml": application("a", "elsewhere")})
    (release,) = discovered(tool="kubectl").values()
    assert [stored["kind"] for stored in objects_in(release)] == ["Application"]
