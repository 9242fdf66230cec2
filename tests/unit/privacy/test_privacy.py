"""What may be published of an input, as far as that needs no cluster. tests/e2e/test_leaks.py has the rest."""

import base64
import gzip
import json
import os
import random
import re
import shlex
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path
from urllib.parse import quote

import pytest
import yaml
from e2e.together import HERE
from hypothesis import given
from hypothesis import strategies as st
from unit.fixes.helpers import written_out
from unit.samples import configuration, obj, read_manifests, service, text_of, webhook, workload

from hookrace import Subject
from hookrace.analysis.judge import judge
from hookrace.checks.variants import choose, variants_of
from hookrace.core import events
from hookrace.core.config import Options
from hookrace.core.errors import InputError
from hookrace.fixes.charts.template_syntax import keys_and_identifiers
from hookrace.machine import cache
from hookrace.manifests.strategic_merge import patch_for, patched
from hookrace.privacy import HIDDEN, PrivateValues, outline_of
from hookrace.privacy.redaction import Unredacted, redacted_outcome

MARK = "zq7xKmarker"
CHART = HERE / "cases/helm-set-password"
HOLDERS = {
    "secret": obj("v1", "Secret", "a", data={"a": base64.b64encode(MARK.encode()).decode()}),
    "string-data": obj("v1", "Secret", "a", stringData={"a": MARK}),
    "config-map": obj("v1", "ConfigMap", "a", data={"app.ini": f"[db]\nword = {MARK}\n"}),
    "variable": workload(container={"env": [{"name": "HARMLESS", "value": f"postgres://app:{MARK}@db/app"}]}),
    "argument": workload(container={"args": [f"--anything={MARK}"]}),
    "command": workload(container={"command": ["sh", "-c", f"run {MARK}"]}),
    "probe-header": workload(container={"livenessProbe": {"httpGet": {"httpHeaders": [{"name": "a", "value": MARK}]}}}),
    "hook": workload(container={"lifecycle": {"preStop": {"exec": {"command": [MARK]}}}}),
    "volume": workload(pod={"volumes": [{"name": "a", "flexVolume": {"options": {"a": MARK}}}]}),
    "annotation": obj("v1", "Service", "a", metadata={"annotations": {"a": MARK}}),
    "url": configuration(webhook(clientConfig={"url": f"https://far.invalid/{MARK}"})),
    "login": configuration(webhook(clientConfig={"url": f"https://me:{MARK}/a@far.invalid/"})),
    "custom-object": obj("example.com/v1", "Widget", "a", spec={"selector": MARK, "type": MARK}),
    "unknown-field": obj("v1", "Pod", "a", spec={"addedInALaterKubernetes": MARK}),
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(cache, "replays", lambda: tmp_path / "replays")


@pytest.mark.parametrize("place", HOLDERS)
def test_a_value_is_in_no_outline_and_is_taken_out_of_text(place):
    private = PrivateValues.of_objects([HOLDERS[place]])
    outline = outline_of(HOLDERS[place], private.hide)
    assert outline["metadata"]["name"] == HOLDERS[place]["metadata"]["name"]
    assert [each for each in (MARK, base64.b64encode(MARK.encode()).decode()) if each in json.dumps(outline)] == []
    assert private.hide(f'cannot use "{MARK}" here') == f'cannot use "{HIDDEN}" here'


@pytest.mark.parametrize("host", ["127.0.0.1:9443", "hooks.acme.invalid:8443"])
def test_a_failed_call_still_names_the_host_of_a_url(host):
    private = PrivateValues.of_objects([configuration(webhook(clientConfig={"url": f"https://{host}/{MARK}"}))])
    assert private.hide(f'Post "https://{host}/{MARK}": dial tcp {host}') == f'Post "{HIDDEN}": dial tcp {host}'


@given(st.text(st.characters(min_codepoint=33, max_codepoint=0x17F), max_size=12))
def test_a_value_is_hidden_however_it_is_quoted(rest):
    value = MARK + rest
    private = PrivateValues.of_data({"a": value})
    for form in (value, json.dumps(value), quote(value, safe=""), base64.b64encode(value.encode()).decode()):
        assert private.hide(f"it says {form}").startswith((f"it says {HIDDEN}", f'it says "{HIDDEN}'))


@pytest.mark.parametrize(
    ("value", "said"),
    [
        ("Xk9&q7Zp2w<Lm4t", r"Xk9\u0026q7Zp2w\u003cLm4t"),
        (f"*{MARK}", MARK),
        (48151623421, "4.8151623421e+10"),
    ],
)
def test_so_is_one_that_go_or_helm_has_rewritten(value, said):
    assert PrivateValues.of_data([value]).hide(f"it says '{said}'") == f"it says '{HIDDEN}'"


def test_an_object_that_a_tightened_schema_refuses_may_be_the_users_own():
    refused = events.Tightened(t=0, field="spec", error="no", obj=json.dumps(HOLDERS["custom-object"]))
    private = PrivateValues.of_objects([HOLDERS["custom-object"]])
    outcome = redacted_outcome(Unredacted.of(judge([refused.as_event()]), private))
    assert MARK not in outcome.model_dump_json()


def test_keys_and_tokens_that_a_program_prints_are_hidden_but_ordinary_words_are_not():
    key = "-----BEGIN EC PRIVATE KEY-----\nabc\n-----END EC PRIVATE KEY-----"
    private = PrivateValues.of_data(["true", "connection", "hunter2-hunter2"])
    text = f"true connection hunter2-hunter2 {key} Bearer abcdefghijk end"
    assert private.hide(text) == f"true connection {HIDDEN} {HIDDEN} Bearer {HIDDEN} end"


def test_a_replay_has_no_value_of_helm_set_and_renders_the_same():
    subject = Subject.read(CHART / "chart", values=[CHART / "prod.yaml"], helm_set=[f"dbPassword={MARK}"])
    (variant,) = variants_of(subject, choose(["drain"]))
    assert MARK not in f"{variant.command} {variant.id} {variant.install} {subject.name} {subject!r}"
    words = shlex.split(variant.command)
    saved = Options().under(helm_set=[words[words.index("--helm-set") + 1]]).helm_set
    again = Subject.read(CHART / "chart", values=[CHART / "prod.yaml"], helm_set=saved)
    assert MARK in json.dumps(again.documents)
    assert Path("replays").stat().st_mode & 0o077 == 0
    shutil.rmtree("replays")
    with pytest.raises(InputError, match="this machine does not have them"):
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
    shutil.copy(HERE / "cases/password-in-diff" / name, name)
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
    assert [each.obj for each in read_manifests([name]).documents] == [
        each.obj for each in patched(manifest, [patch]).documents
    ]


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
        folders = [Path(each.stdout.readline().strip()) for each in (killed, live)]
        killed.kill()
        killed.wait()
        subprocess.run([sys.executable, "-m", "hookrace", "list"], env=env, check=True, capture_output=True)
        assert [each.exists() for each in folders] == [False, True]
        live.communicate("\n")
    assert list(temporary.iterdir()) == []


def test_the_action_caches_only_the_folder_of_public_tools():
    steps = yaml.safe_load((HERE.parents[1] / "action.yml").read_text())["runs"]["steps"]
    cached = {each["with"]["path"] for each in steps if each.get("uses", "").startswith("actions/cache")}
    assert cached == {"${{ steps.install.outputs.tools }}"}
    assert not cache.location("any", cache.PULLED).is_relative_to(cache.root() / cache.TOOLS)


def test_helms_record_of_a_release_is_hidden_wherever_it_is_quoted():
    once = base64.b64encode(gzip.compress(MARK.encode() + bytes(range(99))))
    for quoted in (once.decode(), base64.b64encode(once).decode()):
        assert PrivateValues().hide(f"read {quoted} today") == PrivateValues.of_data("secret1x").hide(
            "read secret1x today"
        )


@pytest.mark.parametrize("start", range(100, 108))
def test_helms_record_is_hidden_when_quoted_from_the_middle_or_wrapped(start):
    once = base64.b64encode(gzip.compress(random.Random(1).randbytes(3000))).decode()
    twice = base64.b64encode(once.encode()).decode()
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}, "data": {"release": twice}}
    private = PrivateValues() | PrivateValues.of_objects([secret | {"type": "helm.sh/release.v1"}])
    for record in (once, twice):
        lines = textwrap.wrap(record[start : start + 76 * 9], 76)
        for quoted in ("\n".join(lines), "\\n".join(lines), f"got {record[start : start + 24]}..."):
            assert not re.search("[A-Za-z0-9+/]{12}", private.hide(quoted))
    path = "GET /apis/admissionregistration/v1/validatingwebhookconfigurations"
    assert private.hide(path) == path


def test_the_rest_of_a_secret_of_helms_type_is_private_too():
    metadata = {"name": "a", "annotations": {"note": "qz7annotated"}}
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"release": "qz7written"}}
    private = PrivateValues.of_objects([secret | {"type": "helm.sh/release.v1"}])
    assert "qz7" not in private.hide("got qz7annotated and qz7written")


def test_a_number_that_a_template_falls_back_to_is_no_public_code():
    assert (
        " ".join(keys_and_identifiers("{{ .Values.pin | default 123456 }} {{ toYaml . | nindent 12 }}")).count("12")
        == 1
    )
