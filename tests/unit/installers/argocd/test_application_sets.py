"""The Applications that an ApplicationSet generates."""

import pytest
from unit.installers.declarations import discovered, left_out, settings
from unit.samples import obj, text_of

from hookrace.core.errors import InputError

URL = "https://git.example/acme/platform.git"
FILES = {
    **{f"apps/{name}/all.yaml": settings(name.lower()[0]) for name in ("One_1", "two", "skipped")},
    "apps/two/deeper/all.yaml": settings("deeper"),
    "envs/prod/config.json": '{"env": {"name": "prod", "app": "two"}}',
}
FOLDERS = {"git": {"repoURL": URL, "directories": [{"path": "apps/*"}, {"path": "apps/sk*", "exclude": True}]}}
CONFIGS = {"git": {"repoURL": URL, "files": [{"path": "envs/*/config.json"}]}}
ENVS = {"list": {"elements": [{"env": "a", "zone": "east"}, {"env": "b", "zone": "west"}]}}
CLUSTER = obj(
    "v1", "Secret", "local", "argocd", stringData={"name": "in-cluster", "server": "https://kubernetes.default.svc"}
)
CLUSTER["metadata"]["labels"] = {"argocd.argoproj.io/secret-type": "cluster", "env": "prod"}


@pytest.fixture
def generate(write_files):
    def generate(generator, name, path="apps/two", *others, **spec):
        source = {"repoURL": URL, "path": path}
        template = {"metadata": {"name": name}, "spec": {"source": source, "destination": {"namespace": "acme"}}}
        spec |= {"generators": [generator], "template": template}
        application_set = obj("argoproj.io/v1alpha1", "ApplicationSet", "set", "argocd", spec=spec)
        write_files(FILES | {"apps.yaml": text_of(application_set, *others)})
        return {name: release for name, release in discovered().items() if name != "manifests"}

    return generate


@pytest.mark.parametrize(
    ("generator", "name", "in_go", "expected"),
    [
        (ENVS, "{{env}}-{{ zone }}", "{{.env}}-{{ .zone }}", ["a-east", "b-west"]),
        (ENVS | {"selector": {"matchLabels": {"zone": "west"}}}, "{{env}}", "{{.env}}", ["b"]),
        (
            FOLDERS,
            "{{path[0]}}-{{path.basenameNormalized}}",
            "{{index .path.segments 0}}-{{.path.basename | normalize}}",
            ["apps-one-1", "apps-two"],
        ),
        (CONFIGS, "{{env.name}}-{{path.filename}}", "{{.env.name}}-{{.path.filename}}", ["prod-config.json"]),
        (
            {"matrix": {"generators": [ENVS, FOLDERS]}},
            "{{env}}-{{path.basenameNormalized}}",
            "{{.env}}-{{.path.basenameNormalized}}",
            ["a-one-1", "a-two", "b-one-1", "b-two"],
        ),
        (
            {
                "merge": {
                    "mergeKeys": ["env"],
                    "generators": [ENVS, {"list": {"elements": [{"env": "b", "zone": "north"}, {"env": "c"}]}}],
                }
            },
            "{{env}}-{{zone}}",
            "{{.env}}-{{.zone}}",
            ["a-east", "b-north"],
        ),
        (
            {"clusters": {"values": {"app": "x"}}},
            "{{name}}-{{values.app}}",
            "{{.name}}-{{.values.app}}",
            ["in-cluster-x"],
        ),
    ],
)
def test_each_generator_gives_the_same_applications_with_both_kinds_of_template(
    generate, generator, name, in_go, expected
):
    assert list(generate(generator, name)) == list(generate(generator, in_go, goTemplate=True)) == expected


def test_the_second_generator_of_a_matrix_may_use_the_parameters_of_the_first(generate):
    folders = {"git": {"repoURL": URL, "directories": [{"path": "apps/{{.env.app}}/*"}], "pathParamPrefix": "app"}}
    releases = generate(
        {"matrix": {"generators": [CONFIGS, folders]}}, "{{.env.name}}", "{{.app.path.path}}", goTemplate=True
    )
    assert {name: release.paths for name, release in releases.items()} == {"prod": ("apps/two/deeper",)}


def test_a_template_patch_is_rendered_and_merged(generate):
    patch = 'spec:\n  destination:\n    namespace: {{ if eq .env "a" }}first{{ else }}{{ upper .env | lower }}{{ end }}'
    releases = generate(ENVS, "{{.env}}", goTemplate=True, templatePatch=patch)
    assert [release.namespace for release in releases.values()] == ["first", "b"]


def test_a_cluster_generator_selects_by_the_labels_of_the_secrets_in_the_input(generate):
    generator = {"clusters": {"selector": {"matchLabels": {"env": "prod"}}}}
    assert list(generate(generator, "{{metadata.labels.env}}", "apps/two", CLUSTER)) == ["prod"]
    assert (generate(generator, "{{name}}"), list(left_out())) == ({}, ["set"])


def test_a_generator_that_needs_a_server_is_left_out_by_name(generate):
    assert generate({"pullRequest": {"github": {}}}, "{{branch}}") == {}
    assert "pullRequest" in left_out()["set"]


@pytest.mark.parametrize(("name", "spec"), [("{{absent}}", {}), ("{{ if }}", {"goTemplate": True})])
def test_a_broken_template_is_refused(generate, name, spec):
    with pytest.raises(InputError, match="in the release set"):
        generate(ENVS, name, **spec)
