"""What is read from an Application."""

import math

import pytest
from unit.installers.declarations import GATE, SETTINGS_CHART, application, discovered, left_out, objects_in, settings
from unit.samples import obj, text_of, workload

from hookrace.core.errors import InputError
from hookrace.core.kube import name_of
from hookrace.installers.argocd.policy import IgnoredDifference


@pytest.mark.parametrize(
    ("directory", "names"),
    [("{}", ["a", "b"]), ("{recurse: true}", ["a", "b", "c"]), ("{recurse: true, exclude: '{b.yml,x}'}", ["a", "c"])],
)
def test_only_the_files_that_argo_cd_would_take_are_read(write_files, directory, names):
    files = {"app/a.yaml": settings("a"), "app/b.yml": settings("b"), "app/below/c.yaml": settings("c")}
    write_files(files | {"apps.yaml": application("app", f"app, directory: {directory}")})
    assert list(map(name_of, objects_in(discovered()["app"]))) == names


def test_values_come_in_argo_cds_order_and_are_private(write_files):
    source = (
        "chart, helm: {releaseName: mine, valueFiles: [more.yaml], valuesObject: {b: inline-s3cret, c: inline}, "
        "parameters: [{name: c, value: 'x,y'}, {name: d, value: 1, forceString: true}]}"
    )
    write_files(SETTINGS_CHART | {"apps.yaml": application("app", source), "chart/more.yaml": "{a: file, b: file}"})
    release = discovered()["app"]
    (rendered,) = objects_in(release)
    assert rendered["metadata"] == {"name": "mine", "namespace": "acme"}
    assert rendered["data"]["values"] == '{"a":"file","b":"inline-s3cret","c":"x,y","d":"1"}'
    assert "s3cret" not in release.helm.private_values.hide("inline-s3cret")


def test_a_source_with_a_ref_supplies_values_from_the_repositorys_root(write_files):
    sources = "sources: [{path: chart, helm: {valueFiles: [$values/env/v.yaml]}}, {ref: values}]"
    write_files(SETTINGS_CHART | {"apps.yaml": application("app", "unused", sources), "env/v.yaml": "a: env"})
    release = discovered()["app"]
    assert (release.paths, [file.endswith("env/v.yaml") for file in release.helm.values_files]) == (("chart",), [True])


def test_image_overrides_become_a_kustomizations_entries(write_files, kustomize):
    source = "gate, kustomize: {namePrefix: x-, images: ['old=a.example:5000/new:2', 'same@sha256:1']}"
    write_files(
        {
            "apps.yaml": application("gate", source),
            "gate/a.yaml": GATE,
            "gate/kustomization.yaml": "resources: [a.yaml]",
        }
    )
    assert discovered()["gate"].build.builder.edits == {
        "namePrefix": "x-",
        "images": [
            {"name": "old", "newName": "a.example:5000/new", "newTag": "2"},
            {"name": "same", "newName": "same", "digest": "sha256:1"},
        ],
    }


@pytest.mark.parametrize(
    ("policy", "seconds"),
    [
        ("{}", 0),
        ("{automated: {}}", 10 + 20 + 40 + 80 + 160),
        ("{automated: {enabled: false}}", 0),
        ("{automated: {}, retry: {limit: 0}}", 0),
        ("{retry: {limit: -1}}", math.inf),
        ("{retry: {limit: 3, backoff: {duration: 1m, factor: 3, maxDuration: '200'}}}", 180 + 200 + 200),
    ],
)
def test_how_long_argo_cd_retries(write_files, policy, seconds):
    write_files({"apps.yaml": application("gate", "gate", f"syncPolicy: {policy}"), "gate/a.yaml": GATE})
    assert discovered()["gate"].sync_policy.retry_seconds == seconds


def test_ignored_differences_match_kinds_by_glob_and_names_exactly(write_files):
    ignored = "ignoreDifferences: [{kind: 'Sec*', name: a.b, jsonPointers: [/data]}]"
    write_files({"apps.yaml": application("gate", "gate", ignored), "gate/a.yaml": GATE})
    policy = discovered()["gate"].sync_policy
    assert [policy.ignores(obj("v1", "Secret", name), ("data", "key")) for name in ("a.b", "axb")] == [True, False]


