"""A change to a chart holds for its other users, and a diff is text that shows no private value."""

import shutil
import subprocess
from pathlib import Path

import pytest
import yaml
from unit.fixes.helpers import git_apply, keep_the_ca, make_fixes
from unit.fixes.test_source_changes import BUDGET, DELAY_SHUTDOWN, PROBE, sparing, to, to_the_webhook, write

from hookrace import Subject
from hookrace.checks.common.patches import remove_ca_bundles
from hookrace.checks.framework.problems import Patch
from hookrace.core.kube import dig
from hookrace.fixes.charts.template_editor import TemplateEditor
from hookrace.machine import helm_binary

FAULTS = Path(__file__).parents[2] / "faults"
TEMPLATE = Path("chart/templates/all.yaml")
POD = ("spec", "template", "spec")
ELSEWHERE = ("--namespace=prod", "--name-template=mine")
pytestmark = pytest.mark.usefixtures("kustomize")


@pytest.fixture(autouse=True)
def repository(tmp_path, monkeypatch):
    subprocess.run(["git", "init", "-q", tmp_path / "repository"], check=True)
    monkeypatch.chdir(tmp_path / "repository")


def copy(source, destination="chart"):
    shutil.copytree(FAULTS / source, destination, dirs_exist_ok=True)


def change(file, old, new):
    text = Path(file).read_text()
    assert old in text
    Path(file).write_text(text.replace(old, new))


def fix(*makers, path="chart", names_system_namespaces=False, **options):
    """Apply the diff, if there is one. Return the first fix and the diff."""
    subject = Subject.read(path, **options)
    patches = [
        Patch([make(subject.install.input_manifest)], names_system_namespaces=names_system_namespaces)
        for make in makers
    ]
    made, fixes = make_fixes(subject, *patches)
    diff = fixes.diff
    assert "GIT binary patch" not in diff
    if diff:
        git_apply(diff)
    return made[0], diff


def render(kind, *flags):
    command = [helm_binary.find(None), "template", "chart", "--kube-version=1.34.0", *flags]
    text = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return next(obj for obj in yaml.safe_load_all(text) if obj and obj["kind"] == kind)


def spared(*flags):
    selector = render("ValidatingWebhookConfiguration", *flags)["webhooks"][0].get("namespaceSelector", {})
    return [value for expression in selector.get("matchExpressions", []) for value in expression["values"]]


def containers(*flags):
    return dig(render("Deployment", *flags), *POD, "containers")


@pytest.fixture
def deadlock():
    copy("chart-fix-literal/deadlock")


@pytest.fixture
def sidecars():
    copy("fix-lands-on-sidecar/chart")


@pytest.mark.parametrize("namespace", ["prod", "123"])
def test_the_releases_namespace_is_spared_wherever_that_is(deadlock, namespace):
    _, diff = fix(sparing("default"))
    assert ("{{ .Release.Namespace }}" in diff, spared(f"--namespace={namespace}")) == (True, [namespace])


def test_a_namespace_that_the_chart_writes_out_stays_as_it_is(sidecars):
    fix(sparing("demo"), namespace="demo")
    assert spared(*ELSEWHERE) == ["demo"]


@pytest.mark.parametrize(("is_literal", "expected"), [(True, "kube-system"), (False, "prod")])
def test_kube_system_follows_the_release_only_if_it_is_spared_as_the_servers_home(deadlock, is_literal, expected):
    fix(sparing("kube-system"), namespace="kube-system", names_system_namespaces=is_literal)
    assert spared(*ELSEWHERE) == [expected]


@pytest.mark.parametrize("written_as", ['{{ include "home" . | quote }}', "{{ $home }}"])
@pytest.mark.parametrize("in_a_range", [False, True])
def test_a_namespace_that_a_helper_gives_is_spared_by_that_helper(deadlock, written_as, in_a_range):
    helper = '{{- define "home" }}{{ .Values.home | default .Release.Namespace }}{{ end }}'
    write("chart", {"templates/_helpers.tpl": helper, "values.yaml": "home: gate\n"})
    change(TEMPLATE, "kind: Deployment\nmetadata:\n", f"kind: Deployment\nmetadata:\n  namespace: {written_as}\n")
    TEMPLATE.write_text('{{- $home := include "home" . }}\n' + TEMPLATE.read_text())
    if in_a_range:
        change(TEMPLATE, "{{ .Release", "{{ $.Release")
        change(TEMPLATE, "webhooks:\n", "webhooks:\n{{- range list 1 }}\n")
        TEMPLATE.write_text(TEMPLATE.read_text() + "{{- end }}\n")
    fix(sparing("gate"))
    assert (spared("--set=home=mine"), spared("--set=home=", *ELSEWHERE)) == (["mine"], ["prod"])


