"""What is read from a Kustomization and from a HelmRelease."""

import subprocess

import pytest
from unit.installers.bench import TIMEOUT
from unit.installers.declarations import (
    GATE,
    SETTINGS_CHART,
    discovered,
    helm_release,
    kustomization,
    left_out,
    objects_in,
)
from unit.samples import obj, service, text_of

from hookrace.core.errors import InputError
from hookrace.installers.flux.tool import FLUX_KUSTOMIZATION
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


def test_post_renderers_and_common_metadata_edit_what_helm_renders(write_files):
    patch = "{target: {kind: ConfigMap}, patch: '- {op: replace, path: /data/upgrade, value: patched}'}"
    more = f"postRenderers: [{{kustomize: {{patches: [{patch}]}}}}]\n  commonMetadata: {{labels: {{team: a}}}}"
    write_files(SETTINGS_CHART | {"apps.yaml": helm_release("app", "chart", more)})
    (document,) = read_release(discovered()["app"]).documents
    assert (document.obj["data"]["upgrade"], document.obj["metadata"]["labels"]) == ("patched", {"team": "a"})
    assert document.file == "chart/templates/all.yaml"


GENERATOR = """\
apiVersion: source.extensions.fluxcd.io/v1beta1
kind: ArtifactGenerator
metadata: {name: all, namespace: flux-system}
spec:
  sources: [{alias: repo, kind: GitRepository, name: flux-system}]
  artifacts:
    - name: flux-system
      copy:
        - {from: "@repo/apps/base/**", to: "@artifact/base/", exclude: ["*.md"]}
        - {from: "@repo/apps/prod", to: "@artifact/"}
"""


def test_a_generated_artifact_is_built_and_points_at_the_users_files(write_files):
    apps = kustomization("gate", "./prod").replace("GitRepository", "ExternalArtifact") + GENERATOR
    files = {
        "apps/base/all.yaml": GATE,
        "apps/base/kustomization.yaml": "resources: [all.yaml]",
        "apps/prod/kustomization.yaml": "{resources: [../base], namePrefix: prod-}",
    }
    write_files(files | {"apps.yaml": apps})
    (server,) = read_release(discovered()["gate"]).of_kind("Deployment")
    assert (server.ref.name, server.file) == ("prod-guard", "apps/base/all.yaml")


def test_a_generator_cannot_write_outside_its_artifact(write_files):
    apps = kustomization("gate", ".").replace("GitRepository", "ExternalArtifact")
    write_files({"apps.yaml": apps + GENERATOR.replace("@artifact/base/", "@artifact/../"), "apps/base/a.yaml": GATE})
    with pytest.raises(InputError, match="invalid copy"):
        discovered()


@pytest.mark.parametrize(
    ("apps", "cause"),
    [
        (
            helm_release("gate", "gate").replace("GitRepository", "HelmRepository"),
            "HelmRepository flux-system of its sourceRef is not",
        ),
        (kustomization("gate", "gate").replace("GitRepository", "Bucket"), "a Bucket"),
        (kustomization("gate", "gate", "ignore: [{target: {labelSelector: a}}]"), "with target.labelSelector"),
    ],
)
def test_what_cannot_be_read_is_left_out_with_its_cause(write_files, apps, cause):
    write_files({"apps.yaml": apps, "gate/a.yaml": GATE})
    assert cause in left_out()["gate"]


@pytest.mark.parametrize(
    ("apps", "cause"),
    [
        (kustomization("gate", "gate").replace("Kustomization", "kustomization"), "Write kind: Kustomization"),
        (kustomization("gate", "gone"), "which its source does not have"),
        (helm_release("gate", "gate"), "which is not a Helm chart"),
        (kustomization("gate", "gate", "ignore: [{target: {kind: '('}}]"), "not a valid regular expression"),
    ],
)
def test_what_cannot_be_followed_is_refused_with_its_cause(write_files, apps, cause):
    write_files(SETTINGS_CHART | {"apps.yaml": apps, "gate/a.yaml": GATE})
    with pytest.raises(InputError, match=cause):
        discovered()


def test_the_bootstrapped_source_is_the_working_tree_whatever_its_url(write_files):
    url = {"url": "ssh://git@mirror.example/another-name"}
    source = obj("source.toolkit.fluxcd.io/v1", "GitRepository", "flux-system", "flux-system", spec=url)
    write_files({"apps.yaml": kustomization("gate", "gate") + text_of(source), "gate/a.yaml": GATE})
    for arguments in (["init", "-q"], ["remote", "add", "origin", "https://git.example/acme/platform"]):
        subprocess.run(["git", *arguments], check=True)
    assert discovered()["gate"].paths == ("gate",)


@pytest.mark.parametrize(("literal", "expected"), [("true", '"a":"x,b=y","b":"chart"'), ("false", '"a":"x","b":"y"')])
def test_a_literal_value_is_not_split_at_its_commas(write_files, literal, expected):
    more = f"valuesFrom: [{{kind: ConfigMap, name: v, valuesKey: key, targetPath: a, literal: {literal}}}]"
    source = text_of(obj("v1", "ConfigMap", "v", "acme", data={"key": "x,b=y"}))
    write_files(SETTINGS_CHART | {"apps.yaml": helm_release("app", "chart", more) + source})
    assert expected in objects_in(discovered()["app"])[0]["data"]["values"]


def test_a_missing_component_fails_the_build_unless_it_is_ignored(write_files, kustomize):
    components = "components: [../absent]"
    apps = kustomization("strict", "strict", components)
    apps += kustomization("lenient", "lenient", f"{components}\n  ignoreMissingComponents: true")
    strict, lenient = apps.split("---\n")[:2]
    write_files({"strict.yaml": strict, "lenient.yaml": lenient, "strict/all.yaml": GATE, "lenient/all.yaml": GATE})
    assert len(objects_in(discovered("lenient.yaml")["lenient"])) == 3
    with pytest.raises(InputError, match="absent"):
        objects_in(discovered("strict.yaml")["strict"])


@pytest.mark.parametrize(
    ("prune", "deletion_policy", "is_deleted"),
    [
        ("true", "MirrorPrune", True),
        ("false", "MirrorPrune", False),
        ("true", "Orphan", False),
        ("false", "Delete", True),
        ("false", "WaitForTermination", True),
    ],
)
def test_the_deletion_policy_overrides_prune_in_an_uninstall(write_files, request, prune, deletion_policy, is_deleted):
    text = kustomization("gate", "gate", f"deletionPolicy: {deletion_policy}").replace("prune: true", f"prune: {prune}")
    write_files({"apps.yaml": text, "gate/all.yaml": GATE})
    policy = discovered()["gate"].sync_policy
    bench = request.getfixturevalue("bench")  # only now, because the bench replaces the real flux command
    bench.installer(FLUX_KUSTOMIZATION, service(), sync_policy=policy).uninstall(TIMEOUT)
    assert bool(bench.kubectl_runs("delete")) == is_deleted
