"""Fixes as changes to a chart or a kustomization. Each diff is applied with git, and the source is read again."""

import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from installs import faults
from installs.inputs import INSTALLS
from unit.checks.replay import found, read_subject
from unit.fixes.helpers import git_apply, keep_the_ca, make_fixes
from unit.recordings import RECORDINGS

from hookrace import Subject
from hookrace.checks.common.patches import exclude_namespaces
from hookrace.checks.framework.problems import Patch
from hookrace.fixes.text.edits import Edit, EditedText, apply_edits
from hookrace.machine import helm_binary
from hookrace.manifests.strategic_merge import parts_of, patch_for, patch_for_webhook, patched_manifest

VALUES = """\
replicas: 1
webhook:
  # How long a call may take.
  timeout: 10
  ignoredNamespaces: [acme]
lifecycle: {}
worker:
  replicas: 1
pdb:
  minAvailable: 1
sidecar: false
password: CANARYvalue
"""
TEMPLATE = """\
{{/* The server. CANARYcomment */}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-gate
spec:
  replicas: {{ .Values.replicas }}
  selector: {matchLabels: {app: gate}}
  template:
    metadata:
      labels: {app: gate}
      annotations: {rolled: {{ randAlpha 8 | quote }}, checksum/values: {{ toJson .Values | sha256sum | quote }}}
    spec:
      containers:
        {{- if .Values.sidecar }}
        - {name: sidecar, image: example.invalid/sidecar:1}
        {{- end }}
        - name: {{ .Chart.Name }}
          image: example.invalid/gate:1
          {{- with .Values.lifecycle }}
          lifecycle: {{- toYaml . | nindent 12 }}
          {{- end }}
          env:
            - {name: PASSWORD, value: {{ .Values.password }}}
            {{- with .Values.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- if .Values.resources }}
          resources: {}
          {{- end }}
      {{- include "extra" . | nindent 6 }}
---
apiVersion: v1
kind: Service
metadata: {name: gate}
spec: {selector: {app: gate}, ports: [{port: 443, targetPort: 9443}]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: gate}
spec:
  selector: {matchLabels: {app: gate}}
  {{- if .Values.pdb.minAvailable }}
  minAvailable: {{ .Values.pdb.minAvailable }}
  {{- else }}
  maxUnavailable: {{ .Values.pdb.maxUnavailable }}
  {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: gate}
webhooks:
{{- range list "gate" }}
  - name: {{ . }}.acme.example
    admissionReviewVersions: [v1]
    sideEffects: {{ print "No" "ne" }}
    timeoutSeconds: {{ $.Values.webhook.timeout }}
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: {{ toJson $.Values.webhook.ignoredNamespaces }}}
    clientConfig: {service: {name: gate, namespace: default}}
    rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
{{- end }}
"""
CHART = {
    "Chart.yaml": "apiVersion: v2\nname: gate\nversion: 1.0.0\nkubeVersion: '>=1.30.0-0'\n",
    "values.yaml": VALUES,
    "templates/all.yaml": TEMPLATE,
    "templates/_helpers.tpl": '{{- define "extra" }}\nterminationGracePeriodSeconds: 3\n{{- end }}\n',
}
pytestmark = pytest.mark.usefixtures("kustomize")


def write(folder, files):
    for name, text in files.items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_bytes(text.encode())


@pytest.fixture(autouse=True)
def repository(tmp_path, monkeypatch):
    subprocess.run(["git", "init", "-q", tmp_path / "repository"], check=True)
    monkeypatch.chdir(tmp_path / "repository")
    write("chart", CHART)


def to(kind, change):
    return lambda manifest: patch_for(manifest.of_kind(kind)[0].obj, change)


def to_the_pod(container=(), **pod):
    def patch(manifest):
        server = manifest.of_kind("Deployment")[0].obj
        containers = [{"name": server["spec"]["template"]["spec"]["containers"][0]["name"], **dict(container)}]
        return patch_for(server, {"spec": {"template": {"spec": {"containers": containers, **pod}}}})

    return patch


def to_the_webhook(**change):
    return lambda manifest: patch_for_webhook(manifest.webhooks[0], change)


def sparing(namespace):
    return lambda manifest: exclude_namespaces(manifest.webhooks, [namespace]).objects[0]