def test_a_dns_name_follows_the_services_name_and_namespace(deadlock):
    change(TEMPLATE, "- {{ .Release.Name }}-gate.{{ .Release.Namespace }}.svc", "- wrong.example")
    fix(to("Certificate", {"spec": {"dnsNames": ["wrong.example", "release-gate.default.svc"]}}))
    assert render("Certificate", *ELSEWHERE)["spec"]["dnsNames"] == ["wrong.example", "mine-gate.prod.svc"]


def test_a_wrong_name_is_corrected_beside_the_namespace_that_the_template_computes(deadlock):
    change(TEMPLATE, "}}/gate", "}}/wrong")
    annotation = "cert-manager.io/inject-ca-from"
    fix(to("ValidatingWebhookConfiguration", {"metadata": {"annotations": {annotation: "default/gate"}}}))
    assert render("ValidatingWebhookConfiguration", *ELSEWHERE)["metadata"]["annotations"] == {annotation: "prod/gate"}


@pytest.mark.parametrize(
    ("namespace", "changed"), [("prod", "prod/kustomization.yaml"), ("kube-system", "base/gate.yaml")]
)
def test_an_overlays_namespace_is_not_written_into_its_base(namespace, changed):
    copy("gke-fixes-clash", "base")
    write("base", {"kustomization.yaml": "resources: [gate.yaml]\n"})
    write("prod", {"kustomization.yaml": "namespace: prod\nresources: [../base]\n"})
    assert fix(sparing(namespace), path="prod")[0].changed_files == [changed]


def test_a_probe_follows_the_port_that_a_value_sets(sidecars):
    change(TEMPLATE, "          readinessProbe: {tcpSocket: {port: 9443}}\n", "")
    change(TEMPLATE, "containerPort: 9443", "containerPort: {{ .Values.port }}")
    write("chart", {"values.yaml": "port: 9443\n"})
    fix(PROBE, namespace="demo")
    assert containers("--set=port=8443")[0]["readinessProbe"] == {"tcpSocket": {"port": 8443}}


def test_a_selector_is_taken_from_the_charts_helper(deadlock):
    write("chart", {"templates/_helpers.tpl": '{{- define "labels" }}app: gate\nof: {{ .Release.Name }}{{ end }}'})
    change(TEMPLATE, "{matchLabels: {app: gate}}", '\n    matchLabels:\n      {{- include "labels" . | nindent 6 }}')
    change(TEMPLATE, "{labels: {app: gate}}", '\n      labels:\n        {{- include "labels" . | nindent 8 }}')
    rule = {"maxSkew": 1, "labelSelector": {"matchLabels": {"app": "gate", "of": "release"}}}
    fix(to("Deployment", {"spec": {"template": {"spec": {"topologySpreadConstraints": [rule]}}}}))
    (rendered,) = dig(render("Deployment", *ELSEWHERE), *POD, "topologySpreadConstraints")
    assert rendered["labelSelector"] == {"matchLabels": {"app": "gate", "of": "mine"}}


def test_the_charts_defaults_never_get_this_installs_namespace(deadlock):
    selector = "    {{- with .Values.namespaceSelector }}\n    namespaceSelector: {{ toJson . }}\n    {{- end }}\n"
    change(TEMPLATE, "    sideEffects: None\n", f"    sideEffects: None\n{selector}")
    write("chart", {"values.yaml": "namespaceSelector: {}\n"})
    fix(sparing("default"))
    assert (spared(*ELSEWHERE), spared("--set=namespaceSelector.matchLabels.a=b")) == (["prod"], [])
    assert Path("chart/values.yaml").read_text() == "namespaceSelector: {}\n"


@pytest.mark.parametrize(("namespace", "has_a_diff"), [("default", False), ("kube-system", True)])
def test_where_only_a_value_can_spare_the_releases_namespace_it_is_a_flag(deadlock, namespace, has_a_diff):
    expression = "{key: kubernetes.io/metadata.name, operator: NotIn, values: {{ toJson .Values.ignoredNamespaces }} }"
    selector = f'{{{{- define "selector" }}}}matchExpressions: [{expression}]{{{{ end }}}}'
    write("chart", {"templates/_helpers.tpl": selector, "values.yaml": "ignoredNamespaces: [acme]\n"})
    change(TEMPLATE, "    rules:", '    namespaceSelector: {{- include "selector" . | nindent 6 }}\n    rules:')
    finding, diff = fix(sparing(namespace))
    assert (bool(diff), finding.helm_set[-1]) == (has_a_diff, f"ignoredNamespaces[1]={namespace}")


