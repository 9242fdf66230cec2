"""No part of the input is dropped without a word."""

import json

import pytest
import yaml
from unit.samples import configuration, obj, objects_of, read, read_manifests, service, text_of, workload

from hookrace.core.errors import InputError
from hookrace.installers.reading.reader import read_any_manifests
from hookrace.manifests.reading.placeholders import load_template

HOOK = text_of(configuration())
A, B = (text_of(obj("v1", "Secret", name)) for name in "ab")


def list_of(*objects):
    return yaml.safe_dump({"apiVersion": "v1", "kind": "List", "items": list(objects)}, sort_keys=False)


SWALLOWING = {
    "another kind": (A + text_of(service()), ":5: apiVersion is repeated from line 1"),
    "the same kind": (A + B + B, ":5: apiVersion is repeated from line 1"),
    "the same name": (A + A + "type: x\n", ":5: apiVersion"),
    "no second apiVersion": (A + B.partition("\n")[2], ":5: kind"),
    "only a second name": (A + "metadata: {name: b}\n", ":5: metadata"),
    "a separator glued to a value": (A.rstrip() + "---\n" + B, ":5: apiVersion"),
    "two lists": (list_of(yaml.safe_load(A)) + list_of(service()), ":8: apiVersion"),
    "an item without its dash": (
        list_of(yaml.safe_load(A), service()).replace("a\n- api", "a\n  api"),
        ":8: apiVersion .*Start the second object with `- `",
    ),
    "json": (json.dumps(service())[:-1] + ",\n" + json.dumps(workload())[1:], ":2: apiVersion"),
}


@pytest.mark.parametrize("case", SWALLOWING)
def test_repeated_keys_that_swallow_an_object_are_refused(case):
    text, message = SWALLOWING[case]
    with pytest.raises(InputError, match=f"^<stdin>{message}"):
        read(f"{text}\n---\n{HOOK}")


def test_a_scenarios_file_is_refused_likewise(tmp_path):
    (tmp_path / "a.yaml").write_text(A + B)
    with pytest.raises(InputError, match=r"a.yaml:5: .*`---`"):
        load_template(tmp_path / "a.yaml", {})


@pytest.mark.parametrize(
    ("tail", "field", "value", "note"),
    [
        ("type: x\ntype: z\n", "type", "z", ":6: type is repeated, so its value on line 5 is ignored."),
        ("kind: Secret\n", "kind", "Secret", ":5: kind is repeated, so its value on line 2 is ignored."),
        ("refs:\n- kind: A\n  kind: B\n", "refs", [{"kind": "B"}], ":7: refs[0].kind is repeated"),
    ],
)
def test_any_other_repeated_key_takes_its_last_value_with_a_note(tail, field, value, note):
    manifest = read(f"{A}{tail}---\n{HOOK}")
    assert manifest.documents[0].obj[field] == value
    assert [text.startswith(f"<stdin>{note}") for text in manifest.notes] == [True]


def test_overriding_a_merged_key_is_no_repeat():
    assert not read(f"{A}a: &a {{p: 1}}\nb: {{<<: *a, p: 2}}\nc: {{p: 2, <<: *a}}\n---\n{HOOK}").notes


@pytest.mark.parametrize(
    ("api_version", "kind"),
    [
        ("admissionregistration.k8s.io/v1", "MutatingAdmissionPolicy"),
        ("admissionregistration.k8s.io/v1beta1", "MutatingAdmissionPolicyBinding"),
        ("admissionregistration.k8s.io/v1beta1", "ValidatingAdmissionPolicy"),
        ("certificates.k8s.io/v1beta1", "ClusterTrustBundle"),
        ("resource.k8s.io/v1beta2", "DeviceClass"),
        ("scheduling.k8s.io/v1alpha1", "Workload"),
        ("apps/v1", "NotYetInvented"),
    ],
)
def test_the_cluster_decides_about_a_newer_or_switched_off_kind(api_version, kind):
    manifest = read(text_of(obj(api_version, kind, "x"), configuration()))
    assert [item["kind"] for item in objects_of(manifest)] == [kind, "ValidatingWebhookConfiguration"]


@pytest.mark.parametrize(
    ("api_version", "kind", "message"),
    [
        ("policy/v1beta1", "PodSecurityPolicy", "removed in Kubernetes 1.25"),
        ("policy/v1beta1", "PodDisruptionBudget", "removed in Kubernetes 1.25"),
        ("v1", "Deployment", "Use apps/v1."),
        ("apps/v2", "Deployment", "Use apps/v1."),
        ("apps/v1", "deployment", "Use apps/v1 Deployment"),
        ("apps/v1", "Deploymnet", "Use apps/v1 Deployment"),
        ("admissionregistration.k8s.io/v1", "MutatingWebhookConfigurations", "v1 MutatingWebhookConfiguration,"),
        ("batch/v1", "Jobs", "Use batch/v1 Job,"),
        ("apps/v1", "${KIND}", "Correct its apiVersion and kind"),
        ("cert-manager.io", "Certificate", "Use cert-manager.io/v1."),
    ],
)
def test_a_removed_or_mistyped_kind_is_refused(api_version, kind, message):
    with pytest.raises(InputError, match=message):
        read(text_of(obj(api_version, kind, "x"), configuration()))


def test_the_notes_are_there_without_a_webhook(tmp_path):
    (path := tmp_path / "a.yaml").write_text(A + "type: x\ntype: z\n")
    with pytest.raises(InputError, match="type is repeated"):
        read_manifests([str(path)])
    assert "type is repeated" in read_any_manifests([str(path)]).notes[0]
