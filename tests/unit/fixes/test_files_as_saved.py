"""git applies the diff to a manifest, however its author saved it."""

import json
import subprocess
from pathlib import Path

import pytest
import yaml
from installs import faults
from installs.inputs import INSTALLS
from unit.fixes.helpers import written_out
from unit.samples import read_manifests

from hookrace.manifests.strategic_merge import combine_patches, patch_for, patched_manifest, patched_object

INSTALL_TEXT = (INSTALLS / faults.BASE_INSTALL.path).read_text()
DOCUMENTS = [each for each in yaml.safe_load_all(INSTALL_TEXT) if each]
SECRET = "apiVersion: v1\nkind: Secret\nmetadata: {name: keys, namespace: acme}\ndata: {a: c2VjcmV0LXZhbHVl}\n"
# A diff cannot show a line that has a Secret or a schema on it.
ONE_LINE = json.dumps([obj for obj in DOCUMENTS if obj["kind"] != "CustomResourceDefinition"])
SAVED = {
    "flow.yaml": INSTALL_TEXT,
    "block.yaml": "# first\n" + yaml.safe_dump_all(DOCUMENTS, sort_keys=False).replace("gate\n", "gate # why\n"),
    "sorted.yaml": yaml.safe_dump_all(DOCUMENTS, indent=4),
    "windows.yaml": "\ufeff# caf\xe9\r\n" + yaml.safe_dump_all(DOCUMENTS).replace("\n", "\r\n").rstrip(),
    "a list.json": json.dumps({"apiVersion": "v1", "kind": "List", "items": DOCUMENTS}, indent=2),
    "beside-a-secret.yaml": INSTALL_TEXT.replace("---\n", f"---\n{SECRET}---\n"),
    "one-line.json": ONE_LINE,
    "json-by-another-name.yaml": json.dumps({"apiVersion": "v1", "kind": "List", "items": DOCUMENTS}, indent=2),
    'a\ttab and a ".yaml': INSTALL_TEXT,
    "a\ttab-on-one-line.json": ONE_LINE,
}


def some_patches(manifest):
    service, server, hooks = (
        manifest.of_kind(each)[0].obj for each in ("Service", "Deployment", "ValidatingWebhookConfiguration")
    )
    probe = {"readinessProbe": {"tcpSocket": None, "periodSeconds": None, "grpc": {"port": 1}}}
    container = {"name": server["spec"]["template"]["spec"]["containers"][0]["name"], **probe}
    entry = {"name": hooks["webhooks"][0]["name"], "timeoutSeconds": 3, "admissionReviewVersions": ["v1", "v1beta1"]}
    return [
        patch_for(
            service, {"spec": {"selector": {"app": None, "on": "true"}, "ports": [{"port": 443, "targetPort": 1}]}}
        ),
        patch_for(server, {"spec": {"template": {"spec": {"containers": [container]}}}}),
        patch_for(hooks, {"webhooks": [entry | {"matchConditions": [{"name": "a", "expression": "'x: y' != '#'"}]}]}),
    ]


@pytest.mark.parametrize("name", SAVED)
def test_git_applies_the_diff_from_a_folder_inside_a_repository(name, tmp_path, monkeypatch):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    (tmp_path / "deploy").mkdir()
    monkeypatch.chdir(tmp_path / "deploy")
    (file := Path(name)).write_bytes(SAVED[name].encode())
    manifest = read_manifests([name])
    diff, rest = written_out([name], patches := some_patches(manifest))
    assert (rest, file.read_bytes().decode(), "c2VjcmV0LXZhbHVl" in diff) == ("", SAVED[name], False)
    subprocess.run(["git", "apply"], input=diff.encode(), check=True)
    assert [each.obj for each in read_manifests([name]).documents] == [
        each.obj for each in patched_manifest(manifest, patches).documents
    ]
    assert file.read_text().count("# ") == SAVED[name].count("# ")
    if SAVED[name][0] in "[{":
        assert json.loads(file.read_text())


def test_a_file_that_git_takes_for_binary_gets_a_kustomize_patch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("install.yaml").write_bytes(INSTALL_TEXT.encode("utf-16"))
    manifest = read_manifests(["install.yaml"])
    diff, rest = written_out(["install.yaml"], patches := some_patches(manifest))
    assert (diff, list(yaml.safe_load_all(rest))) == ("", patches)


def test_two_fixes_to_one_selector_are_both_kept():
    hooks = next(each for each in DOCUMENTS if "webhooks" in each)
    name = hooks["webhooks"][0]["name"]
    patches = [
        patch_for(hooks, {"webhooks": [{"name": name, "namespaceSelector": {"matchExpressions": [each]}}]})
        for each in "ab"
    ]
    (both,) = combine_patches(patches)
    assert patched_object(hooks, both)["webhooks"][0]["namespaceSelector"] == {"matchExpressions": ["a", "b"]}
