"""What is read from a Kustomization and from a HelmRelease."""

import pytest
from unit.installers.declarations import GATE, SETTINGS_CHART, discovered, helm_release, kustomization, objects_in
from unit.samples import obj, text_of

from hookrace.core.errors import InputError
from hookrace.installers.flux.post_build import PostBuildVariables
from hookrace.installers.reading.reader import read_release


def test_a_helm_release_takes_its_values_in_order_and_names_helms_release(write_files):
    more = (
        "targetNamespace: apps\n  values: {b: inline}\n  valuesFrom: [{kind: ConfigMap, name: v}, "
        "{kind: Secret, name: s, valuesKey: key, targetPath: c}, {kind: Secret, name: gone, optional: true}]"
    )
    sources = text_of(
        obj("v1", "ConfigMap", "v", "acme", data={"values.yaml": "{a: map, b: map}"}),
        obj("v1", "Secret", "s", "acme", data={"key": "c2VjcmV0"}),
    )
    write_files(SETTINGS_CHART | {"apps.yaml": helm_release("app", "./chart", more) + sources})
    (rendered,) = objects_in(discovered()["app"])
    assert rendered["metadata"] == {"name": "apps-app", "namespace": "apps"}
    assert rendered["data"]["values"] == '{"a":"map","b":"inline","c":"secret","d":"chart"}'


def test_a_release_name_that_is_too_long_is_shortened(write_files):
    write_files(SETTINGS_CHART | {"apps.yaml": helm_release("app", "chart", f"releaseName: {'a' * 60}")})
    assert len(discovered()["app"].helm.release_name) == 53


def test_a_kustomization_is_built_with_its_edits_and_points_at_the_users_file(write_files, tmp_path, kustomize):
    more = (
        "patches: [{target: {kind: Deployment}, patch: '- {op: add, path: /spec/replicas, value: 3}'}]\n"
        "  postBuild: {substitute: {effects: NoneOnDryRun}}"
    )
    files = {
        "apps.yaml": kustomization("gate", "gate", more),
        "gate/below/all.yaml": GATE.replace("None", "${effects}"),
    }
    write_files(files)
    manifest = read_release(discovered()["gate"])
    (webhook,) = manifest.webhooks
    assert (webhook.spec["sideEffects"], webhook.file) == ("NoneOnDryRun", "gate/below/all.yaml")
    assert manifest.of_kind("Deployment")[0].obj["spec"]["replicas"] == 3
    assert {str(file.relative_to(tmp_path)) for file in tmp_path.rglob("*.yaml")} == set(files)


def test_variables_are_substituted_only_if_any_is_given_and_not_where_an_object_opts_out():
    opted_out = "---\nkustomize.toolkit.fluxcd.io/substitute: disabled\n${a}"
    text = "${a} ${b:=default} [${b}] $${a}\n" + opted_out
    assert PostBuildVariables({"a": "1"}).substitute(text) == "1 default [] ${a}\n" + opted_out
    assert PostBuildVariables({}).substitute(text) == text


@pytest.mark.parametrize(
    ("apps", "cause"),
    [
        (helm_release("gate", "gate").replace("GitRepository", "HelmRepository"), "is the HelmRepository"),
        (helm_release("gate", "gate"), "which is not a Helm chart"),
        (helm_release("gate", "chart", "postRenderers: [{}]"), "uses postRenderers"),
        (kustomization("gate", "gate", "postBuild: {substituteFrom: [{kind: Secret, name: s}]}"), "Secret/s, which"),
        (kustomization("gate", "gate", "ignore: [{target: {labelSelector: a}}]"), "with target.labelSelector"),
        (kustomization("gate", "gate", "ignore: [{target: {kind: '('}}]"), "not a valid regular expression"),
    ],
)
def test_what_cannot_be_followed_is_refused_with_its_cause(write_files, apps, cause):
    write_files(SETTINGS_CHART | {"apps.yaml": apps, "gate/a.yaml": GATE})
    with pytest.raises(InputError, match=cause):
        discovered()