TIMEOUT, PROBE = to_the_webhook(timeoutSeconds=2), to_the_pod({"readinessProbe": {"tcpSocket": {"port": 9443}}})
BUDGET = to("PodDisruptionBudget", {"spec": {"minAvailable": None, "maxUnavailable": 1}})
DELAY_SHUTDOWN = to_the_pod({"lifecycle": {"preStop": {"sleep": {"seconds": 5}}}})


def objects(manifest):
    """Without the annotations, which differ at each render."""
    copies = [yaml.safe_load(yaml.safe_dump(each.obj)) for each in manifest.documents]
    for each in copies:
        each.get("spec", {}).get("template", {}).get("metadata", {}).pop("annotations", None)
    return copies


def fixed(*makers, path="chart", **options):
    """Return the fix for each patch, all fixes together, and the objects as they should become."""
    subject = Subject.read(path, **options)
    patches = [make(subject.install.input_manifest) for make in makers]
    before = {file: file.read_bytes() for file in Path().rglob("*") if file.is_file()}
    made, fixes = make_fixes(subject, *(Patch([patch]) for patch in patches))
    assert {file: file.read_bytes() for file in Path().rglob("*") if file.is_file()} == before
    assert "CANARY" not in fixes.diff + str(made)
    return made, fixes, objects(patched_manifest(subject.install.input_manifest, patches))


def now(path="chart", **options):
    return objects(Subject.read(path, **options).install.input_manifest)


@pytest.mark.parametrize(
    ("patch", "sets"),
    [
        (TIMEOUT, ["webhook.timeout=2"]),
        (to("Deployment", {"spec": {"replicas": 2}}), ["replicas=2"]),
        (DELAY_SHUTDOWN, ["lifecycle.preStop.sleep.seconds=5"]),
        (BUDGET, ["pdb.minAvailable=null", "pdb.maxUnavailable=1"]),
    ],
)
def test_a_value_that_gives_the_patched_object_is_the_fix(patch, sets):
    (finding,), check, wanted = fixed(patch)
    assert (finding.helm_set, now(helm_set=sets)) == (sets, wanted)
    assert list(yaml.safe_load_all(check.kustomize_patch)) == list(finding.patches)
    git_apply(check.diff)
    assert (now(), Path("chart/templates/all.yaml").read_text()) == (wanted, TEMPLATE)
    assert "# How long a call may take.\n" in Path("chart/values.yaml").read_text()


def test_two_findings_both_add_to_a_list_of_namespaces():
    _, check, _ = fixed(sparing("kube-system"), sparing("other"))
    git_apply(check.diff)
    values = yaml.safe_load(Path("chart/values.yaml").read_text())
    assert values["webhook"]["ignoredNamespaces"] == ["acme", "kube-system", "other"]


def test_a_value_is_changed_in_the_file_that_sets_it():
    write(".", {"prod.yaml": "webhook: {timeout: 20}\n"})
    _, check, wanted = fixed(TIMEOUT, DELAY_SHUTDOWN, values=["prod.yaml"])
    git_apply(check.diff)
    assert (Path("prod.yaml").read_text(), now(values=["prod.yaml"])) == ("webhook: {timeout: 2}\n", wanted)
    assert "timeout: 10" in Path("chart/values.yaml").read_text()


def test_a_value_that_a_flag_sets_is_changed_by_the_flag():
    (finding,), check, _ = fixed(TIMEOUT, helm_set=["webhook.timeout=20"])
    assert (check.diff, finding.change.rpartition(": ")[2]) == ("", "--helm-set webhook.timeout=2")


def test_of_an_archive_only_the_users_values_are_changed():
    with tarfile.open("gate-1.0.0.tgz", "w:gz") as archive:
        archive.add("chart", "gate")
    write(".", {"mine.yaml": "# Nothing yet."})
    (first, second), check, _ = fixed(TIMEOUT, PROBE, path="gate-1.0.0.tgz", values=["mine.yaml"])
    git_apply(check.diff)
    assert Path("mine.yaml").read_text() == "# Nothing yet.\nwebhook:\n  timeout: 2\n"
    assert ("mine.yaml" in first.change, "inside an archive" in second.change) == (True, True)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_the_template_is_changed_where_no_value_does_it(newline):
    write("chart", {name: text.replace("\n", newline) for name, text in CHART.items()})
    strategy = to("Deployment", {"spec": {"strategy": {"rollingUpdate": {"maxUnavailable": 0}}}})
    port = to("Service", {"spec": {"ports": [{"port": 443, "targetPort": 8443}]}})
    made, check, wanted = fixed(PROBE, strategy, port, to_the_webhook(failurePolicy="Ignore"), TIMEOUT)
    git_apply(check.diff)
    assert now() == wanted
    assert ["all.yaml" in each.change for each in made] == [True, True, True, True, False]
    with_more = now(helm_set=["resources.a=1", "env[0].name=A", "sidecar=true"])
    server = next(each for each in with_more if each["kind"] == "Deployment")["spec"]["template"]["spec"]["containers"][
        1
    ]
    assert (len(server["env"]), "readinessProbe" in server) == (2, True)