@pytest.mark.parametrize("source", ["env", "$ENV"])
def test_a_jq_expression_sees_no_environment_and_prints_nothing(source, monkeypatch, capfd):
    monkeypatch.setenv("FIELD", "data")
    live = obj("v1", "Secret", "a", data={"a": "Hunter7"})
    assert not IgnoredDifference(jq_expressions=[f".[{source}.FIELD]"]).ignores_field(live, ("data", "a"))
    assert IgnoredDifference(jq_expressions=[". | debug | stderr | .data"]).ignores_field(live, ("data", "a"))
    assert "Hunter7" not in capfd.readouterr().err


@pytest.mark.parametrize(
    ("apps", "cause"),
    [
        (application("gate", "'', chart: gate"), "the chart gate from https://git.example"),
        (application("gate", "elsewhere"), "https://git.example/acme/platform.git, for gate"),
        (application("gate", "../../../etc").replace("https://git.example/acme/platform.git", ""), "does not have"),
        (application("gate", "chart, helm: {valueFiles: [gone.yaml]}"), "values file gone.yaml"),
        (application("gate", "gate", "syncPolicy: {syncOptions: 3}"), "invalid spec.syncPolicy.syncOptions"),
        (application("gate", "gate", "syncPolicy: {retry: {backoff: {duration: soon}}}"), "backoff.duration"),
        (application("gate", "gate", "ignoreDifferences: [{kind: a, jqPathExpressions: ['.[']}]"), "has invalid jq"),
        (application("gate", "gate").replace("kind: Application", "kind: ApplicationSet"), "invalid spec.generators"),
    ],
)
def test_what_cannot_be_followed_is_refused_with_its_cause(write_files, apps, cause):
    write_files(SETTINGS_CHART | {"apps.yaml": apps, "gate/a.yaml": GATE})
    with pytest.raises(InputError, match=cause):
        discovered()


@pytest.mark.parametrize(
    ("source", "files", "cause"),
    [
        ("gate, plugin: {name: x}", {}, "a plugin"),
        ("gate", {"gate/a.jsonnet": "{}"}, "Jsonnet"),
        ("chart, helm: {valueFiles: ['https://a.example/v.yaml']}", {}, "a URL as a values file"),
    ],
)
def test_what_cannot_be_rendered_is_left_out_and_the_rest_is_read(write_files, source, files, cause):
    apps = application("gate", source) + application("other", "other")
    write_files(SETTINGS_CHART | {"apps.yaml": apps, "gate/a.yaml": GATE, "other/a.yaml": settings("a")} | files)
    assert (cause in left_out()["gate"], list(discovered())) == (True, ["manifests", "other"])


@pytest.mark.parametrize(
    ("name", "image", "version"),
    [
        ("argocd-application-controller", "example.com/argoproj/argocd:v3.2.7", (3, 2)),
        ("argocd-application-controller", "example.com/argoproj/argocd@sha256:ab", (2, 14)),
        ("argocd-application-controller", "example.com/argoproj/argocd:latest", None),
        ("argocd-application-controller", "example.com/other:v1.0.0", None),
        ("runs-the-cli", "example.com/argoproj/argocd:v3.2.7", None),
    ],
)
def test_the_version_is_that_of_the_controller_that_another_application_installs(write_files, name, image, version):
    controller = workload(name, container={"image": image})
    controller["metadata"]["labels"] = {"app.kubernetes.io/version": "v2.14.1"}
    apps = application("gate", "gate") + application("argocd", "argocd")
    write_files({"apps.yaml": apps, "gate/a.yaml": GATE, "argocd/a.yaml": text_of(controller)})
    assert discovered()["gate"].sync_policy.version == version


def test_a_file_with_the_skip_marker_is_not_read(write_files):
    files = {"app/a.yaml": settings("a"), "app/b.yaml": "# +argocd:skip-file-rendering\n" + settings("b")}
    write_files(files | {"apps.yaml": application("app", "app")})
    assert list(map(name_of, objects_in(discovered()["app"]))) == ["a"]
