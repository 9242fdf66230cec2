"""Whole checks, from the flags to the result, with recorded timelines in place of clusters."""

import shutil
from pathlib import Path

import pytest
from installs.inputs import INSTALLS
from unit.checks.replay import failed_call, ids_of, only_finding, timeline_of, with_error, write_install
from unit.fakes.session import replay_timelines

from hookrace.checks.pipeline import run_check
from hookrace.checks.registry import SITUATIONS
from hookrace.core import events
from hookrace.core.config import load_check_configs
from hookrace.core.errors import InputError, Interrupted

DRAIN_BLOCKED = "drain-blocked:Deployment/acme/gate"


def blocked_drain(variant):
    return timeline_of("budget" if variant.scenario.name == "drain" else "budget-fixed")


def accept(key):
    Path("hookrace.toml").write_text(f'[[accepted]]\nkey = "{key}"\nreason = "known"\n')


def test_a_finding_comes_with_its_outcome_its_replay_and_its_change(check):
    result = check(blocked_drain, manifests=[write_install("budget")], only=["drain"])
    (finding,) = result.findings
    assert (finding.key, finding.variant, finding.changed_files) == (DRAIN_BLOCKED, "check/drain", ["install.yaml"])
    assert finding.replay == "hookrace check install.yaml --only drain"
    assert "maxUnavailable: 1" in result.check.diff
    assert (result.check.stand_ins, result.check.situations) == (["Deployment acme/gate"], list(SITUATIONS))


@pytest.mark.parametrize(("fail_on", "exit_status"), [(None, 0), ("warning", 1), ("never", 0)])
def test_the_result_knows_its_exit_status(check, fail_on, exit_status):
    result = check(blocked_drain, manifests=[write_install("budget")], only=["drain"], fail_on=fail_on)
    assert result.exit_status == exit_status


def test_an_accepted_finding_fails_nothing_and_is_not_fixed(check):
    accept(DRAIN_BLOCKED)
    result = check(blocked_drain, manifests=[write_install("budget")], only=["drain"], fail_on="warning")
    assert (result.findings[0].accepted, result.exit_status, result.check.diff) == ("known", 0, "")
    assert (result.check.accepted_keys, result.check.unmatched) == ([DRAIN_BLOCKED], [])


@pytest.mark.parametrize(
    ("key", "only", "is_unmatched"),
    [
        ("drain-blocked:Deployment/a/b", ["drain"], True),
        ("drain-blocked:Deployment/a/b", ["outage"], False),
        ("self-deadlock:Deployment/a/b", ["outage"], False),
        ("self-deadlock:Deployment/a/b", [], True),
    ],
)
def test_an_entry_is_unmatched_only_once_every_situation_that_can_show_it_has_run(check, key, only, is_unmatched):
    accept(key)
    result = check(lambda variant: timeline_of("budget-fixed"), manifests=[write_install("budget")], only=only)
    assert result.check.unmatched == ([key] if is_unmatched else [])


def test_input_that_only_the_api_server_rejects_is_an_input_error(check):
    rejection = events.HarnessError(t=0, text="the workload is invalid", bad_input=True).to_stored_event()
    with pytest.raises(InputError, match="the workload is invalid"):
        check(lambda variant: [rejection], manifests=[write_install("budget")], only=["drain"])


def test_a_shard_without_a_situation_has_no_findings(check):
    result = check(blocked_drain, manifests=[write_install("budget")], only=["drain"], shard="2/2")
    assert (result.variants, result.findings, result.shard.index, result.exit_status) == ([], [], 2, 0)


@pytest.mark.parametrize(
    ("only", "runs"),
    [
        (["drain"], [("drain", True)]),
        (["hang", "drain"], [("hang", False), ("drain", False), ("drain", True)]),
        (["rollout", "hang"], [("rollout", False), ("hang", False), ("cold-start", True)]),
    ],
)
def test_the_kept_cluster_is_that_of_the_worst_finding(check, only, runs):
    result = check(blocked_drain, manifests=[write_install("budget")], only=only, keep_cluster=True)
    assert [(variant.scenario.name, variant.keep_cluster) for variant in check.variants] == runs
    assert len(result.variants) == len(only)


def test_a_patch_that_repeats_the_containers_arguments_is_only_in_the_diff(check):
    path, ports = Path(write_install("budget")), "        ports: [{name: https"
    path.write_text(path.read_text().replace(ports, f"        args: [--port=9443]\n{ports}"))
    result = check(lambda variant: timeline_of("firewall"), manifests=[str(path)], only=["cold-start"])
    finding = only_finding(result.findings, "blocked-by-firewall")
    assert (finding.patch, result.check.kustomize_patch, "10250" in result.check.diff) == (None, "", True)


def test_a_chart_that_makes_a_new_ca_at_each_upgrade_is_fixed_by_its_own_value(check):
    shutil.copytree(INSTALLS / "cases/value-keeps-ca/bad", "chart")
    timeline = with_error(timeline_of("new-path"), "admission", failed_call("x509: unknown authority"))
    result = check(lambda variant: timeline, manifests=["chart"], namespace="acme", only=["upgrade"])
    finding = only_finding(result.findings, "upgrade-gap")
    assert (finding.helm_set, finding.patch, bool(finding.gives_up)) == (["tls.reuse=true"], None, True)


def test_without_a_session_the_check_opens_its_own_for_the_cluster_that_is_asked_for(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    seen = replay_timelines(monkeypatch, blocked_drain)
    result = run_check(
        load_check_configs(manifests=[write_install("budget")], only=["drain"], kubernetes_version="1.33")
    )
    assert (ids_of(result.findings), [settings.kubernetes_version for _, settings in seen]) == (
        ["drain-blocked"],
        ["1.33"],
    )


def test_a_check_that_is_interrupted_proves_nothing_and_is_incomplete(check):
    def interrupted_at_the_drain(variant):
        if variant.scenario.name == "drain":
            raise Interrupted
        return timeline_of("budget")

    result = check(
        interrupted_at_the_drain, manifests=[write_install("budget")], only=["hang", "drain"], prove_fixes=True
    )
    assert ([finding.proved for finding in result.findings], result.exit_status) == ([None], 3)
    assert [variant.id for variant in check.variants] == ["check/hang", "check/drain"]


def test_a_finding_that_two_situations_show_is_reported_once_and_names_both(check):
    result = check(lambda _: timeline_of("budget"), manifests=[write_install("budget")], only=["drain", "restart"])
    (finding,) = result.findings
    assert (finding.variant, finding.also_in) == ("check/drain", ["check/restart"])
