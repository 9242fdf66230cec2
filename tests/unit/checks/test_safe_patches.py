"""A rule's patch follows its advice, leaves each webhook something to match, and refuses nothing that passes today."""

import pytest
from e2e.faults import SOUND, on_the_webhook, rules
from e2e.together import HERE
from unit.checks.test_findings import timeline_of
from unit.checks.test_noise import probe, timeline
from unit.checks.test_patches import replayed
from unit.fixes.helpers import finding_with
from unit.recordings import RECORDINGS

from hookrace import Subject
from hookrace.checks.findings import shown_by
from hookrace.checks.fixing.proof_comparison import Comparison
from hookrace.core import events
from hookrace.core.kube import dig
from hookrace.manifests.strategic_merge import parts_of

NODES = {"resource": "nodes", "user": "system:node:worker", "refused_by": "gate.acme.example"}
PODS = {"resource": "pods", "namespace": "kube-system", "refused_by": "gate.acme.example"}


def blocks_system(subject, *probes):
    found = shown_by(timeline(events.Action(verb="stop"), *probes), subject)
    return next((finding for finding in found if finding.id == "blocks-system"), None)


def test_a_webhook_that_takes_only_nodes_spares_the_systems_users_and_keeps_the_nodes(tmp_path):
    subject = SOUND.edited(rules("nodes", "UPDATE")).read(tmp_path)
    finding = blocks_system(subject, probe("system", **NODES))
    (condition,) = finding.patch["webhooks"][0]["matchConditions"]
    assert condition["expression"] in finding.fix
    fixed = Subject(subject.files.with_patches(parts_of(finding.patch)))
    assert [sent.audience for sent in subject.installable.probes.probes] == ["system"]
    assert [(sent.audience, sent.resource) for sent in fixed.installable.probes.probes] == [("own", "nodes")]


def test_an_administrators_request_is_no_finding_once_the_systems_users_are_spared(tmp_path):
    subject, by_an_admin = (
        SOUND.edited(rules("nodes", "DELETE")).read(tmp_path),
        probe("system", **NODES | {"user": ""}),
    )
    patches = parts_of(blocks_system(subject, by_an_admin).patch)
    assert blocks_system(Subject(subject.files.with_patches(patches)), by_an_admin) is None


def test_a_webhook_that_takes_every_kind_leaves_the_nodes_out(tmp_path):
    subject = SOUND.edited(("apiGroups: [acme.example]", "apiGroups: ['*']"), ("[widgets]", "['*']")).read(tmp_path)
    (condition,) = blocks_system(subject, probe("system", **NODES)).patch["webhooks"][0]["matchConditions"]
    assert condition["expression"] == "!(request.resource.resource in ['nodes'])"


def test_each_webhook_is_changed_only_for_the_requests_that_it_takes(tmp_path):
    second = (HERE / SOUND.path).read_text().partition("webhooks:\n")[2].replace("gate.acme", "pods.acme")
    subject = SOUND.edited(rules("nodes", "UPDATE"), ("", second.replace(*rules("pods")))).read(tmp_path)
    of_pods = PODS | {"refused_by": "pods.acme.example", "aimed_at": ["validating/gate/pods.acme.example"]}
    patch = blocks_system(subject, probe("system", **NODES), probe("system", **of_pods)).patch
    assert {webhook.pop("name"): list(webhook) for webhook in patch["webhooks"]} == {
        "gate.acme.example": ["matchConditions"],
        "pods.acme.example": ["namespaceSelector"],
    }


@pytest.mark.parametrize(("namespaces", "has_a_patch"), [("kube-system", False), ("kube-system, shop", True)])
def test_no_patch_excludes_the_only_namespace_that_a_webhook_takes(tmp_path, namespaces, has_a_patch):
    expression = f"{{key: kubernetes.io/metadata.name, operator: In, values: [{namespaces}]}}"
    edits = rules("pods"), on_the_webhook(f"namespaceSelector: {{matchExpressions: [{expression}]}}")
    finding = blocks_system(SOUND.edited(*edits).read(tmp_path), probe("system", **PODS))
    assert (bool(finding.patch), "NotIn" in finding.fix) == (has_a_patch, has_a_patch)


@pytest.mark.parametrize(("policy", "timeout"), [("Fail", None), ("Ignore", 4)])
def test_a_timeout_is_cut_only_where_no_request_is_then_refused(tmp_path, policy, timeout):
    subject = SOUND.edited(rules("pods"), ("Policy: Fail", f"Policy: {policy}\n  timeoutSeconds: 30")).read(tmp_path)
    fate = {"refused_by": "gate.acme.example"} if policy == "Fail" else {"skipped": ["gate.acme.example"]}
    found = shown_by(timeline(events.Action(verb="hang"), probe("bystander", seconds=30, **fate)), subject)
    (finding,) = [finding for finding in found if finding.id == "hang-blocks"]
    assert (finding.patch and finding.patch["webhooks"][0]["timeoutSeconds"]) == timeout


@pytest.mark.parametrize(("error", "has_a_patch"), [("the disruption budget forbids it", True), ("denied", False)])
def test_a_budget_is_patched_only_if_the_advice_is_about_the_budget(tmp_path, error, has_a_patch):
    subject, outcome, _ = replayed("budget", tmp_path)
    recorded = [
        event.model_copy(update={"data": event.data | {"error": error}}) if event.kind == "eviction-refused" else event
        for event in outcome.timeline
    ]
    (finding,) = [finding for finding in shown_by(recorded, subject) if finding.id == "drain-blocked"]
    assert (bool(finding.patch), "maxUnavailable" in finding.fix) == (has_a_patch, has_a_patch)


@pytest.mark.parametrize("strategy", ["Recreate", "RollingUpdate"])
def test_the_advice_on_readiness_names_all_that_its_patch_changes(tmp_path, strategy):
    install = RECORDINGS["readiness"].install.edited(("  replicas:", f"  strategy: {{type: {strategy}}}\n  replicas:"))
    found = shown_by(timeline_of("readiness"), install.read(tmp_path))
    (finding,) = [finding for finding in found if finding.id == "ready-too-early"]
    assert [bool(dig(finding.patch, "spec", "strategy")), "maxSurge" in finding.fix] == [strategy == "Recreate"] * 2


@pytest.mark.parametrize(
    ("remaining", "is_cleared"), [({"repeats": ["rollout-gap"]}, True), ({"keeps_the_ca": True}, False)]
)
def test_the_gap_of_any_rollout_does_not_count_against_keeping_the_ca(remaining, is_cleared):
    comparison = Comparison(found=[finding_with(**remaining)])
    assert (not comparison.why_not_cleared(finding_with(keeps_the_ca=True))) == is_cleared
    assert comparison.why_not_cleared(finding_with()) == "the check still shows it"
