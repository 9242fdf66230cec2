"""The basic faults with their controls, and installs with unusual schemas, servers and rules."""

from pathlib import Path

import pytest
from e2e.check_command import check_all
from installs import faults, platform_faults, release_faults
from installs.faults import runs_of
from installs.inputs import INSTALLS, Install, Run

BASIC_FAULTS = faults.BASIC_FAULTS | release_faults.BASIC_FAULTS | platform_faults.BASIC_FAULTS
SCHEMAS = Install("manifests/schemas-after.yaml", earlier=Install("manifests/schemas-before.yaml"))
SERVERS = Install(
    "manifests/servers.yaml", options={"namespace": "servers", "probes": [INSTALLS / "manifests/servers-probe.yaml"]}
)
RUNS = {
    "schemas": Run(SCHEMAS, "upgrade"),
    "servers": Run(SERVERS, "rollout,outage"),
    "only-conversion": Run(faults.CONVERSION_ONLY, "outage"),
    "probes": Run(Install("manifests/probes.yaml"), "outage"),
    **runs_of(BASIC_FAULTS),
}


@pytest.fixture(scope="module")
def checked(tmp_path_factory):
    return check_all(RUNS, tmp_path_factory.mktemp("inputs"), "faults")


@pytest.mark.parametrize("name", BASIC_FAULTS)
def test_the_fault_is_found_and_the_advice_fixes_it(checked, name):
    BASIC_FAULTS[name].assert_found_and_cleared(checked[name], checked[f"{name}-fixed"])


@pytest.mark.parametrize(
    ("name", "basis", "exercised"),
    [("dns-name", "observed", False), ("target-port", "read", True), ("network-policy", "stand-in", True)],
)
def test_only_a_certain_failure_leaves_the_webhook_untested(checked, name, basis, exercised):
    found = checked[name].only_finding(BASIC_FAULTS[name].finding)
    assert (found.basis, [webhook.exercised for webhook in checked[name].webhooks]) == (basis, [exercised])
    assert bool(found.untested) != exercised


def test_a_conversion_webhook_is_exercised_and_fails_in_an_outage(checked):
    converting = checked["only-conversion"]
    assert [(webhook.name, webhook.exercised) for webhook in converting.webhooks] == [
        ("conversion/widgets.acme.example", True)
    ]
    assert (converting.only_finding("guards-own-kinds").webhook, converting.ids("warning")) == (
        converting.webhooks[0].name,
        set(),
    )


def test_probes_reach_webhooks_with_unusual_rules(checked):
    probes = checked["probes"]
    assert [webhook.name for webhook in probes.webhooks if not webhook.exercised] == []
    assert probes.ids("warning") == {"blocks-bystanders"}  # and no blocks-system, since the webhooks exempt the system
    assert probes.only_finding("silent-skip").webhooks == ["ignored-events.example.com"]
    assert "events.example.com" in probes.only_finding("guards-own-kinds").webhooks


def test_unusual_servers_get_the_expected_findings(checked):
    servers = checked["servers"]
    assert {(finding.id, finding.webhook) for finding in servers.findings_at_least("warning")} == {
        ("missing-object", "caBundle of ValidatingWebhookConfiguration servers"),
        *(("rollout-gap", f"{name}.example.com") for name in ("east", "west", "stateful")),
        *(("blocks-bystanders", f"{name}.example.com") for name in ("east", "west")),
    }
    assert {(finding.id, finding.webhook) for finding in servers.findings} >= {
        *(("guards-own-kinds", f"{name}.example.com") for name in ("stateful", "elsewhere")),
        ("silent-skip", "daemon.example.com"),
    }
    assert servers.ids("error") == {"missing-object"}
    assert [webhook.exercised for webhook in servers.webhooks] == [True] * 5
    assert "servers-probe.yaml:1" in servers.webhooks[-1].detail


def test_each_kind_of_tightening_is_found_and_no_loosening(checked):
    (outcome,) = checked["schemas"].variants
    found = {event.data["field"]: event.data for event in outcome.timeline if event.kind == "tightened"}
    tightened = "choices most least longest shortest manyItems fewItems manyKeys fewKeys pattern format type removed"
    others = {"spec.nested.needed", "spec.unique[*]", "spec.nulls[*]", "spec.range", "spec.fixed", "apiVersion"}
    assert found.keys() == {f"spec.{field}" for field in tightened.split()} | others
    assert [field for field, data in found.items() if data["update"]] == ["spec.fixed"]
    assert (found["spec.most"]["stored_can_change"], found["spec.most"]["obj"].count('"most": 6')) == (True, 1)
    severities = {finding.key.rpartition(":")[2]: finding.severity for finding in checked["schemas"].findings}
    unlikely = {
        f"spec.{field}" for field in ["shortest", "fewItems", "fewKeys", "pattern", "format", "unique[*]", "nulls[*]"]
    }
    assert severities == {field: "info" if field in unlikely else "warning" for field in found}
    assert ["spec.defaulted" in event.text for event in outcome.timeline if event.kind == "default-changed"] == [True]


def test_helm_itself_runs_the_hooks_and_a_finding_points_at_the_template(checked):
    (outcome,) = checked["new-path"].variants
    steps = []
    for event in outcome.timeline:
        if event.kind == "action" and event.text.startswith("helm "):
            steps.append(event.text.split()[1])
        elif event.kind == "pod-created" and event.subject.startswith("Pod/migrate-"):
            steps.append("hook pod")
    assert steps == ["install", "upgrade", "hook pod"]
    gap = checked["new-path"].only_finding("upgrade-gap")
    assert gap.file.endswith("templates/all.yaml")
    assert "gate.acme.example" in Path(gap.file).read_text().splitlines()[gap.line - 1]