@pytest.mark.parametrize(
    "patch", [to_the_webhook(sideEffects="NoneOnDryRun"), to_the_pod(terminationGracePeriodSeconds=9)]
)
def test_what_a_template_computes_or_includes_is_left_alone_and_it_says_why(patch):
    (finding,), check, _ = fixed(patch)
    assert (check.diff, "no safe way to edit" in finding.change) == ("", True)


def test_a_value_that_moves_something_else_too_is_no_fix():
    also = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata: {a: '{{ .Values.webhook.timeout }}'}\n"
    write("chart", {"templates/also.yaml": also})
    (finding,), check, _ = fixed(TIMEOUT)
    assert (check.diff, finding.helm_set, "no value of the chart that" in finding.change) == ("", [], True)


def test_a_value_that_lists_selector_expressions_gets_the_exclusion():
    start, end = TEMPLATE.index("    namespaceSelector:"), TEMPLATE.index("    clientConfig:")
    selector = (
        "    {{- with $.Values.namespaceSelectorSkip }}\n"
        "    namespaceSelector: {matchExpressions: {{ toJson . }}}\n"
        "    {{- end }}\n"
    )
    write("chart", {"templates/all.yaml": TEMPLATE[:start] + selector + TEMPLATE[end:]})
    _, check, wanted = fixed(sparing("kube-system"))
    git_apply(check.diff)
    assert (now(), "templates" in check.diff) == (wanted, False)


def test_the_first_field_of_a_mapping_is_removed_although_a_condition_follows_it():
    client_config = (
        "    clientConfig:\n      caBundle: Cg==\n      {{- if $.Values.url }}\n      url: {{ $.Values.url }}\n"
        "      {{- else }}\n      service: {name: gate, namespace: default}\n      {{- end }}\n"
    )
    template = TEMPLATE.replace("    clientConfig: {service: {name: gate, namespace: default}}\n", client_config)
    write("chart", {"templates/all.yaml": template})
    _, check, _ = fixed(to_the_webhook(clientConfig={"caBundle": None}))
    git_apply(check.diff)
    assert Path("chart/templates/all.yaml").read_text() == template.replace("      caBundle: Cg==\n", "")


def test_a_generated_template_is_not_changed():
    write("chart", {"templates/all.yaml": "{{/* Generated. DO NOT EDIT. */}}\n" + TEMPLATE})
    (finding,), check, _ = fixed(PROBE)
    assert (check.diff, "is generated" in finding.change) == ("", True)


def test_a_chart_outside_this_folder_gets_a_diff_for_its_own(monkeypatch):
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    _, check, wanted = fixed(TIMEOUT, PROBE, path="../chart")
    git_apply(check.diff, check.diff_folder)
    assert (check.diff_folder, now("../chart")) == ("../chart", wanted)


def test_a_linked_file_is_changed_where_it_is_and_never_by_hookrace():
    shutil.move("chart/values.yaml", "values.yaml")
    Path("chart/values.yaml").symlink_to("../values.yaml")
    _, check, wanted = fixed(TIMEOUT)
    git_apply(check.diff)
    assert (now(), Path("chart/values.yaml").is_symlink()) == (wanted, True)


def keeping_the_ca(case):
    shutil.copytree(INSTALLS / "cases" / case, "ca")
    fix, fixes = keep_the_ca(Subject.read("ca", namespace="acme"))
    git_apply(fixes.diff)
    assert fix.gives_up
    return fix


def test_the_charts_own_switch_keeps_its_ca():
    assert keeping_the_ca("value-keeps-ca/bad").helm_set == ["tls.reuse=true"]


