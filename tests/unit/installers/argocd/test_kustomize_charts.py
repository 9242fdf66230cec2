"""An Application whose kustomization has `helmCharts`, built with the real kustomize and the real Helm."""

import json
import shutil
from pathlib import Path

import pytest
from unit.installers.declarations import SETTINGS_CHART, application, discovery, settings

from hookrace.core.errors import InputError
from hookrace.installers.helm.rendering import HelmOptions
from hookrace.installers.sources.resolver import SourceResolver
from hookrace.installers.sources.unavailable import SourcesUnavailable

pytestmark = pytest.mark.usefixtures("kustomize")

REPOSITORY = "https://charts.example"
ARGOCD_CM = """\
apiVersion: v1
kind: ConfigMap
metadata: {name: argocd-cm, namespace: argocd}
data: {kustomize.buildOptions: "%s"}
"""
ENTRY = {"name": "settings", "repo": REPOSITORY, "version": "0.1.0", "releaseName": "mine"}


def tree(entry=ENTRY, options="--enable-helm", source="prod", **base):
    """argocd-cm is in a sibling Application, and the chart is in a base outside the Application's folder."""
    return SETTINGS_CHART | {
        "apps.yaml": application("app", source) + application("argocd", "argocd"),
        "argocd/cm.yaml": settings("other") if options is None else ARGOCD_CM % options,
        "prod/kustomization.yaml": "{resources: [../base], namePrefix: prod-}",
        "base/kustomization.yaml": json.dumps({"helmCharts": [entry]} | base),
        "base/values.yaml": "{a: FromTheFile, b: FromTheFile}",
    }


def read(local="chart"):
    sources = SourceResolver({REPOSITORY: local} if local else {}, offline=True)
    return next(
        release for release in discovery(helm=HelmOptions(sources=sources)).releases if release.spec.name == "app"
    )


def rendered(local="chart"):
    (document,) = read(local).manifest.documents
    return document.obj


def snapshot():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@pytest.mark.parametrize("local", ["chart", "settings-0.1.0.tar.gz"])
def test_a_chart_is_rendered_with_its_values_and_nothing_is_written_beside_the_input(write_files, local):
    write_files(tree(ENTRY | {"valuesFile": "values.yaml", "valuesInline": {"b": "WrittenInline"}}))
    shutil.make_archive("settings-0.1.0", "gztar", base_dir="chart")
    before = snapshot()
    config_map = rendered(local)
    assert config_map["metadata"]["name"] == "prod-mine"
    assert json.loads(config_map["data"]["values"]) == {
        "a": "FromTheFile",
        "b": "WrittenInline",
        "c": "chart",
        "d": "chart",
    }
    assert snapshot() == before
    shown = read(local).spec.build.private_values.hide("FromTheFile WrittenInline")
    assert ("FromTheFile" in shown, "WrittenInline" in shown) == (False, False)


def test_a_base_behind_a_link_and_an_absolute_chart_home_stay_untouched(write_files):
    files = tree(helmGlobals={"chartHome": str(Path("home").absolute()), "configHome": str(Path("helm").absolute())})
    write_files(files | {"prod/kustomization.yaml": "resources: [link]"})
    Path("prod/link").symlink_to("../base")
    before = snapshot()
    assert (rendered()["metadata"]["name"], snapshot()) == ("mine", before)


def test_a_chart_in_the_repository_needs_no_source(write_files):
    write_files(tree({"name": "chart", "releaseName": "local"}, helmGlobals={"chartHome": ".."}))
    assert rendered(local=None)["metadata"]["name"] == "prod-local"


def test_a_chart_sees_the_applications_version_of_kubernetes(write_files):
    template = "{apiVersion: v1, kind: ConfigMap, metadata: {name: '{{ .Capabilities.KubeVersion.Minor }}'}}"
    write_files(tree(source="prod, kustomize: {kubeVersion: 1.27.0}") | {"chart/templates/all.yaml": template})
    assert rendered()["metadata"]["name"] == "prod-27"


def test_a_chart_that_cannot_be_had_is_named(write_files):
    write_files(tree())
    with pytest.raises(SourcesUnavailable) as error:
        read(local=None)
    assert [(source.url, source.chart, source.release) for source in error.value.sources] == [
        (REPOSITORY, "settings 0.1.0", "app")
    ]


def test_without_argocd_cm_a_note_says_that_it_must_allow_helm(write_files):
    write_files(tree(options=None))
    sources = SourceResolver({REPOSITORY: "chart"}, offline=True)
    manifest = discovery(helm=HelmOptions(sources=sources)).releases[-1].manifest
    assert manifest.of_kind("ConfigMap")
    assert any("--enable-helm" in note for note in manifest.notes)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (tree(options="--load-restrictor LoadRestrictionsNone"), "Add --enable-helm"),
        (tree(source="prod, kustomize: {version: v5.0.0}"), "Add --enable-helm"),
        (tree(ENTRY | {"releaseName": "--set=a=b"}), "invalid releaseName"),
        (tree(ENTRY | {"name": "../settings"}), "invalid name"),
        (tree(ENTRY | {"version": "../1"}), "invalid version"),
        (tree(ENTRY | {"namespace": "--set=a=b"}), "starts with a hyphen"),
        (tree(helmGlobals={"chartHome": "a\0"}), "invalid chartHome"),
        (tree({"name": "absent"}), "without a repo"),
        (
            tree(helmChartInflationGenerator=[{"chartName": "other", "chartRepoUrl": "http://127.0.0.1:1"}]),
            "only the charts in the helmCharts",
        ),
    ],
)
def test_what_cannot_be_rendered_is_refused_with_its_cause(write_files, files, cause):
    write_files(files)
    with pytest.raises(InputError, match=cause):
        read()