def test_a_new_key_stays_with_its_container_when_a_sidecar_is_switched_on(sidecars):
    fix(DELAY_SHUTDOWN, namespace="demo")
    assert ["lifecycle" in container for container in containers("--set=sidecars[0].name=proxy")] == [True, False]


def test_the_render_with_a_condition_switched_catches_a_key_in_the_wrong_place(sidecars, monkeypatch):
    below_the_sidecars = TEMPLATE.read_text().index("\n      volumes:")
    monkeypatch.setattr(TemplateEditor, "_insertion_points", lambda *_: [below_the_sidecars])
    finding, diff = fix(DELAY_SHUTDOWN, namespace="demo")
    assert (diff, "`with` at line 37" in finding.change) == ("", True)


@pytest.mark.parametrize(("pasted", "has_a_diff"), [("lifecycle: {}", False), ("stdin: true", True)])
def test_no_key_is_added_that_a_helper_gives_other_users(sidecars, pasted, has_a_diff):
    write("chart", {"templates/_helpers.tpl": f'{{{{- define "more" }}}}{pasted}{{{{ end }}}}'})
    block = '          {{- if .Values.more }}\n          {{- include "more" . | nindent 10 }}\n          {{- end }}\n'
    change(TEMPLATE, "          image:", f"{block}          image:")
    assert bool(fix(DELAY_SHUTDOWN, namespace="demo")[1]) == has_a_diff


def test_a_computed_value_is_not_given_to_another_key(deadlock):
    budget = "---\napiVersion: policy/v1\nkind: PodDisruptionBudget\nmetadata: {name: gate}\nspec:\n"
    TEMPLATE.write_text(TEMPLATE.read_text() + budget + "  minAvailable: {{ .Values.least }}\n")
    write("chart", {"values.yaml": "least: 1\n"})
    assert fix(BUDGET)[1] == ""


@pytest.mark.parametrize(("constraint", "is_guarded"), [("", True), (">=1.29.5-0", True), (">=1.30.0-0", False)])
def test_a_sleep_is_guarded_unless_the_chart_requires_a_kubernetes_that_has_it(sidecars, constraint, is_guarded):
    change("chart/Chart.yaml", "name:", f'kubeVersion: "{constraint}"\nname:')
    _, diff = fix(DELAY_SHUTDOWN, namespace="demo")
    assert (".Capabilities" in diff, "lifecycle" in containers("--kube-version=v1.30.2-eks-1")[0]) == (is_guarded, True)
    assert not is_guarded or "lifecycle" not in containers("--kube-version=1.29.9")[0]


def test_a_sleep_is_no_default_of_a_chart_that_allows_older_clusters(sidecars):
    block = "          {{- with .Values.lifecycle }}\n          lifecycle: {{ toJson . }}\n          {{- end }}\n"
    change(TEMPLATE, "          image:", f"{block}          image:")
    write("chart", {"values.yaml": "lifecycle: {}\n"})
    fix(DELAY_SHUTDOWN, namespace="demo")
    settings = [(), ("--kube-version=1.29.0",), ("--set=lifecycle.postStart.own=1",)]
    assert [list(containers(*flags)[0].get("lifecycle", [])) for flags in settings] == [["preStop"], [], ["postStart"]]


def test_match_conditions_are_guarded_too(sidecars):
    fix(to_the_webhook(matchConditions=[{"name": "a", "expression": "true"}]), namespace="demo")
    kind, versions = "ValidatingWebhookConfiguration", ("1.26.0", "1.28.0")
    webhooks = [render(kind, f"--kube-version={version}")["webhooks"][0] for version in versions]
    assert ["matchConditions" in webhook for webhook in webhooks] == [False, True]


def test_a_workload_whose_kind_is_computed_is_changed_and_only_a_deployment_gets_a_strategy():
    copy("servers/computed-kind")
    fix(DELAY_SHUTDOWN, to("Deployment", {"spec": {"strategy": {"type": "RollingUpdate"}}}), namespace="stamp")
    workloads = [render(kind, f"--set=workloadKind={kind}") for kind in ("Deployment", "DaemonSet")]
    assert ["strategy" in workload["spec"] for workload in workloads] == [True, False]
    assert all("lifecycle" in dig(workload, *POD, "containers")[0] for workload in workloads)


