import json
from copy import deepcopy

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from unit.samples import (
    configuration,
    crd,
    manifest_of,
    obj,
    objects_of,
    read,
    read_manifests,
    service,
    text_of,
    webhook,
    workload,
)

from hookrace.core.errors import InputError
from hookrace.installers.reading.reader import read_any_manifests

CLEAN = [service(), workload(), configuration(metadata={"annotations": {"by": "Zoë 🙂 \\ud83d\\ude00"}})]
TEXT = text_of(*CLEAN)
LIST = {"apiVersion": "v1", "kind": "List", "items": CLEAN}
SEEDED = settings(derandomize=True, deadline=None, max_examples=80, database=None)
FORMS = {
    "crlf": TEXT.replace("\n", "\r\n"),
    "bom": TEXT.encode("utf-8-sig"),
    "joined boms": TEXT.replace("---\n", "---\n\ufeff"),
    "powershell": TEXT.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 without a mark": TEXT.encode("utf-16-be"),
    "utf-32": TEXT.encode("utf-32"),
    "empty documents": "---\n# nothing\n---\n---\n{}\n---\n" + TEXT + "---\n",
    "nulls": TEXT.replace("  template:", "  replicas: null\n  template:"),
    "list": yaml.safe_dump(LIST),
    "json list": json.dumps(LIST, indent="\t"),
    "json array": json.dumps(CLEAN),
    "json stream": "\n".join(map(json.dumps, CLEAN)),
    "twice": TEXT + "---\n" + TEXT,
}


def with_data(yaml_text):
    return read(f"{TEXT}---\napiVersion: a.b/v1\nkind: Thing\nmetadata: {{name: x}}\n{yaml_text}").documents[-1].obj


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_as_the_clean_file(form):
    manifest = read(FORMS[form])
    assert objects_of(manifest) == CLEAN
    assert [hook.key for hook in manifest.webhooks] == ["validating/guard/guard.example.com"]


def test_a_dump_reads_as_the_clean_file():
    dumped = deepcopy(CLEAN)
    for item in dumped:
        item["status"] = {"ready": 1}
        item["metadata"] |= {"uid": "u", "resourceVersion": "7", "managedFields": [{}], "ownerReferences": [{}]}
        item["metadata"].setdefault("annotations", {})["kubectl.kubernetes.io/last-applied-configuration"] = "{}"
    dumped[0]["spec"] |= {"clusterIP": "10.0.0.1", "clusterIPs": ["10.0.0.1"]}
    dumped[0]["spec"]["ports"][0]["nodePort"] = 30000
    dumped.append(workload("guard-abc", "ReplicaSet"))
    dumped[-1]["metadata"]["ownerReferences"] = [{"kind": "Deployment"}]
    assert objects_of(manifest_of(LIST | {"items": dumped})) == CLEAN


@pytest.mark.parametrize(("metadata", "kept"), [({"uid": "u"}, False), ({}, True)])
def test_an_empty_selector_is_the_servers_default_only_in_a_dump(metadata, kept):
    (entry,) = manifest_of(configuration(webhook(namespaceSelector={}), metadata=metadata)).webhooks
    assert ("namespaceSelector" in entry.spec) == kept


def test_a_headless_service_stays_headless():
    assert manifest_of(service(clusterIP="None"), configuration()).documents[0].obj["spec"]["clusterIP"] == "None"


@pytest.mark.parametrize("write", [yaml.safe_dump, lambda value: json.dumps(value, indent=1)])
def test_each_webhook_has_the_line_of_its_own_entry(write):
    text = "\n\n" + write(LIST | {"items": [service(), configuration(webhook("a.b.c"), webhook("d.e.f"))]})
    first, second = (hook.line for hook in read(text).webhooks)
    lines = text.split("\n")
    assert lines[first - 1].strip() == lines[second - 1].strip()
    assert "a.b.c" in "".join(lines[first - 1 : second - 1])
    assert "d.e.f" in "".join(lines[second - 1 :])


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        *[(same, same) for same in ("2020-01-01", "2020-01-01T00:00:00Z", "=", "1:30", "1.2.3", "100m")],
        *[("0644", 420), ("0o17", 15), ("0x10", 16), ("1e3", 1000), ("0.5", 0.5), ("1_000", 1000)],
        *[("y", True), ("off", False), ("'on'", "on"), ("!!str 1", "1"), ("{80: a}", {"80": "a"})],
    ],
)
def test_scalars_follow_kubernetes(written, meant):
    value = with_data(f"value: {written}\n")["value"]
    assert (value, type(value)) == (meant, type(meant))