def test_a_lookup_keeps_the_ca_of_a_chart_that_has_no_switch():
    keeping_the_ca("new-ca-each-upgrade/bad")
    template = Path("ca/templates/all.yaml")
    held = '(dict "data" (dict "ca.crt" "Y2E=" "tls.crt" "Y3J0" "tls.key" "a2V5"))'
    template.write_text(template.read_text().replace('(lookup "v1" "Secret" "acme" "gate-tls")', held))
    rendered = subprocess.run(
        [helm_binary.find(None), "template", "ca"], check=True, capture_output=True, text=True
    ).stdout
    assert [each in rendered for each in ('caBundle: "Y2E="', "tls.crt: Y3J0", "tls.key: a2V5")] == [True] * 3


def test_a_kustomization_is_changed_in_the_file_that_the_object_came_from():
    shutil.copytree(INSTALLS / "cases/kustomize-prefix", "base")
    (finding, _), check, wanted = fixed(BUDGET, DELAY_SHUTDOWN, path="base")
    git_apply(check.diff)
    assert (now("base"), check.kustomize_patch, finding.change) == (wanted, "", "fixes.diff changes base/all.yaml.")
    assert "patches" not in Path("base/kustomization.yaml").read_text()


@pytest.mark.parametrize("why", ["a patch overrides the file", "the base is outside this folder"])
def test_or_else_it_gets_a_patch_that_builds_under_its_prefix(why, monkeypatch):
    shutil.copytree(INSTALLS / "cases/kustomize-prefix", "base")
    own = "- target: {kind: PodDisruptionBudget}\n  patch: '- {op: add, path: /spec/minAvailable, value: 2}'\n"
    settings = "namespace: prod\nnamePrefix: prod-\nnameSuffix: -a\nresources: [../base]\n"
    write("prod", {"kustomization.yaml": settings + (f"patches:\n{own}" if "overrides" in why else "")})
    path = "prod" if "overrides" in why else "."
    monkeypatch.chdir("." if "overrides" in why else "prod")
    (finding, _), check, wanted = fixed(BUDGET, DELAY_SHUTDOWN, path=path)
    git_apply(check.diff)
    assert (now(path), "kustomization.yaml" in finding.change) == (wanted, True)


def test_a_late_certificate_is_moved_into_the_wave_of_its_server(tmp_path):
    subject = read_subject(RECORDINGS["certificate-in-a-later-wave"], tmp_path / "install")
    finding, *_ = found("certificate-in-a-later-wave")
    assert [(each["kind"], each["metadata"]["annotations"]) for each in parts_of(finding.patch)] == [
        ("Certificate", {"argocd.argoproj.io/sync-wave": "0"})
    ]
    assert make_fixes(subject, Patch(parts_of(finding.patch)))[1].diff


@pytest.mark.parametrize(
    ("old", "new"),
    [("apiVersions: [v1]", "apiVersions: [v1beta1]"), ("resources: [widgets]", "resources: [Widget]")],
)
def test_rules_that_match_nothing_are_patched_to_what_they_must_have_meant(tmp_path, old, new):
    subject = faults.BASE_INSTALL.edited((faults.WIDGET_RULE, faults.WIDGET_RULE.replace(old, new))).read(
        tmp_path / "install"
    )
    (obstacle,) = subject.install.probe_plan.obstacle_by_webhook.values()
    assert obstacle.corrected_rules == [yaml.safe_load(faults.WIDGET_RULE)]


_EDITS = st.lists(st.tuples(st.integers(0, 30), st.integers(0, 5), st.text("XYZ", max_size=3)), max_size=6)


@given(st.text("abc\n", max_size=25), _EDITS)
def test_a_draft_knows_what_of_it_is_new(text, rounds):
    draft, expected = EditedText.unedited(text), text
    for start, length, new in rounds:
        edit = Edit(min(start, len(expected)), min(start + length, len(expected)), new)
        draft, expected = draft.with_edits([edit]), apply_edits(expected, [edit])
    assert draft.text == expected
    assert "".join(each.text for each in draft.edits) == "".join(each for each in expected if each in "XYZ")


def test_a_value_that_is_passed_through_gets_a_key_that_it_did_not_have():
    shutil.copytree(INSTALLS / "cases/budget-in-values", "passing")
    (finding,), check, wanted = fixed(BUDGET, path="passing")
    git_apply(check.diff)
    assert (finding.helm_set, now("passing")) == (["budget.minAvailable=null", "budget.maxUnavailable=1"], wanted)
