"""A real case and its control for each finding that widgets.yaml does not earn."""

from pathlib import Path

import pytest
from e2e.check_command import check_all
from installs import faults, platform_faults, release_faults
from installs.faults import runs_of
from installs.inputs import INSTALLS, Install, Run

FIRST = faults.FIRST | release_faults.FIRST | platform_faults.FIRST
SCHEMAS = Install("manifests/schemas-after.yaml", earlier=Install("manifests/schemas-before.yaml"))
SERVERS = Install(
    "manifests/servers.yaml", options={"namespace": "servers", "probes": [INSTALLS / "manifests/servers-probe.yaml"]}
)
RUNS = {
    "schemas": Run(SCHEMAS, "upgrade"),
    "servers": Run(SERVERS, "rollout,outage"),
    "only-conversion": Run(faults.ONLY_CONVERTING, "outage"),
    "probes": Run(Install("manifests/probes.yaml"), "outage"),
    **runs_of(FIRST),
}


@pytest.fixture(scope="module")
def checked(tmp_path_factory):
    return check_all(RUNS, tmp_path_factory.mktemp("inputs"), "faults")


@pytest.mark.parametrize("name", FIRST)
def test_it_is_found_and_its_advice_clears_it(checked, name):
    FIRST[name].assert_found_and_cleared(checked[name], checked[f"{name}-fixed"])


@pytest.mark.parametrize(
    ("name", "basis", "exercised"),
    [("dns-name", "observed", False), ("target-port", "read", True), ("network-policy", "stand-in", True)],
)
def test_only_what_surely_cannot_work_keeps_the_rest_from_being_tested(checked, name, basis, exercised):
    found = checked[name].the(FIRST[name].finding)
    assert (found.basis, [each.exercised for each in checked[name].webhooks]) == (basis, [exercised])
    assert bool(found.untested) != exercised


def test_a_conversion_webhook_is_exercised_and_fails_in_an_outage(checked):
    converting = checked["only-conversion"]
    assert [(each.name, each.exercised) for each in converting.webhooks] == [("conversion/widgets.acme.example", True)]
    assert (converting.the("guards-own-kinds").webhook, converting.ids("warning")) == (
        converting.webhooks[0].name,
        set(),
    )


def test_a_port_that_gke_keeps_closed_is_info_without_the_flag(checked):
    found = checked["condition-fixed"].the("blocked-by-firewall")
    assert (found.severity, found.basis, "9443" in found.summary) == ("info", "read", True)


def test_requests_that_are_hard_to_make_reach_their_webhooks(checked):
    probes = checked["probes"]
    assert [each.name for each in probes.webhooks if not each.exercised] == []
    assert probes.ids("warning") == {"blocks-bystanders"}  # and the exempted system is not blocked
    assert probes.the("silent-skip").webhooks == ["ignored-events.example.com"]
    assert "events.example.com" in probes.the("guards-own-kinds").webhooks


def test_unusual_servers(checked):
    servers = checked["servers"]
    assert {(each.id, each.webhook) for each in servers.at_least("warning")} == {
        ("missing-object", "caBundle of ValidatingWebhookConfiguration servers"),
        *(("rollout-gap", f"{each}.example.com") for each in ("east", "west", "stateful")),
        *(("blocks-bystanders", f"{each}.example.com") for each in ("east", "west", "stateful", "elsewhere")),
        ("silent-skip", "daemon.example.com"),
    }
    assert servers.ids("error") == {"missing-object"}
    assert [each.exercised for each in servers.webhooks] == [True] * 5
    assert "servers-probe.yaml:1" in servers.webhooks[-1].detail


def test_each_kind_of_tightening_is_found_and_no_loosening(checked):
    (outcome,) = checked["schemas"].variants
    found = {each.data["field"]: each.data for each in outcome.timeline if each.kind == "tightened"}
    tightened = "choices most least longest shortest manyItems fewItems manyKeys fewKeys pattern format type removed"
    others = {"spec.nested.needed", "spec.unique[*]", "spec.nulls[*]", "spec.range", "spec.fixed", "apiVersion"}
    assert found.keys() == {f"spec.{each}" for each in tightened.split()} | others
    assert [field for field, each in found.items() if each["update"]] == ["spec.fixed"]
    assert (found["spec.most"]["stored_can_change"], found["spec.most"]["obj"].count('"most": 6')) == (True, 1)
    assert len(checked["schemas"].at_least("warning")) == len(found)
    assert ["spec.defaulted" in each.text for each in outcome.timeline if each.kind == "default-changed"] == [True]


def test_helm_itself_runs_the_hooks_and_a_finding_points_at_the_template(checked):
    (outcome,) = checked["new-path"].variants
    steps = []
    for event in outcome.timeline:
        if event.kind == "action" and event.text.startswith("helm "):
            steps.append(event.text.split()[1])
        elif event.kind == "pod-created" and event.subject.startswith("Pod/migrate-"):
            steps.append("hook pod")
    assert steps == ["install", "upgrade", "hook pod"]
    gap = checked["new-path"].the("upgrade-gap")
    assert gap.file.endswith("templates/all.yaml")
    assert "gate.acme.example" in Path(gap.file).read_text().splitlines()[gap.line - 1]
