"""Which releases an input stands for, and in which order."""

import subprocess
import tomllib

import pytest
from unit.installers.declarations import (
    GATE,
    SETTINGS_CHART,
    application,
    discovered,
    discovery,
    helm_release,
    kustomization,
    left_out,
    objects_in,
    settings,
)
from unit.samples import obj, text_of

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


HEALTH_CHECK = text_of(
    obj("v1", "ConfigMap", "argocd-cm", "argocd", data={"resource.customizations.health.argoproj.io_Application": "."})
)


@pytest.mark.parametrize("path", ["root.yaml", "."])
@pytest.mark.parametrize(("more", "expected"), [(HEALTH_CHECK, [["a", "b"], ["c"]]), ("", [["a", "b", "c"]])])
def test_waves_wait_only_with_a_health_check_and_no_source_is_read_twice(write_files, path, more, expected):
    apps = application("c", "c", wave=2) + application("a", "a") + application("b", "b")
    write_files(SOURCES | {"root.yaml": application("root", "apps") + more, "apps/all.yaml": apps})
    assert [[name for name in stage if name != "manifests"] for stage in stages(path)] == expected


@pytest.mark.parametrize(
    ("more", "expected"),
    [("wait: true", [["a"], ["b"]]), ("healthChecks: [{kind: Service, name: a}]", [["a"], ["b"]]), ("", [["a", "b"]])],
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
    found = discover_releases(ReleaseSpec(("-",)), piped)
    assert found.releases[-1].spec.paths == ("a",)
    assert ["Kustomization/elsewhere" in note for note in found.notes] == [True, False]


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
    with pytest.raises(InputError, match="cannot be had"):
        discovered()


def test_kubectl_only_stores_a_declaration(write_files):
    write_files({"apps.yaml": application("a", "elsewhere")})
    assert discovery(tool="kubectl") is None
    assert [stored["kind"] for stored in objects_in(ReleaseSpec(("apps.yaml",), tool="kubectl"))] == ["Application"]


def test_every_source_that_cannot_be_had_is_listed_with_settings_that_parse(write_files):
    apps = application("a", "'', chart: a") + application("b", "'', chart: b") + application("c", "c")
    write_files(SOURCES | {"apps.yaml": apps.replace("https://", "https://me:hunter2@")})
    with pytest.raises(InputError) as error:
        discovered()
    to_paste = [line for line in str(error.value).splitlines() if " = " in line or line.strip() == "[sources]"]
    assert tomllib.loads("\n".join(to_paste)) == {
        "skip-release": ["a", "b"],
        "sources": {"https://git.example/acme/platform.git": "PATH"},
    }
    assert "hunter2" not in str(error.value)
    assert list(left_out(skipped=["[ab]"])) == ["a", "b"]


def test_skipping_a_release_skips_the_releases_that_it_declares(write_files):
    write_files(
        SOURCES | {"apps.yaml": application("parent", "apps"), "apps/a.yaml": application("a", "a") + settings("x")}
    )
    found = discovery(skipped=["par*"])
    (skipped,) = found.left_out
    assert ([release.spec.name for release in found.releases], [ref.name for ref in skipped.defined_objects]) == (
        ["manifests"],
        ["x"],
    )


@pytest.mark.parametrize(("own", "expected"), [(GATE, ["b", "c"]), (settings("a"), ["c"])])
def test_another_clusters_releases_are_left_out_unless_the_own_cluster_has_no_webhook(write_files, own, expected):
    elsewhere = [application(name, name).replace("destination: {", f"destination: {{name: {name}, ") for name in "bc"]
    write_files(SOURCES | {"apps.yaml": application("a", "a") + "".join(elsewhere), "a/all.yaml": own})
    assert list(left_out()) == expected