@pytest.mark.parametrize("can_look_up", [True, False])
def test_a_ca_is_kept_by_a_lookup_or_not_at_all_and_never_by_an_unrelated_value(can_look_up):
    copy("servers/ca-advice")
    if not can_look_up:
        change("chart/templates/hook.yaml", "  tls.key: {{ $pair.Key | b64enc }}\n", "")
        change("chart/templates/hook.yaml", "$pair.Cert", '(get (dict "a" $pair.Cert) "a")')
        change("chart/templates/hook.yaml", "{{- $pair := ", "{{- $pair := default 1 (")
        change("chart/templates/hook.yaml", "365 }}", "365) }}")
    subject = Subject.read("chart", namespace="stamp")
    made, fixes = keep_the_ca(subject)
    assert ("lookup" in fixes.diff, list(made.helm_set)) == (can_look_up, [])


@pytest.mark.parametrize("is_generated", [True, False])
def test_controller_gens_file_gets_a_kustomize_patch(is_generated):
    copy("fix-edits-generated-file", ".")
    if not is_generated:
        Path("Makefile").unlink()
        Path("PROJECT").unlink()
    finding, _ = fix(sparing("demo"), path="config/default")
    expected = "config/default/kustomization.yaml" if is_generated else "config/webhook/manifests.yaml"
    assert finding.changed_files == [expected]
    assert "namespaceSelector" in Subject.read("config/default").install.input_manifest.webhooks[0].spec


@pytest.mark.parametrize(
    ("header", "makefile", "is_generated"),
    [
        ("# Code generated by jsonnet. DO NOT EDIT.\n", "", True),
        ("---\n# This file is auto-generated.\n", "", True),
        ("", "install:\n\tkustomize build config > gate.yaml\n", True),
        ("# Its certificate is generated at run time.\n", "install:\n\tkubectl apply -f gate.yaml\n", False),
    ],
)
def test_a_generated_file_is_never_changed(header, makefile, is_generated):
    write(".", {"gate.yaml": header + (FAULTS / "comment-lost/gate.yaml").read_text(), "Makefile": makefile})
    finding, diff = fix(BUDGET, path="gate.yaml")
    assert (not diff, "is generated" in finding.change) == (is_generated, is_generated)


@pytest.mark.parametrize(("checked_on", "applied_on"), [("\n", "\n"), ("\n", "\r\n"), ("\r\n", "\r\n")])
def test_a_line_with_a_comment_gives_a_text_diff_that_applies_on_a_crlf_checkout(checked_on, applied_on):
    text = (FAULTS / "binary-diff-crlf/gate.yaml").read_text()
    write(".", {".gitattributes": "* text=auto\n", "gate.yaml": text.replace("\n", checked_on)})
    subject = Subject.read("gate.yaml")
    diff = make_fixes(subject, Patch([BUDGET(subject.install.input_manifest)]))[1].diff
    write(".", {"gate.yaml": text.replace("\n", applied_on)})
    git_apply(diff)
    assert "+  maxUnavailable: 1 # keep one pod during node drains" in diff
    assert Path("gate.yaml").read_text() == text.replace("minAvailable", "maxUnavailable")


@pytest.mark.parametrize(("bundle", "has_a_diff"), [("Cg==", True), ('""', True), ("a2V5" * 40, False)])
def test_a_placeholder_that_is_removed_may_be_shown(sidecars, bundle, has_a_diff):
    change(TEMPLATE, "path: /check}}", f"path: /check}}, caBundle: {bundle}}}")
    _, diff = fix(lambda manifest: remove_ca_bundles(manifest.webhooks).objects[0], namespace="demo")
    assert (bool(diff), "caBundle" not in TEMPLATE.read_text()) == (has_a_diff, has_a_diff)


def test_a_documented_value_gives_a_text_diff():
    copy("binary-diff-and-local-replay/chart")
    finding, diff = fix(sparing("kube-system"), namespace="demo")
    assert (finding.changed_files, "+      - kube-system" in diff) == (["chart/values.yaml"], True)


