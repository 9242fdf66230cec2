"""No error, command, diff or file shows a private value. tests/e2e/test_leaks.py has what needs a cluster."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
import yaml
from installs.inputs import INSTALLS
from unit.checks.replay import variants_of
from unit.fixes.helpers import written_out
from unit.privacy.passwords import MARK, passwords, shown_of
from unit.samples import configuration, obj, objects_of, read_manifests, service, text_of, workload

from hookrace import Subject
from hookrace.core.errors import InputError
from hookrace.fixes.charts.template_syntax import keys_and_identifiers
from hookrace.machine import cache
from hookrace.manifests.strategic_merge import patch_for, patched_manifest
from hookrace.privacy import HIDDEN

CHART = INSTALLS / "cases/helm-set-password"


INPUTS = INSTALLS.parent / "faults"


def test_a_replay_has_no_value_of_helm_set_and_renders_the_same():
    subject = Subject.read(CHART / "chart", values=[CHART / "prod.yaml"], helm_set=[f"dbPassword={MARK}"])
    (variant,) = variants_of(subject, "drain")
    assert MARK not in f"{variant.command} {variant.id} {variant.install_name} {subject.name} {subject!r}"
    words = shlex.split(variant.command)
    saved = [words[words.index("--helm-set") + 1]]
    again = Subject.read(CHART / "chart", values=[CHART / "prod.yaml"], helm_set=saved)
    assert MARK in json.dumps(again.documents)
    assert Path("replays").stat().st_mode & 0o077 == 0
    shutil.rmtree("replays")
    with pytest.raises(InputError, match="cannot be read on this machine"):
        Subject.read(CHART / "chart", helm_set=saved)


@pytest.mark.parametrize(
    "options", [{"helm_set": [f"type={MARK}"]}, {"values": ["mine.yaml"]}, {"values": ["with-a-kind.yaml"]}]
)
def test_helms_error_quotes_no_value(options):
    shutil.copytree(CHART / "chart", "chart")
    Path("mine.yaml").write_text(f"type: {MARK}")
    Path("with-a-kind.yaml").write_text(f"kind: Deployment\ntype: {MARK}")
    Path("chart/templates/all.yaml").write_text('{{ fail (printf "cannot use %s" .Values.type) }}')
    with pytest.raises(InputError, match=r"cannot use \[redacted\]"):
        Subject.read("chart", **options)


@pytest.mark.parametrize(
    "text",
    [
        text_of(obj("v1", "Secret", "a", data=MARK)),
        text_of(workload(container={"env": MARK})),
        f"apiVersion: v1\nkind: Secret\nstringData:\n  a: *{MARK}\n",
        f"apiVersion: v1\nkind: Secret\nstringData:\n  a: {MARK}: b\n",
        f"Error: cannot use {MARK}\n",
        f"{MARK}\n",
    ],
)
def test_a_message_about_bad_input_quotes_no_value(text):
    Path("install.yaml").write_text(f"{text}---\n{text_of(configuration())}")
    with pytest.raises(InputError, match=r"install\.yaml:\d") as raised:
        Subject.read("install.yaml")
    assert MARK not in str(raised.value)


@pytest.mark.parametrize(("name", "has_a_diff"), [("install.yaml", True), ("one-line.json", False)])
def test_a_diff_holds_no_value_and_still_applies(name, has_a_diff):
    shutil.copy(INSTALLS / "cases/password-in-diff" / name, name)
    manifest = read_manifests([name])
    container = {"name": "server", "lifecycle": {"preStop": {"sleep": {"seconds": 5}}}}
    patch = patch_for(
        manifest.of_kind("Deployment")[0].obj, {"spec": {"template": {"spec": {"containers": [container]}}}}
    )
    diff, kustomize_patch = written_out([name], [patch])
    assert "CANARY" in Path(name).read_text()
    assert ("preStop" in diff, "CANARY" in diff, "Q0FOQVJZ" in diff) == (has_a_diff, False, False)
    if not has_a_diff:
        assert (diff, "preStop" in kustomize_patch) == ("", True)
        return
    subprocess.run(["git", "apply"], input=diff.encode(), check=True)
    assert objects_of(read_manifests([name])) == objects_of(patched_manifest(manifest, [patch]))


def test_a_comment_beside_a_change_is_not_published():
    text = text_of(service(), workload(), configuration())
    Path("install.yaml").write_text(text.replace("  sideEffects: None\n", f"  sideEffects: None # {MARK}\n"))
    change = {"webhooks": [{"name": "guard.example.com", "sideEffects": "NoneOnDryRun"}]}
    diff, kustomize_patch = written_out(["install.yaml"], [patch_for(configuration(), change)])
    assert (diff, "NoneOnDryRun" in kustomize_patch) == ("", True)


def test_the_next_run_removes_the_temporary_files_of_a_killed_one_but_not_of_a_live_one(tmp_path, monkeypatch):
    (temporary := tmp_path / "temporary").mkdir()
    env = os.environ | {"TMPDIR": str(temporary)}
    holds = "from hookrace.machine import scratch\nwith scratch.folder() as it: print(it, flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "env": env}
    with (
        subprocess.Popen([sys.executable, "-c", holds], **pipes) as killed,
        subprocess.Popen([sys.executable, "-c", holds], **pipes) as live,
    ):
        folders = [Path(process.stdout.readline().strip()) for process in (killed, live)]
        killed.kill()
        killed.wait()
        subprocess.run([sys.executable, "-m", "hookrace", "list"], env=env, check=True, capture_output=True)
        assert [folder.exists() for folder in folders] == [False, True]
        live.communicate("\n")
    assert list(temporary.iterdir()) == []


def test_the_action_caches_only_the_folder_of_public_tools():
    steps = yaml.safe_load((INSTALLS.parents[1] / "action.yml").read_text())["runs"]["steps"]
    cached = {step["with"]["path"] for step in steps if step.get("uses", "").startswith("actions/cache")}
    assert cached == {"${{ steps.install.outputs.tools }}"}
    assert not cache.location("any", cache.PULLED).is_relative_to(cache.root() / cache.TOOLS)


def test_a_number_that_a_template_falls_back_to_is_no_public_code():
    assert (
        " ".join(keys_and_identifiers("{{ .Values.pin | default 123456 }} {{ toYaml . | nindent 12 }}")).count("12")
        == 1
    )


def test_a_default_of_a_chart_is_private_even_if_no_object_has_it():
    chart = shutil.copytree(INPUTS / "leak-escaped/chart", Path("chart"))
    (chart / "values.yaml").write_text("unused: Hunter7")
    (variant,) = variants_of(Subject.read(chart), "upgrade")
    assert variant.private_values.hide("cannot use Hunter7") == f"cannot use {HIDDEN}"


def error_of(*paths, **options):
    with pytest.raises(InputError) as raised:
        Subject.read(*paths, **options)
    return str(raised.value)


FAILING_TEMPLATE = """{{ $pw := .Values.pw }}
{{ fail (printf "got %s %q %+q %v %#v %s %s %s %s end" $pw $pw $pw .Values .Values (toJson .Values) (toYaml .Values)
  (squote $pw) (toJson .Values | quote)) }}"""


@pytest.mark.parametrize("fault", ["schema", "template"])
def test_the_real_helm_quotes_no_password(fault):
    chart = shutil.copytree(INPUTS / "leak-escaped/chart", Path("chart"))
    if fault == "template":
        (chart / "values.schema.json").unlink()
        (chart / "templates/g.yaml").write_text(FAILING_TEMPLATE)
    for password in (password for password in passwords(fault, 20) if not password.startswith("x")):
        Path("mine.yaml").write_text(yaml.safe_dump({"pw": password}))
        said = error_of(chart, values=["mine.yaml"])
        assert (shown_of(password, said), HIDDEN in said) == ([], True), (password, said)
        assert ("does not match pattern" if fault == "schema" else "got ") in said


@pytest.mark.parametrize(
    ("text", "password"),
    [
        ('pw: "Xy7\'q9(Zk3"', "Xy7'q9(Zk3"),
        ("pw: *Hunter7", "Hunter7"),
        ("pw: {{Hunter7}}", "Hunter7"),
        ("Hunter7andmore", "Hunter7"),
    ],
)
def test_helm_quotes_no_password_of_a_values_file_that_yaml_reads_otherwise(text, password):
    Path("mine.yaml").write_text(text)
    assert shown_of(password, error_of(INPUTS / "leak-escaped/chart", values=["mine.yaml"])) == []


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("template", ["{{ fail .Values.pw }}", '{{ index .Values.pw "Hunter7" }}', "a: *Hunter7"])
def test_helm_quotes_no_password_of_the_chart_itself(template, packed):
    chart = shutil.copytree(INPUTS / "leak-escaped/chart", Path("chart"))
    (chart / "values.yaml").write_text("pw: xHunter7")
    (chart / "templates/g.yaml").write_text(template)
    with tarfile.open("chart.tgz", "w:gz") as archive:
        archive.add(chart)
    said = error_of("chart.tgz" if packed else chart)
    assert ("unter7" in said, HIDDEN in said, "g.yaml" in said) == (False, True, True), said


def test_kustomize_quotes_no_value_of_an_inline_patch(kustomize, monkeypatch):
    monkeypatch.chdir(shutil.copytree(INPUTS / "leak-gitops-patch/flux", Path("flux")))
    said = error_of("f")
    assert ("Hunter7" in said, "must specify a target" in said) == (False, True), said


def test_the_values_that_a_helmrelease_takes_from_a_secret_are_in_no_file_afterwards(tmp_path):
    chart = shutil.copytree(INPUTS / "leak-escaped/chart", Path("repository/chart"))
    source = {"chart": "./chart", "sourceRef": {"kind": "GitRepository", "name": "me"}}
    spec = {"chart": {"spec": source}, "valuesFrom": [{"kind": "Secret", "name": "values"}]}
    secret = obj("v1", "Secret", "values", "acme", stringData={"values.yaml": "pw: xHunter7"})
    (chart.parent / "release.yaml").write_text(
        text_of(secret, obj("helm.toolkit.fluxcd.io/v2", "HelmRelease", "gate", "acme", spec=spec))
    )
    program = """
from pathlib import Path
from hookrace import Subject
(file,) = Subject.read("release.yaml").install.releases[-1].helm.values_files
print(file, Path(file).read_text(), sep="\\n")
"""
    ran = subprocess.run([sys.executable, "-c", program], cwd=chart.parent, capture_output=True, text=True, check=True)
    file, text = ran.stdout.splitlines()
    assert (text, Path(file).exists()) == ("pw: xHunter7", False)

    (chart / "templates/g.yaml").write_text("{{ fail .Values.pw }}")  # so that the command ends before any cluster
    (temporary := tmp_path / "temporary").mkdir()
    command, env = [sys.executable, "-m", "hookrace", "check", "release.yaml"], os.environ | {"TMPDIR": str(temporary)}
    ran = subprocess.run(command, cwd=chart.parent, env=env, capture_output=True, text=True)
    assert (ran.returncode, HIDDEN in ran.stderr, list(temporary.glob("**/*.yaml"))) == (2, True, [])