def test_anchors_merge_and_share_nothing():
    thing = with_data("a: &a {p: [1], q: 2}\nb: {q: 3, <<: *a}\n")
    assert thing["b"] == {"p": [1], "q": 3}
    assert thing["b"]["p"] is not thing["a"]["p"]


def test_null_stays_only_in_a_crd_default():
    schema = {"default": {"a": None}, "description": None, "properties": {"default": {"type": None}}}
    version = manifest_of(crd(schema), configuration()).crds["example.com", "Widget"]["spec"]["versions"][0]
    assert version["schema"]["openAPIV3Schema"]["properties"]["spec"] == {
        "default": {"a": None},
        "properties": {"default": {}},
    }


def test_only_namespaced_kinds_get_a_namespace():
    objects = [obj("v1", "ConfigMap", "a"), obj("example.com/v1", "Widget", "b"), crd(scope="Cluster")]
    manifest = read(text_of(*objects, configuration(metadata={"namespace": "stray"})), namespace="team")
    assert [item["metadata"].get("namespace") for item in objects_of(manifest)] == ["team", None, None, None]


def test_a_repeat_in_one_file_wins_but_files_may_not_disagree(tmp_path):
    later = configuration(webhook(failurePolicy="Ignore"))
    assert [hook.failure_policy for hook in manifest_of(configuration(), later).webhooks] == ["Ignore"]
    (tmp_path / "a.yaml").write_text(text_of(configuration()))
    (tmp_path / "b.yaml").write_text(text_of(later))
    with pytest.raises(InputError, match=r"b.yaml:1: .* differs from the definition of the same object at .*a.yaml:1"):
        read_manifests([str(tmp_path)])


def test_a_folder_is_read_in_name_order_without_what_is_no_manifest(tmp_path):
    files = {"1.yml": CLEAN[0], "2/x.yaml": CLEAN[1], "3.json": CLEAN[2], "values.yaml": {"a": 1}, ".git/x.yaml": crd()}
    for name, value in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(json.dumps(value))
    assert objects_of(read_manifests([str(tmp_path)])) == CLEAN
    assert [document.obj for document in read_any_manifests([str(tmp_path / "1.yml")]).documents] == CLEAN[:1]


