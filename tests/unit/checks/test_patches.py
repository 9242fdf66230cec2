"""Patches, the diff that holds them, and the judgement of a run with one."""

import json
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml
from e2e import faults
from e2e.together import HERE
from unit.checks.replay import read_subject
from unit.fixes.helpers import finding_with, written_out
from unit.recordings import FAULTS, FOLDER, RECORDINGS
from unit.samples import read_manifests

from hookrace import Event, Subject
from hookrace.analysis.judge import judge
from hookrace.checks.checked import Checked
from hookrace.checks.findings import findings
from hookrace.checks.fixing.fix_set import Fixes, keys_with_a_fix
from hookrace.checks.fixing.proof import Proof
from hookrace.core.result import Check
from hookrace.manifests.strategic_merge import combined, merged, parts_of, patch_for, patch_for_webhook, patched

MISWIRED = {name: each for name, each in (faults.FIRST | faults.MORE).items() if each.finding.startswith("wrong-")}
PATCHED = [
    name
    for name, each in FAULTS.items()
    if each.severity != "info"
    and "images" not in each.install.options
    and name != "flux-dry-run"  # which takes another Kustomization
    and each.finding
    in {
        *("self-deadlock", "blocks-system", "wrong-certificate", "wrong-service"),
        *("ready-too-early", "rollout-gap", "hang-blocks", "drain-blocked"),
        *("deadlock", "drift-fight", "rollout-stuck", "node-loss-gap"),
    }
]
SOUND = (HERE / faults.SOUND.path).read_text()
DOCUMENTS = [each for each in yaml.safe_load_all(SOUND) if each]
SECRET = "apiVersion: v1\nkind: Secret\nmetadata: {name: keys, namespace: acme}\ndata: {a: c2VjcmV0LXZhbHVl}\n"
# A diff cannot show a line that has a Secret or a schema on it.
ONE_LINE = json.dumps([obj for obj in DOCUMENTS if obj["kind"] != "CustomResourceDefinition"])
SAVED = {
    "flow.yaml": SOUND,
    "block.yaml": "# first\n" + yaml.safe_dump_all(DOCUMENTS, sort_keys=False).replace("gate\n", "gate # why\n"),
    "sorted.yaml": yaml.safe_dump_all(DOCUMENTS, indent=4),
    "windows.yaml": "\ufeff# caf\xe9\r\n" + yaml.safe_dump_all(DOCUMENTS).replace("\n", "\r\n").rstrip(),
    "a list.json": json.dumps({"apiVersion": "v1", "kind": "List", "items": DOCUMENTS}, indent=2),
    "beside-a-secret.yaml": SOUND.replace("---\n", f"---\n{SECRET}---\n"),
    "one-line.json": ONE_LINE,
    "json-by-another-name.yaml": json.dumps({"apiVersion": "v1", "kind": "List", "items": DOCUMENTS}, indent=2),
    'a\ttab and a ".yaml': SOUND,
    "a\ttab-on-one-line.json": ONE_LINE,
}


def replayed(recording, folder):
    subject = read_subject(RECORDINGS[recording], folder / recording)
    lines = (FOLDER / f"{recording}.jsonl").read_text().splitlines()
    outcome = judge([Event.model_validate_json(each) for each in lines])
    return subject, outcome, findings([outcome], subject)


def contradictions(subject):
    return subject.installable.plan.contradictions


@pytest.mark.parametrize("name", MISWIRED)
def test_a_contradictions_patch_removes_it(name, tmp_path):
    subject = MISWIRED[name].install.read(tmp_path)
    patches = [patch for each in contradictions(subject) for patch in each.patches]
    if not patches:
        assert any(
            word in contradictions(subject)[0].fix for word in ("Put ", "Make ", "Fill ", "Annotate that", "Name ")
        )
    else:
        assert contradictions(Subject(subject.files.with_patches(patches))) == []


@pytest.mark.parametrize("name", PATCHED)
def test_a_finding_has_a_patch_and_says_what_it_gives_up(name, tmp_path):
    subject, _, found = replayed(name, tmp_path)
    (finding,) = [each for each in found if each.id == FAULTS[name].finding]
    assert finding.gives_up, finding.proof
    assert Subject(subject.files.with_patches(parts_of(finding.patch))).documents != subject.documents


def prove(subject, outcomes, found, run):
    checks, written = [Checked(subject, outcomes, found)], Check()
    with ExitStack() as folders:
        Proof(checks, run, folders).of(Fixes(checks, keys_with_a_fix(checks), folders)).write_into(written)
    return written


def proved(tmp_path, before, *later, more=()):
    """Each later run gets the next of those recordings. Returns the findings, the diff, and the number of runs."""
    subject, outcome, found = replayed(before, tmp_path)
    outcome.params, later, runs = {"situation": RECORDINGS[before].only}, list(later), []
    found += [make(subject) for make in more]

    def run(_, variants):
        runs.append(variants[0].subject)
        name, change = later[len(runs) - 1]
        after = replayed(name, tmp_path / str(len(runs)))[1]
        return [judge(change(after.timeline)).model_copy(update={"id": variants[0].id})]

    diff = prove(subject, [outcome], found, run).diff
    return {each.id: each for each in found}, diff, runs


def unexercised(timeline):
    return [each for each in timeline if each.kind != "webhook-exercised"]


def test_a_fix_is_proved_in_one_run_of_what_git_makes_of_the_source(tmp_path):
    found, diff, (tried,) = proved(tmp_path, "budget", ("budget-fixed", list))
    assert (found["drain-blocked"].proved, "+" in diff) == (True, True)
    (budget,) = tried.source.shipped.of_kind("PodDisruptionBudget")
    assert ("hookrace-scratch-" in budget.file, budget.raw["spec"]["maxUnavailable"]) == (True, 1)


@pytest.mark.parametrize(
    ("after", "words"),
    [
        (("budget", list), "still shows it"),
        (("budget-fixed", unexercised), "no request reaches"),
        (("hang", list), "hang-blocks appears"),
    ],
)
def test_a_fix_that_fails_its_proof_is_left_out(tmp_path, after, words):
    found, diff, runs = proved(tmp_path, "budget", after)
    assert (found["drain-blocked"].proved, diff, len(runs)) == (False, "", 1)
    assert words in found["drain-blocked"].proof


def test_only_the_fix_that_brings_something_new_is_blamed_and_the_rest_is_run_again(tmp_path):
    def harmful(subject):
        return finding_with(patch_for_webhook(subject.source.shipped.webhooks[0], {"timeoutSeconds": 29}))

    bad, good = ("hang", list), ("budget-fixed", list)
    found, diff, runs = proved(tmp_path, "budget", bad, good, bad, good, more=[harmful])
    assert (found["drain-blocked"].proved, found["any"].proved) == (True, False)
    assert [each.source.shipped.webhooks[0].timeout == 29 for each in runs] == [True, False, True, False]
    assert ("maxUnavailable" in diff, "timeoutSeconds" in diff) == (True, False)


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
        each.obj for each in patched(manifest, patches).documents
    ]
    assert file.read_text().count("# ") == SAVED[name].count("# ")
    if SAVED[name][0] in "[{":
        assert json.loads(file.read_text())


def test_a_file_that_git_takes_for_binary_gets_a_kustomize_patch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("install.yaml").write_bytes(SOUND.encode("utf-16"))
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
    (both,) = combined(patches)
    assert merged(hooks, both)["webhooks"][0]["namespaceSelector"] == {"matchExpressions": ["a", "b"]}