@pytest.mark.parametrize(
    "comment",
    [
        "password: swordfish",
        "was hunter2",
        "zq7xKmarker",
        "marmalade",
        "db: swordfish",
        'was "swordfish"',
        "{{ default 7391 }}",
    ],
)
def test_a_comment_that_may_hold_a_private_value_is_not_shown(comment):
    secret = "---\napiVersion: v1\nkind: Secret\nmetadata: {name: a}\nstringData: {a: marmalade}\n"
    text = (FAULTS / "binary-diff-crlf/gate.yaml").read_text()
    write(".", {"gate.yaml": text.replace("keep one pod during node drains", comment) + secret})
    finding, diff = fix(BUDGET, path="gate.yaml")
    assert (diff, "may hold a private value" in finding.change) == ("", True)


@pytest.mark.parametrize(
    ("bound", "spec"),
    [
        ("minAvailable: # agreed with SRE\n    1", {"minAvailable": None, "maxUnavailable": 1}),
        ("minAvailable: # agreed with SRE\n    1", {"minAvailable": 0}),
        ("maxUnavailable: 1\n  minAvailable: # agreed with SRE\n    1", {"minAvailable": None}),
        ("maxUnavailable: 1\n  minAvailable: 1 # agreed with SRE", {"minAvailable": None}),
        ("minAvailable: # agreed with SRE\n    1\n  maxUnavailable: 1", {"minAvailable": None}),
    ],
)
def test_a_comment_inside_what_changes_is_kept(bound, spec):
    copy("comment-lost", ".")
    change("gate.yaml", "minAvailable: # agreed with SRE, TICKET-12\n    1", bound)
    _, diff = fix(to("PodDisruptionBudget", {"spec": spec}), path="gate.yaml")
    assert (bool(diff), Path("gate.yaml").read_text().count("# agreed with SRE\n")) == (True, 1)


@pytest.mark.parametrize(
    ("literal", "is_avoidable"),
    [
        *((literal, False) for literal in ("123456", "739", "0xBEEF", "73_91", '"a }} swordfish"', "`swordfish`")),
        ('"!@%^&*"', False),
        ("123456", True),
    ],
)
def test_what_a_template_falls_back_to_is_not_shown(sidecars, literal, is_avoidable):
    line = f"          env: [{{name: PIN, value: {{{{ .Values.pin | default {literal} | quote }}}}}}]\n"
    change(TEMPLATE, "          volumeMounts:", f"{line}          volumeMounts:")
    moved = to_the_pods_probe({"tcpSocket": {"port": 8443}})
    _, diff = fix(DELAY_SHUTDOWN if is_avoidable else moved, namespace="demo", helm_set=["pin=x"])
    assert ("default" in diff, bool(diff)) == (False, is_avoidable)


def to_the_pods_probe(probe):
    return to(
        "Deployment", {"spec": {"template": {"spec": {"containers": [{"name": "hook", "readinessProbe": probe}]}}}}
    )


@pytest.mark.parametrize(("moves", "port"), [(True, 10250), (False, 9443)])
def test_a_probe_is_made_on_the_port_that_another_fix_moves_the_server_to(moves, port):
    copy("gke-fixes-clash", ".")
    subject = Subject.read("gate.yaml")
    container = {"name": "server", "args": ["--port=10250"]}
    move = to("Deployment", {"spec": {"template": {"spec": {"containers": [container]}}}})(
        subject.install.input_manifest
    )
    patches = [Patch([PROBE(subject.install.input_manifest)])]
    if moves:
        patches.append(Patch([move], is_private=True, old_and_new_port=(9443, 10250)))
    (probe, *_), fixes = make_fixes(subject, *patches, advice="Listen on 10250.")
    git_apply(fixes.diff)
    (fixed,) = dig(Subject.read("gate.yaml").install.input_manifest.of_kind("Deployment")[0].obj, *POD, "containers")
    assert (fixed["args"], fixed["readinessProbe"]) == ([f"--port={port}"], {"tcpSocket": {"port": port}})
    assert dig(probe.patches[0], *POD, "containers")[0]["readinessProbe"] == fixed["readinessProbe"]


@pytest.mark.parametrize(("second", "is_made"), [({"timeoutSeconds": 3}, False), ({"failurePolicy": "Ignore"}, True)])
def test_a_patch_that_would_undo_an_earlier_one_is_left_out(second, is_made):
    copy("gke-fixes-clash", ".")
    subject = Subject.read("gate.yaml")
    makers = [to_the_webhook(timeoutSeconds=2), to_the_webhook(**second)]
    found, check = make_fixes(subject, *(Patch([make(subject.install.input_manifest)]) for make in makers))
    assert ("timeoutSeconds: 2" in check.diff, bool(found[1].changed_files), check.kustomize_patch) == (
        True,
        is_made,
        "",
    )
