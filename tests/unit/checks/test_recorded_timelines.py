"""Each rule, on a timeline that a real cluster gave and on a near miss."""

import pytest
from installs.inputs import CheckResult
from unit.checks.replay import found, ids_of, only_finding, outcome_of, patched, subject_of, timeline_of
from unit.recordings import FAULTS, RECORDINGS

from hookrace.analysis.coverage import coverage
from hookrace.checks.findings import findings
from hookrace.core.result import Result
from hookrace.privacy import PrivateValues
from hookrace.privacy.redaction import UnredactedOutcome, redacted

RAISED = {
    "widgets.cold-start": {("install-race", "pods.example.com")},
    "widgets.rollout": {("ready-too-early", "pods.example.com")},
    "widgets.outage": {
        ("self-deadlock", "pods.example.com"),
        ("blocks-system", "pods.example.com"),
        ("blocks-bystanders", "pods.example.com"),
        ("silent-skip", "maps.example.com"),
        ("guards-own-kinds", "widgets.example.com"),
    },
    "widgets.enforcer": {("selector-conflict", "maps.example.com")},
    "widgets.uninstall": {("stuck-uninstall", "precious.example.com")},
    "crashing": {("never-answers", "pods.tagger.example.test")},
    "crashing-once": {("restarts-while-starting", "pods.tagger.example.test")},
    "sound": set(),
    **{f"careful.{situation}": set() for situation in ("hang", "drain", "restore")},
}


@pytest.mark.parametrize("recording", RAISED)
def test_a_timeline_raises_exactly_these_findings(recording):
    raised = [finding for finding in found(recording) if finding.basis != "read"]
    assert {(finding.id, finding.webhook) for finding in raised} == RAISED[recording]
    timeline = timeline_of(recording)
    assert all(any(timeline[index].bad for index in finding.evidence) for finding in raised)


@pytest.mark.parametrize(
    ("rule_id", "recording", "kind", "data"),
    [
        # The event of that kind, with that data, is what makes the recording a near miss.
        ("install-race", "tagger.cold-start", "configuration-in-force", {}),
        ("install-race", "widgets.outage", "probe", {"refused_by": "pods.example.com"}),
        ("rollout-gap", "careful.rollout", "pod-terminating", {}),
        ("rollout-gap", "self-signed", "admission", {"result": "refused", "dry_run": True}),
        ("rotation-gap", "widgets.rollout", "admission", {"result": "refused", "dry_run": True}),
        ("self-deadlock", "careful.outage", "admission", {"result": "refused", "resource": "pods"}),
        ("rollout-gap", "readiness", "admission", {"result": "refused", "dry_run": True}),
        ("ready-too-early", "shutdown", "admission", {"result": "refused", "dry_run": True}),
        ("install-race", "restored-settings", "document-refused", {}),
        ("hang-blocks", "careful.hang", "probe", {"audience": "bystander", "refused_by": "pods.tagger.example.test"}),
        ("never-answers", "tls-secret", "deadline-missed", {}),
        ("never-answers", "widgets.outage", "deadline-missed", {"reason": "server-pod"}),
        ("never-answers", "widgets.uninstall", "deadline-missed", {"reason": "uninstall"}),
        ("blocks-system", "careful.outage", "probe", {"audience": "bystander"}),
        ("blocks-system", "widgets.cold-start", "probe", {"audience": "system", "refused_by": "pods.example.com"}),
        ("blocks-bystanders", "tagger.outage", "probe", {"refused_by": "palettes.tagger.example.com"}),
        ("guards-own-kinds", "careful.outage", "probe", {"refused_by": "pods.tagger.example.test"}),
        ("silent-skip", "careful.outage", "probe", {"skipped": []}),
        ("selector-conflict", "careful.enforcer", "action", {}),
        ("stuck-uninstall", "careful.uninstall", "configuration-deleted", {}),
        ("restarts-while-starting", "crashing", "container-restarted", {}),
        ("never-answers", "crashing-once", "container-exited", {"exit_code": 1}),
        ("stuck-uninstall", "owner", "configuration-left", {}),
        ("upgrade-fails", "new-path", "admission", {"result": "refused"}),
        ("rollout-gap", "new-path", "admission", {"result": "refused", "dry_run": True}),
    ],
)
def test_a_near_miss_raises_no_finding(rule_id, recording, kind, data):
    assert any(event.kind == kind and data.items() <= event.data.items() for event in timeline_of(recording))
    assert rule_id not in ids_of(found(recording))


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_found_and_its_fixed_install_is_clean(name):
    def replayed(recording):
        outcomes, subject = [outcome_of(timeline_of(recording))], subject_of(recording)
        return CheckResult(findings(outcomes, subject), outcomes, coverage(outcomes, subject))

    FAULTS[name].assert_found_and_cleared(replayed(name), replayed(f"{name}-fixed"))


# Their recorded faults need more than a change to an object, or their patches are private.
RULES_WITHOUT_A_PATCH = {
    *("blocked-by-firewall", "blocked-by-network-policy", "condition-error", "install-race", "orphaned-webhook"),
    *("schema-tightened", "stuck-uninstall", "upgrade-fails", "upgrade-gap"),
}
FAULTS_WITH_A_PATCH = [
    name
    for name, fault in FAULTS.items()
    if fault.finding not in RULES_WITHOUT_A_PATCH
    and fault.severity != "info"
    and "images" not in fault.install.options
    and name != "flux-dry-run"  # Its fix needs another Kustomization.
]


@pytest.mark.parametrize("name", FAULTS_WITH_A_PATCH)
def test_a_finding_has_a_patch_that_changes_the_install_and_says_what_it_gives_up(name):
    subject, finding = subject_of(name), only_finding(found(name), FAULTS[name].finding)
    assert finding.gives_up, finding.proof
    assert patched(subject, finding).documents != subject.documents


@pytest.mark.parametrize("recording", [name for name in RECORDINGS if not name.endswith("-fixed")])
def test_redaction_changes_no_key_even_if_every_word_of_the_clusters_messages_is_private(recording):
    outcome, subject = outcome_of(timeline_of(recording)), subject_of(recording)
    words = [word for event in outcome.timeline for word in f"{event.text} {event.data.get('error', '')}".split()]
    private = UnredactedOutcome.of(outcome, PrivateValues.of_data(words))
    result = Result(variants=[private], findings=findings([private], subject))
    shown = redacted(result, subject.install.private_values).findings
    assert [(finding.key, finding.severity, finding.patch) for finding in shown] == [
        (finding.key, finding.severity, finding.patch) for finding in result.findings
    ]