def test_a_kustomization_goes_through_its_tool(tmp_path, monkeypatch):
    marker = "kustomization.yaml"
    (tmp_path / marker).write_text("name: x\n")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match="needs kustomize, which is not on PATH"):
        read_manifests([str(tmp_path)])
    fake = tmp_path / "kustomize"
    fake.write_text(f"#!/bin/sh\n[ $1 = build ] && echo '{json.dumps(configuration())}'\n")
    fake.chmod(0o755)
    assert objects_of(read_manifests([str(tmp_path / marker)])) == [configuration()]
    fake.write_text("#!/bin/sh\necho a value is required >&2; exit 1\n")
    with pytest.raises(InputError, match="a value is required"):
        read_manifests([str(tmp_path)])


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))
TOWER = "a0: &a0 []\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 300))
REGISTRAR = {"apiGroups": ["admissionregistration.k8s.io"], "resources": ["*"], "verbs": ["create"]}
REFUSALS = {
    r":2: broken YAML": "a: 1\n b: 2\n",
    r":2: .*not tabs": "a:\n\tb: 2\n",
    r":2: .*Remove the comment": '[\n // why\n {\n  "a": 1,\n  "b": 2\n }\n]\n',
    r":1: .*Markdown fence": "```yaml\na: 1\n```\n",
    r":3: this is an unrendered template": "kind: A\nmetadata:\n  name: {{ .Release.Name }}\n",
    r":1: this is an unrendered template": "{{- if .Values.on }}\nkind: A\n{{- end }}\n",
    r":1: .*unrendered template: \$\{NS\}": text_of(obj("v1", "Secret", "a", "${NS}")),
    r":1: .*removed in Kubernetes 1.22. Use admissionregistration.k8s.io/v1\.": text_of(
        configuration() | {"apiVersion": "admissionregistration.k8s.io/v1beta1"}
    ),
    r"1.22. Use networking.k8s.io/v1": text_of(obj("extensions/v1beta1", "Ingress", "a")),
    r"lacks apiVersion and kind": "replicas: 2\n",
    r"not a valid name": text_of(obj("v1", "Secret", "a b")),
    r"labels.a must be a string.*quotes": text_of(obj("v1", "Secret", "a", metadata={"labels": {"a": True}})),
    r":23: .*failurepolicy is not a field": text_of(configuration(webhook(failurepolicy="Ignore"))),
    r"secret.secretName must be a string": text_of(
        workload(pod={"volumes": [{"name": "a", "secret": {"secretName": 1}}]})
    ),
    r"two webhooks named": text_of(configuration(webhook(), webhook())),
    r":2: .*not UTF-8": b"a: 1\nb: \xe9\n",
    r":2: this line has a control character": "a: é\nb: \x07\n",
    r"previously defined anchor": "a: &a [*a]\n",
    r"no Kubernetes objects": "# nothing\n",
    r"no webhook among 1": text_of(service()),
    r"(?s)at run time.*kubectl get": text_of(
        obj("rbac.authorization.k8s.io/v1", "ClusterRole", "a", rules=[REGISTRAR])
    ),
    r"aliases expand past the limit": BOMB,
    r":1: nesting is past the limit": "[" * 100_000,
    r":200: nesting is past the limit": TOWER,
}


@pytest.mark.parametrize("message", REFUSALS)
def test_refusals_name_the_place_and_cause(message):
    with pytest.raises(InputError, match=message) as refusal:
        read(REFUSALS[message])
    assert str(refusal.value).startswith("<stdin>:")


def test_too_much_input_is_refused_before_any_is_parsed(tmp_path):
    (tmp_path / "a.yaml").write_text("a: 1\n b: 2\n")
    with (tmp_path / "b.yaml").open("wb") as file:
        file.truncate(64 * 2**20)
    with pytest.raises(InputError, match=r"^\S*b.yaml: the input is over the limit of 64 MB"):
        read_manifests([str(tmp_path)])


def test_all_problems_come_at_once(tmp_path):
    bad = configuration(webhook(timeoutSeconds=31, failurePolicy="fail"))
    (tmp_path / "a.yaml").write_text(text_of(obj("batch/v1beta1", "CronJob", "a"), bad))
    with pytest.raises(InputError) as refusal:
        read_manifests([str(tmp_path / "a.yaml"), str(tmp_path / "missing.yaml")])
    for line, word in zip(
        str(refusal.value).split("\n"), ("missing.yaml", "1.25", "failurePolicy", "timeoutSeconds"), strict=True
    ):
        assert word in line


texts = st.text(
    st.characters(exclude_categories=("Cs", "Cc", "Cn", "Zl", "Zp"), exclude_characters="\ufeff"), max_size=8
)
values = st.recursive(
    texts | st.booleans() | st.integers(-(2**63), 2**63),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=8,
)


@SEEDED
@given(values, st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]), st.sampled_from(["\n", "\r\n"]), st.booleans())
def test_any_value_survives_any_form(value, encoding, newline, as_json):
    objects = [configuration(), obj("a.b/v1", "Thing", "x", "ns", value=value)]
    text = (
        json.dumps(objects, indent=1) if as_json else yaml.safe_dump_all(objects, default_style='"', allow_unicode=True)
    )
    assert objects_of(read(text.replace("\n", newline).encode(encoding))) == objects


@SEEDED
@given(st.integers(0, len(TEXT)), st.integers(0, 30), st.text("{}[]:-&*!|>'\"\n\t #1y", max_size=4))
def test_damage_is_read_or_refused_but_never_crashes(start, length, junk):
    try:
        assert read(TEXT[:start] + junk + TEXT[start + length :]).webhooks
    except InputError as error:
        assert str(error).startswith("<stdin>:")
